"""Confidence intervals for MMD^2."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Result
from shiftgauge._base.types import Data
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel, RadialKernel
from shiftgauge._stats.inference import jackknife
from shiftgauge._stats.mmd import estimators
from shiftgauge._stats.serial import RunLength


@dataclass(frozen=True, repr=False, kw_only=True)
class MMDInterval(Result):
    """Holds the result of `mmd_interval`."""

    value: float
    """The unbiased MMD^2, which can be negative."""
    low: float
    high: float
    confidence: float
    method: str
    kernel: Kernel
    run_length: int | None = None
    """How many consecutive rows counted as one, or None if rows were taken as independent."""


def mmd_interval(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | None = None,
    confidence: float = 0.95,
    method: Literal["asymptotic", "distribution-free"] = "asymptotic",
    run_length: RunLength = "auto",
) -> MMDInterval:
    """Return a confidence interval for the population MMD^2.

    Parameters
    ----------
    x, y : array_like, shapes (m, d) and (n, d)
    kernel : Kernel, optional
        By default `Gaussian` at the median distance of the pooled rows.
    confidence : float
    method : {"asymptotic", "distribution-free"}
        ``"asymptotic"`` rests on the jackknife's standard error, and reaches further up than down,
        as a square must. ``"distribution-free"`` holds at any size and is much wider. It needs a
        kernel with a sigma that was chosen without these rows.
    run_length : "auto", int or None
        For time series, as in `mmd_test`. Each run then counts as one row.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=500)
    >>> interval = sg.mmd_interval(x[:250], x[250:] + 1, kernel=sg.Gaussian(1.0))
    >>> round(interval.low, 2), round(interval.value, 2), round(interval.high, 2)
    (0.11, 0.17, 0.24)
    """
    checks.choice("method", method, ("asymptotic", "distribution-free"))
    confidence = checks.probability("confidence", confidence)
    kernel = fitting.checked(kernel)
    if method == "distribution-free" and not (isinstance(kernel, RadialKernel) and kernel.sigma):
        raise ValueError(
            "the distribution-free interval needs a bounded kernel with a given sigma, chosen "
            f"without these rows, such as sg.Gaussian(1.0); not {kernel!r}"
        )
    samples = _engine.as_samples({"x": x, "y": y})
    source, target = samples
    kernel = kernel._fitted(samples)
    tail = (1 - confidence) / 2
    units = jackknife.units_in(samples, run_length)
    if method == "asymptotic":
        (estimate,) = jackknife.estimates([kernel._formula()], samples, units)
        value, (low, high) = float(estimate.value[0]), estimate.limits(tail)
    else:
        # This is McDiarmid's inequality for the biased MMD, whose bias is between 0 and sqrt(nu).
        sums = _engine.segment_sums([_engine.Factor(kernel._formula(), samples)])
        value = estimators.from_sums(*sums, source.size, target.size, "unbiased")
        biased = estimators.from_sums(*sums, source.size, target.size, "biased")
        nu = sum(1 / len(sizes) for sizes in units)
        margin = math.sqrt(-nu * math.log(tail))
        low = max(math.sqrt(biased) - math.sqrt(nu) - margin, 0.0) ** 2
        high = min((math.sqrt(biased) + margin) ** 2, 2.0)
    return MMDInterval(
        value=value,
        low=low,
        high=high,
        confidence=confidence,
        method=method,
        kernel=kernel,
        run_length=jackknife.longest_run(units),
    )
