"""scikit-learn's choice of frames for output changes none of our numbers."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shiftgauge as sg

X, Y = np.random.default_rng(0).normal([[[0]], [[0.5]]], size=(2, 120, 3))
LABELS, POOLED, DOMAINS = X[:, 0] > 0, np.vstack([X, Y]), np.repeat([1, -1], 120)
MODEL = LogisticRegression().fit(X, LABELS)


def table(rows):
    return pd.DataFrame({"a": rows[:, 0], "b": np.where(rows[:, 1] > 0, "u", "v")})


def log(rows):
    return table(rows).assign(score=MODEL.predict_proba(rows)[:, 1])


CALLS = {
    "test": lambda: sg.classifier_test(X, Y, rng=0).statistic,
    "mixed": lambda: sg.discriminator_distance(table(X), table(Y), rng=0).objective,
    "own classifier": lambda: (
        sg.proxy_a_distance(X, Y, classifier=make_pipeline(StandardScaler(), MODEL), rng=0).value
    ),
    "error": lambda: sg.target_error_bound(MODEL, X, LABELS, Y, method="critic").terms,
    "weights": lambda: (
        sg.importance_weights(table(X), table(Y), method="classifier", rng=0).weights
    ),
    "performance": lambda: str(
        sg.estimate_performance(log(X).assign(y=LABELS), log(Y), label="y", prediction="score")
    ),
    "adapted": lambda: (
        sg.AdaptedClassifier(sg.JDA(n_components=2, standardize=True), MODEL)
        .fit(X, LABELS, X_target=Y)
        .predict(Y)
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_results_do_not_change(name):
    expected = CALLS[name]()
    for output in ("pandas", "polars"):
        with sklearn.config_context(transform_output=output):
            assert CALLS[name]() == pytest.approx(expected)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_our_transformers_give_the_frames_that_were_asked_for(output):
    tca = sg.TCA(n_components=2, standardize=True)
    expected = tca.fit_transform(POOLED, sample_domain=DOMAINS)
    with sklearn.config_context(transform_output=output):
        frame = tca.fit_transform(POOLED, sample_domain=DOMAINS)
    assert type(frame).__module__.startswith(output)
    np.testing.assert_array_equal(frame, expected)
