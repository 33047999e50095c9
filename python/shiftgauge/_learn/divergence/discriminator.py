"""The default domain classifier."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import RidgeClassifier

from shiftgauge._base.types import Data, Doubles, Indices
from shiftgauge._learn.divergence.pooling import scaler_for

_FOLDS = 3


class Discriminator:
    """Blends three models, with weights that are fitted to their scores on unseen folds.

    Trees find non-linear shifts. A linear model on standardised columns finds faint ones in tables.
    One on the columns as they are suits counts, where standardising would inflate the rare words.
    """

    MOST_ROWS = 20_000  # of each domain, since more cost much time and add little

    def __init__(self, rows: Data, labels: Indices, groups: Indices, seed: int) -> None:
        order = np.unique(groups, return_inverse=True)[1]
        fold = np.random.default_rng(seed).permutation(order.max() + 1)[order] % _FOLDS
        self._committees, scores = [], np.zeros((len(labels), 3))
        for left_out in (fold == k for k in range(_FOLDS)):
            if left_out.any() and len(set(labels[~left_out])) == 2:
                self._committees.append(_Committee(rows[~left_out], labels[~left_out], seed))
                scores[left_out] = self._committees[-1].scores(rows[left_out])
        self._weights = _blend(scores, labels)

    def predict_proba(self, rows: Data) -> Doubles:
        total = np.zeros(rows.shape[0])
        for committee in self._committees:
            total += committee.scores(rows) @ self._weights / len(self._committees)
        return np.column_stack([expit(-total), expit(total)])

    def predict(self, rows: Data) -> Indices:
        return np.asarray(self.predict_proba(rows).argmax(axis=1))


class _Committee:
    """Holds the three models, as fitted on all the folds but one."""

    def __init__(self, rows: Data, labels: Indices, seed: int) -> None:
        rows = rows.astype(np.float64)
        self._scaler = scaler_for(rows)
        scaled = self._scaler.transform(rows)
        self._trees = ExtraTreesClassifier(
            60, min_samples_leaf=3, class_weight="balanced", random_state=seed
        ).fit(scaled, labels)
        penalty = 0.1 * rows.shape[0] + rows.shape[1]  # more columns need more shrinkage
        self._standard = RidgeClassifier(penalty, class_weight="balanced").fit(scaled, labels)
        variance = self._scaler.var_.mean() or 1.0
        self._plain = RidgeClassifier(penalty * variance, class_weight="balanced").fit(rows, labels)

    def scores(self, rows: Data) -> Doubles:
        """Return each model's score on about the scale of log-odds, as [row, model]."""
        rows = rows.astype(np.float64)
        scaled = self._scaler.transform(rows).astype(np.float64)
        linear = self._standard.decision_function(scaled), self._plain.decision_function(rows)
        trees = logit(self._trees.predict_proba(scaled)[:, 1].clip(0.01, 0.99))
        return np.column_stack([trees, *(2 * np.clip(linear, -3, 3))])


def _blend(scores: Doubles, labels: Indices) -> Doubles:
    """Return the models' weights, by a logistic regression that keeps them non-negative.

    It has no intercept, since the domains have equally many rows.
    """
    margins = scores * (2 * labels - 1)[:, None]

    def loss(weights: Doubles) -> tuple[float, Doubles]:
        margin = margins @ weights
        value = np.logaddexp(0, -margin).sum() + weights @ weights / 2
        return value, weights - expit(-margin) @ margins

    found: Doubles = minimize(loss, np.zeros(3), jac=True, bounds=[(0, None)] * 3).x
    return found
