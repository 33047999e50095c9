import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

import shiftgauge as sg
from tests.support import reference
from tests.support.cases import KERNELS, normal_pair

DEFINITE = [k for k in KERNELS if not isinstance(k, sg.Energy)]
K, L = sg.Gaussian(1.5), sg.Laplace(2.0)
SOLVERS = ["cholesky", "cg"]


def some_function(rng, width, kernel):
    return sg.KernelFunction(rng.normal(size=(7, width)), rng.normal(size=7), kernel=kernel)


@pytest.mark.parametrize("kernel", DEFINITE, ids=repr)
def test_the_reproducing_property_and_the_mmd(kernel, rng):
    x, y = normal_pair(rng, 60, 45, 3)
    f, weights = some_function(rng, 3, kernel), rng.random(60)
    assert_allclose(f(x), reference.gram(x, f.points, kernel) @ f.coefficients, 1e-9, 1e-11)
    assert_allclose(f.inner(sg.KernelFunction(x[:1], [1], kernel=kernel)), f(x)[0])
    assert_allclose(f.norm() ** 2, f.inner(f))
    mu, nu = sg.MeanEmbedding(x, kernel=kernel, weights=weights), sg.MeanEmbedding(y, kernel=kernel)
    assert_allclose(mu.inner(f), np.average(f(x), weights=weights))
    assert_allclose((mu - nu).norm() ** 2, reference.mmd2(x, y, kernel, "biased", weights), 1e-9)


def test_functions_form_a_vector_space(rng):
    f, g, z = some_function(rng, 2, K), some_function(rng, 2, K), rng.normal(size=(5, 2))
    assert_allclose((np.float64(2) * f - g / 4 + -f * 3)(z), -f(z) - g(z) / 4)
    assert_allclose(sum([f, g, f])(z), 2 * f(z) + g(z))
    assert (f - f).norm() == 0
    assert_allclose((1e200 * f).norm(), 1e200 * f.norm())
    for wrong in (lambda: f + 1, lambda: f * g, lambda: f.inner(z)):
        with pytest.raises(TypeError):
            wrong()


def test_kernels_must_be_shared_and_definite(rng):
    x, y = normal_pair(rng, 20, 20, 2)
    mu = sg.MeanEmbedding(x)
    with pytest.raises(ValueError, match=r"kernels differ.*kernel=mu\.kernel"):
        mu - sg.MeanEmbedding(y)
    with pytest.raises(ValueError, match=r"kernel=operator\.y_kernel"):
        sg.CovarianceOperator(x, y).apply(mu)
    with pytest.raises(ValueError, match="positive definite"):
        sg.MeanEmbedding(x, kernel=sg.Energy())
    with pytest.raises(ValueError, match="coefficients must have one value for each"):
        sg.KernelFunction(x, [1, 2])


