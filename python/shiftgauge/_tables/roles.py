"""Columns that differ between any two batches, and so say nothing about a shift."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import Any

import numpy as np

from shiftgauge._tables import buckets
from shiftgauge._tables.column import MISSING_CODE, Column, remembered

IDENTIFIER, TIMESTAMP, FREE_TEXT = "an identifier", "a timestamp", "free text"
GUESSES = IDENTIFIER, TIMESTAMP, FREE_TEXT

_FEW = 20  # Up to this many different values, a column may well hold categories.
_ENOUGH_ROWS = 10  # From this many rows on, it is telling that all their values differ.
_RECURS = 3  # A key may come twice, as a row that was copied does. A category comes more often.
_LEAST_RECURRING = 0.05  # This share of a table's rows must hold values that recur.
_MOST_DISTINCT = 0.9
_MOST_DOUBTFUL = 50_000
_KEY_WORDS = {"id", "uuid", "guid"}
_NUMBERING_WORDS = {
    *("row", "line", "index", "idx", "no", "nr", "num", "number", "seq", "sequence", "serial"),
    *("code", "ref", "pk", "order", "invoice", "ticket", "record", "case", "transaction"),
    *("account", "client", "customer", "employee", "member", "patient", "student", "user"),
    *("event", "item", "obs", "observation", "request", "sample", "session", "subject"),
}
_QUANTITY_WORDS = {
    *("cent", "pence", "dollar", "euro", "usd", "eur", "gbp", "amount", "price", "cost", "fee"),
    *("balance", "income", "salary", "revenue", "sale", "spend", "total", "value", "score"),
    *("paid", "bid", "point", "unit", "mile", "metre", "meter", "second"),
    *("count", "quantity", "qty", "size", "byte", "weight", "gram", "height", "distance", "age"),
}
_IN_ORDER = 0.9  # A counter moves one way in this share of its steps, and a measurement in half.
_INDEXES = ("(column 1)", "Unnamed: 0")  # We and pandas call a frame's saved index by these names.
_TICKS_PER_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}
_TIME_WORDS = {"time", "timestamp", "date", "datetime", "ts", "epoch", "at", "created", "updated"}
_DURATION_WORDS = {"duration", "elapsed", "wait", "delay", "latency", "runtime", "uptime", "length"}
_DAY_WORDS = {*_TIME_WORDS, "day", "week"}

# These are the ranges of times that are written as numbers.
_YYYYMMDD = 19000101, 21001231
_EPOCH = 6e8, 4e9  # These seconds span the years 1989 to 2096.
_SERIAL = 25_000, 60_000  # These are days, as a spreadsheet counts them.


def _words(name: Hashable) -> list[str]:
    """Return the words of a name in lower case, whether it is in snake_case or in camelCase."""
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())


def named_as_identifier(name: Hashable) -> bool:
    if name in _INDEXES:
        return True
    words = _words(name)
    if not words:
        return False
    return words[0] in _KEY_WORDS or words[-1] in _KEY_WORDS or words[-1] == "key"


def named_as_duration(name: Hashable) -> bool:
    return not _DURATION_WORDS.isdisjoint(_words(name))


def _named_as_quantity(name: Hashable) -> bool:
    singular = {word.removesuffix("s") for word in _words(name)}
    return not _QUANTITY_WORDS.isdisjoint(singular) or named_as_duration(name)


def unfit(name: Hashable, column: Column) -> str | None:
    """Return the reason to leave out a column of this name, or None if it should be compared."""
    size = column.present()
    if not size:
        return None
    if column.kind == "numeric":
        return _of_numbers(name, column)
    return _of_labels(name, column.levels, size)


def _of_labels(name: Hashable, levels: Any, size: int) -> str | None:
    all_differ = len(levels) == size and size >= _ENOUGH_ROWS
    if len(levels) <= _FEW and not all_differ:
        return None
    mean_words = np.mean([len(text.split()) for text in levels[:200]])
    seldom_repeat = 2 * len(levels) > size
    many_sentences = mean_words >= 6 and len(levels) > 10 * _FEW
    if seldom_repeat or many_sentences:
        return FREE_TEXT if mean_words >= 4 else IDENTIFIER
    return IDENTIFIER if named_as_identifier(name) else None


def _of_numbers(name: Hashable, column: Column) -> str | None:
    """Return the reason to leave out numbers.

    That they all differ is not enough, since amounts may too. An identifier is also named as one,
    or counts the rows. A table that is sorted by an amount shows that by the amount's name.
    """
    levels, size = column.levels, column.present()
    if not (levels[1:] > levels[:-1]).all():
        levels = np.unique(levels)
    if levels.dtype != object:
        levels = levels.astype(float)
    low, high = levels[0], levels[-1]
    if not np.isfinite([float(low), float(high)]).all():
        return None
    whole = levels.dtype == object or bool((levels == np.rint(levels)).all())
    if _are_times(set(_words(name)), low, high, whole):
        return TIMESTAMP
    if not whole:
        return None
    all_differ = len(levels) == size
    if named_as_identifier(name) and (len(levels) > _FEW or all_differ):
        return IDENTIFIER
    if not all_differ or size < _ENOUGH_ROWS or _named_as_quantity(name):
        return None
    # Measurements this dense would repeat: about size^2 / (2 span) pairs of them would be equal.
    span = int(high) - int(low) + 1
    is_dense = size**2 > 40 * span or span == size
    signs = is_dense, _named_as_numbering(name), _follows_the_rows(column)
    return IDENTIFIER if sum(signs) >= 2 else None


def _named_as_numbering(name: Hashable) -> bool:
    """Return whether the name suits a number that is handed out, as "invoice_no" and "rowid" do."""
    last = "".join(_words(name)[-1:])
    return last in _NUMBERING_WORDS or last.endswith(("id", "num"))


def _follows_the_rows(column: Column) -> bool:
    """Return whether numbers rise or fall down the table: at most steps, or on the whole."""
    ranks = np.argsort(np.argsort(column.levels))[column.codes[column.codes != MISSING_CODE]]
    steps = np.diff(ranks)
    if not steps.any():
        return False
    one_way = max(np.mean(steps > 0), np.mean(steps < 0))
    return bool(one_way >= _IN_ORDER or abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) > 0.99)


def _are_times(words: set[str], low: float, high: float, whole: bool) -> bool:
    """Return whether numbers in this range are times, given the words of their column's name."""
    if whole and _YYYYMMDD[0] <= low and high <= _YYYYMMDD[1] and words & _DAY_WORDS:
        return True
    if not words & _TIME_WORDS:
        return False
    if _SERIAL[0] < low and high < _SERIAL[1] and words & {"date", "datetime"}:
        return True
    # A name that gives no unit may count seconds since the epoch, or any fraction of them.
    named_rates = [_TICKS_PER_SECOND[unit] for unit in words & _TICKS_PER_SECOND.keys()]
    rates = named_rates or [1, *_TICKS_PER_SECOND.values()]
    return any(_EPOCH[0] < low / rate and high / rate < _EPOCH[1] for rate in rates)


