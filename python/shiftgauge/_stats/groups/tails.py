"""P-values from draws of a null distribution, and from a fitted tail where the draws run out."""

from __future__ import annotations

import numpy as np

from shiftgauge._base.types import Doubles, Flags

FEWEST_BEYOND = 20
"""A p-value is counted if this many draws reach the statistic, and is fitted otherwise."""
_FITTED_DRAWS = 200
# The statistic's tail is about exponential, which is a Pareto tail of shape 0. This one is heavier.
_SHAPE = 0.1


class Tail:
    """Holds the draws of a statistic under no shift."""

    def __init__(self, draws: Doubles, tolerance: float) -> None:
        """Values that differ by no more than `tolerance` are equal."""
        self._rising, self._tolerance = np.sort(draws), tolerance
        self._start = self._rising[-min(FEWEST_BEYOND, len(draws))]
        tops = (self._rising[-count - 1 :] for count in (_FITTED_DRAWS, 2 * FEWEST_BEYOND))
        self._scale = max(*(top[1:].mean() - top[0] for top in tops), tolerance, 1e-300)

    def counted(self, statistics: Doubles) -> Doubles:
        """Return the share of the draws, and the statistic itself, that reach each statistic."""
        below = self._rising.searchsorted(statistics - self._tolerance)
        return np.asarray(1 - below / (len(self._rising) + 1))

    def pvalues(self, statistics: Doubles) -> tuple[Doubles, Flags]:
        """Return the p-values, and which of them are fitted."""
        is_fitted = statistics > self._start + self._tolerance
        excess = np.clip(statistics - self._start, 0, 1e20 * self._scale) / self._scale
        fitted = self.counted(self._start) * (1 + _SHAPE * excess) ** (-1 / _SHAPE)
        return np.where(is_fitted, fitted, self.counted(statistics)), is_fitted
