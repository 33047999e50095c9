"""Stumps on mixed tables: a threshold on a number, or a test for one label or an empty cell."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftgauge._base import checks, memory
from shiftgauge._base.types import Data
from shiftgauge._learn.divergence import mixed
from shiftgauge._learn.divergence.hypotheses import Stump
from shiftgauge._learn.divergence.stumps import Stumps


class TableStumps(Stumps):
    """Searches a matrix that has the ranks of each numeric column, and a flag for each label."""

    def __init__(self, source: Data, target: Data) -> None:
        self._pairs = []
        for pair in mixed.pairs_of(source, target):
            if pair.kind == "embedding":
                checks.warn(f"{pair.name} was not compared, since stumps take no embedding")
            else:
                self._pairs.append(pair)
        if not self._pairs:
            raise ValueError("stumps take no embedding; pass its vectors as a matrix")
        # Each column of the matrix is a pair's place, with the code that it flags or else None.
        self._columns = [
            (place, code)
            for place, pair in enumerate(self._pairs)
            for code in ([None] if pair.kind == "numeric" else np.flatnonzero(pair.counts.any(0)))
        ]
        shape = len(self._pairs[0].codes), len(self._columns)
        memory.require(8 * math.prod(shape), "the encoded table", "pass fewer categories")
        matrix = np.empty(shape, order="F")
        for values, (place, code) in zip(matrix.T, self._columns, strict=True):
            codes = self._pairs[place].codes
            values[:] = codes if code is None else codes != code
        first, second = np.split(matrix, [self._pairs[0].counts[0].sum()])
        super().__init__(first, second, None)

    def gap_slack(self, delta: float) -> float:
        # The labels come from the data, so there is no fixed list of columns to take a union over.
        return self.choice_slack(delta)

    def _count_cuts(self, size: int) -> int:
        return len(self._pairs) * size  # Each row may have a label of its own.

    def _stump(self, cut: tuple[int, float], classes: Sequence[Any] | None = None) -> Stump:
        column, threshold = cut
        place, flagged = self._columns[max(column, 0)]
        pair = self._pairs[place]
        if isinstance(pair.name, int):  # Rows without names are read by position.
            place = pair.name
        if column < 0:
            return Stump(column=place, name=pair.name, threshold=math.inf, missing_below=True)
        code = int(threshold if flagged is None else flagged)
        if code == 0:
            return Stump(column=place, name=pair.name, threshold=-math.inf, missing_below=True)
        level = pair.levels[code - 1]
        if flagged is not None:
            return Stump(column=place, name=pair.name, threshold=0.0, category=level)
        return Stump(
            column=place,
            name=pair.name,
            threshold=float(level),
            float32=pair.levels.dtype == np.float32,
            missing_below=bool(pair.counts[:, 0].any()),
        )
