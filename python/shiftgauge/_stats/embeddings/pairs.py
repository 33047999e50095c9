"""Paired rows with a kernel on each side: what both operators are built on."""

from __future__ import annotations

from typing import Any, NamedTuple

from shiftgauge import _engine
from shiftgauge._base.types import Data, Doubles
from shiftgauge._engine import Factor, Sample
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._stats.embeddings import functions
from shiftgauge._stats.embeddings.functions import KernelFunction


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
