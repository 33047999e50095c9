"""From a file's name to its table."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path

from shiftgauge._tables.read import delimited, formats, json_files
from shiftgauge._tables.read.arrays import is_array_file, read_array
from shiftgauge._tables.read.dialect import Dialect
from shiftgauge._tables.table import Table, held_table

_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_JSON = (".jsonl", ".ndjson", ".json")


def read_table(path: str, dialect: Dialect) -> Table:
    """Return the table in a file, whose suffix tells its format. Any unknown suffix means text."""
    suffix = Path(path).suffix.lower()
    if suffix in _SPREADSHEETS:
        from shiftgauge._tables.read import sheets

        stated = dialect._replace(delimiter="\t", decimal=".")  # This is how `as_text` writes.
        return delimited.of_text(path, sheets.as_text(path, dialect.sheet), stated)
    if os.path.isdir(path):
        table = held_table(path, formats.directory(path))
    elif suffix in (".parquet", ".pq"):
        table = held_table(path, formats.parquet(path))
    elif suffix in (".feather", ".arrow", ".arrows", ".ipc"):
        table = held_table(path, formats.feather(path))
    elif path.lower().removesuffix(".gz").endswith(_JSON):
        table = json_files.read(path, dialect)
    elif is_array_file(path):
        table = held_table(path, read_array(path))
    else:
        return delimited.read(path, dialect)
    return dataclasses.replace(
        table, from_file=True, decimal=dialect.decimal, missing=dialect.missing
    )
