"""A source's column as plain values, for a reference's file. docs/formats.md lists the fields."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from shiftgauge._base import codec
from shiftgauge._tables import buckets, roles
from shiftgauge._tables.column import MISSING_CODE, Column, Concealment

_PLAIN_FIELDS = "unfit", "unit", "oddity", "markers", "typed"


def kept(column: Column) -> Column:
    """Return all that a reference keeps of a column: no value of one that is left out."""
    if not column.unfit or column.concealment:
        return column
    if not roles.is_doubtful(column):
        return Column.unread(column.name, len(column.codes), column.unfit)
    n_buckets = buckets.count_for(len(column.levels))
    return buckets.concealed(column, Concealment(n_buckets, roles.recurs(column)))


def packed(column: Column, place: int) -> codec.Stored:
    """Return what JSON holds of the column at this place, but for its name, and its arrays."""
    column = kept(column)
    if column.kind == "other":
        return {"unfit": column.unfit}, {}
    fields = *_PLAIN_FIELDS, "kind", "written", "concealment"
    described = {field: codec.plain(getattr(column, field)) for field in fields}
    arrays = {f"codes{place}": column.codes.astype(np.int32)}
    if column.kind in ("numeric", "embedding") and column.levels.dtype != object:
        arrays[f"levels{place}"] = column.levels
    else:  # Whole numbers that are too long for a float are stored as text too.
        described["levels"] = column.labels()
    return described, arrays


def unpacked(
    name: Hashable, place: int, size: int, described: dict[str, Any], arrays: dict[str, Any]
) -> Column:
    """Return the column that `packed` described."""
    if "kind" not in described:
        return Column.unread(name, size, described["unfit"])
    kind, codes = described["kind"], arrays[f"codes{place}"]
    if "levels" in described:
        levels = np.array(list(map(int if kind == "numeric" else str, described["levels"])), object)
    else:
        levels = arrays[f"levels{place}"]
    if codes.shape != (size,) or codes.min() < MISSING_CODE or codes.max() >= len(levels):
        raise ValueError(f"column {name!r} does not fit its header")
    written, concealment = described["written"], described.get("concealment")
    column = Column(
        name,
        kind,
        codes,
        levels,
        **{field: codec.tuples(described[field]) for field in _PLAIN_FIELDS},
        written=None if written is None else np.array(written, object),
        concealment=concealment and Concealment(**concealment),
    )
    return kept(column)
