"""How far a sample's share can be from the population's. docs/theory.md has the proofs.

Throughout, nu is the sum of 1 / size over the samples, and delta the chance of being wrong.
"""

from __future__ import annotations

import math
from collections.abc import Callable


def hoeffding(nu: float, delta: float) -> float:
    """Return Hoeffding's limit on the deviation of one fixed function with values in [0, 1]."""
    return math.sqrt(-nu * math.log(delta) / 2)


def uniform(nu: float, delta: float, size: int, growth: Callable[[int], int]) -> float:
    """Return a limit for all of a class at once, if it labels N rows in at most growth(N) ways.

    The proof compares the sample with a ghost sample k times as large. Any k is valid, so this
    takes the best of a few.
    """
    slacks: list[float] = [
        (1 + 1 / k) * math.sqrt(nu * (math.log(growth((k + 1) * size)) - math.log(delta)) / 2)
        for k in (2**power for power in range(11))
    ]
    return min(slacks)


def upper_share(count: float, size: int, delta: float) -> float:
    """Return Clopper and Pearson's one-sided upper limit on a share, from a count of rows."""
    from scipy.special import betainccinv

    return float(betainccinv(count + 1, size - count, delta)) if count < size else 1.0


def lower_share(count: int, size: int, delta: float) -> float:
    """Return Clopper and Pearson's one-sided lower limit on a share, from a count of rows."""
    return 1 - upper_share(size - count, size, delta)
