"""The rows of a delimited file as columns of text, read a chunk at a time.

Arrow parses a chunk in which every record is a well-formed row of data, as nearly all are. It would
pass over broken quotes and cannot name lines, so any other chunk is read record by record.
"""

from __future__ import annotations

import io
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from shiftgauge._base import checks
from shiftgauge._base.types import Indices
from shiftgauge._tables.errors import NoRowsError, Option, TableError
from shiftgauge._tables.read import records
from shiftgauge._tables.read.layout import Layout
from shiftgauge._tables.read.records import Record

CHUNK_CHARACTERS = 2**20
_CHARACTERS_FOR_COLUMN = 2**10  # A wide table takes longer chunks, since each column has a cost.
_MOST_LINES_IN_CELL = 200  # So many lines are added to a chunk at most, to close its last quote.
_BYTE_ORDER_MARK = "\ufeff"
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_SPACERS_IN_ANY_FILE = 3


class Rows(NamedTuple):
    """Holds rows of data."""

    columns: list[Any]
    """An Arrow array of text for each column."""
    lines: Indices
    """The line on which each row begins."""


def read(path: str, begun: str, file: TextIO, delimiter: str, found: Layout) -> Rows:
    """Return all the rows. `begun` holds those of their lines that were taken from the file."""
    reader = _Reader(path, delimiter, found)
    chunk_length = max(CHUNK_CHARACTERS, _CHARACTERS_FOR_COLUMN * reader.width)
    chunks = []
    while text := _whole_records(begun + file.read(chunk_length), file):
        chunks.append(reader.by_arrow(text) or reader.by_record(text, file))
        begun = ""
    if not any(len(chunk.lines) for chunk in chunks):
        raise NoRowsError(f"{path} has a header and no rows")
    pieces = zip(*(chunk.columns for chunk in chunks), strict=True)
    lines = np.concatenate([chunk.lines for chunk in chunks])
    full = _without_total(path, Rows([pa.chunked_array(own) for own in pieces], lines))
    return _with_empty_rows(path, full, np.array(reader.empty_lines, np.int64))


def _without_total(path: str, rows: Rows) -> Rows:
    """Drop the last row if it opens with a word for a total, which no other row has there."""
    column = next((own for own in rows.columns if own[-1].as_py().strip()), rows.columns[0])
    cell = column[-1].as_py()
    if not _TOTAL.fullmatch(cell.strip()) or pc.sum(pc.equal(column, cell)).as_py() > 1:
        return rows
    checks.warn(f"{path}: line {rows.lines[-1]} is a total, and is left out")
    return Rows([own[:-1] for own in rows.columns], rows.lines[:-1])


def _with_empty_rows(path: str, full: Rows, empty_lines: Indices) -> Rows:
    """Put the rows that have no value back among the full ones, unless they are only layout.

    Those after the last full row are padding. The others are spacers if they are few: at most the
    square root of the number of full rows, which is how far chance alone would move that number.
    Any more are rows that have lost their values, and a comparison must see them.
    """
    empty_lines = empty_lines[empty_lines < full.lines.max(initial=0)]
    if not len(empty_lines):
        return full
    are_few = len(empty_lines) <= max(_SPACERS_IN_ANY_FILE, math.sqrt(len(full.lines)))
    # With one column, an empty row looks just like the blank line of a double-spaced file.
    is_double_spaced = len(full.columns) == 1 and np.array_equal(empty_lines + 1, full.lines)
    if are_few or is_double_spaced:
        checks.warn(
            f"{path}: rows with no value at all are left out ({len(empty_lines):,}, from line "
            f"{empty_lines[0]} on); if they are rows of missing values, write NA in them"
        )
        return full
    lines = np.concatenate([full.lines, empty_lines])
    order = lines.argsort(kind="stable")
    blanks = pa.repeat("", len(empty_lines))
    columns = [pa.chunked_array([*own.chunks, blanks]).take(order) for own in full.columns]
    return Rows(columns, lines[order])


def _whole_records(text: str, file: TextIO) -> str:
    """Return the text with the rest of its last line, and of any quoted cell that is open there."""
    parts = [text, file.readline()]
    n_quotes = sum(part.count('"') for part in parts if '"' in part)
    while n_quotes % 2 and len(parts) < _MOST_LINES_IN_CELL:
        parts.append(file.readline())
        n_quotes += parts[-1].count('"')
    return "".join(parts)


