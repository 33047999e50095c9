"""Some of a job's rows, with all that a task must know about them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar, final

import numpy as np

from shiftgauge import _core
from shiftgauge._base.types import Doubles, Floats, Indices, Rows
from shiftgauge._engine.backends.interface import Segments
from shiftgauge._engine.data.sample import Sample


class Readable(Protocol):
    """Where rows come from: a sample, or on a worker also a file."""

    def read(self, rows: Rows) -> Floats: ...


Source = TypeVar("Source", bound=Readable, covariant=True)


def as_index(rows: range | Indices) -> Rows:
    return slice(rows.start, rows.stop) if isinstance(rows, range) else rows


@dataclass(frozen=True)
class Piece(Generic[Source]):
    """The rows that a stripe has of one of the stacked samples."""

    place: int
    """Which of the stacked samples they are in."""
    sources: tuple[Source, ...]
    """One for each factor, and then one for the operand if there is one."""
    rows: range | Indices


@final
@dataclass(frozen=True)
class Stripe(Generic[Source]):
    """Rows of the stacked samples, not yet read."""

    pieces: tuple[Piece[Source], ...]
    start: int = 0
    """The number of its first row in the stack."""
    labels: Any = None
    """Each row's segment, counted from the first of `segments`. If None, a sample is a segment."""
    segments: range = range(0)
    """The segments that its rows can be in."""
    weights: Doubles | None = None

    @property
    def size(self) -> int:
        return sum(len(piece.rows) for piece in self.pieces)

    def cut(self, length: int) -> list[Stripe[Source]]:
        """Cut it into equal parts of at most this many rows."""
        count = -(-self.size // length)
        ends = [self.size * i // count for i in range(count + 1)]
        return [self._between(a, b) for a, b in itertools.pairwise(ends)]

    def _between(self, begin: int, end: int) -> Stripe[Source]:
        pieces, before = [], 0
        for piece in self.pieces:
            rows = piece.rows[max(0, begin - before) : max(0, end - before)]
            if len(rows):
                pieces.append(replace(piece, rows=rows))
            before += len(piece.rows)
        weights = None if self.weights is None else self.weights[begin:end]
        if self.labels is None:
            labels, segments = None, range(pieces[0].place, pieces[-1].place + 1)
        else:
            labels, segments = self.labels[begin:end], self.segments
        return Stripe(tuple(pieces), self.start + begin, labels, segments, weights)

    def of_runs(self, runs: Iterable[range]) -> Iterator[Stripe[Source]]:
        """Yield the rows that are in each run of segments. The stripe must hold whole samples."""
        order, offsets = _core.order_by_label(self.labels.astype(np.int64), len(self.segments))
        for run in runs:
            yield self._of_rows(np.sort(order[offsets[run.start] : offsets[run.stop]]), run)

    def _of_rows(self, rows: Indices, segments: range) -> Stripe[Source]:
        pieces, before = [], 0
        for piece in self.pieces:
            begin, end = rows.searchsorted([before, before + len(piece.rows)])
            if end > begin:
                pieces.append(replace(piece, rows=rows[begin:end] - before))
            before += len(piece.rows)
        weights = None if self.weights is None else self.weights[rows]
        return Stripe(tuple(pieces), 0, self.labels[rows] - segments.start, segments, weights)

    def as_segments(self, block: int | None = None) -> Segments:
        """Return the partition of its own rows."""
        return Segments(self.labels, len(self.segments), block, self.weights)


@final
class Chunk:
    """A stripe whose rows have been read into memory."""

    def __init__(self, stripe: Stripe[Readable], stays: bool = False) -> None:
        """Rows on a GPU are left there if `stays`."""
        self.stripe = stripe
        by_piece = (
            [_in_memory(source, piece.rows, stays) for source in piece.sources]
            for piece in stripe.pieces
        )
        self.stacks: list[Sequence[Sample]] = list(zip(*by_piece, strict=True))
        """The samples to stack, for each factor and then for the operand."""

    def operand(self) -> Sample:
        return Sample("", np.concatenate([sample.values for sample in self.stacks[-1]]), 0.0)


def _in_memory(source: Readable, rows: range | Indices, stays: bool) -> Sample:
    if stays and isinstance(source, Sample) and source.device:
        return source.take(as_index(rows))
    # An array that came over the network may not be aligned.
    return Sample("", np.require(source.read(as_index(rows)), None, "A"), 0.0)


def whole(stacks: Sequence[Sequence[Sample]], operand: Sample | None = None) -> Stripe[Sample]:
    """Return all the rows of each factor's stack of samples, and of an operand that spans it."""
    pieces, start = [], 0
    for place, samples in enumerate(zip(*stacks, strict=True)):
        size = samples[0].size
        own = (operand.take(slice(start, start + size)),) if operand else ()
        pieces.append(Piece(place, samples + own, range(size)))
        start += size
    return Stripe(tuple(pieces), segments=range(len(pieces)))
