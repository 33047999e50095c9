"""The disagreement discrepancy (Rosenfeld and Garg, 2023). docs/theory.md has the derivation.

A critic is a linear classifier that is trained to agree with the model on the source, and to
disagree with it on the target. What it gains on rows that it has not seen stands for what the true
labels could gain.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from shiftgauge._base.types import Doubles, Flags, Indices
from shiftgauge._learn import learners
from shiftgauge._learn.bounds.certificate import Terms
from shiftgauge._stats.deviations import lower_share, upper_share

FEWEST_ROWS = 20
"""A critic that has fewer rows of either domain can learn nothing, and would seem harmless."""

_PENALTY = 1e-3  # on the squared weights of standardised features
_MOST_STEPS = 40


class Rows(NamedTuple):
    """Holds what a critic sees of the source's rows and then of the target's."""

    predicted: Indices
    """The model's class, numbered from 0."""
    scores: Doubles
    """The model's logit for each class, or of two classes the second one's log odds alone."""
    features: Any
    """A dense or sparse matrix of standardised columns. It may have none."""
    n_source: int


def terms(
    rows: Rows, n_errors: int, n_labeled: int, delta: float, rng: np.random.Generator
) -> Terms:
    """Return the terms of the limit, given the model's errors on the source's labelled rows."""
    m, n = rows.n_source, len(rows.predicted) - rows.n_source
    in_target = np.arange(m + n) >= m
    folds = np.concatenate([learners.folds(size, 2, rng) for size in (m, n)])
    views = [rows._replace(features=np.empty((m + n, 0))), rows][: 1 + bool(rows.features.shape[1])]
    error = n_errors / n_labeled
    of_error = upper_share(n_errors, n_labeled, delta) - error

    def of_critic(differs: Flags) -> Terms:
        ours, theirs = int(differs[:m].sum()), int(differs[m:].sum())
        reaches = ours / m - lower_share(ours, m, delta), upper_share(theirs, n, delta) - theirs / n
        slack = math.hypot(of_error, *reaches)
        return Terms(error, of_error, theirs / n - ours / m, slack - of_error)

    # The model is a critic too, which gains nothing. So the limit is never under the source's.
    found = [
        np.zeros(m + n, bool),
        *(own for view in views for own in _disagreements(view, in_target, folds, rng)),
    ]
    return max(map(of_critic, found), key=sum)


def _disagreements(rows: Rows, in_target: Flags, folds: Indices, rng: np.random.Generator) -> Flags:
    """Return where each of two critics, trained on the other fold, differs from the model.

    The first has a convex loss. That is blind to a direction in which the target only spreads more,
    both ways, as when two copies of a feature come apart. So the second goes on from there, with a
    nudge and with a loss that counts rows.
    """
    scores = rows.scores / (np.sqrt(np.mean(rows.scores**2)) or 1)
    differs = np.empty((2, len(folds)), bool)
    for is_held in (folds == 0, folds == 1):
        seen = _Critic(rows.predicted[~is_held], scores[~is_held], rows.features[~is_held])
        held = _Critic(rows.predicted[is_held], scores[is_held], rows.features[is_held])
        first = seen.fitted(in_target[~is_held], np.zeros(seen.size), is_convex=True)
        second, nudge = first, rng.normal(0, seen.size**-0.5, seen.size)
        if rows.features.shape[1]:
            second = seen.fitted(in_target[~is_held], first + nudge, is_convex=False)
        differs[:, is_held] = held.differs(first), held.differs(second)
    return differs


class _Critic:
    """Holds some rows. A critic's logits for them are a multiple of the model's, plus a linear map.

    Its parameters are that multiple, an intercept for each logit, and then the map's weights.
    """

    def __init__(self, predicted: Indices, scores: Doubles, features: Any) -> None:
        self._predicted, self._scores, self._features = predicted, scores, features
        self._width = scores.shape[1]
        self.size = 1 + (1 + features.shape[1]) * self._width

    def _logits(self, parameters: Doubles) -> Doubles:
        linear = parameters[1:].reshape(-1, self._width)
        return parameters[0] * self._scores + linear[0] + self._features @ linear[1:]

    def differs(self, parameters: Doubles) -> Flags:
        logits = self._logits(parameters)
        return (logits[:, 0] > 0 if self._width == 1 else logits.argmax(axis=1)) != self._predicted

    def _leads(self, logits: Doubles) -> tuple[Doubles, Doubles]:
        """Return the log odds of the model's class, and their gradient in the logits."""
        if self._width == 1:
            signs = 2.0 * self._predicted[:, None] - 1
            return (signs * logits)[:, 0], signs
        is_own = self._predicted[:, None] == np.arange(self._width)
        others = np.where(is_own, -np.inf, logits)
        rest = logsumexp(others, axis=1)
        return logits[is_own] - rest, is_own - np.exp(others - rest[:, None])

    def fitted(self, in_target: Flags, start: Doubles, *, is_convex: bool) -> Doubles:
        """Return the parameters under which the model's class is likely on the source alone."""
        signs = np.where(in_target, 1.0, -1.0)
        shares = 1 / np.bincount(in_target)[in_target.astype(np.intp)]

        def loss(parameters: Doubles) -> tuple[float, Doubles]:
            leads, slopes = self._leads(self._logits(parameters))
            wrong = expit(signs * leads)
            losses = np.logaddexp(0, signs * leads) if is_convex else wrong
            slopes = slopes * (shares * signs * wrong * (1 if is_convex else 1 - wrong))[:, None]
            parts = np.vdot(slopes, self._scores), slopes.sum(axis=0), self._features.T @ slopes
            value = float(shares @ losses + _PENALTY * parameters @ parameters / 2)
            return value, np.concatenate(list(map(np.ravel, parts))) + _PENALTY * parameters

        options = {"maxiter": _MOST_STEPS, "gtol": 1e-3, "ftol": 2e-4}
        return minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
