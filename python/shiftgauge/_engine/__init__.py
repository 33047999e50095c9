"""The primitives that statistics are written in, and the routing of their jobs to back ends."""

from shiftgauge._core import pair_cost
from shiftgauge._engine.backends.interface import Factor, Formula, PairWeights, Segments
from shiftgauge._engine.backends.profiles import Term
from shiftgauge._engine.data.arrays import as_grid, column_names, column_order
from shiftgauge._engine.data.inputs import (
    as_pairs,
    as_sample,
    as_samples,
    as_vector,
    gather,
    portable,
    project,
    stacked,
)
from shiftgauge._engine.data.outputs import delivered, empty, narrowed, result_dtype
from shiftgauge._engine.data.sample import Sample, device_of
from shiftgauge._engine.host import inner_products, measure_quantiles, small_gram, trace_km
from shiftgauge._engine.neighbours import in_balls, nearest
from shiftgauge._engine.plan import generator
from shiftgauge._engine.primitives import (
    band,
    combine,
    estimated_sums,
    gradient,
    margins,
    margins_by_kernel,
    matmul,
    passes_for,
    segment_sums,
    segment_sums_by_kernel,
    store,
    sums_against,
    training_step,
)
from shiftgauge._engine.small import small_sums

__all__ = [
    "Factor",
    "Formula",
    "PairWeights",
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
    "estimated_sums",
    "gather",
    "generator",
    "gradient",
    "in_balls",
    "inner_products",
    "margins",
    "margins_by_kernel",
    "matmul",
    "measure_quantiles",
    "narrowed",
    "nearest",
    "pair_cost",
    "passes_for",
    "portable",
    "project",
    "result_dtype",
    "segment_sums",
    "segment_sums_by_kernel",
    "small_gram",
    "small_sums",
    "stacked",
    "store",
    "sums_against",
    "trace_km",
    "training_step",
]
