import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import shiftgauge as sg
from tests.support import reference
from tests.support.cases import (
    HARD_DATA,
    KERNELS,
    MMD_ERROR,
    hard_pair,
    normal_pair,
    seeds,
    sizes,
    widths,
)

estimators = st.sampled_from(["unbiased", "biased"])
definite = st.sampled_from([k for k in KERNELS if not isinstance(k, sg.Energy)])
RELATIVE_ERROR = {np.float32: 1e-4, np.float64: 1e-9}  # of the largest entry


def assert_close(found, expected, dtype):
    expected = np.vstack(expected)
    assert_allclose(np.vstack(found), expected, 0, RELATIVE_ERROR[dtype] * abs(expected).max())


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("estimator", ["unbiased", "biased"])
def test_against_finite_differences(kernel, estimator, rng):
    z, step = rng.normal(size=(9, 6)), 1e-6
    expected = np.empty_like(z)
    for place in np.ndindex(z.shape):
        move = np.zeros_like(z)
        move[place] = step
        ahead, behind = (
            reference.mmd2(*np.split(w, [4]), kernel, estimator) for w in (z + move, z - move)
        )
        expected[place] = (ahead - behind) / (2 * step)
    for function in (sg.mmd2_gradient, reference.mmd2_gradient):
        found = function(z[:4], z[4:], kernel=kernel, estimator=estimator)
        assert_allclose(np.vstack(found), expected, 0, 1e-7 * abs(expected).max())


@given(sizes, sizes, widths, st.sampled_from(KERNELS), estimators, seeds)
def test_ragged_shapes(simd, dtype, m, n, d, kernel, estimator, seed):
    x, y = normal_pair(np.random.default_rng(seed), m, n, d, dtype)
    found = sg.mmd2_gradient(x, y, kernel=kernel, estimator=estimator)
    assert [(g.shape, g.dtype) for g in found] == [(x.shape, dtype), (y.shape, dtype)]
    assert_close(found, reference.mmd2_gradient(x, y, kernel, estimator), dtype)


@pytest.mark.parametrize("name", HARD_DATA)
@pytest.mark.parametrize("kernel", [sg.Gaussian(4.0), sg.Laplace(4.0), sg.Energy()], ids=repr)
def test_data_that_cancels(simd, dtype, name, kernel, rng):
    x, y = hard_pair(name, rng, 300, 200, 9, dtype)
    assert_close(
        sg.mmd2_gradient(x, y, kernel=kernel), reference.mmd2_gradient(x, y, kernel), dtype
    )


def test_the_same_bits_at_any_thread_count(dtype, rng):
    x, y = hard_pair("duplicates", rng, 1500, 1000, 20, dtype)
    found = []
    for threads in (1, 4):
        with sg.config(threads=threads):
            found.append(np.vstack(sg.mmd2_gradient(x, y, kernel=sg.Laplace())))
    assert_array_equal(*found)


def test_gradients_have_their_inputs_layout(rng):
    x, y = normal_pair(rng, 8, 5, 3)
    frames = pd.DataFrame(x, columns=list("abc")), pd.DataFrame(y, columns=list("abc"))[list("bca")]
    assert_array_equal(sg.mmd2_gradient(*frames)[1], sg.mmd2_gradient(x, y)[1][:, [1, 2, 0]])
    assert sg.mmd2_gradient(x[:, 0], y[:, :1])[0].shape == (8,)


@given(
    sizes, sizes, st.lists(st.tuples(widths, definite), min_size=1, max_size=3), estimators, seeds
)
def test_joint_mmd2_is_the_product_kernels(dtype, m, n, blocks, estimator, seed):
    rng, kernels = np.random.default_rng(seed), [kernel for _, kernel in blocks]
    xs, ys = zip(*(normal_pair(rng, m, n, d, dtype) for d, _ in blocks), strict=True)
    grams = [
        reference.gram(*[np.vstack(pair)] * 2, k) for *pair, k in zip(xs, ys, kernels, strict=True)
    ]
    expected = (reference.pair_weights(m, n, estimator) * np.prod(grams, axis=0)).sum()
    size = np.prod([max(1, abs(k).max()) for k in grams])
    found = sg.joint_mmd2(xs, ys, kernels=kernels, estimator=estimator)
    assert_allclose(found, expected, 0, MMD_ERROR[dtype] * size)


def test_the_multilinear_map_carries_the_linear_joint_mmd(rng):
    xs, ys = ([rng.normal(size=(n, 5)), rng.dirichlet([1, 1, 1], n)] for n in (30, 20))
    exact = sg.MultilinearMap().fit(*xs)
    assert_allclose(exact.transform(*xs)[7], np.kron(xs[0][7], xs[1][7]))
    gap = exact.transform(*xs).mean(axis=0) - exact.transform(*ys).mean(axis=0)
    assert_allclose(gap @ gap, sg.joint_mmd2(xs, ys, kernels=sg.Linear(), estimator="biased"))


def test_the_randomised_map_has_the_stated_mean_and_variance(rng):
    f, g = rng.normal(size=(2, 4)), rng.dirichlet([1, 1, 1], 2)
    maps = (sg.MultilinearMap(n_components=50, random_state=seed) for seed in range(3000))
    products = [np.dot(*own.fit_transform(f, g)) for own in maps]
    (a, b), (c, d) = ((z[0] @ z[1], np.prod((z * z).sum(axis=1))) for z in (f, g))
    variance = ((b + 2 * a**2) * (d + 2 * c**2) - (a * c) ** 2) / 50
    assert np.mean(products) == pytest.approx(a * c, abs=4 * (variance / 3000) ** 0.5)
    assert np.var(products) == pytest.approx(variance, rel=0.15)


X = np.ones((4, 2))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sg.joint_mmd2(X, X), TypeError, "xs must be a list of blocks"),
        (lambda: sg.joint_mmd2([X, X], [X]), ValueError, "same number of blocks"),
        (lambda: sg.joint_mmd2([X, X[:3]], [X, X]), ValueError, r"xs\[0\] and xs\[1\] must have"),
        (lambda: sg.joint_mmd2([X], [X], kernels=[None] * 2), ValueError, "one for each of the 1"),
        (lambda: sg.joint_mmd2([X, X], [X, X], kernels=sg.Energy()), ValueError, "positive def"),
        (lambda: sg.mmd2_gradient(X, X, estimator="block"), ValueError, "estimator must be"),
        (lambda: sg.MultilinearMap().transform(X, X), ValueError, "not fitted"),
        (lambda: sg.MultilinearMap().fit(X, X[:2]), ValueError, "same number of rows"),
        (lambda: sg.MultilinearMap().fit(X, X).transform(X, X[:, 0]), ValueError, "2 classes"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
