"""The estimate that uses none of the batch's labels.

It is the metric of the expected labels, corrected by the reference's residuals under weights that
make it resemble the batch. That is right if either the expectations or the weights are.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from shiftgauge._base.types import Doubles
from shiftgauge._learn.bins import Bins
from shiftgauge._learn.overlap import Overlap
from shiftgauge._learn.performance import metrics, slices
from shiftgauge._learn.performance.logs import Log
from shiftgauge._learn.performance.metrics import OF_REGRESSORS, Estimate, Metric, effects

_LARGE_LOSS = 0.99  # A row without support may lose as much as this quantile of the reference.
MOST_HIDDEN_DRIFT = 0.25
"""Past this drift from inputs that are not logged, the rows that moved count as unsupported."""
_ERROR_OF_HIDDEN = 0.15  # Each unit of that drift adds this standard error; to a loss, as a share.


class Sample(NamedTuple):
    """Holds a table's log, and the masses that the reference leads one to expect of its rows."""

    log: Log
    expected: Doubles
    features: Bins | None = None


def estimate(
    metric: Metric, reference: Sample, batch: Sample, found: Overlap, drift: float, tail: float
) -> Estimate:
    """Return the batch's likely metric, and limits that are each passed with chance `tail`."""
    n, actual = batch.log.size, reference.log.masses(metric)
    # The reference's rows come with no mass, to learn the gradient there.
    value, gradient = metrics.evaluate(
        metric,
        batch.log.predictions.followed_by(reference.log.predictions),
        np.concatenate([batch.expected / n, np.zeros_like(actual)]),
    )
    if math.isnan(value):
        return Estimate(value, value, value)
    residuals = effects(gradient[n:], actual - reference.expected)
    batch_noise = label_variances(metric, gradient[:n], batch.expected)
    reference_noise = label_variances(metric, gradient[n:], reference.expected)
    if metric in OF_REGRESSORS and reference_noise.any():
        factor = (found.weights @ residuals**2) / (found.weights @ reference_noise)
        batch_noise, reference_noise = factor * batch_noise, factor * reference_noise

    correction = float(found.weights @ residuals)
    # Few rows with large weights may all happen to be right, so their expected noise is a floor.
    of_correction = max(float(found.weights**2 @ own) for own in (residuals**2, reference_noise))
    # A correction of one standard error counts by half.
    kept = correction**2 / (correction**2 + of_correction) if correction else 0.0
    shrunk = metrics.clipped(metric, value + kept * correction)

    variance = batch_noise.mean() / n + of_correction
    scale = value if metric in OF_REGRESSORS else 1
    variance += (_ERROR_OF_HIDDEN * found.hidden_drift * scale) ** 2
    corrected = metrics.clipped(metric, value + correction)
    low = metrics.quantile(metric, min(shrunk, corrected), variance, tail)
    high = metrics.quantile(metric, max(shrunk, corrected), variance, 1 - tail)
    if metric in OF_REGRESSORS:
        size = min(n, found.effective_size)
        high = _with_rare_loss(metric, max(shrunk, corrected), variance, actual[:, 0], size, tail)
    else:  # The realised metric moves in steps of one label.
        half_step = np.ptp(gradient[:n], axis=1).mean() / (2 * n)
        low, high = low - half_step, high + half_step
    # Drift is no noise of single labels, so it does not shrink where the metric is near its end.
    strayed = -ndtri(tail) * drift
    low, high = (
        shrunk - math.hypot(shrunk - low, strayed),
        shrunk + math.hypot(high - shrunk, strayed),
    )
    if (doubts := _doubts(found)).any():
        least, most = _extremes(metric, batch, doubts[:, None], gradient[:n], actual)
        low, high = low + min(least - value, 0), high + max(most - value, 0)
    low, high = metrics.clipped(metric, low), metrics.clipped(metric, high)
    return Estimate(shrunk, min(low, shrunk), max(high, shrunk))


def _with_rare_loss(
    metric: Metric, value: float, variance: float, losses: Doubles, size: float, tail: float
) -> float:
    """Return the upper limit of a mean loss, if one of `size` rows has a rare one."""
    power = 2 if metric == "rmse" else 1
    mean, variance = value**power, variance * (power * value ** (power - 1)) ** 2
    step = metrics.rare_loss(metric, losses, size) * mean / (losses.mean() or 1) / (size + 1)
    mean += step - mean / (size + 1)
    return metrics.quantile(metric, mean, variance + step**2, 1 - tail) ** (1 / power)


def label_variances(metric: Metric, gradient: Doubles, expected: Doubles) -> Doubles:
    """Return the variance of each row's effect. A loss is taken to vary as much as its mean."""
    if metric in OF_REGRESSORS:
        return (gradient[:, 0] * expected[:, 0]) ** 2
    return effects((gradient - effects(gradient, expected)[:, None]) ** 2, expected)


def _doubts(found: Overlap) -> Doubles:
    """Return the share of each of the batch's rows that may have any label."""
    doubts = found.outside * found.unsupported / (found.outside.mean() or 1)
    return np.maximum(doubts, found.hidden_drift * (found.hidden_drift > MOST_HIDDEN_DRIFT))


def _extremes(
    metric: Metric, batch: Sample, doubts: Doubles, gradient: Doubles, actual: Doubles
) -> tuple[float, float]:
    """Return the least and the largest metric that the rows without support could bring about."""
    if metric in OF_REGRESSORS:
        large = max(np.quantile(actual[:, 0], _LARGE_LOSS), batch.expected[:, 0].max())
        ends = [np.array([0.0, 1.0]), np.array([large, 1.0])]
    else:
        classes = np.arange(gradient.shape[1])
        ends = [pick(gradient, axis=1)[:, None] == classes for pick in (np.argmin, np.argmax)]
    least, most = (
        metrics.evaluate(
            metric, batch.log.predictions, (1 - doubts) * batch.expected + doubts * end
        )
        for end in ends
    )
    return float(np.nan_to_num(least.value)), float(np.nan_to_num(most.value, nan=1))


def straying(metric: Metric, reference: Sample, length: int) -> float:
    """Return how far the metric strays from expectation in stretches of so many reference rows.

    It is a standard deviation, net of chance. Where it is not 0, the label's relation to the inputs
    already moved within the reference, and may be expected to move as much again.
    """
    log = reference.log
    if log.size < 3 * length or _is_sorted(log.labels):
        return 0.0
    gradient = metrics.evaluate(metric, log.predictions, reference.expected / log.size).gradient
    return slices.straying(effects(gradient, log.masses(metric) - reference.expected), length)


def _is_sorted(labels: Doubles) -> bool:
    """Return whether the rows were put in the order of their labels, which is then no time."""
    steps = np.diff(labels)
    n_values = len(np.unique(labels))
    are_grouped = np.count_nonzero(steps) < n_values <= len(labels) / 2
    return bool(are_grouped or (steps >= 0).all() or (steps <= 0).all())
