"""The Hilbert-Schmidt independence criterion, and its test."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks, progress
from shiftgauge._base.result import Result
from shiftgauge._base.types import Data, Doubles, Indices, Seed
from shiftgauge._engine import Factor, Formula, Sample
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._stats import serial
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.mmd import estimators
from shiftgauge._stats.serial import RunLength

_BAND_ENTRIES = 2**19
_NARROWEST_BAND = 32


def hsic(
    x: Data,
    y: Data,
    *,
    x_kernel: Kernel | None = None,
    y_kernel: Kernel | None = None,
    estimator: Literal["unbiased", "biased"] = "unbiased",
) -> float:
    """Return the MMD^2 between the joint law of paired rows and the product of its marginals.

    It takes one pass, and memory in proportion to the rows.

    Parameters
    ----------
    x, y : array_like, shapes (n, d) and (n, e)
        Row i of `x` goes with row i of `y`.
    x_kernel, y_kernel : Kernel, optional
        By default `Gaussian` at the median distance of that side. `Energy` on both sides gives the
        squared distance covariance.
    estimator : {"unbiased", "biased"}
        ``"biased"`` is trace(KHLH) / n^2. ``"unbiased"`` can be negative.

    Examples
    --------
    >>> linear = sg.Linear()  # gives the squared covariance
    >>> sg.hsic([-1, 1], [-2, 2], x_kernel=linear, y_kernel=linear, estimator="biased")
    4.0
    """
    checks.choice("estimator", estimator, estimators.QUADRATIC)
    a, b = _engine.as_pairs(x, y)
    if estimator == "unbiased":
        a.require_rows(4, "the unbiased estimator")
    k = Factor(fitting.formula_for(x_kernel, [a], "x_kernel"), [a])
    g = Factor(fitting.formula_for(y_kernel, [b], "y_kernel"), [b])
    return of_factors(k, g, estimator)


def of_factors(k: Factor, g: Factor, estimator: str) -> float:
    """Return the HSIC of two sides whose kernels are already fitted."""
    sums, diagonal = _engine.margins(
        [f._replace(formula=fitting.without_origin(f.formula)) for f in (k, g)]
    )
    if estimator == "unbiased":
        a, b, joint = sums
        return float(_unbiased(joint.sum(), (a * b).sum(), a, b))
    a, b, joint = (sums + diagonal) / sums.shape[1]
    return max(0.0, float(joint.mean() - 2 * (a * b).mean() + a.mean() * b.mean()))


def _unbiased(joint: Doubles, paired_sums: Doubles, a: Doubles, b: Doubles) -> Doubles:
    """Return the unbiased HSIC, from sums that leave out the diagonals of K and L.

    `joint` is the sum of K_ij L_ij, `a` and `b` are the row sums of K and of L, and `paired_sums`
    is the sum of a_i b_i.
    """
    n = len(a)
    marginals = a.sum() * b.sum() / ((n - 1) * (n - 2))
    value: Doubles = (joint + marginals - 2 * paired_sums / (n - 2)) / (n * (n - 3))
    return value


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class HSICTest(Result):
    """Holds the result of `hsic_test`."""

    statistic: float
    """The unbiased HSIC."""
    pvalue: float
    x_kernel: Kernel
    y_kernel: Kernel
    null_distribution: Doubles
    run_length: int | None = None
    """The fewest rows by which a resample moved y, or None if the pairs were shuffled."""


def hsic_test(
    x: Data,
    y: Data,
    *,
    x_kernel: Kernel | None = None,
    y_kernel: Kernel | None = None,
    n_resamples: int = 999,
    run_length: RunLength = "auto",
    rng: Seed = None,
) -> HSICTest:
    """Test whether paired rows are independent. The level is exact, unless both are series.

    The pairs are shuffled, and the resamples are rotations of `y` against `x`. One pass and a
    Fourier transform give all n rotations, in memory proportional to n.

    Parameters
    ----------
    x, y, x_kernel, y_kernel
        As in `hsic`.
    n_resamples : int
        The p-value is at least ``1 / (n_resamples + 1)``.
    run_length : "auto", int or None
        For time series: the pairs keep their order, and y is rotated by at least this many rows.
        ``"auto"`` does so only if both x and y are series, as `mmd_test` finds them.
    rng : optional
        Whatever `numpy.random.default_rng` takes.

    Examples
    --------
    >>> sg.hsic_test(range(-20, 21), [i * i for i in range(-20, 21)], rng=0).pvalue
    0.001
    """
    n_resamples = checks.whole("n_resamples", n_resamples, 1)
    a, b = _engine.as_pairs(x, y)
    a.require_rows(4, "the test")
    x_kernel = fitting.checked(x_kernel, "x_kernel")._fitted([a])
    y_kernel = fitting.checked(y_kernel, "y_kernel")._fitted([b])
    rng, n = _engine.generator(rng), a.size
    if n == 4:
        checks.warn("4 rows are too few for a p-value to reach 0.05; use more rows")

    least = _least_rotation(a, b, serial.checked(run_length))

    # Few rows have too few rotations. Fresh shuffles of y give further ones, and any of them could
    # as well have been the observed pairing.
    rounds = 1 if least else math.ceil((n_resamples + 1) / n)
    with progress.passes(2 * math.comb(n + 1, 2) + 2 * rounds * n * (n // 2)):
        order = np.arange(n) if least else rng.permutation(n)
        k, g = _Side(x_kernel._formula(), a), _Side(y_kernel._formula(), b)
        y_orders = [order, *(rng.permutation(n) for _ in range(rounds - 1))]
        statistics = np.concatenate([_rotated(k, order, g, y_order) for y_order in y_orders])
    others = statistics[least : n + 1 - least] if least else statistics[1:]
    drawn = rng.choice(others, min(n_resamples, len(others)), replace=False)
    statistics = np.r_[statistics[0], drawn]
    magnitude = abs(k.row_sums).max() * abs(g.row_sums).max() / n**2
    return HSICTest(
        statistic=float(statistics[0]),
        pvalue=permutation.pvalue(statistics, permutation.TIE * magnitude),
        x_kernel=x_kernel,
        y_kernel=y_kernel,
        null_distribution=statistics[1:],
        run_length=least,
    )


def _least_rotation(a: Sample, b: Sample, run_length: RunLength) -> int | None:
    """Return how far y must move to be clear of x, or None if the pairs may be shuffled.

    Shuffling is exact if either side has independent rows.
    """
    if run_length != "auto":
        if run_length and 4 * run_length > a.size:
            raise ValueError(f"the test needs at least 4 runs, and x has {a.size // run_length}")
        return run_length
    memories = [serial.memory_of(serial.of_sample(side)) for side in (a, b)]
    if any(memory.kind in ("none", "sorted") for memory in memories):
        return None
    if all(memory.kind == "long" for memory in memories):
        serial.warn_of_long_memory()
        return None
    return max(round(min(memory.span for memory in memories) / 2), 2)


class _Side:
    """Holds x or y, with its kernel and the row sums of its kernel matrix."""

    def __init__(self, formula: Formula, sample: Sample) -> None:
        self.formula, self.sample = fitting.without_origin(formula), sample
        self.row_sums = _engine.margins_by_kernel([self.formula], sample)[0][0]


def _rotated(k: _Side, x_order: Indices, g: _Side, y_order: Indices) -> Doubles:
    """Return the unbiased HSIC when y's rows are rotated by 0, 1, ..., n - 1 places.

    A rotation moves each wrapped diagonal of L along itself. So the sum of K_ij L_(i+s)(j+s) is,
    diagonal by diagonal, a circular correlation.
    """
    from scipy import fft

    n = len(x_order)
    # Where n is a slow length to transform, the diagonals are padded and the lags folded back.
    length = n if fft.next_fast_len(n, real=True) == n else fft.next_fast_len(2 * n, real=True)

    def spectrum(u: Doubles, v: Doubles) -> Doubles:
        product: Doubles = np.einsum("df,df->f", fft.rfft(u, length).conj(), fft.rfft(v, length))
        return product

    def correlation(total: Doubles) -> Doubles:
        lags: Doubles = fft.irfft(total, length)
        return lags if length == n else lags[:n] + lags[-n:]

    diagonals_at_once = max(_BAND_ENTRIES // n, _NARROWEST_BAND)
    xs, ys = (
        (side.formula, side.sample.take(np.resize(order, n + n // 2)))
        for side, order in ((k, x_order), (g, y_order))
    )
    total = np.zeros(length // 2 + 1, complex)
    for first in range(1, n // 2 + 1, diagonals_at_once):
        count = min(diagonals_at_once, n // 2 + 1 - first)
        u, v = (
            _engine.band(formula, rows.take(slice(n)), rows.take(slice(first, None)), count)
            for formula, rows in (xs, ys)
        )
        if 2 * (first + count - 1) == n:  # the one diagonal that is its own mirror image
            u[-1] /= 2
        total += spectrum(u, v)
    a, b = k.row_sums[x_order], g.row_sums[y_order]
    return _unbiased(2 * correlation(total), correlation(spectrum(a[None], b[None])), a, b)
