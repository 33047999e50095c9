"""The promised errors, on data where the fast formula for distances cancels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shiftgauge as sg
from tests.support import reference
from tests.support.cases import (
    ENTRY_ERROR,
    FLOAT_TARGETS,
    HARD_DATA,
    MMD_ERROR,
    bounded_kernels,
    hard_pair,
    normal_pair,
)


@pytest.mark.parametrize("d", [2, 5, 16, 64, 300])
@pytest.mark.parametrize("name", HARD_DATA)
def test_hard_data_meets_the_promise(rng, dtype, name, d):
    x, y = hard_pair(name, rng, 130, 110, d, dtype)
    pooled = np.vstack([x, y])
    for kernel in bounded_kernels((2 * d) ** 0.5) + bounded_kernels((2 * d) ** 0.5 / 16):
        expected, value = reference.gram(pooled, pooled, kernel), reference.mmd2(x, y, kernel)
        for target in FLOAT_TARGETS:
            with sg.config(simd=target):
                assert abs(sg.gram(pooled, kernel=kernel) - expected).max() < ENTRY_ERROR[dtype]
                cross = sg.gram(x, y, kernel=kernel)
                assert abs(cross - expected[:130, 130:]).max() < ENTRY_ERROR[dtype]
                assert abs(sg.mmd2(x, y, kernel=kernel) - value) < MMD_ERROR[dtype]


@pytest.mark.parametrize("name", HARD_DATA)
def test_energy_entries_are_right_relative_to_their_size(simd, rng, dtype, name):
    x, y = hard_pair(name, rng, 130, 110, 20, dtype)
    for kernel in (sg.Energy(), sg.Energy(0.3), sg.Energy(2)):
        expected = reference.gram(x, y, kernel)
        assert_allclose(sg.gram(x, y, kernel=kernel), expected, rtol=ENTRY_ERROR[dtype])


@pytest.mark.parametrize("name", HARD_DATA)
def test_fast_precision_keeps_its_looser_promise(simd, rng, name):
    x, y = hard_pair(name, rng, 130, 110, 16, np.float32)
    for kernel in bounded_kernels(0.5):
        with sg.config(precision="fast"):
            k = sg.gram(x.astype(np.float64), y, kernel=kernel)
        assert k.dtype == np.float32
        assert abs(k - reference.gram(x, y, kernel)).max() < 2e-3


@pytest.mark.parametrize("unit", [1e-30, 1e-11, 1e15, 1e30])
def test_units_do_not_matter(rng, dtype, unit):
    x, y = (sample * dtype(unit) for sample in normal_pair(rng, 50, 40, 8, dtype))
    for kernel in bounded_kernels(2 * unit):
        k = sg.gram(x, y, kernel=kernel)
        assert k.dtype == dtype
        assert abs(k - reference.gram(x, y, kernel)).max() < ENTRY_ERROR[dtype]
        assert abs(sg.mmd2(x, y, kernel=kernel) - reference.mmd2(x, y, kernel)) < MMD_ERROR[dtype]


def test_a_fill_value_near_the_top_of_float32(rng):
    x, y = normal_pair(rng, 50, 40, 8, np.float32)
    x[3, 2] = 3e38
    kernel = sg.Matern(nu=2.5).resolve(x, y)
    assert abs(sg.mmd2(x, y, kernel=kernel) - reference.mmd2(x, y, kernel)) < 1e-6


SUMS = {
    "unbiased": lambda x, y, k: sg.mmd2(x, y, kernel=k),
    "weighted": lambda x, y, k: sg.mmd2(x, y, kernel=k, x_weights=np.ones(len(x))),
    "groups": lambda x, y, k: sg.mmd_test(x, y, kernel=k, x_groups=np.arange(200) // 2, rng=0).mmd2,
    "interval": lambda x, y, k: sg.mmd_interval(x, y, kernel=k).value,
    "pairwise": lambda x, y, k: sg.pairwise_mmd2([x, y], kernel=k)[0, 1],
    "hsic": lambda x, y, k: sg.hsic(x, y, x_kernel=k, y_kernel=k),
}


@pytest.mark.parametrize("name", SUMS)
@pytest.mark.parametrize("kernel", [sg.Linear(), sg.Energy(), sg.Polynomial(2)], ids=repr)
@pytest.mark.parametrize("case", ["offset", "outlier"])
def test_unbounded_kernels_keep_the_float64_value(case, kernel, name, rng):
    x, y = hard_pair(case, rng, 200, 200, 5, np.float32)
    expected = SUMS[name](x.astype(float), y.astype(float), kernel)
    assert SUMS[name](x, y, kernel) == pytest.approx(expected, rel=1e-9, abs=MMD_ERROR[np.float32])


def test_the_linear_kernel_against_its_means(rng):
    x, y = hard_pair("offset", rng, 200, 200, 5, np.float32)
    for first in (1e4, 1e8):
        x[0] = first
        a, b = (z.astype(np.longdouble) - 1e4 for z in (x, y))
        within = sum((z.sum(0) @ z.sum(0) - (z * z).sum()) / (200 * 199) for z in (a, b))
        expected = float(within - 2 * a.mean(0) @ b.mean(0))
        for name in ("unbiased", "weighted"):
            assert SUMS[name](x, y, sg.Linear()) == pytest.approx(expected, rel=1e-5)
