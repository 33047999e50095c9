"""The result of comparing each period of a log with one reference."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shiftgauge._base import files
from shiftgauge._base.result import Result
from shiftgauge._drift.timeline import episodes, harms, history
from shiftgauge._report import text
from shiftgauge._report.periods import Entry, Episode, Period, latest, listed, new_references
from shiftgauge._report.report import Report
from shiftgauge._report.verdict import Thresholds

Band = tuple[float, float] | None
"""The least and the greatest size among a reference's ordinary batches."""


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
    _bands: tuple[Band, ...] = (None,)
    """The band of each reference that its periods were judged by."""
    _is_loaded: bool = False
    _of_run: tuple[Entry, ...] | None = None
    """Under a history, the periods that this run answers for."""
    _unseen: str | None = None
    """What went unjudged, if that is too much for a gate to pass."""

    @classmethod
    def load(cls, path: files.Location) -> Timeline:
        """Return the timeline that a history holds. It needs no reference, and changes nothing."""
        kept = history.read(os.fspath(path))
        if not (entries := kept.entries()):
            raise ValueError(f"{kept.path} has no period to show. {' '.join(kept.notes())}".strip())
        bands = [epoch.band for epoch in kept.references]
        timeline = timeline_of(entries, episodes.of(entries, entries), kept.notes(), bands)
        return dataclasses.replace(timeline, _is_loaded=True)

    @property
    def _answered(self) -> Sequence[Entry]:
        """The periods that its verdict is for."""
        return harms.as_alarms(self._entries) if self._of_run is None else self._of_run

    def shifted(self, *, gate: bool = True) -> bool:
        """Return whether any period of this run has an alarm, whatever earlier runs had.

        So it does if this run's late labels show harm. A timeline that was loaded answers for all
        its periods. With no alarm, it raises `ValueError` if no period could be judged. As a `gate`
        it also does so if a whole table could not be, or if over 5% of the rows have no time.
        """
        entries = self._answered
        if any(entry.alarm for entry in entries):
            return True
        if entries and not any(entry.is_judged for entry in entries):
            notes = [note for note in self.notes if not note.startswith("Not judged")]
            raise ValueError(
                " ".join([f"not judged, with too little to compare: {unjudged(entries)}.", *notes])
            )
        if gate and self._unseen:
            raise ValueError(self._unseen)
        return False

    def to_frame(self) -> Any:
        """Return an Arrow table with a row for each period. An unjudged one has a null alarm."""
        from shiftgauge._report import frames

        return frames.of_periods(self._entries, self.episodes)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain values for `json.dumps`, with no whole row or free text."""
        reports = tuple(own and own._without_rows() for own in self.reports)
        return Result.to_dict(dataclasses.replace(self, reports=reports))

    def to_json(self) -> str:
        """Return it as one line, in which ``shift`` says whether this run has an alarm."""
        of_run = set() if self._is_loaded else {entry.period.label for entry in self._answered}
        periods = [
            {
                **entry.period.to_dict(),
                "this_run": entry.period.label in of_run,
                "reference": entry.reference,
                "alarm": entry.alarm if entry.is_judged else None,
                "verdict": entry.verdict,
                "mmd2": entry.mmd2,
                "pvalue": entry.pvalue,
                "findings": [finding.to_dict() for finding in entry.findings],
                "gaps": dict(entry.gaps),
                "least_drop": entry.least_drop,
                "performance": entry.performance and entry.performance.to_dict(),
                "other_metrics": [estimate.to_dict() for estimate in entry.other_metrics],
            }
            for entry in self._entries
        ]
        fields = {"shift": any(entry.alarm for entry in self._answered), "periods": periods}
        episodes = [episode.to_dict() for episode in self.episodes]
        return json.dumps(fields | {"episodes": episodes, "notes": self.notes}, allow_nan=False)

    def to_html(self, path: files.Location) -> None:
        """Write one page that opens offline. It holds findings and gaps, and no whole rows."""
        from shiftgauge._report import page, timeline_page  # Jinja is slow to import.

        page.write(path, timeline_page.of(self._entries, self.episodes, self.notes, self._bands))

    def to_metrics(self, path: files.Location) -> None:
        """Write this run's verdict, and its latest period's figures, in Prometheus' text format."""
        from shiftgauge._report.metrics import Metrics

        metrics = Metrics()
        # A run that brings only labels must not clear the alarm of the latest period.
        metrics.add_run(self._answered or [self._entries[latest(self._entries)]])
        metrics.add_harm(self._entries)
        metrics.add_episodes(self.episodes, latest(self._entries))
        metrics.write(path)

    def __getstate__(self) -> dict[str, Any]:
        # Entries are stored as dicts, so that a pickle names no private class.
        own = {"_entries": self._entries, "_of_run": self._of_run}
        return vars(self) | {name: kept and list(map(vars, kept)) for name, kept in own.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_entries" not in state:  # Version 0.1.0 kept the limits in their place.
            limits = Thresholds(**state["_limits"])
            both = zip(state["periods"], state["reports"], strict=True)
            entries = (
                own._judged(limits)._entry(p) if own else Entry.unjudged(p) for p, own in both
            )
            state = state | {"_entries": list(map(vars, entries)), "_of_run": None}
        vars(self).update({"_bands": (state.get("_band"),)} | state)
        for name in ("_entries", "_of_run"):
            vars(self)[name] = state[name] and tuple(Entry(**fields) for fields in state[name])

    def __str__(self) -> str:
        return text.of_timeline(self._entries, self.episodes, self.notes, self._of_run)

    def __repr__(self) -> str:
        return f"<Timeline: {text.headline(self._entries, self.episodes)}>"


def timeline_of(
    entries: Sequence[Entry],
    found: tuple[Episode, ...],
    notes: Sequence[str],
    bands: Sequence[Band],
) -> Timeline:
    """Return the timeline of these periods, with notes on those that stand apart."""
    notes = list(notes)
    if changes := [str(entries[place].period) for place in new_references(entries)]:
        notes.append(f"A new reference or calibration begins at {listed(changes)}.")
    if skipped := unjudged(entries):
        notes.append(f"Not judged, with too little to compare: {skipped}.")
    return Timeline(
        periods=tuple(entry.period for entry in entries),
        reports=tuple(entry._report for entry in entries),
        alarms=tuple(entry.alarm for entry in entries),
        episodes=found,
        notes=tuple(notes),
        _entries=tuple(entry.bare() for entry in entries),
        _bands=tuple(bands),
    )


def unjudged(entries: Sequence[Entry]) -> str:
    """Return the first few periods that have no verdict, in words."""
    return listed([str(entry.period) for entry in entries if not entry.is_judged])
