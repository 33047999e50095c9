"""From a file's name to its table."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shiftgauge._base import checks
from shiftgauge._base.files import Location
from shiftgauge._engine.files import listing
from shiftgauge._tables import arrow, labels, spellings
from shiftgauge._tables.column import MISSING_CODE, Column
from shiftgauge._tables.door import TableFile, as_file
from shiftgauge._tables.interpreter import Interpreter
from shiftgauge._tables.read import delimited, formats, json_files
from shiftgauge._tables.read.arrays import is_array_file, read_array
from shiftgauge._tables.table import ORIGIN, Table, held_table

_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_JSON = (".jsonl", ".ndjson", ".json")


def table_in(file: TableFile) -> Table:
    """Return the table in a file, whose suffix tells its format. Any unknown suffix means text."""
    path = os.fspath(file)
    suffix = Path(path).suffix.lower()
    if suffix in _SPREADSHEETS:
        from shiftgauge._tables.read import sheets

        stated = dataclasses.replace(file, delimiter="\t", decimal=".")  # as `as_text` writes
        return delimited.of_text(path, sheets.as_text(path, file.sheet), stated)
    if is_array_file(path):
        table = held_table(path, read_array(path))
    elif os.path.isdir(path) or _is_parquet_pattern(path):
        table = held_table(path, formats.directory(path))
    elif suffix in (".parquet", ".pq"):
        table = held_table(path, formats.parquet(path))
    elif suffix in (".feather", ".arrow", ".arrows", ".ipc"):
        table = held_table(path, formats.feather(path))
    elif path.lower().removesuffix(".gz").endswith(_JSON):
        table = json_files.read(path, file)
    else:
        return delimited.read(path, file)
    return dataclasses.replace(table, from_file=True, decimal=file.decimal, missing=file._markers())


def _is_parquet_pattern(path: str) -> bool:
    return not os.path.exists(path) and listing.kind_of(path, listing.shards_of(path)) == "parquet"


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
    spreadsheets, ``.npy``, ``.npz`` and safetensors. Numbers in text are parsed, and missing values
    become nulls. Dates, and codes such as "007", stay text. The parameters are those of
    `TableFile`.
    """
    stated: dict[str, Any] = {"encoding": encoding, "delimiter": delimiter, "decimal": decimal}
    stated |= {"header": header, "missing": missing, "sheet": sheet}
    given = {name: value for name, value in stated.items() if value is not None}
    table = table_in(dataclasses.replace(as_file(path), **given))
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
