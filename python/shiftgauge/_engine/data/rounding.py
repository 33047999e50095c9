"""Keeps equal rows equal when two samples come in different float types.

0.1 in float32 is not 0.1 in float64. Where a column repeats its values, that gap would be the
smallest distance there is, and every statistic would find it. So such a column is rounded to the
coarser type in all the samples. Other columns keep every digit. A float32 column that has been
widened to float64 is known by its values.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base.types import Data, Floats, Indices
from shiftgauge._engine.data import arrays
from shiftgauge._engine.data.sample import Sample

_PROBED_ROWS, _GLANCED_ROWS = 1024, 8
_BEYOND_FLOAT32 = np.uint64(2**29 - 1)  # These bits of a float64 are 0 if float32 holds it.
_FEW_ROWS = 64  # Among so few, even one pair of values does not meet by chance.

LARGEST_EXACT = 2.0**53
"""Up to here, float64 holds every whole number."""

_HARMLESS = 1e-4  # A rounding error of this share of a column's spread is lost in its noise.


class Format(NamedTuple):
    """A float type. The coarser of two compares as the lesser."""

    digits: int
    least_exponent: int
    """Below this power of two, it holds fewer digits."""


_FLOAT64 = Format(53, -1021)
_FORMATS = {  # By the names that NumPy, PyTorch, pandas, Polars and Arrow give them.
    "bfloat16": Format(8, -125),
    "float16": Format(11, -13),
    "halffloat": Format(11, -13),
    "float32": Format(24, -125),
    "float": Format(24, -125),
}


def _format_of(dtype: Any) -> Format:
    if hasattr(dtype, "categories"):  # pandas keeps the values of a Categorical apart.
        dtype = getattr(dtype.categories, "dtype", None)
    return _format_named(dtype)


@functools.lru_cache(maxsize=256)
def _format_named(dtype: Any) -> Format:
    name = dtype.name if isinstance(dtype, np.dtype) else str(dtype)
    return _FORMATS.get(name.lower().removeprefix("torch.").removesuffix("[pyarrow]"), _FLOAT64)


def _formats(data: Data, sample: Sample) -> list[Format]:
    """Return the type that each of the sample's columns was given in, or one type for all."""
    if isinstance(data, Sample):
        return [_format_of(np.dtype(data.dtype))]
    names = arrays.column_names(data)
    if sample.width > 1 and _is_one_column(data, names):  # Its cells are vectors.
        return [_format_of(np.asarray(np.asarray(data).flat[0]).dtype)]
    if names is None or (types := _column_types(data)) is None:
        return [_format_of(_one_type(data))]
    formats = [_format_of(dtype) for dtype in types]
    if sample.columns and sample.columns != names:
        by_name = dict(zip(names, formats, strict=True))
        return [by_name[name] for name in sample.columns]
    return formats


def _is_one_column(data: Data, names: Sequence[Hashable] | None) -> bool:
    """Return whether the data is one column, without converting a frame or a list of rows."""
    if names is not None:
        return len(names) == 1
    return not isinstance(data, (list, tuple)) and np.ndim(data) == 1


def widened_columns(sample: Sample) -> list[int]:
    """Return the float64 columns whose values were rounded to float32, to judge by a few rows.

    Whole numbers and eighths fit float32 without any rounding, so they are no sign of it.
    """
    if not sample.double or sample.device or not sample.loadable:  # A probe would have to wait.
        return []
    rows = sample.probe(_GLANCED_ROWS)
    finer_digits = np.bitwise_or.reduce(rows.view(np.uint64)) & _BEYOND_FLOAT32
    if finer_digits.all():
        return []
    return np.flatnonzero((finer_digits == 0) & (rows % 0.125).any(axis=0)).tolist()


def _with_widened(formats: list[Format], sample: Sample) -> list[Format]:
    if columns := widened_columns(sample):
        formats = formats * (sample.width // len(formats))
        for column in columns:
            formats[column] = min(formats[column], _FORMATS["float32"])
    return formats


def _column_types(data: Data) -> Any:
    """Return the type of each column of a frame or an Arrow table, or else None."""
    if hasattr(type(data), "dtypes"):
        return data.dtypes
    return data.schema.types if hasattr(type(data), "schema") else None


def _one_type(data: Data) -> Any:
    """Return the type that the data states, or else the one that NumPy finds for its cells."""
    stated = data.dtype if hasattr(data, "dtype") else getattr(data, "type", None)
    if stated is not None and not (isinstance(stated, np.dtype) and stated.kind == "O"):
        return stated
    if isinstance(data, (list, tuple)):  # A few rows tell, and a list is slow to convert.
        return np.asarray(data[:: 1 + len(data) // _FEW_ROWS]).dtype
    cells = np.asarray(data)
    return np.asarray(list(cells.flat)).dtype if cells.dtype.kind == "O" else cells.dtype


@dataclass(frozen=True)
class Rounding:
    """Rounds each column of a matrix to a format of its own, and keeps the matrix's type."""

    digits: Indices
    least_exponents: Indices

    def __call__(self, rows: Floats) -> Floats:
        exponents = np.maximum(np.frexp(rows)[1], self.least_exponents)
        spacing = np.ldexp(1.0, exponents - self.digits)
        return (np.rint(rows / spacing) * spacing).astype(rows.dtype)


def alike(given: Sequence[Data], samples: list[Sample]) -> list[Sample]:
    """Return the samples of the given data, rounded where only their types would part them."""
    formats = [
        _with_widened(_formats(data, sample), sample)
        for data, sample in zip(given, samples, strict=True)
    ]
    if len({each for own in formats for each in own}) == 1:
        return samples
    width = samples[0].width
    stated = np.array([np.broadcast_to(own, (width, 2)) for own in formats])
    digits, exponents = stated[..., 0].min(axis=0), stated[..., 1].max(axis=0)
    finer = (stated[..., 0] > digits) | (stated[..., 1] < exponents)  # As [sample, column].
    if not finer.any():
        return samples

    probes = [sample.probe(_PROBED_ROWS) for sample in samples]
    parted = _parted_columns(probes, Rounding(digits, exponents))
    rounding = Rounding(
        np.where(parted, digits, _FLOAT64.digits),
        np.where(parted, exponents, _FLOAT64.least_exponent),
    )
    return [
        sample.transformed(rounding) if (own & parted).any() else sample
        for sample, own in zip(samples, finer, strict=True)
    ]


def _parted_columns(probes: Sequence[Floats], rounding: Rounding) -> Any:
    """Return whether, in each column, rounding joins more values than chance would."""
    pooled = np.sort(np.concatenate(probes, dtype=np.float64), axis=0)
    rounded = rounding(pooled)
    # Mark the values whose rounding is itself among the values: it lies in the same sorted run.
    starts = np.ones(pooled.shape, bool)
    starts[1:] = rounded[1:] != rounded[:-1]
    runs = np.cumsum(starts.ravel(order="F")).reshape(pooled.shape, order="F")
    occurs = np.zeros(runs.max() + 1, bool)
    occurs[runs[pooled == rounded]] = True
    joined = np.count_nonzero(occurs[runs] & (pooled != rounded), axis=0)
    return joined >= (1 if len(pooled) <= _FEW_ROWS else 3)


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
    elif hasattr(type(data), "tocsr"):
        cells = data.tocsr()[::step].toarray()
    elif sample.streamed:
        cells = np.asarray(data[::step])
    else:
        cells = np.asarray(data)[::step]
    yield from enumerate(cells.reshape(len(cells), -1).T.tolist())
