"""Change points: where they are put, and how often there are false ones."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from scipy.stats import binom

import shiftgauge as sg
from shiftgauge import _core
from shiftgauge._base import progress


def assert_near(found, truth, margin):
    assert len(found.positions) == len(truth), found
    assert abs(found.positions - truth).max() <= margin, found


def test_the_best_split_lowers_the_kernel_cost_most(rng):
    rows = rng.normal(size=(40, 2))
    gram = np.exp(-cdist(rows, rows, "sqeuclidean"))

    def cost(start, stop):
        block = gram[start:stop, start:stop]
        return np.trace(block) - block.sum() / len(block)

    gains = {place: cost(5, 35) - cost(5, place) - cost(place, 35) for place in range(8, 33)}
    gain, place = _core.best_splits(
        progress.runtime(), gram, np.ones(40), np.array([[5, 35, 0]]), 3, np.arange(40)[None]
    )
    assert place.item() == max(gains, key=gains.get)
    assert gain.item() == pytest.approx(max(gains.values()))


@pytest.mark.parametrize("size", [600, 3001, 40_003])
def test_clear_changes_are_placed_to_the_row(rng, size):
    rows, truth = (
        rng.normal(size=(size, 3)),
        [size // 7, size // 2, size // 2 + max(61, size // 100)],
    )
    rows[truth[0] :, 0] += 12
    rows[truth[1] : truth[2], 1:] -= 12
    found = sg.change_points(rows)
    assert found.positions.tolist() == truth
    assert (found.pvalues > 0).all()
    assert (found.pvalues < 0.01).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows + 0.6,
        lambda rows: rows * 2.5,
        lambda rows: rows[:, [0, 0]],
        lambda rows: np.sign(rows),
    ],
    ids=["mean", "scale", "correlation", "shape"],
)
def test_any_kind_of_change_is_found(rng, change):
    rows = rng.normal(size=(1200, 2))
    rows[400:900] = change(rows[400:900])
    assert_near(sg.change_points(rows), [400, 900], 30)


def test_many_changes(rng):
    rows = rng.normal(size=3000) + 3 * (np.arange(3000) // 100 % 2)
    assert_near(sg.change_points(rows), np.arange(100, 3000, 100), 5)


@pytest.mark.parametrize(
    "draw",
    [lambda rng: rng.standard_cauchy((60, 2)), lambda rng: rng.random(150) < 0.1],
    ids=["heavy tails", "ties"],
)
def test_false_changes_come_at_alpha(rng, draw):
    count = sum(
        len(sg.change_points(draw(rng), alpha=0.2, rng=i).positions) > 0 for i in range(100)
    )
    low, high = binom.interval(0.99, 100, 0.2)
    assert low <= count <= high


@pytest.mark.parametrize(
    ("size", "width", "start", "length"),
    [(10_000, 1, 4321, 20), (200_000, 2, 77_777, 150), (30_000, 4, 0, 6), (30_000, 4, 29_993, 7)],
)
def test_a_burst_inside_a_bin_has_both_edges(rng, size, width, start, length):
    rows = rng.normal(size=(size, width))
    rows[start : start + length, 0] += 30
    found = sg.change_points(rows)
    assert_near(found, [edge for edge in (start, start + length) if 0 < edge < size], 1)
    assert found.run_length is None
    assert (found.pvalues < 0.01).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows + 1.2,
        lambda rows: rows * 3,
        lambda rows: rows[:, [0, 0, 0]],
        lambda rows: np.where([1, 0, 0], 0.7, rows),
    ],
    ids=["mean", "scale", "correlation", "stuck"],
)
def test_any_kind_of_burst_is_found_beside_a_step(rng, change):
    rows = rng.normal(size=(150_000, 3))
    rows[30_010:30_130] = change(rows[30_010:30_130])
    rows[70_000:] += 2
    assert_near(sg.change_points(rows), [30_010, 30_130, 70_000], 15)


def test_a_burst_of_a_new_label_is_no_memory(rng):
    colours = rng.choice(["red", "green"], 10_000).astype(object)
    colours[6000:6012] = "blue"
    found = sg.change_points({"colour": colours, "size": rng.normal(size=10_000)}, alpha=0.01)
    assert found.positions.tolist() == [6000, 6012]


def autoregressive(rng, size, correlation):
    noise = rng.normal(scale=(1 - correlation**2) ** 0.5, size=(size + 100, 2))
    return lfilter([1], [1, -correlation], noise, axis=0)[100:]


@pytest.mark.parametrize("correlation", [0.5, 0.95])
def test_a_series_keeps_the_level(rng, correlation):
    found = [sg.change_points(autoregressive(rng, 1000, correlation), rng=i) for i in range(40)]
    assert sum(len(own.positions) > 0 for own in found) <= binom.ppf(0.99, 40, 0.05)
    assert all(own.run_length >= 20 for own in found)


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize("by", [30, -30])
def test_remote_bursts_in_a_series(rng, by, as_table):
    rows = autoregressive(rng, 10_000, 0.8)
    rows[4321:4341, 0] += by
    rows[8000:8007, 0] += by
    found = sg.change_points(dict(zip("ab", rows.T, strict=True)) if as_table else rows)
    assert found.positions.tolist() == [4321, 4341, 8000, 8007]
    assert found.run_length > 20


def test_spikes_that_decay_are_no_bursts(rng):
    found = [
        sg.change_points(lfilter([1], [1, -0.8], rng.standard_cauchy(1500))) for _ in range(20)
    ]
    assert sum(len(own.positions) > 0 for own in found) <= binom.ppf(0.99, 20, 0.05)


def test_memory_is_measured_between_the_changes(rng):
    rows = autoregressive(rng, 5000, 0.8)
    rows[1234:3000] += 3
    found = sg.change_points(rows)
    assert_near(found, [1234, 3000], 20)
    assert 40 <= found.run_length <= 200
    assert sg.change_points(rows, run_length=found.run_length).to_dict() == found.to_dict()
    assert len(sg.change_points(rows[:1000], run_length=None).positions)


@pytest.mark.parametrize(("spacing", "step"), [(10_000, 0), (300, 0.7), (40, 2.5)])
def test_independent_rows_take_no_runs_however_often_they_change(rng, spacing, step):
    rows = rng.normal(size=(1200, 2)) + step * (np.arange(1200)[:, None] // spacing % 2)
    expected = sg.change_points(rows, run_length=None)
    assert len(expected.positions) == 1199 // spacing
    assert sg.change_points(rows).to_dict() == expected.to_dict()


def test_units_and_threads_change_nothing(rng):
    rows = rng.normal(size=(5000, 2))
    rows[3000:] += 0.3
    with sg.config(threads=1):
        expected = sg.change_points(rows).to_dict()
    assert sg.change_points(np.exp(rows) * [1e-9, 1e9]).to_dict() == expected
    assert json.loads(json.dumps(expected)) == expected


@pytest.mark.parametrize("min_size", [1, 30, 70])
def test_no_part_is_shorter_than_min_size(rng, min_size):
    rows = rng.normal(size=400)
    rows[:15] += 9
    rows[200:220] -= 9
    positions = sg.change_points(rows, min_size=min_size).positions
    assert len(positions)
    assert np.diff([0, *positions, 400]).min() >= min_size


def test_a_table_is_read_as_compare_reads_it(rng, tmp_path):
    table = pd.DataFrame(
        {
            "time": pd.date_range("2024-01-01", periods=900, freq="h"),
            "size": rng.normal(size=900),
            "colour": rng.choice(["red", "green"], 900),
        }
    )
    assert not len(sg.change_points(table).positions)
    table.loc[300:, "colour"] = rng.choice(["red", "blue"], 600)
    table.loc[700:, "size"] = np.nan
    table.to_csv(tmp_path / "log.csv", index=False)
    for x in (table, table.to_dict("list"), tmp_path / "log.csv"):
        assert_near(sg.change_points(x), [300, 700], 8)


def test_a_constant_series_has_no_change():
    found = sg.change_points(np.ones((100, 2)))
    assert found.to_dict() == {"positions": [], "pvalues": [], "run_length": None}
    assert len(np.split(np.ones(100), found.positions)) == 1


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (range(9), {}, "9 rows, and a change needs 10"),
        (range(50), {"run_length": 30}, "run_length=30"),
        (range(50), {"min_size": 0}, "min_size"),
        (range(50), {"alpha": 1}, "alpha"),
        (range(50), {"alpha": 1e-9}, "at least 0.0001"),
        ([np.nan, *range(50)], {}, "(?i)nan"),
    ],
)
def test_bad_arguments(x, options, message):
    with pytest.raises(ValueError, match=message):
        sg.change_points(np.array(x), **options)
