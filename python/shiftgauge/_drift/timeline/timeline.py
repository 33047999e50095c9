"""The result of comparing each period of a log with one reference."""

from __future__ import annotations

import functools
import json
from dataclasses import dataclass
from typing import Any

from shiftgauge._base import files
from shiftgauge._base.result import Result
from shiftgauge._report import text
from shiftgauge._report.periods import Entry, Episode, Period, deciding, listed
from shiftgauge._report.report import Report
from shiftgauge._report.verdict import Thresholds

FEWEST_ROWS = 10
"""A smaller period can show a fault, but its silence means nothing."""


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class Timeline(Result):
    """What `Reference.monitor` returns. It prints as a list of its episodes."""

    periods: tuple[Period, ...]
    reports: tuple[Report | None, ...]
    """Each period's report. It is None if the period was not judged, or comes from a history."""
    alarms: tuple[bool, ...]
    """Whether a finding fails in each period. False clears no period that was not judged."""
    episodes: tuple[Episode, ...]
    """The episodes, in the order of their starts."""
    notes: tuple[str, ...]
    """Remarks, such as which periods and rows were not judged."""
    _entries: tuple[Entry, ...]
    _band: tuple[float, float] | None = None
    """The least and the greatest size among the reference's ordinary batches."""
    _of_run: tuple[Entry, ...] | None = None
    """Under a history, the periods that this run answers for."""
    _unseen: str | None = None
    """What went unjudged, if that is too much for a gate to pass."""

    def shifted(self, *, gate: bool = True) -> bool:
        """Return whether any period of this run has an alarm, whatever earlier runs had.

        With no alarm, it raises `ValueError` if no period could be judged. As a `gate` it also does
        so if a whole table could not be, or if over 5% of the rows have no time.
        """
        entries = self._entries if self._of_run is None else self._of_run
        if any(entry.alarm for entry in entries):
            return True
        if not any(entry.is_judged for entry in entries):
            unjudged = listed([str(entry.period) for entry in entries])
            notes = [note for note in self.notes if not note.startswith("Not judged")]
            raise ValueError(
                " ".join([f"not judged, with too little to compare: {unjudged}.", *notes])
            )
        if gate and self._unseen:
            raise ValueError(self._unseen)
        return False

    def to_frame(self) -> Any:
        """Return an Arrow table with a row for each period. An unjudged one has a null alarm."""
        from shiftgauge._report import frames

        return frames.of_periods(self)

    def to_json(self) -> str:
        """Return it as one line, in which ``shift`` says whether this run has an alarm."""
        periods = [
            {
                **entry.period.to_dict(),
                "alarm": entry.alarm if entry.is_judged else None,
                "verdict": entry.verdict,
                "mmd2": entry.mmd2,
                "pvalue": entry.pvalue,
                "findings": [finding.to_dict() for finding in entry.findings],
                "performance": entry.performance and entry.performance.to_dict(),
            }
            for entry in self._entries
        ]
        of_run = self._entries if self._of_run is None else self._of_run
        fields = {"shift": any(entry.alarm for entry in of_run), "periods": periods}
        episodes = [episode.to_dict() for episode in self.episodes]
        return json.dumps(fields | {"episodes": episodes, "notes": self.notes}, allow_nan=False)

    def to_html(self, path: files.Location) -> None:
        """Write one page that opens offline. It holds findings and gaps, and no whole rows."""
        from shiftgauge._report import page, timeline_page  # Jinja is slow to import.

        page.write(path, timeline_page.of(self))

    @functools.cached_property
    def _last_deciding(self) -> int:
        return max(deciding(self._entries), default=0)

    def __getstate__(self) -> dict[str, Any]:
        # Entries are stored as dicts, so that a pickle names no private class.
        own = {"_entries": self._entries, "_of_run": self._of_run}
        return vars(self) | {name: kept and list(map(vars, kept)) for name, kept in own.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_entries" not in state:  # Version 0.1.0 kept the limits in their place.
            limits = Thresholds(**state["_limits"])
            both = zip(state["periods"], state["reports"], strict=True)
            entries = (entry_of(p, own, limits) if own else Entry.unjudged(p) for p, own in both)
            state = state | {"_entries": list(map(vars, entries)), "_of_run": None}
        vars(self).update(state)
        for name in ("_entries", "_of_run"):
            vars(self)[name] = state[name] and tuple(Entry(**fields) for fields in state[name])

    def __str__(self) -> str:
        return text.of_timeline(self)

    def __repr__(self) -> str:
        return f"<Timeline: {text.headline(self)}>"


def entry_of(period: Period, report: Report, limits: Thresholds) -> Entry:
    """Return what a timeline keeps of a period, judged at these limits."""
    decided = report._judged(limits)
    if not decided.shifted and (period.n_rows < FEWEST_ROWS or not report.features):
        return Entry.unjudged(period)
    return Entry(
        period=period,
        verdict=decided.headline,
        alarm=decided.shifted,
        mmd2=report.mmd2,
        pvalue=report.pvalue,
        grounds=" ".join([decided.grounds, *report.notes]),
        findings=tuple(each for each in decided.findings if each.fails or each.pvalue is None),
        gaps=tuple((str(each.name), each._shown_gap()) for each in report.features),
        performance=report.performance,
        _report=report,
    )
