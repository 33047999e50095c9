"""One table on its own, read as `compare` reads its source."""

from __future__ import annotations

import numpy as np

from shiftgauge._base.types import Data, Floats
from shiftgauge._drift.reference import Reference
from shiftgauge._stats import serial
from shiftgauge._tables import encoding, pairing, selection
from shiftgauge._tables.pairing import Pair
from shiftgauge._tables.read.inputs import as_table
from shiftgauge._tables.selection import Options, Selection


def source_of(label: str, data: Data) -> tuple[Selection, Options]:
    """Return the interpreted columns of a `Reference` or a table, and the options for them."""
    if isinstance(data, Reference):
        return data._state.source, data._state.options
    return selection.select(as_table(label, data), Options()), Options()


def usable(source: Selection) -> list[Pair]:
    """Return the columns that can be compared, each as a pair that has no target rows."""
    found = pairing.pair_up(source, source.take("itself", np.arange(0)), may_find_none=True)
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


def in_order(source: Selection) -> serial.Series:
    """Return the table's rows as the series whose memory `compare` would measure."""
    return serial.of_pairs(usable(source), source.size, 0)[0]


def encoded_series(x: Data) -> Floats:
    """Return the table's rows under the encoding that a `Reference` would freeze."""
    source, _ = source_of("x", x)
    return encoding.encoded(usable(source), frozen=True)
