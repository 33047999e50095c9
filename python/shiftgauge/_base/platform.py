"""All that the package asks of the operating system, and does without where it is lacking."""

from __future__ import annotations

import mmap
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO

if sys.platform != "win32":
    import fcntl


_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MOST_LINKS = 40  # as Linux follows
_SECONDS_TO_RENAME = 10


def memory_limit() -> int | None:
    """Return the bytes of memory that the process can have.

    That is None on Windows, which never overcommits, and so refuses too large an array by itself.
    """
    if sys.platform == "win32":
        return None
    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for path in _memory_limit_files():
        with suppress(OSError, ValueError):  # The file is absent, or says "max".
            limit = min(limit, int(path.read_text()))
    return limit


def _memory_limit_files() -> Iterator[Path]:
    """Yield where the limits of the process's cgroup and of its ancestors would be.

    A container may have its own cgroup mounted as the root, which is the last of the ancestors.
    """
    groups: dict[str, str] = {}  # By controller. Version 2 has one hierarchy, and names none.
    with suppress(OSError):
        for line in os.fsdecode(_OWN_CGROUPS.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), path)
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        own = PurePosixPath(groups.get(controller, "").lstrip("/"))
        for group in (own, *own.parents):
            yield _CGROUP_ROOT / controller / group / name


def descriptor_named(location: str | os.PathLike[str]) -> int | None:
    """Return the open descriptor that a path stands for, as /dev/stdout does for 1, or None."""
    folders = {os.path.realpath(f"{root}/fd") for root in ("/dev", "/proc/self")}
    path = os.fspath(location)
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) in folders and os.path.lexists(path):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


@contextmanager
def claiming(path: Path) -> Iterator[IO[bytes]]:
    """Create a file that `remove_unless_claimed` spares until the block or the process ends.

    The block must close the file. The claim outlasts that, so that the file can be renamed.
    """
    if sys.platform == "win32":
        yield open(path, "xb")  # noqa: SIM115
        return
    while True:
        with open(path, "xb") as file:
            with suppress(OSError):  # Where there are no locks, nothing is removed either.
                fcntl.flock(file, fcntl.LOCK_EX)
            if path.exists():  # It may have been removed just before it was locked.
                yield open(os.dup(file.fileno()), "wb")  # noqa: SIM115
                return


def remove_unless_claimed(path: Path) -> None:
    """Remove a file if it is certain that no live process is `claiming` it."""
    with suppress(OSError):
        if sys.platform == "win32":  # It removes no open file, but a file is closed to be renamed.
            if time.time() - path.stat().st_mtime > _SECONDS_TO_RENAME:
                path.unlink()
        elif path.is_file():
            with open(path, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                path.unlink()


def give_back_pages(memory: mmap.mmap) -> None:
    """Stop counting a shared map's pages as this process's memory. The file keeps their values."""
    if hasattr(mmap, "MADV_DONTNEED"):
        memory.madvise(mmap.MADV_DONTNEED)


def claim_disk(file: IO[bytes], offset: int, n_bytes: int) -> None:
    """Make sure that the disk has room for this part of a file, where the system can."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), offset, n_bytes)
