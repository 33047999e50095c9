import itertools
import json
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import shiftgauge as sg
from tests.support import reference
from tests.support.cases import (
    KERNELS,
    MMD_ERROR,
    assert_rate_at_most,
    autoregressive,
    clustered,
    normal_pair,
    seeds,
    sizes,
)

KERNEL = sg.Gaussian(1.5)


def between_groups(x, y, x_groups, y_groups, kernel):
    def within(rows, groups):
        return reference.gram(rows, rows, kernel)[groups[:, None] != groups].mean()

    return within(x, x_groups) + within(y, y_groups) - 2 * reference.gram(x, y, kernel).mean()


@given(sizes, sizes, st.sampled_from(KERNELS), seeds)
@pytest.mark.filterwarnings("ignore:.*too few splits")
def test_the_statistic_is_the_full_sample_mmd2(dtype, m, n, kernel, seed):
    x, y = normal_pair(np.random.default_rng(seed), m, n, 5, dtype)
    result = sg.mmd_test(x, y, kernel=kernel, n_resamples=19, rng=seed)
    z = np.vstack([x, y])
    atol = MMD_ERROR[dtype] * max(1, abs(reference.gram(z, z, kernel)).max())
    assert_allclose([result.statistic, result.mmd2], reference.mmd2(x, y, kernel), 0, atol)
    assert result.kernel == result.best_kernel == kernel.resolve(x, y)


@pytest.mark.parametrize(("m", "n"), [(4, 5), (5, 5), (7, 3)])
def test_a_tiny_sample_enumerates_every_split(m, n, rng):
    z = np.vstack(normal_pair(rng, m, n, 2, shift=1))
    every = [
        reference.mmd2(z[list(chosen)], np.delete(z, chosen, axis=0), KERNEL)
        for chosen in itertools.combinations(range(m + n), m)
    ]
    result = sg.mmd_test(z[:m], z[m:], kernel=KERNEL, rng=0)
    assert_allclose(sorted([result.statistic, *result.null_distribution]), sorted(every), 0, 1e-13)
    assert result.pvalue == np.mean(np.array(every) >= every[0] - 1e-13)


@pytest.mark.parametrize("ones", [(1, 4), (2, 3), (0, 5), (3, 3)])
def test_ties_give_the_pvalue_of_exact_arithmetic(dtype, ones):
    def exact(a, b):  # MMD^2 is this multiple of k(0, 0) - k(0, 1), for a and b ones in 6 rows
        within = Fraction(2 * a * (6 - a) + 2 * b * (6 - b), 30)
        return Fraction(2 * (a * (6 - b) + b * (6 - a)), 36) - within

    x, y = ((np.arange(6) < count).astype(dtype) for count in ones)
    counts = [sum(chosen) for chosen in itertools.combinations(np.r_[x, y].astype(int).tolist(), 6)]
    expected = np.mean([exact(a, sum(ones) - a) >= exact(*ones) for a in counts])
    assert sg.mmd_test(x, y, kernel=KERNEL, rng=0).pvalue == expected
    assert sg.mmd_test(x, y, kernel=[KERNEL, sg.Laplace(0.5)], rng=0).pvalue == expected


def test_groups_are_permuted_whole(rng):
    labels = np.arange(9).repeat([3, 5, 2, 4, 1, 5, 2, 3, 1])
    z = rng.normal(size=(len(labels), 2))
    every = []
    for chosen in itertools.combinations(range(9), 4):
        left = np.isin(labels, chosen)
        every.append(between_groups(z[left], z[~left], labels[left], labels[~left], KERNEL))
    left = labels < 4
    groups = {"x_groups": labels[left], "y_groups": labels[~left]}
    result = sg.mmd_test(z[left], z[~left], kernel=KERNEL, **groups)
    assert_allclose(sorted([result.statistic, *result.null_distribution]), sorted(every), 0, 1e-13)
    assert result.pvalue == np.mean(np.array(every) >= every[0] - 1e-13)


