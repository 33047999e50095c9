"""Whatever a command can do, Python can do, with the same result."""

import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

import shiftgauge as sg
from tests.support.cases import customers
from tests.support.logs import TRAINING, day
from tests.support.release import printed


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_verdict_is_what_the_command_prints(rng):
    customers(rng, 300).to_csv("a.csv", index=False)
    customers(rng, 300).assign(extra=1).to_csv("b.csv", index=False)
    report = sg.compare("a.csv", "b.csv")
    verdict = report.verdict(alpha=0.01, fail_on=["default", "added"])
    line = ["compare", "a.csv", "b.csv", "--alpha", "0.01", "--fail-on-shift", "--fail-on", "added"]
    assert verdict.shifted
    assert not report.shifted(alpha=0.01)
    assert printed(*line) == f"{verdict}\n"
    assert json.loads(printed(*line, "--json")) == json.loads(verdict.to_json())
    assert b"shiftgauge._" not in pickle.dumps(verdict)
    assert str(pickle.loads(pickle.dumps(verdict))) == str(verdict)


def test_a_limit_on_the_drop(rng):
    def logged(share_wrong):
        score = rng.random(600)
        return {"score": score, "label": (score > 0.5) ^ (rng.random(600) < share_wrong)}

    reference = sg.Reference(logged(0.1), prediction="score", label="label")
    same, worse = (reference.compare(logged(share)) for share in (0.1, 0.4))
    assert reference.metric == "accuracy"
    assert not same.shifted(max_drop=0.05, fail_on=[])
    assert not worse.shifted(fail_on=[])
    assert worse.shifted(max_drop=0.05, fail_on=[])
    assert reference.monitor([logged(0.4)], max_drop=0.05, fail_on=[]).shifted()
    for limit, message in ((-1, "at least 0"), (5, "max_drop=0.05")):
        with pytest.raises(ValueError, match=message):
            same.shifted(max_drop=limit)


def test_a_split(rng):
    table = pd.DataFrame({"site": rng.choice(list("abc"), 600), "load": rng.normal(size=600)})
    table.loc[table.site == "b", "load"] += 1
    reports = sg.compare_split(table, "site")
    assert list(reports) == [(None, "a"), (None, "b"), (None, "c")]
    sides = (table.load[table.site != "b"].to_frame(), table.load[table.site == "b"].to_frame())
    assert reports[None, "b"].mmd2 == sg.compare(*sides).mmd2
    assert list(sg.compare_split(table[table.site != "c"], "site")) == [("a", "b")]
    with pytest.raises(ValueError, match="2 to 100 different values"):
        sg.compare_split(table, "load")


def test_python_and_the_command_share_a_history():
    TRAINING.to_csv("train.csv", index=False)
    day(0, a=1).to_csv("first.csv", index=False)
    printed(
        *["monitor", "train.csv", "first.csv", "--time", "ts", "--every", "1d", "--history", "h"]
    )
    reference, options = sg.Reference("train.csv"), {"time": "ts", "every": "1d", "history": "h"}
    timeline = reference.monitor(day(1), **options)
    assert timeline.alarms == (True, False)
    assert [report is None for report in timeline.reports] == [True, False]
    assert not timeline.shifted()
    assert b"shiftgauge._" not in pickle.dumps(timeline)
    assert pickle.loads(pickle.dumps(timeline)).to_json() == timeline.to_json()
    assert sg.forget("h", "2024-03-04") == ["2024-03-04"]
    assert reference.monitor(day(2), **options).alarms == (False, False)


def test_tables_in_memory_go_by_their_keys_in_a_history():
    reference = sg.Reference(TRAINING)
    for key, table in (("monday", day(0, a=1)), ("tuesday", day(1)), ("monday", day(2))):
        timeline = reference.monitor({key: table}, history=Path("h"))
    assert list(map(str, timeline.periods)) == ["monday", "tuesday", "monday, part 2"]
    assert timeline.alarms == (True, False, False)


def test_another_servers_frame_on_the_same_clock_leaves_the_alarm(rng):
    reference, options = sg.Reference(TRAINING), {"time": "ts", "every": "1d", "history": "h"}
    reference.monitor(day(0, a=1), **options)
    other = day(0).assign(a=lambda t: rng.random(len(t)), b=lambda t: rng.permutation(t["b"]))
    assert reference.monitor(other, **options).alarms == (True, False)


def test_a_headline_does_not_deny_a_fault_that_the_limits_allow(rng):
    x, y = rng.normal(1, 0.1, (2, 300))
    y[0] = 1e12
    verdict = sg.compare(x, y).verdict(min_shift=0.1)
    assert (verdict.shifted, verdict.headline) == (False, "A fault that these limits allow")


def test_a_file_with_its_options_serves_wherever_a_table_does():
    Path("a.csv").write_text("größe\n" + "1,250\n2,750\n" * 30, "cp1252")
    with pytest.raises(sg.TableError, match="encoding") as caught:
        sg.compare("a.csv", "a.csv")
    assert "--encoding" in caught.value.for_command()
    file = sg.TableFile("a.csv", encoding="cp1252", delimiter=";", decimal=",")
    same = {"größe": [1.25, 2.75] * 30}
    assert file.has_column("Größe")
    assert sg.read_table(file).to_pydict() == same
    assert sg.compare(file, same).pvalue == sg.feature_tests(file, same).pvalues[0] == 1
    assert sg.h_divergence(file, same).value == 0
    samples = sg.read_samples(file, file)
    assert sg.mmd2(samples.x, samples.y) == pytest.approx(sg.mmd2(*[same["größe"]] * 2))
