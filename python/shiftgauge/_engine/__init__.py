"""The seam between statistics and back ends: opaque samples, and a few kernel primitives."""

from shiftgauge._engine.arrays import as_grid, column_names, column_order
from shiftgauge._engine.host import inner_products, measure_quantiles, trace_km
from shiftgauge._engine.inputs import (
    as_pairs,
    as_sample,
    as_samples,
    as_vector,
    gather,
    portable,
    project,
    stacked,
)
from shiftgauge._engine.job import Factor, Formula, Segments, Term
from shiftgauge._engine.precision import result_dtype
from shiftgauge._engine.primitives import (
    band,
    combine,
    gradient,
    margins,
    matmul,
    segment_sums,
    store,
)
from shiftgauge._engine.progress import passes, run
from shiftgauge._engine.results import delivered, empty, narrowed
from shiftgauge._engine.sample import Sample, device_of
from shiftgauge._engine.several import margins_by_kernel, passes_for, segment_sums_by_kernel

__all__ = [
    "Factor",
    "Formula",
    "Sample",
    "Segments",
    "Term",
    "as_grid",
    "as_pairs",
    "as_sample",
    "as_samples",
    "as_vector",
    "band",
    "column_names",
    "column_order",
    "combine",
    "delivered",
    "device_of",
    "empty",
    "gather",
    "gradient",
    "inner_products",
    "margins",
    "margins_by_kernel",
    "matmul",
    "measure_quantiles",
    "narrowed",
    "passes",
    "passes_for",
    "portable",
    "project",
    "result_dtype",
    "run",
    "segment_sums",
    "segment_sums_by_kernel",
    "stacked",
    "store",
    "trace_km",
]
