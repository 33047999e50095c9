import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import shiftgauge as sg
from shiftgauge._tables.pairing import MOST_CATEGORIES
from shiftgauge._tables.table import MOST_COLUMNS
from tests.support.cases import assert_rate_at_most, clustered, customers, seeds


def chi_square(a, b):
    table = pd.crosstab(np.r_[a, b], np.arange(len(a) + len(b)) < len(a))
    return stats.chi2_contingency(table, correction=False).statistic


def largest_gap(a, b):
    return max(abs(np.mean(a <= t) - np.mean(b <= t)) for t in np.unique(np.r_[a, b]))


@given(st.integers(5, 400), st.integers(5, 400), st.integers(1, 50), seeds)
def test_the_statistics_are_scipys(simd, m, n, levels, seed):
    rng = np.random.default_rng(seed)
    x, y = (np.c_[rng.normal(size=k), rng.integers(levels, size=(k, 2))] for k in (m, n))
    result = sg.feature_tests(x, y, categorical=[2], n_resamples=19, rng=seed)
    expected = [*stats.ks_2samp(x[:, :2], y[:, :2], method="asymp").statistic]
    assert_allclose(result.statistics, [*expected, chi_square(x[:, 2], y[:, 2])], 1e-12, 1e-12)
    assert result.names == (0, 1, 2)
    assert result.kinds == ("numeric", "numeric", "categorical")


def squared_gaps(a, b):
    return chi_square(a, b) / (len(a) * len(b))


@pytest.mark.parametrize(("statistic", "categorical"), [(largest_gap, None), (squared_gaps, [0])])
def test_every_split_of_unequal_groups(simd, statistic, categorical, rng):
    labels = np.arange(8).repeat([5, 4, 6, 2, 6, 3, 5, 2])
    z = rng.integers(3, size=len(labels)) + (labels < 3)
    sides = [np.isin(labels, chosen) for chosen in itertools.combinations(range(8), 3)]
    every = np.array([statistic(z[left], z[~left]) for left in sides])
    left = sides[0]
    result = sg.feature_tests(
        z[left], z[~left], x_groups=labels[left], y_groups=labels[~left], categorical=categorical
    )
    assert result.pvalues[0] == np.mean(every >= every[0] - 1e-12)


def test_the_family_wise_level_beside_a_real_shift(rng):
    alarms = []
    for _ in range(200):
        (x, x_groups), (y, y_groups) = clustered(rng, 25, 4, 8), clustered(rng, 30, 4, 8)
        y[:, 0] += 3
        x[:, 1:3], y[:, 1:3] = x[:, 1:3].round(), y[:, 1:3].round()
        pvalues = sg.feature_tests(
            x, y, x_groups=x_groups, y_groups=y_groups, categorical=[1], n_resamples=99, rng=rng
        ).pvalues
        assert pvalues[0] <= 0.05
        alarms.append(pvalues[1:].min() <= 0.1)
    assert_rate_at_most(alarms, 0.1)


def test_many_columns_and_copies_cost_no_resolution(rng):
    x, y = rng.normal(size=(2, 300, 400))
    y[:, 17] += 1.5
    result = sg.feature_tests(x, y, rng=0)
    assert (result.ranking[0], result.pvalues[17]) == (17, 0.001)
    alone = sg.feature_tests(x[:, 0], y[:, 0], rng=0).pvalues
    assert_array_equal(sg.feature_tests(x[:, [0] * 9], y[:, [0] * 9], rng=0).pvalues, alone[0])


def test_more_categories_than_fit_one_table(rng):
    x, y = rng.integers(6000, size=(2, 8000))
    result = sg.feature_tests(x, y, categorical=[0], rng=0)
    assert_allclose(result.statistics[0], chi_square(x, y), 1e-12)


def test_strong_shifts_are_ranked_by_size(rng):
    x, y = rng.normal(size=(2, 30_000, 4))
    assert sg.feature_tests(x, y + np.array([0.2, 5, 0.5, 1]), rng=0).ranking.tolist() == [
        1,
        3,
        2,
        0,
    ]


def test_storage_does_not_pass_for_a_shift_or_hide_one(rng):
    x, days = rng.normal(size=2000).round(1), np.arange(50).astype("datetime64[D]")
    assert sg.feature_tests(x, x.astype(np.float32)).gaps[0] == 0
    assert sg.feature_tests(days, days.astype("datetime64[ns]"), categorical=[0]).gaps[0] == 0
    result = sg.feature_tests(*([[v + s, "ab"[int(v > 0)]] for v in x] for s in (0, 3)), rng=0)
    assert (result.kinds, result.pvalues.tolist()) == (("numeric", "categorical"), [0.001, 1])


def mixed(rng, n, colours):
    return {
        "size": rng.normal(size=n),
        "colour": rng.choice(colours, n).tolist(),
        "sold": rng.random(n) < 0.3,
        "always": np.ones(n),
    }


def test_frames_are_matched_by_name(rng):
    a, b = mixed(rng, 200, ["red", "green"]), mixed(rng, 300, ["red", "green", "blue"])
    result = sg.feature_tests(pd.DataFrame(a), pd.DataFrame(b).iloc[:, ::-1], rng=0)
    assert result.names == tuple(a)
    assert result.kinds == ("numeric", "categorical", "categorical", "numeric")
    assert (result.pvalues[1], result.pvalues[3]) == (0.001, 1)
    assert_allclose(result.statistics[1], chi_square(a["colour"], b["colour"]))
    assert str(result).splitlines()[1].startswith("colour")
    for x, y in [
        (pl.DataFrame(a), pl.DataFrame(b).cast({"colour": pl.Categorical})),
        (pd.DataFrame(a).astype({"colour": "category"}), pd.DataFrame(b).convert_dtypes()),
        (pd.DataFrame(a), pd.DataFrame(b).to_numpy()),
    ]:
        assert sg.feature_tests(x, y, rng=0).to_dict() == result.to_dict()


