"""Which back end runs a job, and whether it runs whole or as a batch job."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shiftgauge._base import settings
from shiftgauge._base.types import Seed
from shiftgauge._engine import integers, precision
from shiftgauge._engine.backends import closed_form
from shiftgauge._engine.backends.cpu import Cpu
from shiftgauge._engine.backends.gpu.backend import Gpu
from shiftgauge._engine.backends.interface import Backend, Factor, Job, Segments
from shiftgauge._engine.data import maps
from shiftgauge._engine.data.sample import Sample, device_of

DEFAULT_MEMORY = 10**9
"""The memory limit for inputs that are not in memory to begin with."""

_CPU = Cpu()


def job_of(factors: Sequence[Factor], operand: Sample | None = None) -> Job:
    return Job(factors, precision.choose(settings.current().precision, factors, operand))


def summing_job(factors: Sequence[Factor]) -> Job:
    """Return the job for sums that a statistic subtracts from each other."""
    setting = settings.current().precision
    chosen = precision.choose(setting, factors, None)
    if chosen is not precision.FLOAT64 and setting != "float32" and precision.would_cancel(factors):
        chosen = precision.FLOAT64
    return Job(factors, chosen)


def segment_job(factors: Sequence[Factor], segments: Segments) -> Job:
    """Return the job for segment sums, which takes a closed form wherever that costs less."""
    if math.isfinite(cost := closed_form.cost(factors, segments)):
        job = job_of(factors)  # This refuses values that are out of range.
        speed = Gpu.speed if _wants_gpu(factors[0].rows) else Cpu.speed
        if cost < job.pairs() * job.pair_cost() / speed:
            return Job(factors, precision.CLOSED_FORM)
    return summing_job(factors)


def _wants_gpu(samples: Sequence[Sample]) -> bool:
    device = settings.current().device
    return device == "cuda" or (device == "auto" and device_of(samples) is not None)


def backend_for(job: Job, operand: Sample | None = None, out: Any = None) -> Backend:
    """Return the back end for a job that may multiply K by an operand, or store it in `out`."""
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


def with_integers(job: Job, backend: Backend, least_size: float) -> tuple[Job, Backend]:
    """Return the job in integers if they are accurate enough and faster, and its back end."""
    if not integers.could_take(job):
        return job, backend
    if backend is _CPU:
        return job._replace(precision=integers.choose(job, least_size).precision), backend

    from shiftgauge._engine.backends.batch.backend import Batch

    if not isinstance(backend, Batch) or backend.inner is not _CPU:
        return job, backend
    choice = integers.choose(job, least_size)
    resumable = (*backend.resumable, *choice.resumable)
    return job._replace(precision=choice.precision), replace(backend, resumable=resumable)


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
