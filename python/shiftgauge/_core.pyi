from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from shiftgauge._base.progress import Runtime
from shiftgauge._base.types import Doubles, Flags, Floats, Indices
from shiftgauge._engine.backends.interface import Job, PairWeights, Segments
from shiftgauge._engine.backends.profiles import Metric, Term

# dense matrices to stack; or the rows, then a sparse matrix's column starts, row numbers and values
_Columns: TypeAlias = list[Floats] | tuple[int, Indices, Indices, Doubles]
# feature (-1 for the empty cut), threshold
_Cut: TypeAlias = tuple[int, float]
_Bits: TypeAlias = NDArray[np.uint64]

word_run: int
largest_exact: int
feature_padding: int
marginal_features: int
furthest_value: float
refused_rows: int
__version__: str
has_openmp: bool
default_tolerance: tuple[float, float]

def targets() -> list[tuple[str, bool]]: ...
def profiles() -> list[str]: ...
def pair_cost(width: int, terms: int, /) -> float: ...
def measure_quantiles(
    runtime: Runtime, matrices: list[Floats], metric: Metric, shares: Sequence[float], /
) -> list[tuple[float, float]]: ...
def default_threads() -> int: ...
def store(runtime: Runtime, job: Job, out: Floats, /) -> None: ...
def inner_products(runtime: Runtime, a: Doubles, b: Doubles, /) -> Doubles: ...
def store_band(runtime: Runtime, job: Job, width: int, /) -> Doubles: ...
def margins(runtime: Runtime, job: Job, /) -> tuple[Doubles, Doubles]: ...
def nearest(
    runtime: Runtime, job: Job, rows: tuple[object, ...], cols: tuple[object, ...], /
) -> None: ...
def count_in_balls(
    runtime: Runtime, job: Job, rows: tuple[object, ...], cols: tuple[object, ...], /
) -> None: ...
def gradient(
    runtime: Runtime, job: Job, weights: PairWeights, with_total: bool, /
) -> tuple[list[Floats], float]: ...
def use_callers_team(uses: bool, /) -> bool: ...
def shuffle_rows(generator: object, rows: Flags, /) -> None: ...
def grow_trees(
    bins: NDArray[np.uint8],
    categorical: Flags,
    targets: Doubles,
    weights: Doubles,
    logistic: bool,
    count: int,
    leaves: int,
    fewest_rows: int,
    rate: float,
    predictions: Doubles,
    /,
) -> NDArray[np.uint64]: ...
def sum_of_trees(bins: NDArray[np.uint8], trees: NDArray[np.uint64], /) -> Doubles: ...
def drawn_sums(
    runtime: Runtime, matrix: Doubles, length: int, count: int, seed: int, /
) -> Doubles: ...
def split_statistics(
    runtime: Runtime, sums: list[Doubles], sizes: Doubles, pairs: Doubles, marked: Flags, /
) -> Doubles: ...
def direction(width: int, /) -> Doubles: ...
def matmul(runtime: Runtime, job: Job, v: Floats, mirrored: Floats | None, /) -> list[Doubles]: ...
def segment_sums(
    runtime: Runtime, job: Job, rows: Segments, cols: Segments | None, /
) -> tuple[Doubles, Doubles]: ...
def segment_moments(
    runtime: Runtime,
    matrices: list[Floats],
    labels: Indices,
    weights: Doubles | None,
    count: int,
    centre: Doubles,
    /,
) -> Doubles: ...
def line_sums(
    runtime: Runtime,
    values: Doubles,
    labels: Indices,
    weights: Doubles | None,
    count: int,
    rate: float,
    decays: bool,
    coefficients: Doubles,
    /,
) -> Doubles: ...
def order_by_label(labels: Indices, count: int, /) -> tuple[Indices, Indices]: ...
def guard_thresholds(
    terms: Sequence[Term],
    width: int,
    tolerance: float,
    unit_roundoff: float,
    half_norms: Doubles,
    /,
) -> Doubles: ...
def survey(
    runtime: Runtime, matrix: Floats, in_double: bool, /
) -> tuple[NDArray[np.uint32], bool, int, int]: ...
def retaken_share(runtime: Runtime, job: Job, /) -> float: ...
def robust_centre(matrix: Floats, /) -> Doubles: ...
def integer_instructions(target: int, /) -> tuple[str, float, float]: ...
def largest_magnitude(runtime: Runtime, matrix: Floats, /) -> float: ...
def project(runtime: Runtime, matrix: Floats, /) -> Doubles: ...
def trace_km(runtime: Runtime, gram: Floats, m: int, /) -> float: ...
def resampled_gaps(runtime: Runtime, steps: NDArray[np.uint32], weights: Doubles, /) -> Doubles: ...
def best_cut(
    runtime: Runtime, columns: _Columns, weights: Indices, offset: int, /
) -> tuple[int, _Cut]: ...
def best_pair(runtime: Runtime, columns: _Columns, m: int, /) -> tuple[int, _Cut, _Cut]: ...
def widest_disagreement(
    runtime: Runtime, source: _Bits, m: int, target: _Bits, n: int, /
) -> tuple[int, int, int]: ...
def stream_features(runtime: Runtime, feature_map: object, rows: Doubles, /) -> Floats: ...
def mock_peaks(
    runtime: Runtime,
    rows: Floats,
    averaging: object,
    means: Floats,
    seeds: NDArray[np.uint64],
    run_length: int,
    laps: int,
    lap_size: int,
    /,
) -> Floats: ...
def best_splits(
    runtime: Runtime,
    sums: Doubles,
    sizes: Doubles,
    windows: Indices,
    min_size: float,
    orders: Indices,
    /,
) -> tuple[Doubles, Indices]: ...

class Stream:
    def __init__(self, model: object, memory: object, /) -> None: ...
    def watch(self, rows: Doubles, /) -> int: ...
