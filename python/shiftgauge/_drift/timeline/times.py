"""A log's time column as instants, whether it holds timestamps, text or numbers."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timezone, tzinfo
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftgauge._base.types import Doubles, Flags, Indices
from shiftgauge._drift.timeline import dates, zones
from shiftgauge._drift.timeline.dates import Quote
from shiftgauge._drift.timeline.zones import DAY, SECOND
from shiftgauge._tables import arrow, spellings
from shiftgauge._tables.errors import Option, TableError

FEW = 0.1
"""Up to this share of a log's rows may have a bad time, and be a finding in place of an error."""

_EPOCH_SECONDS = 1e8, 1e10  # These span the years 1973 to 2286.
_SHEET_DAYS = 25_569, 73_051  # A spreadsheet has these numbers for the years 1970 and 2100.
_NUMBER = r"^[+-]?\d+(\.\d*)?([eE][+-]?\d+)?$"
_DATE_IN_DIGITS = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?$"  # 2024030514
_COMPACT = r"^(\d{8})T?(\d\d)(\d\d)(\d\d)"
_ZONE_IN_BRACKETS = r"(?i)(\d)\[([a-z/_]+)\]$"
_OFFSET_AND_BRACKETS = r"([+-]\d\d:?\d\d|Z)\[.*\]"
# This splits a text into its date, its clock and its zone. C's `ctime` writes the year last.
_MOMENT = (
    r"(?is)^(?P<date>.*?)(?:[T\s,:_]+(?:at\s+)?(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\b\.?)?"
    r"\s*(?P<zone>[a-z/_]*\s*(?:[+-]\d\d?(?::?\d\d)?)?)(?:\[.*\])?(?P<year>\s\d{4})?)?$"
)
_ANY_MOMENT = datetime(2024, 11, 22, 13, 44, 55, tzinfo=timezone.utc)
_ADVICE = "; write it as 2024-03-05 14:30, or give its form as for strptime, with "


class Notation(NamedTuple):
    """Holds what the user has said of the times."""

    zone: tzinfo | None = None
    date_order: str | None = None
    format: str | None = None


class Times(NamedTuple):
    """Holds the times of the rows that have one."""

    rows: Indices
    instants: Indices
    """Microseconds since 1970: in UTC if there is a zone, and otherwise by the log's own clock."""
    zone: tzinfo | None
    """The zone whose calendar the periods follow."""
    note: str | None = None
    are_dates: bool = False
    """Whether they were given as days, with no time of day."""
    are_ranks: bool = False
    """Whether the column held numbers that give only an order."""
    unread: Sequence[int] = ()
    """The few rows whose cell is no time."""

    def take(self, places: Indices | slice) -> Times:
        return self._replace(rows=self.rows[places], instants=self.instants[places])


def text_of(instant: int, times: Times) -> str:
    """Return one of these times in words, to the second."""
    try:
        moment = zones.moment_of(instant, times.zone)
    except OverflowError:  # Python's calendar has only the years 1 to 9999.
        return str(np.datetime64(int(instant), "us").astype("datetime64[D]"))
    return moment.date().isoformat() if times.are_dates else moment.isoformat(" ", "seconds")


class _MisfitError(TableError):
    """Says that some cells are no times. The others may still be read."""

    def __init__(self, fits: Flags, quote: Quote, *words: str | Option) -> None:
        super().__init__(quote(int(np.argmin(fits))), *words)
        self.fits = fits


def checked_format(form: Any) -> str:
    """Return the user's `time_format`, which strptime must take and which must hold a year."""
    if not isinstance(form, str):
        raise TypeError(f"time_format must be text such as '%d/%m/%Y %H.%M', not {form!r:.60}")
    try:
        year = datetime.strptime(_ANY_MOMENT.strftime(form), form).year
    except (ValueError, re.error) as error:
        raise TableError(Option("time_format"), f" is no form for strptime: {error}") from None
    if year != _ANY_MOMENT.year:
        raise TableError(Option("time_format"), f" needs a year, as %Y or %y, and is {form!r}")
    if "%Z" in form[:-2]:  # strptime would pass over it.
        raise TableError(Option("time_format"), " can have a zone's name, %Z, only at its end")
    return form


