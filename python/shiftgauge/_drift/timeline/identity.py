"""What ties a history to its reference. A stored hash must mean the same in every release."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._drift import storage
from shiftgauge._drift.storage import State
from shiftgauge._tables import roles, spellings

_OPTIONS = (
    *("columns", "ignore", "categorical", "group_by", "run_length", "embeddings"),
    *("exact_labels", "given"),
)
_OF_MODEL = "predictions", "label", "metric", "threshold", "classes"
_LAST_HASHED_WHOLE = 2  # Histories of format 1 were written beside references up to this format.


class Identity(NamedTuple):
    """Holds a reference, and the file that it was loaded from if it was."""

    state: State
    path: str | None

    def digest(self) -> str:
        """Return a hash of the compared columns, the options, the kernel and the calibration."""
        header, arrays = storage.packed(self.state)
        compared = [place for place, own in enumerate(header["columns"]) if not own["unfit"]]
        names = [f"{array}{place}" for array in ("codes", "levels") for place in compared]
        return _digest(
            header, arrays, _OPTIONS, [*names, "groups", "logged_labels", "logged_scores"]
        )

    def may_have_made(self, digest: str, columns: Collection[str]) -> bool:
        """Return whether a history of format 1, which compared these columns, may be this one's.

        Its hash also covers values of columns that are left out, and the way in which its release
        read a table. Only a reference's file of that release still has those.
        """
        if self.path:
            with storage.FORMAT.read(self.path) as (header, arrays):
                if header["version"] <= _LAST_HASHED_WHOLE:
                    prefixes = "codes", "levels", "groups", "logged"
                    names = [name for name in arrays if name.startswith(prefixes)]
                    return digest == _digest(header, arrays, header["options"], names)
        own = self.state.source.columns.values()
        has_changed = any(
            column.unfit in (roles.IDENTIFIER, roles.FREE_TEXT)
            or (not column.unfit and column.kind == "numeric" and str(column.name) not in columns)
            or (column.kind == "text" and _has_missing_words(column.labels()))
            for column in own
        )
        names = [str(column.name) for column in own]
        return digest == self.digest() or (has_changed and set(columns) <= set(names))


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
