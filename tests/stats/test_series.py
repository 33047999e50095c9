"""Time series keep the level with no setting, and rows that are merely sorted keep their power."""

import numpy as np
import pandas as pd
import pytest

import shiftgauge as sg
from tests.support.cases import assert_rate_at_most, autoregressive, customers
from tests.support.release import printed

PVALUES = {
    "mmd_test": lambda x, y, **options: sg.mmd_test(x, y, rng=0, **options).pvalue,
    "feature_tests": lambda x, y, **options: sg.feature_tests(x, y, rng=0, **options).pvalues.min(),
    "compare": lambda x, y, **options: sg.compare(x, y, **options).pvalue,
}
each_test = pytest.mark.parametrize("pvalue", PVALUES.values(), ids=PVALUES)
may_be_sorted = pytest.mark.filterwarnings("ignore:rows resemble their neighbours")


def series(rng, memory=0.8, size=1000):
    return autoregressive(rng, size, 3, memory) * (1 - memory**2) ** 0.5


@each_test
@may_be_sorted
@pytest.mark.parametrize("memory", [0.5, 0.95])
def test_the_level(pvalue, memory, rng):
    found = [pvalue(series(rng, memory), series(rng, memory)) <= 0.05 for _ in range(30)]
    assert_rate_at_most(found, 0.05)


@each_test
def test_a_shuffled_reference_beside_a_series(pvalue, rng):
    found = [pvalue(rng.permutation(series(rng)), series(rng)) <= 0.05 for _ in range(30)]
    assert_rate_at_most(found, 0.05)


@each_test
def test_a_counter_does_not_make_a_series_sorted(pvalue, rng):
    def counted():
        return np.column_stack([np.linspace(0, 1, 1000), series(rng)])

    assert_rate_at_most([pvalue(counted(), counted()) <= 0.05 for _ in range(15)], 0.05)


@each_test
@pytest.mark.parametrize("size", [200, 1000])
def test_a_shift_of_a_series_is_still_found(pvalue, size, rng):
    for _ in range(5):
        assert pvalue(series(rng, size=size), series(rng, size=size) + np.r_[2.5, 0, 0]) <= 0.05


@each_test
@pytest.mark.parametrize("order", ["random", "by value", "by class"])
def test_independent_rows_give_the_same_bits_in_any_order(pvalue, order, rng):
    x, y = rng.normal(size=(2, 1000, 3))
    if order == "by value":
        x, y = ((z + z[:, :1])[z[:, 0].argsort()] for z in (x, y))
    elif order == "by class":
        levels = np.repeat(rng.normal(0, 2, (40, 3)), 25, axis=0)
        x, y = x + levels, y + levels
    assert pvalue(x, y + 0.1) == pvalue(x, y + 0.1, run_length=None)


def test_memory_that_spans_the_sample_gets_both_readings(rng):
    x, y = rng.normal(size=(2, 1000, 3)).cumsum(axis=1)
    with pytest.warns(UserWarning, match="either they are sorted, or they are a series"):
        assert sg.mmd_test(x, y, rng=0).run_length is None


@may_be_sorted
@pytest.mark.slow
def test_the_classifier_and_the_test_of_independence(rng):
    for test in (sg.classifier_test, sg.hsic_test):
        found = [test(series(rng, size=600), series(rng, size=600), rng=i) for i in range(15)]
        assert all(own.run_length for own in found)
        assert_rate_at_most([own.pvalue <= 0.05 for own in found], 0.05)
    x = series(rng)
    assert sg.hsic_test(x, x + series(rng), rng=0).pvalue <= 0.01
    assert sg.classifier_test(x, series(rng) + 1, rng=0).pvalue <= 0.05


def test_a_report_and_the_command_say_that_they_took_runs(rng, tmp_path):
    x, y = (pd.DataFrame(series(rng), columns=list("abc")) for _ in "xy")
    report = sg.compare(x, y)
    assert f"runs of {report.run_length} rows" in report.notes[0]
    x.to_csv(a := tmp_path / "a.csv", index=False)
    y.to_csv(b := tmp_path / "b.csv", index=False)
    assert f"runs of {report.run_length}" in " ".join(printed("compare", a, b).split())
    assert "runs of" not in printed("compare", a, b, "--run-length", 1)
    assert sg.compare(customers(rng, 500), customers(rng, 500)).run_length is None


@pytest.mark.parametrize(("asked", "takes_runs"), [("auto", True), (None, False), (1, False)])
def test_a_reference_keeps_its_choice(asked, takes_runs, rng, tmp_path):
    sg.Reference(series(rng), run_length=asked).save(tmp_path / "saved")
    report = sg.Reference.load(tmp_path / "saved").compare(series(rng))
    assert bool(report.run_length) == takes_runs


def test_strata_that_differ_only_by_their_float_type(rng):
    strata = rng.choice([0.1, 0.2, 0.3], 300)
    x, y = rng.normal(size=(2, 300)) + 10 * strata
    same, narrow = (
        sg.mmd_test(x, y, x_strata=strata, y_strata=own, rng=0).to_dict()
        for own in (strata, strata.astype(np.float32))
    )
    assert narrow == same
