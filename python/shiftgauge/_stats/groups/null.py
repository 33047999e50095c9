"""The null that small groups share: the MMD^2 of some random rows of a pool against the others.

That is the sum of a centred kernel over the rows' pairs, times a factor. The pool is dealt into
bins, so a draw of a few bins takes only a few of their sums, whatever the rows in each. Its first
bins are a draw of a smaller size too.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from shiftgauge import _core, _engine
from shiftgauge._base import progress, settings
from shiftgauge._base.types import Doubles, Flags, Indices
from shiftgauge._engine import Factor, Formula, Sample, Segments
from shiftgauge._stats.groups.tails import Tail

_DRAWS = 100_000
_BINS, _BINS_IN_DRAW = 256, 16
_FEWEST_DEALS, _MOST_DEALS, _PAIRS_IN_DEALS = 8, 50, 3e8


def variance_factor(m: Any, n: Any) -> Any:
    """Return what the variance of an MMD^2 with no shift is proportional to, for these sizes."""
    return 1 / (m * (m - 1.0)) + 2 / (m * (n * 1.0)) + 1 / (n * (n - 1.0))


class Pool(NamedTuple):
    """Holds rows, and the terms g that centre their kernel: k_ij - g_i - g_j sums to 0 over j."""

    rows: Sample
    terms: Doubles
    mean: float
    """The kernel's mean between different rows."""

    @classmethod
    def of(cls, formula: Formula, rows: Sample) -> Pool:
        sums, size = _engine.margins([Factor(formula, [rows])]).rows.mean(axis=0), rows.size
        terms = (sums - sums.sum() / (2 * size - 2)) / max(size - 2, 1)
        return cls(rows, terms, float(sums.sum() / (size * (size - 1))))


class SharedNull:
    """Gives p-values to MMD^2 values that are divided by the root of their `variance_factor`."""

    def __init__(
        self, formula: Formula, pool: Pool, rounding: float, rng: np.random.Generator
    ) -> None:
        """`rounding` is the error in a kernel value, within which statistics tie."""
        self._formula, self._pool, self._rounding = formula, pool, rounding
        self._seed = int(rng.integers(2**63))
        self._tails: dict[int, dict[int, Tail]] = {}

    def pvalues(self, statistics: Doubles, sizes: Indices) -> tuple[Doubles, Flags]:
        """Return each statistic's p-value, and which are fitted. A size is at least 2."""
        pvalues, is_fitted = np.empty(len(sizes)), np.empty(len(sizes), bool)
        for size in np.unique(sizes).tolist():
            per_bin = 2 ** max(math.ceil(math.log2(size / _BINS_IN_DRAW)), 0)
            # The next smaller size that bins make up has a tail that is a little heavier.
            if per_bin not in self._tails:
                self._tails[per_bin] = self._drawn(per_bin)
            own, tail = sizes == size, self._tails[per_bin][size // per_bin]
            pvalues[own], is_fitted[own] = tail.pvalues(statistics[own])
        return pvalues, is_fitted

    def _drawn(self, per_bin: int) -> dict[int, Tail]:
        """Return the null for each number of bins that have this many rows."""
        rng, size = np.random.default_rng([self._seed, per_bin]), self._pool.rows.size
        n_bins = min(_BINS, size // per_bin)
        deals = _PAIRS_IN_DEALS / (n_bins * per_bin) ** 2 * 2
        n_deals = int(np.clip(deals, _FEWEST_DEALS, _MOST_DEALS))
        draws = np.hstack([self._dealt(per_bin, n_bins, n_deals, rng) for _ in range(n_deals)])
        tails = {}
        for count in range(2 if per_bin == 1 else _BINS_IN_DRAW // 2, _BINS_IN_DRAW + 1):
            factor = math.sqrt(variance_factor(count * per_bin, size - count * per_bin))
            tails[count] = Tail(draws[count - 1] * factor, self._rounding / factor)
        return tails

    def _dealt(self, per_bin: int, n_bins: int, n_deals: int, rng: np.random.Generator) -> Doubles:
        """Deal random rows into bins, and return the centred sums of draws, as [bins, draw]."""
        rows = np.sort(rng.choice(self._pool.rows.size, n_bins * per_bin, replace=False))
        bins = rng.permutation(len(rows)) % n_bins
        factor = Factor(self._formula, [_engine.gather([self._pool.rows], rows)])
        with settings.config(progress=False, checkpoint="auto", cluster="auto"):
            sums, _ = _engine.segment_sums([factor], Segments(bins, n_bins))
        terms = np.bincount(bins, self._pool.terms[rows])
        sums -= per_bin * np.add.outer(terms, terms) - 2 * np.diag(terms)
        seed = int(rng.integers(2**63))
        return _core.drawn_sums(progress.runtime(), sums, _BINS_IN_DRAW, _DRAWS // n_deals, seed)
