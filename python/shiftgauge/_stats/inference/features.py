"""A test for each column, with one family-wise error rate."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shiftgauge import _core, _engine
from shiftgauge._base import checks, progress
from shiftgauge._base.result import Result, printable, table
from shiftgauge._base.types import Data, Doubles, Indices, Seed
from shiftgauge._stats import serial
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.serial import RunLength
from shiftgauge._stats.units import Units
from shiftgauge._tables import numbers, pooled
from shiftgauge._tables.column import Column
from shiftgauge._tables.door import is_path
from shiftgauge._tables.table import held_table

_CELLS_AT_ONCE = 2**21
_CELLS_HELD = 2**21  # Larger tables are read twice, a column at a time, to measure their memory.


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class FeatureTests(Result):
    """What `feature_tests` returns, in the order of x's columns. It prints as a ranked table."""

    names: tuple[Hashable, ...]
    """The columns' names, or their positions if they have none."""
    kinds: tuple[str, ...]
    """``"numeric"`` or ``"categorical"``."""
    statistics: Doubles
    """Kolmogorov and Smirnov's largest gap for numbers, and Pearson's chi-square for categories."""
    gaps: Doubles
    """From 0 to 1: the largest gap in the share below a value, or in a set of categories."""
    pvalues: Doubles
    """They are adjusted: any unshifted column falls to alpha or below with chance at most alpha."""
    ranking: Indices
    """The columns' positions, by p-value and then by falling gap."""
    left_out: dict[Hashable, str] = field(default_factory=dict)
    """The reason for each column that has no place above, such as one of timestamps."""
    run_length: int | None = None
    """How many consecutive rows stayed together, or None if rows or groups were resampled."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"left_out": {}} | state)  # The pickles of version 0.1.0 lack it.

    def __str__(self) -> str:
        rows = (
            [self.names[i], self.kinds[i], f"{self.gaps[i]:.3f}", f"{self.pvalues[i]:.3g}"]
            for i in self.ranking
        )
        text = table(["column", "kind", "gap", "p, adjusted"], rows)
        reasons = [printable(f"{name} ({why})") for name, why in self.left_out.items()]
        return f"{text}\n\nLeft out: {', '.join(reasons)}." if reasons else text


def feature_tests(
    x: Data,
    y: Data,
    *,
    x_groups: Data | None = None,
    y_groups: Data | None = None,
    run_length: RunLength = "auto",
    categorical: Iterable[Hashable] | None = None,
    n_resamples: int = 999,
    rng: Seed = None,
) -> FeatureTests:
    """Find the columns whose distribution differs between two samples.

    All columns share the same permutations, so the adjustment is exact, and does not overpay for
    columns that are correlated. A shift that only changes how columns go together is not seen
    here; `mmd_test` sees it.

    Parameters
    ----------
    x, y : table
        Whatever `compare` takes, a path included, with the same columns in both. Identifiers are
        tested too, and labels must be written the same to be the same. A missing cell is a value
        of its own, below all numbers. Text whose values recur is categories, even if it is digits.
    x_groups, y_groups, run_length, n_resamples, rng
        As in `mmd_test`.
    categorical : list, optional
        Further columns whose numbers stand for categories: names, or positions for arrays.

    Examples
    --------
    >>> x, y = [[i, i] for i in range(30)], [[i, i + 20] for i in range(30)]
    >>> sg.feature_tests(x, y, rng=0).pvalues
    array([1.   , 0.001])
    """
    n_resamples = checks.whole("n_resamples", n_resamples, 1)
    if is_path(x) or is_path(y):
        from shiftgauge._tables.read.files import read_table

        x, y = (read_table(data) if is_path(data) else data for data in (x, y))
    source, target = held_table("x", x, most_columns=None), held_table("y", y, most_columns=None)
    m, n = source.size, target.size
    if isinstance(categorical, Iterator):
        categorical = list(categorical)
    columns: Iterable[Column] = pooled.columns(source, target, categorical)
    if serial.checked(run_length) != "auto" or x_groups is not None or y_groups is not None:
        seen: Iterable[Column] = ()
    elif source.width * (m + n) <= _CELLS_HELD:
        seen = columns = list(columns)
    else:
        seen = pooled.columns(source, target, categorical)
    sides = serial.of_columns(seen, source.width, m, n)
    units = serial.units_between(*sides, x_groups, y_groups, run_length)
    units.require(2, "the test")
    with progress.passes(source.width * (source.size + target.size), unit="value"):
        return test_columns(columns, units, n_resamples, _engine.generator(rng, for_pass=False))


def test_columns(
    columns: Iterable[Column], units: Units, n_resamples: int, rng: np.random.Generator
) -> FeatureTests:
    """Test columns that each hold x's rows and then y's, with no missing row or unused level.

    Those that are marked as unfit are only named.
    """
    labels, marked, stretch, _ = permutation.draw(units, n_resamples, rng)
    bins = units.row_labels(labels)
    # These are the sizes of the two samples in each resample.
    m = marked @ np.bincount(bins, minlength=marked.shape[1])
    n = len(bins) - m
    # A set of rows weighs m n times the gap between its shares of the two samples.
    weights = np.where(marked, n[:, None], -m[:, None]).astype(np.float64)
    by_bin, scale = np.ascontiguousarray(weights.T), m * n.astype(np.float64)

    names, kinds, observed, gaps, resampled = [], [], [], [], []
    left_out: dict[Hashable, str] = {}
    for column in columns:
        if column.unfit:
            left_out[column.name] = column.unfit
            continue
        if column.kind == "numeric":
            row = _largest_gaps(column.values(), bins, by_bin) / scale
            observed.append(row[0])
            gaps.append(row[0])
        else:
            row = _squared_gaps(column.codes, bins, weights)
            observed.append(row[0] / scale[0])
            gaps.append(abs(np.bincount(column.codes, weights[0, bins])).sum() / (2 * scale[0]))
            row = np.sqrt(row) / scale  # On this scale it behaves like the largest gap.
        names.append(column.name)
        kinds.append(column.kind)
        resampled.append(row * np.sqrt(stretch))
    if not names:
        reasons = ", ".join(f"{name!r:.40} ({why})" for name, why in list(left_out.items())[:6])
        raise ValueError(f"x and y have no column to test: {reasons}")
    statistics = np.array(resampled)
    scores = permutation.standardised(statistics, permutation.TIE * statistics.max(axis=1))
    pvalues = permutation.step_down(scores)
    return FeatureTests(
        names=tuple(names),
        kinds=tuple(kinds),
        statistics=np.array(observed),
        gaps=np.array(gaps),
        pvalues=pvalues,
        ranking=np.lexsort([np.negative(gaps), pvalues]),
        left_out=left_out,
        run_length=units.run_length,
    )


def _largest_gaps(values: Doubles, bins: Indices, by_bin: Doubles) -> Doubles:
    """Return each resample's largest absolute weight of the rows up to some value."""
    order = np.argsort(values)
    rising = values[order]
    # A step holds a row's bin, and in its lowest bit whether the next row has a larger value.
    steps = (2 * bins[order]).astype(np.uint32)
    steps[:-1] += ~numbers.are_twins(rising[:-1], rising[1:])
    return progress.run(_core.resampled_gaps, len(steps), steps, by_bin)


def _squared_gaps(codes: Indices, bins: Indices, weights: Doubles) -> Doubles:
    """Return each resample's sum, over the categories, of squared weight divided by size."""
    n_bins = weights.shape[1]
    # The table of categories by bins may be large, so it is built a few categories at a time.
    cells, counts = np.unique(codes * n_bins + bins, return_counts=True)
    step = max(1, _CELLS_AT_ONCE // max(weights.shape))
    total = np.zeros(len(weights))
    for first in range(0, cells[-1] // n_bins + 1, step):
        inside = slice(*np.searchsorted(cells, [first * n_bins, (first + step) * n_bins]))
        rows, columns = np.divmod(cells[inside] - first * n_bins, n_bins)
        contingency = np.zeros((rows[-1] + 1, n_bins))
        contingency[rows, columns] = counts[inside]
        gaps = _engine.inner_products(weights, contingency)
        total += np.einsum("bl,bl,l->b", gaps, gaps, 1 / contingency.sum(axis=1))
    return total
