"""The kernel two-sample test."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks, progress
from shiftgauge._base.result import Result
from shiftgauge._base.types import Data, Doubles, Indices, Seed
from shiftgauge._engine import Formula, Sample, Segments
from shiftgauge._engine.kernels import bandwidth, fitting
from shiftgauge._engine.kernels.classes import Gaussian, Kernel
from shiftgauge._stats import serial
from shiftgauge._stats.inference import adaptive, donors, family, permutation, sketched, strata
from shiftgauge._stats.inference.permutation import Splits
from shiftgauge._stats.mmd import estimators
from shiftgauge._stats.mmd.blocks import block_terms
from shiftgauge._stats.serial import RunLength
from shiftgauge._stats.sketch import scope
from shiftgauge._stats.units import Units, pair_sums


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class MMDTest(Result):
    """Holds the result of `mmd_test`."""

    statistic: float
    """With one kernel, the unbiased MMD^2. With several, with strata or sketched, a score."""
    pvalue: float
    mmd2: float
    """The unbiased MMD^2 under `kernel`, which says how large the shift is.

    The sketch and the block method estimate it.
    """
    kernel: Kernel
    """The one kernel given, or else the default Gaussian. Its bandwidth is fixed."""
    best_kernel: Kernel
    """The kernel under which the shift stands out most."""
    null_distribution: Doubles | None
    """The statistic of each resample. It is None for the block method."""
    run_length: int | None = None
    """How many consecutive rows stayed together, or None if rows or groups were resampled."""
    worst_stratum: Hashable | None = None
    """The stratum whose own test shows most, if any is large enough for one."""


def mmd_test(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | Sequence[Kernel] | None = None,
    method: Literal["permutation", "sketch", "block"] = "permutation",
    n_resamples: int = 999,
    x_groups: Data | None = None,
    y_groups: Data | None = None,
    run_length: RunLength = "auto",
    x_strata: Data | None = None,
    y_strata: Data | None = None,
    block_size: int | None = None,
    effort: float = 1.0,
    rng: Seed = None,
) -> MMDTest:
    """Test whether two samples come from the same distribution.

    The permutation method has an exact level, uses all the rows, and takes one pass over the kernel
    matrix however many resamples there are, since it permutes random bins of rows.

    Parameters
    ----------
    x, y : array_like, shapes (m, d) and (n, d)
    kernel : Kernel or list of Kernel, optional
        The test adapts over a list at no cost in level. The default is four Gaussians, from
        the scale of close neighbours up to the median distance, and needs no tuning.
    method : {"permutation", "sketch", "block"}
        ``"sketch"`` permutes the same bins on a sketch of the kernel matrix. It takes near-linear
        time, uses every row, keeps the exact level, and has about the same power. It needs kernels
        with a bandwidth. Up to 4,096 pooled rows it is the permutation method.
        ``"block"`` is a t-test on the MMD^2 of disjoint blocks. It takes linear time, is
        asymptotic, and has less power.
    n_resamples : int
        The p-value is at least ``1 / (n_resamples + 1)``. If there are no more splits than that,
        each is taken once.
    x_groups, y_groups : array_like, optional
        A label for each row. Rows with the same label in one sample may be dependent: they stay
        together, and their pairs are left out of `statistic`. The level is exact if the samples'
        groups are alike in size; if not, the resamples are widened to allow for it. A label in
        both samples is one donor, seen twice. With six or more such donors, and no strata, the
        test swaps each one's two sides, which count alike.
    run_length : "auto", int or None
        For time series: this many consecutive rows stay together, and the level is approximate.
        ``"auto"`` takes runs only if rows depend on the rows before them, and no sort explains
        that. None and 1 mean that the rows are independent. Groups take the place of ``"auto"``.
    x_strata, y_strata : array_like, optional
        A context for each row, such as its hour or region. The test then asks whether there is a
        shift beyond a changed mix of strata, on rows that are matched to have the same mix. A
        stratum on one side only is left out, with a warning. The level is exact for labels, and
        approximate for fractional numbers that seldom repeat, which are cut at quantiles.
        The 50 largest labels are each tested too, at one level for all.
    block_size : int, optional
        As in `mmd2`; it counts groups or runs where those are given.
    effort : float
        For the sketch: the work for each row grows in proportion. Below 0.25 it saves little time.
    rng : optional
        Whatever `numpy.random.default_rng` takes.

    Examples
    --------
    >>> sg.mmd_test(range(30), range(20, 50), rng=0).pvalue
    0.001
    """
    checks.choice("method", method, ("permutation", "sketch", "block"))
    effort = scope.checked_effort(effort, "method", method)
    if block_size is not None and method != "block":
        raise ValueError('block_size is for method="block"')
    n_resamples = checks.whole("n_resamples", n_resamples, 1)
    samples = _engine.as_samples({"x": x, "y": y})
    source, target = map(serial.of_sample, samples)
    given = strata.of_labels(x_strata, y_strata, source.size, target.size)
    units = serial.units_between(
        source, target, x_groups, y_groups, run_length, given.strata if given else None
    )
    units.require(2, "the test")
    rng = _engine.generator(rng)
    test = _Test(kernel, method, n_resamples, block_size, effort, rng)
    if not given:
        return test.run(
            samples, units, pairs=donors.pairs_of(x_groups, y_groups, source.size, target.size)
        )
    if method == "block":
        raise ValueError('strata are for method="permutation" or "sketch"')
    matched = given.matched(source.size, units, rng)
    rows = [samples[0].take(matched.x_rows), samples[1].take(matched.y_rows)]
    pooled, by_stratum = test.run(rows, matched.units, matched), {}
    for label, x_rows, y_rows in given.largest(source.size):
        own = strata.units_of_rows(units, x_rows, y_rows)
        if math.comb(sum(own.counts), min(*own.counts, 20)) > max(n_resamples + 1, 40):
            rows = [samples[0].take(x_rows), samples[1].take(y_rows - source.size)]
            by_stratum[label] = test.run(rows, own)
    return _with_strata(pooled, by_stratum)


class _Test(NamedTuple):
    """Holds the user's checked options."""

    kernel: Kernel | Sequence[Kernel] | None
    method: str
    n_resamples: int
    block_size: int | None
    effort: float
    rng: np.random.Generator

    def run(
        self,
        samples: list[Sample],
        units: Units,
        matched: strata.Matched | None = None,
        pairs: Indices | None = None,
    ) -> MMDTest:
        kernel, method, n_resamples, block_size, effort, rng = self
        kernels, handicaps = _candidates(kernel, samples)
        if method == "sketch":
            scope.require_bandwidths(kernels)
        formulas = [k._formula() for k in kernels]
        if units.kind != "groups":
            formulas = list(map(fitting.without_origin, formulas))
        if method == "block":
            outcome = _by_blocks(formulas, samples, units, block_size, handicaps is not None, rng)
            return _result(outcome, kernels, units)
        if pairs is None:
            splits = strata.splits(units, matched, n_resamples, rng)
        else:
            splits = donors.swaps(units, pairs, n_resamples, rng)
        if method == "sketch" and scope.pays(samples):
            work, default = scope.work_for(effort), kernel is None
            outcome = _by_sketch(formulas, samples, units, splits, work, rng, default=default)
        else:
            n_pairs = 0 if pairs is None else len(pairs)
            outcome = _by_permutation(formulas, samples, units, splits, handicaps, n_pairs)
        return _result(outcome, kernels, units)


