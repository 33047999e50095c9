"""Statistics of different kinds that share one set of resamples, and so one exact level.

Each statistic is turned into *evidence*: roughly minus the logarithm of its own p-value, as an
array over the resamples, with the observed split first. The roughness can cost only power. The
level comes from ranking the observed split's largest evidence among the resamples' largest.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Doubles, Flags, Floats, Indices
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.inference.permutation import Splits
from shiftgauge._stats.units import Units

_TAIL = 0.1  # An exponential tail is fitted to this share of the resamples.
_SAME = 1e-9  # Statistics this close, as a share of their spread, differ only by rounding.


class Resamples:
    """Holds the bin of each pooled row, and which bins make up the target in each resample."""

    def __init__(self, units: Units, splits: Splits) -> None:
        self.bins: Indices = units.row_labels(splits.bin_of_unit)
        self.n_bins: int = splits.marked.shape[1]
        # The last bin is the one that never leaves the target.
        in_target = splits.marked == splits.marked[0, -1]
        self.may_be_target: Flags = self.bins != self.n_bins - 2
        """Whether each row is outside the one bin that never leaves the source."""
        self._stretch = splits.stretch
        self._in_source = np.ascontiguousarray(~in_target.T)
        self._in_target = in_target.astype(np.float64)
        sizes = np.bincount(self.bins, minlength=self.n_bins).astype(np.float64)
        self.target_size: Doubles = self.in_target(sizes[None])[0]
        """The number of rows in each resample's target."""

    def sides(self) -> Floats:
        """Return whether each bin is in the target, less its mean, as [bin, resample]."""
        centred = self._in_target - self._in_target.mean(axis=0)
        return np.ascontiguousarray(centred.T, np.float32)

    def by_bin(self, cells: Indices, n_cells: int, rows: Indices | slice = slice(None)) -> Doubles:
        """Return how many of these rows lie in each cell, as [cell, bin]."""
        places = np.multiply(cells, self.n_bins, dtype=np.intp)
        places += self.bins[rows]
        counts = np.bincount(places, minlength=n_cells * self.n_bins)
        return counts.reshape(n_cells, self.n_bins).astype(np.float64)

    def in_target(self, by_bin: Doubles) -> Doubles:
        """Return the sums of [statistic, bin] over the target's bins, as [statistic, resample]."""
        return _engine.inner_products(np.ascontiguousarray(by_bin), self._in_target)

    def within_target(self, by_bins: Doubles) -> Doubles:
        """Return the sum of [bin, bin] over the pairs of each resample's target bins."""
        sums: Doubles = (self.in_target(by_bins) * self._in_target.T).sum(axis=0)
        return sums

    def highest_in_source(self, heights: Indices) -> Indices:
        """Return the greatest of the rows' heights, which are at least 0, in each source."""
        highest = np.zeros(self.n_bins, heights.dtype)
        np.maximum.at(highest, self.bins, heights)
        in_each: Indices = (self._in_source * highest[:, None]).max(axis=0)
        return in_each

    def of_gaps(self, squared_gaps: Doubles) -> Doubles:
        """Return the evidence in squared gaps between the samples, whatever their scale."""
        return from_tail(squared_gaps * self._stretch)

    def of_counts(self, deviances: Doubles) -> Doubles:
        """Return the evidence in log-likelihood ratios that take the rows to be independent.

        Such a ratio is below 1 on average. Where it is more, as in groups, it is scaled down.
        """
        deviances = deviances * self._stretch
        evidence: Doubles = deviances / max(1.0, deviances.mean())
        return evidence


def from_tail(statistics: Doubles) -> Doubles:
    """Return the evidence in [..., resample] statistics, whose upper tail is about exponential."""
    count = statistics.shape[-1]
    above_least = statistics - statistics.min(axis=-1, keepdims=True)
    observed, spread = above_least[..., :1], above_least.max(axis=-1, keepdims=True)
    rounding = _SAME * spread
    is_tied = (above_least >= observed - rounding) & (above_least <= observed + rounding)
    np.copyto(above_least, observed.copy(), where=is_tied)

    place = count - 1 - max(1, int(_TAIL * count))
    threshold, top = np.split(np.partition(above_least, place, axis=-1)[..., place:], [1], axis=-1)
    is_excess = top > threshold + rounding
    n_in_tail = np.maximum(is_excess.sum(axis=-1, keepdims=True), 1)
    mean_excess = ((top - threshold) * is_excess).sum(axis=-1, keepdims=True) / n_in_tail
    tail = above_least - threshold
    tail /= np.where(mean_excess > 0, mean_excess, 1)
    tail += np.log(count / n_in_tail)
    body = above_least * (
        np.log(count / (count - place - 1)) / np.where(threshold > 0, threshold, 1)
    )
    return np.where(above_least > threshold + rounding, tail, body)


def excess_deviance(inside: Doubles, size: Doubles, total: Doubles, pooled: float) -> Doubles:
    """Return the log-likelihood ratio for the target having more than its share of some rows.

    It has `inside` of them among its `size` rows, and the pool has `total` among `pooled`.
    """
    from scipy.special import rel_entr

    share = total / max(pooled, 1)
    others, outside = pooled - size, total - inside
    deviance = (
        rel_entr(inside, size * share)
        + rel_entr(size - inside, size * (1 - share))
        + rel_entr(outside, others * share)
        + rel_entr(others - outside, others * (1 - share))
    )
    return np.where(inside * pooled > size * total, deviance, 0)


def rare_deviance(counts: Doubles, target_share: float) -> Doubles:
    """Return the log-likelihood ratio for counts of rare rows, against their mean over resamples.

    No row can count for more than the surprise of its falling in the target at all.
    """
    from scipy.special import kl_div

    usual = counts.mean() + target_share
    deviance = np.minimum(kl_div(counts, usual), -counts * np.log(target_share))
    return np.where(counts > usual, deviance, 0)


def pvalues(evidence: Sequence[Doubles], weights: Sequence[float]) -> Doubles:
    """Return family-wise p-values. Each statistic gets about its weight's share of the level."""
    scores = np.array(evidence)
    without_evidence = scores[:, 0] <= 0
    adjusted = permutation.step_down(scores + np.log(weights)[:, None])
    return np.where(without_evidence, 1.0, adjusted)
