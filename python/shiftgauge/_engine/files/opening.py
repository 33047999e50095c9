"""From a path to its rows."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from shiftgauge._base.files import Location
from shiftgauge._engine.files import listing, shards
from shiftgauge._engine.files.shards import Shard, Shards


def rows_in(location: Location, column: str | None = None) -> Any:
    """Return a memory map, or `Shards`. `column` chooses among a file's columns or tensors."""
    path = os.fsdecode(location)
    files = listing.shards_of(path)
    kind = listing.kind_of(path, files)
    if kind == "npy":
        is_one = len(files) == 1
        return shards.npy(files[0]) if is_one else Shards.of([Shard.of(own, None) for own in files])
    if kind == "safetensors":
        tensor = _chosen(path, shards.matrices_in(files[0]), column, "matrix")
        return Shards.of([Shard.of(own, tensor) for own in files])
    if kind == "parquet":
        from shiftgauge._engine.files import parquet  # It imports Arrow.

        if not os.path.isfile(path):
            inner = [Path(os.path.abspath(own)) for own in files]
            listing.require_no_log(path, listing.root_of(path, files), inner)
        names = [name for name, is_vector in parquet.columns_in(files[0]).items() if is_vector]
        return parquet.vectors(files, _chosen(path, names, column, "column of vectors"))
    raise ValueError(
        f"{path} is no .npy, safetensors or Parquet file, and no folder or pattern of those; "
        "read a table with sg.read_samples"
    )


def _chosen(path: str, names: list[str], wanted: str | None, what: str) -> str:
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    if not names:
        raise ValueError(f"{path} has no {what}; read a table of numbers with sg.read_samples")
    raise ValueError(
        f"choose one {what} of {path}, by columns= in sg.read_samples or by --column: it has "
        f"{', '.join(map(repr, names))}"
    )
