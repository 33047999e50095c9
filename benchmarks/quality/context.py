"""The level and the power of the tests with strata, of `given`, and of the classifier test."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.signal import lfilter

import shiftgauge as sg
from benchmarks.harness import print_table, rate, run_sections

RESAMPLES = 199
Rng = np.random.Generator


def regions(rng: Rng, size: int, moved: bool) -> np.ndarray:
    return rng.choice(3, size, p=[0.2, 0.3, 0.5] if moved else [0.5, 0.3, 0.2])


def temperatures(rng: Rng, size: int, moved: bool) -> np.ndarray:
    return rng.normal(0.5 if moved else 0, size=size)


def strata() -> None:
    def row(
        name: str, context: Callable[..., np.ndarray], m: int, n: int, shift: float, runs: int
    ) -> list[str]:
        rng, pvalues = np.random.default_rng(0), []
        options = {"n_resamples": RESAMPLES, "rng": rng, "method": "sketch"}
        for _ in range(runs):
            of_x, of_y = context(rng, m, False), context(rng, n, True)
            x, y = (own[:, None] + rng.normal(size=(len(own), 3)) for own in (of_x, of_y))
            x, y = x.astype(np.float32), (y + np.array([shift, 0, 0])).astype(np.float32)
            given = sg.mmd_test(x, y, x_strata=of_x, y_strata=of_y, **options)
            pvalues.append([given.pvalue, sg.mmd_test(x, y, **options).pvalue])
        return [name, f"{m:,} + {n:,}", f"{runs:,}", *map(rate, np.transpose(pvalues) <= 0.05)]

    rows = [
        row("the mix of 3 regions changes", regions, 500, 500, 0, 1000),
        row("the same", regions, 1000, 100, 0, 500),
        row("a numeric context moves by 0.5", temperatures, 1000, 1000, 0, 500),
        row("the same", temperatures, 25_000, 25_000, 0, 100),
        row("the regions' mix, and a mean of 0.3 within them", regions, 500, 500, 0.3, 200),
        row("the numeric context, and the same mean", temperatures, 500, 500, 0.3, 200),
    ]
    print_table("Share of p <= 0.05", ["data", "rows", "runs", "with strata", "without"], rows)


def dependent() -> None:
    """Rows that depend on their neighbours, where the samples' sizes differ tenfold."""

    def series(rng: Rng, size: int, moved: bool) -> tuple[np.ndarray, np.ndarray]:
        hours = np.arange(size) % (8 if moved else 12)
        return lfilter([1], [1, -0.7], rng.normal(size=size)) + hours, hours

    def patients(rng: Rng, size: int, moved: bool) -> tuple[np.ndarray, np.ndarray]:
        region = regions(rng, size // 8, moved)
        means = np.repeat(rng.normal(2 * region), 8)
        return rng.normal(means, 0.5), np.repeat(region, 8)

    def row(
        name: str, make: Callable[..., Any], shift: float, runs: int, **units: Any
    ) -> list[str]:
        rng, pvalues = np.random.default_rng(0), []
        options = {"n_resamples": RESAMPLES, "rng": rng, **units}
        for _ in range(runs):
            (x, of_x), (y, of_y) = make(rng, 3200, False), make(rng, 320, True)
            x, y = x.astype(np.float32), (y + shift).astype(np.float32)
            given = sg.mmd_test(x, y, x_strata=of_x, y_strata=of_y, **options)
            pvalues.append([given.pvalue, sg.mmd_test(x, y, **options).pvalue])
        return [name, str(runs), *map(rate, np.transpose(pvalues) <= 0.05)]

    groups = {"x_groups": np.arange(3200) // 8, "y_groups": np.arange(320) // 8}
    rows = [
        row("runs of 24, and the mix of hours changes", series, 0, 300, run_length=24),
        row("the same, and a mean of 1.5 within them", series, 1.5, 100, run_length=24),
        row("groups of 8, and the mix of regions changes", patients, 0, 300, **groups),
        row("the same, and a mean of 1 within them", patients, 1, 100, **groups),
    ]
    print_table("Share of p <= 0.05", ["3,200 + 320 rows", "runs", "with strata", "without"], rows)


def given() -> None:
    def table(rng: Rng, size: int, moved: bool) -> dict[str, np.ndarray]:
        region, temperature = regions(rng, size, moved), temperatures(rng, size, moved)
        return {
            "region": np.array(["north", "south", "west"])[region],
            "temperature": temperature,
            "price": rng.normal(region),
            "plan": np.where(rng.random(size) < 0.2 + 0.3 * region, "pro", "free"),
            "load": rng.normal(temperature),
        }

    def row(
        name: str, context: list[str], columns: list[str], shift: float, runs: int
    ) -> list[str]:
        rng, alarms = np.random.default_rng(0), []
        for _ in range(runs):
            x, y = table(rng, 1000, False), table(rng, 500, True)
            y["price"] += shift
            reports = (sg.compare(x, y, columns=columns, given=own) for own in (context, None))
            alarms.append([report.shifted() for report in reports])
        return [name, str(runs), *map(rate, np.transpose(alarms))]

    both, columns = ["region", "temperature"], ["price", "plan", "load"]
    rows = [
        row("the mix of regions changes", ["region"], ["price", "plan"], 0, 500),
        row("the regions' mix and the temperature change", both, columns, 0, 500),
        row("the same, and a mean of 0.4 within them", both, columns, 0.4, 100),
    ]
    header = ["1,000 + 500 rows", "runs", "with `given`", "without"]
    print_table("Share of `compare` reports that fail", header, rows)


def classifier() -> None:
    def row(name: str, shift: float, scales: np.ndarray, runs: int) -> list[str]:
        rng, pvalues = np.random.default_rng(0), []
        for _ in range(runs):
            x, y = rng.normal(size=(2, 300, len(scales))) * scales
            y[:, 0] += shift
            tests = sg.classifier_test, sg.mmd_test
            pvalues.append([test(x, y, n_resamples=RESAMPLES, rng=rng).pvalue for test in tests])
        return [name, str(runs), *map(rate, np.transpose(pvalues) <= 0.05)]

    rows = [
        row("no shift", 0, np.ones(10), 200),
        row("a mean of 0.5 in one column", 0.5, np.ones(10), 50),
        row("the same, with the others 10 times as wide", 0.5, np.array([1] + [10] * 9), 50),
    ]
    header = ["300 + 300 rows of 10 columns", "runs", "`classifier_test`", "`mmd_test`"]
    print_table("Share of p <= 0.05", header, rows)


if __name__ == "__main__":
    run_sections(__doc__, strata, dependent, given, classifier)
