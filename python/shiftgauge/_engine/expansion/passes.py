"""An expansion's two passes. As batch jobs, they stream, resume and run on a cluster."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shiftgauge._base import progress, settings
from shiftgauge._base.types import Doubles, Floats
from shiftgauge._engine.backends.batch.reducers import ByRows, Rectangle, SegmentSums
from shiftgauge._engine.backends.batch.stripes import Chunk, Readable
from shiftgauge._engine.backends.gpu.backend import Gpu
from shiftgauge._engine.backends.interface import Factor, Formula, Job
from shiftgauge._engine.backends.profiles import Term
from shiftgauge._engine.data.sample import Sample
from shiftgauge._engine.expansion.heads import Head
from shiftgauge._engine.expansion.places import beside, on_host, placed

_BINS_IN_OCTAVE, _OCTAVES = 16, 40
EDGES = np.exp2(
    np.arange(-_OCTAVES * _BINS_IN_OCTAVE, _OCTAVES * _BINS_IN_OCTAVE) / _BINS_IN_OCTAVE
)
"""Rows are counted by their squared distance from the centre, in bins that end at these."""

_PRODUCTS = Formula("dot", (Term("identity"),))
# Moments are added in the job's type over this many rows, and then in float64.
_FEWEST_ROWS, _MOST_ROWS = 1024, 2048


def counted(squares: Doubles) -> Doubles:
    """Return how many rows fall in each bin. The last bin has all that lie further out."""
    places = EDGES.searchsorted(squares).clip(max=len(EDGES) - 1)
    return np.bincount(places, minlength=len(EDGES)).astype(np.float64)


@dataclass(frozen=True)
class Moments(ByRows):
    """Each sample's moments, its head's and its kernel's sums over i = j, and its bins."""

    stored_name = "Moments"

    head: Head

    def pairs(self, rectangle: Rectangle[Readable]) -> int:
        return rectangle.rows.size * (self.head.shape[1] + 1) // 2

    def zeros(self, rectangle: Rectangle[Readable]) -> list[Doubles]:
        count = len(rectangle.rows.segments)
        return [np.zeros((count, *shape)) for shape in (self.head.shape, (2,), EDGES.shape)]

    def in_chunks(self, tile: Rectangle[Readable], length: int) -> Sequence[Doubles]:
        totals, dtype = self.zeros(tile), self.precision.arithmetic.dtype
        products = np.empty(self.head.shape, dtype)
        if not isinstance(self.backend, Gpu):
            length = min(length, int(np.clip(self.head.shape[0], _FEWEST_ROWS, _MOST_ROWS)))
        with progress.passes(self.pairs(tile)):
            for part in tile.rows.cut(length):
                weights, start = np.ones(part.size) if part.weights is None else part.weights, 0
                for piece, sample in zip(
                    part.pieces, Chunk(part, stays=True).stacks[0], strict=True
                ):
                    own = [total[piece.place - tile.rows.segments.start] for total in totals]
                    self._add_rows(own, sample, weights[start : start + sample.size], products)
                    start += sample.size
                progress.advance(self.pairs(Rectangle(part, None)))
        return totals

    def _add_rows(
        self, totals: list[Doubles], rows: Sample, weights: Doubles, products: Doubles
    ) -> None:
        moments, own_sums, counts = totals
        lifted = self.head.lifted(placed(rows, self.backend), products.dtype)
        features, masses = lifted.features, weights * lifted.factors
        own_sums += [(weights**2 * own).sum() for own in (lifted.own_heads, lifted.own_kernels)]
        counts += counted(lifted.squares[weights > 0])
        if isinstance(features, np.ndarray):
            moments += self._moments(features, masses, products)
        else:  # In float64, which no setting of PyTorch's can turn into TF32.
            wide = features.double()
            moments += on_host(
                wide.T @ (wide[:, -products.shape[1] :] * beside(masses, wide)[:, None])
            )

    def _moments(self, features: Floats, masses: Doubles, products: Floats) -> Floats:
        """Return the weighted sum of the features' outer products. It overwrites both arrays."""
        # Scaling by a power of two keeps tiny weights clear of float32's underflow.
        scale = math.ldexp(1, math.frexp(masses.max())[1])
        if masses.min() < masses.max():
            features *= np.sqrt(masses / scale).astype(products.dtype)[:, None]
        else:
            scale = masses[0]
        # The moments are the inner products between the features' columns.
        columns = Sample("", features.T, 0.0)
        last = None if products.shape[1] > 1 else [columns.take(slice(-1, None))]
        with settings.config(progress=False):
            self.backend.store(Job([Factor(_PRODUCTS, [columns], last)], self.precision), products)
        return products if scale == 1 else np.multiply(products, scale, dtype=np.float64)


@dataclass(frozen=True)
class Blocks(SegmentSums):
    """The segment sums inside blocks, with one output for the kernel and one for its head."""

    stored_name = "Blocks"
    may_be_brief, rows_stay = False, True

    head: Head

    def _outputs(self) -> int:
        return 2

    def compute(self, job: Job, rows: Chunk, cols: Chunk | None) -> Sequence[Doubles]:
        of_rows = rows.stripe.as_segments(None if cols else self._block_in(rows.stripe))
        sums = self.head.sums(self.backend, job, of_rows, cols and cols.stripe.as_segments())
        return sums, np.zeros(sums.shape[:2])
