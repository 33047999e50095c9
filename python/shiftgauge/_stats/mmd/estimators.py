"""Maximum mean discrepancy, and the scores built on it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, cast

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.types import Data, Doubles, Indices, Seed
from shiftgauge._engine import Factor, Formula, Sample
from shiftgauge._engine.kernels.classes import Gaussian, Kernel, Polynomial, RadialKernel
from shiftgauge._engine.kernels.fitting import checked, formula_for, without_origin
from shiftgauge._stats.mmd import blocks, means
from shiftgauge._stats.sketch import scope
from shiftgauge._stats.units import units_of

QUADRATIC = ("unbiased", "biased")
_ESTIMATORS = (*QUADRATIC, "sketch", "block", "linear")


def mmd2(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | None = None,
    estimator: Literal["unbiased", "biased", "sketch", "block", "linear"] = "unbiased",
    x_weights: Data | None = None,
    y_weights: Data | None = None,
    block_size: int | None = None,
    effort: float = 1.0,
    rng: Seed = None,
) -> float:
    """The squared maximum mean discrepancy, E k(x, x') + E k(y, y') - 2 E k(x, y).

    Parameters
    ----------
    x, y : array_like, shapes (m, d) and (n, d)
        Rows are observations; a 1-D array is one feature.
    kernel : Kernel, optional
        By default `Gaussian` at the median distance of the pooled rows. To compare values across
        calls, fix the bandwidth: see `Kernel.resolve`.
    estimator : {"unbiased", "biased", "sketch", "block", "linear"}
        ``"unbiased"`` leaves out the terms k(x_i, x_i), so it can be negative. ``"biased"`` keeps
        them, and equals trace(KM). Both skip most pairs of large samples, where the accuracy of
        `config`'s precision allows. The other three take linear time, and are unbiased for the
        first. ``"sketch"`` is by far the closest: it sums the kernel's quadratic part over all
        pairs, and the rest over random blocks. It takes a kernel with a bandwidth or `Energy`,
        and is exact up to 4,096 pooled rows. ``"block"`` averages the unbiased estimate over
        disjoint random blocks, and ``"linear"`` takes disjoint random quadruples of rows.
    x_weights, y_weights : array_like, optional
        Non-negative, on any scale; for the first two estimators. With ``"biased"``, whole weights
        match repeated rows under a given sigma. A fitted bandwidth ignores rows of weight 0, and
        other weights do not move it.
    block_size : int, optional
        Rows of the smaller sample in a block; by default the root of its size, up to 256. The
        larger sample gives rows in proportion, up to four times as many.
    effort : float
        For the sketch: the work for each row grows in proportion, and the error falls.
    rng : optional
        Whatever `numpy.random.default_rng` takes; used by the last three estimators.

    Examples
    --------
    >>> round(sg.mmd2([0, 1, 2], [1, 3], kernel=sg.Gaussian(1.0), estimator="biased"), 6)
    0.211966
    """
    checks.choice("estimator", estimator, _ESTIMATORS)
    if block_size is not None and estimator != "block":
        raise ValueError(f'block_size is for estimator="block", not {estimator!r}')
    effort = scope.checked_effort(effort, "estimator", estimator)
    if estimator == "sketch":
        scope.require_distances(checked(kernel))
    weighted = x_weights is not None or y_weights is not None
    if isinstance(kernel, RadialKernel) and kernel.sigma and estimator in QUADRATIC:
        found = None if weighted else _engine.small_sums(kernel._formula(), x, y)
        if found:
            return from_sums(*found, len(x), len(y), estimator)

    warn_of_lost_gradient([x, y])
    samples = source, target = _engine.as_samples({"x": x, "y": y})
    require_rows(samples, estimator)
    if weighted:
        if estimator not in QUADRATIC:
            raise ValueError(f'weights are for estimator="unbiased" or "biased", not {estimator!r}')
        a = normalised("x_weights", x_weights, source, estimator)
        b = normalised("y_weights", y_weights, target, estimator)
        fitted = checked(kernel)._fitted(samples, weighted_rows(np.concatenate([a, b])))
        return _weighted(without_origin(fitted._formula()), samples, a, b, estimator)

    formula = without_origin(formula_for(kernel, samples))
    if estimator in QUADRATIC:
        return of_factors([Factor(formula, samples)], estimator)
    if estimator == "sketch" and not scope.pays(samples):
        return of_factors([Factor(formula, samples)], "unbiased")
    rng = _engine.generator(rng)
    if estimator == "sketch":
        return sketched(formula, samples, scope.work_for(effort), rng)
    if estimator == "block":
        rows = units_of(source.size, target.size)
        return float(blocks.block_terms([formula], samples, rows, block_size, rng)[0].mean())
    return float(blocks.linear_terms(formula, source, target, rng).mean())


def warn_of_lost_gradient(given: Iterable[Data], loss: str = "MMDLoss") -> None:
    if any(map(checks.records_gradient, given)):
        checks.warn(
            "this MMD is a plain number, so no gradient flows through it; to train on it use "
            f"shiftgauge.torch.{loss}, and to only measure it pass detached tensors",
            once=True,
        )


def require_rows(samples: Iterable[Sample], estimator: str) -> None:
    if estimator != "biased":
        for sample in samples:
            sample.require_rows(2, f"the {estimator} estimator")


def of_factors(factors: Sequence[Factor], estimator: str) -> float:
    """Return the unbiased or the biased MMD^2 between the two samples that the factors pool."""
    x, y = factors[0].rows
    sums = _engine.segment_sums(factors, least_size=min(x.size, y.size))
    value = from_sums(*sums, x.size, y.size, estimator)
    formula, across = factors[0].formula, sums[0].item(1) / (x.size * y.size)
    if estimator == "biased" and means.cancels(formula, value, across):
        return means.mmd2(formula, [x, y])
    return value


def sketched(
    formula: Formula, samples: Sequence[Sample], work: scope.Work, rng: np.random.Generator
) -> float:
    """Return an estimate whose mean over the generator's draws is the exact unbiased MMD^2."""
    sums = _engine.estimated_sums(Factor(formula, samples), work.block_size, rng)
    return from_sums(*sums, samples[0].size, samples[1].size, "unbiased")


