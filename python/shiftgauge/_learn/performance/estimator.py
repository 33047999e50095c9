"""What is learned from a reference once, and how it makes the estimate for a batch.

An estimate's interval is for the batch's own rows. But those rows are a sample, and so are the
reference's, so the estimate also records how far chance can move it. The two tables' limits are
joined as the root of a sum of squares (Zou and Donner's MOVER).
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from scipy.special import ndtri
from scipy.stats import betabinom, rankdata

from shiftgauge._base.types import Doubles
from shiftgauge._learn import learners
from shiftgauge._learn.bins import Binner, Bins, Derived
from shiftgauge._learn.overlap import net_drift, overlap, score_drift
from shiftgauge._learn.performance import causes, labeled, metrics, relevance, trust
from shiftgauge._learn.performance.logs import Log, Task
from shiftgauge._learn.performance.metrics import OF_REGRESSORS, Metric, effects
from shiftgauge._learn.performance.misses import Miss
from shiftgauge._learn.performance.outcomes import LabelModel, LossModel, leading_scores
from shiftgauge._learn.performance.result import LEVELS, PerformanceEstimate
from shiftgauge._learn.performance.slices import Slices
from shiftgauge._learn.performance.trust import Examined
from shiftgauge._learn.performance.unlabeled import Sample
from shiftgauge._learn.performance.worst_case import least_accuracy
from shiftgauge._tables.column import Column
from shiftgauge._tables.pairing import Pair


class Estimator:
    """Holds the models that are fitted to the labelled rows of a reference."""

    def __init__(
        self, task: Task, log: Log, features: Sequence[Column], rng: np.random.Generator
    ) -> None:
        self._metric, self._threshold = task.metric, task.threshold
        self._value = log.realised(task.metric)
        self._scores = log.predictions.scores
        rows = log.labeled_rows()
        log = log.take(rows)
        self._binner = Binner(features, rows, _losses(task, log))
        self._slices = Slices(self._binner.reference)
        bins = dataclasses.replace(self._binner.reference, are_in_time=self._slices.are_in_time)
        model = LossModel if task.is_regression else LabelModel
        self._model = model(task.metric, log, bins, rng)
        self._imitations = relevance.imitations(log.predictions, bins, rng)
        fits = [*self._imitations, *self._model.trees]
        used = set().union(*(relevance.used_columns(fitted, rng) for fitted in fits))
        self._relevant = [name for name in bins.columns() if name in used]
        self.reference = Sample(log, self._model.held_out, bins)

    def examine(self, log: Log, pairs: Sequence[Pair], rng: np.random.Generator) -> Examined:
        """Return what to expect of a batch, given its log and its features' pairs."""
        by_name = {pair.name: pair for pair in pairs}
        bins = self._binner.batch(by_name, log.size)
        lacking = [name for name in self._relevant if name not in by_name]
        batch = Sample(log, self._model.expected(log.predictions, bins), bins)
        like = self._slices.of(bins)
        found = overlap(*self._what_matters(log, bins, rng), rng, like.slow if like else ())
        if hidden := relevance.hidden_share(self._imitations):
            drift = net_drift(self._scores, log.predictions.scores)
            found = found._replace(hidden_drift=hidden * drift)
        return Examined(batch, bins, found, lacking, like)

    def miss(self, log: Log, pairs: Sequence[Pair]) -> Miss:
        """Return what becomes of the estimate for a batch that has labels."""
        examined = self.examine(log, pairs, np.random.default_rng(0))
        return trust.miss(self._metric, self.reference, examined)

    def estimate(
        self,
        log: Log,
        pairs: Sequence[Pair],
        confidence: float,
        seed: int,
        past: Sequence[Miss] = (),
    ) -> PerformanceEstimate:
        """Return the estimate for a batch, given its log and its features' pairs."""
        metric, reference, tail = self._metric, self.reference, (1 - confidence) / 2
        rng = np.random.default_rng([seed, 1])  # The fit may have had the same seed.
        examined = self.examine(log, pairs, rng)
        batch, bins, found = examined.batch, examined.bins, examined.overlap
        both_bins = self._binner.reference, bins
        impacts = causes.impacts(metric, (reference, batch), both_bins, self._relevant, rng)
        best, reasons, labels_needed, on_labels = trust.judged(
            metric, reference, examined, past, tail
        )

        from_inputs = from_outcomes = None
        n_labeled, total = len(log.labeled_rows()), best.value - self._value
        if n_labeled >= labeled.FEWEST_LABELS and not math.isnan(total):
            # The batch's labels may show a column to matter, where the reference could not.
            if further := set(relevance.telling_columns(metric, batch, bins)) - set(self._relevant):
                found = overlap(*self._what_matters(log, bins, rng, further), rng)
            from_inputs, from_outcomes = causes.split(metric, reference, batch, found, total, tail)
        worst_case = None
        if metric == "accuracy" and not on_labels and not examined.lacking:
            limit = self._least_accuracy(examined, 2 * tail, rng)
            # The critic does not see the scores' calibration, which the estimate does.
            worst_case = limit and min(limit, best.value if reasons else best.low)
        is_undefined = math.isnan(best.value)
        return PerformanceEstimate(
            metric=metric,
            value=best.value,
            low=best.low,
            high=best.high,
            confidence=confidence,
            reference_value=self._value,
            n_rows=log.size,
            n_labeled=n_labeled,
            trusted=not reasons,
            reasons=reasons,
            labels_needed=labels_needed,
            impacts=impacts,
            from_inputs=from_inputs,
            from_outcomes=from_outcomes,
            realised=log.realised(metric) if n_labeled else None,
            score_drift=score_drift(self._scores, log.predictions.scores),
            worst_case=worst_case,
            _rests_on_labels=on_labels,
            _margins=_chance_margins(metric, reference, batch),
            _chance_of_undefined=(
                _chance_of_undefined(metric, reference.log, log.size) if is_undefined else 1.0
            ),
        )

    def _least_accuracy(
        self, examined: Examined, delta: float, rng: np.random.Generator
    ) -> float | None:
        """Return the critic's limit. It is not shown what merely tells one day from the others."""
        like = examined.slice
        usual = set(like.slow) - {*like.unseen, *examined.overlap.culprits} if like else set()
        names = [name for name in self._relevant if name not in usual]
        bins = self._binner.reference.only(names), examined.bins.only(names)
        logs = self.reference.log, examined.batch.log
        return least_accuracy(logs, bins, self._threshold, delta, rng)

    def _what_matters(
        self, log: Log, bins: Bins, rng: np.random.Generator, further: Iterable[Hashable] = ()
    ) -> tuple[Bins, Bins]:
        """Return the reference's and the batch's features in which a shift may move the metric."""
        ours, theirs = (leading_scores(own.predictions) for own in (self.reference.log, log))
        names = [*self._relevant, *further]
        reference = self._binner.reference.only(names).beside(Derived.SCORE, ours, ours)
        batch = bins.only(names).beside(Derived.SCORE, theirs, ours)
        if not self._relevant:
            return reference, batch
        # Another model, swapped classes, or scores joined to the wrong rows may change no column.
        targets = relevance.imitated(log.predictions, self.reference.log.predictions)
        for imitation, target in zip(self._imitations, targets, strict=True):
            folds = learners.folds(log.size, len(imitation.models), rng)
            ours = imitation.targets - imitation.held_out
            theirs = target - imitation.predict_by_fold(bins.matrix, folds)
            reference = reference.beside(Derived.SURPRISE, ours, ours)
            batch = batch.beside(Derived.SURPRISE, theirs, ours)
        return reference, batch


