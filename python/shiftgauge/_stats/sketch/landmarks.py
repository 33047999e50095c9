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
_WIDE = range(128, 4097)  # Narrower rows need no axes, and wider ones take too long to whiten.
_STEP = 0.25  # This is a share of the usual distance from the centre.
_SMALL = 32  # LAPACK takes one thread for a matrix of this side.


def feature_sums(
    formulas: Sequence[Formula], samples: Sequence[Sample], segments: Segments, landmarks: Sample
) -> Iterator[Doubles]:
    """Yield each kernel's features, summed over each segment, as [segment, feature].

    The inner product of two rows' features is their landmark kernel.
    """
    sums = _engine.sums_against(formulas, samples, segments, landmarks)
    for formula, own in zip(formulas, sums, strict=True):
        yield whitened(formula, own, landmarks)


def whitened(formula: Formula, sums: Doubles, landmarks: Sample) -> Doubles:
    """Return the features' sums, given the kernel's sums as [segment, landmark]."""
    return _engine.inner_products(sums, whitening(_engine.small_gram(formula, landmarks)))


def n_on_axes(width: int) -> int:
    """Return how many landmarks `on_axes` adds for rows of this width."""
    return width + 1 if width in _WIDE else 0


def on_axes(drawn: Sample) -> Sample:
    """Return the centre of these rows, and a point a short step from it along each axis.

    A gap between the means makes up most of the MMD of wide rows, and random landmarks catch too
    little of it. The kernel's functions at these points span it all.
    """
    rows = drawn.on_host()
    centre = np.median(rows, axis=0)
    step = _STEP * np.median(np.linalg.norm(rows - centre.astype(np.float64), axis=1))
    points = centre + step * np.eye(len(centre) + 1, len(centre))
    return _engine.as_samples({"landmarks": points.astype(rows.dtype)})[0]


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
