"""Which calls the sketch takes, and how much work an effort buys."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shiftgauge._base import checks
from shiftgauge._engine import Sample
from shiftgauge._engine.kernels.classes import Energy, Kernel, RadialKernel

MOST_EXACT_ROWS = 4096
"""Up to this many pooled rows, the exact sums cost no more than their sketch."""

_SMALLEST_CELL = 256  # Smaller cells take longer, since each costs a sum for every pair of bins.


class Work(NamedTuple):
    """Holds the sizes that decide how many kernel values a row takes part in."""

    landmarks: int
    """The landmarks of the test."""
    cell_size: int
    """The rows that a cell aims at."""
    block_size: int
    """The rows of the smaller sample in each block of the estimate of MMD^2."""


def work_for(effort: float) -> Work:
    """Return the work at an effort. Landmarks have a limit, since whitening them is cubic."""

    def scaled(usual: int, least: int, most: int) -> int:
        return round(min(max(usual * effort, least), most))

    return Work(
        landmarks=scaled(512, 8, 2048),
        cell_size=scaled(1024, _SMALLEST_CELL, 2**31),
        block_size=scaled(512, 16, 2**31),
    )


def checked_effort(effort: object, option: str, chosen: str) -> float:
    """Return the user's effort. `option` names the argument whose value is `chosen`."""
    number = checks.positive("effort", effort)
    if number != 1 and chosen != "sketch":
        raise ValueError(f'effort is for {option}="sketch", not {chosen!r}')
    return number


def require_bandwidths(kernels: Iterable[Kernel]) -> None:
    """Refuse a kernel that grows with the rows, at any size, so that growing data cannot fail."""
    for kernel in kernels:
        if not isinstance(kernel, RadialKernel):
            raise ValueError(
                f"{kernel!r} cannot be sketched, since it does not fall with distance; take a "
                "kernel with a bandwidth, such as sg.Gaussian() or sg.Laplace(), or leave out "
                '"sketch" for the exact value'
            )


def require_distances(kernel: Kernel) -> None:
    """Refuse a kernel that the estimate does not take. Unlike the test, it takes `Energy`."""
    if not isinstance(kernel, Energy):
        require_bandwidths([kernel])


def pays(samples: Sequence[Sample]) -> bool:
    """Return whether the samples are large enough to sketch."""
    return sum(sample.size for sample in samples) > MOST_EXACT_ROWS
