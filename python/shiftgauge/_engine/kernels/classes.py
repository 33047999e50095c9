"""The kernels: small immutable descriptions that the engine evaluates."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from shiftgauge._base import checks
from shiftgauge._base.result import Exported
from shiftgauge._base.types import Data, Indices
from shiftgauge._engine import Formula, Term
from shiftgauge._engine.backends.profiles import Metric
from shiftgauge._engine.data.sample import Sample
from shiftgauge._engine.kernels import bandwidth

_Self = TypeVar("_Self", bound="Kernel")
_Radial = TypeVar("_Radial", bound="RadialKernel")

REGISTRY: dict[str, type[Kernel]] = {}
"""Every kernel of this module, by the name that users and stored files know it by."""


class Kernel(Exported):
    """The base of the built-in kernels, for annotations and `isinstance`; not for subclassing."""

    def __init_subclass__(cls, *, abstract: bool = False, **options: Any) -> None:
        if cls.__module__ == __name__ and not abstract:
            REGISTRY[cls.__name__] = cls
        super().__init_subclass__(**options)

    def resolve(self: _Self, x: Data, y: Data | None = None) -> _Self:
        """This kernel with all that depends on the data fixed, for use across calls.

        Values computed with a bandwidth fitted to each call's own data cannot be compared.

        Examples
        --------
        >>> sg.Gaussian(scale=0.5).resolve([0, 1], [3])
        Gaussian(sigma=1.0)
        """
        return self._fitted(bandwidth.one_or_two(x, y))

    def _fitted(self: _Self, samples: Sequence[Sample], rows: Indices | None = None) -> _Self:
        """Return the kernel fitted to the stacked samples, or to these of their rows."""
        return self

    def _formula(self) -> Formula:
        """Return what the engine evaluates. The kernel must be fitted."""
        raise TypeError(f"{type(self).__name__} is not one of shiftgauge's kernels")

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        changed = (f.name for f in fields if getattr(self, f.name) != f.default)
        return f"{type(self).__name__}({', '.join(f'{n}={getattr(self, n)!r}' for n in changed)})"


def _constant(name: str, value: Any) -> Any:
    """Return a kernel's parameter, unless it expects a gradient."""
    if checks.records_gradient(value):
        raise TypeError(
            f"{name} is a tensor that requires a gradient, but a kernel's parameters are constants "
            f"and get none; pass {name}.detach(), or to learn a bandwidth divide the rows by it, "
            "as in MMDLoss(kernel=Gaussian(1.0))(x / sigma, y / sigma)"
        )
    return value


def _bandwidths(name: str, value: Any) -> float | tuple[float, ...]:
    """Return one positive number, or a tuple of several."""
    several = isinstance(value, Iterable) and not isinstance(value, (str, bytes))
    if not several or getattr(value, "ndim", 1) == 0:
        return checks.positive(name, _constant(name, value))
    numbers = tuple(checks.positive(name, _constant(name, item)) for item in value)
    if not numbers:
        raise ValueError(f"{name} is empty; give at least one positive number")
    return numbers


@dataclass(frozen=True, repr=False)
class RadialKernel(Kernel, abstract=True):
    """A kernel that falls from 1 to 0 with distance, at a pace set by sigma."""

    sigma: float | Sequence[float] | None = None
    scale: float | Sequence[float] = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        self._set("scale", _bandwidths("scale", self.scale))
        if self.sigma is not None:
            self._set("sigma", _bandwidths("sigma", self.sigma))
            if self.scale != 1.0:
                raise ValueError(
                    "give sigma or scale, not both: scale multiplies the median distance"
                )

    def _shape(self) -> tuple[Metric, Term]:
        """Return the metric, and the term for a sigma of 1."""
        raise NotImplementedError

    def _fitted(self: _Radial, samples: Sequence[Sample], rows: Indices | None = None) -> _Radial:
        if self.sigma is not None:
            return self
        return self._at_median(bandwidth.pooled_median(samples, self._shape()[0], rows))

    def _at_median(self: _Radial, median: float) -> _Radial:
        scale = self.scale
        sigma = [median * s for s in scale] if isinstance(scale, Sequence) else median * scale
        return dataclasses.replace(self, sigma=sigma, scale=1.0)

    def _formula(self) -> Formula:
        return _radial_formula(*self._shape(), self.sigma)


@functools.lru_cache(maxsize=64)  # A hot loop asks for the same one each time.
def _radial_formula(metric: Metric, term: Term, bandwidths: Any) -> Formula:
    sigmas = bandwidths if isinstance(bandwidths, tuple) else (bandwidths,)
    return Formula(metric, tuple(Term(term.profile, sigma, term.power) for sigma in sigmas))


