"""What the user has said of how a file is written."""

from __future__ import annotations

from typing import NamedTuple


class Dialect(NamedTuple):
    """Holds the user's word on a file. Where a field is None, the reader decides."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: int | None = None
    """The header's line, counted from 1, or 0 if the file has no header."""
    missing: tuple[str, ...] = ()
    """Further spellings of a missing value."""
    sheet: str | int | None = None
