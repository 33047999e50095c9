import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.tree import DecisionTreeClassifier

import shiftgauge as sg
from tests.support import public_data, reference
from tests.support.cases import seeds

few = st.integers(1, 25)
EXACT = {"rtol": 0, "atol": 1e-12}


@st.composite
def tied_pairs(draw):
    rng, width, spread = np.random.default_rng(draw(seeds)), draw(st.integers(1, 4)), draw(few)
    density = draw(st.sampled_from([0.1, 0.5, 1]))
    return [
        rng.integers(-spread, spread, (size, width)) * (rng.random((size, width)) < density) / 2
        for size in (draw(few), draw(few))
    ]


def mean_gap(hypothesis, x, y):
    return np.mean(hypothesis(x)) - np.mean(hypothesis(y))


def disagreement(a, b):
    return lambda rows: a(rows) != b(rows)


@given(tied_pairs())
def test_stumps_against_brute_force_and_lemma_2(pair):
    x, y = pair
    outputs, m = reference.stumps(x, y), len(x)
    both = np.vstack([outputs, ~outputs])
    lemma_2 = 2 * (1 - ((~both[:, :m]).mean(axis=1) + both[:, m:].mean(axis=1)).min())
    found = sg.h_divergence(x, y)
    assert_allclose([found.value, 2 * abs(mean_gap(found.hypothesis, x, y))], lemma_2, **EXACT)
    assert sg.h_divergence(sparse.csr_array(x), sparse.coo_matrix(y)).value == found.value


@given(tied_pairs())
def test_pairs_of_stumps_against_brute_force_and_lemma_3(pair):
    x, y = pair
    found = sg.h_delta_h_divergence(x, y)
    attained = abs(mean_gap(disagreement(*found.hypothesis), x, y))
    lemma_3 = reference.pair_gap(reference.stumps(x, y), len(x))
    assert_allclose([found.value / 2, attained], lemma_3, **EXACT)
    assert sg.h_delta_h_divergence(sparse.csc_array(x), y) == found


@given(tied_pairs(), st.integers(1, 4))
def test_disparity_against_brute_force(pair, modulus):
    def model(rows):
        return np.where(rows.sum(axis=1) * 2 % modulus == 0, "yes", "no")

    x, y = pair
    differ = reference.stumps(x, y) != (model(np.vstack(pair)) == "yes")
    expected = abs(differ[:, len(x) :].mean(axis=1) - differ[:, : len(x)].mean(axis=1)).max()
    found = sg.disparity_discrepancy(model, x, y)
    attained = mean_gap(disagreement(model, found.hypothesis), y, x)
    assert_allclose([found.value, attained], expected, **EXACT)


def awkward_columns(rng, n, shift):
    normal = rng.normal(shift, size=(8, n))
    columns = [
        normal[0], np.exp(5 * normal[1]), normal[2].round(1), normal[3] > 0, np.sort(normal[4]),
        np.where(rng.random(n) < 0.7, 3, 3 + normal[5]), (rng.random(n) < 0.1) * normal[6],
        1 + np.finfo(float).eps * (20 * normal[7]).round(), rng.choice([-0.0, 0.0], n),
    ]  # fmt: skip
    return np.column_stack(columns)


@pytest.mark.parametrize("shift", [0, 0.3])
def test_long_columns_against_scipy(shift, rng):
    x, y = awkward_columns(rng, 70_000, 0), awkward_columns(rng, 40_001, shift)
    gaps = stats.ks_2samp(x, y, method="asymp").statistic
    for j, gap in enumerate(gaps):
        for form in (np.asarray, sparse.csr_array):
            found = sg.h_divergence(form(x[:, [j]]), form(y[:, [j]]))
            attained = abs(mean_gap(found.hypothesis, x[:, j], y[:, j]))
            assert_allclose([found.value / 2, attained], gap, **EXACT)
    assert sg.h_divergence(x, y).hypothesis.column == gaps.argmax()


@pytest.mark.parametrize("seed", range(6))
def test_pruning_keeps_the_best_pair(seed):
    rng = np.random.default_rng(seed)
    x, y = awkward_columns(rng, 500, 0), awkward_columns(rng, 401, 0.1 * (seed % 3))
    found = sg.h_delta_h_divergence(x, y)
    attained = abs(mean_gap(disagreement(*found.hypothesis), x, y))
    assert_allclose([found.value / 2, attained], reference.stump_pair_gap(x, y), **EXACT)


@pytest.mark.parametrize("function", [sg.h_divergence, sg.h_delta_h_divergence])
def test_equal_columns_give_the_same_rule_at_any_thread_count(function, rng):
    x, y = (np.tile(rng.normal(size=(20_000, 2)), 8) for _ in range(2))
    results = []
    for threads in (1, 2, 7):
        with sg.config(threads=threads):
            results.append(function(x, y))
    assert results[0] == results[1] == results[2]


