"""The MMD and its gradient as one operator, which autograd, the compiler and `torch.func` take.

The operator returns the value and then each input's gradient, so the backward pass only scales.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from shiftgauge import _core, _engine
from shiftgauge._base import checks, settings
from shiftgauge._engine.backends.gpu.device import BrokenTritonError, obstacle
from shiftgauge._engine.data.inputs import NotFiniteError
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._learn.adaptation import joint
from shiftgauge._stats.mmd import estimators
from shiftgauge.torch import _on_gpu, _plain

_NO_SECOND = "the MMD losses have no second derivative"


def encoded(kernels: Any, estimator: str, *, is_joint: bool) -> str:
    """Return a loss's options as text. `kernels` is one kernel for all the variables, or a list."""
    several = isinstance(kernels, (list, tuple))
    stored = [fitting.stored(fitting.checked(k)) for k in (kernels if several else [kernels])]
    return json.dumps([stored, several, estimator, is_joint])


@functools.lru_cache(maxsize=64)
def _decoded(options: str, count: int) -> tuple[list[dict[str, int]], list[Kernel], str]:
    stored, several, estimator, is_joint = json.loads(options)
    kernels = [fitting.restored(*kernel) for kernel in stored]
    places = joint.named_variables([*range(0, count, 2)], [*range(1, count, 2)])
    kernels = joint.kernels_for(kernels if several else kernels[0], count // 2)
    return places if is_joint else [{"x": 0, "y": 1}], kernels, estimator


def _arguments(
    tensors: Sequence[Tensor], options: str
) -> tuple[list[dict[str, Tensor]], list[Kernel], str]:
    """Return each variable's two tensors by name, its kernel, and the estimator."""
    places, kernels, estimator = _decoded(options, len(tensors))
    return [{name: tensors[at] for name, at in pair.items()} for pair in places], kernels, estimator


def loss(named: Mapping[str, Tensor], options: str) -> Tensor:
    """Return the MMD^2, given each variable's x and then its y."""
    tensors = list(named.values())
    for name, tensor in named.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a tensor, not a {type(tensor).__name__}")
    devices = {tensor.device for tensor in tensors}
    if len(devices) > 1 or not (tensors[0].is_cpu or _is_served(tensors[0].device)):
        found = _in_plain_operations(tensors, options)
    elif torch.compiler.is_compiling():
        found = _operator(tensors, options, torch.is_grad_enabled())[0]
    elif torch._C._are_functorch_transforms_active():
        found = _Transformed.apply(options, *tensors)[0]  # type: ignore[no-untyped-call]
    elif torch.is_grad_enabled() and any([tensor.requires_grad for tensor in tensors]):
        found = _Eager.apply(options, *tensors)  # type: ignore[no-untyped-call]
    else:
        found = _evaluated(tensors, options, False)[0]
    return found


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _in_plain_operations(tensors: Sequence[Tensor], options: str) -> Tensor:
    return _plain.mmd2(*_arguments(tensors, options))


def _evaluated(tensors: Sequence[Tensor], options: str, with_gradients: bool) -> list[Tensor]:
    """Return the value, and if asked each tensor's gradient, all in the type of the loss."""
    before = _core.use_callers_team(torch.get_num_threads() > 1)
    try:
        return _on_engine(tensors, options, with_gradients)
    finally:
        _core.use_callers_team(before)


def _on_engine(tensors: Sequence[Tensor], options: str, with_gradients: bool) -> list[Tensor]:
    variables, kernels, estimator = _arguments(tensors, options)
    dtype, device = _plain.loss_dtype(tensors), tensors[0].device
    value: Any
    if with_gradients and device.type == "cuda" and _on_gpu.is_allowed():
        value, gradients = _on_gpu.step(variables, kernels, estimator)
    else:
        try:
            samples = [_engine.as_samples(pair) for pair in variables]
        except NotFiniteError:
            shapes = [(), *(tensor.shape for tensor in tensors if with_gradients)]
            return [torch.full(shape, torch.nan, dtype=dtype, device=device) for shape in shapes]
        factors = joint.factors_of(samples, kernels, estimator)
        if with_gradients:
            value, gradients = joint.with_gradients(factors, estimator)
        else:
            value, gradients = estimators.of_factors(factors, estimator), []
    found = [torch.as_tensor(each, dtype=dtype, device=device) for each in (value, *gradients)]
    if estimator == "biased":
        found[0] = found[0].clamp(min=0)
    for place, tensor in enumerate(tensors if with_gradients else (), 1):
        if tensor.ndim == 1:
            found[place] = found[place][:, 0]
    return found


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _is_served(device: torch.device) -> bool:
    """Return whether the engine takes tensors on this device, which is not the CPU."""
    if device.type != "cuda":
        return False
    if settings.current().device != "auto":
        return True
    error = obstacle(device)
    if isinstance(error, BrokenTritonError):
        _warn_once(f"the loss falls back to PyTorch, which stores the kernel matrix: {error}")
    return error is None


_warn_once = functools.cache(checks.warn)


class _Eager(torch.autograd.Function):
    """The route of an ordinary training step, on which a call costs least."""

    @staticmethod
    def forward(ctx: Any, options: str, *tensors: Tensor) -> Tensor:
        value, *gradients = _evaluated(tensors, options, True)
        # The tensors are saved only so that a change in place is refused, as for any operation.
        ctx.save_for_backward(*gradients, *tensors)
        return value

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError(f"{_NO_SECOND}; drop create_graph=True")
        wanted = zip(ctx.saved_tensors, ctx.needs_input_grad[1:], strict=False)
        return None, *(gradient * outer if is_needed else None for gradient, is_needed in wanted)


class _Transformed(torch.autograd.Function):
    """The route under `torch.func`, which always records the backward pass."""

    @staticmethod
    def forward(options: str, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(_operator(list(tensors), options, True))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Sequence[Tensor]) -> None:
        ctx.save_for_backward(*output[1:])
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(
        ctx: Any, outer: Tensor, *of_gradients: Tensor | None
    ) -> tuple[Tensor | None, ...]:
        if any(each is not None for each in of_gradients):
            raise RuntimeError(_NO_SECOND)
        return None, *(gradient * outer for gradient in ctx.saved_tensors)

    @staticmethod
    def vmap(info: Any, dims: Sequence[int | None], options: str, *tensors: Tensor) -> Any:
        def one(place: int) -> Any:
            both = zip(tensors, dims[1:], strict=True)
            own = (tensor if dim is None else tensor.select(dim, place) for tensor, dim in both)
            return _Transformed.apply(options, *own)  # type: ignore[no-untyped-call]

        return tuple(map(torch.stack, zip(*map(one, range(info.batch_size)), strict=True))), 0


@torch.library.custom_op("shiftgauge::mmd2", mutates_args=())
def _operator(tensors: list[Tensor], options: str, with_gradients: bool) -> list[Tensor]:
    # An operator's outputs may not share their memory.
    found = _evaluated(tensors, options, with_gradients)
    return [each.clone(memory_format=torch.contiguous_format) for each in found]


@_operator.register_fake
def _shapes(tensors: list[Tensor], options: str, with_gradients: bool) -> list[Tensor]:
    shapes = [(), *(tensor.shape for tensor in tensors if with_gradients)]
    return [tensors[0].new_empty(shape, dtype=_plain.loss_dtype(tensors)) for shape in shapes]


def _backward(ctx: Any, outers: Sequence[Tensor]) -> tuple[list[Tensor], None, None]:
    return [gradient * outers[0] for gradient in ctx.saved_tensors], None, None


_operator.register_autograd(_backward, setup_context=_Transformed.setup_context)
