"""The part of a kernel whose sum over all pairs follows from moments.

A head lifts each row to features, of which the last is 1, and gives it a factor. A sample's moments
are the weighted sum of the features' outer products. Any head gives an unbiased MMD, and a better
one only leaves a smaller tail.
"""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shiftgauge import _core
from shiftgauge._base import settings
from shiftgauge._base.types import Doubles, Floats, Indices
from shiftgauge._engine.backends.interface import Backend, Factor, Formula, Job, Segments
from shiftgauge._engine.backends.profiles import Term
from shiftgauge._engine.data.sample import Sample
from shiftgauge._engine.expansion.places import (
    beside,
    empty_beside,
    library,
    on_host,
    placed,
    sample_of,
)
from shiftgauge._engine.host import small_gram

WIDEST = 4096
"""Wider rows get a linear head, since their second moments would not fit in memory."""
_MOST_POWERS = 100  # Narrow rows take higher powers, up to this many features.
_HIGHEST_ORDER = 4
_SERIES = np.array([1 / math.factorial(k) for k in range(2 * _HIGHEST_ORDER + 2)])  # of exp
_FAR = 80.0  # A row this many sigma^2 from the centre has no head, so that no power overflows.
_NEGLIGIBLE = 1e-6  # A tail this small is left as it is, since its bound is then tightest.
_STEPS = 512  # The tail is searched at this many measures, for its largest size.


class Lifted(NamedTuple):
    """Holds some rows as a head takes them."""

    features: Any
    """They are where the rows are, and all else is on the host."""
    factors: Doubles
    squares: Doubles
    """Each row's squared distance from the centre, in the head's own unit."""
    own_heads: Floats
    """The head between each row and itself."""
    own_kernels: Doubles | float


def _centred(rows: Floats, centre: Doubles, unit: float, features: Floats) -> Doubles:
    """Write the rows, centred and scaled, to the first features, and return their squares."""
    own = features[:, : rows.shape[1]]
    library(own).subtract(rows, beside(centre, own), out=own)
    own *= 1 / unit
    features[:, -1] = 1
    return _inner_products(own, own)


def _inner_products(rows: Any, others: Any) -> Doubles:
    """Return each row's inner product with its own row of the others, or with their one row."""
    is_array = isinstance(rows, np.ndarray)  # PyTorch's einsum might round to TF32.
    return on_host(np.einsum("ij,ij->i", rows, others) if is_array else (rows * others).sum(1))


@dataclass(frozen=True)
class Taylor:
    """The Gaussian is a_i a_j exp(t), for t = z_i . z_j. This head has a polynomial for exp."""

    centre: Doubles
    sigma: float
    order: int
    """The highest power of a row among the features. The head has twice that degree."""
    corrections: Doubles | float = 0.0
    """What is added to the coefficients of exp's series, so that they stand for the tail too."""

    @property
    def _degrees(self) -> Indices:
        return np.arange(2 * self.order + 1)

    @property
    def coefficients(self) -> Doubles:
        return np.asarray(_SERIES[self._degrees] + self.corrections)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of a sample's moments."""
        size = sum(len(self.centre) ** power for power in range(self.order + 1))
        return size, size

    def tail_cost(self) -> float:
        """Return the cost of the tail between two rows."""
        return _core.pair_cost(len(self.centre), 1) + _core.pair_cost(
            len(self.centre), 2 * self.order + 1
        )

    def lifted(self, rows: Floats, dtype: np.dtype[np.floating]) -> Lifted:
        width = len(self.centre)
        features = empty_beside(rows, self.shape[0], dtype)
        squares = _centred(rows, self.centre, self.sigma, features)
        is_far = squares > _FAR
        features[np.flatnonzero(is_far)] = 0
        start = 0
        for power in range(1, self.order):
            last, start = features[:, start : start + width**power], start + width**power
            products = last[:, :, None] * features[:, None, :width]
            features[:, start : start + width ** (power + 1)] = products.reshape(len(rows), -1)
        factors = np.where(is_far, 0, np.exp(-squares / 2))
        own_heads = factors**2 * np.polynomial.polynomial.polyval(
            squares.clip(max=_FAR), self.coefficients
        )
        return Lifted(features, factors, squares, own_heads, 1.0)

    def dual(self, moments: Doubles) -> Doubles:
        """Return the matrix whose inner product with any moments is the head's sum between them."""
        powers = [*range(1, self.order + 1), 0]
        of_feature = np.repeat(powers, [len(self.centre) ** power for power in powers])
        # A power of t arises from this many pairs of the features' powers.
        weights = self.coefficients / (np.minimum(self._degrees, self._degrees[::-1]) + 1)
        return moments * weights[np.add.outer(of_feature, of_feature)]

    def most_tail(self, squares: Doubles) -> Doubles:
        """Return a bound on the tail between each two rows that have at most these squares."""
        # The rest of exp's series is a kernel, so its values at i = j bound all the others. Where
        # they are lost in rounding, the first term that was left out bounds them.
        count = len(self._degrees)
        kept = np.exp(-squares) * np.polynomial.polynomial.polyval(squares, _SERIES[:count])
        rests = np.sqrt(np.minimum(1 + 1e-15 - kept, _SERIES[count] * squares**count))
        peaks = np.minimum(squares[:, None], self._degrees)  # a |z|^k is largest at |z|^2 = k.
        powers = np.exp(-peaks / 2) * peaks ** (self._degrees / 2)
        return np.outer(rests, rests) + np.einsum(
            "ik,jk->ij", powers * np.abs(self.corrections), powers
        )

    def sums(self, backend: Backend, job: Job, rows: Segments, cols: Segments | None) -> Doubles:
        """Return the segment sums of the kernel, and then those of the head."""
        (factor,), degrees = job.factors, range(2 * self.order + 1)

        def side(samples: list[Sample], own: Segments) -> tuple[list[Sample], Segments]:
            lifted = [self.lifted(placed(sample, backend), job.dtype) for sample in samples]
            weights = np.concatenate([each.factors for each in lifted])
            weights *= 1 if own.weights is None else own.weights
            centred = [sample_of(each.features[:, : len(self.centre)]) for each in lifted]
            return centred, own._replace(weights=weights)

        first, of_rows = side(list(factor.rows), rows)
        second, of_cols = side(list(factor.cols or ()), cols) if cols else (None, None)
        powers = (Term("polynomial", 0, 1, 1), *(Term("polynomial", 1, own) for own in degrees[1:]))
        with settings.config(progress=False):
            head = job._replace(factors=[Factor(Formula("dot", powers), first, second)])
            by_power = backend.segment_sums(head, of_rows, of_cols).sums
        kernel = backend.segment_sums(job, rows, cols).sums[0]
        return np.array([kernel, np.einsum("p,p...->...", self.coefficients, by_power)])


