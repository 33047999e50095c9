"""The online detector on arrays: its alarms, its run length, and its state."""

import copy
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy.signal import lfilter

import shiftgauge as sg
from tests.support import SAVED
from tests.support.watching import alarms_of, mean_run_length, stored


@pytest.fixture(scope="module")
def fitted():
    return sg.Detector(np.random.default_rng(1).normal(size=(2000, 4)), false_alarm_every=1000)


@pytest.fixture
def detector(fitted):
    return copy.deepcopy(fitted)


def autoregressive(rng, size, correlation=0.8):
    return lfilter([1], [1, -correlation], rng.normal(size=(size + 100, 2)), axis=0)[100:]


def test_a_change_is_caught_dated_and_named(detector, rng):
    rows = rng.normal(size=(200, 4))
    rows[60:, 2] += 2
    alarm = detector.update(rows)
    assert 60 <= alarm.position < 75
    assert abs(alarm.onset - 60) <= 3
    assert alarm.columns == (2,)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows + 0.3,
        lambda rows: rows * 1.5,
        lambda rows: rows * 0.5,
        lambda rows: rows[:, [0, 0, 2, 3]],
        lambda rows: rows * [1, 1, 0, 1],
        lambda rows: rows * [1, 1, 1e200, 1],
    ],
    ids=["mean", "wider", "narrower", "copied column", "stuck column", "huge values"],
)
def test_each_kind_of_change_is_caught_soon(detector, rng, change):
    assert mean_run_length(detector, lambda size: change(rng.normal(size=(size, 4))), 20) < 150


def test_one_wild_row_is_no_change(detector):
    rows = np.random.default_rng(5).normal(size=(60, 4))
    rows[30, 1] = 1e12
    assert detector.update(rows) is None


def test_a_constant_column_may_wake(rng):
    rows = np.column_stack([rng.normal(size=1100), np.full(1100, 0.1)])
    detector = sg.Detector(rows[:1000], false_alarm_every=2000)
    assert detector.update(rows[1000:1050].astype(np.float32)) is None
    assert detector.update(rows[1050:] + np.array([0, 0.01])).columns[0] == 1


def test_units_do_not_matter(rng):
    rows, units = rng.normal(size=(900, 3)), np.array([2.0**-40, 1, 2.0**40])
    rows[800:] += 0.7
    plain, scaled = (
        sg.Detector(own[:700], false_alarm_every=500).update(own[700:])
        for own in (rows, rows * units)
    )
    assert plain == scaled is not None


def test_after_an_alarm_rows_are_only_counted(detector):
    far = np.full((50, 4), 3.0)
    first = detector.update(far)
    assert detector.update(far) is None
    assert detector.update(far[0]) is None
    assert f"101 seen, alarmed at row {first.position}" in repr(detector)
    detector.reset()
    again = detector.update(far)
    assert (again.position, again.onset) == (101 + first.position, 101)


@pytest.mark.parametrize(
    ("draw", "stated"),
    [
        (lambda rng, size: rng.normal(size=(size, 5)), 100),
        (lambda rng, size: rng.lognormal(size=(size, 3)), 500),
        (lambda rng, size: rng.poisson([0.05, 1, 4], size=(size, 3)), 300),
    ],
    ids=["normal", "skewed", "counts"],
)
def test_the_run_length_is_as_stated(rng, draw, stated):
    # These 240 run lengths, from 6 references, give the mean to about 10%.
    lengths = [
        mean_run_length(
            sg.Detector(draw(rng, 3000), false_alarm_every=stated, rng=seed),
            lambda size: draw(rng, size),
            40,
        )
        for seed in range(6)
    ]
    assert 0.8 < np.mean(lengths) / stated < 1.5


