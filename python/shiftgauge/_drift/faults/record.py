"""The worst that each column showed in the ordinary batches."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from shiftgauge._drift.faults import survey
from shiftgauge._drift.faults.survey import Mark, Overflow, Share, Survey
from shiftgauge._drift.signals.signal import angle

MANY_OUTSIDE = 0.25
"""A batch has left a range if this share of its numbers have."""
_SURE = 0.05


class Range(NamedTuple):
    """Holds how far a column's numbers have left the source's range."""

    low: float
    high: float
    stray: float = 0.0
    """The furthest outside that `MANY_OUTSIDE` of one batch's numbers have been."""


class Record(NamedTuple):
    """Holds what the ordinary batches add to the source, which is always a precedent itself."""

    rises: Mapping[Mark, float] = {}
    """The largest rise in each share, as an `angle`. One that is not listed never rose."""
    ranges: Mapping[Hashable, Range] = {}
    """The range of each column that left the source's."""
    is_complete: bool = True
    """Whether the batches' segments and links are known. Formats 1 and 2 did not record them."""

    def worst(self, mark: Mark) -> float:
        """Return the largest rise. What a whole column has done, any of its segments may do.

        What any value has done, the mode may do. A mode that swells excuses no other value.
        """
        of_whole = ("mode", "pile") if mark.measure in ("stuck", "mode") else (mark.measure,)
        marks = [mark, *(Mark(measure, mark.column) for measure in of_whole)]
        return max(self.rises.get(each, 0.0) for each in marks)


def of_batch(batch: Survey) -> Record:
    """Return the record that this batch alone sets."""
    rises = {share.mark: _sure_rise(share) for share in batch.shares}
    rises |= {Mark("unlinked", own.column): abs(own.before) - own.strongest for own in batch.links}
    ranges = {own.column: _range(own) for own in batch.overflows}
    return Record({mark: rise for mark, rise in rises.items() if rise > 0}, ranges)


def _range(own: Overflow) -> Range:
    distances = np.maximum(own.low - own.values, own.values - own.high)
    furthest_first = np.argsort(-distances)
    are_many = np.cumsum(own.counts[furthest_first]) >= MANY_OUTSIDE * own.size
    stray = distances[furthest_first][are_many].max(initial=0)
    return Range(min(own.low, own.values[0]), max(own.high, own.values[-1]), stray)


def _sure_rise(share: Share) -> float:
    """Return the rise. A segment's few rows are a precedent only for what they surely show."""
    if share.mark.segment is None:
        return survey.rise(share)
    return angle(share.usual, betaincinv(share.rows, share.size - share.rows + 1, _SURE))


def joined(records: Iterable[Record]) -> Record:
    """Return the worst of them all."""
    rises: dict[Mark, float] = {}
    ranges: dict[Hashable, Range] = {}
    is_complete = True
    for record in records:
        rises |= {mark: rise for mark, rise in record.rises.items() if rise > rises.get(mark, 0)}
        for name, own in record.ranges.items():
            low, high, stray = ranges.get(name, own)
            ranges[name] = Range(min(low, own.low), max(high, own.high), max(stray, own.stray))
        is_complete &= record.is_complete
    return Record(rises, ranges, is_complete)


def without_each(records: list[Record]) -> list[Record]:
    """Return, for each of the records, the worst of all the others."""
    before, after = [Record()], [Record()]
    for first, last in zip(records[:-1], records[:0:-1], strict=True):
        before.append(joined([before[-1], first]))
        after.append(joined([after[-1], last]))
    return [joined(sides) for sides in zip(before, reversed(after), strict=True)]
