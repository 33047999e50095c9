"""Lists that are no embeddings, as a column for each item.

The items of an embedding share a scale, so it can be measured as a whole. In [age, income, hours]
the income would rule that measure, so the list becomes `features[0]`, `features[1]` and so on.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftgauge._base.types import Floats
from shiftgauge._tables import arrow, spellings, vectors
from shiftgauge._tables.names import each_match
from shiftgauge._tables.table import Table, require_width, rows_of

_ITEM = re.compile(r"(.+)\[\d+\]", re.DOTALL)
_PROBED_CELLS = 20
_JUDGED_ROWS = 1000
_FEWEST_ROWS = 10  # Fewer lists do not show their items' scales.
_NARROW, _WIDE = 8, 64
_ITEMS_FOR_IDLE_ONE = 50  # A learned embedding may have a few items that hardly move.


def whole_name(name: Hashable) -> Hashable:
    """Return the name of the list that a column is an item of, or else the name itself."""
    found = _ITEM.fullmatch(name) if isinstance(name, str) else None
    return found[1] if found else name


def split(table: Table, kept_whole: Collection[Hashable]) -> Table:
    """Return a source with a column for each item of those lists whose items are unlike."""
    found = {}
    for name, column in zip(table.names, table.arrays, strict=True):
        if name in kept_whole or not _may_hold_lists(column):
            continue
        some = _Lists.read(_spread_over(column), table)
        if some and are_unlike(vectors.of_width(some.lists, some.width).rows):
            lists = _Lists.read(column, table)
            if lists and not lists.are_odd().any():
                found[name] = lists
    return _with_items(table, found)


def split_like(table: Table, names: Iterable[Hashable]) -> Table:
    """Return the table with a column for each item of the lists that these names are items of."""
    has = set(table.names)
    wholes = [whole for name in names if name not in has and (whole := whole_name(name)) != name]
    found = {}
    for name in set(each_match(wholes, table.names).values()):
        if lists := _Lists.read(table.arrays[table.names.index(name)], table):
            found[name] = lists
    return _with_items(table, found)


def _with_items(table: Table, found: dict[Hashable, _Lists]) -> Table:
    if not found:
        return table
    require_width(table.label, table.width + sum(own.width - 1 for own in found.values()))
    names: list[Hashable] = []
    arrays = []
    for name, column in zip(table.names, table.arrays, strict=True):
        if name in found:
            names += [f"{name}[{place}]" for place in range(found[name].width)]
            arrays += found[name].items()
        else:
            names.append(name)
            arrays.append(column)
    return dataclasses.replace(table, names=names, arrays=arrays)


def _spread_over(column: Sequence[Any]) -> Any:
    """Return some cells from all over a column."""
    return rows_of(column, slice(None, None, 1 + len(column) // _JUDGED_ROWS))


def _may_hold_lists(column: Any) -> bool:
    """Return whether a column is worth reading for lists, by its type or its first cells."""
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
        return bool(column.ndim > 1)
    try:
        head = arrow.as_arrow(rows_of(column, slice(_PROBED_CELLS)))
    except arrow.UnreadableError:
        return False
    if arrow.is_text(head):
        starts = {(text or "").lstrip()[:1] for text in head.to_pylist()}
        return starts == {""} or not starts.isdisjoint("[({")
    return vectors.is_list(head.type) or pa.types.is_null(head.type)


def are_unlike(rows: Floats) -> bool:
    """Return whether the columns of this matrix are different quantities, and no embedding."""
    size, width = rows.shape
    if size < _FEWEST_ROWS or width < 2:
        return False
    rows = rows.astype(np.float64)
    lowest, low, high, highest = np.quantile(rows, [0.01, 0.1, 0.9, 0.99], axis=0)
    spreads = highest - lowest
    varies = spreads > 0
    if not varies.any() or np.allclose(np.linalg.norm(rows, axis=1), 1, atol=0.01):
        return False
    if width <= _NARROW and (varies & (rows == np.rint(rows)).all(axis=0)).any():
        return True  # Nothing that is learned is both so short and whole.
    if width >= _WIDE and (high > low).any():
        varies = high > low  # A pixel at the edge, or a unit that seldom fires, shows no scale.
    rising = np.sort(spreads[varies])
    least = rising[len(rising) // _ITEMS_FOR_IDLE_ONE]
    # At this ratio, one item has four times the variance that all would have at the small scale.
    return bool(spreads.max() > 2 * max(2, width**0.5) * least)


@dataclasses.dataclass(frozen=True)
class _Lists:
    """Holds a column of lists of numbers, which may be typed or printed."""

    cells: Any
    lists: Any
    """The cells as Arrow's lists, with a null for each that is no list."""
    width: int
    """Their usual length."""

    @classmethod
    def read(cls, column: Any, table: Table) -> _Lists | None:
        """Return the lists in a column of this table, or None if it has none."""
        try:
            lists = cells = arrow.as_arrow(column)
        except arrow.UnreadableError:
            return None
        if arrow.is_text(cells):
            cells = spellings.without_missing(cells, table.missing)
            lists = vectors.parsed(cells)
        width = vectors.usual_width(lists) if vectors.is_list(lists.type) else None
        return cls(cells, lists, width) if width else None

    def _fit(self) -> Any:
        return pc.equal(pc.list_value_length(self.lists), self.width).fill_null(False)

    def are_odd(self) -> Any:
        """Return which cells hold something other than a list of the usual length."""
        return pc.and_not(self.cells.is_valid(), self._fit()).to_numpy(zero_copy_only=False)

    def items(self) -> list[Any]:
        """Return each item's column. An odd cell stands in them all as text, to be a stray."""
        fits, are_odd = self._fit(), self.are_odd()
        flat = self.lists.filter(fits).flatten()
        if pa.types.is_floating(flat.type):
            flat = pa.array(
                flat.to_numpy(zero_copy_only=False), from_pandas=True
            )  # NaN is missing.
        is_fit = fits.to_numpy(zero_copy_only=False)
        starts = (np.cumsum(is_fit) - 1) * self.width
        columns = [flat.take(pa.array(starts + at, mask=~is_fit)) for at in range(self.width)]
        if not are_odd.any():
            return columns
        odd = arrow.as_text(self.cells.filter(are_odd).to_pylist())
        texts = (pc.cast(column, pa.large_string()) for column in columns)
        return [pc.replace_with_mask(own, pa.array(are_odd), odd) for own in texts]
