"""How people write numbers, dates and missing values. `texts` is always an Arrow text array."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftgauge._base.types import Doubles, Flags, Indices

NULLS = (
    *("", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null"),
    *("<na>", "(null)", "(blank)", r"\n", "?", ".", "..", "-", "--", "\u2013", "\u2014"),
    *("#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"),
)
"""What programs and people write in a file for want of a value."""
MISSING_WORDS = ("none", "nil", "missing", "unknown")
"""Among numbers these mean the same. Among labels they are labels."""
MISSING = NULLS + MISSING_WORDS

_SIGN = r"[-+\x{2212}]?"
_CURRENCY = r"\p{Sc}"
# Arrow compiles a pattern at each call, and \pL would take it 20 ms.
_LETTERS = r"a-zA-Z\x{c0}-\x{1fff}\x{3040}-\x{d7ff}"
_UNIT = rf"(?: ?%| [{_LETTERS}\x{{b0}}][{_LETTERS}\d/]{{0,7}})"
_PLAIN = r"^-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$"


def _number(mark: str) -> str:
    """Return the pattern of a number with this decimal mark. Digits may be grouped in 3s or 2s."""
    group = "[, '\u2019]" if mark == "." else "[. '\u2019]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    digits = rf"(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))"
    amount = rf"(?:{_CURRENCY} ?{digits}|{digits}(?: ?{_CURRENCY}|{_UNIT})?)"
    return rf"^(?:{_SIGN}{amount}|{_CURRENCY} ?{_SIGN}{digits}|\({amount}\)|{digits}-)$"


_NUMBERS = {mark: _number(mark) for mark in ".,"}

_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z\x{e0}-\x{ff}]*\.?"
_SHORT_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DAY, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:1[89]|2\d)\d\d"
_TIME = (
    r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?(?: ?(?:[a-z]{1,5})?(?:[-+][\d:]{1,5})?)"
    r"(?: utc)?"
)
_DATES = (
    rf"{_YEAR}[-/.] ?{_DAY}[-/.] ?{_DAY}\.?",
    rf"{_DAY}[-/.] ?{_DAY}[-/.] ?(?:{_YEAR}|\d\d)",
    rf"{_YEAR}[-/](?:0[1-9]|1[0-2]|{_MONTH}[-/]{_DAY})",
    rf"{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/, ]*(?:{_YEAR}|\d\d)",
    rf"{_MONTH}[-/ ](?:{_DAY}(?:st|nd|rd|th)?[-/, ]+(?:{_TIME} )?)?{_YEAR}",
    rf"{_YEAR}\x{{5e74}}{_DAY}\x{{6708}}{_DAY}\x{{65e5}}",
    rf"{_YEAR}\d{{4}}t\d{{6}}z?",
    rf"{_SHORT_MONTH}[-/ ]\d\d?(?:,? \d\d)?|{_DAY}[-/ ]{_SHORT_MONTH}",
    rf"(?:0?[1-9]|1[0-2])/{_YEAR}|{_YEAR}[- ]?(?:w\d\d|q[1-4])",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_CLOCK = rf"(?:(?:t|,? (?:at )?)(?:{_TIME}|\d\d?\.\d\d(?:\.\d\d)?))"
_TIMESTAMP = rf"(?i)^(?:{_WEEKDAY}(?:{'|'.join(_DATES)}){_CLOCK}?|{_TIME})$"

_AMOUNT = r"\d+(?:\.\d+)?"
_DURATIONS = (
    # pandas writes "-1 days +23:59:18", and Python "1 day, 0:00:42". The sign is of the days alone.
    r"^(?:(?P<d>-?\d+) days?,? ?\+?)?(?:(?P<h>\d+):(?P<m>[0-5]\d):(?P<s>[0-5]\d(?:\.\d+)?))?$",
    # ISO 8601 has "P1DT2H3M4.5S".
    rf"^-?P(?:(?P<d>-?\d+)D)?(?:T(?:(?P<h>\d+)H)?(?:(?P<m>\d+)M)?(?:(?P<s>{_AMOUNT})S)?)?$",
)
_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


def _match(texts: Any, pattern: str) -> Flags:
    flags: Flags = pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
    return flags


def tidied(texts: Any) -> Any:
    """Return the texts in Unicode's compatibility form, without spaces around them."""
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        normal = [unicodedata.normalize("NFKC", text) for text in texts.to_pylist()]
        texts = pa.array(normal, texts.type)
    return pc.utf8_trim_whitespace(texts)


