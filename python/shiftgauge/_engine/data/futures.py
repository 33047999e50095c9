"""Waits for tasks on a Dask cluster whose workers may be lost."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import distributed

from shiftgauge._base import progress

_INTERVAL = 0.1  # Progress and Ctrl-C get a chance after this many seconds.
_FRUITLESS_RETRIES = 4
_PATIENCE = 5.0  # The seconds to wait for the scheduler's word that tasks were restarted.


def in_order(client: Any, waiting: deque[Any]) -> Iterator[Any]:
    """Yield each future's result, then take that future from `waiting` and release it."""
    arrived = threading.Event()
    for future in waiting:
        future.add_done_callback(lambda _: arrived.set())
    while waiting:
        yield _first_result(client, waiting, arrived)
        waiting.popleft().release()


def release(waiting: deque[Any]) -> None:
    """Give up the futures. Dask cancels a task that nobody wants."""
    for future in waiting:
        future.release()


def _first_result(client: Any, waiting: deque[Any], arrived: threading.Event) -> Any:
    """Wait for the first future, however many workers are lost while the job gets on.

    Dask blames a worker's death on every task that was queued there, and fails them after a few
    deaths. So they are tried again, until several retries in a row have finished no task at all.
    """
    fruitless, most_finished = 0, 0
    while True:
        while not waiting[0].done():
            arrived.wait(_INTERVAL)
            arrived.clear()
            progress.advance(0)
        try:
            return waiting[0].result()
        except distributed.client.FutureCancelledError as error:
            raise OSError(f"the cluster gave up on the job: {error.reason}") from error
        except distributed.KilledWorker as error:
            finished = sum(future.status == "finished" for future in waiting)
            fruitless = 0 if finished > most_finished else fruitless + 1
            most_finished = max(most_finished, finished)
            if fruitless > _FRUITLESS_RETRIES:
                raise OSError(
                    "the cluster gave up on the job: its workers kept dying, and finished no task "
                    "in between; if they run out of memory, lower config(memory=...)"
                ) from error
            _retry(client, [future for future in waiting if future.status == "error"])


def _retry(client: Any, failed: list[Any]) -> None:
    try:
        client.retry(failed)
    except KeyError:
        # Dask's client raises this if a task that they depend on failed too, and it holds no future
        # for that one. The scheduler has restarted them all by then, and says so a moment later.
        deadline = time.monotonic() + _PATIENCE
        while any(future.status == "error" for future in failed) and time.monotonic() < deadline:
            time.sleep(_INTERVAL / 10)
