"""Estimates of a model's performance beside the truth, NannyML's CBPE and DLE, and "no change".

NannyML runs under the Python that --nannyml names, with its telemetry off. Its results are kept in
--cache, under a hash of the data.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn import metrics as sklearn_metrics

import shiftgauge as sg
from benchmarks.harness import best_times, machine, print_table, timed
from benchmarks.quality import logged_shifts
from benchmarks.quality.logged_shifts import DEVELOPMENT, Study, Table
from shiftgauge._learn.performance import labeled, logs, trust
from shiftgauge._learn.performance.metrics import OF_REGRESSORS
from shiftgauge._learn.performance.reference import logged_reference
from shiftgauge._learn.performance.trust import Examined
from shiftgauge._learn.performance.unlabeled import Sample
from shiftgauge._tables.door import as_table

N_LABELS = 100
WITHIN = (
    "batches",
    "subgroups",
    "miscalibrated by subgroup",
    "miscalibrated, 30 references",
    "resampled",
)


def realised(metric: str, table: Table) -> float:
    """Return the metric by scikit-learn."""
    scores = table.filter(like="score")
    if metric in ("mae", "rmse"):
        name = "mean_absolute_error" if metric == "mae" else "root_mean_squared_error"
        return getattr(sklearn_metrics, name)(table.label, table.score)
    if metric == "roc_auc":
        return sklearn_metrics.roc_auc_score(table.label, table.score)
    if scores.shape[1] == 1:
        predicted = table.score >= 0.5
    else:
        predicted = scores.idxmax(axis=1).str.split("_").str[1].astype(int)
    return getattr(sklearn_metrics, f"{metric}_score")(table.label, predicted)


def peer_results(studies: list[Study], python: str, cache: Path) -> list[dict[str, Any]]:
    """Return NannyML's results for each study."""
    cache.mkdir(parents=True, exist_ok=True)
    paths = []
    for study in studies:
        parts = enumerate([study.reference, *study.batches])
        table = pd.concat([part.assign(batch=i) for i, part in parts], ignore_index=True)
        asked = {name: getattr(study, name) for name in ("prediction", "features", "metrics")}
        content = pd.util.hash_pandas_object(table).to_numpy().tobytes() + repr(asked).encode()
        paths.append(cache / f"{hashlib.sha256(content).hexdigest()[:16]}.json")
        if not paths[-1].exists():
            table.to_parquet(paths[-1].with_suffix(".pq"))
            paths[-1].with_suffix(".study").write_text(json.dumps(asked))
    if not all(path.exists() for path in paths):
        subprocess.run(
            [python, Path(__file__).parents[1] / "peers/run_nannyml.py", cache], check=True
        )
    return [json.loads(path.read_text()) for path in paths]


def with_labels(
    metric: str, batch: Sample, reference: Any, truth: float, n_draws: int
) -> dict[str, float]:
    """Return the coverage and the width of the interval, over draws of 100 labels."""
    rng, log = np.random.default_rng(0), batch.log
    covered, widths, exact_widths = [], [], []
    for _ in range(n_draws):
        rows = rng.choice(log.size, min(N_LABELS, log.size), replace=False)
        labels = np.full(log.size, np.nan)
        labels[rows] = log.labels[rows]
        some = batch._replace(log=log._replace(labels=labels))
        _, low, high = labeled.estimate(metric, some, reference, 0.025)
        covered.append(low - 1e-12 <= truth <= high + 1e-12)
        widths.append(high - low)
        if metric == "accuracy" and len(exact_widths) < 20:
            hits = int((labels == log.predictions.classes).sum())
            exact_widths.append(np.ptp(binomtest(hits, len(rows)).proportion_ci()))
    ratio = np.mean(widths[:20]) / np.mean(exact_widths) if exact_widths else np.nan
    return {"labelled_coverage": np.mean(covered), "width_ratio": ratio}


class Case(NamedTuple):
    """Holds one batch of a study, as the models of its reference see it for one metric."""

    study: Study
    place: int
    metric: Any
    reference: Sample
    examined: Examined


def cases(study: Study) -> Iterator[Case]:
    """Yield the steps of `estimate_performance` up to the estimate, with shared work done once."""
    ours = as_table("reference", study.reference)
    is_regression = study.metrics[0] in OF_REGRESSORS
    for alike in [[metric] for metric in study.metrics] if is_regression else [study.metrics]:
        asked = logs.task(study.prediction, "label", alike[0], 0.5)
        logged = logged_reference(asked, ours, None, np.random.default_rng(0))
        for place, batch in enumerate(study.batches):
            own, pairs = logged.read(as_table("batch", batch))
            estimator = logged.estimator(pairs)
            examined = estimator.examine(own, pairs, np.random.default_rng(0))
            for metric in alike:
                yield Case(study, place, metric, estimator.reference, examined)


