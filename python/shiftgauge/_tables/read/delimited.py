"""CSV and TSV files as tables of text."""

from __future__ import annotations

import codecs
import re
from typing import Any, TextIO

import pyarrow.compute as pc

from shiftgauge._tables.door import TableFile
from shiftgauge._tables.errors import NoRowsError
from shiftgauge._tables.read import body, layout, records, text_files
from shiftgauge._tables.read.layout import Layout
from shiftgauge._tables.read.records import Record
from shiftgauge._tables.table import Table, require_width

# The head is the first lines of a file, from which its layout is judged.
_HEAD_LINES = 200
_HEAD_CHARACTERS = 2**21
_FEWEST_HEAD_LINES = 9
_IN_EMPTY_ROW = layout.DELIMITERS + ' "\r\n'

_MISREAD_MARK = codecs.BOM_UTF8.decode("latin-1")  # It shows that a file is UTF-8 after all.
_QUOTED_AND_SPACED = re.compile(r'"[^"]*"( "[^"]*")+\s*[\r\n]"[^"]*" ')  # It is R's default.


def read(path: str, dialect: TableFile) -> Table:
    """Return the table in a delimited text file, which may be compressed with gzip."""
    with text_files.opened(path, dialect) as file:
        return of_text(path, file, dialect)


def of_text(path: str, file: TextIO, dialect: TableFile) -> Table:
    """Return the table in delimited text, whose line breaks the file must leave as they are."""
    head = _head(file, _HEAD_LINES + (dialect.header or 0))
    if any("\0" in line or line.startswith(_MISREAD_MARK) for line in head):
        raise text_files.not_text(path, dialect)
    delimiter, found = _delimiter_and_layout(path, head, dialect)
    begun = "".join(head[found.first_line - 1 :])
    columns, lines = body.read(path, begun, file, delimiter, found)

    names: list[str] = []
    if found.header:
        over_row_names = [""] if found.has_row_names else []
        header = [*over_row_names, *found.header.cells][: found.width]
        names, columns = _under_header(header, columns)
    # A header of 0, 1, 2 and so on is what pandas writes for columns that have no names.
    named = names != [str(position) for position in range(len(names))]
    width = len(names) if found.header else found.width
    require_width(path, width)
    return Table(
        path,
        names if named else range(width),
        columns,
        named=named,
        from_file=True,
        from_text=True,
        lines=lines,
        decimal=dialect.decimal,
        european=delimiter == ";",
        missing=dialect._markers(),
        index=tuple(names[:1]) if found.has_row_names else (),
    )


def _head(file: TextIO, most_lines: int) -> list[str]:
    """Take the first lines from the file. Very long lines make them fewer, and empty ones more."""
    head, n_characters, n_filled = [], 0, 0
    for line in file:
        head.append(line)
        n_characters += len(line)
        n_filled += bool(line.strip(_IN_EMPTY_ROW))
        long_enough = n_characters > _HEAD_CHARACTERS or len(head) >= most_lines
        if long_enough and n_filled >= min(_FEWEST_HEAD_LINES, most_lines):
            break
    return head


def _delimiter_and_layout(path: str, head: list[str], dialect: TableFile) -> tuple[str, Layout]:
    """Return the file's delimiter and layout, as the dialect gives them or the head shows them."""
    n_titles = (dialect.header or 1) - 1
    if n_titles < len(head):  # What stands above a stated header is no evidence.
        head = ["\n"] * n_titles + head[n_titles:]
    stated = dialect.delimiter
    if not stated and _QUOTED_AND_SPACED.match("".join(head[n_titles : n_titles + 2])):
        stated = " "
    heads = {mark: _with_text(path, head, mark) for mark in stated or layout.DELIMITERS}
    if not all(heads.values()):
        if n_titles:
            raise layout.no_header_on(path, n_titles + 1)
        raise NoRowsError(f"{path} is empty")
    delimiter = stated or layout.delimiter_of(heads)
    first = heads[delimiter]
    require_width(path, layout.usual_length(first))
    if len(first) == 1 and dialect.header != 0:
        raise NoRowsError(f"{path} has a header and no rows")
    if dialect.header is not None:
        return delimiter, layout.given(path, first, dialect.header)
    if _is_from_r(head, first) and (named := layout.with_row_names(first[0], first[1:])):
        return delimiter, named
    spaced = {number for number, line in enumerate(head, start=1) if f"{delimiter} " in line}
    if first[-1].line in spaced:  # The data has such spaces too, so they are no sign of prose.
        spaced = set()
    return delimiter, layout.found(path, first, spaced)


def _with_text(path: str, head: list[str], delimiter: str) -> list[Record]:
    """Return the head's records that are not blank. Titles need not be valid CSV."""
    found = records.of_lines(path, head, delimiter, strict=False)
    return [record for record in found if not record.is_blank()]


def _is_from_r(head: list[str], first: list[Record]) -> bool:
    """Return whether all records begin with a quote, and the rows with a number, as R's do."""
    are_quoted = all(head[record.line - 1].startswith('"') for record in first)
    return are_quoted and all(record.cells[0].isdigit() for record in first[1:])


def _under_header(header: list[str], columns: list[Any]) -> tuple[list[str], list[Any]]:
    """Return the names and their columns, less any column that has neither a name nor a value."""
    names, kept = [], []
    for position, cell in enumerate(header):
        name, column = cell.strip(), columns[position]
        if name or pc.any(pc.not_equal(column, "")).as_py():
            names.append(name or f"(column {position + 1})")
            kept.append(column)
    return names, kept
