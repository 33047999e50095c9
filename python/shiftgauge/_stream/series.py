"""The memory of a series that may also change."""

from __future__ import annotations

import numpy as np

from shiftgauge._stats import serial

_BLOCK = 32  # rows


def span_between(series: serial.Series, edges: list[int]) -> float | None:
    """Return for how many rows the memory lasts inside the stretches between edges, if it does."""
    parts = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    memory = serial.memory_of(series._replace(strata=parts) if len(edges) > 2 else series)
    return memory.span if memory.kind in ("short", "long") else None


def local_span(series: serial.Series) -> float | None:
    """Return the span inside short blocks. It is too short, but no trend or sort feigns it."""
    return span_between(series, [*range(0, series.size, _BLOCK), series.size])
