"""Tiles as tasks on a Dask cluster, which does all the scheduling."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import distributed

from shiftgauge._base import checks, progress, settings
from shiftgauge._base.types import Doubles
from shiftgauge._engine.backends.batch.reducers import Rectangle, Reducer
from shiftgauge._engine.backends.batch.shipping import Sender
from shiftgauge._engine.backends.batch.stripes import Readable, Stripe
from shiftgauge._engine.data import futures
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
