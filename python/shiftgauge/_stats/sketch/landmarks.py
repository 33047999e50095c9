"""The landmark kernel: a kernel's projection on the span of a few rows, after Nystrom."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Doubles
from shiftgauge._engine import Formula, Sample, Segments

# The ridge is this share of the kernel's range among the landmarks. It allows repeated landmarks,
# and limits how far whitening can magnify the rounding of float32 sums.
_RIDGE = 1e-3
_LEAST_RIDGE = 1e-6
_SMALL = 32  # LAPACK takes one thread for a matrix of this side.


def feature_sums(
    formulas: Sequence[Formula], samples: Sequence[Sample], segments: Segments, landmarks: Sample
) -> Iterator[Doubles]:
    """Yield each kernel's features, summed over each segment, as [segment, feature].

    The inner product of two rows' features is their landmark kernel.
    """
    sums = _engine.sums_against(formulas, samples, segments, landmarks)
    for formula, own in zip(formulas, sums, strict=True):
        yield _engine.inner_products(own, whitening(_engine.small_gram(formula, landmarks)))


def whitening(gram: Doubles) -> Doubles:
    """Return W, as [feature, landmark], such that W.T @ W inverts the Gram matrix plus a ridge."""
    ridge = max(_RIDGE * np.ptp(gram), _LEAST_RIDGE)
    return _inverse_cholesky(gram + ridge * np.eye(len(gram)))


def _inverse_cholesky(matrix: Doubles) -> Doubles:
    """Return the inverse of the lower Cholesky factor, with the same bits at any thread count.

    LAPACK does not promise that, so the matrix is halved, and the engine multiplies the halves.
    """
    if len(matrix) <= _SMALL:
        return np.asarray(np.linalg.inv(np.linalg.cholesky(matrix)), np.float64)
    half, times = len(matrix) // 2, _engine.inner_products
    inverse = np.zeros_like(matrix)
    inverse[:half, :half] = first = _inverse_cholesky(matrix[:half, :half])
    below = times(matrix[half:, :half], first)  # This is the factor's lower left quarter.
    inverse[half:, half:] = last = _inverse_cholesky(matrix[half:, half:] - times(below, below))
    inverse[half:, :half] = -times(last, times(first.T, below))
    return inverse