def _with_strata(pooled: MMDTest, by_stratum: dict[Hashable, MMDTest]) -> MMDTest:
    """Join the test of all the strata, which gets half the level, and those of single ones.

    Their resamples are independent, and their observed splits are not. That errs on the safe side.
    """
    tests: list[Any] = [pooled, *by_stratum.values()]
    rows = [np.append(test.statistic, test.null_distribution) for test in tests]
    if not by_stratum or len(set(map(len, rows))) > 1:
        worst = min(by_stratum, key=lambda label: by_stratum[label].pvalue, default=None)
        return replace(pooled, worst_stratum=worst)
    evidence = family.from_tail(np.array(rows))
    evidence[1:] -= math.log(len(by_stratum))
    scores = evidence.max(axis=0)
    return replace(
        pooled,
        statistic=float(scores[0]),
        pvalue=permutation.pvalue(scores, permutation.TIE),
        null_distribution=scores[1:],
        worst_stratum=list(by_stratum)[int(evidence[1:, 0].argmax())],
    )


def on_splits(
    samples: list[Sample], units: Units, splits: Splits, method: str, rng: np.random.Generator
) -> MMDTest:
    """Run the default test, exact or sketched, on resamples that other statistics share."""
    kernels, handicaps = _candidates(None, samples)
    formulas = [k._formula() for k in kernels]
    if method == "sketch" and scope.pays(samples):
        work = scope.work_for(1.0)
        outcome = _by_sketch(formulas, samples, units, splits, work, rng, default=True)
    else:
        outcome = _by_permutation(formulas, samples, units, splits, handicaps)
    return _result(outcome, kernels, units)


