"""The same rows in two float types show no shift, however the domains are pooled."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler

import shiftgauge as sg

# As a float32, 0.1 rounds up and 0.7 rounds down.
Z = np.c_[np.repeat([0.1, 0.2], [180, 20]), np.resize([0.7, 0.9], 200)]
FORMS = {
    "array": np.asarray,
    "sparse": sparse.csr_array,
    "pandas": lambda rows: pd.DataFrame(rows, columns=["a", "b"]),
    "nullable": lambda rows: pd.DataFrame(rows, columns=["a", "b"], dtype=rows.dtype.name.title()),
    "polars": lambda rows: pl.DataFrame(rows, schema=["a", "b"], orient="row"),
}
PAIRS = [(form, form) for form in FORMS] + [("array", "pandas"), ("sparse", "array")]


def dense(rows):
    return np.asarray(rows.toarray() if sparse.issparse(rows) else rows, np.float64)


class Memory(ClassifierMixin, BaseEstimator):
    """Remembers the exact values of the source, which scikit-learn's trees would round."""

    def fit(self, X, y):
        self.values_ = dense(X)[y == 1, 0]
        return self

    def predict(self, X):
        return np.isin(dense(X)[:, 0], self.values_).astype(int)


@pytest.fixture(params=PAIRS, ids="-".join)
def forms(request):
    return [FORMS[name] for name in request.param]


@pytest.fixture(params=[("f8", "f4"), ("f4", "f8")], ids="-".join)
def pair(request, forms):
    return [form(Z.astype(dtype)) for form, dtype in zip(forms, request.param, strict=True)]


def test_the_exact_divergences(pair):
    assert sg.h_divergence(*pair).value == 0
    assert sg.h_delta_h_divergence(*pair).value == 0
    assert sg.h_divergence(*pair, hypotheses=[lambda rows: dense(rows)[:, 0] <= 0.1]).value == 0
    assert sg.disparity_discrepancy(lambda rows: dense(rows)[:, 0] < 0.15, *pair).value == 0


def test_a_trained_classifier(pair):
    assert sg.proxy_a_distance(*pair, classifier=Memory(), rng=0).value == 0


def test_the_bound(pair):
    def model(rows):
        return dense(rows)[:, 0] < 0.15

    bound = sg.target_error_bound(model, pair[0], model(Z), pair[1], hypotheses="stumps")
    assert bound.terms["divergence"] == 0


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_through_a_representation_and_the_default_classifier(dtype):
    scaler = StandardScaler().fit(Z)
    assert sg.h_divergence(Z, Z.astype(dtype), representation=scaler).value == 0
    assert sg.discriminator_distance(Z, Z.astype(dtype), rng=0).js < 0.01


@pytest.mark.parametrize("dtypes", [("f8", "f4"), ("f4", "f8")])
@pytest.mark.parametrize("column", [0, 1])
def test_a_stump_gives_the_same_classes_in_both_types(dtypes, column):
    source, target = (Z.astype(dtype) for dtype in dtypes)
    labels = Z[:, column] == Z[:, column].min()
    stump = sg.fit_hypothesis(source, labels, target, hypotheses="stumps").hypothesis
    assert_array_equal(stump(source), labels)
    assert_array_equal(stump(target), labels)


def test_a_real_shift_stays_and_its_stump_attains_it(forms):
    source, target = forms[0](Z), forms[1](np.c_[Z[:, 0], np.full(200, 0.9)].astype("f4"))
    found = sg.h_divergence(source, target)
    assert found.value == 1
    assert found.hypothesis(source).mean() - found.hypothesis(target).mean() == 0.5
    assert_array_equal(dense(source), Z)


def test_masked_values_are_refused():
    counts = np.arange(8).reshape(4, 2)
    masked, labels = np.ma.masked_equal(counts, 3), np.ma.masked_equal([0, 1, 2, 1], 2)
    many, many_labels = np.tile(counts, (5, 1)), np.tile(labels, 5)  # A critic needs 20 rows.

    def model(rows):
        return rows[:, 0] > 2

    for call in (
        lambda: sg.h_divergence(counts, masked, hypotheses=[model]),
        lambda: sg.proxy_a_distance(masked, counts, classifier=Memory()),
        lambda: sg.proxy_a_distance(counts, counts, source_groups=labels),
        lambda: sg.mmd_test(counts, counts, x_groups=labels),
        lambda: sg.target_error_bound(model, counts, labels, counts, hypotheses="stumps"),
        lambda: sg.target_error_bound(model, masked, labels, counts, method="critic"),
        lambda: sg.target_error_bound(model, many, many_labels, many, method="critic"),
    ):
        with pytest.raises(ValueError, match="masked value at index"):
            call()


@pytest.mark.parametrize("holder", [np.asarray, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("kernel", [None, sg.Laplace(), sg.Energy(0.5)], ids=repr)
def test_float32_that_was_widened_equals_its_original(kernel, holder, rng):
    x = np.where(rng.random((300, 2)) < 0.95, [0.1, 1234.56], [0.7, 3])
    widened = holder(x.astype(np.float32).astype(np.float64))
    assert sg.mmd(holder(x), widened, kernel=kernel) == pytest.approx(0, abs=1e-6)
    assert sg.mmd_test(widened, holder(x), kernel=kernel, rng=0).pvalue > 0.5


@pytest.mark.parametrize("value", [1.0, 1e9, 1e6 + 0.5])
def test_a_round_number_is_not_taken_for_float32(value):
    x = np.full(50, value)
    assert sg.mmd(x, x * (1 + 1e-9)) > 0.5
