"""What a reference adds to a comparison: a frozen size, and the ordinary batches."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge._drift import calibration, findings
from shiftgauge._drift.calibration import Profile, Standing
from shiftgauge._drift.faults.record import Record
from shiftgauge._drift.signals.signal import Signal
from shiftgauge._report.records import Calibration, Finding


class Baseline(NamedTuple):
    """Holds what a reference knows of one batch, and of the ordinary ones."""

    mmd2: float
    """The batch's size, on the frozen scale."""
    unpaired: list[Hashable]
    """The reference's usable columns that have no pair."""
    past: tuple[float, ...]
    profiles: tuple[Profile, ...]
    record: Record
    fault_rate: float | None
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
            fault_rate=self.fault_rate,
        )

    def _n_as_large(self) -> int:
        return sum(other >= self.mmd2 for other in self.past)

    def least_alpha(self) -> float:
        """Return the least alpha at which drift may fail, if only the ordinary sizes are known."""
        if self.profiles or not self.past:
            return 0.0
        if self.unpaired:  # The sizes say nothing of a batch with other columns.
            return math.inf
        return findings.least_alpha(0.0, self._n_as_large(), len(self.past))

    def notes(self) -> list[str]:
        notes = []
        if self.unpaired:
            notes.append(
                f"Without {', '.join(map(repr, self.unpaired))}, the size cannot be compared with "
                "those of other batches."
            )
        if self.past and not self.profiles:
            notes.append(
                "This reference knows only the sizes of its ordinary batches. Recalibrate it to "
                "judge each column's drift."
            )
        return notes
