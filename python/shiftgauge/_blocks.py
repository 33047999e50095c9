"""The linear-time estimators of MMD^2, as independent terms whose mean is the estimate."""

from __future__ import annotations

import math

import numpy as np

from shiftgauge import _arguments, _engine
from shiftgauge._engine import Factor, Formula, Sample, Segments
from shiftgauge._types import Doubles, Indices

_LARGEST_DEFAULT_BLOCK = 256
_MOST_LOPSIDED = 4  # past this ratio, more rows of the larger sample cost more than they add


def _dealt(size: int, hands: Indices, rng: np.random.Generator) -> Indices:
    """A label for each of `size` rows: `hands` in random order, and -1 for the rest."""
    labels = np.full(size, -1, np.int64)
    labels[rng.permutation(size)[: len(hands)]] = hands
    return labels


def block_terms(
    formula: Formula, x: Sample, y: Sample, block_size: int | None, rng: np.random.Generator
) -> Doubles:
    """The unbiased MMD^2 of each of a number of disjoint random blocks."""
    smaller = x if x.size <= y.size else y
    if block_size is None:
        block_size = max(2, min(math.isqrt(smaller.size), _LARGEST_DEFAULT_BLOCK))
    block_size = _arguments.whole("block_size", block_size, 2)
    smaller.require_rows(block_size, f"block_size={block_size}")
    blocks = smaller.size // block_size
    m, n = (min(block_size * s.size // smaller.size, _MOST_LOPSIDED * block_size) for s in (x, y))
    first = 2 * np.arange(blocks)
    labels = [_dealt(x.size, first.repeat(m), rng), _dealt(y.size, (first + 1).repeat(n), rng)]
    sums, _ = _engine.segment_sums(
        [Factor(formula, (x, y))], Segments(np.concatenate(labels), 2 * blocks, block=2)
    )
    xx, xy, _, yy = sums.reshape(blocks, 4).T
    terms: Doubles = xx / (m * (m - 1)) + yy / (n * (n - 1)) - 2 * xy / (m * n)
    return terms


def linear_terms(formula: Formula, x: Sample, y: Sample, rng: np.random.Generator) -> Doubles:
    """k(x, x') + k(y, y') - k(x, y') - k(x', y) for disjoint random quadruples."""
    count = min(x.size, y.size) // 2
    places = np.arange(4 * count).reshape(count, 4)
    labels = [
        _dealt(x.size, places[:, :2].ravel(), rng),
        _dealt(y.size, places[:, 2:].ravel(), rng),
    ]
    sums, _ = _engine.segment_sums(
        [Factor(formula, (x, y))], Segments(np.concatenate(labels), 4 * count, block=4)
    )
    k = sums.reshape(count, 4, 4)
    return k[:, 0, 1] + k[:, 2, 3] - k[:, 0, 3] - k[:, 1, 2]
