"""An estimate of the unbiased MMD^2: the landmark kernel on all pairs, and the rest in blocks.

Each sample is dealt at random into segments, and a block is two segments of each sample. Every mean
below is over pairs of rows that the deal picks uniformly, so it is unbiased for the mean over all
pairs, whatever the landmarks are. The landmark kernel is only ever summed between different
segments, since leaving the terms i = j out of a segment's own sum would take each row's features.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shiftgauge import _engine
from shiftgauge._base import progress
from shiftgauge._base.types import Doubles
from shiftgauge._engine import Factor, Formula, Sample, Segments
from shiftgauge._stats.sketch import landmarks
from shiftgauge._stats.sketch.pool import Pool
from shiftgauge._stats.sketch.scope import Work

_Labels: TypeAlias = NDArray[np.int16]

# Each segment holds a sum for each landmark, so these two limits bound the memory.
_MOST_BLOCKS = 1024
_MOST_SPARE_SEGMENTS = 256
_MOST_LOPSIDED = 4  # Past this ratio, more rows of the larger sample cost more than they add.


class _Side(NamedTuple):
    """Holds one sample's segments. Block b has segments 2b and 2b + 1, and any spares follow."""

    sizes: Doubles
    features: Doubles
    """The sum of the landmark features, as [segment, feature]."""
    blocks: int

    def halves(self, values: Doubles) -> tuple[Doubles, Doubles]:
        """Return the values of each block's first segment, and those of its second."""
        return values[0 : 2 * self.blocks : 2], values[1 : 2 * self.blocks : 2]


def pairs_for(size: int, work: Work, width: int) -> int:
    """Return roughly how many kernel values the estimate takes for a pool of this size."""
    block = min(4 * work.segment_size, size)
    n_landmarks = work.estimate_landmarks + landmarks.n_on_axes(width)
    return size * n_landmarks + min(size, _MOST_BLOCKS * block) * block // 2


def mmd2(
    formula: Formula, samples: Sequence[Sample], work: Work, rng: np.random.Generator
) -> float:
    """Return an estimate whose mean over the generator's draws is the exact unbiased MMD^2."""
    pool = Pool(samples)
    fewer = min(sample.size for sample in samples)
    blocks = min(math.ceil(fewer / (2 * work.segment_size)), _MOST_BLOCKS)
    longest = [work.segment_size * min(s.size / fewer, _MOST_LOPSIDED) for s in samples]
    x_labels, y_labels = (
        _dealt(sample.size, 2 * blocks, math.ceil(length), rng)
        for sample, length in zip(samples, longest, strict=True)
    )
    x_count = int(x_labels.max()) + 1
    segments = Segments(
        np.concatenate([x_labels, y_labels + x_count]), x_count + int(y_labels.max()) + 1
    )
    in_blocks = np.concatenate([_in_blocks(x_labels, 0, blocks), _in_blocks(y_labels, 1, blocks)])
    with progress.passes(pairs_for(pool.size, work, samples[0].width)):
        drawn = pool.draw(work.estimate_landmarks, rng)
        (against,) = _engine.sums_against([formula], samples, segments, drawn)
        sums, _ = _engine.segment_sums(
            [Factor(formula, samples)], Segments(in_blocks, 4 * blocks, block=4)
        )
        if n_more := landmarks.n_on_axes(drawn.width):
            more = landmarks.on_axes(drawn)
            against = np.hstack(
                [against, *_engine.sums_against([formula], samples, segments, more)]
            )
            drawn = _engine.gather([drawn, more], np.arange(drawn.size + n_more))
        features = landmarks.whitened(formula, against, drawn)
    sizes, exact = segments.sizes().astype(np.float64), sums.reshape(blocks, 4, 4).sum(axis=0)
    x = _Side(sizes[:x_count], features[:x_count], blocks)
    y = _Side(sizes[x_count:], features[x_count:], blocks)
    across = _mean_across(x, y, exact[:2, 2:].sum())
    return _mean_within(x, exact[:2, :2]) + _mean_within(y, exact[2:, 2:]) - 2 * across


def _dealt(size: int, count: int, longest: int, rng: np.random.Generator) -> _Labels:
    """Return each row's segment: `count` even ones, and spares if those would be too long."""
    in_blocks = min(size, count * longest)
    spares = min(math.ceil((size - in_blocks) / longest), _MOST_SPARE_SEGMENTS)
    labels = np.concatenate(
        [
            np.resize(np.arange(count, dtype=np.int16), in_blocks),
            np.resize(np.arange(count, count + spares, dtype=np.int16), size - in_blocks),
        ]
    )
    rng.shuffle(labels)
    return labels


def _in_blocks(labels: _Labels, side: int, blocks: int) -> _Labels:
    """Renumber one sample's segments so that a block's four are consecutive, and spares are -1."""
    return np.where(labels < 2 * blocks, labels // 2 * 4 + 2 * side + labels % 2, -1)


def _dot(a: Doubles, b: Doubles) -> float:
    return float(np.einsum("i,i->", a.ravel(), b.ravel()))


def _mean_within(side: _Side, exact: Doubles) -> float:
    """Estimate the mean kernel between different rows of one sample.

    `exact` holds the kernel's sums between the halves of the blocks, as [half, half].
    """
    size, total = side.sizes.sum(), side.features.sum(axis=0)
    pairs_between = size**2 - _dot(side.sizes, side.sizes)
    by_landmarks = (_dot(total, total) - _dot(side.features, side.features)) / pairs_between
    rest = (exact[0, 1] - _dot(*side.halves(side.features))) / _dot(*side.halves(side.sizes))
    between = float(by_landmarks + rest)

    pairs_inside = sum(_dot(half, half - 1) for half in side.halves(side.sizes))
    if not pairs_inside:
        return between
    share = pairs_between / (size * (size - 1))
    return float(share * between + (1 - share) * exact.trace() / pairs_inside)


def _mean_across(x: _Side, y: _Side, exact: float) -> float:
    """Estimate the mean kernel between the samples. `exact` is its sum inside the blocks."""
    by_landmarks = _dot(x.features.sum(axis=0), y.features.sum(axis=0))
    in_blocks = _dot(np.add(*x.halves(x.features)), np.add(*y.halves(y.features)))
    pairs = _dot(np.add(*x.halves(x.sizes)), np.add(*y.halves(y.sizes)))
    return float(by_landmarks / (x.sizes.sum() * y.sizes.sum()) + (exact - in_blocks) / pairs)
