"""The partial sums of a batch job, kept in a file. docs/formats.md describes its format."""

from __future__ import annotations

import inspect
import itertools
import json
import os
import time
import traceback
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np

from shiftgauge._base import codec, settings
from shiftgauge._base.types import Doubles
from shiftgauge._engine.backends.batch.grid import Grid

_INTERVAL = 1.0  # At least this many seconds pass between saves.
_SAVING_SHARE = 0.02  # Saving takes at most this share of the time.
# What a stored pass costs, in multiply-adds: about 50 ms, and more for each byte of its sums, since
# every later save writes them again.
_STORING_COST, _BYTE_COST = 2e9, 1000
_GRID_KEYS = ("stripe", "column_stripe", "block", "diagonal_run")  # Grid's fields, as stored.

# The fields of a fingerprint, in the order in which a difference is best explained. The inputs come
# before the kernel, since they also decide its bandwidth.
_DIFFERENCES = {
    "computation": "it is for another function",
    "shapes": "its inputs have the shapes {stored}, not {given}",
    "inputs": "its inputs hold other values",
    "kernel": "it has another kernel or bandwidth",
    "precision": "its precision is {stored}, not {given}",
    "weights": "it has other weights",
    "seed": "it has another seed, or splits the rows in another way",
}


@dataclass(eq=False)
class Pass:
    """One pass over a kernel matrix, of which the first `done` tiles are in `totals`."""

    job: dict[str, Any]
    grid: Grid
    done: int
    totals: list[Doubles]
    torn: bool = False

    @contextmanager
    def step(self) -> Iterator[None]:
        """Enclose the adding of a tile. If Ctrl-C lands inside, the totals must not be saved."""
        self.torn = True
        yield
        self.done, self.torn = self.done + 1, False


def is_brief(cost: float, totals: list[Doubles]) -> bool:
    """Return whether a pass of this many multiply-adds is cheaper to repeat than to store."""
    return cost < _STORING_COST + _BYTE_COST * sum(each.nbytes for each in totals)


