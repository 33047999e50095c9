"""The signals of one column: its distribution, and the faults that a gap is nearly blind to."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from shiftgauge._base.types import Doubles, Indices
from shiftgauge._drift import describe
from shiftgauge._drift.signals import gaps, places
from shiftgauge._drift.signals.signal import Signal, angle
from shiftgauge._stats.inference import family
from shiftgauge._stats.inference.family import Resamples
from shiftgauge._tables import encoding
from shiftgauge._tables.pairing import Pair

_NUMBER_CELLS = 64  # The largest gap is sought at this many quantiles of the pool.
_CATEGORY_CELLS = 4096  # Further categories share cells, where opposite moves cancel.
_MOST_NEW_VALUES = 512
_MOST_PILES = 16
_FEWEST_IN_PILE = 4
_PILE_RISE = 3  # A pile is a value whose share has grown this many times.
_PILE_HEIGHT = 2  # It also has this many times the target rows of the values beside it.
_REMOTE = 10  # A number is remote at this many times the distance from the median to the end.
_MANY_ROWS = 0.1  # A pile or an overflow of this share of the target is always worth naming.
FEW_NUMBERS = 10
"""So few different numbers may be codes, where any change looks like a pile."""


def of_column(pair: Pair, resamples: Resamples, rng: np.random.Generator) -> list[Signal]:
    """Return all the signals that this column's values allow."""
    column = _Column(pair, resamples)
    distribution = column.distribution()
    if pair.kind == "embedding" and (found := places.Places.of(pair, resamples, rng)):
        distribution = _with_places(distribution, found)
    signals = [column.missing(), distribution]
    if pair.counts[:, 1:].any(axis=1).all():
        if pair.kind == "numeric":
            are_codes = len(pair.levels) <= FEW_NUMBERS
            one_value = column.new_values() if are_codes else column.pile()
            signals += [column.constant(), column.outside(), one_value]
        elif pair.kind == "categorical":
            signals += [column.constant(), column.new_values()]
    return [signal for signal in signals if signal is not None]


def _with_places(signal: Signal, found: places.Places) -> Signal:
    """Return an embedding's signal, which then also watches for regions."""
    return dataclasses.replace(
        signal,
        evidence=np.maximum(signal.evidence, found.evidence),
        departures=signal.departures | {places.MEASURE: found.departure},
        words=lambda: describe.with_regions(signal.words(), [own.side for own in found.outlines()]),
        places=found,
    )


