"""The median heuristic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.types import Data, Indices
from shiftgauge._engine.backends.profiles import Metric
from shiftgauge._engine.data.inputs import as_samples, project
from shiftgauge._engine.data.sample import Sample

METRICS: tuple[Metric, ...] = ("euclidean", "manhattan")
SUBSAMPLE = 1024


def median_distance(x: Data, y: Data | None = None, *, metric: str = "euclidean") -> float:
    """The median of the positive distances between the pooled rows: the default sigma.

    It is exact up to 1,024 rows. Above that it is taken on 1,024 rows at evenly spaced ranks of one
    fixed projection, so it depends neither on the order of the rows nor on which sample a row is
    in. Constant data gives 1.

    Parameters
    ----------
    x, y : array_like
        Rows of observations; `y` is optional.
    metric : {"euclidean", "manhattan"}

    Examples
    --------
    >>> sg.median_distance([0, 1], [3])
    2.0
    """
    return pooled_median(one_or_two(x, y), checks.choice("metric", metric, METRICS))


def one_or_two(x: Data, y: Data | None) -> list[Sample]:
    return as_samples({"x": x} if y is None else {"x": x, "y": y})


def pooled_median(samples: Sequence[Sample], metric: Metric, rows: Indices | None = None) -> float:
    return pooled_quantiles(samples, metric, [0.5], rows)[0]


def pooled_quantiles(
    samples: Sequence[Sample], metric: Metric, shares: list[float], rows: Indices | None = None
) -> list[float]:
    """Return quantiles of the positive distances between the stacked rows, or between some of them.

    They are 1 if all the rows are equal.
    """
    size = sum([sample.size for sample in samples]) if rows is None else len(rows)
    if size <= SUBSAMPLE:
        measures = _engine.measure_quantiles(samples, rows, metric, shares)
    else:
        projection = project(samples)
        ranked = np.argsort(projection) if rows is None else rows[np.argsort(projection[rows])]
        measures = _engine.measure_quantiles(samples, evenly_spaced(ranked), metric, shares)
        if not np.any(measures):  # Nearly all rows are equal, and the subsample missed the others.
            distinct = ranked[np.unique(projection[ranked], return_index=True)[1]]
            measures = _engine.measure_quantiles(samples, evenly_spaced(distinct), metric, shares)
    if metric == "euclidean":  # Its measure is half the squared distance.
        measures = [(math.sqrt(2 * lower), math.sqrt(2 * upper)) for lower, upper in measures]
    return [(lower + upper) / 2 or 1.0 for lower, upper in measures]


def evenly_spaced(rows: Any) -> Any:
    """Return a subsample of an array or tensor."""
    count = min(len(rows), SUBSAMPLE)
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]
