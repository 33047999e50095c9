"""A comparison as a summary for a terminal."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from shiftgauge._base.result import paragraphs, printable, table
from shiftgauge._report.records import Feature, Section, Side, Verdict

_MOST_FEATURES = 10
_MOST_FINDINGS = 12


def summary(section: Section) -> str:
    """Return the verdict, its findings, a table of the most shifted columns, and remarks."""
    verdict = section.verdict
    opening = f"{verdict.headline}: {_named(section.source)} against {_named(section.target)}."
    parts = [paragraphs(opening, verdict.grounds)]
    if findings := _findings(verdict):
        parts.append(findings)
    if section.performance:
        parts.append(str(section.performance))
    if section.features:
        parts.append(_feature_table(section.features))
    if remarks := _remarks(section):
        parts.append(paragraphs(*remarks))
    return "\n\n".join(parts)


def left_out(reasons: Mapping[Hashable, str]) -> str:
    """Return a line that lists the columns that were not compared, each with its reason."""
    listed = ", ".join(f"{printable(name)} ({printable(why)})" for name, why in reasons.items())
    return f"Left out: {listed}"


def shown_gap(feature: Feature) -> float:
    """Return the gap net of chance, which only a report from version 0.1.0 lacks."""
    return feature.gap if feature.net_gap is None else feature.net_gap


def _named(side: Side) -> str:
    return f"{printable(side.label)} ({side.size:,} rows)"


def _findings(verdict: Verdict) -> str:
    """Return a line for each finding but the ordinary ones, and guesses that do not fail."""
    shown = [each for each in verdict.leading() if each.fails or each.kind != "unchecked"]
    failed = "FAIL" if verdict.thresholds.gates else "warn"
    lines = [
        f"{failed if finding.fails else 'note'}  {finding.kind:<10}  {finding}"
        for finding in shown[:_MOST_FINDINGS]
    ]
    if len(shown) > _MOST_FINDINGS:
        lines.append(f"... and {len(shown) - _MOST_FINDINGS:,} more findings")
    return "\n".join(lines)


def _feature_table(features: Sequence[Feature]) -> str:
    rows = [
        [feature.name, f"{shown_gap(feature):.3f}", f"{feature.pvalue:.3g}", feature.change]
        for feature in features[:_MOST_FEATURES]
    ]
    text = table(["column", "net gap", "p", "source to target"], rows)
    if len(features) > _MOST_FEATURES:
        text += f"\n... and {len(features) - _MOST_FEATURES:,} more columns"
    return text


def _remarks(section: Section) -> list[str]:
    remarks = []
    if rule := section.rule:
        remarks.append(
            f"Best rule: {rule} holds for {rule.source_share:.1%} of the source and "
            f"{rule.target_share:.1%} of the target."
        )
    if section.verdict.significant and section.source.telling_rows:
        remarks.append(
            f"Most telling rows, from 0: {_positions(section.source)} of the source; "
            f"{_positions(section.target)} of the target."
        )
    if section.left_out:
        remarks.append(f"{left_out(section.left_out)}.")
    remarks.extend(printable(note) for note in section.notes)
    return remarks


def _positions(side: Side) -> str:
    return ", ".join(str(row.position) for row in side.telling_rows)
