"""What a reference does: freeze a table, compare a batch with it, and calibrate on several."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shiftgauge._base.types import Seed
from shiftgauge._drift import calibration, comparison, context, segments, sizes, storage
from shiftgauge._drift.baseline import Baseline
from shiftgauge._drift.calibration import Key, Profile
from shiftgauge._drift.compared import Compared
from shiftgauge._drift.context import Narrowed
from shiftgauge._drift.faults import calibrating, volume
from shiftgauge._drift.faults.rules import surveyed
from shiftgauge._drift.model import Model
from shiftgauge._drift.preparing import prepared
from shiftgauge._drift.signals import joint
from shiftgauge._drift.signals.of_table import signals_of
from shiftgauge._drift.storage import State
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._learn.performance import logs
from shiftgauge._learn.performance.logs import Task
from shiftgauge._report.records import Finding
from shiftgauge._report.report import Report
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.units import units_of
from shiftgauge._tables import encoding
from shiftgauge._tables.pairing import Paired
from shiftgauge._tables.schema import Schema
from shiftgauge._tables.selection import Options, Selection
from shiftgauge._tables.table import Table


def usable(source: Selection) -> set[Hashable]:
    """Return the names of the columns that hold values and are not left out."""
    columns = source.columns.items()
    return {name for name, column in columns if not column.unfit and column.present()}


def of_table(
    table: Table, chosen: Options, kernel: Kernel | None, tasks: Sequence[Task] = ()
) -> State:
    """Return the state of a new reference, whose bandwidth is fitted to this table."""
    logged = Model.read(tasks, table) if tasks else None
    chosen = logged.options(chosen) if logged else chosen
    source = Schema.fit(table, chosen).source.kept()
    if table.size < 2:
        raise ValueError(f"a reference needs at least 2 rows, and {table.label} has 1")
    found = Schema(source, chosen).alone()
    context.require_usable(found, chosen.given)
    segments.require_usable(found, chosen.by)
    pairs = context.features(found.pairs, chosen.given)
    kernel = fitting.checked(kernel).resolve(encoding.encoded(pairs, frozen=True))
    source = dataclasses.replace(source, label=storage.LABEL)
    return State(source, chosen, kernel, sizes.prepared(pairs, kernel), model=logged)


class _Batch(NamedTuple):
    """Holds a table that has been paired with a reference, and made ready to test."""

    absent: list[Hashable]
    """The reference's usable columns that have no pair."""
    within: Narrowed
    mmd2: float
    """Its size, on the frozen scale."""


def aligned(state: State, table: Table) -> Table:
    """Return a batch with the reference's names, if it lacks names and perhaps the label."""
    if state.model and state.options.columns is None:
        return logs.aligned(state.model.task, state.source, table)
    return table


def _batch(state: State, found: Paired, *, is_calibrated: bool) -> _Batch:
    absent = sorted(usable(state.source) - {pair.name for pair in found.pairs}, key=str)
    within, mmd2 = prepared(found, is_calibrated=is_calibrated), 0.0
    if within.matched:
        mmd2 = sizes.of_matched(within.whole, within.matched, state.kernel)
    elif within.found.pairs:
        mmd2 = sizes.measured(within.whole, state.kernel, state.own_means)
    return _Batch(absent, within, mmd2)


def compared(state: State, table: Table, rng: Seed, *, is_whole: bool = True) -> Report:
    """Return the report for one batch, placed among the ordinary ones if there are any.

    Its number of rows is judged only if it `is_whole`, and so no part of a longer period.
    """
    table = aligned(state, table)
    found = state.schema.transform(table)
    odd_volume = volume.finding(table.size, state.volumes) if is_whole else None
    report = _reported(state, found, rng, odd_volume)
    if state.model:
        report = state.model.assessed(report, state.source, table, found.pairs, rng)
    paired = partial(state.schema.transform, table)
    way_back = Compared(state.source, lambda: table, paired, partial(_reported, state))
    return dataclasses.replace(report, _compared=way_back)


def _reported(
    state: State, found: Paired, rng: Seed = 0, odd_volume: Finding | None = None
) -> Report:
    batch, ordinary = _batch(state, found, is_calibrated=bool(state.past)), state.ordinary()
    baseline = Baseline(
        mmd2=batch.mmd2,
        unpaired=batch.absent,
        past=ordinary.past,
        profiles=ordinary.profiles,
        record=state.faults.record,
        fault_rate=state.faults.fault_rate,
        volume=odd_volume,
    )
    return comparison.report(batch.within, rng, baseline)


def calibrated(
    state: State, tables: Iterable[Table], volumes: Sequence[int] | None = None
) -> State:
    """Return the state with these tables as its ordinary batches.

    `volumes` are the rows of all the ordinary periods. By default they are those of the tables.
    """
    past, profiles, surveys, labels, rows, misses = [], [], [], [], [], []
    for table in tables:
        if table.size < 2:
            raise ValueError(f"a batch needs at least 2 rows, and {table.label} has 1")
        table = aligned(state, table)
        found = state.schema.transform(table)
        absent, within, mmd2 = _batch(state, found, is_calibrated=True)
        if absent:
            raise ValueError(
                f"{table.label} has no usable column {absent[0]!r}, as the reference has"
            )
        if not within.found.pairs:
            raise ValueError(f"{table.label} has too few rows that match the reference's strata")
        past.append(mmd2)
        profiles.append(_profile(within, mmd2))
        surveys.append(surveyed(within, calibrated=True))
        rows.append(table.size)
        labels.append(table.label)
        misses.append(state.model.missed(state.source, table, found.pairs) if state.model else [])
    if not past:
        raise ValueError("past_batches is empty")
    volumes = tuple(rows if volumes is None else volumes)
    faults = calibrating.calibrated(surveys, labels, volumes, rows)
    kept = [
        miss for place, own in enumerate(misses) if place not in faults.set_aside for miss in own
    ]
    return state._replace(
        model=state.model and state.model.with_misses(kept),
        past=tuple(past),
        profiles=tuple(profiles),
        faults=faults,
        volumes=volumes,
        span=None,
        origin=None,
    )


def _profile(within: Narrowed, mmd2: float) -> Profile:
    """Return how an ordinary batch departs. That takes the observed split, and no resample."""
    pairs = within.found.pairs
    m, n = map(int, pairs[0].counts.sum(axis=1))
    units, rng = units_of(m, n), np.random.default_rng(0)
    signals = signals_of(pairs, units, permutation.draw(units, 1, rng, warns=False), rng)
    profile = calibration.profile([*signals, *segments.signals(within, 1, rng)], n)
    if mmd2 > 0:
        profile.departures[Key("size", None)] = joint.size_departure(mmd2)
    return profile
