"""The estimators behave as scikit-learn's own do, and inside its composite estimators."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

import shiftgauge as sg
from tests.support.cases import normal_pair

X, Y = normal_pair(np.random.default_rng(0), 40, 30, 4)
POOLED, DOMAIN, LABELS = np.vstack([X, Y]), np.repeat([1, -1], [40, 30]), X[:, 0] > 0


def tca(**options):
    return sg.TCA(n_components=2, **options)


def adapted(*steps):
    return sg.AdaptedClassifier(make_pipeline(*steps), LogisticRegression())


def assert_scores_as_by_hand(model, target, encoded, transformer=None):
    """Compare with a transformer and a classifier that are fitted on the encoded, pooled rows."""
    labels = np.r_[LABELS, np.zeros(30)]
    embedding = (transformer or tca()).fit_transform(encoded, labels, sample_domain=DOMAIN)
    expected = LogisticRegression().fit(embedding[:40], LABELS).decision_function(embedding[40:])
    assert_allclose(model.decision_function(target), expected, 0, 1e-7)


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield request.param


def test_masked_values_are_refused():
    masked = np.ma.masked_greater(POOLED, 2)
    labels = np.ma.array(POOLED[:, 0] > 0, mask=np.arange(70) == 3)
    for call in (
        lambda: tca().fit(masked, sample_domain=DOMAIN),
        lambda: tca().fit(POOLED, sample_domain=DOMAIN).transform(masked),
        lambda: tca().fit(POOLED, sample_domain=np.ma.array(DOMAIN, mask=labels.mask)),
        lambda: sg.JDA(n_components=2).fit(POOLED, labels, sample_domain=DOMAIN),
        lambda: adapted(tca()).fit(X, LABELS, X_target=masked),
        lambda: adapted(tca()).fit(X, labels[:40], X_target=Y),
        lambda: adapted(tca()).fit(X, LABELS, X_target=Y).predict(masked),
    ):
        with pytest.raises(ValueError, match="masked value at index"):
            call()


def test_a_mask_may_hide_what_is_not_read():
    labels, jda = POOLED[:, 0] > 0, sg.JDA(n_components=2, n_iter=2)
    found = jda.fit_transform(
        np.ma.array(POOLED), np.ma.array(labels, mask=DOMAIN < 0), sample_domain=DOMAIN
    )
    assert_array_equal(found, jda.fit_transform(POOLED, labels, sample_domain=DOMAIN))


def test_auto_iterates_for_few_components_and_needs_no_seed(rng):
    rows, domain = np.vstack(normal_pair(rng, 400, 400, 6)), np.repeat([1, -1], 400)
    first, second, dense = (
        tca(solver=solver).fit(rows, sample_domain=domain) for solver in ("auto", "auto", "dense")
    )
    assert first.solver_ == "matrix-free"
    assert_array_equal(first.components_, second.components_)
    assert_allclose(first.eigenvalues_, dense.eigenvalues_, 1e-9)
    assert_allclose(first.transform(rows), dense.transform(rows), 0, 1e-6)
    assert sg.TCA(n_components=30).fit(rows, sample_domain=domain).solver_ == "dense"


def test_auto_gives_up_an_iteration_that_is_slow(rng):
    rows, domain = rng.random((700, 1)) * 0.2 + np.arange(700)[:, None], np.resize([1, -1], 700)
    auto, dense = (
        tca(kernel=sg.Gaussian(1.5), solver=solver).fit(rows, sample_domain=domain)
        for solver in ("auto", "dense")
    )
    assert auto.solver_ == "dense"
    assert_array_equal(auto.components_, dense.components_)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame, sparse.csr_array])
def test_an_imputer_gets_the_gaps(form):
    gappy = np.where(POOLED > 1.5, np.nan, POOLED)
    model = adapted(SimpleImputer(), tca()).fit(form(gappy[:40]), LABELS, X_target=form(gappy[40:]))
    filled = np.where(np.isnan(gappy), np.nanmean(gappy, axis=0), gappy)
    assert_scores_as_by_hand(model, form(gappy[40:]), filled)
    with pytest.raises(ValueError, match="NaN"):
        adapted(tca()).fit(form(gappy[:40]), LABELS, X_target=form(gappy[40:]))


WORDS = np.where(POOLED[:, 1] > 0, "up", np.where(DOMAIN > 0, "down", "flat"))
ONE_HOT = (WORDS[:, None] == ["down", "flat", "up"]).astype(float)
MIXED = [[word, float(value)] for word, value in zip(WORDS.tolist(), POOLED[:, 0], strict=True)]
TABLES = {
    "list": list,
    "objects": lambda rows: np.array(rows, object),
    "pandas": lambda rows: pd.DataFrame(rows, columns=["word", "value"]),
    "polars": lambda rows: pl.DataFrame(rows, schema=["word", "value"], orient="row"),
}


@pytest.mark.parametrize("source", TABLES)
@pytest.mark.parametrize("target", TABLES)
def test_an_encoder_gets_the_text(source, target):
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), [0]), remainder="passthrough"
    )
    x, y = TABLES[source](MIXED[:40]), TABLES[target](MIXED[40:])
    model = pickle.loads(pickle.dumps(adapted(encoder, tca()).fit(x, LABELS, X_target=y)))
    assert_scores_as_by_hand(model, y, np.c_[ONE_HOT, POOLED[:, 0]])


def test_column_types_are_kept_and_columns_matched_by_name():
    x, y = (
        TABLES["pandas"](rows).astype({"word": "category"}) for rows in (MIXED[:40], MIXED[40:])
    )
    encoder = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_include="category")), remainder="passthrough"
    )
    model = adapted(encoder, tca()).fit(x, LABELS, X_target=y[["value", "word"]])
    assert_scores_as_by_hand(model, y[["value", "word"]], np.c_[ONE_HOT, POOLED[:, 0]])
    with pytest.raises(ValueError, match="only in the training rows: 'word'"):
        model.predict(y[["value"]])
    with pytest.raises(ValueError, match="same number of columns, not 2 and 4"):
        model.predict(Y)


@pytest.mark.parametrize("form", [list, pd.Series])
def test_documents_and_the_sparse_output_of_an_encoder(form):
    x, y = form(WORDS[:40].tolist()), form(WORDS[40:].tolist())
    model = adapted(CountVectorizer(), MaxAbsScaler(), tca()).fit(x, LABELS, X_target=y)
    assert_scores_as_by_hand(model, y, ONE_HOT)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_a_float_type_does_not_set_the_bandwidth(form):
    z = np.repeat([0.1, 0.2], [36, 4])[:, None]
    model = adapted(sg.TCA(n_components=1)).fit(form(z), LABELS, X_target=form(z.astype("f4")))
    assert model.transformer_[0].kernel_.sigma > 0.01


def test_float16_is_scaled_as_float32():
    x, y = X.astype("f2"), Y.astype("f2")
    half = adapted(StandardScaler(), tca()).fit(x, LABELS, X_target=y)
    single = adapted(StandardScaler(), tca()).fit(x.astype("f4"), LABELS, X_target=y.astype("f4"))
    assert_array_equal(half.decision_function(y), single.decision_function(y.astype("f4")))


class Centring(TransformerMixin, BaseEstimator):
    """Takes sample_domain, and knows nothing of metadata routing."""

    def fit(self, X, y=None, sample_domain=None):
        self.mean_ = X[sample_domain < 0].mean(axis=0)
        return self

    def transform(self, X):
        return X - self.mean_


@pytest.mark.parametrize("inner", [tca(), sg.JDA(n_components=2, n_iter=2), Centring()], ids=repr)
@pytest.mark.parametrize("nested", [False, True])
def test_composite_transformers_in_the_classifier(inner, nested, routing):
    codes = np.r_[LABELS, np.zeros(30)]
    embedding = clone(inner).fit_transform(POOLED, codes, sample_domain=DOMAIN)
    expected = np.c_[embedding, StandardScaler().fit_transform(POOLED)]
    step = make_pipeline("passthrough", inner) if nested else inner
    for composite in (
        make_union(step, StandardScaler()),
        make_column_transformer((step, slice(4)), (StandardScaler(), slice(4))),
    ):
        transformer = make_pipeline(composite, "passthrough") if nested else composite
        model = sg.AdaptedClassifier(transformer, LogisticRegression()).fit(X, LABELS, X_target=Y)
        assert_allclose(model.transformer_.transform(POOLED), expected, 0, 1e-9)
    assert sklearn.get_config()["enable_metadata_routing"] == routing


def test_composite_transformers_on_their_own():
    frame = pd.DataFrame(POOLED, columns=list("abcd"))
    expected = tca().fit_transform(POOLED[:, :3], sample_domain=DOMAIN)
    picked = make_column_transformer((tca(), list("abc")), remainder="passthrough")
    with sklearn.config_context(enable_metadata_routing=True):
        found = picked.set_output(transform="pandas").fit_transform(frame, sample_domain=DOMAIN)
    assert list(found) == ["tca__tca0", "tca__tca1", "remainder__d"]
    assert_allclose(found, np.c_[expected, frame.d], 0, 1e-12)
    found = make_union(tca(), tca()).fit_transform(POOLED[:, :3], sample_domain=DOMAIN)
    assert_allclose(found, np.c_[expected, expected], 0, 1e-12)


@pytest.mark.parametrize(
    ("kernel", "changes", "expected"),
    [
        (None, {"kernel__sigma": 2}, sg.Gaussian(2.0)),
        (sg.Gaussian(scale=0.5), {"kernel__sigma": 2}, sg.Gaussian(2.0)),
        (sg.Laplace(3.0), {"kernel__scale": 2}, sg.Laplace(scale=2.0)),
        (sg.Polynomial(coef0=2), {"kernel__degree": 2}, sg.Polynomial(2, coef0=2)),
        ("primal", {"kernel__nu": 2.5, "kernel": sg.Matern(1.0)}, sg.Matern(1.0, nu=2.5)),
    ],
)
def test_a_kernels_fields_are_parameters(kernel, changes, expected):
    before, estimator = repr(kernel), tca(kernel=kernel)
    assert estimator.set_params(**estimator.get_params()).kernel is kernel
    assert clone(estimator.set_params(**changes)).kernel == expected
    for name in changes.keys() - {"kernel"}:
        assert estimator.get_params()[name] == changes[name]
    assert repr(kernel) == before
    assert tca().get_params()["kernel__sigma"] is None


@pytest.mark.parametrize("kernel", [None, "primal", sg.Linear()])
def test_a_field_that_the_kernel_lacks_is_refused(kernel):
    with pytest.raises(ValueError, match="Invalid parameter 'nu'"):
        tca(kernel=kernel).set_params(kernel__nu=2.5)


def test_a_search_over_the_bandwidth(routing):
    grid = {"transformer__tca__kernel__sigma": [0.5, 3.0]}
    search = GridSearchCV(adapted(StandardScaler(), tca()), grid, cv=2, error_score="raise")
    fitted = search.fit(X, LABELS, X_target=Y).best_estimator_.transformer_[-1]
    assert [fitted.kernel_.sigma] == list(search.best_params_.values())
    assert len(set(search.cv_results_["mean_test_score"])) == 2


@pytest.mark.parametrize(
    ("estimator", "fit"),
    [
        (tca(), lambda e, x: e.fit(x, sample_domain=DOMAIN[20:60])),
        (sg.JDA(n_components=2), lambda e, x: e.fit(x, LABELS, sample_domain=DOMAIN[20:60])),
        (adapted(tca()), lambda e, x: e.fit(x, LABELS, X_target=Y)),
        (sg.MultilinearMap(), lambda e, x: e.fit(x, X)),
        (sg.ConditionalEmbedding(), lambda e, x: e.fit(x, X)),
    ],
)
def test_feature_names_in(estimator, fit):
    assert not hasattr(estimator, "feature_names_in_")
    for frame in (pd.DataFrame(X, columns=list("abcd")), pl.DataFrame(X, schema=list("abcd"))):
        names = fit(estimator, frame).feature_names_in_
        assert (names.tolist(), names.dtype, estimator.n_features_in_) == (list("abcd"), object, 4)
    for unnamed in (X, pd.DataFrame(X)):
        assert not hasattr(fit(estimator, unnamed), "feature_names_in_")
