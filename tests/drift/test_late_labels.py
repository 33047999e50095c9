"""Late labels fill in the realised metric of their own periods, and change nothing else."""

import errno
import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import shiftgauge as sg
from shiftgauge._cli.main import main
from tests.support import logged
from tests.support.logged import NAMES, accuracy, unlabeled

DAILY = {"time": "day", "every": "1d"}


def day(number, make=logged.binary, **options):
    table = make(np.random.default_rng(number), 200, **options)
    return table.assign(day=f"2025-03-{number:02}", id=10**15 + 1000 * number + np.arange(200))


TRAINING = logged.binary(np.random.default_rng(0), 1500)
REFERENCE = sg.Reference(TRAINING, **NAMES, metric=["accuracy", "roc_auc"])
DAYS = [day(1), day(2, flip=0.4), day(3)]


def labels_of(*tables):
    return pd.concat(tables)[["id", "label"]].sample(frac=1, random_state=0)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*tables, reference=REFERENCE, **options):
        log = list(map(unlabeled, tables))
        return reference.monitor(log, **DAILY, **{"history": "h", "on": "id"} | options)

    return run


def realised(timeline):
    return timeline.to_frame()["realised"].to_pylist()


def test_labels_fill_in_their_periods_and_leave_the_verdicts(run):
    before = run(*DAYS[:2]).to_frame().drop(["realised", "roc_auc_realised", "least_drop"])
    timeline = run(DAYS[2], labels=labels_of(DAYS[0][:50], DAYS[1]))
    assert realised(timeline) == pytest.approx([accuracy(DAYS[0][:50]), accuracy(DAYS[1]), None])
    auc = roc_auc_score(DAYS[1]["label"], DAYS[1]["score"])
    assert timeline.to_frame()["roc_auc_realised"][1].as_py() == pytest.approx(auc)
    assert timeline.to_frame().select(before.column_names).slice(0, 2) == before
    assert "250 labels joined 2 periods." in timeline.notes
    assert realised(sg.Timeline.load("h")) == realised(timeline)


def test_labels_add_up_and_a_later_one_corrects_an_earlier(run):
    run(*DAYS)
    run(labels=labels_of(DAYS[0][:120].assign(label=1 - DAYS[0]["label"])))
    timeline = run(labels=[labels_of(DAYS[0][:150]), labels_of(DAYS[0][150:])], on=None)
    assert realised(timeline) == pytest.approx([accuracy(DAYS[0]), None, None])
    assert not timeline.shifted()
    estimate = json.loads(timeline.to_json())["periods"][0]["performance"]
    assert (estimate["n_labeled"], estimate["n_late"]) == (200, 200)


def test_labels_outlast_a_rerun_and_a_new_reference(run):
    run(*DAYS[:2], labels=labels_of(DAYS[0]))
    newer = sg.Reference(TRAINING[:900], **NAMES, metric="f1")
    run(DAYS[0])
    timeline = run(DAYS[2], reference=newer, labels=labels_of(*DAYS[1:]))
    f1 = f1_score(DAYS[2]["label"], DAYS[2]["score"] >= 0.5)
    assert realised(timeline) == pytest.approx([accuracy(DAYS[0]), accuracy(DAYS[1]), f1])
    timeline.to_html("page.html")


@pytest.mark.parametrize(
    ("make", "options", "metric"),
    [
        (logged.regression, NAMES | {"metric": "mae"}, lambda t: abs(t.label - t.score).mean()),
        (
            logged.three_classes,
            {"prediction": logged.CLASSES, "label": "label"},
            lambda t: (t.filter(like="p_").idxmax(axis=1).str[2:] == t.label).mean(),
        ),
    ],
)
def test_other_kinds_of_model_and_a_key_of_two_columns(run, make, options, metric):
    reference = sg.Reference(make(np.random.default_rng(0), 600), **options)
    days = [day(number, make).assign(id=np.arange(200)) for number in (1, 2)]
    run(*days, reference=reference, on=["day", "id"])
    labels = pd.concat(days)[["id", "day", "label"]]
    timeline = run(reference=reference, labels=labels, on=["id", "day"])
    assert realised(timeline) == pytest.approx(list(map(metric, days)))


