"""The file that keeps the periods of earlier runs, which docs/timeline.md describes.

The header may gain optional keys. Any other change needs a new version and a migration.
"""

from __future__ import annotations

import hashlib
import json
import os
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import filelock
import numpy as np

from shiftgauge._base import files
from shiftgauge._drift import storage
from shiftgauge._drift.storage import State
from shiftgauge._drift.timeline import fingerprints
from shiftgauge._drift.timeline.fingerprints import Fingerprint
from shiftgauge._drift.timeline.layout import Volume
from shiftgauge._drift.timeline.merging import Part
from shiftgauge._drift.timeline.periods import Cutting
from shiftgauge._learn.performance.result import restored
from shiftgauge._report.chronicle import Entry, Period
from shiftgauge._report.records import Finding
from shiftgauge._tables import roles, spellings

FORMAT = files.Format("history", 2, zipfile.ZIP_DEFLATED)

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
    parts: list[Part]
    volumes: list[Volume]
    cutting: str | None = None
    reference: str | None = None
    """The digest of the reference's `Identity`. A new history has none."""
    is_of_format_1: bool = False
    """Whether that digest is still the one that format 1 stored."""

    def tie_to(self, reference: Identity, how: Cutting) -> None:
        """Take this reference and this cutting as its own, or refuse them if it has others."""
        digest = reference.digest()
        is_same = self.reference in (None, digest)
        if self.is_of_format_1 and not is_same:
            is_same = reference.may_have_made(str(self.reference), _columns(self.parts))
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
        columns = _columns(self.parts)
        by_name = [dict(entry.gaps) for part in self.parts for entry in part.entries]
        header = {
            "reference": self.reference,
            "is_of_format_1": self.is_of_format_1,
            "cutting": self.cutting,
            "columns": columns,
            "parts": list(map(_stored_part, self.parts)),
            "volumes": [[period.to_dict(), finding.to_dict()] for period, finding in self.volumes],
        }
        prints = [part.fingerprint for part in self.parts if part.fingerprint]
        sums = np.array([(each.of_rows, each.of_times) for each in prints], np.int16)
        arrays = {
            "gaps": np.array([[own.get(name, np.nan) for name in columns] for own in by_name]),
            "fingerprints": sums.reshape(-1, 2, fingerprints.WIDTH),
        }
        FORMAT.write(self.path, header, arrays)


@contextmanager
def locked(path: str) -> Iterator[History]:
    """Yield the history, while other runs wait. An empty file, as mktemp makes, is a new one.

    Even reading takes the lock, since Windows cannot replace a file that is open. The system frees
    the lock of a run that is killed.
    """
    with filelock.FileLock(f"{os.path.realpath(path)}.lock"):
        is_new = not os.path.exists(path) or not os.path.getsize(path)
        yield History(path, [], []) if is_new else _loaded(path)


def _loaded(path: str) -> History:
    with FORMAT.read(path) as (header, arrays):
        if header["version"] == 1:
            header = _of_format_1(header)
        gaps = (dict(zip(header["columns"], row, strict=True)) for row in arrays["gaps"].tolist())
        sums = iter(arrays.get("fingerprints", ()))
        try:
            parts = [_part(stored, gaps, sums) for stored in header["parts"]]
        except StopIteration:
            raise ValueError("its arrays do not fit its header") from None
        volumes = [Volume(_period(own), _finding(finding)) for own, finding in header["volumes"]]
        # Format 1 stored the calendar's empty periods, which each run finds anew.
        parts = [part for part in parts if part.n_rows or not _is_blank(part)]
        return History(
            path, parts, volumes, header["cutting"], header["reference"], header["is_of_format_1"]
        )


def _is_blank(part: Part) -> bool:
    return part.status == "current" and isinstance(part.entries[0].period.start, datetime)


def _of_format_1(header: dict[str, Any]) -> dict[str, Any]:
    """Return the header in format 2. Each period becomes a part, with no fingerprint."""
    is_by_rows = header["cutting"].endswith(" rows")
    counts: dict[str, int] = {}
    parts = []
    for stored in header["periods"]:
        key = stored["key"]
        counts[key] = counts.get(key, 0) + 1
        parts.append(
            {
                "key": key.rpartition(", from row ")[0] if is_by_rows else key,
                "entries": [stored],
                "extent": stored["extent"],
                "number": counts[key],
            }
        )
    return header | {"parts": parts, "volumes": [], "is_of_format_1": True}


def _columns(parts: Sequence[Part]) -> list[str]:
    return sorted({name for part in parts for entry in part.entries for name, _ in entry.gaps})


def _stored_part(part: Part) -> dict[str, Any]:
    own = part.fingerprint
    return {
        "key": part.key,
        "status": part.status,
        "number": part.number,
        "files": part.files,
        "extent": part.extent,
        "n_repeated": part.n_repeated,
        "fingerprint": own and {"size": own.size, "columns": own.columns, "n_times": own.n_times},
        "entries": list(map(_stored_entry, part.entries)),
    }


def _part(stored: dict[str, Any], gaps: Iterator[dict[str, float]], sums: Iterator[Any]) -> Part:
    """Return a stored part. It takes its share of the rows of the two arrays."""
    fingerprint = None
    if own := stored.get("fingerprint"):
        of_rows, of_times = next(sums)
        columns = tuple(own["columns"])
        fingerprint = Fingerprint(own["size"], columns, of_rows, own["n_times"], of_times)
    entries = [_entry(each, next(gaps)) for each in stored["entries"]]
    return Part(
        key=stored["key"],
        status=stored.get("status", "current"),
        number=stored["number"],
        files=tuple(stored.get("files", ())),
        extent=tuple(stored["extent"]) if stored["extent"] else None,
        n_repeated=stored.get("n_repeated", 0),
        fingerprint=fingerprint,
        entries=tuple(entries),
    )


def _stored_entry(entry: Entry) -> dict[str, Any]:
    return {
        "period": entry.period.to_dict(),
        "verdict": entry.verdict,
        "alarm": entry.alarm,
        "mmd2": entry.mmd2,
        "pvalue": entry.pvalue,
        "grounds": entry.grounds,
        "findings": [finding.to_dict() for finding in entry.findings],
        "performance": entry.performance and entry.performance.to_dict(),
    }


def _entry(stored: dict[str, Any], gaps: dict[str, float]) -> Entry:
    return Entry(
        period=_period(stored["period"]),
        verdict=stored["verdict"],
        alarm=stored["alarm"],
        mmd2=stored["mmd2"],
        pvalue=stored["pvalue"],
        grounds=stored["grounds"],
        findings=tuple(map(_finding, stored["findings"])),
        gaps=tuple((name, gap) for name, gap in gaps.items() if not np.isnan(gap)),
        performance=restored(stored["performance"]) if stored.get("performance") else None,
    )


def _period(stored: dict[str, Any]) -> Period:
    start, end = (
        datetime.fromisoformat(edge) if isinstance(edge, str) else edge
        for edge in (stored["start"], stored["end"])
    )
    return Period(label=stored["label"], n_rows=stored["n_rows"], start=start, end=end)


def _finding(stored: dict[str, Any]) -> Finding:
    return Finding(
        kind=stored["kind"],
        column=_tuples(stored["column"]),
        text=stored["text"],
        pvalue=stored["pvalue"],
        fails=stored["fails"],
        segment=_tuples(stored.get("segment")),
    )


def _tuples(value: Any) -> Any:
    """Return a stored value with its lists turned back into tuples."""
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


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
