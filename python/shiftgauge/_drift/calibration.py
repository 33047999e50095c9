"""A batch's place among the ordinary ones, by column and kind.

Each batch, the new one included, is scored against all the others: every departure is standardised
by theirs, and the batch's score is its largest. All batches are treated alike, so an ordinary
batch's rank is uniform, however many columns there are.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base.types import Doubles
from shiftgauge._drift.signals.places import MEASURE
from shiftgauge._drift.signals.signal import Signal

# A few batches understate how far a volatile column can move. So the spread of each of these
# departures is at least this share of the column's ordinary gap.
_FOLLOW_THE_GAP = {
    "gap": 0.25,
    "below": 0.5,
    "above": 0.5,
    "pile": 0.5,
    "constant": 0.25,
    "correlation": 0.25,
}
_LEAST_SPREAD = 0.01  # In a huge batch, a change this small is still no event.


class Key(NamedTuple):
    """Names one departure: the measure, and the column or pair of columns that it is taken on."""

    measure: str
    column: Hashable
    segment: tuple[Hashable, Any] | None = None

    @classmethod
    def of(cls, measure: str, columns: Sequence[Hashable], segment: Any = None) -> Key:
        """Return the key whose `columns` are these."""
        return cls(measure, columns[0] if len(columns) == 1 else tuple(columns) or None, segment)

    def columns(self) -> tuple[Hashable, ...]:
        if self.measure == "correlation" and isinstance(self.column, tuple):
            return self.column
        return () if self.column is None else (self.column,)


class Profile(NamedTuple):
    """Holds how one batch departs from the reference. A departure that it lacks is 0."""

    size: int
    departures: dict[Key, float]


def profile(signals: Sequence[Signal], size: int) -> Profile:
    """Return the profile of a batch of this many rows."""
    departures = {
        Key(measure, signal.column, signal.segment): value
        for signal in signals
        for measure, value in signal.departures.items()
        if value > 0
    }
    return Profile(size, departures)


class Standing(NamedTuple):
    """Holds the scores of a new batch's departures, and the largest of each ordinary batch."""

    scores: dict[Key, float]
    ordinary: Doubles

    def of_signal(self, signal: Signal) -> float:
        keys = (Key(name, signal.column, signal.segment) for name in signal.departures)
        return max(self.scores.get(key, 0.0) for key in keys)

    def n_as_unusual(self, score: float) -> int:
        return int(np.count_nonzero(self.ordinary >= score))


def standing(batch: Profile, past: Sequence[Profile], absent: Collection[Hashable]) -> Standing:
    """Score a batch and the ordinary ones, on all but the columns that the batch lacks."""
    keys, scores = _scores([batch, *past], absent)
    return Standing(dict(zip(keys, scores[0].tolist(), strict=True)), scores[1:].max(1, initial=0))


def _scores(batches: Sequence[Profile], absent: Collection[Hashable]) -> tuple[list[Key], Doubles]:
    """Return the departures' keys, and each batch's scores against the others as [batch, key]."""
    keys = list(dict.fromkeys(key for each in batches for key in each.departures))
    # A calibration of version 0.1.0 did not look for regions, so it has no bar for them.
    keys = [k for k in keys if k.measure != MEASURE or any(k in b.departures for b in batches[1:])]
    if absent:  # The joint size takes every column.
        keys = [k for k in keys if k.measure != "size" and set(absent).isdisjoint(k.columns())]
    values = np.array([[each.departures.get(key, 0.0) for key in keys] for each in batches])
    n_others = len(batches) - 1
    others_mean = (values.sum(axis=0) - values) / n_others
    others_variance = (np.square(values).sum(axis=0) - values**2) / n_others - others_mean**2
    noise = np.array([[1 / each.size] for each in batches]) + _LEAST_SPREAD**2
    variance = np.maximum(others_variance, 0) + noise + _drift(keys, others_mean) ** 2
    return keys, np.round((values - others_mean) / np.sqrt(variance), 9)  # Equal batches must tie.


def _drift(keys: Sequence[Key], means: Doubles) -> Doubles:
    """Return the spread that each departure is allowed for its columns' ordinary gaps."""
    gaps = {key[1:]: means[:, i] for i, key in enumerate(keys) if key.measure == "gap"}
    drift = np.zeros_like(means)
    for i, key in enumerate(keys):
        for column in key.columns():
            if (column, key.segment) in gaps:
                drift[:, i] += _FOLLOW_THE_GAP.get(key.measure, 0) * gaps[column, key.segment]
    return drift
