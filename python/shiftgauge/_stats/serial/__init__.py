"""Whether rows depend on the rows before them, and the runs that allow for it.

`series` reads a bounded number of any input's rows, and `screen` tells cheaply whether they have
memory. Only if they do, `sorting` asks whether a sort explains it, and `memory` how far it lasts.
`runs` then chooses the units to resample. Nothing here is random.
"""

from shiftgauge._stats.serial.memory import Memory, memory_of
from shiftgauge._stats.serial.runs import (
    RunLength,
    checked,
    lengths_in,
    run_for,
    runs_for,
    units_between,
    warn_of_long_memory,
)
from shiftgauge._stats.serial.series import Series, of_array, of_columns, of_pairs, of_sample

__all__ = [
    "Memory",
    "RunLength",
    "Series",
    "checked",
    "lengths_in",
    "memory_of",
    "of_array",
    "of_columns",
    "of_pairs",
    "of_sample",
    "run_for",
    "runs_for",
    "units_between",
    "warn_of_long_memory",
]
