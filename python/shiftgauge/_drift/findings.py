"""From signals and remarks to findings, in the order in which a report lists them."""

from __future__ import annotations

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge._base.types import Flags
from shiftgauge._drift import describe
from shiftgauge._drift.calibration import Standing
from shiftgauge._drift.signals.signal import OF_ONE_COLUMN, Signal
from shiftgauge._report.records import Finding, fact
from shiftgauge._report.verdict import Thresholds
from shiftgauge._tables.pairing import Pair, Remark

_DEFAULT_ALPHA = Thresholds().alpha
_OF_SEVERAL = ("dependence", "shift")
_SAME_ROWS = 0.7  # Two columns lack the same rows if their gaps correlate this much.
_MOST_CAUSES = 20


class Judged(NamedTuple):
    """Holds a signal with what was made of it."""

    signal: Signal
    pvalue: float
    least_alpha: float
    strength: float
    """It orders signals of equal `least_alpha`: the calibrated score, or else the departure."""


def least_alpha(pvalue: float, n_as_unusual: int, n_batches: int) -> float:
    """Return the least alpha at which a difference is beyond chance and out of the ordinary.

    To be beyond all the ordinary batches is enough at any alpha, since no more can be shown.
    """
    return max(pvalue, (1 + n_as_unusual) / (1 + n_batches)) if n_as_unusual else pvalue


def judged(
    signals: Sequence[Signal], pvalues: Sequence[float], standing: Standing | None
) -> list[Judged]:
    """Return the signals with the surest first, placed among the ordinary batches if any."""
    results = []
    for signal, pvalue in zip(signals, pvalues, strict=True):
        if standing is None:
            results.append(Judged(signal, pvalue, pvalue, max(signal.departures.values())))
        else:
            score = standing.of_signal(signal)
            least = least_alpha(pvalue, standing.n_as_unusual(score), len(standing.ordinary))
            results.append(Judged(signal, pvalue, least, score))
    return sorted(results, key=lambda each: (each.least_alpha, -each.strength))


def column_order(results: Sequence[Judged]) -> dict[Hashable, float]:
    """Return each column's least p-value, in the order of the columns' surest signals."""
    pvalues: dict[Hashable, float] = {}
    for each in results:
        if each.signal.kind in OF_ONE_COLUMN:
            pvalues[each.signal.column] = min(each.pvalue, pvalues.get(each.signal.column, 1.0))
    return pvalues


def of_signals(results: Sequence[Judged], at_least: float = 0.0) -> list[Finding]:
    """Return a finding for each signal that could fail at some alpha, of `at_least` or more."""
    places = {name: place for place, name in enumerate(column_order(results))}

    # Repeated rows make chance differences look sure, so they go before any less sure column.
    surer = itertools.takewhile(lambda each: each.signal.kind != "duplicates", results)
    n_before_repeats = len(column_order(list(surer)))

    def order(each: Judged) -> tuple[int, int]:
        kind = each.signal.kind
        if kind in OF_ONE_COLUMN:
            return places[each.signal.column], OF_ONE_COLUMN.index(kind)
        if kind == "duplicates":
            return n_before_repeats, -1
        return len(places), _OF_SEVERAL.index(kind)

    of_column: dict[Hashable, list[Judged]] = defaultdict(list)
    for each in results:
        of_column[each.signal.column].append(each)
    findings = []
    for each in sorted((each for each in results if each.pvalue < 1), key=order):
        least = max(each.least_alpha, at_least)
        told = each.signal.words()
        findings.append(
            Finding(
                kind=each.signal.kind,
                column=each.signal.column,
                text=told.text,
                pvalue=each.pvalue,
                fails=least <= _DEFAULT_ALPHA,
                segment=told.segment,
                figures=told.figures,
                _values=told.values,
                _least_alpha=least,
                _is_echo=_is_echo(each, of_column),
            )
        )
    return findings


def _is_echo(each: Judged, of_column: Mapping[Hashable, Sequence[Judged]]) -> bool:
    """Return whether another signal of the same columns accounts for this one at every alpha.

    A broken column also changes how it goes with the others, and a stuck one is also a pile.
    """
    others = (other for name in each.signal.columns() for other in of_column[name])
    return any(
        other.signal.kind in each.signal.echo_of and other.least_alpha <= each.least_alpha
        for other in others
        if other is not each and other.signal.segment in (None, each.signal.segment)
    )


def of_remarks(remarks: Sequence[Remark], required: Collection[Hashable]) -> list[Finding]:
    """Return a finding for each remark. It fails if a type broke, or a column is gone.

    `required` are the columns that a reference compares, and for which this batch has no pair.
    """
    findings = []
    for kind, column, text in remarks:
        if kind == "absent":
            text = (
                f"{describe.subject(column)} is absent, though the source has it; if that is "
                "meant, name it in ignore= or --ignore"
            )
        if kind == "unchecked" and column in required:  # The reference's own could be compared.
            kind = "type"
        fails = kind in ("absent", "type")
        findings.append(fact(kind, column, text, fails=fails))
    return findings


def merged(
    facts: Sequence[Finding], faults: Sequence[Finding], statistical: Sequence[Finding]
) -> tuple[Finding, ...]:
    """Return all the findings: the facts that fail, the faults, drift, and the other facts.

    A fault that a statistic found too is listed once, with that statistic's p-value.
    """

    # Two signals of a whole column can have one kind, and only their texts tell them apart.
    def key(each: Finding) -> tuple[Hashable, ...]:
        is_by_text = each.kind in ("range", "new-value") and not each.segment
        return each.column, each.segment, each.kind, is_by_text and each.text

    twins = {key(each): each for each in statistical}
    places: dict[Hashable, int] = {}
    for place, each in enumerate(statistical):
        places.setdefault(each.column, place)

    def order(fault: Finding) -> tuple[int, bool, int]:
        if fault.column is None and fault.kind == "missing":  # Empty rows account for all else.
            return -1, False, 0
        rank = OF_ONE_COLUMN.index(fault.kind) if fault.kind in OF_ONE_COLUMN else 0
        return places.get(fault.column, len(statistical)), fault.segment is None, rank

    listed = [own for own in facts if own.fails]
    for fault in sorted(faults, key=order):
        twin = twins.pop(key(fault), None)
        is_sure = twin is not None and twin.pvalue is not None and twin.pvalue <= _DEFAULT_ALPHA
        listed.append(dataclasses.replace(fault, pvalue=twin.pvalue) if twin and is_sure else fault)
    return (*listed, *twins.values(), *(own for own in facts if not own.fails))


def with_causes(found: Sequence[Finding], pairs: Sequence[Pair]) -> tuple[Finding, ...]:
    """Return the findings with a number that those share whose columns lack the same rows."""
    by_name = {pair.name: pair for pair in pairs}
    causes: list[Flags] = []

    def numbered(finding: Finding) -> Finding:
        if finding.kind != "missing" or finding.segment or finding.column not in by_name:
            return finding
        pair = by_name[finding.column]
        rows = pair.codes[pair.counts[0].sum() :] == 0
        number = next((i for i, own in enumerate(causes) if _are_alike(own, rows)), None)
        if number is None and len(causes) < _MOST_CAUSES:
            number = len(causes)
            causes.append(rows)
        return dataclasses.replace(finding, _cause=number)

    return tuple(map(numbered, found))


def _are_alike(first: Flags, second: Flags) -> bool:
    a, b, both = (np.count_nonzero(rows) / len(rows) for rows in (first, second, first & second))
    return bool(a == b == both or both - a * b > _SAME_ROWS * (a * (1 - a) * b * (1 - b)) ** 0.5)