def test_labels_need_no_history(run):
    timeline = run(*DAYS, labels=labels_of(DAYS[1]), history=None)
    assert timeline.reports[1].performance.realised == pytest.approx(accuracy(DAYS[1]))
    assert timeline.reports[1].shifted(max_drop=0.05) == timeline.reports[0].shifted(max_drop=0.05)


def test_it_keeps_no_input_and_no_readable_key(run):
    timeline = run(*DAYS)
    with zipfile.ZipFile("h") as archive:
        stored = b"".join(map(archive.read, archive.namelist()))
    for column in ("x", "idle", "id"):
        assert DAYS[0][column].to_numpy()[7].tobytes() not in stored
    assert str(DAYS[0]["id"][7]).encode() not in stored
    assert b"shiftgauge._" not in pickle.dumps(timeline)


def test_bad_labels_are_refused_and_lose_nothing(run):
    run(DAYS[0])
    before, labels = Path("h").read_bytes(), labels_of(DAYS[0])
    for bad, message in [
        (labels.assign(label="maybe"), "unknown class 'maybe'"),
        (labels.drop(columns="id"), "on names 'id'"),
        (labels.drop(columns="label"), "label names 'label'"),
        (pd.concat([labels, labels.assign(label=1)]), "a second, different label"),
    ]:
        with pytest.raises(ValueError, match=message):
            run(DAYS[1], labels=bad)
    with pytest.raises(ValueError, match="late labels need a reference"):
        run(DAYS[1], labels=labels, reference=sg.Reference(TRAINING))
    with pytest.raises(ValueError, match="labels needs on"):
        run(DAYS[1], labels=labels, history=None, on=None)
    assert Path("h").read_bytes() == before


def test_labels_that_find_no_row_are_a_warning(run):
    run(DAYS[0], on=None)
    with pytest.warns(UserWarning, match="200 labels had no row"):
        run(labels=labels_of(DAYS[0]))


def late_command(run):
    """Return the command that brings the first day's labels, whose keys are text in the file."""
    run(DAYS[0])
    REFERENCE.save("ref")
    labels_of(DAYS[0]).to_csv("labels.csv", index=False)
    return ["monitor", "ref", "--history", "h", "--labels", "labels.csv", "--on", "id"]


def test_a_full_disk_keeps_the_history(run, monkeypatch):
    command, before = late_command(run), Path("h").read_bytes()

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", full)
        assert main(command) == 2
    assert Path("h").read_bytes() == before
    assert main(command) == 0
    assert realised(sg.Timeline.load("h")) == pytest.approx([accuracy(DAYS[0])])


def test_a_killed_run_and_two_at_once_lose_no_labels(run):
    command = late_command(run)
    killed = "import os, sys; os.fsync = lambda _: os._exit(9); import shiftgauge.__main__"
    assert subprocess.run([sys.executable, "-c", killed, *command], check=False).returncode == 9
    assert realised(sg.Timeline.load("h")) == [None]
    with subprocess.Popen([sys.executable, "-m", "shiftgauge", *command]) as other:
        while other.poll() is None:
            run(DAYS[1], labels=labels_of(DAYS[1]))
    assert realised(sg.Timeline.load("h")) == pytest.approx(list(map(accuracy, DAYS[:2])))


@pytest.mark.parametrize("history", ["h", None])
def test_keys_that_start_afresh_each_day_are_refused(run, history):
    days = [own.assign(id=np.arange(200)) for own in DAYS]
    with pytest.raises(ValueError, match="200 of the labels' keys are in several periods"):
        run(*days, labels=labels_of(days[0]), history=history)


def test_a_run_of_labels_alone_does_not_clear_the_alarm_in_the_metrics(run):
    run(DAYS[0], DAYS[1].assign(x=None))
    run(labels=labels_of(DAYS[0])).to_metrics("m.prom")
    assert "shiftgauge_alarm 1.0" in Path("m.prom").read_text()


def test_the_timeline_follows_the_metric_that_most_periods_have(run):
    run(*DAYS[:2])
    newer = sg.Reference(TRAINING, **NAMES, metric=["f1", "accuracy"])
    assert "The model's accuracy" in str(run(DAYS[2], reference=newer))
