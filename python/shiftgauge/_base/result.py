"""What all results share: a readable `repr`, and `to_dict`."""

from __future__ import annotations

import dataclasses
import inspect
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np


class Exported:
    """The base of every public class. It sets ``__module__`` to the package that lists the class.

    A user's subclass, and a private one, keep their own module.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _export(cls)


def _export(cls: type) -> None:
    package = cls.__module__.partition("._")[0]
    if package.partition(".")[0] == "shiftgauge" and cls.__name__ in sys.modules[package].__all__:
        # `typing` and `dataclasses` would look up the annotations' names in the new module.
        cls.__annotations__ = inspect.get_annotations(cls, eval_str=True)
        cls.__module__ = package


class Result(Exported):
    """A base for frozen dataclasses declared with ``repr=False``."""

    def _fields(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {f.name: getattr(self, f.name) for f in fields if not f.name.startswith("_")}

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain numbers, strings, lists and dicts, ready for `json.dumps`."""
        return {name: _plain(value) for name, value in self._fields().items()}

    def __repr__(self) -> str:
        shown = (f"{name}={_brief(value)}" for name, value in self._fields().items())
        return f"{type(self).__name__}({', '.join(shown)})"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned columns of text."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def paragraphs(*texts: str) -> str:
    import textwrap

    return "\n".join(textwrap.fill(text, 96, break_on_hyphens=False) for text in texts)


def printable(value: Any) -> str:
    """A user's name or value, with no character that a terminal would act on."""
    text = str(value)
    return text if text.isprintable() else repr(text)


def _plain(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Result):
        return value.to_dict()
    return value if value is None or isinstance(value, (int, float, str)) else str(value)


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        if value.ndim == 1 and len(value) <= 8:
            return f"[{', '.join(map(_brief, value.tolist()))}]"
        return f"<array of shape {value.shape}>"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)
