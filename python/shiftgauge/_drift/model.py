"""The model whose predictions a reference logs, and what a batch's report says of its metric."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from shiftgauge._base import checks, codec
from shiftgauge._base.types import Seed
from shiftgauge._learn.performance import harm, logs
from shiftgauge._learn.performance.logs import Log, Task
from shiftgauge._learn.performance.metrics import METRICS, Metric
from shiftgauge._learn.performance.misses import Miss
from shiftgauge._report.records import fact
from shiftgauge._report.report import Report
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.names import each_match, matches
from shiftgauge._tables.pairing import Pair
from shiftgauge._tables.selection import Options, Selection
from shiftgauge._tables.table import Table

if TYPE_CHECKING:
    from shiftgauge._learn.performance.estimator import Estimator
    from shiftgauge._learn.performance.reference import LoggedReference

LABEL = "the label"
"""The reason that a report gives for leaving out the column of labels."""


def asked(prediction: Any, label: Any, metric: Any, threshold: Any = 0.5) -> list[Task]:
    """Return the user's arguments, checked, as a task for each metric. No model has none."""
    if prediction is None and label is None and metric is None and threshold == 0.5:
        return []
    if prediction is None or label is None:
        raise TableError(
            "to estimate a metric, give both ", Option("prediction"), " and ", Option("label")
        )
    listed = metric if isinstance(metric, (list, tuple)) and metric else [metric]
    names = ["accuracy" if own is None else own for own in listed]
    tasks = [logs.task(prediction, label, name, threshold) for name in names]
    if len({task.is_regression for task in tasks}) > 1:
        raise ValueError(f"the metrics must be all a classifier's or all a regressor's: {names}")
    return list(dict.fromkeys(tasks))


class Model:
    """Holds a reference's predictions and labels. Nothing is fitted until a batch comes."""

    def __init__(
        self, task: Task, log: Log, others: Sequence[Metric] = (), misses: Sequence[Miss] = ()
    ) -> None:
        self.task, self.log, self.misses = task, log, tuple(misses)
        self.tasks = [task, *(dataclasses.replace(task, metric=metric) for metric in others)]
        self._fitted: dict[tuple[Task, tuple[Hashable, ...]], LoggedReference] = {}
        self._watches: dict[float, harm.Watch | None] = {}

    @classmethod
    def read(cls, tasks: Sequence[Task], table: Table) -> Model:
        first, *others = [logs.read_reference(task, table) for task in tasks]
        return cls(*first, [task.metric for task, _ in others])

    def log_of(self, source: Selection, batch: Table) -> Log:
        """Return a batch's scores, and any labels."""
        own_label = matches([*source.names, self.task.label], batch.names).get(self.task.label)
        return logs.read_batch(self.task, batch, own_label, self.log)

    def watch(self, alpha: float) -> harm.Watch | None:
        """Return what a timeline holds the first metric's labels against."""
        if alpha not in self._watches:
            self._watches[alpha] = harm.watch(self.task.metric, self.log, alpha)
        return self._watches[alpha]

    def options(self, chosen: Options) -> Options:
        """Return the options with the label left out, so that its coming and going is no shift."""
        label = self.task.label
        if each_match([*chosen.given, *chosen.by, chosen.group_by], [label]):
            raise ValueError(
                f"the label, {label!r}, cannot set groups, strata or segments: batches lack it"
            )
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
        try:
            log = self.log_of(source, batch)
        except ValueError as error:
            text = f"{self.task.metric} could not be estimated: {error}"
            return report._with_facts([fact("type", None, text, fails=True)])
        seed = reference.seed_of(rng)
        first, *others = (
            estimator.estimate(
                log, pairs, 0.95, seed, [m for m in self.misses if m.metric == metric]
            )
            for metric, estimator in self._estimators(source, pairs)
        )
        return dataclasses.replace(report, performance=first, other_metrics=tuple(others))

    def missed(self, source: Selection, batch: Table, pairs: Sequence[Pair]) -> list[Miss]:
        """Return how each metric's estimate fares on an ordinary batch, if that has labels."""
        from shiftgauge._learn.performance.labeled import FEWEST_LABELS

        if self.task.label not in matches([*source.names, self.task.label], batch.names):
            return []
        log = self.log_of(source, batch)
        if len(log.labeled_rows()) < FEWEST_LABELS:
            return []
        found = (estimator.miss(log, pairs) for _, estimator in self._estimators(source, pairs))
        return [own for own in found if math.isfinite(own.error + own.variance)]

    def with_misses(self, misses: Sequence[Miss]) -> Model:
        """Return the model under a new calibration. It keeps all that is fitted."""
        calibrated = copy.copy(self)
        calibrated.misses = tuple(misses)
        return calibrated

    def _estimators(
        self, source: Selection, pairs: Sequence[Pair]
    ) -> Iterator[tuple[Metric, Estimator]]:
        from shiftgauge._learn.performance import reference

        # A timeline may leave out its column of times, which is then no feature.
        features = tuple(name for name, column in source.columns.items() if not column.unfit)
        for task in self.tasks:
            made = reference.LoggedReference(task, self.log, source, reference.seed_of(0))
            yield task.metric, self._fitted.setdefault((task, features), made).estimator(pairs)

    def packed(self) -> codec.Stored:
        """Return its part of a file's header, and its arrays."""
        arrays = {"logged_scores": self.log.predictions.scores, "logged_labels": self.log.labels}
        further = {"others": [own.metric for own in self.tasks[1:]], "misses": self.misses}
        return codec.plain(self.task) | codec.plain(further), arrays

    @classmethod
    def unpacked(cls, described: dict[str, Any], arrays: dict[str, Any], size: int) -> Model:
        """Return the model that `packed` described."""
        task = codec.restored(Task, described)
        scores, labels = arrays["logged_scores"], arrays["logged_labels"]
        if scores.shape != (size, len(task.classes) or 1) or labels.shape != (size,):
            raise ValueError("the logged predictions do not fit their header")
        names = task.metric, *described.get("others", ())
        _, *others = (checks.choice("metric", name, METRICS) for name in names)
        misses = [codec.restored(Miss, own) for own in described.get("misses", ())]
        return cls(task, Log(logs.predictions(task, scores), labels), others, misses)
