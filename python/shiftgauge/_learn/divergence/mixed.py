"""Tables that hold more than finite numbers, read by the column model of `compare`."""

from __future__ import annotations

import importlib.util
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.types import Data, Doubles, Flags
from shiftgauge._tables.column import MISSING_CODE, Column
from shiftgauge._tables.door import as_table, is_path, is_table

if TYPE_CHECKING:
    from shiftgauge._tables.pairing import Paired


def is_mixed(data: Data) -> bool:
    """Return whether this is a table, unless it can be taken as an array of finite numbers."""
    if is_path(data) or isinstance(data, Mapping) or hasattr(type(data), "collect"):
        return True
    return is_table(data) and not _holds_numbers(data)


def _holds_numbers(frame: Data) -> bool:
    try:
        _engine.as_sample("a frame", frame)
    except (TypeError, ValueError):
        return False
    return True


def as_frame(data: Data) -> Data:
    """Return a file or a dict of columns as a frame for the user's models, or other data as is."""
    if not is_path(data) and not isinstance(data, Mapping):
        return data
    import pyarrow as pa

    from shiftgauge._tables.read.files import read_table

    return out_of_arrow(read_table(data) if is_path(data) else pa.table(dict(data)))


def out_of_arrow(data: Data) -> Data:
    """Return an Arrow table as pandas's frame, if that is installed. Few models know another."""
    is_arrow = hasattr(type(data), "column_names")
    return data.to_pandas() if is_arrow and importlib.util.find_spec("pandas") else data


def paired(source: Data, target: Data) -> Paired:
    """Return the columns that `compare` would compare, and warn of all that could hide a change."""
    from shiftgauge._tables import schema, selection  # They import Arrow.

    found = schema.paired(source, target, selection.Options())
    for remark in found.remarks:
        checks.warn(remark.text)
    return found


def encoded(source: Data, target: Data) -> list[Data]:
    """Return two tables as the matrices that `compare` makes of them."""
    from shiftgauge._tables import encoding

    return encoding.of_both(paired(source, target))


def numbers_in(rows: Data, name: Hashable) -> Doubles:
    """Return the numbers in a table's column, with NaN for a missing cell."""
    column = _column(rows, name, as_categories=False)
    if column.kind != "numeric" and column.present():
        raise TypeError(f"the rule reads numbers, and column {name!r} of the rows has none")
    floats = column.levels if column.levels.dtype.kind == "f" else column.levels.astype(float)
    return np.append(floats, floats.dtype.type(np.nan))[column.codes]


def have_label(rows: Data, name: Hashable, label: str) -> Flags:
    """Return which rows of a table hold the label in this column, in any spelling."""
    from shiftgauge._tables import labels

    column = _column(rows, name, as_categories=True)
    wanted = Column(name, "categorical", np.zeros(1, np.int32), np.array([label], object))
    places = labels.shared(wanted, column, exact=False).places
    return np.append(places[1:] == places[0], False)[column.codes]


def are_missing(rows: Data, name: Hashable) -> Flags:
    """Return which rows of a table have no value in this column."""
    return _column(rows, name, as_categories=False).codes == MISSING_CODE


def _column(rows: Data, name: Hashable, *, as_categories: bool) -> Column:
    from shiftgauge._tables import items
    from shiftgauge._tables.interpreter import Interpreter
    from shiftgauge._tables.names import matches

    table = items.split_like(as_table("rows", rows), [name])
    if not (found := matches([name], table.names)):
        raise ValueError(f"the rows have no column {name!r}")
    place = table.names.index(found[name])
    return Interpreter(table).column(place, as_categories=as_categories, insisted=True)