class _Reader:
    """Reads the chunks of one file in their order, and counts its lines."""

    def __init__(self, path: str, delimiter: str, found: Layout) -> None:
        self._path, self._delimiter, self._length = path, delimiter, found.length
        self._header = found.header.cells if found.header else []
        has_more_names = any(cell.strip() for cell in self._header[found.width :])
        self.width = len(self._header) if has_more_names else found.width
        self._next_line = found.first_line
        self.empty_lines: list[int] = []
        """The lines that have cells, but no value in any. A blank line has no cells."""

    def by_arrow(self, text: str) -> Rows | None:
        """Return the rows of a chunk, or None if any of its records needs a closer look."""
        columns = _parsed(text, self._delimiter, self._length)
        if columns is None or len(columns) < self.width or not self._are_data(columns):
            return None
        spans = np.ones(len(columns[0]), np.int64)
        if '"' in text and _count_lines(text) > len(spans):
            for column in columns:
                spans += pc.count_substring_regex(column, r"\r\n?|\n").to_numpy()
        ends = self._next_line + np.cumsum(spans)
        self._next_line = int(ends[-1])
        return Rows(columns[: self.width], ends - spans)

    def _are_data(self, columns: list[Any]) -> bool:
        """Return whether no row is blank, repeats the header, or has cells past the last one."""
        header = self._header
        if len(header) == len(columns) and _has_row(
            columns, lambda place, cells: pc.equal(cells, header[place])
        ):
            return False
        if _has_row(columns, lambda _, cells: _are_blank(cells)):
            return False
        return all(pc.all(_are_blank(column)).as_py() for column in columns[self.width :])

    def by_record(self, text: str, file: TextIO) -> Rows:
        """Return the rows of a chunk. Its last record may go on in the file."""
        rows = list(self._rows(self._records(text, file)))
        # The zip is not strict, so that the empty cells after the last column fall away.
        cells_down = zip(*(row.cells for row in rows), strict=False) if rows else [()] * self.width
        columns = [pa.array(own, pa.string()) for own in itertools.islice(cells_down, self.width)]
        return Rows(columns, np.array([row.line for row in rows], np.int64))

    def _records(self, text: str, file: TextIO) -> Iterator[Record]:
        """Yield the records that begin in the chunk, and any on lines that those made it take."""
        n_taken = 0

        def lines() -> Iterator[str]:
            nonlocal n_taken
            for line in itertools.chain(io.StringIO(text, newline=""), file):
                n_taken += 1
                yield line.removeprefix(_BYTE_ORDER_MARK)  # Each of several joined files has one.

        first_line, n_lines = self._next_line, _count_lines(text)
        for record in records.of_lines(self._path, lines(), self._delimiter, first_line=first_line):
            yield record
            self._next_line = record.last_line + 1
            if self._next_line - first_line == n_taken >= n_lines:
                return

    def _rows(self, found: Iterable[Record]) -> Iterator[Record]:
        """Yield the records that are rows of data, and refuse any of the wrong length."""
        width, padded_lengths = self.width, (self._length, len(self._header))
        for record in found:
            cells, length = record.cells, len(record.cells)
            # In a file of one column, "" is a missing cell.
            if record.is_blank() and not (self._length == 1 and cells == [""]):
                if length > 1 or self._length == 1:
                    self.empty_lines.append(record.line)
            elif cells != self._header:  # It comes again where files were joined end to end.
                is_padded = length > width and length in padded_lengths
                if length != width and (not is_padded or "".join(cells[width:]).strip()):
                    raise TableError(
                        f"{self._path} is ragged: line {record.line} has {length} of {width} "
                        "cells; if titles stand above the header, give its line as ",
                        Option("header"),
                    )
                yield record


def _parsed(text: str, delimiter: str, length: int) -> list[Any] | None:
    """Return the columns of records of this length, or None if `csv` might read them otherwise."""
    if not delimiter.isascii() or _BYTE_ORDER_MARK in text:
        return None
    data, has_quotes = text.encode(), '"' in text
    if (has_quotes or delimiter == " ") and not _is_well_formed(data, delimiter):
        return None
    names = list(map(str, range(length)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [own.chunk(0) if own.num_chunks == 1 else own.combine_chunks() for own in table]
    if has_quotes or not _has_leading_space(data, delimiter):
        return columns
    return [pc.ascii_ltrim(column, " ") for column in columns]


def _is_well_formed(data: bytes, delimiter: str) -> bool:
    """Return whether each cell is properly quoted, or begins with neither a quote nor a space."""
    mark = rf"\x{ord(delimiter):02x}"
    inside = r'[^"\t]' if delimiter == "\t" else '[^"]'  # `records` judges a quoted tab.
    bare = rf'[^" {mark}\r\n][^{mark}\r\n]*'
    cell = rf'(?:"(?:{inside}|"")*"|{bare}){"" if delimiter == " " else "?"}'
    pattern = rf"^{cell}(?:(?:{mark}|\r\n?|\n){cell})*[\r\n]*$"
    return bool(pc.match_substring_regex(pa.scalar(data, pa.large_binary()), pattern).as_py())


def _has_leading_space(data: bytes, delimiter: str) -> bool:
    octets = np.frombuffer(data, np.uint8)
    before = octets[:-1][octets[1:] == ord(" ")]
    return data.startswith(b" ") or bool(np.isin(before, list(f"{delimiter}\r\n".encode())).any())


def _count_lines(text: str) -> int:
    n_breaks = text.count("\n")
    if "\r" in text:
        n_breaks += text.count("\r") - text.count("\r\n")
    return n_breaks if text.endswith(("\r", "\n")) else n_breaks + 1


def _are_blank(cells: Any) -> Any:
    return pc.equal(pc.utf8_trim_whitespace(cells), "")


def _has_row(columns: list[Any], fits: Callable[[int, Any], Any]) -> bool:
    """Return whether all the cells of some row fit. The first column nearly always settles it."""
    fitting = True
    for place, column in enumerate(columns):
        fitting = pc.and_(fitting, fits(place, column))
        if not pc.any(fitting).as_py():
            return False
    return True
