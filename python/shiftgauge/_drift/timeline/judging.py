"""Each period against the reference, and ordinary periods as its calibration."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

import numpy as np

from shiftgauge._base import threads
from shiftgauge._base.types import Seed
from shiftgauge._drift import frozen
from shiftgauge._drift.compared import broken_rules
from shiftgauge._drift.faults import volume
from shiftgauge._drift.storage import State
from shiftgauge._drift.timeline import closing, periods
from shiftgauge._drift.timeline.labels import Keying, Scored
from shiftgauge._drift.timeline.periods import Batch, Cut, Cutting, Source
from shiftgauge._drift.timeline.spans import Span
from shiftgauge._engine import generator
from shiftgauge._report import verdict
from shiftgauge._report.periods import Entry, Period, counted, listed
from shiftgauge._report.records import Finding, fact
from shiftgauge._report.verdict import Thresholds
from shiftgauge._tables import selection
from shiftgauge._tables.column import MISSING_CODE, Column
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.interpreter import Interpreter
from shiftgauge._tables.names import matches
from shiftgauge._tables.table import Table

_STATEFUL = np.random.Generator, np.random.BitGenerator, np.random.RandomState


def judged(
    state: State,
    cut: Cut,
    how: Cutting,
    limits: Thresholds,
    keying: Keying | None,
    rng: Seed,
    *,
    are_parts: bool,
) -> Iterator[tuple[Batch, Entry]]:
    """Yield each period with its verdict, from the report that `Reference.compare` would give.

    If the periods of the calendar `are_parts` of a history's, their volume is left to that.
    An error in one period is its finding. One that lets no period be compared is raised at the end.
    """
    state = without_time(state, how.time)
    ordinary = ordinary_volumes(state, how)
    closed = range(0) if are_parts else closing.closed(cut.tallies, ordinary)

    def tasks() -> Iterator[Callable[[], _Outcome]]:
        for place, batch in enumerate(cut.batches):
            facts = list(batch.findings)
            is_whole = how.every is None or place in closed
            if is_whole and (odd_volume := volume.finding(batch.period.n_rows, ordinary)):
                facts.append(odd_volume)
            # A generator that periods shared would give each what the others happened to leave.
            seed = int(generator(rng).integers(2**63)) if isinstance(rng, _STATEFUL) else rng
            yield partial(_outcome, state, batch, facts, how.time, limits, keying, seed)

    first_error, any_compared = None, False
    for batch, entry, error, is_compared in threads.in_order(tasks()):
        first_error, any_compared = first_error or error, any_compared or is_compared
        yield batch, entry
    if first_error and not any_compared:
        raise first_error


class _Outcome(NamedTuple):
    batch: Batch
    entry: Entry
    error: ValueError | None = None
    is_compared: bool = False


def _outcome(
    state: State,
    batch: Batch,
    facts: list[Finding],
    time: Sequence[Hashable],
    limits: Thresholds,
    keying: Keying | None,
    rng: Seed,
) -> _Outcome:
    """Judge one period, of which these facts are already known."""
    period, keys = batch.period, keying.columns if keying and state.model else ()
    if batch.table:  # A rule holds also for a period that is too small to compare.
        ruled = frozen.aligned(state, batch.with_unplaced or batch.table)
        facts += broken_rules(limits.policy, state.source, ruled)
        for name in keys:
            selection.position("on", name, batch.table)
    try:
        table, of_groups = _comparable(state, batch)
        facts += of_groups
        rows = table and _without_extra(state, table, [*time, *keys])
        report = frozen.compared(state, rows, rng, is_whole=False) if rows else None
    except ValueError as error:
        words = error._for_both() if isinstance(error, TableError) else error
        unread = fact("type", None, f"the rows could not be compared: {words}", fails=True)
        # Whatever kinds were asked for, none of them is ruled out.
        wider = limits._replace(fail_on=(*limits.fail_on, "type"))
        return _Outcome(batch, with_facts(Entry.unjudged(period), [unread, *facts], wider), error)
    if not report:
        return _Outcome(batch, with_facts(Entry.unjudged(period), facts, limits))
    # The policy's columns and rules have been checked, on the table with its times and keys.
    checked = dataclasses.replace(report._compared, is_checked=True)
    report = dataclasses.replace(report._with_facts(facts), _compared=checked)
    watch = scored = None
    if report.performance and state.model and table and rows:
        watch = state.model.watch(limits.alpha)
        if keying or report.performance.n_labeled:
            log = state.model.log_of(state.source, frozen.aligned(state, rows))
            watch = watch and watch._replace(max_drop=limits.max_drop).with_labels(log)
            scored = keying and Scored(state.model.task, keying.keys(table), log)
    own = _as_of(period, limits)._replace(adds_labels=bool(watch and watch.trials))
    entry = report._judged(own)._entry(period)
    if entry.performance:
        entry = dataclasses.replace(entry, watch=watch, _scored=scored)
    return _Outcome(batch, entry, is_compared=True)


def _as_of(period: Period, limits: Thresholds) -> Thresholds:
    """Return the limits with the policy as it stood on the period's first day, if that is known."""
    start = period.start
    return limits._replace(day=start.date()) if isinstance(start, datetime) else limits


