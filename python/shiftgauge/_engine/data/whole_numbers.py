"""Refuses whole numbers that float64 cannot tell apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from shiftgauge._base.types import Data
from shiftgauge._engine.data import arrays
from shiftgauge._engine.data.sample import Sample

LARGEST_EXACT = 2.0**53
"""Up to here, float64 holds every whole number."""

_PROBED_ROWS = 1024
_HARMLESS = 1e-4  # A rounding error of this share of a column's spread is lost in its noise.


def require_exact_enough(given: Sequence[Data], samples: Sequence[Sample]) -> None:
    """Raise an error if rounding the samples' whole numbers to float64 has blurred a column."""
    by_column: dict[int, set[int]] = defaultdict(set)
    for data, sample in zip(given, samples, strict=True):
        for place, cells in _columns(data, sample):
            by_column[place].update(int(c) for c in cells if isinstance(c, (int, np.integer)))
    for place, distinct in by_column.items():
        rising = sorted(distinct)
        if len(rising) < 2:
            continue
        quarter = len(rising) // 4
        middle = rising[quarter : len(rising) - quarter]
        if max(abs(int(float(n)) - n) for n in middle) > _HARMLESS * (middle[-1] - middle[0]):
            columns = samples[0].columns
            raise ValueError(
                f"column {columns[place] if columns else place!r} of "
                f"{' and '.join(sample.name for sample in samples)} holds whole numbers near "
                f"{middle[0]:,}, too close together for float64 to tell apart; subtract the same "
                "offset from all of them first"
            )


def _columns(data: Data, sample: Sample) -> Iterator[tuple[int, Any]]:
    """Yield the place of each column that may hold whole numbers, with some of its cells."""
    if isinstance(data, Sample) or "float" in str(getattr(data, "dtype", "")):
        return
    step = 1 + sample.size // _PROBED_ROWS
    names: list[Hashable] | None = arrays.column_names(data)
    if names and len(set(names)) == len(names) and hasattr(type(data), "__getitem__"):
        for place, name in enumerate(sample.columns or names):
            yield place, np.asarray(data[name])[::step].tolist()
        return
    if hasattr(type(data), "detach"):
        cells = np.asarray(data[::step].cpu())
    elif isinstance(data, (list, tuple)):
        cells = np.array(data[::step], object)  # This keeps Python's integers, even beside floats.
    elif sample.streamed:
        cells = np.asarray(data[::step])
    else:
        cells = np.asarray(data)[::step]
    yield from enumerate(cells.reshape(len(cells), -1).T.tolist())
