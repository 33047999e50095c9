"""Samples in several files, or in a safetensors file."""

from __future__ import annotations

from shiftgauge._base.types import Floats, Rows
from shiftgauge._engine.data.mapped import Assembled
from shiftgauge._engine.data.sample import Sample


class Sharded(Assembled):
    """Rows of any real type in `Shards`."""

    __slots__ = ()

    def read(self, rows: Rows) -> Floats:
        return self.values.read(rows, self.dtype)

    def take(self, rows: Rows) -> Sample:
        if isinstance(rows, slice):
            return self.holding(self.values.within(rows))
        return Sample(self.name, self.read(rows), self.magnitude)
