"""The rows at which a series changes its distribution."""

from __future__ import annotations

import bisect
import copy
import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Result
from shiftgauge._base.types import Data, Doubles, Floats, Indices, Seed
from shiftgauge._stats import serial
from shiftgauge._stats.serial import memory
from shiftgauge._stream.bursts import Scan, remote_edges
from shiftgauge._stream.splits import Searcher, Split
from shiftgauge._tables.door import is_table
from shiftgauge._tables.table import require_width

_USUAL_MIN_SIZE = 5
_RESAMPLES = 199
_LEAST_ALPHA = 1e-4
_MOST_SCORE = 3.0
_FEWEST_RUNS = 8  # No order of fewer is as rare as 0.05.
_MOST_SEARCHES = 5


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
    run_length: int | None = None
    """How many neighbouring rows were kept together, or None if rows were taken as independent."""


def change_points(
    x: Data,
    *,
    alpha: float = 0.05,
    min_size: int | None = None,
    run_length: serial.RunLength = "auto",
    rng: Seed = 0,
) -> ChangePoints:
    """Find the rows at which the distribution of a series changes, in any way.

    It needs neither a penalty nor the number of changes. The series is cut into at most 1,024 short
    bins, and one pass sums a kernel between them. Permuting the bins tests for a change, and each
    change that is found is placed to the row. A scan of the rows then finds the stretches that are
    too short for the bins. The time is nearly linear in the rows.

    Parameters
    ----------
    x : array_like or table
        Rows in time order. Columns count alike whatever their units. A table is read as in
        `compare`, so times and identifiers are left out.
    alpha : float
        The chance of reporting any change in a series that has none. It is at least 0.0001.
    min_size : int, optional
        The fewest rows between two changes, or between one and an end. It is 5 by default, or
        the run length if that is more.
    run_length : "auto", int or None
        How many neighbouring rows to keep together, if rows depend on those before them. By default
        it follows from the memory that the rows have between the changes. None and 1 mean that they
        are independent. With runs, the level is approximate.
    rng : seed or Generator

    Examples
    --------
    >>> sg.change_points([0, 1] * 50 + [5, 6] * 30).positions.tolist()
    [100]
    """
    alpha = checks.probability("alpha", alpha)
    if alpha < _LEAST_ALPHA:
        raise ValueError(f"alpha must be at least {_LEAST_ALPHA}, not {alpha}")
    run_length = serial.checked(run_length)
    if min_size is not None:
        min_size = checks.whole("min_size", min_size, 1)
    generator = _engine.generator(rng)
    rows, values = _comparable(x)
    least, run = min_size or _USUAL_MIN_SIZE, run_length if isinstance(run_length, int) else 1
    if len(rows) < 2 * max(least, run):
        option = f"min_size={least}" if least > run else f"run_length={run}"
        raise ValueError(
            f"x has {len(rows):,} rows, and a change needs {2 * max(least, run):,} at {option}"
        )

    remote = functools.cache(lambda: remote_edges(values, least))

    def search(run: int | None, rng: np.random.Generator = generator) -> ChangePoints:
        shortest = min_size or max(_USUAL_MIN_SIZE, run or 1)
        own = _Search(rows, shortest, run or 1, alpha, rng)
        edges, pvalues = own.with_bursts(own.pruned(own.candidates()))
        found = dict(zip(edges[1:-1], pvalues, strict=True))
        if run and (sure := remote()):
            found = {
                k: p for k, p in found.items() if min(abs(k - own) for own in sure) >= shortest
            }
            found = dict(sorted((found | sure).items()))
        return ChangePoints(
            positions=np.array(list(found), np.int64),
            pvalues=np.array(list(found.values())),
            run_length=run,
        )

    if run_length != "auto":
        return search(run_length)
    in_order = serial.of_array(rows)
    if memory.span_between(in_order, [0, len(rows)]) is None:
        return search(None)
    # Each search starts from the same state, so it gives what its run length alone would give.
    return _settled(in_order, functools.cache(lambda run: search(run, copy.deepcopy(generator))))


