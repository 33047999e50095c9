"""Cells of neighbouring rows, and a kernel's exact sums inside them."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Doubles, Floats, Indices
from shiftgauge._engine import Formula, Segments
from shiftgauge._engine.data import maps
from shiftgauge._stats.sketch.pool import Pool, leading_directions

_DIRECTIONS = 16
_DRAWN_PER_CELL = 16  # Medians of this many rows leave the cells' sizes within about a quarter.
_NUDGE = 1e-9  # A key moves a coordinate by at most this share of it.
_NUDGE_AT_ZERO = 1e-290
_ROUTED_AT_ONCE = 8192  # These rows' coordinates stay in the cache.


class _Axes(NamedTuple):
    """Holds the origin and the directions of the coordinates that cells are cut along."""

    centre: Doubles
    directions: Doubles

    def coordinates(self, rows: Floats, keys: Doubles) -> Doubles:
        """Return the rows' coordinates, each nudged by its row's random key so that none tie."""
        along = _engine.inner_products(rows - self.centre, self.directions)
        nudges = abs(along)
        nudges += _NUDGE_AT_ZERO / _NUDGE
        nudges *= _NUDGE * keys[:, None]
        along += nudges
        return along


class _Level(NamedTuple):
    """Holds, for each node at one depth of the tree, the axis that halves it and where."""

    axis: Indices
    cut: Doubles


def sums_inside(
    formulas: Sequence[Formula],
    pool: Pool,
    bins: Segments,
    cell_size: int,
    rng: np.random.Generator,
) -> Doubles:
    """Sum each kernel over the pairs of different rows that share a cell, as [kernel, bin, bin]."""
    assert bins.labels is not None
    depth = max(0, round(math.log2(pool.size / cell_size)))
    labels = cells_of(pool, depth, rng).astype(np.min_scalar_type(-bins.number << depth))
    labels *= bins.number
    labels += bins.labels
    labels[bins.labels < 0] = -1
    segments = Segments(labels, bins.number << depth, block=bins.number, folded=True)
    return _engine.segment_sums_by_kernel(formulas, pool.samples, segments)


def cells_of(pool: Pool, depth: int, rng: np.random.Generator) -> Any:
    """Return the cell of each stacked row, once the pool has been halved this many times.

    The cuts are fitted to a few random rows, so one scan places all the others.
    """
    pilot = pool.pilot(rng)
    centre = np.median(pilot, axis=0)
    axes = _Axes(centre, leading_directions(pilot - centre, _DIRECTIONS, rng))
    drawn = np.sort(pool.choose(_DRAWN_PER_CELL << depth, rng))
    step = max(1, maps.CHUNK_BYTES // (8 * len(centre)))
    parts = np.split(drawn, range(step, len(drawn), step))
    points = [
        axes.coordinates(_engine.gather(pool.samples, part).on_host(), rng.random(len(part)))
        for part in parts
    ]
    levels = _halvings(np.concatenate(points), depth)
    found = []
    for sample in pool.samples:
        found += sample.scan(functools.partial(_routed, axes, levels, int(rng.integers(2**63))))
    return np.concatenate(found)


def _halvings(points: Doubles, depth: int) -> list[_Level]:
    """Halve the points at the median of their widest coordinate, and so each half in turn."""
    levels, nodes = [], points[None]  # The nodes are held as [node, point, axis].
    unit = abs(points).max()
    for _ in range(depth):
        axis = (nodes / unit).var(axis=1).argmax(axis=1)
        each, half = np.arange(len(nodes)), nodes.shape[1] // 2
        order = nodes[each, :, axis].argpartition([half - 1, half], axis=1)
        nodes = nodes[each[:, None], order]
        levels.append(_Level(axis, (nodes[each, half - 1, axis] + nodes[each, half, axis]) / 2))
        nodes = nodes.reshape(-1, half, points.shape[1])
    return levels


def _routed(axes: _Axes, levels: list[_Level], seed: int, rows: Floats, first: int) -> Any:
    """Return the cell of each row of a chunk. A row has the same key in any chunking."""
    keys = np.random.Generator(np.random.PCG64(seed).advance(first)).random(len(rows))
    cells = np.empty(len(rows), np.int32)
    for start in range(0, len(rows), _ROUTED_AT_ONCE):
        part = slice(start, start + _ROUTED_AT_ONCE)
        along = axes.coordinates(rows[part], keys[part])
        row_starts = np.arange(0, along.size, along.shape[1])
        node = np.zeros(len(along), np.intp)
        for axis, cut in levels:
            node = 2 * node + (along.take(row_starts + axis[node]) > cut[node])
        cells[part] = node
    return cells
