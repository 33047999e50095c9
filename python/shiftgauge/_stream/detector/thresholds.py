"""Thresholds that give the asked run length, found on mock streams of the reference's rows."""

from __future__ import annotations

import math

import numpy as np

from shiftgauge import _core, _engine
from shiftgauge._base import progress
from shiftgauge._base.types import Doubles, Floats
from shiftgauge._stream.detector.averaging import Averaging

_LAPS = 32  # A mock alarm is timed to one of this many parts of its stream.
_STREAM_LENGTH = 2  # A mock stream lasts this many times the run length that it measures.
_FEWEST_STREAMS, _MOST_STREAMS = 320, 2000
_USUAL_ROWS = 1_000_000  # Short mock streams are more numerous, and have this many rows in all.
_MOST_WORK = 2.5e9  # features, over all the mock rows
_STRETCHES = 256
_RUNS_DRAWN = 2
# Replayed runs make no new peaks, so the tail that is drawn through them is too light. This raises
# the thresholds by how far they reach past the mock streams. It was fitted on AR(1) series.
_UNSEEN_PEAKS = 0.15
_GUMBEL_SCALE = math.sqrt(6) / math.pi  # in standard deviations
# No threshold is this near to a peak that every stream reaches, or to 0.
_MARGIN, _LEAST_THRESHOLD = 1e-3, 1e-5


def calibrated(
    features: Floats,
    averaging: Averaging,
    false_alarm_every: int,
    run_length: int,
    rng: np.random.Generator,
) -> Floats:
    """Return the thresholds as [average, form], given centred features in time order.

    Each statistic is scored against the spread of its own peaks, so that all of them raise about
    equally many false alarms. One level of that score then gives the run length.
    """
    size, n_features = features.shape
    measured = min(false_alarm_every, _MOST_WORK / (_FEWEST_STREAMS * _STREAM_LENGTH * n_features))
    drawn, shortfall = 1, 0.0
    if run_length > 1:
        # Each join between two runs loses some of the dependence, so joins are made rarer.
        drawn = _RUNS_DRAWN * run_length
        # A longer mock stream would replay all the runs, and never see worse than the worst.
        shortfall = max(math.log(measured / max(size / 8, 2 * run_length)), 0)
        measured = min(measured, max(size / 8, 2 * run_length))
    lap_size = math.ceil(_STREAM_LENGTH * measured / _LAPS)
    n_streams = min(max(_USUAL_ROWS // (_LAPS * lap_size), _FEWEST_STREAMS), _MOST_STREAMS)
    peaks = _core.mock_peaks(
        progress.runtime(),
        features,
        averaging,
        _errors_of_mean(features, n_streams, run_length, rng),
        rng.integers(2**64, size=n_streams, dtype=np.uint64),
        drawn,
        _LAPS,
        lap_size,
    ).astype(np.float64)

    highest = peaks.max(axis=1)
    usual = highest.mean(axis=0)
    spread = np.maximum(highest.std(axis=0), np.finfo(np.float32).tiny)
    floor = np.where(
        highest.min(axis=0) >= (1 - _MARGIN) * np.median(highest, axis=0), (1 + _MARGIN) * usual, 0
    )
    floor = np.maximum(floor, _LEAST_THRESHOLD)
    scores = np.where(peaks > floor, (peaks - usual) / spread, -np.inf).max(axis=2)
    level = _level_for(measured / lap_size, scores)
    # Beyond what was measured, the peaks are taken to have the tail of Gumbel's law.
    level += _GUMBEL_SCALE * math.log(false_alarm_every / measured)
    thresholds = np.maximum(usual + level * spread, floor).reshape(len(averaging.gains), -1)
    thresholds *= 1 + _UNSEEN_PEAKS * math.log1p(shortfall)
    # The mock streams have exactly the reference's variances, which are themselves estimates. This
    # is the first term by which the square of Student's quantile exceeds that of the normal one.
    degrees_of_freedom = size / np.minimum(1 / averaging.gains[:, None], run_length)
    return (thresholds * (1 + math.log(false_alarm_every) / degrees_of_freedom)).astype(np.float32)


def _errors_of_mean(
    features: Floats, count: int, run_length: int, rng: np.random.Generator
) -> Floats:
    """Return draws of the error in the reference's mean, as [draw, feature].

    Each gives the sums over stretches of the reference a random normal weight.
    """
    n_stretches = min(_STRETCHES, len(features) // run_length)
    if run_length == 1:  # The rows may be sorted, and a stretch must not inherit that.
        features = features[rng.permutation(len(features))]
    starts = np.arange(n_stretches) * len(features) // n_stretches
    sums = np.add.reduceat(features, starts, dtype=np.float64)
    weights = rng.standard_normal((count, n_stretches)) / len(features)
    return _engine.inner_products(weights, np.ascontiguousarray(sums.T)).astype(np.float32)


def _level_for(laps: float, scores: Doubles) -> float:
    """Return the score that streams first pass after this many laps on average.

    `scores` are laid out as [stream, lap]. A stream that never passes adds its time and no alarm.
    """
    records = np.maximum.accumulate(scores, axis=1)
    levels = np.unique(records[np.isfinite(records)])
    if not len(levels):
        return 0.0
    quiet_laps = np.searchsorted(np.sort(records, axis=None), levels, side="right")
    alarms = len(records) - np.searchsorted(np.sort(records[:, -1]), levels, side="right")
    long_enough = quiet_laps + alarms / 2 >= laps * alarms
    level = float(levels[long_enough.argmax()])
    return level + _MARGIN  # Rounding must not let a score that ties with the level pass it.
