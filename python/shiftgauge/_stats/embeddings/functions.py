"""Weighted sums of kernel functions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Exported
from shiftgauge._base.types import Data, Doubles, Floats
from shiftgauge._engine import Factor, Sample
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel, Linear
from shiftgauge._stats.mmd import estimators, means


class KernelFunction(Exported):
    """The function f = sum of a_i k(x_i, .), an element of the kernel's Hilbert space.

    Functions of the same kernel add, subtract and scale. A function keeps its own copy of the
    points, unless they are in a memory map.

    Parameters
    ----------
    points : array_like, shape (m, d)
    coefficients : array_like, shape (m,)
    kernel : Kernel, optional
        Positive definite. By default `Gaussian` at the median distance of the points.

    Examples
    --------
    >>> f = sg.KernelFunction([1, 2], [1, 3], kernel=sg.Linear())
    >>> f([0, 1, 2]), f.norm()
    (array([ 0.,  7., 14.]), 7.0)
    """

    __array_ufunc__ = None  # so that a NumPy number times a function comes to __rmul__

    _parts: Sequence[Sample]
    _coefficients: Doubles
    _kernel: Kernel

    def __init__(self, points: Data, coefficients: Data, *, kernel: Kernel | None = None) -> None:
        sample = _engine.as_sample("points", points).kept()
        self._coefficients = _engine.as_vector("coefficients", coefficients, sample).copy()
        self._parts, self._kernel = [sample], fitting.definite(kernel)._fitted([sample])

    @property
    def points(self) -> Floats:
        return _engine.stacked(self._parts)

    @property
    def coefficients(self) -> Doubles:
        return self._coefficients.copy()

    @property
    def kernel(self) -> Kernel:
        """The kernel, with its bandwidth fixed."""
        return self._kernel

    def __call__(self, points: Data) -> Floats:
        """Return the function's value at each row."""
        sample = _engine.as_sample("points", points).aligned_with(self._model())
        return _engine.delivered(self._at([sample]), [sample, *self._parts])

    def _model(self) -> Sample:
        """Return the sample whose columns other rows are matched with."""
        named = next((part for part in self._parts if part.columns), self._parts[0])
        return named.named("the function")

    def _terms(self) -> tuple[Sequence[Sample], Doubles]:
        """Return the points and the coefficients to compute with.

        A linear function is reduced to one point, since its terms could otherwise be large and
        cancel.
        """
        if not isinstance(self._kernel, Linear):
            return self._parts, self._coefficients
        normal = means.weighted_sum(self._parts, self._coefficients)
        point = _engine.as_sample("the function", np.atleast_2d(normal), self._model().columns)
        return [point], np.ones(1)

    def _at(self, samples: Sequence[Sample]) -> Doubles:
        parts, coefficients = self._terms()
        return _engine.combine([Factor(self._kernel._formula(), samples, parts)], coefficients)

    def _parts_of(self, other: KernelFunction, name: str = "the other function") -> list[Sample]:
        return compatible_parts(name, other, self._kernel, self._model())

    def inner(self, other: KernelFunction) -> float:
        """Return the inner product in the kernel's space."""
        self._parts_of(other)  # raises unless the two lie in one space
        parts, coefficients = other._terms()
        values = self._at([part.aligned_with(self._model()) for part in parts])
        return float((values * coefficients).sum())

    def norm(self) -> float:
        """Return the function's length in the kernel's space."""
        parts, coefficients = self._terms()
        # Dividing by a power of two is exact, and keeps the coefficients' squares in range.
        magnitude = math.ldexp(0.5, math.frexp(abs(coefficients).max())[1])
        factor = Factor(self._kernel._formula(), parts)
        sums, diagonal = _engine.segment_sums([factor], weights=coefficients / magnitude)
        return float(magnitude * math.sqrt(max(0.0, sums.sum() + diagonal.sum())))

    def __add__(self, other: KernelFunction) -> KernelFunction:
        if not isinstance(other, KernelFunction):
            return NotImplemented
        parts = self._parts_of(other)
        if other._parts is self._parts:
            return function(self._parts, self._coefficients + other._coefficients, self._kernel)
        coefficients = np.concatenate([self._coefficients, other._coefficients])
        return function([*self._parts, *parts], coefficients, self._kernel)

    def __radd__(self, other: int) -> KernelFunction:
        # The built-in `sum` starts from the integer 0.
        return self if type(other) is int and other == 0 else NotImplemented

    def __sub__(self, other: KernelFunction) -> KernelFunction:
        return self + -other if isinstance(other, KernelFunction) else NotImplemented

    def __mul__(self, factor: float) -> KernelFunction:
        scaled = self._coefficients * checks.real("the factor", factor)
        return function(self._parts, scaled, self._kernel)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> KernelFunction:
        return self * (1 / checks.real("the divisor", divisor))

    def __neg__(self) -> KernelFunction:
        return self * -1.0

    def __repr__(self) -> str:
        shape = f"{len(self._coefficients)} points of width {self._parts[0].width}"
        return f"<{type(self).__name__} of {shape}, {self._kernel!r}>"

    def __getstate__(self) -> dict[str, Any]:
        points = _engine.portable(self._parts)
        return {"points": points, "coefficients": self._coefficients, "kernel": self._kernel}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._parts = [_engine.as_sample("points", *state["points"])]
        self._coefficients, self._kernel = state["coefficients"], state["kernel"]


