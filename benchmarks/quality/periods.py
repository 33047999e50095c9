"""The estimate on real periods, and the harm alarm on simulated years."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np

import shiftgauge as sg
from benchmarks.harness import best_times, print_table, rate, run_sections
from benchmarks.quality import logged_periods
from benchmarks.quality.impact import print_groups, realised
from benchmarks.quality.logged_periods import DEVELOPMENT, Study
from benchmarks.quality.logged_shifts import Table
from shiftgauge._learn.performance import estimator, logs
from shiftgauge._learn.performance.reference import logged_reference
from shiftgauge._tables.door import as_table
from tests.support.limits import first_harm


def records(study: Study) -> Iterator[dict[str, Any]]:
    metrics = ["accuracy", "roc_auc"]
    reference = sg.Reference(study.reference, prediction="score", label="label", metric=metrics)
    for is_calibrated in (False, True):
        if is_calibrated:
            reference.calibrate(study.ordinary)
        for batch in study.batches:
            report = reference.compare(batch.drop(columns="label"))
            for own in (report.performance, *report.other_metrics):
                if np.isnan(truth := realised(own.metric, batch)):
                    continue
                worst = np.nan if own.worst_case is None else own.worst_case
                yield {
                    "data_sets": "development" if study.data in DEVELOPMENT else "held out",
                    "data": study.data,
                    "design": study.design,
                    "calibrated": is_calibrated,
                    "metric": own.metric,
                    "trusted": own.trusted,
                    "covers": float(own.low <= truth <= own.high) if own.trusted else np.nan,
                    "width": own.high - own.low if own.trusted else np.nan,
                    "holds": float(worst <= truth) if worst == worst else np.nan,
                    "slack": truth - worst,
                }


def trust() -> None:
    warnings.simplefilter("ignore")  # Some periods have one class, or are set aside as faults.
    studies = (own for log in logged_periods.logs() for own in logged_periods.studies(*log))
    found = Table(record for study in studies for record in records(study))
    columns = {
        "estimates": ("trusted", "size"),
        "trusted": ("trusted", "mean"),
        "of_those_covered": ("covers", "mean"),
        "their_width": ("width", "mean"),
        "worst_case_holds": ("holds", "mean"),
        "its_median_slack": ("slack", "median"),
    }
    print_groups("By log", found, ["data", "design"], **columns)
    print_groups("In all", found, ["data_sets", "metric", "calibrated"], **columns)


def harm() -> None:
    rng = np.random.default_rng(0)
    rows: list[list[Any]] = []
    for n_labels, after in [(30, 0.88), (1000, 0.88), (30, 0.9)]:
        alarms = [first_harm(rng, n_labels, [after] * 365) is not None for _ in range(500)]
        rows.append([n_labels, f"{after} all year", rate(alarms), ""])
    for n_labels, after in [(30, 0.8), (30, 0.85), (100, 0.8), (1000, 0.85)]:
        days = [first_harm(rng, n_labels, [0.9] * 199 + [after] * 166) for _ in range(300)]
        delays = [np.inf if day is None else day - 198 for day in days]
        found = rate([0 < delay < np.inf for delay in delays])
        rows.append([n_labels, f"{after} from day 200", found, f"{np.median(delays):g}"])
    header = ["labels a day", "accuracy", "years with an alarm", "median days to it"]
    print_table("A reference of 5,000 rows at 0.9, and a limit of 0.02", header, rows)


def cost() -> None:
    warnings.simplefilter("ignore")
    rows = []
    for log in logged_periods.logs():
        study = next(logged_periods.studies(*log))
        asked = logs.task("score", "label", "accuracy", 0.5)
        logged = logged_reference(asked, as_table("reference", study.reference), None, 0)
        batches = [
            logged.read(as_table("batch", own.drop(columns="label"))) for own in study.batches
        ]

        def estimates(batches: list[Any] = batches[:10], logged: Any = logged) -> None:
            for own, pairs in batches:
                logged.estimator(pairs).estimate(own, pairs, 0.95, 0)

        def without_limit(estimates: Any = estimates) -> None:
            with mock.patch.object(estimator, "least_accuracy", return_value=None):
                estimates()

        whole, bare = best_times({"with": estimates, "without": without_limit}, 4).values()
        rows.append([study.data, 100 * bare, whole / bare - 1])
    print_table("One period", ["data", "the estimate's milliseconds", "the worst case adds"], rows)


if __name__ == "__main__":
    run_sections(__doc__, trust, harm, cost)
