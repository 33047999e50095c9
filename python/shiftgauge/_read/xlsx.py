"""A look at a workbook's XML for the cells that calamine cannot survive.

Calamine lays out the whole rectangle of a sheet, and aborts the process if that exceeds memory. It
also panics at a date that lies too far in the past.
"""

from __future__ import annotations

import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple
from xml.etree import ElementTree

_CHUNK_BYTES = 2**22
_EARLIEST_DAY = -1e11  # A little below this, the milliseconds overflow 64 bits.
_FILLED_CELL = re.compile(rb' r="([A-Z]+)(\d+)"[^>/]*>(?!</)')
_LONG_NEGATIVE = re.compile(rb"v>(-\d{12,}\.?\d*|-\d+\.?\d*[Ee]\+?\d+)<")
_STYLE = re.compile(rb' s="(\d+)"')
_BUILT_IN_TIME_FORMATS = {*range(14, 23), 45, 46, 47}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^]]*\]', re.IGNORECASE)


class Survey(NamedTuple):
    """Holds where a sheet's values are. Rows and columns are counted from 1."""

    rows: set[int]
    columns: set[int]
    n_cells: int
    false_date: str | None = None
    """The name of a cell that is formatted as a date or time, and is far too early for one."""


def survey(file: IO[bytes], sheet: str) -> Survey | None:
    """Return the survey of the sheet of this name, or None if the workbook is not laid out so."""
    try:
        with zipfile.ZipFile(file) as archive, archive.open(_part(archive, sheet)) as xml:
            return _survey(xml, _time_styles(archive))
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, LookupError, ValueError):
        return None  # It is of another format, or damaged in a way that calamine will name.


def _survey(xml: IO[bytes], time_styles: set[int]) -> Survey:
    rows: set[bytes] = set()
    columns: set[bytes] = set()
    n_cells, false_date = 0, None
    for text in _whole_rows(xml):
        cells = _FILLED_CELL.findall(text)
        columns.update(column for column, _ in cells)
        rows.update(row for _, row in cells)
        n_cells += len(cells)
        false_date = false_date or _false_date(text, time_styles)
    return Survey(set(map(int, rows)), set(map(_column_number, columns)), n_cells, false_date)


def _part(archive: zipfile.ZipFile, sheet: str) -> str:
    """Return where in the archive the sheet of this name is."""
    listed = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    entry = {own.get("name"): own for own in listed}[sheet]
    (key,) = (value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.attrib["Target"] for link in links}[key]
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _whole_rows(xml: IO[bytes]) -> Iterator[bytes]:
    """Yield the text in chunks that split no row."""
    rest = b""
    while chunk := xml.read(_CHUNK_BYTES):
        whole, _, rest = (rest + chunk).rpartition(b"row>")
        yield whole


def _column_number(letters: bytes) -> int:
    """Return 1 for A, and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def _false_date(text: bytes, time_styles: set[int]) -> str | None:
    for number in _LONG_NEGATIVE.finditer(text):
        cell = _FILLED_CELL.match(text, text.rfind(b' r="', 0, number.start()))
        if cell and float(number[1]) < _EARLIEST_DAY:
            style = _STYLE.search(text, text.rfind(b"<", 0, cell.start()), cell.end())
            if style and int(style[1]) in time_styles:
                return (cell[1] + cell[2]).decode()
    return None


def _time_styles(archive: zipfile.ZipFile) -> set[int]:
    """Return the numbers of the styles that show a date or a time."""
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = _BUILT_IN_TIME_FORMATS | {
        int(own.attrib["numFmtId"])
        for own in styles.iterfind("{*}numFmts/*")
        if re.search("[dmyhs]", _LITERAL.sub("", own.attrib["formatCode"]), re.IGNORECASE)
    }
    listed = enumerate(styles.iterfind("{*}cellXfs/*"))
    return {place for place, style in listed if int(style.get("numFmtId", 0)) in formats}
