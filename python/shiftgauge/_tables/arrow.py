"""Any library's column as an Arrow array of a plain type."""

from __future__ import annotations

import json
import numbers
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftgauge._tables import records
from shiftgauge._tables.column import MISSING_CODE

_ARROW_TIMES = [("s", 1), ("ms", 1), ("us", 1), ("ns", 1)]
_PROBED_CELLS = 100
_SECONDS_IN_DAY = 86_400
_SECONDS_IN_MONTH = 2_629_746  # This is the Gregorian average, which NumPy takes too.
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
_MONTHS_IN_PERIOD = {"Y": 12, "A": 12, "Q": 3, "M": 1}
# These are NumPy's units for the frequencies that some version of pandas spells otherwise.
_PERIOD_UNITS = {"H": "h", "min": "m", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}
PANDAS_TYPES = ("pandas.period", "pandas.interval")


class UnreadableError(Exception):
    """Says what a column holds that Arrow has no type for."""


def as_arrow(column: Any) -> Any:
    """Return the column as an Arrow array in one piece, with no encoding wrapped around its values.

    Bytes become text, durations become seconds, and periods become the times at which they start.
    """
    array = without_views(_converted(column))
    if isinstance(array, pa.ChunkedArray):
        if is_text(array):  # The pieces together may be too long for 32-bit offsets.
            array = pc.cast(array, pa.large_string())
        array = array.combine_chunks()
    return _plain(array)


def without_views(array: Any) -> Any:
    """Return an Arrow array with plain types for its view types, of which Arrow can take no rows.

    It is rebuilt part by part, since Arrow's own cast garbles a list view.
    """
    dtype = array.type
    if "_view" not in str(getattr(dtype, "storage_type", dtype)):
        return array
    if isinstance(array, pa.ChunkedArray):
        return pa.chunked_array(map(without_views, array.chunks or [array.combine_chunks()]))
    if isinstance(dtype, pa.BaseExtensionType):
        return without_views(array.storage)
    if pa.types.is_dictionary(dtype):
        return pa.DictionaryArray.from_arrays(array.indices, without_views(array.dictionary))
    if pa.types.is_struct(dtype):
        parts = [without_views(part) for part in array.flatten()]
        names = [field.name for field in dtype]
        return pa.StructArray.from_arrays(parts, names, mask=array.is_null())
    if pa.types.is_map(dtype):
        key, item = (without_views(part[:0]).type for part in (array.keys, array.items))
        return array.cast(pa.map_(key, item))
    if "list" in str(dtype).partition("<")[0]:
        ends = np.cumsum(pc.list_value_length(array).fill_null(0).to_numpy())
        values = without_views(array.flatten())
        return pa.LargeListArray.from_arrays(np.append(0, ends), values, mask=array.is_null())
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return array.cast(plain.get(dtype, dtype))


def _converted(column: Any) -> Any:
    if isinstance(column, (pa.Array, pa.ChunkedArray)):
        return column
    if hasattr(type(column), "to_arrow"):
        return _of_polars(column)
    if hasattr(type(column), "detach"):
        column = column.detach().cpu()
        column = (column.double() if "bfloat" in str(column.dtype) else column).numpy()
    if isinstance(column, np.ndarray):
        return _of_numpy(column)
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "cf":
        return _of_numpy(np.asarray(column))
    if hasattr(dtype, "fill_value"):  # It is a sparse column of pandas.
        return _of_numpy(np.asarray(column))
    if hasattr(dtype, "closed") or hasattr(getattr(dtype, "categories", None), "left"):
        return as_text(column)  # These are intervals, such as `pandas.cut` makes.
    return _of_cells(column)


def _of_polars(column: Any) -> Any:
    dtype = str(column.dtype)
    if dtype == "Object" or "Int128" in dtype:  # Arrow has no such types.
        return _of_cells(column.to_list())
    return column.to_arrow()


def _of_numpy(column: Any) -> Any:
    kind = column.dtype.kind
    if kind == "c":
        raise UnreadableError("complex numbers")
    if kind == "V":
        raise UnreadableError("records")
    if column.ndim > 1:
        rows = column.reshape(len(column), -1)
        if not rows.size:
            raise UnreadableError("empty lists")
        return pa.FixedSizeListArray.from_arrays(_of_numpy(rows.ravel()), rows.shape[1])
    if not column.dtype.isnative:
        column = column.astype(column.dtype.newbyteorder("="))
    if kind in "Mm" and np.datetime_data(column.dtype) not in _ARROW_TIMES:
        is_fine = np.datetime_data(column.dtype)[0] in ("ms", "us", "ns", "ps", "fs", "as")
        column = column.astype(f"{kind}8[{'ns' if is_fine else 's'}]")
    elif kind == "f" and column.itemsize > 8:
        column = column.astype(np.float64)
    elif kind == "T":
        column = column.astype(object)
    return _of_cells(column)


def _of_cells(column: Any) -> Any:
    if isinstance(column, list) and _has_keys_for_data(column):
        raise UnreadableError("records")
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass
    present = [cell for cell in column if not _is_missing(cell)]
    if any(isinstance(cell, (complex, np.complexfloating)) for cell in present):
        raise UnreadableError("complex numbers")
    if all(isinstance(cell, dict) for cell in present):
        raise UnreadableError("records")
    return as_text(column)  # The cells are of mixed types, so they are read as a file's are.


