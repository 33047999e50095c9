"""The MMD^2 of each split of some bins, and one test that adapts over several such forms."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge import _core
from shiftgauge._base import progress
from shiftgauge._base.types import Doubles, Flags
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.inference.permutation import Splits
from shiftgauge._stats.units import PairSums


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


def statistics_of(forms: Sequence[Form], splits: Splits) -> Doubles:
    """Return the statistics, as [form, split]. Forms of the same bins are taken together."""
    found = []
    for _, group in itertools.groupby(forms, lambda form: id(form.bins.pairs)):
        found.append(resampled([form.bins for form in group], splits.marked))
    return np.concatenate(found) * splits.stretch


def exact_forms(bins: PairSums, handicaps: Sequence[float]) -> list[Form]:
    """Return a form for each of the first kernels, as many as there are handicaps."""
    sizes, forms = np.maximum(bins.sizes, 1), []
    for i, handicap in enumerate(handicaps):
        means = bins.sums[i] if sizes.max() == 1 else bins.sums[i] / np.outer(sizes, sizes)
        magnitude = max(means.max(), -means.min())
        forms.append(Form(bins._replace(sums=bins.sums[i : i + 1]), magnitude, handicap, i))
    return forms


class Fused(NamedTuple):
    """Holds what several forms find together."""

    scores: Doubles
    """For each split, the highest of the forms' standardised scores, less their handicaps."""
    best: int
    """The place of the kernel under which the shift stands out most."""


def fused(forms: Sequence[Form], statistics: Doubles, splits: Splits) -> Fused:
    """Join the forms' statistics in one score for each split."""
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


def resampled(kernels: Sequence[PairSums], marked: Flags) -> Doubles:
    """Return the unbiased MMD^2 of each split, as [kernel, resample]. All have the same bins."""
    sums = [np.ascontiguousarray(matrix) for kernel in kernels for matrix in kernel.sums]
    _, sizes, pairs = kernels[0]
    return _core.split_statistics(progress.runtime(), sums, sizes, pairs, marked)
