"""A table as it was given: named columns that are not yet interpreted."""

from __future__ import annotations

import dataclasses
import json
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Data, Indices
from shiftgauge._tables import records
from shiftgauge._tables.errors import NoRowsError

MOST_COLUMNS = 20_000
ORIGIN = b"shiftgauge"
"""The key under which `read_table` notes, in an Arrow table, how its file was written."""


@dataclass(frozen=True)
class Table:
    """Holds equally long columns with different names, and what is known of their origin."""

    label: str
    """What messages call the table: a file's path, or an argument's name."""
    names: Sequence[Hashable]
    """The columns' names, which are their positions if the table is not `named`."""
    arrays: Sequence[Any]
    """The columns as they came: lists, or arrays of NumPy, pandas, Polars or Arrow."""
    named: bool = True
    numbered: bool = False
    """Whether the columns came with the names 0, 1, 2 and so on, which do not count as `named`."""
    from_file: bool = False
    from_text: bool = False
    """Whether it comes from a file that has no nulls, and so has to spell them."""
    from_records: bool = False
    """Whether it comes from records, which leave out the key of a missing value as they please."""
    lines: Any = None
    """For a text file or a sheet, an array with the line of each row."""
    decimal: str | None = None
    """The decimal mark, for numbers that could be read either way."""
    european: bool = False
    """Whether 1.234 is as likely to be a whole number as not."""
    missing: tuple[str, ...] = ()
    """Further spellings of a missing value."""
    units: Mapping[Hashable, str] = field(default_factory=dict)
    """The units that columns of numbers were written with, before `read_table` parsed them."""
    index: tuple[Hashable, ...] = ()
    """The columns that are a pandas frame's index. They are features only if they are asked for."""

    def __post_init__(self) -> None:
        if not self.width:
            raise ValueError(f"{self.label} has no columns")
        sizes = {len(array) for array in self.arrays}
        if len(sizes) > 1:
            raise ValueError(f"the columns of {self.label} differ in length: {sorted(sizes)[:5]}")
        if not self.size:
            raise NoRowsError(f"{self.label} has no rows")
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{self.label} has {count} columns named {name!r}; rename them")

    @property
    def size(self) -> int:
        return len(self.arrays[0])

    @property
    def width(self) -> int:
        return len(self.names)

    def take(self, rows: Indices | slice) -> Table:
        """Return some of the rows. A slice copies nothing."""
        arrays = [rows_of(array, rows) for array in self.arrays]
        lines = None if self.lines is None else self.lines[rows]
        return dataclasses.replace(self, arrays=arrays, lines=lines)

    def without(self, names: Collection[Hashable]) -> Table:
        """Return the table without the columns of these names."""
        if not names:
            return self
        kept = [place for place, name in enumerate(self.names) if name not in names]
        return dataclasses.replace(
            self,
            names=[self.names[place] for place in kept],
            arrays=[self.arrays[place] for place in kept],
            index=tuple(name for name in self.index if name not in names),
        )

    def place(self, row: int) -> str:
        """Return the words by which this table's user can find a row."""
        return f"row {row}" if self.lines is None else f"line {self.lines[row]}"


def rows_of(column: Any, rows: Indices | slice) -> Any:
    if hasattr(type(column), "iloc"):
        return column.iloc[rows]
    if isinstance(rows, slice) or hasattr(column, "dtype"):
        return column[rows]
    return column.take(rows) if hasattr(column, "take") else [column[row] for row in rows]


def require_width(label: str, width: int, most: int | None = MOST_COLUMNS) -> None:
    """Refuse a table that is too wide, before any work is spent on its columns."""
    if most is not None and width > most:
        raise ValueError(f"{label} has {width:,} columns, and the limit is {most:,}")


