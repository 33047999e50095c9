"""A timeline judges each period as `compare` would, and tells a lasting shift once."""

import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftgauge as sg
from shiftgauge._cli.main import main
from shiftgauge._drift.timeline import episodes
from shiftgauge._report.periods import Entry
from tests.support import logged, public_data
from tests.support.logs import TRAINING, day

REFERENCE = sg.Reference(TRAINING)
# Column a moves on day 1 and b on day 4. Day 2 is empty, and day 6 has 3 rows.
LOG = pd.concat(
    [day(0), day(1, a=1), day(3, a=1), day(4, a=1, b=1), day(5, a=1, b=1), day(6, 3), day(7)]
)


@pytest.fixture(scope="module")
def timeline():
    return REFERENCE.monitor(LOG.sample(frac=1, random_state=0), time="ts", every="1d")


def test_a_new_cause_starts_another_episode(timeline):
    assert timeline.alarms == (False, True, False, True, True, True, False, False)
    told = [(e.start, e.end, {f.column for f in e.findings}) for e in timeline.episodes]
    assert told == [(1, 5, {"a"}), (4, 5, {"b"})]
    assert "2024-03-05 to 2024-03-09 (5 periods): a (" in str(timeline)


def test_each_report_is_that_of_compare(timeline):
    alone, report = REFERENCE.compare(day(4, a=1, b=1)), timeline.reports[4]
    assert (report.mmd2, report.pvalue, report.features) == (
        alone.mmd2,
        alone.pvalue,
        alone.features,
    )


def test_an_unjudged_period_never_reads_as_no_shift(timeline):
    assert [place for place, report in enumerate(timeline.reports) if report is None] == [2, 6]
    frame = timeline.to_frame().to_pydict()
    assert frame["alarm"] == [False, True, None, True, True, True, None, False]
    assert frame["verdict"][2] == "Not judged: no rows"
    assert frame["episodes"][3:6] == [[0], [0, 1], [0, 1]]
    assert "2 more not judged" in repr(timeline)
    assert "2024-03-06, 2024-03-10" in timeline.notes[-1]
    assert "No period could be judged" in str(REFERENCE.monitor([day(0, 1), day(1)[:0]]))


def test_a_tiny_period_still_shows_a_fault():
    found = REFERENCE.monitor([day(0, 4).drop(columns="b")])
    assert [(f.kind, f.column) for f in found.episodes[0].findings] == [("absent", "b")]


def test_a_period_with_no_column_to_compare_is_not_cleared():
    assert REFERENCE.monitor([{"other": range(20)}], fail_on="column").reports == (None,)


@pytest.mark.parametrize("option", [{"run_length": 40}, {"group_by": "site"}])
def test_one_run_or_group_is_too_few(option):
    reference = sg.Reference(day(-9, 2000).assign(site=np.arange(2000) % 50), **option)
    assert reference.monitor([day(0).assign(site=0)]).reports == (None,)


def test_it_pickles_and_turns_into_json(timeline):
    stored = pickle.dumps(timeline)
    assert b"shiftgauge._" not in stored
    assert str(pickle.loads(stored)) == str(timeline)
    assert json.loads(json.dumps(timeline.to_dict()))["periods"][1]["start"].startswith(
        "2024-03-05"
    )


def test_batches_may_be_given_whole_or_cut_by_rows():
    calm, moved = day(0), day(1, a=1)
    by_key = REFERENCE.monitor({"monday": calm, "tuesday": moved})
    assert [str(period) for period in by_key.periods] == ["monday", "tuesday"]
    by_rows = REFERENCE.monitor(pd.concat([calm, moved]), every=60)
    assert by_rows.alarms == by_key.alarms == REFERENCE.monitor(iter([calm, moved])).alarms
    assert by_rows.alarms == (False, True)
    assert REFERENCE.monitor([moved], min_shift=9).alarms == (False,)
    with pytest.raises(ValueError, match="at least one batch"):
        REFERENCE.monitor([])


