"""The runs that the detector and the search for change points take, if the rows have memory."""

from __future__ import annotations

import math

import numpy as np

from shiftgauge._inference import serial

_BLOCK = 32  # rows
_FEWEST_SPANS, _MOST_SPANS = 6, 16  # in a run


def span_between(series: serial.Series, edges: list[int]) -> float | None:
    """Return for how many rows the memory lasts inside the stretches between edges, if it does."""
    parts = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    memory = serial.memory_of(series._replace(strata=parts) if len(edges) > 2 else series)
    return memory.span if memory.kind in ("short", "long") else None


def local_span(series: serial.Series) -> float | None:
    """Return the span inside short blocks. It is too short, but no trend or sort feigns it."""
    return span_between(series, [*range(0, series.size, _BLOCK), series.size])


def run_for(span: float | None, size: int, fewest_runs: int) -> int | None:
    """Return a length that is long beside the span, and longer where the rows can spare it."""
    if span is None:
        return None
    spans = min(max(0.6 * math.sqrt(size / span), _FEWEST_SPANS), _MOST_SPANS)
    length = min(round(spans * span), size // fewest_runs)
    return length if length > 1 else None
