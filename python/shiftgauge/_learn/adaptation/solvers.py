"""Three ways to put a kernel matrix in the eigenproblem of `pencil`. All work in float64.

The features are K's columns, as TCA was published. With `rooted` they are any F for which FF' = K,
so that a direction's length is its norm in the kernel's space.
"""

from __future__ import annotations

import math
from typing import Protocol

import numpy as np
from scipy import linalg
from threadpoolctl import threadpool_limits

from shiftgauge import _engine
from shiftgauge._base import checks, progress
from shiftgauge._base.settings import config
from shiftgauge._base.types import Doubles, Indices
from shiftgauge._engine import Factor, Formula, Sample
from shiftgauge._learn.adaptation import pencil
from shiftgauge._learn.adaptation.pencil import Penalty, Solution
from shiftgauge._stats.mmd import lowrank

_MOST_TO_STORE = 10_000  # rows whose kernel matrix "auto" will ever store
_MOST_FOR_EXACT = 20_000


class Solver(Protocol):
    """Finds the leading solutions of the eigenproblem for one set of rows, for any E."""

    name: str
    """The value of TCA's `solver` that stands for the method which found the last solution."""
    points: Sample | None
    """A new row x maps to k(x, points) @ coefficients(W), or with no points to x @ the same."""

    def solve(self, e: Doubles, mu: float, count: int) -> Solution: ...
    def coefficients(self, directions: Doubles) -> Doubles: ...


def automatic(size: int, count: int) -> str:
    """Return the name of the fastest solver for this many rows and components.

    A dense solve takes time in proportion to size^3, and an iteration holds several times `count`
    vectors, so the two break even at a size that grows in step with the count. The constants come
    from ``python -m benchmarks.speed.tca_solvers``.
    """
    if size <= min(max(600 + 15 * count, 25 * count), _MOST_TO_STORE):
        return "dense"
    return "matrix-free" if size <= _MOST_FOR_EXACT else "nystrom"


def can_store(size: int, count: int) -> bool:
    """Return whether a dense solve is cheap enough to take over from a slow iteration."""
    return size <= min(max(2000, 30 * count), _MOST_TO_STORE)


def product(formula: Formula, rows: Sample, cols: Sample | None, v: Doubles) -> Doubles:
    """Return k(rows, cols) @ v in float64. With no `cols`, the rows are paired with themselves."""
    with config(precision="float64"):
        return _engine.combine([Factor(formula, [rows], [cols] if cols else None)], v)


class Dense:
    """Solves with stored features, which are K, or the rows themselves if there is no formula."""

    name = "dense"

    def __init__(
        self,
        formula: Formula | None,
        rows: Sample,
        rooted: bool,
        advice: str = 'use solver="matrix-free" or "nystrom"',
    ) -> None:
        width = rows.size if formula else rows.width
        checks.require_memory(
            16 * width * (rows.size + width),
            f"a dense solve of {rows.size:,} x {width:,}",
            advice if formula else "use kernel=sg.Linear()",
        )
        self.points = rows if formula else None
        self._features = (
            lowrank.stored(formula, rows) if formula else np.asarray(rows.on_host(), np.float64)
        )
        self._pivots: Indices | None = None
        if formula and rooted and self._features.any():
            lower, pivots, rank, _ = linalg.lapack.dpstrf(self._features.T, lower=1, overwrite_a=1)
            self._features = np.tril(lower[:, :rank])[np.argsort(pivots)]
            self._pivots = pivots[:rank] - 1  # F is triangular on these rows. LAPACK counts from 1.

    def solve(self, e: Doubles, mu: float, count: int) -> Solution:
        _, directions = Penalty(self._features.T @ e, mu).of_features(self._features, count)
        noise = float(np.linalg.norm(self._features)) / math.sqrt(mu)
        return pencil.polished(directions, self._features @ directions, noise)

    def coefficients(self, directions: Doubles) -> Doubles:
        if self._pivots is None:
            return directions
        found = np.zeros((len(self._features), directions.shape[1]))
        found[self._pivots] = linalg.solve_triangular(self._features[self._pivots].T, directions)
        return found


