"""Alarms gathered into episodes, so that a lasting shift is told once.

A *spell* is a stretch of alarms with no calm period in it. Inside a spell each cause is followed by
itself, as a *thread*. Threads that begin together and last about as long are one episode.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from shiftgauge._drift.timeline import harms
from shiftgauge._report.periods import Entry, Episode, deciding
from shiftgauge._report.records import Finding

_LONGEST_LAPSE = 2  # An episode stays open if its cause is absent for up to this many alarms.
_MOST_CHANCE = 0.002  # A cause inside another needs p-values whose product is at most this.
_OF_VALUES = ("column", "range")  # A column that has moved shows now as one and now as the other.


@dataclass
class _Thread:
    """Holds the first and the last alarm of one cause, counted from the start of the spell."""

    start: int
    end: int
    findings: dict[str, Finding] = field(default_factory=dict)
    """The first finding of each kind that was no echo of another."""
    pvalues: dict[int, float] = field(default_factory=dict)
    """Its least p-value in each alarm. A plain fact counts as 0."""

    @property
    def length(self) -> int:
        return self.end - self.start + 1


def of(entries: Sequence[Entry], before: Sequence[Entry] = ()) -> tuple[Episode, ...]:
    """Return the episodes in the order of their starts.

    One is new unless the periods as they stood `before` this run already had it.
    """
    known = {mark for episode in _found(before) for mark in _marks(episode, before)}
    return tuple(
        dataclasses.replace(episode, is_new=known.isdisjoint(_marks(episode, entries)))
        for episode in _found(entries)
    )


def _marks(episode: Episode, entries: Sequence[Entry]) -> set[Hashable]:
    """Return each of the episode's periods with each of its causes."""
    labels = [entry.period.label for entry in entries[episode.start : episode.end + 1]]
    return set(itertools.product(labels, map(_cause, episode.findings)))


def _cause(finding: Finding) -> tuple[str, Hashable, Hashable]:
    kind = "column" if finding.kind in _OF_VALUES else finding.kind
    # Columns that broke together are one cause, even if one more joins them tomorrow.
    return kind, "several" if len(finding.columns) > 2 else finding.columns, finding.segment


def _found(entries: Sequence[Entry]) -> tuple[Episode, ...]:
    """Return the episodes. A period that is not judged ends none."""
    episodes, entries = [], harms.as_alarms(entries)
    for is_spell, members in itertools.groupby(
        deciding(entries), lambda place: entries[place].alarm
    ):
        if is_spell:
            places = list(members)
            failing = [[each for each in entries[place].findings if each.fails] for place in places]
            causes = _covering(_without_strays(_threads(failing)), failing)
            episodes += [
                Episode(
                    start=places[threads[0].start],
                    end=places[max(thread.end for thread in threads)],
                    findings=tuple(f for thread in threads for f in thread.findings.values()),
                )
                for threads in _grouped(causes)
            ]
    return tuple(episodes)


def _threads(spell: Sequence[Sequence[Finding]]) -> list[_Thread]:
    """Return a thread for each cause but the joint test, given each alarm's failing findings."""
    threads = []
    latest: dict[tuple[str, Hashable, Hashable], _Thread] = {}
    for place, findings in enumerate(map(_without_restatements, spell)):
        own = [each for each in findings if each.kind != "dependence"]
        named = {name for each in own for name in each.columns}
        faulty = {name for each in own if each.kind not in _OF_VALUES for name in each.columns}
        for finding in findings:
            if finding.kind == "shift":
                continue
            cause = _cause(finding)
            if cause not in latest or place - latest[cause].end - 1 > _LONGEST_LAPSE:
                latest[cause] = _Thread(place, place)
                threads.append(latest[cause])
            thread = latest[cause]
            thread.end = place
            # A fault moves its column's values, and a moved column goes differently with others.
            if finding.kind == "dependence":
                is_echo = not named.isdisjoint(finding.columns)
            else:
                is_echo = finding.kind in _OF_VALUES and finding.column in faulty
            if not is_echo:
                thread.findings.setdefault(finding.kind, finding)
                thread.pvalues[place] = min(finding.pvalue or 0.0, thread.pvalues.get(place, 1.0))
    return [thread for thread in threads if thread.findings]


def _without_restatements(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings, less new values in a column of numbers that has left its range."""
    outside = {each.column for each in findings if each.kind == "range"}
    return [each for each in findings if each.kind != "new-value" or each.column not in outside]


def _without_strays(threads: list[_Thread]) -> list[_Thread]:
    """Return the threads, less the doubtful ones that lie within a longer one.

    One period in twenty has a false finding, and a long episode should not fray into those.
    """

    def is_stray(thread: _Thread) -> bool:
        return math.prod(thread.pvalues.values()) > _MOST_CHANCE and any(
            other.start <= thread.start and thread.end <= other.end and thread.length < other.length
            for other in threads
        )

    return [thread for thread in threads if not is_stray(thread)]


def _covering(threads: list[_Thread], spell: Sequence[Sequence[Finding]]) -> list[_Thread]:
    """Return threads that cover every alarm, those too in which only the joint test fails.

    A few such alarms beside a thread are its cause, seen faintly. More are a cause of their own.
    """
    covered = {place for thread in threads for place in range(thread.start, thread.end + 1)}
    for is_covered, members in itertools.groupby(range(len(spell)), covered.__contains__):
        if is_covered:
            continue
        places = list(members)
        before = [thread for thread in threads if thread.end == places[0] - 1]
        after = [thread for thread in threads if thread.start == places[-1] + 1]
        if len(places) > _LONGEST_LAPSE or not (before or after):
            findings = {finding.kind: finding for finding in spell[places[0]]}
            threads.append(_Thread(places[0], places[-1], findings))
        elif before:
            for thread in before:
                thread.end = places[-1]
        else:
            for thread in after:
                thread.start = places[0]
    return threads


def _grouped(threads: Sequence[_Thread]) -> list[list[_Thread]]:
    """Return each episode's threads. They share a start, and last half as long as the first."""
    groups: list[list[_Thread]] = []
    for thread in sorted(threads, key=lambda thread: (thread.start, -thread.length)):
        longest = groups[-1][0] if groups else None
        if longest and longest.start == thread.start and 2 * thread.length >= longest.length:
            groups[-1].append(thread)
        else:
            groups.append([thread])
    return groups
