"""Solvers for (K + shift I) a = b."""

from __future__ import annotations

from contextlib import nullcontext

import numpy as np
from scipy import linalg

from shiftgauge import _engine
from shiftgauge._base import checks, progress
from shiftgauge._base.settings import config
from shiftgauge._base.types import Doubles
from shiftgauge._engine import Factor
from shiftgauge._stats.mmd import lowrank

_MOST_LANDMARKS, _FEWEST_LANDMARKS = 1000, 100
_PRECONDITIONER_ENTRIES = 2**25
_MOST_STEPS = 500
_SINGULAR = "K + regularization * m * I is singular to rounding; raise regularization"


class NotConvergedError(ValueError):
    """Conjugate gradients ran out of steps."""


class Cholesky:
    """Stores and factors K once, and then solves for any b."""

    def __init__(self, factor: Factor, shift: float, advice: str = 'use solver="cg"') -> None:
        (rows,) = factor.rows
        checks.require_memory(8 * rows.size**2, f"a Cholesky solve of {rows.size:,} rows", advice)
        k = lowrank.stored(factor.formula, rows)
        k[np.diag_indices_from(k)] += shift
        try:
            self._factor = linalg.cho_factor(k.T, overwrite_a=True, check_finite=False)
        except linalg.LinAlgError:
            raise ValueError(_SINGULAR) from None

    def __call__(self, b: Doubles) -> Doubles:
        a: Doubles = linalg.cho_solve(self._factor, b, check_finite=False)
        return a


class ConjugateGradients:
    """Solves without storing K, and for all the columns of b in the same passes over it.

    The preconditioner is K's Nystrom approximation.
    """

    def __init__(self, factor: Factor, shift: float) -> None:
        (rows,) = factor.rows
        self._factor, self._shift = factor, shift
        count = np.clip(_PRECONDITIONER_ENTRIES // rows.size, _FEWEST_LANDMARKS, _MOST_LANDMARKS)
        nystrom = lowrank.Nystrom(factor.formula, rows, int(count), np.random.default_rng(0))
        features = np.empty((rows.size, nystrom.basis.shape[1]))
        with progress.passes(nystrom.pairs()):
            start = 0
            for chunk in nystrom.features():
                features[start : start + len(chunk)] = chunk
                start += len(chunk)
        values, self._rotation = np.linalg.eigh(features.T @ features)
        self._features, self._gains = features, 1 / (np.maximum(values, 0) + shift)
        # The rounding of float32 is magnified by the condition number.
        condition = values[-1] / shift
        self._single = _engine.result_dtype([rows]) == np.float32 and condition < 1e4
        if condition > 1e14:
            raise ValueError(_SINGULAR)

    def _preconditioned(self, r: Doubles) -> Doubles:
        """Return (FF' + shift I)^-1 r up to a constant factor, by Woodbury's identity."""
        small = self._rotation @ (
            self._gains[:, None] * (self._rotation.T @ (self._features.T @ r))
        )
        return r - self._features @ small

    def __call__(self, b: Doubles) -> Doubles:
        residual = b.reshape(len(b), -1).copy()
        goal = (1e-6 if self._single else 1e-10) * np.linalg.norm(residual, axis=0)
        a, direction, last = np.zeros_like(residual), np.zeros_like(residual), np.ones(len(goal))
        for _ in range(_MOST_STEPS):
            active = np.linalg.norm(residual, axis=0) > goal
            if not active.any():
                break
            r = residual[:, active]
            z = self._preconditioned(r)
            energy = (r * z).sum(axis=0)
            p = z + energy / last[active] * direction[:, active]
            direction[:, active] = p
            with nullcontext() if self._single else config(precision="float64"):
                q = _engine.combine([self._factor], p) + self._shift * p
            step = energy / (p * q).sum(axis=0)
            a[:, active] += step * p
            residual[:, active] = r - step * q
            last[active] = energy
        else:
            raise NotConvergedError(
                f"conjugate gradients did not converge in {_MOST_STEPS} steps; raise "
                'regularization, or use solver="cholesky"'
            )
        return a.reshape(b.shape)
