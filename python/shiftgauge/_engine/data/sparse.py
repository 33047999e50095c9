"""Samples in SciPy's sparse matrices, which are made dense a chunk at a time."""

from __future__ import annotations

from typing import Any

import numpy as np

from shiftgauge._base import checks
from shiftgauge._base.types import Floats, Rows
from shiftgauge._engine.data import arrays
from shiftgauge._engine.data.mapped import Mapped
from shiftgauge._engine.data.sample import Sample


def as_sparse(name: str, data: Any) -> Sparse:
    """Return the matrix as a sample, without its magnitude."""
    rows = arrays.two_dimensional(name, data.reshape(-1, 1) if data.ndim == 1 else data).tocsr()
    return Sparse(name, rows, 0.0, None, arrays.is_double(name, rows.dtype))


class Sparse(Mapped):
    """Rows of any real type in a CSR matrix."""

    __slots__ = ()

    def on_host(self) -> Floats:
        needed = self.size * self.width * np.dtype(self.dtype).itemsize
        checks.require_memory(needed, f"a dense copy of {self.name}", "use fewer rows or columns")
        return self.read(slice(None))

    as_stored = on_host

    def read(self, rows: Rows) -> Floats:
        return self.values[rows].astype(self.dtype, copy=False).toarray()

    def take(self, rows: Rows) -> Sample:
        return self.holding(self.values[rows])

    def kept(self) -> Sample:
        return self.holding(self.values.copy())

    def address(self) -> None:
        """Return None, since no file holds the rows."""