def function(parts: Sequence[Sample], coefficients: Doubles, kernel: Kernel) -> KernelFunction:
    """Return a function made of pieces that are already checked. It does not copy them."""
    f = KernelFunction.__new__(KernelFunction)
    f._parts, f._coefficients, f._kernel = parts, coefficients, kernel
    return f


def compatible_parts(
    name: str, f: Any, kernel: Kernel, model: Sample, side: str = ""
) -> list[Sample]:
    """Return a function's points, after checking that it has this kernel and these columns."""
    if not isinstance(f, KernelFunction):
        raise TypeError(f"{name} must be a KernelFunction, not a {type(f).__name__}")
    if f.kernel._formula() != kernel._formula():
        shared = f"kernel=operator.{side}_kernel" if side else "kernel=mu.kernel"
        raise ValueError(
            f"the kernels differ: {name} has {f.kernel!r}, and is combined with {kernel!r}; "
            f"share one, as in sg.MeanEmbedding(rows, {shared})"
        )
    return [part.named(name).aligned_with(model) for part in f._parts]


def witness(x: Data, y: Data, *, kernel: Kernel | None = None) -> KernelFunction:
    """Return the function that tells two samples apart best, positive where `x` has more mass.

    It is the mean of k(x_i, .) less the mean of k(y_j, .), and its norm is `mmd`. Evaluate it on
    the rows themselves to find those most typical of the shift.

    Parameters
    ----------
    x, y : array_like, shapes (m, d) and (n, d)
    kernel : Kernel, optional
        By default `Gaussian` at the median distance. A test's ``best_kernel`` is a good choice.

    Examples
    --------
    >>> sg.witness([0, 1], [4, 5], kernel=sg.Gaussian(1.0))([0, 2.5, 5]).round(2)
    array([ 0.8,  0. , -0.8])
    """
    parts = [sample.kept() for sample in _engine.as_samples({"x": x, "y": y})]
    m, n = (part.size for part in parts)
    coefficients = np.repeat([1 / m, -1 / n], [m, n])
    return function(parts, coefficients, fitting.checked(kernel)._fitted(parts))


class MeanEmbedding(KernelFunction):
    """The mean of k(x_i, .): a `KernelFunction` whose coefficients sum to 1.

    Its inner product with f is the mean of f over the sample, and its distance from another
    embedding is their `mmd`.

    Parameters
    ----------
    x : array_like, shape (m, d)
    kernel : Kernel, optional
        By default `Gaussian` at the median distance of `x`. Embeddings combine only if they share
        a kernel: pass ``kernel=mu.kernel``.
    weights : array_like, optional
        Non-negative, on any scale. A fitted bandwidth ignores rows of weight 0.

    Examples
    --------
    >>> mu = sg.MeanEmbedding([0, 2], kernel=sg.Linear())
    >>> (mu - sg.MeanEmbedding([3, 5], kernel=mu.kernel)).norm()
    3.0
    """

    def __init__(
        self, x: Data, *, kernel: Kernel | None = None, weights: Data | None = None
    ) -> None:
        sample = _engine.as_sample("x", x).kept()
        self._coefficients = estimators.normalised("weights", weights, sample, "biased")
        rows = estimators.weighted_rows(self._coefficients)
        self._parts, self._kernel = [sample], fitting.definite(kernel)._fitted([sample], rows)
