"""The few figures of a batch from which its faults can be told."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base.types import Doubles, Flags, Indices
from shiftgauge._drift.signals.of_columns import FEW_NUMBERS
from shiftgauge._drift.signals.of_rows import MOSTLY_REPEATS, repeated_shares, row_hashes, terms_of
from shiftgauge._drift.signals.signal import angle
from shiftgauge._tables.pairing import Pair

_MOST_ROWS = 2048
_WEAKEST = 0.3  # A weaker link than this cannot be grossly broken.
_MOSTLY_ONE_VALUE = 0.8  # Such a column shows no link, whether it has one or not.


class Mark(NamedTuple):
    """Names one share that is watched. Saved references hold these.

    The measures of a column are the shares of its cells that are "missing", that have "new" labels,
    and that lie "outside" the source's range. Four more are shares of one value: the source's
    "mode", a "sentinel" outside its range, a "filler" inside it that the source lacks, and a "pile"
    on any value but the mode. A segment has "missing", "new", "outside" and "stuck" on one value.
    Whole rows, whose column is None, are "empty" or "repeats". A record also lists as "unlinked"
    how far a column's `Link` has weakened.
    """

    measure: str
    column: Hashable
    segment: tuple[Hashable, Any] | None = None


class Share(NamedTuple):
    """Holds how many of the batch's rows have a mark, and what share of the source's do."""

    mark: Mark
    rows: int
    size: int
    usual: float
    source_size: int
    code: int = 0
    """The value that the rows hold, if they hold one."""
    elsewhere: float = 0.0
    """For a segment, the share among the batch's other rows."""
    segment_code: int = 0


class Overflow(NamedTuple):
    """Holds a column's numbers that lie outside the source's range."""

    column: Hashable
    low: float
    high: float
    values: Doubles
    counts: Indices
    size: int
    source_size: int
    variety: float
    """The batch's number of different values, over the source's."""


class Link(NamedTuple):
    """Holds a column's rank correlation with the one that it goes with best in the source."""

    column: Hashable
    partner: Hashable
    before: float
    after: float
    strongest: float
    """The size of its largest correlation with any column in the batch."""
    size: int
    source_size: int


Fault = Share | Overflow | Link


class Survey(NamedTuple):
    """Holds all that is needed to judge a batch against any record. It holds no rows."""

    shares: list[Share]
    overflows: list[Overflow]
    links: list[Link]
    n_columns: int
    n_segments: int
    units_per_row: tuple[float, float]
    """Under groups or runs, how much of an independent unit a row of each table counts for."""


def of_rows(pairs: Sequence[Pair]) -> Iterator[Share]:
    """Yield the shares of whole rows that are empty, and that repeat another."""
    m, n = map(int, pairs[0].counts.sum(axis=1))
    if len(pairs) > 1 and all(pair.counts[1, 0] for pair in pairs):
        is_empty = np.ones(m + n, bool)
        for pair in pairs:
            is_empty &= pair.codes == 0
        yield Share(Mark("empty", None), int(is_empty[m:].sum()), n, is_empty[:m].mean(), m)
    usual, share = repeated_shares(row_hashes(pairs), m)
    # Repeats grow with the rows, and a source that is smaller than the batch understates them.
    usual = usual if n <= m else (usual + 2 / m) * n / m
    if usual < min(share, MOSTLY_REPEATS):
        yield Share(Mark("repeats", None), round(share * n), n, usual, m)


def of_column(pair: Pair) -> Iterator[Share]:
    """Yield a column's shares. All but that of the missing cells are among the other cells."""
    m, n = map(int, pair.counts.sum(axis=1))
    yield Share(Mark("missing", pair.name), int(pair.counts[1, 0]), n, pair.counts[0, 0] / m, m)
    if not has_values(pair):
        return
    source, target = pair.counts[:, 1:]
    m, n = int(source.sum()), int(target.sum())

    def share(measure: str, rows: Any, usual: Any, place: Any = -1) -> Share:
        return Share(Mark(measure, pair.name), int(rows), n, float(usual / m), m, int(place) + 1)

    if holds_labels(pair):
        # By Good and Turing's rule, new values are as common as those that the source has once.
        yield share("new", target[source == 0].sum(), np.count_nonzero(source == 1))
    if pair.kind == "numeric" and (outside := target * is_outside(pair)).any():
        yield share("outside", outside.sum(), 0)
        yield share("sentinel", outside.max() - 1, 0, outside.argmax())
    if not holds_labels(pair) and (unseen := target * (source == 0) * ~is_outside(pair)).any():
        yield share("filler", unseen.max() - 1, 0, unseen.argmax())
    mode = source.argmax()
    yield share("mode", target[mode], source[mode], mode)
    others = np.flatnonzero(target > 1)
    if len(others := others[others != mode]):
        rises = np.arcsin(np.sqrt(target[others] / n)) - np.arcsin(np.sqrt(source[others] / m))
        place = others[rises.argmax()]
        yield share("pile", target[place], source[place], place)


