"""NumPy's files."""

from __future__ import annotations

import zipfile
import zlib
from typing import Any

import numpy as np


def is_array_file(path: str) -> bool:
    return path.lower().endswith((".npy", ".npz"))


def read_array(path: str) -> Any:
    """Return a memory map of a .npy file, or a .npz file's one array or dict of columns."""
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return stored
        with stored:
            arrays = dict(stored)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it is something else, or holds objects" if "pickle" in str(error) else error
        raise ValueError(f"{path} is not a readable NumPy array: {cause}") from None
    if all(np.ndim(array) == 1 for array in arrays.values()) and len(arrays) > 1:
        return arrays
    if len(arrays) != 1:
        raise ValueError(
            f"{path} holds {len(arrays)} arrays ({', '.join(arrays)}); it must hold one, or a "
            "one-dimensional array for each column"
        )
    (only,) = arrays.values()
    return only
