"""The signals that take several columns: repeated rows, and how pairs of columns go together."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge._base.types import Doubles, Indices
from shiftgauge._drift import describe
from shiftgauge._drift.signals.signal import OF_ONE_COLUMN, Signal, angle
from shiftgauge._stats.inference import family
from shiftgauge._stats.inference.family import Resamples
from shiftgauge._tables.pairing import Pair

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # This odd number is 2^64 over the golden ratio.
MOSTLY_REPEATS = 0.5
"""Where more of the source's rows than this repeat, repeats say nothing."""
_LEAST_RISE = 2  # The share of repeats must rise by this many standard errors.

_MOST_TERMS = 128
_MOST_PRODUCTS = 384
_TERMS_OF_CATEGORIES = 3
_FEWEST_EXPECTED = 10  # A category is a term if the smaller sample should have this many of it.
_MOST_ROWS_IN_BIN = 512
_LEAST_VARIANCE = 0.25  # With less of the pool's variance, a term has itself changed too much.


def duplicates(pairs: Sequence[Pair], resamples: Resamples) -> list[Signal]:
    """Return the signal for target rows that repeat each other, unless the source's mostly do."""
    m, n = map(int, pairs[0].counts.sum(axis=1))
    hashes = row_hashes(pairs)
    usual_share, target_share = repeated_shares(hashes, m)
    if usual_share > MOSTLY_REPEATS:
        return []
    n_repeats = _repeats(hashes, resamples)
    if not n_repeats.any():
        return []
    evidence = resamples.of_counts(family.rare_deviance(n_repeats, n / (m + n)))
    rise = max(0.0, angle(usual_share, target_share))
    if rise < _LEAST_RISE / n**0.5:  # Tables that differ share few rows, however few each repeats.
        evidence[0] = 0
    signal = Signal(
        kind="duplicates",
        column=None,
        evidence=evidence,
        departures={"repeats": rise},
        words=lambda: describe.duplicates(usual_share, target_share),
    )
    return [signal]


def _repeats(hashes: Indices, resamples: Resamples) -> Doubles:
    """Return about how many of each resample's target rows repeat another.

    If the target has t of k equal rows, they count t (t - 1) / k, which is k - 1 if it has them
    all. That is a quadratic form in the bins, so it costs the same for any number of such sets.
    """
    from scipy.sparse import csr_array

    rows = np.flatnonzero(resamples.may_be_target)
    rows = rows[np.argsort(hashes[rows])]
    starts = np.flatnonzero(np.append(True, hashes[rows[1:]] != hashes[rows[:-1]]))
    sizes = np.diff(starts, append=len(rows))
    bins = resamples.bins[rows[np.repeat(sizes > 1, sizes)]]
    sizes = sizes[sizes > 1]
    if not len(sizes):
        return np.zeros_like(resamples.target_size)
    sets, weights = np.repeat(np.arange(len(sizes)), sizes), np.repeat(1 / sizes, sizes)
    shape = len(sizes), resamples.n_bins
    counts, weighted = (csr_array((w, (sets, bins)), shape) for w in (np.ones(len(bins)), weights))
    pairs = (counts.T @ weighted).toarray() - np.diag(np.bincount(bins, weights, shape[1]))
    return np.round(resamples.within_target(pairs), 6)  # Equal counts must tie.


