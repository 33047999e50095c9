"""The sums between whole samples: the head by moments, and the tail by as few pairs as will do."""

from __future__ import annotations

import dataclasses

import numpy as np

from shiftgauge._base import progress
from shiftgauge._base.types import Doubles
from shiftgauge._engine.backends.batch import stripes
from shiftgauge._engine.backends.batch.backend import Batch
from shiftgauge._engine.backends.batch.reducers import Rectangle
from shiftgauge._engine.backends.interface import Backend, Formula, Job, Precision
from shiftgauge._engine.backends.profiles import UNBOUNDED
from shiftgauge._engine.expansion import errors, heads, passes
from shiftgauge._engine.expansion.errors import PARTS, Extremes, Spread

Sums = tuple[Doubles, Doubles]
"""The sums over i != j between each two samples, and those over i = j in each."""

_PILOT_ROWS = 192
_FEWEST_BLOCKS = 4  # Fewer save little, and say too little of their own error.
_SMALLEST_BLOCK, _SMALLEST_PART = 256, 2  # rows
# Blocks are chosen for this many times the variance that the pilot shows, or that too many showed.
_PILOT_MARGIN, _RETRY_MARGIN = 2, 1.3
_ROUNDING_SHARE = 0.2  # This share of the tolerance is left for the arithmetic.
_LARGEST_COEFFICIENT = 10  # A head that is this many times the kernel's size would round too much.
_MOST_COST = 0.6  # It is taken if it costs at most this share of the sum over all pairs.
_MOST_RETRY_COST = 0.8  # Once the moments are there, blocks may cost this share.
_VALUE_COST, _ROW_COST = 150, 4000  # to read and lift a row in one pass, as measured on two cores
_TRIES = 2
_MOST_SUMS = 2**21  # This bounds the blocks, each of which has a sum for every two segments.
_LOPSIDED = (
    4  # Past this ratio, more rows of the larger sample cost an estimate more than they add.
)


