"""Plots power against seconds, beside Compress Then Test and on its benchmark.

    python -m benchmarks.peers.sketch_curve PYTHON_WITH_GOODPOINTS docs/evidence/sketch.png

The benchmark is 262,144 normal rows a side in 10 columns, whose means are 0.012 apart. Run i has
the same rows for every method. Every method has one thread, since Compress Then Test uses no more.
"""

from __future__ import annotations

import argparse
import functools
import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROWS, WIDTH, SHIFT = 262_144, 10, 0.012
MEDIAN_DISTANCE = 4.32  # of such rows
RUNS = 32
FEW_ROWS, FEW_ROWS_RUNS, TIMED_ROWS = 2048, 400, 32_768

Test = Callable[[np.ndarray, np.ndarray, int], bool]
"""It says whether it finds a shift between two samples at the level 0.05, given a seed."""


class Point(NamedTuple):
    """Holds one setting of a method, the processor seconds of a run, and its power."""

    method: str
    setting: str
    seconds: float
    power: float
    runs: int


def measured(method: str, setting: str, test: Test, runs: int, rows: int = ROWS) -> Point:
    """Run a test. With fewer rows, the shift grows so that it is as hard to find."""
    seconds, found = [], []
    for run in range(runs):
        x, y = np.random.default_rng([rows, run]).standard_normal((2, rows, WIDTH), np.float32)
        y[:, 0] += SHIFT * (ROWS / rows) ** 0.5
        start = time.process_time()
        found.append(test(x, y, run))
        seconds.append(time.process_time() - start)
    return Point(method, setting, float(np.median(seconds)), float(np.mean(found)), runs)


def theirs() -> list[Point]:
    from goodpoints.ctt import ctt

    def test(g: int, x: np.ndarray, y: np.ndarray, seed: int) -> bool:
        x, y = x.astype(np.float64), y.astype(np.float64)
        return bool(ctt(x, y, g, lam=MEDIAN_DISTANCE, null_seed=seed, statistic_seed=seed).rejects)

    return [
        measured("Compress Then Test", f"g = {g}", functools.partial(test, g), runs)
        for g, runs in ((0, RUNS), (1, RUNS // 2), (2, RUNS // 4))
    ]


def ours() -> list[Point]:
    import shiftgauge as sg

    def test(**options: Any) -> Test:
        return lambda x, y, seed: sg.mmd_test(x, y, rng=seed, **options).pvalue <= 0.05

    same = sg.Gaussian(MEDIAN_DISTANCE / 2**0.5)  # That is exp(-r^2 / lam^2).
    points = []
    with sg.config(threads=1):
        for name, kernel, efforts in (("its kernel", same, [0.1]), ("default", None, [0.25, 1])):
            for effort in efforts:
                sketch = test(method="sketch", kernel=kernel, effort=effort)
                points.append(measured(f"sketch, {name}", f"effort {effort}", sketch, RUNS))
            exact = measured(f"exact, {name}", "", test(kernel=kernel), FEW_ROWS_RUNS, FEW_ROWS)
            timed = measured("", "", test(kernel=kernel), 1, TIMED_ROWS)
            points.append(exact._replace(seconds=timed.seconds * (ROWS / TIMED_ROWS) ** 2))
        block = test(method="block", kernel=same)
        points.append(measured("block, its kernel", "256 rows", block, RUNS))
    return points


def plot(points: list[Point], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7.5, 4), layout="constrained")
    axes = figure.subplots()
    for method in dict.fromkeys(point.method for point in points):
        own = [point for point in points if point.method == method]
        errors = [(p.power * (1 - p.power) / p.runs) ** 0.5 for p in own]
        seconds, powers = [p.seconds for p in own], [p.power for p in own]
        axes.errorbar(seconds, powers, errors, marker="o", elinewidth=0.7, label=method)
    axes.axhline(0.05, color="grey", linestyle=":")
    axes.set(xscale="log", xlabel="seconds of one thread", ylim=(0, 1))
    axes.set(ylabel="power at 0.05, with its standard error")
    axes.set_title(f"{ROWS:,} rows a side, d = {WIDTH}, means {SHIFT} apart")
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    from benchmarks.harness import machine, print_table

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has goodpoints")
    parser.add_argument("picture")
    given = parser.parse_args()
    program = "import json, sketch_curve; print(json.dumps(sketch_curve.theirs()))"
    output = subprocess.check_output([given.python, "-c", program], cwd=Path(__file__).parent)
    points = ours() + [Point(*each) for each in json.loads(output)]
    print_table(machine(), Point._fields, points)
    plot(points, given.picture)


if __name__ == "__main__":
    main()
