"""The units that two samples are independent in: rows, the user's groups, or runs of rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import categories, checks, progress
from shiftgauge._base.types import Data, Doubles, Indices
from shiftgauge._engine import Formula, Sample, Segments


class Units(NamedTuple):
    """The units of both samples, numbered from x's to y's.

    Two spare numbers follow, for a short last run of each sample.
    """

    kind: str  # "rows", "groups" or "runs"
    counts: tuple[int, int]
    of_row: Indices | None = None  # for the pooled rows
    run_length: int | None = None
    spans: tuple[float, float] | None = None  # of each sample's memory, if that chose the runs

    def unlabelled(self) -> Indices:
        return np.full(sum(self.counts) + 2, -1, np.int64)

    def row_labels(self, labels: Indices) -> Indices:
        return labels[:-2] if self.of_row is None else labels[self.of_row]

    def least_size(self) -> int:
        """Return the fewest rows that either sample can have, however the units are dealt."""
        if self.of_row is None:
            return min(self.counts)
        sizes = np.bincount(self.of_row)[: sum(self.counts)]
        return int(np.sort(sizes)[: min(self.counts)].sum())

    def require(self, least: int, purpose: str) -> None:
        for name, count in zip("xy", self.counts, strict=True):
            if count < least:
                raise ValueError(
                    f"{purpose} needs at least {least} {self.kind} in {name}, which has {count}"
                )


def units_of(
    m: int, n: int, x_groups: Data = None, y_groups: Data = None, run_length: int | None = None
) -> Units:
    grouped = x_groups is not None or y_groups is not None
    if run_length is not None and checks.whole("run_length", run_length, 1) > 1:
        if grouped:
            raise ValueError("give groups or run_length, not both")
        length = min(run_length, m + n)
        counts = m // length, n // length
        total = sum(counts)
        numbers = np.r_[: counts[0], total, counts[0] : total, total + 1]
        sizes = np.full(total + 2, length)
        sizes[[counts[0], -1]] = m % length, n % length
        # The rows may be those of a file beyond memory, so their numbers take few bytes.
        of_row = np.repeat(numbers.astype(np.min_scalar_type(-total - 2)), sizes)
        return Units("runs", counts, of_row, length)
    if not grouped:
        return Units("rows", (m, n))
    of_x, of_y = groups_of("x_groups", x_groups, "x", m), groups_of("y_groups", y_groups, "y", n)
    counts = int(of_x.max()) + 1, int(of_y.max()) + 1
    return Units("groups", counts, np.concatenate([of_x, of_y + counts[0]]))


def groups_of(name: str, groups: Data, owner: str, size: int) -> Indices:
    """Return each row's group, numbered from 0. Without groups each row is its own."""
    if groups is None:
        return np.arange(size)
    return categories.encode(name, categories.one_per_row(name, groups, owner, size), {})


class PairSums(NamedTuple):
    """Sums of each kernel over pairs of different rows, by segment."""

    sums: Doubles  # [kernel, segment, segment within its block]
    sizes: Doubles  # the rows in each segment
    pairs: Doubles  # the ordered pairs that a segment's sum with itself covers


def pair_sums(
    formulas: Sequence[Formula],
    samples: Sequence[Sample],
    units: Units,
    segments: Segments,
    *,
    apart: bool,
) -> tuple[PairSums, PairSums]:
    """Return the sums over all pairs of rows, and the sums to test with.

    `segments` label whole units. If `apart`, the second sums leave out the pairs inside a unit;
    otherwise they are the first.
    """
    labels = segments.labels
    assert labels is not None
    by_row = segments._replace(labels=units.row_labels(labels))
    sizes = by_row.sizes().astype(np.float64)
    if not apart or units.of_row is None:
        sums = _engine.segment_sums_by_kernel(formulas, samples, by_row)
        whole = PairSums(sums, sizes, sizes * (sizes - 1))
        return whole, whole

    # In the order of their segments, so that not even rounding can tell a unit's sample.
    used = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
    place = units.unlabelled()
    place[used] = np.arange(len(used))
    by_unit = Segments(units.row_labels(place), len(used), block=1)
    with progress.passes((by_row.pairs() + by_unit.pairs()) * _engine.passes_for(formulas)):
        sums = _engine.segment_sums_by_kernel(formulas, samples, by_row)
        inside = _engine.segment_sums_by_kernel(formulas, samples, by_unit)

    def totals(of_unit: Doubles) -> Doubles:
        return np.bincount(labels[used], of_unit, segments.number).astype(np.float64)

    between, own = sums.copy(), np.arange(segments.number)
    between[:, own, own % sums.shape[2]] -= [totals(kernel[:, 0]) for kernel in inside]
    pairs = sizes * sizes - totals(np.square(by_unit.sizes(), dtype=np.float64))
    return PairSums(sums, sizes, sizes * (sizes - 1)), PairSums(between, sizes, pairs)
