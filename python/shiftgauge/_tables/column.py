"""One column that has been read: numbers, categories, or nothing that can be compared."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar, cast

import numpy as np

from shiftgauge._base.types import Flags, Indices

Kind = Literal["numeric", "text", "categorical", "embedding", "other"]
"""A text column holds labels as a categorical one does, but nobody has declared them to be so."""

MISSING_CODE = -1

_Function = TypeVar("_Function", bound=Callable[..., Any])


def remembered(function: _Function) -> _Function:
    """Make a function of a column, and of further positional arguments, run once for each.

    A reference's columns meet many batches, so what depends on them alone is kept with them.
    Callers share the result, and must not change it.
    """

    @functools.wraps(function)
    def recalled(column: Column, *arguments: Hashable) -> Any:
        key = (function.__module__, function.__name__, *arguments)
        if key not in column.memory:
            column.memory[key] = function(column, *arguments)
        return column.memory[key]

    return cast(_Function, recalled)


class Concealment(NamedTuple):
    """Holds what is known of a column whose values have been replaced by their buckets."""

    n_buckets: int
    recurs: bool
    """Whether the values recurred as categories do."""


@dataclass(frozen=True)
class Column:
    """Holds a column's values as a code for each row, and the levels that the codes stand for."""

    name: Hashable
    kind: Kind
    codes: Any
    """For each row, its place in `levels`, or `MISSING_CODE`."""
    levels: Any = field(default_factory=lambda: np.empty(0))
    """Floats or labels, in any order. A level may repeat, or occur in no row.

    The levels of an embedding are the rows of a float32 matrix.
    """
    unfit: str | None = None
    """The reason to leave the column out, if there is one."""
    unit: str = ""
    """The currency, percent sign or unit that the numbers were written with."""
    oddity: str = ""
    """Words that say where the column first holds a stray, or a label that is no number."""
    markers: tuple[str, ...] = ()
    """The texts that stood for a missing value. They do so in any target of this column too."""
    typed: bool = False
    """Whether the labels were made from numbers or booleans, and so have no spelling."""
    written: Any = None
    """The text of each level, for a few numbers that were read from text and may be codes."""
    n_strays: int = 0
    """How many of a target's cells are not of the source's type. They have the missing code."""
    concealment: Concealment | None = None
    """It is set if the levels are buckets, in a reference's column that is left out."""
    memory: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """The results of `remembered` functions. A changed copy of the column starts without them."""

    @classmethod
    def unread(cls, name: Hashable, size: int, reason: str) -> Column:
        """Return a column that is left out for this reason, and holds no values."""
        return cls(name, "other", np.broadcast_to(np.int8(MISSING_CODE), size), unfit=reason)

    def take(self, rows: Indices | slice) -> Column:
        return dataclasses.replace(self, codes=self.codes[rows])

    @remembered
    def counts(self) -> Indices:
        """Return how many rows hold each level."""
        return level_counts(self.codes, len(self.levels))

    def occurring(self) -> Column:
        """Return the column without the levels that no row holds."""
        return self._thinned() or self

    @remembered
    def _thinned(self) -> Column | None:
        """Return the column with only the levels that occur, or None if they all do."""
        if len(self.codes) < len(self.levels):  # A few rows of a long table skip its other levels.
            used = np.unique(self.codes[self.codes != MISSING_CODE])
            places = np.where(
                self.codes == MISSING_CODE, MISSING_CODE, used.searchsorted(self.codes)
            )
            codes = places.astype(np.int32)
        elif not len(self.levels) or self.counts().all():
            return None
        else:
            used = np.flatnonzero(self.counts())
            codes = without_levels(self.codes, self.counts() == 0)
        written = None if self.written is None else self.written[used]
        return dataclasses.replace(self, codes=codes, levels=self.levels[used], written=written)

    def as_labels(self, kind: Literal["text", "categorical"]) -> Column:
        """Return the column with labels for levels. Numbers that were text stay as written."""
        if self.kind != "numeric":
            return dataclasses.replace(self, kind=kind)
        typed = self.written is None
        levels = np.array(self.labels(), object) if typed else self.written
        return dataclasses.replace(
            self, kind=kind, levels=levels, unit="", typed=typed, written=None
        )

    @remembered
    def present(self) -> int:
        """Return the number of rows that are not missing."""
        return int(np.count_nonzero(self.codes != MISSING_CODE))

    def values(self) -> Any:
        """Return each row's level. No row may be missing."""
        return self.levels[self.codes]

    def labels(self) -> list[str]:
        """Return the levels as text. Whole numbers have no decimals."""
        if self.kind == "numeric" and self.levels.dtype != object:
            # Adding 0.0 turns -0.0 into 0.0.
            return [str(float(level) + 0.0).removesuffix(".0") for level in self.levels]
        return [str(level) for level in self.levels]


def recoded(codes: Any, new_codes: Any, missing: int = MISSING_CODE) -> Any:
    """Return each row's new code, given one for each level and one for the missing rows."""
    # The missing code, -1, picks the last entry.
    return np.append(new_codes, missing).astype(np.int32)[codes]


def without_levels(codes: Any, dropped: Flags) -> Any:
    """Return the codes among the levels that remain. The rows of the others become missing."""
    return recoded(codes, np.where(dropped, MISSING_CODE, np.cumsum(~dropped) - 1))


def level_counts(codes: Any, n_levels: int) -> Indices:
    """Return how many rows hold each level."""
    return np.bincount(codes + 1, minlength=n_levels + 1)[1:]