class _Column:
    """Computes the signals of one pair. Only `missing` and `distribution` look at missing cells."""

    def __init__(self, pair: Pair, resamples: Resamples) -> None:
        self.pair, self.resamples = pair, resamples
        self.pooled = pair.counts.sum(axis=0)
        """The pool's rows with each code."""
        self.n_present = int(self.pooled[1:].sum())
        self.target_missing = np.zeros_like(resamples.target_size)
        if self.pooled[0]:
            (self.target_missing,) = resamples.in_target(self._by_bin(np.array([0])))
        self.target_present = resamples.target_size - self.target_missing
        self.source_present = self.n_present - self.target_present
        self.target_share = max(pair.counts[1, 1:].sum(), 1) / (self.n_present + 1)
        self.movable = np.bincount(pair.codes[resamples.may_be_target], minlength=len(self.pooled))
        """The rows with each code that some resample puts in the target."""
        self.movable[0] = 0

    def _signal(
        self,
        kind: str,
        evidence: Doubles,
        words: Callable[[], describe.Told],
        echo_of: tuple[str, ...] = (),
        **departures: float,
    ) -> Signal:
        return Signal(
            kind=kind,
            column=self.pair.name,
            evidence=evidence,
            departures=departures,
            words=words,
            echo_of=echo_of,
        )

    @functools.cached_property
    def _gap(self) -> float:
        return gaps.net(self.pair.kind, self.pair.counts[:, 1:])

    def _is_side_effect(self, target_rows: int) -> bool:
        """Return whether so many rows are few, and account for little of the column's gap."""
        return bool(target_rows / self.pair.counts[1, 1:].sum() < min(self._gap / 2, _MANY_ROWS))

    def _by_bin(self, codes: Indices) -> Doubles:
        """Return how many rows hold each of these codes, as [code, bin]."""
        place = np.full(len(self.pooled), -1, np.int16)
        place[codes] = np.arange(len(codes))
        places = place.take(self.pair.codes)
        rows = np.flatnonzero(places >= 0)
        return self.resamples.by_bin(places[rows], len(codes), rows)

    def _rise(self, source_rows: float, target_rows: float) -> float:
        """Return the rise in the share of some rows, among those that are not missing."""
        m, n = self.pair.counts[:, 1:].sum(axis=1)
        return max(0.0, angle(source_rows / m, target_rows / n))

    def _excess(self, inside: Doubles, total: int) -> Doubles:
        """Return the evidence that the target has more than its share of the missing or present."""
        deviance = family.excess_deviance(
            inside, self.resamples.target_size, np.array(float(total)), len(self.pair.codes)
        )
        return self.resamples.of_counts(deviance)

    def _missing_rise(self) -> float:
        return angle(*self.pair.counts[:, 0] / self.pair.counts.sum(axis=1))

    def missing(self) -> Signal | None:
        """Return the signal for more empty cells."""
        if not self.pooled[0]:
            return None
        return self._signal(
            "missing",
            self._excess(self.target_missing, self.pooled[0]),
            lambda: describe.more_missing(self.pair),
            missing=max(0.0, self._missing_rise()),
        )

    def distribution(self) -> Signal:
        """Return the signal for any change in the values, or for fewer empty cells."""
        if self.pair.kind == "embedding":
            evidence, gap = self._of_vectors()
        else:
            squared_gaps = self._ks() if self.pair.kind == "numeric" else self._chi_square()
            evidence, gap = self.resamples.of_gaps(squared_gaps), self._gap
        filled = np.zeros_like(evidence)
        if self.pooled[0]:
            filled = self._excess(self.target_present, self.n_present)
        words = describe.fewer_missing if filled[0] > evidence[0] else describe.shifted
        return self._signal(
            "column",
            np.maximum(evidence, filled),
            lambda: words(self.pair),
            gap=2 * gap,
            filled=max(0.0, -self._missing_rise()),
        )

    def _weighed(self, by_bin: Doubles) -> Doubles:
        """Return the squared gaps between the samples' means of these sums, over their variance."""
        total = by_bin.sum(axis=1, keepdims=True)
        gap = self.resamples.in_target(by_bin)
        gap *= self.n_present
        gap -= total * self.target_present
        gap *= gap
        gap /= np.maximum(self.target_present * self.source_present, 1)
        return gap

    def _in_cells(self, cell_of_level: Indices) -> Doubles:
        """Return how many rows that are not missing lie in each cell, as [cell, bin]."""
        cells = np.append(0, cell_of_level + 1).astype(np.int16)
        return self.resamples.by_bin(cells.take(self.pair.codes), int(cells.max()) + 1)[1:]

    def _ks(self) -> Doubles:
        """Return the square of Kolmogorov and Smirnov's statistic, on a grid of quantiles."""
        counts = self.pooled[1:]
        if len(counts) <= _NUMBER_CELLS:
            cells = np.arange(len(counts))
        else:  # A level's middle row places it, so that a heavy one ends a cell and starts another.
            cells = (2 * np.cumsum(counts) - counts) * _NUMBER_CELLS // (2 * self.n_present)
        largest: Doubles = self._weighed(np.cumsum(self._in_cells(cells), axis=0)).max(axis=0)
        return largest

    def _chi_square(self) -> Doubles:
        """Return Pearson's statistic. Categories too rare to expect on both sides count as one."""
        counts = self.pooled[1:]
        smaller = self.pair.counts.sum(axis=1).min()
        common = counts * smaller >= len(self.pair.codes)
        cells = np.where(common, 1 + (np.cumsum(common) - 1) % _CATEGORY_CELLS, 0)
        by_bin = self._in_cells(cells)
        totals = np.maximum(by_bin.sum(axis=1, keepdims=True), 1)
        statistics: Doubles = (self._weighed(by_bin) / totals).sum(axis=0)
        return statistics

    def _of_vectors(self) -> tuple[Doubles, float]:
        """Return the evidence that an embedding's mean or spread has moved, and how far."""
        from scipy.sparse import csr_array

        present = np.flatnonzero(self.pair.codes)
        shape = self.resamples.n_bins, len(self.pair.codes)
        members = csr_array((np.ones(len(present)), (self.resamples.bins[present], present)), shape)
        vectors = encoding.encoded([self.pair])
        squares = np.einsum("ij,ij->i", vectors, vectors)
        of_mean = self._weighed((members @ vectors).T).sum(axis=0)
        (of_spread,) = self._weighed((members @ squares)[None])
        evidence = self.resamples.of_gaps(np.array([of_mean, of_spread])).max(axis=0)
        return evidence, gaps.of_pair(self.pair).net

    def constant(self) -> Signal | None:
        """Return the signal for a target that holds one value, where the pool holds several."""
        code = int(self.movable.argmax())
        if self.pooled[code] == self.n_present:
            return None
        # Only a value that could fill the target is worth counting.
        candidates = np.flatnonzero(self.movable >= max(2, self.target_present.min()))
        if not len(candidates):
            return None
        candidates = candidates[np.argsort(-self.movable[candidates], kind="stable")[:_MOST_PILES]]
        fills = self.resamples.in_target(self._by_bin(candidates)) == self.target_present
        surprise = -np.log(self.pooled[candidates, None] / self.n_present) * self.target_present
        code = int(self.pair.counts[1, 1:].argmax()) + 1
        return self._signal(
            "constant",
            self.resamples.of_counts((fills * surprise).max(axis=0)),
            lambda: describe.constant(self.pair, code),
            constant=self._rise(*self.pair.counts[:, code]) if fills[:, 0].any() else 0.0,
        )

    def new_values(self) -> Signal:
        """Return the signal for target rows in categories that the source lacks."""
        candidates = np.flatnonzero((self.movable == self.pooled) & (self.movable > 0))
        commonest = np.argsort(-self.pooled[candidates], kind="stable")[:_MOST_NEW_VALUES]
        candidates = candidates[commonest]
        n_new = np.zeros_like(self.target_present)
        if len(candidates):
            totals = self.pooled[candidates, None]
            is_new = self.resamples.in_target(self._by_bin(candidates)) == totals
            n_new = (is_new * totals).sum(axis=0).astype(np.float64)
        source, target = self.pair.counts[:, 1:]
        # By Good and Turing's rule, new values are as common as those that the source has once.
        expected = np.count_nonzero(source == 1)
        return self._signal(
            "new-value",
            self.resamples.of_counts(family.rare_deviance(n_new, self.target_share)),
            lambda: describe.new_values(self.pair),
            new=self._rise(int(expected), target[source == 0].sum()),
        )

    def _source_ends(self) -> tuple[Indices, Indices]:
        """Return the lowest and the highest code in each resample's source."""
        codes, n_codes = self.pair.codes, len(self.pooled)
        depths = self.resamples.highest_in_source((n_codes - codes) * (codes > 0))
        return n_codes - depths, self.resamples.highest_in_source(codes)

    def outside(self) -> Signal:
        """Return the signal for target values below the source's least, or above its greatest."""
        lowest, highest = self._source_ends()
        up_to = np.cumsum(self.pooled) - self.pooled[0]
        n_outside = np.minimum(up_to[lowest - 1] + self.n_present - up_to[highest], self.n_present)

        # A drifting column leaves its range by a little. A sentinel or a new unit leaves it far.
        levels, (source, target) = self.pair.levels, self.pair.counts[:, 1:]
        rising = np.cumsum(source)
        median = float(levels[np.searchsorted(rising, rising[-1] / 2)])
        low, high = float(levels[lowest[0] - 1]), float(levels[highest[0] - 1])

        def beyond(times: float) -> int:
            least, most = (np.float64(end + (times - 1) * (end - median)) for end in (low, high))
            return int(target[(levels < least) | (levels > most)].sum())

        n_far = beyond(2)
        is_drift = 2 * n_far < n_outside[0] and self._is_side_effect(n_outside[0])
        return self._signal(
            "range",
            self.resamples.of_counts(-n_outside * np.log(self.target_share)),
            lambda: describe.outside(self.pair, lowest[0], highest[0]),
            ("column",) if is_drift else (),
            below=self._rise(0, target[: lowest[0] - 1].sum()),
            above=self._rise(0, target[highest[0] :].sum()),
            far=self._rise(0, n_far),
            remote=self._rise(0, beyond(_REMOTE)),
        )

    def pile(self) -> Signal | None:
        """Return the signal for target rows that are piled on one value, as a default does."""
        candidates = np.flatnonzero(self.movable >= _FEWEST_IN_PILE)
        if not len(candidates):
            return None
        # The likeliest piles are the values that stand highest above their neighbours.
        beside = np.append(self.movable, 0)
        heights = np.sqrt(self.movable[candidates])
        heights -= np.sqrt((beside[candidates - 1] + beside[candidates + 1]) / 2) / 2
        candidates = candidates[np.argsort(-heights, kind="stable")[:_MOST_PILES]]

        inside = self.resamples.in_target(self._by_bin(candidates))
        totals = self.pooled[candidates].astype(np.float64)
        outside = totals[:, None] - inside
        piled = inside * self.source_present >= _PILE_RISE * outside * self.target_present
        value, resample = np.nonzero(piled)
        deviances = np.zeros_like(inside)
        deviances[piled] = family.excess_deviance(
            inside[piled], self.target_present[resample], totals[value], self.n_present
        )
        # Values that rose together are a shift. Lowering only the observed split keeps the level.
        target = np.concatenate([[0], self.pair.counts[1, 1:], [0]])
        neighbours = np.maximum(target[candidates - 1], target[candidates + 1])
        deviances[target[candidates] < _PILE_HEIGHT * neighbours, 0] = 0
        code = int(candidates[deviances[:, 0].argmax()])
        echo_of = ["constant"]
        source = self.pair.counts[0]
        if not (source[1 : code + 1].any() and source[code:].any()):
            echo_of.append("range")
        if self._is_side_effect(target[code]):
            echo_of.append("column")
        return self._signal(
            "range",
            self.resamples.of_counts(deviances.max(axis=0)),
            lambda: describe.pile(self.pair, code),
            tuple(echo_of),
            pile=self._rise(*self.pair.counts[:, code]) if deviances[:, 0].any() else 0.0,
        )
