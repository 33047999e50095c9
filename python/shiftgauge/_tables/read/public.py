"""The command's reader, for programs."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shiftgauge._base import checks
from shiftgauge._base.files import Location
from shiftgauge._tables import arrow, labels, spellings
from shiftgauge._tables.column import MISSING_CODE, Column
from shiftgauge._tables.interpreter import Interpreter
from shiftgauge._tables.read import files
from shiftgauge._tables.read.dialect import Dialect
from shiftgauge._tables.table import ORIGIN, Table


def read_table(
    path: Location,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    missing: Iterable[str] | str | None = None,
    sheet: str | int | None = None,
) -> pa.Table:
    """Read a file as the command does, and return it as an Arrow table.

    It reads CSV, TSV, JSON, JSON Lines, Parquet files and directories, Feather, Arrow streams,
    spreadsheets, ``.npy`` and ``.npz``. Numbers in text are parsed, and missing values become
    nulls. Dates, and codes such as "007", stay text. A function that takes a table takes a path
    too, so the options are needed only where a message asks for one.

    Parameters
    ----------
    path : str or path
    encoding : str, optional
        By default UTF-8.
    delimiter : str, optional
    decimal : {".", ","}, optional
    header : int, optional
        The header's line, counted from 1, or 0 if there is none.
    missing : list of str, optional
        Further spellings of a missing value.
    sheet : str or int, optional
        A sheet's name, or its number from 1. It is needed if several have cells.
    """
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"delimiter must be one character, not {delimiter!r}")
    dialect = Dialect(
        encoding=encoding,
        delimiter=delimiter,
        decimal=None if decimal is None else checks.choice("decimal", decimal, (".", ",")),
        header=None if header is None else checks.whole("header", header, 0),
        missing=(missing,) if isinstance(missing, str) else tuple(map(str, missing or ())),
        sheet=sheet,
    )
    table = files.read_table(os.fsdecode(path), dialect)
    return _as_arrow(table.without(table.index))


def _as_arrow(table: Table) -> pa.Table:
    """Return the table, with what later reading needs to know of its file in the metadata."""
    interpreter, arrays, units = Interpreter(table), {}, {}
    for place, (name, given) in enumerate(zip(table.names, table.arrays, strict=True)):
        try:
            array = given if isinstance(given, pa.ChunkedArray) else arrow.as_arrow(given)
        except arrow.UnreadableError as error:  # A comparison would leave it out too.
            checks.warn(f"{table.label}: column {name!r} is left out, since it holds {error}")
            continue
        if table.from_text:
            column = _numbers(interpreter, place)
            if column is None:
                markers = [*spellings.NULLS, *(text.strip().lower() for text in table.missing)]
                is_missing = spellings.are_missing(pc.utf8_trim_whitespace(array), markers)
                array = pc.if_else(is_missing, None, array)
            else:
                array = pa.array(column.values(), mask=column.codes == MISSING_CODE)
                units[str(column.name)] = column.unit
        arrays[str(name)] = array
    noted: dict[str, Any] = {"units": units}
    for name in ("named", "decimal", "european", "missing"):
        noted[name] = getattr(table, name)
    return pa.table(arrays, metadata={ORIGIN: json.dumps(noted)})


def _numbers(interpreter: Interpreter, place: int) -> Column | None:
    """Return a column if it holds numbers that lose nothing by being parsed."""
    # An empty model spares the refusal of stray cells, which a comparison will name.
    column = interpreter.column(place, like=Column.unread("", 0, "no model"))
    if column.kind != "numeric" or column.n_strays or column.levels.dtype == object:
        return None
    return None if labels.pads_numerals(column) or labels.sets_numerals_apart(column) else column
