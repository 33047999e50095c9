"""`estimate_performance` against simulated models, whose realised metrics scikit-learn gives."""

import json
import pickle

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as oracle

import shiftgauge as sg
from shiftgauge._learn.performance import labeled, logs
from shiftgauge._learn.performance.reference import logged_reference
from shiftgauge._learn.performance.unlabeled import Sample
from shiftgauge._tables.door import as_table
from tests.support import logged
from tests.support.logged import CLASSES, NAMES, accuracy, binary, partly_labeled, unlabeled

REALISED = {
    "accuracy": accuracy,
    "roc_auc": lambda t: oracle.roc_auc_score(t.label, t.score),
    "f1": lambda t: oracle.f1_score(t.label, t.score >= 0.5),
    "precision": lambda t: oracle.precision_score(t.label, t.score >= 0.5),
    "recall": lambda t: oracle.recall_score(t.label, t.score >= 0.5),
    "mae": lambda t: oracle.mean_absolute_error(t.label, t.score),
    "rmse": lambda t: oracle.root_mean_squared_error(t.label, t.score),
}


def fitted(table, metric="accuracy", prediction="score"):
    """Return a function that estimates batches, with the reference's models fitted once."""
    asked = logs.task(prediction, "label", metric, 0.5)
    reference = logged_reference(asked, as_table("reference", table), None, 0)
    return lambda batch: reference.estimate(as_table("batch", batch), 0.95, 0)


def shifted_pair(metric, rng, size):
    """Return a reference, and a batch within its support on which the model does worse."""
    if metric in ("mae", "rmse"):
        return logged.regression(rng, size), logged.regression(rng, size, tilt=3)
    return binary(rng, size), binary(rng, size, spread=0.5)


@pytest.fixture(scope="module")
def estimate():
    return fitted(binary(np.random.default_rng(1), 3000))


@pytest.mark.parametrize("metric", REALISED)
def test_a_drop_is_seen_without_labels_and_is_exact_with_all(metric, rng):
    reference, batch = shifted_pair(metric, rng, 2000)
    estimate, truth = fitted(reference, metric), REALISED[metric](batch)
    blind, full = estimate(unlabeled(batch)), estimate(batch)
    assert blind.reference_value == pytest.approx(REALISED[metric](reference))
    assert blind.low < truth < blind.high
    assert not blind.low < blind.reference_value < blind.high
    assert (blind.trusted, blind.reasons, blind.n_labeled) == (True, (), 0)
    assert "cannot be seen without labels" in " ".join(str(blind).split())
    assert full.low == full.value == full.high == pytest.approx(truth)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "f1"])
def test_three_classes_with_scores_that_are_too_sure(metric, rng):
    reference, batch = logged.three_classes(rng, 1500), logged.three_classes(rng, 1500, spread=0.5)
    scores = batch[list(CLASSES.values())].to_numpy()
    said = np.array(list(CLASSES))[scores.argmax(axis=1)]
    truth = {
        "accuracy": oracle.accuracy_score(batch.label, said),
        "roc_auc": oracle.roc_auc_score(batch.label, scores, multi_class="ovr"),
        "f1": oracle.f1_score(batch.label, said, average="macro"),
    }[metric]
    estimate = fitted(reference, metric, CLASSES)
    blind = estimate(unlabeled(batch))
    assert blind.trusted
    assert blind.low < truth < blind.high < blind.reference_value
    assert estimate(batch).value == pytest.approx(truth)


def test_a_model_that_is_miscalibrated_by_subgroup(rng):
    """The scores do not move, so calibration alone would see no change."""
    reference, batch = binary(rng, 4000, sure=0), binary(rng, 2000, sure=0, rural=0.9)
    p = sg.estimate_performance(reference, unlabeled(batch), **NAMES)
    assert p.trusted
    assert p.low < accuracy(batch) < p.high < p.reference_value - 0.1
    assert next(iter(p.impacts)) == "area"


def test_a_small_reference_widens_the_interval(rng):
    batch = unlabeled(binary(rng, 5000))
    small, large = (sg.estimate_performance(binary(rng, m), batch, **NAMES) for m in (100, 5000))
    # The standard error of a share near 0.78 is 0.041 on 100 rows, and 0.006 on 5,000.
    assert small.high - small.low > 3 * 0.041
    assert large.high - large.low < 4.5 * np.sqrt(2) * 0.006


def test_a_shifted_column_that_the_model_ignores_is_harmless(estimate, rng):
    p = estimate(unlabeled(binary(rng, 1000, spread=0.5, idle=10)))
    assert p.trusted
    assert list(p.impacts) == ["x", "area", "idle"]
    assert p.impacts["x"] == pytest.approx(1, abs=0.05)


def test_a_batch_outside_the_support_is_not_trusted(estimate, rng):
    batch = binary(rng, 1000, centre=4, flip=0.4)
    p = estimate(unlabeled(batch))
    assert not p.trusted
    assert "outside the reference's support, in x." in p.reasons[0]
    assert p.low < accuracy(batch) < p.high
    assert f"about {p.labels_needed} random rows" in p.reasons[-1]
    settled = estimate(partly_labeled(batch, p.labels_needed))
    assert settled.low < accuracy(batch) < settled.high < settled.low + 0.1


def test_a_new_category_counts_where_the_column_matters(rng):
    batch = unlabeled(binary(rng, 500)).assign(area="offshore")
    assert sg.estimate_performance(binary(rng, 2000), batch, **NAMES).trusted
    p = sg.estimate_performance(binary(rng, 2000, sure=0), batch, **NAMES)
    assert "support, in area" in p.reasons[0]


def test_weights_that_collapse(rng):
    batch = binary(rng, 1000, centre=2, spread=0.1)
    p = sg.estimate_performance(binary(rng, 1000), unlabeled(batch), **NAMES)
    assert not p.trusted
    assert any("weights collapse" in reason for reason in p.reasons)


