import json
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import pdist

import shiftgauge as sg
from shiftgauge._drift.signals import joint
from tests.support import public_data, reference
from tests.support.cases import customers

needs_data = pytest.mark.skipif(not public_data.ROOT.exists(), reason=public_data.ABSENT)


def names(report):
    return [feature.name for feature in report.features]


@pytest.fixture
def pair(rng):
    return customers(rng, 300), customers(rng, 250, age=6)


def test_the_whole_answer(pair):
    x, y = pair
    report = sg.compare(x.assign(old=1), y.assign(new=2))
    assert report.shifted()
    assert (report.n_source, report.n_target, names(report)[0]) == (300, 250, "age")
    assert_allclose(report.features[0].gap, stats.ks_2samp(x.age, y.age).statistic)
    assert {f.name: f.kind for f in report.features} == {
        **dict.fromkeys(["age", "income", "balance"], "numeric"),
        **dict.fromkeys(["plan", "active"], "categorical"),
    }
    assert report.left_out == {
        "customer_id": "an identifier", "joined": "a timestamp", "comment": "free text",
        "old": "only in the source", "new": "only in the target",
    }  # fmt: skip
    exact = sg.h_divergence(x[["age", "balance"]], y[["age", "balance"]])
    assert report.rule.text == str(exact.hypothesis)
    assert_allclose(report.rule.h_divergence, exact.value)
    assert_allclose(report.rule.source_share, exact.hypothesis(x).mean())
    for row in report.target_rows:
        assert row.cells["age"] == y.age[row.position] > 45
    assert all(x.age[row.position] < 40 for row in report.source_rows)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["features"][0]["name"] == "age"
    assert b"shiftgauge._report.report\x94\x8c\x06Report" not in pickle.dumps(report)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


def test_the_size_against_an_encoding_by_hand(pair):
    z = pd.concat(pair)
    scores = [
        np.nan_to_num(stats.norm.ppf(z[c].rank() / (z[c].count() + 1))).clip(-3, 3)
        for c in ("age", "income", "balance")
    ]
    rows = np.column_stack(
        [*scores, 2**0.5 * z.income.isna(), pd.get_dummies(z.plan), pd.get_dummies(z.active)]
    ).astype(float)
    k = reference.gram(rows, rows, sg.Gaussian(np.median(pdist(rows))))
    np.fill_diagonal(k, 0)
    within = k[:300, :300].sum() / (300 * 299) + k[300:, 300:].sum() / (250 * 249)
    assert_allclose(sg.compare(*pair).mmd2, within - 2 * k[:300, 300:].mean(), 0, 1e-6)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.table,
        lambda frame: frame.to_dict("list"),
        lambda frame: frame[frame.columns[::-1]],
        lambda frame: frame.rename(columns=lambda name: f" {name.upper().replace('_', ' ')}"),
        lambda frame: frame.astype({"plan": "category", "age": "Int16", "active": int}),
        lambda frame: frame.astype(object).astype(str),
        lambda frame: frame.assign(balance=[Decimal(str(v)) for v in frame.balance]),
        lambda frame: frame.set_axis(np.arange(len(frame))[::-1]),
    ],
)
def test_the_form_of_a_table_does_not_matter(convert, pair):
    assert sg.compare(pair[0], convert(pair[1])).to_dict() == sg.compare(*pair).to_dict()


def test_neither_units_nor_outliers_nor_threads_matter(pair):
    x, y = pair
    x.loc[0, "balance"] = 1e5
    before = sg.compare(x, y)
    x.loc[0, "balance"] = np.inf
    with sg.config(threads=1):
        after = sg.compare(*(z.assign(age=1e9 * z.age + 0.5) for z in (x, y)))
    assert (after.pvalue, after.mmd2) == (before.pvalue, before.mmd2)


def test_rounding_does_not_break_ties(rng):
    tenths = rng.integers(4, size=(500, 1))
    for same in (np.float32(tenths / 10), tenths * 0.1):
        assert sg.compare(tenths / 10, same).features[0].gap == 0


def test_arrays_go_by_position(rng):
    x, y = rng.normal(size=(2, 200, 3))
    y[:, 2] += 1
    assert names(sg.compare(x, y))[0] == 2
    assert names(sg.compare(x, pd.DataFrame(y, columns=list("abc")), ignore="a"))[0] == "c"
    assert sg.compare(np.arange(100), np.arange(50, 150)).shifted()


