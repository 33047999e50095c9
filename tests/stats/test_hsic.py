import tracemalloc

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import shiftgauge as sg
from tests.support import reference
from tests.support.cases import (
    KERNELS,
    MMD_ERROR,
    assert_rate_at_most,
    normal_pair,
    seeds,
    sizes,
    widths,
)

kernels = st.sampled_from(KERNELS)


@given(sizes, widths, kernels, kernels, st.sampled_from(["unbiased", "biased"]), seeds)
def test_against_centred_matrices(simd, dtype, n, d, x_kernel, y_kernel, estimator, seed):
    x, y = normal_pair(np.random.default_rng(seed), n + 4, n + 4, d, dtype)
    y = y[:, :3] + x[:, :1]
    k, g = reference.gram(x, x, x_kernel), reference.gram(y, y, y_kernel)
    value = sg.hsic(x, y, x_kernel=x_kernel, y_kernel=y_kernel, estimator=estimator)
    size = max(1, abs(k).max()) * max(1, abs(g).max())
    assert_allclose(value, reference.hsic(k, g, estimator), 0, MMD_ERROR[dtype] * size)


def test_dcors_distance_covariances():
    a, c = np.arange(1, 17).reshape(4, 4), [1, 0, 0, 1]
    energy = {"x_kernel": sg.Energy(), "y_kernel": sg.Energy()}
    biased = [sg.hsic(a, other, estimator="biased", **energy) for other in (a, c)]
    assert_allclose([*biased, sg.hsic(a, a, **energy)], [52, 1, 128 / 3])


def test_the_population_value_in_linear_memory(rng):
    x, y = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 20_000).T
    tracemalloc.start()
    value = sg.hsic(x, y, x_kernel=sg.Gaussian(1.0), y_kernel=sg.Gaussian(1.0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert value == pytest.approx(0.010763320144, abs=1e-3)
    assert peak < 200 * len(x)


@pytest.mark.parametrize("n", [5, 6, 47, 96, 1031, 1200])  # odd, even, prime; one band and two
def test_the_resamples_are_the_rotations_of_the_shuffled_pairs(n, rng):
    x, y = normal_pair(rng, n, n, 5)
    result = sg.hsic_test(x, y, y_kernel=sg.Laplace(), n_resamples=n - 1, rng=7)
    order = np.random.default_rng(7).permutation(n)
    k = reference.gram(x[order], x[order], result.x_kernel)
    g = reference.gram(y[order], y[order], result.y_kernel)
    assert_allclose(result.statistic, reference.hsic(k, g), 0, 1e-13)
    for shift in {1, 2, n // 2, n - 1}:
        rotated = reference.hsic(k, np.roll(g, shift, axis=(0, 1)))
        assert abs(result.null_distribution - rotated).min() < 1e-13


@pytest.mark.parametrize("n", [8, 30, 150])
@pytest.mark.parametrize("tied", [False, True])
def test_level(n, tied, rng):
    pvalues = []
    for _ in range(300):
        x, y = rng.integers(2, size=(2, n)) if tied else rng.normal(size=(2, n))
        pvalues.append(sg.hsic_test(np.sort(x), y, n_resamples=39, rng=rng).pvalue)
    assert_rate_at_most(np.array(pvalues) <= 0.1, 0.1)
    assert tied or stats.kstest(pvalues, "uniform").pvalue > 1e-4


def test_dependence_without_correlation_is_found_at_any_thread_count(dtype, rng):
    angle = rng.uniform(0, 2 * np.pi, 1500).astype(dtype)
    results = []
    for threads in (1, 3):
        with sg.config(threads=threads):
            results.append(sg.hsic_test(np.cos(angle), np.sin(angle), rng=0).to_dict())
    assert results[0] == results[1]
    assert results[0]["pvalue"] == 0.001
    assert len(results[0]["null_distribution"]) == 999


def test_a_constant_side_is_independent(rng):
    for n in (40, 211):
        assert sg.hsic_test(np.ones(n), rng.normal(size=n)).pvalue == 1


@pytest.mark.parametrize("function", [sg.hsic, sg.hsic_test])
def test_bad_input(function):
    with pytest.raises(ValueError, match=r"same number of rows.*5 and 6"):
        function(range(5), range(6))
    with pytest.raises(ValueError, match="at least 4 rows"):
        function(range(3), range(3))
    with pytest.raises(TypeError, match="y_kernel must be a kernel"):
        function(range(5), range(5), y_kernel="rbf")
