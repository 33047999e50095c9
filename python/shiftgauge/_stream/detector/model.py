"""What a detector learns from its reference, and what it remembers of its stream."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shiftgauge import _core
from shiftgauge._base import checks
from shiftgauge._base.types import Floats, Indices
from shiftgauge._stats import serial
from shiftgauge._stats.serial import memory
from shiftgauge._stream.detector import averaging, thresholds
from shiftgauge._stream.detector.averaging import Averaging
from shiftgauge._stream.detector.features import FeatureMap, feature_map

_FEWEST_ROWS = 50
_FEWEST_RUNS = 10
_FEWEST_LANDMARKS, _MOST_LANDMARKS = 64, 256
_ROWS_FOR_LANDMARK = 8
_MOST_HELD_ROWS = 50_000
_MOST_HELD_FEATURES = 2**24
_MOST_RECENT = 2048  # An onset is sought among at most this many rows.
_BYTES_FOR_COLUMN = 150_000  # Each mock stream and each latest row has its own features.
_STRETCHES = 16  # A reference that is too long is cut down to this many stretches of time.


class Model(NamedTuple):
    """Holds all that stays fixed while a stream is watched. The core reads it by these names."""

    map: FeatureMap
    mean: Floats
    """Each feature's mean in the reference."""
    averaging: Averaging
    thresholds: Floats
    """The highest ordinary value of each statistic, as [average, form]."""


class Memory(NamedTuple):
    """Holds the arrays that the core changes as it takes rows."""

    averages: Floats
    """The exponential averages of the features less their mean, as [average, feature]."""
    recent: Floats
    """The latest rows' features. A row's place is its position, modulo the length."""
    seen: Indices
    """One number, which counts the rows so far."""

    @classmethod
    def empty(cls, model: Model) -> Memory:
        """Return the memory of a stream that has not begun."""
        gains = model.averaging.gains
        n_recent = min(round(4 / float(gains.min())), _MOST_RECENT)  # twice the longest span
        return cls(
            averages=np.zeros((len(gains), len(model.mean)), np.float32),
            recent=np.zeros((n_recent, len(model.mean)), np.float32),
            seen=np.zeros(1, np.int64),
        )


def run_length_of(reference: serial.Series) -> int | None:
    """Return the runs that a reference's memory calls for. Warn if it may as well be sorted."""
    found = serial.memory_of(reference)
    if found.kind == "long" and memory.local_span(reference) is None:
        checks.warn(
            "the reference's rows resemble their neighbours over much of its length, so either "
            "they are sorted, or they are a series that drifts slowly. They were taken as "
            "independent, which is right if they are sorted: pass run_length=None to say so. If "
            "they are a series, its drift will raise alarms: give a longer reference"
        )
        return None
    is_series = found.kind in ("short", "long")
    return serial.run_for(found.span if is_series else None, reference.size, _FEWEST_RUNS)


def fitted(
    rows: Floats,
    *,
    standardise: bool,
    false_alarm_every: int,
    run_length: int | None,
    rng: np.random.Generator,
) -> Model:
    """Return the model of a reference. Unless `standardise`, the kernel keeps the rows' scales."""
    _require_enough(len(rows), run_length)
    checks.require_memory(
        _BYTES_FOR_COLUMN * rows.shape[1],
        f"a detector of {rows.shape[1]:,} numbers a row",
        "watch fewer columns",
    )
    wanted = min(max(2 * rows.shape[1], _FEWEST_LANDMARKS), _MOST_LANDMARKS)
    mapping = feature_map(rows, min(wanted, len(rows) // _ROWS_FOR_LANDMARK), standardise, rng)

    n_features = mapping.n_joint + _core.marginal_features * rows.shape[1]
    most = min(_MOST_HELD_ROWS, max(_MOST_HELD_FEATURES // n_features, 1000))
    features = mapping.features(rows[_at_most(most, len(rows), run_length, rng)])
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    features -= mean
    run = run_length or 1
    kept = averaging.fitted(features, mean, mapping, false_alarm_every, run)
    highest = thresholds.calibrated(features, kept, false_alarm_every, run, rng)
    return Model(mapping, mean, kept, highest)


def _require_enough(size: int, run_length: int | None) -> None:
    if size < _FEWEST_ROWS:
        raise ValueError(
            f"a detector needs a reference of at least {_FEWEST_ROWS} rows, not {size}"
        )
    if run_length is not None and size < _FEWEST_RUNS * run_length:
        raise ValueError(
            f"a detector needs {_FEWEST_RUNS} runs in its reference: {_FEWEST_RUNS * run_length:,} "
            f"rows at run_length={run_length}, not {size:,}"
        )


def _at_most(most: int, size: int, run_length: int | None, rng: np.random.Generator) -> Indices:
    """Return all the rows, or about `most` of them, in stretches if their order matters."""
    length = 1
    if run_length is not None:
        length = max(most // _STRETCHES, run_length)
        most = max(most, _STRETCHES * length)
    if size <= most:
        return np.arange(size)
    starts = length * np.sort(rng.choice(size // length, most // length, replace=False))
    return (starts[:, None] + np.arange(length)).ravel()
