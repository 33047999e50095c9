"""Small jobs and scans, which always run whole on this process's CPU."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from shiftgauge import _arguments, _core
from shiftgauge._engine import arrays, progress
from shiftgauge._engine.inputs import refuse_non_finite
from shiftgauge._engine.job import Formula, Term
from shiftgauge._engine.sample import Sample
from shiftgauge._types import Data, Doubles


def measure_quantiles(sample: Sample, metric: str, shares: Sequence[float]) -> Doubles:
    """The two positive measures in a small sample around each quantile; zeros if it has none."""
    span = sample.magnitude * sample.width
    if span > 1e150 or 0 < span < 1e-135:
        raise ValueError(
            f"the values, up to {sample.magnitude:.3g} in size, are too "
            f"{'large' if span > 1 else 'small'} to square in float64; rescale the data"
        )
    factor = (*Formula(metric, (Term("identity"),)), ([sample.values], None), None)
    measures = progress.run(_core.store_triangle, 0, ([factor], True, 0.0))
    return np.array([_core.positive_quantile(measures, share) for share in shares])


def inner_products(a: Doubles, b: Doubles) -> Doubles:
    """a @ b.T. Unlike BLAS, it has the same bits at any thread count, and obeys the settings."""
    out = np.empty((len(a), len(b)))
    factor = (*Formula("dot", (Term("identity"),)), ([a], None), ([b], None))
    progress.run(_core.store, 0, ([factor], True, 0.0), out)
    return out


def trace_km(k: Data, n_source: int) -> float:
    """e' K e. The one pass over K also checks it, so K is no `Sample`."""
    gram = arrays.as_floats("k", arrays.as_grid("k", k))
    if gram.shape[0] != gram.shape[1]:
        raise ValueError(f"k must be the square Gram matrix of the pooled rows, not {gram.shape}")
    if _arguments.whole("n_source", n_source, 1) >= len(gram):
        raise ValueError(
            f"n_source is {n_source}, which leaves none of k's {len(gram)} rows for the target"
        )
    value = progress.run(_core.trace_km, 0, gram, n_source)
    if not math.isfinite(value):
        refuse_non_finite(Sample("k", gram, value))
    return value
