import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import shiftgauge as sg
from shiftgauge._stats import deviations
from tests.support.cases import clustered

BOTH = [sg.proxy_a_distance, sg.discriminator_distance]


@pytest.mark.parametrize(
    ("shift", "d_h", "js"), [(0.5, 0.39483, 0.03031), (1, 0.76585, 0.11142), (2, 1.36538, 0.33683)]
)
@pytest.mark.parametrize("classifier", [None, LogisticRegression()], ids=["default", "logistic"])
def test_shifted_normals_of_unequal_sizes(shift, d_h, js, classifier, rng):
    x, y = rng.normal(size=(20_000, 3)), rng.normal([shift, 0, 0], size=(6000, 3))
    proxy, gan = (function(x, y, classifier=classifier, rng=0) for function in BOTH)
    assert proxy.low < d_h == pytest.approx(proxy.value, abs=0.06)
    assert gan.low < js == pytest.approx(gan.js, abs=0.015)
    assert gan.objective == pytest.approx(2 * gan.js - np.log(4))
    assert "lower limit" in " ".join(str(proxy).split())
    assert "lower limit" in " ".join(str(gan).split())


def test_the_default_finds_a_non_linear_shift_in_a_small_table(rng):
    x, y = rng.normal(size=(2, 200, 5)) * [1, 1e3, 1e-3, 1, 1]
    x[:, 3] = 0.95 * x[:, 0] + 0.3 * x[:, 3]
    y[:, 3] = -0.95 * y[:, 0] + 0.3 * y[:, 3]
    assert sg.proxy_a_distance(x, y, rng=0).low > 0.6
    assert sg.discriminator_distance(x, y, rng=0).js > 0.15
    assert sg.proxy_a_distance(x, y, classifier=LogisticRegression(max_iter=999), rng=0).low == 0


@pytest.mark.filterwarnings("ignore:'C' was deprecated")  # Its successor needs scikit-learn 1.10.
def test_the_default_matches_a_linear_model_on_word_counts(rng):
    zipf = 1 / np.arange(1, 5001)
    x, y = (
        sparse.csr_array(rng.multinomial(60, odds / odds.sum(), 1000))
        for odds in (zipf, zipf * rng.lognormal(0, 0.3, 5000))
    )
    linear = sg.proxy_a_distance(x, y, classifier=LogisticRegression(C=0.1), rng=0)
    assert sg.proxy_a_distance(x, y, rng=0).value > linear.value - 0.05 > 0.7


def test_rows_reach_the_classifier_in_a_form_that_it_takes(rng):
    wide = sparse.csr_array((np.ones(200), (np.arange(200), np.arange(200) % 5)))
    assert sg.proxy_a_distance(wide, 3 * wide, rng=0).value == 2
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]))
    for frame in (pd.DataFrame, pl.DataFrame):
        x, y = (frame({"colour": [colour] * 40}) for colour in ("red", "blue"))
        assert sg.proxy_a_distance(x, y, classifier=make_pipeline(encoder, LinearSVC())).value == 2
    reader = make_pipeline(CountVectorizer(), LinearSVC())
    assert sg.proxy_a_distance(["good film"] * 40, ["bad film"] * 40, classifier=reader).value == 2
    with pytest.raises(TypeError, match="classifier must"):
        sg.proxy_a_distance(wide, wide, classifier=LinearRegression())


def test_a_constant_classifier_gains_nothing_from_unequal_sizes(rng):
    x, y = rng.normal(size=(900, 2)), rng.normal(size=(100, 2))
    assert sg.proxy_a_distance(x, y, classifier=DummyClassifier(), rng=0).value == 0


def test_groups_stop_a_classifier_from_recognising_them(rng):
    (x, a), (y, b) = clustered(rng, 30, 20, d=10), clustered(rng, 30, 20, d=10)
    options = {"classifier": KNeighborsClassifier(), "rng": 0}
    for function in BOTH:
        assert function(x, y, **options).low > 0.3
        assert function(x, y, source_groups=a, target_groups=b + 30, **options).low == 0


def test_a_label_in_both_domains_is_one_group():
    seen = []

    class Spy(BaseEstimator):
        def fit(self, rows, labels):
            seen.append(set(rows[:, 0]))
            return self

        def predict(self, rows):
            assert not seen[0] & set(rows[:, 0])
            return np.zeros(len(rows))

    a, b = np.arange(60) % 12, np.arange(80) % 16 + 4
    sg.proxy_a_distance(a, b, classifier=Spy(), source_groups=a, target_groups=b)
    assert len(seen[0]) >= 8


def test_the_worked_held_out_limits():
    exact = deviations.lower_share(350, 500, 0.025) - deviations.upper_share(150, 500, 0.025)
    assert 2 * exact == pytest.approx(0.630935, abs=1e-6)
    assert 2 * (0.4 - deviations.hoeffding(2 / 500, 0.05)) == pytest.approx(0.645191, abs=1e-6)


@pytest.mark.parametrize("function", BOTH)
def test_a_seed_fixes_the_result_and_the_classifier_is_left_alone(function, rng):
    x, y = rng.normal(size=(2, 60, 3))
    forest = make_pipeline(RandomForestClassifier(5))
    for classifier in (None, forest, LinearSVC()):
        first, second = (function(x, y + 1, classifier=classifier, rng=4) for _ in range(2))
        assert first == second
    assert not hasattr(forest[0], "estimators_")


@pytest.mark.parametrize("function", BOTH)
def test_tiny_constant_and_bad_input(function):
    assert function([0, 1], [2, 3], rng=0).low == 0
    assert function(np.ones((50, 3)), np.ones((70, 3)), rng=0).low == 0
    with pytest.raises(ValueError, match="at least 2 rows, or groups, in target"):
        function([0, 1], [2, 3], target_groups=["a", "a"])
    with pytest.raises(ValueError, match="source_groups must have one value for each"):
        function([0, 1], [2, 3], source_groups=[1])
    with pytest.raises(TypeError, match="classifier must"):
        function([0, 1], [2, 3], classifier="forest")
