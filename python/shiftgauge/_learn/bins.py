"""Features as small whole numbers, which the reference alone defines.

The bins of numbers are `MISSING`, `BELOW`, the reference's values in rising order, and `BEYOND`.
Those of categories are `MISSING`, `NEW`, and one for each category of the reference.
"""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftgauge._base.types import Doubles, Flags, Indices
from shiftgauge._tables import pairing
from shiftgauge._tables.column import Column
from shiftgauge._tables.pairing import Pair

N_BINS = 128
MISSING, BELOW, BEYOND = 0, 1, N_BINS - 1
NEW = 1
_FIRST = 2
_LAST = 2**16 - 1  # Categories that are rarer still share this bin.
_FEW_CATEGORIES = 32
_CLEAR_JUMPS = 4  # standard deviations
_HAIR = 0.02  # A number may pass the reference's by this share of their interquartile range.
_DIRECTIONS = 8  # An embedding becomes this many features, along its leading directions.
_ROWS_FOR_DIRECTIONS = 1000


class Derived(enum.Enum):
    """Names the features that are made from the scores, in words that a reason can use."""

    SCORE = "the scores"
    SURPRISE = "how the scores follow from the inputs"


@dataclass(frozen=True)
class Bins:
    """Holds the bin of each row in each feature, and where the features came from."""

    matrix: Any
    names: tuple[Hashable, ...]
    """The column that each feature was made from. An embedding makes several."""
    categorical: Flags
    chances: Doubles
    """For each feature, the chance that a further reference row would hold an unseen value."""
    sizes: Indices
    """The number of each feature's bins."""
    are_in_time: bool = False
    """Whether neighbouring rows are alike, so that folds must be long stretches."""

    @property
    def wide(self) -> Flags:
        """The features that have too many categories for a tree to sort."""
        return self.categorical & (self.sizes > _FIRST + _FEW_CATEGORIES)

    def take(self, rows: Indices) -> Bins:
        return dataclasses.replace(self, matrix=self.matrix[rows])

    def counts(self) -> Indices:
        """Return how many rows lie in each bin, as [feature, bin]."""
        size = self.sizes.max(initial=N_BINS)
        counts = [np.bincount(feature, minlength=size) for feature in self.matrix.T]
        return np.array(counts, np.int64).reshape(-1, size)

    def columns(self) -> dict[Hashable, list[int]]:
        """Return the places of each column's features."""
        places: dict[Hashable, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(name, []).append(place)
        return places

    def only(self, names: Sequence[Hashable]) -> Bins:
        """Return the features of these columns."""
        wanted = set(names)
        kept = np.array([name in wanted for name in self.names], bool)
        own = tuple(name for name in self.names if name in wanted)
        facts = self.categorical[kept], self.chances[kept], self.sizes[kept]
        return Bins(self.matrix[:, kept], own, *facts, self.are_in_time)

    def beside(self, name: Hashable, values: Doubles, reference_values: Doubles) -> Bins:
        """Return the features and one more, which is binned as the reference's values are."""
        return Bins(
            np.column_stack([self.matrix, _of_numbers(values, reference_values)]),
            (*self.names, name),
            np.append(self.categorical, False),
            np.append(self.chances, 2 / (len(reference_values) + 1)),
            np.append(self.sizes, N_BINS),
            self.are_in_time,
        )


class Binner:
    """Bins the labelled rows of a reference, and then any batch in the same way.

    Given each row's loss, it takes numbers for categories where the loss shows them to be codes.
    """

    def __init__(
        self, columns: Sequence[Column], rows: Indices, losses: Doubles | None = None
    ) -> None:
        self._rows = rows
        self._projections: dict[Hashable, _Projection] = {}
        features: list[Any] = []
        names: list[Hashable] = []
        categorical, chances = [], []
        for pair in map(pairing.alone, columns):
            codes, chance = pair.codes[rows], 2 / (len(rows) + 1)
            # A measured number such as a temperature can mark a day, and is no code for that.
            is_whole = pair.kind == "numeric" and (pair.levels == np.floor(pair.levels)).all()
            is_code = bool(is_whole) and losses is not None and _are_codes(codes, losses)
            if pair.kind == "embedding":
                projection = self._projections[pair.name] = _Projection(pair, rows)
                own = projection.bins(projection.reference)
            elif pair.kind == "numeric" and not is_code:
                ranks = np.where(codes > 0, codes, np.nan)
                own = [_of_numbers(ranks, ranks)]
            else:
                own = [_of_categories(codes)]
                chance = (np.count_nonzero(np.bincount(codes) == 1) + 1) / (len(rows) + 1)
            features += own
            names += [pair.name] * len(own)
            categorical += [pair.kind == "categorical" or is_code] * len(own)
            chances += [chance] * len(own)
        matrix = np.array(features, np.uint16).reshape(len(names), len(rows)).T
        sizes = np.where(categorical, matrix.max(axis=0).astype(np.int64) + 1, N_BINS)
        self.reference = Bins(
            matrix, tuple(names), np.array(categorical, bool), np.array(chances), sizes
        )

    def batch(self, pairs: Mapping[Hashable, Pair], size: int) -> Bins:
        """Return the bins of the pairs' target. A column that has no pair is wholly missing."""
        matrix = np.full((size, len(self.reference.names)), MISSING, np.uint16)
        for name, places in self.reference.columns().items():
            if (pair := pairs.get(name)) is None:
                continue
            rows = np.arange(len(pair.codes) - size, len(pair.codes))
            if pair.kind == "embedding":
                projection = self._projections[name]
                matrix[:, places] = np.transpose(projection.bins(projection.along(pair, rows)))
            else:
                matrix[:, places[0]] = self._lookup(pair, places[0])[pair.codes[rows]]
        return dataclasses.replace(self.reference, matrix=matrix)

    def _lookup(self, pair: Pair, place: int) -> Any:
        """Return the bin of each of the pair's codes."""
        codes = pair.codes[self._rows]
        lookup = np.zeros(len(pair.levels) + 1, np.uint16)
        lookup[codes] = self.reference.matrix[:, place]
        if not self.reference.categorical[place]:
            lookup[1:] = _of_nearest(pair.levels.astype(np.float64), lookup[1:])
        else:
            lookup[lookup == MISSING] = NEW
        lookup[0] = MISSING
        return lookup


def _are_codes(codes: Indices, losses: Doubles) -> bool:
    """Return whether the mean loss jumps between neighbouring values, as between shops' numbers."""
    counts = np.bincount(codes)
    recurs = np.flatnonzero(counts[1:] > 1) + 1
    if len(recurs) <= _FEW_CATEGORIES or 2 * counts[recurs].sum() < len(codes):
        return False
    means, sizes = np.bincount(codes, losses)[recurs] / counts[recurs], counts[recurs]
    # If the loss varies smoothly, each jump has a mean of at most 1, and neighbours share a term.
    jumps = np.diff(means) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1]) / (losses.var() or 1)
    return bool(jumps.sum() - len(jumps) > _CLEAR_JUMPS * np.sqrt(3 * len(jumps)))


