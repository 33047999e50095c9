"""A first run on a GPU: the tests, a sweep of the kernels' shapes, and the table beside PyTorch.

The tests and the sweep stop at a time limit. The tables time whole calls on tensors that are on the
device.
"""

from __future__ import annotations

import functools
import importlib.util
import itertools
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from triton import OutOfResources

import shiftgauge as sg
from benchmarks.harness import Call, best_times, normal_pair, print_table, run_sections, timed
from benchmarks.speed.losses import plain_loss
from shiftgauge._engine import plan
from shiftgauge._engine.backends.gpu import tuning

ROWS, MANY_ROWS, BLOCK = 65_536, 1_000_000, 8192
WIDTHS = (16, 64, 768)
TEST_SECONDS, SWEEP_SECONDS = 240, 150
SHAPES = list(
    itertools.starmap(tuning.Tuning, itertools.product((128, 64), (8, 4), (3, 2), (64, 32)))
)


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
    """The MMD over all pairs, as its peers take it."""
    with sg.config(precision=precision), mock.patch.object(plan, "_WORTH_A_PILOT", math.inf):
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
    """Time the MMD's kernel in each shape. The best belongs in _engine/backends/gpu/tuning.py."""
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


def beside_pytorch(
    name: str, own: Call, plain: Callable[..., Any], use: Callable[..., Call]
) -> list[Any]:
    """Time our call, and `use(plain)` both as it is and compiled, with each one's first call."""

    def waited(call: Call) -> None:
        call()
        torch.cuda.synchronize()

    rivals = own, use(plain), use(torch.compile(plain, dynamic=False))
    calls = {i: functools.partial(waited, call) for i, call in enumerate(rivals)}
    first = [timed(call)[0] for call in calls.values()]
    return [
        name,
        *(1000 * seconds for seconds in best_times(calls, 20).values()),
        first[0],
        first[2],
    ]


def dense_gram(z: Tensor, sigma: float) -> Tensor:
    norms = z.square().sum(1)
    return torch.exp((norms[:, None] + norms - 2 * z @ z.T) / (-2 * sigma**2))


def dense_test(z: Tensor, sigma: float) -> Tensor:
    """The statistics of 1,000 splits into equal samples, under four bandwidths."""
    signs = (torch.rand(1000, len(z), device=z.device).argsort(1) % 2 * 2 - 1).float()
    grams = (dense_gram(z, sigma * share) for share in (0.3, 0.4, 0.6, 1))
    return torch.stack([(signs @ k * signs).sum(1) for k in grams])


def calls() -> None:
    def step(rows: int, width: int, is_fitted: bool) -> list[Any]:
        x, y = (z.requires_grad_() for z in tensors(rows, width))
        sigma = math.sqrt(2 * width)
        loss = sg.torch.MMDLoss(kernel=sg.Gaussian(None if is_fitted else sigma))
        return beside_pytorch(
            f"`MMDLoss`, {rows:,} a side, d = {width:,}" + ", ours alone fitted" * is_fitted,
            lambda: torch.autograd.grad(loss(x, y), (x, y)),
            plain_loss,
            lambda peer: lambda: torch.autograd.grad(peer(sigma, x, y), (x, y)),
        )

    def rows() -> Iterator[list[Any]]:
        for shape in itertools.product((64, 512, 16_384), (64, 2048)):
            yield step(*shape, False)
        yield step(64, 64, True)
        x, y = tensors(BLOCK, 64)
        z, kernel = torch.cat([x, y]), sg.Gaussian(11.0)
        for name, own, plain in (
            ("`gram`", lambda: sg.gram(z, kernel=kernel), dense_gram),
            ("a default test", lambda: sg.mmd_test(x, y, rng=0), dense_test),
        ):
            title = f"{name}, {len(z):,} pooled rows, d = 64"
            yield beside_pytorch(title, own, plain, lambda peer: lambda: peer(z, 11.0))

    header = ["", "ours, ms", "PyTorch", "compiled", "our first call, s", "compiled's"]
    print_table("Whole calls. A first call compiles, unless Triton's cache has it", header, rows())


def million() -> None:
    x, y = tensors(MANY_ROWS, 64)
    jobs = {
        "`mmd_test`": lambda: sg.mmd_test(x, y, kernel=sg.Gaussian(11.0), rng=0),
        "`mmd2`, by the expansion": lambda: sg.mmd2(x, y, kernel=sg.Gaussian(11.0)),
    }
    title = f"One kernel on {MANY_ROWS:,} + {MANY_ROWS:,} rows, d = 64"
    print_table(title, ["", "seconds"], best_times(jobs, 2).items())


if __name__ == "__main__":
    run_sections(__doc__, tests, sweep, peers, calls, million)
