"""The unbiased MMD^2 with each unit's influence on it, from which its variance follows.

A unit is a row, or a run of rows in a series. The estimate is a square, so its noise grows with its
value: one that fell low by chance also has too small a standard error. Limits and p-values
therefore follow the parabola that the estimate traces as the units are reweighted, and not its
tangent. This is the curvature term of DiCiccio and Efron's ABC intervals (1992).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from shiftgauge import _engine
from shiftgauge._base import progress
from shiftgauge._base.types import Doubles, Indices
from shiftgauge._engine import Factor, Formula, Sample, Segments
from shiftgauge._engine.kernels import fitting
from shiftgauge._stats import serial

_FEWEST_RUNS = 6


class Estimate(NamedTuple):
    """Holds MMD^2(reference, other). Each field has one entry, or one row, for each kernel."""

    value: Doubles
    of_reference: Doubles
    """The influence of each of the reference's units on the value."""
    of_other: Doubles
    """The influence of each of the other sample's units."""
    noise: Doubles
    """What sampling adds to the squared distance between the two mean embeddings, on average."""

    def standard_error(self) -> Doubles:
        return np.hypot(_spread(self.of_reference), _spread(self.of_other))

    def of_mean_kernel(self) -> Estimate:
        """Return the estimate under the mean of the kernels."""
        return Estimate(*(field.mean(axis=0, keepdims=True) for field in self))

    def limits(self, tail: float) -> tuple[float, float]:
        """Return the two limits under one kernel, each of which errs with this chance."""
        value, error = float(self.value[0]), float(self.standard_error()[0])
        quantile = -float(special.stdtrit(_degrees(self.of_reference, self.of_other), tail))
        bend = self.bend(error)
        passes_zero = error <= 2 * quantile * bend
        low = 0.0 if passes_zero else value - quantile * error + quantile**2 * bend
        return max(low, 0.0), max(value + quantile * error + (quantile**2 + 1) * bend, 0.0)

    def bend(self, slope: float) -> float:
        """Return the parabola's curvature, along a path on which the value has this slope."""
        biased, noise = float(self.value[0] + self.noise[0]), max(float(self.noise[0]), 0.0)
        return min(slope**2 / (4 * biased), noise) if biased > 0 else noise


def _spread(influence: Doubles) -> Doubles:
    """Return the part of each kernel's standard error that comes from one sample."""
    return np.sqrt(_covariance(influence, influence))


def _covariance(first: Doubles, second: Doubles) -> Doubles:
    """Return the covariance that one sample gives to two estimates, for each kernel."""
    a, b = (own - own.mean(axis=1, keepdims=True) for own in (first, second))
    return 4 * (a * b).mean(axis=1) / (a.shape[1] - 1)


def _degrees(*influences: Doubles) -> float:
    """Return Welch's degrees of freedom for the standard error, under one kernel."""
    parts = np.array([_spread(own)[0] ** 2 for own in influences])
    shares = parts / parts.sum() if parts.any() else np.ones(len(parts))
    return float(1 / (shares**2 / [own.shape[1] - 1 for own in influences]).sum())


