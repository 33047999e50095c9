"""One run over a log: cut it, judge each period, and join any history."""

from __future__ import annotations

from collections.abc import Sequence

from shiftgauge._base.types import Seed
from shiftgauge._drift.storage import State
from shiftgauge._drift.timeline import episodes, judging, layout, periods, recording, strays
from shiftgauge._drift.timeline.history import locked
from shiftgauge._drift.timeline.periods import Cut, Cutting, Source
from shiftgauge._report.periods import Entry, listed
from shiftgauge._report.timeline import Timeline
from shiftgauge._report.verdict import Thresholds


def monitored(
    state: State,
    log: Sequence[Source],
    how: Cutting,
    limits: Thresholds,
    history: str | None,
    rng: Seed,
) -> Timeline:
    """Return the timeline of these tables, and of the earlier runs that a history keeps."""
    if not log:
        raise ValueError("table is empty; give a log, or at least one batch")
    known = None
    if history:
        with locked(history) as kept:  # It may refuse the run, before the work.
            kept.tie_to(state, how)
            known = layout.extent(kept.parts)
    cut = periods.cut(log, how, known)
    results = judging.judged(state, cut, how, limits, rng, are_parts=bool(history))
    if history:
        parts = recording.parts_of(results, state, how, log, history)
        with locked(history) as kept:
            kept.tie_to(state, how)
            entries, of_run, notes = recording.record(kept, parts, state, cut, how, limits)
            kept.save()
    else:
        entries = of_run = [entry for _, entry in results]
        notes = []
    if skipped := _unjudged(entries):
        notes.append(f"Not judged, with too little to compare: {skipped}.")
    past = state.ordinary().past
    return Timeline(
        periods=tuple(entry.period for entry in entries),
        reports=tuple(entry._report for entry in entries),
        alarms=tuple(entry.alarm for entry in entries),
        episodes=episodes.of(entries),
        notes=(*cut.notes, *notes),
        _entries=tuple(entries),
        _band=(min(past), max(past)) if past else None,
        _of_run=tuple(of_run) if history else None,
        _unseen=_unseen(of_run, cut, how),
    )


def _unjudged(entries: Sequence[Entry]) -> str:
    return listed([str(entry.period) for entry in entries if not entry.is_judged])


def _unseen(entries: Sequence[Entry], cut: Cut, how: Cutting) -> str | None:
    """Return what a run left unjudged that should stop a gate. A calendar may have quiet days."""
    if how.every is None and (skipped := _unjudged(entries)):
        return f"not judged, with too little to compare: {skipped}"
    if cut.untimed_share > strays.MOST_UNTIMED:
        return f"not judged, with no {how.time_words}: {cut.untimed_share:.0%} of the rows"
    return None
