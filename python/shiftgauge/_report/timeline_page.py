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
from typing import Any, NamedTuple

from shiftgauge import _core
from shiftgauge._base.result import printable
from shiftgauge._learn.performance.result import BLIND, sentences
from shiftgauge._report import page, text
from shiftgauge._report.periods import Entry, Episode, new_references
from shiftgauge._report.records import Finding

_MOST_FINDINGS = 40  # A period shows this many, which keeps a long and wide timeline small.
_MOST_LANES = 12


class _Tick(NamedTuple):
    value: float
    depth: float
    """Its distance from the chart's top, as a share of the chart's height."""


class _Band(NamedTuple):
    """Holds the sizes of one reference's ordinary batches, behind the periods that it judged."""

    start: int
    length: int
    top: float
    bottom: float


class _Chart(NamedTuple):
    """Holds one series over the periods, in depths from 0 at the top to 1 at the bottom."""

    title: str
    depths: list[float | None]
    bands: list[_Band]
    ticks: list[_Tick]

    def stretches(self) -> list[list[tuple[int, float]]]:
        """Return the places and depths of each unbroken part of the line."""
        parts = itertools.groupby(enumerate(self.depths), lambda point: point[1] is None)
        return [
            [(place, depth) for place, depth in points if depth is not None]
            for is_gap, points in parts
            if not is_gap
        ]


def of(
    entries: Sequence[Entry],
    episodes: Sequence[Episode],
    notes: Sequence[str],
    bands: Sequence[tuple[float, float] | None],
) -> str:
    """Return the page. `bands` has the sizes of each reference's ordinary batches."""
    script = resources.files(__package__).joinpath("timeline.js").read_text("utf-8")
    columns, caveats = _columns(entries), _caveats(entries)
    return page.template("timeline.html").render(
        version=_core.__version__,
        entries=entries,
        episodes=episodes,
        notes=notes,
        caveats=caveats,
        headline=text.headline(entries, episodes),
        accepted=text.accepted(entries),
        n_worse=text.n_worse(entries),
        charts=[_size_chart(entries, bands)],
        unjudged=_unjudged_stretches(entries),
        new_references=new_references(entries),
        lanes=_lanes(episodes),
        columns=columns,
        cause=text.cause,
        when=text.when(entries, episodes),
        periods=[_for_script(entry, columns, caveats) for entry in entries],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _caveats(entries: Sequence[Entry]) -> list[str]:
    """Return the remarks that several periods have, which the page makes once."""
    counts = Counter(remark for entry in entries for remark in dict.fromkeys(_remarks(entry)))
    least = max(2, sum(entry.mmd2 is not None for entry in entries) / 4)
    return [remark for remark, count in counts.items() if count >= least or remark == BLIND]


def _remarks(entry: Entry) -> list[str]:
    """Return what there is to say of a period beside its findings and its metrics' values."""
    facts = [each.text for each in entry.findings if _is_remark(each)]
    return [*facts, *(sentences(entry.performance)[1:] if entry.performance else ()), *entry.notes]


def _is_remark(finding: Finding) -> bool:
    return not finding.fails and not finding.accepted and finding.kind != "drop"


def _columns(entries: Sequence[Entry]) -> list[str]:
    """Return the columns' names: first those that fail most often, and then the most shifted."""
    n_failures = Counter(name for entry in entries for name in entry.failing_columns())
    total_gaps = dict.fromkeys(n_failures, 0.0)
    for entry in entries:
        for name, gap in entry.gaps:
            total_gaps[name] = total_gaps.get(name, 0.0) + gap
    return sorted(total_gaps, key=lambda name: (-n_failures[name], -total_gaps[name], name))


def _size_chart(entries: Sequence[Entry], bands: Sequence[tuple[float, float] | None]) -> _Chart:
    """Return the sizes on a scale of square roots, so that one large shift flattens no other."""
    sizes = [entry.mmd2 for entry in entries if entry.mmd2 is not None]
    edges = [0, *new_references(entries), len(entries)]
    stretches = []
    for start, stop in itertools.pairwise(edges):
        judged = (entry.reference for entry in entries[start:stop] if entry.mmd2 is not None)
        if band := bands[next(judged, 1) - 1]:
            stretches.append((start, stop - start, band))
    top = max([*sizes, *(band[1] for _, _, band in stretches), 1e-6])

    def depth(size: float) -> float:
        return round(0.95 - 0.88 * math.sqrt(max(size, 0) / top), 4)

    values = [0.0, *(float(f"{share * top:.1g}") for share in (0.06, 0.25, 0.7))]
    return _Chart(
        title="Size (MMD\N{SUPERSCRIPT TWO})",
        depths=[None if entry.mmd2 is None else depth(entry.mmd2) for entry in entries],
        bands=[_Band(start, n, depth(high), depth(low)) for start, n, (low, high) in stretches],
        ticks=[_Tick(value, depth(value)) for value in values],
    )


def _unjudged_stretches(entries: Sequence[Entry]) -> list[tuple[int, int]]:
    """Return the first place and the length of each stretch of periods that were not judged."""
    parts = itertools.groupby(range(len(entries)), lambda place: entries[place].is_judged)
    stretches = (list(places) for is_judged, places in parts if not is_judged)
    return [(places[0], len(places)) for places in stretches]


def _lanes(episodes: Sequence[Episode]) -> list[int]:
    """Return the lane of each episode's bar. Only the last lane's bars may overlap."""
    ends = [-1] * _MOST_LANES
    lanes = []
    for episode in episodes:
        lane = next((i for i, end in enumerate(ends) if end < episode.start), _MOST_LANES - 1)
        ends[lane] = max(ends[lane], episode.end)
        lanes.append(lane)
    return lanes


def _for_script(entry: Entry, columns: Sequence[str], caveats: Sequence[str]) -> dict[str, Any]:
    """Return a period as the script takes it. Gaps are in hundredths, and -1 stands for none."""
    gaps, failing = dict(entry.gaps), set(entry.failing_columns())
    findings = [each for each in entry.findings if not _is_remark(each)]
    estimates = filter(None, (entry.performance, *entry.other_metrics))
    return {
        "label": str(entry.period),
        "rows": entry.period.n_rows,
        "verdict": entry.verdict,
        "alarm": entry.alarm,
        "grounds": printable(entry.grounds),
        "performance": [sentences(estimate)[0] for estimate in estimates],
        "remarks": [printable(own) for own in _remarks(entry) if own not in caveats],
        "findings": [
            {"kind": each.kind, "text": text.with_reason(each), "fails": each.fails}
            for each in findings[:_MOST_FINDINGS]
        ],
        "more": max(0, len(findings) - _MOST_FINDINGS),
        "gaps": [round(100 * gaps[name]) if name in gaps else -1 for name in columns],
        "failing": [place for place, name in enumerate(columns) if name in failing],
    }
