"""Kernel mean matching: the weights that minimise MMD^2(weighted source, target) + penalty |w|^2.

The kernel is split into its projection on a few landmarks, and a remainder. The projection holds
the large eigenvalues, which would slow a gradient method, and `simplex` solves for it exactly. The
remainder is small, so a few accelerated proximal gradient steps deal with it, each for one product
with the full kernel. A large source takes more landmarks, and is content with fewer steps.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg
from threadpoolctl import threadpool_limits

from shiftgauge import _engine
from shiftgauge._base import checks, settings
from shiftgauge._base.types import Doubles, Flags, Floats
from shiftgauge._engine import Factor, Formula, Sample
from shiftgauge._stats.mmd.lowrank import Nystrom

_TOLERANCE = 1e-4  # The search ends when the duality gap is this share of the objective.
# With more source rows a step is dear, and the gap may be this share of equal weights' objective.
_MOST_EXACT_ROWS, _LARGE_TOLERANCE = 30_000, 0.01
_LANDMARKS, _LARGE_LANDMARKS = (192, 2048), (512, 2048)  # The second count is for a second try.
_MOST_PRODUCTS = 500
_MARGIN = 1.3  # The remainder's curvature is taken as this many times the most that was met.

_MOST_STEPS = 300
_SHORTEST_STEP = 1e-9
_SUFFICIENT_RISE = 1e-4  # A step must gain this share of what its slope promises.
_CHUNK_ROWS = 4096


class Witness(NamedTuple):
    """Holds how weighted source rows differ from the target, under the full kernel."""

    weights: Doubles
    values: Doubles
    """The weighted source's mean embedding less the target's, at each source row."""
    mmd2: float
    """The biased MMD^2."""

    def objective(self, penalty: float) -> float:
        return self.mmd2 + penalty * float(self.weights @ self.weights)

    def gap(self, penalty: float) -> float:
        """Return the duality gap: the most to be gained if the MMD^2 followed its tangent."""
        best = nearest_weights(-self.values / penalty)
        return float((self.weights - best) @ (2 * self.values + penalty * (self.weights + best)))


class Discrepancy:
    """Gives the witness of any weights, for one product with the source's kernel matrix."""

    def __init__(self, formula: Formula, source: Sample, target: Sample) -> None:
        self.formula, self.source, self.target = formula, source, target
        equal, n = np.full(source.size, 1 / source.size), target.size
        within = self._product(equal)
        across = self.target_embedding(source)
        sums, diagonal = _engine.segment_sums([Factor(formula, [target])])
        mmd2 = equal @ (within - 2 * across) + (sums.item() + diagonal.item()) / n**2
        self.unweighted = Witness(equal, within - across, max(float(mmd2), 0.0))

    def target_embedding(self, rows: Sample) -> Doubles:
        """Return the mean of the kernel over the target, at each of these rows."""
        shares = np.full(self.target.size, 1 / self.target.size)
        return _engine.combine([Factor(self.formula, [rows], [self.target])], shares)

    def witness(self, weights: Doubles) -> Witness:
        # The product is taken with the change alone, since its rounding is in proportion.
        start = self.unweighted
        change = weights - start.weights
        if not change.any():
            return start
        values = start.values + self._product(change)
        mmd2 = start.mmd2 + float(change @ (start.values + values))
        return Witness(weights, values, max(mmd2, 0.0))

    def _product(self, coefficients: Doubles) -> Doubles:
        return _engine.combine([Factor(self.formula, [self.source])], coefficients)


def best_weights(discrepancy: Discrepancy, penalty: float, rng: np.random.Generator) -> Witness:
    """Return the witness of the weights that match the source to the target."""
    size = discrepancy.source.size
    is_large = size > _MOST_EXACT_ROWS

    def is_settled(witness: Witness) -> bool:
        if is_large:
            allowed = _LARGE_TOLERANCE * discrepancy.unweighted.objective(penalty)
        else:
            allowed = _TOLERANCE * witness.objective(penalty)
        return witness.gap(penalty) <= allowed

    # One thread of BLAS gives the same bits at any thread count, and leaves the engine its cores.
    with threadpool_limits(1, "blas"):
        for attempt, count in enumerate(_LARGE_LANDMARKS if is_large else _LANDMARKS):
            dtype = np.float32 if is_large and not attempt else np.float64
            with settings.config(precision="float64" if attempt else None):
                if attempt:
                    discrepancy = Discrepancy(
                        discrepancy.formula, discrepancy.source, discrepancy.target
                    )
                problem = _landmark_problem(discrepancy, count, dtype, rng)
                witness = _refined(discrepancy, problem, penalty, is_settled)
            if is_settled(witness):
                return witness
    raise ValueError(
        f"kernel mean matching did not converge with a penalty of {penalty:g}; raise penalty, or "
        'use method="classifier"'
    )


def _inner_tolerance(penalty: float, size: int) -> float:
    """Return a gap that is small beside any objective, since none is below penalty / size."""
    return _TOLERANCE**2 * penalty / size


def _landmark_problem(
    discrepancy: Discrepancy, count: int, dtype: type, rng: np.random.Generator
) -> LeastSquares:
    """Return the problem for the kernel's projection on this many source rows."""
    source = discrepancy.source
    nystrom = Nystrom(discrepancy.formula, source, count, rng)
    shape = (source.size, nystrom.basis.shape[1])
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    checks.require_memory(n_bytes, "the source's landmark features", 'use method="classifier"')
    # The basis magnifies rounding, so the target's mean is taken from kernel values in float64.
    mean = discrepancy.target_embedding(nystrom.landmarks.widened()) @ nystrom.basis
    features: Floats = np.empty(shape, dtype)
    start = 0
    for chunk in nystrom.features():
        # The weights sum to 1, so moving the origin to the target's mean changes nothing.
        features[start : start + len(chunk)] = chunk - mean
        start += len(chunk)
    return LeastSquares(features)


def _refined(
    discrepancy: Discrepancy,
    problem: LeastSquares,
    penalty: float,
    is_settled: Callable[[Witness], bool],
) -> Witness:
    """Return the witness of the best weights for the full kernel that the steps reach."""

    def remainder(own: Witness) -> Doubles:
        """Return the part of the witness that the landmarks miss. It is affine in the weights."""
        return own.values - problem.at_rows(problem.residual(own.weights))

    size = discrepancy.source.size
    tolerance = _inner_tolerance(penalty, size)
    witness = discrepancy.witness(problem.solve(np.zeros(size), penalty, tolerance))
    slope = remainder(witness)
    ahead, slope_ahead = witness.weights, slope
    curvature, streak = 0.0, 0
    for _ in range(_MOST_PRODUCTS):
        if is_settled(witness):
            break
        costs = slope_ahead - curvature * ahead
        tried = discrepancy.witness(problem.solve(costs, penalty + curvature, tolerance))
        step, tried_slope = tried.weights - ahead, remainder(tried)
        if not step.any():
            break
        met = float(step @ (tried_slope - slope_ahead) / (step @ step))
        if met > curvature:
            curvature = _MARGIN * met
            continue
        advance = tried.weights - witness.weights
        streak = streak + 1 if step @ advance > 0 else 0  # Momentum ends when it leads uphill.
        ratio = math.sqrt(penalty / (penalty + curvature))
        momentum = min(streak / (streak + 3), (1 - ratio) / (1 + ratio))
        ahead = tried.weights + momentum * advance
        slope_ahead = tried_slope + momentum * (tried_slope - slope)
        witness, slope = tried, tried_slope
    return witness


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
