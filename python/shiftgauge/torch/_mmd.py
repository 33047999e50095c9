"""The MMD as a loss."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from shiftgauge._base import checks
from shiftgauge._base.result import Exported
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._learn.adaptation import joint
from shiftgauge._stats.mmd import estimators
from shiftgauge.torch import _operator


class _Loss(torch.nn.Module):
    """Keeps its options as text too, since an operator takes no objects."""

    _options: str

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in ("kernel", "kernels", "estimator") and hasattr(self, "estimator"):
            self._options = self._encoded()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._options = self._encoded()

    def _encoded(self) -> str:
        raise NotImplementedError


class MMDLoss(_Loss, Exported):
    """`mmd2` between two batches, with a gradient that comes from the same pass.

    The batches may differ in size and dtype. Half precision is computed in float32, under autocast
    too. A value that is not finite gives a NaN loss and gradient, so a `GradScaler` skips the step.
    A bandwidth that is fitted to the batches counts as a constant. There is no second derivative.
    It works under ``torch.compile``, ``torch.func.grad`` and ``vmap``. Past 4,096 pooled rows its
    memory is proportional to the rows.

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
        return _operator.loss({"x": x, "y": y}, self._options)

    def _encoded(self) -> str:
        return _operator.encoded(self.kernel, self.estimator, is_joint=False)

    def extra_repr(self) -> str:
        return f"kernel={self.kernel!r}, estimator={self.estimator!r}"


class JointMMDLoss(_Loss, Exported):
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
        named = {name: tensor for pair in variables for name, tensor in pair.items()}
        return _operator.loss(named, self._options)

    def _encoded(self) -> str:
        return _operator.encoded(self.kernels, self.estimator, is_joint=True)

    def extra_repr(self) -> str:
        return f"kernels={self.kernels!r}, estimator={self.estimator!r}"
