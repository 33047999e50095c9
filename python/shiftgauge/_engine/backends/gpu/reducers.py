"""A kernel for each primitive. Sums over patches are float64.

Segment sums have a place for each task, and so repeat to the bit. The others serve a patch's rows
and its columns at once, by atomic additions whose order varies.
"""

from __future__ import annotations

import triton
import triton.language as tl

from shiftgauge._engine.backends.gpu import patches, profiles
from shiftgauge._engine.backends.gpu.packing import Packed
from shiftgauge._engine.backends.gpu.patches import Patch


@triton.jit
def _add(pointers: tl.tensor, values: tl.tensor, mask: tl.tensor) -> None:
    tl.atomic_add(pointers, values.to(tl.float64), mask, sem="relaxed")


@triton.jit
def _inside(patch: Patch, k: tl.tensor) -> tl.tensor:
    return tl.where(patch.has_i[:, None] & patch.has_j[None, :], k, 0)


@triton.jit
def store(
    job: tl.tuple,
    spec: tl.constexpr,
    tasks: tl.tensor,
    out: tl.tensor,
    down: tl.tensor,
    across: tl.tensor,
) -> None:
    bounds = patches.task(tasks)
    for col in range(bounds[2], bounds[3], spec.side):
        patch = patches.patch_at(spec, bounds, col)
        k = patches.product(job, spec, patches.measures(job, spec, patch), -1)
        i, j, mask = patch.i[:, None], patch.j[None, :], patch.has_i[:, None] & patch.has_j[None, :]
        if spec.symmetric:  # both halves from one, so that they are equal
            tl.store(out + j * down + i * across, k, mask & (i < j))
            mask &= i <= j
        tl.store(out + i * down + j * across, k, mask)


@triton.jit
def segment_sums(
    job: tl.tuple,
    spec: tl.constexpr,
    tasks: tl.tensor,
    row_weights: tl.tensor,
    col_weights: tl.tensor,
    out: tl.tensor,
    first: tl.constexpr,
    outputs: tl.constexpr,
) -> None:
    """out[task, output] = half the sum over i != j if symmetric, and the sum over i = j."""
    bounds = patches.task(tasks)
    out += 2 * outputs * tl.program_id(0).to(tl.int64)
    own = patches.patch_at(spec, bounds, bounds[2])
    weights = own.has_i.to(tl.float64)
    if row_weights is not None:
        weights = tl.load(row_weights + own.i, own.has_i, other=0)
    totals: tl.tuple = ()
    for _ in tl.static_range(outputs):
        totals += (tl.zeros_like(weights),)

    # Only the first patch can be on the diagonal. Its masks would double the others' instructions.
    totals = _with_patch(job, spec, own, weights, col_weights, totals, out, first)
    for col in range(bounds[2] + spec.side, bounds[3], spec.side):
        patch = patches.off_diagonal(patches.patch_at(spec, bounds, col))
        totals = _with_patch(job, spec, patch, weights, col_weights, totals, out, first)
    for o in tl.static_range(outputs):
        tl.store(out + 2 * o, tl.sum(totals[o] * weights, 0))


@triton.jit
def _with_patch(
    job: tl.tuple,
    spec: tl.constexpr,
    patch: Patch,
    weights: tl.tensor,
    col_weights: tl.tensor,
    totals: tl.tuple,
    out: tl.tensor,
    first: tl.constexpr,
) -> tl.tuple:
    """Return each output's row sums with this patch's added, and write its sums over i = j."""
    found = patches.measures(job, spec, patch)
    # Weights stay in float64, since they can be too small for float32.
    shares = patch.has_j.to(found[0][0].dtype)
    if col_weights is not None:
        shares = tl.load(col_weights + patch.j, patch.has_j, other=0)
    updated: tl.tuple = ()
    for o in tl.static_range(len(totals)):
        k = patches.output(job, spec, found, first + o)
        if patch.on_diagonal:
            diagonal = tl.sum(tl.where(patches.diagonal_of(patch), k, 0), 1)
            tl.store(out + 2 * o + 1, tl.sum(diagonal * weights * weights, 0))
            k = tl.where(patches.diagonal_of(patch), 0, k * 0.5)
        updated += (totals[o] + tl.sum(k * shares[None, :], 1),)
    return updated


@triton.jit
def margins(
    job: tl.tuple,
    spec: tl.constexpr,
    tasks: tl.tensor,
    rows: tl.tensor,
    others: tl.tensor,
    outputs: tl.constexpr,
) -> None:
    """Both as [position, output]. `others` are the columns' sums, or the diagonal."""
    bounds = patches.task(tasks)
    for col in range(bounds[2], bounds[3], spec.side):
        patch = patches.patch_at(spec, bounds, col)
        found = patches.measures(job, spec, patch)
        for o in tl.static_range(outputs):
            k = _inside(patch, patches.output(job, spec, found, o))
            if patch.on_diagonal:
                diagonal = tl.sum(tl.where(patches.diagonal_of(patch), k, 0), 1)
                tl.store(others + patch.i * outputs + o, diagonal, patch.has_i)
                k = tl.where(patches.diagonal_of(patch), 0, k)
            else:
                cols = rows if spec.symmetric else others
                _add(cols + patch.j * outputs + o, tl.sum(k, 0), patch.has_j)
            _add(rows + patch.i * outputs + o, tl.sum(k, 1), patch.has_i)


