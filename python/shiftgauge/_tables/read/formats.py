"""Files whose columns have types: Parquet files and directories, Feather and Arrow streams."""

from __future__ import annotations

import contextlib
import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset

from shiftgauge._engine.files import listing
from shiftgauge._tables import arrow

_FEATHER_MARK = b"ARROW1"  # A stream holds the same batches, without this mark and an index.

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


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


def directory(path: str) -> Any:
    """Return the rows of a folder or a pattern. A column that some files lack is missing there."""
    matched = [] if os.path.isdir(path) else listing.shards_of(path)
    root = listing.root_of(path, matched)
    try:
        # With a schema, Arrow lists the files and opens none of them.
        listed = matched or pyarrow.dataset.dataset(root, pa.schema([]), format="parquet").files
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} is not a directory of Parquet files: {error}") from None
    files = [Path(os.path.abspath(own)) for own in sorted(listed, key=listing.by_numbers)]
    listing.require_no_log(path, root, files)
    if not files:
        raise ValueError(f"{path} is a directory with no Parquet files")
    folder = root if matched else path
    labels = [os.path.join(folder, file.relative_to(root)) for file in files]
    parts = {label: parquet(label) for label in labels}
    for name, values in _partition_values(root, files).items():
        for label, value in zip(labels, values, strict=True):
            # Polars writes a partition's value into its files too, where it has its true type.
            if name not in parts[label].column_names:
                parts[label] = parts[label].append_column(name, pa.repeat(value, len(parts[label])))
    return _joined(parts)


def _partition_values(root: Path, files: list[Path]) -> dict[str, Any]:
    """Return, for each key of folders such as `year=2024`, an Arrow array of each file's value."""
    keyed = []
    for file in files:
        folders = (name.partition("=") for name in file.parent.relative_to(root).parts)
        keyed.append({unquote(key): unquote(value) for key, sign, value in folders if sign})
    values = {}
    for name in dict.fromkeys(name for own in keyed for name in own):
        texts = [None if own.get(name) == _NULL_PARTITION else own.get(name) for own in keyed]
        values[name] = pa.array(texts, pa.string())
        with contextlib.suppress(pa.ArrowInvalid):
            values[name] = values[name].cast(pa.int64())
    return values


def _joined(parts: Mapping[str, Any]) -> Any:
    """Return the tables of these files end to end."""
    by_name: dict[str, dict[str, Any]] = defaultdict(dict)
    for label, part in parts.items():
        for name, column in zip(part.column_names, part.columns, strict=True):
            if label in by_name[name]:
                raise ValueError(f"{label} has several columns named {name!r}; rename them")
            by_name[name][label] = column
    sizes = {label: len(part) for label, part in parts.items()}
    columns = {name: _joined_column(name, own, sizes) for name, own in by_name.items()}
    return pa.table(columns, metadata=next(iter(parts.values())).schema.metadata)


def _joined_column(name: str, pieces: Mapping[str, Any], sizes: Mapping[str, int]) -> Any:
    """Return one column of all the files, in a type that holds all its pieces."""
    # A piece with no value says nothing of the type: pandas writes floats for it, even among text.
    filled = {label: own for label, own in pieces.items() if own.null_count < len(own)}
    common = _common_type(name, filled) if filled else next(iter(pieces.values())).type
    chunks = []
    for label, size in sizes.items():
        try:
            chunks += _cast(filled[label], common) if label in filled else [pa.nulls(size, common)]
        except pa.ArrowException as error:
            raise ValueError(
                f"column {name!r} of {label} does not fit {common}, which the other files need: "
                f"{error}"
            ) from None
    return pa.chunked_array(chunks, common)


def _common_type(name: str, pieces: Mapping[str, Any]) -> Any:
    """Return a type for all the pieces, or name a file whose type is unlike the commonest one."""
    types = {label: _value_type(piece.type) for label, piece in pieces.items()}
    labels = {dtype: label for label, dtype in types.items()}
    usual, *others = (dtype for dtype, _ in Counter(types.values()).most_common())
    common = usual
    for dtype in others:
        schemas = [pa.schema({name: own}) for own in (common, dtype)]
        try:
            common = pa.unify_schemas(schemas, promote_options="permissive")[0].type
        except pa.ArrowException:
            raise ValueError(
                f"column {name!r} holds {dtype} in {labels[dtype]}, but {usual} in "
                f"{labels[usual]}; write them with one type"
            ) from None
    # A categorical's codes are only as wide as its own file needs, so all get the widest.
    is_categorical = any(pa.types.is_dictionary(piece.type) for piece in pieces.values())
    return pa.dictionary(pa.int32(), common) if is_categorical else common


def _value_type(dtype: Any) -> Any:
    return dtype.value_type if pa.types.is_dictionary(dtype) else dtype


def _cast(piece: Any, dtype: Any) -> list[Any]:
    """Return the chunks of a piece in this type."""
    if pa.types.is_dictionary(dtype) and not pa.types.is_dictionary(piece.type):
        piece = piece.dictionary_encode()
    # Large whole numbers may lose digits beside floats, as they would in one file.
    return piece.cast(dtype, safe=not pa.types.is_floating(dtype)).chunks
