"""A spreadsheet's cells, as the text of a tab-separated file with a line for each row."""

from __future__ import annotations

import csv
import datetime
import io
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook

from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.read import surveys
from shiftgauge._tables.read.surveys import Survey

# A sheet is refused if it spans more cells than the first number, and is also far larger than its
# filled rows and columns, or than its filled cells.
_SMALL_AREA = 1_000_000
_MOST_SPREAD = 10
_MOST_SPARSENESS = 1_000


def as_text(path: str, sheet: str | int | None) -> io.StringIO:
    """Return the sheet of this name or number, or the only one that has cells."""
    with open(path, "rb") as file:
        try:
            rows = _rows(path, file, sheet)
        except (CalamineError, OverflowError) as error:
            raise _unreadable(path, error) from None
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Rust's class cannot be imported.
                raise
            raise _unreadable(path, error) from None
    text = io.StringIO(newline="")
    csv.writer(text, delimiter="\t").writerows(map(_text, row) for row in rows)
    text.seek(0)
    return text


def _unreadable(path: str, error: BaseException) -> ValueError:
    return ValueError(f"{path} is not a readable spreadsheet ({error}); save it as CSV")


def _rows(path: str, file: IO[bytes], sheet: str | int | None) -> list[list[Any]]:
    found = surveys.of_open_document(file)
    for name, survey in found.items():  # Calamine lays out all these sheets as it opens the file.
        _require_sound(path, name, survey)
    file.seek(0)
    book = CalamineWorkbook.from_filelike(file)
    names = book.sheet_names if sheet is None else [_name(path, book.sheet_names, sheet)]
    for name in names:
        found[name] = found.get(name) or surveys.of_excel(file, name) or _survey(book, name)
    filled = [name for name in names if found[name].n_cells]
    if len(filled) > 1:
        raise TableError(f"{path} has the sheets {filled}; pass one as ", Option("sheet"))
    name = (filled or names)[0]
    _require_sound(path, name, found[name])
    return book.get_sheet_by_name(name).to_python(skip_empty_area=False)


def _survey(book: Any, name: str) -> Survey:
    """Return the survey of a sheet by loading it, which the limits of an .xls file make safe."""
    sheet, found = book.get_sheet_by_name(name), Survey()
    if sheet.start is not None:
        # Calamine yields the empty rows above the first cell, and not the columns to its left.
        for number, row in enumerate(sheet.iter_rows(), start=1):
            if row.count("") < len(row):
                cells = enumerate(row, start=sheet.start[1] + 1)
                found.add([number], [column for column, cell in cells if cell != ""])
    return found


def _require_sound(path: str, name: str, found: Survey) -> None:
    """Refuse a sheet with an impossible date, or with a stray cell far from its table."""
    label = f"{path}, sheet {name!r}"
    if found.false_date:
        raise ValueError(
            f"{label}: cell {found.false_date} is formatted as a date or time, but holds a number "
            "far too low for one; mend or clear it"
        )
    height, width = max(found.rows, default=0), max(found.columns, default=0)
    used = len(found.rows) * len(found.columns)
    if height * width > max(
        _SMALL_AREA, min(_MOST_SPREAD * used, _MOST_SPARSENESS * found.n_cells)
    ):
        raise ValueError(
            f"{label}: it reaches to {_letters(width)}{height}, but has values in only "
            f"{len(found.rows):,} rows and {len(found.columns):,} columns; clear the stray cells "
            "outside the table"
        )


def _letters(column: int) -> str:
    """Return A for 1, and AA for 27."""
    before, last = divmod(column - 1, 26)
    return (_letters(before) if before else "") + chr(ord("A") + last)


def _name(path: str, names: list[str], sheet: str | int) -> str:
    if isinstance(sheet, str) and sheet in names:
        return sheet
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise TableError(Option("sheet", sheet), f" is none of {path}'s sheets {names}, counted from 1")


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):  # Without the days, it would look like a time of day.
        return f"{cell.days} days {cell - datetime.timedelta(cell.days)}"
    return " ".join(str(cell).splitlines())
