"""A policy: the changes that a team knows of, and the rules that every batch must keep."""

from __future__ import annotations

import contextlib
import datetime
import difflib
import os
import sys
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

from shiftgauge._base import checks, files
from shiftgauge._report.records import Finding
from shiftgauge._tables import names

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PolicyLike: TypeAlias = files.Location | Mapping[str, Any] | None
"""The path of a TOML file, or the same as a dict."""

ACCEPTED = "the policy accepts it"
"""The reason of a clause that gives none."""

_OF_WHOLE_ROWS = ("shift", "duplicates", "volume")
_WITH_SHARE = ("column", "missing", "new-value", "range", "constant", "duplicates")
_WITH_VALUES = ("new-value", "range", "constant")

_Clause = TypeVar("_Clause")


class Values(NamedTuple):
    """Holds the values that a policy lists. A number matches in any spelling, and a text in one."""

    texts: tuple[str, ...]
    numbers: tuple[float, ...]

    def has(self, label: str) -> bool:
        """Return whether the cell that is written so holds one of the values."""
        text = label.strip()
        if text in self.texts or (text.lower() in ("true", "false") and text.lower() in self.texts):
            return True
        for kind in (int, float):  # A long whole number would lose digits as a float.
            with contextlib.suppress(ValueError):
                return kind(text) in self.numbers
        return False


class Acceptance(NamedTuple):
    """Holds one `[[accept]]` clause. docs/policy.md describes the fields."""

    kind: tuple[str, ...]
    column: Hashable = None
    up_to: float | None = None
    values: Values | None = None
    until: datetime.date | None = None
    why: str = ACCEPTED

    def is_about(self, kind: str, columns: Sequence[Hashable]) -> bool:
        """Return whether it speaks of findings of this kind on these columns."""
        if kind not in self.kind or self.column is None:
            return kind in self.kind and not columns
        return bool(names.each_match([self.column], columns))

    def has_ended(self, day: datetime.date | None) -> bool:
        """Return whether it is over on this day, which by default is today."""
        return self.until is not None and self.until < (day or datetime.date.today())


class Requirement(NamedTuple):
    """Holds one `[[require]]` clause. docs/policy.md describes the fields."""

    column: Hashable
    min: float | None = None
    max: float | None = None
    values: Values | None = None
    missing: float | None = None
    unique: bool = False
    why: str = ""


class Policy(NamedTuple):
    """Holds a policy, checked."""

    accept: tuple[Acceptance, ...] = ()
    require: tuple[Requirement, ...] = ()

    def columns(self) -> list[Hashable]:
        """Return the columns that it names, but for added ones, which may be yet to come."""
        accepted = [own.column for own in self.accept if own.kind != ("added",)]
        return [
            name for name in (*accepted, *(own.column for own in self.require)) if name is not None
        ]

    def require_known(self, columns: Sequence[Hashable]) -> None:
        """Refuse a clause that names none of these columns."""
        for name in self.columns():
            if not names.each_match([name], columns):
                raise names.unknown("policy", name, "either table", columns)


def read(given: PolicyLike) -> Policy:
    """Return the policy that a file or a dict holds."""
    if given is None:
        return Policy()
    if not isinstance(given, (Mapping, str, os.PathLike)):
        raise TypeError(f"policy must be the path of a TOML file, or a dict, not {given!r:.60}")
    label = "policy" if isinstance(given, Mapping) else os.fspath(given)
    try:
        if not isinstance(given, Mapping):
            given = tomllib.loads(Path(given).read_text("utf-8-sig"))
        _require_keys(given, Policy._fields)
        return Policy(_each(given, "accept", _acceptance), _each(given, "require", _requirement))
    except UnicodeDecodeError:
        raise ValueError(f"{label} is not in UTF-8, as TOML must be; save it so") from None
    except (ValueError, TypeError) as error:
        raise ValueError(f"{label}: {error}") from None


