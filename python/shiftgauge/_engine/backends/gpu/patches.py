"""What every reducer starts from: a patch's place, and its measures to the job's tolerance."""

from __future__ import annotations

from typing import NamedTuple

import triton
import triton.language as tl

from shiftgauge._engine.backends.gpu import profiles
from shiftgauge._engine.backends.gpu.device import triton_version
from shiftgauge._engine.backends.gpu.packing import Packed

_HAS_DOUBLE_DOT = tl.constexpr(triton_version() >= (3, 5))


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
def patch_at(spec: tl.constexpr, bounds: tl.tuple, col: tl.tensor) -> Patch:
    row, place = bounds[0], tl.arange(0, spec.side)
    height, width = (bounds[1] - row).to(tl.int32), (bounds[3] - col).to(tl.int32)
    on_diagonal = (row == col) & spec.symmetric
    return Patch(row + place, col + place, place < height, place < width, on_diagonal)


@triton.jit
def off_diagonal(patch: Patch) -> Patch:
    """Return a patch that the compiler knows to be off the diagonal."""
    return Patch(patch.i, patch.j, patch.has_i, patch.has_j, tl.full([], 0, tl.int1))


@triton.jit
def diagonal_of(patch: Patch) -> tl.tensor:
    place = tl.arange(0, patch.i.shape[0])
    return place[:, None] == place[None, :]


@triton.jit
def _step_of(spec: tl.constexpr, matrix: tl.tensor, rows: tl.tensor, first: tl.tensor) -> tl.tensor:
    """Return one step of a packed matrix, as [row, feature]."""
    starts = matrix + rows[:, None] * spec.padded_width
    return tl.load(starts + first + tl.arange(0, spec.step)[None, :])


@triton.jit
def features(factor: Packed, spec: tl.constexpr, rows: tl.tensor, first: tl.tensor) -> tl.tensor:
    """Return one step of the centred rows, with all their digits."""
    values = _step_of(spec, factor.rows.high, rows, first)
    if spec.parts > 0:
        values = values.to(tl.float32)
        if spec.parts == 2:
            values += _step_of(spec, factor.rows.low, rows, first).to(tl.float32)
        values *= tl.load(factor.rows.scales + rows)[:, None]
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
def times(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    """Return x @ y, for values of any range.

    For float32 that is Triton's "tf32x3", less a check for NaN on every entry.
    """
    if x.dtype == tl.float32:
        x_high, y_high = _high(x), _high(y)
        result = tl.dot(x - x_high, y_high, input_precision="tf32")
        result = tl.dot(x_high, y - y_high, result, input_precision="tf32")
        result = tl.dot(x_high, y_high, result, input_precision="tf32")
    elif _HAS_DOUBLE_DOT:
        result = tl.dot(x, y, input_precision="ieee", out_dtype=tl.float64)
    else:
        result = tl.sum(x[:, None, :] * tl.trans(y)[None, :, :], 2)
    return result


@triton.jit
def _zeros(factor: Packed, patch: Patch) -> tl.tensor:
    return tl.zeros([patch.i.shape[0], patch.j.shape[0]], tl.load(factor.constants).dtype)


@triton.jit
def _by_differences(factor: Packed, spec: tl.constexpr, patch: Patch) -> tl.tensor:
    total = _zeros(factor, patch)
    for feature in range(spec.width):
        gap = difference(factor, patch, feature)
        total += tl.abs(gap) if spec.metric == "manhattan" else gap * gap
    return total if spec.metric == "manhattan" else total * 0.5


@triton.jit
def _by_products(factor: Packed, spec: tl.constexpr, patch: Patch) -> tl.tensor:
    total = _zeros(factor, patch)
    for first in range(0, spec.width, spec.step):
        x = _step_of(spec, factor.rows.high, patch.i, first)
        y = tl.trans(_step_of(spec, factor.cols.high, patch.j, first))
        # Tensor cores round their sums towards 0, so the steps are added outside them.
        if spec.parts == 2:  # The product of the low parts is negligible.
            small = tl.dot(_step_of(spec, factor.rows.low, patch.i, first), y)
            small = tl.dot(x, tl.trans(_step_of(spec, factor.cols.low, patch.j, first)), small)
            product = tl.dot(x, y, small)
        elif spec.parts == 1:
            product = tl.dot(x, y)
        else:
            product = times(x, y)
        total = total + product if spec.width > spec.step else product
    if spec.parts > 0:
        total *= tl.load(factor.rows.scales + patch.i)[:, None]
        total *= tl.load(factor.cols.scales + patch.j)[None, :]
    if spec.metric == "euclidean":
        total = tl.load(factor.rows.half_norms + patch.i)[:, None] - total
        total = tl.maximum(total + tl.load(factor.cols.half_norms + patch.j)[None, :], 0)
    return total


@triton.jit
def measured(factor: Packed, spec: tl.constexpr, patch: Patch) -> tl.tuple:
    """Return the measures, and whether they were taken by differences."""
    if spec.method == "differences":
        h, direct = _by_differences(factor, spec, patch), tl.full([], 1, tl.int1)
    else:
        h, direct = _by_products(factor, spec, patch), tl.full([], 0, tl.int1)
        if spec.method == "guarded":
            x_limits = tl.load(factor.rows.thresholds + patch.i, patch.has_i, other=0)
            y_limits = tl.load(factor.cols.thresholds + patch.j, patch.has_j, other=0)
            margin = h - tl.minimum(x_limits[:, None], y_limits[None, :])
            if patch.on_diagonal:
                margin = tl.where(diagonal_of(patch), 0, margin)
            direct = tl.min(tl.min(margin, 1), 0) < 0
            if direct:
                h = _by_differences(factor, spec, patch)
        if spec.metric == "euclidean":  # noqa: SIM102 - decided when compiling
            if patch.on_diagonal:
                h = tl.where(diagonal_of(patch), 0, h)
    return h, direct


@triton.jit
def measures(job: tl.tuple, spec: tl.constexpr, patch: Patch) -> tl.tuple:
    """Return what `measured` gives for each factor."""
    found: tl.tuple = ()
    for f in tl.static_range(len(job)):
        found += (measured(job[f], spec.factor(f), patch),)
    return found


@triton.jit
def product(job: tl.tuple, spec: tl.constexpr, found: tl.tuple, without: tl.constexpr) -> tl.tensor:
    """Multiply the values of all the factors but the one numbered `without`."""
    k = tl.full(found[0][0].shape, 1, found[0][0].dtype)
    for f in tl.static_range(len(job)):
        if f != without:
            k *= profiles.mean_value(job[f], spec.factor(f), found[f][0])
    return k


@triton.jit
def output(job: tl.tuple, spec: tl.constexpr, found: tl.tuple, which: tl.constexpr) -> tl.tensor:
    """One factor has an output for each term; a product has one for each factor, then itself."""
    if len(job) == 1:
        k = profiles.value(job[0], spec.factor(0), which, found[0][0])
    elif which < len(job):
        k = profiles.mean_value(job[which], spec.factor(which), found[which][0])
    else:
        k = product(job, spec, found, -1)
    return k
