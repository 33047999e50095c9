"""The metrics as functions of masses agree with scikit-learn, and so do their gradients."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as oracle

from shiftgauge._learn.performance import metrics
from shiftgauge._learn.performance.metrics import Predictions

OF_CLASSIFIERS = ["accuracy", "roc_auc", "f1", "precision", "recall"]


def predicted(rng, size, n_classes):
    """Return predictions in which many scores tie."""
    counts = rng.integers(1, 5, (size, n_classes))
    scores = counts / counts.sum(axis=1, keepdims=True)
    return Predictions(scores, scores.argmax(axis=1))


def by_sklearn(metric, labels, said, weights):
    is_binary = said.scores.shape[1] == 2
    if metric == "accuracy":
        return oracle.accuracy_score(labels, said.classes, sample_weight=weights)
    if metric == "roc_auc":
        scores = said.scores[:, 1] if is_binary else said.scores
        return oracle.roc_auc_score(labels, scores, multi_class="ovr", sample_weight=weights)
    average = "binary" if is_binary else "macro"
    score = getattr(oracle, f"{metric}_score")
    return score(labels, said.classes, average=average, sample_weight=weights, zero_division=0)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("metric", OF_CLASSIFIERS)
def test_masses_are_weighted_rows_of_each_class(metric, n_classes, rng):
    said, masses = predicted(rng, 60, n_classes), rng.random((60, n_classes))
    rows, labels = np.divmod(np.arange(masses.size), n_classes)
    expected = by_sklearn(metric, labels, said.take(rows), masses.ravel())
    assert metrics.evaluate(metric, said, masses).value == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("metric", ["f1", "precision", "recall"])
def test_a_class_that_is_never_predicted_or_never_seen(metric, rng):
    labels, classes = rng.choice([0, 1, 2], 50), rng.choice([0, 1, 3], 50)
    said = Predictions(np.eye(5)[classes], classes)
    value = metrics.evaluate(metric, said, np.eye(5)[labels]).value
    assert value == pytest.approx(by_sklearn(metric, labels, said, None), rel=1e-12)


@pytest.mark.parametrize(
    ("metric", "width"),
    [*((metric, k) for metric in OF_CLASSIFIERS for k in (2, 3)), ("mae", 2), ("rmse", 2)],
)
def test_the_gradient_matches_differences(metric, width, rng):
    said, masses = predicted(rng, 30, width), rng.random((30, width))
    step = 1e-6 * rng.normal(size=masses.shape)
    above, below = (metrics.evaluate(metric, said, masses + s).value for s in (step, -step))
    gradient = metrics.evaluate(metric, said, masses).gradient
    assert (gradient * step).sum() == pytest.approx((above - below) / 2, rel=1e-5)


@pytest.mark.parametrize("metric", ["roc_auc", "recall"])
def test_a_metric_without_positives_is_undefined(metric, rng):
    assert np.isnan(metrics.evaluate(metric, predicted(rng, 9, 2), np.eye(2)[[0] * 9]).value)


def test_the_quantile_of_a_share_is_that_of_clopper_and_pearson():
    mean = 17 / 21  # This beta law has the parameters 17 and 4.
    low = metrics.quantile("accuracy", mean, mean * (1 - mean) / 22, 0.025)
    assert low == pytest.approx(binomtest(17, 20).proportion_ci().low)
