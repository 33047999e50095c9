"""Labels that come after their rows were judged, joined to those rows by a key.

For that a period keeps a hash of each row's key, its scores and its label, and none of its inputs.
A late label fills in the realised metric. It changes no estimate and no period's verdict.
"""

from __future__ import annotations

import dataclasses
import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base import checks
from shiftgauge._base.types import Doubles
from shiftgauge._learn.performance import logs
from shiftgauge._learn.performance.logs import Log, Task
from shiftgauge._learn.performance.result import PerformanceEstimate
from shiftgauge._report.periods import Entry, counted
from shiftgauge._tables import labels, selection
from shiftgauge._tables.column import MISSING_CODE
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.table import Table

_NO_KEY = 0
_MOST_RECURRING = 0.05  # A request that is retried may be logged in two periods.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Scored(NamedTuple):
    """Holds what the join needs of one period's rows."""

    task: Task
    keys: Any
    log: Log


class Keying(NamedTuple):
    """Holds the columns that tell rows apart, and the salt of their hashes."""

    columns: tuple[Hashable, ...]
    salt: str

    def keys(self, table: Table) -> Any:
        """Return a 64-bit hash of each row's key. 17, 17.0 and "17" are the same key."""
        keys, has_key = np.zeros(table.size, np.uint64), np.ones(table.size, bool)
        salt = bytes.fromhex(self.salt)
        for name in self.columns:
            column = selection.column_named(table, "on", name, as_labels=True).occurring()
            texts = (
                labels.untyped(own.strip()).encode(errors="replace") for own in column.labels()
            )
            digests = b"".join(hashlib.blake2b(t, digest_size=8, key=salt).digest() for t in texts)
            keys = keys * _MIXER + np.frombuffer(digests + bytes(8), "<u8")[column.codes]
            has_key &= column.codes != MISSING_CODE
        return np.where(has_key, keys, np.uint64(_NO_KEY))


class Late:
    """Holds the labels that one run was given. Reading them finds any fault before the work."""

    def __init__(
        self, tables: Iterable[Table], task: Task, keying: Keying, max_drop: float | None
    ) -> None:
        self._max_drop = max_drop
        self._tables, self._label = list(tables), task.label
        self._keys = np.concatenate([np.zeros(0, np.uint64), *map(keying.keys, self._tables)])
        self._read: dict[tuple[str, ...], tuple[Any, Doubles]] = {}
        self._own = self._known(task)[0]

    def _known(self, task: Task) -> tuple[Any, Doubles]:
        """Return the rising keys that have a label, and each label in the terms of this task."""
        if task.classes not in self._read:
            task = dataclasses.replace(task, label=self._label)
            values = np.concatenate([[], *(logs.labels_of(task, own) for own in self._tables)])
            rows = np.flatnonzero(~np.isnan(values) & (self._keys != _NO_KEY))
            keys, first, same = np.unique(self._keys[rows], return_index=True, return_inverse=True)
            if (differs := values[rows] != values[rows][first][same]).any():
                raise ValueError(
                    f"{self._place(rows[differs.argmax()])} gives a key a second, different label; "
                    "keep one, or name all the columns of the key"
                )
            self._read[task.classes] = keys, values[rows][first]
        return self._read[task.classes]

    def _place(self, row: int) -> str:
        for table in self._tables:
            if row < table.size:
                break
            row -= table.size
        return f"{table.place(row)} of {table.label}"

    def joined(self, entry: Entry) -> Entry:
        """Return the entry with those of these labels that belong to its rows."""
        if not entry._scored:
            return entry
        try:
            joined = _with_labels(entry, *self._known(entry._scored.task))
        except ValueError:  # The labels are of other classes than an earlier model had.
            return entry
        if joined is entry or not joined.watch or self._max_drop is None:
            return joined
        return dataclasses.replace(joined, watch=joined.watch._replace(max_drop=self._max_drop))

    def require_one_period(self, entries: Sequence[Entry]) -> None:
        """Refuse labels whose keys start afresh in each period, and would join the wrong rows."""
        by_period: dict[Hashable, list[Any]] = defaultdict(list)
        for entry in entries:
            start = entry.period.start
            when = start if isinstance(start, datetime) else entry.period.label
            by_period[when].append(self._hits(entry))
        hits = [np.unique(np.concatenate(own)) for own in by_period.values()]
        counts = np.unique(np.concatenate([self._own[:0], *hits]), return_counts=True)[1]
        if (n_recurring := int((counts > 1).sum())) > _MOST_RECURRING * len(counts):
            raise TableError(
                f"{n_recurring:,} of the labels' keys are in several periods, so their rows cannot "
                "be told; add a column such as the date to ",
                Option("on"),
            )

    def labels(self, entry: Entry) -> bool:
        """Return whether any of these labels belongs to the entry's rows."""
        return len(self._hits(entry)) > 0

    def _hits(self, entry: Entry) -> Any:
        """Return the keys of the entry's rows that have one of these labels."""
        keys = entry._scored.keys if entry._scored else self._own[:0]
        return keys[_places(keys, self._own) >= 0]

    def unjoined(self, entries: Sequence[Entry]) -> str | None:
        """Return why a gate cannot pass, if there are labels and none has a row."""
        is_lost = len(self._own) and not any(map(self.labels, entries))
        return "not judged: none of the labels' keys is in the log" if is_lost else None

    def note(self, entries: Sequence[Entry]) -> str:
        """Return what became of the labels. It is a warning too if none has a row."""
        hits = [self._hits(entry) for entry in entries]
        rows = np.concatenate([self._own[:0], *hits])
        n_joined, n_periods = len(np.unique(rows)), sum(len(own) > 0 for own in hits)
        words = f"{counted(n_joined, 'label')} joined {counted(n_periods, 'period')}."
        if len(rows) > n_joined:
            words += f" Some keys recur, so they labelled {len(rows):,} rows."
        if n_lost := len(self._own) - n_joined:
            words += (
                f" {counted(n_lost, 'label')} had no row and cannot be kept: the keys must be "
                "written as in the log, whose periods must be judged with on= or --on."
            )
        if n_lost and not n_joined:
            checks.warn(words)
        return words


