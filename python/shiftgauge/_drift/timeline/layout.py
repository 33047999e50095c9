"""A history's parts laid out on the calendar, with the volume of each period that has closed."""

from __future__ import annotations

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo
from typing import NamedTuple

from shiftgauge._drift.timeline import closing
from shiftgauge._drift.timeline.closing import Extent, Tally
from shiftgauge._drift.timeline.merging import Part
from shiftgauge._drift.timeline.periods import MOST_PERIODS
from shiftgauge._drift.timeline.spans import Span
from shiftgauge._drift.timeline.strays import DECADE
from shiftgauge._drift.timeline.zones import instant_of
from shiftgauge._report.periods import Entry, Period
from shiftgauge._report.records import Finding


class Volume(NamedTuple):
    """Holds the verdict on a closed period's rows. It stands for as long as their number does."""

    period: Period
    finding: Finding


def extent(parts: Sequence[Part]) -> Extent | None:
    """Return the first and the last time of the current parts, if they have times."""
    extents = [part.extent for part in parts if part.extent and part.status == "current"]
    return (min(extents)[0], max(last for _, last in extents)) if extents else None


class Calendar:
    """Holds each period from a history's first to its last, but for those that were set aside."""

    def __init__(self, parts: Sequence[Part], span: Span, zone: tzinfo | None) -> None:
        self._parts: dict[str, list[Part]] = defaultdict(list)
        for part in sorted(parts, key=lambda part: part.number):
            if part.status == "current" and part.n_rows:
                self._parts[part.key].append(part)
        forgotten = {part.key for part in parts if part.status == "forgotten"}
        filled = sorted(map(_tally, self._parts.values()), key=lambda t: closing.bounds(t.period))
        self._tallies = filled[:1]
        for before, after in itertools.pairwise(filled):
            empty = _between(before.period, after.period, span, zone)
            self._tallies += [Tally(each, None) for each in empty if each.label not in forgotten]
            self._tallies.append(after)

    def closed(self, ordinary: Sequence[int]) -> list[Period]:
        """Return the periods that are closed, each with the rows of all its parts."""
        return [self._tallies[place].period for place in closing.closed(self._tallies, ordinary)]

    def entries(self, volumes: Sequence[Volume]) -> list[Entry]:
        """Return the parts of each period in order. The first one tells of the volume."""
        standing = {(own.label, own.n_rows): finding for own, finding in volumes}
        entries = []
        for period, _ in self._tallies:
            own = [each for part in self._parts.get(period.label, ()) for each in part.shown()]
            first, *later = own or [Entry.unjudged(period)]
            finding = standing.get((period.label, period.n_rows))
            entries += [first.with_findings([finding] if finding else []), *later]
        return entries


def _tally(parts: Sequence[Part]) -> Tally:
    n_rows = sum(part.n_rows - part.n_repeated for part in parts)
    n_rows = max(n_rows, *(part.n_rows for part in parts))
    return Tally(dataclasses.replace(parts[0].entries[0].period, n_rows=n_rows), extent(parts))


def _between(before: Period, after: Period, span: Span, zone: tzinfo | None) -> Iterator[Period]:
    """Yield the empty periods between two, whose offsets may differ by an hour."""
    first, stop = closing.bounds(before)[1], closing.bounds(after)[0]
    if not 0 < stop - first <= min(MOST_PERIODS * span.duration, max(DECADE, 12 * span.duration)):
        return
    assert isinstance(before.end, datetime)
    own_zone = before.end.tzinfo and (zone or before.end.tzinfo)  # A history stores only offsets.
    for start, end in itertools.pairwise(span.edges(first, stop, own_zone)):
        if 2 * first < instant_of(start) + instant_of(end) < 2 * stop:
            yield Period(label=span.label(start), n_rows=0, start=start, end=end)
