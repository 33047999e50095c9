"""The one place that decides how a job is computed: in what arithmetic, and on which back end."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shiftgauge._base import settings
from shiftgauge._base.types import Doubles, Seed
from shiftgauge._core import pair_cost
from shiftgauge._engine import integers, precision
from shiftgauge._engine.backends import closed_form
from shiftgauge._engine.backends.cpu import Cpu
from shiftgauge._engine.backends.gpu.backend import Gpu
from shiftgauge._engine.backends.interface import Backend, Factor, Job, Segments
from shiftgauge._engine.data import maps
from shiftgauge._engine.data.sample import Sample, device_of

if TYPE_CHECKING:
    from shiftgauge._engine.expansion.sums import Expansion

DEFAULT_MEMORY = 10**9
"""The memory limit for inputs that are not in memory to begin with."""

_EXPANSION_MEMORY = 2**26  # On the CPU, its passes read at most this many bytes at a time.
_WORTH_A_PILOT, _PILOT_COST_BY_COLUMN = 2e10, 3e7  # A pilot then adds under 5% to a plain sum.
_MOST_EXPANDED = 16  # samples
_ERROR_IN_FLOAT64 = 1e-12

_CPU = Cpu()


class Plan(NamedTuple):
    """Holds a job with its precision, and the back end that will run it."""

    job: Job
    backend: Backend


def plan(
    factors: Sequence[Factor],
    *,
    sums: bool | Segments = False,
    operand: Sample | None = None,
    out: Any = None,
) -> Plan:
    """Return how to compute the product of these factors.

    `sums` says that a statistic will subtract sums of K from each other, and gives the segments of
    those sums if they have any. K may be multiplied by an `operand`, or stored in `out`.
    """
    segments = sums if isinstance(sums, Segments) else None
    if segments and closed_form_pays(factors, segments):
        job = Job(factors, precision.CLOSED_FORM)
    else:
        job = summing_job(factors) if sums else _entrywise_job(factors, operand)
    backend = _backend(job, operand, out)
    if segments and segments.least_size and integers.could_take(job):
        return _with_integers(job, backend, segments.least_size)
    return Plan(job, backend)


def expansion_of(factor: Factor, weights: Doubles | None = None) -> Expansion:
    """Return the expansion of the sums between a symmetric factor's samples."""
    from shiftgauge._engine.backends.batch.backend import Batch
    from shiftgauge._engine.expansion.sums import Expansion

    job = summing_job([factor])
    backend = _backend(job, None, None)
    if not isinstance(backend, Batch):
        backend = Batch(backend, DEFAULT_MEMORY)
    most = DEFAULT_MEMORY if isinstance(backend.inner, Gpu) else _EXPANSION_MEMORY
    return Expansion(job, replace(backend, memory=min(backend.memory, most)), weights)


def resumes_otherwise() -> bool:
    """Return whether the checkpoint's job began this call without an expansion."""
    if settings.current().checkpoint is None:
        return False
    from shiftgauge._engine.backends.batch import checkpoint
    from shiftgauge._engine.expansion.passes import Moments

    opened = checkpoint.current()
    return opened is not None and opened.waits_before(Moments.stored_name)


def expansion_tolerance(factors: Sequence[Factor], segments: Segments) -> float | None:
    """Return the error in MMD^2 that an expansion may make, or None if none is worth a pilot."""
    (formula, samples, _), setting = factors[0], settings.current().precision
    cost = factors[0].pairs() * pair_cost(samples[0].width, len(formula.terms))
    least = _WORTH_A_PILOT + _PILOT_COST_BY_COLUMN * samples[0].width
    if cost < least or (_wants_gpu(samples) and cost < least * Gpu.speed):
        return None
    is_possible = (
        len(factors) == 1
        and formula.metric != "manhattan"
        and segments.labels is None
        and segments.least_size
        and 2 <= len(samples) <= _MOST_EXPANDED
        and setting in integers.SUM_ERROR
        and not closed_form_pays(factors, segments)
        and not resumes_otherwise()
    )
    if not is_possible:
        return None
    is_double = setting == "auto" and any(sample.double for sample in samples)
    return _ERROR_IN_FLOAT64 if is_double else integers.SUM_ERROR[setting]


