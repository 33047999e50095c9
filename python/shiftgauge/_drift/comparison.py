"""Two tables in, one report out."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Data, Seed
from shiftgauge._drift import context, explain, findings, rules
from shiftgauge._drift.baseline import Baseline
from shiftgauge._drift.faults import wording
from shiftgauge._drift.faults.record import Record
from shiftgauge._drift.faults.rules import faults_of, surveyed
from shiftgauge._drift.findings import Judged
from shiftgauge._drift.signals import joint, of_columns, of_rows
from shiftgauge._drift.signals.joint import Joint
from shiftgauge._drift.signals.signal import Signal, pvalues
from shiftgauge._report import verdict
from shiftgauge._report.records import Finding, Rule, Thresholds
from shiftgauge._report.report import Report
from shiftgauge._stats import serial
from shiftgauge._stats.inference import strata
from shiftgauge._stats.inference.family import Resamples
from shiftgauge._stats.inference.permutation import Splits
from shiftgauge._stats.mmd import estimators
from shiftgauge._stats.serial import RunLength
from shiftgauge._stats.units import Units, units_of
from shiftgauge._tables import encoding, pairing, selection
from shiftgauge._tables.door import as_table
from shiftgauge._tables.pairing import Pair, Paired
from shiftgauge._tables.selection import Options, Selection
from shiftgauge._tables.table import Table

Names = Iterable[Hashable] | Hashable | None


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
        columns, ignore, categorical, group_by, run_length, embeddings, exact_labels, given
    )
    return of_tables(as_table("x", x), as_table("y", y), chosen, rng)


def of_tables(x: Table, y: Table, chosen: Options, rng: Seed) -> Report:
    """Return the report for two tables that are not yet interpreted."""
    source, target = selection.select_both(x, y, chosen)
    found = pairing.pair_up(source, target)
    return report(source, target, found, chosen.run_length, rng)


def units_between(source: Selection, target: Selection, run_length: RunLength) -> Units:
    """Return the units that the user has asked for, of which each table must have two."""
    length = None if run_length == "auto" else run_length
    units = units_of(source.size, target.size, source.groups, target.groups, length)
    for side, count in zip((source, target), units.counts, strict=True):
        if count < 2:
            raise ValueError(
                f"a comparison needs at least 2 {units.kind}, and {side.label} has {count}"
            )
    return units


def signals_of(
    pairs: Sequence[Pair], units: Units, splits: Splits, rng: np.random.Generator
) -> list[Signal]:
    """Return every signal but that of the joint test."""
    resamples = Resamples(units, splits)
    return [
        *(signal for pair in pairs for signal in of_columns.of_column(pair, resamples)),
        *of_rows.duplicates(pairs, resamples),
        *of_rows.dependences(pairs, resamples, rng),
    ]


def report(
    source: Selection,
    target: Selection,
    found: Paired,
    run_length: RunLength,
    rng: Seed,
    baseline: Baseline | None = None,
) -> Report:
    """Test the paired columns, together and one by one, and return the report."""
    units = units_between(source, target, run_length)
    # The ordinary batches of a calibration already allow for dependence.
    if run_length == "auto" and units.kind == "rows" and not (baseline and baseline.past):
        tested = context.features(found.pairs, target.options.given)
        sides = serial.of_pairs(tested, source.size, target.size)
        within_strata = context.strata_of(found.pairs, target.options.given, source.size)
        units = serial.units_between(*sides, None, None, run_length, within_strata)
    within = context.narrowed(source, target, found, units, of_reference=baseline is not None)
    found = within.found
    facts = findings.of_remarks(found.remarks, baseline.unpaired if baseline else ())
    facts += within.facts
    if baseline and baseline.volume:
        facts.insert(0, baseline.volume)
    untested = _untested(source, target, found, facts, baseline.notes() if baseline else [])
    if not found.pairs:
        return untested
    source, target, units = within.source, within.target, within.units
    pairs, rng = found.pairs, _engine.generator(rng)
    splits = strata.splits(units, within.matched, joint.RESAMPLES, rng)
    together = joint.tested([*pairs, *within.strata], units, splits, rng)
    mmd2 = baseline.mmd2 if baseline else _pooled_size(pairs, together)
    at_least = baseline.least_alpha() if baseline else 0.0

    watched = [*signals_of(pairs, units, splits, rng), joint.signal(together.test, mmd2)]
    adjusted = pvalues(watched)
    standing = baseline.standing(watched, target.size) if baseline else None
    judged = findings.judged(watched, adjusted, standing)
    survey = surveyed(within, calibrated=bool(baseline and baseline.past))
    faults = faults_of(survey, baseline.record if baseline else Record())
    drift = findings.of_signals(judged, at_least)
    candidates = findings.merged(facts, wording.of_faults(faults, within), drift)

    column_pvalues = findings.column_order(judged)
    by_name = {pair.name: pair for pair in pairs}
    ranked = [by_name[name] for name in column_pvalues]
    source_rows, target_rows = explain.telling_rows(ranked, source, target, together, rng)
    return dataclasses.replace(
        untested,
        pvalue=min(adjusted),
        mmd2=mmd2,
        features=tuple(explain.feature(pair, column_pvalues[pair.name]) for pair in ranked),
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


def _untested(
    source: Selection, target: Selection, found: Paired, facts: list[Finding], notes: list[str]
) -> Report:
    """Return the report that holds only facts. It is the whole answer if no column has a pair."""
    return Report(
        pvalue=1.0,
        mmd2=0.0,
        n_source=source.size,
        n_target=target.size,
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
        _labels=(source.label, target.label),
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
