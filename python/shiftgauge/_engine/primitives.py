"""The kernel primitives. Each asks for a plan, and hands its job to that back end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shiftgauge._base import progress, settings
from shiftgauge._base.types import Doubles, Floats
from shiftgauge._engine.backends.interface import (
    Factor,
    Formula,
    Margins,
    PairWeights,
    Segments,
    SegmentSums,
)
from shiftgauge._engine.backends.profiles import Term
from shiftgauge._engine.data import outputs
from shiftgauge._engine.data.sample import Sample
from shiftgauge._engine.plan import plan, summing_job

if TYPE_CHECKING:
    from shiftgauge._engine.backends.gpu.core import Loss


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


def gradient(factors: Sequence[Factor], weights: PairWeights) -> list[Doubles]:
    """Return the gradient of a weighted sum of K's entries with respect to each factor's rows.

    If the rows are on a GPU, so is the result.
    """
    job, backend = plan(factors)
    return backend.gradient(job, weights)


def loss_on_device(factors: Sequence[Factor], weights: PairWeights) -> Loss | None:
    """Return a weighted sum of K that stays on the rows' GPU, or None if the job runs elsewhere."""
    chosen = settings.current()
    batch = chosen.checkpoint is not None or chosen.cluster is not None
    if batch or chosen.device == "cpu" or not all(s.device for f in factors for s in f.rows):
        return None
    from shiftgauge._engine.backends.gpu.core import Loss

    return Loss(progress.runtime(), summing_job(factors), weights)


def segment_sums(
    factors: Sequence[Factor],
    segments: Segments | None = None,
    weights: Doubles | None = None,
    least_size: float = 0,
) -> tuple[Doubles, Doubles]:
    """Sum w_i w_j K_ij over the pairs of segments of a symmetric K.

    By default each sample is a segment. Returns the sums over i != j, as [segment, segment] or with
    blocks as [segment, segment within its block], and the sums over i = j, as [segment].
    `least_size` sets that field of the default segments.
    """
    if segments is None:
        segments = Segments(None, len(factors[0].rows), least_size=least_size)
    if weights is not None:
        segments = segments._replace(weights=weights)
    sums, diagonal = segment_sums_by_term(factors, segments)
    if len(sums) == 1:
        return sums[0], diagonal[0]
    return sums.mean(axis=0), diagonal.mean(axis=0)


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
        found |= {(metric, term): [array[i] for array in arrays] for i, term in enumerate(terms)}
    return [
        np.array(
            [sum(found[metric, t][i] for t in terms) / len(terms) for metric, terms in formulas]
        )
        for i in range(len(arrays))
    ]
