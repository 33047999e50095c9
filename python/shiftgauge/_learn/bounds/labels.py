"""How many target labels a direct bound takes."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable

from shiftgauge._base import checks
from shiftgauge._stats import deviations

_MOST_LABELS = 10**12


def labels_needed(expected_error: float, tolerated_error: float, *, delta: float = 0.05) -> int:
    """Return the fewest labelled target rows whose Clopper-Pearson limit is tolerable.

    It supposes that the model errs on its expected share of them, rounded up. A sample is worse
    than that about half the time, so leave some margin in `expected_error`.

    Examples
    --------
    >>> sg.labels_needed(0, 0.05), sg.labels_needed(0.05, 0.1)
    (59, 116)
    """
    expected = checks.share("expected_error", expected_error)
    tolerated = checks.probability("tolerated_error", tolerated_error)
    delta = checks.probability("delta", delta)
    if expected >= tolerated:
        raise ValueError(
            f"expected_error, {expected:g}, must be below tolerated_error, {tolerated:g}: "
            "no number of labels certifies less than the true error"
        )

    def fewest(errors: Callable[[int], float], start: int) -> int:
        """Return the least size from `start` on that is enough, if it has errors(size) errors."""

        def is_enough(size: int) -> bool:
            return deviations.upper_share(errors(size), size, delta) <= tolerated

        sizes = range(start, _MOST_LABELS)
        place = bisect.bisect_left(sizes, True, key=is_enough)
        if place == len(sizes):
            raise ValueError(
                "tolerated_error is so close to expected_error that it takes over 1e12 labels"
            )
        return sizes[place]

    # Rounding the errors up makes the limit jagged in the size, which rules out one bisection. So
    # start from the answer for fractional errors, and raise it until it allows for whole ones.
    size = fewest(lambda n: expected * n, 1)
    while True:
        errors = math.ceil(round(expected * size, 9))
        enough = fewest(lambda _, errors=errors: errors, size)  # type: ignore[misc]
        if enough == size:
            return size
        size = enough
