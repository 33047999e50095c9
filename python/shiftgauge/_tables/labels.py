"""Which labels of two tables are the same.

A label's form is its text without the differences that nobody means, such as spaces around it. Its
key also drops case, inner spacing, a final full stop and padding zeros. Labels of one form are the
same. So are labels of one key, unless either table has two of them and so sets them apart.
"""

from __future__ import annotations

import bisect
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base.types import Indices
from shiftgauge._tables.column import Column, remembered

_TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1"], "true"),
    **dict.fromkeys(["false", "f", "no", "n", "0"], "false"),
}
_FEW_CODES = 30
_ROWS_FOR_CODE = 3
_NUMERAL = re.compile(r"\d+(\.\d+)?", re.ASCII)
_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+", re.ASCII)
_PADDED = re.compile(r"(-?)0*(\d+)(?:\.(\d*?)0*)?", re.ASCII)
_SHORT_DECIMAL = re.compile(r"(-?\d+)[.,](\d\d?)")


class Respelling(NamedTuple):
    """Holds how the source and the target write one value."""

    source: str
    target: str


class Shared(NamedTuple):
    """Holds the labels that two columns have between them, each in its first spelling."""

    levels: Any
    keys: list[str]
    places: Indices
    """The place in `levels` of each level of the first column, and then of the second."""
    respelling: Respelling | None


def tidied(label: str) -> str:
    """Return the label in Unicode's compatibility form, without spaces around it."""
    return unicodedata.normalize("NFKC", label).strip()


def untyped(label: str) -> str:
    """Return the label without what one program adds in printing a typed value and another not."""
    if whole := _WHOLE.fullmatch(label):
        return whole[1]
    return label.lower() if label.lower() in ("true", "false") else label


def _folded(label: str) -> str:
    """Return the label without its case, inner spacing and final full stop."""
    # Short numbers may stand among words, as "1.0" and "2,5" do beside "few".
    if number := _SHORT_DECIMAL.fullmatch(label):
        whole, decimals = number.groups()
        return f"{whole}.{decimals}" if int(decimals) else whole
    return " ".join(label.split()).casefold().removesuffix(".")


def _key(label: str) -> str:
    key = _folded(label)
    if number := _PADDED.fullmatch(key.replace(",", "") if _GROUPED.fullmatch(key) else key):
        sign, whole, decimals = number.groups()
        return f"{sign}{whole}.{decimals}" if decimals else sign + whole
    return key


def key_of(label: str, *, exact: bool = False, as_truth: bool = False) -> str:
    """Return the key of a label as it was written. `as_truth` makes "yes" and "1" the same."""
    if exact:
        return untyped(label)
    key = _key(shown := tidied(label))
    return _TRUTHS[key] if as_truth and _folded(shown) in _TRUTHS else key


def are_truths(labels: Iterable[str]) -> bool:
    """Return whether each label is a way to write true or false."""
    return all(_folded(label) in _TRUTHS for label in labels)


class _Rules(NamedTuple):
    """Holds the rules by which two columns' labels are matched."""

    exact: bool
    as_truths: bool
    """Whether every label of both columns is a way to write true or false."""


class _Spelled(NamedTuple):
    """Holds each label of one column in all its spellings."""

    written: list[str]
    shown: list[str]
    forms: list[str]
    keys: list[str]
    forms_by_key: dict[str, set[str]]


class _Source(NamedTuple):
    """Holds a source's labels in the order of their keys. No target changes them."""

    levels: Any
    keys: list[str]
    places: Indices
    written: dict[str, str]
    """How the source writes the label of each key."""
    spellings: set[str]
    """Every label, as `_spelling` gives it."""


def shared(a: Column, b: Column, *, exact: bool) -> Shared:
    """Return the labels of both columns, in the order of their keys."""
    rules = _Rules(exact, as_truths=not exact and _holds_truths(a) and _holds_truths(b))
    ours, theirs = _source(a, rules), _spelled(b, rules)
    may_merge = not exact or a.typed or b.typed
    their_keys = _set_apart(theirs, _spelled(a, rules).forms_by_key, may_merge=may_merge)
    # The labels that only the target has are set among the source's.
    new = {
        key: label
        for key, label in zip(reversed(their_keys), reversed(theirs.shown), strict=True)
        if key not in ours.written
    }
    new_keys = sorted(new)
    before = np.array([bisect.bisect(ours.keys, key) for key in new_keys], np.int64)
    keys = np.insert(np.array(ours.keys, object), before, np.array(new_keys, object)).tolist()
    levels = np.insert(ours.levels, before, np.array([new[key] for key in new_keys], object))
    if rules.as_truths and set(keys) <= {"true", "false"}:
        levels = np.array([label.lower() for label in levels], object)
    our_places = ours.places + before.searchsorted(ours.places, side="right")
    their_places = np.array([bisect.bisect_left(keys, key) for key in their_keys], np.int64)
    found = None
    if not (a.typed and b.typed):
        found = _respelling(
            ours.written, ours.spellings, zip(their_keys, theirs.written, strict=True)
        )
    return Shared(levels, keys, np.concatenate([our_places, their_places]), found)


