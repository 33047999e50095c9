"""Verdicts in Prometheus' text format, for a collector of text files. docs/alerts.md lists them."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from shiftgauge._base import files
from shiftgauge._base.result import printable
from shiftgauge._report.periods import Entry, Episode
from shiftgauge._report.records import Finding

_GAUGES = {
    "alarm": "1 if a finding of this run fails, and otherwise 0",
    "findings": "The findings of this run that fail, or that the policy accepts",
    "unjudged_periods": "The periods of this run that had too little to compare",
    "open_episodes": "The episodes that reach the latest period",
    "new_episodes": "The episodes that this run opened",
    "rows": "The rows of the batch, or of this run's latest period",
    "mmd2": "The size of its shift",
    "pvalue": "Its p-value for any difference",
    "column_gap": "Each column's gap net of chance, from 0 to 1",
    "performance": "The model's metric: its estimate, limits, and realised and reference values",
    "performance_trusted": "1 if the estimate is trusted, and otherwise 0",
    "least_drop": "How much worse the labels so far show the metric to be, at least",
    "last_run_timestamp_seconds": "When this file was written",
}


class Metrics:
    """Gathers the gauges of one run. The library escapes all that users have named."""

    def __init__(self) -> None:
        try:
            from prometheus_client.core import GaugeMetricFamily
        except ImportError:
            raise ImportError('metrics need: pip install "shiftgauge[prometheus]"') from None
        self._gauges = {k: GaugeMetricFamily(f"shiftgauge_{k}", v) for k, v in _GAUGES.items()}

    def _set(self, name: str, value: float | None, **labels: Any) -> None:
        if value is not None and not math.isnan(value):
            texts = {key: printable(own) for key, own in labels.items()}
            self._gauges[name].add_sample(f"shiftgauge_{name}", texts, float(value))

    def add_run(self, entries: Sequence[Entry], **batch: str) -> None:
        """Add the periods of a run, or the one batch of a comparison."""
        self._set("alarm", any(entry.alarm for entry in entries), **batch)
        self._set("unjudged_periods", sum(not entry.is_judged for entry in entries), **batch)
        findings = (each for entry in entries for each in entry.findings)
        counts = Counter(own for each in findings for own in _label_sets(each))
        for labels, count in counts.items():
            self._set("findings", count, **dict(labels), **batch)
        if compared := [entry for entry in entries if entry.mmd2 is not None]:
            self._add_latest(compared[-1], batch)

    def _add_latest(self, entry: Entry, batch: dict[str, str]) -> None:
        self._set("rows", entry.period.n_rows, **batch)
        self._set("mmd2", entry.mmd2, **batch)
        self._set("pvalue", entry.pvalue, **batch)
        for column, gap in dict(entry.gaps).items():
            self._set("column_gap", gap, column=column, **batch)
        for estimate in filter(None, (entry.performance, *entry.other_metrics)):
            self._set("performance_trusted", estimate.trusted, metric=estimate.metric, **batch)
            for figure in ("value", "low", "high", "realised", "reference_value", "worst_case"):
                value = getattr(estimate, figure)
                self._set("performance", value, metric=estimate.metric, figure=figure, **batch)

    def add_harm(self, entries: Sequence[Entry]) -> None:
        """Add the running limit of the latest period that has labels."""
        for entry in reversed(entries):
            if entry.performance and entry.performance.n_labeled:
                self._set("least_drop", entry.least_drop or 0, metric=entry.performance.metric)
                return

    def add_episodes(self, episodes: Sequence[Episode], latest: int) -> None:
        """Add the counts of a timeline's episodes, given the place of its latest judged period."""
        self._set("open_episodes", sum(episode.end >= latest for episode in episodes))
        self._set("new_episodes", sum(episode.is_new for episode in episodes))

    def collect(self) -> list[Any]:
        return [gauge for gauge in self._gauges.values() if gauge.samples]

    def write(self, path: files.Location) -> None:
        """Replace the file in one step, so that a collector never reads half of it."""
        from prometheus_client import generate_latest

        self._set("last_run_timestamp_seconds", time.time())
        with files.replacing(path) as file:
            file.write(generate_latest(self))


def _label_sets(finding: Finding) -> list[tuple[tuple[str, str], ...]]:
    """Return a set of labels for each column of a finding that fails or is accepted."""
    if not finding.fails and not finding.accepted:
        return []
    segment = "=".join(map(str, finding.segment or ()))
    status = "failing" if finding.fails else "accepted"
    return [
        (("kind", finding.kind), ("column", str(name)), ("segment", segment), ("status", status))
        for name in finding.columns or [""]
    ]
