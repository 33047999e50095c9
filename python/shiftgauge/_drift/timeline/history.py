"""The file that keeps the periods of earlier runs, which docs/formats.md describes.

The header may gain optional keys. Any other change needs a new version and a migration.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import secrets
import zipfile
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import filelock
import numpy as np

from shiftgauge import _migrations
from shiftgauge._base import codec
from shiftgauge._drift import storage
from shiftgauge._drift.storage import State
from shiftgauge._drift.timeline import harms, labels, zones
from shiftgauge._drift.timeline.labels import Keying
from shiftgauge._drift.timeline.layout import Calendar, Volume
from shiftgauge._drift.timeline.merging import Part
from shiftgauge._drift.timeline.periods import Cutting
from shiftgauge._drift.timeline.spans import Span
from shiftgauge._learn.performance.logs import Task
from shiftgauge._report.periods import Entry, listed
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.names import loosely

FORMAT = codec.Format("history", 2, zipfile.ZIP_DEFLATED)

_OPTIONS = (
    *("columns", "ignore", "categorical", "group_by", "run_length", "embeddings"),
    *("exact_labels", "given", "by"),
)
_OF_MODEL = "predictions", "label", "metric", "threshold", "classes"
_LAST_HASHED_WHOLE = 2  # Histories of format 1 were written beside references up to this format.


class Epoch(NamedTuple):
    """Holds what a history knows of one reference under one calibration."""

    digest: str
    band: tuple[float, float] | None = None
    """The least and the greatest size among its ordinary batches."""
    task: Task | None = None
    is_of_format_1: bool = False
    """Whether the digest is still the one that format 1 stored."""

    @staticmethod
    def band_of(state: State) -> tuple[float, float] | None:
        past = state.ordinary().past
        return (min(past), max(past)) if past else None


@dataclass
class History:
    """Holds all that a history's file does. Change it only inside `locked`."""

    path: str
    parts: tuple[Part, ...] = ()
    volumes: tuple[Volume, ...] = ()
    cutting: str | None = None
    zone: str | None = None
    """The name of the zone that the calendar follows, if it has one."""
    references: tuple[Epoch, ...] = ()
    keying: Keying | None = None

    def tie_to(self, state: State, how: Cutting) -> int:
        """Return the number of this reference, from 1. Refuse another log or another cutting."""
        if self.cutting not in (None, str(how)):
            raise ValueError(
                f"{self.path} has periods {self.cutting}, and this run has periods {how}; "
                "cut them alike, or start a new history"
            )
        columns = {loosely(name) for entry in self._all() for name, _ in entry.gaps}
        if columns and columns.isdisjoint(map(loosely, state.source.names)):
            raise ValueError(
                f"{self.path} is the history of another table: it shares no column with this "
                "reference; start a new history"
            )
        epoch = Epoch(
            _digest_of(state), Epoch.band_of(state), state.model.task if state.model else None
        )
        known = list(self.references)
        digests = [_of_format_1(state) if own.is_of_format_1 else epoch.digest for own in known]
        same = (place for place, own in enumerate(known) if own.digest == digests[place])
        place = next(same, len(known))
        known[place : place + 1] = [epoch]
        self.references, self.cutting = tuple(known), str(how)
        return place + 1

    def keyed_by(self, columns: tuple[Hashable, ...]) -> Keying | None:
        """Return how its rows are keyed: as before, or else by these columns."""
        if not self.keying:
            return Keying(columns, secrets.token_hex(16)) if columns else None
        if columns and len(columns) != len(self.keying.columns):
            known = listed(list(map(repr, self.keying.columns)))
            raise TableError(
                f"{self.path} knows its rows by {known}; give the same to ", Option("on")
            )
        return self.keying._replace(columns=_in_order_of(self.keying.columns, columns))

    def calendar(self) -> Calendar | None:
        """Return its parts on the calendar, if it is cut by one."""
        span = Span.named_in(self.cutting or "")
        return (
            Calendar(self.parts, span, (self.zone and zones.named(self.zone)) or None)
            if span
            else None
        )

    def entries(self) -> list[Entry]:
        """Return its periods as they now stand, in order."""
        if calendar := self.calendar():
            return harms.marked(calendar.entries(self.volumes))
        current = (part for part in self.parts if part.status == "current")
        return harms.marked([entry for part in current for entry in part.shown()])

    def notes(self) -> list[str]:
        """Return a note on the periods that are set aside, if any are."""
        aside = [part for part in self.parts if part.status == "forgotten"]
        names = [str(entry.period) for part in aside for entry in part.shown()]
        return [f"Set aside: {listed(names)}."] if names else []

    def _all(self) -> list[Entry]:
        return [entry for part in self.parts for entry in part.entries]

    def save(self) -> None:
        """Replace the file in one step."""
        header = codec.plain(self)
        del header["path"]
        FORMAT.write(self.path, header, labels.packed(self._all()))


