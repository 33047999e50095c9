"""The sums, by bin, of the standardised rows and of their outer products."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Doubles, Floats
from shiftgauge._engine import Segments
from shiftgauge._engine.data import maps
from shiftgauge._stats.sketch.pool import Pool, leading_directions

_MOST_COLUMNS = 128  # Wider rows are projected before their outer products are taken.
_DIRECTIONS = 64
_FURTHEST = 5  # A value counts as at most this many standard deviations from the centre.
_TRIMMED = 0.01  # This share of each tail has no say in a column's centre and scale.
_HELD_BYTES = 2**25  # One scan returns about this much.


class _Scaling(NamedTuple):
    """Holds each column's centre and scale."""

    centre: Doubles
    scale: Doubles

    def standardised(self, rows: Floats) -> Doubles:
        values: Doubles = rows - self.centre
        np.minimum(values, _FURTHEST * self.scale, out=values)
        np.maximum(values, -_FURTHEST * self.scale, out=values)
        values /= self.scale
        return values


def by_bin(pool: Pool, bins: Segments, rng: np.random.Generator) -> tuple[Doubles, Doubles]:
    """Return each bin's sum of rows and its sum of outer products, both as [bin, entry].

    The columns are standardised, and outliers are clipped. Every stacked row must have a bin.
    """
    assert bins.labels is not None
    pilot = pool.pilot(rng)
    scaling, width = _scaling_of(pilot), pilot.shape[1]
    directions = None
    if width > _MOST_COLUMNS:
        directions = leading_directions(scaling.standardised(pilot), _DIRECTIONS, rng)
    side = width if directions is None else len(directions)
    first, second = np.zeros((bins.number, width)), np.zeros((bins.number, side, side))

    # Each chunk returns sums for all the bins, so a scan takes only a few chunks.
    chunks = min(max(1, _HELD_BYTES // (first.nbytes + second.nbytes)), 32)
    step, before = chunks * max(1, maps.CHUNK_BYTES // (8 * width)), 0
    for sample in pool.samples:
        for start in range(0, sample.size, step):
            part = sample.take(slice(start, start + step))
            own = Segments(bins.labels[before : before + part.size], bins.number)
            for sums, products in part.scan(functools.partial(_summed, scaling, directions, own)):
                first += sums
                second += products
            before += part.size
    return first, second.reshape(bins.number, -1)


def _scaling_of(pilot: Doubles) -> _Scaling:
    low, high = np.quantile(pilot, [_TRIMMED, 1 - _TRIMMED], axis=0)
    trimmed = pilot.clip(low, high)
    centre = trimmed.mean(axis=0).clip(low, high)
    # In a column that is nearly always one value, any other value then counts as far out.
    scale = np.maximum((trimmed - centre).std(axis=0), np.finfo(float).tiny)
    return _Scaling(centre, scale)


def _summed(
    scaling: _Scaling, directions: Doubles | None, bins: Segments, rows: Floats, first_row: int
) -> tuple[Doubles, Doubles]:
    """Return the first and second moments of a chunk's bins."""
    labels: Any = bins.labels
    labels = labels[first_row : first_row + len(rows)]
    ends = np.bincount(labels, minlength=bins.number).cumsum()
    side = rows.shape[1] if directions is None else len(directions)
    first, second = np.zeros((bins.number, rows.shape[1])), np.zeros((bins.number, side, side))
    for number, members in enumerate(np.split(labels.argsort(kind="stable"), ends[:-1])):
        if len(members):
            values = scaling.standardised(rows.take(members, axis=0))
            first[number] = np.einsum("ij->j", values)
            columns = values.T if directions is None else _engine.inner_products(directions, values)
            second[number] = _engine.inner_products(columns, columns)
    return first, second