def units_in(samples: Sequence[Sample], run_length: serial.RunLength) -> list[Indices]:
    """Return the sizes of each sample's units."""
    found = []
    lengths = serial.lengths_in(list(map(serial.of_sample, samples)), run_length, _FEWEST_RUNS)
    for sample, length in zip(samples, lengths, strict=True):
        sample.require_rows(3 * length, "a variance")
        count = sample.size // length
        found.append(np.diff(np.arange(count + 1) * sample.size // count))
    return found


def longest_run(units: Sequence[Indices]) -> int | None:
    """Return the run length to report, which is None if all the units are rows."""
    length = max(int(sizes.min()) for sizes in units)
    return length if length > 1 else None


class _Within(NamedTuple):
    """Holds the kernels between the units of one sample, each unit standing for its mean row."""

    sums: Doubles
    """[kernel, unit]: the sum over the other units."""
    noise: Doubles


def _within(formulas: Sequence[Formula], sample: Sample, sizes: Indices) -> _Within:
    count, runs = len(sizes), _segments(sizes)
    sums, _ = _engine.margins_by_kernel(formulas, sample)
    inside = [_engine.segment_sums([Factor(formula, [sample])], runs) for formula in formulas]
    pairs, selves = (np.array([own[i].ravel() for own in inside]) for i in (0, 1))
    if count < sample.size:
        sums = (_means(sums, sizes) - pairs / sizes) * (count - 1) / (sample.size - sizes)
    squares = ((pairs + selves) / sizes**2).mean(axis=1)
    return _Within(sums, (squares - sums.mean(axis=1) / (count - 1)) / count)


def _segments(sizes: Indices) -> Segments:
    return Segments(np.repeat(np.arange(len(sizes)), sizes), len(sizes), block=1)


def _means(of_rows: Doubles, sizes: Indices) -> Doubles:
    """Return [kernel, row] averaged over each unit's rows."""
    return np.add.reduceat(of_rows, np.cumsum(sizes) - sizes, axis=1) / sizes


def estimates(
    formulas: Sequence[Formula], samples: Sequence[Sample], units: Sequence[Indices]
) -> list[Estimate]:
    """Return an estimate for each sample after the first, which is the reference."""
    reference, *others = samples
    m, formulas = reference.size, list(map(fitting.without_origin, formulas))
    pairs = math.comb(m + 1, 2) + sum(math.comb(s.size + 1, 2) + m * s.size for s in others)
    inside = len(formulas) * sum(_segments(sizes).pairs() for sizes in units)
    found = []
    with progress.passes(pairs * _engine.passes_for(formulas) + inside):
        (xx, x_noise), p = _within(formulas, reference, units[0]), len(units[0])
        for other, sizes in zip(others, units[1:], strict=True):
            (yy, y_noise), q, n = _within(formulas, other, sizes), len(sizes), other.size
            xy, yx = _engine.margins_by_kernel(formulas, reference, other)
            value = xx.mean(axis=1) / (p - 1) + yy.mean(axis=1) / (q - 1) - 2 * xy.mean(axis=1) / n
            of_reference = xx / (p - 2) - _means(xy, units[0]) / n
            of_other = yy / (q - 2) - _means(yx, sizes) / m
            found.append(Estimate(value, of_reference, of_other, x_noise + y_noise))
    return found


class Comparison(NamedTuple):
    """Holds a test of whether b is closer to the reference than a is."""

    gap: float
    """It is a's MMD^2 less b's."""
    standard_error: float
    pvalue: float


def closer(a: Estimate, b: Estimate) -> Comparison:
    """Test, under one kernel, whether b is closer to the reference than a is.

    The two share the reference, whose influences therefore partly cancel.
    """
    gap = float(a.value[0] - b.value[0])
    parts = shared, _, _ = a.of_reference - b.of_reference, a.of_other, b.of_other
    error = math.hypot(*(_spread(part)[0] for part in parts))
    least = float(np.finfo(float).tiny)
    if error == 0:  # no row has any influence, so the sign of the gap is certain
        return Comparison(gap, error, least if gap > 0 else 1.0)

    def bend(own: Estimate, sign: int) -> float:
        with_gap = _covariance(own.of_reference, sign * shared) + _spread(own.of_other) ** 2
        return own.bend(float(with_gap[0]) / error)

    # If b is the noisier, it may show no direction of its own. Were it as far off as a, its surplus
    # noise would bend as a's does.
    like_a = a.bend(a.standard_error()[0]) * (b.noise[0] / a.noise[0] - 1) if a.noise[0] > 0 else 0
    against = max(max(bend(b, -1), like_a) - bend(a, 1), 0.0)
    # This many standard errors close the gap: surplus = score error + score^2 against.
    surplus = gap - against
    score = 2 * surplus / (error + math.sqrt(error**2 + 4 * against * max(surplus, 0.0)))
    return Comparison(gap, error, max(float(special.stdtr(_degrees(*parts), -score)), least))
