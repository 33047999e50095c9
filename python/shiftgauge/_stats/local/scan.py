"""A scan of the pooled rows' neighbourhoods for one that has too many rows of either sample.

The neighbourhoods are found without the samples' labels. So the largest excess, ranked among those
of shuffled labels, has an exact level, and so have all the neighbourhoods at once.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Doubles, Flags, Floats, Indices
from shiftgauge._engine import Sample
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.sketch import cells
from shiftgauge._stats.sketch.pool import Pool

NARROW, WIDE = 12, 48
"""The rows in the two sizes of neighbourhood, with the row at the centre."""
FEWEST_ROWS = 4

_STEP = 8  # Wide neighbourhoods overlap, so only one row in so many is the centre of one.
_SHARES = np.array([[0.4, 0.4], [0.1, 0.1]])  # of the level, as [scale, side]
_PILOT = 128  # shuffles, which put the scales and the sides on one footing
_CELLS_AT_ONCE = 2**22
_MOST_COST, _LEAST_CELL = 2e12, 8192  # That cost is about 100,000 rows of 384 columns.
_GUMBEL = math.pi / math.sqrt(6)  # A maximum's tail falls by e to this power for each deviation.

Labels = Callable[[slice], Floats]
"""Returns some resamples as [row, resample]: whether a row is in y, less its mean."""


def neighbours_of(samples: Sequence[Sample], rng: np.random.Generator) -> Indices:
    """Return each stacked row and its nearest, as [row, place]. Many rows are searched in cells."""
    pool = Pool(samples)
    cost = pool.size**2 / 2 * _engine.pair_cost(samples[0].width, 1)
    depth = math.ceil(math.log2(max(cost / _MOST_COST, 1)))
    depth = min(depth, int(math.log2(max(pool.size / _LEAST_CELL, 1))))
    cell_of_row = cells.cells_of(pool, depth, rng) if depth else np.zeros(pool.size, np.int32)
    graph = np.repeat(np.arange(pool.size)[:, None], min(WIDE, pool.size), axis=1)
    for cell in range(1 << depth):
        rows = np.flatnonzero(cell_of_row == cell)
        if (k := min(graph.shape[1], len(rows)) - 1) > 0:
            own = [_engine.gather(samples, rows)] if depth else samples
            graph[rows, 1 : k + 1] = rows[_engine.nearest(own, k, rng).rows]
    return graph


def averaging(graph: Indices, size: int) -> Any:
    """Return the sparse matrix that takes the mean over each line of these neighbours."""
    from scipy.sparse import csr_array

    weights = np.full(graph.size, 1 / graph.shape[1], np.float32)
    starts = np.arange(len(graph) + 1) * graph.shape[1]
    return csr_array((weights, graph.ravel(), starts), (len(graph), size))


def shuffles(in_y: Flags, rng: np.random.Generator) -> Labels:
    """Return random labels, but for resample 0, which is the observed one."""

    def labels(resamples: slice) -> Floats:
        flags = np.tile(in_y, (resamples.stop - resamples.start, 1))
        permutation.shuffle_rows(flags[int(resamples.start == 0) :], rng)
        return np.subtract(flags.T, in_y.mean(), dtype=np.float32, order="C")

    return labels


class Scale(NamedTuple):
    """Holds the neighbourhoods of one size."""

    centres: Indices
    factors: Floats
    """What turns each one's excess into its score."""


class Scan:
    """Holds the pool's neighbourhoods, and scores any labels on them. Side 0 is x, and 1 is y."""

    def __init__(self, graph: Indices, in_y: Flags, rng: np.random.Generator) -> None:
        size = len(graph)
        self.graph, self.in_y = graph, in_y
        self._narrow = averaging(graph[:, : min(NARROW, size // 2)], size)
        centres = np.sort(rng.permutation(size)[: -(-size // _STEP)])
        self._wide = averaging(graph[centres], size)

        def pilot() -> Any:
            labels = shuffles(in_y, np.random.default_rng(seed))
            return (self._excesses(labels(own)) for own in self._blocks(1, _PILOT + 1))

        seed = rng.integers(2**63)
        squares = [[np.square(own).sum(axis=1) for own in block] for block in pilot()]
        narrow, wide = (np.sum(own, axis=0) + 1e-12 for own in zip(*squares, strict=True))
        # A tight cluster counts few rows many times, so it is noisier than a loose neighbourhood.
        # It is also likelier to be a real topic, so only half of that noise is allowed for.
        self.scales = Scale(np.arange(size), narrow**-0.25), Scale(centres, wide**-0.5)
        highest = np.concatenate(list(map(self._highest, pilot())), axis=-1)
        self._mean, self._deviation = highest.mean(axis=-1), highest.std(axis=-1)
        self._deviation += 0.01 * abs(self._mean) + 1e-6

    def _blocks(self, start: int, stop: int) -> list[slice]:
        step = max(_CELLS_AT_ONCE // len(self.graph), 16)
        return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]

    def smoothed(self, labels: Floats) -> Floats:
        """Return the mean label among each row's neighbours' neighbours."""
        return self._narrow @ (self._narrow @ labels)

    def _excesses(self, labels: Floats) -> tuple[Floats, Floats]:
        narrow = self.smoothed(labels)
        return narrow, self._wide @ narrow

    def _highest(self, excesses: Sequence[Floats]) -> Doubles:
        """Return the highest score, as [scale, side, resample]."""
        found = []
        for scale, own in zip(self.scales, excesses, strict=True):
            own *= scale.factors[:, None]
            found.append((-own.min(axis=0), own.max(axis=0)))
        return np.array(found, np.float64)

    def _as_evidence(self, scores: Doubles, scale: int, side: int) -> Doubles:
        deviates = (scores - self._mean[scale, side]) / self._deviation[scale, side]
        return _GUMBEL * deviates + math.log(_SHARES[scale, side])

    def evidence(self, labels: Labels, count: int) -> Doubles:
        """Return each resample's highest evidence: about minus the logarithm of its p-value."""
        blocks = (self._highest(self._excesses(labels(own))) for own in self._blocks(0, count))
        highest = np.concatenate(list(blocks), axis=-1)
        return np.max([self._as_evidence(highest[at], *at) for at in np.ndindex(2, 2)], axis=0)

    def evidence_at(self, labels: Floats, scale: int, side: int) -> Doubles:
        """Return the evidence at each centre of one scale, given one label for each row."""
        scores = self._excesses(labels[:, None])[scale][:, 0] * self.scales[scale].factors
        return self._as_evidence((2 * side - 1) * scores.astype(np.float64), scale, side)
