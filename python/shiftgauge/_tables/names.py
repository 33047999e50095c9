"""How the names of columns are matched between tables, and with the user's options."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from shiftgauge._tables.errors import Option, TableError


def loosely(name: Hashable) -> str:
    """Return the name without its case, spacing and separators."""
    return re.sub(r"^#|[\s_.-]", "", unicodedata.normalize("NFKC", str(name)).casefold())


def matches(names: Iterable[Hashable], others: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    """Return each name's counterpart: the same name, or else the only one that is loosely alike."""
    ours, theirs = dict.fromkeys(names), dict.fromkeys(others)
    found = {name: name for name in ours if name in theirs}
    their_rest = _by_loose_name(theirs.keys() - ours.keys())
    for loose, alike in _by_loose_name(ours.keys() - theirs.keys()).items():
        candidates = their_rest.get(loose, [])
        if len(alike) == 1 and len(candidates) == 1:
            found[alike[0]] = candidates[0]
    return found


def each_match(names: Sequence[Hashable], others: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    """Return the counterpart that each name would have alone, so several may have the same."""
    theirs = dict.fromkeys(others)
    found = {name: name for name in names if name in theirs}
    if rest := [name for name in names if name not in found]:
        alike = _by_loose_name(theirs)
        found |= {name: own[0] for name in rest if len(own := alike.get(loosely(name), [])) == 1}
    return found


def with_parts(names: Sequence[Hashable], others: Sequence[Hashable]) -> tuple[Hashable, ...]:
    """Return the names, with that of a record or a list replaced by those of its parts.

    So "inputs" stands for `inputs.age` and `inputs.hours`, and "features" for `features[0]`.
    """
    found = each_match(names, others)

    def parts(name: Hashable) -> list[Hashable]:
        starts = tuple(f"{name}{mark}".casefold() for mark in ".[")
        return [other for other in others if str(other).casefold().startswith(starts)]

    return tuple(
        own for name in names for own in ([name] if name in found else parts(name) or [name])
    )


def _by_loose_name(names: Iterable[Hashable]) -> dict[str, list[Hashable]]:
    groups = defaultdict(list)
    for name in names:
        groups[loosely(name)].append(name)
    return groups


def unknown(option: str, name: Hashable, owner: str, names: Iterable[Hashable]) -> TableError:
    """Return the error for an option that names no column, with the nearest name as a hint."""
    message = f" names {name!r}, which is not a column of {owner}"
    if close := difflib.get_close_matches(str(name), list(map(str, names)), n=1):
        message += f"; did you mean {close[0]!r}?"
    return TableError(Option(option), message)
