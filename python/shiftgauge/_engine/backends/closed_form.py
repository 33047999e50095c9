"""Segment sums that have a formula, and so need no pass over the pairs. All is in float64.

The linear kernel and the squared distance need only each segment's sum and squared length. In one
column, the distance and the Laplace and Matern kernels need a sort and a scan.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge import _core
from shiftgauge._base import progress
from shiftgauge._base.types import Doubles, Floats, Indices
from shiftgauge._engine.backends.interface import Factor, Formula, Job, Segments, SegmentSums
from shiftgauge._engine.backends.profiles import Term
from shiftgauge._engine.data.sample import Sample

# These costs are in multiply-adds, as `Job.pair_cost` is.
_SET_UP_COST = 4e6
_VALUE_COST = 40  # To read one value, and add it to its segment's moments.
_SORT_COST = 2000  # To sort one row, and take its exponentials.
_SCAN_COST = 50  # To move one segment's sums on by one row, for one term.

# Whole samples of narrow rows are summed with several rows side by side, as one long row.
_NARROW = 32  # columns, at most
_FEWEST_JOINED = 4096  # rows in each sample
_JOINED_WIDTH = 256
_JOINED_AT_ONCE = 2048  # This bounds the copy of rows that are not contiguous.


class _LineKernel(NamedTuple):
    """A polynomial in t, the gap between two numbers times `rate`; if it decays, times exp(-t)."""

    rate: float
    decays: bool
    coefficients: tuple[float, ...]


def _on_a_line(term: Term) -> _LineKernel | None:
    if term.profile in ("laplace", "exponential"):
        return _LineKernel(1 / term.scale, True, (1,))
    if term.profile == "matern32":
        return _LineKernel(math.sqrt(3) / term.scale, True, (1, 1))
    if term.profile == "matern52":
        return _LineKernel(math.sqrt(5) / term.scale, True, (1, 1, 1 / 3))
    if term.profile == "energy" and term.power == 1:
        return _LineKernel(1, False, (0, -1))
    return None


def _needs_only_moments(formula: Formula) -> bool:
    if formula.metric == "dot":
        return all(term.profile == "identity" for term in formula.terms)
    return all(term.profile == "energy" and term.power == 2 for term in formula.terms)


def cost(factors: Sequence[Factor], segments: Segments) -> float:
    """Return the multiply-adds that a symmetric job's closed form takes, or else infinity."""
    formula, samples, _ = factors[0]
    width, count = samples[0].width, segments.number
    if len(factors) > 1 or segments.block not in (None, count):
        return math.inf
    if _needs_only_moments(formula):
        row_cost, rest = _VALUE_COST * (width + 8), 2 * count * count * width
    elif width == 1 and all(map(_on_a_line, formula.terms)):
        row_cost, rest = _SORT_COST + _SCAN_COST * count * len(formula.terms), 0
    else:
        return math.inf
    return _SET_UP_COST + row_cost * sum(sample.size for sample in samples) + rest


class _Side(NamedTuple):
    """The rows or the columns of a job, and their segments."""

    samples: Sequence[Sample]
    segments: Segments

    def labels(self) -> Indices:
        """Return each row's segment."""
        if self.segments.labels is None:
            return np.arange(len(self.samples)).repeat([sample.size for sample in self.samples])
        return self.segments.labels.astype(np.int64)

    def weights(self) -> Doubles:
        """Return each row's weight."""
        if self.segments.weights is None:
            return np.ones(sum(sample.size for sample in self.samples))
        return self.segments.weights


def segment_sums(job: Job, rows: Segments, cols: Segments | None) -> SegmentSums:
    """Return what `Backend.segment_sums` does, for a job whose `cost` is finite."""
    (factor,) = job.factors
    sides = [_Side(factor.rows, rows)]
    if factor.cols is not None and cols is not None:
        sides.append(_Side(factor.cols, cols))
    if _needs_only_moments(factor.formula):
        return _by_moments(job, sides)
    return _by_scan(job, sides)


class _Moments(NamedTuple):
    """Sums over each segment's rows x, less a centre, with weights w."""

    rows: Doubles  # w x
    weights: Doubles  # w
    squares: Doubles  # w |x|^2
    own_squares: Doubles  # w^2 |x|^2


