"""A distribution as one function."""

from __future__ import annotations

from shiftgauge import _engine
from shiftgauge._base.types import Data
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._stats.embeddings.functions import KernelFunction
from shiftgauge._stats.mmd import estimators


class MeanEmbedding(KernelFunction):
    """The mean of k(x_i, .): a `KernelFunction` whose coefficients sum to 1.

    Its inner product with f is the mean of f over the sample, and its distance from another
    embedding is their `mmd`.

    Parameters
    ----------
    x : array_like, shape (m, d)
    kernel : Kernel, optional
        By default `Gaussian` at the median distance of `x`. Embeddings combine only if they share
        a kernel: pass ``kernel=mu.kernel``.
    weights : array_like, optional
        Non-negative, on any scale. A fitted bandwidth ignores rows of weight 0.

    Examples
    --------
    >>> mu = sg.MeanEmbedding([0, 2], kernel=sg.Linear())
    >>> (mu - sg.MeanEmbedding([3, 5], kernel=mu.kernel)).norm()
    3.0
    """

    def __init__(
        self, x: Data, *, kernel: Kernel | None = None, weights: Data | None = None
    ) -> None:
        sample = _engine.as_sample("x", x).kept()
        self._coefficients = estimators.normalised("weights", weights, sample, "biased")
        rows = estimators.weighted_rows(self._coefficients)
        self._parts, self._kernel = [sample], fitting.definite(kernel)._fitted([sample], rows)