def test_times_that_look_like_a_feature_are_not_compared():
    def in_digits(table):
        return table.assign(ts=table["ts"].dt.strftime("%Y%m%d").astype(int))

    reference, log = sg.Reference(in_digits(TRAINING), categorical="ts"), in_digits(day(0))
    assert reference.compare(log).shifted()
    assert reference.monitor(log, time="ts", every="1d").alarms == (False,)
    with pytest.raises(ValueError, match=r"ignore=\['ts'\]"):
        reference.calibrate([log]).monitor(log, time="ts", every="1d")


def test_a_log_calibrates_as_its_periods_do():
    days = [day(number, a=0.1 * number) for number in range(3)]
    log = pd.concat([*days, day(3, 20)])
    by_log = sg.Reference(TRAINING).calibrate(log, time="ts", every="1d")
    by_list = sg.Reference(TRAINING).calibrate(days)
    assert by_log.compare(day(5)).calibration == by_list.compare(day(5)).calibration


@pytest.fixture(scope="module")
def weekdays():
    """Return a reference whose ordinary days have 100 rows, and whose weekends have none."""
    past = [day(number, 100) for number in range(-7, 2) if number % 7 < 5]
    return sg.Reference(TRAINING).calibrate(pd.concat(past), time="ts", every="1d")


def volumes(reference, days, **options):
    log, options = pd.concat(days), {"every": "1d", "fail_on": "volume"} | options
    return reference.monitor(log, time="ts", **options)


def test_closed_periods_fail_on_their_volume(weekdays):
    found = volumes(weekdays, [day(0, 100), day(1, 12), day(2, 3), day(3, 300), day(4, 12)])
    assert found.alarms == (False, True, True, True, False)
    assert found.reports[1].shifted(fail_on="volume")
    assert "the number of rows (volume)" in str(found)
    assert "there are 12 rows, where ordinary batches have 100" in str(found)


def test_an_empty_day_fails_unless_ordinary_days_were_empty(weekdays):
    days = [day(0, 100), day(3, 100)]
    assert not any(volumes(weekdays, days).alarms)
    daily = sg.Reference(TRAINING).calibrate([day(number, 100) for number in range(3)])
    found = pickle.loads(pickle.dumps(volumes(daily, days)))
    assert found.to_frame()["alarm"].to_pylist() == [False, True, True, False]
    assert not any(volumes(daily, days, fail_on="missing").alarms)
    assert daily.monitor([day(0, 100)[:0], day(1, 12)], fail_on="volume").alarms == (True, True)


def test_a_first_period_is_judged_only_if_the_log_covers_it(weekdays):
    assert volumes(weekdays, [day(0, 100)[-12:], day(1, 100)]).alarms == (False, False)
    assert volumes(weekdays, [day(0, 12), day(1, 100)]).alarms == (True, False)


@pytest.mark.parametrize("every", [20, "6h"])
def test_periods_of_another_length_have_no_volume(weekdays, every):
    assert not any(volumes(weekdays, [day(0, 100)], every=every).alarms)


def test_periods_that_are_cut_by_rows_set_no_volume():
    reference = sg.Reference(TRAINING).calibrate(day(0, 300), every=100)
    assert not reference.compare(day(1, 12)).shifted(fail_on="volume")


def test_rows_without_a_group_are_a_finding_and_the_others_are_compared():
    reference = sg.Reference(TRAINING.assign(site=np.arange(150) % 30), group_by="site")
    sites = [*(np.arange(59) % 30), None]
    found = reference.monitor([day(0).assign(site=sites), day(1).assign(site=np.arange(60) % 30)])
    assert found.alarms == (True, False)
    assert [(f.kind, f.column) for f in found.episodes[0].findings] == [("missing", "site")]
    assert found.reports[0].n_target == 59


def test_bad_cells_in_one_period_do_not_end_the_timeline():
    mixed = day(1).astype({"a": str})
    mixed.loc[:9, "a"] = "1,5"
    unnamed = np.ones((60, 2))
    found = REFERENCE.monitor([day(0), mixed, unnamed, day(3)])
    assert found.alarms == (False, True, True, False)
    assert "matched by position" in str(found)
    with pytest.raises(ValueError, match="matched by position"):
        REFERENCE.monitor([unnamed])


