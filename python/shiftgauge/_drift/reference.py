"""A table that many batches are compared with."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import timedelta, tzinfo
from typing import Any

from shiftgauge._base import files
from shiftgauge._base.result import Exported, printable
from shiftgauge._base.types import Data, Seed
from shiftgauge._drift import frozen, model, storage
from shiftgauge._drift.storage import State
from shiftgauge._drift.timeline import judging, periods, run
from shiftgauge._drift.timeline.timeline import Timeline
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._report import text, verdict
from shiftgauge._report.policy import PolicyLike
from shiftgauge._report.report import Report
from shiftgauge._stats.serial import RunLength
from shiftgauge._tables import selection
from shiftgauge._tables.door import as_table
from shiftgauge._tables.selection import Names


class Reference(Exported):
    """A source table with its encoding and bandwidth frozen, so that sizes compare across batches.

    It holds a copy of the compared columns, and nothing readable of the others. The p-values of its
    reports equal those of `compare`, unless a batch shares the values of a column that it left out.

    Parameters
    ----------
    x, columns, ignore, categorical, embeddings, exact_labels, group_by, run_length, given, by
        As in `compare`.
    kernel : Kernel, optional
        For the sizes, on the encoded rows. By default `Gaussian` at their median distance.
    prediction, label, metric, threshold : optional
        As in `estimate_performance`, whose result each report then has as ``performance``. The
        metric is ``"accuracy"`` by default. Of a list of metrics, the first is the one that
        `max_drop` limits, and the rest are in ``other_metrics``. The label is not compared, so a
        batch may lack it.

    Examples
    --------
    >>> reference = sg.Reference({"load": [0.5, 1.5, 2.5] * 20})
    >>> reference.compare({"load": [1.5, 2.5, 3.5] * 10}).shifted()
    True
    """

    _state: State
    _notes: Sequence[str] = ()
    """What the last calibration found worth saying. It is not stored."""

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
        by: Names = None,
        kernel: Kernel | None = None,
        prediction: Hashable | Mapping[Any, Hashable] | None = None,
        label: Hashable | None = None,
        metric: str | Sequence[str] | None = None,
        threshold: float = 0.5,
    ) -> None:
        chosen = selection.options(
            columns, ignore, categorical, group_by, run_length, embeddings, exact_labels, given, by
        )
        tasks = model.asked(prediction, label, metric, threshold)
        self._state = frozen.of_table(as_table("x", x), chosen, kernel, tasks)

    @property
    def kernel(self) -> Kernel:
        """The kernel that sizes are measured with. Its bandwidth is fixed."""
        return self._state.kernel

    @property
    def metric(self) -> str | None:
        """The first metric that its reports estimate, or None if it knows of no model."""
        return self._state.model.task.metric if self._state.model else None

    def compare(self, y: Data, *, rng: Seed = 0) -> Report:
        """Run `compare` with this batch as the target. Its ``mmd2`` is on the frozen scale."""
        return frozen.compared(self._state, as_table("y", y), rng)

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
        max_drop: float | None = None,
        policy: PolicyLike = None,
        history: files.Location | None = None,
        labels: Data = None,
        on: Hashable | list[Hashable] | None = None,
        rng: Seed = 0,
    ) -> Timeline:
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
        alpha, min_shift, fail_on, max_drop, policy
            What makes an alarm, as in `Report.verdict`. A policy's dates go by each period's.
        history : path, optional
            A file that keeps these periods, and whose earlier ones join the timeline. Without
            `every`, a period is known by its file, or by its key in a dict. It may go on under a
            new reference.
        labels : table or list of tables, optional
            Labels for rows of this run or of earlier ones. They fill in the realised metric, and
            change no verdict. With a history, `table` may then be an empty list.
        on : optional
            The column, or the list of columns, by which labels find their rows. Give it from the
            first run, since a history keeps a hash of each row's key only then.

        Examples
        --------
        >>> log = {"load": [0.5, 1.5, 2.5] * 20 + [2.5, 3.5, 4.5] * 20}
        >>> timeline = sg.Reference({"load": [0.5, 1.5, 2.5] * 20}).monitor(log, every=30)
        >>> timeline.alarms, timeline.episodes[0].start
        ((False, False, True, True), 2)
        """
        how = periods.cutting(time, every, time_zone, date_order, time_format)
        limits = verdict.thresholds(alpha, min_shift, fail_on, max_drop, policy)
        log = list(periods.sources("table", table, [*how.time, *periods.column_names("on", on)]))
        path = None if history is None else os.fspath(history)
        late = None if labels is None else list(periods.sources("labels", labels, on))
        job = run.Job(log, how, limits, path, late, periods.column_names("on", on), rng)
        return run.monitored(self._state, job)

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
            how = periods.cutting(time, every, time_zone, date_order, time_format)
            log = periods.sources("past_batches", past_batches, time)
            self._state, self._notes = judging.calibrated(self._state, log, how)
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
        self._state, self._notes = frozen.calibrated(self._state, tables), ()
        return self

    def save(self, path: files.Location) -> None:
        """Write it to one file, which later releases will open. A failure keeps the old one."""
        storage.FORMAT.write(path, *storage.packed(self._state))

    @classmethod
    def load(cls, path: files.Location) -> Reference:
        """Read what `save` wrote. The file holds no pickle, and nothing in it is run."""
        reference = cls.__new__(cls)
        with storage.FORMAT.read(path) as stored:
            reference._state = storage.unpacked(*stored)._replace(origin=os.path.abspath(path))
        return reference

    @staticmethod
    def is_saved_in(path: files.Location) -> bool:
        """Return whether the file is one that `save` wrote, and so no table."""
        return os.path.isfile(path) and storage.FORMAT.begins(path)

    def summary(self) -> str:
        """Return its rows and columns, those that it leaves out, and remarks on its calibration."""
        source, past = self._state.source, self._state.past
        unfit = {name: column.unfit for name, column in source.columns.items() if column.unfit}
        contents = f"{source.size:,} rows, {source.width - len(unfit):,} columns"
        lines = [f"{contents}, calibrated on {len(past)} batches." if past else f"{contents}."]
        lines += [text.left_out(unfit)] if unfit else []
        return "\n".join([*lines, *map(printable, self._notes)])

    def __getstate__(self) -> Any:
        return storage.packed(self._state)  # These are plain values, as in a saved file.

    def __setstate__(self, state: Any) -> None:
        self._state = storage.unpacked(*state)

    def __repr__(self) -> str:
        source, past = self._state.source, self._state.past
        contents = f"{source.size:,} rows and {len(frozen.usable(source))} columns"
        if past:
            contents += f", calibrated on {len(past)} batches"
        return f"<Reference of {contents}>"
