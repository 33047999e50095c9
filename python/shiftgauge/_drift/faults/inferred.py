"""The record of a reference of format 1 or 2, as far as what it stored supports one."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from shiftgauge._drift.calibration import Key, Profile
from shiftgauge._drift.faults import calibrating, record, rules
from shiftgauge._drift.faults.calibrating import Calibrated
from shiftgauge._drift.faults.record import Range, Record
from shiftgauge._drift.faults.survey import Mark
from shiftgauge._drift.signals.signal import angle
from shiftgauge._tables.column import Column
from shiftgauge._tables.selection import Selection

_OF_FAULTS = ("missing", "new", "repeats", "pile", "constant", "far", "remote")
_DEVIATIONS = 5  # Chance moves the departures of n rows by about 1 / sqrt(n).
_FEW = angle(0, 0.05)


def of_sizes(source: Selection) -> Calibrated:
    """Return a record for ordinary batches of which only the sizes are known.

    They are taken to have had no fault against the source, and to have gone right up to one.
    """
    departures = {Key("repeats", None): rules.LEAST_RISE}
    for name in source.names:
        departures |= {Key(measure, name): rules.LEAST_RISE for measure in ("missing", "new")}
        departures |= {Key(measure, name): math.pi for measure in ("gap", "below", "above", "far")}
    return Calibrated(_of_profile(source, Profile(source.size, departures)))


def of_profiles(source: Selection, profiles: Sequence[Profile]) -> Calibrated:
    """Return the record of these batches, without any that alone departs as a fault does."""
    keys = list({key for each in profiles for key in each.departures if key.measure in _OF_FAULTS})
    values = np.array([[each.departures.get(key, 0.0) for key in keys] for each in profiles])
    # Only the batch that leads in a departure can be alone, and the runner-up is its precedent.
    second, first = np.sort(np.vstack([np.zeros(len(keys)), values]), axis=0)[-2:]
    odd = {
        place
        for place, rise, worst in zip(values.argmax(axis=0), first, second, strict=True)
        if rules.is_far_above(rise, worst)
        and rise - worst > _DEVIATIONS / profiles[place].size ** 0.5
    }
    aside = calibrating.set_aside([place in odd for place in range(len(profiles))])
    kept = (own for place, own in enumerate(profiles) if place not in aside)
    return Calibrated(record.joined(_of_profile(source, own) for own in kept), aside)


def _of_profile(source: Selection, profile: Profile) -> Record:
    """Return the most that a batch with these departures can have shown."""

    def departure(measure: str, name: object) -> float:
        return profile.departures.get(Key(measure, name), 0.0)

    rises = {Mark("repeats", None): departure("repeats", None)}
    rises[Mark("empty", None)] = max(departure("missing", name) for name in source.names)
    ranges = {}
    for name, column in source.columns.items():
        rises |= {Mark(measure, name): departure(measure, name) for measure in ("missing", "new")}
        # No value's share can rise by more than the departure "gap", and what chance hid of it.
        most = angle(0, min(1, departure("gap", name) + 2 / profile.size**0.5))
        rises |= {Mark(measure, name): most for measure in ("mode", "pile", "filler")}
        below, above, far, remote = (
            departure(m, name) for m in ("below", "above", "far", "remote")
        )
        rises[Mark("sentinel", name)] = max(below, above)
        if column.kind == "numeric" and column.present():
            reach = math.inf if remote else 10 if far else 2
            ranges[name] = _widened(
                column, *(reach if far or end > _FEW else 1 for end in (below, above))
            )
    return Record({mark: rise for mark, rise in rises.items() if rise}, ranges, is_complete=False)


def _widened(column: Column, down: float, up: float) -> Range:
    """Return the range whose ends are so many times as far from the median as the column's are."""
    values = column.levels[column.codes[column.codes >= 0]].astype(np.float64)
    values = values[np.isfinite(values)]
    low, median, high = np.quantile(values, [0, 0.5, 1]).tolist() if len(values) else (0, 0, 0)
    # An end that is the median too was left by an unknown distance.
    below, above = (
        0 if times == 1 else (times - 1) * (distance or math.inf)
        for times, distance in ((down, median - low), (up, high - median))
    )
    return Range(low - below, high + above)
