"""A history keeps the periods of every run, whatever befalls one."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import filelock
import numpy as np
import pandas as pd
import pytest

import shiftgauge as sg
from shiftgauge._base import codec
from shiftgauge._cli.main import main
from tests.support import SAVED
from tests.support.logs import TRAINING, day, with_emails

DAILY = "--time ts --every 1d"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Return a function that adds a table to the history, and returns the JSON."""
    monkeypatch.chdir(tmp_path)
    TRAINING.to_csv("train.csv", index=False)

    def run(table, flags=DAILY, *, name="today.csv", reference="train.csv", status=0):
        table.to_csv(name, index=False)
        line = f"monitor {reference} {name} --history h --json {flags}"
        assert main(line.split()) == status
        return json.loads(capsys.readouterr().out)

    return run


def told(found):
    return [(each["label"], each["n_rows"], each["alarm"]) for each in found["periods"]]


def test_nightly_runs_in_any_order_give_the_timeline_of_one_run(run):
    days = [day(3, a=1), day(0), day(1, a=1).assign(c=day(1)["b"]), day(4, a=1).drop(columns="b")]
    for table in days:
        nightly = run(table, f"{DAILY} --html nightly.html")
    names = [f"{number}.csv" for number in range(len(days))]
    for name, table in zip(names, days, strict=True):
        table.to_csv(name, index=False)
    assert main(["monitor", "train.csv", *names, *DAILY.split(), "--html", "once.html"]) == 0
    assert Path("nightly.html").read_bytes() == Path("once.html").read_bytes()
    assert [alarm for _, _, alarm in told(nightly)] == [False, True, None, True, True]


def test_the_status_is_that_of_this_run(run):
    assert run(day(0, a=1), f"{DAILY} --fail-on-shift", status=1)["shift"] is True
    found = run(day(1), f"{DAILY} --fail-on-shift")
    assert (found["shift"], len(found["episodes"])) == (False, 1)


def stored():
    """Return the status and the alarms of each part that the file holds."""
    with zipfile.ZipFile("h") as archive:
        parts = json.loads(archive.read("shiftgauge-history.json"))["parts"]
    return [(part["status"], *(each["alarm"] for each in part["entries"])) for part in parts]


def alarms(found):
    return [each["alarm"] for each in found["periods"]]


@pytest.mark.parametrize("flags", [DAILY, "", "--every 60", "--time ts --every 60"])
def test_the_same_rows_supersede_their_result_which_stays_in_the_file(run, flags):
    run(day(0, a=1), flags)
    found = run(
        day(0, a=1).sample(frac=1, random_state=0), f"{flags} --min-shift 9 --fail-on shift"
    )
    assert [each[1:] for each in told(found)] == [(60, False)]
    assert "superseded" in found["notes"][0]
    assert stored() == [("superseded", True), ("current", False)]


def at_random_times(table, seed):
    seconds = np.random.default_rng(seed).integers(86_400, size=len(table))
    return table.assign(ts=table["ts"].dt.floor("D") + pd.to_timedelta(np.sort(seconds), "s"))


def dated(table):
    return table.assign(ts=table["ts"].dt.date)


def other_rows(size):
    """Return calm rows of day 0 that `day(0)` does not have."""
    return day(50, size).assign(ts=day(0, size)["ts"])


@pytest.mark.parametrize(
    ("broken", "corrected", "name"),
    [
        (day(0, a=1), day(0), "fixed.csv"),
        (dated(day(0, a=1)), dated(day(0)), "fixed.csv"),
        (day(0, a=1, b=1, c=1), day(0), "today.csv"),
        (at_random_times(day(0, a=1, b=1, c=1), 0), at_random_times(day(0), 0), "fixed.csv"),
        (day(0).drop(columns="b"), day(0), "fixed.csv"),
        (pd.concat([day(0, a=1)] * 2), day(0), "fixed.csv"),
        (pd.concat([day(0)[:40], day(0, a=5)[40:]]), day(0)[:40], "today.csv"),
    ],
    ids=["a column", "dates", "all columns", "and renamed", "absent", "doubled", "rows removed"],
)
def test_a_corrected_day_supersedes_its_alarm(run, broken, corrected, name):
    assert alarms(run(broken)) == [True]
    assert told(run(corrected, name=name)) == [("2024-03-04", len(corrected), False)]


