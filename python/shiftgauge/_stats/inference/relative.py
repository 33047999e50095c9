"""Which of several samples is closest to a reference."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.result import Result, table
from shiftgauge._base.types import Data, Doubles
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Gaussian, Kernel
from shiftgauge._stats.inference import jackknife
from shiftgauge._stats.mmd import estimators
from shiftgauge._stats.serial import RunLength

_DEFAULT_KERNELS = tuple(Gaussian(scale=scale) for scale in (0.25, 0.5, 1, 2))


@dataclass(frozen=True, repr=False, kw_only=True)
class RelativeTest(Result):
    """Holds the result of `relative_mmd_test`."""

    statistic: float
    """It is `mmd2_a` less `mmd2_b`."""
    pvalue: float
    """It is small if b is the closer one."""
    standard_error: float
    mmd2_a: float
    mmd2_b: float
    kernel: Kernel
    run_length: int | None = None
    """How many consecutive rows counted as one, or None if rows were taken as independent."""


def relative_mmd_test(
    reference: Data,
    a: Data,
    b: Data,
    *,
    kernel: Kernel | None = None,
    run_length: RunLength = "auto",
) -> RelativeTest:
    """Test whether `b` is closer to the reference than `a` is; a small p-value says so.

    The test is asymptotic, and needs three independent samples.

    Parameters
    ----------
    reference, a, b : array_like
        With the same columns, and any numbers of rows.
    kernel : Kernel, optional
        By default `Gaussian` at the median distance of all the rows.
    run_length : "auto", int or None
        For time series, as in `mmd_test`. Each run then counts as one row.

    Examples
    --------
    >>> sg.relative_mmd_test(range(50), range(30, 80), range(5, 55)).pvalue < 0.001
    True
    """
    samples = _engine.as_samples({"reference": reference, "a": a, "b": b})
    kernel = fitting.checked(kernel)._fitted(samples)
    units = jackknife.units_in(samples, run_length)
    of_a, of_b = jackknife.estimates([kernel._formula()], samples, units)
    comparison = jackknife.closer(of_a, of_b)
    return RelativeTest(
        statistic=comparison.gap,
        pvalue=comparison.pvalue,
        standard_error=comparison.standard_error,
        mmd2_a=float(of_a.value[0]),
        mmd2_b=float(of_b.value[0]),
        kernel=kernel,
        run_length=jackknife.longest_run(units),
    )


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class Ranking(Result):
    """Holds the result of `rank`, and prints it as a table."""

    names: tuple[Any, ...]
    """The candidates, with the least mean score first. The arrays follow this order."""
    scores: Doubles
    """The unbiased MMD^2 from the reference, as [candidate, kernel]."""
    standard_errors: Doubles
    pvalues: Doubles
    """Entry [i, j] is small if i is closer than j under the mean kernel, by Holm's method."""
    kernels: tuple[Kernel, ...]
    bandwidths_disagree: bool
    """Whether some kernel puts the candidates in another order."""
    run_length: int | None = None
    """How many consecutive rows counted as one, or None if rows were taken as independent."""

    def __str__(self) -> str:
        header = ["", *map(_short, self.kernels), "p, beats the next"]
        beats = [f"{p:.2g}" for p in self.pvalues.diagonal(1)] + [""]
        rows = [
            [name, *(f"{s:.3g} +- {e:.2g}" for s, e in zip(scores, errors, strict=True)), p]
            for name, scores, errors, p in zip(
                self.names, self.scores, self.standard_errors, beats, strict=True
            )
        ]
        text = table(header, rows)
        if self.bandwidths_disagree:
            text += "\nThe kernels disagree on the order."
        return text


def _short(kernel: Kernel) -> str:
    """Return the kernel's name, with its numbers rounded to fit a column's heading."""
    return re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]):.3g}", str(kernel))


def rank(
    reference: Data,
    candidates: Mapping[Any, Data] | Iterable[Data],
    *,
    kernels: Kernel | Sequence[Kernel] | None = None,
    run_length: RunLength = "auto",
) -> Ranking:
    """Order samples, such as those of generative models, by their MMD from a reference.

    Scores are unbiased, so candidates of different sizes compare fairly. The standard errors and
    p-values are those of `relative_mmd_test`.

    Parameters
    ----------
    reference : array_like
    candidates : dict of array_like
        By name; the members of a list are named by position.
    kernels : list of Kernel, optional
        By default Gaussians at 1/4, 1/2, 1 and 2 times the median distance. Bandwidths are fitted
        to the reference alone, so a candidate's scores do not depend on its rivals.
    run_length : "auto", int or None
        For time series, as in `mmd_test`. Each run then counts as one row.

    Examples
    --------
    >>> sg.rank(range(50), {"far": range(30, 80), "near": range(5, 55)}).names
    ('near', 'far')
    """
    kernels = fitting.several("kernels", kernels, _DEFAULT_KERNELS)
    named = estimators.named_samples("candidates", candidates)
    samples = _engine.as_samples(
        {"reference": reference} | {f"candidates[{key!r}]": rows for key, rows in named.items()}
    )
    kernels = fitting.fitted_together(kernels, samples[:1])
    units = jackknife.units_in(samples, run_length)
    estimates = jackknife.estimates([k._formula() for k in kernels], samples, units)
    order = np.argsort([estimate.value.mean() for estimate in estimates], kind="stable")
    names, estimates = list(named), [estimates[i] for i in order]
    scores = np.array([estimate.value for estimate in estimates])

    overall = [estimate.of_mean_kernel() for estimate in estimates]
    pvalues = np.ones((len(overall), len(overall)))
    for i, j in itertools.permutations(range(len(overall)), 2):
        pvalues[i, j] = jackknife.closer(overall[j], overall[i]).pvalue
    off_diagonal = ~np.eye(len(overall), dtype=bool)
    pvalues[off_diagonal] = _holm(pvalues[off_diagonal])
    return Ranking(
        names=tuple(names[i] for i in order),
        scores=scores,
        standard_errors=np.array([estimate.standard_error() for estimate in estimates]),
        pvalues=pvalues,
        kernels=tuple(kernels),
        bandwidths_disagree=bool((np.diff(scores, axis=0) < 0).any()),
        run_length=jackknife.longest_run(units),
    )


def _holm(pvalues: Doubles) -> Doubles:
    """Return the p-values adjusted by Holm's method, which controls the family-wise error."""
    rising = np.argsort(pvalues)
    adjusted = np.empty_like(pvalues)
    adjusted[rising] = np.maximum.accumulate(pvalues[rising] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1)
