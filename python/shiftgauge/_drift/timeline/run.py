"""One run over a log: cut it, judge each period, and join any history and any late labels."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from shiftgauge._base.types import Seed
from shiftgauge._drift.storage import State
from shiftgauge._drift.timeline import episodes, harms, judging, layout, periods, recording, strays
from shiftgauge._drift.timeline.history import Epoch, History, lock, locked
from shiftgauge._drift.timeline.labels import Keying, Late
from shiftgauge._drift.timeline.periods import Cut, Cutting, Source
from shiftgauge._drift.timeline.timeline import Timeline, timeline_of, unjudged
from shiftgauge._report.periods import Entry
from shiftgauge._report.verdict import Thresholds
from shiftgauge._tables.errors import Option, TableError


class Job(NamedTuple):
    """Holds the arguments of `Reference.monitor`, checked."""

    log: Sequence[Source]
    how: Cutting
    limits: Thresholds
    history: str | None
    labels: Sequence[Source] | None
    on: tuple[Hashable, ...]
    rng: Seed


def monitored(state: State, job: Job) -> Timeline:
    """Return the timeline of the job's log, and of the earlier runs that a history keeps."""
    if not job.log and (job.labels is None or not job.history):
        raise ValueError("table is empty; give a log, or at least one batch")
    if not state.model and (job.on or job.labels is not None):
        raise TableError(
            "late labels need a reference that is made with ",
            *(Option("prediction"), " and ", Option("label")),
        )
    if not job.history:
        return _alone(state, job)
    if not job.log:
        return _of_labels(state, job, job.history)
    with contextlib.ExitStack() as held:
        with locked(job.history) as kept:  # It may refuse the run, before the work.
            if job.on and not kept.keying:
                # The first run with keys draws their salt, so no other may come between.
                held.enter_context(lock(job.history))
            kept.tie_to(state, job.how)
            keying, known = kept.keyed_by(job.on), layout.extent(kept.parts)
        late = _late(state, job, keying)
        cut = periods.cut(job.log, job.how, known)
        results = judging.judged(state, cut, job.how, job.limits, keying, job.rng, are_parts=True)
        parts = recording.parts_of(results, state, job.how, job.log, job.history)
        with locked(job.history) as kept:
            before = kept.entries()
            kept.keying = kept.keying or keying
            of_run, notes = recording.record(kept, parts, state, cut, job.how, job.limits)
            notes += _join(kept, late)
            kept.save()
    timeline = _kept_timeline(kept, [*cut.notes, *notes], of_run, before, late)
    return dataclasses.replace(timeline, _unseen=_unseen(of_run, cut, job.how) or timeline._unseen)


def _alone(state: State, job: Job) -> Timeline:
    keying = History("").keyed_by(job.on)
    late, cut = _late(state, job, keying), periods.cut(job.log, job.how)
    results = judging.judged(state, cut, job.how, job.limits, keying, job.rng, are_parts=False)
    entries = harms.marked([late.joined(entry) if late else entry for _, entry in results])
    if late:
        late.require_one_period(entries)
    notes = [*cut.notes, *([late.note(entries)] if late else [])]
    timeline = timeline_of(entries, episodes.of(entries), notes, [Epoch.band_of(state)])
    unseen = _unseen(entries, cut, job.how) or (late.unjoined(entries) if late else None)
    return dataclasses.replace(timeline, _unseen=unseen)


def _of_labels(state: State, job: Job, history: str) -> Timeline:
    """Return a history's timeline after a run that brings only labels."""
    os.stat(history)  # A mistyped name should leave no lock behind.
    with locked(history) as kept:
        if not kept.parts:
            raise ValueError(f"{history} has no period that labels could belong to")
        before, late = kept.entries(), _late(state, job, kept.keyed_by(job.on))
        notes = _join(kept, late)
        kept.save()
    return _kept_timeline(kept, notes, (), before, late)


def _kept_timeline(
    kept: History,
    notes: Sequence[str],
    of_run: Sequence[Entry],
    before: Sequence[Entry],
    late: Late | None,
) -> Timeline:
    """Return the timeline of a history that a run has changed, given its periods before that."""
    entries, bands = kept.entries(), [epoch.band for epoch in kept.references]
    timeline = timeline_of(entries, episodes.of(entries, before), [*notes, *kept.notes()], bands)
    labelled = [entry for entry in entries if late and late.labels(entry)]
    answered = tuple(entry.bare() for entry in harms.answered(of_run, labelled, entries, before))
    unseen = late.unjoined(entries) if late else None
    return dataclasses.replace(timeline, _of_run=answered, _unseen=unseen)


def _late(state: State, job: Job, keying: Keying | None) -> Late | None:
    if job.labels is None or not state.model:
        return None
    if not keying:
        raise TableError(
            Option("labels"), " needs ", Option("on"), ", the column of the rows' keys"
        )
    tables = (source.table() for source in job.labels)
    return Late(filter(None, tables), state.model.task, keying, job.limits.max_drop)


def _join(kept: History, late: Late | None) -> list[str]:
    """Give the history's periods their late labels, and return a note on that."""
    if not late:
        return []
    late.require_one_period(kept.entries())
    kept.parts = tuple(
        dataclasses.replace(part, entries=tuple(map(late.joined, part.entries)))
        for part in kept.parts
    )
    return [late.note([entry for part in kept.parts for entry in part.entries])]


def _unseen(entries: Sequence[Entry], cut: Cut, how: Cutting) -> str | None:
    """Return what a run left unjudged that should stop a gate. A calendar may have quiet days."""
    if how.every is None and (skipped := unjudged(entries)):
        return f"not judged, with too little to compare: {skipped}"
    if cut.untimed_share > strays.MOST_UNTIMED:
        return f"not judged, with no {how.time_words}: {cut.untimed_share:.0%} of the rows"
    return None
