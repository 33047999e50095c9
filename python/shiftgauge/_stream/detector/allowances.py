"""The cells that a policy accepts, which a detector takes for ordinary ones.

Each is replaced by a stand-in from the reference's own column, so the rest of its row is watched as
usual. A clause with a limit has a budget, which each row adds its share to. Once that is spent, the
cells are watched as they are. So are as many as the reference itself had, or it would seem to have
lost them.
"""

from __future__ import annotations

import datetime
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shiftgauge._base.types import Doubles, Flags
from shiftgauge._report.policy import Policy, Values
from shiftgauge._stream.detector.codebooks import Categories, Codebook
from shiftgauge._tables.column import Column

_STAND_INS = 256
_WINDOW, _BURST = 1000, 10  # A full budget is the share of so many rows, and so many cells more.
_MIXER = 0x9E3779B97F4A7C15


@dataclass(eq=False)
class Allowance:
    """Holds one clause for one column, and what is left of its budget."""

    name: Hashable
    kind: str
    values: Values | None
    up_to: float | None
    until: str | None
    stand_ins: Doubles
    """Other cells of the reference's column, encoded, at even steps through their order."""
    usual: float = 0.0
    """The share of the reference's rows that the clause is about."""
    due: float = 0.0
    """How many more such cells the latest rows would have had, at that share."""
    spent: float = 0.0
    position: int = 0
    """The last row that the clause was about."""

    def covers(self, book: Codebook, column: Column) -> Flags:
        """Return which of the column's rows hold a cell that the clause is about."""
        levels = [column.kind != "embedding" and self.has(book, str(own)) for own in column.levels]
        return np.array([*levels, self.kind == "missing"])[column.codes]

    def has(self, book: Codebook, label: str) -> bool:
        """Return whether the clause is about the cell that is written so, which is not missing."""
        if self.kind == "missing":
            return False
        is_new = isinstance(book, Categories) and book.is_new(label)
        if self.values is None:
            return is_new
        return self.values.has(label) and (is_new or not isinstance(book, Categories))

    def apply(self, cells: Doubles, rows: Sequence[int], first: int) -> None:
        """Replace these rows of the column's cells, the first of which has this position."""
        if self.until is not None and self.until < datetime.date.today().isoformat():
            return
        for row in rows:
            position = first + row
            n_since, self.position = position - self.position, position
            most_due = 2 + 12 * math.sqrt(self.usual * (1 - self.usual))  # It smooths over chance.
            self.due = min(most_due, self.due + self.usual * n_since)
            self.spent = max(0.0, self.spent - (self.up_to or 0) * n_since)
            if self.due >= 1:
                self.due -= 1
                continue
            if self.up_to is not None:
                if not self.up_to or self.spent + 1 > self.up_to * _WINDOW + _BURST:
                    continue
                self.spent += 1
            mixed = (position + 1) * _MIXER % 2**64  # The same row gets the same one in any batch.
            cells[row] = self.stand_ins[((mixed ^ mixed >> 29) * _MIXER >> 56) % _STAND_INS]


def of_policy(
    policy: Policy,
    blocks: Sequence[tuple[Codebook, slice]],
    columns: Mapping[Hashable, Column],
    rows: Doubles,
) -> list[Allowance]:
    """Return the allowances of the clauses that are about single cells, given the reference."""
    allowances = []
    for book, place in blocks:
        for clause in policy.accept:
            kinds = ("new-value", "range") if clause.values else ("missing", "new-value")
            for kind in (own for own in kinds if clause.is_about(own, [book.name])):
                until, cells = str(clause.until) if clause.until else None, rows[:, place]
                own = Allowance(book.name, kind, clause.values, clause.up_to, until, cells)
                is_covered = own.covers(book, columns[book.name])
                cells = cells if is_covered.all() else cells[~is_covered]
                steps = (2 * np.arange(_STAND_INS) + 1) * len(cells) // (2 * _STAND_INS)
                own.stand_ins, own.usual = (
                    cells[np.lexsort(cells.T)[steps]],
                    float(is_covered.mean()),
                )
                allowances.append(own)
                if clause.values:  # Its values are the same cells under either kind.
                    break
    return allowances
