"""Which delimiter a text file has, and where its header is, judged from its first records."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shiftgauge._tables import spellings
from shiftgauge._types import Flags

DELIMITERS = "\t;|,"  # ties go to the earlier one, since commas also occur in numbers and titles


class Record(NamedTuple):
    line: int
    cells: list[str]

    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Layout(NamedTuple):
    header: Record | None
    first_line: int
    """Of the data."""
    length: int
    """How many cells a record of data has, with any empty ones after the last column."""
    width: int


def usual_length(records: list[Record]) -> int:
    """Of the later records, which a block of titles cannot outnumber."""
    lengths = [len(record.cells) for record in records]
    later, overall = Counter(lengths[len(lengths) // 2 :]), Counter(lengths)
    return max(later, key=lambda length: (later[length], overall[length]))


def delimiter_of(heads: Mapping[str, list[Record]]) -> str:
    """From the first records under each delimiter: the one that fits most of them."""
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
    """Its commas are decimal marks, if its header has none."""
    lines = [record.cells[0] for record in records]
    is_number, is_missing = _kinds(lines)
    others = [line for line, known in zip(lines, is_number | is_missing, strict=True) if not known]
    return bool(others) and is_number[-1] and not any("," in line for line in others)


def _kinds(cells: list[str]) -> tuple[Flags, Flags]:
    texts = spellings.tidied(pa.array(cells, pa.large_string()))
    return spellings.are_numbers(texts), spellings.are_missing(texts, ())


def given(label: str, records: list[Record], line: int) -> Layout:
    """With the header on this line, or with none if it is 0."""
    if line == 0:
        return Layout(None, 1, len(records[0].cells), len(records[0].cells))
    header = next((record for record in records if record.line == line), None)
    if header is None:
        raise ValueError(f"{label}: --header {line} is not a line with text near the file's start")
    data = [record for record in records if record.line > line] or [header]
    return Layout(header, line + 1, usual_length(data), _width([header, *data], len(header.cells)))


def _width(records: list[Record], length: int) -> int:
    """Without trailing columns that are empty throughout."""
    while length > 1 and not any(r.cells[length - 1 : length] not in ([], [""]) for r in records):
        length -= 1
    return length


def found(label: str, records: list[Record]) -> Layout:
    length = usual_length(records)
    width = _width([record for record in records if len(record.cells) == length], length)
    full = [record for record in records if len(record.cells) >= width]
    cells = [cell for record in full for cell in record.cells[:width]]
    is_number, is_missing = (flags.reshape(-1, width) for flags in _kinds(cells))
    later = slice(max(1, len(full) // 2), None)
    numeric = 2 * is_number[later].sum(axis=0) > (~is_missing[later]).sum(axis=0)
    words = (~is_number & ~is_missing)[:, numeric].sum(axis=1)
    is_data = (words == 0) & is_number[:, numeric].any(axis=1)

    def could_head(record: Record) -> bool:
        return 2 * record.filled() > width or (width == 2 and bool(record.cells[1].strip()))

    if not numeric.any():
        header = next(filter(could_head, full), full[0])
        above = records[: records.index(header)]
        if above and above[-1].line == header.line - 1 and above[-1].filled() >= max(2, width - 1):
            raise _no_header(label, above, header)
        return Layout(header, header.line + 1, length, width)

    start = int(np.argmax(is_data)) if is_data.any() else 1
    candidates = list(filter(could_head, full[:start]))
    if not candidates:
        return _without_words(label, records, full[start], length, width)
    lines = {record.line for record in records}
    header = max(candidates, key=lambda r: (r.filled(), r.line > 1 and r.line - 1 not in lines))
    below = full.index(header) + 1
    # A row of units has words over most of the numbers, and a dirty row of data over few.
    units = below < start and (
        (words[below] >= 2 and not is_number[below, numeric].any())
        or {cell.strip() for cell in full[below].cells} <= {"", "-"}
    )
    last = full[below] if units else header
    return Layout(header, last.line + 1, length, width)


def _without_words(
    label: str, records: list[Record], first: Record, length: int, width: int
) -> Layout:
    """The first full record has numbers where the rest do."""
    cells, above = [cell.strip() for cell in first.cells[:width]], records[: records.index(first)]
    if above and 2 * above[-1].filled() >= width:
        raise _no_header(label, above, first)
    counted = cells[1:] if not cells[0] else cells
    if len(counted) > 1 and counted == list(map(str, range(len(counted)))):  # as pandas names them
        return Layout(first, first.line + 1, length, width)
    numbers = [cell for cell, flag in zip(cells, _kinds(cells)[0], strict=True) if flag]
    if not all(cell.isdigit() for cell in numbers) or len(set(cells)) < len(cells):
        return Layout(None, first.line, length, width)
    raise _no_header(label, [], first)


def _no_header(label: str, above: list[Record], first: Record) -> ValueError:
    if above:
        return ValueError(
            f"{label}: line {first.line} has {len(first.cells)} cells, but the header on line "
            f"{above[-1].line} has {len(above[-1].cells)}; if that is a title, pass --header LINE"
        )
    return ValueError(
        f"{label}: line {first.line} could be a header or data; pass --header {first.line} if it "
        "names the columns, or --header 0 if the file has no header"
    )