@dataclass(frozen=True)
class Quadratic:
    """A quadratic in s, which is r^2 / 2 or else the inner product, over its typical size.

    For centred rows z, s is +-z_i . z_j + p_i + p_j. So the features are z, p and 1.
    """

    formula: Formula
    centre: Doubles
    typical: float
    coefficients: tuple[float, ...]

    @property
    def shape(self) -> tuple[int, int]:
        size = len(self.centre) + 2
        return size, size if len(self.centre) <= WIDEST else 1

    @property
    def _is_dot(self) -> bool:
        return self.formula.metric == "dot"

    def tail_cost(self) -> float:
        return _core.pair_cost(len(self.centre), len(self.formula.terms) + 3)

    def lifted(self, rows: Floats, dtype: np.dtype[np.floating]) -> Lifted:
        features = empty_beside(rows, self.shape[0], dtype)
        squares = _centred(rows, self.centre, math.sqrt(self.typical), features)
        if self._is_dot:
            centre = self.centre / math.sqrt(self.typical)
            along = _inner_products(features[:, :-2], beside(centre[None], features))
            along += np.square(centre).sum() / 2
            own = squares + 2 * along
        else:
            along, own = squares / 2, np.zeros(1)
        features[:, -2] = beside(along, features)
        heads = np.polynomial.polynomial.polyval(own, self.coefficients)
        return Lifted(features, np.ones(len(rows)), squares, heads, self._kernel_at(own))

    def dual(self, moments: Doubles) -> Doubles:
        def paired(matrix: Doubles) -> Doubles:
            """Return each feature's row as that of the feature which it meets in s."""
            return np.vstack([matrix[:-2] if self._is_dot else -matrix[:-2], matrix[:-3:-1]])

        constant, linear, square = self.coefficients
        found = square * paired(paired(moments).T) if square else np.zeros(moments.shape)
        found[:, -1:] += linear * paired(moments[:, -1:])
        found[-1, -1] += constant * moments[-1, -1]
        return found

    def most_tail(self, squares: Doubles) -> Doubles:
        lengths = np.add.outer(np.sqrt(squares), np.sqrt(squares))
        middle, reaches = 0.0, lengths**2 / 2
        if self._is_dot:
            middle = np.square(self.centre).sum() / self.typical
            reaches = np.sqrt(np.outer(squares, squares)) + math.sqrt(middle) * lengths
        steps = np.append(0, np.geomspace(min(1e-3, reaches.min()), reaches.max(), _STEPS))
        sizes = abs(self._tail_at(middle + steps))
        if self._is_dot:
            sizes = np.maximum(sizes, abs(self._tail_at(middle - steps)))
        return np.maximum.accumulate(sizes)[steps.searchsorted(reaches).clip(max=_STEPS)]

    def _kernel_at(self, measures: Doubles) -> Doubles:
        """Return the kernel at these values of s, as between rows of one column."""
        points = self.typical * measures if self._is_dot else np.sqrt(2 * self.typical * measures)
        origin = Sample("", np.array([[float(self._is_dot)]]), 1.0)
        return small_gram(self.formula, origin, Sample("", points[:, None], 1.0))[0]

    def _tail_at(self, measures: Doubles) -> Doubles:
        heads = np.polynomial.polynomial.polyval(measures, self.coefficients)
        return np.asarray(self._kernel_at(measures) - heads)

    def _powers(self) -> Formula:
        """Return the terms 1, s and s^2."""
        powers = (Term("polynomial", 1 / self.typical, degree) for degree in (1, 2))
        return Formula(
            "dot" if self._is_dot else "euclidean", (Term("polynomial", 0, 1, 1), *powers)
        )

    def sums(self, backend: Backend, job: Job, rows: Segments, cols: Segments | None) -> Doubles:
        def by_term(formula: Formula) -> Doubles:
            own = job._replace(factors=[job.factors[0]._replace(formula=formula)])
            return backend.segment_sums(own, rows, cols).sums

        metric, powers = self._powers()
        if metric == self.formula.metric:
            found = by_term(Formula(metric, self.formula.terms + powers))
        else:
            found = np.concatenate([by_term(self.formula), by_term(self._powers())])
        head = np.einsum("p,p...->...", self.coefficients, found[-3:])
        return np.array([found[:-3].mean(axis=0), head])


