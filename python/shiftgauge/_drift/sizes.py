"""A batch's MMD^2 from a reference, under its frozen encoding and kernel."""

from __future__ import annotations

import json
from collections.abc import Sequence

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Floats, Indices
from shiftgauge._drift.signals import joint
from shiftgauge._engine import Factor
from shiftgauge._engine.kernels.classes import Kernel, RadialKernel
from shiftgauge._stats.inference.strata import Matched
from shiftgauge._stats.mmd.estimators import mmd2
from shiftgauge._tables import encoding
from shiftgauge._tables.pairing import Pair

_MOST_ROWS = 2**17  # A size is measured on at most this many rows of each side.
_MOST_OWN_MEANS = 64

OwnMeans = dict[str, float]
"""The mean kernel value between two rows of the reference, for each set of columns met so far."""


def measured(pairs: Sequence[Pair], kernel: Kernel, own_means: OwnMeans) -> float:
    """Return the unbiased MMD^2. The same batch always gets the same value."""
    m, n = map(int, pairs[0].counts.sum(axis=1))
    source_rows = _some_of(m)
    rows = np.concatenate([source_rows, m + _some_of(n)]) if max(m, n) > _MOST_ROWS else None
    x, y = np.split(encoding.encoded(pairs, frozen=True, only=rows), [len(source_rows)])
    is_radial, room = isinstance(kernel, RadialKernel), joint.most_rows(x.shape[1])
    if is_radial and min(m, n) > room:
        return mmd2(x, y, kernel=kernel, estimator="sketch", rng=0)
    if not is_radial or m + n <= joint.FEWEST_ROWS:
        return mmd2(x, y, kernel=kernel)
    source, target = _engine.as_samples({"x": x, "y": y})
    sums = _engine.margins([Factor(kernel._formula(), [target], [source])]).rows
    between = float(sums.sum()) / (len(x) * len(y))
    return own_mean(pairs, kernel, own_means) + _mean_within(y, kernel) - 2 * between


def of_matched(pairs: Sequence[Pair], matched: Matched, kernel: Kernel) -> float:
    """Return the unbiased MMD^2 of the matched rows, in the encoding of the whole source."""
    encoded = encoding.encoded(pairs, frozen=True)[matched.pooled_rows()]
    x, y = np.split(encoded, [len(matched.x_rows)])
    if isinstance(kernel, RadialKernel) and len(encoded) > joint.most_rows(encoded.shape[1]):
        return mmd2(x, y, kernel=kernel, estimator="sketch", rng=0)
    return mmd2(x[_some_of(len(x))], y[_some_of(len(y))], kernel=kernel)


def own_mean(pairs: Sequence[Pair], kernel: Kernel, own_means: OwnMeans) -> float:
    """Return the mean of a radial kernel within the source. Compute it only if it is not known.

    The frozen encoding keeps the source's distances whatever the batch holds, as long as the same
    columns are read as the same number of values.
    """
    encoded = [pair for pair in pairs if not pair.provisional] or pairs
    pairs = [pair for pair in encoded if pair.counts[0, 1:].any()]
    if not pairs:
        return 1.0
    key = json.dumps([[str(p.name), p.kind, int(np.count_nonzero(p.counts[0]))] for p in pairs])
    if key in own_means:
        return own_means[key]
    rows = _some_of(int(pairs[0].counts[0].sum()))
    mean = _mean_within(encoding.encoded(pairs, frozen=True, only=rows), kernel)
    if len(own_means) < _MOST_OWN_MEANS:
        own_means[key] = mean
    return mean


def prepared(pairs: Sequence[Pair], kernel: Kernel) -> OwnMeans:
    """Return the own mean of a new reference, which its batches would each have to compute."""
    own_means: OwnMeans = {}
    if isinstance(kernel, RadialKernel):
        own_mean(pairs, kernel, own_means)
    return own_means


def _mean_within(rows: Floats, kernel: Kernel) -> float:
    sums, _ = _engine.segment_sums([Factor(kernel._formula(), _engine.as_samples({"x": rows}))])
    return float(sums[0, 0]) / (len(rows) * (len(rows) - 1))


def _some_of(size: int) -> Indices:
    """Return all of so many rows, or if they are too many, always the same random ones."""
    if size <= _MOST_ROWS:
        return np.arange(size)
    return np.sort(np.random.default_rng(0).choice(size, _MOST_ROWS, replace=False))
