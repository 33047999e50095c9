"""What a reference adds to a comparison: a frozen size, and the ordinary batches."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge._compare import calibration, findings
from shiftgauge._compare.calibration import Profile, Standing
from shiftgauge._compare.plan import RESAMPLES
from shiftgauge._compare.signals import Signal
from shiftgauge._inference.features import test_columns
from shiftgauge._mmd.units import Units
from shiftgauge._report.records import Calibration, Finding
from shiftgauge._tables.pairing import Pair


class Baseline(NamedTuple):
    """Holds what a reference knows of one batch, and of the ordinary ones."""

    mmd2: float
    """The batch's size, on the frozen scale."""
    unpaired: list[Hashable]
    """The reference's usable columns that have no pair."""
    past: tuple[float, ...]
    profiles: tuple[Profile, ...]
    released_rule: bool
    """Whether a finding may fail only where the rule of reference format 1 does."""
    volume: Finding | None
    """The finding on the batch's number of rows, if that is a fault."""

    def standing(self, signals: Sequence[Signal], size: int) -> Standing | None:
        """Return the standing of the batch with these signals, if the profiles are known."""
        if not self.profiles:
            return None
        batch = calibration.profile(signals, size)
        return calibration.standing(batch, self.profiles, self.unpaired)

    def calibration(self, standing: Standing | None) -> Calibration | None:
        """Return the batch's place as a report shows it."""
        if not self.past:
            return None
        n_as_large = self._n_as_large()
        return Calibration(
            n_batches=len(self.past),
            n_as_large=n_as_large,
            pvalue=(1 + n_as_large) / (1 + len(self.past)),
            median=float(np.median(self.past)),
            largest=max(self.past),
            score=None if standing is None else max([0.0, *standing.scores.values()]),
            ordinary_scores=() if standing is None else tuple(standing.ordinary.tolist()),
        )

    def _n_as_large(self) -> int:
        return sum(other >= self.mmd2 for other in self.past)

    def least_alpha(
        self, pairs: Sequence[Pair], units: Units, joint_pvalue: float, rng: np.random.Generator
    ) -> float:
        """Return the least alpha at which the reference's format lets a statistic fail."""
        if not self.released_rule:
            return 0.0
        if self.past and self.unpaired:  # Its sizes say nothing of a batch with other columns.
            return math.inf
        tests = test_columns((pair.ranked() for pair in pairs), units, RESAMPLES, rng)
        smaller, larger = sorted([joint_pvalue, float(tests.pvalues.min())])
        by_simes = min(2 * smaller, larger)
        return findings.least_alpha(by_simes, self._n_as_large(), len(self.past))

    def notes(self) -> list[str]:
        notes = []
        if self.unpaired:
            notes.append(
                f"Without {', '.join(map(repr, self.unpaired))}, the size cannot be compared with "
                "those of other batches."
            )
        if self.released_rule:
            notes.append(
                "This reference is of format 1, whose rule can miss a broken column. Recalibrate "
                "it on ordinary batches, or make it anew, to judge each column and kind."
            )
        return notes
