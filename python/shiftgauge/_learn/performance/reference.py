"""A reference's logged rows, against which any number of batches are estimated."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable

import numpy as np

from shiftgauge._base.types import Seed
from shiftgauge._engine import generator
from shiftgauge._learn.performance import logs
from shiftgauge._learn.performance.estimator import Estimator
from shiftgauge._learn.performance.logs import Log, Task
from shiftgauge._learn.performance.result import PerformanceEstimate
from shiftgauge._tables import pairing, selection
from shiftgauge._tables.column import Column
from shiftgauge._tables.names import matches
from shiftgauge._tables.pairing import Pair
from shiftgauge._tables.selection import Selection
from shiftgauge._tables.table import Table


def seed_of(rng: Seed) -> int:
    """Return a seed from which the fit and each batch start afresh, so that none sways another."""
    return int(generator(rng, for_pass=False).integers(2**32))


@dataclasses.dataclass(frozen=True, eq=False)
class LoggedReference:
    """Holds a reference's predictions, labels and features, and fits its models at first use."""

    task: Task
    log: Log
    source: Selection
    """The reference's columns. Those that are usable, and not logged, are the features."""
    seed: int = 0
    """It draws the folds, so the same rows always give the same models."""

    @functools.cached_property
    def estimator(self) -> Estimator:
        return Estimator(self.task, self.log, self._features, np.random.default_rng(self.seed))

    def estimate(self, batch: Table, confidence: float, seed: int) -> PerformanceEstimate:
        """Return the estimate for a batch."""
        log, pairs = self.read(batch)
        return self.estimator.estimate(log, pairs, confidence, seed)

    def read(self, batch: Table) -> tuple[Log, list[Pair]]:
        """Return a batch's log, and those of the features that it has, paired with ours."""
        batch = logs.aligned(self.task, self.source, batch)
        if batch.width != self.source.width and not logs.is_matched_by_name(self.source, batch):
            raise ValueError(
                f"{batch.label} has {batch.width} columns and no names; pass the reference's "
                f"{self.source.width}, or all but the label"
            )
        batch = dataclasses.replace(batch, named=True)
        source = dataclasses.replace(self.source, named=True)
        shared = matches([*source.names, self.task.label], batch.names)
        log = logs.read_batch(self.task, batch, shared.get(self.task.label), self.log)
        if not any(column.name in shared for column in self._features):
            return log, []
        target = selection.select_like(source, batch, source.options)
        return log, pairing.pair_up(source, target, may_find_none=True).pairs

    @functools.cached_property
    def _features(self) -> list[Column]:
        logged: set[Hashable] = {*self.task.predictions, self.task.label}
        return [
            column
            for name, column in self.source.columns.items()
            if name not in logged
            and not column.unfit
            and column.present()
            and not logs.holds_predicted_classes(column, self.task, self.log)
        ]
