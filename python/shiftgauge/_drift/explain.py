"""Where a shift lies: in which columns, and in which rows."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge._base.types import Doubles, Indices
from shiftgauge._drift import describe
from shiftgauge._drift.describe import apart, shares_of
from shiftgauge._drift.signals import gaps
from shiftgauge._drift.signals.joint import Joint
from shiftgauge._drift.signals.places import Places
from shiftgauge._report.records import Bar, Feature, Row
from shiftgauge._stats.embeddings.functions import witness
from shiftgauge._tables.pairing import Pair, Paired
from shiftgauge._tables.selection import Selection

_WITNESS_POINTS = 1000  # The witness function is built from this many rows of each sample.
_WITNESS_CANDIDATES = 50_000  # It is evaluated at up to this many, with those points first.
_TELLING_ROWS = 5
_MOST_CELLS = 50

_NUMBER_BARS = 20
_CATEGORY_BARS = 8
_FAR = 4  # A number is far at this many times the width of the middle 70% of its sample.


def feature(pair: Pair, pvalue: float) -> Feature:
    """Return a tested column as the report shows it."""
    gap = gaps.of_pair(pair)
    before, after = describe.shares_at(pair, 0)
    chart = _chart(pair)
    return Feature(
        name=pair.name,
        kind=pair.kind,
        pvalue=pvalue,
        gap=gap.observed,
        net_gap=gap.net,
        change=describe.change(pair, gap.observed),
        missing=(float(before), float(after)),
        _bars=chart.bars,
        _edges=chart.edges,
    )


def with_regions(
    shown: Feature, places: Places | None, found: Paired, rng: np.random.Generator
) -> Feature:
    """Return a column with its regions and their picture, if it has any."""
    regions = places.regions(found.source, found.target, shown.pvalue) if places else ()
    if not places or not regions:
        return shown
    return dataclasses.replace(shown, regions=regions, _dots=places.dots(rng))


def telling_rows(
    pairs: Sequence[Pair],
    source: Selection,
    target: Selection,
    joint: Joint,
    rng: np.random.Generator,
) -> tuple[tuple[Row, ...], tuple[Row, ...]]:
    """Return the source's rows, and the target's, where the witness favours their sample most."""
    y_candidates = rng.permutation(len(joint.rows) - joint.n_source)[:_WITNESS_CANDIDATES]
    y_candidates += joint.n_source
    # A small target can only be shown to lack what is common, which few source rows will hold.
    x_candidates = rng.permutation(joint.n_source)[: max(len(y_candidates), _WITNESS_POINTS)]
    x, y = (joint.encoded[rows[:_WITNESS_POINTS]] for rows in (x_candidates, y_candidates))
    function = witness(x, y, kernel=joint.test.best_kernel)
    has_embedding = any(pair.kind == "embedding" for pair in pairs)
    shown = [pair for pair in pairs if pair.kind != "embedding"][:_MOST_CELLS]

    def most_favoured(
        side: Selection, candidates: Indices, *, sign: int, first_row: int
    ) -> tuple[Row, ...]:
        """Return one sample's rows. It has this sign in the witness, and this start in a pair."""
        values = function(joint.encoded[candidates]).astype(np.float64)
        # A row among the function's points would be favoured for its likeness to itself.
        values[:_WITNESS_POINTS] -= sign / min(len(candidates), _WITNESS_POINTS)
        best = np.lexsort([candidates, -sign * values])[:_TELLING_ROWS]
        rows = []
        for row, value in zip(joint.rows[candidates[best]], values[best], strict=True):
            texts = side.texts_beside(row - first_row) if has_embedding else {}
            cells = {**texts, **{pair.name: pair.cell(row) for pair in shown}}
            position = int(side.rows[row - first_row])
            rows.append(Row(position=position, witness=float(value), cells=cells))
        return tuple(rows)

    return (
        most_favoured(source, x_candidates, sign=1, first_row=0),
        most_favoured(target, y_candidates, sign=-1, first_row=source.size),
    )


