"""Samples in SciPy's sparse matrices, which are made dense a chunk at a time."""

from __future__ import annotations

from typing import Any

from shiftgauge._base.types import Floats, Rows
from shiftgauge._engine.data import arrays
from shiftgauge._engine.data.mapped import Assembled
from shiftgauge._engine.data.sample import Sample


def as_sparse(name: str, data: Any) -> Sparse:
    """Return the matrix as a sample, without its magnitude."""
    rows = arrays.two_dimensional(name, data.reshape(-1, 1) if data.ndim == 1 else data).tocsr()
    return Sparse(name, rows, 0.0, None, arrays.is_double(name, rows.dtype))


class Sparse(Assembled):
    """Rows of any real type in a CSR matrix."""

    __slots__ = ()

    def read(self, rows: Rows) -> Floats:
        return self.values[rows].astype(self.dtype, copy=False).toarray()

    def take(self, rows: Rows) -> Sample:
        return self.holding(self.values[rows])

    def kept(self) -> Sample:
        return self.holding(self.values.copy())