class Checkpoint:
    """The passes of one ``with config(checkpoint=...)``.

    The file is written whole, so it is saved only now and then, and when the scope ends.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._entropy, self._passes = self._read()
        self._unclaimed = dict(self._passes)  # Stored passes that no call has asked for yet.
        self._draws = 0  # The seeds that were given out for passes.
        self._other_draws = 0
        self._drawer: FrameType | None = None  # The last of the user's calls that took a seed.
        self._draws_before = 0, 0  # Both counts, as that call found them.
        self._begun = False
        self._changed = False
        self._due = 0.0

    def _read(self) -> tuple[int, dict[str, Pass]]:
        """Return the file's entropy and its passes by key; or, without a file, fresh ones."""
        if not os.path.lexists(self._path):
            return int.from_bytes(os.urandom(16), "little"), {}
        with codec.CHECKPOINT.read(self._path) as (header, arrays):
            passes = [_restored(stored, i, arrays) for i, stored in enumerate(header["passes"])]
            return int(header["entropy"]), {_key(each.job): each for each in passes}

    def seed(self, for_pass: bool) -> np.random.SeedSequence:
        """Return the seed for the next call that was given none. A rerun gets the same ones.

        Seeds that decide a stored pass are numbered apart from all others, since the file's format
        fixes their numbers.
        """
        if not os.path.lexists(self._path):
            self._save()
        if (call := _users_call()) is not self._drawer:
            self._drawer, self._draws_before = call, (self._draws, self._other_draws)
        if for_pass:
            self._draws += 1
            return np.random.SeedSequence(self._entropy, spawn_key=(self._draws,))
        self._other_draws += 1
        return np.random.SeedSequence(self._entropy, spawn_key=(0, self._other_draws))

    def concerns(self, brief: bool) -> bool:
        """Return whether a pass may be in the file, or is to be put there."""
        return not (brief and self._begun and not self._unclaimed)

    def waits_before(self, computation: str) -> bool:
        """Return whether a stored pass waits for its call, ahead of any of this computation."""
        for key, stored in self._passes.items():
            if stored.job["computation"].startswith(computation):
                break
            if key in self._unclaimed:
                return True
        return False

    def resume(self, fresh: Pass, precisions: Iterable[str], brief: bool) -> Pass | None:
        """Return the stored pass of the same job, in any of these precisions.

        If there is none, and the calls have got past all the stored passes, `fresh` is added. But a
        brief pass gives None, unless it is the first, by which a rerun knows the file as its own.
        """
        for precision in precisions:
            key = _key(fresh.job | {"precision": precision})
            if stored := self._passes.get(key):
                if [a.shape for a in stored.totals] != [a.shape for a in fresh.totals]:
                    raise ValueError(f"{self._path} is a damaged checkpoint (its sums' shapes)")
                self._unclaimed.pop(key, None)
                self._begun = True
                return stored
        if brief and self._begun:
            return None
        if self._unclaimed:
            job = next(iter(self._unclaimed.values())).job
            field = next(field for field in _DIFFERENCES if job[field] != fresh.job[field])
            reason = _DIFFERENCES[field].format(stored=job[field], given=fresh.job[field])
            raise ValueError(
                f"{self._path} is the checkpoint of another job: {reason}; delete it to start "
                "afresh, or name another file"
            )
        self._passes[_key(fresh.job)], self._begun = fresh, True
        self.note_change()  # The first change is saved at once, which finds an unwritable file.
        return fresh

    @contextmanager
    def guarding(self, running: Pass) -> Iterator[None]:
        """Enclose a pass. If it is interrupted, save it, and let a retry in this scope find it."""
        try:
            yield
        except BaseException:
            key = _key(running.job)
            if running.torn:  # Go back to what was last saved of it.
                del self._passes[key]
                if saved := self._read()[1].get(key):
                    self._passes[key] = saved
            else:
                self._unclaimed[key] = running
            with suppress(OSError):  # The first error says more.
                self._save()
            raise

    @contextmanager
    def returning_seeds(self) -> Iterator[None]:
        """Enclose work. If it is interrupted, a retry of the user's call gets the same seeds."""
        try:
            yield
        except BaseException:
            if _users_call() is self._drawer:
                self._draws, self._other_draws = self._draws_before
            raise

    def note_change(self) -> None:
        """Save now if that is due, and otherwise later."""
        self._changed = True
        if time.monotonic() >= self._due:
            self._save()

    def close(self) -> None:
        self._drawer = None
        if self._changed:
            self._save()

    def _save(self) -> None:
        started, self._changed = time.monotonic(), False
        passes, arrays = [], dict[str, Doubles]()
        for i, each in enumerate(self._passes.values()):
            grid = dict(zip(_GRID_KEYS, each.grid, strict=True))
            passes.append({"job": each.job, "grid": grid, "done": each.done})
            arrays |= {f"sums{i}-{k}": totals for k, totals in enumerate(each.totals)}
        try:
            codec.CHECKPOINT.write(
                self._path, {"entropy": str(self._entropy), "passes": passes}, arrays
            )
        except OSError as error:
            message = f"the checkpoint cannot be written: {error.strerror}"
            if os.path.isfile(self._path):
                message += "; the last one is kept, and a rerun resumes it"
            raise OSError(error.errno, message, self._path) from None
        now = time.monotonic()
        self._due = now + max(_INTERVAL, (now - started) / _SAVING_SHARE)


def _users_call() -> FrameType | None:
    """Return the outermost frame of the package, which stands for one call by the user."""
    frames = [frame for frame, _ in traceback.walk_stack(inspect.currentframe())]
    ours = (f for f in frames[::-1] if f.f_globals.get("__name__", "").startswith("shiftgauge."))
    return next(ours, None)


def _key(job: dict[str, Any]) -> str:
    return json.dumps([job[field] for field in _DIFFERENCES])


def _restored(stored: dict[str, Any], i: int, arrays: dict[str, Any]) -> Pass:
    names = itertools.takewhile(arrays.__contains__, (f"sums{i}-{k}" for k in itertools.count()))
    grid = Grid(*(stored["grid"][key] for key in _GRID_KEYS))
    return Pass(stored["job"], grid, int(stored["done"]), [arrays[name] for name in names])


_opened = weakref.WeakKeyDictionary[settings.CheckpointScope, Checkpoint]()


def current() -> Checkpoint | None:
    """Return the checkpoint of the settings, if they have one. The first use reads its file."""
    scope = settings.current().checkpoint
    if scope is None:
        return None
    if scope not in _opened:
        _opened[scope] = Checkpoint(scope.path)
        scope.closing.callback(_opened[scope].close)
    return _opened[scope]