class Chart(NamedTuple):
    """Holds a column's bars."""

    bars: tuple[Bar, ...] = ()
    edges: tuple[str, ...] = ()
    """If the bars are intervals, the number between each and the next."""


def _chart(pair: Pair) -> Chart:
    """Return the bars of the cells that are not missing. An embedding has none."""
    if pair.kind == "embedding":
        return Chart()
    if pair.kind == "categorical":
        return Chart(_frequencies(pair))
    if len(pair.levels) <= _NUMBER_BARS:
        return Chart(tuple(map(_bar, apart(*pair.levels), shares_of(pair)[:, 1:].T)))
    return _histogram(pair)


def _bar(label: str, shares: Doubles) -> Bar:
    return Bar(label, source=float(shares[0]), target=float(shares[1]))


def _histogram(pair: Pair) -> Chart:
    """Return bars for equal intervals, and one for each tail."""
    levels = pair.levels.astype(np.float64, copy=False)
    edges = _round_edges(*_span(levels, pair.counts[:, 1:]))
    # Each edge takes the levels' type, so that a float32 of 0.1 is not above the edge 0.1.
    narrow = edges.astype(pair.levels.dtype) if pair.levels.dtype.kind == "f" else edges
    parts = np.split(pair.counts[:, 1:], np.searchsorted(levels, narrow), axis=1)
    heights = np.array([part.sum(axis=1) for part in parts]) / pair.counts.sum(axis=1)
    texts = apart(*edges)
    between = (f"{low} to under {high}" for low, high in itertools.pairwise(texts))
    labels = [f"under {texts[0]}", *between, f"{texts[-1]} or more"]
    return Chart(tuple(map(_bar, labels, heights)), tuple(texts))


def _span(levels: Doubles, counts: Indices) -> tuple[float, float]:
    """Return the ends of the middle 98% of both samples, less any numbers far from the rest."""
    is_finite = np.isfinite(levels)
    levels, ends = levels[is_finite], []
    for rising in np.cumsum(counts[:, is_finite], axis=1):
        if rising[-1]:
            shares = np.multiply([0.01, 0.15, 0.85, 0.99], rising[-1])
            least, low, high, most = levels[np.searchsorted(rising, shares)].tolist()
            reach = _FAR * (high - low) or math.inf
            # A sentinel would squeeze all other numbers into one bar.
            near = levels[(levels >= max(least, low - reach)) & (levels <= min(most, high + reach))]
            ends += [near[0], near[-1]]
    low, high = (min(ends), max(ends)) if min(ends) < max(ends) else (levels[0], levels[-1])
    return float(low), float(high)


def _round_edges(low: float, high: float) -> Doubles:
    """Return multiples of a round step, from about `low` to about `high`."""
    # Unlike high - low, this cannot overflow.
    least_step = high / _NUMBER_BARS - low / _NUMBER_BARS
    if not least_step:
        return np.array([high])
    exponent = math.floor(math.log10(least_step))
    digit = next(digit for digit in (1, 2, 5, 10) if float(f"{digit}e{exponent}") >= least_step)
    step = float(f"{digit}e{exponent}")
    multiples = range(math.floor(low / step), math.ceil(high / step) + 1)
    return np.unique([float(f"{digit * multiple}e{exponent}") for multiple in multiples])


def _frequencies(pair: Pair) -> tuple[Bar, ...]:
    """Return bars for the categories that changed most or are common, and one for the rest."""
    shares = shares_of(pair)[:, 1:]
    interest = abs(np.sqrt(shares[0]) - np.sqrt(shares[1])) + shares.sum(axis=0) / 4
    shown, rest = np.split(np.argsort(-interest, kind="stable"), [_CATEGORY_BARS])
    shown = shown[np.argsort(-shares[0, shown], kind="stable")]
    bars = [_bar(pair.levels[place], shares[:, place]) for place in shown]
    if len(rest):
        bars.append(_bar(f"({len(rest):,} more)", shares[:, rest].sum(axis=1)))
    return tuple(bars)