def row_hashes(pairs: Sequence[Pair]) -> Indices:
    """Return a 64-bit number for each row, which only equal rows are likely to share."""
    hashes = np.zeros(len(pairs[0].codes), np.uint64)
    for pair in pairs:
        parts = [pair.codes]
        if pair.kind == "embedding":
            parts = list(pair.vectors[:, :: 1 + pair.vectors.shape[1] // 64].view(np.uint32).T)
        for part in parts:
            hashes += part.astype(np.uint64)
            hashes *= _MIXER
            hashes ^= hashes >> np.uint64(32)
    return hashes.view(np.int64)


def repeated_shares(hashes: Indices, m: int) -> tuple[float, float]:
    """Return the share of rows that repeat another, among the source's m and among the rest.

    Repeats grow with the rows, so no more of the source's are taken than the target has.
    """
    return _repeated_share(hashes[: min(m, len(hashes) - m)]), _repeated_share(hashes[m:])


def _repeated_share(hashes: Indices) -> float:
    rising = np.sort(hashes)
    return np.count_nonzero(rising[1:] == rising[:-1]) / len(hashes)


class Term(NamedTuple):
    """Holds a number that a column gives each row: its rank, or whether it is one category."""

    place: int
    """The column's place among the pairs."""
    code: int | None
    """The category, or None for ranks."""

    def values(self, pair: Pair, rows: Indices) -> Doubles:
        if self.code is not None:
            return np.asarray(pair.codes[rows] == self.code, np.float64)
        counts = pair.counts[:, 1:].sum(axis=0)
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        return np.append(0.5, ranks)[pair.codes[rows]]  # A missing number takes the middle rank.


def terms_of(pairs: Sequence[Pair]) -> list[Term]:
    """Return the terms that vary. Each column has its first before any has a second."""
    rounds: list[list[Term]] = [[] for _ in range(_TERMS_OF_CATEGORIES)]
    for place, pair in enumerate(pairs):
        if pair.kind == "numeric" and len(pair.levels) > 1:
            rounds[0].append(Term(place, None))
        elif pair.kind == "categorical":
            counts, size = pair.counts[:, 1:].sum(axis=0), len(pair.codes)
            expected = np.minimum(counts, size - counts) * pair.counts.sum(axis=1).min() / size
            commonest = np.argsort(-counts, kind="stable")[:-1]  # The others imply the last.
            for terms, level in zip(rounds, commonest, strict=False):
                if expected[level] >= _FEWEST_EXPECTED:
                    terms.append(Term(place, int(level) + 1))
    return sorted([term for terms in rounds for term in terms][:_MOST_TERMS], key=lambda t: t.place)


def _moments(
    terms: Sequence[Term], pairs: Sequence[Pair], resamples: Resamples, rng: np.random.Generator
) -> Doubles:
    """Return the sums of the products of 1 and the terms, as [1 + term, 1 + term, bin]."""
    shuffled = rng.permutation(len(resamples.bins))
    by_bin = shuffled[np.argsort(resamples.bins[shuffled], kind="stable")]
    ends = np.cumsum(np.bincount(resamples.bins, minlength=resamples.n_bins))
    members = [rows[:_MOST_ROWS_IN_BIN] for rows in np.split(by_bin, ends[:-1])]
    rows = np.concatenate(members)
    values = np.ones((1 + len(terms), len(rows)))
    for own, term in zip(values[1:], terms, strict=True):
        # Whole numbers have exact sums, in whatever order a library adds them.
        own[:] = np.rint(1024 * term.values(pairs[term.place], rows))
    parts = np.split(values, np.cumsum([len(rows) for rows in members[:-1]]), axis=1)
    return np.stack([part @ part.T for part in parts], axis=-1)


def _by_side(by_bin: Doubles, resamples: Resamples) -> tuple[Doubles, Doubles]:
    """Return the sums over each resample's source, and over its target."""
    in_target = resamples.in_target(by_bin)
    return by_bin.sum(axis=1, keepdims=True) - in_target, in_target


class _Side(NamedTuple):
    """Holds the terms' moments in each resample's source or target, as [term, resample]."""

    size: Doubles
    mean: Doubles
    scale: Doubles
    """One over the standard deviation, or NaN where a term has stopped varying."""

    @classmethod
    def of(cls, sums: Doubles, pooled: Doubles) -> _Side:
        """Take the sums of 1, of the terms and of their squares, and the variances in the pool."""
        size = np.maximum(sums[0], 1)
        mean, square = np.split(sums[1:] / size, 2)
        variance = square - mean**2
        variance[variance <= _LEAST_VARIANCE * pooled[:, None]] = np.nan
        return cls(size, mean, 1 / np.sqrt(variance))

    def correlations(self, products: Doubles, first: Indices, second: Indices) -> Doubles:
        """Turn the sums of these terms' products into their correlations, in place."""
        products /= self.size
        # The products come in the order of their first terms, and a few at a time stay in cache.
        starts = np.flatnonzero(np.diff(first, prepend=-1))
        for start, stop in itertools.pairwise([*starts, len(first)]):
            own, term, others = products[start:stop], first[start], second[start:stop]
            own -= self.mean[term] * self.mean[others]
            own *= self.scale[term]
            own *= self.scale[others]
        return products


def dependences(
    pairs: Sequence[Pair], resamples: Resamples, rng: np.random.Generator
) -> list[Signal]:
    """Return a signal for each pair of columns: the largest change in their terms' correlations."""
    terms = terms_of(pairs)
    places = np.array([term.place for term in terms])
    first, second = np.nonzero(places[:, None] < places)
    if not len(first):
        return []
    moments = _moments(terms, pairs, resamples, rng)
    sizes, sums, products = moments[0, 0], moments[0, 1:], moments[1:, 1:]
    squares = products.diagonal().T
    mean = sums.sum(axis=1, keepdims=True) / sizes.sum()
    variance = squares.sum(axis=1) / sizes.sum() - mean[:, 0] ** 2
    products = products[first, second]
    if len(first) > _MOST_PRODUCTS:
        # A changed pair sets the samples' bins apart, which shows without a look at their labels.
        centred = products - mean[first] * sums[second] - mean[second] * sums[first]
        centred -= centred.sum(axis=1, keepdims=True) * sizes / sizes.sum()
        scatter = (centred**2 / np.maximum(sizes, 1)).sum(axis=1)
        scatter /= np.maximum(variance[first] * variance[second], 1)
        kept = np.sort(np.argsort(-scatter, kind="stable")[:_MOST_PRODUCTS])
        first, second, products = first[kept], second[kept], products[kept]

    source, target = (
        _Side.of(own, variance) for own in _by_side(np.vstack([sizes, sums, squares]), resamples)
    )
    source_products, target_products = _by_side(products, resamples)
    before = source.correlations(source_products, first, second)
    after = target.correlations(target_products, first, second)
    old, new = before[:, 0].tolist(), after[:, 0].tolist()
    changes = np.square(np.subtract(after, before, out=after), out=after)
    changes[~(changes > 1e-12)] = 0  # This clears NaN, and the rounding in a fixed correlation.
    observed = changes[:, 0].tolist()

    # Each pair of columns is judged by its largest change, in units of what is usual for each.
    changes /= np.maximum(changes.mean(axis=1, keepdims=True), 1e-12)
    members: dict[tuple[int, int], list[int]] = {}
    for product, columns in enumerate(zip(places[first], places[second], strict=True)):
        members.setdefault(columns, []).append(product)
    evidence = resamples.of_gaps(np.array([changes[own].max(axis=0) for own in members.values()]))
    signals = []
    for ((a, b), own), of_pair in zip(members.items(), evidence, strict=True):
        best = max(own, key=changes[:, 0].__getitem__)
        codes = terms[first[best]].code, terms[second[best]].code
        words = functools.partial(
            describe.dependence, (pairs[a], pairs[b]), codes, old[best], new[best]
        )
        signals.append(
            Signal(
                kind="dependence",
                column=(pairs[a].name, pairs[b].name),
                evidence=of_pair,
                departures={"correlation": max(observed[product] for product in own) ** 0.5},
                words=words,
                echo_of=OF_ONE_COLUMN,
            )
        )
    return signals
