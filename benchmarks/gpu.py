"""The GPU back end beside PyTorch and KeOps, as whole calls on tensors that are on the device."""

from __future__ import annotations

import importlib.util
import math
from collections.abc import Callable

import torch
from torch import Tensor

import shiftgauge as sg
from harness import Call, best_times, normal_pair, print_table, run_sections

ROWS, MANY_ROWS, BLOCK = 65_536, 1_000_000, 8192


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
            *[lambda: by_keops(x, y, rate)] * keops,
        ]
        exact = ours(x, y, sigma, "float64")
        errors = [abs(call() - exact) for call in calls]  # which also compiles them
        assert max(errors) < 1e-4, errors
        times = list(best_times(dict(enumerate(calls)), 5).values())
        return [width, *(1000 * t for t in times), times[2] / times[0], errors[0]]

    names = ["shiftgauge", '`"fast"`', "`torch.compile`", "`torch.cdist`", *["KeOps"] * keops]
    print_table(
        f"Gaussian MMD of {ROWS:,} + {ROWS:,} rows on {torch.cuda.get_device_name()}, in ms",
        ["d", *names, "times `torch.compile`", "our error"],
        map(row, (16, 64, 768)),
    )


def million() -> None:
    x, y = tensors(MANY_ROWS, 64)
    calls = {"`mmd_test`": lambda: sg.mmd_test(x, y, kernel=sg.Gaussian(11.0), rng=0)}
    title = f"One kernel on {MANY_ROWS:,} + {MANY_ROWS:,} rows, d = 64"
    print_table(title, ["", "seconds"], best_times(calls, 2).items())


if __name__ == "__main__":
    run_sections(__doc__, peers, million)
