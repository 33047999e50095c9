"""How a job is cut into tasks, none of which crosses a segment's boundary, and into launches."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base.types import Indices

_TASKS = 8192  # enough that a large GPU's processors finish together
_LONGEST_RUN = 64  # patches
_LAUNCH_COST = 4e12  # multiply-adds between two chances for progress and Ctrl-C
_LAUNCH_TASKS = 2**20


class Launch(NamedTuple):
    bounds: Any  # [task, 4]: first row, end of rows, first column, end of columns
    row_segments: Indices
    col_segments: Indices
    done: float  # the share of the job, once it ends


def _counting(counts: Indices) -> tuple[Indices, Indices]:
    """Return each number i, counts[i] times; and beside those, 0 to counts[i] - 1."""
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]


def _cut(offsets: Indices, length: int) -> tuple[Indices, Indices, Indices]:
    """Return the begins, ends and segments of pieces of at most this length."""
    segments, places = _counting(-(-np.diff(offsets) // length))
    begins = offsets[segments] + places * length
    return begins, np.minimum(begins + length, offsets[segments + 1]), segments


def launches(
    rows: Indices, cols: Indices | None, block: int, side: int, pair_cost: float
) -> Iterator[Launch]:
    """Cover segments with these offsets; or without `cols`, one triangle of each block."""
    begins, ends, segments = _cut(rows, side)
    if cols is None:
        block_ends = rows[(segments // block + 1) * block]
        patches = (block_ends - begins + side - 1) // side
    else:
        patches = np.full(len(begins), -(-cols[-1] // side))
    run = side * int(np.clip(patches.sum() // _TASKS, 1, _LONGEST_RUN))
    col_begins, col_ends, col_segments = _cut(rows if cols is None else cols, run)
    if cols is None:
        firsts = col_ends.searchsorted(begins, "right")
        counts = col_begins.searchsorted(block_ends) - firsts
    else:
        firsts, counts = np.zeros_like(begins), np.full(len(begins), len(col_begins))

    load = (patches * (side * side * pair_cost / _LAUNCH_COST) + counts / _LAUNCH_TASKS).cumsum()
    cuts = np.unique([0, *load.searchsorted(np.arange(1, load[-1]), "right"), len(load)])
    for first, last in itertools.pairwise(cuts):
        bands, runs = _counting(counts[first:last])
        bands += first
        runs += firsts[bands]
        starts = col_begins[runs] if cols is not None else col_begins[runs].clip(begins[bands])
        bounds = np.stack([begins[bands], ends[bands], starts, col_ends[runs]], axis=1)
        yield Launch(bounds, segments[bands], col_segments[runs], load[last - 1] / load[-1])
