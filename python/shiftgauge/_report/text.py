"""Reports and timelines in words, for a terminal. The pages take their words from here too."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from shiftgauge._base.result import paragraphs, printable, table
from shiftgauge._learn.performance.result import WORSE
from shiftgauge._report import performance
from shiftgauge._report.periods import Entry, Episode, columns_of, counted, listed
from shiftgauge._report.records import Feature, Finding

if TYPE_CHECKING:
    from shiftgauge._report.report import Report
    from shiftgauge._report.timeline import Timeline
    from shiftgauge._report.verdict import Verdict

_MOST_FEATURES = 10
_MOST_FINDINGS = 12
_MOST_EPISODES = 30


def of_report(report: Report, verdict: Verdict, failed: str) -> str:
    """Return the verdict, its findings, a table of the most shifted columns, and remarks.

    `failed` is the word that marks a finding which fails.
    """
    source, target = map(printable, report._labels)
    opening = (
        f"{verdict.headline}: {source} ({report.n_source:,} rows) against {target} "
        f"({report.n_target:,} rows)."
    )
    parts = [
        paragraphs(opening, verdict.grounds),
        _findings(verdict, failed),
        str(report.performance or ""),
        _feature_table(report.features) if report.features else "",
        paragraphs(*_remarks(report, verdict)),
    ]
    return "\n\n".join(filter(None, parts))


def left_out(reasons: Mapping[Hashable, str]) -> str:
    """Return a line that lists the columns that were not compared, each with its reason."""
    words = ", ".join(f"{printable(name)} ({printable(why)})" for name, why in reasons.items())
    return f"Left out: {words}"


def _findings(verdict: Verdict, failed: str) -> str:
    """Return a line for each finding but the ordinary ones, and guesses that do not fail."""
    shown = [each for each in verdict._leading() if each.fails or each.kind != "unchecked"]
    lines = [
        f"{failed if finding.fails else 'note'}  {finding.kind:<10}  {finding}"
        for finding in shown[:_MOST_FINDINGS]
    ]
    if len(shown) > _MOST_FINDINGS:
        lines.append(f"... and {len(shown) - _MOST_FINDINGS:,} more findings")
    return "\n".join(lines)


def _feature_table(features: Sequence[Feature]) -> str:
    rows = [
        [feature.name, f"{feature._shown_gap():.3f}", f"{feature.pvalue:.3g}", feature.change]
        for feature in features[:_MOST_FEATURES]
    ]
    text = table(["column", "net gap", "p", "source to target"], rows)
    if len(features) > _MOST_FEATURES:
        text += f"\n... and {len(features) - _MOST_FEATURES:,} more columns"
    return text


def _remarks(report: Report, verdict: Verdict) -> list[str]:
    remarks = []
    if (rule := report.rule) and verdict._has_rule():
        remarks.append(
            f"Best rule: {rule} holds for {rule.source_share:.1%} of the source and "
            f"{rule.target_share:.1%} of the target."
        )
    if report.source_rows and verdict._is_real(report.pvalue):
        sides = report.source_rows, report.target_rows
        source, target = (", ".join(str(row.position) for row in rows) for rows in sides)
        remarks.append(
            f"Most telling rows, from 0: {source} of the source; {target} of the target."
        )
    if report.left_out:
        remarks.append(f"{left_out(report.left_out)}.")
    return [*remarks, *map(printable, report.notes)]


def of_timeline(timeline: Timeline) -> str:
    """Return the count of alarms, each episode with its first finding, and remarks."""
    first, last = timeline.periods[0], timeline.periods[-1]
    span = f"{first} to {last}" if len(timeline.periods) > 1 else str(first)
    # Of too many episodes, those that reach furthest towards the present matter most.
    by_end = sorted(timeline.episodes, key=lambda episode: episode.end)
    shown = sorted(by_end[-_MOST_EPISODES:], key=lambda episode: episode.start)
    lines = [f"{when(timeline, each)}: {cause(each)}\n    {each.findings[0]}" for each in shown]
    if len(by_end) > len(shown):
        lines.append(f"... and {len(by_end) - len(shown):,} episodes that ended earlier")
    parts = [
        paragraphs(f"{headline(timeline)} ({span})."),
        "\n".join(lines),
        paragraphs(performance.over_time(timeline._entries)),
        paragraphs(*map(printable, timeline.notes)),
        "" if timeline._of_run is None else _of_run(timeline._of_run),
    ]
    return "\n\n".join(filter(None, parts))


def _of_run(entries: Sequence[Entry]) -> str:
    """Return a line on the periods of a history that one run has judged."""
    alarms = list(dict.fromkeys(str(entry.period) for entry in entries if entry.alarm))
    outcome = f"an alarm in {listed(alarms)}" if alarms else "no alarm"
    n_judged = len({entry.period.label for entry in entries if entry.is_judged})
    return paragraphs(f"This run judged {counted(n_judged, 'period')}, with {outcome}.")


def n_worse(timeline: Timeline) -> int:
    """Return the number of periods in which labels show that the model got worse, with no alarm."""
    return sum(entry.verdict == WORSE and not entry.alarm for entry in timeline._entries)


def headline(timeline: Timeline) -> str:
    """Return how many periods there are, and how many alarms and episodes."""
    n_judged = sum(entry.is_judged for entry in timeline._entries)
    if not n_judged:
        return "No period could be judged"
    words = f"No alarm in {counted(n_judged, 'period')}"
    if timeline.episodes:
        words = (
            f"{counted(len(timeline.episodes), 'episode')}: alarms in {sum(timeline.alarms):,} of "
            f"{counted(n_judged, 'period')}"
        )
    if worse := n_worse(timeline):
        words += f", {'and' if timeline.episodes else 'but'} the model got worse in {worse:,}"
    if n_unjudged := len(timeline.periods) - n_judged:
        words += f", and {n_unjudged:,} more not judged"
    return words


def when(timeline: Timeline, episode: Episode) -> str:
    """Return the words for an episode's periods."""
    words = str(timeline.periods[episode.start])
    if episode.end > episode.start:
        words += (
            f" to {timeline.periods[episode.end]} ({episode.end - episode.start + 1:,} periods)"
        )
    return f"{words}, ongoing" if episode.end >= timeline._last_deciding else words


def cause(episode: Episode) -> str:
    """Return an episode's columns and kinds of finding in a few words."""
    kinds = ", ".join(dict.fromkeys(finding.kind for finding in episode.findings))
    names = dict.fromkeys(
        printable(name) + _within(each) for each in episode.findings for name in columns_of(each)
    )
    unnamed = {"drop": "the model", "volume": "the number of rows"}.get(kinds, "whole rows")
    return f"{listed(list(names)) or unnamed} ({kinds})"


def _within(finding: Finding) -> str:
    if finding.segment is None:
        return ""
    column, value = finding.segment
    return f" where {printable(column)} is {printable(value)}"
