import itertools
import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import shiftgauge as sg
from shiftgauge import bounds
from shiftgauge._learn.divergence.stumps import Stumps
from shiftgauge._stats import deviations
from tests.support import reference

PRINTED = {"rtol": 0, "atol": 1e-6}


def first(rows):
    return rows[:, 0] > 0


def second(rows):
    return rows[:, 1] > 0


def ones_first(count, size):
    return (np.arange(size) < count).astype(float)


@pytest.mark.parametrize(
    ("n", "lemma_1", "theorem_1", "source", "s", "stumps"),
    [
        (1_000, 0.888093, 1.232232, 0.425379, 0.054733, 0.093371),
        (10_000, 0.317767, 0.442774, 0.153691, 0.017308, 0.031532),
        (100_000, 0.110942, 0.155003, 0.053988, 0.005473, 0.010567),
    ],
)
def test_the_worked_terms(n, lemma_1, theorem_1, source, s, stumps):
    assert_allclose(bounds.divergence_slack(6, n, 0.05), lemma_1, **PRINTED)
    assert_allclose(bounds.source_slack(6, n, 0.05), source, **PRINTED)
    sizes = {"vc_dim": 6, "n_unlabeled": n}
    assert_allclose(bounds.ben_david_bound(0.1, 0.4, 0.05, **sizes), 0.35 + theorem_1, **PRINTED)
    last = 4 * math.sqrt((12 * math.log(2 * n) + math.log(80)) / n)
    whole = bounds.representation_bound(0.1, 0.4, 0.05, n_labeled=n, **sizes)
    assert_allclose(whole, 0.35 + source + last, **PRINTED)

    x, options = np.zeros((n, 10)), {"hypotheses": "stumps", "delta": 0.1}
    for method, slack in [("disparity", s), ("h-delta-h", s), ("ben-david", theorem_1)]:
        bound = sg.target_error_bound(first, x, x[:, 0], x, method=method, **options)
        assert_allclose(bound.terms["divergence_slack"], slack, **PRINTED)
    fitted = sg.fit_hypothesis(x, x[:, 0], x, **options)
    assert_allclose(fitted.bound.terms["source_slack"], stumps, **PRINTED)
    published = sg.fit_hypothesis(x, x[:, 0], x, hypotheses="stumps", method="ben-david")
    assert_allclose(published.bound.observable, source + last, **PRINTED)


def test_the_worked_certificate():
    x = np.c_[np.zeros(2000), ones_first(0, 2000)]
    y = np.c_[np.zeros(5000), ones_first(500, 5000)]
    bound = sg.target_error_bound(
        first, x, ones_first(100, 2000), y, hypotheses=[first, second], joint_error=0.05
    )
    slack = math.sqrt((1 / 2000 + 1 / 5000) * math.log(40) / 2)
    assert_allclose(list(bound.terms.values()), [0.05, 0.010482, 0.1, slack, 0.05], **PRINTED)
    assert_allclose(deviations.hoeffding(2 / 5000, 0.025), 0.027162, **PRINTED)
    assert bound.value == sum(bound.terms.values()) == pytest.approx(bound.observable + 0.05)
    assert bound.break_even(0.3) == 0.3 - bound.observable
    assert bound.joint_error_floor == pytest.approx(stats.beta.ppf(0.05, 100, 1901))
    assert (bound.direct, bound.vacuous) == (None, False)
    assert f"at most {bound.value:.1%}" in str(bound)
    assert json.loads(json.dumps(bound.to_dict()))["terms"] == bound.terms


def test_the_worked_joint_error_from_labels():
    x, labelled = np.zeros((2000, 1)), (np.zeros((50, 1)), ones_first(5, 50))
    arguments = first, x, ones_first(100, 2000), x
    options = {"hypotheses": [first], "labeled_target": labelled}
    bound = sg.target_error_bound(*arguments, **options, delta=0.15)
    assert_allclose(bound.terms["joint_error"], 0.278617, **PRINTED)
    assert_allclose(sg.target_error_bound(*arguments, **options).direct, 0.198833, **PRINTED)


def test_without_a_joint_error_nothing_is_certified(rng):
    x = rng.normal(size=(500, 2))
    bound = sg.target_error_bound(first, x, first(x), x, hypotheses="stumps")
    assert bound.value is None
    assert sum(bound.terms.values()) == bound.observable
    assert str(bound).startswith("Nothing is certified")


