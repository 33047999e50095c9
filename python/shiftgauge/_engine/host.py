"""Small jobs and scans, which always run whole in this process."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from shiftgauge import _core
from shiftgauge._base import checks, progress
from shiftgauge._base.types import Data, Doubles, Indices
from shiftgauge._engine import precision
from shiftgauge._engine.backends.interface import Factor, Formula, Job
from shiftgauge._engine.backends.profiles import Metric
from shiftgauge._engine.data import arrays, inputs
from shiftgauge._engine.data.inputs import gather
from shiftgauge._engine.data.sample import Sample


def measure_quantiles(
    samples: Sequence[Sample], rows: Indices | None, metric: Metric, shares: Sequence[float]
) -> Sequence[Sequence[float]]:
    """Return the two positive measures around each quantile, or zeros if there are none.

    They are taken among a few of the stacked rows; or among all, if `rows` is None.
    """
    magnitude = max([sample.magnitude for sample in samples])
    span, (shortest, longest) = magnitude * samples[0].width, precision.SAFE_IN_FLOAT64
    if span > longest or 0 < span < shortest:
        raise ValueError(
            f"the values, up to {magnitude:.3g} in size, are too "
            f"{'large' if span > 1 else 'small'} to square in float64; rescale the data"
        )
    if rows is None:
        if all([sample.in_memory for sample in samples]):
            matrices = [sample.values for sample in samples]
            return _core.measure_quantiles(progress.runtime(), matrices, metric, shares)
        rows = np.arange(sum(sample.size for sample in samples))
    if all(sample.device for sample in samples):
        from shiftgauge._engine.data import resident

        return resident.measure_quantiles(samples, rows, metric, shares).tolist()
    return measure_quantiles([gather(samples, rows)], None, metric, shares)


def inner_products(a: Doubles, b: Doubles) -> Doubles:
    """Return a @ b.T. Unlike BLAS's, it has the same bits at any thread count."""
    return _core.inner_products(progress.runtime(), a, b)


def small_gram(formula: Formula, rows: Sample, cols: Sample | None = None) -> Doubles:
    """Return the kernel matrix of a few rows in memory, in float64."""
    out = np.empty((rows.size, (cols or rows).size))
    factor = Factor(formula, [rows], [cols] if cols else None)
    _core.store(progress.runtime(), Job([factor], precision.FLOAT64), out)
    return out


def trace_km(k: Data, n_source: int) -> float:
    """Return e' K e. The one pass over K also checks that its values are finite."""
    if arrays.is_on_gpu(k):
        from shiftgauge._engine.data import resident

        gram: Sample = resident.Resident("k", resident.as_floats("k", k), 0.0)
    else:
        gram = Sample("k", arrays.as_floats("k", arrays.as_grid("k", k)), 0.0)
    if gram.size != gram.width:
        raise ValueError(
            f"k must be the square Gram matrix of the pooled rows, not {gram.size, gram.width}"
        )
    if checks.whole("n_source", n_source, 1) >= gram.size:
        raise ValueError(
            f"n_source is {n_source}, which leaves none of k's {gram.size} rows for the target"
        )
    value = gram.trace_km(n_source)
    if not math.isfinite(value):
        inputs.refuse_non_finite(gram)
    return value
