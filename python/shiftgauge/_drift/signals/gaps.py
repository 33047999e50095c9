"""How far apart a column's two distributions are, and how much of that chance would give."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from shiftgauge._base.types import Indices
from shiftgauge._tables.pairing import Pair

_MEAN_KOLMOGOROV = math.sqrt(math.pi / 2) * math.log(2)
_MOST_VECTORS = 10_000


class Gap(NamedTuple):
    """Holds a gap from 0 to 1, as it is observed and net of chance."""

    observed: float
    net: float


def of_pair(pair: Pair) -> Gap:
    """Return a column's gap. A missing cell is a category, or the least of numbers."""
    if pair.kind == "embedding":
        gap = _of_vectors(pair)
        return Gap(gap, gap)
    return Gap(observed(pair.kind, pair.counts), net(pair.kind, pair.counts))


def observed(kind: str, counts: Indices) -> float:
    """Return the largest gap in the share below a number, or in a set of categories."""
    m, n = counts.sum(axis=1)
    differences = counts[0] * n - counts[1] * m
    if kind == "numeric":
        return float(abs(np.cumsum(differences)).max() / (m * n))
    return float(abs(differences).sum() / (2 * m * n))


def net(kind: str, counts: Indices) -> float:
    """Return the gap beyond what independent rows show by chance, scaled to run from 0 to 1."""
    m, n = counts.sum(axis=1)
    if not m or not n:
        return 0.0
    chance = _MEAN_KOLMOGOROV * math.sqrt(1 / m + 1 / n) if kind == "numeric" else 1.0
    if kind != "numeric" or counts.shape[1] < 10:  # Ties narrow the gap between numbers.
        chance = min(chance, _by_chance_in_categories(counts))
    gap = observed(kind, counts)
    return float((gap - chance) / (1 - chance)) if gap > chance else 0.0


def _by_chance_in_categories(counts: Indices) -> float:
    """Return the mean gap over all splits of the pool, by the hypergeometric mean deviation."""
    m, n = map(float, counts.sum(axis=1))
    pooled = counts.sum(axis=0)
    sizes, repeats = np.unique(pooled[(pooled > 0) & (pooled < m + n)], return_counts=True)
    k = np.floor(sizes * n / (m + n)) + 1  # This is the least count above the target's mean.

    def log_choose(a: float, b: Any) -> Any:
        return gammaln(a + 1) - gammaln(b + 1) - gammaln(a - b + 1)

    chance = np.exp(log_choose(n, k) + log_choose(m, sizes - k) - log_choose(m + n, sizes))
    return float((repeats * k * (m - sizes + k) * chance).sum() / (m * n))


def _of_vectors(pair: Pair) -> float:
    """Return the gap along the line between the two means. Other rows fit the line."""
    sides = np.split(np.flatnonzero(pair.codes), [pair.counts[0, 1]])
    sides = [rows[:: 1 + len(rows) // _MOST_VECTORS] for rows in sides]
    if min(map(len, sides)) < 2:
        return observed("categorical", pair.counts)
    source, target = (pair.vectors[rows].astype(np.float64) for rows in sides)
    line = target[::2].mean(axis=0) - source[::2].mean(axis=0)
    along = [np.einsum("ij,j->i", side[1::2], line) for side in (source, target)]
    levels = np.unique(np.concatenate(along))
    counts = [np.bincount(np.searchsorted(levels, side), minlength=len(levels)) for side in along]
    return net("numeric", np.array(counts))