def _result(outcome: _Outcome, kernels: list[Kernel], units: Units) -> MMDTest:
    return MMDTest(
        statistic=float(outcome.statistic),
        pvalue=float(outcome.pvalue),
        mmd2=float(outcome.mmd2),
        kernel=kernels[-1],
        best_kernel=kernels[outcome.best],
        null_distribution=outcome.null,
        run_length=units.run_length,
    )


def _candidates(kernel: object, samples: list[Sample]) -> tuple[list[Kernel], list[float] | None]:
    """Return the fitted kernels and, for an adaptive test, the handicap of each.

    A handicap is taken off a kernel's standardised score. The last kernel gives the reported
    `mmd2`, and is tested only if it is the only one.
    """
    if kernel is None:
        # Local shifts show best at about half the distance between close rows, and it takes few
        # other bandwidths to cover the rest. python -m benchmarks.quality.power is the evidence.
        *close, median = bandwidth.pooled_quantiles(samples, "euclidean", [0.01, 0.05, 0.5])
        finest, fine = (max(distance / 2, median / 1024) for distance in close)
        sigmas = finest, fine, math.sqrt(fine * median), median, median
        return [Gaussian(sigma) for sigma in sigmas], [0.9, 0, 0.7, 0.7]
    if isinstance(kernel, (list, tuple)):
        tested = fitting.several("kernel", kernel, ())
        return fitting.fitted_together([*tested, Gaussian()], samples), [0.0] * len(tested)
    return [fitting.checked(kernel)._fitted(samples)], None


class _Outcome(NamedTuple):
    """Holds what any method finds. `best` is the place of the most telling kernel."""

    statistic: float
    pvalue: float
    mmd2: float
    best: int = 0
    null: Doubles | None = None


