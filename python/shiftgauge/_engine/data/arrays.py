"""From whatever users pass to a float matrix, or to an error that names the cause."""

from __future__ import annotations

import numbers
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from shiftgauge._base.types import Data, Floats

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_KINDS = {"c": "complex numbers", "M": "dates", "m": "durations", "V": "records"}


def column_names(data: Data) -> list[Hashable] | None:
    """Return the column names of a pandas or Polars frame, or of an Arrow table."""
    # Asked of the type, since a frame or series answers to the names of its own contents too.
    for attribute in ("column_names", "columns"):
        if hasattr(type(data), attribute):
            return list(getattr(data, attribute))
    return None


def cell(name: str, row: int, column: int, columns: Sequence[Hashable] | None) -> str:
    return f"{name} at row {row}, column {columns[column] if columns else column!r}"


def as_grid(name: str, data: Data) -> Any:
    """Return a two-dimensional array of any type, with at least one cell."""
    return two_dimensional(name, data if type(data) is np.ndarray else _as_array(name, data))


def two_dimensional(name: str, array: Any) -> Any:
    if array.ndim != 2:
        if array.ndim != 1:
            raise ValueError(
                f"{name} must have one or two dimensions, with a row per observation, not shape "
                f"{array.shape}" + (f"; try {name}.reshape(len({name}), -1)" if array.ndim else "")
            )
        array = array[:, None]
    if 0 in array.shape:
        raise ValueError(f"{name} has no {'rows' if len(array) == 0 else 'columns'}")
    return array


def stacked_vectors(name: str, grid: Any) -> Any:
    """Return a grid of objects as a matrix, if it is one column that holds vectors."""
    cells = grid[:, 0]
    first = next((own for own in cells if isinstance(own, (list, tuple, np.ndarray))), None)
    if first is None or grid.shape[1] > 1:
        return None
    for row, own in enumerate(cells):
        if not isinstance(own, (list, tuple, np.ndarray)):
            raise ValueError(f"{name} has no vector at row {row}; drop or fill it")
        if len(own) != len(first):
            raise ValueError(f"{name} has {len(own)} numbers at row {row}, and not {len(first)}")
    return two_dimensional(name, np.array(cells.tolist()))


def is_plain(data: Data) -> bool:
    """Return whether the data is a float matrix that the core can read as it is."""
    if type(data) is not np.ndarray or data.ndim != 2 or not data.size:
        return False
    dtype = data.dtype
    return (dtype is _SINGLE or dtype is _DOUBLE) and data.flags.aligned


def is_compact(array: Any) -> bool:
    """Return whether a grid holds integers of 8 or 16 bits that the core can read as they are."""
    dtype = array.dtype
    return dtype.kind in "iu" and dtype.itemsize <= 2 and dtype.isnative and array.flags.aligned


def as_floats(name: str, array: Any, columns: Sequence[Hashable] | None = None) -> Floats:
    """Return a grid as an aligned float32 or float64 matrix, which is a view if it can be."""
    if is_plain(array):
        return array
    dtype = array.dtype
    if dtype.kind == "O":
        _require_numbers(name, array, columns)
        dtype = _DOUBLE
    owner = f"{name}, column {columns[0]!r}," if columns and len(columns) == 1 else name
    target = _DOUBLE if is_double(owner, dtype) else _SINGLE
    with np.errstate(over="ignore"):  # reported as an infinity, with its place
        return np.require(array, target, "A")


def is_double(name: str, dtype: np.dtype[Any]) -> bool:
    """Return whether numbers of this type are read as float64."""
    if dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {_KINDS.get(dtype.kind, 'text')}")
    return dtype.kind != "f" or dtype.itemsize > 4


def is_on_gpu(data: Data) -> bool:
    """Return whether the data is a dense CUDA tensor."""
    if type(data) is np.ndarray:
        return False
    return hasattr(type(data), "is_cuda") and data.is_cuda and "sparse" not in str(data.layout)


def _as_array(name: str, data: Data) -> Any:
    is_tensor = hasattr(type(data), "detach")
    if hasattr(type(data), "toarray") or (is_tensor and "sparse" in str(data.layout)):
        raise TypeError(
            f"{name} is sparse, which only kernels take, and only from SciPy; make it dense"
        )
    if hasattr(type(data), "__dask_graph__"):
        raise TypeError(
            f"{name} is held by Dask, and this function needs all its rows in one process; "
            f"pass {name}.compute() if they fit"
        )
    if is_tensor:
        data = data.detach()
        if data.device.type not in ("cpu", "cuda"):
            raise TypeError(f"{name} is on device {data.device}; pass {name}.cpu()")
        data = data.cpu()
        if data.is_floating_point() and data.element_size() < 4:  # NumPy lacks bfloat16
            data = data.float()
    try:
        array = np.asanyarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not a table with rows of equal length: {error}") from None
    if array.ndim == 0 and array.dtype.kind in "OSU":
        raise TypeError(f"{name} must be an array of numbers, not a {type(data).__name__}")
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        place = tuple(np.argwhere(np.ma.getmaskarray(array))[0].tolist())
        raise ValueError(f"{name} has a masked value at index {place}; drop or fill it")
    return np.asarray(array)


def _require_numbers(name: str, array: Any, columns: Sequence[Hashable] | None) -> None:
    def is_real(kind: type) -> bool:  # Decimal is a Number and nothing more
        not_complex = issubclass(kind, numbers.Number) and not issubclass(kind, numbers.Complex)
        return not_complex or issubclass(kind, (numbers.Real, np.bool_))

    others = {kind for kind in set(map(type, array.flat)) if not is_real(kind)}
    if not others:
        return
    (row, column), value = next(item for item in np.ndenumerate(array) if type(item[1]) in others)
    place = cell(name, row, column, columns)
    if value is None or type(value).__name__ == "NAType":
        raise ValueError(f"missing value in {place}; drop or fill it")
    kind = "text" if isinstance(value, (str, bytes)) else type(value).__name__
    raise TypeError(f"{name} must hold real numbers, but there is {kind} in {place}: {value!r:.60}")


def column_order(
    name: str, columns: Sequence[Hashable], model_name: str, model: Sequence[Hashable]
) -> list[int]:
    """Return where each of the model's columns is among `columns`."""
    position = {column: i for i, column in enumerate(columns)}
    shared = set(model) & set(columns)
    problems = []
    for owner, names in ((model_name, model), (name, columns)):
        if extra := [column for column in names if column not in shared]:
            more = ", ..." if len(extra) > 5 else ""
            problems.append(f"only in {owner}: {', '.join(map(repr, extra[:5]))}{more}")
    if not problems:
        problems = [
            f"{column!r} is repeated in {owner}"
            for owner, names in ((model_name, model), (name, columns))
            for column, count in Counter(names).items()
            if count > 1
        ]
    if problems:
        raise ValueError(
            f"the columns of {model_name} and {name} cannot be matched by name "
            f"({'; '.join(problems)}); pass arrays to match them by position"
        )
    return [position[column] for column in model]


def feature_names(columns: list[Hashable] | None) -> Any:
    """Return ``feature_names_in_``, which scikit-learn defines only if all the names are text."""
    if not columns or not all(isinstance(column, str) for column in columns):
        raise AttributeError("feature_names_in_ needs a fit on columns whose names are all text")
    return np.array(columns, object)
