"""Permutations of bins of units, and the p-values that come from them.

Throughout, index 0 along the resamples is the observed split. All that is done to the statistics
treats the resamples alike, which is what keeps the level exact.
"""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from shiftgauge import _core, _engine
from shiftgauge._base import checks
from shiftgauge._base.types import Doubles, Flags
from shiftgauge._stats.units import Units

_BINS = 64  # for the smaller sample, since more add no power
_MOST_BINS = 256  # for the two samples together

TIE = 1e-12
"""Statistics this close, relative to the terms that they are differences of, are equal."""

# Stretched resamples take their spread from a few large groups, so its estimate is rough. This
# power of the stretch allows for that, as Student's t does. docs/evidence/groups.md has the level.
_CAUTION = 1.5
_LEAST_SPAN = 0.1  # An unbiased statistic has no part that is due to single rows.


class Splits(NamedTuple):
    """Holds the observed split of the bins between the two samples, and the resampled ones."""

    bin_of_unit: Any
    """Each unit's bin. It is int16, since the units may be the rows of a file beyond memory."""
    marked: Flags
    """Whether the bin is in the sample with fewer units, as [resample, bin]."""
    stretch: Doubles
    """What each resample's squared gap must be multiplied by to compare with the observed one."""
    ways: int
    """How many different splits there are."""


def shuffle_rows(flags: Flags, rng: np.random.Generator) -> None:
    """Shuffle each row in place, as `rng.permuted` would."""
    with rng.bit_generator.lock:
        _core.shuffle_rows(rng.bit_generator.capsule, flags)


def draw(units: Units, n_resamples: int, rng: np.random.Generator, *, warns: bool = True) -> Splits:
    """Put equally many units in each bin, and draw splits of the bins.

    If there are no more splits than resamples, each is taken once.

    The last two bins hold what is left of x and of y, and stay where they are.
    """
    per_bin = 1 if sum(units.counts) <= _MOST_BINS else math.ceil(min(units.counts) / _BINS)
    available = [count // per_bin for count in units.counts]
    counts = [min(count, _MOST_BINS - min(available)) for count in available]
    movable = sum(counts)
    side = 1 if units.counts[1] < units.counts[0] else 0  # the sample with fewer units

    # Bins are numbered at random, so that the engine's rounding cannot depend on a bin's sample.
    numbers = np.split(rng.permutation(movable), counts[:1])
    labels = []
    for own, (count, bins) in enumerate(zip(units.counts, numbers, strict=True)):
        if units.kind == "runs":  # neighbours are dependent, so a bin is one stretch of time
            starts = per_bin * rng.permutation(available[own])[: len(bins)]
            members = (starts[:, None] + np.arange(per_bin)).ravel()
        else:
            members = rng.permutation(count)[: len(bins) * per_bin]
        labels.append(np.full(count, movable + own, np.int16))
        labels[-1][members.reshape(-1, per_bin)] = bins[:, None]
    bin_of_unit = np.concatenate([*labels, [movable, movable + 1]], dtype=np.int16)

    ways = math.comb(movable, counts[side])
    marked = np.zeros((min(ways, n_resamples + 1), movable + 2), bool)
    marked[0, numbers[side]] = True
    if ways <= n_resamples + 1:
        every = np.zeros_like(marked)
        chosen = np.array(list(itertools.combinations(range(movable), counts[side])))
        np.put_along_axis(every, chosen, True, axis=1)
        marked[1:] = every[(every != marked[0]).any(axis=1)]
    else:
        marked[1:] = marked[0]
        shuffle_rows(marked[1:, :movable], rng)
    marked[:, movable + side] = True

    mirrored = 2 if counts[0] == counts[1] else 1  # swapping the samples gives the same statistic
    if warns and 20 * mirrored > ways:
        checks.warn(
            f"with {units.counts[0]} and {units.counts[1]} {units.kind} there are too few splits "
            f"for a p-value to reach 0.05, whatever the shift; use more {units.kind}"
        )
    stretch = _stretch_for_memory if units.spans else stretch_for_groups
    return Splits(bin_of_unit, marked, stretch(units, bin_of_unit, marked), ways)


def stretch_for_groups(
    units: Units, bin_of_unit: Any, marked: Flags, least_dependence: float = 0
) -> Doubles:
    """Return a factor for each resample that allows for groups of unequal sizes.

    It is 1 unless the groups' sizes make the observed split noisier than most resamples. Then the
    groups are not exchangeable. A gap's variance lies between that for independent rows and that
    for groups of identical rows, and the stretch covers the worse of the two. It only ever raises
    a p-value that could be small, so the level stays safe for exchangeable groups too.

    If the variance between groups is known to be at least `least_dependence` times that within
    them, the rows are not independent, and that takes the place of the first extreme.
    """
    stretch = np.ones(len(marked))
    if units.kind != "groups" or units.of_row is None:
        return stretch
    sizes = np.bincount(units.of_row, minlength=len(bin_of_unit))
    rows = np.bincount(bin_of_unit, sizes, marked.shape[1])
    squares = np.bincount(bin_of_unit, sizes**2.0, marked.shape[1])
    for spread in (rows + least_dependence * squares, squares):
        variance = sum(
            np.einsum("ba,a->b", s, spread) / np.einsum("ba,a->b", s, rows) ** 2
            for s in (marked, ~marked)
        )
        ratios = np.take(variance, 0) / variance
        if np.mean(ratios <= 1 + TIE) <= 0.2:  # the observed split is among the noisiest fifth
            stretch = np.maximum(stretch, ratios**_CAUTION)
    return stretch


def pvalue(statistics: Doubles, tolerance: float) -> float:
    """Return the share of all the splits whose statistic reaches the observed one."""
    return float(np.mean(statistics >= statistics[0] - tolerance))


def standardised(statistics: Doubles, tolerances: Doubles) -> Doubles:
    """Return each row of [statistic, resample] at mean 0 and variance 1, or at 0 if all tie."""
    observed, tolerances = statistics[:, :1], tolerances[:, None]
    gaps = statistics - observed
    sizes = abs(gaps)
    gaps[sizes <= tolerances] = 0
    gaps /= np.maximum(sizes.max(axis=1, keepdims=True), np.finfo(float).tiny)
    gaps -= gaps.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.square(gaps).mean(axis=1, keepdims=True))
    scores: Doubles = gaps / np.where(spread > 0, spread, 1)
    return scores


