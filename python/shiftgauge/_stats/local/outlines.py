"""From the neighbourhoods that a scan found to whole regions, one for each topic.

The rows around them that share the excess are *hot*. Two hot rows are in one fragment if they are
each other's neighbours and share many more. A fragment that leans on others then joins the nearest,
until each region stands by itself.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shiftgauge._base.types import Doubles, Flags, Floats, Indices
from shiftgauge._stats.local.scan import NARROW, Scan, averaging

_HOT = 0.5  # A hot row has this share of the excess that the found centres typically have.
_SHARED = 7  # of their neighbours
_PULL = 0.15  # A fragment leans on others if they hold this share of its neighbours.
_EXAMPLES = 5
_ROUNDING = 1e-4


class Outline(NamedTuple):
    """Holds one region, in the numbers of the pooled rows."""

    side: int
    rows: Indices
    examples: Indices
    pvalue: float


def pvalues_of(observed: Doubles, null: Doubles) -> Doubles:
    """Return the share of the resamples whose highest evidence reaches each observed one."""
    return 1 - np.searchsorted(np.sort(null), observed - _ROUNDING) / len(null)


def outlines(scan: Scan, labels: Floats, null: Doubles, alpha: float) -> list[Outline]:
    """Return the regions of the observed labels, the surest and largest first."""
    found = [own for side in (0, 1) for own in _of_side(scan, labels, null, alpha, side)]
    return sorted(found, key=lambda own: (own.pvalue, -own.side, -len(own.rows)))


def _of_side(
    scan: Scan, labels: Floats, null: Doubles, alpha: float, side: int
) -> Iterator[Outline]:
    size, sign = len(labels), 2 * side - 1
    pvalues = pvalues_of(scan.evidence_at(labels, 0, side), null)
    excess = sign * scan.smoothed(labels)
    is_hot = _hot(excess, pvalues <= alpha)
    regions = _joined(scan.graph, is_hot)

    # A wide neighbourhood adds to the regions only if it is no mere halo of those.
    is_taken = is_hot & np.isin(regions, regions[pvalues <= alpha])
    centres = scan.scales[1].centres
    wide, rest = (
        pvalues_of(scan.evidence_at(own, 1, side), null) for own in (labels, labels * ~is_taken)
    )
    is_found = (wide <= alpha) & ((rest <= alpha) | is_taken[centres])
    pvalues[centres[is_found]] = np.minimum(pvalues[centres], wide)[is_found]
    if len(further := centres[is_found & (rest <= alpha)]):
        excess = averaging(scan.graph, size) @ excess
        is_hot = is_taken | _hot(excess, np.isin(np.arange(size), further))
        regions = _joined(scan.graph, is_hot)

    for region in np.unique(regions[pvalues <= alpha]):
        rows = np.flatnonzero(regions == region)
        own = rows[scan.in_y[rows] == side]
        if len(own) > len(rows) * np.mean(scan.in_y == side):
            n_pointing = np.bincount(scan.graph[own, :NARROW].ravel(), minlength=size)
            examples = own[np.argsort(-n_pointing[own], kind="stable")[:_EXAMPLES]]
            yield Outline(side, rows, examples, float(pvalues[rows].min()))


def _hot(excess: Floats, is_found: Flags) -> Flags:
    return is_found | (excess >= _HOT * np.median(excess[is_found])) if is_found.any() else is_found


def _joined(graph: Indices, is_hot: Flags) -> Indices:
    """Return a number for each row, which the hot rows of one region share."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    size, near = len(graph), graph[is_hot, 1:NARROW]
    starts, ends = np.repeat(np.flatnonzero(is_hot), near.shape[1]), near.ravel()
    starts, ends = starts[is_hot[ends]], ends[is_hot[ends]]
    shared = (graph[starts, :NARROW, None] == graph[ends, None, :NARROW]).sum(axis=(1, 2))
    close = csr_array((np.ones(len(starts)) * (shared >= _SHARED), (starts, ends)), (size, size))
    count, regions = connected_components(close.multiply(close.T) > 0, directed=False)
    while True:
        is_across = regions[starts] != regions[ends]
        pairs = regions[starts[is_across]], regions[ends[is_across]]
        pulls = csr_array((np.ones(is_across.sum()), pairs), (count, count)).tocoo()
        # Each joins only the one that pulls most, so that no row bridges two regions.
        order = np.lexsort([-pulls.data, pulls.row])
        best = order[np.unique(pulls.row[order], return_index=True)[1]]
        leans = np.bincount(pairs[0], minlength=count) >= _PULL * near.shape[1] * np.bincount(
            regions
        )
        best = best[leans[pulls.row[best]]]
        if not len(best):
            return regions
        links = csr_array((pulls.data[best], (pulls.row[best], pulls.col[best])), (count, count))
        count, merged = connected_components(links, directed=False)
        regions = merged[regions]