def _places(keys: Any, rising: Any) -> Any:
    """Return the place of each key among the rising ones, or -1 if it is not there."""
    if not len(rising):
        return np.full(len(keys), -1)
    places = np.searchsorted(rising, keys).clip(max=len(rising) - 1)
    return np.where(rising[places] == keys, places, -1)


def inheriting(entry: Entry, earlier: Iterable[Entry]) -> Entry:
    """Return the entry with the labels that the same rows had in results that it supersedes."""
    for old in (each._scored for each in earlier if each._scored):
        if entry._scored and old.task.classes == entry._scored.task.classes:
            rows = old.log.labeled_rows()
            own = entry._scored.keys[entry._scored.log.labeled_rows()]
            rows = rows[~np.isin(old.keys[rows], own) & (old.keys[rows] != _NO_KEY)]
            rows = rows[np.argsort(old.keys[rows])]
            entry = _with_labels(entry, old.keys[rows], old.log.labels[rows])
    return entry


def _with_labels(entry: Entry, keys: Any, values: Doubles) -> Entry:
    """Return the entry with these labels, which take the place of any that their rows had."""
    scored: Scored = entry._scored
    places = _places(scored.keys, keys)
    if (places < 0).all():
        return entry
    log = scored.log._replace(labels=np.where(places < 0, scored.log.labels, values[places]))
    n_labeled = len(log.labeled_rows())

    def filled(estimate: PerformanceEstimate) -> PerformanceEstimate:
        n_late = estimate.n_late + n_labeled - estimate.n_labeled
        realised = log.realised(estimate.metric)  # type: ignore[arg-type]
        return dataclasses.replace(estimate, realised=realised, n_labeled=n_labeled, n_late=n_late)

    entry = dataclasses.replace(
        _each_estimate(entry, filled),
        _scored=scored._replace(log=log),
        watch=entry.watch and entry.watch.with_labels(log),
    )
    return dataclasses.replace(
        entry, _report=entry._report and _each_estimate(entry._report, filled)
    )


def _each_estimate(
    holder: Any, change: Callable[[PerformanceEstimate], PerformanceEstimate]
) -> Any:
    """Return an entry or a report with each of its estimates changed."""
    others = tuple(map(change, holder.other_metrics))
    return dataclasses.replace(holder, performance=change(holder.performance), other_metrics=others)


def packed(entries: Sequence[Entry]) -> dict[str, Any]:
    """Return the arrays that hold the scored rows of these entries, one entry after another."""
    kept: list[Scored] = [entry._scored for entry in entries if entry._scored]
    if not kept:
        return {}
    # Of two classes, the first one's score says nothing more.
    scores = [own.log.predictions.scores[:, int(len(own.task.classes) == 2) :] for own in kept]
    return {
        "counts": [len(entry._scored.keys) if entry._scored else 0 for entry in entries],
        "keys": np.concatenate([own.keys for own in kept]),
        "scores": np.concatenate([own.ravel() for own in scores]),
        "labels": np.concatenate([own.log.labels for own in kept]),
    }


def unpacked(arrays: dict[str, Any], tasks: Sequence[Task | None]) -> list[Scored | None]:
    """Return the scored rows that `packed` stored, given the task of each entry."""
    found: list[Scored | None] = []
    row = cell = 0
    for task, count in zip(tasks, arrays.get("counts", [0] * len(tasks)), strict=True):
        if not task or not count:
            found.append(None)
            continue
        width = len(task.classes) if len(task.classes) > 2 else 1
        scores = arrays["scores"][cell : cell + count * width].reshape(count, width)
        scores = np.hstack([1 - scores, scores]) if len(task.classes) == 2 else scores
        log = Log(logs.predictions(task, scores), arrays["labels"][row : row + count])
        found.append(Scored(task, arrays["keys"][row : row + count], log))
        row, cell = row + count, cell + count * width
    return found
