"""What a run does to its history, and how periods are set aside."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from shiftgauge._base.files import Location
from shiftgauge._drift.faults import volume
from shiftgauge._drift.storage import State
from shiftgauge._drift.timeline import fingerprints, judging, merging
from shiftgauge._drift.timeline.fingerprints import Hashes
from shiftgauge._drift.timeline.history import History, locked
from shiftgauge._drift.timeline.layout import Volume
from shiftgauge._drift.timeline.merging import New, Part
from shiftgauge._drift.timeline.periods import Batch, Cut, Cutting, Source
from shiftgauge._drift.timeline.spans import Span
from shiftgauge._report.periods import Entry, listed
from shiftgauge._report.verdict import Thresholds
from shiftgauge._tables import roles
from shiftgauge._tables.names import matches


def parts_of(
    results: Iterable[tuple[Batch, Entry]],
    state: State,
    how: Cutting,
    log: Sequence[Source],
    history: str,
) -> list[New]:
    """Return a run's results as the parts of a history. A table with no file goes by its key."""
    files = tuple(_from_history(history, own.label) if own.is_file else own.label for own in log)
    paths = tuple(file for file, own in zip(files, log, strict=True) if own.is_file)
    found = [(entry, _hashes(batch, state, how)) for batch, entry in results]

    def part(key: str, entries: Sequence[Entry], hashes: Hashes | None) -> New:
        failing = {name for entry in entries for name in entry.failing_columns()}
        instants = hashes and hashes.instants
        own = Part(
            key=key,
            entries=tuple(entries),
            files=(key,) if how.every is None else paths,
            extent=None if instants is None else (int(instants[0]), int(instants[-1])),
            fingerprint=hashes and fingerprints.of(hashes, failing),
        )
        return New(own, hashes)

    if how.every is None:
        return [part(key, [entry], own) for key, (entry, own) in zip(files, found, strict=True)]
    if isinstance(how.every, Span):
        return [part(entry.period.label, [entry], own) for entry, own in found if own]
    entries = [entry.labelled(f"{log[0].label}, {entry.period.label}") for entry, _ in found]
    return [part(files[0], entries, fingerprints.stacked([own for _, own in found if own]))]


def _from_history(history: str, path: str) -> str:
    """Return a file's path from the history's folder, which outlasts a move of them both."""
    path = os.path.realpath(path)
    with contextlib.suppress(ValueError):  # Windows has no path from one drive to another.
        path = os.path.relpath(path, os.path.dirname(os.path.realpath(history)))
    return path.replace(os.sep, "/")


def _hashes(batch: Batch, state: State, how: Cutting) -> Hashes | None:
    """Return the hashes of a period's cells, but for those that a second export may change.

    Those are in columns that are left out, such as a row's number or a late label. A timestamp is
    kept if the rows have no other time, since it tells one night's snapshot from the next.
    """
    if batch.table is None:
        return None
    table, columns = batch.table, state.source.columns
    telling = (None, roles.TIMESTAMP) if batch.instants is None else (None,)
    names = {own: name for name, own in matches(columns, table.names).items()}
    times = () if batch.instants is None else matches(how.time, table.names).values()
    arrays = {
        str(names.get(own, own)): array
        for own, array in zip(table.names, table.arrays, strict=True)
        if own not in times and (own not in names or columns[names[own]].unfit in telling)
    }
    return fingerprints.hashes(arrays, table.size, batch.instants)


def record(
    history: History, run: Sequence[New], state: State, cut: Cut, how: Cutting, limits: Thresholds
) -> tuple[list[Entry], list[str]]:
    """Add a run to the history. Return the periods that it answers for, and notes.

    It answers too for the volume of each period that it closes.
    """
    number, before = history.tie_to(state, how), history.calendar()
    history.zone = getattr(cut.zone, "key", None)
    run = [new._replace(part=_judged_by(new.part, number)) for new in run]
    history.parts, added, notes = merging.merged(history.parts, run, how)
    of_run = [entry for part in added for entry in part.shown()]
    calendar = history.calendar()
    if not before or not calendar:
        return of_run, notes

    ordinary = judging.ordinary_volumes(state, how)
    settled = {(period.label, period.n_rows) for period in before.closed(ordinary)}
    in_run = {tally.period.label for tally in cut.tallies}
    for period in calendar.closed(ordinary):
        is_due = period.label in in_run or (period.label, period.n_rows) not in settled
        if is_due and (odd := volume.finding(period.n_rows, ordinary)):
            entry = judging.with_facts(Entry.unjudged(period), [odd], limits)
            history.volumes += tuple(Volume(period, finding) for finding in entry.findings)
            if entry.alarm:
                of_run.append(entry)
    return of_run, notes


def _judged_by(part: Part, reference: int) -> Part:
    entries = (dataclasses.replace(entry, reference=reference) for entry in part.entries)
    return dataclasses.replace(part, entries=tuple(entries))


def forget(history: Location, periods: str | Iterable[str]) -> list[str]:
    """Set periods of a history aside, such as a holiday or an alarm that has been dealt with.

    Later timelines leave them out, and name them in a note. Their results stay in the file. If a
    label is unknown, nothing changes. It returns the label of each part that it set aside.

    Parameters
    ----------
    history : path
        The file that `Reference.monitor` keeps.
    periods : str or list of str
        Labels as the timeline shows them. ``"2024-03-04"`` means all the parts of that period, and
        ``"2024-03-04, part 1"`` the first alone.
    """
    os.stat(history)  # A mistyped name should leave no lock behind.
    with locked(os.fspath(history)) as kept:
        labels = [periods] if isinstance(periods, str) else periods
        found = [each for label in labels for each in _set_aside(kept, str(label))]
        kept.save()
    return found


def _set_aside(history: History, label: str) -> list[str]:
    """Set aside the periods or the part with this label, and return the label of each."""
    parts, found = [], []
    for part in history.parts:
        named = [entry for entry in part.entries if _is_named(part, entry, label)]
        if part.status != "current" or not named:
            parts.append(part)
            continue
        gone = dataclasses.replace(part, entries=tuple(named), status="forgotten")
        if rest := tuple(entry for entry in part.entries if not _is_named(part, entry, label)):
            parts.append(dataclasses.replace(part, entries=rest))
            gone = dataclasses.replace(gone, fingerprint=None)
        parts.append(gone)
        found += [str(entry.period) for entry in gone.shown()]
    empty = [own for own, _ in history.volumes if own.label == label and not own.n_rows]
    if empty and not any(part.key == label for part in parts):
        parts.append(Part(key=label, entries=(Entry.unjudged(empty[0]),), status="forgotten"))
        found.append(label)
    is_known = any(_is_named(part, entry, label) for part in parts for entry in part.entries)
    if not is_known:
        current = [each for part in parts if part.status == "current" for each in part.shown()]
        latest = listed([repr(entry.period.label) for entry in reversed(current)], 3)
        raise ValueError(f"{history.path} has no period {label!r}; it has {latest or 'none'}")
    history.parts = tuple(parts)
    return found


def _is_named(part: Part, entry: Entry, label: str) -> bool:
    """Return whether a label names the entry, its part or its file. Its times may be left off."""
    own = entry.period.label
    names = {part.key, own}
    if not isinstance(entry.period.start, datetime):
        names.add(re.sub(r"(?<=\d) \(.* to .*\)$", "", own))
    return label in names or label in {f"{name}, part {part.number}" for name in names}
