"""A model's metric, as a page and a timeline show it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shiftgauge._learn.performance.metrics import OF_REGRESSORS
from shiftgauge._learn.performance.result import (
    BLIND,
    PerformanceEstimate,
    is_blind,
    number,
    reach,
    shows_worst_case,
)
from shiftgauge._report.periods import Entry, listed


class Scale(NamedTuple):
    """Holds the range of a metric that a plot spans."""

    metric: str
    low: float
    high: float

    def share(self, value: float) -> float:
        """Return how far along the plot a value lies, from 0 to 1, with a margin at each end."""
        if self.low == self.high:
            return 0.5
        return round(0.1 + 0.8 * (value - self.low) / (self.high - self.low), 4)

    def text(self, value: float) -> str:
        return number(self.metric, value)


def band(estimate: PerformanceEstimate) -> tuple[float, float]:
    """Return the ends of the band that a plot draws: the interval, or else from the worst case."""
    if shows_worst_case(estimate):
        return estimate.worst_case or 0, estimate.value
    return estimate.low, estimate.high


def scale(estimates: Iterable[PerformanceEstimate]) -> Scale | None:
    """Return the range that holds all of these estimates, or None if they are all undefined."""
    defined = [estimate for estimate in estimates if is_defined(estimate.value)]
    if not defined:
        return None
    values = [v for e in defined for v in (*band(e), e.reference_value, e.realised)]
    shown = [value for value in values if value is not None and is_defined(value)]
    return Scale(defined[0].metric, min(shown), max(shown))


def of_latest_metric(entries: Sequence[Entry]) -> list[PerformanceEstimate | None]:
    """Return each period's estimate of that metric of the latest reference which most have."""
    each = [
        {own.metric: own for own in (entry.performance, *entry.other_metrics) if own}
        for entry in entries
    ]
    latest = next(filter(None, reversed(each)), {})
    metric = max(latest, key=lambda name: sum(name in own for own in each), default="")
    return [own.get(metric) for own in each]


def reference_values(
    estimates: Sequence[PerformanceEstimate | None],
) -> list[tuple[int, int, float]]:
    """Return the first place, the length and the value of each stretch with one reference."""
    known = [(place, own.reference_value) for place, own in enumerate(estimates) if own]
    stretches = (list(same) for _, same in itertools.groupby(known, lambda each: each[1]))
    return [(s[0][0], s[-1][0] - s[0][0] + 1, s[0][1]) for s in stretches if is_defined(s[0][1])]


def is_defined(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def over_time(entries: Sequence[Entry]) -> str:
    """Return the latest and the worst estimate in words, and the periods that are not trusted."""
    both = zip(entries, of_latest_metric(entries), strict=True)
    known = [(str(entry.period), estimate) for entry, estimate in both if estimate]
    if not known:
        return ""

    def told(period: str, estimate: PerformanceEstimate) -> str:
        value = number(metric, estimate.value)
        kind = "realised" if estimate._is_measured else reach(estimate)
        if estimate.n_late:
            kind += f"; realised {number(metric, estimate.realised)}"
        return f"{value} ({kind}) in {period}"

    latest = known[-1][1]
    metric, sign = latest.metric, -1 if latest.metric in OF_REGRESSORS else 1
    said = [
        f"The model's {metric}: {number(metric, latest.reference_value)} on the reference, and "
        f"{told(*known[-1])}, where the drift of the scores is {latest.score_drift:.3f}."
    ]
    defined = [each for each in known if is_defined(each[1].value)]
    worst = min(defined, key=lambda each: sign * each[1].value, default=known[-1])
    if worst is not known[-1]:
        said.append(f"The worst is {told(*worst)}.")
    if late := [each for each in known if each[1].n_late]:
        realised = number(metric, late[-1][1].realised)
        said.append(f"The latest late labels are of {late[-1][0]}, where it was {realised}.")
    if doubted := [period for period, estimate in known if not estimate.trusted]:
        said.append(f"Not trusted: {listed(doubted)}.")
    if any(is_blind(estimate) for _, estimate in known):
        said.append(BLIND)
    return " ".join(said)
