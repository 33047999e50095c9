"""A factor's rows and constants as the kernels read them, and its guard against cancellation.

A float32 row is scaled to a fixed length and split into a high and a low part in float16, which
tensor cores multiply at their best rate.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from shiftgauge import _core
from shiftgauge._engine.backends.gpu import profiles
from shiftgauge._engine.backends.gpu.tuning import LONGEST_SIDE, LONGEST_STEP
from shiftgauge._engine.backends.interface import FAST_TOLERANCE, Formula, Precision, Rounding
from shiftgauge._engine.backends.profiles import SMOOTH, UNBOUNDED, Metric, Term
from shiftgauge._engine.data.resident import constant, moved

_WIDEST_DIRECT = 4  # up to here most patches hold a close pair, and differences cost little
_CENTRE_ROWS = 63
_ROWS_AT_ONCE = 16
_LENGTH = tl.constexpr(2.0**15)  # of a scaled row, whose values then fit in float16
_STEPS_AN_OCTAVE, _OCTAVES = 4, 1000  # The guard's table covers half norms from 2^-1000 to 2^1000.
# Three products of parts lose about one bit more than float32 does.
_UNIT_ROUNDOFF = {torch.float32: 2.0**-23, torch.float64: 2.0**-53}
# These bound a smooth kernel's slope and curvature, for a sigma of 1.
_STEEPEST, _MOST_CURVED = 0.65, 3


class Side(NamedTuple):
    """A factor's rows or columns. A field that its method does not read holds any tensor."""

    high: Tensor
    """The centred rows, as [row, feature], padded to whole steps. In float32, their high parts."""
    low: Tensor
    scales: Tensor
    """What each row's parts must be multiplied by."""
    half_norms: Tensor
    thresholds: Tensor
    """The measure below which a row's pairs cannot be trusted."""
    original: Tensor
    """The rows as they were given, as [feature, row]."""
    stride: int
    """That of `original`."""


class Packed(NamedTuple):
    """Holds a factor's tensors."""

    rows: Side
    cols: Side
    constants: Tensor


@dataclass(frozen=True)
class Spec:
    """Holds what a factor's code depends on. A kernel is compiled for each value.

    It is apart from the tensors, and no tuple, since Triton before 3.7 mishandles constants and
    None inside a tuple.
    """

    forms: tuple[str, ...]
    metric: Metric
    method: Literal["products", "guarded", "differences"]
    parts: int
    """The float16 parts that are multiplied: 2, 1 if the rows are rounded, or 0 in float64."""
    width: int
    padded_width: int
    step: int
    """The features in one product. A kernel may take fewer, by a power of two."""

    @property
    def n_terms(self) -> tl.constexpr:
        return tl.constexpr(len(self.forms))

    def form(self, term: int) -> str:
        return self.forms[term]


@dataclass(frozen=True)
class JobSpec:
    """Holds the same for a whole job."""

    factors: tuple[Spec, ...]
    symmetric: bool
    side: int
    """That of a patch."""

    def factor(self, place: int) -> Any:
        """Return one factor's `Spec`, as the compiler or the interpreter can hand it on."""
        spec = self.factors[place]
        return spec if triton.knobs.runtime.interpret else tl.constexpr(spec)


class _Split(NamedTuple):
    """Holds a side in two parts, and what would change if the low one were dropped."""

    side: Side
    high_half_norms: Tensor
    moves: Tensor
    """The length of each row's low part."""
    peaks: Tensor
    """Each centred row's largest magnitude."""


