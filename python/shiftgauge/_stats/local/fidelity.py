"""How well generated rows lie among real ones, and cover them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks, progress
from shiftgauge._base.result import Result
from shiftgauge._base.types import Data


@dataclass(frozen=True, repr=False, kw_only=True)
class PrecisionRecall(Result):
    """Holds the result of `precision_recall`. A row's ball reaches its k-th nearest own row."""

    precision: float
    """The share of the generated rows that lie in some real row's ball."""
    recall: float
    """The share of the real rows that lie in some generated row's ball."""
    density: float
    """The real balls that hold a generated row, on average and over k. It is about 1 at best."""
    coverage: float
    """The share of the real balls that hold some generated row."""
    k: int


def precision_recall(real: Data, generated: Data, *, k: int = 5) -> PrecisionRecall:
    """Score a generator by precision and recall, and by density and coverage.

    The first two are those of Kynkaanniemi et al. (2019), and the others of Naeem et al. (2020),
    which an outlier sways less. Each row has a ball that reaches its k-th nearest neighbour in its
    own sample, and a row on a ball's edge is inside it. The counts are those of brute force in
    float64, and no matrix is stored. All four depend on k and on the samples' sizes.

    Parameters
    ----------
    real, generated : array_like or path
        Features of each sample, as `mmd2` takes them.
    k : int

    Examples
    --------
    >>> scores = sg.precision_recall([0, 1, 2, 10, 11, 12], [0.5, 1.5, 2.5], k=1)
    >>> scores.precision, scores.recall
    (1.0, 0.5)
    """
    k = checks.whole("k", k, 1)
    x, y = _engine.as_samples({"real": real, "generated": generated})
    for sample in (x, y):
        sample.require_rows(k + 1, f"k={k}")
    rng, size = np.random.default_rng(0), x.size + y.size  # Ties do not change a radius.
    with progress.passes(size * (size + 1) // 2):
        radii = [_engine.nearest([own], k, rng).distances[:, -1].copy() for own in (x, y)]
        of_real, of_generated = _engine.in_balls(x, y, *radii)
    return PrecisionRecall(
        precision=float(np.mean(of_generated.inside > 0)),
        recall=float(np.mean(of_real.inside > 0)),
        density=float(of_generated.inside.mean() / k),
        coverage=float(np.mean(of_real.holds > 0)),
        k=k,
    )