def test_the_fixture_with_ties():
    x, y = [(0, 0), (1, 1), (1, 2), (2, 2), (3, 3)], [(0, 2), (1, 3), (2, 0), (3, 1)]
    assert sg.h_divergence(x, y).value == pytest.approx(0.2)
    assert sg.h_delta_h_divergence(x, y).value == pytest.approx(1.6)
    assert sg.disparity_discrepancy(lambda z: z[:, 0] <= 1, x, y).value == pytest.approx(0.8)


@pytest.mark.parametrize(("shift", "truth"), [(0.5, 0.3948253), (1, 0.7658498), (2, 1.3653790)])
def test_shifted_normals(shift, truth, rng):
    x, y = rng.normal(size=(2, 100_000, 3))
    y[:, 1] += shift
    for found in (sg.h_divergence(x, y), sg.h_delta_h_divergence(x, y)):
        assert found.low < truth < found.high
        assert found.value == pytest.approx(truth, abs=0.015)


def test_opposite_correlations_show_only_in_pairs(rng):
    x, y = (rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 100_000) for r in (0.5, -0.5))
    assert sg.h_divergence(x, y).low == 0
    assert sg.h_delta_h_divergence(x, y).value == pytest.approx(2 / 3, abs=0.015)


def lookups(outputs):
    """Models that read their output off a table, given row numbers."""
    return [lambda rows, own=own: own[rows[:, 0]] for own in outputs]


@given(st.integers(1, 700), st.integers(1, 700), st.integers(1, 70), st.integers(2, 9), seeds)
def test_a_finite_class_against_brute_force(simd, m, n, count, classes, seed):
    rng = np.random.default_rng(seed)
    outputs = rng.integers(rng.integers(1, classes + 1, (count + 1, 1)), size=(count + 1, m + n))
    model, *models = lookups(outputs)
    x, y = np.arange(m), np.arange(m, m + n)
    found = sg.h_delta_h_divergence(x, y, hypotheses=models)
    attained = abs(mean_gap(disagreement(*found.hypothesis), x, y))
    assert_allclose([found.value / 2, attained], reference.pair_gap(outputs[1:], m), **EXACT)

    differ = outputs[1:] != outputs[0]
    rises = differ[:, m:].mean(axis=1) - differ[:, :m].mean(axis=1)
    found = sg.disparity_discrepancy(model, x, y, hypotheses=models)
    assert_allclose([found.value, rises[found.hypothesis.index]], rises.max(), **EXACT)

    accepted = outputs[1:] % 2
    gaps = abs(accepted[:, :m].mean(axis=1) - accepted[:, m:].mean(axis=1))
    found = sg.h_divergence(x, y, hypotheses=lookups(accepted))
    assert_allclose([found.value / 2, gaps[found.hypothesis.index]], gaps.max(), **EXACT)


def test_a_class_without_complements_needs_the_absolute_value():
    assert sg.h_divergence([-1], [1], hypotheses=[lambda x: x > 0]).value == 2


def test_unequal_sizes_do_not_pass_for_a_shift():
    assert sg.h_divergence(np.arange(900) % 10, np.arange(100) % 10).value == 0


@pytest.mark.parametrize(
    ("n", "above", "stumps", "stump_pairs", "finite", "finite_pairs", "stump_choice", "choice"),
    [
        (1_000, 0.109467, 0.231251, 0.356017, 0.182143, 0.220871, 0.134810, 0.087183),
        (10_000, 0.034616, 0.073128, 0.120970, 0.057599, 0.069846, 0.045412, 0.027570),
        (100_000, 0.010947, 0.023125, 0.040734, 0.018214, 0.022087, 0.015189, 0.008718),
    ],
)
def test_the_worked_limits(
    n, above, stumps, stump_pairs, finite, finite_pairs, stump_choice, choice
):
    def model(rows):
        return rows[:, 0] > 9

    x, y = np.zeros((2, n, 10))
    y[::2, 0] = 1
    models = [model] + [lambda rows: rows[:, 0] > 0] * 99
    for function, hypotheses, below, scale in [
        (sg.h_divergence, "stumps", stumps, 1),
        (sg.h_delta_h_divergence, "stumps", stump_pairs, 1),
        (sg.h_divergence, models, finite, 1),
        (sg.h_delta_h_divergence, models, finite_pairs, 1),
        (lambda *z, **k: sg.disparity_discrepancy(model, *z, **k), "stumps", stump_choice, 0.5),
        (lambda *z, **k: sg.disparity_discrepancy(model, *z, **k), models, choice, 0.5),
    ]:
        found = function(x, y, hypotheses=hypotheses, confidence=0.9)
        assert_allclose([found.low, found.high], [scale - below, scale * (1 + above)], 0, 1e-6)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_rules_use_the_column_names(frame):
    x = frame({"pH": np.float32([3, 3.5]), "chlorides": np.float32([0.02, 0.058])})
    y = frame({"chlorides": np.float32([0.07, 0.09]), "pH": np.float32([3.5, 3])})
    found = sg.h_divergence(x, y)
    assert str(found.hypothesis) == "chlorides <= 0.058"
    assert "chlorides <= 0.058" in str(found)
    assert json.loads(json.dumps(found.to_dict()))["hypothesis"] == "chlorides <= 0.058"
    stored = pickle.dumps(found)
    assert b"shiftgauge._" not in stored
    assert_array_equal(pickle.loads(stored).hypothesis(y), [False, False])


