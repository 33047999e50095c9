"""Which columns are compared, and as what: identifiers, words for nothing, lists and records."""

import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

import shiftgauge as sg
from tests.support import SAVED

RELEASED = SAVED / "reference-2-columns.zip"


def beside_noise(rng, **columns):
    return columns | {"noise": rng.normal(size=len(next(iter(columns.values()))))}


def kinds(report):
    return {finding.column: finding.kind for finding in reversed(report.findings)}


def distinct(rng, start):
    return start + rng.choice(1000, 400, replace=False)


@pytest.mark.parametrize(
    ("name", "arranged"), [("cents", np.array), ("cents", np.sort), ("v", np.array)]
)
def test_distinct_amounts_are_compared(name, arranged, rng):
    x, y = (beside_noise(rng, **{name: arranged(distinct(rng, at))}) for at in (0, 100_000))
    for report in (sg.compare(x, y), sg.Reference(x).compare(y)):
        assert (report.left_out, report.features[0].name) == ({}, name)
        assert report.shifted()


def test_a_sorted_target_makes_no_identifier(rng):
    x, y = {"v": distinct(rng, 0)}, {"v": np.sort(distinct(rng, 100_000))}
    assert sg.compare(x, y).pvalue == 0.001


@pytest.mark.parametrize(
    ("name", "arranged"),
    [
        ("v", np.sort),
        ("v", lambda keys: np.sort(keys)[::-1]),
        ("v", lambda keys: np.sort(keys).reshape(-1, 2)[:, ::-1].ravel()),
        ("v", lambda keys: [f"A-{key}" for key in keys]),
        ("invoice_no", np.array),
        ("rowid", np.array),
    ],
)
def test_identifiers_are_left_out(name, arranged, rng):
    x, y = (beside_noise(rng, **{name: arranged(distinct(rng, at))}) for at in (0, 1000))
    assert sg.compare(x, y).left_out == {name: "an identifier"}


def test_only_a_column_that_would_be_compared_is_absent(rng):
    lone = {
        "amount": rng.normal(size=50),
        "faulty": ["ERR", *map(str, rng.normal(size=49))],
        "user_id": np.arange(50),
        "day": pd.date_range("2024-01-01", periods=50),
        "blank": [None] * 50,
    }
    x = beside_noise(rng, **lone)
    found = kinds(sg.compare(x, {"noise": x["noise"]}))
    assert {name for name in lone if found[name] == "absent"} == {"amount", "faulty"}
    assert not sg.compare(x, {"noise": x["noise"]}, ignore=["amount", "faulty"]).shifted()


def test_a_rare_key_that_no_record_has_is_not_absent():
    plain = [{"size": row % 7} for row in range(200)]
    assert not sg.compare([plain[0] | {"coupon": "A"}, *plain[1:]], plain).shifted()
    assert sg.compare([row | {"coupon": "A"} for row in plain], plain).shifted()


@pytest.mark.parametrize("after", ["unknown", "", None, "missing"])
def test_words_among_labels_are_labels(after):
    x, y = ({"cover": ["full", "part"] * 63 + [word] * 74} for word in ("none", after))
    for report in (sg.compare(x, y), sg.Reference(x).compare(y)):
        assert report.shifted()
        assert report.features[0].gap == pytest.approx(0.37)


def test_a_commoner_none_is_a_shift_in_that_category():
    x, y = ({"band": ["Low", "High"] * (100 - n) + ["None"] * 2 * n} for n in (10, 40))
    report = sg.compare(x, y)
    assert report.features[0].change == "'None' 10.0% to 40.0%"
    assert "missing" not in {finding.kind for finding in report.findings}


def test_words_among_numbers_are_missing():
    x, y = ({"size": [*map(str, range(3, 300, 2)), *[word] * 50]} for word in ("none", "unknown"))
    report = sg.compare(x, y)
    assert (report.features[0].kind, report.shifted()) == ("numeric", False)


