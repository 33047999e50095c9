"""Weighted sums of rows, for the kernels whose MMD is a distance between means."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftgauge._base.types import Doubles
from shiftgauge._engine import Formula, Sample

_ROUNDING = 16 * np.finfo(float).eps
_CANCELLED = 1e-7  # A difference that is this share of its terms keeps only about eight digits.


def weighted_sum(samples: Sequence[Sample], coefficients: Doubles) -> Doubles:
    """Return the sum of the stacked rows, each times its coefficient.

    If the coefficients cancel, as in a difference of means, no offset of the rows changes it.
    """
    probe = samples[0].probe(9)
    centre = np.sort(probe, axis=0)[len(probe) // 2].astype(np.float64)
    total, start = np.zeros(len(centre)), 0
    for sample in samples:
        for rows, first in sample.chunks():
            total += np.einsum("i,ij->j", coefficients[start + first :][: len(rows)], rows - centre)
        start += sample.size
    net = coefficients.sum()
    return total if abs(net) <= _ROUNDING * abs(coefficients).sum() else total + net * centre


def is_between_means(formula: Formula) -> bool:
    """Return whether the kernel is a squared distance, whose MMD is that between the means."""
    return formula.terms[0].profile == "energy" and formula.terms[0].power == 2


def cancels(formula: Formula, mmd2: Any, across: Any) -> Any:
    """Return whether each biased MMD^2 of squared distances needs to be taken again, by `mmd2`.

    `across` is the kernel's mean between the samples. One far cell adds its square to that, and to
    the means within the samples, where it drowns the other rows.
    """
    return is_between_means(formula) & (mmd2 < _CANCELLED * abs(across))


def mmd2(formula: Formula, samples: Sequence[Sample], weights: Doubles | None = None) -> float:
    """Return the biased MMD^2 under -scale r^2. Each of the two samples' weights sum to 1."""
    m, n = (sample.size for sample in samples)
    signed = np.repeat([1 / m, -1 / n], [m, n])
    gap = weighted_sum(samples, signed if weights is None else np.copysign(weights, signed))
    return 2 * formula.terms[0].scale * float(np.square(gap).sum())
