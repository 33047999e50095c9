"""CUDA tensors, which are checked and scanned where they lie."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shiftgauge import _core
from shiftgauge._base.types import Doubles, Floats, Indices, Rows
from shiftgauge._engine.data import arrays
from shiftgauge._engine.data.sample import Sample, split_among

_SCANNED = 2**24  # values at a time, where a scan widens them


def as_residents(named: Mapping[str, Tensor]) -> list[Sample]:
    """Return tensors on one device as samples, with one read of all their magnitudes.

    A magnitude is not finite if a value is not.
    """
    matrices = [as_floats(name, tensor) for name, tensor in named.items()]
    norms = [torch.linalg.vector_norm(matrix, math.inf).double() for matrix in matrices]
    return list(map(Resident, named, matrices, torch.stack(norms).tolist()))


def as_floats(name: str, tensor: Tensor) -> Tensor:
    """Return the tensor as a float32 or float64 matrix."""
    if tensor.is_complex():
        raise TypeError(f"{name} must hold real numbers, not complex numbers")
    single = tensor.is_floating_point() and tensor.element_size() <= 4
    return arrays.two_dimensional(name, tensor.detach()).to(torch_dtype(not single))


def torch_dtype(double: bool) -> torch.dtype:
    return torch.float64 if double else torch.float32


def largest_magnitude(values: Tensor) -> float:
    return torch.linalg.vector_norm(values, math.inf).item()


def moved(values: Any, device: Any, dtype: torch.dtype | None = None) -> Tensor:
    """Return an array or tensor as a tensor on the device."""
    if isinstance(values, Tensor):
        return values.to(device, dtype)
    # A copy by NumPy would do twice the work. PyTorch takes no negative strides.
    return torch.tensor(np.ascontiguousarray(values), device=device).to(dtype=dtype)


@functools.lru_cache(maxsize=256)
def constant(values: tuple[Any, ...], device: Any, dtype: torch.dtype) -> Tensor:
    """Return some numbers as a tensor that is copied to the device only once. Do not change it."""
    return torch.tensor(values, dtype=dtype, device=device)


def on_device(sample: Sample, device: Any, dtype: torch.dtype) -> Tensor:
    """Return all of any sample's rows as a tensor on the device."""
    return moved(sample.values if sample.device else sample.on_host(), device, dtype)


class Resident(Sample):
    """Rows in a float32 or float64 CUDA tensor."""

    __slots__ = ()
    in_memory = False

    @property
    def device(self) -> torch.device:
        return self.values.device

    def on_host(self) -> Floats:
        return self.values.cpu().numpy()

    def read(self, rows: Rows) -> Floats:
        return self.values[rows].cpu().numpy()

    def transformed(self, function: Callable[[Floats], Floats]) -> Sample:
        return self.holding(moved(function(self.on_host()), self.device))

    def projected(self) -> list[Doubles]:
        along = moved(_core.direction(self.width), self.device)
        return [(rows * along).sum(1).cpu().numpy() for rows in self._chunks()]

    def trace_km(self, m: int) -> float:
        e = moved(np.repeat([1 / m, -1 / (self.size - m)], [m, self.size - m]), self.device)
        return (torch.cat([rows.double() @ e for rows in self._chunks()]) @ e).item()

    def _chunks(self) -> Sequence[Tensor]:
        return self.values.split(max(1, _SCANNED // self.width))

    def widened(self) -> Sample:
        return Resident(self.name, self.values.double(), self.magnitude)

    def kept(self) -> Sample:
        return self.holding(self.values.clone())

    def overlaps(self, array: Any) -> bool:
        if not isinstance(array, Tensor):
            return False
        (a, a_end), (b, b_end) = map(_extent, (self.values, array))
        return a < b_end and b < a_end


def _extent(tensor: Tensor) -> tuple[int, int]:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.itemsize


def measure_quantiles(
    samples: Sequence[Sample], rows: Indices, metric: str, shares: Sequence[float]
) -> Doubles:
    """Return what `_engine.measure_quantiles` does, without moving the rows off their device."""
    parts = [
        sample.values[own].to(samples[0].device, torch.float64)
        for sample, own in split_among(samples, rows)
    ]
    distances = torch.nn.functional.pdist(torch.cat(parts), 2 if metric == "euclidean" else 1)
    positive = distances[distances > 0].sort().values
    if not len(positive):
        return np.zeros((len(shares), 2))
    places = np.multiply(shares, len(positive) - 1)
    found = positive[np.stack([np.floor(places), np.ceil(places)], 1).astype(int)].cpu().numpy()
    return found**2 / 2 if metric == "euclidean" else found
