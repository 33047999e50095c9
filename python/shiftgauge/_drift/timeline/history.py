"""The file that keeps the periods of earlier runs, which docs/formats.md describes.

The header may gain optional keys. Any other change needs a new version and a migration.
"""

from __future__ import annotations

import hashlib
import json
import os
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import filelock
import numpy as np

from shiftgauge import _migrations
from shiftgauge._base import codec
from shiftgauge._drift import storage
from shiftgauge._drift.storage import State
from shiftgauge._drift.timeline.layout import Volume
from shiftgauge._drift.timeline.merging import Part
from shiftgauge._drift.timeline.periods import Cutting
from shiftgauge._tables import roles, spellings

FORMAT = codec.Format("history", 2, zipfile.ZIP_DEFLATED)

_OPTIONS = (
    *("columns", "ignore", "categorical", "group_by", "run_length", "embeddings"),
    *("exact_labels", "given"),
)
_OF_MODEL = "predictions", "label", "metric", "threshold", "classes"
_LAST_HASHED_WHOLE = 2  # Histories of format 1 were written beside references up to this format.


@dataclass
class History:
    """Holds all that a history's file does. Change it only inside `locked`."""

    path: str
    parts: tuple[Part, ...] = ()
    volumes: tuple[Volume, ...] = ()
    cutting: str | None = None
    reference: str | None = None
    """The hash of its reference. A new history has none."""
    is_of_format_1: bool = False
    """Whether that digest is still the one that format 1 stored."""

    def tie_to(self, state: State, how: Cutting) -> None:
        """Take this reference and this cutting as its own, or refuse them if it has others."""
        digest = _digest_of(state)
        is_same = self.reference in (None, digest)
        if self.is_of_format_1 and not is_same:
            columns = {name for own in self.parts for each in own.entries for name, _ in each.gaps}
            is_same = _may_have_made(state, str(self.reference), columns)
        if not is_same:
            raise ValueError(
                f"{self.path} is the history of another reference, or of another calibration, so "
                "its periods do not compare with these; start a new history"
            )
        if self.cutting not in (None, str(how)):
            raise ValueError(
                f"{self.path} has periods {self.cutting}, and this run has periods {how}; "
                "cut them alike, or start a new history"
            )
        self.reference, self.cutting, self.is_of_format_1 = digest, str(how), False

    def save(self) -> None:
        """Replace the file in one step."""
        header = codec.plain(self)
        del header["path"]
        FORMAT.write(self.path, header, {})


@contextmanager
def locked(path: str) -> Iterator[History]:
    """Yield the history, while other runs wait. An empty file, as mktemp makes, is a new one.

    Even reading takes the lock, since Windows cannot replace a file that is open. The system frees
    the lock of a run that is killed.
    """
    with filelock.FileLock(f"{os.path.realpath(path)}.lock", is_singleton=True):
        kept = History(path)
        if os.path.exists(path) and os.path.getsize(path):
            with FORMAT.read(path) as stored:
                kept = codec.restored(History, _migrations.history(*stored) | {"path": path})
        yield kept


def _digest_of(state: State) -> str:
    """Return a hash of the compared columns, the options, the kernel and the calibration.

    A stored hash must mean the same in every release.
    """
    header, arrays = storage.packed(state)
    compared = [place for place, own in enumerate(header["columns"]) if not own["unfit"]]
    names = [f"{array}{place}" for array in ("codes", "levels") for place in compared]
    return _digest(header, arrays, _OPTIONS, [*names, "groups", "logged_labels", "logged_scores"])


def _may_have_made(state: State, digest: str, columns: Collection[str]) -> bool:
    """Return whether a history of format 1, which compared these columns, may be this reference's.

    Its hash also covers values of columns that are left out, and the way in which its release read
    a table. Only a reference's file of that release still has those.
    """
    if state.origin:
        with storage.FORMAT.read(state.origin) as (header, arrays):
            if header["version"] <= _LAST_HASHED_WHOLE:
                prefixes = "codes", "levels", "groups", "logged"
                names = [name for name in arrays if name.startswith(prefixes)]
                return digest == _digest(header, arrays, header["options"], names)
    own = state.source.columns.values()
    has_changed = any(
        column.unfit in (roles.IDENTIFIER, roles.FREE_TEXT)
        or (not column.unfit and column.kind == "numeric" and str(column.name) not in columns)
        or (column.kind == "text" and _has_missing_words(column.labels()))
        for column in own
    )
    return has_changed and set(columns) <= {str(column.name) for column in own}


def _has_missing_words(labels: list[str]) -> bool:
    return any(label.lower() in spellings.MISSING for label in labels)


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
