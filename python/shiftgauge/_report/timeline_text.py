"""A timeline as a summary for a terminal."""

from __future__ import annotations

from collections.abc import Sequence

from shiftgauge._base.result import paragraphs, printable
from shiftgauge._report import performance
from shiftgauge._report.chronicle import Chronicle, Entry, cause, counted, listed

_MOST_EPISODES = 30


def summary(chronicle: Chronicle) -> str:
    """Return the count of alarms, each episode with its first finding, and remarks."""
    first, last = chronicle.entries[0].period, chronicle.entries[-1].period
    span = f"{first} to {last}" if len(chronicle.entries) > 1 else str(first)
    parts = [paragraphs(f"{chronicle.headline()} ({span}).")]

    # Of too many episodes, those that reach furthest towards the present matter most.
    by_end = sorted(chronicle.episodes, key=lambda episode: episode.end)
    shown = sorted(by_end[-_MOST_EPISODES:], key=lambda episode: episode.start)
    lines = [f"{chronicle.when(each)}: {cause(each)}\n    {each.findings[0]}" for each in shown]
    if len(by_end) > len(shown):
        lines.append(f"... and {len(by_end) - len(shown):,} episodes that ended earlier")
    if lines:
        parts.append("\n".join(lines))
    if of_model := performance.over_time(chronicle.entries):
        parts.append(paragraphs(of_model))
    if remarks := chronicle.remarks():
        parts.append(paragraphs(*map(printable, remarks)))
    return "\n\n".join(parts)


def of_run(entries: Sequence[Entry]) -> str:
    """Return a line on the periods of a history that one run has judged."""
    alarms = list(dict.fromkeys(str(entry.period) for entry in entries if entry.alarm))
    outcome = f"an alarm in {listed(alarms)}" if alarms else "no alarm"
    n_judged = len({entry.period.label for entry in entries if entry.is_judged})
    return paragraphs(f"This run judged {counted(n_judged, 'period')}, with {outcome}.")
