"""Two paired tables, made ready to test: which rows are compared, and what is resampled."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shiftgauge._drift import context, segments
from shiftgauge._drift.context import Narrowed, Segment
from shiftgauge._stats import serial
from shiftgauge._stats.units import Units, units_of
from shiftgauge._tables import pairing
from shiftgauge._tables.pairing import Paired

_FEWEST_ROWS = 10  # A smaller segment can show a fault, but no drift.


def prepared(found: Paired, *, is_calibrated: bool = False) -> Narrowed:
    """Return the rows to test and the units to resample, of the whole and of each segment.

    The ordinary batches of a calibration already allow for dependence, so it takes no runs unasked.
    """
    units = _units(found, is_calibrated)
    for side, count in zip((found.source, found.target), units.counts, strict=True):
        if count < 2:
            raise ValueError(
                f"a comparison needs at least 2 {units.kind}, and {side.label} has {count}"
            )
    whole = context.narrowed(found, units)
    return whole._replace(segments=list(_segments(found, is_calibrated)))


def _units(found: Paired, is_calibrated: bool) -> Units:
    source, target, chosen = found.source, found.target, found.target.options
    length = None if chosen.run_length == "auto" else chosen.run_length
    units = units_of(source.size, target.size, source.groups, target.groups, length)
    if length is None and units.kind == "rows" and not is_calibrated and min(units.counts) > 1:
        x, y = serial.of_pairs(context.features(found.pairs, chosen.given), *units.counts)
        units = serial.units_between(x, y, None, None, "auto", context.strata_of(found))
    return units


def _segments(found: Paired, is_calibrated: bool) -> Iterator[Segment]:
    source, target = found.source, found.target
    compared = {pair.name for pair in found.pairs}
    for pair in segments.splitters(found, target.options.by):
        is_large = pair.counts[:, 1:].min(axis=0) >= _FEWEST_ROWS
        for code in 1 + np.flatnonzero(is_large):
            ours, theirs = map(np.flatnonzero, np.split(pair.codes == code, [source.size]))
            sides = source.take(source.label, ours), target.take(target.label, theirs)
            own = pairing.pair_up(*sides, may_find_none=True)
            own = own._replace(pairs=[each for each in own.pairs if each.name in compared])
            units = _units(own, is_calibrated)
            if min(units.counts) > 1 and (within := context.narrowed(own, units)).found.pairs:
                yield Segment((pair.name, pair.cell(ours[0])), len(theirs) / target.size, within)
