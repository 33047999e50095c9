"""The detector, which watches rows as they arrive."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from shiftgauge import _core, _engine
from shiftgauge._base import checks, files
from shiftgauge._base.result import Exported
from shiftgauge._base.types import Data, Floats, Seed
from shiftgauge._stats import serial
from shiftgauge._stream.detector import alarm, model, storage
from shiftgauge._stream.detector.alarm import Alarm
from shiftgauge._stream.detector.array_encoder import ArrayEncoder
from shiftgauge._stream.detector.model import Memory
from shiftgauge._stream.detector.storage import State
from shiftgauge._tables.door import is_table
from shiftgauge._tables.table import require_width

_SHORTEST_RUN = 10
_CHUNK_ROWS = 4096  # Other threads and Ctrl-C get their turn after this many rows.
_DOUBLE = np.dtype(np.float64)


class Detector(Exported):
    """Watches rows as they arrive, and raises an alarm soon after their distribution changes.

    There is no window to choose: it keeps averages at several spans, so a large change is caught in
    a few rows and a small one in time. Its memory does not grow. The alarms are the same however
    the rows are batched, and across `save`, `load`, pickling and copying.

    Parameters
    ----------
    reference : array_like, table or Reference
        Ordinary rows: at least 50, and thousands if you have them. An array's columns are
        standardised. A table is read as in `compare`, and may have categories and missing cells.
        A `Reference` brings its choice of columns and its `run_length`.
    false_alarm_every : int
        How many rows pass, on average, before an alarm on a stream that has not changed.
    run_length : "auto", int or None
        How many neighbouring rows to keep together, if rows depend on those before them. By default
        it follows from the reference's memory, so keep a series in time order. None and 1 mean that
        the rows are independent.
    policy : path or dict, optional
        As in `Report.verdict`. The new values and the missing cells that it accepts raise no alarm,
        within their limits. The rest of the policy is about batches, and does not apply.
    rng : seed or Generator

    Examples
    --------
    >>> detector = sg.Detector({"load": [0.5, 2.5, 1.5] * 200}, false_alarm_every=1000)
    >>> detector.update({"load": 1.5}) is None
    True
    >>> detector.update({"load": [9.0] * 20}).columns
    ('load',)
    """

    def __init__(
        self,
        reference: Data,
        *,
        false_alarm_every: int = 10_000,
        run_length: serial.RunLength = "auto",
        policy: files.Location | Mapping[str, Any] | None = None,
        rng: Seed = 0,
    ) -> None:
        if isinstance(false_alarm_every, float) and false_alarm_every % 1 == 0:
            false_alarm_every = int(false_alarm_every)  # People write 1e6.
        false_alarm_every = checks.whole("false_alarm_every", false_alarm_every, _SHORTEST_RUN)
        run_length = serial.checked(run_length)

        encoder: Any
        rows: Floats
        # Only a Reference has that method. Importing its class would load Arrow for arrays too.
        if is_table(reference) or hasattr(type(reference), "calibrate"):
            from shiftgauge._report import policy as policies
            from shiftgauge._stream import tables
            from shiftgauge._stream.detector.table_encoder import TableEncoder

            source, chosen = schema = tables.schema_of("reference", reference)
            pairs = tables.usable(schema)
            encoder, rows = TableEncoder.frozen(schema, pairs, policies.read(policy))
            in_order, _ = serial.of_pairs(pairs, source.size, 0)
            if run_length == "auto":
                run_length = serial.checked(chosen.run_length)
            if chosen.given:
                checks.warn(
                    "a detector does not compare within the reference's given columns, so a "
                    f"changed mix of {', '.join(map(repr, chosen.given))} will raise an alarm"
                )
        elif policy is not None:
            raise ValueError("a policy names columns, so give the reference as a table")
        else:
            sample = _engine.as_sample("reference", reference)
            require_width("reference", sample.width)
            rows = sample.on_host()
            encoder, in_order = ArrayEncoder(rows.shape[1]), serial.of_array(rows)
        if run_length == "auto":
            run_length = model.run_length_of(in_order)
        fitted = model.fitted(
            rows,
            standardise=isinstance(encoder, ArrayEncoder),
            false_alarm_every=false_alarm_every,
            run_length=run_length,
            rng=_engine.generator(rng),
        )
        self._adopt(State(encoder, fitted, Memory.empty(fitted), false_alarm_every, run_length))

    def _adopt(self, state: State) -> None:
        self._state = state
        self._stream = _core.Stream(state.model, state.memory)
        is_plain = isinstance(state.encoder, ArrayEncoder)
        self._plain_shape = (len(state.encoder.names),) if is_plain else None

    @property
    def run_length(self) -> int | None:
        """How many neighbouring rows were kept together, or None for independent rows."""
        length = self._state.run_length
        return None if length == 1 else length

    @property
    def _seen(self) -> int:
        """The number of rows so far, which is the position of the next one."""
        return int(self._state.memory.seen[0])

    def update(self, rows: Data) -> Alarm | None:
        """Take one row or many, and return the first alarm that they raise, or None.

        One row is a list or vector, or for a table also a dict. Every row is counted, but after an
        alarm none is watched until `reset`. If any row is bad, all are refused and nothing changes.
        """
        state = self._state
        is_plain_row = type(rows) is np.ndarray and rows.shape == self._plain_shape
        if is_plain_row and state.alarm is None and rows.dtype.kind == "f":
            statistic = self._stream.watch(np.ascontiguousarray(rows, _DOUBLE))
            if statistic != _core.refused_rows:  # Otherwise the encoder will say what is wrong.
                return None if statistic < 0 else self._raise(statistic)

        encoded = state.encoder.encoded(rows, self._seen)
        end, raised = self._seen + len(encoded), None
        for first in range(0, len(encoded), _CHUNK_ROWS):
            if state.alarm is not None:
                break
            statistic = self._stream.watch(encoded[first : first + _CHUNK_ROWS])
            assert statistic != _core.refused_rows, "an encoder gives finite numbers"
            if statistic >= 0:
                raised = self._raise(statistic)
        state.memory.seen[0] = end
        return raised

    def _raise(self, statistic: int) -> Alarm:
        state = self._state
        names = state.encoder.names
        state.alarm = alarm.raised(statistic, state.model, state.memory, state.since, names)
        return state.alarm

    def reset(self) -> None:
        """Forget the stream so far and watch again, against the same reference. Positions go on."""
        state = self._state
        state.memory.averages.fill(0)
        state.since, state.alarm = self._seen, None

    def save(self, path: files.Location) -> None:
        """Write it to one file, which later releases will open. A failure keeps the old file."""
        storage.FORMAT.write(path, *storage.packed(self._state))

    @classmethod
    def load(cls, path: files.Location) -> Detector:
        """Read what `save` wrote. The file holds no pickle, and nothing in it is run."""
        detector = cls.__new__(cls)
        with storage.FORMAT.read(path) as (header, arrays):
            detector._adopt(storage.unpacked(header, arrays))
        return detector

    def __getstate__(self) -> Any:
        header, arrays = storage.packed(self._state)  # These are plain values, as in a saved file.
        return {"version": storage.FORMAT.version, **header}, arrays

    def __setstate__(self, state: Any) -> None:
        self._adopt(storage.unpacked(*state))

    def __repr__(self) -> str:
        state = self._state
        status = "watching" if state.alarm is None else f"alarmed at row {state.alarm.position:,}"
        if not isinstance(state.encoder, ArrayEncoder) and state.encoder.layout.guessed:
            status += f"; left out: {', '.join(map(repr, state.encoder.layout.guessed))}"
        return (
            f"<Detector of {len(set(state.encoder.names))} columns with a false alarm every "
            f"{state.false_alarm_every:,} rows: {self._seen:,} seen, {status}>"
        )
