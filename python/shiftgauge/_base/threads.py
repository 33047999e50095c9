"""Independent tasks, shared among the threads that the settings allow."""

from __future__ import annotations

import contextvars
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

from shiftgauge._base import settings

_Returned = TypeVar("_Returned")
_MOST_WORKERS = 4  # More would wait for the interpreter, so each gets several threads in the core.


def in_order(tasks: Iterable[Callable[[], _Returned]]) -> Iterator[_Returned]:
    """Yield the tasks' results in order. Only a few tasks are taken ahead of the last result.

    The first runs alone, so that whatever it caches is made once.
    """
    tasks, now, n_threads = iter(tasks), settings.current(), settings.info().threads
    n_workers = min(n_threads, _MOST_WORKERS)
    is_watched = now.progress or now.checkpoint or now.cluster or now.memory
    for task in tasks if n_workers == 1 or is_watched else itertools.islice(tasks, 1):
        yield task()

    def run(task: Callable[[], _Returned]) -> _Returned:
        with settings.config(threads=n_threads // n_workers, progress=False):
            return task()

    if (second := next(tasks, None)) is None:
        return
    pending: deque[Future[_Returned]] = deque()
    pool = ThreadPoolExecutor(n_workers)
    try:
        with threadpool_limits(1, "blas"):  # Its idle threads would spin on the workers' cores.
            for task in itertools.chain([second], tasks):
                pending.append(pool.submit(contextvars.copy_context().run, run, task))
                if len(pending) > n_workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
