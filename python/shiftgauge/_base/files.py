"""Files that are either whole or as they were."""

from __future__ import annotations

import io
import json
import os
import re
import sys
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np

from shiftgauge._base import platform

Location: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(location: Location) -> Iterator[IO[bytes]]:
    """A file that takes the location's place once it is written and on the disk.

    A pipe, a device or an open descriptor such as /dev/stdout cannot be replaced. It is sent the
    bytes at the end, after whatever it already has.
    """
    try:
        descriptor = platform.descriptor_named(location)
        if descriptor is not None or (os.path.exists(location) and not os.path.isfile(location)):
            writing = _sending(location if descriptor is None else descriptor)
        else:
            writing = _drafting(Path(location).resolve())
        with writing as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(location)) from None


@contextmanager
def _sending(target: Location | int) -> Iterator[IO[bytes]]:
    whole = io.BytesIO()  # A zip archive is written with seeks, which appending would ignore.
    yield whole
    for printed in filter(None, (sys.stdout, sys.stderr)):
        printed.flush()
    with open(os.dup(target) if isinstance(target, int) else target, "wb") as stream:
        stream.write(whole.getvalue())


@contextmanager
def _drafting(path: Path) -> Iterator[IO[bytes]]:
    _remove_abandoned_drafts(path)
    draft = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.shiftgauge.tmp")
    try:
        with platform.claiming(draft) as file:
            with file:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _remove_abandoned_drafts(path: Path) -> None:
    """Remove what killed saves left in the path's folder.

    A draft of another file must bear our name, since it could otherwise be another program's.
    """
    own, tag = re.escape(path.name[:100]), "[0-9a-f]{8}"
    is_draft = re.compile(rf"\.({own}\.{tag}|.*\.{tag}\.shiftgauge)\.tmp").fullmatch
    with suppress(OSError):  # A folder may allow writing and not listing.
        for name in filter(is_draft, os.listdir(path.parent)):
            platform.remove_unless_claimed(path.with_name(name))


class Format(NamedTuple):
    """A zip archive of one JSON header and .npy arrays. Nothing in it is pickled."""

    kind: str
    version: int
    compression: int = zipfile.ZIP_STORED

    @property
    def header(self) -> str:
        return f"shiftgauge-{self.kind}.json"

    def write(self, path: Location, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        with replacing(path) as file, zipfile.ZipFile(file, "w", self.compression) as archive:
            archive.writestr(self.header, json.dumps({"version": self.version, **header}))
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)

    def begins(self, path: Location) -> bool:
        """Whether the file starts as one of these does, even if the rest is damaged."""
        with open(path, "rb") as file:
            start = file.read(30 + len(self.header))
        return start[30:] == self.header.encode()  # a zip member's name follows 30 fixed bytes

    @contextmanager
    def read(self, path: Location) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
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


_MALFORMED = EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError


def _array(archive: zipfile.ZipFile, name: str) -> Any:
    # Read whole, so that the checksum is tested before NumPy trusts the array's shape.
    return np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)
