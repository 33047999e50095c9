"""The primitives, on the C++ core."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftgauge import _arguments, _core
from shiftgauge._engine import arrays, precision, progress
from shiftgauge._engine.job import Factor, Formula, Segments, Term, pairs_in
from shiftgauge._engine.sample import Sample, refuse_non_finite
from shiftgauge._types import Data, Doubles, Floats, Indices


def _job(
    factors: Sequence[Factor], order: Indices | None = None, operand: Sample | None = None
) -> tuple[list[Any], bool, float]:
    described = [
        (
            *formula,
            ([sample.values for sample in rows], order),
            cols and ([sample.values for sample in cols], None),
        )
        for formula, rows, cols in factors
    ]
    return described, *precision.choose(factors, operand)


def _copy_checked(values: Floats, out: Floats) -> None:
    with np.errstate(over="ignore"):
        np.copyto(out, values, casting="same_kind")
    if not math.isfinite(progress.run(_core.largest_magnitude, 0, out)):
        raise ValueError(
            f"the result overflows {out.dtype}; rescale the data"
            + (', or use config(precision="float64")' if out.itemsize == 4 else "")
        )


def narrowed(values: Floats, dtype: Any) -> Floats:
    out = np.empty(values.shape, dtype)
    _copy_checked(values.reshape(len(values), -1), out.reshape(len(out), -1))
    return out


def store(factors: Sequence[Factor], out: Floats) -> None:
    """Write K to `out`."""
    job = _job(factors)
    dtype = np.float64 if job[1] else np.float32
    if out.dtype == dtype and (out.strides[1] == out.itemsize or out.shape[1] == 1):
        progress.run(_core.store, pairs_in(factors[0]), job, out)
    else:
        computed = np.empty(out.shape, dtype)
        progress.run(_core.store, pairs_in(factors[0]), job, computed)
        _copy_checked(computed, out)


def matmul(factors: Sequence[Factor], v: Sample, dtype: Any = np.float64) -> Floats:
    """K @ v, as an array of this type."""
    # The core adds along its rows, so it is given K's transpose.
    job = _job(
        [f if f.cols is None else Factor(f.formula, f.cols, f.rows) for f in factors], None, v
    )
    operand = np.ascontiguousarray(v.values, np.float64 if job[1] else np.float32)
    product = progress.run(_core.matmul, pairs_in(factors[0]), job, operand).T
    out = product if v.width == 1 and dtype == np.float64 else np.empty(product.shape, dtype)
    _copy_checked(product, out)
    return out


def combine(factors: Sequence[Factor], coefficients: Doubles) -> Doubles:
    """K @ coefficients, a vector or matrix that has no say in the type that K is computed in."""
    sizes = abs(coefficients).max(axis=0)
    scaled = (coefficients / np.where(sizes > 0, sizes, 1)).reshape(len(coefficients), -1)
    dtype = np.float64 if precision.choose(factors)[0] else np.float32
    product = matmul(factors, Sample("the coefficients", scaled.astype(dtype), 1.0))
    combined: Doubles = product.reshape(-1, *coefficients.shape[1:]) * sizes
    return combined


def band(formula: Formula, rows: Sample, cols: Sample, width: int) -> Doubles:
    """K[i, i + d] for d below `width`, as [d, i]."""
    job = _job([Factor(formula, [rows], [cols.take(slice(rows.size + width - 1))])])
    return progress.run(_core.store_band, rows.size * width, job, width)


def margins(factors: Sequence[Factor]) -> tuple[Doubles, Doubles]:
    """The sums of K's rows and of its columns, each as [output, position].

    A symmetric K gives the sums over i != j, and then its diagonal. One factor has an output for
    each term; a product has one for each factor, and then one for itself.
    """
    return progress.run(_core.margins, pairs_in(factors[0]), _job(factors))


def gradient(
    factors: Sequence[Factor], weights: tuple[float, float, float], diagonal: bool
) -> list[Doubles]:
    """For each factor, the gradient of a weighted sum of K's entries with respect to its rows.

    The factors pool two samples. The weights are for pairs in the first, across, and in the second.
    """
    split = factors[0].rows[0].size
    return progress.run(
        _core.gradient, pairs_in(factors[0]), _job(factors), split, *weights, diagonal
    )


def segment_sums(
    factors: Sequence[Factor], segments: Segments | None = None, weights: Doubles | None = None
) -> tuple[Doubles, Doubles]:
    """Sums of w_i w_j K_ij over the pairs of segments of a symmetric K.

    By default each sample is a segment. Returns the sums over i != j, as [segment, segment] or with
    blocks as [segment, segment within its block], and the sums over i = j, as [segment].
    """
    sums, diagonal = segment_sums_by_term(factors, segments, weights)
    if len(sums) == 1:
        return sums[0], diagonal[0]
    return sums.mean(axis=0), diagonal.mean(axis=0)


def segment_sums_by_term(
    factors: Sequence[Factor], segments: Segments | None, weights: Doubles | None = None
) -> tuple[Doubles, Doubles]:
    if segments is None:
        ends = [0]
        for sample in factors[0].rows:
            ends.append(ends[-1] + sample.size)
        order, offsets, block = None, np.array(ends, np.int64), len(ends) - 1
        pairs = ends[-1] * (ends[-1] + 1) // 2
    else:
        order, offsets = _core.order_by_label(segments.labels, segments.number)
        block = segments.block or segments.number
        weights = None if weights is None else weights[order]
        pairs = segments.pairs()
    cuts = (offsets, weights)
    return progress.run(_core.segment_sums, pairs, _job(factors, order), cuts, cuts, block)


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


def project(samples: Sequence[Sample]) -> Doubles:
    """Each stacked row's component along one fixed direction."""
    return np.concatenate([progress.run(_core.project, 0, sample.values) for sample in samples])


def trace_km(k: Data, n_source: int) -> float:
    """e' K e. The one pass over K also checks it, so K is no `Sample`."""
    gram = arrays.as_matrix("k", k)
    if gram.shape[0] != gram.shape[1]:
        raise ValueError(f"k must be the square Gram matrix of the pooled rows, not {gram.shape}")
    if _arguments.whole("n_source", n_source, 1) >= len(gram):
        raise ValueError(
            f"n_source is {n_source}, which leaves none of k's {len(gram)} rows for the target"
        )
    value = progress.run(_core.trace_km, 0, gram, n_source)
    if not math.isfinite(value):
        refuse_non_finite("k", gram, None)
    return value
