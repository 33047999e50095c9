"""The estimate from the labels of some random rows of the batch, which assumes nothing else.

The expected labels serve as a control variate (PPI++; Angelopoulos, Duchi and Zrnic, 2023). Each
limit supposes one more label, the worst there could be for that limit. For accuracy without the
control, in an endless batch, that gives exactly Clopper and Pearson's interval.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri
from scipy.stats import hypergeom, ks_2samp

from shiftgauge._base.types import Doubles, Flags
from shiftgauge._learn.bins import Bins
from shiftgauge._learn.performance import metrics, unlabeled
from shiftgauge._learn.performance.logs import Log
from shiftgauge._learn.performance.metrics import OF_REGRESSORS, Estimate, Metric, effects
from shiftgauge._learn.performance.outcomes import leading_scores
from shiftgauge._learn.performance.unlabeled import Sample

FEWEST_LABELS = 20
"""Fewer labels than this can contradict an estimate, but hardly improve it."""
_FEWEST_OF_CLASS = 5
_LEVEL = 1e-3


def estimate(metric: Metric, batch: Sample, reference_masses: Doubles, tail: float) -> Estimate:
    """Return the batch's likely metric, and limits that are each passed with chance `tail`."""
    predictions, size, rows = batch.log.predictions, batch.log.size, batch.log.labeled_rows()
    if len(rows) == size:
        value = batch.log.realised(metric)
        return Estimate(value, value, value)

    n, actual = len(rows), batch.log.take(rows).masses(metric)
    known = np.zeros_like(batch.expected)
    known[rows] = actual / n
    factor = _control_factor(metric, batch, known)
    masses = known + factor * batch.expected / size
    masses[rows] -= factor * batch.expected[rows] / n
    value = metrics.evaluate(metric, predictions, masses).value
    unknown_share = 1 - n / size

    def limit(sign: int) -> float:
        share = tail if sign < 0 else 1 - tail
        further = _further_label(metric, batch.log, masses, sign, reference_masses)
        step = unknown_share / (n + 1)
        mean, gradient = metrics.evaluate(metric, predictions, (1 - step) * masses + step * further)
        if math.isnan(mean):
            return 0.0 if sign < 0 else 1.0
        own = effects(gradient[rows], actual)
        controls = factor * effects(gradient[rows], batch.expected[rows])
        terms = np.append(own - controls + controls.mean(), effects(gradient, further).sum())
        # Fitting the factor uses up one label.
        variance = unknown_share * terms.var() / (n + 1 if factor else n + 2)
        return metrics.quantile(metric, mean, variance, share)

    low, high = limit(-1), limit(+1)
    if math.isnan(value):
        return Estimate(value, 0.0, 1.0)
    value = metrics.clipped(metric, value)
    return Estimate(value, min(low, value), max(high, value))


def reaches(metric: Metric, log: Log, reference: Log, sign: int, tails: Sequence[float]) -> Doubles:
    """Return how far above or below the labelled rows' metric that of endless such rows may lie.

    The further label is for a row like those that the reference scores highest and lowest.
    """
    known, scores = log.take(log.labeled_rows()), reference.predictions.scores
    ends = reference.predictions.take(np.append(scores.argmin(axis=0), scores.argmax(axis=0)))
    n, n_ends = known.size, len(ends.classes)
    predictions = known.predictions.followed_by(ends)
    pool = Log(predictions, np.append(known.labels, np.full(n_ends, np.nan)))
    actual = np.pad(known.masses(metric), [(0, n_ends), (0, 0)])
    further = _further_label(metric, pool, actual / n, sign, reference.masses(metric))
    mean, gradient = metrics.evaluate(metric, predictions, (actual + further) / (n + 1))
    terms = np.append(effects(gradient, actual)[:n], effects(gradient, further).sum())
    shares = tails if sign < 0 else [1 - tail for tail in tails]
    limits = [metrics.quantile(metric, mean, terms.var() / (n + 2), share) for share in shares]
    return np.maximum(sign * (np.array(limits) - known.realised(metric)), 0)


