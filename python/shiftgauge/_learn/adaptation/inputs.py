"""Rows as a scikit-learn transformer takes them: with their gaps, text, types and column names."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import categories
from shiftgauge._base.types import Data
from shiftgauge._learn.divergence import domains, pooling


def is_frame(data: Data) -> bool:
    return pooling.is_pandas(data) or pooling.is_polars(data)


def as_table(name: str, data: Data) -> Data:
    """Return a table with named columns, a sparse matrix or an array. Values are not checked."""
    categories.refuse_masked(name, data)
    if hasattr(type(data), "detach") or hasattr(type(data), "__dask_graph__"):
        return _engine.as_sample(name, data).on_host()
    if pooling.is_sparse(data):
        return domains.as_rows(name, data).tocsr()
    if _engine.column_names(data):
        return domains.as_rows(name, data)
    return as_array(name, data)


def as_array(name: str, data: Data) -> Any:
    """Return a matrix of floats or of objects, or else a 1-D array of documents or records."""
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not a table with rows of equal length: {error}") from None
    if array.ndim == 0:
        raise TypeError(f"{name} must be rows of data, not a {type(data).__name__}")
    if array.dtype.kind in "SU":  # NumPy has made text of any numbers that stood beside text
        array = np.asarray(data, object)
    elif array.dtype.kind in "biu":
        array = array.astype(np.float64)
    elif array.dtype == np.float16:  # scikit-learn's scalers would compute in it
        array = array.astype(np.float32)
    is_list_of_objects = array.ndim == 1 and array.dtype.kind == "O"
    if is_list_of_objects and any(isinstance(value, (str, bytes, dict)) for value in array):
        return array
    return _engine.as_grid(name, array)


def as_frame(name: str, rows: Data, frame: type, columns: list[Hashable]) -> Data:
    """Return the rows as a frame of the given pandas or Polars type."""
    wants_pandas = hasattr(frame, "iloc")
    if is_frame(rows) and pooling.is_pandas(rows) == wants_pandas:
        return rows
    array = _engine.as_grid(name, rows.toarray() if pooling.is_sparse(rows) else rows)
    if wants_pandas:
        return frame(array, columns=columns).infer_objects()
    # Polars works out a column's type from a list, but not from an array of objects.
    values = array.T.tolist() if array.dtype.kind == "O" else array.T
    return frame(dict(zip(columns, values, strict=True)), strict=False)
