"""The one pipeline of a comparison: prepare the rows, take their signals, and judge those."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.types import Data, Seed
from shiftgauge._drift import context, explain, findings, rules, segments
from shiftgauge._drift.baseline import Baseline
from shiftgauge._drift.compared import Compared
from shiftgauge._drift.context import Narrowed
from shiftgauge._drift.faults import wording
from shiftgauge._drift.faults.record import Record
from shiftgauge._drift.faults.rules import faults_of, surveyed
from shiftgauge._drift.findings import Judged
from shiftgauge._drift.preparing import prepared
from shiftgauge._drift.signals import joint
from shiftgauge._drift.signals.joint import Joint
from shiftgauge._drift.signals.of_table import signals_of
from shiftgauge._drift.signals.signal import pvalues
from shiftgauge._report import verdict
from shiftgauge._report.records import Finding, Rule
from shiftgauge._report.report import Report
from shiftgauge._report.verdict import RESAMPLES, Thresholds
from shiftgauge._stats.inference import strata
from shiftgauge._stats.mmd import estimators
from shiftgauge._stats.serial import RunLength
from shiftgauge._stats.units import Units
from shiftgauge._tables import encoding, pairing, schema, selection
from shiftgauge._tables.door import as_table
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.interpreter import Interpreter
from shiftgauge._tables.names import each_match
from shiftgauge._tables.pairing import Pair, Paired
from shiftgauge._tables.selection import Names, select_both
from shiftgauge._tables.table import Table


def compare(
    x: Data,
    y: Data,
    *,
    columns: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    embeddings: Names = None,
    exact_labels: bool = False,
    group_by: Hashable | None = None,
    run_length: RunLength = "auto",
    given: Names = None,
    by: Names = None,
    rng: Seed = 0,
) -> Report:
    """Find whether two tables differ, by how much, and where.

    Columns are matched by name, whatever their order, case and spacing. They may hold numbers,
    text, booleans, categories and missing cells. Identifiers, timestamps, free text and columns
    that only the target has are left out, and named in the report. A column that the target has
    lost fails the verdict, unless `ignore` names it.

    Parameters
    ----------
    x, y : DataFrame, Arrow table, dict of columns, or array_like
        The source and the target. Arrays are matched by position.
    columns : list, optional
        Compare only these, even if they look like identifiers.
    ignore : list, optional
    categorical : list, optional
        Columns to treat as categories, such as numeric codes.
    embeddings : list, optional
        Columns of equally long lists of numbers. Each is one feature. They are also found unasked.
    exact_labels : bool
        Whether labels such as "cash" and "CASH", or "01" and "001", are different values.
    group_by : optional
        The column that says which rows belong together, such as a patient's.
    run_length : "auto", int or None
        For time series, as in `mmd_test`.
    given : optional
        Columns of context, such as the hour or the region. Only a shift beyond a changed mix of
        them is sought, on rows that are matched to have the same mix.
    by : optional
        Columns of up to 100 values, such as the site. The rows of each value are judged too, at one
        level for all, so a shift in one small site is not lost in the rest.
    rng : optional
        Whatever `numpy.random.default_rng` takes. By default the result is always the same.

    Examples
    --------
    >>> before = {"size": [1.5, 2.5, 3.5] * 20, "colour": ["red", "blue"] * 30}
    >>> after = {"size": [1.5, 2.5, 3.5] * 20, "colour": ["red", None] * 30}
    >>> report = sg.compare(before, after)
    >>> report.pvalue, report.features[0].name, report.features[0].change
    (0.001, 'colour', "'blue' 50.0% to 0.0%")
    >>> print(report.findings[1])
    colour is missing in 50% of the target, against 0% of the source
    """
    chosen = selection.options(
        columns, ignore, categorical, group_by, run_length, embeddings, exact_labels, given, by
    )
    ours, theirs = as_table("x", x), as_table("y", y)
    return _of_two(lambda: theirs, lambda: pairing.pair_up(*select_both(ours, theirs, chosen)), rng)


def compare_split(
    table: Data,
    by: Hashable,
    *,
    columns: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    embeddings: Names = None,
    exact_labels: bool = False,
    group_by: Hashable | None = None,
    run_length: RunLength = "auto",
    given: Names = None,
    rng: Seed = 0,
) -> dict[tuple[str | None, str], Report]:
    """Split one table by a column, and compare its two values, or each value with the rest.

    The result has a report under each pair of the source's value and the target's, as text. The
    source's value is None for the rest. The column may have up to 100 values, and the other
    parameters are those of `compare`.

    Examples
    --------
    >>> visits = {"clinic": ["north", "south"] * 30, "minutes": [10.5, 30.5] * 30}
    >>> sg.compare_split(visits, "clinic")["north", "south"].shifted()
    True
    """
    chosen = selection.options(
        columns, ignore, categorical, group_by, run_length, embeddings, exact_labels, given
    )
    table = as_table("table", table)
    splitter = _splitter(table, by)
    name, values, sizes = splitter.name, splitter.levels.tolist(), splitter.counts[0, 1:]
    if each_match(chosen.given, [name]):
        raise TableError(
            f"{name!r} cannot be both ", Option("split_by"), " and in ", Option("given")
        )
    whole = schema.Schema.fit(table, chosen._replace(ignore=(*chosen.ignore, name))).source
    whole.columns.pop(name, None)  # The report should not list it as left out.
    is_two, reports = len(values) == 2, {}
    for place, value in list(enumerate(values))[is_two:]:
        if sizes[place] < 2 and not is_two:
            checks.warn(
                f"{table.label}: {name} = {value} has one row, so it is only part of the rest"
            )
            continue
        inside = splitter.codes == place + 1
        label = f"{name} = {values[0]}" if is_two else "the rest"
        source = whole.take(label, np.flatnonzero(~inside & (splitter.codes > 0)))
        target = whole.take(f"{name} = {value}", np.flatnonzero(inside))
        rows, paired = partial(table.take, target.rows), partial(pairing.pair_up, source, target)
        reports[values[0] if is_two else None, value] = _of_two(rows, paired, rng)
    if not reports:
        raise ValueError(f"{table.label}: no value of column {name!r} has two rows")
    return reports


def _splitter(table: Table, by: Hashable) -> Pair:
    """Return the column to split by as categories, in a pair that has no target rows."""
    column = Interpreter(table).column(
        selection.position("split_by", by, table), as_categories=True
    )
    if not 2 <= len(column.levels) <= segments.MOST_VALUES:
        raise TableError(
            f"{table.label}: ",
            Option("split_by"),
            f" needs 2 to {segments.MOST_VALUES} different values, and column {column.name!r} has "
            f"{len(column.levels):,}",
        )
    # Pairing sorts the labels, and merges those that a comparison would take for the same.
    splitter = pairing.alone(column)
    if n_missing := splitter.counts[0, 0]:
        checks.warn(f"{table.label}: {n_missing:,} rows with no {column.name!r} are left out")
    return splitter


def _of_two(target: Callable[[], Table], paired: Callable[[], Paired], rng: Seed) -> Report:
    found = paired()
    context.require_usable(found, found.target.options.given)
    segments.require_usable(found, found.target.options.by)
    compared = Compared(found.source, target, paired, lambda rest: report(prepared(rest), 0))
    return dataclasses.replace(report(prepared(found), rng), _compared=compared)


def report(within: Narrowed, rng: Seed, baseline: Baseline | None = None) -> Report:
    """Test the prepared columns, together and one by one, and return the report."""
    found, units = within.found, within.units
    source, target = found.source, found.target
    facts = findings.of_remarks(found.remarks, baseline.unpaired if baseline else ())
    facts += within.facts
    if baseline and baseline.volume:
        facts.insert(0, baseline.volume)
    untested = _untested(within, facts, baseline.notes() if baseline else [])
    if not found.pairs:
        return untested
    pairs, rng = found.pairs, _engine.generator(rng)
    splits = strata.splits(units, within.matched, RESAMPLES, rng)
    together = joint.tested([*pairs, *within.strata], units, splits, rng)
    mmd2 = baseline.mmd2 if baseline else _pooled_size(pairs, together)
    at_least = baseline.least_alpha() if baseline else 0.0

    watched = [*signals_of(pairs, units, splits, rng), joint.signal(together.test, mmd2)]
    watched += segments.signals(within, len(splits.marked) - 1, rng)
    adjusted = pvalues(watched)
    standing = baseline.standing(watched, target.size) if baseline else None
    judged = findings.judged(watched, adjusted, standing)
    survey = surveyed(within, calibrated=bool(baseline and baseline.past))
    faults = faults_of(survey, baseline.record if baseline else Record())
    drift = findings.of_signals(judged, at_least)
    candidates = findings.merged(facts, wording.of_faults(faults, within), drift)
    candidates = findings.with_causes(candidates, pairs)

    column_pvalues = findings.column_order(judged)
    by_name = {pair.name: pair for pair in pairs}
    ranked = [by_name[name] for name in column_pvalues]
    features = [explain.feature(pair, column_pvalues[pair.name]) for pair in ranked]
    scans = {own.column: own.places for own in watched if own.places and not own.segment}
    features = [explain.with_regions(own, scans.get(own.name), found, rng) for own in features]
    features.sort(key=lambda own: (own.pvalue > Thresholds().alpha, -own._shown_gap()))
    source_rows, target_rows = explain.telling_rows(ranked, source, target, together, rng)
    return dataclasses.replace(
        untested,
        pvalue=min(adjusted),
        mmd2=mmd2,
        features=tuple(features),
        rule=_rule(ranked, judged),
        source_rows=source_rows,
        target_rows=target_rows,
        joint_pvalue=together.test.pvalue,
        method=together.method,
        calibration=baseline.calibration(standing) if baseline else None,
        run_length=units.run_length,
        notes=(
            *found.notes,
            *_notes_on_runs(units),
            *together.notes,
            *(baseline.notes() if baseline else []),
        ),
        findings=verdict.listed(candidates, mmd2, Thresholds()),
        _candidates=candidates,
        _statistic=together.test.statistic,
        _null=together.test.null_distribution,
    )


def _notes_on_runs(units: Units) -> list[str]:
    """Return a note if runs were taken unasked."""
    if not units.spans:
        return []
    return [
        f"Rows resemble the rows before them, as in a time series, so runs of {units.run_length:,} "
        "rows were kept together."
    ]


def _untested(within: Narrowed, facts: list[Finding], notes: list[str]) -> Report:
    """Return the report that holds only facts. It is the whole answer if no column has a pair."""
    found = within.found
    return Report(
        pvalue=1.0,
        mmd2=0.0,
        n_source=within.sizes[0],
        n_target=within.sizes[1],
        features=(),
        left_out=found.left_out,
        rule=None,
        source_rows=(),
        target_rows=(),
        joint_pvalue=1.0,
        method="permutation",
        notes=(*found.notes, *notes),
        findings=verdict.listed(facts, 0.0, Thresholds()),
        _candidates=tuple(facts),
        _labels=(found.source.label, found.target.label),
        _statistic=0.0,
        _null=None,
    )


def _pooled_size(pairs: Sequence[Pair], together: Joint) -> float:
    """Return the MMD^2 of the tables. It takes the rows that the test dropped, if that is cheap."""
    size = len(pairs[0].codes)
    if len(together.rows) == size or size > joint.most_rows(together.encoded.shape[1]):
        return together.test.mmd2
    x, y = np.split(encoding.encoded(pairs), [pairs[0].counts[0].sum()])
    return estimators.mmd2(x, y)


def _rule(ranked: Sequence[Pair], judged: Sequence[Judged]) -> Rule | None:
    """Return the best rule among the columns that fail, or else that differ, or else among all."""
    alpha = Thresholds().alpha
    failing = [each for each in judged if each.least_alpha <= alpha]
    differing = [each for each in judged if each.pvalue <= alpha]
    for found in (failing, differing):
        names = {each.signal.column for each in found}
        if pairs := [pair for pair in ranked if pair.name in names]:
            return rules.best_rule(pairs, rare=all(each.signal.kind != "column" for each in found))
    return rules.best_rule(ranked)