class MatrixFree:
    """A Krylov method that advances many vectors at once, with one pass over K for each step.

    The problem differs from K's own only along 1 and E. So the Krylov space of K that starts from
    those converges to W, and for an orthonormal basis Q of it, KQ serves as the features.

    A narrow kernel has a flat spectrum, on which this converges slowly. With `may_store`, a dense
    solve then takes over, and does so early if it is cheap.
    """

    _SPARE_VECTORS = 8  # beyond those wanted; they speed up the last wanted ones
    _STEPS = 8  # between restarts
    _MOST_RESTARTS = 25
    _RESTARTS_BEFORE_DENSE = 3
    _TOLERANCE = 1e-9  # on the relative change of each eigenvalue in a step

    def __init__(
        self,
        formula: Formula,
        rows: Sample,
        rooted: bool,
        rng: np.random.Generator,
        *,
        may_store: bool,
    ) -> None:
        self.name = "matrix-free"
        self.points: Sample | None = rows
        self._formula, self._rows, self._rng, self._may_store = formula, rows, rng, may_store
        self._rooted = rooted
        self._start: Doubles | None = None  # the last solution, for JDA's next round
        self._to_coefficients = np.empty((rows.size, 0))
        self._dense: Dense | None = None

    def solve(self, e: Doubles, mu: float, count: int) -> Solution:
        if self._dense is None:
            # Between the passes over K, a threaded BLAS would spin on the engine's cores.
            with threadpool_limits(1, user_api="blas"):
                solution = self._iterate(e, mu, count)
            if solution is not None:
                return solution
            failure = "the matrix-free solver did not converge, so widen the kernel"
            if not self._may_store:
                raise ValueError(f'{failure}, or use solver="dense"')
            self._dense = Dense(self._formula, self._rows, self._rooted, failure)
            self.name = Dense.name
        return self._dense.solve(e, mu, count)

    def _iterate(self, e: Doubles, mu: float, count: int) -> Solution | None:
        """Return the solution, or None if the allowed restarts do not reach it."""
        size, width = self._rows.size, count + self._SPARE_VECTORS
        columns = self._STEPS * (width + e.shape[1] + 1)
        checks.require_memory(
            48 * size * min(columns, size), "the matrix-free solve", 'use solver="nystrom"'
        )
        start = self._rng.standard_normal((size, width)) if self._start is None else self._start
        last, is_brief = np.empty(0), self._may_store and can_store(size, count)
        for _ in range(self._RESTARTS_BEFORE_DENSE if is_brief else self._MOST_RESTARTS):
            basis, images = np.empty((size, 0)), np.empty((size, 0))
            fresh = _new_directions(np.column_stack([np.ones(size), e, start]), basis)
            for step in range(self._STEPS):
                image = product(self._formula, self._rows, None, fresh)
                basis, images = np.hstack([basis, fresh]), np.hstack([images, image])
                root = lowrank.inverse_root(basis.T @ images) if self._rooted else None
                features = images if root is None else images @ root
                rho, directions = Penalty(features.T @ e, mu).of_features(features, width)
                fresh, rho = _new_directions(image, basis), rho[:count]
                allowed = self._TOLERANCE * rho + 1e-14 * abs(rho[0])
                settled = step > 1 and rho.shape == last.shape and (rho - last <= allowed).all()
                converged = bool(settled) or fresh.size == 0
                if converged:
                    break
                last = rho
            self._to_coefficients = basis if root is None else basis @ root
            start = self._start = self.coefficients(directions)
            if converged:
                noise, wanted = (
                    float(np.linalg.norm(features)) / math.sqrt(mu),
                    directions[:, :count],
                )
                return pencil.polished(wanted, features @ wanted, noise)
        return None

    def coefficients(self, directions: Doubles) -> Doubles:
        if self._dense:
            return self._dense.coefficients(directions)
        return self._to_coefficients @ directions


def _new_directions(vectors: Doubles, basis: Doubles) -> Doubles:
    """Return an orthonormal basis of what the vectors add to `basis`, beyond rounding."""
    lengths = np.linalg.norm(vectors, axis=0)
    if basis.size:  # these are images under K, whose rounding is relative to the longest
        vectors = vectors / (lengths.max() or 1.0)
    else:  # these are the start, where each vector counts whatever its length
        vectors = vectors / np.where(lengths > 0, lengths, 1)
    for least in (1e-13, 0.5):  # twice, since the first round scales rounding errors up
        u, lengths, _ = linalg.svd(vectors - basis @ (basis.T @ vectors), full_matrices=False)
        vectors = u[:, lengths > least]
        if not vectors.size:
            break
    return vectors


class Nystrom:
    """Solves with an approximation K = FF' that is built on a few landmark rows.

    The features F (F'F)^(1/2) give the same problem as FF' does, in as many dimensions as there are
    landmarks.
    """

    name = "nystrom"
    # The landmarks should hold this share of K's trace. For a kernel of the distance, whose
    # diagonal is 1, the trace is the number of rows.
    _LEAST_HELD = 1 / 3

    def __init__(
        self, formula: Formula, rows: Sample, rooted: bool, landmarks: int, rng: np.random.Generator
    ) -> None:
        checks.require_memory(
            48 * min(landmarks, rows.size) ** 2, "the Nystrom solve", "lower n_landmarks"
        )
        nystrom = lowrank.Nystrom(formula, rows, landmarks, rng)
        self.points: Sample | None = nystrom.landmarks
        self._formula, self._rows, self._landmarks = formula, rows, nystrom.landmarks
        rank = nystrom.basis.shape[1]
        centre, total, scatter = None, np.zeros(rank), np.zeros((rank, rank))
        with progress.passes(nystrom.pairs()):
            for chunk in nystrom.features():
                if centre is None:  # it is near enough to the mean that the scatter will not cancel
                    centre = chunk.mean(axis=0)
                chunk -= centre
                total += chunk.sum(axis=0)
                scatter += chunk.T @ chunk
        scatter -= np.outer(total, total) / rows.size
        mean = np.asarray(centre) + total / rows.size
        values, vectors = np.linalg.eigh(scatter + rows.size * np.outer(mean, mean))
        self.held = 1.0 if formula.metric == "dot" else float(values.sum()) / rows.size
        self.falls_short = self.held < self._LEAST_HELD
        values = np.maximum(values, 0)
        root = vectors if rooted else vectors * np.sqrt(values)
        self._basis = nystrom.basis @ root
        self._scatter = root.T @ scatter @ root
        self._norm = math.sqrt(values[-1]) if rooted else values[-1]

    def solve(self, e: Doubles, mu: float, count: int) -> Solution:
        v = self._basis.T @ product(self._formula, self._landmarks, self._rows, e)
        _, directions = Penalty(v, mu).of_scatter(self._scatter, count)
        embedding = product(
            self._formula, self._rows, self._landmarks, self.coefficients(directions)
        )
        return pencil.polished(directions, embedding, self._norm / math.sqrt(mu))

    def coefficients(self, directions: Doubles) -> Doubles:
        return self._basis @ directions
