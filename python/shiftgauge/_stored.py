"""What one of the library's own files holds."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shiftgauge._base import codec, files
from shiftgauge._base.result import Result, paragraphs, printable
from shiftgauge._drift import storage as references
from shiftgauge._drift.reference import Reference
from shiftgauge._drift.timeline import history as histories
from shiftgauge._drift.timeline.timeline import Timeline
from shiftgauge._report.periods import counted
from shiftgauge._stream.detector import storage as detectors
from shiftgauge._stream.detector.detector import Detector

_Described = tuple[str, dict[str, Any]]


@dataclass(frozen=True, repr=False, kw_only=True)
class StoredFile(Result):
    """What `show` returns. It prints as a summary."""

    kind: str
    """``"reference"``, ``"history"``, ``"detector"`` or ``"checkpoint"``."""
    version: int
    """The version of the file's format."""
    facts: dict[str, Any]
    """What it holds, as plain values. For a history that is `Timeline.to_json`."""
    _text: str

    def __str__(self) -> str:
        return self._text


def show(path: files.Location) -> StoredFile:
    """Describe a saved reference or detector, a history or a checkpoint. It changes nothing."""
    kinds: dict[codec.Format, Callable[[files.Location, dict[str, Any]], _Described]] = {
        references.FORMAT: _reference,
        histories.FORMAT: _history,
        detectors.FORMAT: _detector,
        codec.CHECKPOINT: _checkpoint,
    }
    for form, describe in kinds.items():
        if form.begins(path):
            with form.read(path) as (header, _):
                version = header["version"]
            text, facts = describe(path, header)
            opening = f"{printable(os.fspath(path))} is a {form.kind}, in format {version}."
            return StoredFile(
                kind=form.kind, version=version, facts=facts, _text=f"{opening}\n{text}"
            )
    raise ValueError(f"{os.fspath(path)} is no reference, history, detector or checkpoint")


def _reference(path: files.Location, _: dict[str, Any]) -> _Described:
    reference = Reference.load(path)
    state = reference._state
    columns, options = state.source.columns.items(), codec.plain(state.options).items()
    facts: dict[str, Any] = {
        "n_rows": state.source.size,
        "columns": {str(name): own.kind for name, own in columns if not own.unfit},
        "left_out": {str(name): own.unfit for name, own in columns if own.unfit},
        "options": {name: own for name, own in options if own and own != "auto"},
        "kernel": repr(state.kernel),
        "n_batches": len(state.past),
        "metrics": [task.metric for task in state.model.tasks] if state.model else [],
    }
    lines = {
        "Columns": ", ".join(f"{printable(k)} ({v})" for k, v in facts["columns"].items()),
        "Options": ", ".join(f"{name}={own!r}" for name, own in facts["options"].items()),
        "Kernel": facts["kernel"],
        "Metrics": ", ".join(facts["metrics"]),
    }
    details = paragraphs(*(f"{name}: {own}" for name, own in lines.items() if own))
    return f"{reference.summary()}\n{details}", facts


def _history(path: files.Location, _: dict[str, Any]) -> _Described:
    timeline = Timeline.load(path)
    return str(timeline), json.loads(timeline.to_json())


def _detector(path: files.Location, _: dict[str, Any]) -> _Described:
    detector = Detector.load(path)
    state = detector._state
    facts: dict[str, Any] = {
        "columns": codec.plain(list(dict.fromkeys(state.encoder.names))),
        "false_alarm_every": state.false_alarm_every,
        "run_length": detector.run_length,
        "n_seen": detector._seen,
        "alarm": state.alarm and state.alarm.to_dict(),
    }
    columns = paragraphs(f"Columns: {', '.join(map(printable, facts['columns']))}")
    return f"{repr(detector).strip('<>')}.\n{columns}", facts


def _checkpoint(path: files.Location, header: dict[str, Any]) -> _Described:
    with codec.CHECKPOINT.read(path):  # A header that lacks these keys is damaged.
        passes = [
            {name: own["job"][name] for name in ("computation", "shapes", "precision")}
            | {"tiles_done": own["done"]}
            for own in header["passes"]
        ]
    lines = [
        f"{printable(own['computation'])} of {own['shapes']} in {own['precision']}: "
        f"{counted(own['tiles_done'], 'tile')} done"
        for own in passes
    ]
    return "\n".join(lines) or "It holds no sums yet.", {"passes": passes}