def test_a_stated_joint_error_that_the_labels_refute_warns(rng):
    x = rng.normal(size=(500, 2))
    options = {"hypotheses": "stumps", "joint_error": 0.01}
    with pytest.warns(UserWarning, match="joint_error=0.01 is below"):
        sg.target_error_bound(first, x, first(x) ^ (rng.random(500) < 0.2), x, **options)
    with pytest.warns(UserWarning, match="joint_error=0.01 is below 0.9"):
        bound = sg.target_error_bound(
            first, x, first(x), x, labeled_target=(x, ~first(x)), **options
        )
    assert bound.refuted
    assert str(bound).startswith("Nothing is certified")


def words(result):
    return " ".join(str(result).split())


def test_target_labels_need_no_hypotheses_and_lead_the_text():
    x, labelled = np.zeros((2000, 1)), (np.zeros((50, 1)), ones_first(5, 50))
    arguments = first, x, ones_first(100, 2000), x
    alone = sg.target_error_bound(*arguments, labeled_target=labelled)
    both = sg.target_error_bound(*arguments, labeled_target=labelled, hypotheses=[first])
    assert alone.value == alone.direct == both.direct == pytest.approx(stats.beta.ppf(0.95, 6, 45))
    assert sum(alone.terms.values()) == pytest.approx(alone.value)
    assert (alone.method, alone.vacuous) == ("direct", False)
    for bound in (alone, both):
        assert re.findall(r"at most ([\d.]+)%", words(bound))[0] == "19.9"
    assert f"at most {both.value:.1%}" in words(both)
    for options in ({}, {"joint_error": 0.1}, {"joint_error": 0.1, "labeled_target": labelled}):
        with pytest.raises(TypeError, match="pass hypotheses"):
            sg.target_error_bound(*arguments, **options)


@pytest.mark.parametrize("joint_error", [None, 0.3, 1.5])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_limit_above_one_is_never_printed_as_a_limit(joint_error, labelled, rng):
    x = rng.normal(size=(60, 2))
    options = {"hypotheses": "stumps", "joint_error": joint_error, "method": "ben-david"}
    if labelled:
        options["labeled_target"] = x, first(x)
    bound = sg.target_error_bound(first, x, first(x), x, **options)
    assert bound.observable > 1
    assert all(float(limit) < 100 for limit in re.findall(r"at most ([\d.]+)%", words(bound)))
    assert "vacuous" in words(bound)


def test_two_codings_of_the_same_classes_warn(rng):
    x = rng.normal(size=(100, 2))
    with pytest.warns(UserWarning, match="two codings"):
        sg.target_error_bound(first, x, 2 * first(x) - 1, x, hypotheses=[second])


@pytest.mark.parametrize("method", ["disparity", "h-delta-h", "ben-david"])
def test_d_h_in_place_of_d_hdh_would_miss_a_total_failure(method):
    x, y = np.tile([[0, 0], [1, 1]], (500, 1)), np.tile([[0, 1], [1, 0]], (500, 1))
    assert sg.h_divergence(x, y).value == 0
    assert np.mean(second(y) != first(y)) == 1
    bound = sg.target_error_bound(
        second, x, first(x), y, hypotheses="stumps", joint_error=0, method=method
    )
    assert bound.terms["divergence"] == 1 <= bound.value
    assert bound.vacuous
    assert "vacuous" in str(bound)


def test_d_h_fails_for_halfspaces_too(rng):
    x, y = (rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 50_000) for r in (0.5, -0.5))
    grid = itertools.product(np.linspace(0, np.pi, 8, endpoint=False), np.linspace(-1.5, 1.5, 13))
    planes = [lambda z, a=a, t=t: z @ [np.cos(a), np.sin(a)] > t for a, t in grid]
    d_h = sg.h_divergence(x, y, hypotheses=planes).value
    assert d_h == pytest.approx(0.259359, abs=0.015)
    bound = sg.target_error_bound(second, x, first(x), y, hypotheses=planes, joint_error=0)
    assert bound.terms["source_error"] + d_h < 2 / 3 < bound.value


