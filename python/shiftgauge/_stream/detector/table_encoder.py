"""Tables, records and plain rows as numbers, under a reference's frozen encoding."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Hashable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import codec
from shiftgauge._base.types import Data, Doubles
from shiftgauge._report.policy import Policy
from shiftgauge._stream.detector import allowances, codebooks
from shiftgauge._stream.detector.allowances import Allowance
from shiftgauge._stream.detector.codebooks import Categories, Codebook, Numbers, Vectors
from shiftgauge._tables import items, names, roles
from shiftgauge._tables.column import Column
from shiftgauge._tables.door import as_table, is_path
from shiftgauge._tables.errors import NoRowsError
from shiftgauge._tables.interpreter import Interpreter
from shiftgauge._tables.pairing import Pair
from shiftgauge._tables.records import opened
from shiftgauge._tables.schema import Schema
from shiftgauge._tables.table import Table, is_cell

_MOST_REMEMBERED = 4096  # cells, whose numbers need not be worked out again
_LABEL = "rows"
_NUMBER_TYPES = frozenset([float, int, np.float64, np.float32, np.int64, np.int32])
_REMEMBERED_TYPES = _NUMBER_TYPES | {str, bool, type(None), np.str_, np.bool_}

Record = Mapping[Any, Any]


class Layout(NamedTuple):
    """Holds how rows are matched with the reference, and read. A file stores these field names."""

    columns: tuple[Hashable, ...]
    """All the reference's columns, in the order that rows without names must have."""
    guessed: tuple[Hashable, ...]
    """Those that are not watched, since they look like identifiers, times or free text."""
    named: bool
    picked: bool
    """Whether the user chose the columns from a table that may have had more."""
    exact_labels: bool


