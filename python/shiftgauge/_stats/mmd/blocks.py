"""The linear-time estimators of MMD^2, as independent terms whose mean is the estimate."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.types import Doubles, Indices
from shiftgauge._engine import Factor, Formula, Sample, Segments
from shiftgauge._stats.units import Units, pair_sums

_LARGEST_DEFAULT_BLOCK = 256
_MOST_LOPSIDED = 4  # past this ratio, more rows of the larger sample cost more than they add


def _dealt(size: int, hands: Indices, rng: np.random.Generator) -> Indices:
    """Return a label for each of `size` rows: `hands` in random order, and -1 for the rest."""
    labels = np.full(size, -1, hands.dtype)
    labels[rng.permutation(size)[: len(hands)]] = hands
    return labels


def block_terms(
    formulas: Sequence[Formula],
    samples: Sequence[Sample],
    units: Units,
    block_size: int | None,
    rng: np.random.Generator,
    least_blocks: int = 1,
) -> tuple[Doubles, Doubles]:
    """Return the unbiased MMD^2 in disjoint random blocks of whole units, as [kernel, block].

    The second array holds, for each kernel, the magnitude of the means that were subtracted.
    """
    fewer = min(units.counts)
    if block_size is None:
        block_size = max(2, min(math.isqrt(fewer), _LARGEST_DEFAULT_BLOCK))
    block_size = checks.whole("block_size", block_size, 2)
    purpose = f"block_size={block_size}"
    if least_blocks > 1:
        purpose = f"method='block' takes a variance over {least_blocks} blocks, so {purpose}"
    units.require(least_blocks * block_size, purpose)
    blocks = fewer // block_size
    labels = []
    for side, count in enumerate(units.counts):
        share = min(block_size * count // fewer, _MOST_LOPSIDED * block_size)
        own = np.arange(side, 2 * blocks, 2, dtype=np.min_scalar_type(-2 * blocks - 1))
        labels.append(_dealt(count, own.repeat(share), rng))
    segments = Segments(np.concatenate([*labels, [-1, -1]], dtype=own.dtype), 2 * blocks, block=2)
    del labels
    _, (sums, sizes, pairs) = pair_sums(formulas, samples, units, segments, apart=True)
    xx, yy = sums[:, ::2, 0] / pairs[::2], sums[:, 1::2, 1] / pairs[1::2]
    xy = sums[:, ::2, 1] / (sizes[::2] * sizes[1::2])
    return xx + yy - 2 * xy, np.abs([xx, yy, xy]).max(axis=(0, 2))


def linear_terms(formula: Formula, x: Sample, y: Sample, rng: np.random.Generator) -> Doubles:
    """Return k(x, x') + k(y, y') - k(x, y') - k(x', y) for disjoint random quadruples."""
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
