"""A training step on a GPU. It reads nothing back, so it never waits for the device."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from shiftgauge import _engine
from shiftgauge._base import settings
from shiftgauge._engine import Factor, Formula, precision
from shiftgauge._engine.data.resident import Resident
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._learn.adaptation import joint
from shiftgauge.torch import _plain


def is_allowed() -> bool:
    """Return whether the settings leave a job on CUDA tensors whole, and on their device."""
    chosen = settings.current()
    return chosen.device != "cpu" and chosen.checkpoint is None and chosen.cluster is None


def step(
    variables: Sequence[Mapping[str, Tensor]], kernels: Sequence[Kernel], estimator: str
) -> tuple[Tensor, list[Tensor]]:
    """Return what `joint.with_gradients` does. All is NaN if a value is too large or not finite."""
    pools, m, n = _plain.pooled(variables, estimator)
    factors, units, in_range = [], [], []
    for z, kernel in zip(pools, kernels, strict=True):
        formula, unit = _plain.fitted(kernel, z)
        units.append(unit)
        in_range.append(_is_in_range(z, formula, unit))
        formula = fitting.without_origin(formula) if len(pools) == 1 else formula
        factors.append(Factor(formula, [Resident("the batches", z, 1.0)]))
    weights = joint.pair_weights(m, n, estimator)
    gradients, total = _engine.training_step(factors, units, m, weights)
    is_valid = functools.reduce(torch.logical_and, in_range)
    wholes = (gradient.to(pools[0].dtype).where(is_valid, math.nan) for gradient in gradients)
    return total.where(is_valid, math.nan), [half for z in wholes for half in z.split([m, n])]


def _is_in_range(z: Tensor, formula: Formula, unit: Tensor | None) -> Tensor:
    """Return whether the distances can be squared, both as they are and in units of sigma."""
    shortest, longest = precision.SAFE_IN_FLOAT64 if z.itemsize == 8 else precision.SAFE_IN_FLOAT32
    longest *= min(1, *(term.scale for term in formula.terms)) / math.sqrt(4 * z.shape[1])
    magnitude: Tensor = torch.linalg.vector_norm(z, math.inf)
    if unit is None:
        return magnitude <= longest
    return (magnitude <= unit.clamp(max=1) * longest) & (unit >= shortest)