@pytest.mark.parametrize(
    ("size", "correlation", "stated", "options", "most"),
    [
        (1000, 0.8, 1000, {}, 4),  # So short a reference has few runs, and errs on the safe side.
        (3000, 0.95, 500, {}, 2),
        (10_000, 0.8, 500, {"run_length": 50}, 1.5),
    ],
)
def test_a_series_keeps_the_run_length(rng, size, correlation, stated, options, most):
    def draw(size):
        return autoregressive(rng, size, correlation)

    detectors = [sg.Detector(draw(size), false_alarm_every=stated, **options) for _ in range(10)]
    assert all(own.run_length >= 40 for own in detectors)
    lengths = [mean_run_length(own, draw, 20, step=5000) for own in detectors]
    assert 0.8 < np.mean(lengths) / stated < most
    assert mean_run_length(detectors[0], lambda size: draw(size) + 6, 10) < 50


@pytest.mark.parametrize("run_length", [None, 1])
def test_rows_may_be_declared_independent(rng, run_length):
    detector = sg.Detector(autoregressive(rng, 2000), false_alarm_every=500, run_length=run_length)
    assert detector.run_length is None
    assert mean_run_length(detector, lambda size: autoregressive(rng, size), 20) < 100


def test_a_long_reference_has_its_memory_measured_too(rng):
    assert sg.Detector(autoregressive(rng, 120_000), false_alarm_every=10).run_length >= 50


@pytest.mark.parametrize("order", ["random", "by value", "by class"])
def test_independent_rows_take_no_runs_in_any_order(rng, order):
    rows = rng.normal(size=(1200, 3))
    if order == "by value":
        rows = (rows + rows[:, :1])[rows[:, 0].argsort()]
    elif order == "by class":
        rows += np.repeat(rng.normal(0, 2, (6, 3)), 200, axis=0)
    detector = sg.Detector(rows, false_alarm_every=100)
    assert detector.run_length is None
    assert stored(detector) == stored(sg.Detector(rows, false_alarm_every=100, run_length=None))


def through_file(detector):
    detector.save("detector.zip")
    return sg.Detector.load("detector.zip")


@pytest.mark.parametrize(
    "renewed",
    [lambda same: same, through_file, lambda own: pickle.loads(pickle.dumps(own)), copy.deepcopy],
    ids=["itself", "file", "pickle", "deepcopy"],
)
def test_batches_and_copies_give_the_same_alarms(detector, rng, renewed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = rng.normal(size=(9000, 4))
    rows[8000:] += 0.25
    one_by_one = copy.deepcopy(detector)
    expected = []
    for row in rows:
        if alarm := one_by_one.update(row):
            expected.append(alarm)
            one_by_one.reset()
    assert len(expected) > 8

    cuts = [alarm.position + 1 for alarm in expected]
    cuts = np.union1d(cuts, rng.integers(len(rows), size=8))
    assert alarms_of(detector, np.split(rows, cuts), renewed) == expected


def test_a_copy_has_a_stream_of_its_own(detector):
    before = stored(detector)
    for twin in (copy.copy(detector), copy.deepcopy(detector)):
        assert twin.update(np.full((30, 4), 3.0))
    assert stored(detector) == before


def test_an_alarmed_detector_stays_so_when_loaded(detector, tmp_path):
    detector.update(np.full((30, 4), 3.0))
    detector.save(tmp_path / "d")
    loaded = sg.Detector.load(tmp_path / "d")
    assert repr(loaded) == repr(detector)
    assert loaded.update(np.full((30, 4), 3.0)) is None


def test_the_threads_change_nothing(rng):
    rows = rng.normal(size=(3000, 3))
    found = []
    for threads in (1, 2):
        with sg.config(threads=threads):
            found.append(stored(sg.Detector(rows, false_alarm_every=200)))
    assert found[0] == found[1]


@pytest.mark.parametrize(
    "row",
    [
        [1, 0, 2, 1],
        (1.0, 0.0, 2.0, 1.0),
        [[1, 0, 2, 1]],
        np.array([1, 0, 2, 1], np.int8),
        np.array([1, 0, 2, 1], np.float32),
        np.array([1, 9, 0, 9, 2, 9, 1, 9.0])[::2],
        np.array([1, 0, 2, 1], ">f8"),
    ],
)
def test_a_row_may_come_in_any_container(detector, row):
    twin = copy.deepcopy(detector)
    twin.update(np.array([[1.0, 0, 2, 1]]))
    for nothing in ([], np.empty((0, 4))):
        assert detector.update(nothing) is None
    detector.update(row)
    assert stored(detector) == stored(twin)


def test_one_column_takes_numbers_and_vectors(rng):
    detector = sg.Detector(rng.normal(size=500), false_alarm_every=500)
    for rows in (0.5, np.float32(-1), [0.1], np.array([0.3, -0.4]), [[1], [-1]]):
        assert detector.update(rows) is None
    assert detector.update([8] * 10).onset == 7


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        (np.array([0, np.nan, 0, 0]), ValueError, "nan"),
        (np.array([0, np.inf, 0, 0]), ValueError, "inf"),
        (np.vstack([np.full((5000, 4), 3.0), [0, 0, np.nan, 0]]), ValueError, "5,?000"),
        (np.zeros(3), ValueError, "4 columns, not 3"),
        (np.zeros((2, 5)), ValueError, "4 columns, not 5"),
        ([0, None, 0, 0], (TypeError, ValueError), "rows"),
        ([0, "a", 0, 0], (TypeError, ValueError), "rows"),
        ([[0, 0, 0, 0], [0, 0]], (TypeError, ValueError), "rows"),
        ({"a": 1}, TypeError, "a list of 4 numbers"),
        (None, (TypeError, ValueError), "rows"),
    ],
)
def test_a_bad_row_changes_nothing(detector, rows, error, message):
    detector.update(np.zeros(4))
    before = stored(detector)
    with pytest.raises(error, match=f"(?i){message}"):
        detector.update(rows)
    assert stored(detector) == before


