"""Shifts that the exact default test finds about half the time, at any number of rows.

Each shrinks with the root of the rows, which leaves the exact test's power nearly unchanged.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from tests.support import public_data

Rng = np.random.Generator
Shift = Callable[[Rng, int], np.ndarray]
"""It returns two samples of this many rows, as [sample, row, column]."""

ROWS = 32768


def scaled(amount: float, rows: int) -> float:
    """Return the amount that is as hard to find in these rows as this amount is in `ROWS`."""
    return amount * math.sqrt(ROWS / rows)


def normal(rng: Rng, rows: int, width: int) -> np.ndarray:
    return rng.standard_normal((2, rows, width), np.float32)


def mean(width: int, amount: float, rng: Rng, rows: int) -> np.ndarray:
    pair = normal(rng, rows, width)
    pair[1, :, 0] += scaled(amount, rows)
    return pair


def spread(amount: float, rng: Rng, rows: int) -> np.ndarray:
    pair = normal(rng, rows, 10)
    pair[1] *= 1 + scaled(amount, rows)
    return pair


def cluster(amount: float, rng: Rng, rows: int) -> np.ndarray:
    pair = normal(rng, rows, 10)
    stray = pair[1, : round(rows * scaled(amount, rows))]
    stray[:] = 0.5 + 0.1 * stray
    return pair


def correlated(width: int, amount: float, rng: Rng, rows: int) -> np.ndarray:
    pair, rho = normal(rng, rows, width), scaled(amount, rows)
    pair[1, :, 1] = rho * pair[1, :, 0] + math.sqrt(1 - rho**2) * pair[1, :, 1]
    return pair


def blobs(amount: float, rng: Rng, rows: int) -> np.ndarray:
    pair = correlated(2, amount, rng, rows)
    pair += 10 * rng.integers(3, size=pair.shape)
    return pair


@functools.cache
def _census() -> pd.DataFrame:
    folder = public_data.ROOT / "census_employment"
    table = pd.read_parquet(folder / "employment_MA_analysis.pq").loc[:, "AGEP":"RAC1P"]
    table = table.astype(float)
    return ((table - table.mean()) / table.std()).astype(np.float32)


def census(amount: float, rng: Rng, rows: int) -> np.ndarray:
    """Draw two samples of one table, and give a share of the second's rows each other's ages."""
    table = _census()
    pair = table.to_numpy()[rng.choice(len(table), (2, rows), replace=False)]
    rng.shuffle(pair[1, : round(rows * scaled(amount, rows)), table.columns.get_loc("AGEP")])
    return pair


SHIFTS: dict[str, Shift] = {
    "mean 0.027 in one of 10 columns": functools.partial(mean, 10, 0.027),
    "mean 0.037 in one of 64": functools.partial(mean, 64, 0.037),
    "scale 1.006, d = 10": functools.partial(spread, 0.006),
    "0.28% of rows from a tight cluster, d = 10": functools.partial(cluster, 0.0028),
    "correlation 0.11 in one pair of 32 columns": functools.partial(correlated, 32, 0.11),
    "correlation 0.075 inside 3 x 3 blobs": functools.partial(blobs, 0.075),
}
if public_data.ROOT.exists():
    SHIFTS["census, 6.5% of the ages shuffled"] = functools.partial(census, 0.065)