def step_down(scores: Doubles) -> Doubles:
    """Return Westfall and Young's family-wise p-values, from standardised [statistic, resample]."""
    rising = np.argsort(scores[:, 0], kind="stable")
    highest = np.maximum.accumulate(scores[rising], axis=0)
    shares = (highest >= scores[rising, :1] - TIE).mean(axis=1)
    pvalues = np.empty(len(scores))
    pvalues[rising] = np.maximum.accumulate(shares[::-1])[::-1]
    return pvalues


def _moments_of_run(span: float, length: float) -> tuple[float, float]:
    """Return the variance of a run's sum, and its covariance with the next run's.

    Rows have a variance of 1, and their correlations fall exponentially.
    """
    reach = -span / 2 * math.expm1(-2 * length / span)
    return span * (length - reach), reach**2


def _shown_spans(spans: tuple[float, float]) -> list[float]:
    """Return the two spans, as the longer one unless they differ by more than chance."""
    longest = max(spans)
    return [longest if 2 * span > longest else max(span - 1, _LEAST_SPAN) for span in spans]


def _stretch_for_memory(units: Units, bin_of_unit: Any, marked: Flags) -> Doubles:
    """Return how many times the observed gap's variance is that of each resample's.

    Resamples part neighbouring runs, which are correlated. And where one sample shows less memory
    than the other, it may have been shuffled, which hides its memory and leaves it as far off as
    before. Both make a resample less noisy than the observed split.
    """
    assert units.spans is not None
    n_bins, length = marked.shape[1], units.run_length or 1
    covariances, n_runs = np.zeros((n_bins, n_bins)), np.zeros(n_bins)
    sides = np.split(bin_of_unit[:-2], units.counts[:1])
    for bins, span in zip(sides, _shown_spans(units.spans), strict=True):
        own = np.bincount(bins, minlength=n_bins)
        variance, with_next = _moments_of_run(span, length)
        covariances += np.diag(own * variance)
        np.add.at(covariances, (bins[:-1], bins[1:]), 2 * with_next)
        # Hidden memory moves all of a sample's runs together.
        size = len(bins) * length
        hidden = _moments_of_run(max(units.spans), size)[0] - _moments_of_run(span, size)[0]
        covariances += hidden * np.outer(own, own) / len(bins) ** 2
        n_runs += own
    n_marked = np.einsum("ba,a->b", marked, n_runs)[:, None]
    weights = np.where(marked, 1 / n_marked, -1 / (n_runs.sum() - n_marked))
    variances = np.einsum("ba,ba->b", _engine.inner_products(weights, covariances), weights)
    return np.asarray(variances[0] / variances)
