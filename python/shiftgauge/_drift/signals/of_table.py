"""All the signals of some paired columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shiftgauge._drift.signals import of_columns, of_rows
from shiftgauge._drift.signals.signal import Signal
from shiftgauge._stats.inference.family import Resamples
from shiftgauge._stats.inference.permutation import Splits
from shiftgauge._stats.units import Units
from shiftgauge._tables.pairing import Pair


def signals_of(
    pairs: Sequence[Pair], units: Units, splits: Splits, rng: np.random.Generator
) -> list[Signal]:
    """Return every signal but that of the joint test."""
    resamples = Resamples(units, splits)
    return [
        *(signal for pair in pairs for signal in of_columns.of_column(pair, resamples, rng)),
        *of_rows.duplicates(pairs, resamples),
        *of_rows.dependences(pairs, resamples, rng),
    ]