@pytest.mark.parametrize(
    ("size", "options", "error", "message"),
    [
        (49, {}, ValueError, "at least 50 rows"),
        (500, {"run_length": 51}, ValueError, "10 runs"),
        (500, {"run_length": 0}, ValueError, "run_length"),
        (500, {"run_length": "long"}, ValueError, "run_length"),
        (500, {"false_alarm_every": 9}, ValueError, "at least 10"),
        (500, {"false_alarm_every": 0.05}, TypeError, "whole number"),
    ],
)
def test_bad_arguments(rng, size, options, error, message):
    with pytest.raises(error, match=message):
        sg.Detector(rng.normal(size=(size, 2)), **options)


def test_memory_does_not_grow(detector, rng):
    def feed(rows):
        for batch in (rows, *rows[:200]):
            detector.update(batch)
            detector.reset()

    rows = rng.normal(size=(5000, 4))
    size = len(stored(detector))
    tracemalloc.start()
    try:
        feed(rows)
        before, _ = tracemalloc.get_traced_memory()
        for _ in range(20):
            feed(rows)
        after, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert after - before < 20_000
    assert len(stored(detector)) - size < 20  # Only the counts of rows get longer.


def test_other_files_are_refused(detector, tmp_path):
    with pytest.raises(ValueError, match="not a shiftgauge detector"):
        sg.Detector.load(SAVED / "reference-2.zip")
    detector.save(path := tmp_path / "d")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match="damaged"):
        sg.Detector.load(path)


def test_pickles_name_nothing_private(detector):
    alarm = detector.update(np.full((30, 4), 3.0))
    assert b"shiftgauge._" not in pickle.dumps((detector, alarm))


def test_arrays_need_no_table_library():
    code = (
        "import sys, shiftgauge as sg\n"
        "sg.Detector([[0, 1], [1, 0]] * 30, false_alarm_every=10).update([0, 1])\n"
        "print({'pyarrow', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_too_many_columns_are_refused():
    rows = np.zeros((60, 100_000), np.float32)
    for call in (sg.Detector, sg.change_points):
        with pytest.raises(ValueError, match="100,000 columns, and the limit is 20,000"):
            call(rows)
