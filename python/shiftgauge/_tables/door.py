"""The one door for tables: whatever a user passes, a path included, goes through `as_table`."""

from __future__ import annotations

import itertools
import numbers
import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Exported
from shiftgauge._base.types import Data
from shiftgauge._tables.names import matches
from shiftgauge._tables.table import Table, held_table, is_one_column

_NUMBERS = numbers.Number, np.bool_


@dataclass
class TableFile(Exported):
    """A path, with what you know of how its file is written. It serves wherever a table does.

    The file is read as the commands read it, and only when it is needed. Messages then name its
    lines. A plain path serves too, so the options are needed only where a message asks for one.

    Parameters
    ----------
    path : str or path
    encoding : str, optional
        By default UTF-8.
    delimiter : str, optional
    decimal : {".", ","}, optional
    header : int, optional
        The header's line, counted from 1, or 0 if there is none.
    missing : list of str, optional
        Further spellings of a missing value.
    sheet : str or int, optional
        A sheet's name, or its number from 1. It is needed if several have cells.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: int | None = None
    missing: Iterable[str] | str | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ValueError(f"delimiter must be one character, not {self.delimiter!r}")
        if self.decimal is not None:
            checks.choice("decimal", self.decimal, (".", ","))
        if self.header is not None:
            self.header = checks.whole("header", self.header, 0)
        self.missing = self._markers()
        self._ahead: Table | None = None

    def __fspath__(self) -> str:
        return os.fsdecode(self.path)

    __str__ = __fspath__

    def has_column(self, name: Hashable) -> bool:
        """Return whether a column goes by this name. The file's next use does not read it again."""
        self._ahead = self._read()
        return bool(matches([name], self._ahead.names))

    def _markers(self) -> tuple[str, ...]:
        given = [self.missing] if isinstance(self.missing, str) else self.missing or ()
        return tuple(map(str, given))

    def _read(self) -> Table:
        from shiftgauge._tables.read import files  # It imports Arrow, which arrays do not need.

        table, self._ahead = self._ahead, None
        return table or files.table_in(self)


def is_path(data: Data) -> bool:
    return isinstance(data, (str, bytes, os.PathLike))


def as_file(path: Data) -> TableFile:
    return path if isinstance(path, TableFile) else TableFile(path)


def as_table(label: str, data: Data) -> Table:
    """Return a frame, dict, list or array as a table with this label, or a file under its path."""
    return as_file(data)._read() if is_path(data) else held_table(label, data)


def is_table(data: Data) -> bool:
    """Return whether the data needs the column model, because it is no plain array of numbers.

    Tables are files, frames, series, dicts of columns and lists of records. So are arrays and lists
    of rows that hold anything but numbers, such as text, dates or None.
    """
    if isinstance(data, np.ndarray):
        return data.dtype.kind not in "biufc" or bool(np.ma.is_masked(data))
    if isinstance(data, (list, tuple)):
        kinds = set(map(type, data))
        if kinds and kinds <= {list, tuple}:
            return is_table(list(itertools.chain.from_iterable(data)))
        return not all(issubclass(kind, _NUMBERS) for kind in kinds) and any(map(_is_mixed, data))
    if is_path(data) or isinstance(data, Mapping) or hasattr(type(data), "collect"):
        return True
    return is_one_column(data) or _engine.column_names(data) is not None


def _is_mixed(row: Any) -> bool:
    """Return whether an item of a list is, or holds, something other than numbers."""
    if isinstance(row, (list, tuple, np.ndarray)):
        return is_table(row)
    if hasattr(type(row), "to_frame"):  # A frame's row is a series.
        return is_table(np.asarray(row))
    is_array = hasattr(type(row), "__array__") and not isinstance(row, np.generic)
    return not is_array and not isinstance(row, (*_NUMBERS, range))
