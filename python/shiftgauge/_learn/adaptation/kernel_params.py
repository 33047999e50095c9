"""A kernel's fields as scikit-learn's nested parameters, such as ``kernel__sigma``."""

from __future__ import annotations

import dataclasses
from typing import Any

from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel


def fields_of(kernel: Any) -> dict[str, Any]:
    """Return the kernel's fields. None stands for the default kernel, and "primal" has none."""
    if kernel is not None and not isinstance(kernel, Kernel):
        return {}
    chosen: Any = fitting.checked(kernel)
    return {field.name: getattr(chosen, field.name) for field in dataclasses.fields(chosen)}


def with_fields(kernel: Any, changes: dict[str, Any]) -> Any:
    """Return a kernel with these fields changed. Kernels are shared, so none is ever altered."""
    fields = fields_of(kernel)
    if unknown := [name for name in changes if name not in fields]:
        raise ValueError(
            f"Invalid parameter {unknown[0]!r} for kernel {kernel!r}. "
            f"Valid parameters are: {sorted(fields)!r}."
        )
    # A kernel has a sigma or a scale, so whichever is set takes the other's place.
    if changes.get("sigma") is not None:
        changes = {"scale": 1.0} | changes
    elif "scale" in changes:
        changes = {"sigma": None} | changes
    before: Any = fitting.checked(kernel)
    after = dataclasses.replace(before, **changes)
    return kernel if after == before else after