def record(case: Case, peer: dict[str, Any] | None, n_draws: int) -> dict[str, Any]:
    """Return what each method makes of the batch."""
    study, place, metric, reference, examined = case
    batch = examined.batch
    blind = batch._replace(log=batch.log._replace(labels=np.full(batch.log.size, np.nan)))
    ours, reasons, *_ = trust.judged(metric, reference, examined._replace(batch=blind), (), 0.025)
    truth = realised(metric, study.batches[place])
    value, low, high = peer[metric][place] if peer else [np.nan] * 3
    points = 100 / truth if metric in OF_REGRESSORS else 100
    return {
        "data": study.data,
        "shift": study.shift,
        "metric": metric,
        "no_change": points * abs(realised(metric, study.reference) - truth),
        "peer": points * abs(value - truth),
        "ours": points * abs(ours.value - truth),
        "width": points * (ours.high - ours.low),
        "peer_covers": float(low <= truth <= high) if peer else np.nan,
        "covers": ours.low <= truth <= ours.high,
        "trusted": not reasons,
        **with_labels(metric, batch, reference.log.masses(metric), truth, n_draws),
    }


def print_groups(title: str, found: Table, keys: list[str], **columns: tuple[str, Any]) -> None:
    summary = found.groupby(keys, sort=False).agg(**columns).reset_index()
    header = [name.replace("_", " ") for name in summary]
    print_table(title, header, summary.itertuples(index=False))


def print_tables(found: Table) -> None:
    print_groups(
        "Mean miss without labels, in points, or in percent for mae and rmse",
        found,
        ["data", "shift", "metric"],
        batches=("ours", "size"),
        no_change=("no_change", "mean"),
        NannyML=("peer", "mean"),
        shiftgauge=("ours", "mean"),
        its_band_covers=("peer_covers", "mean"),
        our_width=("width", "mean"),
        ours_covers=("covers", "mean"),
        trusted=("trusted", "mean"),
    )
    found = found.assign(
        data_sets=np.where(found.data.isin(DEVELOPMENT), "development", "held out"),
        shift=found["shift"].mask(found["shift"].isin(WITHIN), "within the support"),
        far=found.ours > 5,
        caught=(found.ours > 5) & ~found.trusted,
        misled=(found.ours > 5) & found.trusted & ~found.covers,
    )
    print_groups(
        "Trust",
        found,
        ["data_sets", "shift"],
        estimates=("ours", "size"),
        trusted=("trusted", "mean"),
        covered=("covers", "mean"),
        misses_over_5=("far", "sum"),
        of_them_distrusted=("caught", "sum"),
        trusted_and_not_covered=("misled", "sum"),
    )
    print_groups(
        f"With {N_LABELS} random labels",
        found,
        ["metric"],
        batches=("ours", "size"),
        coverage=("labelled_coverage", "mean"),
        least_coverage=("labelled_coverage", "min"),
        width_over_Clopper_Pearson=("width_ratio", "mean"),
    )


def speed() -> None:
    """Print how long a census batch takes, against a reference that has fitted its models."""
    study = next(logged_shifts.census())
    reference = sg.Reference(study.reference, prediction="score", label="label")
    plain = sg.Reference(study.reference, ignore="label")
    first, second = (batch.drop(columns="label") for batch in study.batches[:2])
    fitting = timed(lambda: reference.compare(first))[0]
    calls = {own: partial(own.compare, second) for own in (reference, plain)}
    header = ["the first report", "a later one", "the same without an estimate"]
    print_table(
        "Seconds for 2,000 rows against 50,000", header, [[fitting, *best_times(calls, 3).values()]]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=logged_shifts.DATA, default=logged_shifts.DATA)
    parser.add_argument("--nannyml", metavar="PYTHON")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "nannyml"))
    parser.add_argument("--csv", type=Path, help="write a row for each estimate")
    parser.add_argument("--scores-only", action="store_true", help="log no features")
    parser.add_argument("--draws", type=int, default=200, help="of 100 labels, for each batch")
    parser.add_argument("--speed", action="store_true", help="only time an estimate")
    chosen = parser.parse_args()
    if not logged_shifts.public_data.ROOT.exists():
        raise SystemExit(logged_shifts.public_data.ABSENT)
    print(machine())
    if chosen.speed:
        speed()
        return
    studies = [study for name in chosen.data for study in logged_shifts.DATA[name]()]
    if chosen.scores_only:
        studies = [study.without_features() for study in studies]
    peers: list[Any] = [None] * len(studies)
    if chosen.nannyml:
        peers = peer_results(studies, chosen.nannyml, chosen.cache)
    both = zip(studies, peers, strict=True)
    found = Table(record(case, peer, chosen.draws) for study, peer in both for case in cases(study))
    if chosen.csv:
        found.to_csv(chosen.csv)
    print_tables(found)


if __name__ == "__main__":
    main()