def _entrywise_job(factors: Sequence[Factor], operand: Sample | None = None) -> Job:
    return Job(factors, precision.choose(settings.current().precision, factors, operand))


def summing_job(factors: Sequence[Factor]) -> Job:
    """Return the job for sums that are subtracted, in float64 if they would otherwise cancel."""
    job = _entrywise_job(factors)
    may_widen = job.precision is not precision.FLOAT64 and settings.current().precision != "float32"
    return Job(factors, precision.FLOAT64) if may_widen and precision.would_cancel(factors) else job


def closed_form_pays(factors: Sequence[Factor], segments: Segments) -> bool:
    if not math.isfinite(cost := closed_form.cost(factors, segments)):
        return False
    job = _entrywise_job(factors)  # This refuses values that are out of range.
    speed = Gpu.speed if _wants_gpu(factors[0].rows) else Cpu.speed
    return cost < job.pairs() * job.pair_cost() / speed


def _wants_gpu(samples: Sequence[Sample]) -> bool:
    device = settings.current().device
    return device == "cuda" or (device == "auto" and device_of(samples) is not None)


def _backend(job: Job, operand: Sample | None, out: Any) -> Backend:
    """Return the CPU or the GPU, inside a batch job if the rows must stream or be shared out."""
    chosen = settings.current()
    shared = chosen.checkpoint is not None or chosen.cluster is not None
    to_file = out is not None and isinstance(out, np.ndarray) and maps.streams(out)
    if not (chosen.memory or shared or to_file or chosen.device == "cuda") and _in_memory(
        job, operand
    ):
        return _CPU

    from shiftgauge._engine.backends.batch import grid
    from shiftgauge._engine.backends.batch.backend import Batch
    from shiftgauge._engine.backends.gpu import device as devices

    samples = precision.samples_of(job.factors, operand)
    device = device_of(samples)
    on_gpu = _wants_gpu(samples) and job.precision is not precision.CLOSED_FORM
    needed = sum(s.size * grid.row_bytes([s], job.precision) for s in samples if not s.device)
    if to_file or (on_gpu and isinstance(out, np.ndarray)):
        needed += out.nbytes

    limited = shared or to_file or any(sample.streamed for sample in samples)
    memory = chosen.memory or (DEFAULT_MEMORY if limited else sys.maxsize)
    if on_gpu and (chosen.cluster is None or out is not None):  # Otherwise the workers' are used.
        memory = min(memory, devices.room(needed, device))
    inner: Backend = Gpu() if on_gpu else _CPU
    if needed <= memory and not shared and all(sample.loadable for sample in samples):
        return inner
    return Batch(inner, memory, precision.ALLOWED[chosen.precision])


def _with_integers(job: Job, backend: Backend, least_size: float) -> Plan:
    """Return the plan with rounded rows, if those are accurate enough and faster."""
    if backend is _CPU:
        return Plan(job._replace(precision=integers.choose(job, least_size).precision), backend)
    if isinstance(backend, Gpu):
        return Plan(job._replace(precision=integers.in_float16(job, least_size)), backend)

    from shiftgauge._engine.backends.batch.backend import Batch

    if not isinstance(backend, Batch) or backend.inner is not _CPU:
        return Plan(job, backend)
    choice = integers.choose(job, least_size)
    backend = replace(backend, resumable=(*backend.resumable, *choice.resumable))
    return Plan(job._replace(precision=choice.precision), backend)


def _in_memory(job: Job, operand: Sample | None) -> bool:
    for _, rows, cols in job.factors:
        for sample in (*rows, *cols) if cols else rows:
            if not sample.in_memory:
                return False
    return operand is None or operand.in_memory


def generator(rng: Seed, *, for_pass: bool = True) -> np.random.Generator:
    """Return a generator that, if unseeded under a checkpoint, draws the same on a rerun.

    `for_pass` says that the draws decide the very next pass, so that a retry after an interruption
    must repeat them.
    """
    if rng is None and settings.current().checkpoint is not None:
        from shiftgauge._engine.backends.batch import checkpoint

        if opened := checkpoint.current():
            rng = opened.seed(for_pass)
    return np.random.default_rng(rng)