def test_numbers_in_a_categorical_dtype_are_categories():
    x = pd.Series([1, 2, 3] * 5, dtype="category")
    assert sg.feature_tests(x, x).kinds == ("categorical",)


@pytest.mark.parametrize(
    ("x", "y", "error", "message"),
    [
        ({"a": [1, 2]}, {"a": ["u", "v"]}, TypeError, "a holds numbers in x and text in y"),
        ({"a": [1, 2]}, {"a": [1, "ERR"]}, TypeError, "in y row 1 has 'ERR'; convert it"),
        ({"a": [1, 2]}, {"b": [1, 2]}, ValueError, "cannot be matched by name"),
        ({"a": pd.date_range("2020", periods=2)}, {"a": [1, 2]}, ValueError, "'a' .a timestamp"),
        ({"a": []}, {"a": [1, 2]}, ValueError, "x has no rows"),
        ({"a": [1]}, {"a": [1, 2]}, ValueError, "at least 2 rows in x"),
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:.*too few splits")
def test_bad_tables(x, y, error, message):
    with pytest.raises(error, match=message):
        sg.feature_tests(pd.DataFrame(x), pd.DataFrame(y))


def test_nothing_is_guessed():
    x = pd.DataFrame({"user_id": np.arange(40), "label": ["cash", "1.0"] * 20, "note": "n/a"})
    y = pd.DataFrame({"user_id": np.arange(40, 80), "label": ["CASH", "1"] * 20, "note": "none"})
    result = sg.feature_tests(x, y, rng=0)
    assert (result.names, result.gaps.tolist()) == (("user_id", "label", "note"), [1, 1, 1])


def test_frames_with_numbered_columns_are_matched_by_name(rng):
    x = pd.DataFrame(rng.random((40, 2)) + np.array([0, 5]))
    assert sg.feature_tests(x, x[[1, 0]], rng=0).gaps.tolist() == [0, 0]


def test_more_columns_than_compare_takes():
    x = np.tile(np.arange(5.0)[:, None], MOST_COLUMNS + 1)
    gaps = sg.feature_tests(x, x + 1, n_resamples=9, rng=0).gaps
    assert_allclose(gaps, np.full(MOST_COLUMNS + 1, 0.2))


def test_a_dict_of_columns_is_a_table(rng):
    a, b = mixed(rng, 30, ["red", "green"]), mixed(rng, 40, ["red"])
    framed = sg.feature_tests(pd.DataFrame(a), pd.DataFrame(b), rng=0)
    assert sg.feature_tests(a, b, rng=0).to_dict() == framed.to_dict()


def test_columns_are_typed_as_compare_types_them(rng, tmp_path):
    x, y = customers(rng, 80), customers(rng, 90, age=9, missing=0.6)
    for frame, hours in ((x, 1), (y, 9)):
        frame["wait"] = pd.to_timedelta(rng.exponential(hours, len(frame)), "h").round("s")
    result = sg.feature_tests(x, y, rng=0)
    assert result.left_out == {"joined": "a timestamp"}
    assert str(result).endswith("Left out: joined (a timestamp).")
    for name in ("income", "wait"):
        pooled = pd.concat([x[name], y[name]]).rank(na_option="top").to_numpy()
        expected = largest_gap(pooled[: len(x)], pooled[len(x) :])
        assert result.statistics[result.names.index(name)] == pytest.approx(expected)
    y.to_csv(tmp_path / "y.csv", index=False)
    for target in (tmp_path / "y.csv", y.to_dict("records"), y.astype({"balance": str})):
        assert sg.feature_tests(x, target, rng=0).to_dict() == result.to_dict()


def test_numbers_in_text_are_measured_unless_they_recur_as_codes(rng):
    x, y = ({"v": rng.normal(mean, 1, 60).astype(str), "zip": ["10", "20"] * 30} for mean in (0, 2))
    result = sg.feature_tests(x, y, rng=0)
    assert (result.kinds, result.pvalues[0]) == (("numeric", "categorical"), 0.001)
    x["v"][3] = "ERR"
    with pytest.warns(UserWarning, match="'v' is tested as labels.*row 3 has 'ERR'"):
        sg.feature_tests(x, y, rng=0)


def test_what_cannot_be_tested_is_named():
    x = {"n": np.arange(30), "z": np.arange(30) * 1j, "e": np.ones((30, 2)), "none": [None] * 30}
    result = sg.feature_tests(x, x | {"n": np.ma.masked_less(x["n"], 15)}, rng=0)
    assert (result.names, result.gaps[0]) == (("n",), 0.5)
    assert result.left_out == {"z": "holds complex numbers", "e": "an embedding", "none": "empty"}


@pytest.mark.parametrize("hold", [np.asarray, pl.Series])
def test_rounding_in_storage_is_no_shift(hold):
    tenths = np.arange(300) % 7
    for stored in (tenths * 0.1, np.float32(tenths / 10).astype(float)):
        assert sg.feature_tests(hold(tenths / 10), hold(stored)).gaps[0] == 0
    assert sg.feature_tests(hold(2**62 + tenths), hold(2**62 + tenths + 7)).gaps[0] == 1


def test_any_labels_in_any_number():
    pairs = pd.Series([(1, 2), (3, 4)] * 10)
    assert sg.feature_tests(pairs, pairs[::2], categorical=[0]).gaps[0] == 0.5
    codes = np.arange(MOST_CATEGORIES + 1)
    assert sg.feature_tests(codes, codes[:9], categorical=[0], n_resamples=9).gaps[0] > 0.99
