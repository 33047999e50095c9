"""Where and how a job runs: its arithmetic, and whether it is cut into blocks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from shiftgauge import _config, _core
from shiftgauge._engine import precision
from shiftgauge._engine.job import Factor
from shiftgauge._engine.mapped import Mapped
from shiftgauge._engine.sample import Sample

DEFAULT_MEMORY = 10**9
"""For inputs that are not in memory to begin with."""


class Route(NamedTuple):
    double: bool
    tolerance: float
    memory: int = 0  # for a batch job; 0 if the job runs whole

    @property
    def core(self) -> Any:
        """What computes the primitives."""
        return _core

    @property
    def dtype(self) -> Any:
        return "float64" if self.double else "float32"


def choose(factors: Sequence[Factor], operand: Sample | None = None, written: int = 0) -> Route:
    """`written` is the bytes of a result that goes to a memory map."""
    double, tolerance, in_memory = precision.choose(factors, operand)
    settings = _config.current()
    shared = settings.checkpoint is not None or settings.cluster is not None
    if in_memory and not (settings.memory or shared or written):
        return Route(double, tolerance)
    samples = [s for f in factors for s in (*f.rows, *(f.cols or ()))] + [operand] * bool(operand)
    memory = settings.memory or DEFAULT_MEMORY
    needed = written + sum(s.size * row_bytes([s], double) for s in samples if s)
    whole = needed <= memory and all(type(s) in (Sample, Mapped) for s in samples)
    return Route(double, tolerance, 0 if whole and not shared else memory)


def row_bytes(samples: Sequence[Sample], double: bool) -> int:
    """What the engine holds for one row of each: as read, as packed, and its place in the order."""
    return sum(s.width * ((8 if s.double else 4) + (8 if double else 4)) + 32 for s in samples)
