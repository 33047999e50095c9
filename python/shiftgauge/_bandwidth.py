"""The median heuristic."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from shiftgauge import _arguments, _engine
from shiftgauge._engine import Sample
from shiftgauge._types import Data, Indices

METRICS = ("euclidean", "manhattan")
_SUBSAMPLE = 1024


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
    return pooled_median(one_or_two(x, y), _arguments.choice("metric", metric, METRICS))


def one_or_two(x: Data, y: Data | None) -> list[Sample]:
    return _engine.as_samples({"x": x} if y is None else {"x": x, "y": y})


def pooled_median(samples: Sequence[Sample], metric: str) -> float:
    size = sum(sample.size for sample in samples)
    if size <= _SUBSAMPLE:
        return _median_among(samples, np.arange(size), metric) or 1.0
    projection = _engine.project(samples)
    ranked = np.argsort(projection)
    median = _median_among(samples, _evenly_spaced(ranked), metric)
    if not median:  # nearly all rows are equal, and the subsample missed the others
        distinct = np.unique(projection[ranked], return_index=True)[1]
        median = _median_among(samples, _evenly_spaced(ranked[distinct]), metric)
    return median or 1.0


def _evenly_spaced(rows: Indices) -> Indices:
    count = min(len(rows), _SUBSAMPLE)
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]


def _median_among(samples: Sequence[Sample], rows: Indices, metric: str) -> float:
    """0 if the rows are all equal."""
    lower, upper = _engine.middle_measures(_engine.gather(samples, rows), metric)
    if metric == "euclidean":  # whose measure is half the squared distance
        lower, upper = math.sqrt(2 * lower), math.sqrt(2 * upper)
    return (lower + upper) / 2
