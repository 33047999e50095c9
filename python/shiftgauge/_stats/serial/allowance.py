"""What resampled runs must allow for, to compare with the observed split of two series.

Resamples part neighbouring runs, which are correlated. And where one sample shows less memory than
the other, it may have been shuffled, which hides its memory and leaves it as far off as before.
Both make a resample less noisy than the observed split.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Doubles, Flags
from shiftgauge._stats.units import Units

_LEAST_SPAN = 0.1  # An unbiased statistic has no part that is due to single rows.


def of_run(span: float, length: float) -> tuple[float, float]:
    """Return the variance of a run's sum, and its covariance with the next run's.

    Rows have a variance of 1, and their correlations fall exponentially.
    """
    reach = -span / 2 * math.expm1(-2 * length / span)
    return span * (length - reach), reach**2


def shown_spans(spans: tuple[float, float]) -> list[float]:
    """Return the two spans, as the longer one unless they differ by more than chance."""
    longest = max(spans)
    return [longest if 2 * span > longest else max(span - 1, _LEAST_SPAN) for span in spans]


def stretch(units: Units, bin_of_unit: Any, marked: Flags) -> Doubles:
    """Return how many times the observed gap's variance is that of each resample's."""
    assert units.spans is not None
    n_bins, length = marked.shape[1], units.run_length or 1
    covariances, n_runs = np.zeros((n_bins, n_bins)), np.zeros(n_bins)
    sides = np.split(bin_of_unit[:-2], units.counts[:1])
    for bins, span in zip(sides, shown_spans(units.spans), strict=True):
        own = np.bincount(bins, minlength=n_bins)
        variance, with_next = of_run(span, length)
        covariances += np.diag(own * variance)
        np.add.at(covariances, (bins[:-1], bins[1:]), 2 * with_next)
        # Hidden memory moves all of a sample's runs together.
        size = len(bins) * length
        hidden = of_run(max(units.spans), size)[0] - of_run(span, size)[0]
        covariances += hidden * np.outer(own, own) / len(bins) ** 2
        n_runs += own
    n_marked = np.einsum("ba,a->b", marked, n_runs)[:, None]
    weights = np.where(marked, 1 / n_marked, -1 / (n_runs.sum() - n_marked))
    variances = np.einsum("ba,ba->b", _engine.inner_products(weights, covariances), weights)
    return np.asarray(variances[0] / variances)
