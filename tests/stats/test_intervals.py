"""What rests on the jackknife variance: intervals, the relative test and rankings."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm, t

import shiftgauge as sg
from tests.support import reference
from tests.support.cases import KERNELS, assert_rate_at_most, autoregressive, normal_pair

KERNEL = sg.Gaussian(1.0)


def true_mmd2(shift):
    """Of N(0, 1) against N(shift, 1), under KERNEL."""
    return 2 / 3**0.5 * (1 - np.exp(-(shift**2) / 6))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_the_asymptotic_interval_is_the_jackknife_on_the_scale_of_the_root(kernel, rng):
    x, y = normal_pair(rng, 17, 17, 3)
    y = y + 3
    of_x, of_y = (
        reference.jackknife_variance(lambda a: reference.mmd2(a, y, kernel), x),
        reference.jackknife_variance(lambda b: reference.mmd2(x, b, kernel), y),
    )
    quantile = t.ppf(0.75, 16 * (of_x + of_y) ** 2 / (of_x**2 + of_y**2))
    value, biased = reference.mmd2(x, y, kernel), reference.mmd2(x, y, kernel, "biased")
    error = min((of_x + of_y) / (4 * biased), biased - value) ** 0.5  # of the root
    margin = quantile * (of_x + of_y) ** 0.5
    expected = (
        value - margin + (quantile * error) ** 2,
        value + margin + (quantile**2 + 1) * error**2,
    )
    interval = sg.mmd_interval(x, y, kernel=kernel, confidence=0.5, run_length=None)
    assert_allclose([interval.value, interval.low, interval.high], [value, *expected], 1e-9)


@pytest.mark.parametrize(
    ("method", "shift"),
    [*(("asymptotic", shift) for shift in (0, 0.1, 0.25, 1)), ("distribution-free", 3)],
)
def test_coverage(method, shift, rng):
    missed = []
    for _ in range(300):
        x, y = rng.normal(size=100), rng.normal(shift, size=60)
        interval = sg.mmd_interval(x, y, kernel=KERNEL, method=method)
        assert interval.low >= 0
        missed.append(not interval.low <= true_mmd2(shift) <= interval.high)
    assert_rate_at_most(missed, 0.05)


@pytest.mark.parametrize("shift", [0, 0.5])
def test_coverage_on_series(shift, rng):
    missed = []
    for _ in range(100):
        x, y = (0.6 * autoregressive(rng, 600, 1) + own for own in (0, shift))
        interval = sg.mmd_interval(x, y, kernel=KERNEL)
        assert interval.run_length > 10
        missed.append(not interval.low <= true_mmd2(shift) <= interval.high)
    assert_rate_at_most(missed, 0.05)


def test_a_run_counts_as_its_mean_row(rng):
    x, y = rng.normal(size=(60, 2)), rng.normal(1, size=(45, 2))
    of_means = sg.mmd_interval(
        *(z.reshape(-1, 5, 2).mean(axis=1) for z in (x, y)), kernel=sg.Linear()
    )
    of_runs = sg.mmd_interval(x, y, kernel=sg.Linear(), run_length=5)
    assert of_runs.to_dict() == pytest.approx(of_means.to_dict() | {"run_length": 5})


def test_the_distribution_free_margins(rng):
    x, y = rng.normal(size=1000), rng.normal(2, size=1000)
    interval = sg.mmd_interval(x, y, kernel=KERNEL, confidence=0.9, method="distribution-free")
    mmd = reference.mmd2(x, y, KERNEL, "biased") ** 0.5
    assert_allclose([mmd - interval.low**0.5, interval.high**0.5 - mmd], [0.122126, 0.077405], 1e-5)
    assert_allclose(interval.value, reference.mmd2(x, y, KERNEL), 1e-12)


def test_the_relative_test_is_the_three_sample_jackknife(rng):
    def gap(x, a, b):
        return reference.mmd2(x, a, KERNEL) - reference.mmd2(x, b, KERNEL)

    x, a, b = (rng.normal(shift, size=(n, 2)) for shift, n in [(0, 14), (1, 9), (0.5, 19)])
    error = reference.jackknife_variance(gap, x, a, b) ** 0.5
    result = sg.relative_mmd_test(x, a, b, kernel=KERNEL)
    assert_allclose([result.statistic, result.standard_error], [gap(x, a, b), error], 1e-10)
    assert norm.sf(gap(x, a, b) / error) < result.pvalue < 2 * norm.sf(gap(x, a, b) / error)


@pytest.mark.parametrize("sizes", [(400, 40), (40, 400)])
def test_the_relative_tests_level_when_both_are_near_and_unlike_in_size(sizes, rng):
    def pvalue():
        a, b = (rng.normal(0.45, size=size) for size in sizes)
        return sg.relative_mmd_test(rng.normal(size=400), a, b, kernel=KERNEL).pvalue

    assert_rate_at_most([pvalue() <= 0.05 for _ in range(500)], 0.05)


def test_the_relative_tests_level_when_both_are_equally_far(rng):
    def pvalue():
        x, a, b = rng.normal(size=200), rng.normal(1, size=100), rng.normal(-1, size=300)
        return sg.relative_mmd_test(x, a, b, kernel=KERNEL).pvalue

    assert_rate_at_most([pvalue() <= 0.05 for _ in range(400)], 0.05)


def test_degenerate_data_gives_no_nan_and_no_zero():
    zeros = np.zeros(10)
    assert sg.relative_mmd_test(zeros, zeros, zeros).pvalue == 1
    assert 0 < sg.relative_mmd_test(zeros, zeros + 1, zeros).pvalue < 1e-100
    interval = sg.mmd_interval(zeros, zeros)
    assert interval.low == interval.value == interval.high == 0


def test_rank_agrees_with_the_single_functions(rng):
    x = rng.normal(size=(150, 2))
    shifts = {"far": (1.0, 90), "near": (0.1, 200), "middle": (0.5, 120)}
    candidates = {name: rng.normal(shift, size=(n, 2)) for name, (shift, n) in shifts.items()}
    ranking = sg.rank(x, candidates, kernels=[sg.Gaussian(1.0), sg.Gaussian(2.0)])
    assert ranking.names == ("near", "middle", "far")
    assert not ranking.bandwidths_disagree
    for (i, k), score in np.ndenumerate(ranking.scores):
        kernel, rows = ranking.kernels[k], candidates[ranking.names[i]]
        assert_allclose(score, reference.mmd2(x, rows, kernel), 1e-10)
        if (i, k) == (2, 1):
            variance = reference.jackknife_variance(partial(reference.mmd2, kernel=kernel), x, rows)
            assert_allclose(ranking.standard_errors[i, k], variance**0.5)

    rows, mean = [candidates[name] for name in ranking.names], sg.Gaussian([1.0, 2.0])
    raw = {
        (i, j): sg.relative_mmd_test(x, rows[j], rows[i], kernel=mean).pvalue
        for i, j in np.argwhere(1 - np.eye(3)).tolist()
    }
    so_far = 0
    for place, pair in enumerate(sorted(raw, key=raw.get)):
        so_far = max(so_far, min(1, (6 - place) * raw[pair]))
        assert_allclose(ranking.pvalues[pair], so_far, 1e-8)
    assert [line.split()[0] for line in str(ranking).splitlines()[1:]] == list(ranking.names)


def test_rank_flags_bandwidths_that_disagree(rng):
    x = rng.normal(size=1500)
    candidates = [rng.choice([-1.0, 1.0], size=1500), rng.normal(0.5, size=1500)]
    ranking = sg.rank(x, candidates)
    assert ranking.bandwidths_disagree
    assert ranking.kernels[2] == sg.Gaussian().resolve(x)
    assert_allclose(sg.rank(x, candidates[:1]).scores[0], ranking.scores[ranking.names.index(0)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sg.mmd_interval([0, 1], [0, 1, 2]), "a variance needs at least 3 rows in x"),
        (lambda: sg.mmd_interval(range(5), range(5), confidence=95), "confidence must lie"),
        (lambda: sg.mmd_interval(range(5), range(5), method="distribution-free"), "given sigma"),
        (
            lambda: sg.mmd_interval([0, 1], [0, 1], kernel=sg.Linear(), method="distribution-free"),
            "bounded kernel",
        ),
        (lambda: sg.relative_mmd_test(range(5), range(5), [0, np.nan, 1]), "NaN in b at row 1"),
        (lambda: sg.rank(range(5), {"gan": [0, 1]}), r"3 rows in candidates\['gan'\]"),
        (lambda: sg.rank(range(5), {}), "candidates is empty"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