def _control_factor(metric: Metric, batch: Sample, known: Doubles) -> float:
    """Return how much of the expected labels to subtract, for the least variance."""
    rows = batch.log.labeled_rows()
    too_few_of_class = known.sum(axis=0).min() * len(rows) < _FEWEST_OF_CLASS
    if len(rows) < FEWEST_LABELS or (
        too_few_of_class and metric not in ("accuracy", *OF_REGRESSORS)
    ):
        return 0.0
    gradient = metrics.evaluate(metric, batch.log.predictions, known).gradient
    own = effects(gradient[rows], known[rows] * len(rows))
    controls = effects(gradient, batch.expected)
    variance = max(controls.var(), controls[rows].var())
    if variance <= 1e-12 * own.var() or not own.var():
        return 0.0
    return float(np.clip(np.cov(own, controls[rows])[0, 1] / variance, 0, 1))


def _further_label(
    metric: Metric, log: Log, masses: Doubles, sign: int, reference_masses: Doubles
) -> Doubles:
    """Return the masses of the one label that would most lower the metric, or most raise it."""
    further = np.zeros_like(masses)
    if metric in OF_REGRESSORS:
        # A loss has no ceiling. The labels and the reference show how large a rare one is.
        losses = log.take(log.labeled_rows()).masses(metric)[:, 0]
        rare = (
            metrics.rare_loss(metric, own, len(losses)) for own in (losses, reference_masses[:, 0])
        )
        further[0] = (max(losses.max(), *rare) if sign > 0 else 0), 1
        return further
    # A trace of every label keeps the gradient defined where the labels lack a class.
    trace = 1e-6 / masses.size
    gains = sign * metrics.evaluate(metric, log.predictions, masses + trace).gradient
    gains[log.labeled_rows()] = -np.inf
    further.flat[gains.argmax()] = 1
    return further


def are_random(batch: Sample) -> bool:
    """Return whether the labelled rows are like the others, in their scores and their features."""
    has_label = ~np.isnan(batch.log.labels)
    scores = leading_scores(batch.log.predictions)
    views = scores, abs(scores - np.median(scores)), batch.expected.max(axis=1)
    tests = (ks_2samp(view[has_label], view[~has_label], method="asymp") for view in views)
    if any(test.pvalue < _LEVEL / len(views) for test in tests):
        return False
    return batch.features is None or _are_spread(has_label, batch.features)


def _are_spread(has_label: Flags, features: Bins) -> bool:
    """Return whether each category, and the rows up to each number, have their share of labels."""
    sizes, labeled = (
        np.where(features.categorical[:, None], counts, counts.cumsum(axis=1))
        for counts in (features.counts(), features.take(np.flatnonzero(has_label)).counts())
    )
    is_part = (sizes > 0) & (sizes < len(has_label))
    law = hypergeom(len(has_label), sizes[is_part], has_label.sum())
    tails = np.minimum(law.cdf(labeled[is_part]), law.sf(labeled[is_part] - 1))
    return bool((2 * tails * len(tails) >= _LEVEL).all())


def labels_needed(metric: Metric, batch: Sample, margin: float, tail: float) -> int:
    """Return about how many random labels give an interval within `margin` of its value.

    The expected labels may be wrong, so it also provides for labels that are partly or wholly
    unrelated to the scores, and for losses that are twice as spread.
    """
    size = batch.log.size
    candidates = [batch.expected]
    if metric not in OF_REGRESSORS:
        unrelated = np.broadcast_to(batch.expected.mean(axis=0), batch.expected.shape)
        candidates += [unrelated, np.full_like(batch.expected, 1 / batch.expected.shape[1])]
    variance = 0.0
    for expected in candidates:
        gradient = metrics.evaluate(metric, batch.log.predictions, expected / size).gradient
        noise = unlabeled.label_variances(metric, gradient, expected).mean()
        variance = max(variance, noise + effects(gradient, expected).var())
    if metric in OF_REGRESSORS:
        variance *= 2
    if not margin or not variance:
        return size
    endless = variance * (ndtri(tail) / margin) ** 2 * 1.1  # The further label adds a little.
    return min(max(math.ceil(endless / (1 + endless / size)), FEWEST_LABELS), size)
