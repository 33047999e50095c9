"""The seam between the engine and its back ends: a job, the results, and the `Backend` protocol."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from shiftgauge import _core
from shiftgauge._base.types import Doubles, Indices
from shiftgauge._engine.backends.profiles import Metric, Term
from shiftgauge._engine.data.sample import Sample

FAST_TOLERANCE = 5e-4
"""The tolerance of ``precision="fast"``: a quarter of the error that it promises."""


class Formula(NamedTuple):
    """A kernel with nothing left to fit: the mean of its terms, at one metric's measures."""

    metric: Metric
    terms: tuple[Term, ...]


class Factor(NamedTuple):
    """A kernel matrix between stacked samples."""

    formula: Formula
    rows: Sequence[Sample]
    cols: Sequence[Sample] | None = None
    """None stands for the rows again. It is then symmetric, and half of it is computed."""

    def pairs(self) -> int:
        """Return the number of entries that are computed."""
        rows = 0
        for sample in self.rows:
            rows += sample.size
        if self.cols is None:
            return rows * (rows + 1) // 2
        return rows * sum(sample.size for sample in self.cols)


class Arithmetic(enum.Enum):
    """The type that a job's kernel values are computed in. Checkpoints store these values."""

    FLOAT32 = "float32"
    FLOAT64 = "float64"
    CLOSED_FORM = "closed form"
    """Segment sums by a formula, in float64, with no inner products between rows."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the kernel values."""
        return np.dtype(
            np.float64 if self in (Arithmetic.FLOAT64, Arithmetic.CLOSED_FORM) else np.float32
        )


class Rounding(NamedTuple):
    """How a job rounds its rows, to take their inner products in integers or in float16.

    A row's rounding depends on its values and on this record alone, so all a job's tiles agree.
    """

    bits: int
    """8 or 16; or 11 for float16, which a GPU takes only if its rows keep to these limits."""
    centre: Doubles
    noise: float
    """The standard deviation by which rounding one row may move a kernel value before that pair is
    taken by differences. It is 0 if the centred rows are whole numbers that fit already."""
    bias: float = 0
    """The same for how far it may move the value on average."""


class Precision(NamedTuple):
    """How exactly a job is computed."""

    arithmetic: Arithmetic
    tolerance: float
    """The error that rounding may cause in an entry before its distance is taken by differences."""
    rounding: Rounding | None = None
    """If given, the rows are rounded. Only segment sums may have it."""


class Job(NamedTuple):
    """A kernel matrix K, the entrywise product of the factors, which all have its shape."""

    factors: Sequence[Factor]
    precision: Precision

    @property
    def symmetric(self) -> bool:
        return self.factors[0].cols is None

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of K's entries."""
        return self.precision.arithmetic.dtype

    def pairs(self) -> int:
        """Return the number of entries that are computed."""
        return self.factors[0].pairs()

    def pair_cost(self) -> float:
        """Return the multiply-adds that one entry takes."""
        return sum(_core.pair_cost(f.rows[0].width, len(f.formula.terms)) for f in self.factors)

    def transposed(self) -> Job:
        if self.symmetric:
            return self
        factors = [Factor(f.formula, f.cols or (), f.rows) for f in self.factors]
        return Job(factors, self.precision)


class Segments(NamedTuple):
    """A partition of the stacked rows, and a weight for each row."""

    labels: NDArray[np.signedinteger[Any]] | None
    """Each row's segment, from 0, or -1 to leave the row out. If None, a sample is a segment."""
    number: int
    block: int | None = None
    """If given, a symmetric job sums only inside blocks of this many consecutive segments."""
    weights: Doubles | None = None
    folded: bool = False
    """Whether the blocks' sums are added together, so that the result is that of one block."""
    least_size: float = 0
    """If the sums serve only MMDs, the size of the smallest sample in any of those; with weights,
    the inverse of the greatest share of a sample that one row has. It allows integers."""

    def sizes(self) -> Indices:
        """Return the number of rows with each label."""
        assert self.labels is not None
        sizes, step = np.zeros(self.number + 1, np.int64), max(2**20, self.number)
        for start in range(0, len(self.labels), step):  # bincount would widen all the labels
            places = np.add(self.labels[start : start + step], 1, dtype=np.intp)
            sizes += np.bincount(places, minlength=len(sizes))
        return sizes[1:]

    def block_sizes(self) -> Indices:
        """Return the number of rows in each block."""
        return self.sizes().reshape(-1, self.block or self.number).sum(axis=1)

    def pairs(self) -> int:
        """Return the number of entries that a symmetric job computes for labelled rows."""
        sizes = self.block_sizes()
        return int(sizes @ (sizes + 1)) // 2


class SegmentSums(NamedTuple):
    """Sums of w_i w_j K_ij. One factor has an output for each term, and a product has one."""

    sums: Doubles
    """As [output, row segment, column segment in its block]. A symmetric K leaves out i = j."""
    diagonal: Doubles
    """The sums over i = j of a symmetric K, as [output, segment]."""


class Margins(NamedTuple):
    """Sums along K, each as [output, position].

    One factor has an output for each term. A product has one for each factor, then one for itself.
    """

    rows: Doubles
    """The sum of each row. A symmetric K leaves out i = j."""
    others: Doubles
    """The sum of each column; or, of a symmetric K, the diagonal."""


class Products(NamedTuple):
    """Products with K, each as [vector, position] in float64. A GPU may keep them as tensors."""

    direct: Any
    """K v."""
    mirrored: Any = None
    """K' u, if a second operand u was given."""


class PairWeights(NamedTuple):
    """A weight for each entry of a symmetric K that pools two samples."""

    first: float
    across: float
    second: float
    diagonal: bool
    """Whether the entries i = j count."""


class Gradient(NamedTuple):
    """The gradient of a weighted sum of K's entries. A GPU may keep both fields as tensors."""

    of_factors: list[Any]
    """That with respect to each factor's rows."""
    total: Any
    """The sum itself, if it was asked for."""


class Backend(Protocol):
    """Computes the primitives, and reports its progress as the settings ask."""

    @property
    def speed(self) -> float:
        """Roughly how many times faster it is than one CPU core."""

    def store(self, job: Job, out: Any) -> None:
        """Write K to an array or CUDA tensor of either float type."""

    def band(self, job: Job, width: int) -> Doubles:
        """Return K[i, i + d] for each d below `width`, as [d, i]."""

    def segment_sums(self, job: Job, rows: Segments, cols: Segments | None = None) -> SegmentSums:
        """Sum K over each pair of segments. Only a job that is not symmetric has `cols`."""

    def margins(self, job: Job) -> Margins:
        """Sum each row and each column of K."""

    def matmul(self, job: Job, v: Sample, mirrored: Sample | None = None) -> Products:
        """Multiply K by v. A job that is not symmetric can multiply K' by `mirrored` too."""

    def gradient(self, job: Job, weights: PairWeights, with_total: bool) -> Gradient:
        """Return the gradient of K's weighted sum, and if asked the sum, from one pass."""


def pairs_within(job: Job, rows: Segments) -> int:
    """Return the number of entries that summing a job over these segments computes."""
    if rows.labels is not None and job.symmetric:
        return rows.pairs()
    return job.pairs()
