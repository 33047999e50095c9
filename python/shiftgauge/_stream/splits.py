"""The test for a change inside one stretch of a series, and the search for its exact row."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from shiftgauge import _core, _engine
from shiftgauge._base import progress
from shiftgauge._base.types import Doubles, Indices
from shiftgauge._engine import Factor, Sample, Segments
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Gaussian
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.sketch import landmarks
from shiftgauge._stats.sketch.pool import Pool

_KERNEL = Gaussian(scale=(0.7, 0.25))
_BINS = 1024  # The whole series is cut into at most this many.
_BINS_OF_RUNS = 128  # Dependent rows get longer bins, since neighbouring bins are dependent too.
_FEWEST_BINS = 128  # A stretch that holds fewer of those is cut afresh, into at most this many.
_FEWEST_LANDMARKS, _MOST_LANDMARKS = 256, 1024
_EXACT_ROWS_PER_LANDMARK = 16  # Up to here, exact sums cost about as much as their sketch.
_SHORTEST_WINDOW = 8  # bins
_GAPS_IN_RUN = 5  # One in this many of a run's rows is skipped between two bins.
_ZOOM_STEPS = 32  # Each zoom tries about this many places on either side.
_CONTEXT = 16  # It compares the rows within this many times its reach,
_LEAST_CONTEXT = 1024  # and at least these.


class _Bins(NamedTuple):
    """Holds consecutive bins of rows."""

    edges: Indices
    """The first row of each bin, and then the row after the last."""
    sums: Doubles
    """The centred kernel, summed over all the pairs of rows, as [bin, bin]."""


class Split(NamedTuple):
    """Holds the outcome of testing one stretch."""

    pvalue: float
    """The share of the orders of its bins that split as well as the true order."""
    tail: float
    """The same, but extrapolated if no other order does."""
    position: int
    """The edge of a bin near the clearest change."""


class Searcher:
    """Tests and splits the stretches [start, stop) of one series."""

    def __init__(
        self, rows: Sample, min_size: int, run_length: int, rng: np.random.Generator
    ) -> None:
        self._rows, self._min_size, self._run_length, self._rng = rows, min_size, run_length, rng
        self._formula = fitting.formula_for(_KERNEL, [rows])
        self._n_landmarks = min(max(4 * rows.width, _FEWEST_LANDMARKS), _MOST_LANDMARKS)
        self._whole = self._cut(0, rows.size, _BINS if run_length == 1 else _BINS_OF_RUNS)
        self._longest_bin = int(np.diff(self._whole.edges).max())

    def test(self, start: int, stop: int, n_resamples: int) -> Split:
        """Compare the best split of any window with those of random orders of the bins."""
        if stop - start < 2 * max(self._min_size, self._run_length):
            return Split(1.0, 1.0, start)
        bins = self._bins_within(start, stop)
        count = len(bins.sums)
        orders = np.tile(np.arange(count), (n_resamples + 1, 1))
        self._rng.permuted(orders[1:], axis=1, out=orders[1:])
        gains, places = self._best_splits(bins, _windows(count), orders)

        # No kernel value is above 1, so no gain has a term above the number of rows.
        tolerances = np.full(gains.shape[1], permutation.TIE * (stop - start))
        scores = permutation.standardised(gains.T, tolerances)
        highest = scores.max(axis=0)
        pvalue = permutation.pvalue(highest, permutation.TIE)
        if not places[0].any():
            return Split(1.0, 1.0, start)
        scale = np.where(places[0] > 0, scores[:, 0], -np.inf).argmax()
        unmatched = pvalue * len(highest) < 1.5
        tail = min(pvalue, _gumbel_tail(gains)) if unmatched else pvalue
        return Split(pvalue, tail, int(bins.edges[places[0, scale]]))

    def best_position(self, start: int, stop: int) -> int:
        """Return the row at which one split of the stretch lowers the kernel cost most."""
        near = self._best_edge(self._bins_within(start, stop))
        return self.refined(start, stop, (start + stop) // 2 if near is None else near)

    def refined(self, start: int, stop: int, near: int) -> int:
        """Return the best row to split at, within two bins of this one."""
        first, last = start + self._min_size, stop - self._min_size
        step = self._longest_bin
        while step > 1:
            reach, step = 2 * step, math.ceil(2 * step / _ZOOM_STEPS)
            tried = near + step * np.arange(-(reach // step), reach // step + 1)
            context = max(_CONTEXT * reach, _LEAST_CONTEXT, reach + self._min_size)
            ends = [max(start, near - context), min(stop, near + context)]
            edges = np.unique(np.concatenate([ends, tried.clip(first, last)]))
            near = self._best_edge(self._summed(edges)) or near
        return near

    def _best_edge(self, bins: _Bins) -> int | None:
        count = len(bins.sums)
        _, places = self._best_splits(bins, np.array([[0, count, 0]]), np.arange(count)[None])
        return int(bins.edges[places[0, 0]]) if places[0, 0] else None

    def _best_splits(
        self, bins: _Bins, windows: Indices, orders: Indices
    ) -> tuple[Doubles, Indices]:
        sizes = np.diff(bins.edges).astype(np.float64)
        return _core.best_splits(
            progress.runtime(), bins.sums, sizes, windows, self._min_size, orders
        )

    def _bins_within(self, start: int, stop: int) -> _Bins:
        """Return the whole series' bins inside a stretch, or finer ones if those are few."""
        edges, sums = self._whole
        first, last = np.searchsorted(edges, start), np.searchsorted(edges, stop, "right") - 1
        is_whole = stop - start == self._rows.size
        if last - first < _FEWEST_BINS and self._longest_bin > 1 and not is_whole:
            return self._cut(start, stop, _FEWEST_BINS)
        return _Bins(edges[first : last + 1], np.ascontiguousarray(sums[first:last, first:last]))

    def _cut(self, start: int, stop: int, most: int) -> _Bins:
        """Return a stretch as bins of at least a run, whose sizes differ by a row at most."""
        count = min(most, max((stop - start) // self._run_length, 1))
        sizes = np.diff(np.arange(count + 1) * (stop - start) // count)
        # With their sizes in a random order, the bins of an unchanged series are exchangeable.
        edges = np.cumsum([start, *self._rng.permutation(sizes)])
        return self._summed(edges, gap=min(self._run_length, sizes.min()) // _GAPS_IN_RUN)

    def _summed(self, edges: Indices, gap: int = 0) -> _Bins:
        """Return the bins with these edges, from one pass over their rows.

        The last `gap` rows of each bin, which resemble the next bin, are stood for by its others.
        """
        rows, sizes = self._rows.take(slice(int(edges[0]), int(edges[-1]))), np.diff(edges)
        if gap:
            is_kept = np.repeat(edges[1:], sizes) - np.arange(edges[0], edges[-1]) > gap
            rows = rows.take(np.flatnonzero(is_kept))
        bins = Segments(np.repeat(np.arange(len(sizes)), sizes - gap), len(sizes))
        if rows.size <= _EXACT_ROWS_PER_LANDMARK * self._n_landmarks:
            sums, diagonal = _engine.segment_sums([Factor(self._formula, [rows])], bins)
            sums = sums + np.diag(diagonal)
        else:
            drawn = Pool([rows]).draw(self._n_landmarks, self._rng)
            (features,) = landmarks.feature_sums([self._formula], [rows], bins, drawn)
            sums = _engine.inner_products(features, features)
        if gap:
            sums = sums * np.outer(sizes / (sizes - gap), sizes / (sizes - gap))
        # A constant in the kernel changes no gain, and would only add rounding.
        return _Bins(edges, sums - sums.sum() / int(sizes.sum()) ** 2 * np.outer(sizes, sizes))


def _windows(n_bins: int) -> Indices:
    """Return the whole, and windows of halving lengths that overlap by half, as [window, 3].

    Each is its start, its stop, and its number of halvings. Every change is alone in one of them.
    """
    windows = [np.array([[0, n_bins, 0]])]
    while n_bins >= _SHORTEST_WINDOW * 2 ** len(windows):
        scale = len(windows)
        marks = np.arange(2 ** (scale + 1) + 1) * n_bins // 2 ** (scale + 1)
        windows.append(np.column_stack([marks[:-2], marks[2:], np.full(len(marks) - 2, scale)]))
    return np.concatenate(windows)


def _gumbel_tail(gains: Doubles) -> float:
    """Return how rarely a random order would match the first, if its peaks follow Gumbel's law.

    `gains` are laid out as [order, scale].
    """
    usual, spread = gains[1:].mean(axis=0), gains[1:].std(axis=0)
    highest = ((gains - usual) / np.where(spread > 0, spread, np.inf)).max(axis=1)
    scale = highest[1:].std() * math.sqrt(6) / math.pi
    if not scale > 0:
        return 1.0
    excess = (highest[0] - highest[1:].mean()) / scale + np.euler_gamma
    return max(math.exp(-max(excess, 0)), float(np.finfo(float).tiny))
