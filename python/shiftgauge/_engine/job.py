"""How a statistic describes a kernel matrix to the engine."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge._engine.sample import Sample
from shiftgauge._types import Indices


class Term(NamedTuple):
    """A function of one measure between two rows. cpp/simd/target.hpp lists the profiles."""

    profile: str
    scale: float = 1.0
    power: float = 1.0
    offset: float = 0.0


class Formula(NamedTuple):
    """A kernel with nothing left to fit: the mean of its terms."""

    metric: str  # "euclidean", "manhattan" or "dot"
    terms: tuple[Term, ...]


class Factor(NamedTuple):
    """A kernel between stacked samples. A job is the entrywise product of one or more factors."""

    formula: Formula
    rows: Sequence[Sample]
    cols: Sequence[Sample] | None = None  # the rows again, and only one triangle is computed


def pairs_in(factor: Factor) -> int:
    rows = sum(sample.size for sample in factor.rows)
    if factor.cols is None:
        return rows * (rows + 1) // 2
    return rows * sum(sample.size for sample in factor.cols)


class Segments(NamedTuple):
    """A partition of the stacked rows."""

    labels: Indices  # from 0 to number - 1; a row labelled -1 is left out
    number: int
    block: int | None = None  # sum only within runs of this many segments

    def sizes(self) -> Indices:
        return np.bincount(self.labels + 1, minlength=self.number + 1)[1:]

    def pairs(self) -> int:
        sizes = self.sizes().reshape(-1, self.block or self.number).sum(axis=1)
        return int(sizes @ (sizes + 1)) // 2
