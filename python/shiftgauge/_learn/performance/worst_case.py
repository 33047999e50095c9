"""The critic's limit on a batch's accuracy, from logged scores and features."""

from __future__ import annotations

import numpy as np

from shiftgauge._base.types import Doubles
from shiftgauge._learn import learners
from shiftgauge._learn.bins import MISSING, Bins
from shiftgauge._learn.bounds import critic
from shiftgauge._learn.performance.logs import Log

_MOST_ROWS = 1000
_MOST_CATEGORIES = 12  # of one column, and the commonest among these rows


def least_accuracy(
    logs: tuple[Log, Log],
    bins: tuple[Bins, Bins],
    threshold: float,
    delta: float,
    rng: np.random.Generator,
) -> float | None:
    """Return the limit, given the reference's labelled rows and the batch's, if it has enough."""
    reference, batch = logs
    if batch.size < critic.FEWEST_ROWS:
        return None
    ours, theirs = (learners.some_rows(np.arange(own.size), _MOST_ROWS, rng) for own in logs)
    said = reference.predictions.take(ours).followed_by(batch.predictions.take(theirs))
    logits = learners.log_odds(said.scores)
    if logits.shape[1] == 2:
        logits = logits[:, 1:] - learners.log_odds(np.array(threshold))
    matrix = np.concatenate([bins[0].matrix[ours], bins[1].matrix[theirs]])
    rows = critic.Rows(said.classes, logits, _features(matrix, bins[0]), len(ours))
    n_errors = int(np.count_nonzero(reference.predictions.classes != reference.labels))
    return max(1 - sum(critic.terms(rows, n_errors, reference.size, delta, rng)), 0.0)


def _features(matrix: np.ndarray, bins: Bins) -> Doubles:
    """Return standardised columns: the rank of each number, and flags for categories and gaps."""
    columns = []
    for feature, is_categorical in zip(matrix.T, bins.categorical, strict=True):
        if is_categorical:
            commonest = np.argsort(-np.bincount(feature), kind="stable")[:_MOST_CATEGORIES]
            columns += [feature == code for code in commonest]
        else:
            columns += [feature, feature == MISSING]
    varying = [own for own in columns if own.min() < own.max()]
    features = np.array(varying, np.float64).reshape(-1, len(matrix)).T
    return (features - features.mean(axis=0)) / features.std(axis=0)
