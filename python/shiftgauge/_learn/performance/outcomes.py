"""What label, or what loss, the reference leads one to expect of a row.

The scores are calibrated first. Trees then learn from the features what is left, as where a model
is too sure of one subgroup. They count only as far as they help on rows that they did not see.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from shiftgauge._base.types import Doubles, Flags
from shiftgauge._learn import learners
from shiftgauge._learn.bins import Bins, Derived
from shiftgauge._learn.learners import CrossFit, Effort, log_odds
from shiftgauge._learn.performance.logs import Log
from shiftgauge._learn.performance.metrics import Metric, Predictions

_OF_LABELS = Effort(n_trees=40, n_leaves=8, learning_rate=0.15, most_rows=50_000, largest_leaf=50)
_OF_LOSSES = Effort(n_trees=80, n_leaves=24, learning_rate=0.08, most_rows=50_000)
_N_FOLDS = 3
_N_KNOTS = 7
_CLEAR_GAIN = 2  # The trees must help by this many standard errors.
_LEAST_VARIANCE = 0.02  # This bounds the step that one surprising label can ask of the trees.
_LEAST_LOSS = 0.02  # No row is expected to err by less than this share of the usual error.
_LEAST_PROBABILITY = 1e-6


def leading_scores(predictions: Predictions) -> Doubles:
    """Return a regressor's outputs, or the logit of the positive or else the predicted class."""
    scores = predictions.scores
    if scores.shape[1] == 1:
        return scores[:, 0]
    return log_odds(scores[:, 1] if scores.shape[1] == 2 else scores.max(axis=1))


class LossModel:
    """Expects a regressor's loss, from the features and its output.

    The trees learn the absolute error. With its square they would chase outliers.
    """

    def __init__(self, metric: Metric, log: Log, bins: Bins, rng: np.random.Generator) -> None:
        self._outputs, self._power = leading_scores(log.predictions), 2 if metric == "rmse" else 1
        errors, losses = log.masses("mae")[:, 0], log.masses(metric)[:, 0]
        excess = errors / (errors.mean() or 1) - 1
        fitted = CrossFit(self._features(log.predictions, bins), excess, _OF_LOSSES, _N_FOLDS, rng)
        self.trees = [fitted] if _helps(fitted.held_out, excess) else []
        shape = self._shape(fitted.held_out)
        self._mean, self._mean_shape, self._slope = losses.mean(), shape.mean(), 0.0
        if self.trees:
            self._slope = max(np.cov(shape, losses, ddof=0)[0, 1] / shape.var(), 0)
        self.held_out = self._masses(fitted.held_out)

    def expected(self, predictions: Predictions, bins: Bins) -> Doubles:
        """Return the expected masses of new rows."""
        if not self.trees:
            return self._masses(np.zeros(len(bins.matrix)))
        return self._masses(self.trees[0].predict(self._features(predictions, bins).matrix))

    def _features(self, predictions: Predictions, bins: Bins) -> Bins:
        return bins.beside(Derived.SCORE, leading_scores(predictions), self._outputs)

    def _shape(self, excess: Doubles) -> Doubles:
        return np.maximum(1 + excess, 0) ** self._power

    def _masses(self, excess: Doubles) -> Doubles:
        losses = self._mean + self._slope * (self._shape(excess) - self._mean_shape)
        losses = np.maximum(losses, _LEAST_LOSS**self._power * self._mean)
        return np.column_stack([losses, np.ones(len(losses))])


