"""A policy accepts what it names and no more, and its rules hold for every cell."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftgauge as sg
from shiftgauge._cli.main import main


def flights(seed, size=2000):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"f{seed}-{row}" for row in range(size)],
            "dest": rng.choice(["ATL", "BOS", "ORD", "SFO"], size),
            "delay": rng.normal(10, 5, size).round(1),
            "age": rng.integers(18, 80, size),
        }
    )


def seasonal(share, seed=1, value="ANC"):
    """Return flights of which some go to a new place, and are also later than the rest."""
    table = flights(seed)
    is_new = np.arange(len(table)) % round(1 / share) == 0
    table.loc[is_new, ["dest", "delay"]] = value, 22.0
    table.loc[is_new, "delay"] -= np.arange(is_new.sum()) % 50 / 10
    return table


SOURCE = flights(0, 4000)


def accept(**clause):
    return {"accept": [{"column": "dest", "kind": "new-value"} | clause]}


def failing(table, policy, **limits):
    findings = sg.compare(SOURCE, table).verdict(policy=policy, **limits).findings
    return [(each.kind, each.column) for each in findings if each.fails]


def test_an_accepted_change_is_shown_and_so_is_the_drift_that_it_causes():
    report = sg.compare(SOURCE, seasonal(0.1))
    assert {"dest", "delay"} <= {each.column for each in report.findings if each.fails}
    verdict = report.verdict(policy=accept(up_to=0.12, why="summer routes"))
    assert not verdict.shifted
    assert verdict.headline == "A change that the policy accepts"
    assert "'ANC' (10%) (accepted: summer routes)" in str(verdict)
    first = json.loads(verdict.to_json())["findings"][0]
    assert (first["accepted"], first["fails"]) == ("summer routes", False)
    assert first["figures"] == {"source_share": 0, "target_share": 0.1, "n_values": 1}


@pytest.mark.parametrize(
    ("clause", "limit"),
    [
        ({"up_to": 0.03}, "the policy accepts up to 3% of the rows"),
        ({"until": "2020-01-01"}, "the policy accepted that until 2020-01-01"),
        ({"values": ["JAC"]}, "the policy does not list all these values"),
    ],
)
def test_a_change_past_the_limits_fails_and_says_so(clause, limit):
    first = sg.compare(SOURCE, seasonal(0.1)).verdict(policy=accept(**clause)).findings[0]
    assert (first.kind, first.fails) == ("new-value", True)
    assert first.text.endswith(limit)


def test_the_values_of_several_clauses_add_up():
    table = pd.concat([seasonal(0.04), seasonal(0.04, 2, "JAC")])
    one, other = (accept(values=[own], up_to=0.03)["accept"] for own in ("ANC", "JAC"))
    assert failing(table, {"accept": one})
    assert not failing(table, {"accept": one + other})


@pytest.mark.parametrize("share", [0.02, 0.15, 0.6, 1])
@pytest.mark.parametrize("is_calibrated", [False, True])
def test_it_excuses_no_other_change(share, is_calibrated):
    reference = sg.Reference(SOURCE)
    if is_calibrated:
        reference.calibrate([flights(seed) for seed in range(10, 29)])
    table = flights(1)
    table.loc[: share * len(table), "dest"] = "ANC"
    table = table.sample(frac=1, random_state=0)

    def named(batch):
        findings = reference.compare(batch).verdict(policy=accept()).findings
        return {each.column for each in findings if each.fails}

    assert named(table) == set()
    assert "delay" in named(table.assign(delay=table["delay"] + 2))
    assert "age" in named(table.assign(age=table["age"].mask(table["dest"] == "ANC")))


def test_an_accepted_column_does_not_fail_by_way_of_the_whole_rows():
    table = flights(1).assign(delay=lambda own: own["delay"] + 1)
    policy = {"accept": [{"column": "Delay", "kind": ["column", "range"], "up_to": 0.2}]}
    assert ("shift", None) in failing(table, None)
    assert not failing(table, policy)
    assert failing(table.assign(delay=table["delay"] + 5), policy)


def test_an_absent_column_can_be_accepted():
    policy = {"accept": [{"column": "age", "kind": "absent"}]}
    assert not failing(flights(1).drop(columns="age"), policy)


def with_cell(column, value):
    table = flights(1)
    return table.assign(**{column: [*table[column][:7], value, *table[column][8:]]})


RULES = [
    ({"column": "age", "min": 18}, 17, "age must be at least 18, but 1 row breaks that: 17 at"),
    ({"column": "age", "max": 79}, np.inf, "age must be at most 79"),
    ({"column": "age", "min": 18}, "old", "age must be a number, but 1 row breaks that: 'old'"),
    ({"column": "age", "missing": 0}, None, "age must never be missing"),
    ({"column": "age", "values": list(range(18, 80))}, 18.5, "one of the listed values"),
    ({"column": "dest", "values": ["ATL", "BOS", "ORD", "SFO"]}, "atl", "'atl' at"),
    ({"column": "id", "unique": True}, "f1-3", "id must be unique, but 1 row breaks that: "),
]


@pytest.mark.parametrize(("rule", "value", "text"), RULES)
@pytest.mark.parametrize("as_file", [False, True])
def test_one_cell_breaks_a_rule_under_any_limits(rule, value, text, as_file, tmp_path):
    reference, policy = sg.Reference(SOURCE), {"require": [rule]}
    sound, broken = flights(1), with_cell(rule["column"], value)
    if as_file:
        sound.to_csv(sound := tmp_path / "sound.csv", index=False)
        broken.to_csv(broken := tmp_path / "broken.csv", index=False)
    assert not reference.compare(sound).shifted(policy=policy)
    verdict = reference.compare(broken).verdict(policy=policy, fail_on=[], min_shift=1)
    (finding,) = (each for each in verdict.findings if each.fails)
    assert (finding.kind, finding.column, finding.figures["rows"]) == ("rule", rule["column"], 1)
    assert text in finding.text
    assert finding.text.endswith("line 9" if as_file else "row 7")
    assert "f1-3" not in finding.text


def test_a_rule_holds_for_ignored_and_absent_columns_and_narrow_floats():
    policy = {"require": [{"column": "age", "min": 18}]}
    assert sg.compare(SOURCE, with_cell("age", 3), ignore="age").shifted(policy=policy)
    assert sg.compare(SOURCE, flights(1).drop(columns="age"), ignore="age").shifted(policy=policy)
    table = {"x": np.float32([0.1, 0.05] * 20)}
    policy = {"require": [{"column": "x", "max": 0.1, "values": [0.05, 0.1]}]}
    assert not sg.compare(table, table).shifted(policy=policy)


def test_a_pickled_report_says_that_it_cannot_check_a_rule():
    report = pickle.loads(pickle.dumps(sg.compare(SOURCE, with_cell("age", 3))))
    with pytest.raises(ValueError, match="need the batch's rows"):
        report.shifted(policy={"require": [{"column": "age", "min": 18}]})


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"accepts": []}, "did you mean 'accept'"),
        (accept(upto=0.1), r"\[\[accept\]\] number 1, 'upto' is no key; did you mean 'up_to'"),
        (accept(column="dets"), "did you mean 'dest'"),
        (accept(kind="new_value"), "new-value"),
        (accept(kind="rule"), "kind must be"),
        (accept(kind="absent", up_to=0.1), "up_to is for"),
        (accept(up_to=3), "such as 0.03 for 3%"),
        (accept(values="ANC"), "must be a list"),
        (accept(until="June"), "must be a date"),
        ({"accept": {"column": "dest"}}, r"under a line \[\[accept\]\]"),
        ({"accept": [{"kind": "new-value"}]}, "needs a column"),
        ({"require": [{"column": "age"}]}, "one of min"),
        ({"require": [{"column": "agee", "min": 1}]}, "did you mean 'age'"),
        ({"require": [{"column": "age", "min": "18"}]}, "must be a real number"),
        ({"require": [{"column": "age", "unique": "yes"}]}, "true or false"),
    ],
)
def test_a_slip_is_an_error(policy, message):
    with pytest.raises(ValueError, match=message):
        sg.compare(SOURCE[:50], SOURCE[50:100]).shifted(policy=policy)
    with pytest.raises(ValueError, match=message):
        sg.Reference(SOURCE[:50]).monitor([SOURCE[50:100]], policy=policy)


def test_a_timeline_reads_the_policy_as_of_each_day_and_checks_tiny_periods():
    days = [seasonal(0.05), seasonal(0.05, 2), with_cell("age", 3)[7:8]]
    log = pd.concat(own.assign(day=f"2020-06-0{1 + i}") for i, own in enumerate(days))
    policy = accept(until="2020-06-01") | {"require": [{"column": "age", "min": 18}]}
    timeline = sg.Reference(SOURCE).monitor(log, time="day", every="1d", policy=policy)
    assert timeline.alarms == (False, True, True)
    assert timeline.to_frame()["verdict"][2].as_py() == "A rule is broken"
    assert "Accepted by the policy: dest (new-value) in 1 period" in str(timeline)


def test_the_command_reads_a_file_as_an_editor_saves_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    SOURCE.to_csv("a.csv", index=False)
    seasonal(0.05).to_csv("b.csv", index=False)
    text = '[[accept]]\r\ncolumn = "dest"\r\nkind = "new-value"\r\nuntil = 2999-01-01\r\n'
    gate = ["compare", "a.csv", "b.csv", "--fail-on-shift", "--policy", "p.toml"]
    for encoding, status in [("utf-8", 0), ("utf-8-sig", 0), ("utf-16", 2)]:
        Path("p.toml").write_bytes(text.encode(encoding))
        assert main(gate) == status
    Path("p.toml").write_text("[[accept]\n")
    assert main(gate) == 2
    errors = capsys.readouterr().err
    assert "p.toml is not in UTF-8" in errors
    assert "line 1" in errors


def test_drift_that_keeps_its_size_is_no_consequence():
    table = seasonal(0.15).assign(age=lambda own: own["age"] + np.arange(len(own)) % 2)
    table["delay"] = flights(1)["delay"]
    # Somewhere on this way the whole batch shows the shift, and the rest of it is too few to.
    for step in np.arange(0.3, 0.7, 0.02):
        report = sg.compare(SOURCE, table.assign(delay=table["delay"] + step), ignore="age")
        found = [each for each in report.verdict(policy=accept()).findings if each.kind == "column"]
        assert not any(each.accepted for each in found if each.column == "delay")


def test_drift_past_its_own_clause_is_not_excused_by_another():
    policy = accept()["accept"] + [{"column": "delay", "kind": "column", "up_to": 0.01}]
    assert ("column", "delay") in failing(seasonal(0.15), {"accept": policy})


def test_a_share_of_missing_cells_does_not_cover_a_segment_that_lost_them_all():
    table = flights(1).assign(age=lambda own: own["age"].mask(own["dest"] == "BOS"))
    policy = {"accept": [{"column": "age", "kind": "missing", "up_to": 0.4}]}
    assert sg.Reference(SOURCE, by="dest").compare(table).shifted(policy=policy)
    scattered = flights(1).assign(age=lambda own: own["age"].mask(own.index % 4 == 0))
    assert not sg.Reference(SOURCE, by="dest").compare(scattered).shifted(policy=policy)


@pytest.mark.parametrize("every", ["1d", 1000])
def test_a_rule_holds_for_a_row_with_no_time(every):
    log = with_cell("age", 3).assign(day=lambda own: np.where(own.index == 7, None, "2020-06-01"))
    policy = {"require": [{"column": "age", "min": 18}]}
    timeline = sg.Reference(SOURCE).monitor(log, time="day", every=every, policy=policy)
    assert timeline.episodes[0].findings[0].kind == "rule"


def test_a_key_is_not_unique_for_being_written_another_way():
    table = {"key": ["17", "a", "17.0", "b"], "x": [1, 2, 3, 4]}
    assert sg.compare(table, table).shifted(policy={"require": [{"column": "key", "unique": True}]})


def test_a_stand_in_is_printed_whole():
    table = flights(1).assign(age=lambda own: own["age"].mask(own.index % 5 == 0, -99999))
    assert "-99999" in str(sg.compare(SOURCE, table).findings[0]).replace(",", "")