@pytest.mark.parametrize(
    ("change", "column"), [({"missing": 0.3}, "income"), ({"pro": 0.4}, "plan")]
)
def test_missingness_and_categories(change, column, rng):
    report = sg.compare(customers(rng, 400), customers(rng, 400, **change))
    assert report.shifted()
    assert names(report)[0] == column


def test_a_category_on_one_side_and_a_column_that_empties(pair):
    x, y = pair
    y = y.assign(plan=y.plan.where(y.index % 3 > 0, "trial"))
    assert sg.compare(x, y, columns=["plan"]).rule.text == "plan is 'trial'"
    assert sg.compare(x, y.assign(income=None)).rule.h_divergence == pytest.approx(
        2 * x.income.notna().mean()
    )


def test_a_shift_in_how_columns_go_together(rng):
    city = rng.integers(60, size=(2, 3000))
    x, y = (
        {"city": [f"c{c}" for c in own], "v": (own % 2 == side) + 0.1 * rng.normal(size=3000)}
        for side, own in enumerate(city)
    )
    report = sg.compare(x, y)
    assert report.joint_pvalue == 0.001 < 0.05 < report.features[0].pvalue
    assert "how they go together" in " ".join(str(report).split())


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("n", np.arange(100), "an identifier"),
        ("userId", np.arange(100) // 2 * 977, "an identifier"),
        ("code", [f"{i * 7919:x}z" for i in range(100)], "an identifier"),
        ("created_at", 1.7e12 + 1e6 * np.arange(100), "a timestamp"),
        ("when", [f"{1 + i % 28} Mar 2024" for i in range(100)], "a timestamp"),
        ("when", pd.period_range("2020", periods=100, freq="M"), "a timestamp"),
        ("tags", [[i] for i in range(100)], "holds list<item: int64>"),
        ("blank", [None] * 100, "empty"),
        ("price", np.arange(100) ** 3, None),
        ("key_presses", np.arange(100) % 50, None),
        ("response_time_ns", 7e8 + 1e6 * (np.arange(100) % 50), None),
        ("band", pd.cut(np.arange(100), 4), None),
        ("day", 20240101 + np.arange(100) % 7, "a timestamp"),
        ("Unnamed: 0", np.arange(100) ** 2, "an identifier"),
        ("paid", np.arange(100) % 50, None),
        ("wait", pd.to_timedelta(np.arange(100) % 7, "h"), None),
    ],
)
def test_what_is_left_out(name, values, reason):
    frame = pd.DataFrame({name: values, "kept": 1.5})
    assert sg.compare(frame, frame).left_out.get(name) == reason


