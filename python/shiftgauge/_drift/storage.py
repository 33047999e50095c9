"""A reference's file, which docs/formats.md describes.

The header may gain optional keys. Any other change needs a new version and a migration.
"""

from __future__ import annotations

import zipfile
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from shiftgauge import _migrations
from shiftgauge._base import codec
from shiftgauge._drift.calibration import Key, Profile
from shiftgauge._drift.faults import inferred
from shiftgauge._drift.faults.calibrating import Calibrated
from shiftgauge._drift.faults.record import Range, Record
from shiftgauge._drift.faults.survey import Mark
from shiftgauge._drift.model import Model
from shiftgauge._drift.sizes import OwnMeans
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._tables import stored
from shiftgauge._tables.column import Column
from shiftgauge._tables.schema import Schema
from shiftgauge._tables.selection import Options, Selection

FORMAT = codec.Format("reference", 3, zipfile.ZIP_DEFLATED)
LABEL = "the reference"
"""What reports and messages call a reference's table."""


class State(NamedTuple):
    """Holds all that a reference knows."""

    source: Selection
    options: Options
    kernel: Kernel
    own_means: OwnMeans
    """A cache, which `sizes` fills."""
    past: tuple[float, ...] = ()
    """The MMD^2 of each ordinary batch."""
    profiles: tuple[Profile, ...] = ()
    """How each ordinary batch departs. Format 1 has none."""
    faults: Calibrated = Calibrated()
    model: Model | None = None
    """The logged predictions and labels, if the user named them."""
    volumes: tuple[int, ...] = ()
    """The rows of each ordinary period, also if it was empty. There are none if not recorded."""
    span: str | None = None
    """The length of the ordinary periods, such as "1 day", if they were cut from a log."""
    origin: str | None = None
    """The file that it was loaded from, unless it has changed since."""

    @property
    def schema(self) -> Schema:
        return Schema(self.source, self.options)

    def ordinary(self) -> State:
        """Return the state without the sizes and profiles of the batches that are set aside."""
        aside = self.faults.set_aside
        return self._replace(
            past=tuple(own for place, own in enumerate(self.past) if place not in aside),
            profiles=tuple(own for place, own in enumerate(self.profiles) if place not in aside),
            faults=self.faults._replace(set_aside=()),
        )


def packed(state: State) -> codec.Stored:
    """Return the JSON header and the arrays that the state is stored as."""
    source = state.source
    columns = []
    arrays: dict[str, Any] = {}
    for i, column in enumerate(source.columns.values()):
        described, own = stored.packed(column, i)
        columns.append({"name": codec.plain(column.name)} | described)
        arrays |= own
    if source.groups is not None:
        arrays["groups"] = source.groups
    header = {
        "rows": source.size,
        "named": source.named,
        "numbered": source.numbered,
        "columns": columns,
        "options": codec.plain(state.options),
        "kernel": fitting.stored(state.kernel),
        "past": list(state.past),
        "volumes": list(state.volumes),
        "own_means": dict(state.own_means),
        "span": state.span,
    }
    header["faults"], of_faults = _packed_faults(state.faults, source.names)
    arrays |= of_faults
    if state.model:
        header["model"], logged = state.model.packed()
        arrays |= logged
    if state.profiles:
        keys = list(dict.fromkeys(key for each in state.profiles for key in each.departures))
        header["departures"] = [_packed_key(key, source.names) for key in keys]
        header["batch_rows"] = [each.size for each in state.profiles]
        arrays["departures"] = np.array(
            [[each.departures.get(key, 0.0) for key in keys] for each in state.profiles]
        )
    return header, arrays


def _packed_faults(faults: Calibrated, names: list[Hashable]) -> codec.Stored:
    """Return the record's part of the header, and its arrays. Columns are given by their places."""
    record, place = faults.record, {name: i for i, name in enumerate(names)}
    described = {
        "set_aside": list(faults.set_aside),
        "fault_rate": faults.fault_rate,
        "is_complete": record.is_complete,
        "rises": [
            [measure, place.get(column), segment and [place[segment[0]], segment[1]]]
            for measure, column, segment in record.rises
        ],
        "ranges": [place[name] for name in record.ranges],
    }
    arrays = {name: np.array(list(getattr(record, name).values())) for name in ("rises", "ranges")}
    return described, arrays


def _faults(described: dict[str, Any], arrays: dict[str, Any], names: list[Hashable]) -> Calibrated:
    """Return what `_packed_faults` described."""
    marks = [
        Mark(measure, None if i is None else names[i], segment and (names[segment[0]], segment[1]))
        for measure, i, segment in described["rises"]
    ]
    ends = zip(described["ranges"], arrays["ranges"].tolist(), strict=True)
    record = Record(
        rises=dict(zip(marks, arrays["rises"].tolist(), strict=True)),
        ranges={names[i]: Range(*own) for i, own in ends},
        is_complete=bool(described["is_complete"]),
    )
    return Calibrated(record, tuple(described["set_aside"]), described["fault_rate"])


def _packed_key(key: Key, names: list[Hashable]) -> list[Any]:
    """Return a departure's measure, the places of its columns, and any segment."""
    packed = [key.measure, [names.index(name) for name in key.columns()]]
    return [*packed, [names.index(key.segment[0]), key.segment[1]]] if key.segment else packed


def _key(names: list[Hashable], measure: str, places: list[int], segment: Any = None) -> Key:
    return Key.of(measure, [names[i] for i in places], segment and (names[segment[0]], segment[1]))


def _profiles(
    header: dict[str, Any], arrays: dict[str, Any], names: list[Hashable]
) -> tuple[Profile, ...]:
    if "departures" not in header:
        return ()
    keys = [_key(names, *packed) for packed in header["departures"]]
    return tuple(
        Profile(int(size), {key: value for key, value in zip(keys, row, strict=True) if value})
        for size, row in zip(header["batch_rows"], arrays["departures"].tolist(), strict=True)
    )


def unpacked(header: dict[str, Any], arrays: dict[str, Any]) -> State:
    """Return the state that `packed` made this header and these arrays from."""
    header = _migrations.reference(header, arrays)
    size = header["rows"]
    columns: dict[Hashable, Column] = {}
    for i, described in enumerate(header["columns"]):
        name = codec.tuples(described["name"])
        columns[name] = stored.unpacked(name, i, size, described, arrays)
    options = codec.restored(Options, header["options"])
    groups = None if options.group_by is None else arrays["groups"]
    kernel = fitting.restored(*header["kernel"])
    source = Selection(LABEL, columns, header["named"], groups, np.arange(size), header["numbered"])
    profiles = _profiles(header, arrays, source.names)
    if header["faults"]:
        faults = _faults(header["faults"], arrays, source.names)
    elif profiles:
        faults = inferred.of_profiles(source, profiles)
    else:
        faults = inferred.of_sizes(source) if header["past"] else Calibrated()
    return State(
        source=source,
        options=options,
        kernel=kernel,
        own_means={key: float(mean) for key, mean in header["own_means"].items()},
        past=tuple(map(float, header["past"])),
        profiles=profiles,
        faults=faults,
        model=Model.unpacked(header["model"], arrays, size) if "model" in header else None,
        volumes=tuple(map(int, header["volumes"])),
        span=header["span"],
    )
