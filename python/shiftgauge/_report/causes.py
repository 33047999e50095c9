"""Findings that have one cause, told once.

Forty columns that are empty for one airport are forty faults, each of which also shows in the whole
table. A reader needs one line, which names the airport.
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Sequence

from shiftgauge._report.periods import listed
from shiftgauge._report.records import Finding

_FEWEST_TOGETHER = 3
_VERBS = {"missing": "are missing", "constant": "are stuck", "range": "have odd values"}
_MOST_OF_IT = 0.8  # Segments account for a whole column's change if they hold this much of it.
_CONCENTRATED = (
    1.5  # A segment adds to the whole's finding if its change is this many times larger.
)


def gathered(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Return the findings with one for each cause, and with those that fail first."""
    told = _together(_without_repeats(findings))
    return tuple(sorted(told, key=lambda finding: (not finding.fails, not finding.accepted)))


def _without_repeats(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings, less those that say the same of a segment and of the whole.

    Findings that differ in whether they fail are never compared, so the verdict stays the same.
    """
    alike: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding in findings:
        alike[finding.kind, finding.column, finding.fails, finding.accepted].append(finding)
    repeats = set()
    for own in alike.values():
        wholes = [finding for finding in own if not finding.segment]
        if not wholes or len(wholes) == len(own):
            continue
        overall = max(map(Finding._change, wholes))
        held: dict[Hashable, float] = defaultdict(float)
        for finding in own:
            if finding.segment and finding._change() < _CONCENTRATED * overall:
                repeats.add(id(finding))
            elif finding.segment:
                held[finding.segment[0]] += finding._change() * finding.figures["segment_share"]
        if len(wholes) == 1 and held and max(held.values()) >= _MOST_OF_IT * overall:
            repeats.add(id(wholes[0]))
    return [finding for finding in findings if id(finding) not in repeats]


def _key(finding: Finding) -> Hashable:
    """Return what the findings with this one's cause have in common, or None if it stands alone."""
    if finding.kind not in _VERBS or not (finding.fails or finding.accepted) or not finding.columns:
        return None
    has_most_rows = finding.figures.get("target_share", 0) >= _MOST_OF_IT
    is_one_event = finding.kind == "constant" or (finding.segment and has_most_rows)
    if not is_one_event and finding._cause is None:
        return None
    return finding.kind, finding.segment, finding._cause, finding.accepted


def _together(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings with one in the place of each set of columns that broke together."""
    sets: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding in findings:
        sets[_key(finding)].append(finding)
    sets = {key: own for key, own in sets.items() if key and len(own) >= _FEWEST_TOGETHER}
    broken = {each.column for own in sets.values() for each in own if each.fails}
    told = []
    for finding in findings:
        if members := sets.get(_key(finding)):
            told += [_as_one(members)] if finding is members[0] else []
        # The values that a broken column has left are unlike all that it had.
        elif finding._is_fault or finding.pvalue is None or broken.isdisjoint(finding.columns):
            told.append(finding)
    return told


def _as_one(members: Sequence[Finding]) -> Finding:
    first, names = members[0], tuple(dict.fromkeys(each.column for each in members))
    figures = {
        name: min(each.figures[name] for each in members)
        for name in ("source_share", "target_share", "segment_share")
        if name in first.figures
    }
    text = f"{len(names):,} columns {_VERBS[first.kind]} together"
    if first.segment:
        text += f", where {first.segment[0]} = {str(first.segment[1]).removesuffix('.0')}"
    elif first.kind == "missing":
        text += f", in {100 * figures['target_share']:.3g}% of the target"
    pvalues = [each.pvalue for each in members if each.pvalue is not None]
    return dataclasses.replace(
        first,
        column=names,
        columns=names,
        text=f"{text}: {listed(list(map(str, names)), 3)}",
        pvalue=min(pvalues, default=None),
        figures=figures | {"n_columns": len(names)},
        _is_fault=any(each._is_fault for each in members),
    )
