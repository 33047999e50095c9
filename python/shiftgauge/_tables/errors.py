"""Errors about a table whose advice is worded for Python or for the command, as the caller is."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from shiftgauge._base.result import Exported

_OF_READER = ("encoding", "delimiter", "decimal", "header", "missing", "sheet")
_LISTS = ("columns", "ignore", "categorical", "embeddings")


class Option(NamedTuple):
    """Holds an option that a message names, by its name in Python, with any value to give it."""

    name: str
    value: Hashable = None

    def as_argument(self) -> str:
        if self.name in _OF_READER:
            value = "..." if self.value is None else repr(self.value)
            return f"read_table({self.name}={value})"
        if self.value is None:
            return self.name.removeprefix("split_")  # `compare_split` calls that flag `by`.
        return f"{self.name}={[self.value] if self.name in _LISTS else self.value!r}"

    def as_flag(self) -> str:
        flag = "--" + self.name.replace("_", "-")
        if self.value is None:
            return flag
        is_users_text = self.name in (*_LISTS, "missing", "sheet")
        return f"{flag} {self.value!r}" if is_users_text else f"{flag} {self.value}"


class TableError(Exported, ValueError):
    """Says what is wrong with a table, and which option would settle it."""

    # Its arguments are the message's texts and its `Option`s.

    def __str__(self) -> str:
        return "".join(p.as_argument() if isinstance(p, Option) else p for p in self.args)

    def for_command(self) -> str:
        """Return the message with flags in place of Python's arguments."""
        return "".join(p.as_flag() if isinstance(p, Option) else p for p in self.args)

    def _for_both(self) -> str:
        """Return the message for a finding, which a program or a person at a terminal may read."""
        both = (
            f"{p.as_argument()} or {p.as_flag()}" if isinstance(p, Option) else p for p in self.args
        )
        return "".join(both)

    def __reduce__(self) -> tuple[type[TableError], tuple[str]]:
        return TableError, (str(self),)  # A pickle names no private class.


class NoRowsError(TableError):
    """Says that a table is empty. To a timeline that is an empty period, and no error."""
