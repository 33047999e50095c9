"""The one way from tables to pairs of columns, which everything that takes a table goes by."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shiftgauge._base.types import Data
from shiftgauge._tables import selection
from shiftgauge._tables.door import as_table
from shiftgauge._tables.pairing import Paired, pair_up
from shiftgauge._tables.selection import Options, Selection
from shiftgauge._tables.table import Table


class Schema(NamedTuple):
    """Holds a source's columns, each with its type, and reads any target as the source was read."""

    source: Selection
    options: Options

    @classmethod
    def fit(cls, table: Table, options: Options) -> Schema:
        """Return the schema of a source that will meet many targets."""
        source = selection.select(table, options)
        selection.require_known(options, [table])
        return cls(source, options)

    def transform(self, table: Table) -> Paired:
        """Return a target's columns paired with the source's. There may be no pair."""
        target = selection.select_like(self.source, table, self.options)
        return pair_up(self.source, target, may_find_none=True)

    def alone(self, *, may_find_none: bool = False) -> Paired:
        """Return the source's columns as pairs that have no target rows."""
        no_rows = self.source.take("its batches", np.arange(0))
        return pair_up(self.source, no_rows, may_find_none=may_find_none)


def paired(
    x: Data, y: Data, options: Options, labels: tuple[str, str] = ("source", "target")
) -> Paired:
    """Return the pairs of two tables that meet once. Either may declare a name or a type."""
    return pair_up(*selection.select_both(as_table(labels[0], x), as_table(labels[1], y), options))
