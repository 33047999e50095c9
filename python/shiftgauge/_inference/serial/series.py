"""The rows of a sample or a table, in their order, as numbers that are read a few at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shiftgauge._base.types import Floats, Indices
from shiftgauge._data import Sample

if TYPE_CHECKING:
    from shiftgauge._tables.column import Column
    from shiftgauge._tables.pairing import Pair

MOST_ROWS = 4096
"""A view has about this many rows at most."""
_FEWEST_ROWS = 128
_MOST_COLUMNS = 4096
_STRIDE_RATIO = 64  # One view's stride is at most this many times that of the view before it.
_COMMON_LABELS = 3  # This many of a column's commonest labels get a column of their own.


class Series(NamedTuple):
    """Holds rows that may be in time order."""

    size: int
    width: int
    """About how many columns `read` gives."""
    read: Callable[[slice], Floats]
    """Returns some rows as finite numbers. Their columns are the same for any rows."""
    strata: Indices | None = None
    """Each row's stratum, if memory that the strata explain is not to count."""

    def views(self, cells: int) -> list[slice]:
        """Return the first rows, and then ever sparser rows, of which the last span the series.

        Each view has about this many cells.
        """
        count = min(max(cells // max(self.width, 1), _FEWEST_ROWS), MOST_ROWS)
        if self.size <= 1.5 * count:
            return [slice(0, self.size, 1)]
        widest = math.ceil(self.size / count)
        n_steps = math.ceil(math.log(widest, _STRIDE_RATIO))
        strides = [round(widest ** (step / n_steps)) for step in range(n_steps + 1)]
        return [slice(0, min(stride * count, self.size), stride) for stride in strides]

    def values(self, view: slice) -> Floats:
        """Return the rows of a view. Of very many columns, it keeps some that are evenly spaced."""
        rows = self.read(view)
        return rows[:, :: math.ceil(max(rows.shape[1], 1) / _MOST_COLUMNS)]


def of_array(rows: Floats) -> Series:
    """Return the series of a matrix of finite numbers."""
    return Series(len(rows), rows.shape[1], rows.__getitem__)


def of_sample(sample: Sample) -> Series:
    """Return the series of a sample, wherever its rows are kept."""
    return Series(
        sample.size, sample.width, lambda view: sample.read(np.arange(*view.indices(sample.size)))
    )


def of_pairs(pairs: Sequence[Pair], m: int, n: int) -> tuple[Series, Series]:
    """Return the series of the source's m rows and of the target's n."""

    def numbers(pair: Pair) -> Callable[[slice], list[Any]]:
        if pair.kind == "embedding":
            return lambda rows: [pair.vectors[rows]]
        marked = [0] if pair.counts[:, 0].any() else []  # The code of a missing cell is 0.
        if pair.kind == "numeric":
            return lambda rows: [pair.codes[rows], *(pair.codes[rows] == code for code in marked)]
        marked += _commonest(pair.counts.sum(axis=0))
        return lambda rows: _of_labels(pair.codes[rows], marked)

    width = sum(pair.vectors.shape[1] if pair.kind == "embedding" else 1 for pair in pairs)
    return _sides(list(map(numbers, pairs)), width, m, n)


def of_columns(columns: Sequence[Column], m: int, n: int) -> tuple[Series, Series]:
    """Return the two series of columns that hold x's m rows and then y's n, with none missing."""

    def numbers(column: Column) -> Callable[[slice], list[Any]]:
        if column.kind == "numeric":
            return lambda rows: [column.levels[column.codes[rows]]]
        marked = _commonest(np.bincount(column.codes))
        return lambda rows: _of_labels(column.codes[rows], marked)

    return _sides(list(map(numbers, columns)), len(columns), m, n)


def _sides(
    readers: Sequence[Callable[[slice], list[Any]]], width: int, m: int, n: int
) -> tuple[Series, Series]:
    """Return the two series of columns, each of which reads its pooled rows as a few arrays."""

    def side(first: int, size: int) -> Series:
        def read(view: slice) -> Floats:
            rows = slice(first + view.start, first + view.stop, view.step)
            none = np.empty((len(range(size)[view]), 0))
            return np.column_stack([none, *(part for reader in readers for part in reader(rows))])

        return Series(size, width, read)

    return side(0, m), side(m, n)


def _commonest(counts: Indices) -> list[int]:
    """Return the codes of the commonest labels, unless there are only two to tell apart."""
    if np.count_nonzero(counts) <= 2:
        return []
    codes: list[int] = np.argsort(-counts, kind="stable")[:_COMMON_LABELS].tolist()
    return codes


def _of_labels(codes: Indices, marked: Sequence[int]) -> list[Any]:
    """Return a number for each row's label, and whether the row has each of the marked labels.

    If each label fills one stretch of rows, the numbers rise, as those of any sorted column do.
    """
    stretch = np.cumsum(np.diff(codes, prepend=codes[:1]) != 0)
    is_sorted = 2 * stretch[-1] < len(codes) and stretch[-1] + 1 == len(np.unique(codes))
    return [stretch if is_sorted else codes, *(codes == code for code in marked)]
