"""The test that the target's probabilities are a mix of those of the source's classes.

The rows are sorted into cells by their likeliest class and its probability. A likelihood ratio then
compares the counts with the likeliest mix. Each class's chances of the cells are fitted to both
samples, since a class that is rare in the source has cells that none of its rows there fell in. The
probabilities need not be calibrated.
"""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc, kl_div

from shiftgauge._base.types import Doubles, Indices

_MOST_LEVELS = 6  # The rows of one likeliest class go into this many cells at most.
_ROWS_IN_CELL = 12  # A cell should expect this many rows of the smaller sample.
_MOST_ROUNDS = 5000
_SETTLED = 1e-3  # This much of the statistic may be left to gain.
# A target of more than this many times the source's rows counts as that many. The source's noise is
# all that matters by then, and the fit would only slow down.
_LARGEST_TARGET = 30


def pvalue(source: Doubles, codes: Indices, target: Doubles, rng: np.random.Generator) -> float:
    """Return the p-value, which is 1 if there are too few rows to test."""
    (m, width), n = source.shape, len(target)
    cells = _cells(np.concatenate([source, target]), min(m, n) / (m + n), rng)
    n_cells = cells.max() + 1
    by_class = np.bincount(cells[:m] * width + codes, minlength=n_cells * width).reshape(-1, width)
    observed = np.bincount(cells[m:], minlength=n_cells) * min(1, _LARGEST_TARGET * m / n)

    statistic, target_rows = _likeliest_mix(by_class.astype(np.float64), observed)
    # A class that is held at 0 uses up no degree of freedom (Cox and Shi, 2023).
    freedom = n_cells - np.linalg.matrix_rank(by_class * (target_rows > 0.5))
    return float(chdtrc(freedom, max(statistic, 0))) if freedom > 0 else 1.0


def _cells(pooled: Doubles, smaller_share: float, rng: np.random.Generator) -> Indices:
    """Return each row's cell. It may not depend on the row's sample, so random keys break ties."""
    classes = pooled.argmax(axis=1)
    order = np.lexsort((rng.random(len(pooled)), pooled.max(axis=1), classes))
    cells, n_cells = np.zeros(len(pooled), np.int64), 1  # Cell 0 gathers the rarest classes.
    for rows in np.split(order, np.cumsum(np.bincount(classes))[:-1]):
        expected = len(rows) * smaller_share
        if expected >= _ROWS_IN_CELL / 2:
            levels = int(np.clip(expected // _ROWS_IN_CELL, 1, _MOST_LEVELS))
            cells[rows] = n_cells + np.arange(len(rows)) * levels // len(rows)
            n_cells += levels
    return np.unique(cells, return_inverse=True)[1]


def _likeliest_mix(by_class: Doubles, observed: Doubles) -> tuple[float, Doubles]:
    """Return the deviance of the likeliest mix, by EM, and the target's rows of each class in it.

    `by_class` counts the source as [cell, class], and `observed` counts the target's cells.
    """
    source_rows, seen = by_class.sum(axis=0), by_class > 0
    pooled = by_class.sum(axis=1) + observed
    chances = (by_class + pooled[:, None] / pooled.sum()) / (source_rows + 1)  # None starts at 0.
    target_rows, last = np.full(len(source_rows), observed.sum() / len(source_rows)), np.inf
    counts = by_class[seen]
    for _ in range(_MOST_ROUNDS):
        expected = chances @ target_rows
        in_source = counts @ np.log(counts / (chances * source_rows)[seen])
        deviance = 2 * float(in_source + kl_div(observed, expected).sum())
        # A round gains about the source's share of what is left, in the class where that is least.
        if (last - deviance) * (1 + (target_rows / source_rows).max()) < _SETTLED:
            break
        assigned = chances * target_rows * (observed / np.maximum(expected, 1e-300))[:, None]
        target_rows, last = assigned.sum(axis=0), deviance
        chances = (by_class + assigned) / (source_rows + target_rows)
    return deviance, target_rows