def are_missing(texts: Any, markers: Sequence[str] = MISSING) -> Flags:
    """Return which texts are among the markers, whatever their case."""
    spellings = pa.array(markers, texts.type)
    flags: Flags = pc.is_in(pc.utf8_lower(texts), spellings).to_numpy(zero_copy_only=False)
    return flags


def without_missing(texts: Any, further: Sequence[str]) -> Any:
    """Return the texts with a null for each usual or further spelling of a missing value."""
    markers = [*MISSING, *(text.strip().lower() for text in further)]
    return pc.if_else(are_missing(pc.utf8_trim_whitespace(texts), markers), None, texts)


def are_timestamps(texts: Any) -> Flags:
    return _match(texts, _TIMESTAMP)


def are_durations(texts: Any) -> Flags:
    return _match(texts, r"\d") & (_match(texts, _DURATIONS[0]) | _match(texts, _DURATIONS[1]))


def seconds(texts: Any) -> Doubles:
    """Return the lengths of texts that all are durations."""
    total = np.zeros(len(texts))
    for pattern in _DURATIONS:
        parts = pc.extract_regex(texts, pattern)
        for name, length in _SECONDS.items():
            amounts = pc.fill_null(pc.struct_field(parts, name), "")
            amounts = pc.if_else(pc.equal(amounts, ""), "0", amounts)
            total += length * pc.cast(amounts, pa.float64()).to_numpy()
    # Rounding to nanoseconds gives the float that the same duration has as a typed value.
    with np.errstate(over="ignore"):
        return np.where(_match(texts, "^-P"), -1, 1) * total.round(9)


def are_plain(texts: Any) -> Flags:
    """Return which texts are numbers as a program writes them, with a point and no groups."""
    return _match(texts, _PLAIN)


def are_numbers(texts: Any, marks: str = ".,") -> Flags:
    """Return which texts are numbers under at least one of these decimal marks."""
    if "." in marks and (plain := are_plain(texts)).all():
        return plain
    return _match(texts, "|".join(_NUMBERS[mark] for mark in marks))


def are_quantities(texts: Any) -> Flags:
    """Return which texts are measurements that `numbers` cannot read, such as "<0.1" or "1.2ms"."""
    return _match(
        texts,
        r"^(?:[<>\x{2264}\x{2265}~]=? ?-?[\d.,]+|(?:[A-Z]{3} )?-?[\d,]+[.,]\d+[a-zA-Z]{0,3})$",
    )


class Numbers(NamedTuple):
    values: Doubles
    units: list[str]
    """Each different currency, percent sign or unit, with "" for none."""
    unit_codes: Indices
    """The place in `units` of each number's unit."""


def numbers(texts: Any, mark: str) -> Numbers:
    """Return the values and units of texts that all are numbers under this decimal mark."""
    if mark == "." and are_plain(texts).all():
        values = pc.cast(texts, pa.float64()).to_numpy(zero_copy_only=False)
        return Numbers(values, [""], np.zeros(len(values), np.int64))
    negative = _match(texts, rf"^(?:{_CURRENCY} ?)?[-(\x{{2212}}]|-$")
    found = pc.extract_regex(texts, rf"(?P<unit>{_CURRENCY}|{_UNIT}\)?$)")
    units = pc.utf8_trim(pc.fill_null(pc.struct_field(found, "unit"), ""), " )").dictionary_encode()
    group = "," if mark == "." else "."
    # Take off the unit, then currencies, brackets and digit groups, and then the sign.
    for extra in (rf"{_UNIT}\)?$", rf"[{_CURRENCY}() '\x{{2019}}{group}]", rf"^{_SIGN}|-$"):
        texts = pc.replace_substring_regex(texts, extra, "")
    magnitudes = pc.cast(pc.replace_substring(texts, mark, "."), pa.float64())
    values = np.where(negative, -1, 1) * magnitudes.to_numpy(zero_copy_only=False)
    return Numbers(values, units.dictionary.to_pylist(), units.indices.to_numpy())


def shared_unit(units: Iterable[str]) -> str | None:
    """Return the one unit that these all stand for, or None if they differ.

    A bare number may stand beside amounts of one currency, whose sign is often left off.
    """
    distinct = set(units)
    named = max(distinct, default="")
    if len(distinct) <= 1:
        return named
    is_currency = len(named) == 1 and unicodedata.category(named) == "Sc"
    return named if is_currency and distinct == {"", named} else None
