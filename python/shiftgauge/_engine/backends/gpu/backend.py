"""The back end that runs a whole job on one GPU."""

from __future__ import annotations

from typing import Any

from shiftgauge._base import progress
from shiftgauge._base.types import Doubles
from shiftgauge._engine.backends.cpu import Cpu
from shiftgauge._engine.backends.interface import (
    Gradient,
    Job,
    Margins,
    PairWeights,
    Products,
    Segments,
    SegmentSums,
    pairs_within,
)
from shiftgauge._engine.data.sample import Sample


class Gpu:
    """A `Backend`. Each method imports the kernels, and so Triton, only when it is called."""

    speed = 300.0

    def store(self, job: Job, out: Any) -> None:
        from shiftgauge._engine.backends.gpu import core

        progress.run(core.store, job.pairs(), job, out)

    def band(self, job: Job, width: int) -> Doubles:
        """Compute it on the CPU, where its one user takes Fourier transforms of it."""
        return Cpu().band(job, width)

    def segment_sums(self, job: Job, rows: Segments, cols: Segments | None = None) -> SegmentSums:
        from shiftgauge._engine.backends.gpu import core

        return progress.run(core.segment_sums, pairs_within(job, rows), job, rows, cols)

    def margins(self, job: Job) -> Margins:
        from shiftgauge._engine.backends.gpu import core

        return progress.run(core.margins, job.pairs(), job)

    def matmul(self, job: Job, v: Sample, mirrored: Sample | None = None) -> Products:
        from shiftgauge._engine.backends.gpu import core

        return progress.run(core.matmul, job.pairs(), job, v, mirrored)

    def gradient(self, job: Job, weights: PairWeights, with_total: bool) -> Gradient:
        from shiftgauge._engine.backends.gpu import core

        return progress.run(core.gradient, job.pairs(), job, weights, with_total)
