"""A table that many batches are compared with."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import timedelta, tzinfo
from typing import Any, NamedTuple

import numpy as np

import shiftgauge
from shiftgauge._base import files
from shiftgauge._base.result import Exported
from shiftgauge._base.types import Data, Seed
from shiftgauge._drift import calibration, comparison, context, model, sizes, storage
from shiftgauge._drift.baseline import Baseline
from shiftgauge._drift.calibration import Key, Profile
from shiftgauge._drift.comparison import Names
from shiftgauge._drift.context import Narrowed
from shiftgauge._drift.faults import calibrating, volume
from shiftgauge._drift.faults.rules import surveyed
from shiftgauge._drift.model import Model
from shiftgauge._drift.signals import joint
from shiftgauge._drift.storage import State
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._learn.performance import logs
from shiftgauge._learn.performance.logs import Task
from shiftgauge._report import verdict
from shiftgauge._report.report import Report
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.serial import RunLength
from shiftgauge._stats.units import units_of
from shiftgauge._tables import encoding, pairing, selection
from shiftgauge._tables.door import as_table
from shiftgauge._tables.pairing import Pair, Paired
from shiftgauge._tables.selection import Options, Selection
from shiftgauge._tables.table import Table


class Reference(Exported):
    """A source table with its encoding and bandwidth frozen, so that sizes compare across batches.

    It holds a copy of the compared columns, and nothing readable of the others. The p-values of its
    reports equal those of `compare`, unless a batch shares the values of a column that it left out.

    Parameters
    ----------
    x, columns, ignore, categorical, embeddings, exact_labels, group_by, run_length, given
        As in `compare`.
    kernel : Kernel, optional
        For the sizes, on the encoded rows. By default `Gaussian` at their median distance.
    prediction, label, metric, threshold : optional
        As in `estimate_performance`, whose result each report then has as ``performance``. The
        metric is ``"accuracy"`` by default. The label is not compared, so a batch may lack it.

    Examples
    --------
    >>> reference = sg.Reference({"load": [0.5, 1.5, 2.5] * 20})
    >>> reference.compare({"load": [1.5, 2.5, 3.5] * 10}).shifted()
    True
    """

    _state: State

    def __init__(
        self,
        x: Data,
        *,
        columns: Names = None,
        ignore: Names = None,
        categorical: Names = None,
        embeddings: Names = None,
        exact_labels: bool = False,
        group_by: Hashable | None = None,
        run_length: RunLength = "auto",
        given: Names = None,
        kernel: Kernel | None = None,
        prediction: Hashable | Mapping[Any, Hashable] | None = None,
        label: Hashable | None = None,
        metric: str | None = None,
        threshold: float = 0.5,
    ) -> None:
        chosen = selection.options(
            columns, ignore, categorical, group_by, run_length, embeddings, exact_labels, given
        )
        task = model.asked(prediction, label, metric, threshold)
        self._state = frozen(as_table("x", x), chosen, kernel, task)

    @property
    def kernel(self) -> Kernel:
        """The kernel that sizes are measured with. Its bandwidth is fixed."""
        return self._state.kernel

    def compare(self, y: Data, *, rng: Seed = 0) -> Report:
        """Run `compare` with this batch as the target. Its ``mmd2`` is on the frozen scale."""
        return compared(self._state, as_table("y", y), rng)

    def monitor(
        self,
        table: Data,
        *,
        time: Hashable | list[Hashable] | None = None,
        every: str | int | timedelta | None = None,
        time_zone: str | tzinfo | None = None,
        date_order: str | None = None,
        time_format: str | None = None,
        alpha: float = 0.05,
        min_shift: float | None = None,
        fail_on: str | Iterable[str] | None = None,
        rng: Seed = 0,
    ) -> shiftgauge.Timeline:
        """Cut a log into periods, `compare` each, and gather the alarms into episodes.

        Parameters
        ----------
        table : table, or list or dict of tables
            The log, in any order if it has times. Without `every`, each table is one period.
        time : optional
            The column of timestamps, dates as text, or Unix times; or a list of a column of dates
            and one of times of day. It is not compared.
        every : str, int or timedelta, optional
            A span of the calendar, such as ``"6h"``, ``"1d"``, ``"1w"`` or ``"1mo"``, or a number
            of rows. Weeks start on Monday.
        time_zone : str or tzinfo, optional
            Whose calendar the periods follow, such as ``"Europe/Paris"``. By default it is the
            times' own. Times that have no zone are taken as they are written.
        date_order : {"dmy", "mdy", "ymd"}, optional
            For dates such as 05/03/2024, where the log itself does not settle it.
        time_format : str, optional
            As for `datetime.strptime`, where a message asks. Several columns are joined by spaces.
        alpha, min_shift, fail_on
            What makes an alarm, as in `Report.shifted`.

        Examples
        --------
        >>> log = {"load": [0.5, 1.5, 2.5] * 20 + [2.5, 3.5, 4.5] * 20}
        >>> timeline = sg.Reference({"load": [0.5, 1.5, 2.5] * 20}).monitor(log, every=30)
        >>> timeline.alarms, timeline.episodes[0].start
        ((False, False, True, True), 2)
        """
        from shiftgauge._drift.timeline import (
            periods,
            result,  # They build on this module.
        )

        how = periods.cutting(time, every, time_zone, date_order, time_format)
        limits = verdict.thresholds(alpha, min_shift, fail_on)
        return result.monitored(self._state, table, how, limits, rng)

    def calibrate(
        self,
        past_batches: Data,
        *,
        time: Hashable | list[Hashable] | None = None,
        every: str | int | timedelta | None = None,
        time_zone: str | tzinfo | None = None,
        date_order: str | None = None,
        time_format: str | None = None,
    ) -> Reference:
        """Learn how far ordinary batches are from the reference, in place of any earlier ones.

        With many rows every real batch differs significantly. A finding then fails only if it is
        also out of the ordinary for its own column and kind. The batches should be about as large
        as those to come, and no part of the reference. With B of them the chance of a false alarm
        is the greater of alpha and 1 / (B + 1), so 19 are needed for 5%.

        A gross fault is judged against its own column's record alone, and so is the number of rows.
        A lone batch that is a fault against the others is set aside, with a warning that names it.

        With `every`, the batches are the periods of a log, which is cut as in `monitor`. Those
        with under half the usual rows set no bar, but they and the empty ones are precedents for
        ``"volume"``.
        """
        if any(option is not None for option in (time, every, time_zone, date_order, time_format)):
            from shiftgauge._drift.timeline import judging, periods

            how = periods.cutting(time, every, time_zone, date_order, time_format)
            log = periods.sources("past_batches", past_batches, time)
            self._state = judging.calibrated(self._state, log, how).state
            return self
        one_table = hasattr(past_batches, "shape") and len(past_batches.shape) < 3
        if one_table or isinstance(past_batches, str) or not isinstance(past_batches, Iterable):
            raise TypeError(
                f"past_batches must be a list of tables, not a {type(past_batches).__name__}"
            )
        named = (
            past_batches.items() if isinstance(past_batches, Mapping) else enumerate(past_batches)
        )
        tables = (as_table(f"past_batches[{key!r}]", batch) for key, batch in named)
        self._state = calibrated(self._state, tables)
        return self

    def save(self, path: files.Location) -> None:
        """Write it to one file, which later releases will open. A failure keeps the old one."""
        storage.save(path, self._state)

    @classmethod
    def load(cls, path: files.Location) -> Reference:
        """Read what `save` wrote. The file holds no pickle, and nothing in it is run."""
        reference = cls.__new__(cls)
        reference._state = storage.load(path)
        return reference

    def __getstate__(self) -> Any:
        return storage.packed(self._state)  # These are plain values, as in a saved file.

    def __setstate__(self, state: Any) -> None:
        self._state = storage.unpacked(*state)

    def __repr__(self) -> str:
        source, past = self._state.source, self._state.past
        contents = f"{source.size:,} rows and {len(_usable(source))} columns"
        if past:
            contents += f", calibrated on {len(past)} batches"
        return f"<Reference of {contents}>"


class _Batch(NamedTuple):
    """Holds a table that has been read and paired with a reference."""

    table: Table
    target: Selection
    found: Paired
    absent: list[Hashable]
    """The reference's usable columns that have no pair."""


