"""Checked samples from the user's arguments, and rows from samples."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Hashable, Mapping, Sequence
from typing import NoReturn

import numpy as np

from shiftgauge import _core
from shiftgauge._base import progress
from shiftgauge._base.types import Data, Doubles, Floats, Indices
from shiftgauge._engine.data import arrays, maps, rounding
from shiftgauge._engine.data.mapped import Mapped
from shiftgauge._engine.data.rounding import LARGEST_EXACT, require_exact_enough
from shiftgauge._engine.data.sample import FEWEST_CELLS, Compact, Sample, split_among
from shiftgauge._engine.data.sharded import Sharded
from shiftgauge._engine.data.sparse import as_sparse
from shiftgauge._engine.files.shards import Shards


class NotFiniteError(ValueError):
    """A sample holds NaN or infinity."""


def as_sample(name: str, data: Data, columns: list[Hashable] | None = None) -> Sample:
    """Return the user's data as a sample, or raise an error that names what is wrong with it."""
    name, data = _opened(name, data)
    sample = _finite_sample(name, data, columns)
    if sample.magnitude >= LARGEST_EXACT:
        require_exact_enough([data], [sample])
    return sample


def _opened(name: str, data: Data) -> tuple[str, Data]:
    """Return a path's rows under the path's name, and anything else as it is."""
    if type(data) is np.ndarray or not isinstance(data, (str, os.PathLike)):
        return name, data
    from shiftgauge._engine.files.opening import rows_in

    return os.fsdecode(data), rows_in(data)


def _finite_sample(name: str, data: Data, columns: list[Hashable] | None) -> Sample:
    if type(data) is not np.ndarray:
        if isinstance(data, Sample):
            return data
        if hasattr(type(data), "__dask_graph__"):
            from shiftgauge._engine.data import chunked

            return _scanned(chunked.as_chunked(name, data))
        if hasattr(type(data), "tocsr"):
            return _scanned(as_sparse(name, data))
        if isinstance(data, Shards):
            double = arrays.is_double(name, arrays.two_dimensional(name, data).read_as)
            return _scanned(Sharded(name, data, 0.0, None, double))
        if arrays.is_on_gpu(data):
            return _finite_residents({name: data})[0]
        columns = arrays.column_names(data)
    grid = arrays.as_grid(name, data)
    if grid.dtype.kind == "O" and (vectors := arrays.stacked_vectors(name, grid)) is not None:
        grid = vectors
    if columns and len(columns) != grid.shape[1]:  # Its one column holds vectors.
        columns = None
    if grid.base is not None and columns is None and maps.streams(grid):
        return _scanned(Mapped(name, grid, 0.0, None, arrays.is_double(name, grid.dtype)))
    if grid.size >= FEWEST_CELLS and columns is None and arrays.is_compact(grid):
        return Compact(name, grid, max(-float(grid.min()), float(grid.max())))
    values = arrays.as_floats(name, grid, columns)
    return Sample(name, values, _checked_magnitude(name, values, 0, columns), columns)


def _finite_residents(named: Mapping[str, Data]) -> list[Sample]:
    from shiftgauge._engine.data import resident

    samples = resident.as_residents(named)
    return [s if math.isfinite(s.magnitude) else refuse_non_finite(s) for s in samples]


def _scanned(sample: Sample) -> Sample:
    """Check a sample that is not in memory, and set its magnitude."""
    sample.magnitude = max(sample.scan(functools.partial(_checked_magnitude, sample.name)))
    return sample


def _checked_magnitude(
    name: str, rows: Floats, first: int, columns: list[Hashable] | None = None
) -> float:
    magnitude = _core.largest_magnitude(progress.runtime(), rows)
    if not math.isfinite(magnitude):
        refuse_non_finite(Sample(name, rows, magnitude, columns), first)
    return magnitude


def refuse_non_finite(sample: Sample, first_row: int = 0) -> NoReturn:
    for rows, start in sample.chunks():
        bad = ~np.isfinite(rows)
        if bad.any():
            row, column = divmod(int(bad.argmax()), sample.width)
            what = "NaN" if np.isnan(rows[row, column]) else "infinity"
            place = arrays.cell(sample.name, first_row + start + row, column, sample.columns)
            raise NotFiniteError(f"{what} in {place}; drop or replace values that are not finite")
    raise ValueError(
        f"the values of {sample.name} are too large to add up in float64; rescale them"
    )


def as_samples(named: Mapping[str, Data]) -> list[Sample]:
    """Return samples that have the same columns, and in which equal values are equal."""
    given: Sequence[Data] = list(named.values())
    if all(arrays.is_on_gpu(data) and data.device == given[0].device for data in given):
        return reconciled(given, _finite_residents(named))
    names, given = zip(*map(_opened, named, given), strict=True)
    samples = [_finite_sample(name, data, None) for name, data in zip(names, given, strict=True)]
    first = samples[0]
    for data, sample in zip(given, samples, strict=True):
        plain = data is sample.values and sample.magnitude < LARGEST_EXACT
        if not (plain and sample.double is first.double and sample.width == first.width):
            return reconciled(given, samples)
    if first.double and any(map(rounding.widened_columns, samples)):
        return reconciled(given, samples)
    return samples  # They are float matrices of one type and width, as in most hot loops.


def reconciled(given: Sequence[Data], samples: list[Sample]) -> list[Sample]:
    """Do what `as_samples` does, for samples that were made one by one of the given data."""
    model = next((sample for sample in samples if sample.columns), samples[0])
    samples = [sample.aligned_with(model) for sample in samples]
    if any(sample.magnitude >= LARGEST_EXACT for sample in samples):
        require_exact_enough(given, samples)
    return rounding.alike(given, samples)


def as_pairs(x: Data, y: Data, names: tuple[str, str] = ("x", "y")) -> tuple[Sample, Sample]:
    """Return two samples that have the same number of rows."""
    a, b = map(as_sample, names, (x, y))
    if a.size != b.size:
        raise ValueError(
            f"{a.name} and {b.name} must have the same number of rows, one for each pair, "
            f"not {a.size} and {b.size}"
        )
    return a, b


def as_vector(name: str, data: Data, sample: Sample) -> Doubles:
    """Return one finite number for each row of the sample."""
    vector = as_sample(name, data)
    if (vector.size, vector.width) != (sample.size, 1):
        raise ValueError(
            f"{name} must have one value for each of the {sample.size} rows of {sample.name}, "
            f"not shape {tuple(np.shape(data))}"
        )
    return np.asarray(vector.read(slice(None))[:, 0], np.float64)


def stacked(samples: Sequence[Sample]) -> Floats:
    """Return a copy of all the samples' rows, in memory."""
    return np.concatenate([sample.on_host() for sample in samples])


def portable(samples: Sequence[Sample]) -> tuple[Floats, list[Hashable] | None]:
    """Return what `as_sample` needs after the name, so that pickles hold no private class."""
    return stacked(samples), next((sample.columns for sample in samples if sample.columns), None)


def gather(samples: Sequence[Sample], rows: Indices) -> Sample:
    """Return a copy of some rows of the stacked samples, in their order there."""
    values = np.concatenate([sample.read(own) for sample, own in split_among(samples, rows)])
    magnitude = max(sample.magnitude for sample in samples)
    return Sample(samples[0].name, values, magnitude, samples[0].columns)


def project(samples: Sequence[Sample]) -> Doubles:
    """Return each stacked row's component along one fixed direction."""
    return np.concatenate([part for sample in samples for part in sample.projected()])
