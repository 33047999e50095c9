"""The shape that each kernel is compiled in, by architecture.

These are the largest patches that stay in registers in the compiled code. They have not been timed:
`python -m benchmarks.speed.gpu` sweeps them on a GPU.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

LONGEST_SIDE = 128
"""The longest side of a patch. As many rows of zeros follow the last, so loads need no mask."""
LONGEST_STEP = 64
"""Wide rows are padded to a multiple of this many features."""


class Load(enum.Enum):
    """How many registers a kernel needs for each entry of its patch."""

    LIGHT = enum.auto()
    """It sums one float32 term, with no guard."""
    MEDIUM = enum.auto()
    """It stores the patch or sums along it, or has a guard, or several terms."""
    HEAVY = enum.auto()
    """It multiplies the patch by a matrix or by another factor's, as a gradient does."""
    HEAVY_GUARDED = enum.auto()
    DOUBLE = enum.auto()
    """It is light or medium, but in float64, which most GPUs multiply without tensor cores."""
    HEAVY_DOUBLE = enum.auto()


class Tuning(NamedTuple):
    side: int
    warps: int
    stages: int
    """With three, the next features are fetched while these are multiplied."""
    step: int = 16
    """The most features in one product."""


SMALLEST = Tuning(16, 1, 2)
"""For short segments. A tensor core takes no smaller operands."""

_ANY = {
    Load.LIGHT: Tuning(64, 4, 3, 64),
    Load.MEDIUM: Tuning(64, 8, 3, 32),
    Load.HEAVY: Tuning(32, 8, 2),
    Load.HEAVY_GUARDED: Tuning(16, 4, 2),
    Load.DOUBLE: Tuning(32, 4, 2),
    Load.HEAVY_DOUBLE: Tuning(16, 4, 2),
}
_HOPPER = _ANY | {Load.LIGHT: Tuning(128, 8, 3, 64), Load.HEAVY_GUARDED: Tuning(32, 8, 2)}


def choose(capability: tuple[int, int], load: Load) -> Tuning:
    return (_HOPPER if capability[0] == 9 else _ANY)[load]
