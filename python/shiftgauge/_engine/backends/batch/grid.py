"""How a pass is cut. It depends on the shapes and the memory setting alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge._engine.backends.batch.reducers import (
    ByRows,
    Rectangle,
    Reducer,
    SegmentSums,
    cover,
)
from shiftgauge._engine.backends.interface import Arithmetic, Precision, Segments
from shiftgauge._engine.data.sample import Sample

_TILE_COST = 1e11  # This many multiply-adds take one core two or three seconds.
_LONGEST_TILE = 10  # A tile may take this many times as long, to save traffic.
_FEWEST_TILES = 36  # With this many, a few workers finish together.
_MOST_TILES = 8256  # That is 128 stripes. A Dask scheduler spends about a millisecond on a task.
_SHORTEST_STRIPE = 512
_STRIPE_BYTES = 2**28
_SHORTEST_CHUNK = 64


class Grid(NamedTuple):
    """The most rows in each part of a pass."""

    stripe: int
    column_stripe: int
    chunk: int
    diagonal_run: int
    """For sums that keep to blocks, the rows of consecutive blocks; 0 for other passes."""


def row_bytes(samples: Sequence[Sample], precision: Precision) -> int:
    """Return the bytes for one row of each sample: as read, as packed, and its place in order."""
    packed = precision.arithmetic.dtype.itemsize
    return sum(s.width * (np.dtype(s.dtype).itemsize + packed) + 32 for s in samples)


def chunk_size(whole: Rectangle[Sample], precision: Precision, memory: int) -> int:
    """Return how many rows of each side fit in this much memory."""
    one_row = row_bytes(whole.across.pieces[0].sources, precision)
    return max(memory // (2 * one_row), _SHORTEST_CHUNK)


def choose(reducer: Reducer, whole: Rectangle[Sample], pair_cost: float, memory: int) -> Grid:
    pairs_in_tile = _TILE_COST * reducer.backend.speed / pair_cost
    if reducer.precision.arithmetic is Arithmetic.CLOSED_FORM:  # More tiles only add to its work.
        pairs_in_tile = math.inf
    by_cost = whole.pairs() / pairs_in_tile
    one_row = sum(s.width * s.values.dtype.itemsize for s in whole.across.pieces[0].sources)
    input_bytes = one_row * sum(side.size for side in whole.sides)
    if isinstance(reducer, ByRows):
        count = min(
            max(reducer.pairs(whole) / pairs_in_tile, input_bytes / _STRIPE_BYTES), _MOST_TILES
        )
        stripe = math.ceil(whole.rows.size / math.ceil(count))
        return Grid(stripe, stripe, chunk_size(whole, reducer.precision, memory), 0)
    count = min(max(by_cost, input_bytes / _STRIPE_BYTES, _FEWEST_TILES), _MOST_TILES)
    segments = _segments(reducer, whole)
    if isinstance(reducer, SegmentSums) and whole.rows.labels is not None:
        # Each tile returns a whole matrix of sums. Together they stay smaller than the input,
        # unless that would leave few workers busy, and much to lose at a kill.
        height = reducer.block if whole.cols is None else len(whole.rows.segments)
        breadth = reducer.block if whole.cols is None else len(whole.cols.segments)
        returned = 8 * height * breadth * len(reducer.formulas[0].terms)
        count = min(count, max(3, 0.8 * input_bytes / returned, by_cost / _LONGEST_TILE))

    if whole.cols is None:
        down = across = int(math.sqrt(2 * count + 0.25) - 0.5)
    else:
        down = int(min(max(math.sqrt(count * whole.rows.size / whole.cols.size), 1), count))
        across = int(count / down)
    stripe = max(math.ceil(whole.rows.size / down), _SHORTEST_STRIPE)
    column_stripe = max(math.ceil(whole.across.size / across), _SHORTEST_STRIPE)
    chunk, run = chunk_size(whole, reducer.precision, memory), 0
    if segments and (segments.block != segments.number or whole.rows.labels.min() < 0):
        # Each run's rows are picked from all over the input, so there are as few as can be.
        runs = 1 + int(segments.pairs() / pairs_in_tile)
        run = min(max(whole.rows.size // runs, stripe), chunk)
    return Grid(stripe, column_stripe, chunk, run)


def _segments(reducer: Reducer, whole: Rectangle[Sample]) -> Segments | None:
    """Return the partition of a symmetric pass that sums over labelled rows, or else None."""
    if isinstance(reducer, SegmentSums) and whole.cols is None and whole.rows.labels is not None:
        return whole.rows.as_segments(reducer.block)
    return None


def tiles(reducer: Reducer, whole: Rectangle[Sample], grid: Grid) -> list[Rectangle[Sample]]:
    """Return the tiles in the order that they are added. Those with a side in common share it."""
    if grid.diagonal_run and (segments := _segments(reducer, whole)):
        runs = whole.rows.of_runs(_diagonal_runs(segments, grid.diagonal_run))
        parts = (reducer.cut(run, grid.stripe) for run in runs if run.pieces)
        return [tile for stripes in parts for tile in cover(stripes, None)]
    if isinstance(reducer, ByRows):
        return [Rectangle(stripe, None) for stripe in whole.rows.cut(grid.stripe)]
    cols = whole.cols and whole.cols.cut(grid.column_stripe)
    return list(cover(whole.rows.cut(grid.stripe), cols))


def _diagonal_runs(segments: Segments, length: int) -> list[range]:
    """Return the segments of each run of blocks that has `length` rows, or of one longer block."""
    block, ends = segments.block or segments.number, segments.block_sizes().cumsum()
    runs, first = [], 0
    while first < len(ends):
        limit = (ends[first - 1] if first else 0) + length
        last = max(first + 1, int(np.searchsorted(ends, limit, "right")))
        runs.append(range(first * block, last * block))
        first = last
    return runs