def test_binned_groups_leave_out_their_own_pairs(rng):
    x, y = normal_pair(rng, 900, 1500, 3)
    x_groups, y_groups = rng.integers(211, size=900), rng.integers(700, size=1500)
    named = pd.Series([f"clinic {g}" for g in x_groups])
    result = sg.mmd_test(x, y, kernel=KERNEL, x_groups=named, y_groups=y_groups, rng=0)
    assert_allclose(result.statistic, between_groups(x, y, x_groups, y_groups, KERNEL), 0, 1e-12)
    assert_allclose(result.mmd2, reference.mmd2(x, y, KERNEL), 0, 1e-12)


def test_runs_keep_every_row_in_the_statistic(rng):
    x, y = normal_pair(rng, 1003, 2011, 3)
    for run_length in (1, 7, 100):
        result = sg.mmd_test(x, y, kernel=KERNEL, run_length=run_length, rng=0)
        assert_allclose(result.statistic, reference.mmd2(x, y, KERNEL), 0, 1e-12)


def null_case(name, rng):
    if name == "groups":
        (x, x_groups), (y, y_groups) = clustered(rng, 20, 8), clustered(rng, 30, 8)
        return x, y, {"x_groups": x_groups, "y_groups": y_groups}
    if name == "runs":
        return autoregressive(rng, 600, memory=0.5), autoregressive(rng, 800, memory=0.5), {
            "run_length": 40
        }  # fmt: skip
    if name == "ties":
        z = rng.integers(2, size=(3, 8))[rng.integers(3, size=300)].astype(np.float32)
        return z[:150], z[150:], {}
    m, n = {"binned": (150, 203), "lopsided": (10, 600)}[name]
    return *normal_pair(rng, m, n, 3, shift=0), {}


@pytest.mark.parametrize("name", ["binned", "lopsided", "ties", "groups", "runs"])
@pytest.mark.parametrize(
    "options", [{"kernel": KERNEL}, {}, {"method": "block"}], ids=["one", "default", "block"]
)
def test_level(name, options, rng):
    if options.get("method"):
        options = options | {"block_size": 2}
    pvalues = []
    for _ in range(150):
        x, y, units = null_case(name, rng)
        pvalues.append(sg.mmd_test(x, y, n_resamples=39, rng=rng, **options, **units).pvalue)
    assert_rate_at_most(np.array(pvalues) <= 0.1, 0.1)
    if name != "ties" and not options.get("method"):
        assert stats.kstest(pvalues, "uniform").pvalue > 1e-4


@pytest.mark.parametrize("test", [sg.mmd_test, sg.feature_tests])
@pytest.mark.parametrize("size", [1, 3])
def test_level_when_the_samples_groups_differ_in_size(test, size, rng):
    alarms = []
    for _ in range(150):
        (x, x_groups), (y, y_groups) = clustered(rng, 60, 10), clustered(rng, 20, size)
        x, y = x + 2 * rng.normal(size=x.shape), y + 2 * rng.normal(size=y.shape)
        result = test(x, y, x_groups=x_groups, y_groups=y_groups, n_resamples=99, rng=rng)
        alarms.append((result.pvalue if test is sg.mmd_test else result.pvalues.min()) <= 0.1)
    assert_rate_at_most(alarms, 0.1)


def test_the_best_kernel_of_a_strong_shift_is_no_matter_of_chance(rng):
    x, y = rng.normal(size=(2, 4000, 2))
    kernels = [sg.Gaussian(0.05), sg.Gaussian(3.0), sg.Gaussian(0.3)]
    assert {sg.mmd_test(x, y + 2, kernel=kernels, rng=s).best_kernel for s in range(5)} == {
        kernels[1]
    }


