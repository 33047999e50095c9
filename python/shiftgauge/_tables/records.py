"""Records as columns. The field `age` of a record under `inputs` is the column `inputs.age`."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from shiftgauge._base.types import Data

_PROBED_CELLS = 9
_DEEPEST = 32
_MANY_KEYS = 100
_CHEAP_CELLS = 10**7


def columns_of(records: Sequence[Mapping[Any, Any]], keys: Iterable[Hashable]) -> dict[Any, Any]:
    """Return each key's cells, with None where a record lacks it."""
    return {key: [record.get(key) for record in records] for key in keys}


def keys_of(records: Sequence[Mapping[Any, Any]]) -> list[Hashable]:
    return list(dict.fromkeys(itertools.chain.from_iterable(records)))


def without_keys(reason: str) -> str:
    """Return a reason to leave out a column without any record's keys, which may be data."""
    return "holds records" if "struct<" in reason else reason


def _are_data(n_keys: int, n_records: int, n_cells: int) -> bool:
    """Return whether records' keys are many and seldom shared, as in a count for each word."""
    return n_keys > _MANY_KEYS and n_keys * n_records > 10 * n_cells


def is_too_sparse(records: Sequence[Mapping[Any, Any]], n_keys: int) -> bool:
    """Return whether a column for each key would make a huge table that is nearly all empty."""
    return n_keys * len(records) > max(_CHEAP_CELLS, 100 * sum(map(len, records)))


def flattened(name: Hashable, column: Data, depth: int = 0) -> Iterator[tuple[Hashable, Any]]:
    """Yield the name and cells of each field in a column of records, or else the column itself."""
    fields, rest = _typed_fields(column), None
    if fields is None:
        fields, rest = _fields_of_cells(column)
    if not fields or depth > _DEEPEST:
        yield name, column if rest is None else rest
        return
    if rest is not None:
        yield name, rest
    for key, cells in fields.items():
        yield from flattened(f"{name}.{key}", cells, depth + 1)


def opened(record: Mapping[Any, Any], wanted: Collection[Hashable]) -> dict[Hashable, Any]:
    """Return one record with the wanted fields and items under the names of their columns.

    A field is missing if its record lacks it or is missing itself. So is an item of a missing list.
    """
    cells: dict[Hashable, Any] = {}
    for name, cell in record.items():
        parts = [own for own in wanted if str(own).startswith((f"{name}.", f"{name}["))]
        cells[name] = cell
        if parts and isinstance(cell, Mapping):
            inner = {f"{name}.{key}": own for key, own in cell.items()}
            cells = dict.fromkeys(parts) | cells | opened(inner, parts)
        elif parts and isinstance(cell, (list, tuple, np.ndarray)):
            cells |= {f"{name}[{place}]": item for place, item in enumerate(cell)}
        elif not _is_present(cell):
            cells = dict.fromkeys(parts) | cells
    return cells


def _typed_fields(column: Data) -> dict[Any, Any] | None:
    """Return the fields of a column that NumPy, Arrow, Polars or pandas types as records."""
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype):
        return {key: column[key] for key in dtype.names} if dtype.names else None
    declared = getattr(column, "type", "") if dtype is None else dtype
    if not str(declared).lower().startswith("struct"):
        return None
    import pyarrow as pa

    from shiftgauge._tables import arrow

    if hasattr(type(column), "to_arrow"):
        column = column.to_arrow()
    structs = arrow.without_views(column if dtype is None else pa.array(column))
    fields = structs.flatten()
    n_cells = sum(len(own) - own.null_count for own in fields)
    if _are_data(len(fields), len(structs) - structs.null_count, n_cells):
        return {}
    return {field.name: own for field, own in zip(structs.type, fields, strict=True)}


def _fields_of_cells(column: Data) -> tuple[dict[Any, Any], Any]:
    """Return the fields of a column that mostly holds dicts, and a column of any other cells."""
    is_untyped = isinstance(column, (list, tuple)) or _holds_objects(column)
    if not is_untyped:
        return {}, None
    head = list(itertools.islice(filter(_is_present, column), _PROBED_CELLS))
    if 2 * sum(isinstance(cell, Mapping) for cell in head) <= len(head):
        return {}, None
    records = [cell if isinstance(cell, Mapping) else {} for cell in column]
    keys = keys_of(records)
    if is_too_sparse(records, len(keys)):
        return {}, np.zeros(len(records), "V1")  # It is left out as records, and costs nothing.
    if not keys or _are_data(len(keys), sum(map(bool, records)), sum(map(len, records))):
        return {}, None
    rest = [None if isinstance(cell, Mapping) else cell for cell in column]
    return columns_of(records, keys), rest if any(map(_is_present, rest)) else None


def _holds_objects(column: Data) -> bool:
    dtype = getattr(column, "dtype", None)
    return dtype.kind == "O" if isinstance(dtype, np.dtype) else str(dtype) == "Object"


def _is_present(cell: Any) -> bool:
    if isinstance(cell, float):
        return cell == cell
    return cell is not None and type(cell).__name__ != "NAType"
