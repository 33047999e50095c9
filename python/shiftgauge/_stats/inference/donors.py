"""Tests on groups: donors that both samples have, and how alike a group's rows are."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import categories
from shiftgauge._base.types import Data, Flags, Indices
from shiftgauge._engine import Formula, Sample
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.inference.permutation import Splits
from shiftgauge._stats.units import PairSums, Units

_FEWEST_PAIRS = 6  # With fewer, swaps alone cannot give a p-value under 0.05.
_MOST_HEAPS = 128
_PROBED_ROWS = 32


def pairs_of(x_groups: Data, y_groups: Data, m: int, n: int) -> Indices | None:
    """Return each donor's unit in x and in y, as [donor, side], if there are enough donors."""
    if x_groups is None or y_groups is None:
        return None
    in_x: categories.Levels = {}
    in_y: categories.Levels = {}
    for name, labels, size, levels in (("x", x_groups, m, in_x), ("y", y_groups, n, in_y)):
        categories.encode(name, categories.one_per_row(name, labels, name, size), levels)
    pairs = [(unit, len(in_x) + in_y[label]) for label, unit in in_x.items() if label in in_y]
    return np.array(pairs) if len(pairs) >= _FEWEST_PAIRS else None


def swaps(units: Units, pairs: Indices, n_resamples: int, rng: np.random.Generator) -> Splits:
    """Return splits that swap the sides of donors, and shuffle the groups that have no twin.

    Bins 2h and 2h + 1 hold the two sides of heap h's donors, in random order.
    """
    total, n_heaps = sum(units.counts), min(len(pairs), _MOST_HEAPS)
    flips = rng.integers(2, size=(n_heaps, 1))
    of_heaps = 2 * np.arange(n_heaps)[:, None] + (flips ^ [0, 1])
    bin_of_unit = np.empty(total + 2, np.int16)
    bin_of_unit[pairs] = of_heaps[rng.permutation(len(pairs)) % n_heaps]

    lone = np.setdiff1d(np.arange(total), pairs)
    counts = units.counts[0] - len(pairs), units.counts[1] - len(pairs)
    if min(counts) > 0:
        others = permutation.draw(Units("groups", counts), n_resamples, rng, warns=False)
        lone_in_x = others.marked == others.marked[0, -2]
        bin_of_unit[np.append(lone, [total, total + 1])] = 2 * n_heaps + others.bin_of_unit
    else:
        lone_in_x = np.array([[True, False]])
        bin_of_unit[lone], bin_of_unit[-2:] = (
            2 * n_heaps + (counts[0] == 0),
            2 * n_heaps + np.arange(2),
        )

    swapped, chosen = _every_or_some(n_heaps, len(lone_in_x), n_resamples, rng)
    marked = np.empty((len(swapped), 2 * n_heaps), bool)
    marked[:, of_heaps[:, 0]], marked[:, of_heaps[:, 1]] = ~swapped, swapped
    marked = np.hstack([marked, lone_in_x[chosen]])
    stretch = permutation.stretch_for_groups(units, bin_of_unit, marked) if len(lone) else 1.0
    return Splits(bin_of_unit, marked, stretch * np.ones(len(marked)), 2**n_heaps * len(lone_in_x))


def _every_or_some(
    n_heaps: int, n_others: int, n_resamples: int, rng: np.random.Generator
) -> tuple[Flags, Indices]:
    """Return each split's swapped heaps, and its split of the other groups. The first has none."""
    if 2**n_heaps * n_others <= n_resamples + 1:
        numbers = np.arange(2**n_heaps * n_others)
        return (numbers[:, None] >> np.arange(n_heaps) & 1).astype(bool), numbers >> n_heaps
    swapped, chosen = rng.random((n_resamples + 1, n_heaps)) < 0.5, np.arange(n_resamples + 1)
    swapped[0] = False
    if n_others <= n_resamples:
        chosen[1:] = rng.integers(n_others, size=n_resamples)
    return swapped, chosen


def balanced(bins: PairSums, n_pairs: int) -> PairSums:
    """Return the sums with both sides of each heap weighted as the smaller is.

    Otherwise what is peculiar to a donor would cancel in some splits, and not in others.
    """
    sizes = bins.sizes[: 2 * min(n_pairs, _MOST_HEAPS)]
    weights = np.ones(len(bins.sizes))
    weights[: len(sizes)] = sizes.reshape(-1, 2).min(axis=1).repeat(2) / sizes
    return PairSums(
        bins.sums * np.outer(weights, weights), bins.sizes * weights, bins.pairs * weights**2
    )


def dependence(
    formula: Formula, samples: Sequence[Sample], whole: PairSums, apart: PairSums
) -> float:
    """Return a low estimate of the variance between groups, over that within them.

    The last sums of `whole` are this kernel's, and those of `apart` leave out a group's own pairs.
    """
    n_inside = (whole.pairs - apart.pairs).sum()
    if not n_inside:
        return 0.0
    inside = (whole.sums[-1] - apart.sums[-1]).sum() / n_inside
    between = apart.sums[-1].sum() / (whole.sizes.sum() * (whole.sizes.sum() - 1) - n_inside)
    rows = np.concatenate([sample.probe(_PROBED_ROWS) for sample in samples])
    own = _engine.small_gram(formula, Sample("", rows, 1.0)).diagonal().mean()
    ratio = (inside - between) / (own - inside) if own > inside else 0.0
    return max(ratio / 2, 0.0) if math.isfinite(ratio) else 0.0
