"""Which delimiter a text file has, and where its header is, judged from its first records."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shiftgauge._base.types import Flags
from shiftgauge._tables import spellings
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.read.records import Record

DELIMITERS = "\t;|,"  # Ties go to the earlier one, since commas also occur in numbers and titles.
_UNIT = re.compile(
    r"^[\[(].*[\])]$|[%/$\xa3\xb0\xb2\xb3\xb5\u03bc\u20ac]|^(?:[mck]m|[mk]g|m[ls]|sec|min|hz|k?pa"
    r"|k?wh|ppm|eur|usd|gbp|(?:year|month|day|hour|minute|second|unit)s)$",
    re.IGNORECASE,
)


class Layout(NamedTuple):
    """Holds where a file's table is, and how wide."""

    header: Record | None
    first_line: int
    """The line on which the data begins."""
    length: int
    """How many cells a record of data has, with any empty ones after the last column."""
    width: int
    has_row_names: bool = False
    """Whether the first column holds names of rows, and the header has no cell over it."""


class _Kinds(NamedTuple):
    """Holds what each of some cells is. A word is any cell that is neither a number nor missing."""

    is_number: Flags
    is_missing: Flags
    is_word: Flags


def _kinds(cells: list[str]) -> _Kinds:
    texts = spellings.tidied(pa.array(cells, pa.large_string()))
    is_number, is_missing = spellings.are_numbers(texts), spellings.are_missing(texts)
    return _Kinds(is_number, is_missing, ~is_number & ~is_missing)


