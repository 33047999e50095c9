"""A short cut for the MMD in a hot loop, where routing a job would take longer than running it.

It takes only what the full route would run whole on the CPU, in the inputs' own type, and so gives
the same bits. For anything else, bad input included, it declines.
"""

from __future__ import annotations

import functools

from shiftgauge import _core
from shiftgauge._base import settings
from shiftgauge._base.types import Data, Doubles
from shiftgauge._engine import precision
from shiftgauge._engine.backends import profiles
from shiftgauge._engine.backends.interface import Factor, Formula, Job, Segments
from shiftgauge._engine.data import arrays
from shiftgauge._engine.data.sample import Sample

_MOST_ROWS, _WIDEST, _LARGEST = 256, 64, 1e6
_BOTH_SAMPLES = Segments(None, 2)


def small_sums(formula: Formula, x: Data, y: Data) -> tuple[Doubles, Doubles] | None:
    """Return what `segment_sums` would for two small float matrices, or None to decline."""
    chosen = settings.current()
    if not (arrays.is_plain(x) and arrays.is_plain(y) and chosen.is_ordinary()):
        return None
    (m, width), (n, other_width) = x.shape, y.shape
    alike = x.dtype is y.dtype and width == other_width
    small = m + n <= _MOST_ROWS and 1 < width <= _WIDEST
    if not (alike and small and m > 1 and n > 1 and _is_ordinary(formula)):
        return None
    runtime = chosen.simd, chosen.threads, None
    source = Sample("x", x, _core.largest_magnitude(runtime, x))
    target = Sample("y", y, _core.largest_magnitude(runtime, y))
    if not (source.magnitude <= _LARGEST and target.magnitude <= _LARGEST):  # NaN fails too.
        return None
    exactness = precision.FLOAT64 if source.double else precision.FLOAT32
    job = Job([Factor(formula, [source, target])], exactness)
    return _core.segment_sums(runtime, job, _BOTH_SAMPLES, None)


@functools.lru_cache(maxsize=64)
def _is_ordinary(formula: Formula) -> bool:
    """Return whether the kernel is one bounded term, which float32 can take on any such rows."""
    if len(formula.terms) > 1 or formula.terms[0].profile in profiles.UNBOUNDED:
        return False
    shortest, longest = profiles.length_range(formula.terms[0], _LARGEST, _WIDEST)
    low, high = precision.SAFE_IN_FLOAT32
    return low <= shortest and longest <= high
