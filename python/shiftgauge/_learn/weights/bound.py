"""A limit on a classifier's target error, from its weighted error on the source."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from shiftgauge._base import checks, settings
from shiftgauge._base.result import Result, paragraphs, printable, table
from shiftgauge._base.types import Data, Seed
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._learn.bounds.certificate import claim, vacuity
from shiftgauge._learn.divergence import domains
from shiftgauge._learn.weights.importance import ImportanceWeights, importance_weights

_MEANINGS = {
    "weighted_error": "its error on the weighted source rows",
    "source_slack": "for the noise of their labels",
    "target_slack": "for having only a sample of the target",
    "mismatch": "the norm times the MMD that the weights leave",
}


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class WeightedBound(Result):
    """Holds the result of `weighted_error_bound`, and prints it in plain words."""

    value: float | None
    """The bound, which may exceed 1. It is None if no norm was stated."""
    observable: float
    """The sum of the terms that need no norm. It is not itself a bound."""
    mmd: float
    """The MMD between the weighted source and the target. Each unit of norm adds this much."""
    terms: dict[str, float]
    """They sum to `value`, or else to `observable`."""
    vacuous: bool
    """Whether `value`, or else `observable`, is no better than guessing."""
    guessing_error: float
    assumptions: tuple[str, ...]
    delta: float
    weights: ImportanceWeights

    def break_even(self, tolerated_error: float) -> float:
        """Return the largest norm under which the target error is certified tolerable.

        It is negative if no norm would do.
        """
        room = checks.share("tolerated_error", tolerated_error) - self.observable
        return room / self.mmd if self.mmd else math.copysign(math.inf, room)

    def __str__(self) -> str:
        if self.value is not None:
            texts = [f"Through the weights, {claim(self.value, self.delta)}."]
        elif self.observable >= 1:
            texts = ["Nothing is certified, whatever the norm: the other terms allow any error."]
        else:
            texts = [
                f"Nothing is certified yet: {claim(self.observable, self.delta)} plus "
                f"{self.mmd:.2%} for each unit of the norm. Pass norm to assume one."
            ]
        if self.vacuous:
            texts.append(vacuity(self.guessing_error))
        rows = [[f"{value:>7.1%}", _MEANINGS[name]] for name, value in self.terms.items()]
        assumed = paragraphs("It assumes that:", *(f"- {text}" for text in self.assumptions))
        parts = paragraphs(*texts), table(rows[0], rows[1:]), assumed, str(self.weights)
        return "\n\n".join(parts)


def weighted_error_bound(
    model: object,
    source: Data,
    source_labels: Data,
    target: Data,
    *,
    norm: float | None = None,
    kernel: Kernel | None = None,
    penalty: float = 1.0,
    delta: float = 0.05,
    rng: Seed = 0,
) -> WeightedBound:
    """Bound a classifier's target error by its weighted source error, with no target labels.

    It assumes that the chance of an error, as a function of the inputs, is the same in both domains
    and smooth: its norm in the kernel's space is at most `norm`. Neither can be checked without
    target labels, so `norm` has no default, and `break_even` says how large it may be.

    Parameters
    ----------
    model : callable, or an object with ``predict``
        It must not have been fitted on these rows.
    source, target : array_like or DataFrame
        The rows as the model takes them. They are matched as in `importance_weights`.
    source_labels : array_like
        Hard classes: numbers or text.
    norm : float, optional
        An upper limit that you assume. A constant chance p has a norm of at least p.
    kernel, penalty, rng
        As in `importance_weights`. Choose them before you see the result.
    delta : float
        The chance that the bound fails although the assumptions hold.

    Examples
    --------
    >>> rows, labels = [0.0, 1.0] * 1000, [0, 1] * 1000
    >>> bound = sg.weighted_error_bound(lambda x: x[:, 0] > 0.5, rows, labels, rows[1:], norm=5)
    >>> round(bound.value, 2)
    0.06
    """
    delta = checks.probability("delta", delta)
    norm = None if norm is None else checks.positive("norm", norm)
    first, second = domains.source_and_target(source, target)
    classes = domains.Classes()
    labels = classes.of_labels("source_labels", source_labels, first)
    predicted = classes.of_model("model", model, first.rows, first)
    classes.check_coding(labels, predicted)

    # The square root and the norm would magnify float32's rounding of a small MMD^2.
    with settings.config(precision="float64"):
        found = importance_weights(first.rows, second.rows, kernel=kernel, penalty=penalty, rng=rng)
    mmd = math.sqrt(found.mmd2_after)
    spread = math.sqrt(math.log(2 / delta) / 2)  # Hoeffding's, with half of delta for each sample.
    terms = {
        "weighted_error": float(np.average(predicted != labels, weights=found.weights)),
        "source_slack": spread / math.sqrt(found.effective_size),
        "target_slack": spread / math.sqrt(second.size),
    }
    observable = sum(terms.values())
    assumptions = [
        "the rows are independent, and the model was not fitted on them",
        "the chance of an error, given the inputs, is the same in both domains",
    ]
    if found.left_out:
        names = ", ".join(map(printable, found.left_out))
        assumptions.append(f"that chance does not depend on the columns left out: {names}")
    if norm is not None:
        terms["mismatch"] = norm * mmd
        assumptions.append(f"its norm under {found.kernel!r} is at most {norm:g}, as you stated")
    return WeightedBound(
        value=None if norm is None else sum(terms.values()),
        observable=observable,
        mmd=mmd,
        terms=terms,
        vacuous=sum(terms.values()) >= classes.guessing_error,
        guessing_error=classes.guessing_error,
        assumptions=tuple(assumptions),
        delta=delta,
        weights=found,
    )