@remembered
def _holds_truths(column: Column) -> bool:
    return are_truths(map(tidied, column.labels()))


@remembered
def _spelled(column: Column, rules: _Rules) -> _Spelled:
    written = column.labels()
    if rules.exact:
        shown, forms, keys = written, written, list(map(untyped, written))
    else:
        shown = list(map(tidied, written))
        forms = list(map(untyped, shown))
        keys = list(map(_key, shown))
    if rules.as_truths:
        keys = [_TRUTHS[key] for key in keys]
    forms_by_key = defaultdict(set)
    for key, form in zip(keys, forms, strict=True):
        forms_by_key[key].add(form)
    return _Spelled(written, shown, forms, keys, dict(forms_by_key))


@remembered
def _source(column: Column, rules: _Rules) -> _Source:
    spelled = _spelled(column, rules)
    keys = _set_apart(spelled, spelled.forms_by_key, may_merge=False)
    distinct, first, places = np.unique(
        np.array(keys, object), return_index=True, return_inverse=True
    )
    return _Source(
        levels=np.array(spelled.shown, object)[first],
        keys=distinct.tolist(),
        places=places,
        written=dict(zip(keys, spelled.written, strict=True)),
        spellings=set(map(_spelling, spelled.written)),
    )


def _set_apart(own: _Spelled, in_source: Mapping[str, set[str]], *, may_merge: bool) -> list[str]:
    """Return a column's keys, lengthened where labels must stay apart.

    `in_source` has the source's forms for each key. The key of a source's label never depends on
    the target, since a frozen encoding hashes it.
    """

    def is_unmistakable(key: str, form: str) -> bool:
        known = in_source.get(key, set())
        is_alone = len(known) <= 1 and len(own.forms_by_key[key]) == 1
        return known == {form} or (may_merge and is_alone)

    return [
        key if is_unmistakable(key, form) else f"{key}\0{form}"
        for key, form in zip(own.keys, own.forms, strict=True)
    ]


def _spelling(label: str) -> str:
    """Return the label as a reader sees it. An accent may be stored apart from its letter."""
    return untyped(unicodedata.normalize("NFC", label))


def _respelling(
    in_source: Mapping[Any, str], spellings: set[str], in_target: Iterable[tuple[Any, str]]
) -> Respelling | None:
    """Return a value that the target writes in none of the source's spellings, if there is one.

    Both tables give their values, each with its text.
    """
    for value, text in in_target:
        if value in in_source and _spelling(text) not in spellings:
            return Respelling(in_source[value], text)
    return None


def may_be_codes(n_levels: int, size: int) -> bool:
    """Return whether numerals repeat so much that the way they are written may matter."""
    return n_levels <= _FEW_CODES and size >= _ROWS_FOR_CODE * n_levels


def _numerals(column: Column) -> list[tuple[float, str]]:
    """Return the value and the text of each level that was written as bare digits."""
    if column.written is None:
        return []
    pairs = zip(column.levels.tolist(), column.written, strict=True)
    return [(value, text) for value, text in pairs if _NUMERAL.fullmatch(text)]


def sets_numerals_apart(column: Column) -> bool:
    """Return whether a numeric column writes one number in two ways, such as 3.1 and 3.10."""
    numerals = _numerals(column)
    return len({untyped(text) for _, text in numerals}) > len({value for value, _ in numerals})


def pads_numerals(column: Column) -> bool:
    """Return whether a numeric column has leading zeros, as codes such as 007 have."""
    return any(re.fullmatch(r"0\d+", text) for _, text in _numerals(column))


def respelled_numeral(a: Column, b: Column) -> Respelling | None:
    """Return a number that two numeric columns write differently, if there is one."""
    ours = _numerals(a)
    return _respelling(dict(ours), {_spelling(text) for _, text in ours}, _numerals(b))
