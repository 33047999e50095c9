"""`importance_weights` and its result."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks, settings
from shiftgauge._base.result import Result, paragraphs, printable
from shiftgauge._base.types import Data, Doubles, Seed
from shiftgauge._engine import Sample
from shiftgauge._engine.kernels.classes import Kernel, RadialKernel
from shiftgauge._engine.kernels.fitting import checked
from shiftgauge._learn.weights import matching
from shiftgauge._tables.door import is_table

if TYPE_CHECKING:
    from shiftgauge._learn.bins import Bins
    from shiftgauge._tables.pairing import Paired

Names = Iterable[Hashable] | Hashable | None

_PENALTY = 0.1
_LEAST_PENALTY = 1e-6
_LEAST_IN_FLOAT32 = 1e-3  # A smaller penalty would let the weights follow float32's rounding.
_NOTABLE_SHARE = 0.05
_PROBED_ROWS = 1000
_MOST_CELLS, _MOST_COLUMNS = 200_000, 256  # This much of each array is tested for support.
_FEW_ROWS, _FEW_SHARE = 30, 0.05


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class ImportanceWeights(Result):
    """Holds the result of `importance_weights`."""

    weights: Doubles
    """One for each source row. None is negative, and their mean is 1."""
    effective_size: float
    """The number of equally weighted rows whose mean would be as precise."""
    mmd2_before: float
    mmd2_after: float
    """The biased MMD^2 between the weighted source and the target, over all pairs of rows."""
    unsupported: float
    """The share of the target that no source row stands for, as `estimate_performance` tests it."""
    converged: bool
    """It is always true, since a search that falls short raises an error."""
    method: str
    kernel: Kernel
    """The kernel of the two MMD^2, with its bandwidth fitted."""
    left_out: dict[Hashable, str]
    """The columns of a table that were not matched, each with the reason."""

    def __str__(self) -> str:
        size = len(self.weights)
        texts = [
            f"The weights take the MMD^2 from {self.mmd2_before:.3g} to {self.mmd2_after:.3g}, and "
            f"leave an effective size of {self.effective_size:,.0f} of {size:,} rows."
        ]
        if self.unsupported >= _NOTABLE_SHARE:
            texts.append(
                f"About {self.unsupported:.0%} of the target lies where the source has no rows. "
                "No weights can stand for that part."
            )
        if self.effective_size < max(min(_FEW_ROWS, size / 2), _FEW_SHARE * size):
            texts.append("A few rows carry most of the weight, so a weighted mean will be noisy.")
        for name, reason in self.left_out.items():
            texts.append(f"Left out: {printable(name)} ({reason}).")
        return paragraphs(*texts)


def importance_weights(
    source: Data,
    target: Data,
    *,
    method: Literal["kernel", "classifier"] = "kernel",
    kernel: Kernel | None = None,
    penalty: float | None = None,
    columns: Names = None,
    ignore: Names = None,
    categorical: Names = None,
    rng: Seed = 0,
) -> ImportanceWeights:
    """Weigh the source's rows so that they resemble the target's.

    Parameters
    ----------
    source, target : array_like, or tables as in `compare`
        Tables are encoded as in `compare`, and may hold categories and missing cells. So are arrays
        whose columns have unlike scales, unless a kernel is given. Other arrays, such as
        embeddings, are taken as they are. Leave labels out.
    method : {"kernel", "classifier"}
        ``"kernel"`` is kernel mean matching: it minimises MMD^2 + penalty |w|^2 over weights w that
        sum to 1.
        ``"classifier"`` takes the odds of boosted trees that tell the samples apart, cross-fitted
        and calibrated. It leaves more MMD, and all weights equal if the trees find no shift.
        Under both, a column of over 32 categories whose shares moved gets the target's shares.
    kernel : Kernel, optional
        One with a bandwidth; by default `Gaussian` at the median distance of the pooled rows.
    penalty : float, optional
        For kernel mean matching; by default 0.1. A larger one leaves a larger effective size, and
        more of the shift.
    columns, ignore, categorical : list, optional
        As in `compare`. With any of them, arrays are read as tables too.
    rng : optional
        Whatever `numpy.random.default_rng` takes. By default the result is always the same.

    Examples
    --------
    >>> source, target = {"plan": ["free", "paid"] * 200}, {"plan": ["free"] + ["paid"] * 3}
    >>> found = sg.importance_weights(source, target)
    >>> found.weights[:2].round(2), round(found.effective_size)
    (array([0.5, 1.5]), 320)
    """
    from shiftgauge._learn import overlap  # It imports scikit-learn.

    checks.choice("method", method, ("kernel", "classifier"))
    if penalty is not None and method != "kernel":
        raise ValueError('penalty is for method="kernel"')
    penalty = _PENALTY if penalty is None else checks.positive("penalty", penalty)
    if penalty < _LEAST_PENALTY:
        raise ValueError(f"penalty must be at least {_LEAST_PENALTY:g}, not {penalty:g}")
    may_encode = kernel is None  # A given kernel is meant for the user's own units.
    if not isinstance(kernel := checked(kernel), RadialKernel):
        raise ValueError(f"kernel must have a bandwidth, as sg.Gaussian() has, not {kernel!r}")

    has_options = any(option is not None for option in (columns, ignore, categorical))
    tables = None
    if has_options or is_table(source) or is_table(target):
        tables = _read(source, target, columns, ignore, categorical)
    else:
        samples = _engine.as_samples({"source": source, "target": target})
        if may_encode and _have_unlike_columns(samples):
            tables = _read(samples[0].on_host(), samples[1].on_host())
    first, second = samples = _encoded(tables) if tables else samples
    generator = _engine.generator(rng)
    fitted = kernel._fitted(samples)
    bins = _binned(tables or _as_tables(first, second, method, generator))
    found = overlap.overlap(*bins, generator)

    with settings.config(precision=_precision(penalty)):
        discrepancy = matching.Discrepancy(fitted._formula(), first, second)
        if method == "kernel":
            witness = matching.best_weights(discrepancy, penalty, generator)
            if bins[0].wide.any():  # The encoding blurs so many categories.
                witness = discrepancy.witness(overlap.raked(witness.weights, *bins, bins[0].wide))
        else:
            witness = discrepancy.witness(found.weights)
    return ImportanceWeights(
        weights=witness.weights / witness.weights.mean(),
        effective_size=float(1 / (witness.weights @ witness.weights)),
        mmd2_before=discrepancy.unweighted.mmd2,
        mmd2_after=witness.mmd2,
        unsupported=found.unsupported,
        converged=True,
        method=method,
        kernel=fitted,
        left_out=tables.left_out if tables else {},
    )


def _have_unlike_columns(samples: list[Sample]) -> bool:
    """Return whether the columns are different quantities, of which the largest would rule."""
    from shiftgauge._tables import items  # It imports Arrow.

    return items.are_unlike(np.concatenate([sample.probe(_PROBED_ROWS) for sample in samples]))


def _precision(penalty: float) -> Literal["auto", "float64"]:
    """Return a precision in which the search can converge."""
    if penalty < _LEAST_IN_FLOAT32 or settings.current().precision == "float64":
        return "float64"
    return "auto"


def _binned(tables: Paired) -> tuple[Bins, Bins]:
    from shiftgauge._learn.bins import Binner

    columns = [tables.source.columns[pair.name] for pair in tables.pairs]
    binner = Binner(columns, np.arange(tables.source.size))
    by_name = {pair.name: pair for pair in tables.pairs}
    return binner.reference, binner.batch(by_name, tables.target.size)


def _read(source: Data, target: Data, *names: Names) -> Paired:
    """Return two tables, given any of `columns`, `ignore` and `categorical`."""
    from shiftgauge._tables import schema, selection  # They import Arrow.

    return schema.paired(source, target, selection.options(*names))


def _encoded(tables: Paired) -> list[Sample]:
    from shiftgauge._tables import encoding

    return _engine.as_samples(
        dict(zip(("source", "target"), encoding.of_both(tables), strict=True))
    )


def _as_tables(source: Sample, target: Sample, method: str, rng: np.random.Generator) -> Paired:
    """Return two arrays as tables. If only their support is wanted, a part of them is enough."""
    if method == "classifier":
        return _read(source.on_host(), target.on_host(), range(source.width))
    most = max(_MOST_CELLS // source.width, _PROBED_ROWS)
    parts = [
        own.take(np.sort(rng.choice(own.size, min(own.size, most), replace=False))).on_host()
        for own in (source, target)
    ]
    widest = np.argsort(-np.concatenate(parts).var(axis=0), kind="stable")[:_MOST_COLUMNS]
    return _read(parts[0][:, widest], parts[1][:, widest], range(len(widest)))
