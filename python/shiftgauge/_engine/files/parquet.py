"""A Parquet column of vectors, decoded once into a temporary file.

Parquet can be read only from the start of a row group, and a job reads its rows many times.
"""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

_ROWS_AT_ONCE = 512
_BUFFER = 2**20


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Any]:
    with open(path, "rb") as stream:
        try:
            yield parquet.ParquetFile(stream, buffer_size=_BUFFER, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} is not a readable Parquet file: {error}") from None


def columns_in(path: str) -> dict[str, bool]:
    """Return whether each column holds lists of numbers."""
    with _opened(path) as file:
        return {field.name: _holds_vectors(field.type) for field in file.schema_arrow}


def _holds_vectors(dtype: Any) -> bool:
    dtype = getattr(dtype, "storage_type", dtype)  # as of Arrow's tensors
    if not str(dtype).startswith(("list", "large_list", "fixed_size_list")):
        return False
    return bool(pa.types.is_floating(dtype.value_type) or pa.types.is_integer(dtype.value_type))


def vectors(paths: Sequence[str], column: str) -> Any:
    """Return a memory map of all the files' vectors. Its file has no name, and goes with it."""
    first, size = None, 0
    with tempfile.TemporaryFile() as spool:
        for path in paths:
            for rows in _batches(path, column, first):
                first = rows[:1].copy() if first is None else first
                spool.write(rows.data)
                size += len(rows)
        if first is None:
            raise ValueError(f"{paths[0]} has no rows")
        spool.flush()
        return np.memmap(spool, first.dtype, "r", shape=(size, first.shape[1]))


def _batches(path: str, column: str, like: Any) -> Iterator[Any]:
    """Yield the column as matrices, which must have the width and type of any that came before."""
    if not columns_in(path).get(column):
        raise ValueError(f"{path} has no column of vectors named {column!r}")
    start = 0
    with _opened(path) as file:
        for batch in file.iter_batches(_ROWS_AT_ONCE, columns=[column], use_threads=False):
            lists = getattr(batch[0], "storage", batch[0])
            lengths = pc.fill_null(pc.list_value_length(lists), 0).to_numpy()
            width = int(np.bincount(lengths).argmax()) if like is None else like.shape[1]
            if (is_odd := (lengths != width) | (lengths == 0)).any():
                length = lengths[is_odd.argmax()]
                problem = f"{length} numbers, and not {width}," if length else "a missing cell"
                raise ValueError(
                    f"{path}: column {column!r} has {problem} at row {start + is_odd.argmax()}"
                )
            flat = lists.flatten()
            if flat.null_count:
                row = start + pc.index(flat.is_null(), True).as_py() // width
                raise ValueError(f"{path}: column {column!r} lacks a number at row {row}")
            rows = np.ascontiguousarray(flat.to_numpy()).reshape(-1, width)
            if like is not None and rows.dtype != like.dtype:
                raise ValueError(
                    f"{path}: column {column!r} holds {rows.dtype}, but earlier files hold "
                    f"{like.dtype}; write them with one type"
                )
            like, start = rows, start + len(rows)
            yield rows
