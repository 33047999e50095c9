"""Values that are only ever equal or not: groups, categories and classes."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from shiftgauge._base.types import Data, Indices

Levels = dict[Hashable, int]


def refuse_masked(name: str, data: Data) -> None:
    """Raise if any value is masked, since a plain array would expose what lies under the mask."""
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        place = tuple(np.argwhere(np.ma.getmaskarray(data))[0].tolist())
        raise ValueError(f"{name} has a masked value at index {place}; drop or fill it")


def one_per_row(name: str, data: Data, owner: str, size: int) -> Any:
    """A 1-D array of `size` values."""
    refuse_masked(name, data)
    # NumPy would turn the numbers in a list that also holds text, NaN included, into text.
    values = np.asarray(data, object) if isinstance(data, (list, tuple)) else np.asarray(data)
    if values.shape not in ((size,), (size, 1)):
        found = f"a {type(data).__name__}" if values.ndim == 0 else f"shape {values.shape}"
        raise ValueError(
            f"{name} must have one value for each of the {size} rows of {owner}, not {found}"
        )
    return values.reshape(size)


def encode(name: str, values: Any, levels: Levels) -> Indices:
    """Each value's number in `levels`, to which new values are added as they appear.

    A fraction is the same as an earlier level if one is the other in a narrower float type.
    """
    n_known = len(levels)
    codes = _numbered(name, values, levels)
    twins = _twins(list(levels), n_known) if 0 < n_known < len(levels) else {}
    if twins:
        numbered = list(levels)
        levels.clear()
        renumbered = [levels.setdefault(twins.get(v, v), len(levels)) for v in numbered]
        codes = np.array(renumbered)[codes]
    return _checked(name, codes, levels)


def _twins(levels: list[Any], n_known: int) -> dict[Hashable, Hashable]:
    """Return the known level that each new one stands for, such as 0.1 for 0.10000000149."""
    known, new = (
        [v for v in own if isinstance(v, (float, np.floating)) and not float(v).is_integer()]
        for own in (levels[:n_known], levels[n_known:])
    )
    twins: dict[Hashable, Hashable] = {}
    for dtype in (np.float16, np.float32):
        with np.errstate(over="ignore"):
            old, fresh = (np.array(own, dtype).tolist() for own in (known, new))
        by_rounding = dict(zip(old, known, strict=True))
        for value, rounded in zip(new, fresh, strict=True):
            twin = by_rounding.get(rounded)
            if twin is None or rounded not in (float(value), float(twin)):
                continue
            # A number that float16 prints in full, such as 0.5, shows no sign of having been one.
            if dtype is np.float32 or float(str(dtype(rounded))) != rounded:
                twins[value] = twin
    return twins


def _numbered(name: str, values: Any, levels: Levels) -> Indices:
    if values.dtype.kind in "biufSU":  # only the distinct values need go through Python
        if values.dtype.kind in "biu" and 0 <= values.min() <= values.max() < 2**16:
            places = values.astype(np.intp)
        else:
            places = np.searchsorted(np.unique(values), values)
        first = np.full(places.max() + 1, -1)
        first[places[::-1]] = np.arange(len(values) - 1, -1, -1)
        rows = np.sort(first[first >= 0])
        first[places[rows]] = [levels.setdefault(v, len(levels)) for v in values[rows].tolist()]
        return first[places]
    try:
        return np.array([levels.setdefault(v, len(levels)) for v in values.tolist()], np.int64)
    except TypeError as error:
        raise TypeError(f"{name} must hold plain values such as numbers or text: {error}") from None


def _checked(name: str, codes: Indices, levels: Levels) -> Indices:
    for level, code in levels.items():
        if is_missing(level):
            raise ValueError(
                f"missing value ({level}) in {name} at row {np.argmax(codes == code)}; "
                "drop or fill it"
            )
    return codes


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)