def joined(columns: Sequence[Any], notation: Notation, missing: Sequence[str]) -> Any:
    """Return a column of dates and those that follow it as one text, with spaces between."""
    date, *others = (without_missing(column, missing) for column in columns)
    if pa.types.is_timestamp(date.type):
        date = pc.strftime(date, "%Y-%m-%d")
    if len(others) == 1 and pa.types.is_timestamp(others[0].type):
        others = [pc.strftime(others[0], "%H:%M:%S")]
    if len(others) == 1 and notation.format is None:  # A spreadsheet counts both in days.
        days, shares = as_numbers(date), as_numbers(others[0])
        if _mostly(days, *_SHEET_DAYS):
            date = _days_as_text(np.floor(days) - _SHEET_DAYS[0], "%Y-%m-%d")
        if _mostly(shares, 0, 1):
            others = [_days_as_text(shares, "%H:%M:%S")]
    texts = [pc.cast(column, pa.large_string()) for column in (date, *others)]
    return pc.binary_join_element_wise(*texts, pa.scalar(" ", pa.large_string()))


def _mostly(numbers: Doubles, low: float, high: float) -> bool:
    return 2 * np.count_nonzero((numbers >= low) & (numbers < high)) > np.isfinite(numbers).sum()


def _days_as_text(days: Doubles, form: str) -> Any:
    """Return days since 1970 as text, to the second. Those past all reason become missing."""
    is_time = np.abs(days) < _SHEET_DAYS[1]
    seconds = np.rint(np.where(is_time, days, 0) * 86_400).astype("datetime64[s]")
    return pc.strftime(pa.array(seconds, mask=~is_time), form)


def without_missing(array: Any, missing: Sequence[str]) -> Any:
    """Return the array with a null for each cell that stands for no value."""
    if arrow.is_text(array):
        array = pc.utf8_trim_whitespace(array)
        markers = [*spellings.MISSING, *(marker.strip().lower() for marker in missing)]
        is_missing = spellings.are_missing(array.fill_null(""), markers)
        return pc.if_else(is_missing, None, array)
    return pc.if_else(pc.is_nan(array), None, array) if pa.types.is_floating(array.type) else array


def read(
    array: Any,
    where: Callable[[int], str],
    notation: Notation,
    *,
    missing: Sequence[str] = (),
    may_be_ranks: bool = False,
) -> Times:
    """Return the times in an array from `as_arrow`. `where` names the cell of a row.

    With `may_be_ranks`, numbers that are no times will do, and their ranks stand for instants.
    """
    array = without_missing(array, missing)
    rows = present = np.flatnonzero(array.is_valid().to_numpy(zero_copy_only=False))
    if not len(rows):
        raise ValueError(f"{where(0)} holds no time, and nor does any other row")

    def quote(place: int) -> str:
        row = int(rows[place])
        return f"{where(row)}, {pc.cast(array[row], pa.string()).as_py()!r:.60},"

    while True:
        try:
            found = _of_cells(rows, array.take(rows), notation, quote, may_be_ranks)
            break
        except _MisfitError as error:
            if np.count_nonzero(error.fits) < (1 - FEW) * len(present):
                raise TableError(*error.args) from None
            rows = rows[error.fits]
    found = found._replace(unread=np.setdiff1d(present, rows, assume_unique=True).tolist())
    return found._replace(zone=notation.zone, note=None) if notation.zone and found.zone else found


def _of_cells(
    rows: Indices, cells: Any, notation: Notation, quote: Quote, may_be_ranks: bool
) -> Times:
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        own_zone = getattr(cells.type, "tz", None)
        ticks = cells.to_numpy(zero_copy_only=False).astype("datetime64[us]").astype(np.int64)
        zone = zones.named(own_zone) if own_zone else None
        return Times(rows, ticks, zone, are_dates=pa.types.is_date(cells.type))
    if not arrow.is_text(cells) and not _is_numeric(cells):
        raise TableError(
            f"{quote(0)} holds {cells.type}, and no date; name a column of dates first in ",
            Option("time"),
        )
    if notation.format is not None:
        return _by_format(rows, cells, notation, quote)
    numbers = as_numbers(cells)
    is_number = ~np.isnan(numbers)
    if is_number.mean() < 1 - FEW:
        return _of_text(rows, cells, notation, quote)
    if not is_number.all():
        raise _MisfitError(is_number, quote, " is not a time as the other rows write it")
    if not may_be_ranks:
        return _of_numbers(rows, numbers, quote)
    distinct, ranks = np.unique(numbers, return_inverse=True)
    is_counter = len(distinct) == len(rows) and distinct[-1] < _EPOCH_SECONDS[0]
    try:
        if not (is_counter and (distinct % 1 == 0).all()):
            return _of_numbers(rows, numbers, quote)
    except TableError:
        pass
    return Times(rows, ranks, None, are_ranks=True)


