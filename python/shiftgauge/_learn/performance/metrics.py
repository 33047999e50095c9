"""The metrics, as functions of masses.

Masses are a matrix with a row for each prediction. For a classifier, each class has a column: a
known label is a 1 in its column, and an unknown label is spread over the columns by probability.
For a regressor the row is its loss and a 1. Multiplying a row by a number weighs it.
"""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.special import betaincinv, gammaincinv, ndtri

from shiftgauge._base.types import Doubles, Indices

Metric = Literal["accuracy", "roc_auc", "f1", "precision", "recall", "mae", "rmse"]
METRICS: tuple[Metric, ...] = get_args(Metric)
OF_REGRESSORS = ("mae", "rmse")

# Each of these divides a class's hits by a mix of its predicted rows and its actual rows.
_SHARE_OF_PREDICTED = {"precision": 1.0, "f1": 0.5, "recall": 0.0}
_NO_MASS = 1e-12
_TAIL_SHARE, _FEWEST_IN_TAIL = 0.2, 10
_LEAST_ERROR = 0.1  # Errors under this share of their mean say nothing of the tail.
_HEAVIEST = 2.0  # The logarithms of the errors are taken to deviate by this much at most.
_RARITY = 0.125


class Predictions(NamedTuple):
    """Holds what a model said of some rows."""

    scores: Doubles
    """A column of probabilities for each class, or one column of a regressor's outputs.

    Of two classes, the second is the positive one.
    """
    classes: Indices
    """The predicted class of each row, which is 0 for a regressor."""

    def take(self, rows: Indices) -> Predictions:
        return Predictions(self.scores[rows], self.classes[rows])

    def followed_by(self, other: Predictions) -> Predictions:
        scores = np.concatenate([self.scores, other.scores])
        return Predictions(scores, np.concatenate([self.classes, other.classes]))


class Evaluation(NamedTuple):
    """Holds a metric's value, which is NaN if it is undefined, and its gradient in the masses."""

    value: float
    gradient: Doubles


class Estimate(NamedTuple):
    """Holds a value and the limits of its interval."""

    value: float
    low: float
    high: float


def evaluate(metric: Metric, predictions: Predictions, masses: Doubles) -> Evaluation:
    """Return the metric of these masses. More than two classes are averaged with equal weights."""
    if metric in OF_REGRESSORS:
        return _mean_loss(masses, root=metric == "rmse")
    if metric == "accuracy":
        is_hit = predictions.classes[:, None] == np.arange(masses.shape[1])
        value = masses[is_hit].sum() / masses.sum()
        return Evaluation(float(value), (is_hit - value) / masses.sum())
    if metric == "roc_auc":
        return _roc_auc(predictions.scores, masses)
    return _hit_ratio(predictions.classes, masses, _SHARE_OF_PREDICTED[metric])


def effects(gradient: Doubles, masses: Doubles) -> Doubles:
    """Return how much each row of these masses adds to the metric, to first order."""
    return np.einsum("ik,ik->i", gradient, masses)


def quantile(metric: Metric, mean: float, variance: float, share: float) -> float:
    """Return a quantile of the beta law with these moments, or of the gamma law for a loss."""
    mean = clipped(metric, mean)
    if metric in OF_REGRESSORS:
        if mean * variance <= 0:
            return mean
        return float(gammaincinv(mean**2 / variance, share)) * variance / mean
    if variance <= 0:
        return mean
    size = mean * (1 - mean) / variance - 1
    if size <= 0:  # No beta law is this wide.
        return 0.0 if share < 0.5 else 1.0
    return float(betaincinv(mean * size, (1 - mean) * size, share))


