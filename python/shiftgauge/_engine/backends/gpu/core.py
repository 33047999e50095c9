"""Packs a job on its device, and launches the kernels of each primitive.

Results that are as large as the input stay on the device if any of the input was there.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shiftgauge import _core
from shiftgauge._base.progress import Runtime
from shiftgauge._base.types import Doubles, Indices
from shiftgauge._engine.backends.gpu import packing, reducers, tasks, tuning
from shiftgauge._engine.backends.gpu.device import require, triton_version
from shiftgauge._engine.backends.gpu.tuning import Load, Tuning
from shiftgauge._engine.backends.interface import (
    Gradient,
    Job,
    Margins,
    PairWeights,
    Products,
    Segments,
    SegmentSums,
)
from shiftgauge._engine.data import outputs
from shiftgauge._engine.data.resident import constant, moved, on_device, torch_dtype
from shiftgauge._engine.data.sample import Sample, device_of

_THIN = 4  # Up to this many vectors, a matrix product would be mostly padding.


class _Pass:
    """A job on its device."""

    def __init__(
        self,
        runtime: Runtime,
        job: Job,
        operands: Sequence[Sample] = (),
        row_order: Indices | None = None,
        col_order: Indices | None = None,
        units: Sequence[Tensor | None] | None = None,
    ) -> None:
        """A training step gives each factor's unit for `packed`, and reads nothing back."""
        self._may_read = units is None
        samples = [s for f in job.factors for s in (*f.rows, *(f.cols or ()))]
        held_on = device_of([*samples, *operands])
        self.resident = held_on is not None
        self.device = held_on or torch.device("cuda")
        require(self.device)
        self.dtype = torch_dtype(job.dtype == np.float64)
        self.symmetric = job.symmetric
        self.factors, self.specs = [], []
        for factor, unit in itertools.zip_longest(job.factors, units or ()):
            sides = [self._stacked(factor.rows, row_order)]
            if factor.cols is not None:
                sides.append(self._stacked(factor.cols, col_order))
            self.rows, self.cols = len(sides[0]), len(sides[-1])
            tensors, spec = packing.packed(
                factor.formula, sides, job.precision, self._may_read, unit
            )
            self.factors.append(tensors)
            self.specs.append(spec)
        self.terms = sum(len(factor.formula.terms) for factor in job.factors)
        self._pair_cost = job.pair_cost()
        _, _, self._report = runtime

    def _stacked(self, samples: Sequence[Sample], order: Indices | None) -> Tensor:
        parts = [on_device(sample, self.device, self.dtype) for sample in samples]
        rows = torch.cat(parts) if len(parts) > 1 else parts[0]
        return rows if order is None else rows[moved(order, self.device)]

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.device)

    def returned(self, result: Tensor) -> Any:
        return result if self.resident else result.cpu().numpy()

    def tuning(self, load: Load) -> Tuning:
        """Return the shape for a kernel that has this load on the simplest float32 job."""
        guarded = any(spec.method == "guarded" for spec in self.specs)
        if len(self.factors) > 1:
            load = Load.HEAVY
        if self.dtype == torch.float64:
            is_heavy = load is Load.HEAVY or triton_version() < (3, 5)  # That has no float64 dot.
            load = Load.HEAVY_DOUBLE if is_heavy else Load.DOUBLE
        elif load is Load.HEAVY and guarded:
            load = Load.HEAVY_GUARDED
        elif load is Load.LIGHT and (self.terms > 1 or guarded):
            load = Load.MEDIUM
        return tuning.choose(torch.cuda.get_device_capability(self.device), load)

    def launches(
        self, side: int, rows: Indices, cols: Indices, block: int = 1
    ) -> Iterator[tasks.Launch]:
        """Yield the launches for segments with these offsets, and report between them."""
        others = None if self.symmetric else cols
        for launch in tasks.launches(rows, others, block, side, self._pair_cost):
            yield launch
            if launch.done < 1:  # Ctrl-C cannot take back what is already queued.
                torch.cuda.synchronize(self.device)
                if self._report:
                    self._report(launch.done)

    def launch(self, kernel: Any, shape: Tuning, launch: tasks.Launch, *arguments: Any) -> None:
        specs = (replace(spec, step=min(spec.step, shape.step)) for spec in self.specs)
        spec = packing.JobSpec(tuple(specs), self.symmetric, shape.side)
        with torch.cuda.device(self.device):
            kernel[(len(launch.bounds),)](
                tuple(self.factors), spec, moved(launch.bounds, self.device), *arguments,
                num_warps=shape.warps, num_stages=shape.stages, enable_fp_fusion=True,
            )  # fmt: skip

    @property
    def segment_outputs(self) -> int:
        return self.terms if len(self.factors) == 1 else 1

    def task_sums(
        self, rows: Indices, cols: Indices, block: int, weights: Sequence[Tensor | None]
    ) -> Iterator[tuple[tasks.Launch, Tensor]]:
        """Yield each launch over segments with these offsets, and what `segment_sums` wrote."""
        short = self.rows <= tuning.SMALLEST.side * (len(rows) - 1)
        shape = tuning.SMALLEST if short else self.tuning(Load.LIGHT)
        first, count = 0 if len(self.factors) == 1 else len(self.factors), self.segment_outputs
        for launch in self.launches(shape.side, rows, cols, block):
            out = self.zeros(len(launch.bounds), count, 2)
            self.launch(reducers.segment_sums, shape, launch, *weights, out, first, count)
            yield launch, out

    def run(self, kernel: Any, load: Load, *arguments: Any) -> None:
        """Launch a kernel over all of K."""
        shape = self.tuning(load)
        launches: Iterable[tasks.Launch]
        if self._may_read:
            launches = self.launches(shape.side, np.array([0, self.rows]), np.array([0, self.cols]))
        else:
            launches = _kept_launches(self.rows, shape.side, self._pair_cost, self.device)
        for launch in launches:
            self.launch(kernel, shape, launch, *arguments)


