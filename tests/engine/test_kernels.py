import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import RationalQuadratic

import shiftgauge as sg
from tests.support import reference
from tests.support.cases import ENTRY_ERROR, KERNELS, normal_pair


def test_resolve_fixes_what_the_call_would_fit(rng):
    x, y = normal_pair(rng, 30, 20, 4)
    manhattan = reference.median_distance(x, y, metric="manhattan")
    laplace = sg.Laplace(metric="manhattan", scale=[0.5, 2])
    assert laplace.resolve(x, y).sigma == pytest.approx((manhattan / 2, 2 * manhattan))
    assert sg.Polynomial().resolve(x) == sg.Polynomial(gamma=0.25)
    assert sg.Gaussian(3).resolve(x) == sg.Gaussian(3.0)
    for kernel in (laplace, sg.Gaussian(), sg.Matern(nu=2.5, scale=3), sg.Energy()):
        fixed = kernel.resolve(x, y)
        assert fixed.resolve(10 * x) == fixed
        assert sg.mmd2(x, y, kernel=fixed) == sg.mmd2(x, y, kernel=kernel)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_kernels_are_values(kernel):
    stored = pickle.dumps(kernel)
    assert b"shiftgauge._" not in stored
    assert pickle.loads(stored) == kernel == eval(repr(kernel), vars(sg))
    assert hash(pickle.loads(stored)) == hash(kernel)
    for field in dataclasses.fields(kernel):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(kernel, field.name, 1)


def test_kernels_of_different_shapes_differ():
    assert sg.Gaussian(1.0) != sg.InverseMultiquadric(1.0)
    assert sg.Gaussian(np.float32(2)) == sg.Gaussian(np.array(2.0)) == sg.Gaussian(2)
    assert sg.Gaussian(np.array([1, 2])) == sg.Gaussian([1.0, 2.0])


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: sg.Gaussian(0), ValueError, "sigma must be positive"),
        (lambda: sg.Gaussian([1, -1]), ValueError, "sigma must be positive"),
        (lambda: sg.Gaussian(np.nan), ValueError, "sigma must be finite"),
        (lambda: sg.Gaussian(np.inf), ValueError, "sigma must be finite"),
        (lambda: sg.Gaussian([]), ValueError, "sigma is empty"),
        (lambda: sg.Gaussian("1"), TypeError, "sigma must be a real number"),
        (lambda: sg.Gaussian(True), TypeError, "sigma must be a real number"),
        (lambda: sg.Gaussian(np.complex64(1)), TypeError, "sigma must be a real number"),
        (lambda: sg.Gaussian(np.ones((2, 2))), TypeError, "sigma must be a real number"),
        (lambda: sg.Gaussian(1, scale=2), ValueError, "sigma or scale, not both"),
        (lambda: sg.Gaussian(scale=0), ValueError, "scale must be positive"),
        (lambda: sg.Laplace(1, "manhattan"), TypeError, "positional"),
        (lambda: sg.Laplace(metric="cosine"), ValueError, "metric must be one of"),
        (lambda: sg.Matern(nu=0.5), ValueError, "use Laplace"),
        (lambda: sg.Energy(2.5), ValueError, "exponent must be at most 2"),
        (lambda: sg.Polynomial(2.5), TypeError, "degree must be a whole number"),
        (lambda: sg.Polynomial(0), ValueError, "degree must be at least 1"),
        (lambda: sg.Polynomial(coef0=-1), ValueError, "positive definite"),
    ],
)
def test_bad_parameters(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize("alpha", [1e-12, 1e-3, 1, 30, 1e5, 1e12])
def test_rational_quadratic_at_any_alpha(alpha, simd, dtype, rng):
    x, y = normal_pair(rng, 50, 60, 7, dtype)
    kernel = sg.RationalQuadratic(0.8, alpha=alpha)
    found = sg.gram(x, y, kernel=kernel)
    assert_allclose(found, reference.gram(x, y, kernel), 0, ENTRY_ERROR[dtype])
    if alpha <= 30:  # Above that scikit-learn's own rounding shows.
        assert_allclose(found, RationalQuadratic(0.8, alpha)(x, y), 0, ENTRY_ERROR[dtype])
