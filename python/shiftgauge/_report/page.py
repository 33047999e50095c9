"""Comparisons as one HTML page. It has no script, and the template escapes all that it is given."""

from __future__ import annotations

import datetime
import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import jinja2
import numpy as np

from shiftgauge import _core
from shiftgauge._base import files
from shiftgauge._base.result import printable
from shiftgauge._learn.performance.result import WORSE, sentences
from shiftgauge._report import performance, text
from shiftgauge._report.records import Bar, Calibration, Feature, Finding

if TYPE_CHECKING:
    from shiftgauge._report.report import Report
    from shiftgauge._report.verdict import Verdict

_NULL_BARS = 48
_AXIS_CHARACTERS = 36
_CEILINGS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8)


class _NullPlot(NamedTuple):
    """Holds a histogram of the joint statistic under no shift, and where the observed one lies."""

    heights: list[float]
    """Each bar's height, as a share of the tallest."""
    place: float
    """The observed statistic's distance from the left edge, as a share of the plot's width."""
    beyond: bool
    """Whether the observed statistic lies further right than it is drawn."""
    top: float
    """The largest statistic under no shift."""
    ends: tuple[float, float]


def template(name: str) -> jinja2.Template:
    """Return one of this package's templates, set to escape all that it is given."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shiftgauge._report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "text": printable,
        "by_gap": text.by_gap,
        "with_reason": text.with_reason,
        "region_words": text.region_words,
        "percent": "{:.1%}".format,
        "cell": _cell,
        "null_plot": _null_plot,
        "top_score": _top_score,
        "ticks": _ticks,
        "ceiling": _ceiling,
        "failing_kinds": _failing_kinds,
        "sentences": sentences,
        "of_latest_metric": performance.of_latest_metric,
        "reference_values": performance.reference_values,
        "band": performance.band,
        "metric_scale": performance.scale,
    }
    environment.tests["a_number"] = performance.is_defined
    return environment.get_template(name)


def of_verdicts(verdicts: Sequence[Verdict], *, whole: bool = True) -> str:
    """Return the page for one or more comparisons, which were all judged at the same level.

    Unless it is `whole`, it is one element for a notebook, whose styles reach nothing outside it.
    """
    return template("page.html").render(
        verdicts=verdicts,
        worse=WORSE,
        whole=whole,
        version=_core.__version__,
        date=datetime.date.today(),
    )


def write(path: files.Location, page: str) -> None:
    """Write a page to a file. A failure keeps the old one."""
    with files.replacing(path) as file:
        file.write(page.encode())


def _cell(value: float | str | None) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    return "(missing)" if value is None else printable(value)


def _ticks(feature: Feature) -> list[tuple[float, str]]:
    """Return the labels that fit under a numeric column's bars, with their places from 0 to 1."""
    if feature._edges:
        first, labels = 1.0, list(feature._edges)
    else:
        first, labels = 0.5, [bar.label for bar in feature._bars]
    width = max(map(len, labels)) + 2
    step = math.ceil(width * len(feature._bars) / _AXIS_CHARACTERS)
    # A label that is centred on an outer bar must not stick out of its card.
    start = min(max(0, math.ceil(step / 2 - first - 1)), len(labels) // 2)
    chosen = range(start, max(len(labels) - start, start + 1), step)
    return [((first + i) / len(feature._bars), labels[i]) for i in chosen]


def _ceiling(bars: Sequence[Bar]) -> float:
    """Return the round share at the top of a chart of these bars."""
    tallest = max((max(bar.source, bar.target) for bar in bars), default=0.0)
    return next((share for share in _CEILINGS if share >= tallest), 1.0)


def _failing_kinds(findings: Sequence[Finding]) -> dict[Hashable, list[str]]:
    kinds: dict[Hashable, list[str]] = {}
    for finding in findings:
        for name in finding.columns if finding.fails and finding.kind != "dependence" else ():
            kinds.setdefault(name, []).append(finding.kind)
    return kinds


def _top_score(calibration: Calibration) -> float:
    """Return the score at the right edge of the plot of the ordinary batches."""
    return max(1.0, calibration.score or 0.0, *calibration.ordinary_scores)


def _null_plot(report: Report) -> _NullPlot:
    null, observed = report._null, report._statistic
    if null is None:
        from scipy.special import ndtri

        null = ndtri(np.linspace(0, 1, 1001)[1:-1])
    low, top = min(null.min(), observed), null.max()
    furthest = top + 2 * (top - low)  # Any further, and the bars would shrink to a line.
    drawn = min(observed, furthest)
    high = max(top, drawn)
    margin = (high - low) / 25 if high > low else 1.0
    low, high = low - margin, high + margin
    counts, _ = np.histogram(null, _NULL_BARS, (low, high))
    return _NullPlot(
        heights=(counts / counts.max()).tolist(),
        place=(drawn - low) / (high - low),
        beyond=observed > furthest,
        top=top,
        ends=(low, high),
    )
