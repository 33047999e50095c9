"""Random rows of the pool, and the directions that they spread along."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Doubles, Indices
from shiftgauge._engine import Sample

_PILOT_ROWS = 2048
_ITERATIONS = 3


class Pool(NamedTuple):
    """Holds the stacked samples, and which of their rows may be drawn."""

    samples: Sequence[Sample]
    eligible: Indices | None = None
    """None stands for all the rows."""

    @property
    def size(self) -> int:
        """The number of rows that may be drawn."""
        if self.eligible is None:
            return sum(sample.size for sample in self.samples)
        return len(self.eligible)

    def choose(self, count: int, rng: np.random.Generator) -> Indices:
        """Return the numbers of this many different random rows, or of all if there are fewer."""
        chosen = rng.choice(self.size, min(count, self.size), replace=False)
        return chosen if self.eligible is None else self.eligible[chosen]

    def draw(self, count: int, rng: np.random.Generator) -> Sample:
        """Return random rows, in an order that says nothing of their samples."""
        rows = _engine.gather(self.samples, self.choose(count, rng))
        return rows.take(rng.permutation(rows.size))

    def pilot(self, rng: np.random.Generator) -> Doubles:
        """Return enough random rows to fit a centre, scales and directions to."""
        return np.asarray(self.draw(_PILOT_ROWS, rng).on_host(), np.float64)


def leading_directions(centred: Doubles, count: int, rng: np.random.Generator) -> Doubles:
    """Return orthonormal directions near the first principal ones, as [direction, column].

    The rows are first scaled alike, so that an outlier counts for no more than any other row.
    """
    largest = abs(centred).max(axis=1, keepdims=True)
    rows = centred / np.where(largest > 0, largest, 1)
    width = rows.shape[1]
    columns = np.ascontiguousarray(rows.T)
    directions = rng.standard_normal((min(count, width), width))
    for _ in range(_ITERATIONS):
        stretched = _engine.inner_products(columns, _engine.inner_products(directions, rows))
        directions = np.ascontiguousarray(np.linalg.qr(stretched)[0].T)
    return directions
