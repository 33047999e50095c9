"""The statistics of the sketched test: quadratic forms in the bins, for any splits of them.

The caller draws the bins and the splits, so it can share them with statistics of its own.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import progress
from shiftgauge._base.types import Doubles
from shiftgauge._engine import Formula, Sample, Segments
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.inference.adaptive import Form
from shiftgauge._stats.sketch import cells, landmarks, moments
from shiftgauge._stats.sketch.pool import Pool
from shiftgauge._stats.sketch.scope import Work
from shiftgauge._stats.units import PairSums


class _Handicaps(NamedTuple):
    """Holds the handicap of each form, by the place of its kernel."""

    landmarks: dict[int, float]
    cells: dict[int, float]


# The default kernels run from the narrowest to the widest. python -m benchmarks.quality.sketch is the evidence.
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

        totals, products = moments.by_bin(pool, bins, rng)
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
