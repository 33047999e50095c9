"""A detector's file. docs/formats.md describes it; a change needs a new version and a migration."""

from __future__ import annotations

import zipfile
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from shiftgauge import _migrations
from shiftgauge._base import codec
from shiftgauge._stream.detector.alarm import Alarm, summarised
from shiftgauge._stream.detector.array_encoder import ArrayEncoder
from shiftgauge._stream.detector.averaging import Averaging
from shiftgauge._stream.detector.features import FeatureMap
from shiftgauge._stream.detector.model import Memory, Model

if TYPE_CHECKING:
    from shiftgauge._stream.detector.table_encoder import TableEncoder

FORMAT = codec.Format("detector", 2, zipfile.ZIP_DEFLATED)


@dataclass
class State:
    """Holds all that a detector knows."""

    encoder: ArrayEncoder | TableEncoder
    model: Model
    memory: Memory
    false_alarm_every: int
    run_length: int | None
    since: int = 0
    """The position of the first row after the last reset."""
    alarm: Alarm | None = None
    """The alarm since then, if there was one."""


def packed(state: State) -> codec.Stored:
    """Return the JSON header and the arrays that the state is stored as."""
    model = state.model
    arrays = model.map._asdict() | model.averaging._asdict() | model._asdict()
    del arrays["map"], arrays["averaging"], arrays["rate"]
    memory = Memory.empty(model)  # After an alarm, nothing of the stream is read again.
    memory.seen[:] = state.memory.seen
    if state.alarm is None:
        memory.averages[:] = state.memory.averages
        memory.recent[:] = summarised(state.memory, state.since, model.map.n_joint)
    arrays |= memory._asdict()
    header: dict[str, Any] = {
        "false_alarm_every": state.false_alarm_every,
        "run_length": state.run_length,
        "rate": model.map.rate,
        "since": state.since,
        "alarm": None,
        "table": None,
    }
    if state.alarm is not None:
        places = list(map(state.encoder.names.index, state.alarm.columns))
        header["alarm"] = state.alarm.to_dict() | {"columns": places}
    if not isinstance(state.encoder, ArrayEncoder):
        header["table"], own = state.encoder.packed()
        arrays |= own
    return header, arrays


def unpacked(header: dict[str, Any], arrays: dict[str, Any]) -> State:
    """Return the state that `packed` made this header and these arrays from."""
    stored = arrays | {"rate": header["rate"]}
    stored["map"] = FeatureMap(*(stored[name] for name in FeatureMap._fields))
    stored["averaging"] = Averaging(*(stored[name] for name in Averaging._fields))
    model = Model(*(stored[name] for name in Model._fields))
    encoder: ArrayEncoder | TableEncoder = ArrayEncoder(len(model.map.centre))
    if header["table"] is not None:
        from shiftgauge._stream.detector import table_encoder  # Arrays do not need Arrow.

        table = _migrations.detector(header)["table"]
        encoder = table_encoder.TableEncoder.unpacked(table, arrays)
    alarm = header["alarm"]
    if alarm is not None:
        alarm = Alarm(**alarm | {"columns": tuple(encoder.names[i] for i in alarm["columns"])})
    return State(
        encoder=encoder,
        model=model,
        memory=Memory(*(stored[name].copy() for name in Memory._fields)),
        false_alarm_every=header["false_alarm_every"],
        run_length=header["run_length"],
        since=header["since"],
        alarm=alarm,
    )
