"""Which periods of the calendar are closed, so that their number of rows can be judged."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, TypeAlias

import numpy as np

from shiftgauge._drift.timeline.zones import instant_of
from shiftgauge._report.periods import FEWEST_ROWS, Period

Extent: TypeAlias = tuple[int, int]
"""The first and the last instant of some rows."""


class Tally(NamedTuple):
    """Holds a period of the calendar with all its parts summed. An empty one has no extent."""

    period: Period
    extent: Extent | None


def bounds(period: Period) -> tuple[int, int]:
    """Return the instants at which a period of the calendar starts and ends."""
    assert isinstance(period.start, datetime)
    assert isinstance(period.end, datetime)
    return instant_of(period.start), instant_of(period.end)


def closed(tallies: Sequence[Tally], ordinary: Sequence[int]) -> range:
    """Return the places of the periods that the log covers from start to end.

    The last may still grow. The first may have begun before the log did, and a few late rows
    before it do not mean that the log began earlier.
    """
    usual = np.median([count for count in ordinary if count] or [0])
    least = min(FEWEST_ROWS, usual / 2)
    for place, (period, extent) in enumerate(tallies):
        if extent and period.n_rows >= least:
            start, end = bounds(period)
            has_clock = extent[0] < extent[1]
            begins_with_it = has_clock and 4 * (extent[0] - start) <= end - start
            is_whole = begins_with_it or period.n_rows >= 0.9 * usual
            return range(place if is_whole else place + 1, len(tallies) - 1)
    return range(0)
