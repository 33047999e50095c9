"""The MMD^2 of each split of some bins, and one test that adapts over several such forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Doubles, Flags
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.inference.permutation import Splits
from shiftgauge._stats.units import PairSums

_RESAMPLES_AT_ONCE = 2048


class Form(NamedTuple):
    """Holds a quadratic form in the bins, which gives each split a statistic."""

    bins: PairSums
    """The sums of one kernel."""
    magnitude: float
    """The largest mean that a statistic subtracts, which says when two statistics tie."""
    handicap: float
    """What is taken off its standardised score."""
    kernel: int | None
    """The place of the test's kernel that it stands for, if it stands for one."""

    def statistics(self, splits: Splits) -> Doubles:
        """Return the statistic of each split."""
        marked = splits.marked
        batches = np.split(marked, range(_RESAMPLES_AT_ONCE, len(marked), _RESAMPLES_AT_ONCE))
        return np.hstack([resampled(self.bins, batch)[0] for batch in batches]) * splits.stretch


def exact_forms(bins: PairSums, handicaps: Sequence[float]) -> list[Form]:
    """Return a form for each of the first kernels, as many as there are handicaps."""
    mean_kernel = abs(bins.sums) / np.maximum(np.outer(bins.sizes, bins.sizes), 1)
    return [
        Form(bins._replace(sums=bins.sums[i : i + 1]), mean_kernel[i].max(), handicap, i)
        for i, handicap in enumerate(handicaps)
    ]


class Fused(NamedTuple):
    """Holds what several forms find together."""

    scores: Doubles
    """For each split, the highest of the forms' standardised scores, less their handicaps."""
    best: int
    """The place of the kernel under which the shift stands out most."""


def fused(forms: Sequence[Form], splits: Splits) -> Fused:
    """Join the forms in one score for each split."""
    statistics = np.array([form.statistics(splits) for form in forms])
    tolerances = permutation.TIE * np.array([form.magnitude for form in forms])
    scores = permutation.standardised(statistics, tolerances)
    highest = (scores - np.array([form.handicap for form in forms])[:, None]).max(axis=0)

    kernels = {i: form.kernel for i, form in enumerate(forms) if form.kernel is not None}
    places = list(kernels)
    merits = scores[places, 0]
    if highest[0] > highest[1:].max():
        # A strong shift spreads the resamples too, which caps every kernel's score. The noise
        # within the samples is then the better yardstick for choosing among the kernels.
        noise = np.hstack([_noise_within(forms[i].bins, splits.marked[0]) for i in places])
        if (noise > tolerances[places]).all():
            merits = statistics[places, 0] / noise
    return Fused(highest, kernels[places[int(merits.argmax())]])


def _noise_within(bins: PairSums, marked: Flags) -> Doubles:
    """Return, for each kernel, how much its mean varies between bins of the same sample."""
    total = np.zeros(len(bins.sums))
    for side in (np.flatnonzero(marked[:-2]), np.flatnonzero(~marked[:-2])):
        if len(side) >= 4:
            a, b = np.array_split(side, 2)
            means = bins.sums[:, a[:, None], b] / np.outer(bins.sizes[a], bins.sizes[b])
            for axis in (1, 2):
                means -= means.mean(axis=axis, keepdims=True)
            total += np.square(means).mean(axis=(1, 2))
    return np.sqrt(total)


def resampled(bins: PairSums, marked: Flags) -> Doubles:
    """Return the unbiased MMD^2 of each split, as [kernel, resample]."""
    s = marked.astype(np.float64)
    m = np.einsum("ba,a->b", s, bins.sizes)
    n = bins.sizes.sum() - m
    left_out = bins.sizes**2 - bins.pairs
    left_out_of_x = np.einsum("ba,a->b", s, left_out)
    x_pairs, y_pairs = m**2 - left_out_of_x, n**2 - (left_out.sum() - left_out_of_x)
    statistics = np.empty((len(bins.sums), len(s)))
    for row, sums in zip(statistics, bins.sums, strict=True):
        from_x = _engine.inner_products(s, sums)
        xx = np.einsum("ba,ba->b", from_x, s)
        xy = from_x.sum(axis=1) - xx
        row[:] = xx / x_pairs + (sums.sum() - xx - 2 * xy) / y_pairs - 2 * xy / (m * n)
    return statistics