def _settled(rows: serial.Series, search: Callable[[int | None], ChangePoints]) -> ChangePoints:
    """Return the search whose runs suit the memory that is left between its own changes.

    Changes look like memory, and memory like changes. So this starts with runs that may be too
    short, and alternates. False changes hide only part of the memory, so the runs then grow.
    """
    run = serial.run_for(memory.local_span(rows), rows.size, _FEWEST_RUNS)
    tried = set()
    while True:
        found = search(run)
        tried.add(run)
        span = memory.span_between(rows, [0, *found.positions.tolist(), rows.size])
        wanted = serial.run_for(span, rows.size, _FEWEST_RUNS)
        if wanted in tried or len(tried) == _MOST_SEARCHES:
            return search(max(run or 0, wanted or 0) or None)
        if run and wanted and wanted <= run <= 2 * wanted:
            return found
        run = wanted


def _comparable(x: Data) -> tuple[Floats, Iterable[Floats]]:
    """Return the rows encoded so that all columns count alike, and the numeric columns as given."""
    if is_table(x):
        from shiftgauge._stream import tables  # These import Arrow.
        from shiftgauge._tables import encoding

        pairs = tables.usable(tables.schema_of("x", x))
        numeric = (pair for pair in pairs if pair.kind == "numeric")
        values = (np.append(np.nan, own.levels.astype(np.float64))[own.codes] for own in numeric)
        return encoding.encoded(pairs, frozen=True), values
    sample = _engine.as_sample("x", x)
    require_width("x", sample.width)
    rows = sample.on_host()
    # Normal scores of the ranks ignore units and outliers, and let no change dwarf the others.
    scores = np.empty(rows.shape, np.float32)
    for column, own in zip(rows.T, scores.T, strict=True):
        _, levels, counts = np.unique(column, return_inverse=True, return_counts=True)
        shares = (np.cumsum(counts) - counts / 2 + 0.5) / (len(rows) + 1)
        own[:] = ndtri(shares).clip(-_MOST_SCORE, _MOST_SCORE)[levels]
    return scores, rows.T


class _Search:
    """Decides where a series changes. Its `edges` are 0, the changes, and the number of rows."""

    def __init__(
        self, rows: Floats, min_size: int, run_length: int, alpha: float, rng: np.random.Generator
    ) -> None:
        self._rows, self._size, self._alpha = rows, len(rows), alpha
        self._min_size, self._run_length = min_size, run_length
        self._searcher = Searcher(_engine.as_sample("x", rows), min_size, run_length, rng)
        self._test = functools.cache(self._tested)
        self._best_position = functools.cache(self._searcher.best_position)

    def _scan(self, start: int, stop: int) -> Scan:
        return Scan(self._rows[start:stop], self._size, self._min_size, self._run_length)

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

    def with_bursts(self, edges: list[int]) -> tuple[list[int], list[float]]:
        """Return these edges with those of the bursts between them, and their p-values."""
        known, edges, waiting = set(edges), list(edges), list(pairwise(edges))
        while waiting:
            start, stop = waiting.pop()
            scan = self._scan(start, stop)
            burst = scan.clearest()
            if burst.pvalue <= self._alpha and (own := [start + i for i in scan.edges(burst)]):
                edges += own
                waiting += pairwise([start, *own, stop])
        edges.sort()

        @functools.cache
        def judged(start: int, edge: int, stop: int) -> float:
            if known >= {start, edge, stop} and self.pvalue(start, stop) <= self._alpha:
                return self.pvalue(start, stop)
            by_scan = self._scan(start, stop).pvalue(edge - start)
            return by_scan if by_scan <= self._alpha else self.pvalue(start, stop)

        while True:
            pvalues = list(map(judged, edges, edges[1:], edges[2:]))
            if max(pvalues, default=0) <= self._alpha:
                return edges, pvalues
            del edges[1 + int(np.argmax(pvalues))]
