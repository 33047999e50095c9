"""A signal: one statistic that is watched for one kind of finding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftgauge._base.types import Doubles
from shiftgauge._drift.describe import Told
from shiftgauge._drift.signals.places import Places
from shiftgauge._stats.inference import family

OF_ONE_COLUMN = ("constant", "missing", "range", "new-value", "column")
"""The kinds that take one column. The one that says most about the cause comes first."""

# The shares of the level. The kinds that are not named here share the rest.
_SHARES = {"shift": 0.25, "column": 0.35, "dependence": 0.1}
_OTHER_SHARE = 0.3


@dataclass(frozen=True, kw_only=True, eq=False)
class Signal:
    """Holds how surely, and how far, the target departs from the source in one respect."""

    kind: str
    column: Hashable
    """A column's name, a tuple of two names for a dependence, or None for whole rows."""
    evidence: Doubles
    """For each resample, as `shiftgauge._stats.inference.family` defines it."""
    departures: dict[str, float]
    """How far the target departs, by the name of each measure. Saved references hold these.

    All are on the scale of `angle`, where chance moves n rows by about 1 / sqrt(n).
    """
    words: Callable[[], Told]
    """Returns what the finding says. Most signals never need that."""
    echo_of: tuple[str, ...] = ()
    """The kinds of finding on its columns that would account for it, if they were as sure."""
    segment: tuple[Hashable, Any] | None = None
    """The column and the value of the rows that it is taken on, unless it is taken on all."""
    places: Places | None = None
    """The scan for regions, if the column is an embedding."""

    def columns(self) -> tuple[Hashable, ...]:
        if self.kind == "dependence" and isinstance(self.column, tuple):
            return self.column
        return (self.column,) if self.kind in OF_ONE_COLUMN else ()


def angle(source_share: float, target_share: float) -> float:
    """Return Cohen's h: the rise in a share, on a scale where its noise is the same everywhere."""
    before, after = 2 * np.arcsin(np.sqrt([source_share, target_share]))
    return float(after - before)


def pvalues(signals: Sequence[Signal]) -> list[float]:
    """Return each signal's p-value, adjusted for all of them."""
    groups = [signal.kind if signal.kind in _SHARES else "other" for signal in signals]
    # The segments together get as much of the level as the whole table does.
    families = [(group, not signal.segment) for group, signal in zip(groups, signals, strict=True)]
    counts = Counter(families)
    weights = [_SHARES.get(own[0], _OTHER_SHARE) / counts[own] for own in families]
    adjusted: list[float] = family.pvalues([s.evidence for s in signals], weights).tolist()
    return adjusted
