"""Which columns matter to a model's scores or to its loss, as far as the reference shows."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
from scipy.special import betainc

from shiftgauge._base.types import Doubles
from shiftgauge._learn import learners
from shiftgauge._learn.bins import Bins, Derived
from shiftgauge._learn.learners import CrossFit, Effort
from shiftgauge._learn.performance.metrics import Metric, Predictions, effects, evaluate
from shiftgauge._learn.performance.outcomes import leading_scores
from shiftgauge._learn.performance.unlabeled import Sample

IMITATION = Effort(n_trees=40, n_leaves=16, learning_rate=0.25, most_rows=8000)
_FURTHER_CLASSES = 3
_CLEAR_LOSS = 2.5  # Shuffling a column that matters raises the error by this many standard errors,
_LEAST_SHARE = 0.002  # and by this share of the variance of the predictions.
_WELL_EXPLAINED = 0.6  # Given all of a model's inputs, the trees explain this much of its scores.
_LEVEL = 0.01
_ROWS_IN_ALL = 100_000
_FEWEST_ROWS, _MOST_ROWS = 300, 4000


def imitated(predictions: Predictions, reference: Predictions) -> list[Doubles]:
    """Return the leading scores, and of many classes also those of the reference's commonest."""
    targets = [leading_scores(predictions)]
    if predictions.scores.shape[1] > 2:
        commonest = np.argsort(-reference.scores.sum(axis=0))[:_FURTHER_CLASSES]
        targets += [learners.log_odds(predictions.scores[:, k]) for k in commonest]
    return targets


def imitations(predictions: Predictions, bins: Bins, rng: np.random.Generator) -> list[CrossFit]:
    """Return trees that predict each of the reference's `imitated` scores from its features."""
    if not bins.names:
        return []
    return [CrossFit(bins, own, IMITATION, 2, rng) for own in imitated(predictions, predictions)]


def hidden_share(fits: list[CrossFit]) -> float:
    """Return how far the scores come from inputs that are not logged, from 0 to 1."""
    explained = [
        1 - np.var(own.targets - own.held_out) / own.targets.var() if own.targets.var() else 1
        for own in fits
    ]
    return float(np.clip(1 - np.mean(explained or [0]) / _WELL_EXPLAINED, 0, 1))


def telling_columns(metric: Metric, batch: Sample, bins: Bins) -> list[Hashable]:
    """Return the columns by whose categories, or quarters, a batch's labels surprise unequally."""
    rows = batch.log.labeled_rows()
    known, bins = batch.log.take(rows), bins.take(rows)
    actual = known.masses(metric)
    residuals = effects(
        evaluate(metric, known.predictions, actual).gradient, actual - batch.expected[rows]
    )
    size, excess, names = len(rows), residuals - residuals.mean(), []
    for name, is_categorical, feature in zip(
        bins.names, bins.categorical, bins.matrix.T, strict=True
    ):
        if not is_categorical:
            feature = np.searchsorted(np.quantile(feature, [0.25, 0.5, 0.75]), feature)
        counts = np.bincount(feature)
        between = (np.bincount(feature, excess) ** 2 / np.maximum(counts, 1)).sum()
        k = np.count_nonzero(counts)
        if 1 < k < size and between > 0:  # This is the F test, by the share that is explained.
            unexplained = max(1 - between / (excess @ excess), 0)
            if betainc((size - k) / 2, (k - 1) / 2, unexplained) < _LEVEL / len(bins.names):
                names.append(name)
    return names


def used_columns(fitted: CrossFit, rng: np.random.Generator) -> set[Hashable]:
    """Return the columns that the trees do worse without, on rows that they did not see."""
    columns = fitted.bins.columns()
    columns.pop(Derived.SCORE, None)
    most = int(np.clip(_ROWS_IN_ALL // max(len(columns), 1), _FEWEST_ROWS, _MOST_ROWS))
    rows = np.arange(len(fitted.folds))
    if len(rows) > most * len(fitted.models):  # One fold is enough, and takes fewer calls.
        rows = np.flatnonzero(fitted.folds == 0)
    rows = learners.some_rows(rows, most, rng)
    matrix, shuffled = fitted.bins.matrix[rows], rng.permutation(len(rows))

    def errors(predicted: Doubles) -> Doubles:
        return fitted.weights[rows] * (fitted.targets[rows] - predicted) ** 2

    least = _LEAST_SHARE * fitted.weights.mean() * fitted.held_out.var()
    used = set()
    for name, places in columns.items():
        broken = matrix.copy()
        broken[:, places] = matrix[:, places][shuffled]
        rises = errors(fitted.predict_by_fold(broken, fitted.folds[rows]))
        rises -= errors(fitted.held_out[rows])
        if rises.mean() > max(least, _CLEAR_LOSS * rises.std() / np.sqrt(len(rows))):
            used.add(name)
    return used
