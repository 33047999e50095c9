"""Which type a job is computed in."""

from __future__ import annotations

import math
from collections.abc import Sequence

from shiftgauge import _core
from shiftgauge._base import progress
from shiftgauge._engine.backends import profiles
from shiftgauge._engine.backends.interface import FAST_TOLERANCE, Arithmetic, Factor, Precision
from shiftgauge._engine.data.sample import Sample

FLOAT32 = Precision(Arithmetic.FLOAT32, _core.default_tolerance[0])
FLOAT64 = Precision(Arithmetic.FLOAT64, _core.default_tolerance[1])
FAST = Precision(Arithmetic.FLOAT32, FAST_TOLERANCE)
CLOSED_FORM = Precision(Arithmetic.CLOSED_FORM, 0.0)

ALLOWED = {
    "auto": (FLOAT32, FLOAT64),
    "fast": (FAST, FLOAT64),
    "float32": (FLOAT32,),
    "float64": (FLOAT64,),
}
"""For each value of the setting, the precisions that a job may take, the cheapest first."""

# Lengths between these limits can be squared, and added a few dozen times, with no overflow and no
# loss to underflow.
SAFE_IN_FLOAT32 = 1e-12, 1e17
SAFE_IN_FLOAT64 = 1e-135, 1e150

_PROBED_ROWS = 8
_ILL_SCALED = 20  # A value this many times the typical distance is an outlier, or an offset.


def choose(setting: str, factors: Sequence[Factor], operand: Sample | None) -> Precision:
    """Return the cheapest precision that the setting and the inputs allow."""
    # These are plain loops, since they are on the path of calls that take microseconds.
    any_double = operand is not None and operand.double
    shortest = longest = (operand.magnitude or 1.0) if operand else 1.0
    for formula, rows, cols in factors:
        magnitude = 0.0
        for sample in (*rows, *cols) if cols else rows:
            any_double |= sample.double
            if sample.magnitude > magnitude:
                magnitude = sample.magnitude
        for term in formula.terms:
            short, long = profiles.length_range(term, magnitude, sample.width)
            if short < shortest:
                shortest = short
            if long > longest:
                longest = long

    for precision in (FLOAT64,) if any_double and setting == "auto" else ALLOWED[setting]:
        low, high = SAFE_IN_FLOAT64 if precision is FLOAT64 else SAFE_IN_FLOAT32
        if low <= shortest and longest <= high:
            return precision
    names = " and ".join(dict.fromkeys(sample.name for sample in samples_of(factors, operand)))
    fault, effect = ("large", "overflow") if longest > high else ("small", "underflow")
    raise ValueError(
        f"the values of {names}, or the kernel's sigma or degree, are too {fault} for "
        f"{precision.arithmetic.value}: the computation would {effect}; rescale the data"
    )


def would_cancel(factors: Sequence[Factor]) -> bool:
    """Return whether float32's rounding could swamp the differences between sums of K.

    A kernel that grows with the rows rounds in proportion to its largest values. Those dwarf the
    typical ones if there is an outlier, or if all the rows are far from the origin.
    """
    for factor in factors:
        for term in factor.formula.terms:
            if term.profile in profiles.UNBOUNDED and _is_ill_scaled(samples_of([factor])):
                return True
    return False


def _is_ill_scaled(samples: Sequence[Sample]) -> bool:
    probes = [sample.probe(_PROBED_ROWS) for sample in (samples[0], samples[-1])]
    ((typical, _),) = _core.measure_quantiles(progress.runtime(), probes, "euclidean", [0.5])
    return max(sample.magnitude for sample in samples) > _ILL_SCALED * math.sqrt(2 * typical)


def samples_of(factors: Sequence[Factor], operand: Sample | None = None) -> list[Sample]:
    samples = [sample for f in factors for sample in (*f.rows, *(f.cols or ()))]
    return samples if operand is None else [*samples, operand]
