"""Samples in several files, or in a safetensors file."""

from __future__ import annotations

import numpy as np

from shiftgauge._base import checks
from shiftgauge._base.types import Floats, Rows
from shiftgauge._engine.data.mapped import Mapped
from shiftgauge._engine.data.sample import Sample


class Sharded(Mapped):
    """Rows of any real type in `Shards`."""

    __slots__ = ()

    def on_host(self) -> Floats:
        needed = self.size * self.width * np.dtype(self.dtype).itemsize
        checks.require_memory(needed, f"a copy of {self.name}", "use fewer rows")
        return self.read(slice(None))

    as_stored = on_host

    def read(self, rows: Rows) -> Floats:
        return self.values.read(rows, self.dtype)

    def take(self, rows: Rows) -> Sample:
        if isinstance(rows, slice):
            return self.holding(self.values.within(rows))
        return Sample(self.name, self.read(rows), self.magnitude)

    def address(self) -> None:
        """Return None, so a cluster's workers are sent the rows."""
