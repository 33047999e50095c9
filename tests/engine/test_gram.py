import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import pairwise

import shiftgauge as sg
from tests.support import reference
from tests.support.cases import ENTRY_ERROR, KERNELS, normal_pair, seeds, sizes, widths

any_size = st.one_of(st.just(1), sizes)


@given(any_size, any_size, widths, st.sampled_from(KERNELS), seeds)
def test_gram_matches_direct_differences(simd, dtype, m, n, d, kernel, seed):
    x, y = normal_pair(np.random.default_rng(seed), m, n, d, dtype)
    for k, other in ((sg.gram(x, y, kernel=kernel), y), (sg.gram(x, kernel=kernel), x)):
        expected = reference.gram(x, other, kernel)
        assert k.dtype == dtype
        assert_allclose(k, expected, rtol=0, atol=ENTRY_ERROR[dtype] * max(1, abs(expected).max()))
    assert_array_equal(k, k.T)


@given(any_size, any_size, widths, st.integers(1, 19), st.sampled_from(KERNELS), seeds)
def test_matmul_matches_the_stored_product(simd, dtype, m, n, d, c, kernel, seed):
    rng = np.random.default_rng(seed)
    x, y = normal_pair(rng, m, n, d, dtype)
    for other, rows in ((y, y), (None, x)):
        v = rng.normal(size=(len(rows), c)).astype(dtype)
        k = reference.gram(x, rows, kernel)
        product = sg.kernel_matmul(x, other, v, kernel=kernel)
        assert product.dtype == dtype
        allowed = ENTRY_ERROR[dtype] * max(1, abs(k).max()) * np.linalg.norm(v, axis=0).max()
        assert_allclose(product, k @ v, rtol=0, atol=allowed)


@pytest.mark.parametrize(("m", "n", "c"), [(7, 20_000, 1), (20_000, 7, 3), (900, 1100, 300)])
def test_lopsided_and_wide_products(simd, rng, m, n, c):
    x, y = normal_pair(rng, m, n, 6)
    v, kernel = rng.normal(size=(n, c)), sg.Gaussian(1.0)
    expected = reference.gram(x, y, kernel)
    assert_allclose(sg.gram(x, y, kernel=kernel), expected, rtol=0, atol=1e-11)
    assert_allclose(sg.kernel_matmul(x, y, v, kernel=kernel), expected @ v, rtol=0, atol=1e-10)


def test_conventions_match_scikit_learn(rng):
    x, y = normal_pair(rng, 30, 20, 7)
    for kernel, expected in [
        (sg.Gaussian(2.0), pairwise.rbf_kernel(x, y, gamma=1 / 8)),
        (sg.Laplace(2.0, metric="manhattan"), pairwise.laplacian_kernel(x, y, gamma=1 / 2)),
        (sg.Laplace(2.0), Matern(2.0, nu=0.5)(x, y)),
        (sg.Matern(2.0), Matern(2.0, nu=1.5)(x, y)),
        (sg.Matern(2.0, nu=2.5), Matern(2.0, nu=2.5)(x, y)),
        (sg.Polynomial(), pairwise.polynomial_kernel(x, y)),
    ]:
        assert_allclose(sg.gram(x, y, kernel=kernel), expected, rtol=1e-12)


def test_the_diagonal_is_exact(simd, dtype, rng):
    x = rng.normal(5, size=(70, 40)).astype(dtype)
    assert_array_equal(sg.gram(x).diagonal(), 1)
    assert_array_equal(sg.gram(x, kernel=sg.Energy(0.5)).diagonal(), 0)
    assert sg.gram(x, x).max() <= 1


def test_exp_and_power_are_accurate_over_their_range(simd, dtype):
    eps, cut = np.finfo(dtype).eps, 60 if dtype is np.float32 else 500
    r = np.linspace(0, cut * np.log(2), 5000).astype(dtype)
    k = sg.gram(r, r[:1], kernel=sg.Laplace(1.0, metric="manhattan"))[:, 0]
    assert (abs(k / np.exp(-r.astype(np.float64)) - 1) <= (2 + r) * eps).all()
    r = np.geomspace(1e-6, 1e6, 5000).astype(dtype)
    k = sg.gram(r, np.zeros(1, dtype), kernel=sg.Energy(0.7))[:, 0]
    assert_allclose(k, -(r.astype(np.float64) ** 0.7), rtol=20 * eps)


def test_tiny_values_are_cut_to_zero(simd, dtype):
    cut = 60 if dtype is np.float32 else 500
    r = np.arange(0, 2000, 0.01).astype(dtype)
    k = sg.gram(r, r[:1], kernel=sg.Laplace(1.0))[:, 0]
    assert k[k > 0].min() >= 2.0 ** -(cut + 1)
    assert_array_equal(k[r > (cut + 1) * np.log(2)], 0)


def test_out_in_any_layout_is_filled_and_nothing_else(simd, dtype, rng):
    x, y = normal_pair(rng, 37, 53, 5, dtype)
    for other, n in ((y, 53), (None, 37)):
        expected = sg.gram(x, other)
        for window in (np.s_[1:38, 2 : 2 + n], np.s_[:74:2, : 2 * n : 2], np.s_[37:0:-1, :n]):
            frame = np.full((120, 120), -1, dtype)
            out = frame[window]
            assert sg.gram(x, other, out=out) is out
            assert_array_equal(out, expected)
            assert (frame == -1).sum() == frame.size - out.size


def test_indices_pass_32_bits(tmp_path, rng):
    # A sparse file: only the pages that are written take space.
    huge = np.memmap(tmp_path / "huge", np.float32, "w+", shape=(40, 2**27))
    x, out = huge[:, :8], huge[:, -40:]
    x[:] = rng.normal(size=x.shape)
    sg.gram(x, kernel=sg.Gaussian(3.0), out=out)
    assert_allclose(out, reference.gram(x, x, sg.Gaussian(3.0)), rtol=0, atol=2e-5)


def test_matmul_follows_the_shape_and_type_of_v(rng):
    x, y = normal_pair(rng, 9, 6, 3, np.float32)
    assert sg.kernel_matmul(x, y, np.ones(6, np.float32)).shape == (9,)
    assert sg.kernel_matmul(x, y, np.ones((6, 1), np.float32)).shape == (9, 1)
    assert sg.kernel_matmul(x, y, [1] * 6).dtype == np.float64
    assert_array_equal(sg.kernel_matmul(x, y, np.zeros(6)), 0)
