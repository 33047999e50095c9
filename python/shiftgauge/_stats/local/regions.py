"""The places where one sample has too many rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Result, paragraphs, table
from shiftgauge._base.types import Data, Indices, Seed
from shiftgauge._stats.local import outlines, scan
from shiftgauge._stats.local.outlines import Outline

_RESAMPLES, _MOST_RESAMPLES = 1000, 100_000  # with the observed one
_MOST_SHOWN = 12


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class Region(Result):
    """One place where a sample has too many rows. All rows are positions, counted from 0."""

    side: Literal["x", "y"]
    """The sample that has the excess: ``"y"`` for what is new, and ``"x"`` for what has gone."""
    x_rows: Indices
    y_rows: Indices
    examples: Indices
    """Up to five rows of that sample, the most central first."""
    pvalue: float
    """That of its strongest neighbourhood, adjusted for all the places that were searched."""
    texts: tuple[str, ...] = ()
    """In a report, the free text beside each example, if the table has any."""

    @classmethod
    def _of(cls, outline: Outline, positions: Indices, n_x: int) -> Region:
        """Return an outline's region, given each pooled row's position in its own sample."""
        return cls(
            side="y" if outline.side else "x",
            x_rows=positions[outline.rows[outline.rows < n_x]],
            y_rows=positions[outline.rows[outline.rows >= n_x]],
            examples=positions[outline.examples],
            pvalue=outline.pvalue,
        )


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class ShiftedRegions(Result):
    """Holds the result of `shifted_regions`. It prints as a table."""

    pvalue: float
    """The p-value for any region at all."""
    regions: tuple[Region, ...]
    """Those that were found at `alpha`, the surest first."""
    alpha: float

    def __str__(self) -> str:
        if not self.regions:
            return paragraphs(
                f"No region has too many rows of either sample at {self.alpha:g} (p = "
                f"{self.pvalue:.3g}). A slight or widespread shift is not ruled out."
            )
        rows = (
            [own.side, len(own.x_rows), len(own.y_rows), f"{own.pvalue:.3g}", own.examples.tolist()]
            for own in self.regions[:_MOST_SHOWN]
        )
        text = table(["more in", "rows of x", "rows of y", "p", "examples"], rows)
        n_more = len(self.regions) - _MOST_SHOWN
        return f"{text}\n... and {n_more:,} more" if n_more > 0 else text


def shifted_regions(x: Data, y: Data, *, alpha: float = 0.05, rng: Seed = None) -> ShiftedRegions:
    """Find the places where one sample has too many rows: what is new in y, and what has gone.

    It counts each sample's rows among every row's nearest neighbours, and shuffles the labels to
    see how far chance goes. If the rows are independent and nothing has shifted, it reports any
    region with a chance of at most `alpha`. A region's outline describes it, and is not tested.

    It is far better than `mmd_test` at a small new topic, and worse at a slight shift of all the
    rows. For rows in groups or in time, use `compare`.

    Parameters
    ----------
    x, y : array_like or path
        Embeddings, as `mmd2` takes them. Distances are Euclidean, so for cosines scale the rows to
        length 1.
    alpha : float
        At least 0.0001.
    rng : optional
        Whatever `numpy.random.default_rng` takes.

    Examples
    --------
    >>> import numpy as np
    >>> x, y = np.random.default_rng(0).normal(size=(2, 500, 32))
    >>> y[:20] = 3 + y[:20] / 2
    >>> (region,) = sg.shifted_regions(x, y, rng=0).regions
    >>> region.side, region.y_rows.tolist() == list(range(20))
    ('y', True)
    """
    if (alpha := checks.probability("alpha", alpha)) < 10 / _MOST_RESAMPLES:
        raise ValueError(f"alpha must be at least {10 / _MOST_RESAMPLES:g}, not {alpha:g}")
    first, second = samples = _engine.as_samples({"x": x, "y": y})
    for sample in samples:
        sample.require_rows(scan.FEWEST_ROWS, "a search for regions")
    generator = _engine.generator(rng, for_pass=False)
    in_y = np.arange(first.size + second.size) >= first.size
    scanned = scan.Scan(scan.neighbours_of(samples, generator), in_y, generator)
    labels = scan.shuffles(in_y, generator)
    null = scanned.evidence(labels, max(_RESAMPLES, round(10 / alpha)))
    found = outlines.outlines(scanned, labels(slice(0, 1))[:, 0], null, alpha)
    positions = np.concatenate([np.arange(own.size) for own in samples])
    return ShiftedRegions(
        pvalue=float(outlines.pvalues_of(null[:1], null)[0]),
        regions=tuple(Region._of(own, positions, first.size) for own in found),
        alpha=alpha,
    )
