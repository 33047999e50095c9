"""The worst that each column showed in the ordinary batches."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from scipy.special import betaincinv

from shiftgauge._compare.faults import survey
from shiftgauge._compare.faults.survey import Mark, Share, Survey
from shiftgauge._compare.signals import angle

_SURE = 0.05


class Record(NamedTuple):
    """Holds what the ordinary batches add to the source, which is always a precedent itself."""

    rises: Mapping[Mark, float] = {}
    """The largest rise in each share, as an `angle`. One that is not listed never rose."""
    ranges: Mapping[Hashable, tuple[float, float]] = {}
    """The least and the greatest number of each column that left the source's range."""
    knows_segments: bool = True
    """Whether the batches were seen by segment. Those of a released reference were not."""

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
    ranges = {
        own.column: (min(own.low, float(own.values[0])), max(own.high, float(own.values[-1])))
        for own in batch.overflows
    }
    return Record({mark: rise for mark, rise in rises.items() if rise > 0}, ranges)


def _sure_rise(share: Share) -> float:
    """Return the rise. A segment's few rows are a precedent only for what they surely show."""
    if share.mark.segment is None:
        return survey.rise(share)
    return angle(share.usual, betaincinv(share.rows, share.size - share.rows + 1, _SURE))


def joined(records: Iterable[Record]) -> Record:
    """Return the worst of them all."""
    rises: dict[Mark, float] = {}
    ranges: dict[Hashable, tuple[float, float]] = {}
    knows_segments = True
    for record in records:
        rises |= {mark: rise for mark, rise in record.rises.items() if rise > rises.get(mark, 0)}
        for name, (low, high) in record.ranges.items():
            least, most = ranges.get(name, (math.inf, -math.inf))
            ranges[name] = min(low, least), max(high, most)
        knows_segments &= record.knows_segments
    return Record(rises, ranges, knows_segments)


def without_each(records: list[Record]) -> list[Record]:
    """Return, for each of the records, the worst of all the others."""
    before, after = [Record()], [Record()]
    for first, last in zip(records[:-1], records[:0:-1], strict=True):
        before.append(joined([before[-1], first]))
        after.append(joined([after[-1], last]))
    return [joined(sides) for sides in zip(before, reversed(after), strict=True)]
