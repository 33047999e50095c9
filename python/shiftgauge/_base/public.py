"""Public classes that go by their public path, so that pickles outlive any move between modules."""

from __future__ import annotations

import inspect
import sys
from typing import Any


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
