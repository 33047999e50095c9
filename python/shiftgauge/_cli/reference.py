"""The reference command."""

from __future__ import annotations

import argparse

from shiftgauge._base.result import printable
from shiftgauge._cli import logs, tables
from shiftgauge._drift import reference, storage
from shiftgauge._drift.storage import State
from shiftgauge._drift.timeline import judging
from shiftgauge._report import text


def run(given: argparse.Namespace) -> int:
    """Save a reference, calibrated if batches are given, and return the exit status."""
    batches, how = given.calibrate or [], logs.cutting(given)
    if how.every and not batches:
        raise ValueError("--every cuts the log of ordinary rows; name that with --calibrate")
    state = tables.saved_reference(given)
    if state is None:
        tables.require_output("--out", given.out, [given.a, *batches])
        state = tables.new_reference(given)
    else:  # A reference that is calibrated anew may replace its own file.
        tables.require_output("--out", given.out, batches)
    notes: list[str] = []
    if how.every:
        state, notes = judging.calibrated(state, logs.sources(given, batches), how)
    elif batches:
        state = reference.calibrated(state, (tables.read_batch(given, path) for path in batches))
    storage.save(given.out, state)
    _print_saved(given.out, state)
    for note in notes:
        print(printable(note))
    return 0


def _print_saved(path: str, state: State) -> None:
    columns = state.source.columns
    unfit = {name: column.unfit for name, column in columns.items() if column.unfit}
    contents = f"{state.source.size:,} rows, {len(columns) - len(unfit):,} columns"
    if state.past:
        contents += f", calibrated on {len(state.past)} batches"
    print(f"Saved {printable(path)}: {contents}.")
    if unfit:
        print(text.left_out(unfit))
