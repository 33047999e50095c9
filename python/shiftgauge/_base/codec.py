"""The one codec for what is stored: records as plain values, in a zip archive with no pickle."""

from __future__ import annotations

import dataclasses
import functools
import io
import json
import math
import os
import types
import typing
import zipfile
import zlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shiftgauge._base.files import Location, kind_of, replacing

Stored = tuple[dict[str, Any], dict[str, Any]]
"""A header that JSON can hold, and arrays by name."""

_Record = TypeVar("_Record")


def plain(value: Any) -> Any:
    """Return a value as JSON can hold it. A record becomes a dict of its public fields.

    Any unknown type becomes text, by which a column's name still matches.
    """
    kind: Any = type(value)
    if dataclasses.is_dataclass(kind) or _fields(kind):
        return {name: plain(getattr(value, name)) for name in _fields(kind)}
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, (tuple, list)):
        return list(map(plain, value))
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, float) and math.isnan(value):
        return None
    return value if value is None or isinstance(value, (str, int, float)) else str(value)


def restored(kind: Callable[..., _Record], stored: Mapping[str, Any]) -> _Record:
    """Return the record that `plain` made this dict of. A field that it lacks gets its default."""
    fields = _fields(kind).items()
    return kind(**{name: _typed(hint, stored[name]) for name, hint in fields if name in stored})


def tuples(value: Any) -> Any:
    """Return a stored name or value, with its lists turned back into tuples."""
    return tuple(map(tuples, value)) if isinstance(value, list) else value


@functools.cache
def _fields(kind: Hashable) -> dict[str, Any]:
    """Return the type of each public field of a dataclass or a named tuple."""
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    else:
        names = getattr(kind, "_fields", []) if typing.get_origin(kind) is None else []
    hints = typing.get_type_hints(kind) if names else {}
    return {name: hints.get(name) for name in names if not name.startswith("_")}


def _typed(hint: Any, value: Any) -> Any:
    """Return a stored value as the type that its field declares."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if value is None:
        return math.nan if hint is float else None
    if origin in (typing.Union, types.UnionType):
        is_time = datetime in parts and isinstance(value, str)
        return datetime.fromisoformat(value) if is_time else _typed(parts[0], value)
    if origin is tuple and parts[-1] is Ellipsis:
        return tuple(_typed(parts[0], item) for item in value)
    if origin is list:
        return list(value)
    if origin is np.ndarray or hint is np.ndarray:
        return np.asarray(value)
    return restored(hint, value) if _fields(hint) else tuples(value)


class Format(NamedTuple):
    """A zip archive of one JSON header and .npy arrays. Nothing in it is pickled."""

    kind: str
    version: int
    compression: int = zipfile.ZIP_STORED

    @property
    def header(self) -> str:
        return f"shiftgauge-{self.kind}.json"

    def write(self, path: Location, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        with (
            replacing(path, self.kind) as file,
            zipfile.ZipFile(file, "w", self.compression) as archive,
        ):
            archive.writestr(self.header, json.dumps({"version": self.version, **header}))
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)

    def begins(self, path: Location) -> bool:
        """Whether the file starts as one of these does, even if the rest is damaged."""
        return kind_of(path) == self.kind

    @contextmanager
    def read(self, path: Location) -> Iterator[Stored]:
        """The header and arrays. An error that the block meets in using them counts as damage."""
        if not self.begins(path):
            raise ValueError(f"{os.fspath(path)} is not a shiftgauge {self.kind}, or is damaged")
        try:
            with zipfile.ZipFile(path) as archive:
                header = json.loads(archive.read(self.header))
                if not (newer := header["version"] > self.version):
                    arrays = {
                        name.removesuffix(".npy"): _array(archive, name)
                        for name in archive.namelist()[1:]
                    }
                    yield header, arrays
        except (zipfile.BadZipFile, zlib.error, *_MALFORMED) as error:
            raise ValueError(f"{os.fspath(path)} is a damaged {self.kind} ({error})") from None
        if newer:
            raise ValueError(
                f"{os.fspath(path)} is a {self.kind} of format version {header['version']}, from a "
                f"newer shiftgauge; this one reads up to version {self.version}, so upgrade it"
            )


CHECKPOINT = Format("checkpoint", 1)
"""The format of a batch job's sums. It is here since only the engine may import that job."""

_MALFORMED = EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError


def _array(archive: zipfile.ZipFile, name: str) -> Any:
    # Read whole, so that the checksum is tested before NumPy trusts the array's shape.
    return np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)
