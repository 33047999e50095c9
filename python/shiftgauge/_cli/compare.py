"""The compare command."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shiftgauge._base import checks
from shiftgauge._cli import model, tables
from shiftgauge._drift import comparison, reference
from shiftgauge._report import json_lines, text, verdict
from shiftgauge._report.records import Section, Thresholds
from shiftgauge._report.report import Report
from shiftgauge._tables import pairing, selection
from shiftgauge._tables.interpreter import Interpreter
from shiftgauge._tables.pairing import Pair
from shiftgauge._tables.table import Table

_MOST_SPLITS = 100


class _Outcome(NamedTuple):
    report: Report
    sides: dict[str, str | None]
    """Under --split-by, the column's values in the source and in the target, for the JSON."""


def run(given: argparse.Namespace) -> int:
    """Print each comparison as it is made, and return the exit status."""
    if (given.b is None) == (given.split_by is None):
        raise ValueError("compare takes two files, or one file and --split-by COLUMN")
    if given.html:
        tables.require_output("--html", given.html, [given.a, given.b])
    limits = thresholds(given)
    sections: list[Section] = []
    for outcome in _outcomes(given):
        report = outcome.report if given.rows else outcome.report._without_rows()
        section = report._section(limits)
        if given.json:
            print(json_lines.comparison(report, section, outcome.sides))
        else:
            if sections:
                print()
            print(text.summary(outcome.report._section(limits)))  # It gives only rows' positions.
        sections.append(section)
    if given.html:
        from shiftgauge._report import page  # Only a page needs Jinja, which is slow to import.

        page.write(given.html, sections)
    return int(limits.gates and any(section.verdict.shifted for section in sections))


def thresholds(given: argparse.Namespace) -> Thresholds:
    """Return what the flags say of the verdict. Each one adds to what fails the run.

    --max-drop adds the faults too, since an estimate of a metric is blind on a broken batch.
    """
    verdict.require_reachable(given.alpha)
    kinds = tuple(kind for listed in given.fail_on or () for kind in listed)
    faults = given.max_drop is not None
    gates = bool(given.fail_on_shift or kinds or faults)
    defaults = given.fail_on_shift or not gates
    return Thresholds(given.alpha, given.min_shift, kinds, defaults, given.max_drop, faults, gates)


def _outcomes(given: argparse.Namespace) -> Iterator[_Outcome]:
    state = tables.saved_reference(given)
    if state is None and model.is_named(given):
        state = tables.new_reference(given)
    if state:
        batch = tables.read_batch(given, given.b)
        yield _Outcome(reference.compared(state, batch, given.seed), {})
    elif given.b is not None:
        x, y = tables.read_source(given), tables.read_batch(given, given.b)
        yield _Outcome(comparison.of_tables(x, y, tables.options(given, [x, y]), given.seed), {})
    else:
        yield from _split(given, tables.read_source(given))


def _split(given: argparse.Namespace, table: Table) -> Iterator[_Outcome]:
    """Compare the two values of the --split-by column, or each of its values against the rest."""
    chosen = tables.options(given, [table])
    position = selection.position("split_by", given.split_by, table)
    selection.require_known(chosen, [table])
    splitter = _splitter(table, position)
    name, values = splitter.name, splitter.levels
    whole = selection.select(table, chosen._replace(ignore=(*chosen.ignore, name)))
    whole.columns.pop(name, None)  # The report should not list it as left out.

    def compared(code: int, source_value: str | None) -> _Outcome:
        """Compare the rows with this code, as the target, with all others that have a value."""
        value, inside = values[code - 1], splitter.codes == code
        source_label = "the rest" if source_value is None else f"{name} = {source_value}"
        source = whole.take(source_label, np.flatnonzero(~inside & (splitter.codes > 0)))
        target = whole.take(f"{name} = {value}", np.flatnonzero(inside))
        found = pairing.pair_up(source, target)
        report = comparison.report(source, target, found, chosen.run_length, given.seed)
        return _Outcome(report, {"source": source_value, "target": value})

    if len(values) == 2:
        yield compared(2, source_value=values[0])
        return
    sizes = splitter.counts[0]
    for code, value in enumerate(values, start=1):
        if sizes[code] >= 2:
            yield compared(code, source_value=None)
        else:
            checks.warn(
                f"{table.label}: {name} = {value} has one row, so it is only part of the rest"
            )
    if sizes[1:].max() < 2:
        raise ValueError(f"{table.label}: no value of column {name!r} has two rows")


def _splitter(table: Table, position: int) -> Pair:
    """Return the --split-by column as categories, in a pair that has no target rows."""
    column = Interpreter(table).column(position, as_categories=True)
    if not 2 <= len(column.levels) <= _MOST_SPLITS:
        raise ValueError(
            f"{table.label}: --split-by needs 2 to {_MOST_SPLITS} different values, and column "
            f"{column.name!r} has {len(column.levels):,}"
        )
    # Pairing sorts the labels, and merges those that a comparison would take for the same.
    splitter = pairing.alone(column)
    if n_missing := splitter.counts[0, 0]:
        checks.warn(f"{table.label}: {n_missing:,} rows with no {column.name!r} are left out")
    return splitter
