"""A factor's rows and constants as the kernels read them, and its guard against cancellation."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import triton.language as tl
from torch import Tensor

from shiftgauge import _core
from shiftgauge._engine.backends.gpu import profiles
from shiftgauge._engine.backends.gpu.tuning import LONGEST_SIDE
from shiftgauge._engine.backends.interface import FAST_TOLERANCE, Formula
from shiftgauge._engine.backends.profiles import Term
from shiftgauge._engine.data.resident import moved

_WIDEST_DIRECT = 4  # up to here most patches hold a close pair, and differences cost little
_CENTRE_ROWS = 63
_STEP = 16  # With more features at a time, three stages would not fit in every GPU's shared memory.
_STEPS_AN_OCTAVE, _OCTAVES = 4, 1000  # The guard's table covers half norms from 2^-1000 to 2^1000.
# Three TF32 products lose about one bit more than float32 does.
_UNIT_ROUNDOFF = {torch.float32: 2.0**-23, torch.float64: 2.0**-53}


class Side(NamedTuple):
    """A factor's rows or columns. A field that the factor's method does not read is None."""

    centred: Tensor | None = (
        None  # [row, feature], padded to whole steps; in float32, its TF32 part
    )
    rest: Tensor | None = None  # what that rounding left, if three products are taken
    half_norms: Tensor | None = None
    thresholds: Tensor | None = None  # the measure below which a row's pairs cannot be trusted
    original: Tensor | None = None  # [feature, row]
    stride: int = 0  # of `original`


class Packed(NamedTuple):
    """A kernel is compiled for each value of the fields that are `tl.constexpr`."""

    rows: Side
    cols: Side
    constants: Any
    forms: tuple[tl.constexpr, ...]
    metric: tl.constexpr
    method: tl.constexpr  # "products", "guarded" products, or "differences"
    rounded: tl.constexpr  # whether the rest was dropped, so that one product serves for three
    width: tl.constexpr
    step: tl.constexpr  # features in one product


def packed(formula: Formula, sides: list[Tensor], tolerance: float, may_read: bool) -> Packed:
    """Pack a factor, given its rows and, unless it is symmetric, its columns.

    A faster method can often be taken after a look at the rows. That waits for the device, so it is
    done only if `may_read`.
    """
    metric, terms = formula
    device, dtype = sides[0].device, sides[0].dtype
    width = sides[0].shape[1]
    step = _STEP
    method, rounded = "products", None
    if metric == "dot":
        found = [Side(_padded(rows, step)) for rows in sides]
    elif metric == "manhattan" or width <= _WIDEST_DIRECT:
        method, found = "differences", [_with_original(Side(), rows) for rows in sides]
    else:
        centre = _centre(sides[-1])
        centred = [_padded(rows, step, centre) for rows in sides]
        fast = may_read and tolerance >= FAST_TOLERANCE
        if fast and (rounded := _in_tf32(centred, terms, tolerance)):
            centred = rounded
        found = [Side(rows, half_norms=rows.square().sum(1) / 2) for rows in centred]
        table = _threshold_table(terms, width, tolerance, dtype, device)
        thresholds = [_looked_up(table, side.half_norms) for side in found]
        # A pair is suspect only below both its rows' thresholds.
        if not may_read or torch.stack([own.max() for own in thresholds]).all().item():
            method = "guarded"
            found = [
                _with_original(side._replace(thresholds=own), rows)
                for side, own, rows in zip(found, thresholds, sides, strict=True)
            ]
    if method != "differences" and dtype == torch.float32 and not rounded:
        found = [_split(side) for side in found]
    forms, constants = zip(*map(profiles.compiled, terms), strict=True)
    return Packed(
        found[0],
        found[-1],
        torch.tensor(constants, dtype=dtype, device=device),
        tuple(map(tl.constexpr, forms)),
        *map(tl.constexpr, (metric, method, bool(rounded), width, step)),
    )


def _rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _padded(rows: Tensor, step: int, centre: Tensor | None = None) -> Tensor:
    size, width = rows.shape
    padded = rows.new_zeros((size + LONGEST_SIDE, _rounded_up(width, step)))
    torch.sub(rows, 0 if centre is None else centre, out=padded[:size, :width])
    return padded


def _with_original(side: Side, rows: Tensor) -> Side:
    original = rows.new_zeros((rows.shape[1], _rounded_up(len(rows) + LONGEST_SIDE, 16)))
    original[:, : len(rows)] = rows.T
    return side._replace(original=original, stride=original.shape[1])


def _centre(rows: Tensor) -> Tensor:
    """Return a point in the bulk of the rows. Deterministic algorithms would refuse `median`."""
    sample = rows[:: -(-len(rows) // _CENTRE_ROWS)]
    return sample.sort(0).values[len(sample) // 2]


def _nearest_tf32(rows: Tensor) -> Tensor:
    """Round float32 to TF32, which has 13 bits fewer."""
    return ((rows.view(torch.int32) + 2**12) & -(2**13)).view(rows.dtype)


def _split(side: Side) -> Side:
    """Split the rows once, so that tensor cores can read both parts straight from memory."""
    assert side.centred is not None
    high = _nearest_tf32(side.centred)
    return side._replace(centred=high, rest=side.centred - high)


def _in_tf32(sides: list[Tensor], terms: Sequence[Term], tolerance: float) -> list[Tensor] | None:
    """Return the rows in TF32, if that can move no kernel value by three times the tolerance.

    One TF32 product of those is as good as a float32 one, so the guard holds for the rest of the
    error. No kernel with a bandwidth changes faster with distance than 1 / sigma.
    """
    if any(term.profile == "energy" for term in terms):
        return None
    rounded = [_nearest_tf32(rows) for rows in sides]
    moves = [(a - b).norm(dim=1).max() for a, b in zip(rounded, sides, strict=True)]
    farthest = (moves[0] + moves[-1]).item()
    return rounded if farthest <= 3 * tolerance * min(term.scale for term in terms) else None


@functools.lru_cache(maxsize=16)
def _threshold_table(
    terms: tuple[Term, ...], width: int, tolerance: float, dtype: torch.dtype, device: torch.device
) -> Tensor:
    """Return the guard's threshold at each step of the half norm, for lookups on the device."""
    steps = _STEPS_AN_OCTAVE * _OCTAVES
    half_norms = 2.0 ** (np.arange(-steps, steps + 1) / _STEPS_AN_OCTAVE)
    thresholds = _core.guard_thresholds(terms, width, tolerance, _UNIT_ROUNDOFF[dtype], half_norms)
    return moved(thresholds, device, dtype)


def _looked_up(table: Tensor, half_norms: Any) -> Tensor:
    """Return the threshold of the next step above each half norm. Thresholds never fall."""
    middle = len(table) // 2
    steps = (half_norms.log2() * _STEPS_AN_OCTAVE).ceil().clamp(-middle, middle)
    return table[steps.long() + middle]