@triton.jit
def matmul(
    job: tl.tuple,
    spec: tl.constexpr,
    tasks: tl.tensor,
    direct: tl.tuple,
    mirrored: tl.tuple,
    count: tl.tensor,
    step: tl.constexpr,
) -> None:
    """Each is (v, out): K' v is added if direct and K v if mirrored, `step` vectors at a time."""
    bounds = patches.task(tasks)
    for col in range(bounds[2], bounds[3], spec.side):
        patch = patches.patch_at(spec, bounds, col)
        k = _inside(patch, patches.product(job, spec, patches.measures(job, spec, patch), -1))
        _multiply(tl.trans(k), direct, (patch.j, patch.has_j), (patch.i, patch.has_i), count, step)
        if mirrored is not None:  # noqa: SIM102 - decided when compiling
            if not patch.on_diagonal:
                _multiply(k, mirrored, (patch.i, patch.has_i), (patch.j, patch.has_j), count, step)


@triton.jit
def _multiply(
    k: tl.tensor,
    operands: tl.tuple,
    rows: tl.tuple,
    cols: tl.tuple,
    count: tl.tensor,
    step: tl.constexpr,
) -> None:
    v, out = operands
    for first in range(0, count, step):
        if step == 1:
            vector = tl.load(v + cols[0] * count + first, cols[1], other=0)
            _add(out + rows[0] * count + first, tl.sum(k * vector[None, :], 1), rows[1])
        else:
            c = first + tl.arange(0, step)[None, :]
            vectors = tl.load(v + cols[0][:, None] * count + c, cols[1][:, None] & (c < count), 0)
            mask = rows[1][:, None] & (c < count)
            _add(out + rows[0][:, None] * count + c, patches.times(k, vectors), mask)


@triton.jit(do_not_specialize=["split"])
def gradient(
    job: tl.tuple,
    spec: tl.constexpr,
    tasks: tl.tensor,
    split: tl.tensor,
    weights: tl.tensor,
    outs: tl.tuple,
    total: tl.tensor,
    own: tl.constexpr,
) -> None:
    """outs[f][i] += the sum over j of w_ij times K_ij's derivative by factor f's row i.

    `weights` is indexed by how many of i and j are past the split. i = j counts if `own`. Half
    the weighted sum of K itself is added to `total`, unless that is None.
    """
    bounds = patches.task(tasks)
    first, across, second = tl.load(weights), tl.load(weights + 1), tl.load(weights + 2)
    for col in range(bounds[2], bounds[3], spec.side):
        patch = patches.patch_at(spec, bounds, col)
        found = patches.measures(job, spec, patch)
        early, late = (
            tl.where(patch.j < split, first, across),
            tl.where(patch.j < split, across, second),
        )
        w = tl.where((patch.i < split)[:, None], early[None, :], late[None, :])
        if total is not None:
            k = _inside(patch, w * patches.product(job, spec, found, -1))
            if patch.on_diagonal:
                k = tl.where(patches.diagonal_of(patch), k * own, k) * 0.5
            tl.atomic_add(total, tl.sum(tl.sum(k, 1).to(tl.float64), 0), sem="relaxed")
        for f in tl.static_range(len(job)):
            slopes = profiles.mean_slope(job[f], spec.factor(f), found[f][0])
            g = _inside(patch, w * slopes * patches.product(job, spec, found, f))
            if spec.factor(f).metric != "dot" or not own:  # noqa: SIM102 - decided when compiling
                if patch.on_diagonal:
                    g = tl.where(patches.diagonal_of(patch), 0, g)
            _pull(job[f], spec.factor(f), patch, g, found[f][1], outs[f])


@triton.jit
def _pull(
    factor: Packed,
    spec: tl.constexpr,
    patch: Patch,
    g: tl.tensor,
    direct: tl.tensor,
    out: tl.tensor,
) -> None:
    """Where products cancelled in the distances they would here too, so it follows their method."""
    if spec.method == "differences":
        _pull_by_differences(factor, spec, patch, g, out)
    elif spec.method == "products":
        _pull_by_products(factor, spec, patch, g, out)
    elif direct:
        _pull_by_differences(factor, spec, patch, g, out)
    else:
        _pull_by_products(factor, spec, patch, g, out)


@triton.jit
def _pull_by_differences(
    factor: Packed, spec: tl.constexpr, patch: Patch, g: tl.tensor, out: tl.tensor
) -> None:
    for feature in range(spec.width):
        gap = patches.difference(factor, patch, feature)
        if spec.metric == "manhattan":
            pulls = tl.where(gap > 0, g, tl.where(gap < 0, -g, 0))
        else:
            pulls = g * gap
        _add(out + patch.i * spec.width + feature, tl.sum(pulls, 1), patch.has_i)
        if not patch.on_diagonal:
            _add(out + patch.j * spec.width + feature, -tl.sum(pulls, 0), patch.has_j)


@triton.jit
def _pull_by_products(
    factor: Packed, spec: tl.constexpr, patch: Patch, g: tl.tensor, out: tl.tensor
) -> None:
    _pull_rows(factor, spec, g, patch.i, patch.has_i, patch.j, out)
    if not patch.on_diagonal:
        _pull_rows(factor, spec, tl.trans(g), patch.j, patch.has_j, patch.i, out)


@triton.jit
def _pull_rows(
    factor: Packed,
    spec: tl.constexpr,
    g: tl.tensor,
    i: tl.tensor,
    has_i: tl.tensor,
    j: tl.tensor,
    out: tl.tensor,
) -> None:
    totals = tl.sum(g, 1)[:, None]
    for first in range(0, spec.width, spec.step):
        pulls = patches.times(g, patches.features(factor, spec, j, first))
        if spec.metric == "euclidean":
            pulls = totals * patches.features(factor, spec, i, first) - pulls
        feature = first + tl.arange(0, spec.step)[None, :]
        mask = has_i[:, None] & (feature < spec.width)
        _add(out + i[:, None] * spec.width + feature, pulls, mask)
