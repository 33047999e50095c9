"""From a user's kernel argument to the formula that the engine takes."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from shiftgauge._base import codec
from shiftgauge._engine import Formula, Term
from shiftgauge._engine.data.sample import Sample
from shiftgauge._engine.kernels import bandwidth
from shiftgauge._engine.kernels.classes import (
    REGISTRY,
    Energy,
    Gaussian,
    Kernel,
    Linear,
    RadialKernel,
)

_DEFAULT = Gaussian()


def checked(kernel: Any, name: str = "kernel") -> Kernel:
    """Return the kernel, or the default one for None."""
    if kernel is None:
        return _DEFAULT
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"{name} must be a kernel object such as sg.Gaussian() or sg.Gaussian(sigma=1.0), "
            f"not {kernel!r}"
        )
    return kernel


def formula_for(kernel: Any, samples: Sequence[Sample], name: str = "kernel") -> Formula:
    """Return the formula of a user's kernel argument, fitted to the pooled samples."""
    return checked(kernel, name)._fitted(samples)._formula()


def stored(kernel: Kernel) -> list[Any]:
    """Return a kernel as JSON can hold it."""
    kind: Any = next((own for own in type(kernel).__mro__ if own in REGISTRY.values()), None)
    if kind is None:
        raise TypeError(f"{type(kernel).__name__} is not one of shiftgauge's kernels")
    names = [field.name for field in dataclasses.fields(kind)]  # A subclass may have more.
    return [kind.__name__, {name: codec.plain(getattr(kernel, name)) for name in names}]


def restored(kind: str, parameters: Mapping[str, Any]) -> Kernel:
    """Return the kernel that `stored` gave these two items for."""
    return REGISTRY[kind](**parameters)


def definite(kernel: Any, name: str = "kernel") -> Kernel:
    """Return what `checked` does, for a use that needs a positive definite kernel."""
    if isinstance(kernel, Energy):
        raise ValueError(
            f"{name} must be positive definite here, which Energy is not; try sg.Laplace()"
        )
    return checked(kernel, name)


def several(name: str, kernels: Any, default: Sequence[Kernel]) -> list[Kernel]:
    """Return a list of kernels, given None, one kernel, or a list of them."""
    if kernels is None:
        return list(default)
    if not isinstance(kernels, (list, tuple)):
        return [checked(kernels, name)]
    if not kernels:
        raise ValueError(f"{name} is empty; give at least one kernel")
    return [checked(kernel, f"{name}[{i}]") for i, kernel in enumerate(kernels)]


def fitted_together(kernels: Sequence[Kernel], samples: Sequence[Sample]) -> list[Kernel]:
    """Return each kernel fitted to the pooled samples, with one median for each metric."""
    median = functools.cache(functools.partial(bandwidth.pooled_median, samples))
    return [
        kernel._at_median(median(kernel._shape()[0]))
        if isinstance(kernel, RadialKernel) and kernel.sigma is None
        else kernel._fitted(samples)
        for kernel in kernels
    ]


_LINEAR = Linear()._formula()


def without_origin(formula: Formula) -> Formula:
    """Replace x.y by -|x - y|^2 / 2, for a statistic that a translation leaves alone.

    The statistic is the same under both. But far from the origin x.y is large, and the statistic
    would be lost in its rounding.
    """
    return Formula("euclidean", (Term("energy", 0.5, 2),)) if formula == _LINEAR else formula
