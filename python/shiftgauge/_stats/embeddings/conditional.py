"""The conditional mean embedding."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Exported
from shiftgauge._base.settings import config
from shiftgauge._base.types import Data, Doubles, Floats
from shiftgauge._engine import Factor, Sample
from shiftgauge._engine.data.arrays import feature_names
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._stats.embeddings import covariance, ridge
from shiftgauge._stats.embeddings.functions import KernelFunction
from shiftgauge._stats.mmd import lowrank

_MOST_FOR_CHOLESKY = 5000


class ConditionalEmbedding(Exported):
    """The law of y given x, as sum of b_i(x) l(y_i, .), for b(x) = (K + regularization m I)^-1 k_x.

    This is kernel ridge regression with no centring. The weights can be negative and need not sum
    to 1, and far from the data a Gaussian kernel predicts 0, not the mean.

    Parameters
    ----------
    x_kernel, y_kernel : Kernel, optional
        By default `Gaussian` at the median distance of that side. `fit` fixes their bandwidths in
        the attributes of the same names; build the arguments of `apply` with those.
    regularization : float
    solver : {"auto", "cholesky", "cg"}
        ``"auto"`` is Cholesky up to 5,000 rows. Above that it is preconditioned conjugate
        gradients, which never store K, and solve anew for each call but `predict`. If they do not
        converge, Cholesky takes over.

    Examples
    --------
    >>> x = [i / 10 for i in range(-30, 31)]
    >>> model = sg.ConditionalEmbedding(regularization=1e-6).fit(x, [2 * v + 1 for v in x])
    >>> model.predict([0.5, 2]).round(2)
    array([2., 5.])
    """

    def __init__(
        self,
        *,
        x_kernel: Kernel | None = None,
        y_kernel: Kernel | None = None,
        regularization: float = 1e-3,
        solver: Literal["auto", "cholesky", "cg"] = "auto",
    ) -> None:
        self._given = (
            fitting.definite(x_kernel, "x_kernel"),
            fitting.definite(y_kernel, "y_kernel"),
        )
        self._regularization = checks.positive("regularization", regularization)
        self._method = checks.choice("solver", solver, ("auto", "cholesky", "cg"))
        self._sides: tuple[covariance.Side, covariance.Side] | None = None
        self._flat = False
        self._solver: Callable[[Doubles], Doubles] | None = None
        self._dual: Doubles | None = None

    @property
    def x_kernel(self) -> Kernel:
        return self._sides[0].kernel if self._sides else self._given[0]

    @property
    def y_kernel(self) -> Kernel:
        return self._sides[1].kernel if self._sides else self._given[1]

    @property
    def regularization(self) -> float:
        return self._regularization

    @property
    def n_features_in_(self) -> int:
        """The number of x's columns in `fit`."""
        return self._x.sample.width

    @property
    def feature_names_in_(self) -> Any:
        """The names of x's columns in `fit`, if they are all text."""
        return feature_names(self._x.sample.columns)

    def fit(self, x: Data, y: Data) -> ConditionalEmbedding:
        """Learn from paired rows, of shapes (m, d) and (m, e)."""
        sides = covariance.sides(x, y, *self._given)
        self._solver, self._dual = self._solver_for(sides[0]), None
        self._sides, self._flat = sides, np.ndim(y) == 1
        return self

    def weights(self, x_new: Data) -> Floats:
        """Return b(x) for each new row, as [new row, training row]."""
        new = self._new(x_new)
        return _engine.delivered(self._weights(new).T, [new, self._x.sample])

    def predict(self, x_new: Data) -> Floats:
        """Return the conditional mean of y at each new row. It is 1-D if y was."""
        new = self._new(x_new)
        if self._dual is None:
            y = self._y.sample.on_host().astype(np.float64)
            self._dual = self._solve(y[:, 0] if self._flat else y)
        return self._regressed(new, self._dual)

    def expect(self, g: KernelFunction | Callable[[Any], Data], x_new: Data) -> Floats:
        """Return the conditional mean of g(y), for a `KernelFunction` or a function of arrays."""
        new, y = self._new(x_new), self._y.sample
        if isinstance(g, KernelFunction):
            return self._regressed(new, self._solve(self._y.values("g", g)))
        if not callable(g):
            raise TypeError(f"g must be a KernelFunction or a callable, not a {type(g).__name__}")
        output = g(_engine.stacked([y])[:, 0] if self._flat else _engine.stacked([y]))
        values = _engine.as_sample("g(y)", output).on_host().astype(np.float64)
        if len(values) != y.size:
            raise ValueError(
                f"g must return a value for each of the {y.size} rows, not {len(values)}"
            )
        return self._regressed(new, self._solve(values[:, 0] if np.ndim(output) == 1 else values))

    def embed(self, x_row: Data) -> KernelFunction:
        """Return the embedding of y's law at one x."""
        if np.ndim(x_row) < 2:
            if hasattr(x_row, "iloc") and self._x.sample.width > 1:
                x_row = x_row.to_frame().T  # a row of a pandas frame, which knows its columns
            else:
                x_row = _engine.as_grid("x_row", x_row if np.ndim(x_row) else [x_row]).T
        new = self._new(x_row, "x_row")
        if new.size != 1:
            raise ValueError(f"x_row must be one row, not {new.size}")
        return self._y.widened().function(self._weights(new)[:, 0])

    def apply(self, mu: KernelFunction) -> KernelFunction:
        """Return the embedding of y's law when x has the law that `mu` embeds (the sum rule)."""
        return self._y.widened().function(self._solve(self._x.widened().values("mu", mu)))

    def _fitted_sides(self) -> tuple[covariance.Side, covariance.Side]:
        if self._sides is None:
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("this ConditionalEmbedding is not fitted; call fit(x, y) first")
        return self._sides

    @property
    def _x(self) -> covariance.Side:
        return self._fitted_sides()[0]

    @property
    def _y(self) -> covariance.Side:
        return self._fitted_sides()[1]

    def _new(self, rows: Data, name: str = "x_new") -> Sample:
        model = self._x.sample
        return _engine.as_sample(name, rows).aligned_with(model)

    def _solver_for(self, x: covariance.Side) -> Callable[[Doubles], Doubles]:
        small = x.sample.size <= _MOST_FOR_CHOLESKY
        direct = self._method == "cholesky" or (self._method == "auto" and small)
        solver = ridge.Cholesky if direct else ridge.ConjugateGradients
        return solver(x.factor(), self._regularization * x.sample.size)

    def _solve(self, b: Doubles) -> Doubles:
        """Return (K + regularization m I)^-1 b. A pickle holds no solver, so one may be built."""
        self._solver = self._solver or self._solver_for(self._x)
        try:
            return self._solver(b)
        except ridge.NotConvergedError:
            if self._method != "auto":
                raise
        shift = self._regularization * self._x.sample.size
        advice = "conjugate gradients did not converge, so raise regularization"
        self._solver = ridge.Cholesky(self._x.factor(), shift, advice)
        return self._solver(b)

    def _weights(self, new: Sample) -> Doubles:
        n_bytes = 24 * new.size * self._x.sample.size
        checks.require_memory(n_bytes, "the matrix of weights", "predict and expect never form it")
        return self._solve(lowrank.stored(self.x_kernel._formula(), self._x.sample, new))

    def _regressed(self, new: Sample, dual: Doubles) -> Floats:
        """Return the regression with these dual coefficients, at the new rows."""
        with config(precision="float64"):  # dual coefficients are large, and cancel
            values = _engine.combine(
                [Factor(self.x_kernel._formula(), [new], [self._x.sample])], dual
            )
        return _engine.delivered(values, [new, self._x.sample, self._y.sample])

    def __repr__(self) -> str:
        kernels = f"x_kernel={self.x_kernel!r}, y_kernel={self.y_kernel!r}"
        return f"ConditionalEmbedding({kernels}, regularization={self._regularization!r})"

    def __getstate__(self) -> dict[str, Any]:
        sides = tuple(side.portable() for side in self._sides) if self._sides else None
        return vars(self) | {"_sides": sides, "_solver": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        sides = tuple(map(covariance.Side.restored, state["_sides"])) if state["_sides"] else None
        vars(self).update(state, _sides=sides)
