"""A model's metric in a reference's reports, its file, the command and the timeline."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import shiftgauge as sg
from shiftgauge._cli.main import main
from tests.support import logged
from tests.support.logged import CLASSES, NAMES, accuracy, binary, partly_labeled, unlabeled

PAST, CALM, HARD, TURNED = (
    binary(np.random.default_rng(seed), 600, **changes)
    for seed, changes in enumerate([{}, {}, {"spread": 0.3}, {"flip": 0.5}])
)
MODEL = "--prediction score --label label"


@pytest.fixture(scope="module")
def reference():
    return sg.Reference(PAST, **NAMES)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Return a function that writes tables, runs a command, and returns its status and output."""
    monkeypatch.chdir(tmp_path)

    def run(line, **tables):
        for name, table in ({"past": PAST} | tables).items():
            table.to_parquet(f"{name}.parquet")
        status, printed = main(line.split()), capsys.readouterr()
        return status, " ".join((printed.out + printed.err).split())

    return run


def test_a_report_has_the_estimate_of_the_function(reference, tmp_path):
    batch = partly_labeled(HARD, 100)
    report = reference.compare(batch)
    p = report.performance
    assert p == sg.estimate_performance(PAST, batch, **NAMES)
    assert p.realised == pytest.approx(accuracy(HARD[:100]))
    assert p.score_drift == pytest.approx(ks_2samp(PAST.score, HARD.score).statistic)
    assert json.loads(json.dumps(report.to_dict()))["performance"]["value"] == p.value
    report.to_html(tmp_path / "report.html")
    for text in (str(report), (tmp_path / "report.html").read_text()):
        for value in (p.value, p.low, p.realised, p.score_drift):
            assert f"{value:.3f}" in text
    assert pickle.loads(pickle.dumps(report)).performance == p


def test_labels_that_come_and_go_are_no_finding(reference):
    reports = [reference.compare(b) for b in (CALM, partly_labeled(CALM, 50), unlabeled(CALM))]
    assert [report.performance.n_labeled for report in reports] == [600, 50, 0]
    assert len({report.mmd2 for report in reports}) == 1
    for report in reports:
        assert (report.findings, report.left_out) == ((), {"label": "the label"})
    assert sg.Reference(PAST).compare(CALM).performance is None


def test_a_saved_reference_gives_the_same_estimate(rng, tmp_path):
    past, batch = logged.three_classes(rng, 200), logged.three_classes(rng, 100)
    made = sg.Reference(past, prediction=CLASSES, label="label", metric="f1")
    made.calibrate([unlabeled(batch)]).save(tmp_path / "model.ref")
    expected = made.compare(unlabeled(batch)).performance
    assert expected.metric == "f1"
    for copy in (sg.Reference.load(tmp_path / "model.ref"), pickle.loads(pickle.dumps(made))):
        assert copy.compare(unlabeled(batch)).performance == expected


@pytest.mark.parametrize("columns", [["label", "x", "score"], ["x", "score", "label"]])
def test_arrays_whose_batch_lacks_the_label(columns):
    places = {name: columns.index(column) for name, column in NAMES.items()}
    reference = sg.Reference(PAST[columns].to_numpy(), **places)
    assert reference.compare(CALM[columns].to_numpy()).performance.value == accuracy(CALM)
    assert reference.compare(unlabeled(CALM[columns]).to_numpy()).performance.n_labeled == 0


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (CALM.drop(columns="score"), "not a column"),
        (CALM.assign(score=100 * CALM.score), "outside [0, 1]"),
        (CALM.assign(label=CALM.label + 1), "unknown class"),
    ],
)
def test_broken_logs_fail_the_report(reference, batch, message):
    report = reference.compare(batch)
    assert report.performance is None
    assert report.shifted(min_shift=9)
    assert message in report.findings[0].text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prediction": "score"}, "give both prediction and label"),
        ({"metric": "f1"}, "give both"),
        ({"prediction": "x", "label": "label"}, "outside"),
        ({**NAMES, "given": "label"}, "batches lack it"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        sg.Reference(PAST, **options)


@pytest.mark.parametrize(
    ("batch", "flags", "status", "words"),
    [
        (unlabeled(HARD), "--max-drop 0.05", 1, "The model got worse"),
        (unlabeled(HARD), "--max-drop 0.15", 0, "may be worse by more than 0.15"),
        (unlabeled(HARD), "--max-drop 0.4", 0, "Shift found"),
        (unlabeled(HARD), "--max-drop 0.4 --fail-on-shift", 1, "Shift found"),
        (partly_labeled(TURNED, 100), "--max-drop 0.1 --min-shift 9 --fail-on type", 1, "worse"),
        (CALM.drop(columns="score"), "--max-drop 0.1", 1, "cannot be checked"),
        (CALM, "--max-drop 5", 2, "--max-drop 0.05"),
    ],
)
def test_max_drop(run, batch, flags, status, words):
    found, printed = run(f"compare past.parquet batch.parquet {MODEL} {flags}", batch=batch)
    assert found == status
    assert words in printed


def test_a_regressor_drops_when_its_error_rises(run, rng):
    mild, noisy = logged.regression(rng, 300), logged.regression(rng, 300, tilt=9)
    line = f"compare a.parquet b.parquet {MODEL} --metric mae --max-drop 0.1"
    assert run(line, a=mild, b=noisy)[0] == 1
    assert run(line, a=noisy, b=mild)[0] == 0


def test_the_flags_are_saved_and_map_classes(run, rng):
    table = logged.three_classes(rng, 200)
    classes = " ".join(map("=".join, CLASSES.items()))
    assert run(f"reference a.parquet --out r --prediction {classes} --label label", a=table)[0] == 0
    found = json.loads(run("compare r a.parquet --json --max-drop 0")[1])
    assert found["performance"]["realised"] == found["performance"]["reference_value"]
    assert found["thresholds"]["max_drop"] == 0
    assert "fixed" in run("compare r a.parquet --metric f1")[1]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("compare past.parquet past.parquet --max-drop 0.1", "needs a reference that is made"),
        ("monitor past.parquet past.parquet --max-drop 0.1", "needs a reference that is made"),
        ("compare past.parquet past.parquet --label label", "--prediction and --label"),
        (f"compare past.parquet --split-by area {MODEL}", "not --split-by"),
        ("compare past.parquet past.parquet --prediction x score --label label", "CLASS=COLUMN"),
    ],
)
def test_bad_flags(run, line, words):
    status, printed = run(line)
    assert status == 2
    assert words in printed


