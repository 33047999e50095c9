"""How the estimate fared on ordinary batches that had labels, which is how it earns trust."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

FEWEST = 8
"""Fewer misses than this say too little of the next."""
_OF_REFERENCE = 30


class Miss(NamedTuple):
    """Holds what became of the estimate for one batch, made without its labels."""

    metric: str
    error: float
    """The realised metric less the estimate."""
    variance: float
    """What chance alone gives that error."""
    culprits: tuple[str, ...] = ()
    """The columns in which much of the batch lay outside the reference's support."""


def straying(misses: Sequence[Miss], of_reference: float, tail: float) -> float:
    """Return the standard deviation to add to chance, so that the interval holds the next miss.

    A few calm batches do not show that the reference's own odd periods cannot recur. So if those
    strayed further, they count as thirty more batches.
    """
    errors, variances = np.transpose([(own.error, own.variance) for own in misses])
    widening = stdtrit(len(misses), tail) / ndtri(tail)
    own = max(widening**2 * np.mean(errors**2) - variances.mean(), 0)
    return math.sqrt(
        np.average([own, max(own, of_reference**2)], weights=[len(misses), _OF_REFERENCE])
    )


def are_ordinary(culprits: Sequence[Hashable], misses: Sequence[Miss]) -> bool:
    """Return whether each of these columns left the support in a quarter of those batches too."""
    counts = Counter(name for own in misses for name in own.culprits)
    return all(4 * counts[str(name)] >= len(misses) for name in culprits)
