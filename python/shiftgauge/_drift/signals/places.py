"""The regions of an embedding column: their evidence, and what a report shows of them."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.types import Doubles, Floats, Indices
from shiftgauge._stats.inference.family import Resamples
from shiftgauge._stats.local import outlines, scan
from shiftgauge._stats.local.outlines import Outline
from shiftgauge._stats.local.regions import Region
from shiftgauge._stats.sketch.pool import leading_directions
from shiftgauge._tables.pairing import Pair
from shiftgauge._tables.selection import Selection

MEASURE = "region"
"""The name of the departure."""

_MOST_ROWS = 32_768
_ALPHA = 0.05
_USUAL_EVIDENCE = 3  # Chance hardly takes the evidence this far under 0.
_DOTS, _DOTS_OF_REGION, _MOST_REGIONS = 600, 40, 8


class Places:
    """Holds the scan of one column, on the resamples that all the report's statistics share."""

    def __init__(
        self, pair: Pair, rows: Indices, resamples: Resamples, rng: np.random.Generator
    ) -> None:
        self._pair, self._rows, self._n_source = pair, rows, int(pair.counts[0].sum())
        sample = _engine.as_sample(str(pair.name), pair.vectors[rows])
        self._scan = scan.Scan(scan.neighbours_of([sample], rng), rows >= self._n_source, rng)
        of_bins, bins = resamples.sides(), resamples.bins[rows]
        self._observed: Floats = of_bins[bins, 0]
        highest = self._scan.evidence(lambda own: of_bins[bins, own], of_bins.shape[1])
        self._null, self.evidence = highest, resamples.of_gaps(highest - highest.min())
        # A calibration has no resamples to centre the labels on, so this takes the plain ones.
        plain = self._scan.evidence(scan.shuffles(self._scan.in_y, rng), 1)[0]
        self.departure = max(plain + _USUAL_EVIDENCE, 0.1) / np.sqrt(pair.counts[1, 1:].sum())
        self._outlines: list[Outline] | None = None

    @classmethod
    def of(cls, pair: Pair, resamples: Resamples, rng: np.random.Generator) -> Places | None:
        """Return the scan of the rows that resamples move, or None if there are too few."""
        rows = np.flatnonzero((pair.codes > 0) & (resamples.bins < resamples.n_bins - 2))
        rows = np.sort(rng.permutation(rows)[:_MOST_ROWS])
        n_source = np.count_nonzero(rows < pair.counts[0].sum())
        has_enough = min(n_source, len(rows) - n_source) >= scan.NARROW
        return cls(pair, rows, resamples, rng) if has_enough else None

    def outlines(self) -> list[Outline]:
        """Return the regions that stand out within this column, in the numbers of its rows."""
        if self._outlines is None:
            self._outlines = [
                own._replace(rows=self._rows[own.rows], examples=self._rows[own.examples])
                for own in outlines.outlines(self._scan, self._observed, self._null, _ALPHA)
            ]
        return self._outlines

    def regions(self, source: Selection, target: Selection, pvalue: float) -> tuple[Region, ...]:
        """Return the regions in the tables' own positions. None is surer than its column."""
        found, positions = [], np.concatenate([source.rows, target.rows])
        for own in self.outlines() if pvalue <= _ALPHA else ():
            side, first = (target, self._n_source) if own.side else (source, 0)
            cells = (side.texts_beside(row - first).values() for row in own.examples)
            texts = tuple(" | ".join(filter(None, each)) for each in cells)
            region = Region._of(own, positions, self._n_source)
            sure = max(own.pvalue, pvalue)
            found.append(
                dataclasses.replace(region, pvalue=sure, texts=texts if any(texts) else ())
            )
        return tuple(found)

    def dots(self, rng: np.random.Generator) -> tuple[tuple[float, float, int, int], ...]:
        """Return some rows as places from 0 to 1 on a plane, each with its side and its region.

        Regions are numbered from 1, and 0 is none.
        """
        shown, numbers = self.outlines()[:_MOST_REGIONS], np.zeros(len(self._pair.codes), int)
        for number, own in enumerate(shown, 1):
            numbers[own.rows] = number
        others = rng.permutation(self._rows[numbers[self._rows] == 0])[:_DOTS]
        members = [rng.permutation(own.rows)[:_DOTS_OF_REGION] for own in shown]
        rows = np.concatenate([others, *members])
        vectors = self._pair.vectors[rows].astype(np.float64)
        vectors -= vectors.mean(axis=0)
        means = [vectors[numbers[rows] == k].mean(axis=0) for k in range(1, len(shown) + 1)]
        places = _on_plane(vectors, means, rng)
        places = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-300)
        sides = (rows >= self._n_source).astype(int)
        return tuple(
            zip(*places.round(3).T.tolist(), sides.tolist(), numbers[rows].tolist(), strict=True)
        )


def _on_plane(centred: Doubles, means: Sequence[Doubles], rng: np.random.Generator) -> Doubles:
    """Return the rows on a plane that has the regions' means evenly around its centre.

    The leading directions would hide a small region, so they serve only beside a single one.
    """
    if len(means) == 1:
        across = means[0] / (np.linalg.norm(means[0]) or 1)
        rest = centred - np.outer(centred @ across, across)
        return centred @ np.column_stack([across, leading_directions(rest, 1, rng)[0]])
    angles = np.arange(len(means)) * 2 * np.pi / max(len(means), 3)
    corners = np.column_stack([np.cos(angles), np.sin(angles)])
    return centred @ np.linalg.lstsq(np.array(means), corners, rcond=0.05)[0]
