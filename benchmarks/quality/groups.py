"""The level, power and speed of `group_tests`, and tests on donors and strata."""

from __future__ import annotations

import argparse
import itertools
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

import shiftgauge as sg
from benchmarks.harness import best_times, extra_memory, machine, print_table

Rng = np.random.Generator
Draw = Callable[[Rng, int], np.ndarray]
LEVELS = 0.05, 0.01, 0.001, 0.0001
DIGITS = load_digits().data

ROWS: dict[str, Draw] = {
    "digits": lambda rng, n: DIGITS[rng.integers(len(DIGITS), size=n)],
    "t(2), d = 5": lambda rng, n: rng.standard_t(2, (n, 5)),
    "a far cluster of 0.1%": lambda rng, n: (
        rng.normal(size=(n, 5)) + 30 * (rng.random((n, 1)) < 1e-3)
    ),
}


def screen(x: np.ndarray, n: int, m: int, **options: Any) -> sg.GroupTests:
    """The first n rows are the control, and the others are in groups of m."""
    labels = np.maximum((np.arange(len(x)) - n) // m, -1)
    return sg.group_tests(x.astype(np.float32), labels, control=-1, **options)


def level() -> None:
    def row(name: str, n: int, m: int, n_controls: int, n_groups: int) -> list[Any]:
        rng, found = np.random.default_rng(0), []
        for kernel in itertools.islice(itertools.cycle([None, sg.Energy()]), n_controls):
            found.append(screen(ROWS[name](rng, n + m * n_groups), n, m, kernel=kernel, rng=rng))
        pvalues = np.concatenate([each.pvalues for each in found])
        ratios = [np.mean(pvalues <= p) / p if len(pvalues) * p >= 4 else "" for p in LEVELS]
        any_hit = np.mean([each.qvalues.min() <= 0.05 for each in found])
        return [name, n, m, f"{len(pvalues):,}", *ratios, any_hit]

    shapes = (300, 10, 80, 2500), (600, 50, 40, 2000), (40, 40, 600, 8)
    header = ["rows", "control", "group", "tests", *map(str, LEVELS), "screens with a hit"]
    rows = (row(name, *shape) for name in ROWS for shape in shapes)
    print_table("False alarms over the nominal rate", header, rows)


def power() -> None:
    def row(name: str, m: int, shift: float) -> list[Any]:
        rng, n, ours, theirs = np.random.default_rng(0), 600, [], []
        for _ in range(8):
            x = ROWS[name](rng, n + 50 * m)
            x[n:] += shift
            found = screen(x, n, m, rng=rng)
            ours += list(found.pvalues)
            groups = np.split(x[n:], 50)
            theirs += [
                sg.mmd_test(x[:n], y, kernel=found.kernel, run_length=None, rng=rng).pvalue
                for y in groups
            ]
        return [name, m, *(np.mean(np.array(each) <= 0.05) for each in (ours, theirs))]

    cases = (
        ("digits", 10, 1.3),
        ("digits", 50, 0.55),
        ("t(2), d = 5", 50, 0.25),
        ("digits", 200, 0.3),
    )
    print_table(
        "Power at 0.05", ["rows", "group", "`group_tests`", "`mmd_test`"], (row(*c) for c in cases)
    )


def donors() -> None:
    def rate(sizes: tuple[Any, Any], is_paired: bool, shift: float, spread: float) -> float:
        rng, found = np.random.default_rng(0), []
        for _ in range(200):
            labels = [np.arange(len(own)).repeat(own) for own in sizes]
            labels[1] += 0 if is_paired else 100
            effects = spread * rng.normal(size=(200, 5))
            x, y = (rng.normal(size=(len(own), 5)) + effects[own] for own in labels)
            test = sg.mmd_test(x, y + shift, x_groups=labels[0], y_groups=labels[1], rng=rng)
            found.append(test.pvalue <= 0.05)
        return float(np.mean(found))

    even, unlike, few = ([40] * 8,) * 2, ([100] * 8, [10] * 8), ([100] * 10, [8] * 4)
    cases = {
        "8 donors in both arms": (even, True, 0.25, 1),
        "the same, 100 against 10 rows each": (unlike, True, 0.35, 1),
        "8 + 8 donors, 100 against 10 rows each": (unlike, False, 0.5, 0.5),
        "the same, with no donor effect": (unlike, False, 0.25, 0),
        "10 + 4 donors, 100 against 8, a faint effect": (few, False, 0.5, 0.15),
    }
    rows = (
        [name, rate(sizes, is_paired, 0, spread), rate(sizes, is_paired, shift, spread)]
        for name, (sizes, is_paired, shift, spread) in cases.items()
    )
    print_table("`mmd_test` on donors, over 200 runs", ["", "level", "power"], rows)


def strata() -> None:
    def row(shift: float, runs: int) -> list[Any]:
        rng, found = np.random.default_rng(0), []
        for _ in range(runs):
            a, b = (rng.random(300) < share for share in (0.2, 0.6))
            x, y = (rng.normal(size=(300, 5)) + 4 * own[:, None] for own in (a, b))
            y[b] *= [1 + shift, 1, 1, 1, 1]
            y[b, 0] -= 4 * shift
            test = sg.mmd_test(x, y, x_strata=a, y_strata=b, rng=rng)
            alone = sg.mmd_test(x[a], y[b], rng=rng)
            found.append([test.pvalue <= 0.05, alone.pvalue <= 0.05, test.worst_stratum])
        return [shift, *np.mean(found, axis=0)]

    header = ["widening of one stratum", "with strata", "that stratum alone", "named as the worst"]
    print_table("The mix moves from 20/80 to 60/40", header, [row(0, 600), row(0.9, 200)])


def speed(peer: str | None) -> None:
    rng, n, count = np.random.default_rng(0), 5000, 10_000
    labels = np.append(np.full(n, -1), np.arange(count).repeat(rng.integers(30, 171, count)))
    x = rng.standard_normal((len(labels), 50), np.float32) / np.sqrt(np.arange(1, 51, dtype="f4"))
    x[labels % 100 == 0, :5] += 0.6
    energy, ones, found = sg.Energy(), np.ones(n, np.float32), []

    def call() -> None:
        found.append(sg.group_tests(x, labels, control=-1, kernel=energy, rng=0))

    megabytes = extra_memory(call)[1]
    calls = {0: call, 1: lambda: sg.kernel_matmul(x, x[:n], ones, kernel=energy)}
    own, matmul = best_times(calls, rounds=1).values()
    hits = np.flatnonzero(found[0].qvalues <= 0.05)
    row = [own, own / matmul, round(megabytes), np.sum(hits % 100 == 0), np.sum(hits % 100 > 0)]
    header = ["seconds", "times `kernel_matmul`", "extra MB", "of 100 hits", "false ones"]
    print_table(f"{count:,} groups, {len(x):,} rows", header, [row])
    if peer:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder, "cells.npz"), x=x[labels < 2], labels=labels[labels < 2])
            script = Path(__file__).parents[1] / "peers/run_pertpy.py"
            printed = subprocess.check_output([peer, script, path], text=True).splitlines()[-1]
        seconds, *distances = map(float, printed.split())
        gap = abs(found[0].mmd2[:2] - distances).max()
        row = [seconds / 2, f"{seconds / 2 * count / own:,.0f}", float(gap)]
        print_table(
            "pertpy, on two groups", ["seconds a group", "times ours", "gap in E-distance"], [row]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pertpy", metavar="PYTHON", help="of an environment that has pertpy")
    sections = {
        "speed": lambda: speed(given.pertpy),
        "level": level,
        "power": power,
        "donors": donors,
        "strata": strata,
    }
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    given = parser.parse_args()
    print(machine())
    for section in given.only:
        sections[section]()
