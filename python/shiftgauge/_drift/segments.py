"""A comparison `by` some columns: the rows of each of their values are tested too.

A segment is resampled within itself, and its signals join those of the whole table in one family.
Its resamples are independent of the whole's, while its observed split is not. So the resamples'
largest evidence is, if anything, too large, and the level holds.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Sequence

import numpy as np

from shiftgauge._drift.context import Narrowed, Segment
from shiftgauge._drift.signals.of_table import signals_of
from shiftgauge._drift.signals.signal import Signal
from shiftgauge._stats.inference import strata
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.names import each_match
from shiftgauge._tables.pairing import Pair, Paired

MOST_VALUES = 100


def splitters(found: Paired, by: Sequence[Hashable]) -> list[Pair]:
    """Return the pairs of those of these columns that both tables have."""
    names = set(each_match(by, found.source.names).values())
    return [pair for pair in found.pairs if pair.name in names]


def require_usable(found: Paired, by: Sequence[Hashable]) -> None:
    """Refuse a column that makes too many segments."""
    for pair in splitters(found, by):
        if (count := np.count_nonzero(pair.counts[0, 1:])) > MOST_VALUES:
            raise TableError(
                Option("by"),
                f" takes columns of up to {MOST_VALUES} values, and {pair.name!r} has {count:,}",
            )


def signals(within: Narrowed, n_resamples: int, rng: np.random.Generator) -> list[Signal]:
    """Return the signals of all the segments, each on this many resamples."""
    found = []
    for segment in within.segments:
        own = segment.within
        pairs = [pair for pair in own.found.pairs if pair.name != segment.name[0]]
        splits = strata.splits(own.units, own.matched, n_resamples, rng, warns=False)
        # A segment of a few groups has fewer splits, so those are taken several times.
        order = np.resize(np.arange(len(splits.marked)), n_resamples + 1)
        order[1:] = rng.permutation(order[1:])
        if pairs:
            found += [
                _confined(s, segment, order) for s in signals_of(pairs, own.units, splits, rng)
            ]
    return found


def _confined(signal: Signal, segment: Segment, order: np.ndarray) -> Signal:
    """Return a segment's signal, with departures that chance moves as it moves the whole's."""
    scale = math.sqrt(segment.share)
    return dataclasses.replace(
        signal,
        segment=segment.name,
        evidence=signal.evidence[order],
        departures={measure: scale * own for measure, own in signal.departures.items()},
        words=lambda: signal.words().where(segment.name, segment.share),
    )
