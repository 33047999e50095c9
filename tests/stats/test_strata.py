"""A test with strata sees a shift within them, and none in a changed mix of them."""

import numpy as np
import pytest
from scipy import signal, stats

import shiftgauge as sg


def mixed(r, size, shares, shift=0.0):
    """Rows whose mean depends on their stratum, with the strata."""
    strata = r.choice(len(shares), size, p=shares)
    return r.normal(size=(size, 2)) + 2.0 * strata[:, None] + shift, strata


def pvalue(r, first, second, **options):
    (x, x_strata), (y, y_strata) = first, second
    test = sg.mmd_test(x, y, x_strata=x_strata, y_strata=y_strata, n_resamples=99, rng=r, **options)
    return test.pvalue


@pytest.mark.parametrize(("m", "n"), [(120, 120), (500, 70), (60, 200)])
def test_pvalues_are_uniform_when_only_the_mix_changes(m, n):
    r = np.random.default_rng(0)
    cases = [(mixed(r, m, [0.6, 0.2, 0.2]), mixed(r, n, [0.25, 0.25, 0.5])) for _ in range(100)]
    assert stats.kstest([pvalue(r, *case) for case in cases], "uniform").pvalue > 0.01
    assert sg.mmd_test(cases[0][0][0], cases[0][1][0], rng=0).pvalue <= 0.01


@pytest.mark.parametrize(("method", "size"), [("permutation", 400), ("sketch", 4000)])
def test_a_shift_within_the_strata_is_found(method, size):
    r = np.random.default_rng(1)
    first, second = mixed(r, size, [0.7, 0.3]), mixed(r, size, [0.3, 0.7], shift=0.5)
    assert pvalue(r, first, second, method=method) == 0.01


def test_the_size_is_that_of_the_shift_within_the_strata():
    r = np.random.default_rng(2)
    (x, x_strata), (y, y_strata) = mixed(r, 2000, [0.8, 0.2]), mixed(r, 2000, [0.2, 0.8])
    assert sg.mmd2(x, y) > 0.1
    assert abs(sg.mmd_test(x, y, x_strata=x_strata, y_strata=y_strata, rng=0).mmd2) < 0.002


def test_a_number_is_cut_finely_enough_to_hide_its_shift():
    r = np.random.default_rng(3)

    def driven(mean):
        context = r.normal(mean, size=400)
        return context + 0.5 * r.normal(size=400), context

    n_alarms = sum(pvalue(r, driven(0), driven(1)) <= 0.1 for _ in range(60))
    assert stats.binomtest(n_alarms, 60, 0.1, alternative="greater").pvalue > 0.01


def test_groups_stay_together():
    r, groups = np.random.default_rng(4), np.repeat(np.arange(40), 5)

    def repeated(shares):
        return tuple(part[groups] for part in mixed(r, 40, shares))

    cases = [(repeated([0.7, 0.3]), repeated([0.3, 0.7])) for _ in range(40)]
    assert np.mean([pvalue(r, *case, run_length=None) <= 0.1 for case in cases]) > 0.5
    pvalues = [pvalue(r, *case, x_groups=groups, y_groups=groups) for case in cases]
    assert np.mean(np.array(pvalues) <= 0.1) <= 0.1


def test_a_stratum_on_one_side_is_left_out_and_named():
    x = np.random.default_rng(5).normal(size=100)
    y, y_strata = np.append(x, np.full(50, 99.0)), ["north"] * 100 + ["moon"] * 50
    with pytest.warns(UserWarning, match="only y has are left out: 'moon'"):
        test = sg.mmd_test(x, y, x_strata=["north"] * 100, y_strata=y_strata, rng=0)
    assert test.mmd2 == pytest.approx(sg.mmd2(x, x), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_strata": None}, "both x_strata and y_strata"),
        ({"y_strata": [1] * 9}, "one value for each of the 10 rows of y"),
        ({"y_strata": ["b"] * 10}, "no stratum in common"),
        ({"y_strata": ["a"] * 9 + [None]}, "missing value"),
        ({"y_strata": ["a"] * 10, "method": "block"}, "strata are for"),
    ],
)
def test_bad_strata_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        sg.mmd_test(range(10), range(10), x_strata=["a"] * 10, **options)


def test_numbers_that_barely_overlap_are_warned_of():
    x = np.random.default_rng(6).normal(size=1000)
    with pytest.warns(UserWarning, match="overlap little"):
        sg.mmd_test(x, x, x_strata=x, y_strata=x + 4, rng=0)


def test_runs_keep_the_level_of_a_long_series_against_a_short_one():
    r = np.random.default_rng(7)

    def series(size, n_hours):
        hours = np.arange(size) % n_hours
        return signal.lfilter([1], [1, -0.7], r.normal(size=size)) + 2 * hours, hours

    cases = [(series(2400, 4), series(240, 4)) for _ in range(60)]
    n_alarms = sum(pvalue(r, *case, run_length=24) <= 0.1 for case in cases)
    assert stats.binomtest(n_alarms, 60, 0.1, alternative="greater").pvalue > 0.01
