"""What the commands on tables share: their inputs, options and output files."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence

from shiftgauge._cli import arguments, model
from shiftgauge._drift import reference, storage
from shiftgauge._drift.storage import State
from shiftgauge._tables import selection
from shiftgauge._tables.names import matches
from shiftgauge._tables.read.files import read_table
from shiftgauge._tables.selection import Options
from shiftgauge._tables.table import Table


def require_output(flag: str, path: str, inputs: Sequence[str | None]) -> None:
    """Refuse a path that is no place for a file, or is an input. Call this before the work."""
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"{flag} {path} is not a file in a folder that exists")
    for other in inputs:
        if other and os.path.exists(path) and os.path.samefile(path, other):
            raise ValueError(f"{flag} {path} would overwrite an input")


def saved_reference(given: argparse.Namespace) -> State | None:
    """Return the reference that file A holds, or None if A is some other kind of file."""
    if not is_reference(given.a):
        return None
    for name in (*Options._fields, "split_by", "prediction", "label", "metric", "threshold"):
        if getattr(given, name, None) is not None:
            raise ValueError(
                f"--{name.replace('_', '-')} cannot be used with {given.a}, since a saved "
                "reference has its columns and groups fixed"
            )
    state = storage.load(given.a)
    model.require_for_limit(given, state.model.task if state.model else None)
    return state


def new_reference(given: argparse.Namespace) -> State:
    """Return a reference that is made from the table in file A."""
    table = read_source(given)
    task = model.task(given, table)
    return reference.frozen(table, options(given, [table]), kernel=None, task=task)


def read_source(given: argparse.Namespace) -> Table:
    """Return the table in file A, which the caller knows to be no saved reference."""
    return read_table(given.a, arguments.dialect(given, first=True))


def read_batch(given: argparse.Namespace, path: str) -> Table:
    """Return the table in one of the files after A."""
    if is_reference(path):
        raise ValueError(f"{path} is a saved reference, which must come first")
    return read_table(path, arguments.dialect(given, first=False))


def options(given: argparse.Namespace, tables: Sequence[Table]) -> Options:
    """Return what the flags say about the columns and rows of these tables."""
    return selection.options(
        columns=column_names(given.columns, tables),
        ignore=column_names(given.ignore, tables),
        categorical=column_names(given.categorical, tables),
        embeddings=column_names(given.embeddings, tables),
        exact_labels=given.exact_labels,
        group_by=given.group_by,
        run_length=given.run_length or "auto",
        given=column_names(given.given, tables),
    )


def column_names(words: list[str] | None, tables: Sequence[Table]) -> list[str] | None:
    """Return the names that a flag lists. Commas separate them, unless a column has that name."""
    if words is None:
        return None
    names = []
    for word in words:
        if any(matches([word], table.names) for table in tables):
            names.append(word)
        else:
            names.extend(word.split(","))
    return names


def is_reference(path: str) -> bool:
    """Return whether the file is a saved reference."""
    return os.path.isfile(path) and storage.FORMAT.begins(path)
