"""Which type a job is computed in."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from shiftgauge import _config, _core
from shiftgauge._engine.job import Factor
from shiftgauge._engine.sample import Sample

_FAST_TOLERANCE = 5e-4

# Lengths between these limits can be squared, and added a few dozen times, with no overflow and no
# loss to underflow. Indexed by whether the type is float64.
_SAFE_LENGTHS = ((1e-12, 1e17), (1e-135, 1e150))


def result_dtype(samples: Iterable[Sample]) -> np.dtype[Any]:
    return np.dtype(np.float64 if _wants_double(samples) else np.float32)


def _wants_double(samples: Iterable[Sample]) -> bool:
    precision = _config.current().precision
    if precision == "auto":
        return any(sample.values.itemsize == 8 for sample in samples)
    return precision == "float64"


def choose(factors: Sequence[Factor], operand: Sample | None = None) -> tuple[bool, float]:
    """Whether to compute in float64, and the guard's tolerance.

    A float32 job moves to float64 if its numbers would leave float32's range.
    """
    samples = [operand] if operand else []
    shortest, longest = math.inf, 0.0
    for factor in factors:
        own = [*factor.rows, *(factor.cols or ())]
        samples += own
        low, high = _lengths(factor, max([sample.magnitude for sample in own]))
        shortest, longest = min(shortest, low), max(longest, high)
    if operand and operand.magnitude:
        shortest, longest = min(shortest, operand.magnitude), max(longest, operand.magnitude)

    precision = _config.current().precision
    for double in (True,) if _wants_double(samples) else (False, True):
        low, high = _SAFE_LENGTHS[double]
        if low <= shortest and longest <= high:
            fast = precision == "fast" and not double
            return double, _FAST_TOLERANCE if fast else _core.default_tolerance[double]
        if precision == "float32":
            break
    names = " and ".join(dict.fromkeys(sample.name for sample in samples))
    raise ValueError(
        f"the values of {names}, or the kernel's sigma or degree, are too "
        f"{'large' if longest > high else 'small'} for {'float64' if double else 'float32'}: the "
        f"computation would {'overflow' if longest > high else 'underflow'}; rescale the data"
    )


def _lengths(factor: Factor, magnitude: float) -> tuple[float, float]:
    """The shortest and the longest length whose square the factor's arithmetic depends on."""
    span = 2 * magnitude * math.sqrt(factor.rows[0].width)  # bounds norms and distances
    shortest, longest = math.inf, span
    for term in factor.formula.terms:
        if term.profile == "polynomial":
            base = term.scale * span * span / 4 + term.offset
            root = math.exp(min(term.power / 2 * math.log(base), 700)) if base > 1 else 1
            shortest = min(shortest, math.sqrt(term.scale))
            longest = max(longest, root, math.sqrt(term.scale))
        elif term.profile in ("identity", "energy"):
            shortest = magnitude or math.inf
        else:
            shortest = min(shortest, term.scale)
            longest = max(longest, term.scale, span / term.scale)
    return shortest, longest
