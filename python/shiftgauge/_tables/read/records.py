"""Cuts lines of delimited text into records, one at a time, with Python's `csv`."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shiftgauge._tables.errors import Option, TableError

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


class Record(NamedTuple):
    """Holds the cells of one row of the file, and the line on which it begins."""

    line: int
    cells: list[str]
    last_line: int
    """It is after `line` if a quoted cell has a line break."""

    def filled(self) -> int:
        """Return the number of cells that are not blank."""
        return sum(bool(cell.strip()) for cell in self.cells)

    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))


def of_lines(
    path: str, lines: Iterable[str], delimiter: str, *, first_line: int = 1, strict: bool = True
) -> Iterator[Record]:
    """Yield every record, blank ones included. It takes no line before it needs it.

    Many programs write tab-separated text with no quoting, since cells seldom hold tabs. So there,
    quotation marks that break the rules, or would join whole rows, are part of the text.
    """
    taken: list[str] = []

    def remembered() -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield text

    csv.field_size_limit(2**30)
    has_tabs, line = delimiter == "\t", first_line
    reader = csv.reader(
        remembered(), delimiter=delimiter, skipinitialspace=True, strict=strict or has_tabs
    )
    while True:
        try:
            cells = next(reader)
            is_unquoted = has_tabs and _are_rows(taken)
        except StopIteration:
            return
        except csv.Error as error:
            if not has_tabs:
                raise _broken_quotes(path, line, error) from None
            is_unquoted = True
        if is_unquoted:
            for number, text in enumerate(taken, start=line):
                yield Record(number, _between_tabs(text), number)
        else:
            yield Record(line, cells, line + len(taken) - 1)
        line += len(taken)
        taken.clear()


def _are_rows(lines: list[str]) -> bool:
    """Return whether these are several lines that all have the same number of tabs, and some."""
    return len(lines) > 1 and "\t" in lines[0] and len({text.count("\t") for text in lines}) == 1


def _between_tabs(text: str) -> list[str]:
    """Return a line's cells. One that is properly quoted reads as it would on any other line."""
    cells = (cell.lstrip(" ") for cell in text.rstrip("\r\n").split("\t"))
    return [
        quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(cell)) else cell
        for cell in cells
    ]


def _broken_quotes(path: str, line: int, error: csv.Error) -> TableError:
    return TableError(
        f"{path}: the quotes from line {line} on are broken ({error}); a cell that begins with a "
        "quotation mark must end with one, and double any inside it; if they do, pass ",
        Option("delimiter"),
    )
