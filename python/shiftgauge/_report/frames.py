"""A report's columns, and a timeline's periods, as Arrow tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import pyarrow as pa

from shiftgauge._report.periods import Entry, Episode
from shiftgauge._report.records import Feature, Finding

_SCHEMA = pa.schema(
    {
        "column": pa.string(),
        "kind": pa.string(),
        "fails": pa.bool_(),
        "findings": pa.list_(pa.string()),
        "pvalue": pa.float64(),
        "gap": pa.float64(),
        "net_gap": pa.float64(),
        "change": pa.string(),
        "source_missing": pa.float64(),
        "target_missing": pa.float64(),
    }
)


def of_columns(features: Sequence[Feature], findings: Sequence[Finding]) -> Any:
    """Return a row for each feature, with the kinds of its own findings and whether any fails."""
    own: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding in findings:
        for name in () if finding.kind == "dependence" else finding.columns:
            own[name].append(finding)
    rows = [
        {
            "column": str(feature.name),
            "kind": feature.kind,
            "fails": any(finding.fails for finding in own[feature.name]),
            "findings": list(dict.fromkeys(finding.kind for finding in own[feature.name])),
            "pvalue": feature.pvalue,
            "gap": feature.gap,
            "net_gap": feature.net_gap,
            "change": feature.change,
            "source_missing": feature.missing[0],
            "target_missing": feature.missing[1],
        }
        for feature in features
    ]
    return pa.Table.from_pylist(rows, _SCHEMA)


def of_periods(entries: Sequence[Entry], found: Sequence[Episode]) -> Any:
    """Return a row for each period. One that was not judged has a null for its alarm."""
    episodes: list[list[int]] = [[] for _ in entries]
    for number, episode in enumerate(found):
        for place in range(episode.start, episode.end + 1):
            episodes[place].append(number)
    kinds = [
        list(dict.fromkeys(finding.kind for finding in entry.findings if finding.fails))
        for entry in entries
    ]
    texts = pa.list_(pa.string())
    return pa.table(
        {
            "period": [entry.period.label for entry in entries],
            "start": [entry.period.start for entry in entries],
            "end": [entry.period.end for entry in entries],
            "n_rows": [entry.period.n_rows for entry in entries],
            "alarm": pa.array([e.alarm if e.is_judged else None for e in entries], pa.bool_()),
            "verdict": [entry.verdict for entry in entries],
            "mmd2": pa.array([entry.mmd2 for entry in entries], pa.float64()),
            "pvalue": pa.array([entry.pvalue for entry in entries], pa.float64()),
            "columns": pa.array([entry.failing_columns() for entry in entries], texts),
            "kinds": pa.array(kinds, texts),
            "episodes": pa.array(episodes, pa.list_(pa.int64())),
            **_of_model(entries),
            **_of_other_metrics(entries),
        }
    )


def _of_model(entries: Sequence[Entry]) -> dict[str, Any]:
    """Return the frame's columns for a model's metric. Without a model there are none."""
    estimates = [
        entry.performance.to_dict() | {"least_drop": entry.least_drop} if entry.performance else {}
        for entry in entries
    ]
    fields = "low", "high", "trusted", "realised", "score_drift", "worst_case", "least_drop"
    columns = {"performance": "value"} | {field: field for field in fields}
    return {
        name: pa.array(
            [estimate.get(field) for estimate in estimates],
            pa.bool_() if field == "trusted" else pa.float64(),
        )
        for name, field in columns.items()
        if any(estimates)
    }


def _of_other_metrics(entries: Sequence[Entry]) -> dict[str, Any]:
    """Return each further metric's estimate under its name, and its realised value."""
    by_name = [{own.metric: own.to_dict() for own in entry.other_metrics} for entry in entries]
    return {
        metric + suffix: pa.array([own.get(metric, {}).get(field) for own in by_name], pa.float64())
        for metric in dict.fromkeys(metric for own in by_name for metric in own)
        for suffix, field in (("", "value"), ("_realised", "realised"))
    }