class TableEncoder:
    """Encodes rows that have the columns of a table."""

    def __init__(
        self, books: Sequence[Codebook], layout: Layout, allowed: Sequence[Allowance] = ()
    ) -> None:
        self._books, self.layout, self._allowed = books, layout, allowed
        self._blocks = _blocks(books)
        self._models = {book.name: book.model() for book in books}
        self._lists = {book.name for book in books if isinstance(book, Vectors)}
        self._lists |= set(map(items.whole_name, self._models)) - self._models.keys()
        self._remembered: dict[tuple[Hashable, type, object], tuple[list[float], Column]] = {}
        self.names: Sequence[Hashable] = [book.name for book in books for _ in range(book.width)]

    @classmethod
    def frozen(
        cls, schema: Schema, usable: Sequence[Pair], policy: Policy
    ) -> tuple[TableEncoder, Doubles]:
        """Return the encoder of a reference, and the reference's encoded rows."""
        (source, chosen), pairs = schema, {pair.name: pair for pair in usable}
        others = [column for name, column in source.columns.items() if name not in pairs]
        empty = [column.name for column in others if not column.unfit and not column.present()]
        found = [
            codebooks.frozen(source.columns[name], pairs.get(name), chosen.exact_labels)
            for name in (*pairs, *sorted(empty, key=str))
        ]
        layout = Layout(
            columns=tuple(source.names),
            guessed=tuple(column.name for column in others if column.unfit in roles.GUESSES),
            named=source.named,
            picked=chosen.columns is not None,
            exact_labels=chosen.exact_labels,
        )
        books, rows = [own.codebook for own in found], np.hstack([own.rows for own in found])
        policy._replace(require=()).require_known(source.names)
        allowed = allowances.of_policy(policy, list(_blocks(books).values()), source.columns, rows)
        return cls(books, layout, allowed), rows

    def encoded(self, rows: Data, first: int = 0) -> Doubles:
        """Return one row or many as a matrix, or refuse them all. They start at row `first`."""
        flagged = self._flagged(rows)
        if not self._allowed:
            return flagged
        encoded, flags = np.hsplit(flagged, [len(self.names)])
        for allowance, own in zip(self._allowed, flags.T, strict=True):
            if own.any():
                cells = encoded[:, self._blocks[allowance.name][1]]
                allowance.apply(cells, np.flatnonzero(own).tolist(), first)
        return np.ascontiguousarray(encoded)

    def _flagged(self, rows: Data) -> Doubles:
        """Return the encoded rows, and then for each allowance whether it covers the row."""
        if isinstance(rows, Iterator):
            rows = list(rows)
        records = self._records(rows)
        if records is None:
            with contextlib.suppress(NoRowsError):
                return self._of_table(self._opened(rows))
            records = []
        width = len(self.names) + len(self._allowed)
        return np.array([self._of_record(row) for row in records]).reshape(-1, width)

    def _records(self, rows: Data) -> list[Record] | None:
        """Return the rows as records, or None if they are a table that is read by its columns."""
        if isinstance(rows, Mapping):
            return [rows] if self._is_record(rows) else None
        if is_path(rows) or hasattr(type(rows), "collect"):
            return None
        if (record := _as_record(rows)) is not None:
            return [record]
        cells: Any = [rows] if is_cell(rows) else rows
        if not len(cells):
            return []
        if isinstance(cells, (list, tuple)) and _as_record(cells[0]) is not None:
            return list(map(self._in_list, cells))
        if hasattr(cells, "iloc") and cells.ndim == 1 and self._has_names(list(cells.index)):
            return [dict(cells.items())]  # It is a row of a pandas frame.
        has_several = len(self.layout.columns) > 1 or (self.layout.picked and not self.layout.named)
        if is_cell(rows) or (_is_flat(cells) and (has_several or self._has_only_vectors())):
            cells = cells if has_several or is_cell(rows) else [cells]
            return [dict(zip(self._names_by_position(len(cells)), cells, strict=True))]
        return None

    def _in_list(self, row: Any) -> Record:
        if (record := _as_record(row)) is None:
            raise TypeError(f"rows must be all records or none, and one is {row!r:.60}")
        return record

    def _has_names(self, index: list[Hashable]) -> bool:
        """Return whether the index of a pandas series names columns, and does not label rows."""
        if len(self.layout.columns) == 1:
            return self.layout.named and self.layout.columns[0] in index
        return index != list(range(len(index)))

    def _has_only_vectors(self) -> bool:
        return all(isinstance(book, Vectors) for book in self._books)

    def _is_record(self, row: Record) -> bool:
        """Return whether a dict holds a cell under each name, and not a column."""
        if any(is_cell(own) or isinstance(own, Mapping) for own in row.values()):
            return True
        return any(name in self._lists and _is_vector(own) for name, own in row.items())

    def _names_by_position(self, width: int) -> Sequence[Hashable]:
        """Return the names for the cells of rows that have none."""
        if self.layout.picked and not self.layout.named:
            return range(width)
        if width != len(self.layout.columns):
            raise ValueError(
                f"the rows are matched with the reference by position, since one has no column "
                f"names, but they have {width} columns and it has {len(self.layout.columns)}"
            )
        return self.layout.columns

    def _matched(self, given: Sequence[Hashable]) -> dict[Hashable, Hashable]:
        """Return the rows' name for each column that is watched."""
        found = names.matches(self._models, given)
        if absent := [name for name in self._models if name not in found]:
            listed = ", ".join(map(repr, absent[:5])) + (", ..." if len(absent) > 5 else "")
            raise ValueError(f"the rows lack the reference's {listed}; an empty cell is None")
        return found

    def _of_record(self, row: Record) -> list[float]:
        if not self._models.keys() <= row.keys():
            row = opened(row, self._models)
        if not self._models.keys() <= row.keys():
            row = {name: row[theirs] for name, theirs in self._matched(list(row)).items()}
        numbers: list[float] = []
        for book in self._books:
            cell = row[book.name]
            if type(book) is Numbers and not book.unit and type(cell) in _NUMBER_TYPES:
                numbers += book.point(float(cell))
            elif type(book) is Categories and type(cell) in (str, int):
                numbers += book.point(str(cell)) or self._of_cell(book, cell)[0]
            else:
                numbers += self._of_cell(book, cell)[0]
        for allowance in self._allowed:
            book, cell = self._blocks[allowance.name][0], row[allowance.name]
            is_number = type(book) is Numbers and not book.unit and type(cell) in _NUMBER_TYPES
            is_label = type(book) is Categories and type(cell) is str and book.point(cell)
            if (is_number and cell == cell) or is_label:
                numbers.append(allowance.has(book, str(cell)))
            else:
                numbers.append(allowance.covers(book, self._of_cell(book, cell)[1])[0])
        return numbers

    def _of_cell(self, book: Codebook, cell: Any) -> tuple[list[float], Column]:
        """Return the numbers of a cell that must be read as a column would be, and that column."""
        key = None
        if type(cell) in _REMEMBERED_TYPES:
            key = book.name, type(cell), cell if cell == cell else "NaN"
            if known := self._remembered.get(key):
                return known
        column = self._column(book, self._interpreter(Table(_LABEL, [book.name], [[cell]])), 0)
        found = codebooks.encoded(book, column)[0].tolist(), column
        if len(self._remembered) >= _MOST_REMEMBERED:
            self._remembered.clear()
        if key:
            self._remembered[key] = found
        return found

    def _opened(self, rows: Data) -> Table:
        """Return the rows as a table with the reference's items and nested fields.

        A field that no row has is a column of gaps, which is how each of those rows is read alone.
        """
        table = items.split_like(as_table(_LABEL, rows), self._models)
        if self._models.keys() <= set(table.names):
            return table
        outer = rows.keys() if isinstance(rows, Mapping) else _engine.column_names(rows) or ()
        parents = tuple(f"{name}." for name in (*outer, *table.names))
        found = names.matches(self._models, table.names)
        empty = [own for own in self._models if own not in found and str(own).startswith(parents)]
        gaps = [[None] * table.size] * len(empty)
        return dataclasses.replace(
            table, names=[*table.names, *empty], arrays=[*table.arrays, *gaps]
        )

    def _of_table(self, table: Table) -> Doubles:
        by_number = table.numbered and not self.layout.named and set(self._models) <= {*table.names}
        if not (table.named and self.layout.named) and not by_number:
            table = dataclasses.replace(table, names=self._names_by_position(table.width))
        theirs = self._matched(table.names)
        places = {name: place for place, name in enumerate(table.names)}
        interpreter = self._interpreter(table)
        read = {b.name: self._column(b, interpreter, places[theirs[b.name]]) for b in self._books}
        points = [codebooks.encoded(book, read[book.name]) for book in self._books]
        flags = [own.covers(self._blocks[own.name][0], read[own.name]) for own in self._allowed]
        return np.column_stack([*points, *flags])

    def _interpreter(self, table: Table) -> Interpreter:
        return Interpreter(table, exact_labels=self.layout.exact_labels)

    def _column(self, book: Codebook, interpreter: Interpreter, place: int) -> Column:
        return interpreter.column(place, insisted=True, like=self._models[book.name])

    def packed(self) -> codec.Stored:
        """Return what JSON holds of the encoder, and its arrays."""
        arrays: dict[str, Any] = {}

        def without_arrays(record: Any, prefix: str) -> dict[str, Any]:
            own = {k: v for k, v in vars(record).items() if isinstance(v, np.ndarray)}
            arrays.update({f"{prefix}.{key}": value for key, value in own.items()})
            return {key: value for key, value in codec.plain(record).items() if key not in own}

        books = [
            without_arrays(book, f"column{place}") | {"kind": book.kind}
            for place, book in enumerate(self._books)
        ]
        allowed = [without_arrays(own, f"allowance{i}") for i, own in enumerate(self._allowed)]
        header = {"codebooks": books, "layout": codec.plain(self.layout), "allowances": allowed}
        return header, arrays

    @classmethod
    def unpacked(cls, header: dict[str, Any], arrays: dict[str, Any]) -> TableEncoder:
        """Return the encoder that `packed` described."""

        def restored(kind: Any, described: dict[str, Any], prefix: str) -> Any:
            own = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
            return codec.restored(kind, described | own)

        books = [
            restored(codebooks.KINDS[own["kind"]], own, f"column{place}.")
            for place, own in enumerate(header["codebooks"])
        ]
        allowed = [
            restored(Allowance, own, f"allowance{place}.")
            for place, own in enumerate(header.get("allowances", ()))
        ]
        return cls(books, codec.restored(Layout, header["layout"]), allowed)


