"""Reports and timelines in words, for a terminal. The pages take their words from here too."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from shiftgauge._base.result import paragraphs, printable, table
from shiftgauge._learn.performance.result import WORSE, headline as headline_of
from shiftgauge._report import performance
from shiftgauge._report.acceptance import CONSEQUENCE
from shiftgauge._report.periods import Entry, Episode, counted, latest, listed
from shiftgauge._report.policy import ACCEPTED
from shiftgauge._report.records import Feature, Finding
from shiftgauge._stats.local.regions import Region

if TYPE_CHECKING:
    from shiftgauge._report.report import Report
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
        paragraphs(*map(headline_of, report.other_metrics)),
        _feature_table(by_gap(report.features)) if report.features else "",
        *(_regions(own) for own in report.features if verdict._is_real(own.pvalue)),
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
        f"{failed if finding.fails else 'note'}  {finding.kind:<10}  {with_reason(finding)}"
        for finding in shown[:_MOST_FINDINGS]
    ]
    if len(shown) > _MOST_FINDINGS:
        lines.append(f"... and {len(shown) - _MOST_FINDINGS:,} more findings")
    return "\n".join(lines)


def with_reason(finding: Finding) -> str:
    """Return a finding's text, and the policy's reason if it is accepted."""
    if not finding.accepted:
        return str(finding)
    why = "" if finding.accepted == ACCEPTED else f": {printable(finding.accepted)}"
    return f"{finding} (accepted{why})"


def by_gap(features: Sequence[Feature]) -> list[Feature]:
    """Return the columns with the largest gap first."""
    return sorted(features, key=lambda feature: -feature._shown_gap())


def _feature_table(features: Sequence[Feature]) -> str:
    rows = [
        [feature.name, f"{feature._shown_gap():.3f}", f"{feature.pvalue:.3g}", feature.change]
        for feature in features[:_MOST_FEATURES]
    ]
    text = table(["column", "net gap", "p", "source to target"], rows)
    if len(features) > _MOST_FEATURES:
        text += f"\n... and {len(features) - _MOST_FEATURES:,} more columns"
    return text


def region_words(region: Region) -> str:
    """Return a region's counts and examples, without their texts."""
    what, side = ("more", "target") if region.side == "y" else ("fewer", "source")
    examples = ", ".join(map(str, region.examples[:3]))
    return (
        f"{what} rows, from {len(region.x_rows):,} to {len(region.y_rows):,} "
        f"(p = {region.pvalue:.3g}); see the {side}'s rows {examples}"
    )


def _regions(feature: Feature) -> str:
    lines = [f"  {region_words(own)}" for own in feature.regions[:_MOST_FEATURES]]
    if (n_more := len(feature.regions) - _MOST_FEATURES) > 0:
        lines.append(f"  ... and {n_more:,} more")
    return "\n".join([f"Regions of {printable(feature.name)}:", *lines]) if lines else ""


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


def of_timeline(
    entries: Sequence[Entry],
    episodes: Sequence[Episode],
    notes: Sequence[str],
    of_run: Sequence[Entry] | None,
) -> str:
    """Return the count of alarms, each episode with its first finding, and remarks."""
    first, last = entries[0].period, entries[-1].period
    span = f"{first} to {last}" if len(entries) > 1 else str(first)
    # Of too many episodes, those that reach furthest towards the present matter most.
    by_end = sorted(episodes, key=lambda episode: episode.end)
    shown = sorted(by_end[-_MOST_EPISODES:], key=lambda episode: episode.start)
    lines = [
        f"{words}: {cause(each)}\n    {each.findings[0]}"
        for each, words in zip(shown, when(entries, shown), strict=True)
    ]
    if len(by_end) > len(shown):
        lines.append(f"... and {len(by_end) - len(shown):,} episodes that ended earlier")
    parts = [
        paragraphs(f"{headline(entries, episodes)} ({span})."),
        "\n".join(lines),
        paragraphs(accepted(entries)),
        paragraphs(performance.over_time(entries)),
        paragraphs(*map(printable, notes)),
        _of_run(of_run) if of_run else "",
    ]
    return "\n\n".join(filter(None, parts))


