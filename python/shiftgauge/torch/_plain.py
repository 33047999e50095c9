"""The MMD in plain PyTorch operations, for devices that the engine does not serve.

Nothing here reads a value back from the device, so values are not checked.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shiftgauge import _core
from shiftgauge._engine import Formula, Sample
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
    pools, m, n = pooled(variables, estimator)
    left_out = 1 if estimator == "unbiased" else 0  # The pairs of each row with itself.
    with without_autocast(tensors[0].device):
        k = math.prod(map(_gram, pools, kernels))
        assert isinstance(k, Tensor)
        if left_out:
            k = k - torch.diag(k.diagonal())
        within = k[:m, :m].sum() / (m * (m - left_out)) + k[m:, m:].sum() / (n * (n - left_out))
        return within - 2 * k[:m, m:].mean() + nan_unless_finite(tensors)


def pooled(
    variables: Sequence[Mapping[str, Tensor]], estimator: str
) -> tuple[list[Tensor], int, int]:
    """Return each variable's x above its y, in the type of the loss, and their numbers of rows."""
    tensors = [tensor for pair in variables for tensor in pair.values()]
    if len(devices := {str(tensor.device) for tensor in tensors}) > 1:
        raise ValueError(f"the tensors must be on one device, not on {sorted(devices)}")
    m, n = (len(tensor) for tensor in tensors[:2])
    if min(m, n) < (least := 2 if estimator == "unbiased" else 1):
        raise ValueError(f"the {estimator} estimator needs at least {least} rows in each batch")
    return [_pooled(pair, m, n).to(loss_dtype(tensors)) for pair in variables], m, n


def _pooled(pair: Mapping[str, Tensor], m: int, n: int) -> Tensor:
    x, y = (tensor[:, None] if tensor.ndim == 1 else tensor for tensor in pair.values())
    if x.ndim != 2 or (x.shape, y.shape) != ((m, x.shape[1]), (n, x.shape[1])):
        raise ValueError(
            f"{' and '.join(pair)} must be matrices of {m} and {n} rows with the same columns, "
            f"not of shapes {tuple(x.shape)} and {tuple(y.shape)}"
        )
    return torch.cat([x, y])


def fitted(kernel: Kernel, z: Tensor) -> tuple[Formula, Tensor | None]:
    """Return a kernel's formula; and if it has no bandwidth, the unit of its distances."""
    if isinstance(kernel, RadialKernel) and kernel.sigma is None:
        formula = kernel._at_median(1.0)._formula()
        return formula, _median(z.detach(), formula.metric)
    # Any other kernel needs only the width.
    return kernel._fitted([Sample("x", np.empty((0, z.shape[1])), 0.0)])._formula(), None


def _gram(z: Tensor, kernel: Kernel) -> Tensor:
    (metric, terms), unit = fitted(kernel, z)
    measures = z @ z.T if metric == "dot" else _distances(z, metric)
    if unit is not None:
        measures = measures / unit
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


def _median(z: Tensor, metric: str) -> Tensor:
    """Return the median of the positive distances, as `median_distance` takes it."""
    if len(z) > bandwidth.SUBSAMPLE:
        direction, places = _subsample(*z.shape, z.device, z.dtype)
        z = z[(z * direction).sum(1).argsort()[places]]
    power = 2 if metric == "euclidean" else 1
    if z.is_cuda or z.is_cpu:
        distances = torch.nn.functional.pdist(z, power)
    else:
        distances = _distances(z, metric).triu(1).flatten()
    falling, positive = distances.sort(descending=True).values, (distances > 0).sum()
    middle = falling[torch.stack([positive - 1, positive]) // 2].mean()
    return middle.where(positive > 0, 1)


@functools.lru_cache(maxsize=64)
def _subsample(size: int, width: int, device: Any, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Return the direction that rows are ranked along, and the ranks that are taken."""
    direction = torch.tensor(_core.direction(width), dtype=dtype, device=device)
    return direction, torch.tensor(bandwidth.evenly_spaced(np.arange(size)), device=device)
