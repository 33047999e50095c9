"""The parts of a `Timeline`, which a history keeps too."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Any

from shiftgauge._base.result import Result, printable
from shiftgauge._learn.performance.harm import Watch
from shiftgauge._learn.performance.result import PerformanceEstimate
from shiftgauge._report.records import Finding

RULE_BROKEN = "A rule is broken"
FEWEST_ROWS = 10
"""A smaller period can show a fault, but its silence means nothing."""


@dataclass(frozen=True, repr=False, kw_only=True)
class Period(Result):
    """One period of a `Timeline`. It prints as its label."""

    label: str
    """Its start such as ``"2024-03-04"``, its rows and their times, or its batch's key or file."""
    n_rows: int
    start: datetime | int | None = None
    """Its first moment, or its first row from 0. It is None for a batch that was given whole."""
    end: datetime | int | None = None
    """The start of the next period."""

    def __str__(self) -> str:
        return printable(self.label)


@dataclass(frozen=True, repr=False, kw_only=True)
class Episode(Result):
    """Consecutive alarms of a `Timeline` that have one cause. Episodes may overlap."""

    start: int
    """The position of its first period."""
    end: int
    """The position of its last period, which is part of it."""
    findings: tuple[Finding, ...]
    """The findings that make up the cause, each as it was first seen."""
    is_new: bool = field(default=True, compare=False)
    """Whether this run opened it. An episode that the history already had is not new."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    """Holds what a timeline keeps of one period. It has no rows of the table."""

    period: Period
    verdict: str
    """The headline of the period's report, or the reason that it has none."""
    alarm: bool = False
    mmd2: float | None = None
    """The size of the shift. It is None if the rows were not compared."""
    pvalue: float | None = None
    grounds: str = ""
    findings: tuple[Finding, ...] = ()
    """The findings that fail, those that are accepted, and then the plain facts."""
    gaps: tuple[tuple[str, float], ...] = ()
    """Each compared column's name and net gap."""
    performance: PerformanceEstimate | None = None
    other_metrics: tuple[PerformanceEstimate, ...] = ()
    notes: tuple[str, ...] = ()
    reference: int = 1
    """The number of the reference that judged it, among those that its history has known."""
    watch: Watch | None = None
    """What its labels add to the running limit on the model's drop."""
    least_drop: float | None = None
    """That limit, once it has been worked out from all the periods so far."""
    _report: Any = None
    """The period's `Report`, if this run made one. A history does not keep it."""
    _scored: Any = None
    """What late labels need of its rows. Only a history keeps it."""

    @classmethod
    def unjudged(cls, period: Period) -> Entry:
        """Return the entry of a period about which nothing can be said."""
        reason = "too little to compare" if period.n_rows else "no rows"
        return cls(period=period, verdict=f"Not judged: {reason}")

    @property
    def is_judged(self) -> bool:
        """Whether it has a verdict. A fault is one, even if there are no rows to compare."""
        return self.alarm or self.mmd2 is not None

    def bare(self) -> Entry:
        """Return the entry without anything of its single rows, as a timeline shows it."""
        return dataclasses.replace(self, _scored=None, watch=None)

    def labelled(self, label: str) -> Entry:
        return dataclasses.replace(self, period=dataclasses.replace(self.period, label=label))

    def with_findings(self, findings: Sequence[Finding]) -> Entry:
        """Return the entry with further findings, and an alarm if any of them fails."""
        if not findings:
            return self
        joined = sorted((*self.findings, *findings), key=lambda each: not each.fails)
        entry = dataclasses.replace(self, findings=tuple(joined))
        if self.alarm or not joined[0].fails:
            return entry
        headline = RULE_BROKEN if joined[0].kind == "rule" else "Fault found"
        return dataclasses.replace(entry, alarm=True, verdict=headline)

    def failing_columns(self) -> list[str]:
        """Return the names of the columns that a failing finding names."""
        failing = (each for each in self.findings if each.fails)
        return list(dict.fromkeys(str(name) for each in failing for name in each.columns))


def deciding(entries: Sequence[Entry]) -> list[int]:
    """Return the places of the entries that can start or end an episode.

    A calm part of a day that has an alarm, such as its late rows, does not clear that day.
    """
    alarmed = {e.period.start for e in entries if e.alarm and isinstance(e.period.start, datetime)}
    return [
        place
        for place, entry in enumerate(entries)
        if entry.alarm or (entry.is_judged and entry.period.start not in alarmed)
    ]


def latest(entries: Sequence[Entry]) -> int:
    """Return the place of the last entry that can end an episode."""
    return max(deciding(entries), default=0)


def new_references(entries: Sequence[Entry]) -> list[int]:
    """Return the places of the entries that another reference judged than the one before."""
    compared = [place for place, entry in enumerate(entries) if entry.mmd2 is not None]
    return [b for a, b in pairwise(compared) if entries[a].reference != entries[b].reference]


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 period" or "2 periods"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: list[str], most: int = 5) -> str:
    """Return the first few names, and how many more there are."""
    words = ", ".join(names[:most])
    return words if len(names) <= most else f"{words} and {len(names) - most:,} more"
