"""The model whose predictions a reference logs, and what a batch's report says of its metric."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

from shiftgauge._base import checks, codec
from shiftgauge._base.types import Seed
from shiftgauge._learn.performance import logs
from shiftgauge._learn.performance.logs import Log, Task
from shiftgauge._learn.performance.metrics import METRICS
from shiftgauge._report.records import fact
from shiftgauge._report.report import Report
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.names import each_match, matches
from shiftgauge._tables.pairing import Pair
from shiftgauge._tables.selection import Options, Selection
from shiftgauge._tables.table import Table

if TYPE_CHECKING:
    from shiftgauge._learn.performance.reference import LoggedReference

LABEL = "the label"
"""The reason that a report gives for leaving out the column of labels."""


def asked(prediction: Any, label: Any, metric: Any, threshold: Any = 0.5) -> Task | None:
    """Return the user's arguments, checked, or None if they name no model."""
    if prediction is None and label is None and metric is None and threshold == 0.5:
        return None
    if prediction is None or label is None:
        raise TableError(
            "to estimate a metric, give both ", Option("prediction"), " and ", Option("label")
        )
    return logs.task(prediction, label, "accuracy" if metric is None else metric, threshold)


class Model:
    """Holds a reference's predictions and labels. Nothing is fitted until a batch comes."""

    def __init__(self, task: Task, log: Log) -> None:
        self.task, self.log = task, log
        self._fitted: dict[tuple[Hashable, ...], LoggedReference] = {}

    @classmethod
    def read(cls, task: Task, table: Table) -> Model:
        return cls(*logs.read_reference(task, table))

    def options(self, chosen: Options) -> Options:
        """Return the options with the label left out, so that its coming and going is no shift."""
        label = self.task.label
        if each_match([*chosen.given, chosen.group_by], [label]):
            raise ValueError(f"the label, {label!r}, cannot set groups or strata: batches lack it")
        return chosen._replace(ignore=(*chosen.ignore, label))

    def assessed(
        self, report: Report, source: Selection, batch: Table, pairs: Sequence[Pair], rng: Seed
    ) -> Report:
        """Return the report with the batch's metric, or with a failing finding that says why not.

        Broken scores raise no error, so that the report can still show what else broke.
        """
        from shiftgauge._learn.performance import reference  # It imports scikit-learn.

        left_out = {k: LABEL if k == self.task.label else v for k, v in report.left_out.items()}
        report = dataclasses.replace(report, left_out=left_out)
        own_label = matches([*source.names, self.task.label], batch.names).get(self.task.label)
        try:
            log = logs.read_batch(self.task, batch, own_label, self.log)
        except ValueError as error:
            text = f"{self.task.metric} could not be estimated: {error}"
            return report._with_facts([fact("type", None, text, fails=True)])
        # A timeline may leave out its column of times, which is then no feature.
        features = tuple(name for name, column in source.columns.items() if not column.unfit)
        if features not in self._fitted:
            seed = reference.seed_of(0)
            self._fitted[features] = reference.LoggedReference(self.task, self.log, source, seed)
        estimator = self._fitted[features].estimator(pairs)
        estimate = estimator.estimate(log, pairs, 0.95, reference.seed_of(rng))
        return dataclasses.replace(report, performance=estimate)

    def packed(self) -> codec.Stored:
        """Return its part of a file's header, and its arrays."""
        arrays = {"logged_scores": self.log.predictions.scores, "logged_labels": self.log.labels}
        return codec.plain(self.task), arrays

    @classmethod
    def unpacked(cls, described: dict[str, Any], arrays: dict[str, Any], size: int) -> Model:
        """Return the model that `packed` described."""
        task = codec.restored(Task, described)
        scores, labels = arrays["logged_scores"], arrays["logged_labels"]
        if scores.shape != (size, len(task.classes) or 1) or labels.shape != (size,):
            raise ValueError("the logged predictions do not fit their header")
        checks.choice("metric", task.metric, METRICS)
        return cls(task, Log(logs.predictions(task, scores), labels))