def _has_keys_for_data(cells: list[Any]) -> bool:
    """Return whether the cells are lists of records with so many keys that no struct would fit."""
    head = (cell for cell in cells[:_PROBED_CELLS] if type(cell) is list)
    if not any(cell and isinstance(cell[0], dict) for cell in head):
        return False
    items = [own for cell in cells if type(cell) is list for own in cell if isinstance(own, dict)]
    return records.is_too_sparse(items, len(records.keys_of(items)))


def as_text(column: Any) -> Any:
    """Return cells of any types as an Arrow array of their texts."""
    return pa.array(
        [None if _is_missing(cell) else _text(cell) for cell in column], pa.large_string()
    )


def _text(cell: Any) -> str:
    if isinstance(cell, numbers.Rational) and not isinstance(cell, numbers.Integral):
        return str(float(cell))
    if isinstance(cell, np.ndarray):  # NumPy would print only the ends of a long one.
        return str(cell.tolist())
    return str(cell).encode(errors="backslashreplace").decode()


def _is_missing(cell: Any) -> bool:
    if cell is None or cell is np.ma.masked or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(cell, (float, np.generic)) and bool(cell != cell)


def _plain(array: Any) -> Any:
    dtype = array.type
    if pa.types.is_dictionary(dtype):
        return as_arrow(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(dtype):
        return _plain(pc.run_end_decode(array))
    if pa.types.is_union(dtype):
        return _plain(_of_cells(array.to_pylist()))
    if isinstance(dtype, pa.BaseExtensionType):
        return _of_extension(array)
    if pa.types.is_duration(dtype):
        return pa.array(array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    if pa.types.is_interval(dtype):
        return pa.array(
            [_seconds(span) if span else None for span in array.to_pylist()], pa.float64()
        )
    if "binary" in str(dtype) and not pa.types.is_nested(dtype):
        encoded = pc.cast(array, pa.large_binary()).dictionary_encode()
        texts = [cell.decode(errors="backslashreplace") for cell in encoded.dictionary.to_pylist()]
        return pa.array(texts, pa.large_string()).take(encoded.indices)
    return pc.cast(array, pa.large_string()) if is_text(array) else array


def _of_extension(array: Any) -> Any:
    name = array.type.extension_name
    if name in PANDAS_TYPES:
        return of_pandas_type(name, array.type.__arrow_ext_serialize__(), array.storage)
    if name == "arrow.bool8":
        return pc.not_equal(array.storage, 0)
    return _plain(array.storage)


def of_pandas_type(name: str, parameters: bytes, storage: Any) -> Any:
    """Return periods as their starts, or intervals as pandas prints them. It needs no pandas."""
    noted = json.loads(parameters)
    if name == "pandas.period":
        starts = _period_starts(storage.fill_null(0).to_numpy(), noted["freq"])
        return pc.if_else(storage.is_valid(), _of_numpy(starts), None)
    opening = "[" if noted["closed"] in ("left", "both") else "("
    closing = "]" if noted["closed"] in ("right", "both") else ")"
    spans = storage.to_pylist()
    return as_text([own and f"{opening}{own['left']}, {own['right']}{closing}" for own in spans])


def _period_starts(ordinals: Any, frequency: str) -> Any:
    """Return the starts of the periods that pandas counts from 1970.

    The frequency is such as "2D", "Q-MAR" or "W-SUN", where the last word tells how a period ends.
    """
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    if unit in _MONTHS_IN_PERIOD:
        early = 11 - _MONTHS.index(end or "DEC")
        return (ordinals * _MONTHS_IN_PERIOD[unit] - early).astype("M8[M]")
    if unit == "W":
        days_after_sunday = (_WEEKDAYS.index(end) + 1) % 7
        return np.datetime64("1969-12-22") + 7 * ordinals + days_after_sunday
    if unit == "B":
        return np.busday_offset(np.datetime64("1970-01-01"), ordinals)
    return ordinals.astype(f"M8[{_PERIOD_UNITS.get(unit, unit)}]")


def _seconds(span: Any) -> float:
    return span.months * _SECONDS_IN_MONTH + span.days * _SECONDS_IN_DAY + span.nanoseconds / 1e9


def is_text(array: Any) -> bool:
    return array.type in (pa.string(), pa.large_string(), pa.string_view())


def is_time(array: Any) -> bool:
    """Return whether an array from `as_arrow` holds dates or times of day."""
    return pa.types.is_temporal(array.type)


def time_labels(array: Any) -> tuple[Any, list[str]]:
    """Return a code for each of an array's times, and the text of each code."""
    encoded = array.dictionary_encode()
    try:
        texts = [str(time) for time in encoded.dictionary.to_pylist()]
    except (OverflowError, ValueError):  # Python's dates end with the year 9999.
        texts = [str(time) for time in encoded.dictionary.to_numpy(zero_copy_only=False)]
    return codes_of(encoded), texts


def codes_of(array: Any) -> Any:
    """Return each row's place in the dictionary of a dictionary array, or `MISSING_CODE`."""
    return pc.fill_null(array.indices, MISSING_CODE).to_numpy()
