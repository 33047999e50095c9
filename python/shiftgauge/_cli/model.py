"""What the flags say of a model's logged predictions."""

from __future__ import annotations

import argparse
from typing import Any

from shiftgauge._drift import model
from shiftgauge._learn.performance.logs import Task
from shiftgauge._tables.names import matches
from shiftgauge._tables.table import Table


def is_named(given: argparse.Namespace) -> bool:
    """Return whether any flag of `compare` needs a model."""
    flags = given.prediction, given.label, given.metric, given.threshold, given.max_drop
    named = any(flag is not None for flag in flags)
    if named and given.split_by is not None:
        raise ValueError("a model's metric needs a reference and a batch, and not --split-by")
    return named


def task(given: argparse.Namespace, table: Table) -> Task | None:
    """Return the model that the flags name in this table, if any."""
    threshold = 0.5 if given.threshold is None else given.threshold
    found = model.asked(_prediction(given.prediction, table), given.label, given.metric, threshold)
    require_for_limit(given, found)
    return found


def require_for_limit(given: argparse.Namespace, found: Task | None) -> None:
    """Refuse a --max-drop that could never fail."""
    limit = getattr(given, "max_drop", None)
    if limit is None:
        return
    if found is None:
        raise ValueError("--max-drop needs a reference that is made with --prediction and --label")
    if limit >= 1 and not found.is_regression:
        raise ValueError(f"{found.metric} runs from 0 to 1, so five points are --max-drop 0.05")


def _prediction(words: list[str] | None, table: Table) -> Any:
    """Return the one column that --prediction names, or the column of each class."""
    if words is None:
        return None
    if len(words) == 1 and ("=" not in words[0] or matches(words, table.names)):
        return words[0]
    by_class = dict(word.partition("=")[::2] for word in words)
    if len(by_class) < len(words) or not all(by_class.values()):
        raise ValueError("--prediction takes one column, or CLASS=COLUMN once for each class")
    return by_class
