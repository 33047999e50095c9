"""A reference's logged rows, against which any number of batches are estimated."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from shiftgauge._base import checks
from shiftgauge._base.types import Data, Seed
from shiftgauge._engine import generator
from shiftgauge._learn.performance import logs
from shiftgauge._learn.performance.estimator import Estimator
from shiftgauge._learn.performance.logs import Log, Task
from shiftgauge._learn.performance.result import PerformanceEstimate
from shiftgauge._tables import selection
from shiftgauge._tables.column import Column
from shiftgauge._tables.door import as_table
from shiftgauge._tables.names import each_match, matches
from shiftgauge._tables.pairing import Pair
from shiftgauge._tables.roles import is_doubtful
from shiftgauge._tables.schema import Schema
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
    _estimators: dict[frozenset[Hashable], Estimator] = dataclasses.field(default_factory=dict)

    def estimator(self, pairs: Sequence[Pair]) -> Estimator:
        """Return the models for a batch with these pairs.

        A column that looked like an identifier is a feature if the batch shares its values.
        """
        shared = frozenset(pair.name for pair in pairs if pair.provisional)
        if shared not in self._estimators:
            columns = [own for own in self._features if not own.unfit or own.name in shared]
            features = [
                dataclasses.replace(own, unfit=None) if own.unfit else own for own in columns
            ]
            rng = np.random.default_rng(self.seed)
            self._estimators[shared] = Estimator(self.task, self.log, features, rng)
        return self._estimators[shared]

    def estimate(self, batch: Table, confidence: float, seed: int) -> PerformanceEstimate:
        """Return the estimate for a batch."""
        log, pairs = self.read(batch)
        return self.estimator(pairs).estimate(log, pairs, confidence, seed)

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
        return log, Schema(source, source.options).transform(batch).pairs

    @functools.cached_property
    def _features(self) -> list[Column]:
        logged: set[Hashable] = {*self.task.predictions, self.task.label}
        return [
            column
            for name, column in self.source.columns.items()
            if name not in logged
            and (not column.unfit or column.concealment or is_doubtful(column))
            and column.present()
            and not logs.holds_predicted_classes(column, self.task, self.log)
        ]


def estimate_performance(
    reference: Data,
    batch: Data,
    *,
    prediction: Hashable | Mapping[Any, Hashable],
    label: Hashable,
    metric: str = "accuracy",
    features: Hashable | Iterable[Hashable] | None = None,
    threshold: float = 0.5,
    confidence: float = 0.95,
    rng: Seed = 0,
) -> PerformanceEstimate:
    """Estimate a model's metric on a batch from its logged predictions, with few labels or none.

    Without labels, it assumes that the label depends on the inputs as it did in the reference, and
    that the batch stays where the reference has rows. It says so when the data speaks against that,
    but a change in the outcome alone cannot be seen without labels. With labels for 20 or more
    random rows, it needs neither assumption.

    Parameters
    ----------
    reference, batch : table
        Logged rows, as `compare` takes them. The model must not have been trained on the reference.
        Keep its rows in the order of time, so that drift within it widens the interval.
    prediction : column name, or dict
        The column of the positive class's probabilities, or of a regressor's outputs. A dict maps
        each class to the column of its probabilities; of two classes, name the positive one alone.
    label : column name
        The true classes or numbers. The batch may lack the column, or leave any of its cells empty.
    metric : {"accuracy", "roc_auc", "f1", "precision", "recall", "mae", "rmse"}
        More than two classes are each taken against the rest, and averaged with equal weights.
    features : list of column names, optional
        The model's inputs, and whatever else may bear on its errors. By default, every other column
        that `compare` would use.
    threshold : float
        Of two classes, the positive one is predicted from this probability up.
    confidence : float
        The interval's level.
    rng : seed or Generator
        It draws the folds of the cross-fitting.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> def logged(spread):
    ...     x = rng.normal(0, spread, 2000)
    ...     score = 1 / (1 + np.exp(-2 * x))
    ...     return {"x": x, "score": score, "churned": rng.random(2000) < score}
    >>> reference, batch = logged(1), logged(0.5)
    >>> del batch["churned"]
    >>> p = sg.estimate_performance(reference, batch, prediction="score", label="churned")
    >>> p.trusted, p.high < p.reference_value - 0.05
    (True, True)
    """
    asked = logs.task(prediction, label, metric, threshold)
    confidence = checks.probability("confidence", confidence)
    seed = seed_of(rng)
    ours, theirs = as_table("reference", reference), as_table("batch", batch)
    return logged_reference(asked, ours, features, seed).estimate(theirs, confidence, seed)


def logged_reference(asked: Task, table: Table, features: Any, seed: int) -> LoggedReference:
    """Return the reference with its log and these features read."""
    task, log = logs.read_reference(asked, table)
    options = selection.options(features, [*task.predictions, task.label])
    if task.label in each_match(options.columns or (), table.names).values():
        raise ValueError(f"features must not include the label, {task.label!r}")
    for name in options.columns or ():
        selection.position("features", name, table)
    return LoggedReference(task, log, Schema.fit(table, options).source, seed)
