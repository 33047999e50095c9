"""Whether a job's sums take their inner products in integers, and how its rows are rounded.

The plan is made once for all the pooled rows. It depends on their values and not on their order, so
it cannot tell which sample a row is in. docs/evidence/integers.md has the error's model.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shiftgauge import _core
from shiftgauge._base import progress, settings
from shiftgauge._base.types import Doubles, Floats
from shiftgauge._engine.backends.interface import Arithmetic, Factor, Job, Precision, Rounding
from shiftgauge._engine.data.inputs import gather
from shiftgauge._engine.data.sample import Sample

SUM_ERROR = {"auto": 1e-6, "fast": 2e-4}
"""The error in MMD^2 that each setting promises, for the settings that may take integers."""

_DEVIATIONS = 4  # The promised error is this many standard deviations of the worst case.
_FEWEST_PAIRS, _NARROWEST = 2**19, 16
_PROBED_ROWS = 96

# These are measured, in float32 multiply-adds like every cost. Each is a constant, and a part for
# each column.
_SCALING_COST = 3  # for a pair, to turn its inner product back into a float
_RETAKE_COST, _RETAKE_COST_BY_COLUMN = 1500, 10  # for a pair that is taken by differences
_ROW_COST, _ROW_COST_BY_COLUMN = 4000, 40  # to survey a row
_PLAN_COST = 6e7

# A plan may come to nothing, so it must stand to save this many times its cost.
_WORTH_PLANNING = 5


class _Part(NamedTuple):
    """Holds what the core found in one chunk of rows."""

    keys: NDArray[np.uint32]
    whole: bool
    low: int
    high: int


class _Pool(NamedTuple):
    """Holds what the plan needs to know about the pooled rows."""

    copies: NDArray[np.intp]
    """How many rows have each key. Such rows are rounded alike, so their errors add up."""
    probe: Sample
    """The rows with the least keys, in their order: a random few that no position has chosen."""
    whole_range: tuple[int, int] | None
    """The least and the greatest value, if all the values are whole numbers."""


class Choice(NamedTuple):
    """Holds the precision that a job takes, and those that a stored pass of it may have."""

    precision: Precision
    resumable: Sequence[Precision] = ()


def could_take(job: Job) -> bool:
    """Return whether the setting and the shapes allow integers, on any CPU."""
    formula, samples, cols = job.factors[0]
    return (
        samples[0].width >= _NARROWEST
        and job.pairs() >= _FEWEST_PAIRS
        and len(job.factors) == 1
        and cols is None
        and (formula.metric == "euclidean" or all(t.profile == "polynomial" for t in formula.terms))
        and job.precision.arithmetic is not Arithmetic.CLOSED_FORM
        and settings.current().precision in SUM_ERROR
    )


def choose(job: Job, least_size: float) -> Choice:
    """Return the cheapest precision that keeps the promised error, for a job that `could_take`."""
    samples = job.factors[0].rows
    in_double = job.precision.arithmetic is Arithmetic.FLOAT64
    # Another CPU may have begun a stored pass, in integers that would not pay on this one.
    may_resume = settings.current().checkpoint is not None
    pays = _is_worth_planning(job)
    if not (pays or may_resume) or (in_double and not _start_whole(samples)):
        return Choice(job.precision)

    pool = _survey(samples, in_double)
    # Distances allow a centre, and inner products do not.
    centre = _core.robust_centre(pool.probe.on_host()) if _takes_distances(job) else None
    roundings = _exact_roundings(pool, centre)
    if not in_double:
        roundings += _random_roundings(pool, centre, least_size)
    candidates = [job.precision._replace(rounding=rounding) for rounding in roundings]

    best, least_cost = job.precision, _pair_cost(job)
    for candidate in candidates if pays else ():
        assert candidate.rounding is not None
        cost = _pair_cost(job, candidate.rounding.bits)
        if cost < least_cost:
            cost += _retaking_cost(Job(job.factors, candidate), pool)
        if cost < least_cost:
            best, least_cost = candidate, cost
    return Choice(best, candidates)


def _takes_distances(job: Job) -> bool:
    return job.factors[0].formula.metric == "euclidean"


def _pair_cost(job: Job, bits: int | None = None) -> float:
    """Return the cost of one pair on this CPU, in floats or in integers of so many bits."""
    width, slowdown = job.factors[0].rows[0].width, job.dtype.itemsize / 4
    if bits is None:
        return job.pair_cost() * slowdown
    _, int16_rate, int8_rate = _core.integer_instructions(settings.current().simd)
    rate = int8_rate if bits == 8 and int8_rate else int16_rate
    return width / rate + (job.pair_cost() - width + _SCALING_COST) * slowdown


def _is_worth_planning(job: Job) -> bool:
    samples = job.factors[0].rows
    row_cost = _ROW_COST + _ROW_COST_BY_COLUMN * samples[0].width
    planning = _PLAN_COST + row_cost * sum(sample.size for sample in samples)
    bits = 8 if settings.current().precision == "fast" or job.dtype == np.float64 else 16
    return job.pairs() * (_pair_cost(job) - _pair_cost(job, bits)) > _WORTH_PLANNING * planning


def _start_whole(samples: Sequence[Sample]) -> bool:
    """Return False if the very first row shows that the values are not all whole numbers."""
    row = samples[0].read(slice(1))
    return bool((row == np.rint(row)).all())


def _survey(samples: Sequence[Sample], in_double: bool) -> _Pool:
    survey = functools.partial(_survey_chunk, in_double)
    parts = [part for sample in samples for part in sample.scan(survey)]
    keys = np.concatenate([part.keys for part in parts])
    distinct, copies = np.unique(keys, return_counts=True)
    low_rows = np.flatnonzero(keys <= distinct[:_PROBED_ROWS][-1])
    by_key = low_rows[np.unique(keys[low_rows], return_index=True)[1]]
    probe = gather(samples, by_key).take(by_key.argsort().argsort())
    if not all(part.whole for part in parts):
        return _Pool(copies, probe, None)
    return _Pool(copies, probe, (min(p.low for p in parts), max(p.high for p in parts)))


def _survey_chunk(in_double: bool, rows: Floats, _: int) -> _Part:
    return _Part(*_core.survey(progress.runtime(), rows, in_double))


def _exact_roundings(pool: _Pool, centre: Doubles | None) -> list[Rounding]:
    """Return a rounding that changes nothing, for each type of integers that holds the rows."""
    if pool.whole_range is None:
        return []
    low, high = pool.whole_range
    limits = {8: (-128, 127), 16: (-_core.largest_exact, _core.largest_exact)}
    if centre is None:
        return [
            Rounding(bits, np.zeros(pool.probe.width), 0.0)
            for bits, (least, greatest) in limits.items()
            if least <= low and high <= greatest
        ]
    return [
        Rounding(bits, np.clip(np.rint(centre), high - greatest, low - least), 0.0)
        for bits, (least, greatest) in limits.items()
        if high - low <= greatest - least
    ]


def _random_roundings(pool: _Pool, centre: Doubles | None, least_size: float) -> list[Rounding]:
    """Return the roundings that the setting allows, each with the noise that keeps its promise."""
    setting = settings.current().precision
    noise, bias = _allowed(_most_squared_weights(pool.copies, least_size))
    if centre is None:
        centre = np.zeros(pool.probe.width)
    # The first wins a tie, so a CPU with no faster instructions for int8 keeps the finer numbers.
    return [
        Rounding(bits, centre, noise, bias) for bits in ((16, 8) if setting == "fast" else (16,))
    ]


def in_float16(job: Job, least_size: float) -> Precision:
    """Return a precision that lets a GPU round the rows. It allows for copies itself."""
    size = sum(sample.size for sample in job.factors[0].rows)
    noise, bias = _allowed(size / least_size**2)
    rounding = Rounding(11, np.empty(0), noise, bias * 2 * least_size / size)
    return job.precision._replace(rounding=rounding)


def _allowed(squared_weights: float) -> tuple[float, float]:
    """Return the noise and the bias that keep the promise, given the rows' summed squared weights.

    To first order a row of weight w moves MMD^2 by 2 w times the mean change in its kernel values.
    Different rows move it independently, and copies of a row together.
    """
    error = SUM_ERROR[settings.current().precision]
    # MMD^2 moves by at most twice the bias.
    return error / _DEVIATIONS / (2 * math.sqrt(squared_weights)), error / 4


def _most_squared_weights(copies: NDArray[np.intp], least_size: float) -> float:
    """Return a bound on the sum, over any two samples, of each key's squared share of its sample.

    That sum is greatest if the smallest sample holds the rows that have the most copies.
    """
    repeated = np.sort(copies[copies > 1])[::-1].astype(np.float64)
    room = np.maximum(least_size - (repeated.cumsum() - repeated), 0)
    held = np.minimum(repeated, room)
    in_one_sample = least_size + float((held * (held - 1)).sum())
    in_pool = float(np.square(copies, dtype=np.float64).sum())
    return min(2 * in_one_sample, in_pool) / least_size**2


def _retaking_cost(job: Job, pool: _Pool) -> float:
    """Return the mean cost of taking again the pairs that are too close for the job's integers."""
    probe = Job([Factor(job.factors[0].formula, [pool.probe])], job.precision)
    share = _core.retaken_share(progress.runtime(), probe)
    # In float64, copies are exactly 0 apart, and need not be taken again.
    if _takes_distances(job) and job.precision.arithmetic is not Arithmetic.FLOAT64:
        share += float((pool.copies * (pool.copies - 1.0)).sum()) / 2 / job.pairs()
    return share * (_RETAKE_COST + _RETAKE_COST_BY_COLUMN * pool.probe.width)
