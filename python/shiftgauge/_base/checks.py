"""Checks of scalar arguments, which return plain Python objects, and warnings about them."""

from __future__ import annotations

import math
import operator
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any, TypeVar, cast

from shiftgauge._base import platform

_Option = TypeVar("_Option", bound=str)

_SURELY_FITS = 2**26


def real(name: str, value: Any) -> float:
    """A finite number."""
    if type(value) is not float:
        kind = getattr(getattr(value, "dtype", None), "kind", "f")
        text_or_truth = isinstance(value, (str, bytes, bool)) or kind not in "fiu"
        if text_or_truth or not hasattr(value, "__float__") or getattr(value, "ndim", 0) != 0:
            raise TypeError(f"{name} must be a real number, not {value!r}")
    number = float(value)
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}")
    return number


def positive(name: str, value: Any) -> float:
    number = real(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be positive, not {value}")
    return number


def probability(name: str, value: Any) -> float:
    number = real(name, value)
    if not 0 < number < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}")
    return number


def share(name: str, value: Any, most: float = 1) -> float:
    number = real(name, value)
    if not 0 <= number <= most:
        raise ValueError(f"{name} must lie between 0 and {most}, not {value}")
    return number


def whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number


def size_in_bytes(name: str, value: Any) -> int:
    """From a number, or from text such as "500MB" or "1.5 GiB"."""
    if not isinstance(value, str):
        return math.ceil(positive(name, value))
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", value, re.IGNORECASE)
    if not found or not float(found[1]):
        raise ValueError(f'{name} must be a size such as "500MB" or "2GiB", not {value!r}')
    power = " kmgt".index((found[2] or " ").lower())
    return math.ceil(float(found[1]) * (1024 if found[3] else 1000) ** power)


def choice(name: str, value: Any, options: Sequence[_Option]) -> _Option:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return cast("_Option", value)


_warned: set[tuple[str, str, int]] = set()


def warn(message: str, *, once: bool = False) -> None:
    """Warn at the line that called into the package; with `once`, only the first time there."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("shiftgauge."):
        level, frame = level + 1, frame.f_back
    place = message, frame.f_code.co_filename, frame.f_lineno
    if place not in _warned:
        warnings.warn(message, stacklevel=level)
        if once:
            _warned.add(place)


def records_gradient(value: Any) -> bool:
    """Return whether this is a tensor whose uses autograd is recording."""
    is_tensor = hasattr(type(value), "requires_grad") and "torch" in sys.modules
    return is_tensor and value.requires_grad and sys.modules["torch"].is_grad_enabled()


class TooLargeError(MemoryError, ValueError):
    """Caught as NumPy's failure to allocate, or as any other bad input."""


def require_memory(n_bytes: int, what: str, advice: str) -> None:
    """Raise an error that names what needs these bytes, unless they fit in memory."""
    if n_bytes <= _SURELY_FITS:
        return
    limit = platform.memory_limit()
    if limit is not None and n_bytes > limit:
        raise TooLargeError(
            f"{what} is too large for memory: it needs {n_bytes / 1e9:,.1f} GB, and there are "
            f"{limit / 1e9:,.1f} GB; {advice}"
        )