def accepted(entries: Sequence[Entry]) -> str:
    """Return what the policy has accepted, and in how many periods."""
    counts = Counter(
        words
        for entry in entries
        for words in dict.fromkeys(
            _named([each]) for each in entry.findings if each.accepted not in (None, CONSEQUENCE)
        )
    )
    told = [f"{words} in {counted(count, 'period')}" for words, count in counts.most_common()]
    return f"Accepted by the policy: {listed(told)}." if told else ""


def _of_run(entries: Sequence[Entry]) -> str:
    """Return a line on the periods of a history that one run has judged."""
    harmed = [own for own in entries if own.alarm and own.performance and own.performance.n_late]
    if harmed := [own for own in harmed if own.findings[0].kind == "drop"]:
        rest = [own for own in entries if own not in harmed]
        words = f"This run's labels show harm in {listed([str(own.period) for own in harmed])}."
        return "\n".join(filter(None, [paragraphs(words), _of_run(rest) if rest else ""]))
    alarms = list(dict.fromkeys(str(entry.period) for entry in entries if entry.alarm))
    outcome = f"an alarm in {listed(alarms)}" if alarms else "no alarm"
    n_judged = len({entry.period.label for entry in entries if entry.is_judged})
    return paragraphs(f"This run judged {counted(n_judged, 'period')}, with {outcome}.")


def n_worse(entries: Sequence[Entry]) -> int:
    """Return the number of periods in which labels show that the model got worse, with no alarm."""
    calm = (entry for entry in entries if not entry.alarm)
    return sum(own.verdict == WORSE or any(f.fails for f in own.findings) for own in calm)


def headline(entries: Sequence[Entry], episodes: Sequence[Episode]) -> str:
    """Return how many periods there are, and how many alarms and episodes."""
    n_judged = sum(entry.is_judged for entry in entries)
    if not n_judged:
        return "No period could be judged"
    words = f"No alarm in {counted(n_judged, 'period')}"
    if episodes:
        n_alarms = sum(entry.alarm for entry in entries)
        words = (
            f"{counted(len(episodes), 'episode')}: alarms in {n_alarms:,} of "
            f"{counted(n_judged, 'period')}"
        )
    if worse := n_worse(entries):
        words += f", {'and' if episodes else 'but'} the model got worse in {worse:,}"
    if n_unjudged := len(entries) - n_judged:
        words += f", and {n_unjudged:,} more not judged"
    return words


def when(entries: Sequence[Entry], episodes: Sequence[Episode]) -> list[str]:
    """Return the words for each episode's periods."""
    last, told = latest(entries), []
    for episode in episodes:
        words = str(entries[episode.start].period)
        if episode.end > episode.start:
            count = episode.end - episode.start + 1
            words += f" to {entries[episode.end].period} ({count:,} periods)"
        told.append(f"{words}, ongoing" if episode.end >= last else words)
    return told


def cause(episode: Episode) -> str:
    """Return an episode's columns and kinds of finding in a few words."""
    return _named(episode.findings)


def _named(findings: Sequence[Finding]) -> str:
    kinds = ", ".join(dict.fromkeys(finding.kind for finding in findings))
    names = dict.fromkeys(name + _within(each) for each in findings for name in _subjects(each))
    unnamed = {"drop": "the model", "volume": "the number of rows"}.get(kinds, "whole rows")
    return f"{listed(list(names)) or unnamed} ({kinds})"


def _subjects(finding: Finding) -> list[str]:
    count = len(finding.columns)
    return [f"{count:,} columns"] if count > 2 else list(map(printable, finding.columns))


def _within(finding: Finding) -> str:
    if finding.segment is None:
        return ""
    column, value = finding.segment
    return f" where {printable(column)} is {printable(value)}"