def _usable(source: Selection) -> set[Hashable]:
    """Return the names of the columns that hold values and are not left out."""
    columns = source.columns.items()
    return {name for name, column in columns if not column.unfit and column.present()}


def frozen(table: Table, chosen: Options, kernel: Kernel | None, task: Task | None = None) -> State:
    """Return the state of a new reference, whose bandwidth is fitted to this table."""
    logged = Model.read(task, table) if task else None
    chosen = logged.options(chosen) if logged else chosen
    source = selection.select(table, chosen).kept()
    selection.require_known(chosen, [table])
    if table.size < 2:
        raise ValueError(f"a reference needs at least 2 rows, and {table.label} has 1")
    # The encoding takes pairs, so the table is paired with a batch that has no rows.
    no_rows = source.take("its batches", np.arange(0))
    found = pairing.pair_up(source, no_rows)
    context.require_usable(found, chosen.given)
    pairs = context.features(found.pairs, chosen.given)
    kernel = fitting.checked(kernel).resolve(encoding.encoded(pairs, frozen=True))
    source = dataclasses.replace(source, label=storage.LABEL)
    return State(source, chosen, kernel, sizes.prepared(pairs, kernel), model=logged)


def _batch(state: State, table: Table) -> _Batch:
    """Read those of the table's columns that the reference compares, and pair them with it."""
    source = state.source
    if state.model and state.options.columns is None:
        table = logs.aligned(state.model.task, source, table)
    target = selection.select_like(source, table, state.options)
    found = pairing.pair_up(source, target, may_find_none=True)
    absent = _usable(source) - {pair.name for pair in found.pairs}
    return _Batch(table, target, found, sorted(absent, key=str))


