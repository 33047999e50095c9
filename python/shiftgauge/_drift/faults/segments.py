"""The shares of each column within segments: the rows of one category of another column.

One site's broken sensor is a small part of its column, and all of that site's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base.types import Flags, Indices
from shiftgauge._drift.faults import survey
from shiftgauge._drift.faults.survey import Mark, Share
from shiftgauge._tables.pairing import Pair

_MOST_SEGMENTS = 512
_MOST_CODES = 64  # A column with more different numbers than this holds no categories.
_FEWEST_SOURCE_ROWS = 10
_FEWEST_ROWS = 3
_MOST_ROWS = 128  # So many rows of a segment show a gross change as well as all would.
_LEAST_RISE = 0.1  # A smaller rise in a share is neither a fault nor a precedent for one.


class _Segment(NamedTuple):
    name: tuple[Any, Any]
    code: int
    size: int
    """How many rows of the batch it has."""


class Segments:
    """Holds evenly spaced rows of each segment, from the source and from the batch."""

    def __init__(self, columns: Sequence[Pair]) -> None:
        self._segments: list[_Segment] = []
        source, target = [], []
        for pair, codes in _chosen(columns):
            m = int(pair.counts[0].sum())
            source.append(_rows(pair.codes[:m], pair.counts[0], codes, 0))
            target.append(_rows(pair.codes[m:], pair.counts[1], codes, m))
            self._segments += [
                _Segment((pair.name, pair.cell(row)), int(code), int(pair.counts[1, code]))
                for code, row in zip(codes, source[-1][:, 0], strict=True)
            ]
        if self._segments:
            self._source, self._target = np.vstack(source), np.vstack(target)

    def __len__(self) -> int:
        return len(self._segments)

    def shares(self, pair: Pair) -> Iterator[Share]:
        """Yield the column's shares in the segments where they are above the source's."""
        if not self._segments:
            return
        source, target = (
            np.where(rows < 0, -1, pair.codes[rows]) for rows in (self._source, self._target)
        )

        def of_values(measure: str, flags: Flags, first: int = 1) -> Iterator[Share]:
            """Yield the shares of the flagged codes, among the codes from `first` on."""
            if not (total := pair.counts[1, flags].sum()):
                return
            x, y = ((flags[codes] & (codes >= 0)).sum(axis=1) for codes in (source, target))
            totals = np.full(len(self), total)
            yield from self._risen(measure, pair, (source, target), first, (x, y), totals, 0 * y)

        yield from of_values("missing", np.arange(len(pair.levels) + 1) == 0, first=0)
        if not survey.has_values(pair):
            return
        if survey.holds_labels(pair):
            yield from of_values("new", np.append(False, pair.counts[0, 1:] == 0))
        else:
            yield from of_values("outside", np.append(False, survey.is_outside(pair)))
        # Against the source's commonest value, whichever that is: the column must normally vary.
        (x, _), (y, values) = _commonest(source), _commonest(target)
        totals = pair.counts[1, values]
        yield from self._risen("stuck", pair, (source, target), 1, (x, y), totals, values)

    def _risen(
        self,
        measure: str,
        pair: Pair,
        codes: tuple[Indices, Indices],
        first: int,
        marked: tuple[Indices, Indices],
        totals: Indices,
        values: Indices,
    ) -> Iterator[Share]:
        """Yield the shares that rose, given the marked rows of each segment and of the batch."""
        m, n = ((own >= first).sum(axis=1) for own in codes)
        usual, shares = marked[0] / np.maximum(m, 1), marked[1] / np.maximum(n, 1)
        n_batch = pair.counts[1, first:].sum()
        for i in np.flatnonzero(
            (shares > usual + _LEAST_RISE) & (np.minimum(m, n) >= _FEWEST_ROWS)
        ):
            segment = self._segments[i]
            n_inside = n[i] * max(1, segment.size / _MOST_ROWS)
            if segment.name[0] == pair.name or n_batch - n_inside < _FEWEST_ROWS:
                continue
            elsewhere = (totals[i] - shares[i] * n_inside) / (n_batch - n_inside)
            yield Share(
                mark=Mark(measure, pair.name, segment.name),
                rows=int(marked[1][i]),
                size=int(n[i]),
                usual=float(usual[i]),
                source_size=int(m[i]),
                code=int(values[i]),
                elsewhere=float(np.clip(elsewhere, 0, 1)),
                segment_code=segment.code,
            )


def _chosen(columns: Sequence[Pair]) -> list[tuple[Pair, Indices]]:
    """Return the codes of each column's segments: the source's largest, up to a limit."""
    found = []
    for pair in columns:
        n_values = np.count_nonzero(pair.counts[0, 1:])
        holds_categories = pair.kind == "categorical" or n_values <= _MOST_CODES
        if holds_categories and n_values > 1 and not pair.provisional:
            found.append((pair, 1 + np.flatnonzero(pair.counts[0, 1:] >= _FEWEST_SOURCE_ROWS)))
    # Columns with few categories go first, since each of those holds more rows.
    room, chosen = _MOST_SEGMENTS, []
    for pair, codes in sorted(found, key=lambda each: len(each[1])):
        codes = codes[np.argsort(-pair.counts[0, codes], kind="stable")[:room]]
        room -= len(codes)
        if len(codes := codes[pair.counts[1, codes] >= _FEWEST_ROWS]):
            chosen.append((pair, codes))
    return chosen


def _rows(codes: Indices, counts: Indices, wanted: Indices, first_row: int) -> Indices:
    """Return evenly spaced rows with each wanted code, as [code, row], with -1 past the last."""
    by_code = np.argsort(codes.astype(np.min_scalar_type(len(counts))), kind="stable")
    starts, sizes = (np.cumsum(counts) - counts)[wanted, None], counts[wanted, None]
    steps = np.arange(_MOST_ROWS) * np.maximum(sizes, _MOST_ROWS) // _MOST_ROWS
    return np.where(steps < sizes, first_row + by_code[starts + np.minimum(steps, sizes - 1)], -1)


def _commonest(codes: Indices) -> tuple[Indices, Indices]:
    """Return how often each row of the matrix holds its commonest code above 0, and that code."""
    rising, places = np.sort(codes, axis=1), np.arange(codes.shape[1])
    is_start = np.diff(rising, axis=1, prepend=-2) > 0
    lengths = (places + 1 - np.maximum.accumulate(is_start * places, axis=1)) * (rising > 0)
    ends = np.arange(len(codes)), lengths.argmax(axis=1)
    return lengths[ends], np.maximum(rising[ends], 0)