def ordinary_volumes(state: State, how: Cutting) -> tuple[int, ...]:
    """Return the rows of the ordinary periods, unless they are of another length than these."""
    is_alike = how.every is None or state.span in (None, str(how.every))
    return state.volumes if is_alike else ()


def with_facts(found: Entry, facts: Sequence[Finding], limits: Thresholds) -> Entry:
    """Return the entry with findings that need no comparison. They fail as the limits say."""
    return found.with_findings(verdict.listed(facts, math.inf, _as_of(found.period, limits)))


def without_time(state: State, time: Sequence[Hashable]) -> State:
    """Return the state with the columns of times left out, since they differ in every period."""
    source, unread = state.source, {}
    for name in matches(time, source.names).values():
        if name in (state.options.group_by, *state.options.given):
            continue
        if state.past and not source.columns[name].unfit:
            raise TableError(
                f"the reference was calibrated with {name!r} among its columns, and that differs "
                "in every period; make it anew with ",
                Option("ignore", name),
            )
        unread[name] = Column.unread(name, source.size, selection.IGNORED)
    return state._replace(source=dataclasses.replace(source, columns=source.columns | unread))


def _comparable(state: State, batch: Batch) -> tuple[Table | None, list[Finding]]:
    """Return the rows of a period that a test can take, and a finding on any that have no group.

    The table is None if it lacks the two rows, runs or groups of a test.
    """
    table, options = batch.table, state.options
    run_length = options.run_length if isinstance(options.run_length, int) else 1
    if table is None or table.size < 2 * run_length:
        return None, []
    facts = []
    if (name := options.group_by) is not None:
        place = selection.position("group_by", name, table)
        groups = Interpreter(table).column(place, as_categories=True).codes
        is_lost = groups == MISSING_CODE
        if is_lost.any():
            lost, first = counted(int(is_lost.sum()), "row"), table.place(int(is_lost.argmax()))
            words = (
                f"{name} is missing in {lost}, which could not be compared; the first is {first}"
            )
            facts.append(fact("missing", name, words, fails=True, target_share=is_lost.mean()))
        if len(np.unique(groups[~is_lost])) < 2:
            return None, facts
        table = table.take(np.flatnonzero(~is_lost)) if facts else table
    return table, facts


def _without_extra(state: State, table: Table, names: Sequence[Hashable]) -> Table:
    """Return the table without those of its times and keys that the reference has never had."""
    known = matches(names, [*state.source.names, state.options.group_by])
    extra = matches([name for name in names if name not in known], table.names)
    return table.without(list(extra.values()))


def calibrated(state: State, sources: Iterable[Source], how: Cutting) -> tuple[State, list[str]]:
    """Calibrate on a log's periods. Return the new state, and what its user should know.

    Short ones are noisy, and would make a shift look ordinary, so only their rows are counted.
    """
    state = without_time(state._replace(past=()), how.time)
    cut = periods.cut(sources, how)
    batches, notes = list(cut.batches), list(cut.notes)
    sizes = [batch.period.n_rows for batch in batches]
    usual_size = np.median([size for size in sizes if size] or [0])
    tables, short = [], []
    for batch in batches:
        table, facts = _comparable(state, batch)
        notes += [f"In {batch.period}, {each}." for each in (*batch.findings, *facts)]
        if table is None or 2 * table.size < usual_size:
            short.append(str(batch.period))
        else:
            tables.append(_without_extra(state, table, how.time))
    if not tables:
        raise ValueError("no period has rows enough to calibrate on; take longer periods")
    if short:
        notes.append(f"Too short to calibrate on: {listed(short)}.")
    if not isinstance(how.every, Span):
        return frozen.calibrated(state, tables, volumes=()), notes
    closed = closing.closed(cut.tallies, sizes)
    volumes = [
        size for place, size in enumerate(sizes) if place in closed or size >= 0.9 * usual_size
    ]
    return frozen.calibrated(state, tables, volumes)._replace(span=str(how.every)), notes
