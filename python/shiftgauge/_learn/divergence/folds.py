"""The rows of each domain to hold out: a random half, or the middle of a series."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shiftgauge._base import categories
from shiftgauge._base.types import Data, Flags, Indices

_STRETCHES, _TRAINED_ON = 15, 3  # of each series, and at each of its ends


class Halves(NamedTuple):
    """Holds, for each pooled row, its half, its domain and the number of its group."""

    held_out: Flags
    in_source: Flags
    groups: Indices

    def nu(self) -> float:
        """Return Hoeffding's nu for a gap between the two domains' held-out means.

        It is the sum, over the groups, of the square of how far one group can move that gap.
        """
        shares = sum(
            np.bincount(self.groups, rows) / np.count_nonzero(rows)
            for rows in (self.held_out & self.in_source, self.held_out & ~self.in_source)
        )
        return float(np.square(shares).sum())


def in_time(m: int, n: int) -> Halves:
    """Hold out the middle of each series, so that few held-out rows lie near a training row.

    The groups are stretches of time.
    """
    stretches = np.concatenate([np.arange(size) * _STRETCHES // size for size in (m, n)])
    in_source = np.arange(m + n) < m
    held_out = (stretches >= _TRAINED_ON) & (stretches < _STRETCHES - _TRAINED_ON)
    return Halves(held_out, in_source, stretches + _STRETCHES * in_source)


def halves(
    m: int, n: int, source_groups: Data, target_groups: Data, rng: np.random.Generator
) -> Halves:
    """Split each domain at random, by groups. A label that both domains use is one group."""
    levels: categories.Levels = {}
    numbers: list[Indices] = []
    for name, given, size in (("source", source_groups, m), ("target", target_groups, n)):
        if given is None:  # each row is a group, numbered past any number that a label can get
            numbers.append(np.arange(size) + (len(numbers) + 1) * (m + n))
        else:
            labels = categories.one_per_row(f"{name}_groups", given, name, size)
            numbers.append(categories.encode(f"{name}_groups", labels, levels))
    groups = np.unique(np.concatenate(numbers), return_inverse=True)[1]
    of_source, of_target = (
        np.bincount(part, minlength=groups.max() + 1) > 0 for part in np.split(groups, [m])
    )
    for name, present in (("source", of_source), ("target", of_target)):
        if present.sum() < 2:
            raise ValueError(
                f"holding out needs at least 2 rows, or groups, in {name}, which has 1"
            )

    # An odd number of shared groups is rounded up, and one of the others is rounded down, so that
    # both halves have rows of both domains.
    held = np.zeros(len(of_source), bool)
    shared = of_source & of_target
    for kind, odd in ((shared, 1), (of_source & ~shared, 0), (of_target & ~shared, 0)):
        members = rng.permutation(np.flatnonzero(kind))
        held[members[: (len(members) + odd) // 2]] = True
    return Halves(held[groups], np.arange(m + n) < m, groups)
