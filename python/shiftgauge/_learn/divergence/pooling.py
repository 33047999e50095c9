"""Putting two domains together in the form that the user gave them, for the user's own models."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from shiftgauge._base.types import Data


def is_sparse(data: Data) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # whoever holds such a matrix has imported it
    return sparse is not None and bool(sparse.issparse(data))


def is_pandas(data: Data) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def is_polars(data: Data) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(data, polars.DataFrame)


def stacked(first: Data, second: Data) -> Data:
    """Return the rows of both, which are frames of one library, sparse matrices or arrays."""
    if is_pandas(first):
        return _stacked_pandas(first, second)
    if is_polars(first):
        return sys.modules["polars"].concat([first, second], how="vertical_relaxed")
    if is_sparse(first) or is_sparse(second):
        from scipy import sparse

        parts = [rows if is_sparse(rows) else sparse.csr_matrix(rows) for rows in (first, second)]
        return sparse.vstack(parts, "csr")
    return np.concatenate([first, second])


def _stacked_pandas(first: Data, second: Data) -> Data:
    pandas = sys.modules["pandas"]
    both = pandas.concat([first, second], ignore_index=True)
    # A categorical column would lose its type where the two frames have different categories.
    for j, dtype in enumerate(first.dtypes):
        if dtype == "category" and both.dtypes.iloc[j] != "category":
            both.isetitem(j, both.iloc[:, j].astype("category"))
    return both


def in_common_precision(rows: Data, other: Data) -> Data:
    """Return the rows with no difference from the other domain that only a float type makes.

    As a float32, 0.1 is 1.5e-9 larger than as a float64, and a threshold between the two would
    tell the domains apart perfectly. So a value of the wider type is rounded if the other domain
    holds its rounding, and the narrower type is widened, so that models compute alike on both.
    The columns must be in the same order. Rows that need no change are returned as they are.
    """
    if not (_is_matrix(rows) and _is_matrix(other)):
        return rows
    if is_sparse(rows) or is_sparse(other):
        return _sparse_in_common_precision(rows, other)
    are_arrays = isinstance(rows, np.ndarray) and isinstance(other, np.ndarray)
    if are_arrays and not _are_different_floats(rows, other):
        return rows
    changed = {}
    for j in range(rows.shape[1]):
        own, others = _column(rows, j), _column(other, j)
        if _are_different_floats(own, others):
            changed[j] = _matched(own, others)
    return _with_columns(rows, changed) if changed else rows


def _is_matrix(rows: Data) -> bool:
    is_array = isinstance(rows, np.ndarray) or is_sparse(rows)
    return (is_array and rows.ndim == 2) or is_pandas(rows) or is_polars(rows)


def _are_different_floats(first: Any, second: Any) -> bool:
    if first is None or second is None:
        return False
    return bool(first.dtype.kind == second.dtype.kind == "f" and first.dtype != second.dtype)


def _matched(values: Any, others: Any) -> Any:
    if values.itemsize < others.itemsize:
        return values.astype(others.dtype)
    with np.errstate(over="ignore"):
        rounded = values.astype(others.dtype)
    return np.where(np.isfinite(rounded) & np.isin(rounded, others), rounded, values)


def _sparse_in_common_precision(rows: Data, other: Data) -> Data:
    """Match all the stored values at once, since sparse rows can have millions of columns."""
    own, others = (
        table.tocsr().data if is_sparse(table) else np.asarray(table) for table in (rows, other)
    )
    if not _are_different_floats(own, others):
        return rows
    matched = _matched(own, others)
    if not is_sparse(rows):
        return _with_columns(rows, dict(enumerate(matched.T)))
    rows = rows.tocsr(copy=True)
    rows.data = matched
    return rows


def _column(rows: Data, j: int) -> Any:
    """Return a column as an array, or None if a frame holds something other than floats in it."""
    if is_pandas(rows):
        column = rows.iloc[:, j]
        # Unless it is told the type, pandas before 2.2 gives a nullable column as objects.
        dtype = getattr(column.dtype, "numpy_dtype", None)
        return column.to_numpy(dtype, na_value=np.nan) if column.dtype.kind == "f" else None
    if is_polars(rows):
        column = rows.to_series(j)
        return column.to_numpy() if column.dtype.is_float() else None
    return np.asarray(rows)[:, j]


def _with_columns(rows: Data, columns: dict[int, Any]) -> Data:
    """Return a copy of the rows in which the columns at these positions are replaced."""
    if is_polars(rows):
        polars = sys.modules["polars"]
        return rows.with_columns(
            polars.when(rows.to_series(j).is_not_null())
            .then(polars.Series(values))
            .alias(rows.columns[j])
            for j, values in columns.items()
        )
    if is_pandas(rows):
        rows = rows.copy()
        for j, values in columns.items():
            rows.isetitem(j, values)
        return rows
    rows = rows.astype(np.result_type(rows.dtype, *{values.dtype for values in columns.values()}))
    for j, values in columns.items():
        rows[:, j] = values
    return rows


def scaler_for(rows: Data) -> Any:
    """Return a scaler that is fitted to the rows. It gives arrays whatever `set_config` says.

    The setting itself is left alone, since the user's own models may rely on it.
    """
    scaler = StandardScaler(with_mean=not is_sparse(rows))
    return scaler.set_output(transform="default").fit(rows)