def _of_numbers(values: Doubles, reference_values: Doubles) -> Any:
    """Return bins that hold about equally many of the reference's values. NaN is missing."""
    known = np.sort(reference_values[~np.isnan(reference_values)])
    if not len(known):
        return np.where(np.isnan(values), MISSING, BEYOND).astype(np.uint16)
    edges, room = np.unique(known), BEYOND - _FIRST
    if len(edges) > room:
        edges = np.unique(known[np.arange(room) * len(known) // room])
    bins = BELOW + np.searchsorted(edges, values, side="right")
    bins[values > known[-1]] = BEYOND
    bins[np.isnan(values)] = MISSING
    return bins.astype(np.uint16)


def _of_nearest(levels: Doubles, bins: Any) -> Any:
    """Return the bins of rising numbers. One that has none joins the nearest that has one."""
    places = np.flatnonzero(bins)
    if not len(places):
        return BEYOND
    known = levels[places]
    finite = known[np.isfinite(known)]
    hair = _HAIR * np.ptp(np.quantile(finite, [0.25, 0.75])) if len(finite) else 0
    with np.errstate(invalid="ignore"):  # Halfway between two infinities is NaN.
        nearest = bins[places[np.searchsorted(known[:-1] / 2 + known[1:] / 2, levels)]]
    nearest[levels < known[0] - hair], nearest[levels > known[-1] + hair] = BELOW, BEYOND
    return np.where(bins == MISSING, nearest, bins)


def _of_categories(codes: Indices) -> Any:
    counts = np.bincount(codes)
    lookup = np.full(len(counts), MISSING, np.uint16)
    commonest_first = 1 + np.argsort(-counts[1:], kind="stable")
    lookup[commonest_first] = np.minimum(_FIRST + np.arange(len(counts) - 1), _LAST)
    return lookup[codes]


class _Projection:
    """Holds an embedding's leading directions, and where the reference's rows lie along them.

    Rows spread further along directions that were fitted to them, and any batch would then look
    shifted. So the directions are fitted to some rows, which are drawn in to the others' spread.
    """

    def __init__(self, pair: Pair, rows: Indices) -> None:
        present = np.random.default_rng(0).permutation(np.flatnonzero(pair.codes[rows]))
        fitted, others = np.split(present, [min(len(present) // 2, _ROWS_FOR_DIRECTIONS)])
        some = pair.vectors[rows[fitted] if len(fitted) else rows[:1]].astype(np.float64)
        self._mean = some.mean(axis=0)
        self._directions = np.linalg.svd(some - self._mean, full_matrices=False).Vh[:_DIRECTIONS].T
        self.reference = self.along(pair, rows)
        if len(fitted):
            theirs, own = (
                np.linalg.norm(self.reference[part], axis=0) / len(part) ** 0.5
                for part in (others, fitted)
            )
            self.reference[fitted] *= np.divide(
                theirs, own, out=np.ones(len(own)), where=own > theirs
            )

    def along(self, pair: Pair, rows: Indices) -> Doubles:
        projected = pair.vectors[rows] @ self._directions - self._mean @ self._directions
        projected[pair.codes[rows] == 0] = np.nan
        return projected

    def bins(self, projected: Doubles) -> list[Any]:
        return [_of_numbers(*both) for both in zip(projected.T, self.reference.T, strict=True)]
