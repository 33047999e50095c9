"""The handle that statistics hold in place of an array."""

from __future__ import annotations

import math
import mmap
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from shiftgauge import _config, _core
from shiftgauge._engine import arrays
from shiftgauge._types import Data, Doubles, Floats, Indices


class Sample:
    """Finite rows of numbers. Only the engine reads `values`."""

    __slots__ = ("columns", "magnitude", "name", "size", "values", "width")

    def __init__(
        self, name: str, values: Floats, magnitude: float, columns: list[Hashable] | None = None
    ) -> None:
        self.name = name
        self.values = values
        self.magnitude = magnitude  # no value is further from 0
        self.columns = columns
        self.size: int = values.shape[0]
        self.width: int = values.shape[1]

    def require_rows(self, least: int, purpose: str) -> None:
        if self.size < least:
            raise ValueError(
                f"{purpose} needs at least {least} rows in {self.name}, which has {self.size}"
            )

    def on_host(self) -> Floats:
        """For the algorithms that are no kernel sums. It may be the user's array: only read it."""
        return self.values

    def named(self, name: str) -> Sample:
        return Sample(name, self.values, self.magnitude, self.columns)

    def take(self, rows: Indices | slice) -> Sample:
        return Sample(self.name, self.values[rows], self.magnitude, self.columns)

    def widened(self) -> Sample:
        """In float64, so that jobs on it are too."""
        return Sample(self.name, np.asarray(self.values, np.float64), self.magnitude, self.columns)

    def kept(self) -> Sample:
        """Safe to hold after the call returns, when the user may reuse the array."""
        owner: Any = self.values
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap):  # which may be larger than memory
            return self
        return Sample(self.name, self.values.copy(), self.magnitude, self.columns)

    def laid_out_as(self, data: Data, values: Floats) -> Floats:
        """A value for each cell, in the shape and column order of the data that was passed."""
        given = arrays.column_names(data)
        if given and self.columns and given != self.columns:
            values = values[:, arrays.column_order(self.name, self.columns, self.name, given)]
        return values[:, 0] if self.width == 1 and np.ndim(data) == 1 else values

    def overlaps(self, array: Floats) -> bool:
        return np.shares_memory(self.values, array)

    def aligned_with(self, model: Sample) -> Sample:
        """These rows with the model's columns, matched by name if both have names."""
        if self.columns and model.columns and self.columns != model.columns:
            order = arrays.column_order(self.name, self.columns, model.name, model.columns)
            return Sample(self.name, self.values[:, order], self.magnitude, model.columns)
        if self.width != model.width:
            raise ValueError(
                f"{model.name} and {self.name} must have the same number of columns, "
                f"not {model.width} and {self.width}"
                + "; a 1-D array counts as one column, so pass one row as x[i : i + 1]"
                * (1 in (model.width, self.width))
            )
        return self


def as_sample(name: str, data: Data, columns: list[Hashable] | None = None) -> Sample:
    if type(data) is not np.ndarray:
        columns = arrays.column_names(data)
    values = arrays.as_matrix(name, data, columns)
    settings = _config.current()
    magnitude = _core.largest_magnitude((settings.simd, settings.threads, None), values)
    if not math.isfinite(magnitude):
        refuse_non_finite(name, values, columns)
    return Sample(name, values, magnitude, columns)


def as_samples(named: Mapping[str, Data]) -> list[Sample]:
    """Samples with the same columns."""
    samples = list(map(as_sample, named, named.values()))
    model = samples[0]
    for sample in samples:
        if sample.columns and not model.columns:
            model = sample
    for i, sample in enumerate(samples):
        if sample.columns or sample.width != model.width:
            samples[i] = sample.aligned_with(model)
    return samples


def as_pairs(x: Data, y: Data, names: tuple[str, str] = ("x", "y")) -> tuple[Sample, Sample]:
    """Samples with the same rows."""
    a, b = map(as_sample, names, (x, y))
    if a.size != b.size:
        raise ValueError(
            f"{a.name} and {b.name} must have the same number of rows, one for each pair, "
            f"not {a.size} and {b.size}"
        )
    return a, b


def as_vector(name: str, data: Data, sample: Sample) -> Doubles:
    """One finite number for each row of the sample."""
    vector = as_sample(name, data)
    if vector.values.shape != (sample.size, 1):
        raise ValueError(
            f"{name} must have one value for each of the {sample.size} rows of {sample.name}, "
            f"not shape {tuple(np.shape(data))}"
        )
    return np.asarray(vector.values[:, 0], np.float64)


def refuse_non_finite(name: str, values: Floats, columns: list[Hashable] | None) -> NoReturn:
    step = max(1, 2**20 // values.shape[1])
    for start in range(0, len(values), step):
        bad = ~np.isfinite(values[start : start + step])
        if bad.any():
            row, column = divmod(int(bad.argmax()), values.shape[1])
            what = "NaN" if np.isnan(values[start + row, column]) else "infinity"
            place = arrays.cell(name, start + row, column, columns)
            raise ValueError(f"{what} in {place}; drop or replace values that are not finite")
    raise ValueError(f"the values of {name} are too large to add up in float64; rescale them")


def stacked(samples: Sequence[Sample]) -> Floats:
    """A copy of the rows, in memory."""
    return np.concatenate([sample.values for sample in samples])


def portable(samples: Sequence[Sample]) -> tuple[Floats, list[Hashable] | None]:
    """What `as_sample` needs after the name. Pickles hold this, and so no private class."""
    return stacked(samples), next((sample.columns for sample in samples if sample.columns), None)


def gather(samples: Sequence[Sample], rows: Indices) -> Sample:
    """A float64 copy of some rows of the stacked samples."""
    values: Doubles = np.empty((len(rows), samples[0].width))
    start = 0
    for sample in samples:
        inside = (start <= rows) & (rows < start + sample.size)
        values[inside] = sample.values[rows[inside] - start]
        start += sample.size
    magnitude = max(sample.magnitude for sample in samples)
    return Sample(samples[0].name, values, magnitude, samples[0].columns)
