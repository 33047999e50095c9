"""Where a batch lies among the reference's rows: weights, and the rows that have no like there."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, expit, kolmogi, softmax
from scipy.stats import ks_2samp

from shiftgauge._base.types import Doubles, Flags, Indices
from shiftgauge._learn import learners
from shiftgauge._learn.bins import Bins
from shiftgauge._learn.learners import Effort

_EFFORT = Effort(n_trees=40, n_leaves=8, learning_rate=0.2, most_rows=6000)
_N_FOLDS = 2
_FEWEST_ROWS = 10  # A smaller batch cannot be told from the reference.
_CLEAR_GAP = 3  # The batch differs if its logits are higher by this many standard errors.
_FEW_NEIGHBOURS = 5  # A region with no more reference rows than this has no support,
_FEW_SHARE = 0.01  # unless they are more than this share of the reference.
_ALLOWANCE = 3  # A mild shift may put this many times the usual share of rows at the edge.
_LEVEL = 1e-3
_TRACE = 1e-6  # Every row gets this much weight, so that raking can raise any category.


class Overlap(NamedTuple):
    """Holds how the rows of a reference and of a batch stand to each other."""

    logits: Doubles
    """The log odds of being a batch row, for the reference's rows and then for the batch's."""
    weights: Doubles
    """Weights with sum 1, under which the reference resembles the batch."""
    differs: bool
    """Whether the batch can be told from the reference."""
    outside: Flags
    """The batch's rows that have few or no reference rows like them."""
    unsupported: float
    """The share of the batch that is outside, less what chance explains."""
    culprits: list[Hashable]
    """The columns that hold unseen values, or else those that moved most."""
    hidden_drift: float = 0.0
    """The drift of the scores beyond chance, as far as inputs that are not logged caused it."""

    @property
    def effective_size(self) -> float:
        return float(1 / (self.weights @ self.weights))

    def excused(self) -> Overlap:
        """Return it as if every row had support."""
        return self._replace(outside=np.zeros_like(self.outside), unsupported=0.0)

    def shared_weights(self) -> tuple[Doubles, Doubles]:
        """Return weights that take each side to the inputs that both have, pq / (p + q)."""
        m, n = len(self.weights), len(self.outside)
        in_batch, share = expit(self.logits), n / (m + n)
        divisors = share * (1 - in_batch) + (1 - share) * in_batch
        return (in_batch / divisors)[:m], ((1 - in_batch) / divisors)[m:] * ~self.outside


def overlap(
    reference: Bins, batch: Bins, rng: np.random.Generator, slow: Collection[Hashable] = ()
) -> Overlap:
    """Return how the batch lies in these features. Of `slow` ones, only unseen values count."""
    m, n = len(reference.matrix), len(batch.matrix)
    quick = [name for name in reference.names if name not in slow]
    logits = _logits(reference.only(quick), batch.only(quick), rng)
    differs = bool(np.ptp(logits) > 0)
    is_quick = np.array([name not in slow for name in batch.names], bool)

    reference_shares, batch_shares = shares(reference), shares(batch)
    is_unseen = reference_shares[np.arange(len(batch.names)), batch.matrix] == 0
    n_unseen = is_unseen.sum(axis=0)
    is_culprit = _beyond_chance(n_unseen, n, reference.chances, len(n_unseen))
    outside = is_unseen[:, is_culprit].any(axis=1)
    chance = reference.chances[is_culprit].sum()

    few = int(np.clip(_FEW_SHARE * m, 1, _FEW_NEIGHBOURS))
    is_remote = logits[m:] > np.partition(logits[:m], -few - 1)[-few - 1]
    if _beyond_chance(is_remote.sum(), n, (few + 1) / m):
        outside |= is_remote
        chance += (few + 1) / m

    if is_culprit.any():
        ranked = np.argsort(-n_unseen * is_culprit, kind="stable")[: is_culprit.sum()]
    else:
        moved = distances(reference_shares, batch_shares, reference.categorical)
        moved[~is_quick] = -1
        ranked = np.argsort(-moved)[: np.count_nonzero(moved >= moved.max() / 2)]
    culprits = list(dict.fromkeys(reference.names[place] for place in ranked))
    unsupported = max(float((outside.mean() - chance) / (1 - chance)), 0) if chance < 1 else 0.0
    to_rake = is_quick & (reference.categorical if differs else reference.wide)
    weights = raked(softmax(logits[:m]), reference, batch, to_rake)
    return Overlap(logits, weights, differs, outside, unsupported, culprits)


