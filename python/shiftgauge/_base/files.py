"""Files that are either whole or as they were."""

from __future__ import annotations

import io
import os
import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeAlias

from shiftgauge._base import platform

Location: TypeAlias = str | os.PathLike[str]

# The name of a zip archive's first member follows 30 fixed bytes.
_OWN_ARCHIVE = re.compile(rb"(?s)PK.{28}shiftgauge-([a-z]+)\.json")


def kind_of(location: Location) -> str | None:
    """Return which of our archives a file starts as, even if the rest is damaged."""
    with open(location, "rb") as file:
        found = _OWN_ARCHIVE.match(file.read(80))
    return found[1].decode() if found else None


@contextmanager
def replacing(location: Location, kind: str | None = None) -> Iterator[IO[bytes]]:
    """A file that takes the location's place once it is written and on the disk.

    A pipe, a device or an open descriptor such as /dev/stdout cannot be replaced. It is sent the
    bytes at the end, after whatever it already has. A file that this library keeps, such as a
    history, is replaced only by one of its own `kind`.
    """
    try:
        descriptor = platform.descriptor_named(location)
        if descriptor is not None or (os.path.exists(location) and not os.path.isfile(location)):
            writing = _sending(location if descriptor is None else descriptor)
        elif os.path.exists(location) and (held := kind_of(location)) not in (None, kind):
            raise ValueError(
                f"{os.fspath(location)} is a {held}, which would be lost; choose another path, or "
                "delete it first"
            )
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