def test_addresses_that_are_mostly_unknown_are_still_left_out(rng):
    x, y = (
        beside_noise(rng, email=["unknown"] * 200 + [f"{side}{i}@example.org" for i in range(100)])
        for side in "ab"
    )
    assert sg.compare(x, y).left_out == {"email": "an identifier"}


def test_cells_with_the_rarer_decimal_mark_are_strays():
    x = [f"{value / 8}" for value in range(100)]
    report = sg.compare({"size": x}, {"size": ["1,5"] * 10 + x[10:]})
    assert "row 0 has '1,5'; 10 such cells count as missing" in str(report)
    assert report.shifted()


def people(rng, size, older=0):
    return rng.normal([40 + older, 50_000, 40], [12, 20_000, 8], (size, 3))


@pytest.mark.parametrize(
    "held",
    [
        lambda rows: {"f": rows.tolist()},
        lambda rows: {"f": list(map(str, rows.tolist()))},
        lambda rows: pl.DataFrame({"f": rows}),
    ],
)
def test_a_list_of_unlike_items_is_its_columns(held, rng):
    x, y = people(rng, 200), people(rng, 150, older=30)
    x[3, 2] = np.nan
    columns = ({f"f[{place}]": rows[:, place] for place in range(3)} for rows in (x, y))
    report, expected = sg.compare(held(x), held(y)), sg.compare(*columns)
    assert (report.pvalue, report.features[0].name) == (0.001, "f[0]")
    assert (report.mmd2, report.findings) == (expected.mmd2, expected.findings)
    reference = pickle.loads(pickle.dumps(sg.Reference(held(x))))
    assert reference.compare(held(y)).features[0].name == "f[0]"


def test_no_item_rules_a_wide_list(rng):
    x, y = rng.normal(size=(2, 100, 60)) * np.r_[1e4, np.ones(59)]
    y[:, 17] += 2
    assert sg.compare({"f": x}, {"f": y}).features[0].name == "f[17]"


@pytest.mark.parametrize(
    "scales", [np.arange(1, 129) ** -0.5, np.r_[1e-30, 1e-30, 8, np.ones(125)], np.ones(2)]
)
def test_embeddings_stay_whole(scales, rng):
    x, y = rng.normal(size=(2, 60, len(scales))) * scales
    assert [own.kind for own in sg.compare({"f": x}, {"f": y}).features] == ["embedding"]


def test_units_that_seldom_fire_leave_an_embedding_whole(rng):
    x, y = np.maximum(rng.normal(np.linspace(-3, 1, 128), size=(2, 200, 128)), 0)
    assert [own.kind for own in sg.compare({"f": x}, {"f": y}).features] == ["embedding"]


def test_options_name_a_list_or_its_items(rng):
    x, y = ({"f": people(rng, 50)} for _ in range(2))

    def compared(**options):
        return {own.name for own in sg.Reference(x, **options).compare(y).features}

    assert compared(ignore="f[1]") == {"f[0]", "f[2]"}
    assert compared(columns="f") == {"f[0]", "f[1]", "f[2]"}
    assert compared(embeddings="f") == {"f"}


def test_lists_of_another_length_fail(rng):
    x = people(rng, 50).tolist()
    for y in ([[1.0], *x[1:]], [row[:2] for row in x], [[*row, 0.5] for row in x]):
        assert sg.compare({"f": x}, {"f": y}).shifted()


def logged(rng, older=0):
    rows = people(rng, 150, older).tolist()
    records = [{"inputs": {"age": age, "job": {"hours": hours}}} for age, _, hours in rows]
    return [{"inputs": None}, *records]


@pytest.mark.parametrize("form", ["records", "pandas", "polars", "jsonl", "parquet"])
def test_nested_fields_are_columns(form, rng, tmp_path):
    x, y = logged(rng), logged(rng, older=30)
    (tmp_path / "y.jsonl").write_text("\n".join(map(json.dumps, y)))
    pl.DataFrame(y).write_parquet(tmp_path / "y.parquet")
    frames = {"records": y, "pandas": pd.DataFrame(y), "polars": pl.DataFrame(y)}
    report = sg.compare(x, frames.get(form, tmp_path / f"y.{form}"))
    flat = (pd.json_normalize(rows).drop(columns="inputs") for rows in (x, y))
    assert [own.name for own in report.features] == ["inputs.age", "inputs.job.hours"]
    assert report.findings == sg.compare(*flat).findings


