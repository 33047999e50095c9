"""JSON files as tables: a record on each line, or one document that holds them all."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

import numpy as np

from shiftgauge._tables.door import TableFile
from shiftgauge._tables.errors import NoRowsError
from shiftgauge._tables.read import text_files
from shiftgauge._tables.table import Table, held_table


def read(path: str, dialect: TableFile) -> Table:
    """Return the table in a JSON file. A key may hold values of any type."""
    with text_files.opened(path, dialect) as file:
        lines = list(file)
    filled = {number: line for number, line in enumerate(lines, start=1) if line.strip()}
    if not filled:
        raise NoRowsError(f"{path} is empty")
    may_be_document = path.lower().removesuffix(".gz").endswith(".json") and len(filled) == 1
    if may_be_document or not _begins_json_lines(next(iter(filled.values()))):
        return held_table(path, _rows(path, _parsed(path, "".join(lines))))
    records = [_record(path, number, line) for number, line in filled.items()]
    return dataclasses.replace(held_table(path, records), lines=np.array(list(filled)))


def _begins_json_lines(line: str) -> bool:
    """Return whether a first line is a whole object, and not the start of a longer document."""
    text = line.strip()
    return text.startswith("{") and text.endswith("}")


def _parsed(path: str, text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + text.rstrip().count("\n", 0, error.pos)
        problem = f"line {line}, column {error.colno}: {error.msg}"
    except (ValueError, RecursionError):
        problem = f"a value from line {first_line} on is too long or too deeply nested"
    raise ValueError(f"{path} is neither JSON Lines nor one JSON document: {problem}")


def _record(path: str, number: int, line: str) -> dict[str, Any]:
    record = _parsed(path, line, number)
    if not isinstance(record, dict):
        raise ValueError(f"{path} is not JSON Lines, since line {number} is not one JSON object")
    return record


def _rows(path: str, document: Any) -> Any:
    """Return the records of a whole document, or its dict of columns."""
    if isinstance(document, dict):
        return _rows_of_object(path, document)
    if document == []:
        raise NoRowsError(f"{path} has no rows")
    if not _are_records(document):
        raise _no_table(path)
    return document


def _rows_of_object(path: str, document: dict[str, Any]) -> Any:
    """Return the rows of an object: records under one of its keys, its columns, or itself alone."""
    values = list(document.values())
    wrapped = [value for value in values if value and _are_records(value)]
    if len(wrapped) == 1:
        return wrapped[0]
    if wrapped:
        raise _no_table(path)
    if not all(isinstance(value, (list, dict)) for value in values):
        return [document]
    # By default, pandas writes each column as an object from the rows' numbers to their cells.
    shapes = {len(value) if isinstance(value, list) else tuple(value) for value in values}
    keys = (key for value in values if isinstance(value, dict) for key in value)
    if len(shapes) > 1 or not all(map(str.isdigit, keys)):
        raise _no_table(path)
    return document


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _no_table(path: str) -> ValueError:
    return ValueError(
        f"{path} is JSON in which the rows cannot be told; write an object for each row, in one "
        "array or as JSON Lines (.jsonl)"
    )
