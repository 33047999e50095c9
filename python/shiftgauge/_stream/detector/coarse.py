"""Summaries of a reference that are too coarse to give back any one of its values.

People copy a detector's file as they would a model's, so what it holds comes through here. Numbers
are rounded to multiples of a power of two, which is exact in any units that differ by such a power.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from shiftgauge._base.types import Doubles, Floats

COMMON = 5
"""A value or label may be kept as it is only if this many rows share it."""

_STEPS_IN_RANGE = 32  # An end is rounded by about this share of the range, or more.
_KNOT_SCORES = np.linspace(-3, 3, 25)
_DIGITS = 16  # A rounded spread has about this many steps.


def _step(length: Doubles) -> Doubles:
    """Return the greatest power of two that is no more than each positive length."""
    return np.ldexp(0.5, np.frexp(length)[1])


def rounded(values: Doubles, spread: Doubles) -> Doubles:
    """Return the values to within a small share of the spread."""
    step = _step(spread / _DIGITS)
    return np.round(values / step) * step


def ends(rows: Floats, longest_step: float = np.inf) -> tuple[Doubles, Doubles]:
    """Return a round number at or below each column's values, and one at or above them.

    The further an extreme lies from the next few values, the more it is rounded. None crosses zero,
    and one that is common stays as it is.
    """
    few = min(COMMON, len(rows)) - 1
    places = [0, few, len(rows) - 1 - few, len(rows) - 1]
    low, near_low, near_high, high = np.partition(rows, places, axis=0)[places].astype(np.float64)
    largest = np.finfo(float).max
    with np.errstate(over="ignore"):
        least = abs(near_high / _STEPS_IN_RANGE - near_low / _STEPS_IN_RANGE)
        found = []
        for end, near in ((-low, -near_low), (high, near_high)):
            gap = end - near if len(rows) >= COMMON else abs(end)
            step = _step(np.maximum(gap, least).clip(max=min(longest_step, largest)))
            found.append(np.where(gap > 0, np.ceil(end / step) * step, end).clip(max=largest))
    return -found[0], found[1]


def knots(values: Doubles) -> Doubles:
    """Return a few rising numbers that span the values, about evenly in their normal scores.

    Each is a common value, or a round number somewhere among several neighbouring values.
    """
    ordered = np.sort(values)
    ranks = (ndtr(_KNOT_SCORES) * len(ordered)).astype(np.int64)
    ranks = ranks[(ranks >= COMMON) & (ranks < len(ordered) - COMMON)]
    reach = np.maximum(np.minimum(ranks, len(ordered) - 1 - ranks) // 16, COMMON)
    below, above = ordered[ranks - reach], ordered[ranks + reach]
    step = _step(above - below)
    inner = np.where(below < above, np.ceil(below / step) * step, below)
    return np.unique(np.concatenate([inner, *ends(ordered[:, None])]))
