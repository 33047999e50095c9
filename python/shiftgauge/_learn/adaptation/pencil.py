"""TCA's eigenproblem, for features F with a row for each observation.

It minimises tr(W'F'MFW) + mu tr(W'W) subject to W'F'HFW = I, where M = EE' and H centres. So W
holds the leading solutions of F'HF w = rho B w, with B = mu I + VV' and V = F'E. The objective is
the sum of 1 / rho.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg

from shiftgauge._base.types import Doubles

_EPS = float(np.finfo(float).eps)


class Penalty:
    """Holds B, and reduces the eigenproblem to an ordinary symmetric one.

    That takes the matrix sqrt(mu / B), which differs from I only on the span of V. So it is kept as
    I - shrunk u', where u is an orthonormal basis of that span.
    """

    def __init__(self, v: Doubles, mu: float) -> None:
        self._u, lengths, _ = linalg.svd(v, full_matrices=False)
        self._shrunk = self._u * (1 - np.sqrt(mu / (mu + lengths**2)))
        self._mu = mu

    def _shrink(self, rows: Doubles) -> Doubles:
        """Return the rows times sqrt(mu / B)."""
        return rows - (rows @ self._u) @ self._shrunk.T

    def of_features(self, features: Doubles, count: int) -> tuple[Doubles, Doubles]:
        """Return the largest rho, in falling order, and their directions W, with W'BW = I."""
        # Shrink before squaring, or the rounding of a dominant direction would bury the others.
        shrunk = self._shrink(features)
        shrunk -= shrunk.mean(axis=0)
        return self._leading(shrunk.T @ shrunk, count)

    def of_scatter(self, scatter: Doubles, count: int) -> tuple[Doubles, Doubles]:
        """Return what `of_features` does, given F'HF in place of F."""
        return self._leading(self._shrink(self._shrink(scatter).T), count)

    def _leading(self, symmetric: Doubles, count: int) -> tuple[Doubles, Doubles]:
        width = len(symmetric)
        wanted = max(width - count, 0), width - 1
        values, vectors = linalg.eigh(symmetric.T, subset_by_index=wanted)
        if len(values) < min(count, width):  # the subset solver can miss some of a tight cluster
            values, vectors = linalg.eigh(symmetric.T)
        directions = self._shrink(vectors.T[::-1][:count]).T
        return values[::-1][:count] / self._mu, directions / np.sqrt(self._mu)


class Solution(NamedTuple):
    """Holds the leading solutions, with the largest first."""

    rho: Doubles
    directions: Doubles
    """W, scaled so that W'BW = I."""
    embedding: Doubles
    """FW, which is the projection of the training rows."""


def polished(directions: Doubles, embedding: Doubles, noise: float) -> Solution:
    """Solve again within the directions' span, and drop those that are only rounding.

    The scatter squares F's condition number, and the embedding does not. `noise` is the norm of F
    over the root of mu.
    """
    _, lengths, rotation = linalg.svd(embedding - embedding.mean(axis=0), full_matrices=False)
    kept = lengths > max(10 * np.sqrt(_EPS) * lengths[0], 1000 * _EPS * noise)
    rotation = rotation[kept].T
    embedding = embedding @ rotation
    # An eigenvector's sign is arbitrary. Making its largest entry positive lets all solvers agree.
    signs = np.sign(embedding[abs(embedding).argmax(axis=0), np.arange(embedding.shape[1])])
    return Solution(lengths[kept] ** 2, directions @ rotation * signs, embedding * signs)
