"""Memory maps, read and written a chunk at a time.

A page that was touched counts as the process's memory until it is given back, so each chunk's are.
They stay in the system's file cache.
"""

from __future__ import annotations

import itertools
import mmap
import os
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base import platform, settings
from shiftgauge._base.types import Floats, Rows

CHUNK_BYTES = 2**24
"""How much of a sample a scan holds at a time."""


def _whole(array: Any) -> Any:
    """Return the memory map that the array views, unless it has none or that is copy-on-write."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    shared = isinstance(array.base, mmap.mmap) and isinstance(array, np.memmap)
    return array if shared and array.mode != "c" else None


def streams(array: Any) -> bool:
    """Return whether the array is a memory map that should not be taken whole."""
    if (whole := _whole(array)) is None or array.dtype.kind not in "fiub":
        return False
    chosen = settings.current()
    return bool(chosen.memory or chosen.cluster or whole.nbytes > CHUNK_BYTES)


def _chunks(array: Any, rows: Rows) -> Iterator[tuple[slice, Rows, slice]]:
    """Cut some rows into parts that each lie within one stretch of the file.

    A part is its places among those rows, its rows in the array, and its columns.
    """
    down, across = (max(1, abs(stride)) for stride in array.strides)
    height = max(1, CHUNK_BYTES // down)
    width = max(1, CHUNK_BYTES // across) if across > down else array.shape[1]
    spans: list[tuple[slice, Rows]]
    if isinstance(rows, slice):
        start, stop, _ = rows.indices(len(array))
        spans = [
            (slice(i - start, i - start + height), slice(i, min(i + height, stop)))
            for i in range(start, stop, height)
        ]
    else:
        cuts = np.unique([*rows.searchsorted(np.arange(0, len(array), height)), len(rows)])
        spans = [(slice(a, b), rows[a:b]) for a, b in itertools.pairwise(cuts)]
    memory = _whole(array).base
    for places, own in spans:
        for column in range(0, array.shape[1], width):
            yield places, own, slice(column, column + width)
            platform.give_back_pages(memory)


def read(array: Any, rows: Rows, dtype: Any) -> Floats:
    """Return a copy of some rows, in this type."""
    count = len(range(len(array))[rows] if isinstance(rows, slice) else rows)
    values = np.empty((count, array.shape[1]), dtype)
    with np.errstate(over="ignore"):  # reported as an infinity, with its place
        for places, own, columns in _chunks(array, rows):
            values[places, columns] = array[own, columns]
    return values


def write(array: Any, values: Floats) -> None:
    """Do ``array[:] = values``, and give back the pages if the array is a memory map."""
    if _whole(array) is None:
        array[:] = values
        return
    for places, own, columns in _chunks(array, slice(None)):
        array[own, columns] = values[places, columns]


def reserve(array: Any) -> None:
    """Claim the disk under a map that will be written, since a full one would raise SIGBUS."""
    if (whole := _whole(array)) is None or not _is_named(whole):
        return
    try:
        with open(whole.filename, "r+b") as file:
            platform.claim_disk(file, whole.offset, whole.nbytes)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(whole.filename)) from None


def _is_named(whole: Any) -> bool:
    return whole.filename is not None and os.path.isfile(whole.filename)


def _stamp(values: Any) -> int:
    """Return a checksum of three rows, which is enough to notice most wrong files at once."""
    return zlib.crc32(values[[0, len(values) // 2, -1]].tobytes())


class Address(NamedTuple):
    """How another process finds an array in a file."""

    path: str
    shape: tuple[int, ...]
    stored_as: str
    offset: int
    strides: tuple[int, ...]
    read_as: Any
    stamp: int

    def read(self, rows: Rows) -> Floats:
        try:
            file = np.memmap(self.path, mode="r")
            values = np.ndarray(self.shape, self.stored_as, file, self.offset, self.strides)
            if _stamp(values) != self.stamp:
                raise ValueError("it holds other rows there")
        except (OSError, TypeError, ValueError) as error:
            raise self.unreadable(getattr(error, "strerror", error)) from None
        return read(values, rows, self.read_as)

    def unreadable(self, cause: object) -> OSError:
        return OSError(
            f"a worker cannot read {self.path}: {cause}; a memory map must be on a file system "
            "that the workers share, under the same path"
        )


def address_of(array: Any, read_as: Any) -> Address | None:
    """Return the address of a view of a memory map, or None if the file has no name."""
    whole = _whole(array)
    if not _is_named(whole):
        return None
    whole.flush()
    offset = whole.offset + array.ctypes.data - whole.ctypes.data
    path = os.fspath(whole.filename)
    return Address(
        path, array.shape, array.dtype.str, offset, array.strides, read_as, _stamp(array)
    )
