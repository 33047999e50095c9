"""From two tables of logged rows to an estimate."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from shiftgauge._base import checks
from shiftgauge._base.types import Data, Seed
from shiftgauge._learn.performance import logs
from shiftgauge._learn.performance.logs import Task
from shiftgauge._learn.performance.reference import LoggedReference, seed_of
from shiftgauge._learn.performance.result import PerformanceEstimate
from shiftgauge._tables import selection
from shiftgauge._tables.names import each_match
from shiftgauge._tables.read.inputs import as_table
from shiftgauge._tables.table import Table


def estimate_performance(
    reference: Data,
    batch: Data,
    *,
    prediction: Hashable | Mapping[Any, Hashable],
    label: Hashable,
    metric: str = "accuracy",
    features: Hashable | Iterable[Hashable] | None = None,
    threshold: float = 0.5,
    confidence: float = 0.95,
    rng: Seed = 0,
) -> PerformanceEstimate:
    """Estimate a model's metric on a batch from its logged predictions, with few labels or none.

    Without labels, it assumes that the label depends on the inputs as it did in the reference, and
    that the batch stays where the reference has rows. It says so when the data speaks against that,
    but a change in the outcome alone cannot be seen without labels. With labels for 20 or more
    random rows, it needs neither assumption.

    Parameters
    ----------
    reference, batch : table
        Logged rows, as `compare` takes them. The model must not have been trained on the reference.
        Keep its rows in the order of time, so that drift within it widens the interval.
    prediction : column name, or dict
        The column of the positive class's probabilities, or of a regressor's outputs. A dict maps
        each class to the column of its probabilities; of two classes, name the positive one alone.
    label : column name
        The true classes or numbers. The batch may lack the column, or leave any of its cells empty.
    metric : {"accuracy", "roc_auc", "f1", "precision", "recall", "mae", "rmse"}
        More than two classes are each taken against the rest, and averaged with equal weights.
    features : list of column names, optional
        The model's inputs, and whatever else may bear on its errors. By default, every other column
        that `compare` would use.
    threshold : float
        Of two classes, the positive one is predicted from this probability up.
    confidence : float
        The interval's level.
    rng : seed or Generator
        It draws the folds of the cross-fitting.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> def logged(spread):
    ...     x = rng.normal(0, spread, 2000)
    ...     score = 1 / (1 + np.exp(-2 * x))
    ...     return {"x": x, "score": score, "churned": rng.random(2000) < score}
    >>> reference, batch = logged(1), logged(0.5)
    >>> del batch["churned"]
    >>> p = sg.estimate_performance(reference, batch, prediction="score", label="churned")
    >>> p.trusted, p.high < p.reference_value - 0.05
    (True, True)
    """
    asked = logs.task(prediction, label, metric, threshold)
    confidence = checks.probability("confidence", confidence)
    seed = seed_of(rng)
    ours, theirs = as_table("reference", reference), as_table("batch", batch)
    return logged_reference(asked, ours, features, seed).estimate(theirs, confidence, seed)


def logged_reference(asked: Task, table: Table, features: Any, seed: int) -> LoggedReference:
    """Return the reference with its log and these features read."""
    task, log = logs.read_reference(asked, table)
    options = selection.options(features, [*task.predictions, task.label], None, None, None)
    if task.label in each_match(options.columns or (), table.names).values():
        raise ValueError(f"features must not include the label, {task.label!r}")
    for name in options.columns or ():
        selection.position("features", name, table)
    return LoggedReference(task, log, selection.select(table, options), seed)