def test_each_category_is_a_cause_of_its_own():
    def in_site(entry, site):
        own = [dataclasses.replace(f, segment=("site", site)) for f in entry.findings]
        return dataclasses.replace(entry, findings=tuple(own))

    story = list(map(in_site, entries("a a a a"), "NNSS"))
    assert [(each.start, each.end) for each in episodes.of(story)] == [(0, 1), (2, 3)]


def entries(story):
    """Return a period for each word: "-" is calm, "?" unjudged, and a letter a failing column.

    A capital is a doubtful finding, and "*" the joint test alone.
    """

    def finding(letter):
        kind, column = ("shift", None) if letter == "*" else ("column", letter.lower())
        pvalue = 0.04 if letter.isupper() else 0.001
        return sg.Finding(kind=kind, column=column, text="", pvalue=pvalue, fails=True)

    period = sg.Period(label="", n_rows=0)
    return [
        Entry.unjudged(period)
        if word == "?"
        else Entry(
            period=period,
            verdict="",
            alarm=word != "-",
            mmd2=0.0,
            findings=tuple(map(finding, word.strip("-"))),
        )
        for word in story.split()
    ]


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ("- ab ab ab -", [(1, 3, "ab")]),
        ("a a - a", [(0, 1, "a"), (3, 3, "a")]),
        ("a a b b", [(0, 1, "a"), (2, 3, "b")]),
        ("a ? ? a ?", [(0, 3, "a")]),
        ("ab a ab a ab", [(0, 4, "ab")]),
        ("a a ab a a", [(0, 4, "a"), (2, 2, "b")]),
        ("a a aB a a", [(0, 4, "a")]),
        ("a aB aB aB a", [(0, 4, "a"), (1, 3, "b")]),
        ("- B -", [(1, 1, "b")]),
        ("ab a a a a", [(0, 4, "a"), (0, 0, "b")]),
        ("* a * a *", [(0, 4, "a")]),
        ("a * * *", [(0, 0, "a"), (1, 3, "*")]),
    ],
)
def test_episodes(story, expected):
    found = episodes.of(entries(story))
    told = [(e.start, e.end, "".join(f.column or "*" for f in e.findings)) for e in found]
    assert told == expected


def test_the_episodes_cover_every_alarm_and_no_calm_period(rng):
    for _ in range(200):
        story = entries(" ".join(rng.choice(["-", "?", "*", "a", "A", "ab", "Bc", "C"], 14)))
        covered = {place for e in episodes.of(story) for place in range(e.start, e.end + 1)}
        for place, entry in enumerate(story):
            assert entry.alarm == (place in covered and entry.is_judged)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, table in {"train": TRAINING, "log": LOG, "calm": day(0), "none": day(0)[:0]}.items():
        table.to_csv(f"{name}.csv", index=False)

    def run(line, status=0):
        assert main(line.split()) == status
        return "".join(capsys.readouterr())

    return run


def test_the_command(run, timeline):
    line = "monitor train.csv log.csv --time ts --every 1d"
    assert run(f"{line} --html t.html") == f"{timeline}\n"
    assert Path("t.html").read_text("utf-8").startswith("<!doctype html>")
    found = json.loads(run(f"{line} --json --fail-on column", 1))
    assert found["shift"] is True
    assert [each["alarm"] for each in found["periods"]] == timeline.to_frame()["alarm"].to_pylist()
    assert [(each["start"], each["end"]) for each in found["episodes"]] == [(1, 5), (4, 5)]


def test_a_check_does_not_pass_a_file_that_it_could_not_judge(run):
    assert "1 more not judged" in run("monitor train.csv calm.csv none.csv")
    assert "none.csv" in run("monitor train.csv calm.csv none.csv --fail-on-shift", 2)
    assert "not judged" in run("monitor train.csv none.csv", 2)
    assert "No alarm" in run("monitor train.csv calm.csv --fail-on-shift")


