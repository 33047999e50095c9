"""The kernel primitives. Each asks for a plan, and hands its job to that back end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shiftgauge._base import progress, settings
from shiftgauge._base.types import Doubles, Floats
from shiftgauge._engine import precision
from shiftgauge._engine.backends.interface import (
    Factor,
    Formula,
    Gradient,
    Job,
    Margins,
    PairWeights,
    Segments,
    SegmentSums,
)
from shiftgauge._engine.backends.profiles import Term
from shiftgauge._engine.data import outputs
from shiftgauge._engine.data.sample import Sample
from shiftgauge._engine.plan import (
    closed_form_pays,
    expansion_of,
    expansion_tolerance,
    plan,
    resumes_otherwise,
    summing_job,
)

_FAR_LARGER = 4


def store(factors: Sequence[Factor], out: Any) -> None:
    """Write K to `out`, an array or a CUDA tensor."""
    job, backend = plan(factors, out=out)
    backend.store(job, out)


def matmul(
    factors: Sequence[Factor], v: Sample, dtype: Any = np.float64, device: Any = None
) -> Floats:
    """Return K @ v, as an array of this type, or as a tensor on this device."""
    job, backend = plan(factors, operand=v)
    return _delivered(backend.matmul(job, v).direct.T, dtype, device)


def _delivered(product: Any, dtype: Any, device: Any) -> Floats:
    # One long vector is already laid out as the result, so it is only checked.
    reusable = product.shape[1] == 1 and dtype == np.float64 and isinstance(product, np.ndarray)
    out = product if reusable and not device else outputs.empty(product.shape, dtype, device)
    outputs.copy_checked(product, out)
    return out


def combine(factors: Sequence[Factor], coefficients: Doubles) -> Doubles:
    """Return K @ coefficients, a vector or matrix that has no say in the precision of K."""
    magnitudes = np.maximum(coefficients.max(axis=0), -coefficients.min(axis=0))
    scaled = np.empty(coefficients.shape, summing_job(factors).dtype)
    np.divide(
        coefficients, np.where(magnitudes > 0, magnitudes, 1), out=scaled, casting="same_kind"
    )
    operand = Sample("the coefficients", scaled.reshape(len(scaled), -1), 1.0)
    job, backend = plan(factors, sums=True, operand=operand)
    product = _delivered(backend.matmul(job, operand).direct.T, np.float64, None)
    combined = product.reshape(-1, *coefficients.shape[1:])
    combined *= magnitudes
    return np.asarray(combined, np.float64)


def band(formula: Formula, rows: Sample, cols: Sample, width: int) -> Doubles:
    """Return K[i, i + d] for each d below `width`, as [d, i]."""
    factor = Factor(formula, [rows], [cols.take(slice(rows.size + width - 1))])
    job, backend = plan([factor], sums=True)
    return backend.band(job, width)


def margins(factors: Sequence[Factor]) -> Margins:
    """Return the sums of K's rows and of its columns."""
    job, backend = plan(factors, sums=True)
    return backend.margins(job)


def gradient(factors: Sequence[Factor], weights: PairWeights, with_total: bool = False) -> Gradient:
    """Return the gradient of a weighted sum of K's entries, and if asked the sum too.

    If the rows are on a GPU, so is the result.
    """
    job, backend = plan(factors, sums=with_total)
    return backend.gradient(job, weights, with_total)


def training_step(
    factors: Sequence[Factor], units: Sequence[Any], split: int, weights: PairWeights
) -> Gradient:
    """Return what `gradient` does, for pooled rows on a GPU, with no wait for the device.

    The first `split` rows are one sample. Nothing is known of the values, so their type decides.
    A factor's scales are multiplied by its unit, a number on the device, unless that is None.
    """
    from shiftgauge._engine.backends.gpu import core

    job = Job(factors, precision.choose(settings.current().precision, factors, None))
    return core.training_step(progress.runtime(), job, units, split, weights)


def segment_sums(
    factors: Sequence[Factor],
    segments: Segments | None = None,
    weights: Doubles | None = None,
    least_size: float = 0,
) -> tuple[Doubles, Doubles]:
    """Sum w_i w_j K_ij over the pairs of segments of a symmetric K.

    By default each sample is a segment. Returns the sums over i != j, as [segment, segment] or with
    blocks as [segment, segment within its block], and the sums over i = j, as [segment].
    `least_size` sets that field of the default segments. The sums then serve only MMDs, and may
    come from an expansion, in which only those are accurate.
    """
    if segments is None:
        segments = Segments(None, len(factors[0].rows), least_size=least_size)
    if weights is not None:
        segments = segments._replace(weights=weights)
    if (tolerance := expansion_tolerance(factors, segments)) and (
        found := _expanded(factors[0], segments.weights, tolerance)
    ):
        return found
    sums, diagonal = segment_sums_by_term(factors, segments)
    if len(sums) == 1:
        return sums[0], diagonal[0]
    return sums.mean(axis=0), diagonal.mean(axis=0)


