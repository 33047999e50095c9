"""The statistics of the sketched test: quadratic forms in the bins, for any splits of them.

The caller draws the bins and the splits, so it can share them with statistics of its own.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import progress
from shiftgauge._base.types import Doubles, Floats
from shiftgauge._engine import Formula, Sample, Segments
from shiftgauge._engine.data import maps
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.inference.adaptive import Form
from shiftgauge._stats.sketch import cells, landmarks
from shiftgauge._stats.sketch.pool import Pool, leading_directions
from shiftgauge._stats.sketch.scope import Work
from shiftgauge._stats.units import PairSums

_MOST_COLUMNS = 128  # Wider rows are projected before their outer products are taken.
_DIRECTIONS = 64
_FURTHEST = 5  # A value counts as at most this many standard deviations from the centre.
_TRIMMED = 0.01  # This share of each tail has no say in a column's centre and scale.
_HELD_BYTES = 2**25  # One scan returns about this much.


class _Handicaps(NamedTuple):
    """Holds the handicap of each form, by the place of its kernel."""

    landmarks: dict[int, float]
    cells: dict[int, float]


# The default kernels run from the narrowest to the widest.
# benchmarks/quality/sketch.py is the evidence.
_DEFAULT = _Handicaps(landmarks={1: 0.0, 3: 0.5}, cells={0: 1.1, 1: 0.1})
_MEANS_HANDICAP = 0.6
_PRODUCTS_HANDICAP = 1.5


def pairs_for(formulas: Sequence[Formula], size: int, work: Work) -> int:
    """Return roughly how many kernel values `sketch` takes for a pool of this size."""
    per_row = work.landmarks + min(work.cell_size, size) // 2
    return size * per_row * _engine.passes_for(formulas)


def sketch(
    formulas: Sequence[Formula],
    samples: Sequence[Sample],
    bins: Segments,
    work: Work,
    rng: np.random.Generator,
    *,
    default: bool,
    of_series: bool,
) -> list[Form]:
    """Return the forms that stand in for the kernels. `bins` label every stacked row.

    If the kernels are the `default` four, the moments join them. A user's own kernels say which
    shifts matter, so nothing is added to those. The forms `of_series` keep the pairs inside a
    bin, since the stretch for a series is that of a whole squared gap.
    """
    everywhere = dict.fromkeys(range(len(formulas)), 0.0)
    handicaps = _DEFAULT if default else _Handicaps(everywhere, everywhere)
    sizes = bins.sizes().astype(np.float64)
    pool, near = _without_surplus(samples, bins, sizes)
    forms, form = [], functools.partial(_form, whole=of_series)
    with progress.passes(pairs_for(formulas, int(sizes.sum()), work)):
        drawn = pool.draw(work.landmarks, rng)
        chosen = [formulas[place] for place in handicaps.landmarks]
        features = landmarks.feature_sums(chosen, samples, bins, drawn)
        for (place, handicap), own in zip(handicaps.landmarks.items(), features, strict=True):
            forms.append(form(_engine.inner_products(own, own), sizes, handicap, place))

        # If the rows are all equal, cells would hold nothing but the noise of their tie-breaks.
        if not all(map(_is_flat, forms)):
            chosen = [formulas[place] for place in handicaps.cells]
            sums = cells.sums_inside(chosen, pool, near, work.cell_size, rng)
            near_sizes = near.sizes().astype(np.float64)
            for (place, handicap), own in zip(handicaps.cells.items(), sums, strict=True):
                forms.append(form(own, near_sizes, handicap, place))
        if not default:
            return forms

        totals, products = moments_by_bin(pool, bins, rng)
    for own, handicap in ((totals, _MEANS_HANDICAP), (products, _PRODUCTS_HANDICAP)):
        forms.append(form(_engine.inner_products(own, own), sizes, handicap, None))
    return forms


def _is_flat(form: Form) -> bool:
    """Return whether the form tells no bin from another."""
    sums, sizes, _ = form.bins
    return bool((abs(sums) <= permutation.TIE * form.magnitude * np.outer(sizes, sizes)).all())


def _without_surplus(
    samples: Sequence[Sample], bins: Segments, sizes: Doubles
) -> tuple[Pool, Segments]:
    """Return the rows to draw from and to put in cells, as a pool and as bins.

    If one sample is far larger, most of it is in one of the last two bins. It would crowd the other
    sample out of the landmarks and the cells. No split moves those bins, so leaving one out there
    favours no split.
    """
    assert bins.labels is not None
    surplus = bins.number - 2 + int(sizes[-2:].argmax())
    if 2 * sizes[surplus] <= sizes.sum():
        return Pool(samples), bins
    kept = bins.labels != surplus
    return Pool(samples, np.flatnonzero(kept)), bins._replace(
        labels=np.where(kept, bins.labels, -1)
    )


def _form(
    sums: Doubles, sizes: Doubles, handicap: float, kernel: int | None, *, whole: bool
) -> Form:
    """Return the form of a kernel's sums by bin, over the pairs of rows in different bins.

    Unless it is `whole`, that leaves out the terms i = j and the pairs inside a group or a run.
    Bins may differ in size, so the kernel is first centred on the pool: or else its mean would not
    cancel between the samples.
    """
    pairs = np.outer(sizes, sizes)
    magnitude = float((abs(sums) / np.maximum(pairs, 1)).max())
    shares, margins = sizes / sizes.sum(), sums.sum(axis=1)
    toward_pool = np.outer(shares, margins - shares * margins.sum() / 2)
    centred = sums - toward_pool - toward_pool.T
    if whole:
        return Form(PairSums(centred[None], sizes, sizes**2), magnitude, handicap, kernel)
    np.fill_diagonal(centred, 0)
    return Form(PairSums(centred[None], sizes, np.zeros(len(sizes))), magnitude, handicap, kernel)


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


def moments_by_bin(pool: Pool, bins: Segments, rng: np.random.Generator) -> tuple[Doubles, Doubles]:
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