def from_sums(sums: Doubles, diagonal: Doubles, m: int, n: int, estimator: str) -> float:
    """Return the unbiased or the biased MMD^2, given the segment sums of two samples."""
    xx, xy, yy = sums.item(0), sums.item(1), sums.item(3)
    across = 2 * xy / (m * n)
    if estimator == "unbiased":
        return xx / (m * (m - 1)) + yy / (n * (n - 1)) - across
    return max(0.0, (xx + diagonal.item(0)) / m**2 + (yy + diagonal.item(1)) / n**2 - across)


def normalised(name: str, weights: Data | None, sample: Sample, estimator: str) -> Doubles:
    """Return the user's weights, checked and scaled to sum to 1."""
    if weights is None:
        return np.full(sample.size, 1 / sample.size)
    values = _engine.as_vector(name, weights, sample)
    if values.min() < 0:
        raise ValueError(f"{name} is negative at row {values.argmin()}: {values.min()}")
    if not values.any():
        raise ValueError(f"{name} are all zero")
    values = values / values.max()
    if estimator == "unbiased" and _off_diagonal_mass(values) < 1e-200:
        raise ValueError(f"the unbiased estimator needs at least 2 rows with positive {name}")
    shares: Doubles = values / values.sum()
    return shares


def weighted_rows(weights: Doubles) -> Indices | None:
    """Return the rows that a bandwidth is fitted to, or None for all: those of positive weight."""
    return None if weights.all() else np.flatnonzero(weights)


def _off_diagonal_mass(weights: Doubles) -> float:
    """Return the sum of w_i w_j over i != j. 1 - sum(w^2) would cancel if one weight dominates."""
    top = int(weights.argmax())
    rest = np.delete(weights, top)
    total = rest.sum()
    return float(total * (2 * weights[top] + total) - np.square(rest).sum())


def _weighted(
    formula: Formula, samples: list[Sample], a: Doubles, b: Doubles, estimator: str
) -> float:
    weights = np.concatenate([a, b])
    sums, diagonal = _engine.segment_sums(
        [Factor(formula, samples)], weights=weights, least_size=1 / weights.max()
    )
    xx, xy, _, yy = sums.ravel()
    if estimator == "unbiased":
        return float(xx / _off_diagonal_mass(a) + yy / _off_diagonal_mass(b) - 2 * xy)
    value = max(0.0, float(xx + yy + diagonal.sum() - 2 * xy))
    return means.mmd2(formula, samples, weights) if means.cancels(formula, value, xy) else value


def mmd(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | None = None,
    x_weights: Data | None = None,
    y_weights: Data | None = None,
) -> float:
    """The distance between the samples' mean embeddings: the root of the biased `mmd2`.

    With a fixed kernel it is a metric. The parameters are those of `mmd2`.

    Examples
    --------
    >>> sg.mmd([0, 2], [3, 5], kernel=sg.Linear())
    3.0
    """
    return math.sqrt(
        mmd2(x, y, kernel=kernel, estimator="biased", x_weights=x_weights, y_weights=y_weights)
    )


