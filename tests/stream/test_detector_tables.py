"""The online detector on tables, records and references."""

import copy
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.signal import lfilter

import shiftgauge as sg
from shiftgauge._stream.detector import table_encoder
from tests.support import SAVED
from tests.support.watching import mean_run_length, stored


def orders(size, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"order-{seed}-{row:06}" for row in range(size)],
            "price": rng.lognormal(3, 1, size).round(2),
            "items": rng.poisson(2, size),
            "weight": np.where(rng.random(size) < 0.05, np.nan, rng.normal(5, 1, size)),
            "paid": rng.choice(["cash", "card", "gift"], size, p=[0.3, 0.65, 0.05]),
            "member": rng.random(size) < 0.4,
        }
    )


@pytest.fixture(scope="module")
def fitted():
    return sg.Detector(orders(3000), false_alarm_every=2000)


@pytest.fixture
def detector(fitted):
    return copy.deepcopy(fitted)


def in_csv(table):
    table.to_csv("rows.csv", index=False)
    return ["rows.csv"]


FORMS = {
    "one-row frames": lambda table: [table[row : row + 1] for row in range(len(table))],
    "dicts": lambda table: table.to_dict("records"),
    "list of dicts": lambda table: [table.to_dict("records")],
    "generator of dicts": lambda table: [iter(table.to_dict("records"))],
    "dict of lists": lambda table: [table.to_dict("list")],
    "series": lambda table: [row for _, row in table.iterrows()],
    "named tuples": lambda table: list(table.itertuples()),
    "lists": lambda table: table.to_numpy().tolist(),
    "list of lists": lambda table: [table.to_numpy().tolist()],
    "dicts of text": lambda table: table.map(str).to_dict("records"),
    "arrow": lambda table: [pa.Table.from_pandas(table)],
    "file": in_csv,
    "other order and case": lambda table: [table.iloc[:, ::-1].rename(columns=str.upper)],
    "other spelling": lambda table: [table.assign(paid=table.paid.str.upper())],
    "more and fewer unwatched": lambda table: [table.drop(columns="id").assign(note="hello")],
    "empty batches too": lambda table: [table[:0], [], table, table[:0].to_dict("list")],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_rows_leaves_the_same_state(detector, form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, twin = orders(30, seed=1), copy.deepcopy(detector)
    rows.loc[3, "weight"], rows.loc[7, "paid"], rows.loc[9, "price"] = np.nan, "cheque", 1e6
    assert twin.update(rows) is None
    for batch in FORMS[form](rows):
        detector.update(batch)
    assert stored(detector) == stored(twin)


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("price", lambda table: table.price * 100),
        ("price", lambda table: -1),
        ("price", lambda table: None),
        ("items", lambda table: 0),
        ("weight", lambda table: table.weight.where(table.index % 2 == 0)),
        ("paid", lambda table: table.paid.replace("cash", "crypto")),
        ("paid", lambda table: "gift"),
        ("member", lambda table: True),
    ],
)
def test_a_broken_column_is_named_soon(detector, column, values):
    assert detector.update(orders(50, seed=2)) is None
    alarm = detector.update(orders(100, seed=3).assign(**{column: values}))
    assert alarm.columns[0] == column
    assert 40 <= alarm.onset <= alarm.position < 110


def test_the_run_length_is_as_stated(rng):
    pool = orders(50_000, seed=4).drop(columns="id")

    def draw(size):
        return pool.take(rng.integers(len(pool), size=size))

    detectors = (sg.Detector(draw(3000), false_alarm_every=200, rng=seed) for seed in range(5))
    assert 0.8 < np.mean([mean_run_length(own, draw, 30) for own in detectors]) / 200 < 1.5


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda row: row | {"price": "cheap"}, "'price' must hold numbers"),
        (lambda row: row | {"price": [1, 2]}, "'price' must hold numbers"),
        (lambda row: {"price": 3.0}, "lack the reference's 'items'"),
    ],
)
def test_a_bad_row_changes_nothing(detector, spoil, message):
    records, before = orders(40, seed=5).to_dict("records"), stored(detector)
    bad = spoil(records[0])
    for rows in (bad, [*records, bad], pd.DataFrame([bad] * 3)):
        with pytest.raises(ValueError, match=message):
            detector.update(rows)
    assert stored(detector) == before


def test_one_bad_cell_in_a_long_frame_is_refused(detector):
    rows = orders(500, seed=5).astype({"price": object})
    rows.loc[400, "price"] = "cheap"
    with pytest.raises(ValueError, match="cheap"):
        detector.update(rows)
    assert "0 seen" in repr(detector)


def test_it_says_what_it_leaves_out(detector):
    assert "5 columns" in repr(detector)
    assert "left out: 'id'" in repr(detector)
    with pytest.raises(ValueError, match="no column that can be compared"):
        sg.Detector(orders(100)[["id"]])


