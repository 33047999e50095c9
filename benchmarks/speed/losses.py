"""Times a step of `MMDLoss`, forward and backward, beside the same loss in plain PyTorch."""

from __future__ import annotations

import functools
from typing import Any

import torch

import shiftgauge as sg
from benchmarks.harness import Call, best_times, machine, print_table

BATCHES, WIDTHS = (32, 128, 512), (64, 256, 2048)


def plain_loss(sigma: float, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """The unbiased MMD^2 of equal batches, as it is usually written."""
    z, n = torch.cat([x, y]), len(x)
    norms = z.square().sum(1)
    k = torch.exp((norms[:, None] + norms - 2 * z @ z.T) / (-2 * sigma**2))
    within = (k[:n, :n].sum() + k[n:, n:].sum() - 2 * n) / (n * (n - 1))
    return within - 2 * k[:n, n:].mean()


def step(is_ours: bool, batch: int, width: int) -> Call:
    torch.manual_seed(0)
    deviations = torch.arange(1, width + 1) ** -0.5
    x, y = ((torch.randn(batch, width) * deviations).relu().requires_grad_() for _ in "xy")
    sigma = sg.median_distance(x.detach(), y.detach())
    loss: Any = functools.partial(plain_loss, sigma)
    if is_ours:
        loss = sg.torch.MMDLoss(kernel=sg.Gaussian(sigma))
    return lambda: torch.autograd.grad(loss(x, y), (x, y))[0]


def cell(batch: int, width: int) -> str:
    calls = {is_ours: step(is_ours, batch, width) for is_ours in (True, False)}
    found, wanted = (call() for call in calls.values())
    if (found - wanted).abs().max() > 1e-3 * wanted.abs().max():
        raise SystemExit(f"the gradients disagree at {batch} rows of {width} columns")
    # They take turns in one process, as a loss does with the layers around it.
    own, peer = best_times(calls, rounds=max(15, 2**22 // (batch * width) // 8)).values()
    return f"{1e3 * own:.3g} ms, {peer / own:.2f}"


if __name__ == "__main__":
    print(machine())
    print_table(
        "Our time in float32, and how many times as long plain PyTorch takes",
        ["rows a side", *(f"d = {width:,}" for width in WIDTHS)],
        ([batch, *(cell(batch, width) for width in WIDTHS)] for batch in BATCHES),
    )