def _in_order_of(known: tuple[Hashable, ...], given: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """Return the key's columns. They may have been renamed, but not merely put in another order."""
    return known if set(map(loosely, given)) <= set(map(loosely, known)) else given


def read(path: str) -> History:
    """Return the history that a file holds."""
    with FORMAT.read(path) as (header, arrays):
        kept = codec.restored(History, _migrations.history(header, arrays) | {"path": path})
        tasks = [kept.references[entry.reference - 1].task for entry in kept._all()]
        scored = iter(labels.unpacked(arrays, tasks))
    kept.parts = tuple(
        dataclasses.replace(
            part, entries=tuple(dataclasses.replace(e, _scored=next(scored)) for e in part.entries)
        )
        for part in kept.parts
    )
    return kept


def lock(path: str) -> filelock.BaseFileLock:
    """Return the lock by which runs take turns. The system frees that of a run that is killed."""
    return filelock.FileLock(f"{os.path.realpath(path)}.lock", is_singleton=True)


@contextmanager
def locked(path: str) -> Iterator[History]:
    """Yield the history, while other runs wait. An empty file, as mktemp makes, is a new one."""
    with lock(path):
        yield read(path) if os.path.exists(path) and os.path.getsize(path) else History(path)


def _digest_of(state: State) -> str:
    """Return a hash of the compared columns, the options, the kernel and the calibration.

    A stored hash must mean the same in every release.
    """
    header, arrays = storage.packed(state)
    compared = [place for place, own in enumerate(header["columns"]) if not own["unfit"]]
    names = [f"{array}{place}" for array in ("codes", "levels") for place in compared]
    return _digest(header, arrays, _OPTIONS, [*names, "groups", "logged_labels", "logged_scores"])


def _of_format_1(state: State) -> str | None:
    """Return the hash that a history of format 1 has of this reference, if that can be known.

    It also covers values of columns that are left out, and the way in which its release read a
    table. Only a reference's file of that release still has those.
    """
    if state.origin:
        with storage.FORMAT.read(state.origin) as (header, arrays):
            if header["version"] <= _LAST_HASHED_WHOLE:
                prefixes = "codes", "levels", "groups", "logged"
                names = [name for name in arrays if name.startswith(prefixes)]
                return _digest(header, arrays, header["options"], names)
    return _digest_of(state)


def _digest(
    header: Mapping[str, Any],
    arrays: Mapping[str, Any],
    option_names: Collection[str],
    array_names: Collection[str],
) -> str:
    """Return the hash. It rounds what is fitted, whose last digits may differ between CPUs."""
    options = {name: value for name in option_names if (value := header["options"].get(name))}
    if options.get("run_length") == "auto":
        del options["run_length"]
    columns = [[own["name"], own.get("levels")] for own in header["columns"] if not own["unfit"]]
    kernel, parameters = header["kernel"]
    fitted = [*parameters.values(), *header["past"]]
    rounded = [f"{value:.2g}" if isinstance(value, float) else value for value in fitted]
    described = [columns, options, kernel, rounded]
    if "model" in header:
        described.append({name: header["model"][name] for name in _OF_MODEL})
    digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
    for name in sorted(arrays.keys() & array_names):
        digest.update(np.ascontiguousarray(arrays[name]).tobytes())
    return digest.hexdigest()