def usual_length(records: list[Record]) -> int:
    """Return the commonest number of cells in the later records, which titles cannot outnumber."""
    lengths = [len(record.cells) for record in records]
    later, overall = Counter(lengths[len(lengths) // 2 :]), Counter(lengths)
    return max(later, key=lambda length: (later[length], overall[length]))


def delimiter_of(heads: Mapping[str, list[Record]]) -> str:
    """Return the delimiter that fits the most records, given the first ones as each cuts them."""
    lengths = {mark: usual_length(records) for mark, records in heads.items() if records}
    misfits = {
        mark: sum(len(record.cells) != length for record in heads[mark])
        for mark, length in lengths.items()
        if length > 1
    }
    if lengths.get(";") == 1 and _one_column_of_numbers(heads[";"]):
        return ";"
    return min(misfits, key=lambda mark: misfits[mark], default=",")


def _one_column_of_numbers(records: list[Record]) -> bool:
    """Return whether these are numbers under a header with no comma, so commas are no delimiter."""
    lines = [record.cells[0] for record in records]
    kinds = _kinds(lines)
    words = list(itertools.compress(lines, kinds.is_word))
    return bool(words) and kinds.is_number[-1] and not any("," in line for line in words)


def given(label: str, records: list[Record], line: int) -> Layout:
    """Return the layout of a file whose header is on this line, or that has none if it is 0."""
    if line == 0:
        length = len(records[0].cells)
        return Layout(header=None, first_line=1, length=length, width=length)
    header = next((record for record in records if record.line == line), None)
    if header is None:
        raise no_header_on(label, line)
    data = [record for record in records if record.line > line] or [header]
    if named := with_row_names(header, data):
        return named
    width = _width([header, *data], len(header.cells))
    grid = _Grid([header, *data], width)
    last = grid.records[1] if grid.could_be_units(1) else header
    return Layout(header, last.last_line + 1, usual_length(data), width)


def no_header_on(label: str, line: int) -> TableError:
    """Return the error for a stated header where the file has none."""
    return TableError(
        f"{label}: ", Option("header", line), " is not a line with text near the file's start"
    )


def with_row_names(header: Record, data: list[Record]) -> Layout | None:
    """Return the layout of R's write.table, if each row has a name of its own before its cells."""
    length = len(header.cells) + 1
    if usual_length(data) != length or _width(data, length) != length:
        return None
    if len({record.cells[0] for record in data}) < len(data):
        return None
    return Layout(header, header.last_line + 1, length, length, has_row_names=True)


def _width(records: list[Record], length: int) -> int:
    """Return the length, less the last columns if they are empty in every record."""
    for width in range(length, 1, -1):
        if any(len(record.cells) >= width and record.cells[width - 1] for record in records):
            return width
    return 1


class _Grid:
    """Holds the records that are wide enough for the table, and what each of their cells is."""

    def __init__(self, records: list[Record], width: int) -> None:
        self.records = [record for record in records if len(record.cells) >= width]
        cells = [cell.strip() for record in self.records for cell in record.cells[:width]]
        kinds = _kinds(cells)
        self.cells = np.array(cells, object).reshape(-1, width)
        self.is_number = kinds.is_number.reshape(-1, width)
        self.is_word = kinds.is_word.reshape(-1, width)
        # A column is numeric if most of its values in the later records, below any titles, are.
        later = slice(max(1, len(self.records) // 2), None)
        is_present = ~kinds.is_missing.reshape(-1, width)
        self.numeric = 2 * self.is_number[later].sum(axis=0) > is_present[later].sum(axis=0)

    def first_data(self) -> int:
        """Return the first row with numbers and no words in the numeric columns, or else row 1."""
        has_number = self.is_number[:, self.numeric].any(axis=1)
        has_word = self.is_word[:, self.numeric].any(axis=1)
        rows = np.flatnonzero(has_number & ~has_word)
        return int(rows[0]) if len(rows) else 1

    def could_be_units(self, row: int) -> bool:
        """Return whether a row above the data has only blanks and units, or words over numbers."""
        if row >= self.first_data():
            return False
        words = self.is_word[row] & self.numeric
        if set(self.cells[row, ~words]) <= {"", "-"} and (self.names_units(row) or not words.any()):
            return True
        return bool(words.sum() >= 2 and not self.is_number[row, self.numeric].any())

    def names_units(self, row: int) -> bool:
        """Return whether the row has a well-known unit over some numeric column."""
        return any(_UNIT.search(cell) for cell in self.cells[row, self.numeric])

    def _stands_out(self, row: int) -> bool:
        """Return whether the row has only words, none of which comes again in its column."""
        occurrences = (self.cells == self.cells[row]).sum(axis=0)
        return bool(self.is_word[row].all() and (occurrences == 1).all())

    def is_title(self, row: int, spaced: set[int]) -> bool:
        """Return whether a row that could head the table is a title, and the next is the header."""
        if row + 3 >= len(self.records) or self.names_units(row + 1):
            return False
        upper, lower = self.records[row : row + 2]
        dated = spellings.are_timestamps(pa.array(upper.cells)).any() or self.is_number[row].any()
        set_apart = lower.line > upper.last_line + 1
        if not (dated or set_apart or upper.line in spaced):
            return False
        data_follows = not self._stands_out(row + 2) and not self._stands_out(row + 3)
        return self._stands_out(row + 1) and data_follows


def found(label: str, records: list[Record], spaced: set[int]) -> Layout:
    """Return the layout that the records show, or raise an error that names --header.

    `spaced` holds the lines with a space after a delimiter, as prose has and the data has not.
    """
    length = usual_length(records)
    width = _width([record for record in records if len(record.cells) == length], length)
    grid = _Grid(records, width)
    has_numbers = grid.numeric.any()
    if has_numbers:
        header = _header_over_numbers(records, grid, width)
    else:
        header = _header_over_words(label, records, grid, width)
    if header is None:
        return _without_words(label, records, grid.records[grid.first_data()], length, width)

    row = grid.records.index(header)
    if grid.is_title(row, spaced):
        row += 1
        header = grid.records[row]
    if not has_numbers or not grid.could_be_units(row + 1):
        return Layout(header, header.last_line + 1, length, width)
    units = grid.records[row + 1]
    if grid.is_word[row + 1].all() and not grid.names_units(row + 1):
        raise TableError(
            f"{label}: line {units.line} could be the header, or units under it; pass ",
            Option("header", units.line),
            " or ",
            Option("header", header.line),
        )
    return Layout(header, units.last_line + 1, length, width)


def _could_head(record: Record, width: int) -> bool:
    """Return whether most of the record's cells are filled. An index column may have no name."""
    return 2 * record.filled() > width or (width == 2 and bool(record.cells[1].strip()))


def _header_over_words(label: str, records: list[Record], grid: _Grid, width: int) -> Record:
    """Return the header of a table with no numeric column: the first record that could be it."""
    candidates = (record for record in grid.records if _could_head(record, width))
    header = next(candidates, grid.records[0])
    above = records[: records.index(header)]
    if above and above[-1].line == header.line - 1 and above[-1].filled() >= max(2, width - 1):
        raise _short_header(label, above[-1], header)
    return header


def _header_over_numbers(records: list[Record], grid: _Grid, width: int) -> Record | None:
    """Return the fullest record above the data, if any. One after a blank line wins a tie."""
    lines = {record.last_line for record in records}

    def merit(record: Record) -> tuple[int, bool]:
        follows_blank = record.line > 1 and record.line - 1 not in lines
        return record.filled(), follows_blank

    above_data = grid.records[: grid.first_data()]
    candidates = (record for record in above_data if _could_head(record, width))
    return max(candidates, key=merit, default=None)


def _without_words(
    label: str, records: list[Record], first: Record, length: int, width: int
) -> Layout:
    """Return the layout of a file whose first full record has numbers where the rest do."""
    above = records[: records.index(first)]
    if above and 2 * above[-1].filled() >= width:
        raise _short_header(label, above[-1], first)
    cells = [cell.strip() for cell in first.cells[:width]]
    # pandas heads unnamed columns with 0, 1, 2 and so on, after an empty cell for its index.
    counted = cells if cells[0] else cells[1:]
    if len(counted) > 1 and counted == [str(position) for position in range(len(counted))]:
        return Layout(first, first.last_line + 1, length, width)
    numbers = list(itertools.compress(cells, _kinds(cells).is_number))
    all_differ = len(set(cells)) == len(cells)
    if all_differ and (all(number.isdigit() for number in numbers) or _is_scale(numbers)):
        raise TableError(
            f"{label}: line {first.line} could be a header or data; pass ",
            Option("header", first.line),
            " if it names the columns, or ",
            Option("header", 0),
            " if the file has no header",
        )
    return Layout(None, above[-1].last_line + 1 if above else 1, length, width)


def _is_scale(numbers: list[str]) -> bool:
    """Return whether the numbers are evenly spaced, as the wavelengths that head spectra are."""
    if len(numbers) < 3 or not all(re.fullmatch(r"\d+\.?\d*", number) for number in numbers):
        return False
    steps = np.diff([float(number) for number in numbers])
    return bool(np.allclose(steps, steps[0]))


def _short_header(label: str, header: Record, first: Record) -> TableError:
    """Return the error for what seems to be a header with fewer cells than the record under it."""
    advice: list[str | Option] = ["if it is a title, give the header's line as ", Option("header")]
    if len(first.cells) == len(header.cells) + 1:
        advice += ["; if each row begins with its name, as from R's write.table, pass "]
        advice += [Option("header", header.line)]
    return TableError(
        f"{label}: line {first.line} has {len(first.cells)} cells, but the header on line "
        f"{header.line} has {len(header.cells)}; ",
        *advice,
    )