def packed(
    formula: Formula,
    sides: list[Tensor],
    precision: Precision,
    may_read: bool,
    unit: Tensor | None = None,
) -> tuple[Packed, Spec]:
    """Pack a factor, given its rows and, unless it is symmetric, its columns.

    A faster method can often be taken after a look at the rows. That waits for the device, so it is
    done only if `may_read`. The terms' scales are multiplied by `unit`, a number on the device.
    """
    metric, terms = formula
    device, dtype, width = sides[0].device, sides[0].dtype, sides[0].shape[1]
    forms, values = zip(*map(profiles.compiled, terms), strict=True)
    constants = constant(values, device, dtype)
    if unit is not None:
        constants = constants * unit ** constant(_powers_of_scale(terms), device, dtype)
    method: Any
    method, parts = "products", 2 if dtype == torch.float32 else 0
    step = min(max(triton.next_power_of_2(width), 16), LONGEST_STEP)
    if metric == "manhattan" or (metric == "euclidean" and width <= _WIDEST_DIRECT):
        unread = Side(constants, constants, constants, constants, constants, constants, 0)
        method, found = "differences", [_with_original(unread, rows) for rows in sides]
    elif metric == "dot":
        found = [_split(rows, step).side for rows in sides]
    else:
        table = _threshold_table(terms, width, precision.tolerance, dtype, device)
        centre = _centre(sides[-1])
        splits = [_split(rows, step, centre, table, unit) for rows in sides]
        found = [split.side for split in splits]
        if may_read and parts and _one_part_will_do(splits, terms, precision):
            parts, found = 1, [s.side._replace(half_norms=s.high_half_norms) for s in splits]
        # A pair is suspect only below both its rows' thresholds.
        if not may_read or torch.stack([side.thresholds.max() for side in found]).all().item():
            method, found = "guarded", list(map(_with_original, found, sides))
    spec = Spec(forms, metric, method, parts, width, _rounded_up(width, step), step)
    return Packed(found[0], found[-1], constants), spec


@functools.lru_cache(maxsize=16)
def _powers_of_scale(terms: tuple[Term, ...]) -> tuple[tuple[int, ...], ...]:
    """Return the power of its term's scale that each constant is proportional to."""

    def powers(term: Term) -> tuple[int, ...]:
        (_, own), (_, doubled) = map(profiles.compiled, (term, term._replace(scale=2 * term.scale)))
        return tuple(round(math.log2(b / a)) if a else 0 for a, b in zip(own, doubled, strict=True))

    return tuple(map(powers, terms))


def _rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _with_original(side: Side, rows: Tensor) -> Side:
    stride = _rounded_up(len(rows) + LONGEST_SIDE, 16)
    original = torch.nn.functional.pad(rows.T, (0, stride - len(rows))).contiguous()
    return side._replace(original=original, stride=stride)