def test_a_reference_brings_its_options():
    table = orders(1000)
    reference = sg.Reference(table, ignore=["price"], categorical=["items"])
    detector = sg.Detector(reference, false_alarm_every=1000)
    assert "4 columns" in repr(detector)
    assert detector.update(orders(10, seed=6).assign(price="anything")) is None
    assert detector.update(orders(60, seed=7).assign(items=2.5)).columns == ("items",)

    in_order = table.sort_values("price")
    assert sg.Detector(in_order, false_alarm_every=10).run_length is None
    assert sg.Detector(sg.Reference(in_order, run_length=20), false_alarm_every=10).run_length == 20


def test_a_table_in_time_order_keeps_the_run_length(rng):
    def draw(size):
        load, mood = lfilter([1], [1, -0.8], rng.normal(size=(2, size + 50)))[:, 50:]
        return {"load": np.exp(load), "mood": np.where(mood > 1, "busy", "calm")}

    detectors = [sg.Detector(draw(2000), false_alarm_every=500) for _ in range(8)]
    assert all(own.run_length >= 40 for own in detectors)
    assert 0.7 < np.mean([mean_run_length(own, draw, 15, step=4000) for own in detectors]) / 500 < 2


def people(size, seed):
    rng = np.random.default_rng(seed)
    return [
        {
            "inputs": {"age": rng.normal(40, 10), "home": {"rooms": int(rng.integers(1, 6))}},
            "features": [rng.normal(40, 10), rng.normal(5e4, 1e4), rng.normal(38, 4)],
            "discount": str(rng.choice(["None", "low", "high"], p=[0.4, 0.3, 0.3])),
        }
        for _ in range(size)
    ]


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("inputs.age", lambda row: row | {"inputs": row["inputs"] | {"age": 75.0}}),
        ("inputs.home.rooms", lambda row: row | {"inputs": row["inputs"] | {"home": None}}),
        ("features[0]", lambda row: row | {"features": np.add(row["features"], [30, 0, 0])}),
        ("discount", lambda row: row | {"discount": "None"}),
        ("discount", lambda row: row | {"discount": row["discount"].replace("None", "unknown")}),
        ("discount", lambda row: row | {"discount": row["discount"].replace("None", "")}),
    ],
)
def test_columns_are_those_of_compare(column, change):
    source, changed = people(600, seed=0), list(map(change, people(80, seed=1)))
    detector = sg.Detector(source, false_alarm_every=1000)
    one_by_one = copy.deepcopy(detector)
    alarms = [alarm for row in changed if (alarm := one_by_one.update(row))]
    for rows in (changed, pd.DataFrame(changed), pd.DataFrame(changed).to_dict("list")):
        assert [copy.deepcopy(detector).update(rows)] == alarms
    assert alarms[0].columns[0] == column == sg.compare(source, changed).findings[0].column


@pytest.mark.parametrize("key", ["inputs", "features"])
def test_a_record_may_hold_nothing_but_a_record_or_a_list(key):
    rows = [{key: row[key]} for row in people(300, seed=2)]
    detectors = [sg.Detector(rows[:280], false_alarm_every=1000) for _ in range(3)]
    detectors[0].update(pa.Table.from_pylist(rows[280:]))
    detectors[1].update({key: [row[key] for row in rows[280:]]})
    for row in rows[280:]:
        detectors[2].update(row)
    assert "20 seen, watching" in repr(detectors[0])
    assert len(set(map(stored, detectors))) == 1


def test_a_reference_with_context_gets_a_warning():
    with pytest.warns(UserWarning, match="mix of 'paid'"):
        sg.Detector(sg.Reference(orders(300), given="paid"), false_alarm_every=10)


def test_a_saved_reference_gives_the_same_detector(tmp_path):
    table = orders(500)
    sg.Reference(table).save(tmp_path / "r")
    sources = (table, sg.Reference(table), sg.Reference.load(tmp_path / "r"))
    assert len({stored(sg.Detector(own, false_alarm_every=10)) for own in sources}) == 1


def test_embeddings_and_empty_columns_are_watched(rng):
    def rows(size, moved=0.0, note=None):
        return [{"vector": own, "note": note} for own in rng.normal(moved, 1, (size, 8)).tolist()]

    detector = sg.Detector(rows(1000), false_alarm_every=1000)
    assert detector.update(rows(20)) is None
    assert detector.update(rows(60, moved=1)).columns == ("vector",)
    detector.reset()
    assert detector.update(rows(60, note="new")).columns == ("note",)
    with pytest.raises(ValueError, match="lists of 8 numbers"):
        detector.update({"vector": [1.0, 2.0], "note": None})


def test_labels_that_are_always_new_fill_no_memory(detector, monkeypatch):
    monkeypatch.setattr(table_encoder, "_MOST_REMEMBERED", 20)
    row = orders(1).to_dict("records")[0]
    for number in range(50):
        detector.update(row | {"paid": f"voucher {number}"})
    assert len(detector._state.encoder._remembered) <= 20


