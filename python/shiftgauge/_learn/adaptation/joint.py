"""The MMD under a product of kernels, and its gradient.

A joint distribution is that of several variables, each of which has its own columns and kernel.
The public documentation and the messages call a variable's columns a block.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.types import Data, Floats
from shiftgauge._engine import Factor, PairWeights, Sample
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._stats.mmd import estimators, means


def joint_mmd2(
    xs: Sequence[Data],
    ys: Sequence[Data],
    *,
    kernels: Kernel | Sequence[Kernel | None] | None = None,
    estimator: Literal["unbiased", "biased"] = "unbiased",
) -> float:
    """Return `mmd2` between joint distributions, such as those of features and predicted classes.

    The kernel is the product of one kernel for each block of columns. With one-hot classes as a
    block, a change of class proportions alone counts as a shift.

    Parameters
    ----------
    xs, ys : list of array_like
        A sample's blocks have the same rows. ``xs[i]`` and ``ys[i]`` have the same columns.
    kernels : Kernel or list of Kernel, optional
        One for each block, or one for all. By default `Gaussian` at each block's median distance.
    estimator : {"unbiased", "biased"}

    Examples
    --------
    >>> xs, ys = [[-1, 1], [-1, 1]], [[-1, 1], [1, -1]]  # equal marginals
    >>> sg.joint_mmd2(xs, ys, kernels=sg.Linear(), estimator="biased")
    4.0
    """
    checks.choice("estimator", estimator, estimators.QUADRATIC)
    named = named_variables(xs, ys)
    estimators.warn_of_lost_gradient([*xs, *ys], "JointMMDLoss")
    factors = factors_of(
        [_engine.as_samples(pair) for pair in named], kernels_for(kernels, len(named)), estimator
    )
    return estimators.of_factors(factors, estimator)


def named_variables(xs: Any, ys: Any) -> list[dict[str, Data]]:
    """Return each variable's rows in the two samples, under the names that messages use."""
    for name, variables in (("xs", xs), ("ys", ys)):
        if not isinstance(variables, (list, tuple)):
            raise TypeError(
                f"{name} must be a list of blocks, such as [features, probabilities], "
                f"not a {type(variables).__name__}"
            )
        if not variables:
            raise ValueError(f"{name} is empty; give at least one block")
    if len(xs) != len(ys):
        raise ValueError(
            f"xs and ys must have the same number of blocks, not {len(xs)} and {len(ys)}"
        )
    return [{f"xs[{i}]": x, f"ys[{i}]": y} for i, (x, y) in enumerate(zip(xs, ys, strict=True))]


def kernels_for(kernels: Any, n_variables: int) -> list[Kernel]:
    """Return a checked kernel for each variable, from a list of them or from one for all."""
    if not isinstance(kernels, (list, tuple)):
        kernels = [kernels] * n_variables
    if len(kernels) != n_variables:
        raise ValueError(
            f"kernels must have one for each of the {n_variables} blocks, not {len(kernels)}"
        )
    # A product of kernels is a kernel only if each of them is positive definite.
    check = fitting.definite if n_variables > 1 else fitting.checked
    return [check(kernel, f"kernels[{i}]") for i, kernel in enumerate(kernels)]


def factors_of(
    variables: Sequence[list[Sample]], kernels: Sequence[Kernel], estimator: str
) -> list[Factor]:
    """Return the engine's factor for each variable, with its kernel fitted to both samples."""
    estimators.require_rows(variables[0], estimator)
    for pair in variables[1:]:
        for first, sample in zip(variables[0], pair, strict=True):
            if sample.size != first.size:
                raise ValueError(
                    f"{first.name} and {sample.name} must have the same rows, "
                    f"not {first.size} and {sample.size} of them"
                )
    formulas = [k._fitted(pair)._formula() for k, pair in zip(kernels, variables, strict=True)]
    if len(variables) == 1:
        return [Factor(fitting.without_origin(formulas[0]), variables[0])]
    return [Factor(formula, pair) for formula, pair in zip(formulas, variables, strict=True)]


def pair_weights(m: int, n: int, estimator: str) -> PairWeights:
    """Return the weights under which the sum of K's entries is the MMD^2."""
    if estimator == "biased":
        return PairWeights(1 / m**2, -1 / (m * n), 1 / n**2, diagonal=True)
    return PairWeights(1 / (m * (m - 1)), -1 / (m * n), 1 / (n * (n - 1)), diagonal=False)


def with_gradients(factors: Sequence[Factor], estimator: str) -> tuple[Any, list[Any]]:
    """Return the MMD^2, and each variable's gradients with respect to x and to y, in one list."""
    # Only `of_factors` keeps the digits of a distance between means, and it needs no pairs.
    apart = means.is_between_means(factors[0].formula)
    m, n = (sample.size for sample in factors[0].rows)
    pooled, total = _engine.gradient(factors, pair_weights(m, n, estimator), not apart)
    halves = [half for whole in pooled for half in (whole[:m], whole[m:])]
    return estimators.of_factors(factors, estimator) if apart else total, halves


def mmd2_gradient(
    x: Data,
    y: Data,
    *,
    kernel: Kernel | None = None,
    estimator: Literal["unbiased", "biased"] = "unbiased",
) -> tuple[Floats, Floats]:
    """Return the gradient of `mmd2` with respect to `x` and to `y`, in one pass over the pairs.

    The bandwidth is held constant, even if it was fitted to these rows. Where a kernel has a kink,
    at equal rows, the pair adds 0. The parameters are those of `mmd2`.

    Examples
    --------
    >>> sg.mmd2_gradient([1], [4], kernel=sg.Linear(), estimator="biased")
    (array([-6.]), array([6.]))
    """
    checks.choice("estimator", estimator, estimators.QUADRATIC)
    samples = _engine.as_samples({"x": x, "y": y})
    factors = factors_of([samples], [fitting.checked(kernel)], estimator)
    m, n = (sample.size for sample in samples)
    (pooled,), _ = _engine.gradient(factors, pair_weights(m, n, estimator))
    found = pooled[:m], pooled[m:]
    of_x, of_y = (
        _engine.delivered(sample.laid_out_as(data, gradient), samples)
        for sample, data, gradient in zip(samples, (x, y), found, strict=True)
    )
    return of_x, of_y
