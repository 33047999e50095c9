"""The kernel test of all columns together, on the resamples of the other statistics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Floats, Indices
from shiftgauge._drift import describe
from shiftgauge._drift.signals import plan
from shiftgauge._drift.signals.signal import Signal
from shiftgauge._stats.inference import family, two_sample
from shiftgauge._stats.inference.permutation import Splits
from shiftgauge._stats.inference.two_sample import MMDTest
from shiftgauge._stats.units import Units
from shiftgauge._tables import encoding
from shiftgauge._tables.pairing import Pair

_SIZE_SCALE = 2  # It puts the root of MMD^2 on about the scale of the other departures.


class Joint(NamedTuple):
    """Holds the joint test, and the rows that it used."""

    test: MMDTest
    method: str
    rows: Indices
    """The rows' positions in the pairs. The source's come first."""
    n_source: int
    encoded: Floats
    notes: list[str]


def tested(pairs: Sequence[Pair], units: Units, splits: Splits, rng: np.random.Generator) -> Joint:
    """Run the test on the encoded rows, as the plan says."""
    rows, note = plan.rows(units, splits, rng)
    n_source = int(np.searchsorted(rows, pairs[0].counts[0].sum()))
    notes = []
    if note:
        notes.append(note)
        units = units._replace(of_row=rows if units.of_row is None else units.of_row[rows])
    encoded = encoding.encoded(pairs, only=rows if note else None)
    method = plan.method(*encoded.shape)
    if method == "sketch":
        notes.append("On this many rows the joint test is the sketch, which estimates the size.")
    samples = _engine.as_samples({"x": encoded[:n_source], "y": encoded[n_source:]})
    test = two_sample.on_splits(samples, units, splits, method, rng)
    return Joint(test, method, rows, n_source, encoded, notes)


def size_departure(mmd2: float) -> float:
    """Return the departure that a calibration holds for a shift of this size."""
    return _SIZE_SCALE * max(mmd2, 0) ** 0.5


def signal(test: MMDTest, mmd2: float) -> Signal:
    """Return the test as a signal, for a shift of this size."""
    assert test.null_distribution is not None
    return Signal(
        kind="shift",
        column=None,
        evidence=family.from_tail(np.append(test.statistic, test.null_distribution)),
        departures={"size": size_departure(mmd2)},
        words=lambda: describe.WHOLE_ROWS,
    )