def _centre(rows: Tensor) -> Tensor:
    """Return a point in the bulk of the rows. Deterministic algorithms would refuse `median`."""
    sample = rows[:: -(-len(rows) // _CENTRE_ROWS)]
    return sample.sort(0).values[len(sample) // 2].contiguous()


def _split(
    rows: Tensor,
    step: int,
    centre: Tensor | None = None,
    table: Tensor | None = None,
    unit: Tensor | None = None,
) -> _Split:
    size, width = rows.shape
    shape = _rounded_up(size + LONGEST_SIDE, _ROWS_AT_ONCE), _rounded_up(width, step)
    is_split = rows.dtype == torch.float32
    parts = rows.new_empty((1 + is_split, *shape), dtype=torch.float16 if is_split else None)
    by_row = rows.new_empty((6, shape[0]))
    with torch.cuda.device(rows.device):
        _write_parts[(shape[0] // _ROWS_AT_ONCE,)](
            rows, *rows.stride(), size, centre, table, unit, parts[0], parts[-1], by_row,
            shape[0], width, step, _ROWS_AT_ONCE, _STEPS_AN_OCTAVE, _OCTAVES, enable_fp_fusion=True,
        )  # fmt: skip
    scales, half_norms, thresholds, high_half_norms, moves, peaks = by_row
    side = Side(parts[0], parts[-1], scales, half_norms, thresholds, scales, 0)
    return _Split(side, high_half_norms, moves[:size], peaks[:size])


@triton.jit
def _centred(
    pointers: tl.tensor,
    has_row: tl.tensor,
    centre: tl.tensor,
    feature: tl.tensor,
    width: tl.constexpr,
) -> tl.tensor:
    mask = has_row[:, None] & (feature < width)
    values = tl.load(pointers, mask, other=0)
    if centre is not None:
        values = tl.where(mask, values - tl.load(centre + feature, feature < width, other=0), 0)
    return values


@triton.jit(do_not_specialize=["size"])
def _write_parts(
    rows: tl.tensor,
    down: tl.tensor,
    across: tl.tensor,
    size: tl.tensor,
    centre: tl.tensor,
    table: tl.tensor,
    unit: tl.tensor,
    high: tl.tensor,
    low: tl.tensor,
    by_row: tl.tensor,
    padded_size: tl.tensor,
    width: tl.constexpr,
    step: tl.constexpr,
    count: tl.constexpr,
    steps_an_octave: tl.constexpr,
    octaves: tl.constexpr,
) -> None:
    """Write `count` rows' parts, and their entries of the six vectors that `_split` names."""
    i = tl.program_id(0).to(tl.int64) * count + tl.arange(0, count)
    starts, places = rows + i[:, None] * down, tl.arange(0, step)[None, :].to(tl.int64)
    squares = tl.zeros([count, step], rows.dtype.element_ty)
    peaks, high_squares, low_squares = squares, squares, squares
    for first in range(0, width, step):
        values = _centred(
            starts + (first + places) * across, i < size, centre, first + places, width
        )
        squares += values * values
        peaks = tl.maximum(peaks, tl.abs(values))
    half_norms, largest = tl.sum(squares, 1) / 2, tl.max(peaks, 1)
    # A scale that is no power of two makes a value that many rows share round differently in each.
    scales = tl.maximum(tl.maximum(tl.sqrt(2 * half_norms), largest) / _LENGTH, 1e-30)

    for first in range(0, width, step):
        values = _centred(
            starts + (first + places) * across, i < size, centre, first + places, width
        )
        at = i[:, None] * ((width + step - 1) // step * step) + first + places
        if values.dtype == tl.float32:
            values /= scales[:, None]
            rounded = values.to(tl.float16).to(tl.float32)
            tl.store(low + at, (values - rounded).to(tl.float16))
            high_squares += rounded * rounded
            low_squares += (values - rounded) * (values - rounded)
        tl.store(high + at, values.to(high.dtype.element_ty))

    tl.store(by_row + i, scales)
    tl.store(by_row + padded_size + i, half_norms)
    if table is not None:  # Thresholds never fall, so the next step above a half norm is safe.
        middle: tl.constexpr = steps_an_octave * octaves
        area = 1.0
        if unit is not None:
            area = tl.load(unit) * tl.load(unit)
        sizes = half_norms / area
        rung = tl.ceil(tl.log2(tl.where(sizes > 0, sizes, 1)) * steps_an_octave)
        rung = tl.where(sizes > 0, tl.minimum(tl.maximum(rung, -middle), middle), -middle)
        tl.store(by_row + 2 * padded_size + i, area * tl.load(table + middle + rung.to(tl.int32)))
    tl.store(by_row + 3 * padded_size + i, tl.sum(high_squares, 1) * scales * scales / 2)
    tl.store(by_row + 4 * padded_size + i, tl.sqrt(tl.sum(low_squares, 1)) * scales)
    tl.store(by_row + 5 * padded_size + i, largest)


def _one_part_will_do(splits: list[_Split], terms: Sequence[Term], precision: Precision) -> bool:
    """Return whether the rows may be rounded to their high parts.

    One product of those is as good as a float32 one, so the guard holds for the rest of the error.
    """
    if any(term.profile in UNBOUNDED for term in terms):
        return False
    sigma = min(term.scale for term in terms)
    if precision.tolerance >= FAST_TOLERANCE:  # No kernel changes faster than 1 / sigma.
        farthest = (splits[0].moves.max() + splits[-1].moves.max()).item()
        return bool(farthest <= 3 * precision.tolerance * sigma)
    if precision.rounding is None or any(term.profile not in SMOOTH for term in terms):
        return False
    return _averages_out(splits[0], sigma, precision.rounding)


def _averages_out(split: _Split, sigma: float, allowed: Rounding) -> bool:
    """Return whether rounding keeps within the noise and the bias that a sum allows its rows.

    Rows of one scale may round alike, so they count as copies, whose errors add up.
    """
    size = len(split.peaks)
    _, places, copies = torch.unique(
        split.side.scales[:size], return_inverse=True, return_counts=True
    )
    # A value moves evenly within 2^-11 of its size, and so does the row along any direction.
    noises = split.peaks * (_STEEPEST * 2**-11 / 3**0.5 / sigma)
    noise = (noises.square() * copies[places]).mean().sqrt()
    bias = _MOST_CURVED * (split.moves / sigma).square().mean()
    return bool(((noise <= allowed.noise) & (bias <= allowed.bias)).item())


@functools.lru_cache(maxsize=16)
def _threshold_table(
    terms: tuple[Term, ...], width: int, tolerance: float, dtype: torch.dtype, device: torch.device
) -> Tensor:
    """Return the guard's threshold at each step of the half norm, for lookups on the device."""
    steps = _STEPS_AN_OCTAVE * _OCTAVES
    half_norms = 2.0 ** (np.arange(-steps, steps + 1) / _STEPS_AN_OCTAVE)
    thresholds = _core.guard_thresholds(terms, width, tolerance, _UNIT_ROUNDOFF[dtype], half_norms)
    return moved(thresholds, device, dtype)