def _moments(side: _Side, centre: Doubles, pairs: int) -> _Moments:
    matrices = [sample.on_host() for sample in side.samples]
    weights, count = side.segments.weights, side.segments.number
    whole = side.segments.labels is None and weights is None
    if whole and len(centre) <= _NARROW and min(map(len, matrices)) >= _FEWEST_JOINED:
        with progress.passes(pairs):
            sums = np.array([_joined_moments(matrix, centre) for matrix in matrices])
            progress.advance(pairs)
    else:
        labels = side.labels()
        sums = progress.run(_core.segment_moments, pairs, matrices, labels, weights, count, centre)
    return _Moments(sums[:, :-3], *sums[:, -3:].T)


def _joined_moments(matrix: Floats, centre: Doubles) -> Doubles:
    """Return the moments of all of a narrow matrix's rows, with weights of 1.

    The core's work for each row would dwarf that for its few values, so the rows are joined.
    """
    size, width = matrix.shape
    together = _JOINED_WIDTH // width
    even, step = size - size % together, together * _JOINED_AT_ONCE
    parts = [(part, together) for part in np.split(matrix[:even], range(step, even, step))]
    if even < size:
        parts.append((matrix[even:], 1))
    total, squares = np.zeros(width), 0.0
    for part, joined in parts:
        rows = _row_major(part).reshape(-1, joined * width)
        labels = np.zeros(len(rows), np.int64)
        (sums,) = _core.segment_moments(
            progress.runtime(), [rows], labels, None, 1, np.tile(centre, joined)
        )
        total += sums[:-3].reshape(joined, width).sum(axis=0)
        squares += sums[-1]
    return np.append(total, [size, squares, squares])


def _row_major(matrix: Floats) -> Floats:
    """Return a narrow matrix with its rows contiguous.

    NumPy would copy it row by row, and for a few columns that takes up to nine times as long.
    """
    if matrix.flags.c_contiguous:
        return matrix
    return np.stack(list(matrix.T), axis=1, out=np.empty(matrix.shape, matrix.dtype))


def _by_moments(job: Job, sides: list[_Side]) -> SegmentSums:
    formula, first = job.factors[0].formula, sides[0].samples[0]
    if formula.metric == "dot":
        centre = np.zeros(first.width)
    else:  # Distances do not depend on it, and a point in the bulk keeps them from cancelling.
        probe = first.probe(9)
        centre = np.sort(probe, axis=0)[len(probe) // 2].astype(np.float64)
    down = across = _moments(sides[0], centre, job.pairs())
    if not job.symmetric:
        across = _moments(sides[1], centre, 0)

    products = _core.inner_products(progress.runtime(), down.rows, across.rows)
    diagonal = np.zeros(len(products))
    if formula.metric == "dot":
        if job.symmetric:
            diagonal = down.own_squares
            products -= np.diag(diagonal)
        outputs = [products for _ in formula.terms]
    else:
        norms = np.outer(down.squares, across.weights) + np.outer(down.weights, across.squares)
        outputs = [term.scale * (2 * products - norms) for term in formula.terms]
    return SegmentSums(np.array(outputs), np.tile(diagonal, (len(outputs), 1)))


def _by_scan(job: Job, sides: list[_Side]) -> SegmentSums:
    """Scan both sides as one line, on which the columns' segments are numbered after the rows'."""
    values = np.concatenate(
        [s.on_host()[:, 0] for side in sides for s in side.samples], dtype=float
    )
    labels, count = sides[0].labels(), sides[0].segments.number
    if not job.symmetric:
        later = sides[1].labels()
        labels = np.concatenate([labels, np.where(later < 0, -1, later + count)])
    order = np.argsort(values)
    order = order[labels[order] >= 0]
    values, labels, weights = values[order], labels[order], None
    if any(side.segments.weights is not None for side in sides):
        weights = np.concatenate([side.weights() for side in sides])[order]

    terms, total = job.factors[0].formula.terms, sum(side.segments.number for side in sides)
    own_pairs = np.zeros(count)
    if job.symmetric:
        own_pairs += np.bincount(labels, None if weights is None else weights**2, count)
    outputs, diagonals = [], []
    with progress.passes(job.pairs()):
        for rate, decays, coefficients in filter(None, map(_on_a_line, terms)):
            earlier = progress.run(
                _core.line_sums, job.pairs() // len(terms), values, labels, weights, total,
                rate, decays, np.array(coefficients, float),
            )  # fmt: skip
            both = earlier + earlier.T
            outputs.append(both if job.symmetric else both[:count, count:])
            diagonals.append(coefficients[0] * own_pairs)
    return SegmentSums(np.array(outputs), np.array(diagonals))
