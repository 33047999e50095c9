"""A first run on a GPU: the tests, a sweep of the kernels' shapes, and the table beside PyTorch.

The tests and the sweep stop at a time limit, so that all of it takes under ten minutes. The table
times whole calls on tensors that are on the device.
"""

from __future__ import annotations

import importlib.util
import itertools
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor
from triton import OutOfResources

import shiftgauge as sg
from benchmarks.harness import Call, best_times, normal_pair, print_table, run_sections
from shiftgauge._engine.backends.gpu import tuning

ROWS, MANY_ROWS, BLOCK = 65_536, 1_000_000, 8192
WIDTHS = (16, 64, 768)
TEST_SECONDS, SWEEP_SECONDS = 240, 150
SHAPES = list(itertools.starmap(tuning.Tuning, itertools.product((128, 64), (8, 4), (3, 4, 2))))


def tensors(rows: int, width: int) -> list[Tensor]:
    return [torch.tensor(sample, device="cuda") for sample in normal_pair(rows, rows, width)]


def by_products(a: Tensor, b: Tensor, rate: float) -> Tensor:
    squares = a.square().sum(1)[:, None] + b.square().sum(1) - 2 * a @ b.T
    return torch.exp(-rate * squares).sum()


def by_cdist(a: Tensor, b: Tensor, rate: float) -> Tensor:
    return torch.cdist(a, b).square_().mul_(-rate).exp_().sum()


def blocked(total: Callable[..., Tensor], x: Tensor, y: Tensor, rate: float) -> float:
    """The biased MMD^2, over one triangle of the pooled rows."""
    blocks = [(rows, sign / len(z)) for z, sign in ((x, 1), (y, -1)) for rows in z.split(BLOCK)]
    sums = [
        (total(a, b, rate), v * w * (2 if j else 1))
        for i, (a, v) in enumerate(blocks)
        for j, (b, w) in enumerate(blocks[i:])
    ]
    values = torch.stack([value for value, _ in sums]).tolist()
    return math.fsum(value * weight for value, (_, weight) in zip(values, sums, strict=True))


def by_keops(x: Tensor, y: Tensor, rate: float) -> float:
    from pykeops.torch import LazyTensor

    def mean(a: Tensor, b: Tensor) -> float:
        squares = ((LazyTensor(a[:, None]) - LazyTensor(b[None])) ** 2).sum(-1)
        return (-rate * squares).exp().sum(1).double().sum().item() / (len(a) * len(b))

    return mean(x, x) + mean(y, y) - 2 * mean(x, y)


def ours(x: Tensor, y: Tensor, sigma: float, precision: str) -> float:
    with sg.config(precision=precision):
        return sg.mmd2(x, y, kernel=sg.Gaussian(sigma), estimator="biased")


def tests() -> None:
    """Compiling the tests' kernels is most of their time, so several processes share them."""
    file = Path(__file__).parents[2] / "tests/engine/test_gpu.py"
    processes = str(min(8, os.cpu_count() or 1))
    limit = f"--session-timeout={TEST_SECONDS}"
    status = subprocess.call([sys.executable, "-m", "pytest", "-q", "-n", processes, limit, file])
    if status:
        print("The tests failed, or ran out of time. Do not trust the figures below.")


def sweep() -> None:
    """Time the MMD's kernel in each shape. The best belongs in _backends/gpu/tuning.py."""
    deadline, pairs = time.monotonic() + SWEEP_SECONDS, [tensors(ROWS, d) for d in WIDTHS]

    def milliseconds(x: Tensor, y: Tensor) -> float | str:
        def call() -> float:
            return ours(x, y, math.sqrt(2 * x.shape[1]), "auto")

        try:
            call()  # This compiles it.
        except OutOfResources:
            return "does not fit"
        return 1000 * best_times({"call": call}, 3)["call"]

    rows = []
    for shape in itertools.takewhile(lambda _: time.monotonic() < deadline, SHAPES):
        with mock.patch.object(tuning, "choose", return_value=shape):
            rows.append([*shape, *(milliseconds(*pair) for pair in pairs)])
    present = tuning.choose(torch.cuda.get_device_capability(), tuning.Load.LIGHT)
    header = [*tuning.Tuning._fields, *(f"d = {width}" for width in WIDTHS)]
    print_table(f"`mmd2` in each shape, in ms; this GPU now takes {present}", header, rows)


def peers() -> None:
    """Each call ends by reading its value, and so waits for the device."""
    keops = bool(importlib.util.find_spec("pykeops"))

    def row(width: int) -> list[object]:
        (x, y), sigma = tensors(ROWS, width), math.sqrt(2 * width)
        rate, compiled = 0.5 / sigma**2, torch.compile(by_products, dynamic=False)
        calls: list[Call] = [
            lambda: ours(x, y, sigma, "auto"),
            lambda: ours(x, y, sigma, "fast"),
            lambda: blocked(compiled, x, y, rate),
            lambda: blocked(by_cdist, x, y, rate),
        ]
        if keops:
            calls.append(lambda: by_keops(x, y, rate))
        exact = ours(x, y, sigma, "float64")
        errors = [abs(call() - exact) for call in calls]  # which also compiles them
        assert max(errors) < 1e-4, errors
        times = list(best_times(dict(enumerate(calls)), 5).values())
        return [width, *(1000 * t for t in times), times[2] / times[0], errors[0]]

    names = ["shiftgauge", '`"fast"`', "`torch.compile`", "`torch.cdist`"]
    if keops:
        names.append("KeOps")
    print_table(
        f"Gaussian MMD of {ROWS:,} + {ROWS:,} rows on {torch.cuda.get_device_name()}, in ms",
        ["d", *names, "times `torch.compile`", "our error"],
        map(row, WIDTHS),
    )


def million() -> None:
    x, y = tensors(MANY_ROWS, 64)
    calls = {"`mmd_test`": lambda: sg.mmd_test(x, y, kernel=sg.Gaussian(11.0), rng=0)}
    title = f"One kernel on {MANY_ROWS:,} + {MANY_ROWS:,} rows, d = 64"
    print_table(title, ["", "seconds"], best_times(calls, 2).items())


if __name__ == "__main__":
    run_sections(__doc__, tests, sweep, peers, million)