class Expansion:
    """The sums of a symmetric job of one factor, with a segment for each sample."""

    def __init__(self, job: Job, backend: Batch, weights: Doubles | None = None) -> None:
        # The seed is fixed, so that the same rows give the same head, and the same bits.
        self._job, self._backend, self._rng = job, backend, np.random.default_rng(0)
        rng = self._rng
        self._formula, self._samples, _ = job.factors[0]
        self._sizes = np.array([sample.size for sample in self._samples], np.float64)
        self._limit = _MOST_SUMS // (PARTS * len(self._samples)) ** 2
        self._ends = np.cumsum([sample.size for sample in self._samples])
        self._whole = dataclasses.replace(stripes.whole([self._samples]), weights=weights)

        # The pilot has equally many random rows of each sample.
        each = _PILOT_ROWS // len(self._samples)
        drawn = [np.sort(rng.choice(s.size, min(each, s.size), False)) for s in self._samples]
        rows = [sample.read(own) for sample, own in zip(self._samples, drawn, strict=True)]
        self._pilot = heads.fitted(self._formula, np.concatenate(rows, dtype=np.float64), job.dtype)
        self._head = self._pilot.head

        self._mean_weights = self._heaviest = np.ones(len(self._sizes))
        self._pilot_weights = np.ones(len(self._pilot.kernel))
        if weights is not None:
            own = np.split(weights, self._ends[:-1])
            self._mean_weights = np.array([part.mean() for part in own])
            self._heaviest = np.array([part.max() for part in own]) / self._mean_weights
            both = zip(own, drawn, strict=True)
            self._pilot_weights = np.concatenate([part[at] / part.mean() for part, at in both])

    def within(self, tolerance: float) -> Sums | None:
        """Return sums that give every MMD^2 to this accuracy, or None if all pairs are cheaper."""
        size = 1.0
        if any(term.profile in UNBOUNDED for term in self._formula.terms):
            size = float(np.median(abs(self._pilot.kernel[::4])))
        if max(map(abs, self._head.coefficients)) > _LARGEST_COEFFICIENT * size:
            return None
        tolerance *= size * (1 - _ROUNDING_SHARE)

        weights, square = np.outer(self._pilot_weights, self._pilot_weights), np.ones((1, 1))
        kernel, tail = (
            square * np.square(heads.interaction(weights * own)).mean()
            for own in (self._pilot.kernel, self._pilot.tail)
        )
        spread = Spread(kernel, _PILOT_MARGIN * tail)
        counts = np.tile(passes.counted(self._pilot.squares), (len(self._sizes), 1))
        n_blocks = self._most_blocks(
            spread, Extremes(self._head, counts, self._heaviest), tolerance
        )
        if n_blocks is None or self._head_share() + self._tail_share(n_blocks) > _MOST_COST:
            return None

        with progress.passes(self.pairs(n_blocks, self._sizes)):
            sums, diagonal, counts = self._of_head()
            extremes = Extremes(self._head, counts, self._heaviest)
            if extremes.in_all() <= tolerance:
                return sums, diagonal
            for _ in range(_TRIES):
                if (n_blocks := self._most_blocks(spread, extremes, tolerance)) is None:
                    break
                blocks = self._of_blocks(n_blocks, self._sizes, self._rng)
                spread = errors.measured(*blocks)
                if errors.suffice(n_blocks, self._sizes, spread, extremes, tolerance):
                    return sums + self._of_tail(*blocks), diagonal
                spread = Spread(spread.kernel, _RETRY_MARGIN * spread.tail)
        return None

    def estimate(self, block_size: int, rng: np.random.Generator) -> Sums:
        """Return unbiased sums, from blocks of about this many rows of the smallest sample."""
        fewest = self._sizes.min()
        n_blocks = int(np.clip(fewest // block_size, 1, self._limit))
        most = min(fewest, 2 * n_blocks * block_size) * np.minimum(self._sizes / fewest, _LOPSIDED)
        dealt = np.minimum(most.round(), self._sizes)
        with progress.passes(self.pairs(n_blocks, dealt)):
            sums, diagonal, _ = self._of_head()
            return sums + self._of_tail(*self._of_blocks(n_blocks, dealt, rng)), diagonal

    def pairs(self, n_blocks: int, dealt: Doubles) -> int:
        """Return the work of both passes, as progress counts it."""
        return int(dealt.sum() ** 2 / n_blocks + self._whole.size * (self._head.shape[1] + 1)) // 2

    def _most_blocks(self, spread: Spread, extremes: Extremes, tolerance: float) -> int | None:
        """Return the most blocks that are accurate enough, or None if those would not pay."""
        most = min(
            self._sizes.min() / (PARTS * _SMALLEST_PART),
            self._sizes.sum() / _SMALLEST_BLOCK,
            self._limit,
        )
        is_proved, n_blocks = extremes.in_all() <= tolerance, int(most)
        while n_blocks >= _FEWEST_BLOCKS and self._tail_share(n_blocks) <= _MOST_RETRY_COST:
            if is_proved or errors.suffice(n_blocks, self._sizes, spread, extremes, tolerance):
                return n_blocks
            n_blocks = int(n_blocks / 1.2)
        return None

    def _head_share(self) -> float:
        """Return the cost of the moments and of both passes' reading, over that of all pairs."""
        height, breadth = self._head.shape
        lifting = _ROW_COST * self._backend.speed + _VALUE_COST * height
        cost = self._whole.size * (height * breadth / 2 + 2 * lifting)
        return cost / (self._job.pairs() * self._job.pair_cost())

    def _tail_share(self, n_blocks: int) -> float:
        """Return the cost of this many blocks, over that of all pairs."""
        return self._head.tail_cost() / (n_blocks * self._job.pair_cost())

    def _of_head(self) -> tuple[Doubles, Doubles, Doubles]:
        """Return the head's sums over i != j, the kernel's over i = j, and the rows' bins."""
        reducer = passes.Moments(*self._reducer_fields(), self._head)
        whole = Rectangle(self._whole, None)
        moments, own, counts = self._backend.totals(self._job, reducer, whole)
        sums = np.array([np.einsum("kab,ab->k", moments, self._head.dual(m)) for m in moments])
        return (sums + sums.T) / 2 - np.diag(own[:, 0]), own[:, 1], counts

    def _of_blocks(
        self, n_blocks: int, dealt: Doubles, rng: np.random.Generator
    ) -> tuple[Doubles, Doubles]:
        """Deal this many rows of each sample into blocks, and return the sums and the sizes."""
        count = len(self._sizes)
        labels = np.full(self._whole.size, -1, np.int32)
        turns = np.arange(
            n_blocks * PARTS, dtype=np.int32
        )  # The blocks take turns, as do the parts.
        for place, own in enumerate(np.split(labels, self._ends[:-1])):
            segments = (turns % n_blocks * count + place) * PARTS + turns // n_blocks
            own[: int(dealt[place])] = np.resize(segments, int(dealt[place]))
            rng.shuffle(own)
        whole = dataclasses.replace(
            self._whole, labels=labels, segments=range(n_blocks * count * PARTS)
        )
        reducer = passes.Blocks(*self._reducer_fields(), count * PARTS, self._head)
        sums, _ = self._backend.totals(self._job, reducer, Rectangle(whole, None))
        sums[1] = sums[0] - sums[1]
        sums = sums.reshape(2, n_blocks, count, PARTS, count, PARTS)
        sums /= np.outer(self._mean_weights, self._mean_weights)[:, None, :, None]
        sizes = whole.as_segments().sizes().reshape(n_blocks, count, PARTS)
        return sums, sizes.astype(np.float64)

    def _of_tail(self, sums: Doubles, sizes: Doubles) -> Doubles:
        """Return the tail's sums over all pairs, as its means in the blocks estimate them."""
        means = errors.block_means(sums, sizes).mean(axis=0)
        pairs = np.outer(self._sizes, self._sizes) - np.diag(self._sizes)
        return means * pairs * np.outer(self._mean_weights, self._mean_weights)

    def _reducer_fields(self) -> tuple[tuple[Formula], Precision, Backend]:
        return (self._formula,), self._job.precision, self._backend.inner
