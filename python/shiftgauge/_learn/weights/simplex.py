"""Least squares with a few features, over weights that are not negative and sum to 1."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from shiftgauge._base.types import Doubles, Flags, Floats

_MOST_STEPS = 300
_SHORTEST_STEP = 1e-9
_SUFFICIENT_RISE = 1e-4  # A step must gain this share of what its slope promises.
_CHUNK_ROWS = 4096


def nearest_weights(values: Doubles) -> Doubles:
    """Return the nearest vector that is not negative and sums to 1, by Michelot's method."""
    values = values - values.max()  # The largest stays above the level, however it is rounded.
    above = values[values > -1]
    while True:
        level = (above.sum() - 1) / len(above)
        remaining = above[above > level]
        if len(remaining) == len(above):
            return np.maximum(values - level, 0)
        above = remaining


class LeastSquares:
    """Minimises |F'w|^2 + 2 costs'w + penalty |w|^2 over the weights w.

    The dual problem has one variable for each feature, and is quadratic while the same rows have
    weight. So Newton's method solves it in a few steps, and in one or two after a small change.
    """

    def __init__(self, features: Floats) -> None:
        self._features = features
        size, width = features.shape
        self._dual = np.zeros(width)
        # These are the rows that have weight, the sum of their features, and of their products.
        self._active = np.zeros(size, bool)
        self._sums, self._products = np.zeros(width), np.zeros((width, width))

    def residual(self, weights: Doubles) -> Doubles:
        """Return F'w."""
        return (weights.astype(self._features.dtype) @ self._features).astype(np.float64)

    def at_rows(self, coefficients: Doubles) -> Doubles:
        """Return F @ coefficients."""
        return (self._features @ coefficients.astype(self._features.dtype)).astype(np.float64)

    def solve(self, costs: Doubles, penalty: float, tolerance: float) -> Doubles:
        """Return the best weights. The search starts where the last one ended."""

        def best_reply(dual: Doubles, prices: Doubles) -> tuple[Doubles, float]:
            weights = nearest_weights(-prices / penalty)
            return weights, float(weights @ (2 * prices + penalty * weights) - dual @ dual)

        prices = self.at_rows(self._dual) + costs
        weights, value = best_reply(self._dual, prices)
        for _ in range(_MOST_STEPS):
            slope = self.residual(weights) - self._dual
            if slope @ slope <= tolerance:
                break
            step = linalg.cho_solve(linalg.cho_factor(self._curvature(weights > 0, penalty)), slope)
            change, length = self.at_rows(step), 1.0
            while length > _SHORTEST_STEP:
                tried, reached = best_reply(self._dual + length * step, prices + length * change)
                if reached > value + _SUFFICIENT_RISE * length * (slope @ step):
                    break
                length /= 2
            else:
                break  # Rounding hides any further gain.
            self._dual += length * step
            prices += length * change
            weights, value = tried, reached
        return weights

    def _curvature(self, active: Flags, penalty: float) -> Doubles:
        """Return the dual's curvature, at the cost of the rows that gained or lost all weight."""
        for sign, changed in ((1, active & ~self._active), (-1, self._active & ~active)):
            rows = np.flatnonzero(changed)
            for start in range(0, len(rows), _CHUNK_ROWS):
                chunk = np.asarray(self._features[rows[start : start + _CHUNK_ROWS]], np.float64)
                self._sums += sign * chunk.sum(axis=0)
                self._products += sign * (chunk.T @ chunk)
        self._active = active
        scatter = self._products - np.outer(self._sums, self._sums / active.sum())
        return np.eye(len(scatter)) + scatter / penalty
