"""How much worse than the reference a batch may look by chance alone.

An estimate's interval is for the batch's own rows. But those rows are a sample, and so are the
reference's. Their limits are joined as the root of a sum of squares (Zou and Donner's MOVER).
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import ndtri
from scipy.stats import betabinom

from shiftgauge._learn.performance import labeled, metrics
from shiftgauge._learn.performance.logs import Log
from shiftgauge._learn.performance.metrics import OF_REGRESSORS, Metric, effects
from shiftgauge._learn.performance.result import LEVELS
from shiftgauge._learn.performance.unlabeled import Sample


def margins(metric: Metric, reference: Sample, batch: Sample) -> tuple[float, ...]:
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


def of_undefined(metric: Metric, reference: Log, size: int) -> float:
    """Return about the chance that so many rows like the reference's leave the metric undefined."""
    masses = reference.masses(metric)
    if metric == "roc_auc":
        n_needed = reference.size - masses.sum(axis=0).max()
    else:
        is_said, is_so = reference.predictions.classes == 1, masses[:, 1] > 0
        n_needed = {"precision": is_said, "recall": is_so}.get(metric, is_said | is_so).sum()
    return float(betabinom.pmf(0, size, n_needed, reference.size - n_needed + 1))
