"""Calendar dates as people write them. The order of day and month is never guessed."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime

from dateutil import parser

from shiftgauge._tables.errors import Option, TableError

ORDERS = ("dmy", "mdy", "ymd")
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+)?"
_THREE_NUMBERS = re.compile(rf"(?i){_WEEKDAY}(\d\d?)\W+(\d\d?)\W+(\d\d(?:\d\d)?)\W*")
_CLEAR = re.compile(rf"(?i)^{_WEEKDAY}\d{{4}}(\W|\d{{4}}$)|^\d\d?\W\d{{4}}$|{_MONTH}")
_AROUND_MONTH = re.compile(rf"(?i){_WEEKDAY}\d\d\W*(?:{_MONTH})[a-z]*\W*\d\d\W*")
_ISO_WEEK = re.compile(r"\d{4}-?W\d\d(-?\d)?")
_NO_YEAR = datetime(1, 1, 1)  # dateutil takes from here any part that a text lacks.

Quote = Callable[[int], str]
"""Returns the words that show a user the text at this place, and where it stands."""


def parsed(texts: Sequence[str], order: str | None, quote: Quote) -> list[date | None]:
    """Return the date of each text, or None. The order of a date's parts is one answer for all."""
    dates: dict[int, date | None] = {}
    doubtful = {}
    for place, text in enumerate(texts):
        if not (numbers := _THREE_NUMBERS.fullmatch(text)):
            dates[place] = _clear_date(text, is_year_first=order == "ymd")
        elif any(_date_in_order(numbers, each) for each in ORDERS):
            doubtful[place] = numbers
    if doubtful:
        dates |= _in_one_order(doubtful, order, quote)
    if order is None:
        _require_day_first(texts, quote)
    return [dates.get(place) for place in range(len(texts))]


def _require_day_first(texts: Sequence[str], quote: Quote) -> None:
    """Refuse dates such as 24-Mar-05 if they lie closer together with the year first.

    By custom the day is first there. But 24-Mar-05 and 24-Mar-06 are hardly a year apart.
    """
    places = [place for place, text in enumerate(texts) if _AROUND_MONTH.fullmatch(text)]
    by_day, by_year = (
        [found for place in places if (found := _clear_date(texts[place], is_year_first=flag))]
        for flag in (False, True)
    )
    if by_day and by_year and max(by_year) - min(by_year) < (max(by_day) - min(by_day)) / 10:
        raise _ambiguity(quote(places[0]), {"dmy": by_day[0], "ymd": by_year[0]})


def _ambiguity(quoted: str, readings: dict[str, date]) -> TableError:
    (first, one), (second, other) = readings.items()
    return TableError(
        f"{quoted} is ambiguous: it could be {one} or {other}. Say which, with ",
        Option("date_order", first),
        " or ",
        Option("date_order", second),
    )


def _clear_date(text: str, *, is_year_first: bool) -> date | None:
    """Return the date in a text that names its month, or opens with its year."""
    try:
        if _ISO_WEEK.fullmatch(text):
            return parser.isoparse(text).date()
        if not _CLEAR.search(text):
            return None
        found = parser.parse(text, default=_NO_YEAR, ignoretz=True, yearfirst=is_year_first)
    except (ValueError, OverflowError):
        return None
    # A time that is left over here was written in a form that the caller could not read.
    is_whole = found.year != _NO_YEAR.year and found.time() == _NO_YEAR.time()
    return found.date() if is_whole else None


def _date_in_order(numbers: re.Match[str], order: str) -> date | None:
    """Return the date that three numbers are in this order, or None if there is no such date."""
    parts = dict(zip(order, numbers.groups(), strict=True))
    pattern = "%Y %m %d" if len(parts["y"]) > 2 else "%y %m %d"
    try:
        return datetime.strptime(f"{parts['y']} {parts['m']} {parts['d']}", pattern).date()
    except ValueError:
        return None


def _in_one_order(
    doubtful: dict[int, re.Match[str]], order: str | None, quote: Quote
) -> dict[int, date]:
    """Return dates such as 05/03/2024, by the only order of their parts that fits them all."""
    readings: dict[str, dict[int, date]] = {}
    misfits = []
    for each in [order] if order else _orders_in_use(next(iter(doubtful.values())).string):
        dates = {
            place: found
            for place, numbers in doubtful.items()
            if (found := _date_in_order(numbers, each))
        }
        if unread := doubtful.keys() - dates.keys():
            misfits.append(f"{quote(min(unread))} is no date as {each}")
        else:
            readings[each] = dates
    if not readings:
        raise ValueError(f"no one order of day and month fits: {', and '.join(misfits[:2])}")
    (first, dates_of_first), *others = readings.items()
    for other, dates_of_other in others:
        for place, found in dates_of_first.items():
            if found != dates_of_other[place]:
                raise _ambiguity(quote(place), {first: found, other: dates_of_other[place]})
    return dates_of_first


def _orders_in_use(text: str) -> Sequence[str]:
    """Return the orders that people use with this text's separator."""
    return ORDERS if "-" in text else ("dmy", "mdy")
