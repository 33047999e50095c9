"""One or more tables, taken as one long log."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftgauge._base.types import Indices
from shiftgauge._tables import arrow, selection
from shiftgauge._tables.names import matches
from shiftgauge._tables.table import Table


class Log:
    """Numbers the rows of some tables from the first table's to the last's."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables = tables
        self._starts = np.cumsum([0, *(table.size for table in tables)])
        self.size = int(self._starts[-1])

    def time_column(self, name: Hashable) -> Any:
        """Return the column of this name, which every table must have, as one Arrow array.

        A duration, such as the time since midnight, is given in days, as a spreadsheet counts it.
        """
        columns = [own.arrays[selection.position("time", name, own)] for own in self.tables]
        declared = str(getattr(columns[0], "dtype", getattr(columns[0], "type", ""))).lower()
        is_duration = declared.startswith(("duration", "timedelta"))
        return pc.divide(_joined(columns), 86_400.0) if is_duration else _joined(columns)

    def place(self, row: int) -> str:
        """Return the words by which a user can find a row."""
        owner = int(np.searchsorted(self._starts, row, "right")) - 1
        table = self.tables[owner]
        return f"{table.place(row - self._starts[owner])} of {table.label}"

    def take(self, label: str, rows: Indices) -> Table:
        """Return these rows, in this order, with the columns of the tables that they are in."""
        owners = np.searchsorted(self._starts, rows, "right") - 1
        pieces = [
            self.tables[owner].take(rows[owners == owner] - self._starts[owner])
            for owner in np.unique(owners)
        ]
        table = pieces[0]
        if len(pieces) > 1:
            table = _stacked(pieces).take(np.argsort(np.argsort(owners, kind="stable")))
        return dataclasses.replace(table, label=label)


def _stacked(pieces: Sequence[Table]) -> Table:
    """Return the rows of all the pieces. A piece has empty cells in any column that it lacks."""
    columns: dict[Hashable, list[Any]] = {}
    for place, piece in enumerate(pieces):
        known = matches(piece.names, columns)
        for name, array in zip(piece.names, piece.arrays, strict=True):
            empty = [pa.nulls(other.size) for other in pieces]
            columns.setdefault(known.get(name, name), empty)[place] = array
    return dataclasses.replace(
        pieces[0],
        names=list(columns),
        arrays=[_joined(parts) for parts in columns.values()],
        from_text=any(piece.from_text for piece in pieces),
        lines=None,
    )


def _joined(parts: Sequence[Any]) -> Any:
    """Return the parts as one array: of the type that holds them all, or else of text."""
    try:
        arrays = [arrow.as_arrow(part) for part in parts]
    except arrow.UnreadableError:
        return [cell for part in parts for cell in part]
    tables = [pa.table({"cells": array}) for array in arrays]
    try:
        return pa.concat_tables(tables, promote_options="permissive")["cells"].combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.concat_arrays([array.cast(pa.large_string()) for array in arrays])
