"""Every column of two tables, each with the rows of both, for a test of one column at a time.

The result has a place for each column, so no guess leaves one out, and no labels are merged. Plain
numbers need no interpreting, and so neither Arrow nor a sort.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._tables import numbers
from shiftgauge._tables.column import Column
from shiftgauge._tables.errors import TableError
from shiftgauge._tables.table import Table, is_declared_categorical

if TYPE_CHECKING:
    from shiftgauge._tables.interpreter import Interpreter

_ROWS_FOR_LABEL = 3  # Texts that recur this often are labels, even if they are numerals.


def columns(x: Table, y: Table, categorical: Iterable[Hashable] | None) -> Iterator[Column]:
    """Yield each column with x's rows and then y's. It is read only when it is asked for.

    Columns are matched by their exact names if both tables have names, and otherwise by position.
    One that cannot be tested is marked as unfit.
    """
    x, y = x.without(x.index), y.without(y.index)
    positions_in_y = _positions(x, y)
    names = x.names if _has_names(x) else y.names
    declared = _declared(categorical, names)
    reader = _Reader(x, y)
    for in_x, (name, in_y) in enumerate(zip(names, positions_in_y, strict=True)):
        given = x.arrays[in_x], y.arrays[in_y]
        as_categories = name in declared or any(map(is_declared_categorical, given))
        if not as_categories and (plain := _of_plain_numbers(name, *given)):
            yield plain
        else:
            yield reader.column(name, (in_x, in_y), as_categories)


def _has_names(table: Table) -> bool:
    return table.named or table.numbered


def _positions(x: Table, y: Table) -> Sequence[int]:
    """Return the position in y of each of x's columns."""
    if _has_names(x) and _has_names(y):
        return _engine.column_order(y.label, y.names, x.label, x.names)
    if x.width != y.width:
        raise ValueError(
            f"{x.label} and {y.label} must have the same number of columns, "
            f"not {x.width} and {y.width}"
        )
    return range(x.width)


def _declared(categorical: Iterable[Hashable] | None, names: Sequence[Hashable]) -> set[Hashable]:
    """Return the names in the user's `categorical`, which must all be columns."""
    if categorical is None:
        return set()
    if isinstance(categorical, str) or not isinstance(categorical, Iterable):
        raise TypeError(f"categorical must be a list of columns, not {categorical!r}")
    declared = set(categorical)
    for name in declared.difference(names):
        raise ValueError(f"categorical names {name!r}, which is not a column")
    return declared


def _of_plain_numbers(name: Hashable, *given: Any) -> Column | None:
    """Return finite numbers with a level for each row, or None if a side holds anything else."""
    sides = []
    for column in given:
        dtype = getattr(column, "dtype", None)
        is_typed = isinstance(dtype, np.dtype) and dtype.kind in "iuf" and column.ndim == 1
        if not is_typed or np.ma.is_masked(column):
            return None
        # A matrix's column is scattered in memory, so one copy makes every later pass cheaper.
        is_narrow = column.dtype.kind == "f" and column.dtype.itemsize < 8
        values = np.array(column, f"f{column.dtype.itemsize}" if is_narrow else np.float64)
        if not np.isfinite(values).all() or numbers.may_have_lost_digits(values):
            return None
        sides.append(values)
    levels = numbers.stacked(*sides)
    return Column(name, "numeric", np.arange(len(levels)), levels)


class _Reader:
    """Interprets and pairs the columns that are not plain numbers, as `compare` does."""

    def __init__(self, x: Table, y: Table) -> None:
        self._x, self._y = x, y

    @functools.cached_property
    def _interpreters(self) -> list[Interpreter]:
        from shiftgauge._tables.interpreter import Interpreter  # It imports Arrow.

        return [Interpreter(table, exact_labels=True) for table in (self._x, self._y)]

    def column(self, name: Hashable, places: tuple[int, int], as_categories: bool) -> Column:
        """Return the ranks of a column's values, among which a missing cell is the lowest."""
        if as_categories or not self._is_text(places):
            return self._ranked(name, *self._sides(places, as_categories))
        a, b = self._sides(places, as_categories=True)
        if a.present() + b.present() < _ROWS_FOR_LABEL * len({*a.levels, *b.levels}):
            try:
                measured = self._sides(places, as_categories=False)
                if measured[0].kind in ("numeric", "embedding"):
                    return self._ranked(name, *measured)
            except (TableError, TypeError) as error:
                checks.warn(f"column {name!r} is tested as labels, not as numbers: {error}")
        return self._ranked(name, a, b)

    def _is_text(self, places: tuple[int, int]) -> bool:
        return all(own.is_text(at) for own, at in zip(self._interpreters, places, strict=True))

    def _sides(self, places: tuple[int, int], as_categories: bool) -> tuple[Column, Column]:
        """Return the column of each table. Only typed dates and times are left out."""
        ours, theirs = self._interpreters
        if not as_categories and (ours.is_time(places[0]) or theirs.is_time(places[1])):
            times = Column.unread(self._x.names[places[0]], 0, "a timestamp")
            return times, times
        a = ours.column(places[0], as_categories=as_categories, insisted=True)
        return a, theirs.column(places[1], as_categories=as_categories, insisted=True, like=a)

    def _ranked(self, name: Hashable, a: Column, b: Column) -> Column:
        from shiftgauge._tables import pairing

        found = pairing.exactly(self._x.label, a, self._y.label, b)
        for remark in found.remarks:
            if remark.kind == "type":  # This result has no findings that could fail.
                fault = remark.text.rsplit("; ", 1)[0] if b.n_strays else remark.text
                raise TypeError(f"column {fault}; convert it, or name it in categorical")
        if not found.pairs:
            return Column.unread(name, 0, found.left_out[a.name])
        if found.pairs[0].kind == "embedding":
            return Column.unread(name, 0, "an embedding")
        return found.pairs[0]._replace(name=name).ranked()
