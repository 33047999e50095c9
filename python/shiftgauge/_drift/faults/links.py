"""How closely each column goes with some other. A column that was joined wrongly goes with none."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shiftgauge._base.types import Doubles, Indices
from shiftgauge._drift.faults.survey import Link
from shiftgauge._drift.signals import of_rows
from shiftgauge._tables.pairing import Pair

_MOST_ROWS = 2048
_WEAKEST = 0.3  # A weaker link than this cannot be grossly broken.
_MOSTLY_ONE_VALUE = 0.8  # Such a column shows no link, whether it has one or not.


def of_columns(pairs: Sequence[Pair]) -> list[Link]:
    """Return a link for each numeric column that has one in the source, and varies in the batch."""
    terms = [term for term in of_rows.terms_of(pairs) if term.code is None]
    if len(terms) < 2:
        return []
    m, n = map(int, pairs[0].counts.sum(axis=1))
    columns = [pairs[term.place] for term in terms]
    rows = _spaced(m), m + _spaced(n)
    before, after = (
        _correlations(np.array([term.values(pairs[term.place], own) for term in terms]))
        for own in rows
    )
    varies = [pair.counts[1].max() <= _MOSTLY_ONE_VALUE * n for pair in columns]
    links = []
    for i, partner in enumerate(abs(before).argmax(axis=1)):
        if abs(before[i, partner]) >= _WEAKEST and varies[i] and varies[partner]:
            links.append(
                Link(
                    column=columns[i].name,
                    partner=columns[partner].name,
                    before=float(before[i, partner]),
                    after=float(after[i, partner]),
                    strongest=float(abs(after[i]).max()),
                    size=len(rows[1]),
                    source_size=len(rows[0]),
                )
            )
    return links


def _spaced(size: int) -> Indices:
    count = min(size, _MOST_ROWS)
    return np.arange(count) * size // count


def _correlations(values: Doubles) -> Doubles:
    """Return the correlations of [column, row], with 0 for a column and itself or a constant."""
    whole = np.rint(1024 * values)  # Whole numbers have exact sums, in whatever order.
    sums = whole.sum(axis=1)
    covariances = whole.shape[1] * (whole @ whole.T) - np.outer(sums, sums)
    spreads = np.sqrt(np.maximum(covariances.diagonal(), 1))
    np.fill_diagonal(covariances, 0)
    return np.clip(covariances / np.outer(spreads, spreads), -1, 1)
