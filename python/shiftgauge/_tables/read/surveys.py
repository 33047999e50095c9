"""A look inside a zipped workbook for the cells that calamine cannot survive.

Calamine lays out the whole rectangle of a sheet, and aborts the process if that exceeds memory. It
also panics at a date that lies too far in the past.
"""

from __future__ import annotations

import dataclasses
import posixpath
import re
import struct
import zipfile
import zlib
from collections.abc import Collection, Iterator
from typing import IO
from xml.etree import ElementTree

_CHUNK_BYTES = 2**22
_EARLIEST_DAY = -1e11  # A little below this, the milliseconds overflow 64 bits.
_FILLED_CELL = re.compile(rb' r="([A-Z]+)(\d+)"[^>/]*>(?!</)')
_LONG_NEGATIVE = re.compile(rb"v>(-\d{12,}\.?\d*|-\d+\.?\d*[Ee]\+?\d+)<")
_STYLE = re.compile(rb' s="(\d+)"')
_BUILT_IN_TIME_FORMATS = {*range(14, 23), 45, 46, 47}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^]]*\]', re.IGNORECASE)

# These are the kinds of record in an .xlsb file that matter here.
_ROW_RECORD, _FILLED_CELL_RECORDS, _SHEET_RECORD = 0, range(2, 12), 156
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"

# A file that raises one of these is of another format, or damaged in a way that calamine will name.
_UNFIT = (
    zipfile.BadZipFile,
    zlib.error,
    ElementTree.ParseError,
    struct.error,
    LookupError,
    ValueError,
)


@dataclasses.dataclass
class Survey:
    """Holds where a sheet's values are. Rows and columns are counted from 1."""

    rows: set[int] = dataclasses.field(default_factory=set)
    columns: set[int] = dataclasses.field(default_factory=set)
    n_cells: int = 0
    false_date: str | None = None
    """The name of a cell that is formatted as a date or time, and is far too early for one."""

    def add(self, rows: Collection[int], columns: Collection[int]) -> None:
        """Note that each of these rows has a value in each of these columns."""
        if columns:
            self.rows.update(rows)
            self.columns.update(columns)
            self.n_cells += len(rows) * len(columns)


def of_excel(file: IO[bytes], sheet: str) -> Survey | None:
    """Return the survey of a sheet of an .xlsx, .xlsm or .xlsb file, or None for another file."""
    try:
        with zipfile.ZipFile(file) as archive:
            if "xl/workbook.bin" in archive.namelist():
                return _of_xlsb(archive, sheet)
            return _of_xlsx(archive, sheet)
    except _UNFIT:
        return None


def of_open_document(file: IO[bytes]) -> dict[str, Survey]:
    """Return the survey of each sheet of an .ods file, or none for another file."""
    try:
        with zipfile.ZipFile(file) as archive, archive.open("content.xml") as xml:
            return _of_ods(xml)
    except _UNFIT:
        return {}


def _of_ods(xml: IO[bytes]) -> dict[str, Survey]:
    surveys, found, next_row = {}, Survey(), 1
    for _, element in ElementTree.iterparse(xml):
        if element.tag == _ODS_TABLE + "table":
            surveys[element.attrib[_ODS_TABLE + "name"]] = found
            found, next_row = Survey(), 1
        elif element.tag == _ODS_TABLE + "table-row":
            columns: list[int] = []
            next_column = 1
            for cell in element:
                n_columns = int(cell.get(_ODS_TABLE + "number-columns-repeated", 1))
                if _ODS_VALUE_TYPE in cell.attrib:
                    columns += range(next_column, next_column + n_columns)
                next_column += n_columns
            n_rows = int(element.get(_ODS_TABLE + "number-rows-repeated", 1))
            found.add(range(next_row, next_row + n_rows), columns)
            next_row += n_rows
            element.clear()
    return surveys


def _of_xlsb(archive: zipfile.ZipFile, sheet: str) -> Survey:
    links = {}
    for kind, content in _records(archive.read("xl/workbook.bin")):
        if kind == _SHEET_RECORD:  # It ends with two texts, each after a count of its characters.
            end = 12 + 2 * struct.unpack_from("<I", content, 8)[0]
            links[content[end + 4 :].decode("utf-16-le")] = content[12:end].decode("utf-16-le")
    found, row = Survey(), 0
    for kind, content in _records(archive.read(_part(archive, "workbook.bin", links[sheet]))):
        if kind == _ROW_RECORD:
            (row,) = struct.unpack_from("<I", content)
        elif kind in _FILLED_CELL_RECORDS:
            found.add([row + 1], [struct.unpack_from("<I", content)[0] + 1])
    return found


def _records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the kind and content of each record in a part of an .xlsb file."""
    place = 0
    while place < len(data):
        kind, place = _varint(data, place)
        length, place = _varint(data, place)
        yield kind, data[place : place + length]
        place += length


def _varint(data: bytes, place: int) -> tuple[int, int]:
    """Return a number of up to four bytes, with seven bits in each, and the place after it."""
    number = 0
    for n_before in range(4):
        number |= (data[place + n_before] & 0x7F) << 7 * n_before
        if data[place + n_before] < 0x80:
            break
    return number, place + n_before + 1


def _of_xlsx(archive: zipfile.ZipFile, sheet: str) -> Survey:
    listed = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    entry = {own.get("name"): own for own in listed}[sheet]
    (link,) = (value for name, value in entry.items() if name.endswith("}id"))
    found, time_styles = Survey(), _time_styles(archive)
    with archive.open(_part(archive, "workbook.xml", link)) as xml:
        for text in _whole_rows(xml):
            cells = _FILLED_CELL.findall(text)
            found.rows.update(map(int, {row for _, row in cells}))
            found.columns.update(map(_column_number, {letters for letters, _ in cells}))
            found.n_cells += len(cells)
            found.false_date = found.false_date or _false_date(text, time_styles)
    return found


def _part(archive: zipfile.ZipFile, workbook: str, link: str) -> str:
    """Return where in the archive a link of the workbook leads."""
    links = ElementTree.fromstring(archive.read(f"xl/_rels/{workbook}.rels"))
    target = {own.get("Id"): own.attrib["Target"] for own in links}[link]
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
