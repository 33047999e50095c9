"""Files whose columns have types: Parquet, Feather and Arrow streams, as Arrow tables."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from shiftgauge._tables import arrow

_FEATHER_MARK = b"ARROW1"  # A stream holds the same batches, without this mark and an index.


def parquet(path: str) -> Any:
    """Return the table in one Parquet file."""
    from pyarrow import parquet

    with open(path, "rb") as file:
        try:
            # Spark's times would be read as nanoseconds, which wrap around after the year 2262.
            table = parquet.ParquetFile(file, coerce_int96_timestamp_unit="us").read()
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} is not a readable Parquet file: {error}") from None
    return _with_plain_types(table)


def feather(path: str) -> Any:
    """Return the table in a Feather file or an Arrow stream, which go by the same suffixes."""
    with open(path, "rb") as file:
        is_stream = not file.peek(len(_FEATHER_MARK)).startswith(_FEATHER_MARK)
        try:
            table = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file).read_all()
        except (pa.ArrowException, OSError) as error:
            raise ValueError(
                f"{path} is not a readable Feather file or Arrow stream: {error}"
            ) from None
    return _with_plain_types(table)


def _with_plain_types(table: Any) -> Any:
    columns = list(map(_plain, table.schema, table.columns))
    return pa.table(columns, table.column_names, metadata=table.schema.metadata)


def _plain(field: Any, column: Any) -> Any:
    """Return a column without view types, and the same whether or not pandas has been imported.

    Until it is, Arrow gives a period as a whole number, and notes the type only in the field.
    """
    noted = field.metadata or {}
    name = noted.get(b"ARROW:extension:name", b"").decode()
    if name in arrow.PANDAS_TYPES:
        parameters = noted[b"ARROW:extension:metadata"]
        return arrow.of_pandas_type(name, parameters, column.combine_chunks())
    if getattr(field.type, "extension_name", None) in arrow.PANDAS_TYPES:
        return arrow.as_arrow(column)
    return arrow.without_views(column)
