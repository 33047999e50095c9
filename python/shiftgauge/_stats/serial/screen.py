"""A cheap test of whether rows resemble the rows before them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from shiftgauge._base.types import Doubles, Flags, Floats, Indices

FEWEST_ROWS = 16
"""Fewer rows than this cannot show memory."""
_BAR = 8.0
"""Evidence is about minus the logarithm of a chance. This much, beyond the search, is memory."""
_PROBED_ROWS = 64
_POOLED = 6  # Each scale sums this many rows of the scale before it.


def features(values: Floats, strata: Indices | None = None) -> Floats:
    """Return each column's level and then each column's spread, centred, as [feature, row].

    Outliers are clipped, so that they can neither hide memory nor feign it.
    """
    probe = np.sort(values[:: math.ceil(len(values) / _PROBED_ROWS)], axis=0)
    low, high = probe[len(probe) // 32], probe[-1 - len(probe) // 32]
    if (is_flat := low == high).any():  # Such a column's rare values are all that it has.
        low[is_flat], high[is_flat] = values[:, is_flat].min(axis=0), values[:, is_flat].max(axis=0)
    # Halves keep the differences finite.
    low, high = low[:, None] / np.float64(2), high[:, None] / np.float64(2)
    shares = np.multiply(values.T, 0.5, order="C", dtype=np.float64)
    np.minimum(np.maximum(shares, low, out=shares), high, out=shares)
    shares -= low
    shares /= np.where(high > low, high - low, 1)

    found = np.empty((2, *shares.shape), np.float32)
    np.subtract(shares, shares.mean(axis=1, keepdims=True), out=found[0])
    if strata is not None:
        found[0] = within(found[0], strata)
    np.abs(found[0], out=found[1])
    found[1] -= found[1].mean(axis=1, keepdims=True)
    if strata is not None:
        found[1] = within(found[1], strata)
    return found.reshape(-1, len(values))


def within(rows: Floats, parts: Indices) -> Floats:
    """Return [feature, row] less each feature's mean in the row's part."""
    _, places, sizes = np.unique(parts, return_inverse=True, return_counts=True)
    by_part = rows[:, np.argsort(places, kind="stable")]
    means = np.add.reduceat(by_part, np.cumsum(sizes) - sizes, axis=1, dtype=np.float64) / sizes
    residuals: Floats = (rows - means[:, places]).astype(rows.dtype)
    return residuals


class Evidence(NamedTuple):
    """Holds how surely some features have memory."""

    of_each: Doubles
    """For each feature, about minus the logarithm of the chance of so much memory."""
    of_all: float
    """A normal score for the features' mean correlation with the row before."""
    of_all_slowly: float
    """The highest such score for sums of several rows."""

    def notable(self) -> Flags:
        """Return which features have memory beyond chance."""
        return self.of_each > _BAR + math.log(max(len(self.of_each), 1))

    def found(self) -> bool:
        """Return whether there is memory, in one feature or in all together."""
        return bool(self.notable().any()) or is_beyond_chance(max(self.of_all, self.of_all_slowly))


def is_beyond_chance(score: float) -> bool:
    """Return whether a normal score is high enough to show memory."""
    return score > math.sqrt(2 * _BAR)


def evidence(centred: Floats) -> Evidence:
    """Return the evidence in [feature, row], from neighbouring rows and neighbouring sums of rows.

    The sums show memory that is faint but lasts long. The features are at most about 1 in size.
    """
    of_each, of_all = np.zeros(len(centred)), []
    least = 1e-10 * centred.shape[1]  # A smaller sum of squares is rounding.
    while (count := centred.shape[1]) >= FEWEST_ROWS:
        squares = np.square(centred)
        total = squares.sum(axis=1)
        inverse = (total > least) / np.maximum(total, least)
        products = centred[:, 1:] * centred[:, :-1]
        score = np.maximum(products.sum(axis=1) * inverse * math.sqrt(count), 0)
        # Rare values that meet by chance give a tail like Poisson's, which is Bennett's bound.
        kurtosis = np.einsum("fr,fr->f", squares, squares) * inverse * inverse * count
        jump = np.maximum(kurtosis - 2, 0.01, dtype=np.float64) / math.sqrt(count)
        rise = score * jump
        of_each = np.maximum(of_each, ((1 + rise) * np.log1p(rise) - rise) / jump**2)
        # The rows' terms give their own standard error, however the features are correlated.
        half = len(centred) // 2
        terms = np.einsum("f,fr->r", inverse[:half], products[:half])
        of_all.append(float(terms.sum()) / (math.sqrt(np.square(terms).sum()) or 1))
        whole = count // _POOLED * _POOLED
        centred = sum(
            (centred[:, i:whole:_POOLED] for i in range(1, _POOLED)), centred[:, :whole:_POOLED]
        )
    return Evidence(of_each, of_all[0] if of_all else 0.0, max(of_all[1:], default=0.0))
