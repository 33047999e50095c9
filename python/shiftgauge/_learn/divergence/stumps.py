"""The class of all decision stumps, in both polarities, with the two constants."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from shiftgauge import _core
from shiftgauge._base import checks, progress
from shiftgauge._base.types import Data, Indices
from shiftgauge._learn.divergence import domains, mixed, pooling
from shiftgauge._learn.divergence.domains import Features
from shiftgauge._learn.divergence.family import Family, Labelled
from shiftgauge._learn.divergence.hypotheses import Stump
from shiftgauge._stats import deviations

_MOST_ROWS = 2**30  # keeps the core's weights, which reach m n, within 64 bits


class Stumps(Family):
    """Searches every threshold of every column. A cut is a pair (column, threshold)."""

    @functools.cached_property
    def _features(self) -> Features:
        return domains.features_of([self.source, self.target])

    @property
    def _width(self) -> int:
        return int(self._features.parts[0].shape[1])

    @property
    def _size(self) -> int:
        return self.source.size + self.target.size

    def gap(self) -> tuple[float, Stump]:
        m, n = self.source.size, self.target.size
        weight, cut = self._best_cut(self._features, np.repeat([n, -m], [m, n]))
        return abs(weight) / (2 * m * n), self._stump(cut)

    def pair_gap(self) -> tuple[float, tuple[Stump, Stump]]:
        pairs = math.comb(self._width + 1, 2)
        columns = _columns(self._features)
        with progress.passes(pairs):
            gap, first, second = progress.run(_core.best_pair, pairs, columns, self.source.size)
        # The pair is reported in the order of the columns, with a constant (column -1) last.
        first, second = sorted([first, second], key=lambda cut: (cut[0] < 0, cut))
        pair = self._stump(first), self._stump(second)
        return gap / (self.source.size * self.target.size), pair

    def disparity(self, predictions: Labelled) -> tuple[float, Stump]:
        # Disagreeing on the target and not on the source is agreeing with flipped target labels.
        flipped = {self.source: predictions[self.source], self.target: 1 - predictions[self.target]}
        error, stump = self.least_error(flipped)
        scale = self.source.size * self.target.size
        return round((1 - error) * scale) / scale, stump

    def least_disparity(self, model: Any) -> float:
        return 0.0  # a stump's complement has the opposite rise

    def least_error(self, labels: Labelled) -> tuple[float, Stump]:
        classes = self.classes.values
        if len(classes) > 2:
            raise ValueError(
                f"stumps predict two classes, and there are {len(classes)}: {classes[:8]}; pass a "
                "list of fitted classifiers as hypotheses, or test one class against the rest"
            )
        scale = math.prod(domain.size for domain in labels)
        # Each row weighs 1 / size, times the scale to keep it whole, and is signed by its class.
        signed = [(2 * codes - 1) * (scale // domain.size) for domain, codes in labels.items()]
        both = list(labels) == [self.source, self.target]
        features = self._features if both else domains.features_of(list(labels))
        weight, cut = self._best_cut(features, np.concatenate(signed))
        pair = classes if len(classes) == 2 else [classes[0], _another(classes[0])]
        error = (len(labels) * scale - abs(weight)) / (2 * scale)
        return error, self._stump(cut, pair[::-1] if weight > 0 else pair)

    def error_limit(self, labels: Labelled, delta: float) -> float:
        sizes = [domain.size for domain in labels]
        slack = deviations.uniform(sum(1 / size for size in sizes), delta, sum(sizes), self._growth)
        return self.least_error(labels)[0] + slack

    def gap_slack(self, delta: float) -> float:
        # The DKW inequality is applied to both sides of each column's two distribution functions.
        share = delta / (4 * self._width)
        return sum(deviations.hoeffding(1 / d.size, share) for d in (self.source, self.target))

    def pair_gap_slack(self, delta: float) -> float:
        def growth(size: int) -> int:
            cuts = self._count_cuts(size)
            return 2 + cuts * (cuts + 1)

        return deviations.uniform(self.nu, delta, self._size, growth)

    def choice_slack(self, delta: float) -> float:
        return deviations.uniform(self.nu, delta, self._size, self._growth)

    def vc_dim(self) -> int:
        return max(d for d in range(1, 70) if math.comb(d, d // 2) <= 2 * self._width)

    def _growth(self, size: int) -> int:
        """Return the most ways in which stumps can label this many rows."""
        return 2 + 2 * self._count_cuts(size)

    def _count_cuts(self, size: int) -> int:
        """Return the most ways in which stumps can cut this many rows in two."""
        return self._width * (size - 1)

    def _best_cut(self, features: Features, weights: Indices) -> tuple[int, tuple[int, float]]:
        """Return the largest gap in weight between the two sides of a cut, and that cut.

        The gap is signed: it is the weight at or below the threshold less the weight above it.
        """
        doubled, offset = 2 * weights, -int(weights.sum())
        values = len(weights) * self._width
        with progress.passes(values, unit="value"):
            return progress.run(_core.best_cut, values, _columns(features), doubled, offset)

    def _stump(self, cut: tuple[int, float], classes: Sequence[Any] | None = None) -> Stump:
        """Return the cut as a rule that predicts these classes, below it and above it."""
        column, threshold = cut
        if column < 0:  # no row is below this cut, so put all below and swap the classes
            column, threshold = 0, math.inf
            if classes:
                classes = classes[::-1]
        names = self._features.names
        if names is None and hasattr(self.representation, "get_feature_names_out"):
            with contextlib.suppress(AttributeError):  # a pipeline with a step that has no names
                names = self.representation.get_feature_names_out().tolist()
        return Stump(
            column=column,
            name=names[column] if names else None,
            threshold=threshold + 0.0,  # which turns -0.0 into 0.0
            classes=(classes[0], classes[1]) if classes else (True, False),
            representation=self.representation,
            float32=self._is_float32(threshold),
        )

    def _is_float32(self, threshold: float) -> bool:
        """Return whether the threshold comes from float32 data, or was rounded to match some."""
        if not (self._features.parts[0].dtype == np.float32 or self.source.has_other_float_type):
            return False
        with np.errstate(over="ignore"):
            return float(np.float32(threshold)) == threshold


def _another(value: Any) -> Any:
    """Return a second class, for data that shows only one."""
    return f"not {value}" if isinstance(value, str) else type(value)(not value)


def _columns(features: Features) -> Any:
    """Return the features as the core takes them: as dense parts, or as the arrays of a CSC."""
    first = features.parts[0]
    if sum(part.shape[0] for part in features.parts) > _MOST_ROWS:
        raise ValueError(f"stumps take at most {_MOST_ROWS:,} rows in all; pass a random subsample")
    if not pooling.is_sparse(first):
        return features.parts
    return first.shape[0], first.indptr.astype(np.int64), first.indices.astype(np.int64), first.data


class TableStumps(Stumps):
    """Searches a matrix that has the ranks of each numeric column, and a flag for each label."""

    def __init__(self, source: Data, target: Data) -> None:
        self._pairs = []
        for pair in mixed.paired(source, target).pairs:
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
        checks.require_memory(8 * math.prod(shape), "the encoded table", "pass fewer categories")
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