def _blocks(books: Sequence[Codebook]) -> dict[Hashable, tuple[Codebook, slice]]:
    """Return each column's codebook, and the place of its numbers in an encoded row."""
    ends = np.cumsum([book.width for book in books]).tolist()
    return {b.name: (b, slice(end - b.width, end)) for b, end in zip(books, ends, strict=True)}


def _as_record(row: Any) -> Record | None:
    """Return a dict, a named tuple or a row of a NumPy record array as a mapping."""
    if isinstance(row, Mapping):
        return row
    if isinstance(row, np.void) and row.dtype.names:
        return dict(zip(row.dtype.names, row.tolist(), strict=True))
    return row._asdict() if isinstance(row, tuple) and hasattr(row, "_asdict") else None


def _is_flat(values: Any) -> bool:
    """Return whether these are the cells of one row or one vector, and no rows themselves."""
    if isinstance(values, (list, tuple)):
        return any(map(is_cell, values))
    return getattr(values, "ndim", None) == 1 and not getattr(values.dtype, "names", None)


def _is_vector(values: Any) -> bool:
    """Return whether this is one list of numbers, and no column of lists, texts or gaps."""
    if not _is_flat(values) or not all(map(is_cell, values)):
        return False
    return any(isinstance(own, Real) and own == own for own in values)