def test_a_check_does_not_pass_a_log_that_has_lost_its_times(run):
    pd.concat([day(0), day(1).assign(ts=pd.NaT)]).to_csv("lost.csv", index=False)
    line = "monitor train.csv lost.csv --time ts --every 1d"
    assert "No alarm" in run(line)
    assert "no 'ts': 50% of the rows" in run(f"{line} --fail-on-shift", 2)


def test_the_command_takes_two_columns_of_times_and_their_format(run):
    times = {"Date": LOG["ts"].dt.strftime("%y%m%d"), "Time": LOG["ts"].dt.strftime("%H.%M")}
    LOG.drop(columns="ts").assign(**times)[:60].to_csv("two.csv", index=False)
    line = "monitor train.csv two.csv --every 12h --time Date Time"
    assert "--time-format" in run(line, 2)
    assert main([*line.split(), "--time-format", "%y%m%d %H.%M"]) == 0
    assert "2024-03-04 00:00 to 2024-03-04 12:00" in run(
        "monitor train.csv --time ts calm.csv --every 1d"
    )


def test_a_log_with_many_empty_rows_fails(run):
    Path("holes.csv").write_text(day(0).to_csv(index=False).replace("\n2024", "\n,,,\n2024"))
    said = run("monitor train.csv holes.csv --time ts --every 1d --fail-on-shift", 1)
    assert "every cell is empty in" in said


def test_a_limit_on_the_drop_fails_a_broken_batch_and_no_drift(run, rng):
    past = logged.binary(rng, 400)
    past.assign(age=rng.normal(40, 9, 400)).to_csv("past.csv", index=False)
    past.assign(age=rng.normal(44, 9, 400)).to_csv("older.csv", index=False)
    broken = logged.unlabeled(past).assign(age=rng.normal(4000, 900, 400))
    broken.to_csv("broken.csv", index=False)
    flags = "--prediction score --label label --max-drop 0.1"
    assert "No alarm" in run(f"monitor past.csv older.csv {flags}")
    assert "age (range" in run(f"monitor past.csv broken.csv {flags}", 1)


def test_the_headline_says_that_the_model_got_worse(rng):
    past = logged.binary(rng, 400)
    found = sg.Reference(past, **logged.NAMES).monitor([past.assign(label=1 - past["label"])])
    assert "No alarm in 1 period, but the model got worse in 1" in repr(found)


def test_a_panic_is_not_taken_for_a_shift(run, monkeypatch):
    def panic(*_):
        raise BaseException("attempt to add with overflow")

    monkeypatch.setattr("shiftgauge._cli.commands.monitor", panic)
    assert "internal error" in run("monitor train.csv calm.csv --fail-on-shift", 2)


def test_the_command_calibrates_from_a_log(run):
    said = run("reference train.csv --out r.ref --calibrate log.csv --time ts --every 1d")
    assert "calibrated on 6 batches" in said
    assert "Too short to calibrate on: 2024-03-06, 2024-03-10" in said
    assert "No alarm" in run("monitor r.ref calm.csv --time ts --every 1d")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("monitor train.csv log.csv --every 1d", "--time"),
        ("monitor train.csv log.csv --time ts", "--time needs --every"),
        ("monitor train.csv log.csv --html log.csv", "would overwrite an input"),
        ("monitor train.csv none.csv --every 9", "no rows"),
        ("reference train.csv --out r.ref --every 9", "--calibrate"),
    ],
)
def test_bad_commands_are_refused(run, line, message):
    assert message in run(line, 2)


@pytest.mark.skipif(not public_data.ROOT.exists(), reason=public_data.ABSENT)
def test_the_victoria_columns_wake_in_week_52_as_one_episode():
    log = pd.read_csv(public_data.ROOT / "electricity" / "elec.csv.gz").drop(columns="class")
    week = 1 + np.arange(len(log)) // 336
    reference = sg.Reference(log[week <= 15]).calibrate(log[(week > 15) & (week < 35)], every=336)
    (episode,) = reference.monitor(log[(week >= 50) & (week <= 55)], every=336).episodes
    assert (50 + episode.start, 50 + episode.end) == (52, 55)
    assert {each.column for each in episode.findings} == {"vicprice", "vicdemand", "transfer"}