def _measured(state: State, batch: _Batch) -> tuple[Narrowed, float]:
    """Return the rows that are tested, and their size on the frozen scale."""
    units = comparison.units_between(state.source, batch.target, state.options.run_length)
    within = context.narrowed(state.source, batch.target, batch.found, units, of_reference=True)
    if not within.found.pairs:
        return within, 0.0
    if within.matched:
        return within, sizes.of_matched(within.whole, within.matched, state.kernel)
    return within, sizes.measured(within.whole, state.kernel, state.own_means)


def compared(state: State, table: Table, rng: Seed, *, is_whole: bool = True) -> Report:
    """Return the report for one batch, placed among the ordinary ones if there are any.

    Its number of rows is judged only if it `is_whole`, and so no part of a longer period.
    """
    batch, ordinary = _batch(state, table), state.ordinary()
    run_length = state.options.run_length
    baseline = Baseline(
        mmd2=_measured(state, batch)[1],
        unpaired=batch.absent,
        past=ordinary.past,
        profiles=ordinary.profiles,
        record=state.faults.record,
        fault_rate=state.faults.fault_rate,
        volume=volume.finding(table.size, state.volumes) if is_whole else None,
    )
    report = comparison.report(state.source, batch.target, batch.found, run_length, rng, baseline)
    if state.model:
        return state.model.assessed(report, state.source, batch.table, batch.found.pairs, rng)
    return report


def calibrated(
    state: State, tables: Iterable[Table], volumes: Sequence[int] | None = None
) -> State:
    """Return the state with these tables as its ordinary batches.

    `volumes` are the rows of all the ordinary periods. By default they are those of the tables.
    """
    past, profiles, surveys, labels, rows = [], [], [], [], []
    for table in tables:
        if table.size < 2:
            raise ValueError(f"a batch needs at least 2 rows, and {table.label} has 1")
        batch = _batch(state, table)
        if batch.absent:
            raise ValueError(
                f"{table.label} has no usable column {batch.absent[0]!r}, as the reference has"
            )
        within, mmd2 = _measured(state, batch)
        if not within.found.pairs:
            raise ValueError(f"{table.label} has too few rows that match the reference's strata")
        past.append(mmd2)
        profiles.append(_profile(within.found.pairs, mmd2))
        surveys.append(surveyed(within, calibrated=True))
        rows.append(table.size)
        labels.append(table.label)
    if not past:
        raise ValueError("past_batches is empty")
    volumes = tuple(rows if volumes is None else volumes)
    faults = calibrating.calibrated(surveys, labels, volumes, rows)
    return state._replace(
        past=tuple(past), profiles=tuple(profiles), faults=faults, volumes=volumes, span=None
    )


def _profile(pairs: list[Pair], mmd2: float) -> Profile:
    """Return how an ordinary batch departs. That takes the observed split, and no resample."""
    m, n = map(int, pairs[0].counts.sum(axis=1))
    units, rng = units_of(m, n), np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # No p-value is taken, so none can lack splits.
        splits = permutation.draw(units, 1, rng)
    profile = calibration.profile(comparison.signals_of(pairs, units, splits, rng), n)
    if mmd2 > 0:
        profile.departures[Key("size", None)] = joint.size_departure(mmd2)
    return profile
