"""The monitor command."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence

from shiftgauge._cli import compare, logs, tables
from shiftgauge._drift.timeline import history, judging, layout, periods, recording, strays
from shiftgauge._drift.timeline.history import Identity
from shiftgauge._drift.timeline.periods import Cutting
from shiftgauge._report import timeline_data, timeline_text
from shiftgauge._report.chronicle import Chronicle, Entry, listed


def run(given: argparse.Namespace) -> int:
    """Judge each period, show the timeline, and return the exit status for this run's periods."""
    how, limits = logs.cutting(given), compare.thresholds(given)
    _require_outputs(given)
    saved = tables.saved_reference(given)
    state = saved or tables.new_reference(given)
    identity, known = Identity(state, given.a if saved else None), None
    if given.history:
        with history.locked(given.history) as kept:  # It may refuse the run, before the work.
            kept.tie_to(identity, how)
            known = layout.extent(kept.parts)

    cut = periods.cut(logs.sources(given, given.files), how, known)
    results = judging.judged(
        state, cut, how, limits, given.seed, are_parts=bool(given.history), for_command=True
    )
    if given.history:
        parts = recording.parts_of(results, state, how, given.files, given.history)
        # The page is written under the lock, so that the last one written has every run.
        with history.locked(given.history) as kept:
            kept.tie_to(identity, how)
            so_far, entries, notes = recording.record(kept, parts, state, cut, how, limits)
            kept.save()
            chronicle = judging.chronicle(state, so_far, [*cut.notes, *notes])
            _write_page(given, chronicle)
    else:
        entries = [each.entry for each in results]
        chronicle = judging.chronicle(state, entries, cut.notes)
        _write_page(given, chronicle)

    shifted = any(entry.alarm for entry in entries)
    if not shifted:
        _require_judged(entries, how, chronicle.notes, may_fail=limits.gates)
        if limits.gates and cut.untimed_share > strays.MOST_UNTIMED:
            raise ValueError(
                f"not judged, with no {how.time_words}: {cut.untimed_share:.0%} of the rows"
            )
    if given.json:
        print(timeline_data.json_line(chronicle, shifted))
    else:
        print(timeline_text.summary(chronicle))
        if given.history:
            print(f"\n{timeline_text.of_run(entries)}")
    return int(limits.gates and shifted)


def _require_outputs(given: argparse.Namespace) -> None:
    for flag, path in (("--html", given.html), ("--history", given.history)):
        if path:
            tables.require_output(flag, path, [given.a, *given.files])
    if given.html and given.history:
        page, kept = map(os.path.realpath, (given.html, given.history))
        if page == kept:
            raise ValueError(f"--html {given.html} would overwrite the history")


def _write_page(given: argparse.Namespace, chronicle: Chronicle) -> None:
    if given.html:
        from shiftgauge._report import timeline_page  # It needs Jinja, which is slow to import.

        timeline_page.write(given.html, chronicle)


def _require_judged(
    entries: Sequence[Entry], how: Cutting, notes: Sequence[str], *, may_fail: bool
) -> None:
    """Refuse to pass a run in which nothing was judged, or a check that left a whole file unjudged.

    A calendar has quiet days, so its unjudged periods are only named.
    """
    unjudged = [str(entry.period) for entry in entries if not entry.is_judged]
    if len(unjudged) == len(entries) or (unjudged and may_fail and how.every is None):
        words = f"not judged, with too little to compare: {listed(unjudged)}"
        raise ValueError(f"{words}. {' '.join(notes)}" if notes else words)
