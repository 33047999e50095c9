"""pytest-benchmark suite: `pytest benchmarks`. Use its --benchmark-compare to catch regressions."""

import numpy as np
import pytest

import shiftgauge as sg
from benchmarks.harness import normal_pair

N = 4096
KERNEL = sg.Gaussian(8.0)


@pytest.mark.parametrize("simd", sg.info().simd_available)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("d", [4, 16, 64, 768])
def test_mmd2(benchmark, simd, dtype, d):
    with sg.config(simd=simd):
        value = benchmark(sg.mmd2, *normal_pair(N, N, d, dtype), kernel=sg.Gaussian(d**0.5))
    assert 0 < value < 0.01


@pytest.mark.parametrize("n", [16, 64, 256])
def test_hot_loop(benchmark, n):
    assert abs(benchmark(sg.mmd2, *normal_pair(n, n, 16), kernel=KERNEL)) < 0.1


@pytest.mark.parametrize("estimator", ["block", "linear"])
def test_linear_time(benchmark, estimator):
    x, y = normal_pair(500_000, 500_000, 16)
    assert 0 < benchmark(sg.mmd2, x, y, kernel=KERNEL, estimator=estimator, rng=0) < 0.01


@pytest.mark.parametrize("symmetric", [False, True])
def test_gram(benchmark, symmetric):
    x, y = normal_pair(N, N, 64)
    assert benchmark(sg.gram, x, None if symmetric else y, kernel=KERNEL).max() <= 1


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("vectors", [1, 32, 512])
def test_kernel_matmul(benchmark, symmetric, vectors):
    x, y = normal_pair(N, N, 64)
    v = np.ones((N, vectors), np.float32)
    assert benchmark(sg.kernel_matmul, x, None if symmetric else y, v, kernel=KERNEL).max() < N


def test_trace_km(benchmark):
    assert benchmark(sg.trace_km, sg.gram(np.vstack(normal_pair(N, N, 16))), N) > 0


def test_median_distance(benchmark):
    assert benchmark(sg.median_distance, *normal_pair(N, N, 64)) == pytest.approx(128**0.5, 0.05)


def test_pairwise_mmd2(benchmark):
    samples = np.split(normal_pair(2 * N, 1, 64)[0], 128)
    assert abs(benchmark(sg.pairwise_mmd2, samples, kernel=KERNEL)).max() < 0.1


@pytest.mark.parametrize("kernel", [KERNEL, None], ids=["one", "default"])
def test_mmd_test(benchmark, kernel):
    assert benchmark(sg.mmd_test, *normal_pair(N, N, 64), kernel=kernel, rng=0).pvalue == 0.001


def test_gradient(benchmark):
    assert benchmark(sg.mmd2_gradient, *normal_pair(N, N, 64), kernel=KERNEL)[0].mean() < 0


@pytest.mark.parametrize("function", [sg.h_divergence, sg.h_delta_h_divergence])
def test_stumps(benchmark, function):
    assert 0.05 < benchmark(function, *normal_pair(10 * N, 10 * N, 20)).value < 0.2
