"""The periods in which the labels so far show that the model is worse than the limit allows."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from shiftgauge._learn.performance import harm
from shiftgauge._learn.performance.result import WORSE, number
from shiftgauge._report.periods import Entry
from shiftgauge._report.records import Finding


def marked(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries with their running limits, and with a finding where one is too large.

    Each reference starts afresh. Labels that came late give a finding, and leave the verdict alone.
    """
    marked, watched = list(entries), defaultdict(list)
    for place, entry in enumerate(entries):
        if entry.watch and entry.watch.trials:
            watched[entry.reference].append((place, entry.watch))
    for own in watched.values():
        for (place, watch), least in zip(own, harm.least_drops([w for _, w in own]), strict=True):
            marked[place] = _with_drop(entries[place], watch, least)
    return marked


def _with_drop(entry: Entry, watch: harm.Watch, least: float | None) -> Entry:
    entry, estimate = dataclasses.replace(entry, least_drop=least), entry.performance
    if least is None or watch.max_drop is None or least < watch.max_drop or not estimate:
        return entry
    metric, before = watch.metric, estimate.reference_value
    finding = Finding(
        kind="drop",
        column=None,
        text=(
            f"the labels so far show that {metric} is worse than the reference's "
            f"{number(metric, before)} by more than {number(metric, least)}, and the limit is "
            f"{watch.max_drop:g}"
        ),
        pvalue=None,
        fails=True,
        figures={"value": estimate.realised or 0, "reference_value": before, "least_drop": least},
    )
    others = (each for each in entry.findings if each.kind != "drop" or each.fails)
    entry = dataclasses.replace(entry, findings=(finding, *others))
    return entry if estimate.n_late else dataclasses.replace(entry, alarm=True, verdict=WORSE)


def as_alarms(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries with an alarm wherever a finding fails, as episodes and gates see them."""
    return [
        dataclasses.replace(entry, alarm=True)
        if not entry.alarm and any(each.fails for each in entry.findings)
        else entry
        for entry in entries
    ]


def answered(
    of_run: Sequence[Entry],
    labelled: Sequence[Entry],
    now: Sequence[Entry],
    before: Sequence[Entry],
) -> list[Entry]:
    """Return a run's own periods, and those in which the labels that it brought show harm.

    Those count also if the history had them already, so that a retry fails as its first try did.
    """
    known = {entry.period.label for entry in before if _is_harmed(entry)}
    known -= {entry.period.label for entry in (*of_run, *labelled)}
    harmed = {
        entry.period.label: dataclasses.replace(entry, alarm=True)
        for entry in now
        if _is_harmed(entry) and entry.period.label not in known
    }
    limits = {entry.period.label: entry.least_drop for entry in now}
    own = [
        harmed.pop(entry.period.label)
        if entry.period.label in harmed
        else dataclasses.replace(entry, least_drop=limits.get(entry.period.label))
        for entry in of_run
    ]
    return [*harmed.values(), *own]


def _is_harmed(entry: Entry) -> bool:
    return any("least_drop" in each.figures for each in entry.findings)
