"""Dask arrays, which are scanned where they lie."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import dask
import numpy as np

from shiftgauge._base import settings
from shiftgauge._base.types import Floats, Rows
from shiftgauge._engine.data import arrays
from shiftgauge._engine.data.sample import Sample

_Found = TypeVar("_Found")


def as_chunked(name: str, data: Any) -> Chunked:
    if not hasattr(type(data), "chunks"):
        raise TypeError(
            f"{name} is a Dask {type(data).__name__}; pass a Dask array, such as "
            f"{name}.to_dask_array(lengths=True)"
        )
    data = getattr(data, "data", data)  # of an xarray
    double = arrays.is_double(name, data.dtype)
    if (client := settings.current().cluster) is not None:
        data = client.persist(data)  # so that it is computed once for all the passes
    if np.isnan(data.shape).any():
        with dask.config.set(scheduler=client):
            data = data.copy().compute_chunk_sizes()
    grid = arrays.two_dimensional(name, data).rechunk({1: -1})
    return Chunked(name, grid, 0.0, None, double)


class Chunked(Sample):
    """Rows of any real type in a Dask array."""

    __slots__ = ()
    in_memory = False
    streamed = True
    loadable = False

    def deferred(self, rows: Rows) -> Any:
        return self.values[rows].astype(self.dtype)

    def transformed(self, function: Callable[[Floats], Floats]) -> Sample:
        floats = self.values.astype(self.dtype)
        return self.holding(floats.map_blocks(function, meta=np.empty((0, 0), self.dtype)))

    def on_host(self) -> NoReturn:
        raise TypeError(
            f"{self.name} is a Dask array, and this function needs all its rows in one process; "
            f"pass {self.name}.compute() if they fit"
        )

    def read(self, rows: Rows) -> Floats:
        (values,) = _computed([self.values[rows]])
        return np.require(np.asarray(values), self.dtype, "A")

    def scan(self, function: Callable[[Floats, int], _Found]) -> list[_Found]:
        starts = np.cumsum([0, *self.values.chunks[0]]).tolist()
        tasks = [
            dask.delayed(_scanned)(function, self.name, chunk, self.double, start)
            for chunk, start in zip(self.values.to_delayed().ravel(), starts, strict=False)
        ]
        return [item for found in _computed(tasks) for item in found]

    def kept(self) -> Sample:
        return self


def _computed(collections: list[Any]) -> Sequence[Any]:
    """Compute Dask collections, on the cluster of the settings if they have one."""
    if (client := settings.current().cluster) is None:
        return dask.compute(*collections)
    from shiftgauge._engine.data import futures

    waiting = deque(client.compute(collections))
    try:
        return list(futures.in_order(client, waiting))
    finally:
        futures.release(waiting)


def _scanned(
    function: Callable[[Floats, int], _Found], name: str, chunk: Any, double: bool, start: int
) -> list[_Found]:
    if not len(chunk):
        return []
    with settings.config(threads=1), np.errstate(over="ignore"):  # Dask runs a task on each thread
        grid = arrays.as_grid(f"{name}'s chunk from row {start}", chunk)
        rows = np.require(grid, np.float64 if double else np.float32, "A")
        return Sample(name, rows, 0.0).scan(lambda part, first: function(part, start + first))