@pytest.mark.parametrize(
    ("first", "later", "name"),
    [
        (day(0, 300, a=1), other_rows(3), "today.csv"),
        (day(0, 300, a=1), other_rows(30), "today.csv"),
        (day(0, 300, a=1), day(0, 300)[:30], "today.csv"),
        (dated(day(0, a=1)), dated(other_rows(60)), "today.csv"),
        (day(0, a=1), other_rows(60), "server2.csv"),
        (at_random_times(day(0, a=1), 0), at_random_times(other_rows(60), 1), "today.csv"),
        (day(0, a=1), day(0)[["ts"]].assign(label=1), "today.csv"),
        (pd.concat([day(0, a=5)[:20], day(0)[20:]]), day(0)[20:], "today.csv"),
        (day(0, 300, a=1)[:30], day(0, 300), "today.csv"),
    ],
    ids=["3 late", "30 late", "30 again", "dates", "server", "random", "labels", "window", "grown"],
)
def test_other_rows_of_a_day_leave_its_alarm(run, first, later, name):
    run(first)
    found = run(later, name=name, status=2 if len(later) == 3 else 0)
    assert [part[0] for part in stored()] == ["current", "current"]
    assert "further part" in str(found)
    if len(later) > 3:
        assert told(found)[0] == ("2024-03-04", len(first), True)
        assert told(found)[1][0] == "2024-03-04, part 2"


def test_late_rows_end_no_episode(run):
    run(pd.concat([day(0, a=1), day(1, a=1)]))
    found = run(other_rows(30))
    assert alarms(found) == [True, False, True]
    assert [(each["start"], each["end"]) for each in found["episodes"]] == [(0, 2)]


def test_a_week_that_comes_day_by_day_is_kept_in_parts_until_it_comes_whole(run):
    weekly, days = "--time ts --every 1w", [day(0), day(1, a=1), day(2)]
    run(days[0], weekly)
    run(days[1], weekly)
    assert alarms(run(pd.concat([other_rows(7)[3:4], days[2]]), weekly)) == [False, True, False]
    whole = pd.concat([day(0), day(1), day(2)])
    assert told(run(whole, weekly)) == [("2024-03-04", 180, False)]


@pytest.mark.parametrize("flags", ["", "--every 60", "--time ts --every 60"])
def test_two_nights_under_one_name_are_both_kept(run, flags):
    run(day(0, a=1), flags)
    assert alarms(run(day(1), flags)) == [True, False]
    assert alarms(run(day(1), flags)) == [True, False]


@pytest.mark.parametrize("is_sorted", [False, True])
def test_two_nights_of_a_few_categories_are_both_kept(run, rng, is_sorted):
    def night(share):
        plans = np.where(rng.random(200) < share, "pro", "free")
        return pd.DataFrame({"plan": np.sort(plans) if is_sorted else plans})

    night(0.05).to_csv("train.csv", index=False)
    run(night(0.3), "")
    calm = pd.read_csv("train.csv")[:: 1 if is_sorted else -1]
    assert alarms(run(calm, "")) == alarms(run(calm, "")) == [True, False]


@pytest.mark.parametrize("flags", ["--every 60", "--time ts --every 60"])
def test_a_file_that_is_cut_by_rows_is_superseded_as_a_whole(run, flags):
    log = pd.concat([day(0), day(1, a=1), day(2, a=1)])
    assert alarms(run(log, flags)) == [False, True, True]
    assert alarms(run(log[:60], flags)) == [False]


def test_an_emptied_file_leaves_its_alarm(run):
    run(day(0, a=1), "", name="a.csv")
    assert "not judged" in run(day(0)[:0], "", name="./a.csv", status=2)["error"]
    assert alarms(run(day(1), "", name="b.csv")) == [True, None, False]


