"""The permutation test of one group, for a group that cannot share a null."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Indices
from shiftgauge._engine import Formula, Sample, Segments
from shiftgauge._stats.groups.tails import FEWEST_BEYOND, Tail
from shiftgauge._stats.inference import adaptive, permutation, strata
from shiftgauge._stats.units import pair_sums, units_of

_RESAMPLES = 999, 19_999  # The second are drawn only if the first cannot tell the p-value.
_MOST_CONTROLS = 20  # for each row of the group, since more add no power
_FEWEST_CONTROLS = 512


class Outcome(NamedTuple):
    """Holds a group's p-value."""

    pvalue: float
    is_fitted: bool
    excess: float
    """The MMD^2 of the rows that were compared, less its mean over the resamples."""


UNTESTED = Outcome(math.nan, False, math.nan)


def tested(
    formula: Formula,
    x: Sample,
    controls: Indices,
    members: Indices,
    of_row: Indices | None,
    rng: np.random.Generator,
) -> Outcome:
    """Test some rows of x against others. If each row has a stratum, they are matched in those."""
    matched = None
    if of_row is None:
        most = min(max(_MOST_CONTROLS * len(members), _FEWEST_CONTROLS), len(controls))
        controls = np.sort(rng.choice(controls, most, replace=False))
    else:
        pooled, whole = of_row[np.append(controls, members)], units_of(len(controls), len(members))
        matched = strata.matched(pooled, len(controls), whole, rng)
        if matched is None or min(matched.units.counts) < 2:
            return UNTESTED
        controls, members = controls[matched.x_rows], members[matched.y_rows]
    samples = [_engine.gather([x], rows) for rows in (controls, members)]
    units = units_of(len(controls), len(members))
    for n_resamples in _RESAMPLES:
        splits = strata.splits(units, matched, n_resamples, rng)
        bins = Segments(splits.bin_of_unit, splits.marked.shape[1])
        sums, _ = pair_sums([formula], samples, units, bins, apart=False)
        (form,) = adaptive.exact_forms(sums, [0.0])
        (statistics,) = adaptive.statistics_of([form], splits)
        observed, null = statistics[:1], statistics[1:]
        tail = Tail(null, permutation.TIE * form.magnitude)
        excess, counted = float(observed[0] - statistics.mean()), tail.counted(observed).item()
        # Where the splits are few, the draws hold them all, and there is no tail beyond.
        if counted * (n_resamples + 1) > FEWEST_BEYOND or splits.ways <= n_resamples + 1:
            return Outcome(max(counted, 1 / splits.ways), False, excess)
    pvalue, is_fitted = (found.item() for found in tail.pvalues(observed))
    return Outcome(max(pvalue, 2 / splits.ways), bool(is_fitted), excess)