Head: TypeAlias = Taylor | Quadratic


class Pilot(NamedTuple):
    """Holds a head, and the kernel and the tail between the few rows that it was fitted to."""

    head: Head
    kernel: Doubles
    tail: Doubles
    squares: Doubles


def fitted(formula: Formula, rows: Doubles, dtype: np.dtype[Any]) -> Pilot:
    """Return the head for a kernel, from a few random rows."""
    sample, width = Sample("", rows, 1.0), rows.shape[1]
    kernel = small_gram(formula, sample)
    # The centre is the mean of all but the outliers, as the job's type holds it exactly.
    squares = np.square(rows - _core.robust_centre(rows)).sum(axis=1)
    centre = rows[squares <= 9 * np.median(squares)].mean(axis=0)
    centre = centre.astype(dtype).astype(np.float64)

    term, *others = formula.terms
    if term.profile == "gaussian" and not others and width <= WIDEST:
        return _taylor(term.scale, rows, centre, kernel)
    measures = _measures("dot" if formula.metric == "dot" else "euclidean", rows)
    typical = float(np.quantile(abs(measures[::4]), 0.75)) or 1.0
    measures /= typical
    powers = np.array([measures, measures**2 * (width <= WIDEST)])
    slopes = _least_squares(powers, kernel)
    tail = kernel - np.einsum("p,pij->ij", slopes, powers)
    constant = float(np.median(tail[::4]))
    head = Quadratic(formula, centre, typical, (constant, *slopes))
    return Pilot(head, kernel, tail - constant, np.square(rows - centre).sum(axis=1) / typical)


def _taylor(sigma: float, rows: Doubles, centre: Doubles, kernel: Doubles) -> Pilot:
    width = len(centre)
    orders = (n for n in range(2, _HIGHEST_ORDER + 1) if width**n <= _MOST_POWERS)
    head = Taylor(centre, sigma, max(orders, default=1))
    lifted = head.lifted(rows, np.dtype(np.float64))
    products = _measures("dot", lifted.features[:, :width])
    factors = [np.outer(lifted.factors, lifted.factors)] + [products] * (2 * head.order)
    powers = np.cumprod(factors, axis=0)
    tail = kernel - np.einsum("p,pij->ij", head.coefficients, powers)
    if np.median(tail.diagonal()) > _NEGLIGIBLE:
        corrections = _least_squares(powers, tail)
        if abs(corrections).max() < 1:
            head = dataclasses.replace(head, corrections=corrections)
            tail -= np.einsum("p,pij->ij", corrections, powers)
    return Pilot(head, kernel, tail, lifted.squares)


def _measures(metric: str, rows: Floats) -> Doubles:
    """Return the inner products between the rows, or half their squared distances."""
    terms = (Term("polynomial"),)
    return small_gram(
        Formula("dot" if metric == "dot" else "euclidean", terms), Sample("", rows, 1.0)
    )


def interaction(matrix: Doubles) -> Doubles:
    """Return a symmetric matrix without its diagonal, and without what each row alone explains."""
    size = len(matrix)
    sums = matrix.sum(axis=1) - matrix.diagonal()
    of_rows = (sums - sums.sum() / (2 * size - 2)) / (size - 2)
    left = matrix - of_rows - of_rows[:, None]
    np.fill_diagonal(left, 0)
    return left


def _least_squares(powers: Floats, values: Doubles) -> Doubles:
    """Return the powers' mix that leaves the least interaction, since only that moves an MMD."""
    own = np.array([interaction(power) for power in powers])
    normal = np.einsum("pij,qij->pq", own, own)
    return np.asarray(np.linalg.lstsq(normal, np.einsum("pij,ij->p", own, values), 1e-12)[0])
