"""Reads columns of text as people write them: numbers, durations, dates, labels and gaps."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftgauge._base.types import Flags, Indices
from shiftgauge._tables import arrow, labels, numbers, roles, spellings
from shiftgauge._tables.column import MISSING_CODE, Column, level_counts, without_levels
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.table import Table

_FEW_NUMBERS = 10  # So few different numbers, beside some text, are codes like "1", "2" and "3+".
_FEW_STRAYS = 5  # So few different texts, beside many numbers, are faults in a numeric column.
_HEAD_ROWS = 5000  # The rows of a column that are searched for its decimal mark.
_SECONDS_IN_UNIT = {"": 1, "day": 86_400, "days": 86_400}


class _Cells(NamedTuple):
    """Holds a text column as its different texts, and a code for each row."""

    codes: Any
    written: Any
    """An Arrow array of the texts, without those that spell a missing value."""
    texts: Any
    """The same texts, tidied."""
    markers: tuple[str, ...]

    def counts(self) -> Indices:
        return level_counts(self.codes, len(self.texts))

    def first_row(self, wanted: Flags) -> int:
        """Return the first row that holds one of the wanted texts."""
        return int(np.argmax(wanted[self.codes] & (self.codes != MISSING_CODE)))

    def only(self, wanted: Flags) -> _Cells:
        """Return the cells with all other texts missing."""
        if wanted.all():
            return self
        codes = without_levels(self.codes, ~wanted)
        return _Cells(codes, self.written.filter(wanted), self.texts.filter(wanted), self.markers)


class TextReader:
    """Reads the text columns of one table, which share a decimal mark.

    `like` is always the source's column, if this table is a target.
    """

    def __init__(self, table: Table, *, exact_labels: bool) -> None:
        self._table, self._exact = table, exact_labels

    def column(self, name: Hashable, array: Any, like: Column | None, *, insisted: bool) -> Column:
        """Return a column whose type nobody has declared. It is the source's, where that fits."""
        if like is not None and like.kind == "text" and len(like.levels):
            return self._of_words(name, array, self._cells(array), like, insisted)
        if (like is None or not like.unit) and (plain := self._plain_numbers(name, array)):
            return plain
        cells = self._cells(array)
        if len(cells.texts):
            if measured := self._durations(name, cells, like) or self._numbers(name, cells, like):
                return measured
        elif like is not None and like.kind == "numeric":
            return Column(name, "numeric", cells.codes, markers=cells.markers)
        return self._of_words(name, array, cells, like, insisted)

    def categories(self, name: Hashable, array: Any, like: Column | None = None) -> Column:
        """Return a column that was declared to hold labels."""
        guesses = spellings.NULLS if self._table.from_text and not self._exact else ("",)
        return _of_labels(name, self._cells(array, (*guesses, *(like.markers if like else ()))))

    def _markers(self, guesses: Sequence[str] = spellings.MISSING) -> list[str]:
        return [*guesses, *(text.strip().lower() for text in self._table.missing)]

    def _cells(self, array: Any, guesses: Sequence[str] = spellings.MISSING) -> _Cells:
        encoded = array.dictionary_encode()
        texts = spellings.tidied(encoded.dictionary)
        is_missing = spellings.are_missing(texts, self._markers(guesses))
        # What the user has called missing is no guess, so it is as good as an empty cell.
        stated = self._markers(())
        found = pc.utf8_lower(texts.filter(is_missing)).to_pylist() + [""] * min(
            array.null_count, 1
        )
        markers = tuple(sorted({"" if text in stated else text for text in found}))
        cells = _Cells(arrow.codes_of(encoded), encoded.dictionary, texts, markers)
        return cells.only(~is_missing)

    def _of_words(
        self, name: Hashable, array: Any, cells: _Cells, like: Column | None, insisted: bool
    ) -> Column:
        """Return a column of labels, marked as unfit if they are dates.

        `cells` are without the words such as "none", which come back here if they are labels.
        """
        counts = cells.counts()
        are_dates = 2 * counts[spellings.are_timestamps(cells.texts)].sum() > counts.sum()
        if self._exact:
            cells = self._cells(array, ("",))
        elif words := set(cells.markers).intersection(spellings.MISSING_WORDS):
            if like is not None:  # They are whatever they are in the source.
                labelling = set() if like.kind == "numeric" else words.difference(like.markers)
            else:  # A commonly unknown address must not make the addresses look like categories.
                may_be_left_out = self._table.named and not insisted
                is_unfit = may_be_left_out and roles.unfit(name, _of_labels(name, cells))
                labelling = set() if is_unfit else words
            cells = self._cells(array, [own for own in spellings.MISSING if own not in labelling])
        column = _of_labels(name, cells)
        if are_dates:
            return dataclasses.replace(column, unfit=roles.TIMESTAMP)
        is_word = ~spellings.are_numbers(cells.texts)
        if not is_word.any():
            return column
        return dataclasses.replace(column, oddity=self._quoted(cells, cells.first_row(is_word)))

    def _plain_numbers(self, name: Hashable, array: Any) -> Column | None:
        """Return a long column of bare numbers, which Arrow parses far faster, or else None."""
        if len(array) <= _HEAD_ROWS or self._table.missing:
            return None
        head = self._cells(array[:_HEAD_ROWS])
        if 10 * len(head.texts) < _HEAD_ROWS or not spellings.are_plain(head.texts).all():
            return None
        could_be_grouped = spellings.are_numbers(head.texts, ",").all()
        gaps = pc.unique(array[:_HEAD_ROWS].filter(head.codes == MISSING_CODE))
        is_gap = pc.is_in(array, gaps, skip_nulls=True)
        try:
            parsed = pc.cast(
                pc.if_else(is_gap, None, array) if len(gaps) else array,
                pa.int64() if could_be_grouped else pa.float64(),
            )
        except pa.ArrowInvalid:
            return None
        values = parsed.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
        if np.count_nonzero(np.isnan(values)) > parsed.null_count:  # It has a further marker.
            return None
        column = numbers.column_of(name, values)
        if numbers.may_have_lost_digits(column.levels):
            return None
        return dataclasses.replace(column, markers=head.markers or column.markers)

    def _durations(self, name: Hashable, cells: _Cells, like: Column | None) -> Column | None:
        """Return durations in seconds, or in the source's days, or None if these are none."""
        unit = like.unit if like is not None else ""
        if unit not in _SECONDS_IN_UNIT or not spellings.are_durations(cells.texts[:100]).any():
            return None
        is_duration, counts = spellings.are_durations(cells.texts), cells.counts()
        if 2 * counts[is_duration].sum() <= counts.sum():
            return None
        if like is None or like.kind != "numeric":
            # "3 days" is a number with a unit, and "08:30:00" may well be a time of day.
            could_be_times = spellings.are_timestamps(cells.texts.filter(is_duration)).all()
            if could_be_times and not roles.named_as_duration(name):
                return None
            if spellings.are_numbers(cells.texts).all() and _share_unit(cells):
                return None
            if like is None and not is_duration.all():
                raise self._stray_error(name, cells, ~is_duration, "durations")
        seconds = spellings.seconds(cells.texts.filter(is_duration))
        return self._measured(name, cells, is_duration, seconds / _SECONDS_IN_UNIT[unit], unit)

    def _numbers(self, name: Hashable, cells: _Cells, like: Column | None) -> Column | None:
        """Return a column of numbers, or None if it holds labels."""
        is_number = spellings.are_numbers(cells.texts)
        expected = like is not None and like.kind == "numeric"
        if not is_number.all():
            if expected and like is not None and _are_truths(like, cells):
                return None
            is_measured = is_number | spellings.are_quantities(cells.texts)
            if not expected and not _mostly_numbers(is_measured, cells.counts()):
                return None
            if like is None:
                return self._refuse(name, cells, ~is_number, "")
            if not is_number.any():
                return None
        if like is not None and not spellings.are_plain(cells.texts).all():
            # Cells with the rarer of two decimal marks are strays.
            counts = cells.counts()
            by_mark = [spellings.are_numbers(cells.texts, mark) for mark in ".,"]
            is_number = max(by_mark, key=lambda flags: counts[flags].sum())
        numerals = cells.only(is_number)
        found = spellings.numbers(numerals.texts, self._decimal_mark(name, numerals))
        values = self._with_all_digits(numerals, found.values)
        unit = spellings.shared_unit(found.units)
        if unit is None:
            if not expected and not _mostly_numbers(is_number, cells.counts()):
                return None
            rows = np.bincount(found.unit_codes, numerals.counts())
            unit = found.units[rows.argmax()]
            if like is not None and like.unit in found.units:
                unit = like.unit
            fits = np.array([spellings.shared_unit([unit, own]) == unit for own in found.units])
            values = values[fits[found.unit_codes]]
            is_number[is_number] = fits[found.unit_codes]
            if like is None:
                return self._refuse(name, cells, ~is_number, ", in another unit than others")
        return self._measured(name, cells, is_number, values, unit)

    def _with_all_digits(self, numerals: _Cells, values: Any) -> Any:
        """Return the values, as Python's integers if they are whole and too long for a float."""
        if not numbers.may_have_lost_digits(values):
            return values
        if not pc.all(pc.match_substring_regex(numerals.texts, r"^-?\d{1,300}$")).as_py():
            return values
        return np.array([int(text) for text in numerals.texts.to_pylist()], object)

    def _measured(
        self, name: Hashable, cells: _Cells, is_read: Flags, values: Any, unit: str
    ) -> Column:
        """Return the values of the texts that were read. The other cells are strays."""
        read = cells.only(is_read)
        # Among numbers, "nan" is how an empty cell prints.
        markers = tuple(sorted({"" if text == "nan" else text for text in cells.markers}))
        column = Column(name, "numeric", read.codes, values, unit=unit, markers=markers)
        if labels.may_be_codes(len(values), column.present()):
            column = dataclasses.replace(column, written=read.texts.to_numpy(zero_copy_only=False))
        if is_read.all():
            return column
        return dataclasses.replace(
            column,
            oddity=self._quoted(cells, cells.first_row(~is_read)),
            n_strays=int(cells.counts()[~is_read].sum()),
        )

    def _refuse(self, name: Hashable, cells: _Cells, is_odd: Flags, why: str) -> Column:
        """Refuse a source's measurements that have faults among them, unless they identify rows."""
        if roles.named_as_identifier(name):
            return dataclasses.replace(_of_labels(name, cells), unfit=roles.IDENTIFIER)
        counts = cells.counts()
        if 2 * counts[spellings.are_timestamps(cells.texts)].sum() > counts.sum():
            return dataclasses.replace(_of_labels(name, cells), unfit=roles.TIMESTAMP)
        raise self._stray_error(name, cells, is_odd, "numbers", why)

    def _stray_error(
        self, name: Hashable, cells: _Cells, is_odd: Flags, what: str, why: str = ""
    ) -> TableError:
        table, row = self._table, cells.first_row(is_odd)
        advice: list[str | Option] = [Option("categorical", name), " or ", Option("ignore", name)]
        if table.from_file:
            marker = Option("missing", cells.texts[cells.codes[row]].as_py()[:40])
            advice = [marker, " if it stands for a missing value, ", *advice]
        if table.from_text and table.lines is not None and row == 0:  # It may be cut up wrongly.
            advice += [", or ", Option("header", int(table.lines[0])), " if that is the header"]
            if table.width == 1:
                advice += [", or ", Option("delimiter"), " if there are more columns"]
        return TableError(
            f"{table.label}: column {name!r} holds {what}, but {self._quoted(cells, row)}{why}; "
            "correct it, or pass ",
            *advice,
        )

    def _quoted(self, cells: _Cells, row: int) -> str:
        """Return words that give a row's place and its text."""
        return f"{self._table.place(row)} has {cells.texts[cells.codes[row]].as_py()!r:.40}"

    def _decimal_mark(self, name: Hashable, cells: _Cells) -> str:
        """Return the decimal mark of a column in which each text is a number under some mark."""
        has_point = pc.match_substring(cells.texts, ".").to_numpy(zero_copy_only=False)
        has_comma = pc.match_substring(cells.texts, ",").to_numpy(zero_copy_only=False)
        if not (has_point | has_comma).any():
            return "."
        fits = {mark: spellings.are_numbers(cells.texts, mark) for mark in ".,"}
        marks = [mark for mark, flags in fits.items() if flags.all()]
        if len(marks) == 1:
            return marks[0]

        def first(wanted: Flags) -> str:
            return self._quoted(cells, cells.first_row(wanted))

        problem = f"{self._table.label}: column {name!r}"
        if not marks:
            raise TableError(
                f"{problem} mixes decimal marks: {first(~fits[','])} and {first(~fits['.'])}; "
                "correct it, or pass ",
                Option("ignore", name),
            )
        if mark := self._table.decimal or self._usual_mark:
            return mark
        # Beside 801, 2.278 is likelier to be thousands than three decimals.
        beside_whole = pc.any(pc.match_substring_regex(cells.texts, r"^-?\d\d\d?$")).as_py()
        if not has_comma.any() and not self._table.european and not beside_whole:
            return "."
        advice: list[str | Option] = ["convert it first"]
        if self._table.from_file:
            advice = ["pass ", Option("decimal", "."), " or ", Option("decimal", ",")]
        raise TableError(
            f"{problem} is ambiguous: {first(has_point | has_comma)}, which may or may not be a "
            "whole number; ",
            *advice,
        )

    @functools.cached_property
    def _usual_mark(self) -> str | None:
        """Return the decimal mark of the columns that leave no doubt, if they agree."""
        marks = set()
        for column in self._table.take(slice(_HEAD_ROWS)).arrays:
            try:
                array = arrow.as_arrow(column)
            except arrow.UnreadableError:
                continue
            if arrow.is_text(array):
                texts = self._cells(array).texts
                fitting = [mark for mark in ".," if spellings.are_numbers(texts, mark).all()]
                if len(fitting) == 1:
                    marks.add(fitting[0])
        return marks.pop() if len(marks) == 1 else None


def _of_labels(name: Hashable, cells: _Cells) -> Column:
    levels = cells.written.to_numpy(zero_copy_only=False)
    return Column(name, "text", cells.codes, levels, markers=cells.markers)


def _share_unit(cells: _Cells) -> bool:
    return spellings.shared_unit(spellings.numbers(cells.texts, ".").units) is not None


def _are_truths(like: Column, cells: _Cells) -> bool:
    """Return whether the source has only 0 and 1 where the target has only words for them."""
    few = len(like.levels) <= _FEW_NUMBERS and len(cells.texts) <= _FEW_NUMBERS
    return few and labels.are_truths(like.labels() + cells.texts.to_pylist())


def _mostly_numbers(is_number: Flags, counts: Indices) -> bool:
    """Return whether texts with these row counts are measurements with a few faults among them."""
    n_numbers = np.count_nonzero(is_number)
    n_strays = len(counts) - n_numbers
    share_of_rows = counts[is_number].sum() / counts.sum()
    return bool(n_numbers > _FEW_NUMBERS and (n_strays <= _FEW_STRAYS or share_of_rows >= 0.95))
