"""A source's column as plain values, for a reference's file. docs/tables.md lists the fields."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np

from shiftgauge._tables import buckets, numbers, records, roles, spellings
from shiftgauge._tables.column import MISSING_CODE, Column, Concealment


def kept(column: Column) -> Column:
    """Return all that a reference keeps of a column: no value of one that is left out."""
    if not column.unfit or column.concealment:
        return column
    if not roles.is_doubtful(column):
        return Column.unread(column.name, len(column.codes), column.unfit)
    n_buckets = buckets.count_for(len(column.levels))
    return buckets.concealed(column, Concealment(n_buckets, roles.recurs(column)))


def packed(column: Column, place: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return what JSON holds of the column at this place, but for its name, and its arrays."""
    column = kept(column)
    described: dict[str, Any] = {"unfit": column.unfit}
    if column.kind == "other":
        return described, {}
    described |= {
        "kind": column.kind,
        "unit": column.unit,
        "oddity": column.oddity,
        "markers": list(column.markers),
        "typed": column.typed,
        "written": None if column.written is None else column.written.tolist(),
    }
    if column.concealment:
        described["concealment"] = column.concealment._asdict()
    arrays = {f"codes{place}": column.codes.astype(np.int32)}
    if column.kind in ("numeric", "embedding") and column.levels.dtype != object:
        arrays[f"levels{place}"] = column.levels
    else:  # Whole numbers that are too long for a float are stored as text too.
        described["levels"] = column.labels()
    return described, arrays


def unpacked(
    name: Hashable, place: int, size: int, described: dict[str, Any], arrays: dict[str, Any]
) -> Column:
    """Return the column that `packed` described, in this release or in an earlier one."""
    if "kind" not in described:
        return Column.unread(name, size, records.without_keys(described["unfit"]))
    kind, codes = described["kind"], arrays[f"codes{place}"]
    if "levels" in described:
        levels = np.array(list(map(int if kind == "numeric" else str, described["levels"])), object)
    else:
        levels = arrays[f"levels{place}"]
    if codes.shape != (size,) or codes.min() < MISSING_CODE or codes.max() >= len(levels):
        raise ValueError(f"column {name!r} does not fit its header")
    column = Column(
        name,
        kind,
        codes,
        levels,
        unfit=described["unfit"],
        unit=described["unit"],
        oddity=described["oddity"],
        markers=tuple(described.get("markers", ())),
        typed=described.get("typed", False),
    )
    if described.get("written") is not None:
        column = dataclasses.replace(column, written=np.array(described["written"], object))
    if "concealment" in described:
        column = dataclasses.replace(column, concealment=Concealment(**described["concealment"]))
    if not column.markers and kind in ("text", "categorical") and column.present() < size:
        # Format 1 took every marker for a missing value, and did not record which it had met.
        column = dataclasses.replace(column, markers=spellings.MISSING)
    if kind == "categorical" and "typed" not in described:
        column = _with_short_numerals(column)
    return kept(column)


def _with_short_numerals(column: Column) -> Column:
    """Return categories of format 1, which wrote the float32 0.1 as 0.10000000149011612."""
    try:
        values = column.levels.astype(np.float64)
    except ValueError:
        return column
    if not len(values) or (dtype := numbers.narrowest(values)) == np.float64:
        return column
    printed = Column(column.name, "numeric", column.codes, numbers.as_printed(values.astype(dtype)))
    return dataclasses.replace(printed.as_labels("categorical"), markers=column.markers)
