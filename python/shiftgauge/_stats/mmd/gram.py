"""Kernel matrices, stored or applied."""

from __future__ import annotations

from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.types import Data, Floats
from shiftgauge._engine.kernels.bandwidth import one_or_two
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._engine.kernels.fitting import formula_for


def gram(
    x: Data, y: Data | None = None, *, kernel: Kernel | None = None, out: Floats | None = None
) -> Floats:
    """The matrix K[i, j] = k(x[i], y[j]).

    Parameters
    ----------
    x : array_like, shape (m, d)
    y : array_like, shape (n, d), optional
        By default `x` again; only one triangle is then computed, and K is exactly symmetric.
    kernel : Kernel, optional
        By default `Gaussian` at the median distance of the pooled rows.
    out : ndarray, shape (m, n), optional
        Where to write K. It must have the result's dtype. A memory map will do, and so will a
        tensor on the inputs' GPU.

    Returns
    -------
    ndarray, shape (m, n)
        float32 if the inputs are floats of at most 32 bits, and otherwise float64.

    Examples
    --------
    >>> sg.gram([0, 1], [0, 2], kernel=sg.Gaussian(1.0)).round(3)
    array([[1.   , 0.135],
           [0.607, 0.607]])
    """
    samples = one_or_two(x, y)
    shape, dtype = (samples[0].size, samples[-1].size), _engine.result_dtype(samples)
    device = _engine.device_of(samples)
    if out is None and device:
        out = _engine.empty(shape, dtype, device)
    elif out is None:
        checks.require_memory(
            shape[0] * shape[1] * dtype.itemsize,
            f"a {shape[0]:,} x {shape[1]:,} Gram matrix",
            "mmd2 and kernel_matmul never form it, and out= takes a memory map",
        )
        out = np.empty(shape, dtype)
    else:
        _check_out(out, shape, dtype, device)
        if any(sample.overlaps(out) for sample in samples):
            raise ValueError("out shares memory with x or y, which would be overwritten")
    factor = _engine.Factor(formula_for(kernel, samples), samples[:1], samples[1:] or None)
    _engine.store([factor], out)
    return out


def _check_out(out: Any, shape: tuple[int, int], dtype: np.dtype[Any], device: Any) -> None:
    is_tensor = device is not None and getattr(out, "device", None) == device
    if not is_tensor and not isinstance(out, np.ndarray):
        kinds = "a NumPy array" + (f" or a tensor on {device}" if device else "")
        raise TypeError(f"out must be {kinds}, not a {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out must have shape {shape}, not {tuple(out.shape)}")
    if (str(out.dtype) != f"torch.{dtype}") if is_tensor else (out.dtype != dtype):
        raise TypeError(
            f"out must have dtype {dtype} for these inputs, not {out.dtype}; "
            "config(precision=...) sets the type"
        )
    if is_tensor and (out.requires_grad or not out.is_contiguous()):
        raise ValueError("out must be contiguous, and must not require a gradient")
    if not is_tensor and not (out.flags.writeable and out.flags.aligned):
        raise ValueError("out must be writeable and aligned")


def kernel_matmul(x: Data, y: Data | None, v: Data, *, kernel: Kernel | None = None) -> Floats:
    """``gram(x, y) @ v``, without forming the Gram matrix.

    Parameters
    ----------
    x : array_like, shape (m, d)
    y : array_like, shape (n, d), or None
        None stands for `x`, and computes only one triangle of kernel values.
    v : array_like, shape (n,) or (n, c)
    kernel : Kernel, optional
        By default `Gaussian` at the median distance of the pooled rows.

    Returns
    -------
    ndarray, shape (m,) or (m, c)
        float32 if all three inputs are floats of at most 32 bits, and otherwise float64.

    Examples
    --------
    >>> sg.kernel_matmul([0, 1], [0, 2], [1, -1], kernel=sg.Gaussian(1.0)).round(3)
    array([0.865, 0.   ])
    """
    samples = one_or_two(x, y)
    operand = _engine.as_sample("v", v)
    if operand.size != samples[-1].size:
        raise ValueError(
            f"v must have one row for each of the {samples[-1].size} rows of {samples[-1].name}, "
            f"not {operand.size}"
        )
    factor = _engine.Factor(formula_for(kernel, samples), samples[:1], samples[1:] or None)
    inputs = [*samples, operand]
    product = _engine.matmul(
        [factor], operand, _engine.result_dtype(inputs), _engine.device_of(inputs)
    )
    return product[:, 0] if operand.width == 1 and np.ndim(v) == 1 else product
