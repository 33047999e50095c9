"""Rows in time order, as the detector and the search for change points take them."""

from __future__ import annotations

import numpy as np

from shiftgauge._base.types import Floats

CHECKED_ROWS = 20_000
"""So many rows are looked at for autocorrelation."""

_NOTABLE_CORRELATION = 0.1
_BEYOND_CHANCE = 4.5  # standard errors


def autocorrelation(centred: Floats) -> float | None:
    """Return the highest correlation of a column with its previous row, if any is notable."""
    centred = centred[:CHECKED_ROWS]
    products = centred[1:] * centred[:-1]
    sums = products.sum(axis=0, dtype=np.float64)
    # The products give their own standard error, which holds for rare values too.
    errors = np.sqrt(np.einsum("ij,ij->j", products, products, dtype=np.float64))
    squares = np.einsum("ij,ij->j", centred, centred, dtype=np.float64)
    notable = (sums > _BEYOND_CHANCE * errors) & (sums > _NOTABLE_CORRELATION * squares)
    notable &= np.ptp(centred, axis=0) > 0
    return float((sums[notable] / squares[notable]).max()) if notable.any() else None
