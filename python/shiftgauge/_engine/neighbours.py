"""Exact nearest neighbours, and the rows inside balls, by Euclidean distance.

The results are those of brute force in float64. The rows are read a chunk at a time, and searched
on this process's CPU. Distances here are squared.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftgauge import _core
from shiftgauge._base import checks, progress, settings
from shiftgauge._base.types import Doubles, Indices
from shiftgauge._engine import precision
from shiftgauge._engine.backends.interface import Factor, Formula
from shiftgauge._engine.backends.profiles import Term
from shiftgauge._engine.data.sample import Sample

_DISTANCES = Formula("euclidean", (Term("identity"),))
_MEMORY = 2**28  # for two chunks, both as they are read and as they are packed
# The relative error of the measures that screen the pairs. It sets how many are measured twice.
_TOLERANCES = {precision.FLOAT32: 1e-4, precision.FLOAT64: 1e-10}


class Neighbours(NamedTuple):
    """Holds each row's k nearest other rows, as [row, k], with the nearest first."""

    rows: Indices
    distances: Doubles


class Counts(NamedTuple):
    """Holds two counts for each row of one sample."""

    holds: Indices
    """The other sample's rows in this row's ball."""
    inside: Indices
    """The other sample's balls that hold this row."""


def nearest(samples: Sequence[Sample], k: int, rng: np.random.Generator) -> Neighbours:
    """Return the neighbours among the stacked rows, which must be more than k.

    Ties are broken by one random order of all the rows, so no sample is favoured.
    """
    size = sum(sample.size for sample in samples)
    checks.require_memory(24 * size * k, "the lists of neighbours", "use fewer rows or neighbours")
    keys, distances = rng.permutation(size), np.full((size, k), np.inf)
    found = np.zeros((size, k), np.int64)
    _search(_core.nearest, Factor(_DISTANCES, samples), *[(keys, distances, found)] * 2)
    return Neighbours(np.argsort(keys)[found], distances)


def in_balls(x: Sample, y: Sample, x_radii: Doubles, y_radii: Doubles) -> tuple[Counts, Counts]:
    """Return the counts of each sample, given the radius of a closed ball around each row."""
    of_x, of_y = (Counts(*np.zeros((2, own.size), np.int64)) for own in (x, y))
    sides = (np.array(x_radii), *of_x), (np.array(y_radii), *of_y)
    _search(_core.count_in_balls, Factor(_DISTANCES, [x], [y]), *sides)
    return of_x, of_y


def _search(
    primitive: Callable[..., None], factor: Factor, of_rows: Sequence[Any], of_cols: Sequence[Any]
) -> None:
    """Run a search on each pair of chunks, with those chunks' parts of each side's arrays."""
    from shiftgauge._engine.backends.batch import grid, reducers, stripes

    chosen = precision.choose("auto", [factor], None)
    chosen = chosen._replace(tolerance=_TOLERANCES[chosen])
    rows, cols = stripes.whole([factor.rows]), stripes.whole([factor.cols]) if factor.cols else None
    memory = min(settings.current().memory or _MEMORY, _MEMORY)
    length = grid.chunk_size(reducers.Rectangle(rows, cols), chosen, memory)

    def parts(arrays: Sequence[Any], stripe: stripes.Stripe[Sample]) -> tuple[Any, ...]:
        return tuple(own[stripe.start : stripe.start + stripe.size] for own in arrays)

    with progress.passes(factor.pairs()):
        for tile in reducers.cover(rows.cut(length), cols and cols.cut(length)):
            chunks = stripes.Chunk(tile.rows), tile.cols and stripes.Chunk(tile.cols)
            job = reducers.job_between([_DISTANCES], chosen, *chunks)
            sides = parts(of_rows, tile.rows), parts(of_cols, tile.across)
            progress.run(primitive, job.pairs(), job, *sides)
            del chunks, job  # They are freed before the next are read.