@pytest.mark.parametrize("method", ["disparity", "h-delta-h"])
def test_a_model_outside_the_class_is_covered(method):
    def parity(rows):
        return rows[:, 1:].sum(axis=1) % 2 == 1

    cube = np.tile(list(itertools.product([0], *[[0, 1]] * 3)), (200, 1))
    x, y = cube[~parity(cube)], cube[parity(cube)]
    assert sg.h_delta_h_divergence(x, y).value == 0
    options = {"hypotheses": "stumps", "joint_error": 0, "method": method}
    assert sg.target_error_bound(parity, x, first(x), y, **options).value >= 1


def test_a_measured_source_error_needs_its_own_slack_and_not_the_misprinted_one():
    m, errors = 10_000, np.arange(10_001)
    lower = np.minimum(errors, m - errors) / m  # of a coin-flip hypothesis and its complement

    def failure(slack):
        return stats.binom.pmf(errors, m, 0.5)[lower + slack < 0.5].sum()

    slack = bounds.source_slack(1, m, 0.05)
    assert failure(slack * 2 / m**0.5) == pytest.approx(0.757, abs=1e-3)
    assert failure(0) > 0.99
    assert failure(slack) < 1e-9


def test_vc_dimensions():
    widths, dimensions = [1, 2, 3, 4, 5, 10, 18, 100, 1000], [2, 3, 4, 4, 5, 6, 7, 9, 13]
    assert [Stumps(*np.zeros((2, 1, p)), None).vc_dim() for p in widths] == dimensions

    words = [
        0,
        6,
        20,
        21,
        22,
        23,
        24,
        28,
        29,
        31,
    ]  # VC dimension 2, yet their XORs shatter 5 points
    triples = (sum(1 << bit for bit in bits) for bits in itertools.combinations(range(5), 3))
    assert all(len({word & triple for word in words}) < 8 for triple in triples)
    assert {a ^ b for a in words for b in words} == set(range(32))


def test_fit_hypothesis_finds_the_best_stump(rng):
    for _ in range(20):
        x = rng.integers(5, size=(40, 3))
        labels = np.where(x[:, 1] + rng.normal(size=40) > 2, "high", "low")
        errors = (reference.stumps(x) != (labels == "high")).mean(axis=1)
        stump, bound = sg.fit_hypothesis(x, labels, x + 1, hypotheses="stumps")
        found = [np.mean(stump.predict(x) != labels), bound.terms["source_error"]]
        assert_allclose(found, min(errors.min(), 1 - errors.max()))
        assert bound.terms["divergence"] == sg.disparity_discrepancy(stump, x, x + 1).value


def test_the_least_joint_error_of_stumps(rng):
    x, y = rng.integers(4, size=(30, 2)), rng.integers(4, size=(17, 2))
    labels = rng.integers(2, size=47)
    wrong = reference.stumps(x, y) != labels
    sums = wrong[:, :30].mean(axis=1) + wrong[:, 30:].mean(axis=1)
    options = {"hypotheses": "stumps", "labeled_target": (y, labels[30:])}
    bound = sg.target_error_bound(first, x, labels[:30], y, **options)
    slack = deviations.uniform(1 / 30 + 1 / 17, 0.05 / 3, 47, lambda size: 2 + 4 * (size - 1))
    assert_allclose(bound.terms["joint_error"] - slack, min(sums.min(), 2 - sums.max()))


def three_classes(rng, n, shift=0):
    labels = rng.integers(3, size=n)
    rows = 4 * np.eye(3)[labels] + rng.normal(shift, size=(n, 3))
    return pd.DataFrame(rows, columns=["a", "b", "c"]), np.array(["x", "y", "z"])[labels]


def test_several_text_classes_on_frames(rng):
    training, (x, labels), (y, truth) = (three_classes(rng, 2000, s) for s in (0, 0, 0.5))
    models = [DecisionTreeClassifier(max_depth=k).fit(*training) for k in (1, 2, 3)]
    model = LogisticRegression().fit(*training)
    reordered, labelled = y[["c", "a", "b"]], (y[:300], truth[:300].tolist())
    bound = sg.target_error_bound(
        model, x, pd.Series(labels), reordered, hypotheses=models, labeled_target=labelled
    )
    assert 1 - model.score(y, truth) < bound.direct < bound.value < 0.25
    assert bound.guessing_error == pytest.approx(2 / 3)
    fitted = sg.fit_hypothesis(x, labels, y, hypotheses=models)
    assert fitted.hypothesis.model is max(models, key=lambda tree: tree.score(x, labels))
    with pytest.raises(ValueError, match=r"stumps predict two classes.*list of fitted"):
        sg.target_error_bound(model, x, labels, y, hypotheses="stumps")


