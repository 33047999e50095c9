"""The back end that cuts a job into tiles, and has another back end compute them."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftgauge._base import progress, settings
from shiftgauge._base.types import Doubles
from shiftgauge._engine.backends.batch import (
    checkpoint as checkpoints,
    fingerprint,
    grid,
    reducers,
    stripes,
)
from shiftgauge._engine.backends.batch.checkpoint import Checkpoint, Pass
from shiftgauge._engine.backends.batch.reducers import Rectangle, Reducer
from shiftgauge._engine.backends.batch.stripes import Chunk
from shiftgauge._engine.backends.interface import (
    Backend,
    Formula,
    Gradient,
    Job,
    Margins,
    PairWeights,
    Precision,
    Products,
    Segments,
    SegmentSums,
)
from shiftgauge._engine.data import maps, outputs
from shiftgauge._engine.data.sample import Sample


@dataclass(frozen=True)
class Batch:
    """A `Backend` that uses the checkpoint and the cluster of the settings."""

    inner: Backend
    memory: int
    """The bytes that the rows may take at a time."""
    resumable: Sequence[Precision] = ()
    """The precisions, beside the job's own, that a stored pass may go on in."""

    @property
    def speed(self) -> float:
        return self.inner.speed

    def store(self, job: Job, out: Any) -> None:
        """Work in this process, where `out` is, with half the memory for rows and half for K."""
        if not isinstance(out, np.ndarray):
            on_host = np.empty(out.shape, job.dtype)
            self.store(job, on_host)
            outputs.copy_checked(on_host, out)
            return
        whole = _whole(job)
        area = self.memory // 2 // (job.dtype.itemsize + out.itemsize)
        longest = grid.chunk_size(whole, job.precision, self.memory // 2)
        height = min(longest, max(1, int(area**0.5), area // out.shape[1]))
        width = min(longest, max(1, area // min(height, len(out))))
        maps.reserve(out)
        with progress.passes(job.pairs()):
            for part in reducers.cover(
                whole.rows.cut(height), whole.cols and whole.cols.cut(width)
            ):
                self._store_part(job, part, out)

    def _store_part(self, job: Job, part: Rectangle[Sample], out: Any) -> None:
        values = np.empty((part.rows.size, part.across.size), out.dtype)
        chunks = Chunk(part.rows), None if part.cols is None else Chunk(part.cols)
        self.inner.store(reducers.job_between(_formulas(job), job.precision, *chunks), values)
        rows, cols = (slice(s.start, s.start + s.size) for s in (part.rows, part.across))
        maps.write(out[rows, cols], values)
        if part.cols and job.symmetric:
            maps.write(out[cols, rows], values.T)

    def band(self, job: Job, width: int) -> Doubles:
        """Run whole, since the caller keeps the band narrow."""
        return self.inner.band(job, width)

    def gradient(self, job: Job, weights: PairWeights, with_total: bool) -> Gradient:
        """Run whole, since the result is as large as the input."""
        return self.inner.gradient(job, weights, with_total)

    def segment_sums(self, job: Job, rows: Segments, cols: Segments | None = None) -> SegmentSums:
        def labelled(stripe: stripes.Stripe[Sample], own: Segments) -> stripes.Stripe[Sample]:
            return replace(
                stripe, labels=own.labels, segments=range(own.number), weights=own.weights
            )

        whole = _whole(job)
        across = None if cols is None else labelled(whole.across, cols)
        block = max(rows.number, cols.number) if cols else rows.block or rows.number
        kind = reducers.FoldedSums if rows.folded else reducers.SegmentSums
        reducer = kind(_formulas(job), job.precision, self.inner, block)
        return SegmentSums(
            *self.totals(job, reducer, Rectangle(labelled(whole.rows, rows), across))
        )

    def margins(self, job: Job) -> Margins:
        formulas = _formulas(job)
        count = len(formulas[0].terms) if len(formulas) == 1 else len(formulas) + 1
        reducer = reducers.Margins(formulas, job.precision, self.inner, count)
        return Margins(*self.totals(job, reducer, _whole(job)))

    def matmul(self, job: Job, v: Sample, mirrored: Sample | None = None) -> Products:
        both = job.symmetric or mirrored is not None
        reducer = reducers.Matmul(_formulas(job), job.precision, self.inner, v.width, both)
        return Products(*self.totals(job, reducer, _whole(job, v, mirrored)))

    def totals(self, job: Job, reducer: Reducer, whole: Rectangle[Sample]) -> list[Doubles]:
        """Run one pass, from where the checkpoint left it if there is one."""
        cut = grid.choose(reducer, whole, job.pair_cost(), self.memory)
        fresh, checkpoint = Pass({}, cut, 0, reducer.zeros(whole)), checkpoints.current()
        with checkpoint.returning_seeds() if checkpoint else contextlib.nullcontext():
            cost = reducer.pairs(whole) * job.pair_cost() / self.speed
            brief, stored = reducer.may_be_brief and checkpoints.is_brief(cost, fresh.totals), None
            if checkpoint and checkpoint.concerns(brief):
                allowed = {fingerprint.of_precision(p): p for p in (job.precision, *self.resumable)}
                fresh.job = fingerprint.of(reducer, whole)
                stored = checkpoint.resume(fresh, allowed, brief)
            if stored is None:
                _add_tiles(reducer, whole, fresh, cut.chunk, None)
                return fresh.totals
            reducer = replace(reducer, precision=allowed[stored.job["precision"]])
            # The same chunks give the same bits, but a job that ran out of memory must be able to
            # use less.
            _add_tiles(reducer, whole, stored, min(stored.grid.chunk, cut.chunk), checkpoint)
        # A checkpoint saves its sums again, after the caller may have changed the result.
        return [totals.copy() for totals in stored.totals]


def _formulas(job: Job) -> tuple[Formula, ...]:
    return tuple(factor.formula for factor in job.factors)


def _whole(job: Job, v: Sample | None = None, mirrored: Sample | None = None) -> Rectangle[Sample]:
    """Return all of K as one rectangle, whose columns carry v and whose rows carry `mirrored`."""
    rows = [factor.rows for factor in job.factors]
    if job.symmetric:
        return Rectangle(stripes.whole(rows, v), None)
    cols = [factor.cols or () for factor in job.factors]
    return Rectangle(stripes.whole(rows, mirrored), stripes.whole(cols, v))


def _add_tiles(
    reducer: Reducer,
    whole: Rectangle[Sample],
    state: Pass,
    chunk: int,
    checkpoint: Checkpoint | None,
) -> None:
    """Compute the tiles that the pass has not done, and add them to its totals."""
    tiles = grid.tiles(reducer, whole, state.grid)
    pairs = [reducer.pairs(tile) for tile in tiles]
    remaining = tiles[state.done :]
    with (
        checkpoint.guarding(state) if checkpoint else contextlib.nullcontext(),
        progress.passes(sum(pairs)),
        contextlib.closing(_results(reducer, remaining, chunk)) as results,
    ):
        progress.advance(sum(pairs[: state.done]))
        for tile, found in zip(remaining, results, strict=True):
            with state.step():
                reducer.add(state.totals, whole, found, tile)
            if checkpoint:
                checkpoint.note_change()


def _results(
    reducer: Reducer, tiles: list[Rectangle[Sample]], chunk: int
) -> Generator[Sequence[Doubles], None, None]:
    if (client := settings.current().cluster) is None:
        return (reducer.in_chunks(tile, chunk) for tile in tiles)
    from shiftgauge._engine.backends.batch import cluster

    return cluster.results(client, reducer, tiles, chunk)
