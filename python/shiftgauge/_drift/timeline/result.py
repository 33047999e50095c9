"""A log's periods, each compared with one reference."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from shiftgauge._base import files
from shiftgauge._base.result import Result
from shiftgauge._base.types import Data, Seed
from shiftgauge._drift.storage import State
from shiftgauge._drift.timeline import judging, periods
from shiftgauge._drift.timeline.periods import Cutting
from shiftgauge._report import timeline_data, timeline_text
from shiftgauge._report.chronicle import Band, Chronicle, Entry, Episode, Period
from shiftgauge._report.records import Finding, Thresholds
from shiftgauge._report.report import Report


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class Timeline(Result):
    """What `Reference.monitor` returns. It prints as a list of its episodes."""

    periods: tuple[Period, ...]
    reports: tuple[Report | None, ...]
    """Each period's report, or None if its rows could not be compared, as in an empty one."""
    alarms: tuple[bool, ...]
    """Whether a finding fails in each period. False clears no period whose report is None."""
    episodes: tuple[Episode, ...]
    """The episodes, in the order of their starts."""
    notes: tuple[str, ...]
    """Remarks, such as which periods and rows were not judged."""
    # Pickles hold the private fields too, so they are plain values.
    _cut_notes: tuple[str, ...]
    _limits: dict[str, Any]
    _band: tuple[float, ...] | None
    _facts: tuple[tuple[int, Finding], ...] = ()
    """The findings of periods that have no report, each with its period's position."""

    def to_frame(self) -> Any:
        """Return an Arrow table with a row for each period. An unjudged one has a null alarm."""
        return timeline_data.frame(self._chronicle())

    def to_html(self, path: files.Location) -> None:
        """Write one page that opens offline. It holds findings and gaps, and no whole rows."""
        from shiftgauge._report import timeline_page  # It needs Jinja, which is slow to import.

        timeline_page.write(path, self._chronicle())

    def _chronicle(self) -> Chronicle:
        limits = Thresholds(**self._limits)
        entries = [
            judging.entry(period, report, limits) if report else Entry.unjudged(period)
            for period, report in zip(self.periods, self.reports, strict=True)
        ]
        for place, finding in self._facts:
            entries[place] = entries[place].with_findings([finding])
        return Chronicle(
            entries=tuple(entries),
            episodes=self.episodes,
            band=Band(*self._band) if self._band else None,
            notes=self._cut_notes,
        )

    def __str__(self) -> str:
        return timeline_text.summary(self._chronicle())

    def __repr__(self) -> str:
        return f"<Timeline: {self._chronicle().headline()}>"


def monitored(state: State, data: Data, how: Cutting, limits: Thresholds, rng: Seed) -> Timeline:
    """Return the timeline of one table, or of a list or dict of them."""
    cut = periods.cut(periods.sources("table", data, list(how.time)), how)
    results = [(each.entry, each.report) for each in judging.judged(state, cut, how, limits, rng)]
    if not results:
        raise ValueError("table is empty; give a log, or at least one batch")
    chronicle = judging.chronicle(state, [entry for entry, _ in results], cut.notes)
    return Timeline(
        periods=tuple(entry.period for entry in chronicle.entries),
        reports=tuple(report for _, report in results),
        alarms=tuple(entry.alarm for entry in chronicle.entries),
        episodes=chronicle.episodes,
        notes=tuple(chronicle.remarks()),
        _cut_notes=chronicle.notes,
        _limits=limits._asdict(),
        _band=tuple(chronicle.band) if chronicle.band else None,
        _facts=tuple(
            (place, finding)
            for place, (entry, report) in enumerate(results)
            if report is None
            for finding in entry.findings
        ),
    )
