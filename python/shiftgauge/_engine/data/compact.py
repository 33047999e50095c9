"""Samples of small whole numbers, such as pixels, which stay in their own type while they can."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from shiftgauge._base.types import Floats, Rows
from shiftgauge._engine.data import arrays
from shiftgauge._engine.data.sample import Sample

FEWEST_CELLS = 2**17
"""A smaller array is simply copied to floats."""


class Compact(Sample):
    """Rows of 8-bit or 16-bit integers in memory, which count as float64."""

    __slots__ = ("_floats",)
    in_memory = False

    def __init__(self, name: str, values: Any, magnitude: float) -> None:
        assert arrays.is_compact(values)
        super().__init__(name, values, magnitude, None, double=True)
        self._floats: Floats | None = None

    def holding(self, values: Any) -> Sample:
        return Compact(self.name, values, self.magnitude)

    def on_host(self) -> Floats:
        if self._floats is None:
            self._floats = self.values.astype(np.float64)
        return self._floats

    def as_stored(self) -> Any:
        return self.values

    def read(self, rows: Rows) -> Floats:
        return self.values[rows].astype(np.float64)

    def transformed(self, function: Callable[[Floats], Floats]) -> Sample:
        return Sample(self.name, function(self.on_host()), self.magnitude)
