"""Stored kernel matrices in float64, and the Nystrom approximation that is built from them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.settings import config
from shiftgauge._base.types import Doubles
from shiftgauge._engine import Factor, Formula, Sample

_CHUNK_ENTRIES = 2**22
_FAINTEST = 1e-12  # An eigenvalue below this share of the largest is rounding.


def stored(formula: Formula, rows: Sample, cols: Sample | None = None) -> Doubles:
    out = np.empty((rows.size, (cols or rows).size))
    with config(precision="float64"):
        _engine.store([Factor(formula, [rows], [cols] if cols else None)], out)
    return out


def inverse_root(k: Doubles) -> Doubles:
    """Return B with B'KB = I, for all of K that is not rounding; for K = 0, a column of zeros."""
    values, vectors = np.linalg.eigh(k)
    kept = values > _FAINTEST * max(values[-1], 0)
    return vectors[:, kept] / np.sqrt(values[kept]) if kept.any() else 0 * vectors[:, :1]


class Nystrom:
    """K is about F F', for the features F = K(rows, landmarks) @ basis."""

    def __init__(
        self, formula: Formula, rows: Sample, count: int, rng: np.random.Generator
    ) -> None:
        self._formula, self._rows = formula, rows
        chosen = rng.choice(rows.size, min(count, rows.size), replace=False)
        self.landmarks = rows.take(np.sort(chosen))
        with config(progress=False):
            self.basis = inverse_root(stored(formula, self.landmarks))

    def features(self) -> Iterator[Doubles]:
        """Yield F, a chunk of rows at a time."""
        step = max(1, _CHUNK_ENTRIES // self.landmarks.size)
        for start in range(0, self._rows.size, step):
            chunk = self._rows.take(slice(start, start + step))
            yield stored(self._formula, chunk, self.landmarks) @ self.basis

    def pairs(self) -> int:
        return self._rows.size * self.landmarks.size