def trace_km(k: Data, n_source: int) -> float:
    """trace(KM), the biased MMD^2, from a stored Gram matrix: one pass over K, and no M.

    Parameters
    ----------
    k : array_like, shape (m + n, m + n)
        The Gram matrix of the pooled rows, source rows first.
    n_source : int
        m.

    Examples
    --------
    >>> round(sg.trace_km(sg.gram([0, 1, 2, 1, 3], kernel=sg.Gaussian(1.0)), 3), 6)
    0.211966
    """
    return _engine.trace_km(k, n_source)


def pairwise_mmd2(
    samples: Iterable[Data] | Mapping[object, Data],
    *,
    kernel: Kernel | None = None,
    estimator: Literal["unbiased", "biased"] = "unbiased",
) -> Doubles:
    """`mmd2` between every two of several samples, with one kernel, in one pass.

    Parameters
    ----------
    samples : sequence or dict of array_like
        With the same columns, and any numbers of rows.
    kernel : Kernel, optional
        By default `Gaussian` at the median distance of all the rows.
    estimator : {"unbiased", "biased"}

    Returns
    -------
    ndarray
        Symmetric and float64, in the order of `samples`, with zeros on the diagonal. A sample
        with too few rows for the estimator has NaN in its row and column.

    Examples
    --------
    >>> sg.pairwise_mmd2([[0, 2], [3, 5], [1]], kernel=sg.Linear(), estimator="biased")
    array([[0., 9., 0.],
           [9., 0., 9.],
           [0., 9., 0.]])
    """
    checks.choice("estimator", estimator, QUADRATIC)
    named = named_samples("samples", samples)
    warn_of_lost_gradient(named.values())
    filled = {f"samples[{key!r}]": data for key, data in named.items() if not _is_empty(data)}
    handles = dict(zip(filled, _engine.as_samples(filled), strict=True)) if filled else {}
    kept = {name: own for name, own in handles.items() if own.size > (estimator == "unbiased")}
    is_kept = np.array([f"samples[{key!r}]" in kept for key in named])
    values = np.zeros((len(named), len(named)))
    if kept:
        values[np.ix_(is_kept, is_kept)] = _pairwise(list(kept.values()), kernel, estimator)
    found = _engine.narrowed(values, np.float64, _engine.device_of(handles.values()))
    for place in np.flatnonzero(~is_kept).tolist():
        found[place] = found[:, place] = math.nan
    return cast("Doubles", found)


def _is_empty(data: Data) -> bool:
    shape = (len(data),) if isinstance(data, (list, tuple)) else getattr(data, "shape", ())
    return tuple(shape[:1]) == (0,)


def _pairwise(handles: list[Sample], kernel: Kernel | None, estimator: str) -> Doubles:
    formula = without_origin(formula_for(kernel, handles))
    sizes = np.array([sample.size for sample in handles], np.float64)
    sums, diagonal = _engine.segment_sums([Factor(formula, handles)], least_size=sizes.min())
    if estimator == "unbiased":
        within = sums.diagonal() / (sizes * (sizes - 1))
    else:
        within = (sums.diagonal() + diagonal) / sizes**2
    across = sums / np.outer(sizes, sizes)
    values: Doubles = np.add.outer(within, within) - 2 * across
    np.fill_diagonal(values, 0)
    if estimator == "biased":
        for i, j in np.argwhere(np.triu(means.cancels(formula, values, across), 1)):
            values[i, j] = values[j, i] = means.mmd2(formula, [handles[i], handles[j]])
    return values if estimator == "unbiased" else np.maximum(values, 0)


def named_samples(name: str, samples: Iterable[Data] | Mapping[object, Data]) -> dict[object, Data]:
    """Return the samples by name: a dict's by its keys, and a sequence's by position."""
    one_table = getattr(samples, "ndim", None) == 2 or hasattr(type(samples), "columns")
    if one_table or not isinstance(samples, Iterable):
        raise TypeError(f"{name} must be a list or dict of samples, not a {type(samples).__name__}")
    named: dict[object, Data] = dict(
        samples.items() if isinstance(samples, Mapping) else enumerate(samples)
    )
    if not named:
        raise ValueError(f"{name} is empty")
    return named


def cmmd(x: Data, y: Data, *, estimator: Literal["biased", "unbiased"] = "biased") -> float:
    """CMMD between two sets of unit-length CLIP embeddings: 1000 `mmd2`, Gaussian with sigma 10.

    The default estimator is that of its authors' code. Its bias shrinks as the samples grow, so
    compare scores only at equal sizes, or pass ``estimator="unbiased"``.
    """
    checks.choice("estimator", estimator, QUADRATIC)
    return 1000 * mmd2(x, y, kernel=Gaussian(10.0), estimator=estimator)


def kid(x: Data, y: Data) -> float:
    """The kernel Inception distance between two sets of features: unbiased `mmd2`, `Polynomial()`.

    It uses all the rows, so it has the expectation of the usual mean over subsets, and less noise.
    """
    return mmd2(x, y, kernel=Polynomial())
