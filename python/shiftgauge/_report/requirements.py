"""The rules of a policy, checked on every cell. They take no statistics."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge._base.types import Flags
from shiftgauge._report.periods import counted
from shiftgauge._report.policy import Requirement
from shiftgauge._report.records import Finding, fact
from shiftgauge._tables.column import MISSING_CODE, Column
from shiftgauge._tables.interpreter import Interpreter
from shiftgauge._tables.labels import untyped
from shiftgauge._tables.names import each_match
from shiftgauge._tables.table import Table


class _Breach(NamedTuple):
    demand: str
    """What the column must be, in words that follow "must"."""
    rows: Flags
    found: Column | None = None
    """The column, if its first offending value may be shown."""


def broken(
    rules: Sequence[Requirement], table: Table, source: Mapping[Hashable, Column]
) -> list[Finding]:
    """Return a finding for each demand that the table breaks. It is read as the source was."""
    interpreter, findings = Interpreter(table), []
    for rule in rules:
        ours = each_match([rule.column], source).get(rule.column)
        theirs = each_match([rule.column], table.names).get(rule.column)
        name, why = theirs if ours is None else ours, f" ({rule.why})" if rule.why else ""
        if theirs is None:
            text = f"{name} is absent, so its rule cannot be kept{why}"
            findings.append(fact("rule", name, text, fails=True))
            continue
        for breach in _breaches(rule, interpreter, table.names.index(theirs), source.get(ours)):
            if count := int(breach.rows.sum()):
                text = f"{name} must {breach.demand}, but {_offenders(breach, table)}{why}"
                share = count / table.size
                findings.append(
                    fact("rule", name, text, fails=True, rows=count, target_share=share)
                )
    return findings


def _offenders(breach: _Breach, table: Table) -> str:
    count, row, column = int(breach.rows.sum()), int(breach.rows.argmax()), breach.found
    first = table.place(row)
    if column and column.codes[row] != MISSING_CODE:
        label = column.take(np.array([row])).occurring().labels()[0]
        first = f"{label if column.kind == 'numeric' else repr(label[:60])} at {first}"
    verb = "breaks that:" if count == 1 else "break that; the first is"
    return f"{counted(count, 'row')} {verb} {first}"


def _breaches(
    rule: Requirement, interpreter: Interpreter, place: int, like: Column | None
) -> Iterator[_Breach]:
    is_plain = like and like.kind in ("numeric", "text") and not like.unfit
    column = interpreter.column(place, insisted=True, like=like if is_plain else None)
    written = interpreter.column(place, as_categories=True) if _needs_text(rule, column) else column
    is_missing = column.codes == MISSING_CODE
    if column.kind == "other":
        yield _Breach(f"be readable (it {column.unfit})", is_missing)
        return
    if rule.missing is not None and is_missing.mean() > rule.missing:
        limit = f"be missing in at most {100 * rule.missing:g}% of the rows"
        yield _Breach(limit if rule.missing else "never be missing", is_missing)
    # A stray, such as a word among numbers, has the missing code and is no missing cell.
    is_stray = np.zeros(len(is_missing), bool)
    if column.n_strays:
        usual = interpreter.column(place, as_categories=True, like=column)
        is_stray = is_missing & (usual.codes != MISSING_CODE)
    if rule.min is not None or rule.max is not None:
        numbers = _numbers(column)
        yield _Breach("be a number", is_stray | _rows(column, numbers != numbers), written)
        if rule.min is not None:
            yield _Breach(f"be at least {rule.min}", _rows(column, numbers < rule.min), column)
        if rule.max is not None:
            yield _Breach(f"be at most {rule.max}", _rows(column, numbers > rule.max), column)
    if rule.values:
        # A number counts both as it was written and as it was read, as "1,5" may be 1.5.
        as_read, as_written = (
            _rows(own, np.array([not rule.values.has(label) for label in _labels(own)], bool))
            for own in (column, written)
        )
        yield _Breach("be one of the listed values", (as_read | is_stray) & as_written, written)
    if rule.unique:  # Its values are not shown, since they are likely to be identifiers.
        yield _Breach("be unique", _repeats(written) & (~is_missing | is_stray))


def _needs_text(rule: Requirement, column: Column) -> bool:
    return bool(rule.values or rule.unique or column.n_strays)


def _labels(column: Column) -> list[str]:
    """Return the levels as text, in which the float32 nearest to 0.1 is 0.1."""
    return list(map(str, column.levels))


def _numbers(column: Column) -> np.ndarray:
    """Return each level as a number, or NaN if it is none."""
    if column.kind == "numeric":
        return np.asarray(column.levels)
    numbers = np.full(len(column.levels), math.nan)
    for place, label in enumerate(_labels(column)):
        with contextlib.suppress(ValueError):
            numbers[place] = float(label)
    return numbers


def _rows(column: Column, levels: Flags) -> Flags:
    """Return which rows hold one of the flagged levels."""
    return np.append(levels, False).astype(bool)[column.codes]


def _repeats(column: Column) -> Flags:
    """Return which rows hold what an earlier row does."""
    places: dict[str, int] = {}
    same = [places.setdefault(untyped(label.strip()), len(places)) for label in _labels(column)]
    is_repeat = np.ones(len(column.codes), bool)
    is_repeat[np.unique(np.append(same, -1)[column.codes], return_index=True)[1]] = False
    return is_repeat