@functools.lru_cache(maxsize=64)
def _kept_launches(size: int, side: int, pair_cost: float, device: Any) -> list[tasks.Launch]:
    """Return the launches of a symmetric job, with their tasks on the device for later steps."""
    launches = tasks.launches(np.array([0, size]), None, 1, side, pair_cost)
    return [launch._replace(bounds=moved(launch.bounds, device)) for launch in launches]


def store(runtime: Runtime, job: Job, out: Any) -> None:
    own = _Pass(runtime, job)
    in_place = isinstance(out, Tensor) and out.dtype == own.dtype
    k = out if in_place else torch.empty(out.shape, dtype=own.dtype, device=own.device)
    own.run(reducers.store, Load.MEDIUM, k, *k.stride())
    if in_place:
        torch.autograd.graph.increment_version(out)  # Triton wrote behind autograd's back.
    elif out.itemsize == k.itemsize:
        out[:] = k.cpu().numpy()
    else:
        outputs.copy_checked(k, out)


def margins(runtime: Runtime, job: Job) -> Margins:
    own = _Pass(runtime, job)
    count = own.terms if len(own.factors) == 1 else len(own.factors) + 1
    rows, others = own.zeros(own.rows, count), own.zeros(own.cols, count)
    own.run(reducers.margins, Load.MEDIUM, rows, others, count)
    return Margins(rows.T.contiguous().cpu().numpy(), others.T.contiguous().cpu().numpy())


def matmul(runtime: Runtime, job: Job, v: Sample, mirrored: Sample | None) -> Products:
    own = _Pass(runtime, job.transposed(), [v])  # The kernel's direct product is with K'.
    products = [
        (on_device(operand, own.device, own.dtype).contiguous(), own.zeros(size, v.width))
        for operand, size in ((v, own.cols), (mirrored, own.rows))
        if operand is not None
    ]
    mirror = products[-1] if own.symmetric or mirrored is not None else None
    step = 1 if v.width <= _THIN else 32
    own.run(
        reducers.matmul,
        Load.MEDIUM if step == 1 else Load.HEAVY,
        products[0],
        mirror,
        v.width,
        step,
    )
    return Products(*(own.returned(out).T for _, out in products))


def gradient(runtime: Runtime, job: Job, weights: PairWeights, with_total: bool) -> Gradient:
    return _gradient(_Pass(runtime, job), job.factors[0].rows[0].size, weights, with_total)


def training_step(
    runtime: Runtime, job: Job, units: Sequence[Tensor | None], split: int, weights: PairWeights
) -> Gradient:
    """Return what `gradient` does for rows that are pooled already, and never wait for them."""
    return _gradient(_Pass(runtime, job, units=units), split, weights, True)


def _gradient(own: _Pass, split: int, weights: PairWeights, with_total: bool) -> Gradient:
    # The weights are scaled up to 1, so that they cannot push small slopes out of float32's range.
    given = weights.first, weights.across, weights.second
    unit = max(map(abs, given))
    scaled = constant(tuple(weight / unit for weight in given), own.device, own.dtype)
    # All the results lie in one tensor, which one launch clears and one scales.
    sizes = [own.rows * spec.width for spec in own.specs]
    results = own.zeros(sum(sizes) + 1)
    *outs, total = torch.split(results, [*sizes, 1])
    arguments = split, scaled, tuple(outs), total if with_total else None, weights.diagonal
    own.run(reducers.gradient, Load.HEAVY, *arguments)
    results *= 2 * unit
    return Gradient([own.returned(out.view(own.rows, -1)) for out in outs], own.returned(total)[0])


class _Sorted(NamedTuple):
    """One side's rows, in the order of their segments."""

    order: Indices | None
    offsets: Indices
    weights: Doubles | None


def _sorted(segments: Segments, samples: Sequence[Sample]) -> _Sorted:
    if segments.labels is None:
        offsets = np.cumsum([0, *(sample.size for sample in samples)])
        return _Sorted(None, offsets, segments.weights)
    order, offsets = _core.order_by_label(segments.labels.astype(np.int64), segments.number)
    return _Sorted(order, offsets, None if segments.weights is None else segments.weights[order])


def segment_sums(runtime: Runtime, job: Job, rows: Segments, cols: Segments | None) -> SegmentSums:
    down = across = _sorted(rows, job.factors[0].rows)
    block = rows.block or rows.number
    if cols is not None:
        across, block = _sorted(cols, job.factors[0].cols or ()), cols.number
    own = _Pass(runtime, job, (), down.order, across.order)
    count = own.segment_outputs
    weights = [
        None if each.weights is None else moved(each.weights, own.device) for each in (down, across)
    ]
    height = block if rows.folded else rows.number
    sums, diagonal = np.zeros((count, height, block)), np.zeros((count, height))
    for launch, out in own.task_sums(down.offsets, across.offsets, block, weights):
        result_rows = launch.row_segments % height
        cells = result_rows * block + launch.col_segments % block
        for output, (apart, own_pairs) in enumerate(out.cpu().numpy().transpose(1, 2, 0)):
            np.add.at(sums[output].ravel(), cells, apart)
            np.add.at(diagonal[output], result_rows, own_pairs)
    if own.symmetric:
        squares = sums.reshape(count, -1, block, block)
        squares += squares.swapaxes(2, 3)
    return SegmentSums(sums, diagonal)
