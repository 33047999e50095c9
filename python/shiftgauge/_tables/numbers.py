"""Columns of numbers, and the levels that two of them share.

Equal values must stay equal however they were stored, or the ties of a rounded column would pass
for a shift. Levels are floats, or Python's integers where float64 could not tell them apart.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base.types import Flags, Indices
from shiftgauge._engine.data.rounding import LARGEST_EXACT
from shiftgauge._tables.column import MISSING_CODE, Column, remembered

_SAME_NUMBER = 1e-14  # Spreadsheets keep 15 digits, so numbers this close are the same.
_PROBED_LEVELS = 64


def column_of(name: Hashable, values: Any) -> Column:
    """Return floats, in which NaN is a missing value, as a column with rising levels."""
    is_missing = np.isnan(values)
    if not is_missing.any():
        levels, codes = np.unique(values, return_inverse=True)
        return Column(name, "numeric", codes.astype(np.int32), levels)
    codes = np.full(len(values), MISSING_CODE, np.int32)
    levels, codes[~is_missing] = np.unique(values[~is_missing], return_inverse=True)
    return Column(name, "numeric", codes, levels, markers=("",))


def may_have_lost_digits(levels: Any) -> bool:
    """Return whether some of these floats are too large to tell whole numbers apart."""
    return bool(len(levels)) and float(abs(levels).max()) >= LARGEST_EXACT


def as_printed(levels: Any) -> Any:
    """Return narrow floats as the float64 of their shortest text, so that 0.1 stays 0.1."""
    return levels.astype(str).astype(np.float64)


class Shared(NamedTuple):
    """Holds the rising numbers that two columns have between them."""

    levels: Any
    places: Indices
    """The place in `levels` of each level of the first column, and then of the second."""
    blurred_by: str | None = None
    """The float type of one column, if rounding to it merged most of the other's levels."""


class _Rising(NamedTuple):
    """Holds a column's different numbers, in rising order."""

    values: Any
    places: Indices | slice
    """The place in `values` of each of the column's levels."""
    has_twins: bool
    """Whether some of the values are so close that they count as the same."""


def shared(a: Column, b: Column) -> Shared:
    """Return the levels of both columns, with those that differ only by storage as one."""
    sides = [column for column in (a, b) if len(column.levels)]
    given = [side.levels for side in sides]
    if any(own.dtype == object for own in given) and all(map(_are_exact_and_whole, given)):
        return _shared_whole(given)
    coarsest = min(map(_stored_as, sides))
    ours, theirs = _rising(a, coarsest), _rising(b, coarsest)
    levels, places = _union(ours, theirs)
    if levels.dtype == np.float16:
        levels = as_printed(levels)
    blurred = coarsest != np.float64 and any(
        2 * len(own.values) < len(column.levels) for own, column in ((ours, a), (theirs, b))
    )
    return Shared(levels, places, coarsest.name if blurred else None)


def stacked(first: Any, second: Any) -> Any:
    """Return both columns' floats as float64, rounded to the coarser type that either has had."""
    coarsest = min(narrowest(first), narrowest(second))
    return np.concatenate([_rounded(first, coarsest), _rounded(second, coarsest)], dtype=np.float64)


def _floats(column: Column) -> Any:
    return column.levels.astype(np.float64) if column.levels.dtype == object else column.levels


@remembered
def _rising(column: Column, dtype: np.dtype[Any]) -> _Rising:
    """Return the column's numbers as they are when rounded to this type."""
    values = _rounded(_floats(column), dtype)
    if np.signbit(values[values == 0]).any():
        values = values + 0  # This turns -0.0 into 0.0.
    places: Indices | slice = slice(None)
    if not (values[1:] > values[:-1]).all():
        values, places = np.unique(values, return_inverse=True)
    return _Rising(values, places, bool(are_twins(values[:-1], values[1:]).any()))


def _union(ours: _Rising, theirs: _Rising) -> tuple[Any, Indices]:
    """Return the rising levels of both, and the place there of each of the columns' levels.

    The second's values are set among the first's, which are copied but never compared.
    """
    before = ours.values.searchsorted(theirs.values)
    is_new = before == len(ours.values)
    is_new[~is_new] = ours.values[before[~is_new]] != theirs.values[~is_new]
    their_places = before + np.cumsum(is_new) - is_new
    new_places = their_places[is_new]
    is_ours = np.ones(len(ours.values) + len(new_places), bool)
    is_ours[new_places] = False
    our_places = np.flatnonzero(is_ours)
    levels = np.empty(len(is_ours), np.result_type(ours.values, theirs.values))
    levels[our_places], levels[new_places] = ours.values, theirs.values[is_new]
    places = np.concatenate([our_places[ours.places], their_places[theirs.places]])

    beside = np.concatenate([new_places[new_places > 0] - 1, new_places])
    beside = beside[beside < len(levels) - 1]
    if not ours.has_twins and not are_twins(levels[beside], levels[beside + 1]).any():
        return levels, places
    # Each run of twins becomes one level, which is the last of them.
    ends_run = np.append(~are_twins(levels[:-1], levels[1:]), True)
    return levels[ends_run], (np.cumsum(ends_run) - ends_run)[places]


def are_twins(lower: Any, upper: Any) -> Flags:
    """Return which pairs of rising numbers count as the same. Different whole numbers never do."""
    with np.errstate(over="ignore"):
        steps = upper - lower
    return (steps <= _SAME_NUMBER * np.minimum(abs(lower), abs(upper))) & (steps < 1)


def _are_exact_and_whole(levels: Any) -> bool:
    if levels.dtype == object:
        return True
    return not may_have_lost_digits(levels) and bool((levels == np.rint(levels)).all())


def _shared_whole(sides: list[Any]) -> Shared:
    whole = [int(level) for side in sides for level in side]
    fits = min(whole) >= -(2**63) and max(whole) < 2**63
    levels, places = np.unique(np.array(whole, np.int64 if fits else object), return_inverse=True)
    # Past int64 the levels are shown rounded, but their order is exact.
    return Shared(levels if fits else levels.astype(np.float64), places)


@remembered
def _stored_as(column: Column) -> np.dtype[Any]:
    return narrowest(_floats(column))


def narrowest(levels: Any) -> np.dtype[Any]:
    """Return the narrowest float type that these numbers have been through.

    Numbers such as 0.10000000149011612 show it: the type holds them, and prints them shorter.
    """
    probe = levels[:: 1 + len(levels) // _PROBED_LEVELS]
    for dtype in map(np.dtype, (np.float16, np.float32)):
        if levels.dtype == dtype:
            return dtype
        with np.errstate(over="ignore"):
            narrow = probe.astype(dtype)
            if not (narrow == probe).all() or not (levels.astype(dtype) == levels).all():
                continue
        # Float16 prints 32768 as 3.277e+04, but such a number is likelier to be exact.
        telling = probe != np.rint(probe) if dtype == np.float16 else np.isfinite(probe)
        if (as_printed(narrow) != probe)[telling].any():
            return dtype
    return np.dtype(np.float64)


def _rounded(values: Any, dtype: np.dtype[Any]) -> Any:
    """Return the values rounded to this type. Any that are too large for it stay as they are."""
    if values.dtype == dtype:
        return values
    with np.errstate(over="ignore"):
        rounded = values.astype(dtype)
    overflowed = np.isinf(rounded) & np.isfinite(values)
    return np.where(overflowed, values, rounded) if overflowed.any() else rounded