def test_the_linear_kernel_far_from_the_origin(dtype, rng):
    x, y = (rows.round(1) * 10 for rows in normal_pair(rng, 300, 300, 6))
    linear, far = sg.Linear(), [(rows.round() + 1e6).astype(dtype) for rows in (x, y)]
    result = sg.mmd_test(*far, kernel=linear, rng=0)
    found = [
        result.statistic,
        sg.mmd2(*far, kernel=linear),
        sg.mmd_interval(*far, kernel=linear).value,
    ]
    assert_allclose(found, reference.mmd2(x, y, linear), 1e-5)
    assert result.pvalue == 0.001
    options = {"x_kernel": linear, "y_kernel": linear}
    found = [sg.hsic(far[0], far[0], **options), sg.hsic_test(far[0], far[0], **options).statistic]
    assert_allclose(found, reference.hsic(x @ x.T, x @ x.T), 1e-5)


def test_ignoring_groups_raises_false_alarms(rng):
    x, y, _ = null_case("groups", rng)
    assert sg.mmd_test(x, y, run_length=None, rng=0).pvalue < 0.01


def test_the_default_finds_a_shift_that_the_median_bandwidth_misses(rng):
    centres = 10 * rng.integers(3, size=(2, 600, 2))
    x, y = centres + rng.normal(size=(2, 600, 2)) * np.array([[[1, 0.4]], [[0.4, 1]]])
    result = sg.mmd_test(x, y, rng=0)
    assert result.pvalue == 0.001 < 0.05 < sg.mmd_test(x, y, kernel=sg.Gaussian(), rng=0).pvalue
    assert result.kernel == sg.Gaussian().resolve(x, y)
    assert result.best_kernel.sigma < result.kernel.sigma / 8
    assert_allclose(result.mmd2, sg.mmd2(x, y), 0, 1e-12)


def test_a_list_may_mix_metrics_and_scales(rng):
    x, y = normal_pair(rng, 200, 300, 4, shift=0.5)
    kernels = [sg.Laplace(1e-3, metric="manhattan"), sg.Linear(), sg.Gaussian([1e-3, 1e-2])]
    result = sg.mmd_test(x, y, kernel=kernels, rng=0)
    assert (result.pvalue, result.best_kernel) == (0.001, sg.Linear())
    x, y = normal_pair(rng, 200, 300, 4, shift=0)
    one, listed = (sg.mmd_test(x, y, kernel=k, rng=0) for k in (KERNEL, [KERNEL]))
    assert one.pvalue == listed.pvalue


@pytest.mark.parametrize("method", ["permutation", "block"])
@pytest.mark.parametrize("kernel", [None, KERNEL])
def test_extremes(method, kernel, dtype):
    zeros = np.zeros((400, 7), dtype)
    assert sg.mmd_test(zeros + 3, zeros + 3, kernel=kernel, method=method).pvalue == 1
    assert 0 < sg.mmd_test(zeros, zeros + 3, kernel=kernel, method=method).pvalue <= 0.001


def test_the_block_method_is_a_t_test_on_the_block_estimate(rng):
    x, y = normal_pair(rng, 4000, 5000, 3, shift=0.2)
    result = sg.mmd_test(x, y, kernel=KERNEL, method="block", block_size=50, rng=1)
    estimate = sg.mmd2(x, y, kernel=KERNEL, estimator="block", block_size=50, rng=1)
    assert result.statistic == result.mmd2 == estimate
    assert result.pvalue < 1e-4
    assert result.null_distribution is None


@pytest.mark.parametrize("kernel", [None, KERNEL])
def test_the_same_result_at_any_thread_count(kernel, dtype, rng):
    x, y = normal_pair(rng, 2000, 3000, 9, dtype, shift=0.02)
    results = []
    for threads in (1, 2, 5):
        with sg.config(threads=threads):
            results.append(sg.mmd_test(x, y, kernel=kernel, n_resamples=2500, rng=3))
    assert results[0].to_dict() == results[1].to_dict() == results[2].to_dict()
    assert results[0].null_distribution.shape == (2500,)


