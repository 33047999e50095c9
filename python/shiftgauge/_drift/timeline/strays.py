"""Rows whose time is unreadable or absurd. They are findings, and belong to no period."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shiftgauge._base.types import Flags, Indices
from shiftgauge._drift.timeline import times
from shiftgauge._drift.timeline.closing import Extent
from shiftgauge._drift.timeline.log import Log
from shiftgauge._drift.timeline.spans import Span
from shiftgauge._drift.timeline.times import Times
from shiftgauge._drift.timeline.zones import DAY, SECOND
from shiftgauge._report.periods import FEWEST_ROWS, counted
from shiftgauge._report.records import Finding, fact
from shiftgauge._tables import arrow

DECADE = 3653 * DAY
"""No log pauses for so long."""
MOST_UNTIMED = 0.05
"""A check does not pass a log in which a larger share of the rows have no time."""


def near(log: Log, found: Times, span: Span, known: Extent | None) -> slice:
    """Return the places, among rising times, of those that make up the log.

    A long pause parts the times into stretches. The stretches at either end are strays if they are
    tiny, or lie a decade from the rest.
    """
    instants = found.instants
    pause = min(max(31 * DAY, 12 * span.duration), 2000 * span.duration)
    starts = np.flatnonzero(np.diff(instants) > pause) + 1
    stretches = np.split(instants, starts)

    def distance(stretch: Indices, extent: Sequence[int] | Indices) -> int:
        return max(int(stretch[0]) - int(extent[-1]), int(extent[0]) - int(stretch[-1]), 0)

    def weight(stretch: Indices) -> tuple[int, ...]:
        """Rank the stretches. A stand-in such as 1970-01-01 may be common, but is one time."""
        is_possible = known is None or distance(stretch, known) <= max(DECADE, pause)
        now = [int(time.time() * SECOND)]
        return (
            is_possible,
            int(np.count_nonzero(np.diff(stretch))),
            len(stretch),
            -distance(stretch, now),
        )

    middle = max(range(len(stretches)), key=lambda place: weight(stretches[place]))
    main = stretches[middle]
    if not weight(main)[0]:
        raise ValueError(
            f"{log.place(int(found.rows[0]))} is dated {times.text_of(instants[0], found)}, and no "
            "row is within ten years of the history; mend the times, or start a new history"
        )
    usual = np.median(np.unique(main // span.duration, return_counts=True)[1])
    tiny = min(times.FEW * len(main), max(FEWEST_ROWS, usual / 2))

    def outermost(step: int) -> int:
        kept = place = middle
        while 0 <= (place := place + step) < len(stretches):
            stretch = stretches[place]
            if distance(stretch, stretches[kept]) > max(DECADE, pause):
                break
            if len(stretch) > tiny or (known and distance(stretch, known) <= pause):
                kept = place
        return kept

    bounds = [0, *starts.tolist(), len(instants)]
    return slice(bounds[outermost(-1)], bounds[outermost(1) + 1])


class Strays(NamedTuple):
    """Holds rows with one kind of bad time. Each is told in the period of its neighbour."""

    kind: str
    column: Hashable
    what: str
    neighbours: Indices
    """For each, the place among the log's good times of the row before it, or else after it."""
    example: Callable[[int], str]


def of(log: Log, column: Hashable, found: Times, good: slice = slice(None)) -> list[Strays]:
    """Return the rows whose time is outside the good ones or is no time, and any empty rows."""
    kept = found.rows[good]
    if len(kept) == log.size:
        return []
    neighbours = partial(_neighbours, kept)
    far = found.take(np.delete(np.arange(len(found.rows)), good))

    def dated(place: int) -> str:
        when = times.text_of(far.instants[place], far)
        return f"{log.place(int(far.rows[place]))} has {when}"

    def among(kind: str, name: Hashable, what: str, rows: Sequence[int]) -> Strays:
        return Strays(
            kind,
            name,
            what,
            neighbours(rows),
            lambda place: f"the first is {log.place(rows[place])}",
        )

    return [
        Strays(
            "range", column, f"{column} is far from all other times", neighbours(far.rows), dated
        ),
        among("type", column, f"{column} is no time", found.unread),
        among("missing", None, "every cell is empty", _empty_rows(log, found)),
    ]


def _neighbours(kept: Indices, rows: Sequence[int] | Indices) -> Indices:
    order = np.argsort(kept)
    return order[np.maximum(np.searchsorted(kept[order], rows) - 1, 0)]


def unplaced(log: Log, kept: Times) -> tuple[Indices, Indices]:
    """Return the rows that hold something and are in no period, and the neighbour of each."""
    rows = np.delete(np.arange(log.size), kept.rows)
    if not len(rows):
        return rows, rows
    rows = rows[~_are_empty(log, rows)]
    return rows, _neighbours(kept.rows, rows)


def _empty_rows(log: Log, found: Times) -> list[int]:
    """Return the rows that hold nothing at all, unless they are few enough to be spacers."""
    rows = np.delete(np.arange(log.size), found.rows)
    if len(rows) > MOST_UNTIMED * log.size:
        rows = rows[_are_empty(log, rows)]
    return rows.tolist() if len(rows) > MOST_UNTIMED * log.size else []


def _are_empty(log: Log, rows: Indices) -> Flags:
    table, is_empty = log.take("", rows), np.ones(len(rows), bool)
    for column in table.arrays:
        with contextlib.suppress(arrow.UnreadableError):
            cells = times.without_missing(arrow.as_arrow(column), table.missing)
            is_empty &= cells.is_null().to_numpy(zero_copy_only=False)
    return is_empty


def findings(strays: Sequence[Strays], start: int, end: int) -> tuple[Finding, ...]:
    """Return the findings of the period that has these places among the good times."""
    found = []
    for kind, column, what, neighbours, example in strays:
        own = np.flatnonzero((start <= neighbours) & (neighbours < end))
        if len(own):
            text = f"{what} in {counted(len(own), 'row')}, which no period holds"
            text += f": {example(int(own[0]))}"
            found.append(fact(kind, column, text, fails=True, rows=len(own)))
    return tuple(found)
