"""Tiles as tasks on a Dask cluster, which does all the scheduling."""

from __future__ import annotations

import functools
import warnings
import zlib
from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import distributed
import numpy as np
from dask.sizeof import sizeof

from shiftgauge._base import checks, progress, settings
from shiftgauge._base.types import Doubles, Floats, Indices, Rows
from shiftgauge._engine.backends.batch.reducers import Rectangle, Reducer
from shiftgauge._engine.backends.batch.stripes import Piece, Readable, Stripe, as_index
from shiftgauge._engine.data import futures, maps
from shiftgauge._engine.data.sample import Sample


class _Task(NamedTuple):
    """What all the tiles of a pass share."""

    reducer: Reducer
    chunk: int
    simd: str | None


def results(
    client: Any, reducer: Reducer, tiles: list[Rectangle[Sample]], chunk: int
) -> Generator[Sequence[Doubles], None, None]:
    """Yield each tile's totals, in order. Closing the generator cancels what is left.

    All tasks are submitted at once. Dask then keeps a stripe on each worker that has fetched it,
    so a worker fetches it at most once. Nothing is scattered or tied to a worker, since that could
    not be computed again after the worker died.
    """
    if not client.nthreads():
        checks.warn("the cluster has no workers yet; the job waits for one")
    task, sender = _Task(reducer, chunk, settings.forced_simd()), Sender(client)
    waiting = deque[Any]()
    try:
        for rank, tile in enumerate(tiles):
            sides = [sender.sent(side) for side in tile.sides]
            future = client.submit(shiftgauge_tile, task, *sides, priority=-rank, pure=False)
            waiting.append(future)
        sender.release()
        for tile, totals in zip(tiles, futures.in_order(client, waiting), strict=True):
            yield totals
            progress.advance(reducer.pairs(tile))
    finally:
        sender.release()
        futures.release(waiting)


def shiftgauge_tile(
    task: _Task, rows: Stripe[Readable], cols: Stripe[Readable] | None = None
) -> Sequence[Doubles]:
    """Compute one tile on a worker. Dask's dashboard shows this function's name."""
    worker = distributed.get_worker()
    state = worker.state.tasks[worker.get_current_task()]

    def stop_if_cancelled(done: int, total: int) -> None:
        if state.state == "cancelled":  # Dask cannot stop a running task itself.
            raise distributed.Reschedule

    # A worker runs one task on each of its threads.
    with settings.config(threads=1, simd=task.simd, progress=stop_if_cancelled):
        return task.reducer.in_chunks(Rectangle(rows, cols), task.chunk)


class Sender:
    """Submits one task for each stripe, which all the stripe's tiles depend on."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._futures: dict[int, Any] = {}
        self._address_of = functools.cache(lambda sample: sample.address())

    def sent(self, stripe: Stripe[Sample]) -> Any:
        """Return the future of the stripe as workers can read it."""
        if id(stripe) not in self._futures:
            sources = [
                [self._portable(sample, piece.rows) for sample in piece.sources]
                for piece in stripe.pieces
            ]
            pieces = tuple(Piece[Any](p.place, (), range(len(p.rows))) for p in stripe.pieces)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._futures[id(stripe)] = self._client.submit(
                    shiftgauge_stripe, replace(stripe, pieces=pieces), sources, pure=False
                )
        return self._futures[id(stripe)]

    def release(self) -> None:
        while self._futures:
            self._futures.popitem()[1].release()

    def _portable(self, sample: Sample, rows: range | Indices) -> Any:
        """Return some rows as `_FileRows`, as an array, or as the future of an array."""
        if address := self._address_of(sample):
            return _FileRows(address, rows, _checksum(sample, rows, sample.width))
        if (deferred := sample.deferred(as_index(rows))) is not None:
            return self._client.compute(deferred)
        return np.ascontiguousarray(sample.read(as_index(rows)))


@dataclass(frozen=True)
class _FileRows:
    """Some rows of a file, numbered from 0."""

    address: maps.Address
    rows: range | Indices
    checksum: int
    """The checksum of those rows as the client has them mapped."""

    def read(self, rows: Rows) -> Floats:
        assert isinstance(rows, slice)
        return self.address.read(as_index(self.rows[rows]))

    def verified(self) -> _FileRows:
        if _checksum(self.address, self.rows, self.address.shape[1]) != self.checksum:
            raise self.address.unreadable("it holds other rows there")
        return self


def _checksum(source: Readable, rows: range | Indices, width: int) -> int:
    checksum, step = 0, max(1, maps.CHUNK_BYTES // (8 * width))
    for start in range(0, len(rows), step):
        checksum = zlib.crc32(source.read(as_index(rows[start : start + step])).data, checksum)
    return checksum


def shiftgauge_stripe(stripe: Stripe[Readable], sources: list[list[Any]]) -> Stripe[Readable]:
    """Give a stripe its sources on a worker. Dask's dashboard shows this function's name."""

    def readable(source: Any) -> Readable:
        if isinstance(source, _FileRows):
            return source.verified()
        return Sample("", np.asarray(source), 0.0)

    pieces = (
        replace(piece, sources=tuple(map(readable, own)))
        for piece, own in zip(stripe.pieces, sources, strict=True)
    )
    return replace(stripe, pieces=tuple(pieces))


def _bytes_in(stripe: Stripe[Readable]) -> int:
    """Return the stripe's bytes, by which Dask places tasks and spills to disk."""
    held = [getattr(s, "values", None) for piece in stripe.pieces for s in piece.sources]
    return 1024 + sum(a.nbytes for a in (*held, stripe.labels, stripe.weights) if a is not None)


sizeof.register(Stripe, _bytes_in)
