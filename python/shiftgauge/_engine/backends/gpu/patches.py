"""What every reducer starts from: a patch's place, and its measures to the job's tolerance."""

from __future__ import annotations

from typing import NamedTuple

import triton
import triton.language as tl

from shiftgauge._engine.backends.gpu import profiles
from shiftgauge._engine.backends.gpu.packing import Packed


class PackedJob(NamedTuple):
    factors: tuple[Packed, ...]
    symmetric: tl.constexpr
    side: tl.constexpr  # of a patch


class Patch(NamedTuple):
    """A patch on the diagonal is computed whole. One above it also stands for its mirror image."""

    i: tl.tensor
    j: tl.tensor
    has_i: tl.tensor  # false past the task's end, where there are other rows or padding
    has_j: tl.tensor
    on_diagonal: tl.tensor


@triton.jit
def task(tasks: tl.tensor) -> tl.tuple:
    """Return this program's first row, end of rows, first column and end of columns."""
    own = tasks + 4 * tl.program_id(0)
    return tl.load(own), tl.load(own + 1), tl.load(own + 2), tl.load(own + 3)


@triton.jit
def patch_at(job: PackedJob, bounds: tl.tuple, col: tl.tensor) -> Patch:
    row, place = bounds[0], tl.arange(0, job.side)
    height, width = (bounds[1] - row).to(tl.int32), (bounds[3] - col).to(tl.int32)
    on_diagonal = (row == col) & job.symmetric
    return Patch(row + place, col + place, place < height, place < width, on_diagonal)


@triton.jit
def diagonal_of(patch: Patch) -> tl.tensor:
    place = tl.arange(0, patch.i.shape[0])
    return place[:, None] == place[None, :]


@triton.jit
def _step_of(factor: Packed, matrix: tl.tensor, rows: tl.tensor, first: tl.tensor) -> tl.tensor:
    """Return one step of a packed matrix, as [row, feature]."""
    stride: tl.constexpr = (factor.width + factor.step - 1) // factor.step * factor.step
    return tl.load(matrix + rows[:, None] * stride + first + tl.arange(0, factor.step)[None, :])


@triton.jit
def features(factor: Packed, rows: tl.tensor, first: tl.tensor) -> tl.tensor:
    """Return one step of the centred rows, with all their digits."""
    values = _step_of(factor, factor.rows.centred, rows, first)
    if factor.rows.rest is not None:
        values += _step_of(factor, factor.rows.rest, rows, first)
    return values


@triton.jit
def difference(factor: Packed, patch: Patch, feature: tl.tensor) -> tl.tensor:
    """Subtract one feature of the original rows, since centring has rounded the others."""
    wide = tl.cast(feature, tl.int64)
    x = tl.load(factor.rows.original + wide * factor.rows.stride + patch.i)
    y = tl.load(factor.cols.original + wide * factor.cols.stride + patch.j)
    return x[:, None] - y[None, :]


@triton.jit
def _high(x: tl.tensor) -> tl.tensor:
    """Return the nearest value in TF32, which has 13 bits fewer."""
    return ((x.to(tl.int32, bitcast=True) + 4096) & -8192).to(tl.float32, bitcast=True)


@triton.jit
def _three_products(x: tl.tensor, x_rest: tl.tensor, y: tl.tensor, y_rest: tl.tensor) -> tl.tensor:
    """Return (x + x_rest) @ (y + y_rest), but for the negligible product of the rests."""
    small = tl.dot(x_rest, y, input_precision="tf32")
    small = tl.dot(x, y_rest, small, input_precision="tf32")
    return tl.dot(x, y, small, input_precision="tf32")