def is_doubtful(column: Column) -> bool:
    """Return whether a column that looks like an identifier repeats, as categories would."""
    n_levels = len(column.levels)
    guessed = column.unfit in (IDENTIFIER, FREE_TEXT)
    return guessed and 0 < n_levels <= min(_MOST_DISTINCT * column.present(), _MOST_DOUBTFUL)


def reason_to_leave_out(a: Column, b: Column) -> str | None:
    """Return why a source's column and a target's are not to be compared, if they are not."""
    reason = a.unfit or (b.unfit if b.unfit in GUESSES and _could_be_alike(a, b) else None)
    if reason in (IDENTIFIER, FREE_TEXT) and _share_categories(a, b):
        return None
    return reason


def _could_be_alike(a: Column, b: Column) -> bool:
    """Return whether the source may also be what the target looks like, such as an identifier.

    If not, the column has broken in the target, and leaving it out would hide that.
    """
    if not a.present() or named_as_identifier(a.name):
        return True
    if a.kind == "embedding":
        return False
    if a.kind == "numeric" and b.kind != "numeric":
        # The source may hold as numbers the dates that the target spells out.
        return b.unfit == TIMESTAMP and unfit("date", a) == TIMESTAMP
    if b.unfit == TIMESTAMP:
        return any(character.isdigit() for character in a.labels()[0])
    if a.kind == "numeric" and not (_named_as_numbering(a.name) or _follows_the_rows(a)):
        return False
    repeats = a.kind != "numeric" and 2 * len(a.levels) <= a.present()
    return b.present() >= a.present() and not repeats


def _share_categories(a: Column, b: Column) -> bool:
    """Return whether values recur, and the target's rows mostly hold those of the source.

    Row numbers are shared too, but do not recur. The keys of sessions recur, but are not shared.
    """
    if not len(b.codes):  # A reference is being frozen, and any batch may yet show it.
        return is_doubtful(a)
    if a.kind != b.kind or not 0 < len(a.levels) <= _MOST_DOUBTFUL:
        return False
    if not (a.concealment.recurs if a.concealment else recurs(a)) and not recurs(b):
        return False
    values, by_chance = b.levels, 0.0
    if a.concealment:
        if len(values) > 2 * _MOST_DOUBTFUL:  # They are too many to compare, and slow to hash.
            return False
        values = buckets.of_levels(b, a.concealment.n_buckets)
        by_chance = len(a.levels) / a.concealment.n_buckets
    known, counts = _known(a), b.counts()
    is_known = np.array([value in known for value in values.tolist()], bool)
    return bool(2 * counts[is_known].sum() > (1 + by_chance) * counts.sum())


def recurs(column: Column) -> bool:
    """Return whether enough of the rows hold values that come as often as categories do."""
    counts = column.counts()
    return bool(counts[counts >= _RECURS].sum() > _LEAST_RECURRING * counts.sum())


@remembered
def _known(column: Column) -> set[Any]:
    return set(column.levels.tolist())