def test_an_option_names_a_record_for_all_its_fields(rng):
    report = sg.compare(logged(rng), logged(rng), ignore="inputs.job")
    assert report.left_out == {"inputs.job.hours": "ignored, as asked"}


def test_keys_that_hold_data_are_no_columns():
    rows = [{"size": row % 7, "words": {f"word{row}": 1}} for row in range(300)]
    assert sg.compare(rows, rows).left_out == {"words": "holds records"}
    with pytest.raises(ValueError, match="5,000 different keys"):
        sg.compare([{f"key{row}": 1} for row in range(5000)], rows)


def visits(seed, size=300, first=0):
    """Return rows by 200 people. The released sample holds those of seed 0."""
    rng = np.random.RandomState(seed)  # Its numbers never change.
    who = first + rng.randint(200, size=size)
    return {
        "email": [f"person{own}@example.org" for own in who],
        "account_id": 7_654_000 + who,
        "note": [f"person{own} rang to ask about the bill" for own in who],
        "day": [f"2031-05-{1 + own % 28:02}" for own in who],
        "cover": rng.choice(["full", "part", "None"], size).tolist(),
        "features": people(rng, size),
    }


@pytest.mark.parametrize("is_released", [False, True])
def test_a_reference_stores_nothing_readable_of_what_it_leaves_out(is_released, tmp_path):
    reference = sg.Reference.load(RELEASED) if is_released else sg.Reference(visits(0))
    reference.calibrate([visits(seed) for seed in (1, 2, 3)]).save(tmp_path / "r")
    with zipfile.ZipFile(tmp_path / "r") as archive:
        unzipped = b"".join(map(archive.read, archive.namelist()))
    account = visits(0)["account_id"][0]
    secrets = b"person", b"example", b"2031-", b"%d" % account, np.float64(account).tobytes()
    for stored in (unzipped, pickle.dumps(reference)):
        assert not [secret for secret in secrets if secret in stored]
    batch = visits(4)
    assert sg.Reference.load(tmp_path / "r").compare(batch).to_dict() == (
        reference.compare(batch).to_dict()
    )


def test_a_reference_confirms_no_guess_of_a_value(rng):
    def taken_for_known(stranger):
        batch = beside_noise(rng, shop_id=[stranger] * 10)
        return "shop_id" not in reference.compare(batch).left_out

    reference = sg.Reference(beside_noise(rng, shop_id=np.arange(256) % 64))
    assert taken_for_known(7)
    assert np.mean([taken_for_known(stranger) for stranger in range(100, 120)]) > 0.1


@pytest.mark.parametrize("spelled", [int, "S{}".format])
def test_a_reference_compares_keys_that_batches_share(spelled, rng):
    def sales(shops):
        return beside_noise(rng, shop_id=[spelled(shop) for shop in shops])

    reference = pickle.loads(pickle.dumps(sg.Reference(sales(rng.integers(60, size=600)))))
    assert not reference.compare(sales(rng.integers(60, size=300))).shifted()
    report = reference.compare(sales([*rng.integers(60, size=200), *[17] * 100]))
    assert report.shifted()
    assert f"'{spelled(17)}'" in report.features[0].change
    strangers = reference.compare(sales(rng.integers(60, 120, size=300)))
    assert strangers.left_out == {"shop_id": "an identifier"}


def test_a_released_reference_reads_batches_as_it_read_its_own_rows():
    reference = sg.Reference.load(RELEASED)
    batch = visits(5)
    report = reference.compare(batch)
    assert not report.shifted()
    assert {own.name: own.kind for own in report.features}["features"] == "embedding"
    batch["cover"] = [own.replace("None", "unknown") for own in batch["cover"]]
    assert reference.compare(batch).shifted()
