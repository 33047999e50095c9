"""Unchanged batches: how often they are called worse, and how often an interval misses them.

A whole estimate fits trees, which is too slow to repeat so often. So these tests call its last
steps, with the labels that the trees should expect.
"""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from shiftgauge._learn.overlap import Overlap
from shiftgauge._learn.performance import estimator, trust
from shiftgauge._learn.performance.logs import Log
from shiftgauge._learn.performance.metrics import METRICS, OF_REGRESSORS, Predictions
from shiftgauge._learn.performance.result import LEVELS
from shiftgauge._learn.performance.unlabeled import Sample


def classified(rng, size, centre=0.0):
    chances = expit(rng.normal(centre, 2, size))
    predictions = Predictions(np.c_[1 - chances, chances], (chances >= 0.5).astype(int))
    return Sample(Log(predictions, 1.0 * (rng.random(size) < chances)), predictions.scores)


def skewed(rng, metric, *sizes):
    """Return samples with lognormal errors, in which the first one's mean loss is expected."""
    logs = [
        Log(Predictions(np.zeros((n, 1)), np.zeros(n, int)), rng.lognormal(0, 1.2, n))
        for n in sizes
    ]
    expected = logs[0].masses(metric).mean(axis=0)
    return [Sample(log, np.tile(expected, (log.size, 1))) for log in logs]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("size", "centre"), [(300, 0), (30, -3)])
def test_chance_seldom_passes_the_margin(metric, size, centre, rng):
    n_false_alarms = 0
    for _ in range(100):
        if metric in OF_REGRESSORS:
            reference, batch = skewed(rng, metric, 600, size)
        else:
            reference, batch = classified(rng, 600, centre), classified(rng, size, centre)
        change = batch.log.realised(metric) - reference.log.realised(metric)
        drop = change if metric in OF_REGRESSORS else -change
        n_false_alarms += (
            drop > estimator._chance_margins(metric, reference, batch)[LEVELS.index(0.05)]
        )
    assert n_false_alarms <= 9  # At a true 5%, more have a chance of 3%.


def test_the_margin_of_large_tables_is_that_of_two_shares(rng):
    samples = classified(rng, 20_000), classified(rng, 10_000)
    shares = [(sample.log.realised("accuracy"), sample.log.size) for sample in samples]
    error = np.sqrt(sum(share * (1 - share) / size for share, size in shares))
    expected = norm.isf(LEVELS[:-2]) * error
    np.testing.assert_allclose(
        estimator._chance_margins("accuracy", *samples)[:-2], expected, rtol=0.03
    )


@pytest.mark.parametrize("metric", OF_REGRESSORS)
@pytest.mark.parametrize("n_labels", [0, 50])
def test_the_interval_covers_skewed_losses(metric, n_labels, rng):
    m, n, covered = 300, 1000, []
    alike = Overlap(np.zeros(m + n), np.full(m, 1 / m), False, np.zeros(n, bool), 0.0, [])
    for _ in range(150):
        reference, batch = skewed(rng, metric, m, n)
        labels = np.where(np.arange(n) < n_labels, batch.log.labels, np.nan)
        some = batch._replace(log=batch.log._replace(labels=labels))
        examined = trust.Examined(some, None, alike, [], None)
        _, low, high = trust.judged(metric, reference, examined, [], 0.025).estimate
        covered.append(low <= batch.log.realised(metric) <= high)
    assert np.mean(covered) >= 0.93
