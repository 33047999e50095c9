"""The profiles: the functions that turn a measure between two rows into a kernel value.

The core defines each in cpp/simd/profiles.hpp, and the GPU in gpu/profiles.py. Every `match` on a
profile is exhaustive, so the type checker finds one that lacks a case.
"""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple, TypeAlias

Metric: TypeAlias = Literal["euclidean", "manhattan", "dot"]

Profile: TypeAlias = Literal[
    "identity",
    "gaussian",
    "laplace",
    "exponential",
    "matern32",
    "matern52",
    "inverse_multiquadric",
    "rational_quadratic",
    "energy",
    "polynomial",
]


class Term(NamedTuple):
    """A profile with its constants. `value` says what they mean for each."""

    profile: Profile
    scale: float = 1.0
    power: float = 1.0
    offset: float = 0.0


def value(term: Term, r: Any) -> Any:
    """Return the term at a tensor of distances, or of inner products, in PyTorch's operations."""
    match term.profile:
        case "identity":
            return r
        case "gaussian":
            return (-((r / term.scale) ** 2) / 2).exp()
        case "laplace" | "exponential":
            return (-r / term.scale).exp()
        case "matern32":
            s = math.sqrt(3) * r / term.scale
            return (1 + s) * (-s).exp()
        case "matern52":
            s = math.sqrt(5) * r / term.scale
            return (1 + s + s**2 / 3) * (-s).exp()
        case "inverse_multiquadric":
            return (1 + (r / term.scale) ** 2).rsqrt()
        case "rational_quadratic":
            return (-term.power * ((r / term.scale) ** 2 / (2 * term.power)).log1p()).exp()
        case "energy":  # The power has no derivative at 0, so it is never taken there.
            return -term.scale * r.where(r > 0, 1) ** term.power * (r > 0)
        case "polynomial":
            return (term.scale * r + term.offset) ** term.power


def length_range(term: Term, magnitude: float, width: int) -> tuple[float, float]:
    """Return the shortest and the longest length that the term's arithmetic has to square."""
    span = 2 * magnitude * width**0.5  # No norm or distance is longer, and short ones are harmless.
    match term.profile:
        case (
            "gaussian"
            | "laplace"
            | "exponential"
            | "matern32"
            | "matern52"
            | "inverse_multiquadric"
        ):
            return term.scale, max(span, term.scale, span / term.scale)
        case "rational_quadratic":
            shorter, longer = sorted([term.scale, term.scale * term.power**0.5])
            return shorter, max(span, longer, span / shorter)
        case "identity" | "energy":
            return magnitude or 1.0, span
        case "polynomial":
            base = term.scale * magnitude * magnitude * width + term.offset
            root = math.exp(min(term.power / 2 * math.log(base), 700)) if base > 1 else 1.0
            return term.scale**0.5, max(span, root, term.scale**0.5)


UNBOUNDED: frozenset[Profile] = frozenset(["identity", "energy", "polynomial"])
"""The profiles that grow with the rows. All others fall from 1 to 0 at the pace of their scale."""

SMOOTH: frozenset[Profile] = frozenset(
    ["gaussian", "matern32", "matern52", "inverse_multiquadric", "rational_quadratic"]
)
"""The bounded profiles that have no kink at a distance of 0."""
