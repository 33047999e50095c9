"""Rows matched within strata, so that a test sees only what lies beyond the mix of strata.

A *match* is a few rows of x and a few of y from one stratum, in a ratio that all strata share. The
matched rows of the two samples therefore have the same mix. A resample shuffles the rows of each
match, which is exact if the samples agree within every stratum.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base import categories, checks
from shiftgauge._base.types import Data, Flags, Indices
from shiftgauge._stats import serial
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.inference.permutation import Splits
from shiftgauge._stats.units import Units, units_of

_RATIOS = ((1, 1), (3, 2), (2, 3), (2, 1), (1, 2), (3, 1), (1, 3), (4, 1), (1, 4))
_MOST_HEAPS = 64  # The matches are dealt into this many heaps, each of which is shuffled as one.
_MOST_BINS = 256
_MOST_NAMED = 5
_MOST_SCORED, _FEWEST_SCORED_ROWS = 50, 10


class Matched(NamedTuple):
    """Holds the matches, and the rows that are in any."""

    members: Indices
    """The matches' pooled rows, as [match, member]. Those of x come first."""
    n_from_x: int
    """How many members of each match are rows of x."""
    x_rows: Indices
    y_rows: Indices
    """The matched rows of each sample in their order, by their positions in that sample."""
    units: Units
    """The units of the matched rows."""

    def pooled_rows(self) -> Indices:
        """Return the matched rows of x and then of y, by their positions in the pool."""
        return np.sort(self.members, axis=None)

    def shuffles(self, n_resamples: int, rng: np.random.Generator) -> Splits:
        """Return splits of the matched rows that move each row only within its match."""
        n_matches, n_members = self.members.shape
        n_heaps = min(n_matches, _MOST_HEAPS, _MOST_BINS // n_members)
        if (ways := math.comb(n_members, self.n_from_x) ** n_heaps) < 40:
            checks.warn(
                f"the strata have only {self.members.size} rows in common, which is too few for a "
                "p-value to reach 0.05, whatever the shift; use coarser strata"
            )
        # A bin holds the same member of every match in one heap. Bins are numbered at random, so
        # that the engine's rounding cannot depend on a bin's sample.
        n_bins = n_heaps * n_members
        bins = rng.permutation(n_bins).reshape(n_heaps, n_members)
        by_member = bins[rng.permutation(n_matches) % n_heaps]
        by_row = by_member.ravel()[np.argsort(self.members, axis=None)]

        in_x = np.tile(np.arange(n_members) < self.n_from_x, (n_resamples + 1, n_heaps, 1))
        permutation.shuffle_rows(in_x[1:].reshape(-1, n_members), rng)
        marked = np.zeros((n_resamples + 1, n_bins + 2), bool)
        marked[:, bins] = in_x
        marked[:, n_bins] = True  # The two bins that stay with x and with y are empty.
        if len(self.y_rows) < len(self.x_rows):
            marked = ~marked
        bin_of_unit = np.concatenate([by_row, [n_bins, n_bins + 1]]).astype(np.int16)
        return Splits(bin_of_unit, marked, np.ones(len(marked)), ways)


def splits(
    units: Units,
    found: Matched | None,
    n_resamples: int,
    rng: np.random.Generator,
    *,
    warns: bool = True,
) -> Splits:
    """Return splits of these units, which stay within the matches if there are any.

    Groups and runs may span strata, so they are permuted freely. That changes the mix in the
    resamples and not in the observed split, which errs on the side of no shift.
    """
    if found is None or units.kind != "rows":
        return permutation.draw(units, n_resamples, rng, warns=warns)
    return found.shuffles(n_resamples, rng)


def matched(strata: Indices, m: int, whole: Units, rng: np.random.Generator) -> Matched | None:
    """Return as many random matches as the strata allow, or None if the samples share no stratum.

    `strata` has a number from 0 for each pooled row, of which the first m are x's. `whole` holds
    the units of all the rows.
    """
    counts = np.array(
        [np.bincount(own, minlength=strata.max() + 1) for own in np.split(strata, [m])]
    )
    is_shared = counts.all(axis=0)
    if not is_shared.any():
        return None

    def n_matches(ratio: tuple[int, int]) -> Indices:
        return np.minimum(counts[0] // ratio[0], counts[1] // ratio[1])

    # The best ratio tells most about a gap in means, among those that test every shared stratum.
    ratio = max(
        (ratio for ratio in _RATIOS if n_matches(ratio)[is_shared].all()),
        key=lambda ratio: int(n_matches(ratio).sum()) * math.prod(ratio) / sum(ratio),
    )
    x_turns, y_turns = _turns(whole, m, len(strata), rng)
    x_members = _first_of_each(strata, x_turns, ratio[0] * n_matches(ratio)).reshape(-1, ratio[0])
    y_members = _first_of_each(strata, y_turns, ratio[1] * n_matches(ratio)).reshape(-1, ratio[1])
    x_rows, y_rows = np.sort(x_members, axis=None), np.sort(y_members, axis=None)
    return Matched(
        members=np.hstack([x_members, y_members]),
        n_from_x=ratio[0],
        x_rows=x_rows,
        y_rows=y_rows - m,
        units=units_of_rows(whole, x_rows, y_rows),
    )


def _turns(whole: Units, m: int, size: int, rng: np.random.Generator) -> list[Indices]:
    """Return each sample's pooled rows in the order in which they are matched.

    The order is random, but keeps groups and stretches of time together. If it thinned those of
    the larger sample, its rows would be less dependent than the other's, and not exchangeable.
    """
    samples = [np.arange(m), np.arange(m, size)]
    if whole.of_row is None:
        return [rng.permutation(rows) for rows in samples]
    if whole.kind == "runs":
        return [np.roll(rows, rng.integers(len(rows))) for rows in samples]
    turn_of_row = rng.permutation(sum(whole.counts))[whole.of_row]
    return [rows[np.argsort(turn_of_row[rows], kind="stable")] for rows in samples]


def _first_of_each(strata: Indices, turns: Indices, wanted: Indices) -> Indices:
    """Return the first rows of each stratum, as many as are wanted, in the order of the strata."""
    rows = turns[np.argsort(strata[turns], kind="stable")]
    rising = strata[rows]
    place_in_stratum = np.arange(len(rows)) - np.searchsorted(rising, rising)
    return rows[place_in_stratum < wanted[rising]]


def units_of_rows(whole: Units, x_rows: Indices, y_rows: Indices) -> Units:
    """Return the units of some pooled rows of each sample."""
    m, n = len(x_rows), len(y_rows)
    if whole.of_row is None:
        return units_of(m, n)
    if whole.spans:
        return serial.runs_for(m, n, whole.spans)
    if whole.kind == "runs":
        return units_of(m, n, run_length=whole.run_length)
    return units_of(m, n, whole.of_row[x_rows], whole.of_row[y_rows])


class Context(NamedTuple):
    """Holds one column that the strata are made from."""

    codes: Indices
    """Each pooled row's value, as a number from 0. For numbers, it rises with them."""
    is_number: bool

    def needs_cuts(self) -> bool:
        """Return whether it holds numbers that repeat too seldom to be strata themselves."""
        return self.is_number and 4 * len(np.unique(self.codes)) > max(len(self.codes), 100)


def coarsened(contexts: Sequence[Context], m: int) -> list[Indices]:
    """Return each context's codes, cut at quantiles if they are of numbers that seldom repeat.

    A mix that changes inside a cut leaks into the test, so the cuts grow finer with the rows, fast
    enough for the leak to stay below the noise.
    """
    size = len(contexts[0].codes)
    exact = [context.codes for context in contexts if not context.needs_cuts()]
    n_exact_strata = crossed(exact).max() + 1 if exact else 1
    rows_in_each = 2 * min(m, size - m) / n_exact_strata
    n_cuts = max(2, math.ceil(rows_in_each ** (2 / (2 + len(contexts) - len(exact)))))
    return [
        np.searchsorted(np.sort(context.codes), context.codes) * n_cuts // size
        if context.needs_cuts()
        else context.codes
        for context in contexts
    ]


def crossed(columns: Sequence[Indices]) -> Indices:
    """Return each row's stratum, which is its combination of these codes, as a number from 0."""
    strata = np.zeros(len(columns[0]), np.int64)
    for codes in columns:
        strata = np.unique(strata * (int(codes.max()) + 1) + codes, return_inverse=True)[1]
    return strata


def on_one_side(codes: Indices, m: int) -> tuple[Flags, Flags]:
    """Return whether each code is only in x, and whether it is only in y."""
    in_x, in_y = (np.bincount(own, minlength=codes.max() + 1) > 0 for own in np.split(codes, [m]))
    return in_x & ~in_y, in_y & ~in_x


def named(values: Sequence[Any]) -> str:
    """Return the first few of some strata, and how many more there are."""
    words = ", ".join(f"{value!r:.40}" for value in values[:_MOST_NAMED])
    n_more = len(values) - _MOST_NAMED
    return f"{words} and {n_more:,} more" if n_more > 0 else words


class Labelled(NamedTuple):
    """Holds a user's strata."""

    labels: list[Any]
    codes: Indices
    """Each pooled row's place in `labels`."""
    strata: Indices
    """Each pooled row's stratum, which may hold several labels if they are numbers."""
    is_cut: bool

    def largest(self, m: int) -> list[tuple[Any, Indices, Indices]]:
        """Return the strata that are worth a test of their own, each with its pooled rows."""
        if self.is_cut or len(self.labels) < 2:
            return []
        sides = np.split(self.codes, [m])
        fewer = np.minimum(*(np.bincount(own, minlength=len(self.labels)) for own in sides))
        return [
            (
                self.labels[code],
                np.flatnonzero(sides[0] == code),
                m + np.flatnonzero(sides[1] == code),
            )
            for code in np.argsort(-fewer, kind="stable")[:_MOST_SCORED]
            if fewer[code] >= _FEWEST_SCORED_ROWS
        ]

    def matched(self, m: int, whole: Units, rng: np.random.Generator) -> Matched:
        """Return the matches. Warn of any stratum that is on one side only."""
        found = matched(self.strata, m, whole, rng)
        if found is None:
            raise ValueError(
                f"x_strata and y_strata have no stratum in common: {named(self.labels)}"
            )
        found.units.require(2, "within the strata that both samples have, the test")
        if not self.is_cut:
            for owner, is_alone in zip("xy", on_one_side(self.codes, m), strict=True):
                if alone := [self.labels[code] for code in np.flatnonzero(is_alone)]:
                    checks.warn(f"strata that only {owner} has are left out: {named(alone)}")
        elif 4 * min(len(found.x_rows), len(found.y_rows)) < min(m, len(self.codes) - m):
            checks.warn(
                f"x_strata and y_strata overlap little, so only {len(found.x_rows):,} rows of x "
                f"and {len(found.y_rows):,} of y are compared"
            )
        return found


def of_labels(x_strata: Data, y_strata: Data, m: int, n: int) -> Labelled | None:
    """Return a user's strata, if there are any."""
    if x_strata is None and y_strata is None:
        return None
    if x_strata is None or y_strata is None:
        raise ValueError("give both x_strata and y_strata, or neither")
    levels: categories.Levels = {}
    codes = np.concatenate(
        [
            categories.encode(name, categories.one_per_row(name, data, name[0], size), levels)
            for name, data, size in (("x_strata", x_strata, m), ("y_strata", y_strata, n))
        ]
    )
    labels: list[Any] = list(levels)
    context = Context(codes, is_number=False)
    are_numbers = all(isinstance(label, numbers.Real) for label in labels)
    if are_numbers and not all(float(label).is_integer() for label in labels):
        context = Context(np.argsort(np.argsort(np.array(labels)))[codes], is_number=True)
    return Labelled(labels, codes, crossed(coarsened([context], m)), context.needs_cuts())
