"""Samples in memory maps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from shiftgauge._base import checks
from shiftgauge._base.types import Floats, Rows
from shiftgauge._engine.data import arrays, maps
from shiftgauge._engine.data.sample import Sample


class Mapped(Sample):
    """Rows of any real type in a memory map."""

    __slots__ = ()
    in_memory = False
    streamed = True

    def on_host(self) -> Floats:
        return np.require(self.values, self.dtype, "A")

    def as_stored(self) -> Any:
        return self.values if arrays.is_compact(self.values) else self.on_host()

    def read(self, rows: Rows) -> Floats:
        return maps.read(self.values, rows, self.dtype)

    def kept(self) -> Sample:
        return self

    def take(self, rows: Rows) -> Sample:
        if isinstance(rows, slice):
            return super().take(rows)
        return Sample(self.name, np.asarray(self.values[rows], self.dtype), self.magnitude)

    def address(self) -> maps.Address | None:
        return maps.address_of(self.values, self.dtype)

    def transformed(self, function: Callable[[Floats], Floats]) -> Sample:
        return _Transformed(self, function)


class Assembled(Mapped):
    """Rows that a subclass puts together as they are read, since no one array holds them."""

    __slots__ = ()

    def on_host(self) -> Floats:
        needed = self.size * self.width * np.dtype(self.dtype).itemsize
        checks.require_memory(needed, f"a dense copy of {self.name}", "use fewer rows or columns")
        return self.read(slice(None))

    as_stored = on_host

    def address(self) -> None:
        """Return None, so a cluster's workers are sent the rows."""


class _Transformed(Mapped):
    """Rows in a memory map that pass through a function as they are read."""

    __slots__ = ("_function", "_source")

    def __init__(self, source: Sample, function: Callable[[Floats], Floats]) -> None:
        super().__init__(
            source.name, source.values, source.magnitude, source.columns, source.double
        )
        self._source, self._function = source, function

    def holding(self, values: Any) -> Sample:
        return self._source.holding(values).transformed(self._function)

    def on_host(self) -> Floats:
        return self._function(self._source.on_host())

    def as_stored(self) -> Any:
        return self.on_host()

    def read(self, rows: Rows) -> Floats:
        return self._function(self._source.read(rows))

    def take(self, rows: Rows) -> Sample:
        return self._source.take(rows).transformed(self._function)

    def address(self) -> None:
        """Return None, since the file holds other values."""