def _each(
    policy: Mapping[str, Any], name: str, parse: Callable[[Mapping[str, Any]], _Clause]
) -> tuple[_Clause, ...]:
    clauses = policy.get(name, ())
    if not isinstance(clauses, (list, tuple)) or not all(isinstance(c, Mapping) for c in clauses):
        raise ValueError(f"{name} must be a list of tables, each under a line [[{name}]]")
    parsed = []
    for number, clause in enumerate(clauses, 1):
        try:
            parsed.append(parse({key: own for key, own in clause.items() if own is not None}))
        except (ValueError, TypeError) as error:
            raise ValueError(f"in [[{name}]] number {number}, {error}") from None
    return tuple(parsed)


def _require_keys(table: Mapping[str, Any], known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(str(key), known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"use {', '.join(known)}"
            raise ValueError(f"{key!r} is no key; {hint}")


def _acceptance(clause: Mapping[str, Any]) -> Acceptance:
    _require_keys(clause, Acceptance._fields)
    own = Acceptance(**_parsed({"kind": (), **clause}))
    if not own.kind:
        raise ValueError('kind is missing; name the kind of finding, such as "new-value"')
    for kind in own.kind:
        checks.choice("kind", kind, [known for known in Finding.KINDS if known != "rule"])
        if own.column is None and kind not in (*_OF_WHOLE_ROWS, "missing"):
            raise ValueError(f"the kind {kind!r} needs a column")
        if own.column is not None and kind in _OF_WHOLE_ROWS:
            raise ValueError(f"the kind {kind!r} is about whole rows, and takes no column")
        for key, kinds in (("up_to", _WITH_SHARE), ("values", _WITH_VALUES)):
            if key in clause and kind not in kinds:
                raise ValueError(f"{key} is for the kinds {', '.join(kinds)}, and not {kind!r}")
    return own


def _requirement(clause: Mapping[str, Any]) -> Requirement:
    _require_keys(clause, Requirement._fields)
    if "column" not in clause or not clause.keys() - {"column", "why"}:
        raise ValueError("a rule needs a column, and one of min, max, values, missing and unique")
    own = Requirement(**_parsed(clause))
    if own.min is not None and own.max is not None and own.min > own.max:
        raise ValueError(f"min is {own.min}, which is above max")
    return own


def _parsed(clause: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _field(key, value) for key, value in clause.items()}


def _field(key: str, value: Any) -> Any:
    """Return the value of a clause's key, checked."""
    if key == "kind":
        return tuple(value) if isinstance(value, (list, tuple)) else (value,)
    if key in ("min", "max"):
        number = checks.real(key, value)
        return value if isinstance(value, int) else number
    if key in ("up_to", "missing") and not 0 <= checks.real(key, value) <= 1:
        raise ValueError(f"{key} is a share from 0 to 1, such as 0.03 for 3%, and not {value}")
    if key == "values":
        return _values(value)
    if key == "until":
        try:
            return datetime.date.fromisoformat(str(value)[:10])
        except ValueError:
            raise ValueError(f"until must be a date such as 2027-03-31, not {value!r}") from None
    wanted = {"column": (Hashable, "one name"), "unique": (bool, "true or false")}
    kind, words = (wanted | {"why": (str, "text")}).get(key, (object, ""))
    if not isinstance(value, kind) or value == "":
        raise ValueError(f"{key} must be {words}, not {value!r:.60}")
    return value


def _values(listed: Any) -> Values:
    if isinstance(listed, (str, Mapping)) or not isinstance(listed, Collection) or not len(listed):
        raise ValueError(f'values must be a list such as ["a", "b"], not {listed!r:.60}')
    texts, numbers = [], []
    for value in listed:
        text = str(value).strip()
        if isinstance(value, (str, datetime.date)) or text in ("True", "False"):
            texts.append(text.lower() if text.lower() in ("true", "false") else text)
        else:
            numbers.append(value if isinstance(value, int) else checks.real("each value", value))
    return Values(tuple(texts), tuple(numbers))
