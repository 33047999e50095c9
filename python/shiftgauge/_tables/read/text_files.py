"""Opens a file of text, which may be compressed with gzip."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import zlib
from collections.abc import Iterator
from typing import Any, TextIO

from shiftgauge._tables.door import TableFile
from shiftgauge._tables.errors import Option, TableError


@contextlib.contextmanager
def opened(path: str, dialect: TableFile) -> Iterator[TextIO]:
    """Give the file with its line breaks as they are. An error in reading it names its cause."""
    opener: Any = gzip.open if path.lower().endswith(".gz") else open
    codec = codecs.lookup(dialect.encoding or "utf-8").name
    codec = "utf-8-sig" if codec == "utf-8" else codec  # This skips any byte order mark.
    try:
        with opener(path, "rt", encoding=codec, newline="") as file:
            yield file
    except UnicodeError:
        raise not_text(path, dialect) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None


def not_text(path: str, dialect: TableFile) -> TableError:
    return TableError(
        f"{path} is binary, or not {dialect.encoding or 'UTF-8'} text; if it is text, pass ",
        Option("encoding", "cp1252"),
        " or ",
        Option("encoding", "utf-16"),
        ", once for each file if they differ",
    )
