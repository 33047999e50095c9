"""Each profile's value and slope on a patch of measures. A Euclidean measure h is r^2 / 2."""

from __future__ import annotations

import math

import triton
import triton.language as tl

from shiftgauge._engine.backends.profiles import Term

_LOG2_E = math.log2(math.e)


def compiled(term: Term) -> tuple[str, tuple[float, float, float, float]]:
    """Return the form that is compiled for a term, and its constants a, b, c and slope height.

    Constants are loaded from memory: Triton would round arguments to float32.
    """
    profile, scale, power, offset = term
    match profile:
        case "gaussian" | "exponential":
            rate = scale ** (-2 if profile == "gaussian" else -1)
            return "decay", (-rate * _LOG2_E, 0, 0, -rate)
        case "laplace":
            rate = math.sqrt(2) / scale
            return profile, (-rate * _LOG2_E, 0, 0, -rate / 2)
        case "matern32":
            rate = math.sqrt(6) / scale
            return profile, (-rate * _LOG2_E, rate, 0, -(rate**2) / 2)
        case "matern52":
            rate = math.sqrt(10) / scale
            return profile, (-rate * _LOG2_E, rate, rate**2 / 3, -(rate**2) / 6)
        case "inverse_multiquadric":
            return profile, (2 / scale**2, 0, 0, -1 / scale**2)
        case "rational_quadratic":
            return profile, (1 / (power * scale**2), -power, _LOG2_E, -1 / scale**2)
        case "energy":
            if power == 2:
                return "linear", (-2 * scale, 0, 0, -2 * scale)
            return "distance" if power == 1 else "power", (power / 2, 0, 0, -power / 2)
        case "identity":
            return "linear", (1, 0, 0, 1)
        case "polynomial":
            return profile, (scale, offset, power, power * scale)


@triton.jit
def value(factor: tl.tuple, spec: tl.constexpr, term: tl.constexpr, h: tl.tensor) -> tl.tensor:
    form: tl.constexpr = spec.form(term)
    constants = factor.constants + 4 * term
    a, b, c = tl.load(constants), tl.load(constants + 1), tl.load(constants + 2)
    if form == "decay":
        k = tl.exp2(a * h)
    elif form == "laplace":
        k = tl.exp2(a * tl.sqrt(h))
    elif form == "matern32":
        k = (1 + b * tl.sqrt(h)) * tl.exp2(a * tl.sqrt(h))
    elif form == "matern52":
        k = (1 + b * tl.sqrt(h) + c * h) * tl.exp2(a * tl.sqrt(h))
    elif form == "inverse_multiquadric":
        k = tl.rsqrt(1 + a * h)
    elif form == "rational_quadratic":
        base = 1 + a * h  # A large power magnifies its rounding, so that is made up for.
        k = tl.exp2(b * (tl.log2(base) + c * (a * h - (base - 1)) / base))
    elif form == "distance":
        k = -tl.sqrt(h + h)
    elif form == "power":
        k = tl.where(h > 0, -tl.exp2(a * tl.log2(tl.where(h > 0, h + h, 1))), 0)
    elif form == "linear":
        k = a * h
    else:
        tl.static_assert(form == "polynomial", "this form has no value")
        k = _raised(a * h + b, c.to(tl.int32))
    return k


@triton.jit
def slope(factor: tl.tuple, spec: tl.constexpr, term: tl.constexpr, h: tl.tensor) -> tl.tensor:
    """Return the derivative with respect to h. At a kernel's kink, a distance of 0, it is 0."""
    form: tl.constexpr = spec.form(term)
    constants = factor.constants + 4 * term
    a, b, c = tl.load(constants), tl.load(constants + 1), tl.load(constants + 2)
    apart = h > tl.full([], 1e-34 if h.dtype == tl.float32 else 1e-290, h.dtype)
    safe = tl.where(apart, h, 1)  # whose inverse cannot overflow
    if form == "decay":
        shape = tl.exp2(a * h)
    elif form == "laplace":
        shape = tl.where(apart, tl.exp2(a * tl.sqrt(h)) * tl.rsqrt(safe), 0)
    elif form == "matern32":
        shape = tl.exp2(a * tl.sqrt(h))
    elif form == "matern52":
        shape = (1 + b * tl.sqrt(h)) * tl.exp2(a * tl.sqrt(h))
    elif form == "inverse_multiquadric":
        shape = tl.rsqrt(1 + a * h) / (1 + a * h)
    elif form == "rational_quadratic":
        shape = value(factor, spec, term, h) / (1 + a * h)
    elif form == "distance" or form == "power":
        shape = tl.where(apart, -value(factor, spec, term, h) / safe, 0)
    elif form == "linear":
        shape = tl.full(h.shape, 1, h.dtype)
    else:
        tl.static_assert(form == "polynomial", "this form has no slope")
        shape = _raised(a * h + b, c.to(tl.int32) - 1)
    return tl.load(constants + 3) * shape


@triton.jit
def _raised(base: tl.tensor, degree: tl.tensor) -> tl.tensor:
    result = tl.where(degree % 2 == 1, base, 1)
    while degree > 1:
        degree, base = degree // 2, base * base
        result = tl.where(degree % 2 == 1, result * base, result)
    return result


@triton.jit
def mean_value(factor: tl.tuple, spec: tl.constexpr, h: tl.tensor) -> tl.tensor:
    k = value(factor, spec, 0, h)
    for term in tl.static_range(1, spec.n_terms):
        k += value(factor, spec, term, h)
    return k / spec.n_terms


@triton.jit
def mean_slope(factor: tl.tuple, spec: tl.constexpr, h: tl.tensor) -> tl.tensor:
    g = slope(factor, spec, 0, h)
    for term in tl.static_range(1, spec.n_terms):
        g += slope(factor, spec, term, h)
    return g / spec.n_terms
