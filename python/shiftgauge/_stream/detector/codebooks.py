"""The frozen encoding of one column, as a lookup that needs none of the reference's rows.

A cell's numbers depend on that cell alone, so they are the same in any batch. Each codebook ends
with a number that marks a missing cell, whether or not the reference has one.

Every codebook has the same methods. `model` returns a column that tells the interpreter what to
expect. `points` returns the numbers of each of a column's levels, and last those of a missing cell,
or None if the column does not hold what `contents` says.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from shiftgauge._base.types import Doubles
from shiftgauge._stream.detector import coarse
from shiftgauge._stream.detector.features import ROUNDING
from shiftgauge._tables import encoding, labels, spellings
from shiftgauge._tables.column import MISSING_CODE, Column, Kind
from shiftgauge._tables.pairing import Pair

_MARK = 2**0.5  # Two categories are this far apart.
_OUTSIDE = 4.0  # the score of a value outside the range, which no value inside it has
_LARGEST = 1e300  # No slope between two values within this, and one over it apart, overflows.
_NO_ROWS = np.arange(0)


@dataclass(frozen=True, eq=False)
class Numbers:
    """Holds the normal score of a few round numbers. Other values lie between those."""

    kind: ClassVar[str] = "numbers"
    width: ClassVar[int] = 2
    name: Hashable
    unit: str
    values: Doubles
    """The rising values, with one more at each end, which allows for rounding."""
    scores: Doubles

    def contents(self) -> str:
        return f"numbers in {self.unit!r}" if self.unit else "numbers"

    def model(self) -> Column:
        return Column(self.name, "numeric", _NO_ROWS, self.values[1:-1], unit=self.unit)

    def points(self, column: Column) -> Doubles | None:
        if column.kind == "numeric" and spellings.shared_unit([self.unit, column.unit]) is not None:
            values = column.levels.astype(np.float64)
        elif column.kind != "embedding" and self._are_truths and labels.are_truths(column.labels()):
            keys = [labels.key_of(label, as_truth=True) for label in column.labels()]
            values = np.array([key == "true" for key in keys], np.float64)
        else:
            return None
        points = np.zeros((len(values) + 1, self.width))
        points[:-1, 0] = np.interp(values, self.values, self.scores, -_OUTSIDE, _OUTSIDE)
        points[-1, 1] = _MARK
        return points

    def point(self, value: float) -> Sequence[float]:
        """Return the numbers of one cell, in which NaN is a missing value."""
        if value != value:
            return 0.0, _MARK
        return float(np.interp(value, self.values, self.scores, -_OUTSIDE, _OUTSIDE)), 0.0

    @functools.cached_property
    def _are_truths(self) -> bool:
        return bool(np.isin(self.values[1:-1], [0, 1]).all())


@dataclass(frozen=True, eq=False)
class Categories:
    """Holds a point for each of the reference's common labels."""

    kind: ClassVar[str] = "categories"
    name: Hashable
    declared: bool
    """Whether the reference's column had a categorical type, and was no plain text."""
    exact: bool
    """Whether labels are the same only if they are written the same."""
    levels: list[str]
    """The labels, in each way that the reference writes them."""
    markers: list[str]
    """The texts that stood for a missing cell."""
    coordinates: Doubles
    """The point of each label, then that of all new labels, and last that of a missing cell."""

    @property
    def width(self) -> int:
        return int(self.coordinates.shape[1])

    def contents(self) -> str:
        return "labels"

    def model(self) -> Column:
        levels = np.array(self.levels, object)
        kind: Kind = "categorical" if self.declared else "text"
        return Column(self.name, kind, _NO_ROWS, levels, markers=tuple(self.markers))

    def points(self, column: Column) -> Doubles | None:
        return self.coordinates[[*map(self._place, column.labels()), -1]]

    def point(self, label: str) -> Sequence[float] | None:
        """Return the numbers of one label, or None if it might stand for a missing cell."""
        if not label.isprintable() or labels.tidied(label).lower() in self._markers:
            return None
        return self._listed[self._place(label)]

    def is_new(self, label: str) -> bool:
        return self._place(label) == len(self.levels)

    @functools.cached_property
    def _markers(self) -> frozenset[str]:
        return frozenset([*spellings.MISSING, *self.markers])

    @functools.cached_property
    def _listed(self) -> list[list[float]]:
        return self.coordinates.tolist()

    def _place(self, label: str) -> int:
        if label in self._by_label:
            return self._by_label[label]
        key = labels.key_of(label, exact=self.exact, as_truth=self._are_truths)
        return self._by_key.get(key, len(self.levels))

    @functools.cached_property
    def _are_truths(self) -> bool:
        return labels.are_truths(label.strip() for label in self.levels)

    @functools.cached_property
    def _by_label(self) -> dict[str, int]:
        return {label: place for place, label in enumerate(self.levels)}

    @functools.cached_property
    def _by_key(self) -> dict[str, int]:
        """The place of each key. No new label matches those that the reference sets apart."""
        found = labels.shared(self.model(), _of_labels([]), exact=self.exact)
        return {found.keys[own]: place for place, own in enumerate(found.places)}


def _of_labels(levels: list[str]) -> Column:
    return Column(None, "text", _NO_ROWS, np.array(levels, object))