@triton.jit
def times(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    """Return x @ y. For float32 that is Triton's "tf32x3", less a check for NaN on every entry."""
    if x.dtype == tl.float32:
        x_high, y_high = _high(x), _high(y)
        result = _three_products(x_high, x - x_high, y_high, y - y_high)
    else:
        result = tl.dot(x, y, input_precision="ieee", out_dtype=tl.float64)
    return result


@triton.jit
def _zeros(factor: Packed, patch: Patch) -> tl.tensor:
    return tl.zeros([patch.i.shape[0], patch.j.shape[0]], factor.constants.dtype.element_ty)


@triton.jit
def _by_differences(factor: Packed, patch: Patch) -> tl.tensor:
    total = _zeros(factor, patch)
    for feature in range(factor.width):
        gap = difference(factor, patch, feature)
        total += tl.abs(gap) if factor.metric == "manhattan" else gap * gap
    return total if factor.metric == "manhattan" else total * 0.5


@triton.jit
def _by_products(factor: Packed, patch: Patch) -> tl.tensor:
    total = _zeros(factor, patch)
    if factor.metric == "euclidean":
        x_norms = tl.load(factor.rows.half_norms + patch.i)
        total = -x_norms[:, None] - tl.load(factor.cols.half_norms + patch.j)[None, :]
    for first in range(0, factor.width, factor.step):
        x = _step_of(factor, factor.rows.centred, patch.i, first)
        y = tl.trans(_step_of(factor, factor.cols.centred, patch.j, first))
        if factor.rows.rest is not None:
            x_rest = _step_of(factor, factor.rows.rest, patch.i, first)
            y_rest = tl.trans(_step_of(factor, factor.cols.rest, patch.j, first))
            total += _three_products(x, x_rest, y, y_rest)
        elif factor.rounded:
            total += tl.dot(x, y, input_precision="tf32")
        else:
            total += times(x, y)
    return tl.maximum(-total, 0) if factor.metric == "euclidean" else total


@triton.jit
def measured(factor: Packed, patch: Patch) -> tl.tuple:
    """Return the measures, and whether they were taken by differences."""
    if factor.method == "differences":
        h, direct = _by_differences(factor, patch), tl.full([], 1, tl.int1)
    else:
        h, direct = _by_products(factor, patch), tl.full([], 0, tl.int1)
        if factor.method == "guarded":
            x_limits = tl.load(factor.rows.thresholds + patch.i, patch.has_i, other=0)
            y_limits = tl.load(factor.cols.thresholds + patch.j, patch.has_j, other=0)
            margin = h - tl.minimum(x_limits[:, None], y_limits[None, :])
            if patch.on_diagonal:
                margin = tl.where(diagonal_of(patch), 0, margin)
            direct = tl.min(tl.min(margin, 1), 0) < 0
            if direct:
                h = _by_differences(factor, patch)
        if factor.metric == "euclidean":  # noqa: SIM102 - decided when compiling
            if patch.on_diagonal:
                h = tl.where(diagonal_of(patch), 0, h)
    return h, direct


@triton.jit
def measures(job: PackedJob, patch: Patch) -> tl.tuple:
    """Return what `measured` gives for each factor."""
    found: tl.tuple = ()
    for f in tl.static_range(len(job.factors)):
        found += (measured(job.factors[f], patch),)
    return found


@triton.jit
def product(job: PackedJob, found: tl.tuple, without: tl.constexpr) -> tl.tensor:
    """Multiply the values of all the factors but the one numbered `without`."""
    k = tl.full(found[0][0].shape, 1, found[0][0].dtype)
    for f in tl.static_range(len(job.factors)):
        if f != without:
            k *= profiles.mean_value(job.factors[f], found[f][0])
    return k


@triton.jit
def output(job: PackedJob, found: tl.tuple, which: tl.constexpr) -> tl.tensor:
    """One factor has an output for each term; a product has one for each factor, then itself."""
    if len(job.factors) == 1:
        k = profiles.value(job.factors[0], which, found[0][0])
    elif which < len(job.factors):
        k = profiles.mean_value(job.factors[which], found[which][0])
    else:
        k = product(job, found, -1)
    return k
