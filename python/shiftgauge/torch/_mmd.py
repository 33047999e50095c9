"""The MMD as an autograd function."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from shiftgauge import _engine
from shiftgauge._base import checks, settings
from shiftgauge._base.result import Exported
from shiftgauge._engine import Factor
from shiftgauge._engine.backends.gpu.device import BrokenTritonError, obstacle
from shiftgauge._engine.data.inputs import NotFiniteError
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._learn.adaptation import joint
from shiftgauge._stats.mmd import estimators
from shiftgauge.torch import _plain


class MMDLoss(torch.nn.Module, Exported):
    """`mmd2` between two batches, with a gradient, in memory proportional to the rows.

    The batches may differ in size and dtype. Half precision is computed in float32, under autocast
    too. A value that is not finite gives a NaN loss and gradient, so a `GradScaler` skips the step.
    A bandwidth that is fitted to the batches counts as a constant. There is no second derivative.
    CUDA tensors go to the GPU back end. Without a working Triton, and on other devices, tensors go
    through plain PyTorch operations, which store the kernel matrix.

    Parameters
    ----------
    kernel, estimator
        As in `mmd2_gradient`.

    Examples
    --------
    >>> x = torch.tensor([[1.0]], requires_grad=True)
    >>> MMDLoss(kernel=sg.Linear(), estimator="biased")(x, torch.tensor([[4.0]])).backward()
    >>> round(x.grad.item(), 4)
    -6.0
    """

    def __init__(
        self, *, kernel: Kernel | None = None, estimator: Literal["unbiased", "biased"] = "unbiased"
    ) -> None:
        super().__init__()
        self.kernel = fitting.checked(kernel)
        self.estimator = checks.choice("estimator", estimator, estimators.QUADRATIC)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return _loss([{"x": x, "y": y}], [self.kernel], self.estimator)

    def extra_repr(self) -> str:
        return f"kernel={self.kernel!r}, estimator={self.estimator!r}"


class JointMMDLoss(torch.nn.Module, Exported):
    """`joint_mmd2` as a loss, like `MMDLoss`. Call it on two lists of tensors.

    Parameters
    ----------
    kernels, estimator
        As in `joint_mmd2`.
    """

    def __init__(
        self,
        *,
        kernels: Kernel | Sequence[Kernel | None] | None = None,
        estimator: Literal["unbiased", "biased"] = "unbiased",
    ) -> None:
        super().__init__()
        self.kernels = kernels
        self.estimator = checks.choice("estimator", estimator, estimators.QUADRATIC)

    def forward(self, xs: Sequence[Tensor], ys: Sequence[Tensor]) -> Tensor:
        variables = joint.named_variables(xs, ys)
        return _loss(variables, joint.kernels_for(self.kernels, len(variables)), self.estimator)

    def extra_repr(self) -> str:
        return f"kernels={self.kernels!r}, estimator={self.estimator!r}"


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _loss(
    variables: Sequence[Mapping[str, Tensor]], kernels: list[Kernel], estimator: str
) -> Tensor:
    tensors = []
    for pair in variables:
        for name, tensor in pair.items():
            if not isinstance(tensor, Tensor):
                raise TypeError(f"{name} must be a tensor, not a {type(tensor).__name__}")
            tensors.append(tensor)
    if not all(tensor.is_cpu for tensor in tensors) and not _served(tensors):
        return _plain.mmd2(variables, kernels, estimator)
    try:
        samples = [_engine.as_samples(pair) for pair in variables]
    except NotFiniteError:
        return _plain.nan_unless_finite(tensors)
    factors = joint.factors_of(samples, kernels, estimator)
    loss: Tensor = _OnEngine.apply(factors, estimator, *tensors)  # type: ignore[no-untyped-call]
    return loss


def _served(tensors: Sequence[Tensor]) -> bool:
    """Return whether the engine takes these tensors, which are not all on the CPU."""
    device = tensors[0].device
    if device.type != "cuda" or any(tensor.device != device for tensor in tensors):
        return False
    if settings.current().device != "auto":
        return True
    error = obstacle(device)
    if isinstance(error, BrokenTritonError):
        _warn_once(f"the loss falls back to PyTorch, which stores the kernel matrix: {error}")
    return error is None


_warn_once = functools.cache(checks.warn)


class _OnEngine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, factors: list[Factor], estimator: str, *tensors: Tensor) -> Tensor:
        ctx.factors, ctx.estimator, ctx.settings = factors, estimator, settings.current()
        ctx.save_for_backward(
            *tensors
        )  # The factors view them, so changes in place must be caught.
        dtype, device = _plain.loss_dtype(tensors), tensors[0].device
        ctx.on_device = None
        if device.type == "cuda":
            ctx.on_device = _engine.loss_on_device(factors, joint.pair_weights(factors, estimator))
        if ctx.on_device is None:
            value = estimators.of_factors(factors, estimator)
            return torch.scalar_tensor(value, dtype=dtype, device=device)
        total = ctx.on_device.value()
        return (total.clamp(min=0) if estimator == "biased" else total).to(dtype)

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("the MMD losses have no second derivative; drop create_graph=True")
        tensors = ctx.saved_tensors
        if ctx.on_device:
            m = len(tensors[0])
            pairs = [(pooled[:m], pooled[m:]) for pooled in ctx.on_device.gradients()]
        else:  # A GPU's backward pass runs in a thread that has no settings.
            with settings.config(device=ctx.settings.device, precision=ctx.settings.precision):
                pairs = joint.gradients(ctx.factors, ctx.estimator)
        found, wanted = itertools.chain(*pairs), ctx.needs_input_grad[2:]
        gradients = (
            _like(tensor, torch.as_tensor(gradient, device=tensor.device) * outer)
            if needed
            else None
            for tensor, gradient, needed in zip(tensors, found, wanted, strict=True)
        )
        return None, None, *gradients


def _like(tensor: Tensor, values: Tensor) -> Tensor:
    return values.to(tensor.dtype).view(tensor.shape)
