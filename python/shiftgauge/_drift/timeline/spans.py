"""How long a period is, and where the calendar puts its edges."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from typing import Any, NamedTuple

from shiftgauge._base import checks
from shiftgauge._drift.timeline.zones import instant_of, moment_of
from shiftgauge._report.periods import counted
from shiftgauge._tables.errors import Option, TableError

_MONDAY = datetime(1970, 1, 5)  # Spans count from here, so that every run finds the same edges.
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_MONTH, _CLOCK_CHANGE = 365.25 * _DAY / 12, 2 * _HOUR
_LONGEST = 100 * 366 * _DAY


class Span(NamedTuple):
    """Holds the length of a period: a number of months, or else a time on the clock."""

    months: int = 0
    length: timedelta = timedelta()

    def __str__(self) -> str:
        if self.months:
            return counted(self.months, "month")
        return str(self.length).removesuffix(", 0:00:00")

    @classmethod
    def named_in(cls, cutting: str) -> Span | None:
        """Return the span that the words of a `Cutting` name, if they name one."""
        if months := re.match(r"of ([\d,]+) month", cutting):
            return cls(months=int(months[1].replace(",", "")))
        found = re.match(r"of (?:(\d+) days?)?(?:, )?(?:(\d+):(\d+):([\d.]+))?", cutting)
        if not found or not any(found.groups()):
            return None
        days, hours, minutes, seconds = map(float, found.groups("0"))
        return cls(length=timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds))

    @property
    def duration(self) -> int:
        """The microseconds in a period, if its months are average and its clocks do not change."""
        return (self.months * _MONTH + self.length) // timedelta(microseconds=1)

    def edges(self, first: int, last: int, zone: tzinfo | None) -> list[datetime]:
        """Return the start of each period from one instant's to another's, and the last one's end.

        They depend only on the calendar, so that every run finds the same ones.
        """
        margin = _CLOCK_CHANGE if zone else timedelta()
        earliest, latest = (moment_of(each, zone).replace(tzinfo=None) for each in (first, last))
        found: set[int] = set()
        for by_clock in self._by_clock(earliest - margin):
            found.update(self._instants(by_clock, zone))
            if by_clock > latest + margin and max(found) > last:
                break
        instants = sorted(found | {min(first, *found)})  # Clocks have skipped a whole day.
        start, stop = bisect.bisect(instants, first) - 1, bisect.bisect(instants, last) + 1
        return [moment_of(instant, zone) for instant in instants[start:stop]]

    def _by_clock(self, first: datetime) -> Iterator[datetime]:
        """Yield what the clock shows at each period's start, from the one that holds this time."""
        if self.months:
            month = (12 * first.year + first.month - 1) // self.months * self.months
            for each in itertools.count(month, self.months):
                yield datetime(each // 12, each % 12 + 1, 1)
        start = first - (first - _MONDAY) % self.length
        for count in itertools.count():
            yield start + count * self.length

    def _instants(self, by_clock: datetime, zone: tzinfo | None) -> set[int]:
        """Return when a period starts, given that the clocks may skip this time or repeat it."""
        one, other = (instant_of(by_clock.replace(tzinfo=zone, fold=fold)) for fold in (0, 1))
        # A day may have 23 or 25 hours, but an hour that is repeated is a period of its own.
        is_repeated = one < other and not self.months and self.length <= _HOUR
        return {one, other} if is_repeated else {one}

    def label(self, start: datetime) -> str:
        """Return the name of the period with this start, in no more detail than it needs."""
        if self.months:
            return start.isoformat()[:7]
        if not self.length % _DAY:
            return start.date().isoformat()
        return start.isoformat(" ", "seconds" if self.length.seconds % 60 else "minutes")


_UNITS = {
    name: span
    for names, span in [
        ("s sec second", Span(length=timedelta(seconds=1))),
        ("min minute", Span(length=timedelta(minutes=1))),
        ("h hr hour hourly", Span(length=_HOUR)),
        ("d day daily", Span(length=_DAY)),
        ("w wk week weekly", Span(length=7 * _DAY)),
        ("mo month monthly", Span(months=1)),
        ("q quarter quarterly", Span(months=3)),
        ("y yr year yearly", Span(months=12)),
    ]
    for name in names.split()
}


def checked(every: Any) -> Span | int:
    """Return the user's `every` as a span of the calendar, or as a number of rows."""
    if isinstance(every, timedelta):
        if not timedelta(seconds=1) <= every <= _LONGEST:
            raise ValueError(f"every must be from a second to a century, not {every}")
        return Span(length=timedelta(seconds=round(every.total_seconds())))
    if not isinstance(every, str):
        return checks.whole("every", every, 2)
    if every.isdecimal():
        return checks.whole("every", int(every), 2)
    found = re.fullmatch(r"\s*([1-9]\d{0,3})?\s*([a-z]+?)((?<=[a-z]{3})s)?\s*", every.lower())
    if not found or found[2] not in _UNITS:
        raise TableError(
            Option("every"),
            f" must be a number of rows, or a span such as 15min, 6h, 1d, 1w or 1mo, not {every!r}",
        )
    count, unit = int(found[1] or 1), _UNITS[found[2]]
    return Span(count * unit.months, count * unit.length)
