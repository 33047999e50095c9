"""Stretches that stand out from the rows around them, however short they are beside a bin.

Permuting bins cannot see a change that fits in one or two of them, since it moves with its bin. So
windows of every length are also scanned, row by row, on a few plain measures of each row. That
needs no resamples. Chernoff's bound on a window's sum holds for rows in a random order as it does
for independent draws from them (Hoeffding, 1963), and Bonferroni's pays for all the windows.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from shiftgauge._base.types import Doubles, Floats, Indices

_SHARE_OF_LEVEL = 0.1  # The scan may add this share to alpha. Its loose bounds add less.
_LEVELS = 64  # A measure is rounded to this many.
_TILTS = np.outer([-1, 1], np.geomspace(2e-5, 10, 72)).ravel()  # The bound is the best of these.
_POWERS = np.exp(np.outer(_TILTS, np.arange(_LEVELS)))
_MOST_PAIRED = 10  # Up to this many columns, the product of each two is a measure.
_CELLS_AT_ONCE = 2**20
_STEPS_IN_WINDOW = 4  # A window moves on by at most one in this many of its units.
_CONTEXT = 4  # A burst is placed among this many times its rows on either side.
_REMOTE = 1.5  # ranges, from the lowest decile up
_MOST_PRODUCT = 4  # variances
_NOTABLE = 4.0  # A measure helps to place a burst if it departs there by this many standard errors.


class Burst(NamedTuple):
    """Holds the rows [start, stop) of a stretch that stand out most from its others."""

    pvalue: float
    """A bound on the chance of any such burst in the whole series."""
    start: int
    stop: int


class Scan:
    """Scans one stretch of a series of `total` rows. Its units are rows, or runs of them."""

    def __init__(self, rows: Floats, total: int, min_size: int, run_length: int) -> None:
        self._size, self._min_size, self._run_length = len(rows), min_size, run_length
        self._n_units = total / run_length
        self._n_lengths = max(len(list(_lengths(total // run_length // 2))), 1)
        levels = map(_rounded, _measures(rows))
        self._levels = np.concatenate([own[own.any(axis=1)] for own in levels])

    def clearest(self) -> Burst:
        """Return the window that chance explains least."""
        best, most, run = Burst(1.0, 0, self._size), 0.0, self._run_length
        lengths = [own for own in _lengths(self._size // run // 2) if own * run >= self._min_size]
        for units in self._units() if lengths else ():
            # A sum may wrap around, since the difference of two is right all the same.
            sums = np.zeros((len(units), units.shape[1] + 1), np.uint32)
            np.cumsum(units, axis=1, dtype=np.uint32, out=sums[:, 1:])
            law, step = _Law(units), 1
            for length in lengths:
                while step < _step(length):
                    sums, step = np.ascontiguousarray(sums[:, ::2]), 2 * step
                totals = sums[:, length // step :] - sums[:, : -(length // step)]
                for places in (totals.argmin(axis=1), totals.argmax(axis=1)):
                    surprises = law.surprises(totals[np.arange(len(totals)), places], length)
                    if (surprise := surprises.max() - self._search(length)) > most:
                        start = int(places[surprises.argmax()]) * step * run
                        most, best = surprise, Burst(_chance(surprise), start, start + length * run)
        return best

    def pvalue(self, edge: int) -> float:
        """Return the bound for the shorter side of an edge, as one of the windows."""
        length = min(edge, self._size - edge) // self._run_length
        if not length or not len(self._levels):
            return 1.0
        surprise = max(
            _Law(units).surprises(units[:, :length].sum(axis=1), length).max()
            for units in self._units(backward=2 * edge > self._size)
        )
        return _chance(surprise - self._search(length))

    def edges(self, burst: Burst) -> list[int]:
        """Return the rows at which a burst begins and ends, but for the ends of the stretch."""
        first, last, size, least = burst.start, burst.stop, self._size, self._min_size
        for _ in range(2):
            reach = _CONTEXT * (last - first + 8)
            near, far = max(0, first - reach), min(size, last + reach)
            values = _telling(self._levels[:, near:far], slice(first - near, last - near))
            sums = np.pad(values.cumsum(axis=1), [(0, 0), (1, 0)])
            places = np.arange(near, far + 1)
            places = places[(places % size == 0) | (np.minimum(places, size - places) >= least)]
            if len(firsts := places[places <= last - least]):
                first = int(firsts[_gains(sums, firsts - near, np.array([last - near])).argmax()])
            if len(lasts := places[places >= first + least]):
                last = int(lasts[_gains(sums, np.array([first - near]), lasts - near).argmax()])
        edges = sorted({0, first, last, size})
        return edges[1:-1] if min(np.diff(edges)) >= least else []

    def _units(self, *, backward: bool = False) -> Iterator[Indices]:
        """Yield the units' levels as [measure, unit], a few measures at a time."""
        run, count = self._run_length, max(_CELLS_AT_ONCE // max(self._size, len(_TILTS)), 1)
        whole = (self._levels[:, ::-1] if backward else self._levels)[:, : self._size // run * run]
        for first in range(0, len(whole), count):
            some = whole[first : first + count]
            yield some if run == 1 else _rounded(some.reshape(len(some), -1, run).mean(axis=2))

    def _search(self, length: int) -> float:
        """Return the logarithm of what a window of this length pays for all the others."""
        n_windows = self._n_lengths * self._n_units / _step(length)
        return math.log(2 * len(self._levels) * n_windows / _SHARE_OF_LEVEL)


def remote_edges(columns: Iterable[Floats], min_size: int) -> dict[int, float]:
    """Return the edges of the stretches that lie a whole range beyond most of a column's rows.

    Among runs such a stretch is a single unit, and no order of units makes it rare. But a series
    that wanders, or decays from a spike, leaves no gap in its values. The p-values take the rows to
    be independent.
    """
    found: dict[int, float] = {}
    for column in columns:
        for values in (column.astype(np.float64), -column.astype(np.float64)):
            ordered = np.sort(values[np.isfinite(values)])
            upper = ordered[len(ordered) // 2 :]
            # A few far rows at the other end should not widen the range.
            ranges = upper[:-1] - ordered[len(ordered) // 10 :][:1]
            if not len(gaps := np.flatnonzero(np.diff(upper) > _REMOTE * ranges)):
                continue
            is_remote = values > upper[gaps[0]]
            edges = np.flatnonzero(np.diff(is_remote, prepend=False, append=False))
            stretches = [
                own for own in edges.reshape(-1, 2).tolist() if own[1] - own[0] >= min_size
            ]
            if ranges[gaps[0]] == 0 and len(edges) > 2:  # It is a flag, which comes and goes.
                continue
            for start, stop in stretches:
                surprise = -(stop - start) * math.log(is_remote.mean()) - math.log(len(values))
                inner = (e for e in (start, stop) if min_size <= e <= len(values) - min_size)
                found |= dict.fromkeys(inner, _chance(surprise))
    return found


class _Law:
    """Holds the law of each measure among some units, as its cumulant generating function."""

    def __init__(self, units: Indices) -> None:
        shares = np.array([np.bincount(own, minlength=_LEVELS) for own in units]) / units.shape[1]
        self._cumulants = np.log(np.einsum("ml,tl->mt", shares, _POWERS))

    def surprises(self, totals: Indices, length: int) -> Doubles:
        """Return minus the logarithm of the bound on each measure's sum of this many units."""
        found: Doubles = (np.outer(totals, _TILTS) - length * self._cumulants).max(axis=1)
        return found


def _measures(rows: Floats) -> Iterator[Floats]:
    """Yield the measures a few at a time, as [measure, row].

    They see a change of a column's place or spread, a value that sticks, a change of correlation,
    and a move that is spread thinly over many columns.
    """
    size, width = rows.shape
    columns = np.ascontiguousarray(rows.T)
    columns = columns - columns.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
    count = max(_CELLS_AT_ONCE // size, 1)
    for first in range(0, width, count):
        some = columns[first : first + count]
        yield from (some, abs(some), _of_pairs(some[:, 1::2] == some[:, :-1:2], size))
    if width > 1:
        yield np.einsum("ij,ij->j", columns, columns)[None]
        yield _of_pairs(np.einsum("ij,ij->j", columns[:, 1::2], columns[:, :-1:2])[None], size)
    if width <= _MOST_PAIRED:
        spreads = columns.std(axis=1)
        for i, j in combinations(range(width), 2):
            most = _MOST_PRODUCT * spreads[i] * spreads[j]
            yield (columns[i] * columns[j]).clip(-most, most)[None]


def _of_pairs(values: Floats, size: int) -> Floats:
    """Return the measures of every second row with the row before it. The other rows get 0.

    No row is in two pairs, so the pairs are as exchangeable as the rows, and the bound holds.
    """
    measures = np.zeros((len(values), size), np.float32)
    measures[:, 1::2] = values
    return measures


def _rounded(values: Floats) -> Indices:
    """Return each measure in whole levels between its least and its greatest value."""
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    scale = (_LEVELS - 1) / np.where(high > low, high - low, 1)
    return ((values - low) * scale + 0.5).astype(np.uint8)


def _step(length: int) -> int:
    """Return how far apart the windows of this length start, which is a power of two."""
    return 1 << max((length // _STEPS_IN_WINDOW).bit_length() - 1, 0)


def _lengths(longest: int) -> Iterator[int]:
    """Yield each length up to 8, and then those that are 4 or 6 times a power of two."""
    length = 1
    while length <= longest:
        yield length
        length += 1 if length < 8 else 2 * _step(length)


def _chance(surprise: float) -> float:
    return max(math.exp(-max(surprise, 0)), float(np.finfo(float).tiny))


def _telling(levels: Indices, inside: slice) -> Doubles:
    """Return the measures that set some rows apart from the others, each standardised."""
    usual, spread = levels.mean(axis=1), np.maximum(levels.std(axis=1), 0.5)
    gaps = abs(levels[:, inside].mean(axis=1) - usual) / spread
    chosen = gaps >= min(_NOTABLE / math.sqrt(inside.stop - inside.start), 0.75 * gaps.max())
    standardised: Doubles = (levels[chosen] - usual[chosen, None]) / spread[chosen, None]
    return standardised


def _gains(sums: Doubles, firsts: Indices, lasts: Indices) -> Doubles:
    """Return how much better a level of its own fits each window [first, last).

    `sums` are the running sums of standardised measures, as [measure, row]. The fit is a normal
    likelihood, so the measures that are left with the least noise count most.
    """
    size = sums.shape[1] - 1
    inside = lasts - firsts
    explained = (sums[:, lasts] - sums[:, firsts]) ** 2 / np.maximum(inside * (size - inside), 1)
    gains: Doubles = -np.log(1.001 - explained.clip(max=1)).sum(axis=0)
    return gains