def held_table(label: str, data: Data, *, most_columns: int | None = MOST_COLUMNS) -> Table:
    """Return a frame, a dict of columns, one record or a list of them, or an array as a table."""
    if hasattr(type(data), "collect"):
        raise TypeError(f"{label} is a lazy frame; pass {label}.collect()")
    if isinstance(data, Mapping) and any(map(is_cell, data.values())):
        data = [data]
    if isinstance(data, (list, tuple)) and data and all(isinstance(row, Mapping) for row in data):
        return _of_records(label, data, most_columns)
    names = _names_of(data)
    if names is not None:
        require_width(label, len(names), most_columns)
        table = _of_columns(label, names, _columns_of(data, names), most_columns)
        return _with_metadata(table, data.schema) if hasattr(type(data), "column_names") else table
    if is_one_column(data):
        return Table(label, [0], [data], named=False)
    if isinstance(data, (list, tuple)) and len({is_cell(row) for row in data}) > 1:
        return Table(label, [0], [data], named=False)  # Some of its cells are lists.
    grid = _engine.as_grid(label, data)
    if isinstance(data, (list, tuple)) and grid.dtype.kind in "SU":
        # Beside text, NumPy has turned the numbers and NaNs of the lists into text too.
        grid = _engine.as_grid(label, np.array(data, object))
    require_width(label, grid.shape[1], most_columns)
    return Table(label, range(grid.shape[1]), list(grid.T), named=False)


def _of_records(label: str, rows: Sequence[Mapping[Any, Any]], most_columns: int | None) -> Table:
    keys = records.keys_of(rows)
    if records.is_too_sparse(rows, len(keys)):
        raise ValueError(
            f"{label} has {len(keys):,} different keys in {len(rows):,} records, and each record "
            "has few of them; keys must name columns, and not hold data"
        )
    require_width(label, len(keys), most_columns)
    columns = list(records.columns_of(rows, keys).values())
    return dataclasses.replace(_of_columns(label, keys, columns, most_columns), from_records=True)


def _of_columns(
    label: str, names: list[Hashable], columns: list[Any], most_columns: int | None
) -> Table:
    """Return columns that have names as a table, in which each nested field is a column too."""
    flat = [own for pair in zip(names, columns, strict=True) for own in records.flattened(*pair)]
    require_width(label, len(flat), most_columns)
    names = [name for name, _ in flat]
    numbered = names == list(range(len(names)))
    arrays = [array for _, array in flat]
    return Table(label, names, arrays, named=not numbered, numbered=numbered)


def is_cell(value: Any) -> bool:
    """Return whether this is one value, and no column or row of them."""
    is_scalar = isinstance(value, (str, bytes)) or getattr(value, "ndim", None) == 0
    return is_scalar or not isinstance(value, (Iterable, Sized))


def _with_metadata(table: Table, schema: Any) -> Table:
    """Return the table with what pandas and `read_table` have noted in its Arrow schema."""
    metadata = getattr(schema, "metadata", None) or {}
    if ORIGIN in metadata:
        noted = json.loads(metadata[ORIGIN])
        table = dataclasses.replace(table, **noted | {"missing": tuple(noted["missing"])})
        if not table.named:
            table = dataclasses.replace(table, names=range(table.width))
    stored = json.loads(metadata.get(b"pandas", "{}")).get("index_columns", ())
    index = tuple(name for name in stored if isinstance(name, str) and name in table.names)
    unnamed = [name for name in table.names if str(name).startswith("__index_level_")]
    return dataclasses.replace(table, index=index).without(unnamed)


def is_declared_categorical(column: Any) -> bool:
    """Return whether pandas, Polars or Arrow gives the column a categorical type."""
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype):
        return False
    declared = str(getattr(column, "type", "") if dtype is None else dtype)
    return declared.lower().startswith(("categor", "enum", "dictionary"))


def _names_of(data: Data) -> list[Hashable] | None:
    if isinstance(data, Mapping):
        return list(data)
    fields = getattr(getattr(data, "dtype", None), "names", None)  # A NumPy record array has them.
    return _engine.column_names(data) if fields is None else list(fields)


def _columns_of(data: Data, names: Sequence[Hashable]) -> list[Any]:
    # Frames of pandas and Arrow may repeat a name, so their columns are not looked up by name.
    if hasattr(data, "iloc"):
        return [column for _, column in data.items()]
    if hasattr(data, "column_names"):
        from shiftgauge._tables import arrow  # It imports Arrow, which arrays do not need.

        return list(map(arrow.without_views, data.columns))
    if hasattr(type(data), "get_columns"):
        return list(data.get_columns())
    # A column may map row labels to cells, as in what pandas's `to_dict` returns.
    columns = (
        list(own.values()) if isinstance(own := data[name], Mapping) else own for name in names
    )
    return [column if isinstance(column, Sized) else list(column) for column in columns]


def is_one_column(data: Data) -> bool:
    """Return whether the data is one column, with a type of its own that NumPy might lose."""
    is_series, is_arrow = hasattr(type(data), "to_frame"), hasattr(type(data), "null_count")
    return is_series or is_arrow or is_declared_categorical(data)
