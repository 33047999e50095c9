"""The divergences and the trained distances, on tables that hold more than numbers."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import shiftgauge as sg
from tests.support.cases import assert_rate_at_most, customers

COLUMNS = ["age", "income", "plan", "active"]


def tables(rng, **shift):
    return customers(rng, 300)[COLUMNS], customers(rng, 200, **shift)[COLUMNS]


@pytest.mark.parametrize(
    ("shift", "rule"),
    [({"pro": 0.5}, "plan == "), ({"missing": 0.9}, "income "), ({"age": 9}, "age <= ")],
)
def test_stumps_on_a_mixed_table_are_those_on_its_dummies(shift, rule, rng):
    x, y = tables(rng, **shift)
    dummies = pd.get_dummies(pd.concat([x, y])).fillna(-1).to_numpy(float)
    found = sg.h_divergence(x, y)
    assert found.value == pytest.approx(sg.h_divergence(dummies[:300], dummies[300:]).value)
    stump = pickle.loads(pickle.dumps(found.hypothesis))
    assert repr(stump).startswith(rule)
    assert 2 * abs(stump(x).mean() - stump(y).mean()) == pytest.approx(found.value)
    pair = sg.h_delta_h_divergence(x, y)
    shares = [np.mean(pair.hypothesis[0](z) != pair.hypothesis[1](z)) for z in (x, y)]
    assert 2 * abs(shares[0] - shares[1]) == pytest.approx(pair.value)
    assert pair.value == pytest.approx(sg.h_delta_h_divergence(dummies[:300], dummies[300:]).value)


def test_a_stump_on_missing_labels():
    x, y = {"plan": ["a", "b", "c"] * 9}, {"plan": ["a", None, None] * 9}
    stump = sg.h_divergence(x, y).hypothesis
    assert (repr(stump), stump(y)[:3].tolist()) == ("plan is missing", [False, True, True])


def test_the_lower_limit_holds_with_many_labels(rng):
    def low():
        x, y = ({"c": pd.Categorical(rng.zipf(1.5, 60).astype(str))} for _ in range(2))
        return sg.h_divergence(x, y, confidence=0.5).low

    assert_rate_at_most([low() > 0 for _ in range(30)], 0.25)


X, Y = (pd.DataFrame({"c": [colour] * 60, "n": [1, 2, None] * 20}) for colour in ("red", "blue"))
BY_NAME = make_column_transformer((OneHotEncoder(), ["c"]), (SimpleImputer(), ["n"]))


@pytest.mark.parametrize(
    "classifier", [None, LogisticRegression(), make_pipeline(BY_NAME, LogisticRegression())]
)
def test_any_classifier_takes_any_table(classifier, tmp_path):
    def saved(frame):
        frame.to_csv(path := tmp_path / f"{frame.c[0]}.csv", index=False)
        return path

    for hold in (pd.DataFrame, pl.from_pandas, pa.table, saved, lambda z: z.to_dict("list")):
        assert sg.proxy_a_distance(hold(X), hold(Y), classifier=classifier, rng=0).value == 2
    assert sg.classifier_test(X, saved(Y), classifier=classifier, rng=0).pvalue == 0.001


def test_a_classifier_that_takes_neither_form_gives_its_own_error():
    wrong = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["colour"])), LogisticRegression()
    )
    with pytest.raises(ValueError, match=r"not (a )?columns? of the dataframe"):
        sg.proxy_a_distance(X, Y, classifier=wrong)


def test_a_column_that_is_left_out_is_named(rng):
    x, y = (customers(rng, 60)[["customer_id", "plan"]] for _ in range(2))
    for distance in (sg.h_divergence, sg.proxy_a_distance):
        with pytest.warns(UserWarning, match="customer_id was not compared"):
            distance(x, y)


def test_the_users_hypotheses_get_a_file_as_a_frame(tmp_path):
    Y[["c"]].to_csv(tmp_path / "y.csv", index=False)
    hypotheses = [lambda rows: rows["c"] == "red"]
    assert sg.h_divergence(X[["c"]], tmp_path / "y.csv", hypotheses=hypotheses).value == 2


@pytest.mark.parametrize("hold", [list, lambda rows: np.array(rows, object)])
def test_mixed_rows_are_a_table(hold, rng):
    x, y = tables(rng, age=9, missing=0.3)
    rows = [hold(own.astype(object).where(own.notna(), None).to_numpy().tolist()) for own in (x, y)]
    found = sg.h_divergence(*rows)
    assert found.value == sg.h_divergence(x, y).value
    gap = found.hypothesis(rows[0]).mean() - found.hypothesis(rows[1]).mean()
    assert 2 * abs(gap) == pytest.approx(found.value)
    assert sg.classifier_test(*rows, rng=0).pvalue == 0.001
