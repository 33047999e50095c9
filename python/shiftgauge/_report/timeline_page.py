"""A timeline as one HTML page.

The template escapes all that it is given. The script gets the periods as JSON, and shows them only
through `textContent`. The page's policy lets no other script run, and nothing be fetched.
"""

from __future__ import annotations

import base64
import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from importlib import resources
from typing import TYPE_CHECKING, Any, NamedTuple

from shiftgauge import _core
from shiftgauge._base.result import printable
from shiftgauge._learn.performance.result import sentences
from shiftgauge._report import page, text
from shiftgauge._report.periods import Entry

if TYPE_CHECKING:
    from shiftgauge._report.timeline import Timeline

_MOST_FINDINGS = 40  # A period shows this many, which keeps a long and wide timeline small.
_MOST_LANES = 12


class _Tick(NamedTuple):
    value: float
    depth: float
    """Its distance from the chart's top, as a share of the chart's height."""


class _Chart(NamedTuple):
    """Holds one series over the periods, in depths from 0 at the top to 1 at the bottom."""

    title: str
    depths: list[float | None]
    band: tuple[float, float] | None
    ticks: list[_Tick]

    def stretches(self) -> list[list[tuple[int, float]]]:
        """Return the places and depths of each unbroken part of the line."""
        parts = itertools.groupby(enumerate(self.depths), lambda point: point[1] is None)
        return [
            [(place, depth) for place, depth in points if depth is not None]
            for is_gap, points in parts
            if not is_gap
        ]


def of(timeline: Timeline) -> str:
    """Return the page."""
    script = resources.files(__package__).joinpath("timeline.js").read_text("utf-8")
    entries, columns = timeline._entries, _columns(timeline._entries)
    return page.template("timeline.html").render(
        version=_core.__version__,
        timeline=timeline,
        entries=entries,
        headline=text.headline(timeline),
        n_worse=text.n_worse(timeline),
        charts=[_size_chart(entries, timeline._band)],
        unjudged=_unjudged_stretches(entries),
        lanes=_lanes(timeline),
        columns=columns,
        cause=text.cause,
        when=text.when,
        periods=[_for_script(entry, columns) for entry in entries],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _columns(entries: Sequence[Entry]) -> list[str]:
    """Return the columns' names: first those that fail most often, and then the most shifted."""
    n_failures = Counter(name for entry in entries for name in entry.failing_columns())
    total_gaps = dict.fromkeys(n_failures, 0.0)
    for entry in entries:
        for name, gap in entry.gaps:
            total_gaps[name] = total_gaps.get(name, 0.0) + gap
    return sorted(total_gaps, key=lambda name: (-n_failures[name], -total_gaps[name], name))


def _size_chart(entries: Sequence[Entry], band: tuple[float, float] | None) -> _Chart:
    """Return the sizes on a scale of square roots, so that one large shift flattens no other."""
    sizes = [entry.mmd2 for entry in entries if entry.mmd2 is not None]
    top = max([*sizes, band[1] if band else 0.0, 1e-6])

    def depth(size: float) -> float:
        return round(0.95 - 0.88 * math.sqrt(max(size, 0) / top), 4)

    values = [0.0, *(float(f"{share * top:.1g}") for share in (0.06, 0.25, 0.7))]
    return _Chart(
        title="Size (MMD\N{SUPERSCRIPT TWO})",
        depths=[None if entry.mmd2 is None else depth(entry.mmd2) for entry in entries],
        band=(depth(band[1]), depth(band[0])) if band else None,
        ticks=[_Tick(value, depth(value)) for value in values],
    )


def _unjudged_stretches(entries: Sequence[Entry]) -> list[tuple[int, int]]:
    """Return the first place and the length of each stretch of periods that were not judged."""
    parts = itertools.groupby(range(len(entries)), lambda place: entries[place].is_judged)
    stretches = (list(places) for is_judged, places in parts if not is_judged)
    return [(places[0], len(places)) for places in stretches]


def _lanes(timeline: Timeline) -> list[int]:
    """Return the lane of each episode's bar. Only the last lane's bars may overlap."""
    ends = [-1] * _MOST_LANES
    lanes = []
    for episode in timeline.episodes:
        lane = next((i for i, end in enumerate(ends) if end < episode.start), _MOST_LANES - 1)
        ends[lane] = max(ends[lane], episode.end)
        lanes.append(lane)
    return lanes


def _for_script(entry: Entry, columns: Sequence[str]) -> dict[str, Any]:
    """Return a period as the script takes it. Gaps are in hundredths, and -1 stands for none."""
    gaps, failing = dict(entry.gaps), set(entry.failing_columns())
    return {
        "label": str(entry.period),
        "rows": entry.period.n_rows,
        "verdict": entry.verdict,
        "alarm": entry.alarm,
        "grounds": printable(entry.grounds),
        "performance": " ".join(sentences(entry.performance)) if entry.performance else "",
        "findings": [
            {"kind": each.kind, "text": printable(each.text), "fails": each.fails}
            for each in entry.findings[:_MOST_FINDINGS]
        ],
        "more": max(0, len(entry.findings) - _MOST_FINDINGS),
        "gaps": [round(100 * gaps[name]) if name in gaps else -1 for name in columns],
        "failing": [place for place, name in enumerate(columns) if name in failing],
    }