def as_numbers(pair: Pair) -> Pair:
    """Return an embedding as its vectors' lengths, to three digits, and any other pair as it is."""
    if pair.kind != "embedding":
        return pair
    vectors, is_present = pair.vectors, pair.codes > 0
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))[is_present]
    fractions, exponents = np.frexp(lengths)
    levels, places = np.unique(
        np.ldexp(np.rint(256 * fractions) / 256, exponents), return_inverse=True
    )
    codes = np.zeros(len(is_present), np.int64)
    codes[is_present] = 1 + places
    sides = np.split(codes, [pair.counts[0].sum()])
    counts = np.array([np.bincount(own, minlength=len(levels) + 1) for own in sides])
    return Pair(pair.name, "numeric", levels, [], codes, counts)


def overflow(pair: Pair) -> Overflow | None:
    """Return the numbers of the batch that are outside the source's range, if there are any."""
    pair = as_numbers(pair)
    if pair.kind != "numeric" or not has_values(pair):
        return None
    source, target = pair.counts[:, 1:]
    outside = is_outside(pair)
    known = pair.levels[source > 0].astype(np.float64)
    if not outside.any() or not len(known := known[np.isfinite(known)]):
        return None
    return Overflow(
        column=pair.name,
        low=float(known[0]),
        high=float(known[-1]),
        values=pair.levels[outside].astype(np.float64),
        counts=target[outside],
        size=int(target.sum()),
        source_size=int(source.sum()),
        variety=np.count_nonzero(target) / len(known),
    )


def has_values(pair: Pair) -> bool:
    """Return whether both tables have numbers or labels in this column."""
    return pair.kind != "embedding" and bool(pair.counts[:, 1:].any(axis=1).all())


def holds_labels(pair: Pair) -> bool:
    """Return whether the values are categories, or so few numbers that they may be codes."""
    return pair.kind == "categorical" or len(pair.levels) <= FEW_NUMBERS


def is_outside(pair: Pair) -> Flags:
    """Return whether each level is below the source's least, or above its greatest."""
    known = np.flatnonzero(pair.counts[0, 1:])
    outside = np.ones(len(pair.levels), bool)
    outside[known[0] : known[-1] + 1] = False
    return outside


def rise(share: Share) -> float:
    """Return how far the share is above the source's, as an `angle`."""
    return angle(share.usual, share.rows / share.size)


def links_of(pairs: Sequence[Pair]) -> list[Link]:
    """Return a link for each numeric column that has one in the source, and varies in the batch."""
    terms = [term for term in terms_of(pairs) if term.code is None]
    if len(terms) < 2:
        return []
    m, n = map(int, pairs[0].counts.sum(axis=1))
    columns = [pairs[term.place] for term in terms]
    rows = _spaced(m), m + _spaced(n)
    before, after = (
        _correlations(np.array([term.values(pairs[term.place], own) for term in terms]))
        for own in rows
    )
    varies = [pair.counts[1].max() <= _MOSTLY_ONE_VALUE * n for pair in columns]
    links = []
    for i, partner in enumerate(abs(before).argmax(axis=1)):
        if abs(before[i, partner]) >= _WEAKEST and varies[i] and varies[partner]:
            links.append(
                Link(
                    column=columns[i].name,
                    partner=columns[partner].name,
                    before=float(before[i, partner]),
                    after=float(after[i, partner]),
                    strongest=float(abs(after[i]).max()),
                    size=len(rows[1]),
                    source_size=len(rows[0]),
                )
            )
    return links


def _spaced(size: int) -> Indices:
    count = min(size, _MOST_ROWS)
    return np.arange(count) * size // count


def _correlations(values: Doubles) -> Doubles:
    """Return the correlations of [column, row], with 0 for a column and itself or a constant."""
    whole = np.rint(1024 * values)  # Whole numbers have exact sums, in whatever order.
    sums = whole.sum(axis=1)
    covariances = whole.shape[1] * (whole @ whole.T) - np.outer(sums, sums)
    spreads = np.sqrt(np.maximum(covariances.diagonal(), 1))
    np.fill_diagonal(covariances, 0)
    return np.clip(covariances / np.outer(spreads, spreads), -1, 1)
