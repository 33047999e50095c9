"""The rows of a sample or a table, in their order, as numbers that are read a few at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shiftgauge._base.types import Floats, Indices
from shiftgauge._engine import Sample

if TYPE_CHECKING:
    from shiftgauge._tables.column import Column
    from shiftgauge._tables.pairing import Pair

SCREENED_CELLS = 2**16
"""The cells in a view that every call reads."""
STUDIED_CELLS = 2**20
"""The cells in a view that is read only if the rows have memory."""
_FEWEST_ROWS, _MOST_ROWS = 128, 4096  # in a view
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

    def values(self, view: slice) -> Floats:
        """Return the rows of a view. Of very many columns, it keeps some that are evenly spaced."""
        rows = self.read(view)
        return rows[:, :: math.ceil(max(rows.shape[1], 1) / _MOST_COLUMNS)]


def views(size: int, width: int, cells: int) -> list[slice]:
    """Return a series' first rows, and then ever sparser rows, of which the last span it all.

    Each view has about this many cells.
    """
    count = min(max(cells // max(width, 1), _FEWEST_ROWS), _MOST_ROWS)
    if size <= 1.5 * count:
        return [slice(0, size, 1)]
    widest = math.ceil(size / count)
    n_steps = math.ceil(math.log(widest, _STRIDE_RATIO))
    strides = [round(widest ** (step / n_steps)) for step in range(n_steps + 1)]
    return [slice(0, min(stride * count, size), stride) for stride in strides]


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

    def numbers(pair: Pair) -> Callable[[Indices], list[Any]]:
        if pair.kind == "embedding":
            return lambda rows: [pair.vectors[rows]]
        marked = [0] if pair.counts[:, 0].any() else []  # The code of a missing cell is 0.
        if pair.kind == "numeric":
            return lambda rows: [pair.codes[rows], *(pair.codes[rows] == code for code in marked)]
        marked += _commonest(pair.counts.sum(axis=0))
        return lambda rows: _of_labels(pair.codes[rows], marked)

    width = sum(pair.vectors.shape[1] if pair.kind == "embedding" else 1 for pair in pairs)
    return _sides(list(map(numbers, pairs)), width, m, n)


def of_columns(columns: Iterable[Column], width: int, m: int, n: int) -> tuple[Series, Series]:
    """Return the two series of columns that hold x's m rows and then y's n, with none missing.

    There are about `width` columns. Only the rows that a view can ask for are kept.
    """
    asked = [
        first + np.arange(*view.indices(size))
        for first, size in ((0, m), (m, n))
        for cells in (SCREENED_CELLS, STUDIED_CELLS)
        for view in views(size, width, cells)
    ]
    kept = np.unique(np.concatenate(asked))

    def numbers(column: Column) -> Callable[[Indices], list[Any]]:
        if column.kind == "numeric":
            values = column.levels[column.codes[kept]]
            return lambda places: [values[places]]
        codes = column.codes[kept]
        marked = _commonest(np.bincount(codes))
        return lambda places: _of_labels(codes[places], marked)

    spaced = itertools.islice(columns, 0, None, math.ceil(max(width, 1) / _MOST_COLUMNS))
    readers = [numbers(column) for column in spaced if not column.unfit]
    return _sides(readers, width if readers else 0, m, n, kept)


def _sides(
    readers: Sequence[Callable[[Indices], list[Any]]],
    width: int,
    m: int,
    n: int,
    kept: Indices | None = None,
) -> tuple[Series, Series]:
    """Return the two series of columns that each read pooled rows, or places among the `kept`."""

    def side(first: int, size: int) -> Series:
        def read(view: slice) -> Floats:
            rows = first + np.arange(*view.indices(size))
            places = rows if kept is None else np.searchsorted(kept, rows)
            parts = [part for reader in readers for part in reader(places)]
            return np.column_stack([np.empty((len(rows), 0)), *parts])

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
    Labels that seldom repeat say nothing.
    """
    stretch = np.cumsum(np.diff(codes, prepend=codes[:1]) != 0)
    n_labels = len(np.unique(codes))
    numbers = stretch if stretch[-1] + 1 == n_labels else codes
    return [numbers * (1.5 * n_labels < len(codes)), *(codes == code for code in marked)]
