"""The sums that have a formula, beside NumPy's means and SciPy's energy distance."""

from __future__ import annotations

import timeit
from collections.abc import Callable

import numpy as np
from scipy.stats import energy_distance

import shiftgauge as sg


def report(name: str, ours: Callable[[], object], peer: Callable[[], object]) -> None:
    rounds = [[timeit.timeit(call, number=1) for call in (ours, peer)] for _ in range(7)]
    own, other = 1000 * np.min(rounds, axis=0)
    print(f"| {name} | {own:.3g} | {other:.3g} | {own / other:.2f} |")


def linear(size: int, width: int, dtype: str = "float32", order: str = "C") -> None:
    pair = np.random.default_rng(0).normal(size=(2, size, width))
    x, y = (sample.astype(dtype, order) for sample in pair)
    report(
        f"Linear, {size:,} x {width}, {dtype}, {order} order",
        lambda: sg.mmd2(x, y, kernel=sg.Linear()),
        lambda: x.mean(axis=0) - y.mean(axis=0),
    )


def one_column(size: int, kernel: sg.Kernel) -> None:
    x, y = np.random.default_rng(0).normal(size=(2, size))
    report(
        f"{kernel}, {size:,}", lambda: sg.mmd2(x, y, kernel=kernel), lambda: energy_distance(x, y)
    )


if __name__ == "__main__":
    print("| kernel and rows a side | ms | NumPy or SciPy, ms | our time over theirs |")
    print("|---|---|---|---|")
    for shape in ((8192, 16), (8192, 64), (8192, 768), (10**6, 16), (10**6, 1)):
        linear(*shape)
    linear(8192, 1)
    linear(10**6, 4, order="F")
    linear(10**6, 1, "float64")
    linear(8192, 768, "float64")
    for size in (8192, 10**6):
        for kernel in (sg.Energy(), sg.Laplace(1.0), sg.Matern(1.0, nu=2.5)):
            one_column(size, kernel)
