"""The models that the estimates use: boosted trees, a logistic curve, and a temperature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax

from shiftgauge import _core
from shiftgauge._base.types import Doubles, Flags, Indices
from shiftgauge._learn.bins import N_BINS, Bins, Derived

_SUREST = 1e-6
_PRIOR_ROWS = 3  # Each category is taken to have this many more rows, which are average.
_CATEGORY_FOLDS = 10
_STRETCHES = 12  # of rows in time, in each fold
_CELLS_AT_ONCE = 2**25  # Ctrl-C gets its turn after the trees have passed over so many.


class Effort(NamedTuple):
    """Holds how much work a fit of trees may take, and how closely it follows its rows."""

    n_trees: int
    n_leaves: int
    learning_rate: float
    most_rows: int
    largest_leaf: int = 20
    """The rows that a leaf must hold. A small table needs fewer."""


def log_odds(probabilities: Doubles) -> Doubles:
    """Return the logits, kept finite."""
    return logit(np.clip(probabilities, _SUREST, 1 - _SUREST))


def some_rows(rows: Indices, most: int, rng: np.random.Generator) -> Indices:
    """Return the rows, or a random `most` of them if there are more."""
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def folds(size: int, n_folds: int, rng: np.random.Generator) -> Indices:
    return rng.permutation(size) % n_folds


def boosted(
    matrix: Any, categorical: Flags, targets: Any, weights: Doubles, effort: Effort
) -> tuple[float, Any]:
    """Return a constant, and trees to add to it. Flags take the logistic loss."""
    is_flag, start = targets.dtype == bool, float(np.average(targets, weights=weights))
    start = float(log_odds(np.array(start))) if is_flag else start
    rows = matrix, categorical, targets.astype(np.float64), weights, is_flag
    fewest = int(np.clip(len(targets) // 20, 3, effort.largest_leaf))
    predictions, step = np.full(len(targets), start), max(1, _CELLS_AT_ONCE // matrix.size)
    trees = []
    for done in range(0, effort.n_trees, step):
        shape = min(step, effort.n_trees - done), effort.n_leaves, fewest
        trees.append(_core.grow_trees(*rows, *shape, effort.learning_rate, predictions))
    return start, np.concatenate(trees)


class Trees:
    """Holds boosted trees: a classifier for flags, which predicts log odds, or else a regressor.

    A feature of many categories is given to them as each category's mean target, and as its own
    slope on the scores. A row that they learn from is left out of its category's figures.
    """

    def __init__(
        self,
        bins: Bins,
        targets: Any,
        effort: Effort,
        groups: Sequence[Indices],
        rng: np.random.Generator,
        weights: Doubles | None = None,
    ) -> None:
        """Fit the trees to some rows of each group, and the categories' figures to all of them."""
        self._bins, self._edges = bins, list[Doubles]()
        chosen = [some_rows(group, effort.most_rows, rng) for group in groups]
        self.sizes = list(map(len, chosen))
        rows = np.concatenate(chosen)
        matrix, categorical = bins.matrix[rows], bins.categorical & ~bins.wide
        if bins.wide.any():
            matrix = self._learn_categories(np.concatenate(groups), rows, targets, weights, rng)
            figures = matrix[:, len(categorical) :].T
            self._edges = [np.quantile(own, np.arange(1, N_BINS) / N_BINS) for own in figures]
            categorical = np.pad(categorical, (0, len(figures)))
        own_weights = np.ones(len(rows)) if weights is None else weights[rows]
        self._start, self._trees = boosted(
            self._as_bytes(matrix), categorical, targets[rows], own_weights, effort
        )

    def predict(self, matrix: Any) -> Doubles:
        if self._bins.wide.any():
            matrix = self._encoded(matrix, self._figures)
        return self._start + _core.sum_of_trees(self._as_bytes(matrix), self._trees)

    def _as_bytes(self, matrix: Any) -> Any:
        """Return the features as the core takes them, with the categories' figures in bins too."""
        if self._edges:
            own, figures = np.hsplit(matrix, [matrix.shape[1] - len(self._edges)])
            matrix = np.column_stack([own, *map(np.searchsorted, self._edges, figures.T)])
        return np.ascontiguousarray(matrix, np.uint8)

    def _learn_categories(
        self,
        known: Indices,
        rows: Indices,
        targets: Any,
        weights: Doubles | None,
        rng: np.random.Generator,
    ) -> Doubles:
        """Learn the categories' figures from the known rows, and return `rows` encoded."""
        bins = self._bins
        weights = np.ones(len(targets)) if weights is None else weights / weights.mean()
        excess = targets - np.average(targets[known], weights=weights[known])
        self._centre = np.average(bins.matrix[known, -1], weights=weights[known])
        terms = self._terms(bins.matrix)

        def figures(own: Indices) -> list[Doubles]:
            found = []
            for place in np.flatnonzero(bins.wide):
                codes, size = bins.matrix[own, place], bins.sizes[place]
                totals = _PRIOR_ROWS + np.bincount(codes, weights[own], size)
                sums = [np.bincount(codes, (weights * excess * term)[own], size) for term in terms]
                found.append(np.array(sums) / totals)
            return found

        self._figures = figures(known)
        row_folds = folds(len(targets), _CATEGORY_FOLDS, rng)
        encoded = self._encoded(bins.matrix[rows], self._figures)
        for fold in range(_CATEGORY_FOLDS):
            is_held = row_folds[rows] == fold
            others = figures(known[row_folds[known] != fold])
            encoded[is_held] = self._encoded(bins.matrix[rows[is_held]], others)
        return encoded

    def _terms(self, matrix: Any) -> Doubles:
        """Return a row of ones, and one of the centred scores if they are the last feature."""
        terms = [np.ones(len(matrix))]
        if self._bins.names[-1] is Derived.SCORE:
            terms.append(matrix[:, -1] - self._centre)
        return np.array(terms)

    def _encoded(self, matrix: Any, figures: list[Doubles]) -> Doubles:
        wide, terms = self._bins.wide, self._terms(matrix)
        parts = [own[:, codes] * terms for own, codes in zip(figures, matrix.T[wide], strict=True)]
        return np.vstack([np.where(wide, 0, matrix).T, *parts]).T