def test_a_result_prints_and_travels(rng):
    result = sg.mmd_test(*normal_pair(rng, 30, 30, 2), rng=0)
    assert repr(result).startswith("MMDTest(statistic=")
    assert json.loads(json.dumps(result.to_dict()))["pvalue"] == result.pvalue
    stored = pickle.dumps(result)
    assert b"shiftgauge._" not in stored
    assert_array_equal(pickle.loads(stored).null_distribution, result.null_distribution)


def test_too_few_units_warn_at_the_callers_line(rng):
    x, y = normal_pair(rng, 30, 30, 2)
    with pytest.warns(UserWarning, match="3 and 3 groups.*0.05") as caught:
        sg.mmd_test(x, y, x_groups=np.arange(30) % 3, y_groups=np.arange(30) % 3)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="3 blocks are too few"):
        sg.mmd_test(x, y, method="block", block_size=10)


def test_progress_counts_every_pass_once(rng):
    x, y = normal_pair(rng, 600, 600, 2)
    calls = []
    with sg.config(progress=lambda done, total: calls.append((done, total))):
        sg.mmd_test(x, y, kernel=[KERNEL, sg.Linear()], x_groups=np.arange(600) // 2)
    assert len({total for _, total in calls}) == 1
    assert calls[-1][0] == calls[-1][1] > 1200 * 1200


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"x_groups": [0, 1]}, ValueError, "x_groups must have one value for each of the 20 rows"),
        ({"y_groups": "clinic"}, ValueError, "y_groups must have one value.*not a str"),
        ({"x_groups": ["a"] * 19 + [np.nan]}, ValueError, "missing value.*x_groups at row 19"),
        ({"x_groups": [7] * 20}, ValueError, "at least 2 groups in x, which has 1"),
        ({"run_length": 11}, ValueError, "at least 2 runs in x"),
        ({"run_length": 0}, ValueError, "run_length must be at least 1"),
        ({"run_length": 2, "x_groups": range(20)}, ValueError, "not both"),
        ({"n_resamples": 0}, ValueError, "n_resamples"),
        ({"method": "wild"}, ValueError, "method must be one of"),
        ({"block_size": 5}, ValueError, 'block_size is for method="block"'),
        ({"method": "block", "block_size": 11}, ValueError, "a variance.*22 rows in x"),
        ({"kernel": []}, ValueError, "kernel is empty"),
        ({"kernel": [KERNEL, 2.0]}, TypeError, r"kernel\[1\] must be a kernel object"),
    ],
)
def test_bad_arguments(options, error, message, rng):
    with pytest.raises(error, match=message):
        sg.mmd_test(*normal_pair(rng, 20, 30, 2), **options)


@pytest.mark.parametrize(("m", "n"), [(9, 8), (33, 30), (64, 64)])
def test_every_resample_is_the_mmd_of_its_split(m, n, simd, rng):
    """The splits are those of NumPy's own shuffles, so a seed keeps its p-value."""
    x, y, kernel = rng.normal(size=(m, 3)), rng.normal(size=(n, 3)), sg.Laplace(2.0)
    found = sg.mmd_test(x, y, kernel=kernel, n_resamples=40, rng=5).null_distribution
    twin, by_bin = np.random.default_rng(5), np.empty((m + n, 3))
    x_bins, y_bins = np.split(twin.permutation(m + n), [m])
    by_bin[x_bins], by_bin[y_bins] = x[twin.permutation(m)], y[twin.permutation(n)]
    marked = np.isin(np.arange(m + n), y_bins if n < m else x_bins)
    splits = twin.permuted(np.tile(marked, (40, 1)), axis=1)
    expected = [reference.mmd2(by_bin[split], by_bin[~split], kernel) for split in splits]
    np.testing.assert_allclose(found, expected, 0, 1e-13)
