"""The classifier test keeps its level whatever the classifier, and finds what that can learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import shiftgauge as sg


def assert_keeps_its_level(pvalues):
    n_alarms = np.count_nonzero(np.array(pvalues) <= 0.2)
    assert stats.binomtest(n_alarms, len(pvalues), 0.2, alternative="greater").pvalue > 0.01


def test_a_classifier_that_memorises_keeps_the_level():
    r, tree = np.random.default_rng(0), DecisionTreeClassifier()
    pairs = ((r.normal(size=(90, 3)), r.normal(size=(40, 3))) for _ in range(100))
    assert_keeps_its_level(
        [sg.classifier_test(x, y, classifier=tree, n_resamples=99, rng=r).pvalue for x, y in pairs]
    )


def test_groups_keep_the_level_where_rows_would_not():
    r, groups = np.random.default_rng(1), np.repeat(np.arange(24), 8)
    options = {"classifier": DecisionTreeClassifier(), "n_resamples": 99, "rng": r}
    grouped = []
    for _ in range(60):
        x, y = r.normal(size=(2, 24, 2))[:, groups] + 0.01 * r.normal(size=(2, len(groups), 2))
        test = sg.classifier_test(x, y, x_groups=groups, y_groups=groups + 24, **options)
        grouped.append(test.pvalue)
    assert_keeps_its_level(grouped)
    assert sg.classifier_test(x, y, run_length=None, **options).pvalue == 0.01


@pytest.mark.parametrize(("m", "n"), [(4000, 1000), (1000, 4000)])
def test_the_auc_of_a_mean_shift_is_that_of_theory(m, n):
    r = np.random.default_rng(2)
    test = sg.classifier_test(r.normal(size=m), r.normal(1, size=n), classifier=GaussianNB(), rng=0)
    assert test.pvalue == 0.001
    assert test.statistic > 0.1
    assert test.auc == pytest.approx(stats.norm.cdf(0.5**0.5), abs=0.03)


def test_the_default_finds_a_faint_column_beside_loud_ones():
    r = np.random.default_rng(3)
    x, y = r.normal(size=(2, 300, 5)) * [1, 100, 100, 100, 100]
    y[:, 0] += 0.8
    assert sg.classifier_test(x, y, rng=0).pvalue == 0.001


def test_a_pipeline_gets_the_frames_and_the_seed_fixes_the_result():
    x, y = (pd.DataFrame({"plan": ["a"] * k + ["b"] * (200 - k)}) for k in (150, 50))
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["plan"])), LinearSVC())
    test = sg.classifier_test(x, y, classifier=model, rng=5)
    assert test.pvalue == 0.001
    assert test == sg.classifier_test(x, y, classifier=model, rng=5)
