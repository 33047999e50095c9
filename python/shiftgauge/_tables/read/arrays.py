"""NumPy's files, and any two files as samples of numbers."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.files import Location
from shiftgauge._base.result import Result
from shiftgauge._engine.data.inputs import reconciled
from shiftgauge._tables.door import as_table, is_path
from shiftgauge._tables.errors import Option, TableError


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
    """Read two files as numbers, unscaled. A ``.npy`` file stays on disk, and is streamed.

    Of a table, each column of vectors gives a column for each item. Identifiers, timestamps and
    free text are left out. Any other text, or a missing cell, is an error.

    Parameters
    ----------
    x, y : path or TableFile
    columns, ignore : list, optional
        As in `compare`.
    """
    if not (is_path(x) and is_path(y)):
        raise TypeError("x and y must be paths; rows in memory go to mmd2 as they are")
    files, paths = (x, y), [os.fsdecode(x), os.fsdecode(y)]
    values = [read_array(path) if is_array_file(path) else None for path in paths]
    left_out: dict[Hashable, str] = {}
    if places := [place for place, own in enumerate(values) if not isinstance(own, np.ndarray)]:
        from shiftgauge._tables import selection  # These import Arrow, which arrays do not need.
        from shiftgauge._tables.read import matrices

        tables = [as_table(paths[place], files[place]) for place in places]
        found, left_out = matrices.of_tables(tables, selection.options(columns, ignore))
        for place, matrix in zip(places, found, strict=True):
            values[place] = matrix
    elif columns or ignore:
        raise TableError(
            Option("columns"), " and ", Option("ignore"), " need a table, and both files are arrays"
        )
    first, second = reconciled(values, list(map(_engine.as_sample, paths, values)))
    return Samples(x=first, y=second, left_out=left_out)


def is_array_file(path: str) -> bool:
    return path.lower().endswith((".npy", ".npz"))


def read_array(path: str) -> Any:
    """Return a memory map of a .npy file, or a .npz file's one array or dict of columns."""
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
