"""The cross-covariance operator, and the two sides of paired rows that both operators rest on."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from shiftgauge import _engine
from shiftgauge._base.result import Exported
from shiftgauge._base.types import Data, Doubles
from shiftgauge._engine import Factor, Sample
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._stats.embeddings import functions
from shiftgauge._stats.embeddings.functions import KernelFunction
from shiftgauge._stats.inference import independence


class CovarianceOperator(Exported):
    """The mean of k(x_i, .) (x) l(y_i, .), which maps functions of y to functions of x.

    Parameters
    ----------
    x, y : array_like, shapes (m, d) and (m, e)
        Row i of `x` goes with row i of `y`.
    x_kernel, y_kernel : Kernel, optional
        By default `Gaussian` at the median distance of that side. The attributes of the same names
        have their bandwidths fixed; build the operator's arguments with them.
    centered : bool
        Whether to subtract each side's mean embedding.

    Examples
    --------
    >>> linear = sg.Linear()
    >>> c = sg.CovarianceOperator([1, 3], [2, 6], x_kernel=linear, y_kernel=linear, centered=True)
    >>> identity = sg.KernelFunction([1], [1], kernel=linear)
    >>> c.inner(identity, identity), c.hs_norm()
    (2.0, 2.0)
    """

    def __init__(
        self,
        x: Data,
        y: Data,
        *,
        x_kernel: Kernel | None = None,
        y_kernel: Kernel | None = None,
        centered: bool = False,
    ) -> None:
        self._x, self._y = sides(x, y, x_kernel, y_kernel)
        self._centered = bool(centered)

    @property
    def x_kernel(self) -> Kernel:
        return self._x.kernel

    @property
    def y_kernel(self) -> Kernel:
        return self._y.kernel

    @property
    def centered(self) -> bool:
        return self._centered

    def _deviations(self, values: Doubles) -> Doubles:
        """Return the values, less their mean if the operator is centred."""
        if not self._centered:
            return values
        values = values - values[0]  # The rounding of a far mean would be left in every value.
        return values - values.mean()

    def _coefficients(self, g: KernelFunction) -> Doubles:
        """Return the coefficients, on x's rows, of the operator applied to g."""
        return self._deviations(self._y.values("g", g)) / self._y.sample.size

    def apply(self, g: KernelFunction) -> KernelFunction:
        """Return the function on x's space whose inner product with f is ``inner(f, g)``."""
        return self._x.function(self._coefficients(g))

    def inner(self, f: KernelFunction, g: KernelFunction) -> float:
        """Return the mean of f(x_i) g(y_i), or their covariance if the operator is centred."""
        return float((self._deviations(self._x.values("f", f)) * self._coefficients(g)).sum())

    def hs_norm(self) -> float:
        """Return the Hilbert-Schmidt norm. If centred, it is the root of the biased `hsic`."""
        k, g = self._x.factor(), self._y.factor()
        if self._centered:
            return math.sqrt(independence.of_factors(k, g, "biased"))
        sums, diagonal = _engine.segment_sums([k, g])
        return math.sqrt(max(0.0, sums.sum() + diagonal.sum())) / self._x.sample.size

    def __repr__(self) -> str:
        kind = f"{'centred' if self._centered else 'uncentred'} CovarianceOperator"
        return f"<{kind} of {self._x.sample.size} pairs, {self.x_kernel!r} and {self.y_kernel!r}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"x": self._x.portable(), "y": self._y.portable(), "centered": self._centered}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._x, self._y = (Side.restored(state[side]) for side in "xy")
        self._centered = state["centered"]


class Side(NamedTuple):
    """Holds the x or the y of paired rows, with its fitted kernel."""

    sample: Sample
    kernel: Kernel

    def factor(self) -> Factor:
        return Factor(self.kernel._formula(), [self.sample])

    def widened(self) -> Side:
        """Return this side in float64, for coefficients that are large and cancel."""
        return Side(self.sample.widened(), self.kernel)

    def values(self, name: str, f: Any) -> Doubles:
        """Return the values, at this side's rows, of a function in this side's space."""
        parts = functions.compatible_parts(name, f, self.kernel, self.sample, self.sample.name)
        return _engine.combine(
            [Factor(self.kernel._formula(), [self.sample], parts)], f.coefficients
        )

    def function(self, coefficients: Doubles) -> KernelFunction:
        """Return the function with these coefficients on this side's rows."""
        return functions.function([self.sample], coefficients, self.kernel)

    def portable(self) -> tuple[Any, ...]:
        """Return what a pickle stores of this side, which names no private class."""
        return self.sample.name, *_engine.portable([self.sample]), self.kernel

    @classmethod
    def restored(cls, state: tuple[Any, ...]) -> Side:
        name, rows, columns, kernel = state
        return cls(_engine.as_sample(name, rows, columns), kernel)


def sides(x: Data, y: Data, x_kernel: Any, y_kernel: Any) -> tuple[Side, Side]:
    """Return the two checked sides, each with its kernel fitted to its own rows."""
    first, second = (
        Side(sample.kept(), fitting.definite(kernel, f"{sample.name}_kernel")._fitted([sample]))
        for sample, kernel in zip(_engine.as_pairs(x, y), (x_kernel, y_kernel), strict=True)
    )
    return first, second
