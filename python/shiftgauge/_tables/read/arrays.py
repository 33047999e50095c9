"""NumPy's files, and any two files as samples of numbers."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.files import Location
from shiftgauge._base.result import Result
from shiftgauge._engine.data.inputs import reconciled
from shiftgauge._engine.files import listing
from shiftgauge._engine.files.opening import rows_in
from shiftgauge._engine.files.shards import Shards
from shiftgauge._tables.door import as_table, is_path
from shiftgauge._tables.errors import Option, TableError

_OF_ARRAYS = (".npy", ".npz", ".safetensors")


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class Samples(Result):
    """Holds the result of `read_samples`."""

    x: Any
    """The first file's rows, checked, for `mmd2`, `mmd_test` and their kin. It has a ``size``."""
    y: Any
    left_out: dict[Hashable, str]
    """The reason for each column that was left out."""


def read_samples(
    x: Location,
    y: Location,
    *,
    columns: Iterable[Hashable] | None = None,
    ignore: Iterable[Hashable] | None = None,
) -> Samples:
    """Read two files as numbers, unscaled.

    Files of ``.npy`` and safetensors are streamed, and so is a Parquet column of vectors that is
    the only one named. Each may be a folder or a pattern of shards.

    Of a table, each column of vectors gives a column for each item. Identifiers, timestamps and
    free text are left out. Any other text, or a missing cell, is an error.

    Parameters
    ----------
    x, y : path or TableFile
    columns, ignore : list, optional
        As in `compare`. `columns` also chooses the matrix of a safetensors file.
    """
    if not (is_path(x) and is_path(y)):
        raise TypeError("x and y must be paths; rows in memory go to mmd2 as they are")
    files, paths = (x, y), [os.fsdecode(x), os.fsdecode(y)]
    named = [columns] if isinstance(columns, str) else None if columns is None else list(columns)
    columns, left_out = named, dict[Hashable, str]()
    values = [_streamed(path, named, bool(ignore)) for path in paths]
    if places := [place for place, own in enumerate(values) if own is None]:
        from shiftgauge._tables import selection  # These import Arrow, which arrays do not need.
        from shiftgauge._tables.read import matrices

        tables = [as_table(paths[place], files[place]) for place in places]
        found, left_out = matrices.of_tables(tables, selection.options(columns, ignore))
        for place, matrix in zip(places, found, strict=True):
            values[place] = matrix
    elif (columns or ignore) and all(_kind(path) == "npy" for path in paths):
        raise TableError(
            Option("columns"), " and ", Option("ignore"), " need a table, and both files are arrays"
        )
    first, second = reconciled(values, list(map(_engine.as_sample, paths, values)))
    return Samples(x=first, y=second, left_out=left_out)


def _kind(path: str) -> str | None:
    if path.lower().endswith(".npz"):
        return "npy"
    return listing.kind_of(path, listing.shards_of(path))


def _streamed(path: str, columns: Sequence[Hashable] | None, ignores: bool) -> Any:
    """Return a file's rows if they need no reading as a table, and otherwise None."""
    if path.lower().endswith(".npz"):
        return array if isinstance(array := read_array(path), np.ndarray) else None
    kind, wanted = _kind(path), str(columns[0]) if columns else None
    if kind == "parquet":
        from shiftgauge._engine.files import parquet

        are_vectors = parquet.columns_in(listing.shards_of(path)[0])
        chosen = list(map(str, columns or are_vectors))
        if ignores or len(chosen) > 1 or not are_vectors.get(chosen[0]):
            return None
    elif kind == "safetensors" and (ignores or len(columns or ()) > 1):
        raise TableError(f"{path} is no table; name one of its matrices in ", Option("columns"))
    return kind and rows_in(path, wanted)


def is_array_file(path: str) -> bool:
    """Return whether a path holds arrays and no table. A pickle is refused."""
    files = listing.shards_of(path)
    return bool(files) and all(own.lower().endswith(_OF_ARRAYS) for own in files)


def read_array(path: str) -> Any:
    """Return a path's matrix, or a .npz file's one array or dict of columns."""
    if not path.lower().endswith(".npz"):
        rows = rows_in(path)
        return rows.read(slice(None), rows.read_as) if isinstance(rows, Shards) else rows
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return stored
        with stored:
            arrays = dict(stored)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it is something else, or holds objects" if "pickle" in str(error) else error
        raise ValueError(f"{path} is not a readable NumPy array: {cause}") from None
    if all(np.ndim(array) == 1 for array in arrays.values()) and len(arrays) > 1:
        return arrays
    if len(arrays) != 1:
        raise ValueError(
            f"{path} holds {len(arrays)} arrays ({', '.join(arrays)}); it must hold one, or a "
            "one-dimensional array for each column"
        )
    (only,) = arrays.values()
    return only
