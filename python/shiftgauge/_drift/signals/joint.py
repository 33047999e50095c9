"""The kernel test of all columns together, on as many rows as its budget allows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Flags, Floats, Indices
from shiftgauge._drift import describe
from shiftgauge._drift.signals.signal import Signal
from shiftgauge._engine import pair_cost
from shiftgauge._stats.inference import family, two_sample
from shiftgauge._stats.inference.permutation import Splits
from shiftgauge._stats.inference.two_sample import MMDTest
from shiftgauge._stats.units import Units
from shiftgauge._tables import encoding
from shiftgauge._tables.pairing import Pair

_SIZE_SCALE = 2  # It puts the root of MMD^2 on about the scale of the other departures.

BUDGET = 1e11
"""The work allowed for an exact pass, in multiply-adds. It takes about a second on two cores."""
FEWEST_ROWS = 6000
"""A lopsided pool is never cut to fewer rows than this."""
MOST_SKETCHED_ROWS = 2**19
"""A larger pool is thinned to about this many rows, which bounds the test's time and memory."""
_DEFAULT_KERNELS = 4  # The default test adapts over this many bandwidths.
_WORTH_CUTTING = 0.8  # A pool is cut only if at most this share of it is left.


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
    rows, note = _chosen_rows(units, splits, rng)
    n_source = int(np.searchsorted(rows, pairs[0].counts[0].sum()))
    notes = []
    if note:
        notes.append(note)
        units = units._replace(of_row=rows if units.of_row is None else units.of_row[rows])
    encoded = encoding.encoded(pairs, only=rows if note else None)
    method = _chosen_method(*encoded.shape)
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
        words=lambda: describe.whole_rows(mmd2),
    )


class Rows(NamedTuple):
    """Holds the pooled rows that the joint test uses."""

    positions: Indices
    note: str | None = None
    """What the report says was given up to save time."""


def most_rows(width: int, n_kernels: int = 1) -> float:
    """Return how many rows, in both samples together, the budget allows if all pairs count."""
    return math.sqrt(2 * BUDGET / pair_cost(width, n_kernels))


def _chosen_method(size: int, width: int) -> Literal["permutation", "sketch"]:
    """Return the exact method if it fits the budget, and otherwise the sketch."""
    return "permutation" if size <= most_rows(width, _DEFAULT_KERNELS) else "sketch"


def _chosen_rows(units: Units, splits: Splits, rng: np.random.Generator) -> Rows:
    """Return all the rows, or those that are worth their time. The level is exact either way."""
    bins = units.row_labels(splits.bin_of_unit)
    positions = _without_surplus(units, splits, bins, rng)
    if len(positions) * _WORTH_CUTTING > MOST_SKETCHED_ROWS:
        positions = positions[_thinned(bins[positions], rng)]
        return Rows(
            positions,
            f"To save time, the joint test used {len(positions):,} random rows. The statistics of "
            "single columns used all.",
        )
    if len(positions) == len(bins):
        return Rows(positions)
    whole = "" if units.kind == "rows" else f", in whole {units.kind}"
    return Rows(
        positions,
        f"To save time, the joint test used {len(positions):,} rows: the smaller table, and random "
        f"rows of the larger table{whole}.",
    )


def _without_surplus(
    units: Units, splits: Splits, bins: Indices, rng: np.random.Generator
) -> Indices:
    """Return all the rows, less those of a much larger sample that no resample moves.

    The resamples move up to three times the smaller sample's units. The rest add little power.
    """
    n_bins = splits.marked.shape[1]
    fixed_bin = n_bins - 2 if units.counts[0] >= units.counts[1] else n_bins - 1
    fixed = np.flatnonzero(splits.bin_of_unit == fixed_bin)
    n_fixed_rows = int(np.count_nonzero(bins == fixed_bin))
    n_to_drop = min(n_fixed_rows, len(bins) - FEWEST_ROWS)
    if len(bins) - n_to_drop > _WORTH_CUTTING * len(bins):
        return np.arange(len(bins))
    is_kept = np.ones(len(splits.bin_of_unit), bool)
    is_kept[rng.permutation(fixed)[: len(fixed) * n_to_drop // n_fixed_rows]] = False
    return np.flatnonzero(units.row_labels(is_kept))


def _thinned(bins: Indices, rng: np.random.Generator) -> Flags:
    """Return which rows to keep. Every bin is thinned alike, and none is emptied."""
    is_kept = rng.random(len(bins)) < MOST_SKETCHED_ROWS / len(bins)
    one_of_each = np.full(bins.max() + 1, -1)
    one_of_each[bins] = np.arange(len(bins))
    is_kept[one_of_each[one_of_each >= 0]] = True
    return is_kept
