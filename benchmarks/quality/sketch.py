"""The sketched test and estimator: speed, memory, level, power and error."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import shiftgauge as sg
from benchmarks.harness import (
    best_times,
    extra_memory,
    normal_pair,
    print_table,
    rate,
    run_sections,
)
from benchmarks.quality.level import Case, Rng, clustered, split
from benchmarks.quality.sketch_shifts import ROWS, SHIFTS, Shift

MILLION = 1_000_000
FEW_ROWS = 2048


def sketch(x: Any, y: Any, **options: Any) -> sg.MMDTest:
    return sg.mmd_test(x, y, method="sketch", **options)


def speed() -> None:
    x, y = normal_pair(MILLION, MILLION, 16)
    megabytes = extra_memory(lambda: sketch(x, y))[1]
    calls = {
        "exact": lambda: sg.mmd_test(x[:ROWS], y[:ROWS]),
        "test": lambda: sketch(x, y),
        "estimate": lambda: sg.mmd2(x, y, estimator="sketch"),
    }
    seconds = best_times(calls, rounds=2)
    exact = seconds["exact"] * (MILLION / ROWS) ** 2
    print_table(
        f"1,000,000 + 1,000,000 rows, d = 16; the exact test is extrapolated from {ROWS:,} a side",
        ["exact test", "sketched test", "times faster", "its extra MB", "sketched `mmd2`"],
        [[exact, seconds["test"], exact / seconds["test"], megabytes, seconds["estimate"]]],
    )


def files() -> None:
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("x.npy", "y.npy")]
        for path in paths:
            np.save(path, rng.standard_normal((10 * MILLION, 16), np.float32))
        for size in (MILLION, 10 * MILLION):
            x, y = (np.load(path, mmap_mode="r")[:size] for path in paths)
            rows.append([f"{size:,}", *extra_memory(lambda x=x, y=y: sketch(x, y))])
    print_table("The sketched test on files, d = 16", ["rows a side", "seconds", "extra MB"], rows)


def groups(rng: Rng) -> Case:
    (x, x_groups), (y, y_groups) = clustered(rng, 250, 8), clustered(rng, 275, 8)
    return x, y, {"x_groups": x_groups, "y_groups": y_groups}


NULLS: dict[str, Callable[[Rng], Case]] = {
    "normal, 2,000 + 2,200": lambda rng: split(rng.normal(size=(4200, 10)), 2000),
    "heavy ties, 6 binary columns": lambda rng: split(rng.random((4200, 6)) < 0.05, 2000),
    "Cauchy tails": lambda rng: split(rng.standard_cauchy((4200, 10)), 2000),
    "100 against 4,100": lambda rng: split(rng.normal(size=(4200, 10)), 100),
    "clusters of 8, with groups": groups,
}


def false_alarms() -> None:
    runs = 2000

    def alarm(name: str, run: int) -> bool:
        rng = np.random.default_rng(run)
        x, y, units = NULLS[name](rng)
        return sketch(x, y, effort=0.1, n_resamples=39, rng=rng, **units).pvalue <= 0.05

    rows = ([name, rate([alarm(name, run) for run in range(runs)])] for name in NULLS)
    print_table(f"False alarms at 0.05, {runs:,} runs", ["data", "rate"], rows)


def found(test: Callable[..., sg.MMDTest], shift: Shift, rows: int, runs: int) -> np.ndarray:
    """Return whether the test finds the shift in each run. Run i has the same rows for any test."""
    generators = (np.random.default_rng([rows, run]) for run in range(runs))
    return np.array(
        [test(*shift(rng, rows), n_resamples=399, rng=rng).pvalue <= 0.05 for rng in generators]
    )


def power() -> None:
    runs, paired, small_runs = 64, 6, 200

    def row(name: str) -> list[str]:
        shift = SHIFTS[name]
        sketched = found(sketch, shift, ROWS, runs)
        small = found(sg.mmd_test, shift, FEW_ROWS, small_runs)
        exact = found(sg.mmd_test, shift, ROWS, paired)
        both = f"{sketched[:paired].sum()} and {exact.sum()}"
        return [name, f"{sketched.mean():.2f}", f"{small.mean():.2f}", both]

    header = [
        f"shift at {ROWS:,} rows a side",
        f"sketch, {runs} runs",
        f"exact, scaled to {FEW_ROWS:,} rows, {small_runs} runs",
        f"found by sketch and exact in the same {paired} runs",
    ]
    print_table("Power at 0.05", header, map(row, SHIFTS))


def error() -> None:
    def rows() -> Iterator[list[Any]]:
        rng = np.random.default_rng(0)
        for size in (4096, 16384, 32768):
            cells = []
            for width in (16, 64, 256):
                x, y = rng.standard_normal((2, size, width), np.float32)
                exact = sg.mmd_test(x, y, kernel=sg.Gaussian(), rng=rng)
                options = {"kernel": exact.kernel, "estimator": "sketch", "rng": rng}
                errors = [sg.mmd2(x, y, **options) - exact.mmd2 for _ in range(12)]
                cells.append(np.sqrt(np.mean(np.square(errors))) / exact.null_distribution.std())
            yield [f"{size:,}", *(f"{cell:.2f}" for cell in cells)]

    print_table(
        "The estimate's root mean square error over 12 seeds, in exact null standard deviations",
        ["rows a side", "d = 16", "d = 64", "d = 256"],
        rows(),
    )


if __name__ == "__main__":
    run_sections(__doc__, speed, files, false_alarms, power, error)
