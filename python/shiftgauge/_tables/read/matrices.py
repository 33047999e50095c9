"""Tables as matrices of their numbers, unscaled, for a statistic that takes only arrays."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftgauge import _engine
from shiftgauge._tables import arrow, encoding, items, roles, selection, vectors
from shiftgauge._tables.column import MISSING_CODE, Column
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.interpreter import Interpreter
from shiftgauge._tables.names import each_match, matches
from shiftgauge._tables.schema import Schema
from shiftgauge._tables.selection import Options
from shiftgauge._tables.table import Table


def of_tables(tables: Sequence[Table], chosen: Options) -> tuple[list[Any], dict[Hashable, str]]:
    """Return the numbers of one table or two, and the reason for each column that is left out.

    Of the options, only `columns` and `ignore` count.
    """
    selection.require_known(chosen, tables)
    found = [_columns(table, chosen) for table in tables]
    by_name = len(tables) == 2 and all(table.named for table in tables)
    shared = matches(*found) if by_name else {}

    # A column that both tables have is judged on both, as a comparison judges it.
    reasons = [{name: column.unfit for name, column in own.items()} for own in found]
    for name, other in shared.items():
        reason = roles.reason_to_leave_out(found[0][name], found[1][other])
        reasons[0][name] = reasons[1][other] = reason
    kept = [[name for name in own if own[name] not in roles.GUESSES] for own in reasons]
    left_out = {name: why for own in reasons for name, why in own.items() if why in roles.GUESSES}

    if by_name:
        in_source = {other: name for name, other in shared.items()}
        renamed = [in_source.get(name, name) for name in kept[1]]
        order = _engine.column_order(tables[1].label, renamed, tables[0].label, kept[0])
        kept[1] = [kept[1][place] for place in order]
    return list(map(_matrix, tables, found, kept)), left_out


def for_kernel(table: Table, chosen: Options, may_scale: bool) -> tuple[Any, dict[Hashable, str]]:
    """Return a table's numbers if it has only those, and otherwise its encoding.

    If `may_scale`, numbers of unlike scales are encoded too.
    """
    if chosen.columns is None and not chosen.ignore and (floats := _floats(table)) is not None:
        matrix, left_out = floats, dict[Hashable, str]()
    else:
        selection.require_known(chosen, [table])
        kept = [c for c in _columns(table, chosen).values() if c.unfit not in roles.GUESSES]
        matrix = None
        if all(c.kind in ("numeric", "embedding") and c.present() == table.size for c in kept):
            (matrix,), left_out = of_tables([table], chosen)
    if matrix is not None and not (
        may_scale and items.are_unlike(matrix[:: 1 + table.size // 1024])
    ):
        return matrix, left_out
    found = Schema.fit(table, chosen).alone()
    return encoding.encoded(found.pairs), found.left_out


def _floats(table: Table) -> Any:
    """Return a table of finite floats as a matrix, or else None. Those need no interpreting."""
    columns = table.without(table.index).arrays
    types = (str(getattr(own, "dtype", getattr(own, "type", ""))).lower() for own in columns)
    if not all(name in ("float32", "float64", "float", "double") for name in types):
        return None
    matrix = np.column_stack([np.asarray(own) for own in columns])
    return matrix if matrix.dtype.kind == "f" and np.isfinite(matrix).all() else None


def _columns(table: Table, chosen: Options) -> dict[Hashable, Column]:
    """Return the chosen columns, interpreted. An index is among them only if it is named."""
    places: Sequence[int] = [n for n, name in enumerate(table.names) if name not in table.index]
    if chosen.columns is not None:
        places = sorted({selection.position("columns", name, table) for name in chosen.columns})
    ignored = set(each_match(chosen.ignore, table.names).values())
    interpreter = Interpreter(table)
    return {
        table.names[place]: interpreter.column(place, insisted=chosen.columns is not None)
        for place in places
        if table.names[place] not in ignored
    }


def _matrix(table: Table, columns: dict[Hashable, Column], names: list[Hashable]) -> Any:
    if not names:
        raise TableError(
            f"{table.label} has no column but identifiers, timestamps and free text; to measure "
            "one anyway, name it in ",
            Option("columns"),
        )
    given = dict(zip(table.names, table.arrays, strict=True))
    return np.column_stack([_numbers(table, columns[name], given[name]) for name in names])


def _numbers(table: Table, column: Column, given: Any) -> Any:
    """Return a column's number or vector for each row, or raise an error if some row has none."""
    if column.kind == "other":
        problem = column.unfit
    elif column.present() < table.size:
        problem = (
            f"has a missing cell at {table.place(int(np.argmax(column.codes == MISSING_CODE)))}"
        )
    elif column.kind == "numeric":
        return column.values()
    elif column.kind == "embedding":
        array = arrow.as_arrow(given)  # The column's own copy is rounded to float32.
        flat = pc.list_flatten(vectors.parsed(array) if arrow.is_text(array) else array)
        if not pa.types.is_floating(flat.type):
            flat = flat.cast(pa.float64(), safe=False)
        return flat.to_numpy().reshape(table.size, -1)
    else:
        problem = "has text"
    raise TableError(
        f"{table.label}: column {column.name!r} {problem}; mmd takes only numbers and equally long "
        "lists of them, so use compare, or pass ",
        Option("ignore", column.name),
    )
