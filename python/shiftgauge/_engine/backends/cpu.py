"""The back end that runs a whole job on the C++ core."""

from __future__ import annotations

from typing import Any

import numpy as np

from shiftgauge import _core
from shiftgauge._base import progress
from shiftgauge._base.types import Doubles
from shiftgauge._engine.backends import closed_form
from shiftgauge._engine.backends.interface import (
    Arithmetic,
    Gradient,
    Job,
    Margins,
    PairWeights,
    Products,
    Segments,
    SegmentSums,
    pairs_within,
)
from shiftgauge._engine.data import maps, outputs
from shiftgauge._engine.data.sample import Sample


class Cpu:
    """A `Backend`. The core reads the job's records as they are."""

    speed = 1.0

    def store(self, job: Job, out: Any) -> None:
        in_place = False
        if isinstance(out, np.ndarray):
            maps.reserve(out)
            contiguous_rows = out.strides[1] == out.itemsize or out.shape[1] == 1
            in_place = contiguous_rows and out.dtype == job.dtype
        computed = out if in_place else np.empty(out.shape, job.dtype)
        progress.run(_core.store, job.pairs(), job, computed)
        if not in_place:
            outputs.copy_checked(computed, out)

    def band(self, job: Job, width: int) -> Doubles:
        rows = sum(sample.size for sample in job.factors[0].rows)
        return progress.run(_core.store_band, rows * width, job, width)

    def segment_sums(self, job: Job, rows: Segments, cols: Segments | None = None) -> SegmentSums:
        if job.precision.arithmetic is Arithmetic.CLOSED_FORM:
            return closed_form.segment_sums(job, rows, cols)
        pairs = pairs_within(job, rows)
        return SegmentSums(*progress.run(_core.segment_sums, pairs, job, rows, cols))

    def margins(self, job: Job) -> Margins:
        return Margins(*progress.run(_core.margins, job.pairs(), job))

    def matmul(self, job: Job, v: Sample, mirrored: Sample | None = None) -> Products:
        direct = np.ascontiguousarray(v.on_host(), job.dtype)
        other = None if mirrored is None else np.ascontiguousarray(mirrored.on_host(), job.dtype)
        # The core adds along its rows, so it is given K's transpose.
        return Products(*progress.run(_core.matmul, job.pairs(), job.transposed(), direct, other))

    def gradient(self, job: Job, weights: PairWeights, with_total: bool) -> Gradient:
        return Gradient(*progress.run(_core.gradient, job.pairs(), job, weights, with_total))
