"""Which findings a policy accepts: those that it names, and the drift that follows from them.

A new category also moves its column's shares, and the rows as a whole. Such drift is accepted only
if it shrinks and no longer fails when the tables are compared again without what was accepted.
A fault never is.
"""

from __future__ import annotations

import dataclasses
import datetime
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence

from shiftgauge._report.policy import Acceptance
from shiftgauge._report.records import Finding

CONSEQUENCE = "it follows from another"
"""The reason for a finding that no clause names."""

_FEW_ROWS = 0.2  # Without more rows than this, a second comparison could miss a real shift.
_MOST_LEFT = 0.75  # Drift that keeps more of its size than this has another cause.
_WHOLE = 0.99  # A segment that lacks this share of a column's cells has lost the column.
_ROUNDING = 1e-12

Again = Callable[[Sequence[Finding], Collection[Hashable]], Sequence[Finding] | None]
"""Returns what is found without some findings' rows and some columns, if that can be told."""


def named(
    findings: Sequence[Finding], clauses: Sequence[Acceptance], day: datetime.date | None
) -> list[Finding]:
    """Return the findings, with those accepted that are within the limits of a clause."""
    alike: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding in findings:
        alike[finding.kind, finding.column].append(finding)
    return [
        _judged(each, alike[each.kind, each.column], clauses, day) if each.fails else each
        for each in findings
    ]


def _judged(
    finding: Finding,
    alike: Sequence[Finding],
    clauses: Sequence[Acceptance],
    day: datetime.date | None,
) -> Finding:
    uncovered, limit = {value for value, _ in finding._values}, ""
    is_past_limit = False
    for clause in clauses:
        if not clause.is_about(finding.kind, finding.columns):
            continue
        if clause.has_ended(day):
            limit = f"the policy accepted that until {clause.until}"
        elif clause.up_to is not None and not _share(alike, clause) <= clause.up_to + _ROUNDING:
            limit = f"the policy accepts up to {100 * clause.up_to:g}% of the rows"
            is_past_limit = True
        elif clause.values is None:
            return _accepted(finding, clause.why)
        else:
            uncovered = {value for value in uncovered if not clause.values.has(value)}
            if finding._values and not uncovered:
                return _accepted(finding, clause.why)
            limit = limit or "the policy does not list all these values"
    text = f"{finding.text}; {limit}" if limit else finding.text
    return dataclasses.replace(finding, text=text, _is_past_limit=is_past_limit)


def _share(alike: Sequence[Finding], clause: Acceptance) -> float:
    """Return the share of the rows that a clause would accept. The segments of a column add up."""
    totals: dict[Hashable, float] = defaultdict(float)
    for finding in alike:
        share = finding._share()
        if finding.kind == "missing" and finding.figures.get("target_share", 0) >= _WHOLE:
            share = 1.0  # That is an outage, however small the segment.
        elif clause.values:
            share = sum(own for value, own in finding._values if clause.values.has(value))
        totals[finding.segment and finding.segment[0]] += share
    return max(totals.values())


def _accepted(finding: Finding, why: str) -> Finding:
    return dataclasses.replace(finding, fails=False, accepted=why)


def with_consequences(findings: Sequence[Finding], again: Again) -> list[Finding]:
    """Return the findings, with those accepted too that only restate the accepted ones."""
    accepted = [each for each in findings if each.accepted and each.columns]
    if not accepted:
        return list(findings)
    findings = [_if_restated(each, accepted) if _is_open(each) else each for each in findings]

    few = [each for each in accepted if each._values and each._share() <= _FEW_ROWS]
    if few and any(map(_is_of_values, findings)):
        findings = _unless_among(findings, again(few, ()), _is_of_values)
    columns = {each.column for each in accepted if each not in few and each.kind != "dependence"}
    columns |= {each.columns[0] for each in accepted if each.kind == "dependence"}

    def may_go(finding: Finding) -> bool:  # The segments of those columns are not judged again.
        return _is_joint(finding) and not (finding.segment and finding.segment[0] in columns)

    if columns and any(map(may_go, findings)):
        findings = _unless_among(findings, again(few, columns), may_go)
    return findings


def _is_open(finding: Finding) -> bool:
    return finding.fails and not finding._is_past_limit


def _is_drift(finding: Finding) -> bool:
    return _is_open(finding) and finding.pvalue is not None and not finding._is_fault


def _is_of_values(finding: Finding) -> bool:
    """Return whether new rows could cause it. They may differ in any value, but not be broken."""
    return _is_drift(finding) and finding.kind not in ("missing", "constant", "duplicates")


def _is_joint(finding: Finding) -> bool:
    return _is_drift(finding) and finding.kind in ("shift", "dependence", "duplicates")


def _if_restated(finding: Finding, accepted: Sequence[Finding]) -> Finding:
    """Return the finding, accepted if it is about the very cells of one that is."""
    values = {value for value, _ in finding._values}
    for other in accepted:
        if other.column != finding.column or other.segment not in (None, finding.segment):
            continue
        if other.segment != finding.segment:  # It may be another matter within the segment.
            is_gap_of_them = False
        else:
            is_gap_of_them = finding.kind == "column" and finding._share() <= other._share()
        is_of_them = values and values <= {value for value, _ in other._values}
        if other._values and (is_of_them or is_gap_of_them):
            return _accepted(finding, str(other.accepted))
    return finding


def _unless_among(
    findings: Sequence[Finding], rest: Sequence[Finding] | None, may_go: Callable[[Finding], bool]
) -> list[Finding]:
    """Return the findings, with those accepted that may go and that the rest do not bear out."""
    if rest is None:
        return list(findings)

    of_values = {each.column for each in findings if each.accepted and each._values}

    def remains(finding: Finding) -> bool:
        # The accepted values surely add to their own column's drift, however little.
        most = math.inf if finding.column in of_values else _MOST_LEFT * finding._change()
        return any(
            each.fails or each._change() > most > 0
            for each in rest
            if (each.kind, each.column, each.segment)
            == (finding.kind, finding.column, finding.segment)
        )

    return [
        _accepted(each, CONSEQUENCE) if may_go(each) and not remains(each) else each
        for each in findings
    ]
