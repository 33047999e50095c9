"""Matrices in .npy and safetensors files, end to end."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shiftgauge._base.types import Floats, Indices, Rows
from shiftgauge._engine.data import maps


def npy(path: str) -> Any:
    """Return a memory map of a .npy file."""
    try:
        return np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        cause = "it holds objects" if "objects" in str(error) else error
        raise ValueError(f"{path} is not a readable NumPy array: {cause}") from None


@contextlib.contextmanager
def _safetensors(path: str) -> Iterator[Any]:
    try:
        import ml_dtypes  # noqa: F401  It gives NumPy the type bfloat16.
        from safetensors import SafetensorError, safe_open
    except ImportError:
        raise ImportError(f'{path} needs: pip install "shiftgauge[safetensors]"') from None
    try:
        with safe_open(path, "numpy") as file:
            yield file
    except SafetensorError as error:
        raise ValueError(f"{path} is not a readable safetensors file: {error}") from None


def matrices_in(path: str) -> list[str]:
    """Return the names of a safetensors file's matrices."""
    with _safetensors(path) as file:
        names = file.keys()
        return [name for name in names if len(file.get_slice(name).get_shape()) == 2]


@dataclass(frozen=True)
class Shard:
    """Holds where one matrix is. There may be many, so its file is open only to be read."""

    path: str
    tensor: str | None
    """Its name in a safetensors file, or None for a .npy file."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, path: str, tensor: str | None) -> Shard:
        if tensor is None:
            array = npy(path)
            return cls(path, None, array.shape, array.dtype)
        with _safetensors(path) as file:
            own = file.get_slice(tensor)
            shape = tuple(own.get_shape())
            return cls(
                path, tensor, shape, (own[:1] if shape[0] else file.get_tensor(tensor)).dtype
            )

    def read_into(self, rows: Indices, out: Floats) -> None:
        """Copy some strictly rising rows, a stretch of the file at a time."""
        stretches = rows // max(1, maps.CHUNK_BYTES // (8 * self.shape[1]))
        edges = [0, *(np.flatnonzero(np.diff(stretches)) + 1).tolist(), len(rows)]
        for begin, end in itertools.pairwise(edges):
            first, stop = int(rows[begin]), int(rows[end - 1]) + 1
            if self.tensor is None:
                values = npy(self.path)[first:stop]
            else:
                with _safetensors(self.path) as file:
                    values = file.get_slice(self.tensor)[first:stop]
            is_whole = end - begin == stop - first
            out[begin:end] = values if is_whole else values[rows[begin:end] - first]


@dataclass(frozen=True)
class Shards:
    """Holds a stretch of the rows of some shards. It has an array's shape and type."""

    parts: Sequence[Shard]
    rows: range

    @classmethod
    def of(cls, parts: Sequence[Shard]) -> Shards:
        """Return all the rows, if the shards are matrices of one width and type."""
        first = parts[0]
        for own in parts:
            if len(own.shape) != 2:
                raise ValueError(f"{own.path} has the shape {own.shape}, and a shard is a matrix")
            if (own.shape[1], own.dtype) != (first.shape[1], first.dtype):
                raise ValueError(
                    f"{own.path} has {own.shape[1]} columns of {own.dtype}, but {first.path} has "
                    f"{first.shape[1]} of {first.dtype}; shards must be alike"
                )
        return cls(parts, range(sum(own.shape[0] for own in parts)))

    ndim = 2

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.parts[0].shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.parts[0].dtype

    @property
    def read_as(self) -> np.dtype[Any]:
        """The type as NumPy knows it, which for bfloat16 is float32."""
        return np.dtype(np.float32) if self.dtype.name == "bfloat16" else self.dtype

    def within(self, rows: slice) -> Shards:
        return replace(self, rows=self.rows[rows])

    def read(self, rows: Rows, dtype: Any) -> Floats:
        """Return a copy of some rows, in this type."""
        if isinstance(rows, slice):
            own = self.rows[rows]
            wanted = np.arange(own.start, own.stop, own.step)
        else:
            wanted = self.rows.start + self.rows.step * rows
        if (np.diff(wanted) <= 0).any():
            rising, back = np.unique(wanted, return_inverse=True)
            return Shards.of(self.parts).read(rising, dtype)[back]
        out, start = np.empty((len(wanted), self.shape[1]), dtype), 0
        for part in self.parts:
            begin, end = wanted.searchsorted([start, start + part.shape[0]])
            if end > begin:
                with np.errstate(over="ignore"):  # reported as an infinity, with its place
                    part.read_into(wanted[begin:end] - start, out[begin:end])
            start += part.shape[0]
        return out