@pytest.mark.parametrize("centered", [False, True])
def test_the_covariance_operator(centered, rng):
    x = rng.normal(size=(80, 3))
    y = x[:, :2] ** 2 + rng.normal(size=(80, 2))
    c = sg.CovarianceOperator(x, y, x_kernel=K, y_kernel=L, centered=centered)
    f, g = some_function(rng, 3, K), some_function(rng, 2, L)
    expected = np.mean(f(x) * g(y)) - centered * f(x).mean() * g(y).mean()
    assert_allclose([c.inner(f, g), f.inner(c.apply(g))], expected)
    k, other = reference.gram(x, x, K), reference.gram(y, y, L)
    squared = reference.hsic(k, other, "biased") if centered else (k * other).mean()
    assert_allclose(c.hs_norm() ** 2, squared)


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_linear_conditional_embedding_is_ridge_regression(solver, rng):
    x, y, new = rng.normal(size=(50, 4)), rng.normal(size=(50, 2)), rng.normal(size=(6, 4))
    expected = Ridge(0.1 * 50, fit_intercept=False).fit(x, y).predict(new)
    model = sg.ConditionalEmbedding(x_kernel=sg.Linear(), regularization=0.1, solver=solver)
    assert_allclose(model.fit(x, y).predict(new), expected, 1e-8)
    assert_allclose(
        model.fit(x.repeat(2, axis=0), y.repeat(2, axis=0)).predict(new), expected, 1e-8
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_method_uses_the_same_weights(solver, rng):
    x, y, new = rng.normal(size=(1300, 6)), rng.normal(size=1300), rng.normal(size=(4, 6))
    model = sg.ConditionalEmbedding(x_kernel=L, y_kernel=K, solver=solver).fit(x, y)
    b = np.linalg.solve(reference.gram(x, x, L) + 1.3 * np.eye(1300), reference.gram(x, new, L)).T
    g, close = some_function(rng, 1, K), {"rtol": 0, "atol": 1e-8}
    assert_allclose(model.weights(new), b, **close)
    assert_allclose(model.predict(new), b @ y, **close)
    assert_allclose(model.expect(g, new), b @ g(y), **close)
    assert_allclose(model.expect(np.square, new), b @ y**2, **close)
    assert_allclose(model.embed(new[2]).inner(g), b[2] @ g(y), **close)
    assert_allclose(model.apply(sg.MeanEmbedding(new, kernel=L)).coefficients, b.mean(0), **close)


def test_a_large_fit_goes_by_conjugate_gradients(dtype, rng):
    x = rng.normal(size=(5100, 3)).astype(dtype)
    y = np.sin(x.sum(axis=1))
    predicted = sg.ConditionalEmbedding(x_kernel=K).fit(x, y).predict(x[:50])
    peer = KernelRidge(5.1, kernel="rbf", gamma=1 / 4.5).fit(x.astype(float), y.astype(float))
    assert predicted.dtype == dtype
    assert_allclose(
        predicted, peer.predict(x[:50].astype(float)), 0, 1e-4 if dtype == np.float32 else 1e-8
    )


def test_the_conditional_law_of_a_noisy_line(rng):
    x = rng.normal(size=3000)
    one = sg.Gaussian(1.0)
    model = sg.ConditionalEmbedding(x_kernel=one, y_kernel=one)
    model.fit(x, 2 * x + 1 + rng.normal(0, 0.5, 3000))
    assert model.predict([0.5, 40]) == pytest.approx([2, 0], abs=0.05)
    assert model.embed(0.5)([1.5])[0] == pytest.approx(0.8093111901, abs=0.02)


def test_frames_and_pickles(rng):
    x, y = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"]), rng.normal(size=40)
    model, operator = (
        sg.ConditionalEmbedding().fit(x, y),
        sg.CovarianceOperator(x, y, centered=True),
    )
    stored = pickle.dumps((model, operator, sg.MeanEmbedding(x)))
    assert b"shiftgauge._" not in stored
    model_2, operator_2, mu = pickle.loads(stored)
    assert_array_equal(model_2.predict(x[["b", "a"]]), model.predict(x))
    assert_array_equal(model.embed(x.iloc[3, ::-1]).coefficients, model.weights(x[3:4])[0])
    assert operator_2.hs_norm() == operator.hs_norm()
    assert isinstance(mu, sg.MeanEmbedding)


def test_bad_use_of_the_conditional_embedding():
    with pytest.raises(NotFittedError, match=r"call fit\(x, y\) first"):
        sg.ConditionalEmbedding().predict([1])
    with pytest.raises(ValueError, match="regularization must be positive"):
        sg.ConditionalEmbedding(regularization=0)
    with pytest.raises(ValueError, match="same number of rows"):
        sg.ConditionalEmbedding().fit([1, 2, 3], [1, 2])
    for solver in SOLVERS:
        with pytest.raises(ValueError, match="raise regularization"):
            sg.ConditionalEmbedding(regularization=1e-30, solver=solver).fit([1, 1, 1], [1, 2, 3])


def test_a_sum_keeps_the_names_of_any_of_its_terms(rng):
    frame, kernel = (
        pd.DataFrame(rng.normal(size=(30, 3)) + np.arange(3), columns=list("abc")),
        sg.Gaussian(1.0),
    )
    bare, mu, nu = (
        sg.MeanEmbedding(x, kernel=kernel) for x in (frame.values, frame, frame[list("cba")])
    )
    assert (0 * bare + mu - nu).norm() < 1e-7


def test_linear_embeddings_far_from_the_origin(rng):
    x, y = (rng.normal(1e4, size=(2, 200, 3))).astype(np.float32)
    gap = sg.MeanEmbedding(x, kernel=sg.Linear()) - sg.MeanEmbedding(y, kernel=sg.Linear())
    expected = np.linalg.norm(x.mean(axis=0, dtype=float) - y.mean(axis=0, dtype=float))
    assert_allclose([gap.norm(), gap.inner(gap) ** 0.5], expected, 1e-8)


def test_the_sum_rule_survives_float32_and_a_tiny_regularization(rng):
    x, new = rng.normal(size=(2, 400, 2)).astype(np.float32)
    model = sg.ConditionalEmbedding(regularization=1e-10).fit(x, np.sin(x[:, 0]))
    g = sg.KernelFunction(np.float32([0.5]), [1], kernel=model.y_kernel)
    law = model.apply(sg.MeanEmbedding(new, kernel=model.x_kernel))
    assert_allclose(law.inner(g), model.expect(g, new).mean(), 1e-4)


def test_conjugate_gradients_that_fall_short_give_way_or_raise(rng, monkeypatch):
    x, y = rng.normal(size=(1300, 6)), rng.normal(size=1300)
    model = partial(sg.ConditionalEmbedding, x_kernel=sg.Laplace(), regularization=1e-7)
    expected = model(solver="cholesky").fit(x, y).predict(x[:5] + 1)
    monkeypatch.setattr("shiftgauge._stats.embeddings.conditional._MOST_FOR_CHOLESKY", 0)
    monkeypatch.setattr("shiftgauge._stats.embeddings.ridge._MOST_STEPS", 3)
    assert_allclose(model().fit(x, y).predict(x[:5] + 1), expected)
    with pytest.raises(ValueError, match="did not converge"):
        model(solver="cg").fit(x, y).predict(x[:5])
