"""What kind of memory a series has, and for how many rows it lasts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from shiftgauge._base.types import Doubles, Floats, Indices
from shiftgauge._stats import serial
from shiftgauge._stats.serial import screen, sorting
from shiftgauge._stats.serial.series import SCREENED_CELLS, STUDIED_CELLS, Series, views

_LONG = 0.2  # Memory that lasts for this share of the rows is not short beside them.
_SLOW_WAVES, _SLOW_SHARE = 4, 0.55  # Long memory has this share in so many of the slowest waves.
_FAINT_SPAN = 2.0

_BLOCK = 32  # rows


class Memory(NamedTuple):
    """Holds what the order of some rows says of them."""

    kind: Literal["none", "sorted", "short", "long"]
    """Short memory is that of a series. Long memory may be that of a series, or of a sort."""
    span: float = 1.0
    """For how many rows it lasts. At a correlation of r with the row before, (1 + r) / (1 - r)."""
    levels: Doubles | None = None
    """The level of each class, if the rows are sorted by classes that no column names."""


def memory_of(series: Series) -> Memory:
    """Return the memory of one series."""
    return memories_of([series])[0]


def memories_of(sides: Sequence[Series]) -> list[Memory]:
    """Return the memory of each series. Together they show memory that is too faint in one."""
    screened = [_screened(series) for series in sides]
    found = [
        _studied(series) if any(view.found() for view in own) else Memory("none")
        for series, own in zip(sides, screened, strict=True)
    ]
    scores = [own[0].of_all for own in screened if own]
    together = sum(scores) / math.sqrt(len(sides))
    is_faint = not any(view.found() for own in screened for view in own)
    if is_faint and screen.is_beyond_chance(together):
        return [Memory("short", _FAINT_SPAN)] * len(sides)
    return found


def _screened(series: Series) -> list[screen.Evidence]:
    """Return the evidence in each view of a series."""
    if series.size < screen.FEWEST_ROWS or not series.width:
        return []
    return [
        screen.evidence(screen.features(series.values(view), _strata(series, view)))
        for view in views(series.size, series.width, SCREENED_CELLS)
    ]


def _strata(series: Series, view: slice) -> Indices | None:
    return None if series.strata is None else series.strata[view]


def _studied(series: Series) -> Memory:
    """Return the memory of a series that has some, from its sparsest view to its densest."""
    found = Memory("none")
    for view in reversed(views(series.size, series.width, STUDIED_CELLS)):
        own = _of_view(series.values(view), _strata(series, view))
        own = own._replace(span=own.span * view.step)
        if found.kind == "none":
            is_whole = view.stop + view.step > 0.5 * series.size
            found = own._replace(kind="short") if own.kind == "long" and not is_whole else own
        elif own.kind == "short" and found.kind == "sorted":
            found = own
        elif own.kind == "sorted" and own.levels is not None and found.span < own.span * 4:
            found = own  # The classes were too short for the sparser view to tell apart.
    return found


def _of_view(values: Floats, strata: Indices | None) -> Memory:
    """Return the memory of these rows."""
    keys = sorting.keys_of(values)
    is_random = ~(keys.columns | sorting.cycles(values))
    unexplained = Memory("sorted" if keys.columns.any() else "none")
    if not is_random.any():
        return unexplained
    features = screen.features(values[:, is_random], strata)
    evidence = screen.evidence(features)
    if not evidence.found():
        return unexplained
    if keys.columns.any() and sorting.is_explained(
        features, keys.classes, has_trend=keys.has_trend
    ):
        return unexplained
    span, is_long = _span(features, evidence)
    if (classes := sorting.steps_in(features, evidence)) is not None:
        is_many = classes[-1] > sorting.FEW_STEPS and not is_long
        return Memory("sorted", span, sorting.levels_of(values, classes) if is_many else None)
    return Memory("long" if is_long else "short", span)


def _span(features: Floats, evidence: screen.Evidence) -> tuple[float, bool]:
    """Return for how many rows the longest memory lasts, and whether that is much of them."""
    size, is_notable = features.shape[1], evidence.notable()
    chosen = features[is_notable] if is_notable.any() else features[: len(features) // 2]
    spectra = np.square(abs(np.fft.rfft(chosen.astype(np.float64), 2 * size)))
    covariances = np.fft.irfft(spectra)[:, : size // 2]
    varies = covariances[:, 0] > 0
    chosen, covariances = chosen[varies], covariances[varies]
    correlations = covariances[:, 1:] / covariances[:, :1]
    if not is_notable.any():
        correlations = correlations.mean(axis=0, keepdims=True)
    sums, lags = np.cumsum(correlations, axis=1), np.arange(1, size // 2)
    # If the correlations fall as exp(-2 lag / span), this ratio peaks at a third of the span.
    by_decay = 3.0 * lags[(sums / lags**0.7).argmax(axis=1)]
    # Their sum until they first vanish is noisier, but sees a slow part beneath a fast one.
    by_sum = 1 + 2 * (correlations * np.logical_and.accumulate(correlations > 0, axis=1)).sum(
        axis=1
    )
    # Short memory now and then seems to last, but its slowest waves then hold little of it.
    waves = np.cos(np.pi * np.outer(np.arange(1, _SLOW_WAVES + 1), np.arange(size) + 0.5) / size)
    in_waves = np.square(np.einsum("fr,wr->fw", chosen, waves)).sum(axis=1) * 2 / size
    is_slow = in_waves > _SLOW_SHARE * covariances[:, 1]
    is_long = _longest(by_decay) > _LONG * size and is_slow[by_decay.argmax()]
    return _longest(np.maximum(by_decay, by_sum)), bool(is_long)


def _longest(spans: Doubles) -> float:
    """Return the mean of the longest estimates, since the very longest of many is too long."""
    return float(spans[3 * spans >= spans.max()].mean())


def span_between(series: serial.Series, edges: list[int]) -> float | None:
    """Return for how many rows the memory lasts inside the stretches between edges, if it does."""
    parts = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    memory = serial.memory_of(series._replace(strata=parts) if len(edges) > 2 else series)
    return memory.span if memory.kind in ("short", "long") else None


def local_span(series: serial.Series) -> float | None:
    """Return the span inside short blocks. It is too short, but no trend or sort feigns it."""
    return span_between(series, [*range(0, series.size, _BLOCK), series.size])
