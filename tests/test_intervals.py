"""What rests on the jackknife variance: intervals, the relative test and rankings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import reference
import shiftgauge as sg
from cases import KERNELS, assert_rate_at_most, normal_pair

KERNEL = sg.Gaussian(1.0)


def true_mmd2(shift):
    """Of N(0, 1) against N(shift, 1), under KERNEL."""
    return 2 / 3**0.5 * (1 - np.exp(-(shift**2) / 6))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_the_asymptotic_interval_is_the_jackknife(kernel, rng):
    x, y = normal_pair(rng, 17, 11, 3)
    variance = reference.jackknife_variance(lambda a, b: reference.mmd2(a, b, kernel), x, y)
    value = reference.mmd2(x, y, kernel)
    interval = sg.mmd_interval(x, y, kernel=kernel, confidence=0.9)
    assert_allclose(interval.value, value, 1e-10)
    assert_allclose([interval.low, interval.high], norm.interval(0.9, value, variance**0.5), 1e-9)


@pytest.mark.parametrize(
    ("method", "shift"), [("asymptotic", 1), ("distribution-free", 0), ("distribution-free", 3)]
)
def test_coverage(method, shift, rng):
    missed = []
    for _ in range(300):
        x, y = rng.normal(size=300), rng.normal(shift, size=200)
        interval = sg.mmd_interval(x, y, kernel=KERNEL, confidence=0.9, method=method)
        missed.append(not interval.low <= true_mmd2(shift) <= interval.high)
    assert_rate_at_most(missed, 0.1)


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
    assert_allclose(result.pvalue, norm.sf(gap(x, a, b) / error), 1e-9)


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
        interval = sg.mmd_interval(x, candidates[ranking.names[i]], kernel=ranking.kernels[k])
        assert_allclose(score, interval.value, 1e-10)
        assert_allclose(ranking.standard_errors[i, k] * norm.isf(0.025), interval.high - score)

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
