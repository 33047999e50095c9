"""One table on its own, read as `compare` reads its source."""

from __future__ import annotations

from shiftgauge._base.types import Data
from shiftgauge._drift.reference import Reference
from shiftgauge._tables.door import as_table
from shiftgauge._tables.pairing import Pair
from shiftgauge._tables.schema import Schema
from shiftgauge._tables.selection import Options


def schema_of(label: str, data: Data) -> Schema:
    """Return the schema of a `Reference` or of a table."""
    if isinstance(data, Reference):
        return data._state.schema
    return Schema.fit(as_table(label, data), Options())


def usable(schema: Schema) -> list[Pair]:
    """Return the columns that can be compared, each as a pair that has no target rows."""
    source, found = schema.source, schema.alone(may_find_none=True)
    readable = [pair for pair in found.pairs if not source.columns[pair.name].concealment]
    if not readable:
        left_out = found.left_out | {
            own.name: source.columns[own.name].unfit for own in found.pairs
        }
        reasons = [f"{name!r:.40} ({reason})" for name, reason in left_out.items()]
        raise ValueError(
            f"{source.label} has no column that can be compared: {', '.join(reasons[:6])}; "
            "pass an array to have numbers taken as they are"
        )
    return [pair for pair in readable if not pair.provisional] or readable
