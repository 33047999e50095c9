"""Arrays for the user: of the result's type, checked, and on the GPU if the input was."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from shiftgauge import _core
from shiftgauge._base import progress, settings
from shiftgauge._base.types import Floats
from shiftgauge._engine.data.sample import Sample, device_of


def result_dtype(samples: Iterable[Sample]) -> np.dtype[Any]:
    """Return the type of an array that is computed from these samples."""
    precision = settings.current().precision
    if precision == "auto":
        double = any(sample.double for sample in samples)
    else:
        double = precision == "float64"
    return np.dtype(np.float64 if double else np.float32)


def empty(shape: tuple[int, ...], dtype: Any, device: Any = None) -> Floats:
    if device is None:
        return np.empty(shape, dtype)
    import torch

    tensor: Any = torch.empty(shape, dtype=getattr(torch, np.dtype(dtype).name), device=device)
    return tensor


def copy_checked(values: Any, out: Any) -> None:
    """Copy a matrix to another, and refuse an overflow. Either may be a CUDA tensor."""
    if isinstance(out, np.ndarray):
        on_host = values if isinstance(values, np.ndarray) else values.cpu().numpy()
        with np.errstate(over="ignore"):
            np.copyto(out, on_host, casting="same_kind")
        magnitude = _core.largest_magnitude(progress.runtime(), out)
    else:
        from shiftgauge._engine.data import resident

        magnitude = resident.largest_magnitude(out.copy_(resident.moved(values, out.device)))
    if not math.isfinite(magnitude):
        raise ValueError(
            f"the result overflows float{8 * out.itemsize}; rescale the data"
            + (', or use config(precision="float64")' if out.itemsize == 4 else "")
        )


def narrowed(values: Floats, dtype: Any, device: Any = None) -> Floats:
    """Return a checked copy of the values in this type, on this device."""
    out = empty(values.shape, dtype, device)
    copy_checked(values.reshape(len(values), -1), out.reshape(len(out), -1))
    return out


def delivered(values: Floats, samples: Sequence[Sample]) -> Floats:
    """Return the values in the type, and on the device, of a result from these samples."""
    return narrowed(values, result_dtype(samples), device_of(samples))