def test_the_timeline_leaves_its_times_out_of_the_features():
    log = pd.concat([CALM.assign(label=np.nan), TURNED]).assign(turn=1e9 + 72.0 * np.arange(1200))
    reference = sg.Reference(PAST.assign(turn=PAST.x), **NAMES)
    timeline = reference.monitor(log, time="turn", every=600)
    blind, known = (report.performance for report in timeline.reports)
    assert blind.trusted
    assert "turn" not in blind.impacts
    frame = timeline.to_frame().to_pydict()
    assert frame["performance"] == [blind.value, known.value]
    assert frame["realised"] == [None, pytest.approx(accuracy(TURNED))]
    assert f"{known.value:.3f} (realised)" in " ".join(str(timeline).split())


def test_a_history_keeps_the_estimates(run):
    days = {"a": partly_labeled(TURNED, 400), "b": unlabeled(CALM)}
    flags = f"{MODEL} --max-drop 0.1 --json --html"
    assert run(f"monitor past.parquet a.parquet --history h {flags} nightly.html", **days)[0] == 1
    status, nightly = run(f"monitor past.parquet b.parquet --history h {flags} nightly.html")
    assert status == 0
    status, once = run(f"monitor past.parquet a.parquet b.parquet {flags} once.html")
    assert status == 1
    assert [own | {"this_run": True} for own in json.loads(nightly)["periods"]] == json.loads(once)[
        "periods"
    ]
    assert json.loads(once)["episodes"][0]["findings"][0]["kind"] == "drop"
    page = Path("once.html").read_text()
    assert page == Path("nightly.html").read_text()
    assert f"{json.loads(once)['periods'][1]['performance']['value']:.3f} (95% interval" in page
    other = run(f"monitor past.parquet b.parquet --history h {MODEL} --metric f1")
    assert "A new reference or calibration begins at b.parquet" in other[1]


def rare(rng, size, factor=1.0):
    """Return rows whose scores never reach 0.5. The logged ones are multiplied by `factor`."""
    chances = 0.45 * rng.beta(1, 4, size)
    return pd.DataFrame({"score": factor * chances, "label": rng.random(size) < chances})


def test_a_model_that_is_cut_at_its_own_threshold(run, rng):
    past, batch = rare(rng, 1500), rare(rng, 1500, factor=0.4)
    line = f"compare a.parquet b.parquet {MODEL} --metric recall --threshold 0.1 --max-drop 0.05"
    status, printed = run(line, a=past, b=batch)
    before, after = ((table.score[table.label] >= 0.1).mean() for table in (past, batch))
    assert status == 1
    assert f"recall went from {before:.3f} to {after:.3f}" in printed


@pytest.mark.parametrize(("metric", "value"), [("recall", "0"), ("precision", "undefined")])
def test_a_metric_that_cannot_fall_is_refused(run, rng, metric, value):
    status, printed = run(
        f"reference a.parquet --out r {MODEL} --metric {metric}", a=rare(rng, 300)
    )
    assert status == 2
    assert f"{metric} is {value}" in printed
    assert "Set --threshold" in printed


def test_labels_that_show_a_drop_head_the_report(run, reference):
    turned = CALM.assign(label=1 - CALM.label)
    assert str(reference.compare(turned)).startswith("The model got worse")
    assert str(reference.compare(CALM)).startswith("No shift found")
    status, printed = run(f"compare past.parquet b.parquet {MODEL} --json --html p.html", b=turned)
    assert (status, json.loads(printed)["verdict"]) == (0, "The model got worse")
    assert "The model got worse</h1>" in Path("p.html").read_text()


@pytest.mark.parametrize(
    ("batch", "metric", "status"),
    [
        (unlabeled(CALM).assign(score=0.5, x=100 * CALM.x), "accuracy", 1),
        (unlabeled(CALM).assign(score=CALM.score.to_numpy()[::-1]), "accuracy", 1),
        (CALM.assign(label=0), "recall", 1),
        (CALM.query("label == 0")[:3], "recall", 0),
    ],
)
def test_a_limit_that_cannot_be_checked(run, batch, metric, status):
    line = f"compare past.parquet b.parquet {MODEL} --metric {metric} --max-drop 0.02"
    found, printed = run(line, b=batch)
    assert (found, "cannot be checked" in printed) == (status, bool(status))
