"""Lets one piece of code lift rows on the host, by NumPy, or on a GPU, by PyTorch."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from shiftgauge._base.types import Doubles
from shiftgauge._engine.backends.gpu.backend import Gpu
from shiftgauge._engine.backends.interface import Backend
from shiftgauge._engine.data import outputs
from shiftgauge._engine.data.sample import Sample


def placed(sample: Sample, backend: Backend) -> Any:
    """Return a sample's rows where the back end computes."""
    if not isinstance(backend, Gpu):
        return sample.on_host()
    from shiftgauge._engine.data import resident

    return resident.on_device(sample, sample.device or "cuda", resident.torch_dtype(sample.double))


def sample_of(rows: Any) -> Sample:
    """Return rows in either place as a sample."""
    if isinstance(rows, np.ndarray):
        return Sample("", rows, 0.0)
    from shiftgauge._engine.data import resident

    return resident.Resident("", rows, 0.0)


def library(array: Any) -> Any:
    """Return the module whose functions take this array."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def empty_beside(rows: Any, width: int, dtype: np.dtype[Any]) -> Any:
    """Return an array with as many rows, in the same place."""
    return outputs.empty((len(rows), width), dtype, None if library(rows) is np else rows.device)


def beside(values: Doubles, array: Any) -> Any:
    """Return values from the host in the place, and the type, of an array."""
    if library(array) is np:
        return values.astype(array.dtype)
    return library(array).tensor(values, dtype=array.dtype, device=array.device)


def on_host(array: Any) -> Doubles:
    return np.asarray(array if library(array) is np else array.cpu().numpy(), np.float64)