def test_a_batch_that_lacks_a_column_that_matters(estimate, rng):
    batch = unlabeled(binary(rng, 500))
    assert estimate(batch.drop(columns="idle")).trusted
    for broken in (batch.drop(columns="x"), batch.assign(x="text"), batch[["score"]]):
        assert "no usable column x" in estimate(broken).reasons[0]


def test_scores_that_were_joined_to_the_wrong_rows(estimate, rng):
    batch = unlabeled(binary(rng, 1000))
    p = estimate(batch.assign(score=rng.permutation(batch.score)))
    assert "score is not what these inputs gave" in p.reasons[0]


def test_outcomes_that_drift_within_the_reference(rng):
    reference = binary(rng, 3000, flip=np.linspace(0, 0.4, 3000))
    batch = binary(rng, 1000, spread=0.7, flip=0.4)
    p = sg.estimate_performance(reference, unlabeled(batch), **NAMES)
    assert "moves within the reference" in p.reasons[0]
    assert p.low < accuracy(batch) < p.high


def test_a_reference_sorted_by_its_labels_shows_no_drift(rng):
    reference, batch = binary(rng, 2000).sort_values("label"), binary(rng, 500, spread=0.6)
    p = sg.estimate_performance(reference, unlabeled(batch), **NAMES)
    assert p.trusted
    assert p.high - p.low < 0.12


@pytest.mark.parametrize("n_labels", [15, 100])
def test_labels_contradict_a_change_in_the_outcome(n_labels, estimate, rng):
    batch = binary(rng, 1000, flip=0.9)
    assert estimate(unlabeled(batch)).trusted
    p = estimate(partly_labeled(batch, n_labels))
    assert (p.trusted, p.n_labeled) == (False, n_labels)
    assert "labels contradict" in p.reasons[0]
    assert p.low < accuracy(batch) < p.high < p.reference_value


@pytest.mark.parametrize("n_labels", [3, 100, 990])
def test_labels_that_agree_are_no_contradiction(n_labels, estimate, rng):
    assert estimate(partly_labeled(binary(rng, 1000), n_labels)).trusted


def test_labels_that_are_not_random(estimate, rng):
    batch = binary(rng, 1000)
    p = estimate(batch.assign(label=batch.label.where(batch.score > 0.9)))
    assert "no random sample" in p.reasons[0]
    assert p.low < accuracy(batch) < p.high


def labeled_intervals(table, metric, n_labels, n_draws, rng):
    """Yield the interval for each draw of labels, with the scores taken at their word."""
    _, log = logs.read_reference(logs.task("score", "label", metric, 0.5), as_table("t", table))
    masses = log.masses(metric)
    expected = np.ones_like(masses) if metric in ("mae", "rmse") else log.predictions.scores
    for _ in range(n_draws):
        some = log._replace(
            labels=np.where(rng.permutation(log.size) < n_labels, log.labels, np.nan)
        )
        yield some, labeled.estimate(metric, Sample(some, expected), masses, 0.025)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "f1", "rmse"])
@pytest.mark.parametrize("changes", [{}, {"flip": 0.5}, {"spread": 20}, {"centre": -2}], ids=str)
def test_coverage_with_100_labels(metric, changes, rng):
    table = binary(rng, 500, **changes)
    truth = REALISED[metric](table)
    draws = labeled_intervals(table, metric, 100, 150, rng)
    # At a true 95%, more than 15 misses in 150 have a chance of 0.4%.
    assert sum(not low <= truth <= high for _, (_, low, high) in draws) <= 15


def test_labels_give_a_narrower_interval_than_clopper_and_pearson(rng):
    ours, theirs = [], []
    for log, (_, low, high) in labeled_intervals(binary(rng, 20_000), "accuracy", 100, 20, rng):
        hits = int((log.labels == log.predictions.classes).sum())
        ours.append(high - low)
        theirs.append(np.ptp(binomtest(hits, 100).proportion_ci()))
    assert np.mean(ours) < 0.97 * np.mean(theirs)


def expected_accuracy(**changes):
    return accuracy(binary(np.random.default_rng(2), 400_000, **changes))


@pytest.mark.parametrize("changes", [{"spread": 0.6}, {"flip": 0.2}], ids=str)
def test_all_labels_split_the_change(changes, estimate, rng):
    p = estimate(binary(rng, 2000, **changes))
    cause, other = p.from_inputs, p.from_outcomes
    if "flip" in changes:
        cause, other = other, cause
    assert cause.low < expected_accuracy(**changes) - expected_accuracy() < cause.high < 0
    assert other.low <= 0 <= other.high
    assert cause.value + other.value == pytest.approx(p.value - p.reference_value)


def test_tables_with_nothing_in_common_cannot_be_split(estimate, rng):
    p = estimate(binary(rng, 300, centre=20))
    assert p.from_outcomes.high - p.from_outcomes.low >= 1


def test_an_undefined_metric_is_not_trusted(rng):
    batch = unlabeled(binary(rng, 200)).query("score < 0.5")
    p = sg.estimate_performance(binary(rng, 300), batch, metric="precision", **NAMES)
    assert np.isnan(p.value)
    assert not p.trusted
    assert json.loads(json.dumps(p.to_dict(), allow_nan=False))["value"] is None


def test_the_result_repeats_and_pickles(rng):
    reference, batch = binary(rng, 300), partly_labeled(binary(rng, 300, spread=0.5), 50)
    first, second = (sg.estimate_performance(reference, batch, **NAMES) for _ in range(2))
    assert first == second == pickle.loads(pickle.dumps(first))
    assert b"shiftgauge._" not in pickle.dumps(first)
