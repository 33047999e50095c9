"""The primitives for several kernels at once. Kernels of one metric share a pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from shiftgauge._base import progress
from shiftgauge._base.types import Doubles
from shiftgauge._engine import primitives
from shiftgauge._engine.backends.interface import Factor, Formula, Segments
from shiftgauge._engine.backends.profiles import Term
from shiftgauge._engine.data.sample import Sample


def segment_sums_by_kernel(
    formulas: Sequence[Formula], samples: Sequence[Sample], segments: Segments
) -> Doubles:
    """Return the sums over i != j of `segment_sums`, as [kernel, segment, segment]."""

    def run(formula: Formula) -> list[Doubles]:
        return [primitives.segment_sums_by_term([Factor(formula, samples)], segments).sums]

    with progress.passes(segments.pairs() * passes_for(formulas)):
        return _by_kernel(formulas, run)[0]


def sums_against(
    formulas: Sequence[Formula], samples: Sequence[Sample], segments: Segments, cols: Sample
) -> Doubles:
    """Sum each kernel between each segment and each row of `cols`, as [kernel, segment, row]."""

    def run(formula: Formula) -> list[Doubles]:
        return [primitives.sums_against_by_term(Factor(formula, samples, [cols]), segments)]

    with progress.passes(Factor(formulas[0], samples, [cols]).pairs() * passes_for(formulas)):
        return _by_kernel(formulas, run)[0]


def margins_by_kernel(
    formulas: Sequence[Formula], rows: Sample, cols: Sample | None = None
) -> list[Doubles]:
    """Return what `margins` does, with an output for each kernel."""
    factor = Factor(formulas[0], [rows], [cols] if cols else None)
    with progress.passes(factor.pairs() * passes_for(formulas)):
        return _by_kernel(
            formulas, lambda formula: primitives.margins([factor._replace(formula=formula)])
        )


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