def raked(weights: Doubles, reference: Bins, batch: Bins, features: Flags) -> Doubles:
    """Return weights that give each category its share of the batch, in those features that moved.

    A fit learns only a part of a change, and least of one among categories with few rows each.
    """
    for place in sorted(np.flatnonzero(features), key=lambda place: reference.sizes[place]):
        codes, size = reference.matrix[:, place], reference.sizes[place]
        ours, theirs = (
            np.bincount(own.matrix[:, place], minlength=size) for own in (reference, batch)
        )
        if ours @ theirs and _shares_differ(ours, theirs):
            weights = weights + _TRACE / len(weights)
            weights *= theirs[codes] / np.bincount(codes, weights)[codes]
            weights /= weights.sum()
    return weights


def shares(bins: Bins) -> Doubles:
    """Return the share of the rows in each bin, with a row for each feature."""
    return bins.counts() / len(bins.matrix)


def distances(first: Doubles, second: Doubles, categorical: Flags) -> Doubles:
    """Return each feature's largest gap in the share of a set of categories, or below a number."""
    gaps = first - second
    return np.where(categorical, abs(gaps).sum(axis=1) / 2, abs(gaps.cumsum(axis=1)).max(axis=1))


def score_drift(reference: Doubles, batch: Doubles) -> float:
    """Return the largest gap in the share of the rows below a score, among all the classes."""
    columns = zip(reference.T, batch.T, strict=True)
    return max(float(ks_2samp(*both, method="asymp").statistic) for both in columns)


def net_drift(reference: Doubles, batch: Doubles) -> float:
    """Return the drift of the scores, less what chance gives in one of twenty batches."""
    level = 0.05 / max(reference.shape[1] - 1, 1)
    chance = kolmogi(level) * np.sqrt(1 / len(reference) + 1 / len(batch))
    return (
        max(float((score_drift(reference, batch) - chance) / (1 - chance)), 0)
        if chance < 1
        else 0.0
    )


def _beyond_chance(counts: Doubles, size: int, chances: Doubles | float, n_tests: int = 1) -> Flags:
    # The reference's range is itself random: it leaves out k times its due about e^-k of the time.
    allowed = np.minimum((_ALLOWANCE + np.log(n_tests)) * chances, (1 + chances) / 2)
    # A lone row has no company to make it significant, so a rare enough one always counts.
    level = np.where(counts == size, 0.05, _LEVEL)
    return bdtrc(counts - 1, size, np.minimum(allowed, 1)) < level


def _shares_differ(ours: Indices, theirs: Indices) -> bool:
    """Return whether these counts differ clearly, by Pearson's statistic for counts of any size."""
    totals = ours + theirs
    share, occurs = theirs.sum() / totals.sum(), totals > 0
    variances = totals[occurs] * share * (1 - share)
    excess = ((theirs - share * totals)[occurs] ** 2 / variances - 1).sum()
    variance = (2 + (1 - 6 * share * (1 - share)) / variances).sum()
    return bool(excess > _CLEAR_GAP * np.sqrt(max(variance, 1)))


def _logits(reference: Bins, batch: Bins, rng: np.random.Generator) -> Doubles:
    """Return cross-fitted and calibrated log odds, which are all equal if they tell nothing."""
    m, n = len(reference.matrix), len(batch.matrix)
    even = np.full(m + n, np.log(n / m))
    if n < _FEWEST_ROWS:
        return even
    pool = dataclasses.replace(reference, matrix=np.concatenate([reference.matrix, batch.matrix]))
    in_batch = np.arange(m + n) >= m
    folds = np.concatenate([learners.folds(size, _N_FOLDS, rng) for size in (m, n)])
    raw = np.empty(m + n)
    for fold in range(_N_FOLDS):
        sides = [np.flatnonzero((folds != fold) & side) for side in (~in_batch, in_batch)]
        model = learners.Trees(pool, in_batch, _EFFORT, sides, rng)
        prior = np.log(model.sizes[1] / model.sizes[0])
        raw[folds == fold] = model.predict(pool.matrix[folds == fold]) - prior
    if raw[m:].mean() - raw[:m].mean() <= _CLEAR_GAP * raw.std() * np.sqrt(1 / m + 1 / n) + 1e-9:
        return even
    design = np.column_stack([np.ones(m + n), raw])
    coefficients = learners.logistic(design, in_batch.astype(np.float64), even, np.full(2, 0.1))
    return even + design @ coefficients
