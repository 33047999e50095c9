"""Each primitive on a rectangle of two stripes, and how its result adds into a larger one's.

A rectangle without columns is the symmetric one of its rows. A symmetric rectangle is covered by
the rectangles on and above its diagonal, so those above count for their mirror images too.
"""

from __future__ import annotations

import abc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic

import numpy as np

from shiftgauge._base.types import Doubles
from shiftgauge._engine.backends.batch.stripes import Chunk, Readable, Source, Stripe
from shiftgauge._engine.backends.interface import Backend, Factor, Formula, Job, Precision


@dataclass(frozen=True)
class Rectangle(Generic[Source]):
    """The part of K between two stripes."""

    rows: Stripe[Source]
    cols: Stripe[Source] | None

    @property
    def across(self) -> Stripe[Source]:
        """The stripe of its columns, which is that of its rows if it is symmetric."""
        return self.cols or self.rows

    @property
    def sides(self) -> list[Stripe[Source]]:
        return [self.rows] if self.cols is None else [self.rows, self.cols]

    def pairs(self) -> int:
        size = self.rows.size
        return size * (size + 1) // 2 if self.cols is None else size * self.cols.size


def cover(
    rows: Sequence[Stripe[Source]], cols: Sequence[Stripe[Source]] | None
) -> Iterator[Rectangle[Source]]:
    """Yield the parts of a rectangle whose sides have been cut, row by row."""
    for i, row in enumerate(rows):
        others: Sequence[Stripe[Source] | None] = [None, *rows[i + 1 :]] if cols is None else cols
        for col in others:
            yield Rectangle(row, col)


def job_between(
    formulas: Sequence[Formula], precision: Precision, rows: Chunk, cols: Chunk | None
) -> Job:
    factors = [
        Factor(formula, rows.stacks[i], cols and cols.stacks[i])
        for i, formula in enumerate(formulas)
    ]
    return Job(factors, precision)


@dataclass(frozen=True)
class Reducer(abc.ABC):
    """A job without its rows: what a task needs, beside its stripes, to compute a tile."""

    stored_name: ClassVar[str]
    """What checkpoints call it, which must never change."""
    may_be_brief: ClassVar[bool] = True
    """Whether a checkpoint may leave out a pass that is cheaper to repeat than to store."""
    rows_stay: ClassVar[bool] = False
    """Whether rows that are on a GPU are read where they are, and not through the host."""

    formulas: tuple[Formula, ...]
    precision: Precision
    backend: Backend

    @abc.abstractmethod
    def zeros(self, rectangle: Rectangle[Readable]) -> list[Doubles]:
        """Return the totals of a rectangle to which nothing has been added."""

    @abc.abstractmethod
    def compute(self, job: Job, rows: Chunk, cols: Chunk | None) -> Sequence[Doubles]:
        """Return the totals of the job between two chunks."""

    @abc.abstractmethod
    def add(
        self,
        totals: list[Doubles],
        outer: Rectangle[Readable],
        found: Sequence[Doubles],
        inner: Rectangle[Readable],
    ) -> None:
        """Add what was found for the inner rectangle to the totals of the outer one."""

    def pairs(self, rectangle: Rectangle[Readable]) -> int:
        return rectangle.pairs()

    def cut(self, stripe: Stripe[Source], length: int) -> list[Stripe[Source]]:
        return stripe.cut(length)

    def in_chunks(self, tile: Rectangle[Readable], length: int) -> Sequence[Doubles]:
        """Return a tile's totals, reading at most `length` rows of each side at a time."""
        totals, rows = self.zeros(tile), None
        for part in cover(self.cut(tile.rows, length), tile.cols and tile.cols.cut(length)):
            if rows is None or rows.stripe is not part.rows:
                rows = None  # These are freed before the next are read.
                rows = Chunk(part.rows, self.rows_stay)
            self.add(totals, tile, self._against(rows, part.cols), part)
        return totals

    def _against(self, rows: Chunk, stripe: Stripe[Readable] | None) -> Sequence[Doubles]:
        cols = None if stripe is None else Chunk(stripe, self.rows_stay)
        return self.compute(job_between(self.formulas, self.precision, rows, cols), rows, cols)


