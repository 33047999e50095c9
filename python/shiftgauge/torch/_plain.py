"""The MMD in plain PyTorch operations, for devices that the engine does not serve.

Nothing here reads a value back from the device, so values are not checked.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from shiftgauge import _core
from shiftgauge._engine import Sample
from shiftgauge._engine.backends import profiles
from shiftgauge._engine.kernels import bandwidth
from shiftgauge._engine.kernels.classes import Kernel, RadialKernel


def without_autocast(device: torch.device) -> Any:
    available = torch.amp.autocast_mode.is_autocast_available(device.type)
    return torch.autocast(device.type, enabled=False) if available else contextlib.nullcontext()


def loss_dtype(tensors: Sequence[Tensor]) -> torch.dtype:
    return torch.float64 if any(t.dtype == torch.float64 for t in tensors) else torch.float32


def nan_unless_finite(tensors: Sequence[Tensor]) -> Tensor:
    """Return 0 if every value is finite, and otherwise NaN with a gradient of NaN everywhere."""
    device, dtype = tensors[0].device, loss_dtype(tensors)
    finite = torch.stack([tensor.isfinite().all().to(device) for tensor in tensors]).all()
    factor = torch.where(finite, 0.0, math.nan)
    return torch.stack([(t.to(device, dtype) * factor).sum() for t in tensors]).sum()


def mmd2(
    variables: Sequence[Mapping[str, Tensor]], kernels: Sequence[Kernel], estimator: str
) -> Tensor:
    tensors = [tensor for pair in variables for tensor in pair.values()]
    if len(devices := {str(tensor.device) for tensor in tensors}) > 1:
        raise ValueError(f"the tensors must be on one device, not on {sorted(devices)}")
    dtype = loss_dtype(tensors)
    m, n = (len(tensor) for tensor in tensors[:2])
    left_out = 1 if estimator == "unbiased" else 0  # The pairs of each row with itself.
    if min(m, n) <= left_out:
        raise ValueError(
            f"the {estimator} estimator needs at least {1 + left_out} rows in each batch"
        )
    with without_autocast(tensors[0].device):
        k = math.prod(
            _gram(_pooled(pair, m, n).to(dtype), kernel)
            for pair, kernel in zip(variables, kernels, strict=True)
        )
        assert isinstance(k, Tensor)
        if left_out:
            k = k - torch.diag(k.diagonal())
        within = k[:m, :m].sum() / (m * (m - left_out)) + k[m:, m:].sum() / (n * (n - left_out))
        return within - 2 * k[:m, m:].mean() + nan_unless_finite(tensors)


def _pooled(pair: Mapping[str, Tensor], m: int, n: int) -> Tensor:
    x, y = (tensor[:, None] if tensor.ndim == 1 else tensor for tensor in pair.values())
    if x.ndim != 2 or (x.shape, y.shape) != ((m, x.shape[1]), (n, x.shape[1])):
        raise ValueError(
            f"{' and '.join(pair)} must be matrices of {m} and {n} rows with the same columns, "
            f"not of shapes {tuple(x.shape)} and {tuple(y.shape)}"
        )
    return torch.cat([x, y])


def _gram(z: Tensor, kernel: Kernel) -> Tensor:
    unfitted = isinstance(kernel, RadialKernel) and kernel.sigma is None
    if isinstance(kernel, RadialKernel):
        metric, terms = (kernel._at_median(1.0) if unfitted else kernel)._formula()
    else:  # which needs only the width
        metric, terms = kernel._fitted(
            [Sample("x", torch.empty(0, z.shape[1], device="cpu").numpy(), 0.0)]
        )._formula()
    measures = z @ z.T if metric == "dot" else _distances(z, metric)
    if unfitted:
        measures = measures / _median(z.detach(), measures.detach())
    return torch.stack([profiles.value(term, measures) for term in terms]).mean(dim=0)


def _distances(z: Tensor, metric: str) -> Tensor:
    if metric == "manhattan":
        return torch.cdist(z, z, p=1)
    z = z - z.detach().median(dim=0).values
    products = z @ z.T
    norms = products.diagonal()[:, None] + products.diagonal()
    squares = norms - 2 * products
    apart = squares > 8 * torch.finfo(z.dtype).eps * norms  # below that it is rounding
    return torch.where(apart, squares, 1).sqrt() * apart


def _median(z: Tensor, distances: Tensor) -> Tensor:
    """Return the median of the positive distances, as `median_distance` takes it."""
    if len(z) > bandwidth.SUBSAMPLE:
        ranked = (
            z @ torch.as_tensor(_core.direction(z.shape[1]), dtype=z.dtype, device=z.device)
        ).argsort()
        rows = bandwidth.evenly_spaced(ranked)
        distances = distances[rows][:, rows]
    falling = distances.triu(1).flatten().sort(descending=True).values
    positive = (falling > 0).sum()
    middle = falling[torch.stack([(positive - 1).clamp(min=0) // 2, positive // 2])].mean()
    return torch.where(positive > 0, middle, 1)