class LabelModel:
    """Expects a classifier's labels.

    It refines the chance of one event: the positive class of two, or the predicted class of more.
    The other classes share the rest.
    """

    def __init__(self, metric: Metric, log: Log, bins: Bins, rng: np.random.Generator) -> None:
        predictions, masses = log.predictions, log.masses(metric)
        self._scaling = (
            None if masses.shape[1] == 2 else learners.scaling(predictions.scores, masses)
        )
        events = masses[_is_event(predictions)]
        self._logits = log_odds(self._scaled(predictions)[_is_event(predictions)])
        self._knots = np.unique(np.quantile(self._logits, np.linspace(0, 1, _N_KNOTS)))

        features = bins.beside(Derived.SCORE, self._logits, self._logits)

        self.trees: list[CrossFit] = []
        self._stages: list[int] = []
        held_out: list[Doubles] = []
        self._calibrate(self._design(self._logits, held_out), events)
        for stage, signs in enumerate(_signs(predictions)):
            design = self._design(self._logits, held_out)
            chances = expit(self._logits + design @ self._coefficients)
            # The trees take one Newton step on the logits.
            variances = np.maximum(chances * (1 - chances), _LEAST_VARIANCE)
            residuals = signs * (events - chances)
            fitted = CrossFit(features, residuals / variances, _OF_LABELS, _N_FOLDS, rng, variances)
            if _helps(fitted.held_out, residuals):
                self.trees.append(fitted)
                self._stages.append(stage)
                held_out.append(signs * fitted.held_out)
                self._calibrate(self._design(self._logits, held_out), events)
        self.held_out = self._masses(predictions, held_out)

    def expected(self, predictions: Predictions, bins: Bins) -> Doubles:
        """Return the expected masses of new rows."""
        logits = log_odds(self._scaled(predictions)[_is_event(predictions)])
        matrix = bins.beside(Derived.SCORE, logits, self._logits).matrix
        fits = zip(_signs(predictions)[self._stages], self.trees, strict=True)
        return self._masses(predictions, [signs * own.predict(matrix) for signs, own in fits])

    def _scaled(self, predictions: Predictions) -> Doubles:
        return self._scaling.applied(predictions.scores) if self._scaling else predictions.scores

    def _design(self, logits: Doubles, steps: list[Doubles]) -> Doubles:
        """Return a level, a slope, any steps of the trees, and a tent around each knot."""
        tents = [np.interp(logits, self._knots, unit) for unit in np.eye(len(self._knots))]
        return np.column_stack([np.ones(len(logits)), logits, *steps, *tents])

    def _calibrate(self, design: Doubles, events: Doubles) -> None:
        # A small reference bends the curve little, and a large one as it likes.
        penalties = np.ones(design.shape[1])
        penalties[-len(self._knots) :] = 4
        self._coefficients = learners.logistic(design, events, self._logits, penalties)

    def _masses(self, predictions: Predictions, steps: list[Doubles]) -> Doubles:
        is_event, scaled = _is_event(predictions), self._scaled(predictions)
        logits = log_odds(scaled[is_event])
        chances = expit(logits + self._design(logits, steps) @ self._coefficients)
        masses = np.where(is_event, 0, np.maximum(scaled, _LEAST_PROBABILITY))
        masses *= ((1 - chances) / masses.sum(axis=1))[:, None]
        masses[is_event] = chances
        return masses


def _is_event(predictions: Predictions) -> Flags:
    """Return a matrix that flags one class in each row."""
    size, n_classes = predictions.scores.shape
    classes = np.ones(size, np.int64) if n_classes == 2 else predictions.classes
    return classes[:, None] == np.arange(n_classes)


def _signs(predictions: Predictions) -> Doubles:
    """Return a row for each fit of trees: the way that its step moves each row's logit.

    Of two classes, the first fit learns where the predicted class is wrong more often than the
    scores say. Those errors go both ways, and would cancel in a fit for the positive class.
    """
    ones = np.ones((1, len(predictions.classes)))
    return (
        np.vstack([2 * predictions.classes - 1, ones]) if predictions.scores.shape[1] == 2 else ones
    )


def _helps(held_out: Doubles, residuals: Doubles) -> bool:
    """Return whether predictions go with the residuals by more than chance."""
    products = (held_out - held_out.mean()) * residuals
    return bool(products.sum() > _CLEAR_GAIN * np.linalg.norm(products))
