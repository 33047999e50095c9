"""The units to resample, for two samples that may be time series."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

from shiftgauge._base import checks
from shiftgauge._base.types import Data, Indices
from shiftgauge._stats.serial import sorting
from shiftgauge._stats.serial.memory import memories_of
from shiftgauge._stats.serial.series import Series
from shiftgauge._stats.units import Units, units_of

RunLength = int | Literal["auto"] | None

_FEWEST_SPLITS = math.comb(16, 8)  # With fewer, a gross shift is lost among many statistics.
_FEWEST_RUNS = 4
_FEWEST_SPANS, _MOST_SPANS = 6, 16  # in a run of one series
_SURELY_SHORT = 0.08  # Memory that lasts for less than this share of a sample is seen to end.


def checked(run_length: Any) -> RunLength:
    """Return "auto", a length above 1, or None for independent rows."""
    if isinstance(run_length, str):
        checks.choice("run_length", run_length, ("auto",))
        return "auto"
    if run_length is None:
        return None
    length = checks.whole("run_length", run_length, 1)
    return length if length > 1 else None


def units_between(
    x: Series,
    y: Series,
    x_groups: Data,
    y_groups: Data,
    run_length: RunLength,
    strata: Indices | None = None,
) -> Units:
    """Return the user's groups or runs, or else those that the rows' memory calls for.

    Warn if the rows may as well be sorted as be a series. Memory that the pooled rows' `strata`
    explain does not count.
    """
    run_length = checked(run_length)
    if run_length != "auto":
        return units_of(x.size, y.size, x_groups, y_groups, run_length)
    if x_groups is not None or y_groups is not None:
        return units_of(x.size, y.size, x_groups, y_groups)
    if strata is not None:
        x, y = x._replace(strata=strata[: x.size]), y._replace(strata=strata[x.size :])
    spans = _spans(x, y)
    return runs_for(x.size, y.size, spans) if spans else units_of(x.size, y.size)


def runs_for(m: int, n: int, spans: tuple[float, float]) -> Units:
    """Return the runs for samples of these sizes, whose memories last for this many rows."""
    units = units_of(m, n, run_length=_length(m, n, max(spans)))
    return units._replace(spans=spans) if units.run_length else units


def _spans(x: Series, y: Series) -> tuple[float, float] | None:
    """Return for how many rows each sample's memory lasts, or None if rows may be permuted."""
    a, b = memories = memories_of([x, y])
    if a.levels is not None and b.levels is not None:
        return None if sorting.are_same_classes(a.levels, b.levels) else (a.span, b.span)
    short = [
        (own.span, side.size)
        for own, side in zip(memories, (x, y), strict=True)
        if own.kind == "short"
    ]
    # A sample may be too brief to show that its memory ends, which the other one then shows.
    known = max((span for span, size in short if span < _SURELY_SHORT * size), default=0.0)
    if any(own.kind == "long" and own.span > 10 * known for own in memories):
        warn_of_long_memory()
        return None
    return (a.span, b.span) if short else None


def lengths_in(sides: Sequence[Series], run_length: RunLength, fewest_runs: int) -> list[int]:
    """Return a run length for each series by itself, which is 1 for independent rows."""
    run_length = checked(run_length)
    if run_length != "auto":
        return [run_length or 1] * len(sides)
    memories = memories_of(sides)
    if any(memory.kind == "long" for memory in memories):
        warn_of_long_memory()
    return [
        run_for(memory.span if memory.kind == "short" else None, side.size, fewest_runs) or 1
        for side, memory in zip(sides, memories, strict=True)
    ]


def run_for(span: float | None, size: int, fewest_runs: int) -> int | None:
    """Return a length that is long beside the span, and longer where the rows can spare it."""
    if span is None:
        return None
    spans = min(max(0.6 * math.sqrt(size / span), _FEWEST_SPANS), _MOST_SPANS)
    length = min(round(spans * span), size // fewest_runs)
    return length if length > 1 else None


def warn_of_long_memory() -> None:
    checks.warn(
        "rows resemble their neighbours over much of a sample, so either they are sorted, or they "
        "are a series that drifts slowly. They were taken as independent, which is right if they "
        "are sorted: a run length of 1 says so. If they are a series, what was found may be only "
        "its usual drift: take longer stretches, or calibrate a reference on ordinary batches"
    )


def _length(m: int, n: int, span: float) -> int:
    """Return a length that is long beside the memory, and yet leaves enough runs."""
    fewer, more = sorted((m, n))
    count = max(int(fewer / (0.6 * math.sqrt(span * (m + n) / 2))), _FEWEST_RUNS)
    while count < fewer and math.comb(count + more // (fewer // count), count) < _FEWEST_SPLITS:
        count += 1
    return max(fewer // count, 1)
