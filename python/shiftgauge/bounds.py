"""The published domain-adaptation bounds, corrected, as plain functions of numbers.

They are for reference: `target_error_bound` is far tighter. docs/theory.md lists the corrections.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Result
from shiftgauge._base.types import Data, Doubles

__all__ = [
    "SourceWeights",
    "ben_david_bound",
    "divergence_slack",
    "optimal_source_weights",
    "representation_bound",
    "source_slack",
]


def divergence_slack(vc_dim: int, n: int, delta: float) -> float:
    """Return how far d_H can exceed its value on n + n rows, by Lemma 1.

    It is 4 sqrt((d log 2n + log(2/delta))/n).

    Examples
    --------
    >>> round(sg.bounds.divergence_slack(6, 10_000, 0.05), 6)
    0.317767
    """
    d, n = checks.whole("vc_dim", vc_dim, 1), checks.whole("n", n, 1)
    delta = checks.probability("delta", delta)
    return 4 * math.sqrt((d * math.log(2 * n) + math.log(2 / delta)) / n)


def source_slack(vc_dim: int, n: int, delta: float) -> float:
    """Return Vapnik's term: how far any hypothesis's error can exceed its error on n rows.

    It is sqrt((4/n)(d log(2en/d) + log(4/delta))). With 4/n outside the root it is false.
    """
    n, delta = checks.whole("n", n, 1), checks.probability("delta", delta)
    d = min(checks.whole("vc_dim", vc_dim, 1), 2 * n)  # past 2n the formula would fall again
    return math.sqrt(4 / n * (d * math.log(2 * math.e * n / d) + math.log(4 / delta)))


def ben_david_bound(
    source_error: float,
    hdh_divergence: float,
    joint_error: float,
    *,
    vc_dim: int,
    n_unlabeled: int,
    delta: float = 0.05,
) -> float:
    """Return Theorem 1's bound on the target error of every member of the class.

    Parameters
    ----------
    source_error : float
        The true one, or a certain upper limit on it; see `representation_bound` for a sample's.
    hdh_divergence : float
        The exact empirical d_HdH, in [0, 2]. A proxy A-distance will not do.
    joint_error : float
    vc_dim : int
        The VC dimension of the class itself, not of its symmetric differences.
    n_unlabeled : int
        The rows of each domain that the divergence was measured on.
    delta : float
    """
    doubled = 2 * checks.whole("vc_dim", vc_dim, 1)
    return (
        checks.share("source_error", source_error)
        + checks.share("hdh_divergence", hdh_divergence, 2) / 2
        + divergence_slack(doubled, checks.whole("n_unlabeled", n_unlabeled, 1), delta)
        + checks.share("joint_error", joint_error, 2)
    )


def representation_bound(
    source_error: float,
    hdh_divergence: float,
    joint_error: float,
    *,
    vc_dim: int,
    n_labeled: int,
    n_unlabeled: int,
    delta: float = 0.05,
) -> float:
    """Return Theorem 2's bound: `ben_david_bound` for an error measured on `n_labeled` rows.

    It takes half of d_HdH where the published form has d_H, with which it is false.
    """
    slack = source_slack(vc_dim, checks.whole("n_labeled", n_labeled, 1), delta)
    return slack + ben_david_bound(
        source_error, hdh_divergence, joint_error, vc_dim=vc_dim, n_unlabeled=n_unlabeled,
        delta=delta / 2,
    )  # fmt: skip


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class SourceWeights(Result):
    """Holds the result of `optimal_source_weights`. It also unpacks as ``weights, excess``."""

    weights: Doubles
    """The weight of each source's mean error in the training loss. They sum to 1."""
    excess: float
    """The bound on the trained hypothesis's target error, less that of the best one."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, self.excess))


def optimal_source_weights(sizes: Data, costs: Data, *, complexity: float) -> SourceWeights:
    """Return the weights w that minimise complexity sqrt(sum of w^2 / sizes) + sum of w costs.

    Parameters
    ----------
    sizes : array_like
        The labelled rows of each source.
    costs : array_like
        For each source, d_HdH to the target plus twice its joint error; 0 for labelled target rows.
    complexity : float
        The constant of the class's uniform deviation; docs/theory.md gives it.

    Examples
    --------
    >>> best = sg.bounds.optimal_source_weights([100, 1000, 1000], [0, 0.1, 0.3], complexity=2)
    >>> best.weights.round(3), round(best.excess, 3)
    (array([0.247, 0.753, 0.   ]), 0.144)
    """
    sample = _engine.as_sample("sizes", sizes)
    m, a = _engine.as_vector("sizes", sizes, sample), _engine.as_vector("costs", costs, sample)
    if m.min() <= 0 or a.min() < 0:
        raise ValueError("sizes must be positive, and costs may not be negative")
    complexity = checks.positive("complexity", complexity)

    # The excess t solves sum of m (t - a)^2 = complexity^2 over the sources with a < t.
    order, extra = np.argsort(a), a - a.min()
    for count in range(1, len(a) + 1):
        used = order[:count]
        mean = np.average(extra[used], weights=m[used])
        scatter = m[used] @ (extra[used] - mean) ** 2
        level = mean + math.sqrt(max(complexity**2 - scatter, 0) / m[used].sum())
        if count == len(a) or level <= extra[order[count]]:
            break
    weights = m * np.maximum(level - extra, 0)
    return SourceWeights(weights=weights / weights.sum(), excess=float(level + a.min()))