class Gaussian(RadialKernel):
    """exp(-r^2 / (2 sigma^2)), with r the Euclidean distance. The default kernel.

    Parameters
    ----------
    sigma : float or sequence of float, optional
        The bandwidth; by default `median_distance` of the pooled rows. A sequence gives the mean of
        those kernels, in one pass.
    scale : float or sequence of float
        Sets sigma to this multiple of the median distance.
    """

    def _shape(self) -> tuple[Metric, Term]:
        return "euclidean", Term("gaussian")


@dataclass(frozen=True, repr=False, kw_only=True)
class Laplace(RadialKernel):
    """exp(-r / sigma).

    Parameters
    ----------
    sigma, scale
        As for `Gaussian`.
    metric : {"euclidean", "manhattan"}
        The distance r, for the median too.
    """

    metric: Metric = "euclidean"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("metric", self.metric, bandwidth.METRICS)

    def _shape(self) -> tuple[Metric, Term]:
        return self.metric, Term("laplace" if self.metric == "euclidean" else "exponential")


@dataclass(frozen=True, repr=False, kw_only=True)
class Matern(RadialKernel):
    """(1 + s) exp(-s) for nu = 1.5, or (1 + s + s^2 / 3) exp(-s) for 2.5; s = sqrt(2 nu) r / sigma.

    Parameters
    ----------
    sigma, scale
        As for `Gaussian`. Sigma is scikit-learn's ``length_scale``.
    nu : {1.5, 2.5}
    """

    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("nu", checks.real("nu", self.nu))
        if self.nu not in (1.5, 2.5):
            raise ValueError(f"nu must be 1.5 or 2.5, not {self.nu}; for 0.5 use Laplace")

    def _shape(self) -> tuple[Metric, Term]:
        return "euclidean", Term("matern32" if self.nu == 1.5 else "matern52")


class InverseMultiquadric(RadialKernel):
    """(1 + r^2 / sigma^2)^(-1/2), with `sigma` and `scale` as for `Gaussian`."""

    def _shape(self) -> tuple[Metric, Term]:
        return "euclidean", Term("inverse_multiquadric")


@dataclass(frozen=True, repr=False, kw_only=True)
class RationalQuadratic(RadialKernel):
    """(1 + r^2 / (2 alpha sigma^2))^(-alpha): a mixture of Gaussians of many bandwidths.

    Parameters
    ----------
    sigma, scale
        As for `Gaussian`. Sigma is scikit-learn's ``length_scale``.
    alpha : float
        The smaller it is, the heavier the tail. As it grows, the kernel tends to `Gaussian`.
    """

    alpha: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("alpha", checks.positive("alpha", _constant("alpha", self.alpha)))
        if not 1e-12 <= self.alpha <= 1e12:
            raise ValueError(f"alpha must lie between 1e-12 and 1e12, not {self.alpha}")

    def _shape(self) -> tuple[Metric, Term]:
        return "euclidean", Term("rational_quadratic", power=self.alpha)


@dataclass(frozen=True, repr=False)
class Energy(Kernel):
    """-r^exponent, for an exponent in (0, 2], so that the biased MMD^2 is the energy distance.

    It has no bandwidth. It is only conditionally positive definite, which is enough for the MMD.
    """

    exponent: float = 1.0

    def __post_init__(self) -> None:
        self._set("exponent", checks.positive("exponent", _constant("exponent", self.exponent)))
        if self.exponent > 2:
            raise ValueError(f"exponent must be at most 2, not {self.exponent}")

    def _formula(self) -> Formula:
        return Formula("euclidean", (Term("energy", power=self.exponent),))


@dataclass(frozen=True, repr=False)
class Linear(Kernel):
    """x.y, whose MMD is the distance between the means."""

    def _formula(self) -> Formula:
        return Formula("dot", (Term("identity"),))


@dataclass(frozen=True, repr=False)
class Polynomial(Kernel):
    """(gamma x.y + coef0)^degree, with gamma one over the number of columns by default.

    `coef0` may not be negative, since the kernel would not be positive definite.
    """

    degree: int = 3
    gamma: float | None = field(default=None, kw_only=True)
    coef0: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        self._set("degree", checks.whole("degree", self.degree, 1))
        if self.degree > 1000:
            raise ValueError(f"degree must be at most 1000, not {self.degree}")
        self._set("coef0", checks.real("coef0", _constant("coef0", self.coef0)))
        if self.coef0 < 0:
            raise ValueError(
                f"coef0 must be at least 0 for a positive definite kernel, not {self.coef0}"
            )
        if self.gamma is not None:
            self._set("gamma", checks.positive("gamma", _constant("gamma", self.gamma)))

    def _fitted(self, samples: Sequence[Sample], rows: Indices | None = None) -> Polynomial:
        return self if self.gamma else dataclasses.replace(self, gamma=1 / samples[0].width)

    def _formula(self) -> Formula:
        assert self.gamma is not None
        return Formula("dot", (Term("polynomial", self.gamma, self.degree, self.coef0),))
