"""False alarms when there is no shift, and how often intervals cover the truth."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import shiftgauge as sg
from benchmarks.harness import print_table, rate, run_sections
from tests.support.cases import autoregressive, clustered

RUNS, TABLE_RUNS, RESAMPLES = 2000, 400, 199
Rng = np.random.Generator
Case = tuple[np.ndarray, np.ndarray, dict[str, Any]]


def split(z: np.ndarray, m: int) -> Case:
    return z[:m].astype(np.float32), z[m:].astype(np.float32), {}


def groups(rng: Rng, y_size: int = 8, noise: float = 0) -> Case:
    (x, x_groups), (y, y_groups) = clustered(rng, 40, 8), clustered(rng, 50, y_size)
    x, y = (z + noise * rng.normal(size=z.shape) for z in (x, y))
    return x, y, {"x_groups": x_groups, "y_groups": y_groups}


def series(rng: Rng, correlation: float, **options: Any) -> Case:
    x, y = (autoregressive(rng, 1000, memory=correlation) for _ in "xy")
    return x, y, options


def shuffled_series(rng: Rng) -> Case:
    x, y, _ = series(rng, 0.8)
    return rng.permutation(x), y, {}


NULLS: dict[str, Callable[[Rng], Case]] = {
    "normal, 300 + 400": lambda rng: split(rng.normal(size=(700, 10)), 300),
    "heavy ties, 6 binary columns": lambda rng: split(rng.random((700, 6)) < 0.05, 300),
    "20 against 2,000": lambda rng: split(rng.normal(size=(2020, 10)), 20),
    "tiny, 5 + 6": lambda rng: split(rng.normal(size=(11, 3)), 5),
    "Cauchy tails": lambda rng: split(rng.standard_cauchy((700, 10)), 300),
    "clusters of 8, with groups": groups,
    "the same, with no setting": lambda rng: (*groups(rng)[:2], {}),
    "loose clusters of 8 against 2, with groups": lambda rng: groups(rng, 2, 2),
    **{f"AR({r}), 1,000 + 1,000": partial(series, correlation=r) for r in (0.2, 0.5, 0.8, 0.95)},
    "AR(0.8), with x shuffled": shuffled_series,
    "AR(0.8), with `run_length=100`": partial(series, correlation=0.8, run_length=100),
    "AR(0.8), with `run_length=None`": partial(series, correlation=0.8, run_length=None),
}


def two_sample() -> None:
    def row(name: str) -> list[str]:
        rng, pvalues = np.random.default_rng(0), []
        for _ in range(RUNS):
            x, y, units = NULLS[name](rng)
            options = {"n_resamples": RESAMPLES, "rng": rng, **units}
            one, default = (sg.mmd_test(x, y, kernel=k, **options) for k in (sg.Gaussian(), None))
            columns = sg.feature_tests(x, y, **options)
            pvalues.append([one.pvalue, default.pvalue, columns.pvalues.min()])
        return [name, *map(rate, np.transpose(pvalues) <= 0.05)]

    header = [
        "data",
        "`mmd_test`, one kernel",
        "`mmd_test`, default",
        "`feature_tests`, any column",
    ]
    print_table(f"False alarms at 0.05, {RUNS:,} runs", header, map(row, NULLS))


def tables() -> None:
    def row(correlation: float) -> list[Any]:
        rng, alarms, found = np.random.default_rng(0), [], []
        for _ in range(TABLE_RUNS):
            x, y, _ = series(rng, correlation)
            alarms.append(sg.compare(x, y, rng=rng).shifted())
            y[:, 0] += (1 - correlation**2) ** -0.5
            found.append(sg.compare(x, y, rng=rng).shifted())
        return [correlation, rate(alarms), rate(found)]

    header = ["correlation", "false alarms", "power, for one deviation in one column"]
    print_table(f"`compare` on AR(1) series, {TABLE_RUNS} runs", header, map(row, (0.5, 0.8, 0.95)))


def others() -> None:
    rng, one = np.random.default_rng(0), sg.Gaussian(1.0)
    normal = rng.standard_normal
    tests: dict[str, Callable[[], Any]] = {
        "`mmd_test`, block method, 2,500 + 2,500": lambda: sg.mmd_test(
            *normal((2, 2500, 5)), kernel=sg.Gaussian(3.0), method="block", rng=rng
        ),
        "the same, default kernels": lambda: sg.mmd_test(
            *normal((2, 2500, 5)), method="block", rng=rng
        ),
        "`hsic_test`, 300 normal pairs": lambda: sg.hsic_test(
            *normal((2, 300, 3)), n_resamples=RESAMPLES, rng=rng
        ),
        "`hsic_test`, 12 pairs": lambda: sg.hsic_test(
            *normal((2, 12)), n_resamples=RESAMPLES, rng=rng
        ),
        "`relative_mmd_test`, equally far": lambda: sg.relative_mmd_test(
            normal(300), normal(200) + 1, normal(400) - 1, kernel=one
        ),
        "the same, both near, 1,000 against 100 rows": lambda: sg.relative_mmd_test(
            normal(1000), normal(1000) + 0.3, normal(100) + 0.3, kernel=one
        ),
        "the same, 100 against 1,000 rows": lambda: sg.relative_mmd_test(
            normal(1000), normal(100) + 0.3, normal(1000) + 0.3, kernel=one
        ),
        "the same, on AR(0.8) series": lambda: sg.relative_mmd_test(
            *(autoregressive(rng, 1000) + shift for shift in (0, 0.5, -0.5)), kernel=one
        ),
        "`hsic_test`, two AR(0.8) series": lambda: sg.hsic_test(
            *series(rng, 0.8)[:2], n_resamples=RESAMPLES, rng=rng
        ),
    }
    rows = (
        [name, rate([test().pvalue <= 0.05 for _ in range(RUNS)])] for name, test in tests.items()
    )
    print_table(f"False alarms at 0.05, {RUNS:,} runs", ["test", "rate"], rows)


def coverage() -> None:
    rng, rows = np.random.default_rng(0), []
    for m, n in ((100, 60), (1000, 1000)):
        for shift in (0, 0.1, 0.25, 1, 2):
            truth = 2 / 3**0.5 * (1 - np.exp(-(shift**2) / 6))
            rows.append([f"{m:,} + {n:,}", shift, float(truth)])
            for method in ("asymptotic", "distribution-free"):
                pairs = ((rng.normal(size=m), rng.normal(shift, size=n)) for _ in range(RUNS))
                found = [sg.mmd_interval(*z, kernel=sg.Gaussian(1.0), method=method) for z in pairs]
                rows[-1].append(f"{np.mean([i.low <= truth <= i.high for i in found]):.3f}")
                rows[-1].append(float(np.mean([i.high - i.low for i in found])))
    header = ["rows", "shift", "MMD^2", "asymptotic", "width", "distribution-free", "width"]
    print_table(f"Coverage at 0.95, N(0, 1) against N(shift, 1), {RUNS:,} runs", header, rows)


if __name__ == "__main__":
    run_sections(__doc__, two_sample, tables, others, coverage)