def _expanded(
    factor: Factor, weights: Doubles | None, tolerance: float
) -> tuple[Doubles, Doubles] | None:
    """Return the sums between the samples from an expansion, or None if that would not pay."""
    if found := expansion_of(factor, weights).within(tolerance):
        return found
    # A small sample needs all its pairs, which would hold back a far larger one that needs few.
    formula, samples, _ = factor
    order = np.argsort([sample.size for sample in samples], kind="stable").tolist()
    *others, largest = (samples[place] for place in order)
    if largest.size < _FAR_LARGER * sum(sample.size for sample in others):
        return None
    of_others = of_largest = None
    if weights is not None:
        own = np.split(weights, np.cumsum([sample.size for sample in samples]))
        of_others, of_largest = np.concatenate([own[at] for at in order[:-1]]), own[order[-1]]
    if not (found := expansion_of(Factor(formula, [largest]), of_largest).within(tolerance)):
        return None
    rows = Segments(None, len(others), weights=of_others)
    job, backend = plan([Factor(formula, others, [largest])], sums=True)
    across = backend.segment_sums(job, rows, Segments(None, 1, weights=of_largest)).sums.mean(
        axis=0
    )
    among, diagonal = segment_sums([Factor(formula, others)], rows)
    sums, back = np.block([[among, across], [across.T, found[0]]]), np.argsort(order)
    return sums[np.ix_(back, back)], np.append(diagonal, found[1])[back]


def estimated_sums(
    factor: Factor, block_size: int, rng: np.random.Generator
) -> tuple[Doubles, Doubles]:
    """Return unbiased estimates of the sums between the samples, in linear time.

    The expansion's tail is summed in blocks of about this many rows of the smallest sample.
    """
    if closed_form_pays([factor], Segments(None, len(factor.rows))):
        return segment_sums([factor])
    # A checkpoint may hold the passes of another estimator. They are kept, and these are not.
    with settings.config(checkpoint="auto" if resumes_otherwise() else None):
        return expansion_of(factor).estimate(block_size, rng)


def sums_against_by_term(factor: Factor, rows: Segments) -> Doubles:
    """Sum each column of K over each segment of its rows, as [term, segment, column].

    The caller may magnify the sums' rounding, so they are computed as exactly as stored entries.
    """
    setting = settings.current().precision
    with settings.config(precision="auto" if setting == "fast" else None):
        job, backend = plan([factor])
        count = sum(sample.size for sample in factor.cols or ())
        return backend.segment_sums(job, rows, Segments(np.arange(count), count)).sums


def segment_sums_by_term(factors: Sequence[Factor], segments: Segments) -> SegmentSums:
    job, backend = plan(factors, sums=segments)
    return backend.segment_sums(job, segments)


def segment_sums_by_kernel(
    formulas: Sequence[Formula], samples: Sequence[Sample], segments: Segments
) -> Doubles:
    """Return the sums over i != j of `segment_sums`, as [kernel, segment, segment]."""

    def run(formula: Formula) -> list[Doubles]:
        return [segment_sums_by_term([Factor(formula, samples)], segments).sums]

    with progress.passes(segments.pairs() * passes_for(formulas)):
        return _by_kernel(formulas, run)[0]


def sums_against(
    formulas: Sequence[Formula], samples: Sequence[Sample], segments: Segments, cols: Sample
) -> Doubles:
    """Sum each kernel between each segment and each row of `cols`, as [kernel, segment, row]."""

    def run(formula: Formula) -> list[Doubles]:
        return [sums_against_by_term(Factor(formula, samples, [cols]), segments)]

    with progress.passes(Factor(formulas[0], samples, [cols]).pairs() * passes_for(formulas)):
        return _by_kernel(formulas, run)[0]


def margins_by_kernel(
    formulas: Sequence[Formula], rows: Sample, cols: Sample | None = None
) -> list[Doubles]:
    """Return what `margins` does, with an output for each kernel."""
    factor = Factor(formulas[0], [rows], [cols] if cols else None)
    with progress.passes(factor.pairs() * passes_for(formulas)):
        return _by_kernel(formulas, lambda formula: margins([factor._replace(formula=formula)]))


def passes_for(formulas: Sequence[Formula]) -> int:
    return len({formula.metric for formula in formulas})


def _by_kernel(
    formulas: Sequence[Formula], run: Callable[[Formula], Sequence[Doubles]]
) -> list[Doubles]:
    """Call `run` once for each metric, and average its outputs over each kernel's terms."""
    found: dict[tuple[str, Term], Sequence[Doubles]] = {}
    for metric in dict.fromkeys(formula.metric for formula in formulas):
        terms = tuple(dict.fromkeys(t for f in formulas if f.metric == metric for t in f.terms))
        arrays = run(Formula(metric, terms))
        if list(formulas) == [(metric, (term,)) for term in terms]:
            return list(arrays)
        found |= {(metric, term): [array[i] for array in arrays] for i, term in enumerate(terms)}
    means = [np.empty((len(formulas), *array.shape[1:])) for array in arrays]
    for i, output in enumerate(means):
        for mean, (metric, terms) in zip(output, formulas, strict=True):
            parts = [found[metric, term][i] for term in terms]
            mean[...] = sum(parts) / len(parts) if parts[1:] else parts[0]
    return means