def _is_numeric(cells: Any) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    return any(is_kind(cells.type) for is_kind in kinds)


def as_numbers(cells: Any) -> Doubles:
    """Return the cells as numbers, with NaN for any that is none."""
    if arrow.is_text(cells):
        cells = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, None)
    elif not _is_numeric(cells):
        return np.full(len(cells), np.nan)
    return pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _of_numbers(rows: Indices, numbers: Doubles, quote: Quote) -> Times:
    """Return the times that numbers stand for: dates in digits, Unix times or a sheet's days."""

    def all_are(fits: Flags) -> bool:
        """Return whether all the numbers are of one form. If most are, all must be."""
        if 0.5 < fits.mean() < 1:
            raise _MisfitError(fits, quote, " is not a time as the other rows write it")
        return bool(fits.all())

    digits = pc.cast(pa.array(numbers.clip(0, 1e15).astype(np.int64)), pa.string())
    if all_are(np.asarray(pc.match_substring_regex(digits, _DATE_IN_DIGITS))):
        found = _of_text(rows, pc.utf8_rpad(digits, 14, "0"), Notation(), quote)
        return found._replace(are_dates=bool(numbers.max() < 1e8))
    for rate in (1, 1e3, 1e6, 1e9):  # They count seconds, or thousandths of them and so on.
        seconds = numbers / rate
        if all_are((seconds >= _EPOCH_SECONDS[0]) & (seconds < _EPOCH_SECONDS[1])):
            return Times(rows, np.rint(numbers * (SECOND / rate)).astype(np.int64), timezone.utc)
    if all_are((numbers >= _SHEET_DAYS[0]) & (numbers < _SHEET_DAYS[1])):
        seconds = np.rint((numbers - _SHEET_DAYS[0]) * 86_400)
        return Times(rows, seconds.astype(np.int64) * SECOND, None)
    raise TableError(
        f"{quote(0)} is neither a date nor a Unix time; give its form, such as %y%m%d, with ",
        Option("time_format"),
        ", or to cut a log in the order of such numbers, give ",
        Option("every"),
        " a number of rows",
    )


def _of_text(rows: Indices, cells: Any, notation: Notation, quote: Quote) -> Times:
    """Return the times in text. Arrow reads each clock, and Python each different date."""
    if pc.any(pc.ends_with(cells, "]")).as_py():
        cells = pc.replace_substring_regex(cells, _OFFSET_AND_BRACKETS, r"\1")
        cells = pc.replace_substring_regex(cells, _ZONE_IN_BRACKETS, r"\1 \2")
    parts = pc.extract_regex(pc.replace_substring_regex(cells, _COMPACT, r"\1 \2:\3:\4"), _MOMENT)

    def number(name: str) -> Doubles:
        digits = pc.utf8_lpad(pc.replace_substring(parts.field(name), ",", "."), 1, "0")
        return np.asarray(pc.cast(digits, pa.float64()))

    half = pc.utf8_lower(parts.field("half"))
    has_half, is_pm = np.asarray(pc.not_equal(half, "")), np.asarray(pc.equal(half, "p"))
    hours = np.where(has_half, number("hour") % 12 + 12 * is_pm, number("hour"))
    seconds = 3600 * hours + 60 * number("minute") + number("second")

    nothing = pa.scalar("", cells.type)
    days = _Distinct.of(
        pc.binary_join_element_wise(parts.field("date"), parts.field("year"), nothing)
    )
    found = np.array(
        dates.parsed(days.texts, notation.date_order, days.quoting(quote)), "datetime64[D]"
    )[days.codes]
    if np.isnat(found).any():
        raise _MisfitError(
            ~np.isnat(found), quote, " is not a date", _ADVICE, Option("time_format")
        )
    by_clock = found.astype(np.int64) * DAY + np.floor(seconds * SECOND).astype(np.int64)
    names = _Distinct.of(pc.utf8_trim_whitespace(parts.field("zone")))
    are_dates = pc.all(pc.equal(parts.field("hour"), "")).as_py()
    return _zoned(rows, by_clock, names, notation.zone, quote)._replace(are_dates=are_dates)


