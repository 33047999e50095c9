"""Which files a path stands for: itself, a folder's, or those that match it as a pattern."""

from __future__ import annotations

import errno
import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

KINDS = {".npy": "npy", ".safetensors": "safetensors", ".parquet": "parquet", ".pq": "parquet"}
_PICKLES = (".pt", ".pth", ".pkl", ".pickle")

# These formats keep a log of which files count. For each: what marks its folder, and its reader.
_LOGGED_FORMATS = {
    "a Delta Lake": ("_delta_log", "deltalake"),
    "an Iceberg": ("metadata/*.metadata.json*", "pyiceberg"),
    "a Hudi": (".hoodie*", "hudi"),
}


def shards_of(path: str) -> list[str]:
    """Return the files in the order of their numbers, so that part-2 comes before part-10.

    Of a folder, it takes the files of vectors at any depth, but for those that writers hide.
    """
    if os.path.isdir(path):
        inner = (own.relative_to(path) for own in Path(path).rglob("*") if own.is_file())
        shown = [own for own in inner if not any(part[0] in "._" for part in own.parts)]
        files = [os.path.join(path, own) for own in shown]
        files = [own for own in files if _suffix(own) in KINDS] or files
    else:
        files = [path] if os.path.exists(path) else glob.glob(path, recursive=True)
    for file in (own for own in files if _suffix(own) in _PICKLES):
        raise ValueError(
            f"{file} is a pickle, which could run any code, so it is not opened. If you trust it, "
            "convert it once: for a tensor, numpy.save('rows.npy', torch.load(path, "
            "weights_only=True).float().cpu().numpy())"
        )
    return sorted(files, key=by_numbers)


def kind_of(path: str, files: list[str]) -> str | None:
    """Return the format that all these files of a path have, if it is one for vectors."""
    if not files and not os.path.isdir(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    examples = {KINDS.get(_suffix(file)): file for file in files}
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise ValueError(
            f"{path} has files of several formats, such as {first} and {second}; name one format "
            "by a pattern, such as *.npy"
        )
    return next(iter(examples), None)


def root_of(path: str, files: list[str]) -> Path:
    """Return the folder itself, or the one that holds all the files of a pattern."""
    folders = [path] if os.path.isdir(path) else [os.path.dirname(own) for own in files]
    return Path(os.path.commonpath(list(map(os.path.abspath, folders))))


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def by_numbers(path: str) -> list[int | str]:
    """Return a key for sorting, in which each run of digits is one number."""
    return [int(own) if place % 2 else own for place, own in enumerate(re.split(r"(\d+)", path))]


def require_no_log(path: str, root: Path, files: Iterable[Path]) -> None:
    """Refuse a table, or a partition of one, whose files also hold rows that were deleted."""
    top = root
    while "=" in top.name:
        top = top.parent
    if top.name == "data":  # Iceberg keeps its files there, beside the log.
        top = top.parent
    folders = {folder for file in files for folder in file.parents if folder.is_relative_to(top)}
    for folder in sorted(folders | {root}):
        for kind, (mark, library) in _LOGGED_FORMATS.items():
            if any(folder.glob(mark)):
                where = "is" if folder == root else f"has the files of {folder}, which is"
                raise ValueError(
                    f"{path} {where} {kind} table, whose files also hold rows that were deleted or "
                    f"overwritten; read it with a library such as {library}, and pass that frame "
                    "or save it as one Parquet file"
                )
