"""Small samples of labels add up to an alarm, however often one looks."""

import json

import numpy as np
import pandas as pd
import pytest

import shiftgauge as sg
from shiftgauge._learn.performance import harm, logs
from tests.support import logged
from tests.support.limits import first_harm
from tests.support.logged import NAMES, partly_labeled, unlabeled

DAILY = {"time": "day", "every": "1d", "fail_on": [], "max_drop": 0.02}
TRAINING = logged.binary(np.random.default_rng(0), 3000)


def days(flips, first=1):
    rng = np.random.default_rng(first)
    return [
        logged.binary(rng, 120, flip=flip).assign(
            day=f"2025-03-{k:02}", id=1000 * k + np.arange(120)
        )
        for k, flip in enumerate(flips, first)
    ]


def test_false_alarms_in_a_year_are_rare_and_a_fall_is_found_soon(rng):
    assert sum(first_harm(rng, 30, [0.88] * 365) is not None for _ in range(20)) <= 1
    found = [first_harm(rng, 30, [0.9] * 199 + [0.8] * 60) for _ in range(21)]
    assert 0 < np.median(found) - 198 < 20


@pytest.mark.parametrize(
    "metric", ["accuracy", "precision", "recall", "f1", "roc_auc", "mae", "rmse"]
)
def test_the_limit_is_under_each_metrics_true_drop(metric, rng):
    def log(size, is_worse):
        if metric in ("mae", "rmse"):
            table, scores = logged.regression(rng, size, tilt=5 if is_worse else 1), "{}"
        else:
            table, scores = logged.binary(rng, size, flip=0.2 * is_worse), None
        own = table[["score"]].to_numpy()
        task = logs.Task(("score",), "label", metric, 0.5, () if scores else ("0", "1"))
        own = own if scores else np.hstack([1 - own, own])
        return logs.Log(logs.predictions(task, own), table["label"].to_numpy(float))

    truth = abs(log(100_000, True).realised(metric) - log(100_000, False).realised(metric))
    watch = harm.watch(metric, log(5000, False), 0.05)
    calm, worse = ([watch.with_labels(log(300, own)) for _ in range(30)] for own in (False, True))
    limits = list(harm.least_drops([*calm, *worse]))
    assert limits[:30] == [None] * 30
    assert 0.2 * truth < limits[-1] <= max(filter(None, limits)) < truth


def test_labels_add_up_to_one_episode_which_ends():
    log = pd.concat(partly_labeled(own, 40) for own in days([0] * 3 + [0.33] * 12 + [0] * 12))
    timeline = sg.Reference(TRAINING, **NAMES).monitor(log, **DAILY)
    (episode,) = timeline.episodes
    assert 3 < episode.start < 14 <= episode.end < 26
    assert timeline.alarms[episode.start]
    assert "the labels so far show that accuracy is worse" in str(timeline)
    assert 0.02 <= timeline.to_frame()["least_drop"][14].as_py() < 0.19


def test_late_labels_open_an_episode_and_fail_their_run_and_leave_the_verdicts(tmp_path):
    reference, log = sg.Reference(TRAINING, **NAMES), days([0, 0.4, 0.4, 0.4])
    options = DAILY | {"history": tmp_path / "h", "on": "id"}
    assert not reference.monitor(list(map(unlabeled, log)), **options).shifted()
    timeline = reference.monitor([], labels=pd.concat(log)[["id", "label"]], **options)
    assert timeline.shifted()
    assert timeline.alarms == (False,) * 4
    (episode,) = timeline.episodes
    assert (episode.end, episode.is_new) == (3, True)
    assert sg.Timeline.load(tmp_path / "h").episodes == timeline.episodes
    timeline.to_html(tmp_path / "page.html")
    timeline.to_metrics(tmp_path / "m.prom")
    assert 'shiftgauge_least_drop{metric="accuracy"} 0.' in (tmp_path / "m.prom").read_text()
    assert "This run's labels show harm in" in str(timeline)
    labels = pd.concat(log)[["id", "label"]]
    assert reference.monitor([], labels=labels, **options).shifted()  # A retry fails too.
    with pytest.warns(UserWarning, match="had no row"):
        astray = reference.monitor([], labels=labels.assign(id=-labels.id), **options)
    with pytest.raises(ValueError, match="none of the labels' keys"):
        astray.shifted()
    assert not reference.monitor(unlabeled(days([0], 5)[0]), **options).shifted()


def test_nightly_runs_give_what_one_run_gives(tmp_path):
    reference, log = sg.Reference(TRAINING, **NAMES), days([0.35] * 4)
    whole = reference.monitor(log, **DAILY)
    nightly = [reference.monitor(own, **DAILY, history=tmp_path / "h") for own in log]
    assert tuple(own.shifted() for own in nightly) == whole.alarms
    assert whole.alarms[-1]
    limits = (
        [p["least_drop"] for p in json.loads(own.to_json())["periods"]]
        for own in (whole, nightly[-1])
    )
    assert next(limits) == next(limits)