def _by_format(rows: Indices, cells: Any, notation: Notation, quote: Quote) -> Times:
    """Return the times in cells of the user's form. Python reads each different one."""
    form = str(notation.format)
    texts = _Distinct.of(pc.cast(cells, pa.large_string()))
    widths = list(map(_width_in_digits, form.split()))
    moments: list[datetime | None] = []
    names = []
    for text in texts.texts:
        clock, _, name = text.rpartition(" ") if form.endswith("%Z") else (text, "", "")
        if any(widths) and len(words := clock.split()) == len(widths):
            clock = " ".join(map(_padded, words, widths))
        try:
            moment = datetime.strptime(clock, form.removesuffix("%Z").strip())
        except ValueError:
            moments.append(None)
        else:
            moments.append(moment.replace(tzinfo=None))
            name = moment.strftime("%z") if moment.tzinfo else name
        names.append(name)
    found = np.array(moments, "datetime64[us]")[texts.codes]
    if np.isnat(found).any():
        raise _MisfitError(~np.isnat(found), quote, " does not fit ", Option("time_format", form))
    written = _Distinct.of(pa.array(names).take(texts.codes))
    are_dates = not re.search("%[HIXc]", form)
    times = _zoned(rows, found.astype(np.int64), written, notation.zone, quote)
    return times._replace(are_dates=are_dates)


def _width_in_digits(form: str) -> int:
    """Return the length of a form such as %H%M, whose fields only their places part; or else 0."""
    sample = _ANY_MOMENT.strftime(form)
    return len(sample) if sample.isdigit() and form.count("%") > 1 and "%f" not in form else 0


def _padded(word: str, width: int) -> str:
    """Return digits with the zeros that they lost as a number, so that 15 is 00:15 under %H%M."""
    return word.removesuffix(".0").zfill(width) if width else word


class _Distinct(NamedTuple):
    """Holds the different texts of an array, and the place among them of each row's text."""

    texts: list[str]
    codes: Indices

    @classmethod
    def of(cls, array: Any) -> _Distinct:
        encoded = array.dictionary_encode()
        return cls(encoded.dictionary.to_pylist(), np.asarray(encoded.indices))

    def quoting(self, quote: Quote) -> Quote:
        """Return a function that quotes the first row with one of the texts."""
        return lambda code: quote(int(np.argmax(self.codes == code)))


def _zoned(
    rows: Indices, by_clock: Indices, names: _Distinct, asked: tzinfo | None, quote: Quote
) -> Times:
    """Return the times, given what each row's clock shows and the zone that is written after it."""
    if names.texts == [""]:
        return Times(rows, by_clock, None)
    if "" in names.texts:
        has_zone = names.codes != names.texts.index("")
        raise _MisfitError(has_zone, quote, " has no time zone, as other rows do")
    year = zones.moment_of(int(np.median(by_clock)), None).year
    instants, known = by_clock.copy(), []
    for code, name in enumerate(names.texts):
        zone, is_own = zones.written(name, year, asked), names.codes == code
        if zone is None:
            if len(names.texts) == 1 and asked is None:  # The calendar is that of the one clock.
                return Times(rows, by_clock, None)
            raise TableError(
                f"{names.quoting(quote)(code)} has a zone that is unknown or has several meanings; "
                "write an offset such as +01:00, or name the zone that it stands for with ",
                Option("time_zone"),
            )
        instants[is_own] = zones.instants(by_clock[is_own], zone)
        known.append(zone)
    if len(set(known)) == 1:
        return Times(rows, instants, known[0])
    note = "The times have different offsets and no time zone was given, so periods follow UTC."
    return Times(rows, instants, timezone.utc, note)