def _by_permutation(
    formulas: list[Formula],
    samples: list[Sample],
    units: Units,
    splits: Splits,
    handicaps: list[float] | None,
    n_pairs: int = 0,
) -> _Outcome:
    """Test by permuting bins of units, whose kernel sums take one pass."""
    bins = Segments(splits.bin_of_unit, splits.marked.shape[1], least_size=units.least_size())
    if handicaps and formulas[-1] == formulas[-2]:
        formulas = formulas[:-1]
    whole, tested = pair_sums(formulas, samples, units, bins, apart=units.kind == "groups")
    if whole is not tested and not n_pairs and splits.stretch.max() > 1:
        least = donors.dependence(formulas[-1], samples, whole, tested)
        stretch = permutation.stretch_for_groups(units, splits.bin_of_unit, splits.marked, least)
        splits = splits._replace(stretch=stretch)
    weighted = donors.balanced(tested, n_pairs) if n_pairs else tested
    forms = adaptive.exact_forms(weighted, handicaps or [0.0])
    statistics = adaptive.statistics_of(forms, splits)
    mmd2 = statistics[-1, 0]
    if whole is not tested or len(forms) < len(formulas):
        mmd2 = adaptive.resampled([whole._replace(sums=whole.sums[-1:])], splits.marked[:1])[0, 0]
    if handicaps is not None:
        return _adapted(forms, statistics, splits, mmd2)
    row, tolerance = statistics[0], permutation.TIE * forms[0].magnitude
    pvalue = permutation.pvalue(row, tolerance)
    if n_pairs:  # The statistic that is shown weighs all rows alike, and its null moves with it.
        row += adaptive.resampled([tested], splits.marked[:1])[0, 0] - row[0]
    return _Outcome(row[0], pvalue, mmd2, null=row[1:])


def _by_sketch(
    formulas: list[Formula],
    samples: list[Sample],
    units: Units,
    splits: Splits,
    work: scope.Work,
    rng: np.random.Generator,
    *,
    default: bool,
) -> _Outcome:
    """Test by permuting the same bins, on forms that take a fixed amount of work for each row."""
    tested = formulas[:-1] or formulas
    bins = Segments(units.row_labels(splits.bin_of_unit), splits.marked.shape[1])
    size = sum(sample.size for sample in samples)
    of_estimate = size * (min(work.block_size, size) + samples[0].width // 2)
    with progress.passes(sketched.pairs_for(tested, size, work) + of_estimate):
        forms = sketched.sketch(
            tested, samples, bins, work, rng, default=default, of_series=units.spans is not None
        )
        mmd2 = estimators.sketched(formulas[-1], samples, work, rng)
    return _adapted(forms, adaptive.statistics_of(forms, splits), splits, mmd2)


def _adapted(
    forms: list[adaptive.Form], statistics: Doubles, splits: Splits, mmd2: float
) -> _Outcome:
    scores, best = adaptive.fused(forms, statistics, splits)
    return _Outcome(scores[0], permutation.pvalue(scores, permutation.TIE), mmd2, best, scores[1:])


def _by_blocks(
    formulas: list[Formula],
    samples: list[Sample],
    units: Units,
    block_size: int | None,
    several: bool,
    rng: np.random.Generator,
) -> _Outcome:
    """Test whether the mean MMD^2 of disjoint blocks is above 0, by Student's t."""
    from scipy.special import stdtr

    terms, magnitudes = block_terms(formulas, samples, units, block_size, rng, least_blocks=2)
    mmd2, blocks = terms[-1].mean(), terms.shape[1]
    if several:
        terms, magnitudes = terms[:-1], magnitudes[:-1]
    terms = terms / np.where(magnitudes > 0, magnitudes, 1)[:, None]
    means = terms.mean(axis=1)
    scores = means / np.maximum(terms.std(axis=1, ddof=1) / math.sqrt(blocks), permutation.TIE)
    # However alike the terms, each is positive by chance about half the time.
    floor = 0.5 ** min(blocks, 1000)
    if floor > 0.05:
        checks.warn(
            f"{blocks} blocks are too few for a p-value to reach 0.05, whatever the shift; "
            'use a smaller block_size, or method="permutation"'
        )
    pvalues = np.maximum(stdtr(blocks - 1, -scores), floor)
    pvalues[abs(terms).max(axis=1) <= permutation.TIE] = 1
    # Simes's rule combines the kernels. It holds since their scores are positively correlated.
    pvalue = (np.sort(pvalues) * len(pvalues) / np.arange(1, len(pvalues) + 1)).min()
    return _Outcome(scores.max() if several else mmd2, pvalue, mmd2, int(scores.argmax()))
