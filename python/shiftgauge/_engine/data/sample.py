"""The handle that statistics hold in place of an array."""

from __future__ import annotations

import mmap
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, ClassVar, TypeVar

import numpy as np

from shiftgauge import _core
from shiftgauge._base import progress
from shiftgauge._base.types import Data, Doubles, Floats, Indices, Rows
from shiftgauge._engine.data import arrays, maps

_Found = TypeVar("_Found")

FEWEST_CELLS = 2**17
"""A smaller array is simply copied to floats."""


class Sample:
    """Finite rows of numbers, in memory. Statistics never read `values`.

    Subclasses keep their rows elsewhere: in a file, on a cluster, or on a GPU. They say what can be
    done with those rows by the three flags, `device`, `address` and `deferred`, so no other code
    needs to know their types.
    """

    __slots__ = ("columns", "double", "magnitude", "name", "size", "values", "width")

    in_memory: ClassVar[bool] = True
    """Whether `values` is a float matrix in this process, which the core can read as it is."""
    streamed: ClassVar[bool] = False
    """Whether the rows may be larger than memory, so that a job on them needs a memory limit."""
    loadable: ClassVar[bool] = True
    """Whether `on_host` can give all the rows at once."""

    def __init__(
        self,
        name: str,
        values: Any,
        magnitude: float,
        columns: list[Hashable] | None = None,
        double: bool | None = None,
    ) -> None:
        self.name = name
        self.values = values
        self.magnitude = magnitude  # no value is further from 0
        self.columns = columns
        self.double: bool = values.itemsize == 8 if double is None else double
        self.size: int
        self.width: int
        self.size, self.width = values.shape

    @property
    def dtype(self) -> Any:
        """The type that the rows are read as."""
        return np.float64 if self.double else np.float32

    @property
    def device(self) -> Any:
        """The GPU that holds the rows, if one does."""
        return None

    def address(self) -> maps.Address | None:
        """Return how another process can read the rows for itself, if it can."""
        return None

    def deferred(self, rows: Rows) -> Any:
        """Return some rows as a Dask array, if a cluster can compute them; otherwise None."""
        return None

    def holding(self, values: Any) -> Sample:
        """Return a sample like this one with other values, which are no larger."""
        return type(self)(self.name, values, self.magnitude, self.columns, self.double)

    def require_rows(self, least: int, purpose: str) -> None:
        if self.size < least:
            raise ValueError(
                f"{purpose} needs at least {least} rows in {self.name}, which has {self.size}"
            )

    def on_host(self) -> Floats:
        """Return all the rows at once. It may be the user's array: only read it."""
        return self.values

    def as_stored(self) -> Any:
        """Return what `on_host` does, or else the small integers that it would copy to floats."""
        return self.on_host()

    def read(self, rows: Rows) -> Floats:
        """Return some rows, in memory."""
        return self.values[rows]

    def probe(self, most: int) -> Floats:
        """Return at most this many rows, evenly spaced."""
        return self.read(np.arange(0, self.size, -(-self.size // most)))

    def transformed(self, function: Callable[[Floats], Floats]) -> Sample:
        """Return the sample after a function that keeps the shape and type of any chunk."""
        return self.holding(function(self.values))

    def chunks(self) -> Iterator[tuple[Floats, int]]:
        """Yield the rows a chunk at a time, each with the number of its first row."""
        step = max(1, maps.CHUNK_BYTES // (8 * self.width))
        return ((self.read(slice(i, i + step)), i) for i in range(0, self.size, step))

    def scan(self, function: Callable[[Floats, int], _Found]) -> list[_Found]:
        """Return function(chunk, number of its first row) for each chunk, called where it is."""
        return [function(*chunk) for chunk in self.chunks()]

    def projected(self) -> list[Doubles]:
        """Return each row's component along one fixed direction, chunk by chunk."""
        return self.scan(_projected)

    def trace_km(self, m: int) -> float:
        """Return e' K e, where these rows are the Gram matrix of m rows and the rest."""
        return _core.trace_km(progress.runtime(), self.on_host(), m)

    def named(self, name: str) -> Sample:
        sample = self.holding(self.values)
        sample.name = name
        return sample

    def take(self, rows: Rows) -> Sample:
        return self.holding(self.values[rows])

    def widened(self) -> Sample:
        """Return the rows in float64, so that jobs on them are computed in it."""
        values = np.asarray(self.on_host(), np.float64)
        return Sample(self.name, values, self.magnitude, self.columns)

    def kept(self) -> Sample:
        """Return a sample that is safe to hold after the user has reused the array."""
        owner: Any = self.values
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap):  # which may be larger than memory
            return self
        return self.holding(self.values.copy())

    def laid_out_as(self, data: Data, values: Floats) -> Floats:
        """Put a value for each cell in the shape and column order of the user's data."""
        given = arrays.column_names(data)
        if given and self.columns and given != self.columns:
            values = values[:, arrays.column_order(self.name, self.columns, self.name, given)]
        return values[:, 0] if self.width == 1 and np.ndim(data) == 1 else values

    def overlaps(self, array: Any) -> bool:
        both = isinstance(self.values, np.ndarray) and isinstance(array, np.ndarray)
        return both and np.shares_memory(self.values, array)

    def aligned_with(self, model: Sample) -> Sample:
        """Return these rows with the model's columns, matched by name if both have names."""
        if self.columns and model.columns and self.columns != model.columns:
            order = arrays.column_order(self.name, self.columns, model.name, model.columns)
            return Sample(self.name, self.values[:, order], self.magnitude, model.columns)
        if self.width != model.width:
            message = (
                f"{model.name} and {self.name} must have the same number of columns, "
                f"not {model.width} and {self.width}"
            )
            if 1 in (model.width, self.width):
                message += "; a 1-D array counts as one column, so pass one row as x[i : i + 1]"
            raise ValueError(message)
        return self


def device_of(samples: Iterable[Sample]) -> Any:
    """Return the GPU that holds any of the samples, or None."""
    held = {sample.device: sample.name for sample in samples if sample.device}
    if len(held) > 1:
        places = " and ".join(f"{name} is on {device}" for device, name in held.items())
        raise ValueError(f"{places}; move them to one device")
    return next(iter(held), None)


def split_among(samples: Iterable[Sample], rows: Indices) -> Iterator[tuple[Sample, Indices]]:
    """Yield each sample that has any of these rows of the stack, with its own numbers for them."""
    rows, start = np.sort(rows), 0
    for sample in samples:
        begin, end = rows.searchsorted([start, start + sample.size])
        if end > begin:
            yield sample, rows[begin:end] - start
        start += sample.size


def _projected(rows: Floats, _: int) -> Doubles:
    return _core.project(progress.runtime(), rows)


class Compact(Sample):
    """Rows of 8-bit or 16-bit integers in memory, which count as float64."""

    __slots__ = ("_floats",)
    in_memory = False

    def __init__(self, name: str, values: Any, magnitude: float) -> None:
        assert arrays.is_compact(values)
        super().__init__(name, values, magnitude, None, double=True)
        self._floats: Floats | None = None

    def holding(self, values: Any) -> Sample:
        return Compact(self.name, values, self.magnitude)

    def on_host(self) -> Floats:
        if self._floats is None:
            self._floats = self.values.astype(np.float64)
        return self._floats

    def as_stored(self) -> Any:
        return self.values

    def read(self, rows: Rows) -> Floats:
        return self.values[rows].astype(np.float64)

    def transformed(self, function: Callable[[Floats], Floats]) -> Sample:
        return Sample(self.name, function(self.on_host()), self.magnitude)