def test_a_row_of_1970_is_a_finding_and_leaves_the_span(run):
    stray = day(0, 1).assign(ts=pd.Timestamp(0))
    found = run(pd.concat([day(0), stray]), f"{DAILY} --fail-on-shift", status=1)
    assert "line 62 of today.csv has 1970" in found["periods"][0]["findings"][0]["text"]
    assert "within ten years" in run(stray, status=2)["error"]
    assert alarms(run(day(1))) == [True, False]


def test_a_row_that_is_months_late_joins_its_day(run):
    run(pd.concat([day(0), day(1)]))
    found = run(pd.concat([other_rows(1), day(100)]), f"{DAILY} --fail-on-shift")
    assert told(found)[1] == ("2024-03-04, part 2", 1, None)


@pytest.mark.parametrize(
    ("flags", "label", "left"),
    [
        (DAILY, "2024-03-05", [False, True, True]),
        ("--time ts --every 1w", "2024-03-04, part 2", [False, True]),
        ("", "today.csv, part 2", [False, True]),
        ("--time ts --every 60", "today.csv, rows 0-59, part 2", [False, True, True]),
    ],
)
def test_forget_sets_a_period_aside(run, capsys, flags, label, left):
    run(day(0), flags)
    run(pd.concat([day(1, a=1), day(2, a=1)]), flags)
    before = Path("h").read_bytes()
    assert main(["forget", "h", label, "never"]) == 2
    assert "no period 'never'" in capsys.readouterr().err
    assert Path("h").read_bytes() == before
    assert main(["forget", "h", label]) == 0
    assert "Set aside" in capsys.readouterr().out
    found = run(day(3, a=1), flags)
    assert alarms(found) == left
    assert "Set aside" in found["notes"][-1]
    assert any(part[:2] == ("forgotten", True) for part in stored())


@pytest.fixture
def gate(run, capsys):
    """Return a function that runs a gate whose ordinary days have 100 rows."""
    pd.concat([day(number, 100, a=0.02 * (number % 3)) for number in range(-6, 0)]).to_csv(
        "past.csv", index=False
    )
    assert main(f"reference train.csv --out r.ref --calibrate past.csv {DAILY}".split()) == 0
    capsys.readouterr()

    def gate(table, status, name="today.csv", kind="volume"):
        flags = f"{DAILY} --fail-on {kind} --html t.html"
        return run(table, flags, reference="r.ref", name=name, status=status)

    return gate


def test_the_run_that_closes_a_day_answers_for_its_rows(gate):
    gate(day(0, 100), 0)
    gate(day(1, 12), 0)
    assert alarms(gate(day(2, 100), 1)) == [False, True, False]
    assert alarms(gate(day(3, 100), 0, kind="type")) == [False, True, False, False]


def test_the_parts_of_a_day_are_summed(gate):
    gate(day(0, 100), 0)
    for part in range(3):
        gate(day(1, 90)[part::3], 0, name=f"server{part}.csv")
    gate(day(2, 100)[:12], 0)
    assert True in alarms(gate(day(3, 100), 1))
    assert True not in alarms(gate(day(2, 100)[12:], 0))


def test_empty_days_between_two_runs_fail_once_and_can_be_set_aside(gate, capsys):
    gate(day(0, 100), 0)
    assert alarms(gate(day(3, 100), 1)) == [False, True, True, False]
    assert main(["forget", "h", "2024-03-05"]) == 0
    capsys.readouterr()
    assert alarms(gate(day(4, 100), 0)) == [False, True, False, False]


def test_a_late_row_from_before_the_first_run_opens_no_empty_days(gate):
    assert True not in alarms(gate(pd.concat([day(-3, 1), day(0, 100)]), 0))


