"""Where a shift lies: in which columns, and in which rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shiftgauge._base.types import Indices
from shiftgauge._drift import bars, describe
from shiftgauge._drift.signals import gaps
from shiftgauge._drift.signals.joint import Joint
from shiftgauge._report.records import Feature, Row
from shiftgauge._stats.embeddings.functions import witness
from shiftgauge._tables.pairing import Pair
from shiftgauge._tables.selection import Selection

_WITNESS_POINTS = 1000  # The witness function is built from this many rows of each sample.
_WITNESS_CANDIDATES = 50_000  # It is evaluated at up to this many, with those points first.
_TELLING_ROWS = 5
_MOST_CELLS = 50


def feature(pair: Pair, pvalue: float) -> Feature:
    """Return a tested column as the report shows it."""
    gap = gaps.of_pair(pair)
    before, after = describe.shares_at(pair, 0)
    chart = bars.of_pair(pair)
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
