"""TCA's eigenproblem, for features F with a row for each observation.

It minimises tr(W'F'MFW) + mu tr(W'W) subject to W'F'HFW = I, where M = EE' and H centres. So W
holds the leading solutions of F'HF w = rho B w, with B = mu I + VV' and V = F'E. The objective is
the sum of 1 / rho.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg

from shiftgauge._types import Doubles

_EPS = float(np.finfo(float).eps)


def leading(scatter: Doubles, v: Doubles, mu: float, count: int) -> tuple[Doubles, Doubles]:
    """From F'HF and V: the largest rho, falling, and their directions, with W'BW = I."""
    u, lengths, _ = linalg.svd(v, full_matrices=False)
    shrunk = u * (1 - np.sqrt(mu / (mu + lengths**2)))  # sqrt(mu / B) = I - shrunk u'
    symmetric = scatter - shrunk @ (u.T @ scatter)
    symmetric -= (symmetric @ u) @ shrunk.T
    size = len(scatter)
    wanted = max(size - count, 0), size - 1
    values, vectors = linalg.eigh(symmetric.T, subset_by_index=wanted, overwrite_a=True)
    if len(values) < min(count, size):  # LAPACK's subset solver can lose members of a tight cluster
        return _all_of(scatter, v, mu, count)
    vectors = vectors[:, ::-1]
    return values[::-1] / mu, (vectors - shrunk @ (u.T @ vectors)) / np.sqrt(mu)


def _all_of(scatter: Doubles, v: Doubles, mu: float, count: int) -> tuple[Doubles, Doubles]:
    values, vectors = leading(scatter, v, mu, len(scatter))
    return values[:count], vectors[:, :count]


class Solution(NamedTuple):
    rho: Doubles
    directions: Doubles  # with W'BW = I
    embedding: Doubles  # FW


def polished(directions: Doubles, embedding: Doubles, noise: float) -> Solution:
    """Solves again within the directions' span, and drops those that are only rounding.

    The scatter squares F's condition number, and the embedding does not. `noise` is the norm of F
    over the root of mu.
    """
    _, lengths, rotation = linalg.svd(embedding - embedding.mean(axis=0), full_matrices=False)
    kept = lengths > max(10 * np.sqrt(_EPS) * lengths[0], 1000 * _EPS * noise)
    rotation = rotation[kept].T
    embedding = embedding @ rotation
    signs = np.sign(embedding[abs(embedding).argmax(axis=0), np.arange(embedding.shape[1])])
    return Solution(lengths[kept] ** 2, directions @ rotation * signs, embedding * signs)