def test_the_file_holds_no_values(run):
    run(day(0), "")
    with zipfile.ZipFile("h") as archive:
        (text,) = map(archive.read, archive.namelist())
    assert str(day(0)["a"][7])[:8].encode() not in text
    (part,) = json.loads(text)["parts"]
    sums = np.array([part["fingerprint"][name] for name in ("of_rows", "of_times")])
    assert sums.shape == (2, 1024)
    assert np.abs(sums).sum() <= 60


@pytest.mark.parametrize("zone", ["", "--time-zone Europe/Paris"])
def test_a_change_of_clocks_between_runs_adds_and_drops_no_day(run, zone):
    for number in (25, 29, 26):
        table = day(number)
        table["ts"] = table["ts"].dt.tz_localize("Europe/Paris")
        found = run(table, f"{DAILY} {zone}")
    assert [label[5:] for label, _, _ in told(found)] == [
        "03-29",
        "03-30",
        "03-31",
        "04-01",
        "04-02",
    ]


def references(found):
    return [each["reference"] for each in found["periods"]]


def test_it_goes_on_under_a_new_reference_and_marks_where(run, capsys):
    run(day(0, a=1))
    TRAINING.assign(a=TRAINING["a"] + 1).to_csv("moved.csv", index=False)
    main(["reference", "moved.csv", "--out", "calibrated.ref", "--calibrate", "today.csv"])
    main(["reference", "train.csv", "--out", "same.ref"])
    capsys.readouterr()
    run(day(1, a=1), reference="same.ref")
    run(day(2, a=1), reference="moved.csv")
    run(day(3, a=1), reference="calibrated.ref")
    found = run(day(4), f"{DAILY} --html page.html")
    assert references(found) == [1, 1, 2, 3, 1]
    assert alarms(found) == [True, True, False, False, False]
    assert found["notes"] == [
        "A new reference or calibration begins at 2024-03-06, 2024-03-07, 2024-03-08."
    ]
    assert 'class="renewed" style="left:40.000%"' in Path("page.html").read_text()


def test_it_is_tied_to_its_table_and_its_periods(run):
    run(day(0))
    before = Path("h").read_bytes()
    TRAINING.add_prefix("other_").to_csv("other.csv", index=False)
    assert "another table" in run(day(1), reference="other.csv", status=2)["error"]
    assert "of 7 days" in run(day(1), "--time ts --every 1w", status=2)["error"]
    assert "overwrite the history" in run(day(1), f"{DAILY} --html h", status=2)["error"]
    assert Path("h").read_bytes() == before


def test_the_json_marks_this_run_and_the_episodes_that_it_opens(run):
    def new(found):
        return [each["is_new"] for each in found["episodes"]]

    assert new(run(day(0, a=1))) == [True]
    assert new(run(day(0, a=1))) == [False]
    assert new(run(day(1, a=1))) == [False]
    found = run(day(2, a=1, b=1))
    assert new(found) == [False, True]
    assert [each["this_run"] for each in found["periods"]] == [False, False, True]
    assert found["periods"][2]["gaps"] == {"a": 1, "b": 1, "c": 0}