def _losses(task: Task, log: Log) -> Doubles:
    """Return how wrong the model is on each labelled row, on a scale with no outliers."""
    if task.is_regression:
        return np.asarray(rankdata(log.masses("mae")[:, 0]))
    return np.asarray(log.predictions.classes != log.labels, np.float64)


def _chance_margins(metric: Metric, reference: Sample, batch: Sample) -> tuple[float, ...]:
    """Return the drop that sampling both tables passes with each chance in `LEVELS`."""
    n_labeled = len(batch.log.labeled_rows())
    has_few = n_labeled < min(labeled.FEWEST_LABELS, batch.log.size)
    if has_few or math.isnan(batch.log.realised(metric)):
        # The interval of an estimate without labels holds the noise of both tables' labels.
        variance = sum(_variance_of_inputs(metric, sample) for sample in (reference, batch))
        return tuple((-ndtri(LEVELS) * math.sqrt(variance)).tolist())
    better = -1 if metric in OF_REGRESSORS else 1
    of_reference = labeled.reaches(metric, reference.log, reference.log, -better, LEVELS)
    of_batch = labeled.reaches(metric, batch.log, reference.log, better, LEVELS)
    return tuple(np.hypot(of_reference, of_batch * math.sqrt(n_labeled / batch.log.size)).tolist())


def _variance_of_inputs(metric: Metric, sample: Sample) -> float:
    size = sample.log.size
    gradient = metrics.evaluate(metric, sample.log.predictions, sample.expected / size).gradient
    return float(effects(gradient, sample.expected).var() / size)


def _chance_of_undefined(metric: Metric, reference: Log, size: int) -> float:
    """Return about the chance that so many rows like the reference's leave the metric undefined."""
    masses = reference.masses(metric)
    if metric == "roc_auc":
        n_needed = reference.size - masses.sum(axis=0).max()
    else:
        is_said, is_so = reference.predictions.classes == 1, masses[:, 1] > 0
        n_needed = {"precision": is_said, "recall": is_so}.get(metric, is_said | is_so).sum()
    return float(betabinom.pmf(0, size, n_needed, reference.size - n_needed + 1))
