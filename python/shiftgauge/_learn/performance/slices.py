"""What a reference whose rows are in the order of time says of one short period.

A day is a narrow slice of a year in weather or prices, and no random sample of it. That is harmless
if the reference's own slices had the metric that their inputs predict. So the estimate's misses on
those slices set its interval, and the columns that move slowly are only checked for their range.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from shiftgauge._base.types import Doubles, Flags
from shiftgauge._learn.bins import Bins

_SHORTEST, _FEWEST_SLICES = 10, 10
_SLOW = 0.25  # A slow feature has this share of its spread between slices, beyond chance.
_NARROW = 0.8  # A batch with more of the reference's spread than this is no slice of it.
_LEVEL = 1e-3


class Slice(NamedTuple):
    """Holds how a batch is like a stretch of the reference's rows."""

    length: int
    """The rows of a stretch that is as narrow."""
    slow: list[Hashable]
    """The columns in which it is narrow."""
    unseen: list[Hashable]
    """The slow columns in which most of its rows are unlike any time of the reference."""


class Slices:
    """Holds how much each feature spreads within stretches of the reference, of several lengths."""

    def __init__(self, bins: Bins) -> None:
        size = len(bins.matrix)
        self._is_unseen, self._whole = bins.counts() == 0, _spreads(bins, size)
        longest = size // _FEWEST_SLICES
        self._lengths = [n for k in range(longest.bit_length()) if (n := longest >> k) >= _SHORTEST]
        self._within = [self._relative(_spreads(bins, length)) for length in self._lengths]

    def _relative(self, spreads: Doubles) -> Doubles:
        return np.divide(spreads, self._whole, out=np.ones(len(spreads)), where=self._whole > 0)

    @property
    def are_in_time(self) -> bool:
        """Whether neighbouring rows are alike."""
        return bool(self._within) and bool((self._within[-1] < 1 - 2 * _SLOW).any())

    def of(self, batch: Bins) -> Slice | None:
        """Return what slices the batch is like, or None if the reference is in no order of time."""
        size = len(batch.matrix)
        if not self.are_in_time or size < 2:
            return None
        is_slow = self._within[-1] < 1 - _SLOW
        is_new = self._is_unseen[np.arange(len(is_slow)), batch.matrix].mean(axis=0) > 0.5
        unseen = _names(batch, is_slow & is_new)
        own = self._relative(_spreads(batch, size))[is_slow]
        if np.median(own) > _NARROW:
            return Slice(int(np.clip(size, _SHORTEST, self._lengths[0])), [], unseen)
        # The reference may be a thin sample, so the batch's rows do not tell the length.
        place = np.argmin([abs(each[is_slow] - own).mean() for each in self._within])
        is_slow &= self._within[place] < 1 - _SLOW
        return Slice(self._lengths[place], _names(batch, is_slow), unseen)


def _names(bins: Bins, features: Flags) -> list[Hashable]:
    return list(dict.fromkeys(itertools.compress(bins.names, features)))


def _spreads(bins: Bins, length: int) -> Doubles:
    """Return each feature's mean unlikeness of two rows that lie in one stretch of this length.

    Of categories that is the chance to differ, and of numbers the variance of their bins.
    """
    n_slices = len(bins.matrix) // length
    stretch, spreads = np.arange(n_slices * length) // length, []
    for feature, is_categorical in zip(bins.matrix.T, bins.categorical, strict=True):
        own = feature[: n_slices * length]
        if is_categorical:
            counts = np.unique(stretch << 16 | own, return_counts=True)[1]
            spreads.append(1 - counts @ (counts - 1) / (len(own) * (length - 1)))
        else:
            spreads.append(own.reshape(n_slices, length).var(axis=1, ddof=1).mean())
    return np.array(spreads)


def straying(residuals: Doubles, length: int) -> float:
    """Return the standard deviation of the mean in a stretch of this length, net of chance."""
    n_slices = len(residuals) // length
    stretches = residuals[: n_slices * length].reshape(n_slices, length)
    between = stretches.mean(axis=1).var(ddof=1)
    by_chance = stretches.var(axis=1, ddof=1).mean() / length
    if (
        not by_chance
        or fdtrc(n_slices - 1, stretches.size - n_slices, between / by_chance) > _LEVEL
    ):
        return 0.0
    return math.sqrt(between - by_chance)