def test_sparse_rows_give_the_dense_bound(rng):
    x, y = rng.poisson(0.3, size=(2, 400, 30))
    model, labels = LogisticRegression().fit(y, first(y)), first(x)
    options = {"hypotheses": "stumps", "method": "h-delta-h"}
    as_sparse = sparse.csr_array(x), labels, sparse.csr_array(y)
    dense = sg.target_error_bound(model, x, labels, y, **options)
    assert sg.target_error_bound(model, *as_sparse, **options) == dense


@pytest.mark.parametrize(
    ("expected", "tolerated"), [(0, 0.05), (0.05, 0.1), (1e-4, 0.02), (0.3, 0.35)]
)
def test_labels_needed_is_the_first_size_that_suffices(expected, tolerated):
    n = np.arange(1, 5000)
    errors = np.ceil((expected * n).round(9))
    enough = stats.binom.cdf(errors, n, tolerated) <= 0.05
    assert sg.labels_needed(expected, tolerated) == n[enough.argmax()]


def test_the_worked_source_weights():
    weights, excess = bounds.optimal_source_weights([100, 1000, 1000], [0, 0.1, 0.3], complexity=2)
    assert_allclose([*weights, excess], [0.246817, 0.753183, 0, 0.143918], **PRINTED)
    for complexity, *wanted in [(46.971654, 0.061641, 0.418673), (4.630058, 0.238024, 0.119056)]:
        best = bounds.optimal_source_weights([1000, 20_000], [0, 0.1], complexity=complexity)
        assert_allclose([best.weights[0], best.excess], wanted, **PRINTED)


def test_source_weights_against_an_optimiser(rng):
    for _ in range(10):
        sizes, costs = rng.integers(10, 3000, 5), rng.random(5) / 3
        best = optimize.minimize(
            lambda w, sizes=sizes, costs=costs: 3 * (w**2 / sizes).sum() ** 0.5 + w @ costs,
            np.full(5, 0.2), bounds=[(0, 1)] * 5, tol=1e-12,
            constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        )  # fmt: skip
        found = bounds.optimal_source_weights(sizes, costs, complexity=3)
        assert_allclose([*found.weights, found.excess], [*best.x, best.fun], 0, 1e-4)


X = np.arange(-4.0, 4).reshape(4, 2)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"source_labels": [0, 1]}, ValueError, "source_labels must have one value for each"),
        ({"source_labels": [0, 1, np.nan, 1]}, ValueError, "missing value.*at row 2"),
        ({"source_labels": [0, 1, None, 1]}, ValueError, "missing value.*at row 2"),
        ({"source_labels": [0.2, 0.9, 1, 1]}, ValueError, "not probabilities"),
        ({"source_labels": list("abab")}, ValueError, "mix text and numbers"),
        ({"model": lambda x: np.eye(2)[[0, 0, 1, 1]]}, ValueError, "not probabilities"),
        ({"model": LogisticRegression}, TypeError, "model must be a callable or a fitted"),
        ({"delta": 0}, ValueError, "delta must lie strictly between 0 and 1"),
        ({"joint_error": -0.1}, ValueError, "joint_error must lie between"),
        ({"labeled_target": X}, TypeError, "a pair"),
        ({"labeled_target": (X, [1])}, ValueError, r"labeled_target\[1\] must have one value"),
        ({"method": "mmd"}, ValueError, "method must be one of"),
    ],
)
def test_bad_input(options, error, message):
    arguments = {"model": first, "source": X, "source_labels": [0, 0, 1, 1], "target": X}
    with pytest.raises(error, match=message):
        sg.target_error_bound(**arguments | options, hypotheses="stumps")


def test_bad_numbers():
    with pytest.raises(ValueError, match="must be below tolerated_error"):
        sg.labels_needed(0.1, 0.1)
    with pytest.raises(ValueError, match="hdh_divergence must lie between 0 and 2"):
        bounds.ben_david_bound(0.1, 2.5, 0, vc_dim=3, n_unlabeled=100)
    with pytest.raises(ValueError, match="costs must have one value for each"):
        bounds.optimal_source_weights([1, 2], [0], complexity=1)
