"""A few rows that stand for a whole sample."""

from __future__ import annotations

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks, progress, settings
from shiftgauge._base.types import Data, Indices
from shiftgauge._engine import Factor
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel


def prototypes(x: Data, size: int, *, kernel: Kernel | None = None) -> Indices:
    """Return the positions of rows whose mean embedding is near the sample's, in the order chosen.

    This is kernel herding: each step takes the unused row that most lowers the MMD between the
    chosen rows and the sample. So the first few of a long list are a short list. It takes one sum
    over all pairs and one pass over the rows for each prototype, and stores no matrix.

    Parameters
    ----------
    x : array_like or path
    size : int
    kernel : Kernel, optional
        By default Gaussian, with the median distance. A narrower one follows small clusters more.

    Examples
    --------
    >>> sg.prototypes([0, 1, 2, 20, 21, 22, 23, 24], 2, kernel=sg.Gaussian(3)).tolist()
    [5, 1]
    """
    sample, size = _engine.as_sample("x", x), checks.whole("size", size, 1)
    sample.require_rows(size, f"size={size}")
    formula = fitting.without_origin(fitting.formula_for(kernel, [sample]))
    whole = Factor(formula, [sample])
    chosen, to_chosen = np.empty(size, np.int64), np.zeros(sample.size)
    with progress.passes(whole.pairs() + size * sample.size):
        to_others, to_itself = (own.mean(axis=0) for own in _engine.margins([whole]))
        to_all = (to_others + to_itself) / sample.size
        for step in range(size):
            gains = (step + 1) * to_all - to_chosen - to_itself / 2
            gains[chosen[:step]] = -np.inf
            chosen[step] = gains.argmax()
            latest = _engine.gather([sample], chosen[step : step + 1])
            with settings.config(checkpoint="auto", cluster="auto"):  # One column is no batch job.
                to_chosen += _engine.combine([Factor(formula, [sample], [latest])], np.ones(1))
    return chosen
