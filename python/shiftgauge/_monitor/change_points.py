"""The rows at which a series changes its distribution."""

from __future__ import annotations

import bisect
import functools
import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from shiftgauge import _data, _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Result
from shiftgauge._base.types import Data, Doubles, Floats, Indices, Seed
from shiftgauge._monitor import series
from shiftgauge._monitor.splits import Searcher, Split
from shiftgauge._tables.table import is_table, require_width

_USUAL_MIN_SIZE = 5
_RESAMPLES = 199
_LEAST_ALPHA = 1e-4
_MOST_SCORE = 3.0


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class ChangePoints(Result):
    """Holds the result of `change_points`."""

    positions: Indices
    """The first row after each change, rising. ``np.split(x, positions)`` gives the parts."""
    pvalues: Doubles
    """For each change, the test of the stretch between its neighbours. None is above `alpha`.

    Each is divided by that stretch's share of the rows, which pays for testing many. Those below
    0.005 are extrapolated from the resamples, and are only a guide to which changes are clearest.
    """


def change_points(
    x: Data,
    *,
    alpha: float = 0.05,
    min_size: int | None = None,
    run_length: int | None = None,
    rng: Seed = 0,
) -> ChangePoints:
    """Find the rows at which the distribution of a series changes, in any way.

    It needs neither a penalty nor the number of changes. The series is cut into at most 1,024 short
    bins, and one pass sums a kernel between them. Permuting the bins tests for a change, and each
    change that is found is placed to the row. The time is nearly linear in the rows.

    Parameters
    ----------
    x : array_like or table
        Rows in time order. Columns count alike whatever their units. A table is read as in
        `compare`, so times and identifiers are left out.
    alpha : float
        The chance of reporting any change in a series that has none. It is at least 0.0001.
    min_size : int, optional
        The fewest rows between two changes, or between one and an end. It is 5 by default, or
        `run_length` if that is more.
    run_length : int, optional
        For dependent rows, a number of rows that is much longer than their memory. The level is
        then approximate.
    rng : seed or Generator

    Examples
    --------
    >>> sg.change_points([0, 1] * 50 + [5, 6] * 30).positions.tolist()
    [100]
    """
    alpha = checks.probability("alpha", alpha)
    if alpha < _LEAST_ALPHA:
        raise ValueError(f"alpha must be at least {_LEAST_ALPHA}, not {alpha}")
    run = 1 if run_length is None else checks.whole("run_length", run_length, 1)
    least = max(_USUAL_MIN_SIZE, run) if min_size is None else checks.whole("min_size", min_size, 1)
    generator = _engine.generator(rng)
    rows = _comparable(x)
    if len(rows) < 2 * max(least, run):
        option = f"min_size={least}" if least > run else f"run_length={run}"
        raise ValueError(
            f"x has {len(rows):,} rows, and a change needs {2 * max(least, run):,} at {option}"
        )

    searcher = Searcher(_data.as_sample("x", rows), least, run, generator)
    search = _Search(searcher, len(rows), alpha)
    edges = search.pruned(search.candidates())
    pvalues = [search.pvalue(start, stop) for start, stop in zip(edges, edges[2:], strict=False)]
    if run_length is None:
        _warn_if_dependent(rows, edges)
    return ChangePoints(positions=np.array(edges[1:-1], np.int64), pvalues=np.array(pvalues))


def _comparable(x: Data) -> Floats:
    """Return the rows as numbers, in which every column counts about equally."""
    if is_table(x):
        from shiftgauge._monitor import tables

        return tables.encoded_series(x)
    sample = _data.as_sample("x", x)
    require_width("x", sample.width)
    rows = sample.on_host()
    # Normal scores of the ranks ignore units and outliers, and let no change dwarf the others.
    scores = np.empty(rows.shape, np.float32)
    for column, own in zip(rows.T, scores.T, strict=True):
        _, levels, counts = np.unique(column, return_inverse=True, return_counts=True)
        shares = (np.cumsum(counts) - counts / 2 + 0.5) / (len(rows) + 1)
        own[:] = ndtri(shares).clip(-_MOST_SCORE, _MOST_SCORE)[levels]
    return scores


class _Search:
    """Decides where a series changes. Its `edges` are 0, the changes, and the number of rows."""

    def __init__(self, searcher: Searcher, size: int, alpha: float) -> None:
        self._searcher, self._size, self._alpha = searcher, size, alpha
        self._test = functools.cache(self._tested)
        self._best_position = functools.cache(searcher.best_position)

    def _tested(self, start: int, stop: int) -> Split:
        # The test of the whole series sets the level, so it must reach alpha by counting.
        exact = math.ceil(2 / self._alpha) if stop - start == self._size else 0
        return self._searcher.test(start, stop, max(_RESAMPLES, exact - 1))

    def pvalue(self, start: int, stop: int) -> float:
        """Return the p-value for a change in a stretch, allowing for the rest of the series."""
        return min(self._test(start, stop).tail * self._size / (stop - start), 1.0)

    def candidates(self) -> list[int]:
        """Return the edges that come of splitting every stretch which holds a change."""
        edges, waiting = [0, self._size], [(0, self._size)]
        while waiting:
            start, stop = waiting.pop()
            if self.pvalue(start, stop) <= self._alpha:
                position = self._searcher.refined(start, stop, self._test(start, stop).position)
                bisect.insort(edges, position)
                waiting += [(start, position), (position, stop)]
        return edges

    def pruned(self, edges: list[int]) -> list[int]:
        """Place each change between its neighbours, and drop those that they explain."""
        edges, unsettled = list(edges), range(1, len(edges) - 1)
        while len(edges) > 2:
            for i in unsettled:
                edges[i] = self._best_position(edges[i - 1], edges[i + 1])
            pvalues = [self.pvalue(a, b) for a, b in zip(edges, edges[2:], strict=False)]
            if max(pvalues) <= self._alpha:
                break
            weakest = 1 + int(np.argmax(pvalues))
            del edges[weakest]
            unsettled = range(max(weakest - 1, 1), min(weakest + 1, len(edges) - 1))
        return edges


def _warn_if_dependent(rows: Floats, edges: list[int]) -> None:
    """Warn if neighbouring rows are alike even between the changes."""
    head = rows[: series.CHECKED_ROWS]
    parts = [head[start:stop] for start, stop in pairwise(edges) if start < len(head)]
    residuals = np.concatenate([part - part.mean(axis=0, dtype=np.float64) for part in parts])
    if correlation := series.autocorrelation(residuals):
        checks.warn(
            f"the rows of x look autocorrelated ({correlation:.2f} from one to the next), so some "
            "changes may be false; pass a run_length that is much longer than their memory"
        )