def rare_loss(metric: Metric, losses: Doubles, size: float) -> float:
    """Return a loss that one in eight samples of this size would hold, even if these hold none.

    Most samples of skewed losses lack the few that make much of the mean. So the largest errors
    are continued as a lognormal tail, whose slope is raised by its standard error.
    """
    power = 2 if metric == "rmse" else 1
    errors = np.sort(losses)[::-1] ** (1 / power)
    n_notable = int(np.count_nonzero(errors > _LEAST_ERROR * errors.mean()))
    k = min(max(int(_TAIL_SHARE * n_notable), _FEWEST_IN_TAIL), n_notable - 1)
    if k < 1:
        return float(losses.max())
    heights = np.log(errors[: k + 1])
    deviates = -ndtri((np.arange(k + 1) + 0.5) / len(errors))
    slope = (heights - heights[k]).sum() / (deviates - deviates[k]).sum()
    slope = min(slope * (1 + 1 / math.sqrt(k)), _HEAVIEST)
    return math.exp(power * (heights[k] + slope * (-ndtri(_RARITY / size) - deviates[k])))


def clipped(metric: Metric, value: float) -> float:
    """Return the nearest value that the metric can take."""
    return float(np.clip(value, 0, math.inf if metric in OF_REGRESSORS else 1))


def _undefined(masses: Doubles) -> Evaluation:
    return Evaluation(math.nan, np.zeros_like(masses))


def _mean_loss(masses: Doubles, *, root: bool) -> Evaluation:
    loss, size = masses.sum(axis=0)
    value = max(float(loss / size), 0.0)
    gradient = np.tile([1 / size, -value / size], (len(masses), 1))
    if root and value > 0:
        return Evaluation(math.sqrt(value), gradient / (2 * math.sqrt(value)))
    return Evaluation(value, gradient)


def _hit_ratio(classes: Indices, masses: Doubles, share_of_predicted: float) -> Evaluation:
    """Return precision, recall or F1. In an average, a class with no divisor counts as 0."""
    rows, n_classes = np.arange(len(masses)), masses.shape[1]
    hits = np.bincount(classes, masses[rows, classes], n_classes)
    predicted, actual = np.bincount(classes, masses.sum(axis=1), n_classes), masses.sum(axis=0)
    divisors = share_of_predicted * predicted + (1 - share_of_predicted) * actual
    counted = np.array([False, True]) if n_classes == 2 else predicted + actual > _NO_MASS
    defined = counted & (divisors > _NO_MASS)
    if not defined.any():
        return _undefined(masses)
    slopes = np.divide(1 / counted.sum(), divisors, out=np.zeros(n_classes), where=defined)
    terms = hits * slopes
    costs = np.divide(terms, divisors, out=np.zeros(n_classes), where=defined)
    gradient = -share_of_predicted * costs[classes, None] - (1 - share_of_predicted) * costs
    gradient[rows, classes] += slopes[classes]
    return Evaluation(float(terms.sum()), gradient)


def _roc_auc(scores: Doubles, masses: Doubles) -> Evaluation:
    """Return the mean area of each class against the rest. A tie counts as half."""
    n_classes, row_masses = masses.shape[1], masses.sum(axis=1)
    areas, gradient, of_rows = [], np.zeros_like(masses), np.zeros(len(masses))
    for k in [1] if n_classes == 2 else range(n_classes):
        ranks = np.unique(scores[:, k], return_inverse=True)[1]
        positive = np.bincount(ranks, masses[:, k])
        negative = np.bincount(ranks, row_masses - masses[:, k])
        all_positive, all_negative = positive.sum(), negative.sum()
        if min(all_positive, all_negative) <= _NO_MASS:
            continue
        below = (np.cumsum(negative) - negative / 2) / all_negative
        above = 1 - (np.cumsum(positive) - positive / 2) / all_positive
        area = positive @ below / all_positive
        as_negative = (above[ranks] - area) / all_negative
        gradient[:, k] += (below[ranks] - area) / all_positive - as_negative
        of_rows += as_negative
        areas.append(area)
    if not areas:
        return _undefined(masses)
    return Evaluation(float(np.mean(areas)), (gradient + of_rows[:, None]) / len(areas))
