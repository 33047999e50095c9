"""Rows of plain numbers, for a detector whose reference is an array."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence, Sized

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Data, Doubles


class ArrayEncoder:
    """Checks rows against the reference's width. The core standardises them."""

    def __init__(self, width: int) -> None:
        self.names: Sequence[Hashable] = range(width)

    def encoded(self, rows: Data, first: int = 0) -> Doubles:
        """Return one row or many as a matrix, or refuse them all."""
        width = len(self.names)
        if isinstance(rows, Mapping):
            raise TypeError(
                "rows is a dict, but the reference is an array, whose columns have no names; "
                f"pass a list of {width} numbers"
            )
        if not isinstance(rows, Sized) or getattr(rows, "ndim", None) == 0:
            rows = [rows]
        if not len(rows):
            return np.empty((0, width))
        if width > 1 and not isinstance(rows, str) and _dimensions(rows) == 1:
            rows = [rows] if isinstance(rows, (list, tuple)) else _engine.as_grid("rows", rows).T
        sample = _engine.as_sample("rows", rows)
        if sample.width != width:
            raise ValueError(f"rows must have the reference's {width} columns, not {sample.width}")
        return np.ascontiguousarray(sample.on_host(), np.float64)


def _dimensions(rows: Data) -> int:
    if isinstance(rows, (list, tuple)):
        return 1 + np.ndim(rows[0])
    return len(getattr(rows, "shape", (len(rows),)))