def test_rules_are_exact_and_survive_repeated_names():
    assert str(sg.h_divergence([1700000128], [1700000129]).hypothesis) == "x[0] <= 1700000128"
    x, y = (pd.DataFrame([[0, value]], columns=["a", "a"]) for value in (0, 1))
    assert mean_gap(sg.h_divergence(x, y).hypothesis, x, y) == 1


def test_hypotheses_see_the_representation_and_the_model_the_rows(rng):
    fitting, x, y = rng.normal(size=(3, 200, 5))
    pca = PCA(2).fit(fitting)
    tree = DecisionTreeClassifier(max_depth=2).fit(fitting, fitting[:, 4] > 0)
    found = sg.disparity_discrepancy(tree, x, y + 1, representation=pca)
    assert_allclose(mean_gap(disagreement(tree.predict, found.hypothesis), y + 1, x), found.value)
    through = sg.h_divergence(x, y, representation=pca.transform)
    assert through.value == sg.h_divergence(pca.transform(x), pca.transform(y)).value


def test_text_reaches_the_representation_untouched():
    x, y = ["a good film", "good acting"], ["bad plot", "a bad film", "so bad"]
    found = sg.h_divergence(x, y, representation=CountVectorizer().fit(["good bad film"]))
    assert (found.value, str(found.hypothesis)) == (2, "bad <= 0")
    assert found.hypothesis(["bad", "good"]).tolist() == [False, True]


def test_the_pair_sweep_reports_progress_and_can_be_cancelled(rng):
    def cancel(done, total):
        if done:
            raise KeyboardInterrupt(done / total)

    x, y = rng.normal(size=(2, 500, 2500))
    with sg.config(progress=cancel), pytest.raises(KeyboardInterrupt) as caught:
        sg.h_delta_h_divergence(x, y)
    assert caught.value.args[0] < 1


X = np.arange(12.0).reshape(6, 2)
HOLED = np.where(X == 5, np.nan, X)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"target": HOLED}, ValueError, "NaN in target at row 2, column 1"),
        ({"target": sparse.csr_array(HOLED)}, ValueError, "NaN in target at row 2, column 1"),
        ({"source": HOLED, "hypotheses": [np.any]}, ValueError, "NaN in source at row 2"),
        ({"representation": lambda _: HOLED}, ValueError, "NaN in the representation of source"),
        ({"representation": lambda x: x[:2]}, ValueError, "one row for each of the 6 rows"),
        ({"representation": "pca"}, TypeError, "representation must be a callable"),
        ({"target": X[:0]}, ValueError, "target has no rows"),
        ({"target": X[:, :1]}, ValueError, "same number of columns, not 2 and 1"),
        ({"target": X + 1j}, TypeError, "real numbers, not complex"),
        ({"hypotheses": []}, ValueError, "hypotheses is empty"),
        ({"hypotheses": "halfspaces"}, ValueError, 'must be "stumps" or a list'),
        ({"hypotheses": DecisionTreeClassifier()}, TypeError, "or a list of fitted"),
        ({"hypotheses": [3]}, TypeError, r"hypotheses\[0\] must be a callable"),
        ({"hypotheses": [lambda x: x[:, 0] / 20]}, ValueError, "0.1 at row 1.*not probabilities"),
        ({"hypotheses": [lambda x: x]}, ValueError, "2 columns.*not probabilities"),
        ({"hypotheses": [lambda x: x[:3, 0]]}, ValueError, "one value for each of the 6 rows"),
        ({"hypotheses": [lambda x: x[:, 0]]}, ValueError, "two classes.*h_delta_h_divergence"),
        ({"confidence": 1}, ValueError, "confidence must lie strictly between"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        sg.h_divergence(**{"source": X, "target": X} | options)


@pytest.mark.skipif(not public_data.ROOT.exists(), reason=public_data.ABSENT)
def test_red_against_white_wine():
    red, white = public_data.wine("red"), public_data.wine("white")
    found = sg.h_divergence(red, white)
    gaps = stats.ks_2samp(red, white, method="asymp").statistic
    assert_allclose(found.value, 2 * gaps.max(), **EXACT)
    assert str(found.hypothesis) == "chlorides <= 0.058"
