"""How far the tail's mean over some blocks can be from its mean over all pairs.

Each row is in one block, and each block has the same share of every sample. So what one row alone
explains cancels, and the error comes from the *interaction*: the rest of a value between two rows.
Every matrix here has an entry for each pair of samples.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from shiftgauge._base.types import Doubles
from shiftgauge._engine.expansion.heads import Head
from shiftgauge._engine.expansion.passes import EDGES

PARTS = 8
"""A block holds each sample's rows in this many segments, whose contrasts show the interaction."""
_DEVIATIONS = 4
_NULL_SHARE = 0.1  # The error may be this share of the statistic's deviation under no shift.
_UNSEEN = 10  # Blocks all miss a kind of pair of which they expect this many, 1 time in 22,000.


class Spread(NamedTuple):
    """Holds the variances of the interactions of the kernel and of the tail."""

    kernel: Doubles
    tail: Doubles
    of_shares: Doubles | float = 0.0
    """The variance that the blocks' slightly unequal shares add to each MMD^2."""


class Extremes:
    """Holds the most that the tail can be, from how far the rows lie from the centre."""

    def __init__(self, head: Head, counts: Doubles, heaviest: Doubles) -> None:
        """`heaviest` has each sample's largest weight, over its mean one."""
        used = np.flatnonzero(counts.any(axis=0))
        bounds = head.most_tail(EDGES[used]).ravel()
        if used[-1] == len(EDGES) - 1:  # Nothing is known of rows beyond the last edge.
            bounds = np.full(len(bounds), np.inf)
        order, shares = np.argsort(-bounds), counts[:, used] / counts.sum(axis=1, keepdims=True)
        self._shape, self._curves = (len(counts), len(counts)), {}
        for a, b in itertools.combinations_with_replacement(range(len(counts)), 2):
            of_pairs = np.outer(shares[a], shares[b]).ravel()[order]
            masses = np.minimum(bounds[order], 1e300) * of_pairs * heaviest[a] * heaviest[b]
            self._curves[a, b] = np.append(0, of_pairs.cumsum()), np.append(0, masses.cumsum())

    def within(self, shares: Doubles | float) -> Doubles:
        """Return the most that any such share of the pairs can add to the tail's mean."""
        shares, found = np.broadcast_to(shares, self._shape), np.empty(self._shape)
        for (a, b), curve in self._curves.items():
            found[a, b] = found[b, a] = np.interp(shares[a, b], *curve)
        return found

    def in_all(self) -> float:
        """Return the most that the whole tail can add to any MMD^2."""
        return float(_of_each_mmd(self.within(1.0), 2).max())


def _of_each_mmd(matrix: Doubles, across: int) -> Doubles:
    """Return xx + yy + `across` times xy, for each two samples; or of one sample, xx."""
    if matrix.shape[-1] == 1:
        return matrix[..., 0]
    a, b = np.triu_indices(matrix.shape[-1], 1)
    return matrix[..., a, a] + matrix[..., b, b] + across * matrix[..., a, b]


def _pairs(sizes: Doubles) -> Doubles:
    """Return the number of different pairs of rows."""
    return np.outer(sizes, sizes) - np.diag(sizes * (sizes + 1) / 2)


def suffice(
    n_blocks: int, sizes: Doubles, spread: Spread, extremes: Extremes, tolerance: float
) -> bool:
    """Return whether this many blocks keep every MMD^2 within the tolerance."""
    drawn = n_blocks * _pairs(sizes / n_blocks)
    variances = _of_each_mmd(spread.tail * (1 / drawn - 1 / _pairs(sizes)), 4) + spread.of_shares
    variances *= 1 + 1 / n_blocks  # They are estimates, so the deviations are Student's.
    null_variances = _of_each_mmd(spread.kernel / _pairs(sizes), 4)
    unseen = extremes.within(_UNSEEN / drawn) * (2 - np.eye(len(sizes)))
    return bool(
        _DEVIATIONS * np.sqrt(variances.max()) + unseen.max() <= tolerance
        and (variances <= _NULL_SHARE**2 * null_variances).all()
    )


def block_means(sums: Doubles, sizes: Doubles) -> Doubles:
    """Return the tail's means in each block, as [block, sample, sample].

    `sizes` are the segments', as [block, sample, part]. `sums` are the kernel's and the tail's,
    as [output, block, sample, part, sample, part], under weights whose mean is 1.
    """
    in_block = sizes.sum(axis=2)
    pairs = in_block[:, :, None] * (in_block[:, None] - np.eye(sizes.shape[1]))
    return np.asarray(sums[1].sum(axis=(2, 4)) / pairs)


def measured(sums: Doubles, sizes: Doubles) -> Spread:
    """Return the spread that the blocks' pairs show, given what `block_means` takes."""
    in_block, n_blocks = sizes.sum(axis=2), len(sizes)
    means = block_means(sums, sizes)

    # The means between one half of the parts and the other, centred both ways, are interaction.
    half = PARTS // 2
    pairs = sizes[:, :, :half, None, None] * sizes[:, None, None, :, half:]
    between = sums[:, :, :, :half, :, half:] / pairs
    for axis in (3, 5):
        between -= between.mean(axis=axis, keepdims=True)
    variances = (between**2 * pairs).sum(axis=(1, 3, 5)) / (n_blocks * (half - 1) ** 2)
    kernel, tail = (variances + variances.swapaxes(1, 2)) / 2

    # Blocks differ by a row in size, so that much of what single rows explain does not cancel.
    uneven = np.square(in_block / in_block.sum(axis=0) - 1 / n_blocks).sum(axis=0).max()
    of_shares = uneven * _of_each_mmd(means, -2).var(axis=0)
    return Spread(kernel, tail, of_shares)