class CrossFit:
    """Holds regressors that each left out one fold of the rows, and what they predict there."""

    def __init__(
        self,
        bins: Bins,
        targets: Doubles,
        effort: Effort,
        n_folds: int,
        rng: np.random.Generator,
        weights: Doubles | None = None,
    ) -> None:
        self.bins, self.targets = bins, targets
        self.weights = np.ones(len(targets)) if weights is None else weights
        self.folds = folds(len(targets), n_folds, rng)
        if bins.are_in_time:  # Trees could know a day by its weather, and recall its outcomes.
            self.folds = np.arange(len(targets)) * (_STRETCHES * n_folds) // len(targets) % n_folds
        self.models = []
        for fold in range(n_folds):
            rows = np.flatnonzero(self.folds != fold)
            self.models.append(Trees(bins, targets, effort, [rows], rng, weights))
        self.held_out = self.predict_by_fold(bins.matrix, self.folds)

    def predict(self, matrix: Any) -> Doubles:
        """Return the mean of all the models' predictions for new rows."""
        return np.mean([model.predict(matrix) for model in self.models], axis=0)

    def predict_by_fold(self, matrix: Any, row_folds: Indices) -> Doubles:
        """Return each row's prediction by the one model that left out its fold."""
        predicted = np.empty(len(matrix))
        for fold in np.unique(row_folds):
            predicted[row_folds == fold] = self.models[fold].predict(matrix[row_folds == fold])
        return predicted


def logistic(design: Doubles, events: Doubles, offsets: Doubles, penalties: Doubles) -> Doubles:
    """Return the likeliest coefficients to add to the offsets, under a ridge penalty for each."""

    def loss(coefficients: Doubles) -> tuple[float, Doubles]:
        logits = offsets + design @ coefficients
        value = np.logaddexp(0, logits).sum() - events @ logits + penalties @ coefficients**2 / 2
        return value, design.T @ (expit(logits) - events) + penalties * coefficients

    def curvature(coefficients: Doubles) -> Doubles:
        chances = expit(offsets + design @ coefficients)
        return (design.T * (chances * (1 - chances))) @ design + np.diag(penalties)

    start = np.zeros(design.shape[1])
    return minimize(loss, start, jac=True, hess=curvature, method="trust-exact", tol=1e-2).x


class Scaling(NamedTuple):
    """Holds a factor for the log probabilities, and a term to add for each class."""

    factor: float
    biases: Doubles

    def applied(self, probabilities: Doubles) -> Doubles:
        """Return the calibrated probabilities."""
        return softmax(self.factor * _logs(probabilities) + self.biases, axis=1)


def scaling(probabilities: Doubles, outcomes: Doubles) -> Scaling:
    """Return the likeliest scaling, if each row of `outcomes` has a 1 in its class's column.

    A mild pull towards no change keeps it finite when the classes are perfectly separated.
    """
    logs = _logs(probabilities)
    unchanged = np.append(1.0, np.zeros(probabilities.shape[1]))

    def loss(parameters: Doubles) -> tuple[float, Doubles]:
        scaled = log_softmax(parameters[0] * logs + parameters[1:], axis=1)
        excess, moved = np.exp(scaled) - outcomes, parameters - unchanged
        gradient = np.append((excess * logs).sum(), excess.sum(axis=0)) + moved
        return moved @ moved / 2 - (outcomes * scaled).sum(), gradient

    found = minimize(loss, unchanged, jac=True, method="L-BFGS-B", tol=1e-7).x
    return Scaling(float(found[0]), found[1:])


def _logs(probabilities: Doubles) -> Doubles:
    return np.log(np.maximum(probabilities, _SUREST))