def test_it_goes_on_from_a_file_or_a_pickle(detector, tmp_path):
    detector.update(orders(40, seed=8))
    detector.save(tmp_path / "d")
    twins = [sg.Detector.load(tmp_path / "d"), pickle.loads(pickle.dumps(detector))]
    changed = orders(200, seed=9).assign(paid=lambda table: table.paid.replace("gift", "new"))
    alarm = detector.update(changed)
    assert alarm.columns == ("paid",)
    assert [twin.update(changed) for twin in twins] == [alarm, alarm]
    assert repr(pickle.loads(pickle.dumps(detector))) == repr(detector)


def visits(first, last):
    """Return the rows that detector-1.zip was made from. They need no random generator."""
    return [
        {
            "wait": None if row**3 % 41 < 3 else row**2 * 31 % 1009 / 10,
            "door": ["north", "south", "west"][row**3 % 101 % 3],
            "face": [row**2 % 53 / 53, row**3 % 59 / 59],
            "note": None,
        }
        for row in range(first, last)
    ]


def test_a_file_of_format_1_goes_on_as_it_did():
    # It has a reference of rows 0 to 400, and had then seen 30 more.
    detector = sg.Detector.load(SAVED / "detector-1.zip")
    assert "4 columns with a false alarm every 200 rows: 30 seen, watching" in repr(detector)
    assert detector.update(visits(430, 440)) is None
    alarm = detector.update([row | {"door": "west"} for row in visits(440, 500)])
    assert alarm.to_dict() == {"position": 48, "onset": 40, "columns": ["door"]}


def payments(seed, size, **odd):
    """Return rows in which each keyword's column holds a value in some share of the rows."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"how": rng.choice(["card", "cash"], size, p=[0.8, 0.2]), "sum": rng.normal(size=size)}
    )
    for name, (value, share) in odd.items():
        table.loc[rng.random(size) < share, name] = value
    return table


def accepting(column, kind, **limits):
    policy = {"accept": [{"column": column, "kind": kind} | limits]}
    return sg.Detector(payments(0, 3000), false_alarm_every=10**6, policy=policy)


@pytest.mark.parametrize(
    ("column", "value", "kind", "limits"),
    [
        ("how", "wallet", "new-value", {}),
        ("how", "wallet", "new-value", {"values": ["wallet"], "up_to": 0.25}),
        ("how", None, "missing", {}),
        ("sum", np.nan, "missing", {"until": "2999-01-01"}),
        ("sum", -999, "range", {"values": [-999]}),
    ],
)
def test_accepted_values_raise_no_alarm_and_hide_no_other_change(column, value, kind, limits):
    stream = payments(1, 3000, **{column: (value, 0.2)})
    assert sg.Detector(payments(0, 3000)).update(stream)
    detector = accepting(column, kind, **limits)
    assert detector.update(stream) is None
    other = {"how": {"sum": 3.0}, "sum": {"how": "cash"}}[column]
    assert detector.update(stream.assign(**other)).columns[0] in other


@pytest.mark.parametrize("limits", [{"up_to": 0.03}, {"values": ["gift"]}, {"until": "2020-01-01"}])
def test_values_past_a_policys_limits_raise_the_same_alarm_however_they_come(limits, tmp_path):
    stream = payments(1, 1500, how=("wallet", 0.2))
    whole = accepting("how", "new-value", **limits).update(stream)
    assert whole.columns == ("how",)
    detector = accepting("how", "new-value", **limits)
    for place, row in enumerate(stream.to_dict("records")):
        if place % 50 == 0:
            detector.save(tmp_path / "detector")
            detector = sg.Detector.load(tmp_path / "detector")
        if alarm := detector.update(row):
            break
    assert alarm == whole


@pytest.mark.parametrize("known", [["a b", "Cash", "7", "007x", "none"], ["yes", "no"]])
@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("exact", [False, True])
def test_a_label_in_a_dict_is_read_as_in_a_table(known, declared, exact):
    column = pd.Series(known * 40, dtype="category" if declared else object)
    reference = sg.Reference(pd.DataFrame({"c": column}), exact_labels=exact)
    encoder = sg.Detector(reference)._state.encoder
    cells = [
        "A  B",
        " cash.",
        "CASH",
        "7.0",
        "07",
        7,
        1,
        "None",
        " NA",
        "",
        "\t",
        "\uff2e\uff21",
        "Y",
        "é",
    ]
    for cell in cells:
        assert encoder.encoded({"c": cell}).tolist() == encoder.encoded({"c": [cell]}).tolist(), (
            cell
        )


@pytest.mark.parametrize("share", [0.3, 0.6])
def test_accepting_missing_cells_keeps_those_that_the_reference_had(share):
    policy = {"accept": [{"column": "how", "kind": "missing"}]}
    reference = payments(0, 3000, how=(None, 0.3))
    detector = sg.Detector(reference, false_alarm_every=10**6, policy=policy)
    assert detector.update(payments(1, 5000, how=(None, share))) is None