@pytest.mark.parametrize("every", ["1d", "6h", "36h", "1w", "1mo", "60"])
@pytest.mark.parametrize("zone", ["", "--time-zone Europe/Paris"])
def test_show_redraws_it_with_no_data(run, capsys, every, zone):
    for number in (24, 29):
        table = day(number, a=number == 29)
        table["ts"] = table["ts"].dt.tz_localize("Europe/Paris")
        found = run(table, f"--time ts --every {every} {zone} --html run.html")
    before = Path("h").read_bytes()
    assert main(["show", "h", "--json", "--html", "shown.html"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert (shown["kind"], shown["version"]) == ("history", 2)
    assert shown["periods"] == [own | {"this_run": False} for own in found["periods"]]
    assert shown["episodes"] == [own | {"is_new": False} for own in found["episodes"]]
    assert found["periods"][-1]["label"] in Path("shown.html").read_text()
    assert Path("h").read_bytes() == before


def test_a_file_that_is_no_sound_history_is_left_alone(run):
    run(day(0))
    sound = Path("h").read_bytes()
    with zipfile.ZipFile("newer", "w") as archive:
        archive.writestr("shiftgauge-history.json", '{"version": 99}')
    for content, message in [
        (sound[:-40], "damaged"),
        (b"my notes", "not a shiftgauge history"),
        (Path("newer").read_bytes(), "upgrade"),
    ]:
        Path("h").write_bytes(content)
        assert message in run(day(1), status=2)["error"]
        assert Path("h").read_bytes() == content


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("version", [1, 2])
def test_a_history_of_any_format_goes_on(run, version, is_saved_again):
    shutil.copy(SAVED / f"history-{version}.zip", "h")
    reference = SAVED / "history-1-reference.zip"
    if is_saved_again:
        sg.Reference.load(reference).save(reference := "again.ref")
    assert sg.Timeline.load("h").alarms == (False, True)
    found = run(day(2, a=1), reference=reference)
    assert (alarms(found), references(found)) == ([False, True, True], [1, 1, 1])
    assert [(each["start"], each["end"]) for each in found["episodes"]] == [(1, 2)]
    late = other_rows(30).assign(ts=day(1, 30)["ts"] + pd.Timedelta(minutes=1))
    assert alarms(run(late, reference=reference))[1] is True
    assert alarms(run(day(1), reference=reference)) == [False, False, False, True]


@pytest.mark.parametrize("reference", ["saved", "again.ref", "train.csv"])
def test_a_history_of_format_1_knows_a_reference_that_left_out_a_column(run, reference):
    shutil.copy(SAVED / "history-1-emails.zip", "h")
    saved = SAVED / "history-1-emails-reference.zip"
    sg.Reference.load(saved).save("again.ref")
    with_emails(TRAINING).to_csv("train.csv", index=False)
    log = with_emails(pd.concat([day(0), day(1, a=1), day(2)]))
    found = run(log, "--every 60", reference=saved if reference == "saved" else reference)
    assert alarms(found) == [False, True, False]


PAUSED_WHILE_SAVING = """
import os, sys
from shiftgauge._cli.main import main

def pause(descriptor):
    print("saving", flush=True)
    sys.stdin.readline()

os.fsync = pause
sys.exit(main(sys.argv[1:]))
"""


def paused_run(table):
    """Start a run, and return it once it holds the lock and has half written the history."""
    table.to_csv("paused.csv", index=False)
    line = f"monitor train.csv paused.csv --history h {DAILY}"
    command = [sys.executable, "-c", PAUSED_WHILE_SAVING, *line.split()]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "saving\n"
    return process


def test_a_killed_run_loses_nothing_and_leaves_no_lock(run):
    run(day(0, a=1))
    with paused_run(day(1)) as process:
        process.kill()
    assert [alarm for _, _, alarm in told(run(day(2)))] == [True, None, False]


def test_two_runs_at_once_lose_nothing(run, monkeypatch):
    with paused_run(day(0, a=1)) as process:
        acquire = filelock.FileLock.acquire

        def acquire_while_it_is_held(lock, *args, **kwargs):
            if not process.stdin.closed:
                with pytest.raises(filelock.Timeout):
                    acquire(lock, timeout=0)
                process.stdin.close()  # The other run goes on only now.
            return acquire(lock, *args, **kwargs)

        monkeypatch.setattr(filelock.FileLock, "acquire", acquire_while_it_is_held)
        found = run(day(1))
        process.stdout.read()
    assert process.returncode == 0
    assert [alarm for _, _, alarm in told(found)] == [True, False]


def test_the_file_is_read_only_under_its_lock(run, monkeypatch):
    run(day(0))
    read, locked = codec.Format.read, []

    def read_and_try_the_lock(form, path):
        with pytest.raises(filelock.Timeout), filelock.FileLock("h.lock", timeout=0):
            pass
        locked.append(path)
        return read(form, path)

    monkeypatch.setattr(codec.Format, "read", read_and_try_the_lock)
    run(day(1))
    assert set(locked) == {"h"}
