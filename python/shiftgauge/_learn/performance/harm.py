"""How much worse the model surely is, as periods of labels add up. docs/theory.md has the proof.

For each possible drop, a gambler bets that errors are commoner than that drop allows. Every period
brings a little fresh capital, so a late change is found as soon as an early one, as by a CUSUM. If
the drop is no larger, the wealth is unlikely ever to be large, however often one looks.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from shiftgauge._base.types import Doubles
from shiftgauge._learn.performance.logs import Log
from shiftgauge._learn.performance.metrics import OF_REGRESSORS, Metric

_BETS = np.log([1.1, 1.25, 1.5, 2, 3, 8])[:, None]  # Each bets on so many times the errors' odds.
# Each share of the capital is half spent after so many periods with labels.
_HALF_LIVES = {1: 0.25, 200: 0.75}
_MOST_SURPLUS = 5  # Wealth is capped at e to this power beyond the bar, so that an alarm can end.
_LARGEST_ERROR = 5  # A regressor's errors are capped at this many times the reference's metric.
_STEPS = np.linspace(0, 1, 201)


class Watch(NamedTuple):
    """Holds what one period's labels say, and what they are held against."""

    metric: Metric
    worst: float
    """The metric that endless reference rows may have at worst, at half the level."""
    alpha: float
    max_drop: float | None = None
    trials: float = 0
    errors: float = 0
    """The sum of the trials' losses, each from 0 to 1."""

    def with_labels(self, log: Log) -> Watch:
        """Return it with a period's labels, unless they are plainly no random sample."""
        from shiftgauge._learn.performance import labeled, unlabeled  # They are slow to import.

        known = log.take(log.labeled_rows())
        trials, errors = 0.0, 0.0
        if known.size == log.size or (
            known.size and labeled.are_random(unlabeled.Sample(log, log.predictions.scores))
        ):
            trials, errors = _tally(self, known)
        return self._replace(trials=trials, errors=errors)

    def rates(self, drops: Doubles) -> Doubles:
        """Return the mean loss of a trial, if the metric is worse by so much."""
        if self.metric in OF_REGRESSORS:
            return np.minimum(_losses(self, self.worst + drops), 1)
        values = np.maximum(self.worst - drops, 0)
        return 1 - (values / (2 - values) if self.metric == "f1" else values)


def watch(metric: Metric, reference: Log, alpha: float) -> Watch | None:
    """Return a watch with no labels yet, or None if the metric's errors do not add up over rows."""
    from shiftgauge._learn.performance import labeled

    if metric != "accuracy" and reference.predictions.scores.shape[1] > 2:
        return None
    worse, known = 1 if metric in OF_REGRESSORS else -1, reference.take(reference.labeled_rows())
    reach = labeled.reaches(metric, known, known, worse, [alpha / 2])[0]
    worst = known.realised(metric) + worse * float(reach)
    return Watch(metric, worst, alpha) if worst > 0 else None


def _losses(own: Watch, errors: Doubles) -> Doubles:
    return (errors / (_LARGEST_ERROR * own.worst)) ** (2 if own.metric == "rmse" else 1)


def _tally(own: Watch, known: Log) -> tuple[float, float]:
    """Return the number of independent trials in these labelled rows, and their losses' sum."""
    if own.metric in OF_REGRESSORS:
        return known.size, float(np.minimum(_losses(own, known.masses("mae")[:, 0]), 1).sum())
    is_said, is_so = known.predictions.classes == 1, known.labels == 1
    if own.metric == "roc_auc":  # It is a mean over all ways to pair the rarer class off.
        n_pairs = int(min(is_so.sum(), (~is_so).sum()))
        return n_pairs, n_pairs and n_pairs * (1 - known.realised("roc_auc"))
    trials = {"precision": is_said, "recall": is_so, "f1": is_said | is_so}
    is_trial = trials.get(own.metric, np.ones(known.size, bool))
    return int(is_trial.sum()), int((known.predictions.classes != known.labels)[is_trial].sum())


def least_drops(watches: Sequence[Watch]) -> Iterator[float | None]:
    """Yield, after each period of one reference, by how much the metric has surely been worse.

    It is None where the labels show no drop at all.
    """
    first = watches[0]
    scale = _LARGEST_ERROR * first.worst if first.metric in OF_REGRESSORS else 1
    limits = [own.max_drop for own in watches if own.max_drop is not None]
    drops = np.unique(np.append(scale * _STEPS, limits))
    wealth = np.full((len(_BETS), len(drops)), -np.inf)  # in logarithms
    for count, own in enumerate(watches):
        fresh = sum(share * h / ((h + count) * (h + count + 1)) for h, share in _HALF_LIVES.items())
        gain = _BETS * own.errors - own.trials * np.log1p(own.rates(drops) * np.expm1(_BETS))
        wealth = np.logaddexp(wealth, math.log(fresh / len(_BETS))) + gain
        surplus = logsumexp(wealth, axis=0) - math.log(2 / own.alpha)
        wealth -= np.maximum(surplus - _MOST_SURPLUS, 0)
        n_refuted = int(np.cumprod(surplus >= 0).sum())
        yield float(drops[n_refuted - 1]) if n_refuted else None
