"""The seam between statistics and back ends: opaque samples, and a few kernel primitives."""

from shiftgauge._engine.cpu import (
    distances,
    matmul,
    project,
    segment_sums,
    store,
    trace_km,
)
from shiftgauge._engine.job import Factor, Formula, Segments, Term
from shiftgauge._engine.precision import result_dtype
from shiftgauge._engine.sample import Sample, as_sample, as_samples, as_vector, gather

__all__ = [
    "Factor",
    "Formula",
    "Sample",
    "Segments",
    "Term",
    "as_sample",
    "as_samples",
    "as_vector",
    "distances",
    "gather",
    "matmul",
    "project",
    "result_dtype",
    "segment_sums",
    "store",
    "trace_km",
]