def test_naming_a_column_keeps_it():
    x, y = {"n": range(100)}, {"n": range(50, 150)}
    assert sg.compare(x, y, columns="n").shifted()
    assert sg.compare(x, y, categorical="n").features[0].kind == "categorical"


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (
            {"a": [1, 2]},
            {"a": ["one", "two"]},
            {},
            "numbers in x and text in y, where row 0 has 'one'",
        ),
        ({"a": [*range(20), "<1"]}, {"a": [*range(20), "<1"]}, {}, "holds numbers, but row 20"),
        ({"a": [0.1, 0.2]}, {"a": ["10%", "20%"]}, {}, "no unit in x and '%' in y"),
        ({"a": [1, 2]}, {"b": [1, 2]}, {}, "no column to compare"),
        ({"age": [1, 2]}, {"age": [1, 2]}, {"ignore": ["agee"]}, "did you mean 'age'"),
        ({"a": [1, 2]}, {"a": [1]}, {}, "at least 2 rows, and y has 1"),
        ({"a": [1, 2]}, {"a": []}, {}, "y has no rows"),
        ({"a": [1, 2], "g": [1, None]}, {"a": [1, 2]}, {"group_by": "g"}, "missing at row 1"),
        (np.ones((2, 2)), np.ones((2, 3)), {}, "2 and 3 columns"),
        (np.ones((2, 20_001)), np.ones((2, 3)), {}, "the limit is 20,000"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [1], {}, "2 columns named 'a'"),
        ({"a": range(100_001)}, {"a": [1, 2]}, {"categorical": "a"}, "100,000 categories"),
    ],
)
def test_bad_input(x, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sg.compare(x, y, **options)


cells = st.one_of(st.none(), st.floats(), st.integers(-3, 3), st.sampled_from(["a", "NA", "1,5"]))


@given(st.lists(cells, min_size=8, max_size=30), st.integers(4, 8))
def test_a_table_never_differs_from_itself_reordered(column, copies):
    x = {"a": column * copies, "b": [0.5] * len(column) * copies}
    options = {"categorical": ["a"] * any(isinstance(cell, str) for cell in column)}
    try:
        report = sg.compare(x, {name: values[::-1] for name, values in x.items()}, **options)
    except ValueError as error:
        assert "mixes decimal marks" in str(error)  # noqa: PT017
    else:
        assert (report.pvalue, report.rule) == (1, None)
        json.dumps(report.to_dict(), allow_nan=False)


def clusters(rng, count, size):
    return {"v": rng.normal(size=count).repeat(size), "g": np.arange(count).repeat(size)}


@pytest.mark.slow
def test_false_alarms(rng):
    plain = [sg.compare(customers(rng, 40), customers(rng, 50)).shifted() for _ in range(100)]
    assert sum(plain) <= 11
    pairs = [(clusters(rng, 8, 8), clusters(rng, 8, 8)) for _ in range(30)]
    assert sum(sg.compare(*z, group_by="g").shifted() for z in pairs) <= 5
    assert sum(sg.compare(*z, ignore="g", run_length=8).shifted() for z in pairs) <= 5
    assert sum(sg.compare(*z, ignore="g", run_length=None).shifted() for z in pairs) > 15


@pytest.mark.parametrize(
    ("sizes", "options", "said"),
    [
        ((100, 8000), {}, "random rows of the larger table."),
        ((8000, 100), {"run_length": 5}, "in whole runs"),
        ((8000, 100), {"group_by": "fine"}, "in whole groups"),
        ((6000, 6000), {}, "the sketch"),
        ((6000, 6000), {"group_by": "fine"}, "the sketch"),
        ((6000, 6000), {"run_length": 5}, "the sketch"),
        ((6000, 6000), {"group_by": "coarse"}, "the sketch"),
        ((6000, 6000), {"run_length": 500}, "the sketch"),
    ],
)
def test_past_the_budget(sizes, options, said, rng, monkeypatch):
    def table(n, shift):
        return {
            "v": rng.normal(shift, size=n),
            "fine": np.arange(n) // 5,
            "coarse": np.arange(n) // 500,
        }

    x, y = map(table, sizes, (0, 1))
    whole = sg.compare(x, y, columns="v", **options)
    frozen = sg.Reference(x, columns="v", **options)
    exact = frozen.compare(y).mmd2
    monkeypatch.setattr(joint, "BUDGET", 1.1e8)
    monkeypatch.setattr(joint, "FEWEST_ROWS", 1500)
    report = sg.compare(x, y, columns="v", **options)
    assert said in report.notes[0]
    assert report.method == ("sketch" if "sketch" in said else "permutation")
    assert report.joint_pvalue <= 0.002
    assert_allclose([report.mmd2, frozen.compare(y).mmd2], [whole.mmd2, exact], 0.2)


@needs_data
@pytest.mark.filterwarnings("ignore:rows resemble their neighbours")  # The files are in some order.
def test_wine_and_penguins():
    wine = sg.compare(public_data.wine("red"), public_data.wine("white"))
    assert names(wine)[:3] == ["chlorides", "total sulfur dioxide", "volatile acidity"]
    assert str(wine.rule) == "chlorides <= 0.058"
    birds = public_data.penguins()
    biscoe = birds.island == "Biscoe"
    islands = sg.compare(birds[biscoe], birds[~biscoe], ignore="island")
    assert names(islands)[:2] == ["species", "flipper_length_mm"]
    assert names(islands)[-1] == "sex"


def test_labels_that_differ_in_case_spacing_or_a_full_stop_are_one():
    report = sg.compare({"pay": [">50K", "low pay"] * 30}, {"pay": [">50k.", "Low  pay"] * 30})
    assert report.pvalue == 1
    assert "count as one" in report.notes[0]


@pytest.mark.parametrize("broken", [[f"err{i}" for i in range(60)], ["2024-01-05"] * 60])
def test_a_column_that_breaks_in_the_target_is_not_left_out(broken):
    target = {"v": broken, "kept": [1.5] * 60}
    report = sg.compare(target | {"v": [0.5, 1.5] * 30}, target)
    assert "numbers in x and text in y" in report.left_out["v"]
    assert sg.compare(target | {"v": ["red", "blue"] * 30}, target).shifted()


@pytest.mark.parametrize("form", ["<{:.1f}", "{:.1f}ms", "USD {:.2f}"])
def test_measurements_that_cannot_be_read_are_no_identifiers(form):
    table = {"v": [form.format(i / 10) for i in range(60)], "kept": [1.5] * 60}
    with pytest.raises(ValueError, match="'v' holds numbers, but row 0"):
        sg.compare(table, table)


def test_a_column_that_fills_up_counts_in_a_references_size(rng):
    empty = pd.DataFrame({"a": rng.normal(size=200), "v": np.nan})
    reference = sg.Reference(empty)
    assert not reference.compare(empty).shifted()
    assert reference.compare(empty.assign(v=rng.normal(size=200))).shifted(min_shift=0.1)


def test_a_pickled_report_names_no_private_class_and_draws_the_same_page(rng, tmp_path):
    report = sg.compare(customers(rng, 60), customers(rng, 50))
    stored = pickle.dumps(report)
    assert b"shiftgauge._" not in stored
    report.to_html(tmp_path / "before.html")
    pickle.loads(stored).to_html(tmp_path / "after.html")
    assert (tmp_path / "before.html").read_text() == (tmp_path / "after.html").read_text()


def test_the_least_alpha_is_the_least_pvalue():
    report = sg.compare([0.0] * 30, [1.0] * 30)
    assert report.shifted(alpha=report.pvalue)
    with pytest.raises(ValueError, match="no shift could be found"):
        report.shifted(alpha=0.999 * report.pvalue)


def test_a_categorical_is_read_alike_with_or_without_its_series():
    codes = pd.Categorical([1, 2, 3] * 5)
    for column in (codes, pd.Series(codes)):
        assert sg.compare(column, column).features[0].kind == "categorical"


@pytest.mark.parametrize("options", [{}, {"group_by": "group"}, {"run_length": 4}])
def test_a_huge_pool_is_thinned_for_the_joint_test_alone(options, rng, monkeypatch):
    def table(sign):
        v = rng.normal(size=2000)
        return {"v": v, "w": sign * v + rng.normal(size=2000), "group": np.arange(2000) // 4}

    x, y = table(1), table(-1)
    whole = sg.compare(x, y, columns=["v", "w"], **options)
    monkeypatch.setattr(joint, "MOST_SKETCHED_ROWS", 600)
    thinned = sg.compare(x, y, columns=["v", "w"], **options)
    assert "random rows. The statistics of single columns used all" in thinned.notes[0]
    assert thinned.joint_pvalue == 0.001
    assert {f.name: f.gap for f in thinned.features} == {f.name: f.gap for f in whole.features}
    assert all(y["v"][row.position] == row.cells["v"] for row in thinned.target_rows)


def test_an_embedding_weighs_the_same_in_a_pool_that_is_cut(rng, monkeypatch):
    def table(n, shift):
        return {"e": rng.normal(5, size=(n, 4)).tolist(), "v": rng.normal(shift, size=n)}

    x, y = table(3000, 0), table(100, 1)
    whole = sg.compare(x, y)
    monkeypatch.setattr(joint, "FEWEST_ROWS", 1000)
    monkeypatch.setattr(joint, "BUDGET", 5e7)  # The size is then that of the rows that are left.
    assert_allclose(sg.compare(x, y).mmd2, whole.mmd2, 0.15)


@pytest.mark.slow
def test_the_sketched_size_of_wide_embeddings_is_near_the_exact_one(rng, monkeypatch):
    x, y = rng.normal(size=(2, 3000, 384)).astype(np.float32)
    tables = {"vector": list(x)}, {"vector": list(y + 0.02)}
    exact = sg.mmd2(x, y + 0.02)
    monkeypatch.setattr(joint, "BUDGET", 1e9)
    for report in (sg.compare(*tables), sg.Reference(tables[0]).compare(tables[1])):
        assert (report.method, report.shifted()) == ("sketch", True)
        assert report.mmd2 == pytest.approx(exact, rel=0.05)