@dataclass(frozen=True)
class SegmentSums(Reducer):
    stored_name = "SegmentSums"

    block: int
    """The segments in a block. Without blocks, it is the most that either side has."""

    def cut(self, stripe: Stripe[Source], length: int) -> list[Stripe[Source]]:
        """Leave a stripe of several blocks whole, since the grid made it to fit."""
        return [stripe] if len(stripe.segments) > self.block else stripe.cut(length)

    def _block_in(self, stripe: Stripe[Readable]) -> int:
        return min(self.block, len(stripe.segments))

    def _outputs(self) -> int:
        return len(self.formulas[0].terms) if len(self.formulas) == 1 else 1

    def zeros(self, rectangle: Rectangle[Readable]) -> list[Doubles]:
        shape = self._outputs(), len(rectangle.rows.segments)
        return [np.zeros((*shape, self._block_in(rectangle.across))), np.zeros(shape)]

    def compute(self, job: Job, rows: Chunk, cols: Chunk | None) -> Sequence[Doubles]:
        if cols is None:
            segments = rows.stripe.as_segments(self._block_in(rows.stripe))
            return self.backend.segment_sums(job, segments)
        return self.backend.segment_sums(job, rows.stripe.as_segments(), cols.stripe.as_segments())

    def pairs(self, rectangle: Rectangle[Readable]) -> int:
        if len(rectangle.rows.segments) <= self.block:
            return rectangle.pairs()
        return rectangle.rows.as_segments(self.block).pairs()

    def add(
        self,
        totals: list[Doubles],
        outer: Rectangle[Readable],
        found: Sequence[Doubles],
        inner: Rectangle[Readable],
    ) -> None:
        (all_sums, all_diagonal), (sums, diagonal) = totals, found

        def place(rows: Stripe[Readable], cols: Stripe[Readable]) -> tuple[slice, slice]:
            row = rows.segments.start - outer.rows.segments.start
            col = (cols.segments.start - outer.across.segments.start) % self.block
            return slice(row, row + len(rows.segments)), slice(col, col + self._block_in(cols))

        rows, cols = place(inner.rows, inner.across)
        all_sums[:, rows, cols] += sums
        all_diagonal[:, rows] += diagonal
        if inner.cols and not outer.cols:
            rows, cols = place(inner.cols, inner.rows)
            all_sums[:, rows, cols] += sums.swapaxes(1, 2)


@dataclass(frozen=True)
class FoldedSums(SegmentSums):
    """The sums inside the blocks of a symmetric K, added together as those of one block."""

    stored_name = "FoldedSums"

    def zeros(self, rectangle: Rectangle[Readable]) -> list[Doubles]:
        shape = self._outputs(), self.block
        return [np.zeros((*shape, self.block)), np.zeros(shape)]

    def compute(self, job: Job, rows: Chunk, cols: Chunk | None) -> Sequence[Doubles]:
        if cols is not None:  # Only a stripe of one block is ever cut.
            return super().compute(job, rows, cols)
        segments = rows.stripe.as_segments(self.block)._replace(folded=True)
        return self.backend.segment_sums(job, segments)

    def add(
        self,
        totals: list[Doubles],
        outer: Rectangle[Readable],
        found: Sequence[Doubles],
        inner: Rectangle[Readable],
    ) -> None:
        (all_sums, all_diagonal), (sums, diagonal) = totals, found
        all_sums += sums
        all_diagonal += diagonal
        if inner.cols and not outer.cols:
            all_sums += sums.swapaxes(1, 2)


@dataclass(frozen=True)
class ByRows(Reducer):
    """Totals for each sample, to which each row adds by itself. A tile is one stripe."""

    may_be_brief = False  # A rerun tells from the stored passes which route a call took.

    def compute(self, job: Job, rows: Chunk, cols: Chunk | None) -> Sequence[Doubles]:
        return self.in_chunks(Rectangle(rows.stripe, None), rows.stripe.size)

    def add(
        self,
        totals: list[Doubles],
        outer: Rectangle[Readable],
        found: Sequence[Doubles],
        inner: Rectangle[Readable],
    ) -> None:
        first = inner.rows.segments.start - outer.rows.segments.start
        for total, own in zip(totals, found, strict=True):
            total[first : first + len(own)] += own


@dataclass(frozen=True)
class _ByPosition(Reducer):
    """Totals with an entry for each row of K; and, if there is a second, for each column."""

    outputs: int

    def add(
        self,
        totals: list[Doubles],
        outer: Rectangle[Readable],
        found: Sequence[Doubles],
        inner: Rectangle[Readable],
    ) -> None:
        def add_at(total: Doubles, start: int, values: Doubles) -> None:
            total[:, start : start + values.shape[1]] += values

        add_at(totals[0], inner.rows.start - outer.rows.start, found[0])
        if len(found) == 1:
            return
        if inner.cols and not outer.cols:  # Its columns are the rows of its mirror image.
            add_at(totals[0], inner.cols.start - outer.rows.start, found[1])
        else:
            add_at(totals[1], inner.across.start - outer.across.start, found[1])


@dataclass(frozen=True)
class Margins(_ByPosition):
    stored_name = "Margins"

    def zeros(self, rectangle: Rectangle[Readable]) -> list[Doubles]:
        return [np.zeros((self.outputs, side.size)) for side in (rectangle.rows, rectangle.across)]

    def compute(self, job: Job, rows: Chunk, cols: Chunk | None) -> Sequence[Doubles]:
        return self.backend.margins(job)


@dataclass(frozen=True)
class Matmul(_ByPosition):
    """The product K v, where the columns' stripes carry v."""

    stored_name = "Matmul"

    mirrored: bool
    """Whether the rows' stripes carry an operand too, as those of a symmetric job do."""

    def zeros(self, rectangle: Rectangle[Readable]) -> list[Doubles]:
        sides = rectangle.sides if self.mirrored else [rectangle.rows]
        return [np.zeros((self.outputs, side.size)) for side in sides]

    def compute(self, job: Job, rows: Chunk, cols: Chunk | None) -> Sequence[Doubles]:
        if cols and self.mirrored:
            return self.backend.matmul(job, cols.operand(), rows.operand())
        return [self.backend.matmul(job, (cols or rows).operand()).direct]
