"""Each group's MMD^2 and p-value, from sums that the groups share."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np

from shiftgauge import _core, _engine
from shiftgauge._base import progress, settings
from shiftgauge._base.types import Doubles, Flags, Indices
from shiftgauge._engine import Factor, Formula, Sample, Segments
from shiftgauge._stats.groups import own
from shiftgauge._stats.groups.null import Pool, SharedNull, variance_factor

# A group shares the null if the pool has this many rows, and this many for each of the group's.
_SMALLEST_POOL, _POOL_FOR_ROW = 200, 10
_WORTH_A_CHECK = 0.1  # A smaller p-value is checked for resting on a few rows.
_FAR_OUT = 1e-3
_LEAST_CHANCE = 1e-12
_ROUNDING = {False: 1e-8, True: 1e-14}  # of a mean of kernel values, by whether they are float64


class Screened(NamedTuple):
    """Holds an item for each group. One that cannot be tested has NaN."""

    mmd2: Doubles
    pvalues: Doubles
    fitted: Flags


class Screen:
    """Holds rows in groups, which are numbered from 0. The control's rows have the number -1."""

    def __init__(self, formula: Formula, x: Sample, groups: Indices) -> None:
        self._formula, self._x, self._groups = formula, x, groups
        self._count = int(groups.max()) + 1
        self._order, self._offsets = _core.order_by_label(groups, self._count)
        self._sizes = np.diff(self._offsets)
        self._control = np.flatnonzero(groups < 0)
        mmd2, pvalues = np.full((2, self._count), np.nan)
        self._found = Screened(mmd2, pvalues, np.zeros(self._count, bool))
        self._is_testable = (self._sizes >= 2) & (self._others(self._sizes) >= 2)

    def in_strata(self, of_row: Indices, rng: np.random.Generator) -> Screened:
        """Test each group against the controls of its own strata."""
        self._test_each(np.flatnonzero(self._is_testable), of_row, rng)
        return self._found

    def whole(self, rng: np.random.Generator) -> Screened:
        """Test each group against all the controls."""
        pool, terms, sums = self._centred_sums()
        testable, mmd2 = np.flatnonzero(self._is_testable), self._found.mmd2
        sizes = self._sizes[testable]
        mmd2[testable] = sums[testable] * self._factor(sizes)
        shares = (_POOL_FOR_ROW * sizes <= pool.rows.size) & (pool.rows.size >= _SMALLEST_POOL)
        self._test_each(testable[~shares], None, rng)

        small = testable[shares]
        rounding = _ROUNDING[self._x.double] * max(abs(pool.mean), abs(pool.terms).mean())
        null = SharedNull(self._formula, pool, rounding, rng)
        pvalues, fitted = null.pvalues(self._scores(sums[small], sizes[shares]), sizes[shares])
        self._found.pvalues[small], self._found.fitted[small] = pvalues, fitted
        self._allow_for_odd_rows(small[pvalues < _WORTH_A_CHECK], terms, null)
        return self._found

    def _members(self, group: int) -> Indices:
        return self._order[self._offsets[group] : self._offsets[group + 1]]

    def _others(self, sizes: Indices) -> Indices:
        """Return how many rows a group of each size stands against."""
        return np.broadcast_to(len(self._control) or self._x.size - sizes, sizes.shape)

    def _factor(self, sizes: Indices) -> Doubles:
        """Return what turns a group's centred sum into its MMD^2."""
        if len(self._control):
            return np.asarray(1 / (sizes * (sizes - 1.0)))
        return np.asarray(variance_factor(sizes, self._others(sizes)))

    def _scores(self, sums: Doubles, sizes: Indices) -> Doubles:
        """Return what the shared null takes, from centred sums."""
        deviations = np.sqrt(variance_factor(sizes, self._others(sizes)))
        return np.asarray(sums * self._factor(sizes) / deviations)

    def _centred_sums(self) -> tuple[Pool, Doubles, Doubles]:
        """Return the pool, each row's term g, and each group's sum of k_ij - g_i - g_j."""
        x, size = self._x, len(self._control) or self._x.size
        inside = Segments(self._groups, self._count, block=1)
        with progress.passes(size * (size + 1) // 2 + x.size * len(self._control) + inside.pairs()):
            pool = Pool.of(self._formula, x.take(self._control) if len(self._control) else x)
            terms = pool.terms
            if len(self._control):
                sums = _engine.margins([Factor(self._formula, [x], [pool.rows])]).rows
                terms = sums.mean(axis=0) / size - pool.mean / 2
            within = _engine.segment_sums([Factor(self._formula, [x])], inside)[0][:, 0]
        totals = np.bincount(self._groups[self._order], terms[self._order], self._count)
        return pool, terms, within - 2 * (self._sizes - 1) * totals

    def _test_each(self, groups: Indices, of_row: Indices | None, rng: np.random.Generator) -> None:
        """Give these groups permutations of their own."""
        if not len(groups):
            return
        with progress.passes(len(groups), "group"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* too few")  # A large p-value says as much.
            for group in groups.tolist():
                others = self._control
                if not len(others):
                    others = np.flatnonzero(self._groups != group)
                with settings.config(progress=False, checkpoint="auto"):
                    found = own.tested(
                        self._formula, self._x, others, self._members(group), of_row, rng
                    )
                self._found.pvalues[group], self._found.fitted[group], excess = found
                if of_row is not None:
                    self._found.mmd2[group] = excess
                progress.advance(1)

    def _allow_for_odd_rows(self, groups: Indices, terms: Doubles, null: SharedNull) -> None:
        """Raise the p-values that rest on a few rows, of a kind that the pool may happen to lack.

        Shuffled with the pool, any k rows all land in the group with some chance. So a p-value is
        at least that chance, times the p-value of the group without them. Far out, where the pool
        shows least of what can happen, those products are added up.
        """
        if not len(groups):
            return
        parts = [self._without_odd_rows(group, terms) for group in groups.tolist()]
        owners = groups.repeat([len(chances) for chances, _, _ in parts])
        chances, sums, sizes = map(np.concatenate, zip(*parts, strict=True))
        pvalues, has_pairs = chances.copy(), sizes >= 2
        scores = self._scores(sums[has_pairs], sizes[has_pairs])
        pvalues[has_pairs] *= null.pvalues(scores, sizes[has_pairs])[0]
        found = self._found.pvalues
        summed = found + np.bincount(owners, pvalues, self._count)
        np.maximum.at(found, owners, pvalues)
        np.maximum(found, np.minimum(summed, _FAR_OUT), out=found)

    def _without_odd_rows(self, group: int, terms: Doubles) -> tuple[Doubles, Doubles, Indices]:
        """Take out the most telling row, again and again, until the chance is negligible.

        Return each step's chance, and the centred sum and the size that are left.
        """
        members, size = self._members(group), int(self._sizes[group])
        taken = np.arange(size - 1)
        chances: Any = np.cumprod((size - taken) / (size + self._others(np.array(size)) - taken))
        chances = chances[: 1 + np.count_nonzero(chances > _LEAST_CHANCE)]
        rows, own_terms = _engine.gather([self._x], members), terms[members]
        with settings.config(progress=False, checkpoint="auto", cluster="auto"):
            pulls = _engine.margins([Factor(self._formula, [rows])]).rows.mean(axis=0)
        pulls -= (size - 2) * own_terms + own_terms.sum()
        # The rows' pulls on each other are needed only among those that may be taken out.
        likely = np.argsort(-pulls, kind="stable")[: 2 * len(chances)]
        among = _engine.small_gram(self._formula, rows.take(likely))
        among -= np.add.outer(own_terms[likely], own_terms[likely])
        total, pulls, sums = pulls.sum(), pulls[likely], np.empty(len(chances))
        for step in range(len(chances)):
            row = pulls.argmax()
            total = sums[step] = total - 2 * pulls[row]
            pulls -= among[row]
            pulls[row] = -np.inf
        return chances, sums, size - 1 - taken[: len(chances)]
