"""From whatever a user passes as a table, a path included, to that table."""

from __future__ import annotations

import os

from shiftgauge._base.types import Data
from shiftgauge._tables.read.dialect import Dialect
from shiftgauge._tables.table import Table, held_table


def is_path(data: Data) -> bool:
    return isinstance(data, (str, bytes, os.PathLike))


def as_table(label: str, data: Data) -> Table:
    """Return a frame, dict, list or array as a table with this label, or a file under its path."""
    if not is_path(data):
        return held_table(label, data)
    from shiftgauge._tables.read import files  # It imports Arrow, which arrays do not need.

    return files.read_table(os.fsdecode(data), Dialect())