@dataclass(frozen=True, eq=False)
class Vectors:
    """Holds the centre of an embedding, and the scale at which it counts as one column."""

    kind: ClassVar[str] = "vectors"
    name: Hashable
    spread: float
    centre: Doubles

    @property
    def width(self) -> int:
        return len(self.centre) + 1

    def contents(self) -> str:
        return f"lists of {len(self.centre)} numbers"

    def model(self) -> Column:
        return Column(self.name, "embedding", _NO_ROWS, self.centre[None])

    def points(self, column: Column) -> Doubles | None:
        if column.kind != "embedding" or column.levels.shape[1] != len(self.centre):
            return None
        points = np.zeros((len(column.levels) + 1, self.width))
        points[:-1, :-1] = (column.levels - self.centre) / self.spread
        points[-1, -1] = _MARK
        return points


@dataclass(frozen=True, eq=False)
class Blanks:
    """Stands for a column that is empty in the reference, so that any value in it is new."""

    kind: ClassVar[str] = "blanks"
    width: ClassVar[int] = 1
    name: Hashable

    def contents(self) -> str:
        return "numbers, labels or nothing"

    def model(self) -> Column:
        return Column(self.name, "text", _NO_ROWS)

    def points(self, column: Column) -> Doubles | None:
        return np.append(np.zeros(len(column.levels)), _MARK)[:, None]


Codebook: TypeAlias = Numbers | Categories | Vectors | Blanks
KINDS: dict[str, type[Codebook]] = {
    book.kind: book for book in (Numbers, Categories, Vectors, Blanks)
}


def encoded(book: Codebook, column: Column) -> Doubles:
    """Return the numbers of each of the column's rows, or refuse cells of another type."""
    points = None
    if column.kind != "other" and not column.n_strays:
        if not column.present():
            return np.tile(np.append(np.zeros(book.width - 1), _MARK), (len(column.codes), 1))
        points = book.points(column)
    if points is None:
        problem = f"column {book.name!r} must hold {book.contents()}, as the reference's does"
        raise ValueError(f"{problem}, but {column.oddity}" if column.oddity else problem)
    return points[column.codes]


class Frozen(NamedTuple):
    """Holds a column's codebook, and the reference's rows as new rows like them are encoded."""

    codebook: Codebook
    rows: Doubles


def frozen(column: Column, pair: Pair | None, exact_labels: bool) -> Frozen:
    """Return the codebook of a reference's column, given its pair, which an empty one lacks."""
    book: Codebook
    if pair is None:
        book = Blanks(column.name)
    elif pair.kind == "embedding":
        present = pair.vectors[pair.codes > 0]
        spread = float(np.sqrt(present.var(axis=0, dtype=np.float64).sum())) or 1.0
        centre = present.mean(axis=0, dtype=np.float64)
        book = Vectors(pair.name, spread, centre * (len(present) >= coarse.COMMON))
    elif pair.kind == "numeric":
        book = _numbers(column, pair)
    else:
        return _categories(column.occurring(), pair, exact_labels)
    return Frozen(book, encoded(book, column))


def _numbers(column: Column, pair: Pair) -> Numbers:
    present = column.codes != MISSING_CODE
    values = column.levels.astype(np.float64)[column.codes[present]].clip(-_LARGEST, _LARGEST)
    levels, first = np.unique(values, return_index=True)
    scores = encoding.encoded([pair], frozen=True)[present, 0][first].astype(np.float64)
    knots = coarse.knots(values)
    knots = knots[np.diff(knots, prepend=-np.inf) > 1 / _LARGEST]
    # Each knot takes the score of the next value up, which tells a rank and nothing of that value.
    scores = scores[levels.searchsorted(knots).clip(max=len(levels) - 1)]
    low, high = knots[[0, -1]]
    below, above = (max(ROUNDING * abs(end), 1 / _LARGEST) for end in (low, high))
    knots = np.concatenate([[low - below], knots, [high + above]])
    return Numbers(column.name, column.unit, knots, np.pad(scores, 1, "edge"))


def _categories(column: Column, pair: Pair, exact_labels: bool) -> Frozen:
    """Return a codebook of the common labels. The rare ones are not kept, and count as new."""
    counts = pair.counts[0, pair.codes]
    is_kept = (column.codes != MISSING_CODE) & (counts >= coarse.COMMON)
    kept, first = np.unique(column.codes[is_kept], return_index=True)
    known = encoding.encoded([pair], frozen=True, only=np.flatnonzero(is_kept)[first])
    known = known[:, known.any(axis=0)]
    coordinates = np.zeros((len(kept) + 2, known.shape[1] + 2))
    coordinates[:-2, :-2] = known
    coordinates[-2:, -2:] = _MARK * np.eye(2)
    book = Categories(
        name=pair.name,
        declared=column.kind == "categorical",
        exact=exact_labels,
        levels=np.array(column.labels(), object)[kept].tolist(),
        markers=list(column.markers),
        coordinates=coordinates,
    )
    # A row stands for one that an unchanged stream will bring, so its label is new unless the other
    # rows alone would have kept it.
    places = np.where(counts > coarse.COMMON, kept.searchsorted(column.codes), len(kept))
    return Frozen(book, coordinates[np.where(column.codes == MISSING_CODE, -1, places)])
