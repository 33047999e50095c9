"""A bound on a model's target error, as the user reads it."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from shiftgauge._base import checks
from shiftgauge._base.result import Result, paragraphs, table
from shiftgauge._stats import deviations

_MEANINGS = {
    "source_error": "its error on the source rows",
    "source_slack": "for having only a sample of those",
    "divergence": "what the shift can add",
    "divergence_slack": "for having only samples of the two domains",
    "joint_error": "the joint error: the best hypothesis's source error plus its target error",
    "target_error": "its error on the labelled target rows",
    "target_slack": "for having only a sample of those",
}

_MOST_LABELS = 10**12


class Terms(NamedTuple):
    """Holds the terms of a bound that need no target labels, named as in `ErrorBound.terms`."""

    source_error: float
    source_slack: float
    divergence: float
    divergence_slack: float


def claim(limit: float, delta: float) -> str:
    """Return a clause that states an upper limit on the target error, unless it limits nothing."""
    if limit >= 1:
        return "no target error can be ruled out"
    return f"with {100 * (1 - delta):g}% confidence the target error is at most {limit:.1%}"


def vacuity(guessing_error: float) -> str:
    """Return the sentences for a bound that is no better than guessing."""
    return (
        f"That bound is vacuous: guessing errs on only {guessing_error:.1%} of rows. "
        "It says nothing, for or against the model."
    )


@dataclass(frozen=True, repr=False, kw_only=True)
class ErrorBound(Result):
    """Holds the result of `target_error_bound`, and prints it in plain words.

    `value`, `joint_error_floor` and `direct` each hold with probability 1 - `delta` on their own.
    """

    value: float | None
    """The bound, which may exceed 1. It is None if no joint error was stated or measured.

    With target labels and no hypotheses it is `direct`, and `method` is ``"direct"``.
    """
    observable: float
    """The sum of all the terms but the joint error. Only a critic's is itself a bound."""
    terms: dict[str, float]
    """They sum to `value`, or else to `observable`."""
    joint_error_floor: float
    """The joint error is at least this, since no hypothesis does better on the source."""
    direct: float | None
    """From labelled target rows, the Clopper-Pearson limit on the model's own error."""
    vacuous: bool
    """Whether `value`, or else `observable` plus the floor, is no better than guessing."""
    refuted: bool
    """Whether the labels contradict the stated joint error, which makes `value` void."""
    guessing_error: float
    """The error of a uniform guess among the classes."""
    assumptions: tuple[str, ...]
    method: str
    delta: float

    def break_even(self, tolerated_error: float) -> float:
        """Return the largest joint error under which the target error is certified tolerable.

        No assumption can certify it if this is below `joint_error_floor`.
        """
        return checks.share("tolerated_error", tolerated_error) - self.observable

    def __str__(self) -> str:
        rows = [[f"{value:>7.1%}", _MEANINGS[name]] for name, value in self.terms.items()]
        parts = (
            paragraphs(*self._verdicts(), *self._remarks()),
            table(rows[0], rows[1:]),
            paragraphs("It assumes that:", *(f"- {assumption}" for assumption in self.assumptions)),
        )
        return "\n\n".join(parts)

    def _verdicts(self) -> list[str]:
        """Return what is certified, beginning with what the target's labels certify alone."""
        if self.method == "critic":
            return [f"By a critic, {claim(self.observable, self.delta)}."]
        if self.direct is None:
            return [self._through_hypotheses()]
        alone = claim(self.direct, self.delta)
        if self.refuted:
            return [
                f"Nothing is certified beyond what the labelled target rows show alone: {alone}.",
                f"The bound through the hypotheses is void, since {self._refutation()}.",
            ]
        first = f"From the labelled target rows alone, {alone}."
        return [first] if self.method == "direct" else [first, self._through_hypotheses()]

    def _through_hypotheses(self) -> str:
        if self.refuted:
            return f"Nothing is certified: {self._refutation()}."
        if self.value is not None:
            return f"Through the hypotheses, {claim(self.value, self.delta)}."
        if self.observable >= 1:
            return (
                "Nothing is certified, whatever the joint error: the other terms already allow any "
                "error. Pass labeled_target to bound the error directly."
            )
        return (
            f"Nothing is certified yet: {claim(self.observable, self.delta)} plus the joint error, "
            "which cannot be known without target labels. The joint error is at least "
            f"{self.joint_error_floor:.1%}. Pass labeled_target to measure it, or joint_error to "
            "assume it."
        )

    def _refutation(self) -> str:
        return (
            "the labels show that the joint error is larger than the "
            f"{self.terms['joint_error']:.1%} that you stated"
        )

    def _remarks(self) -> Iterator[str]:
        if self.vacuous:
            yield vacuity(self.guessing_error)
        if self.terms.get("divergence", 0) < 0:
            yield (
                "The divergence is negative, since the model agrees with every hypothesis more on "
                "the target than on the source. The joint error makes up for that."
            )


@dataclass(frozen=True, repr=False, kw_only=True)
class FittedHypothesis(Result):
    """Holds the result of `fit_hypothesis`. It also unpacks as ``hypothesis, bound``."""

    hypothesis: Any
    """A `Stump` or a `Member`."""
    bound: ErrorBound

    def __iter__(self) -> Iterator[Any]:
        return iter((self.hypothesis, self.bound))

    def __str__(self) -> str:
        return f"The best hypothesis on the source is {self.hypothesis}.\n{self.bound}"


@dataclass(frozen=True, repr=False, kw_only=True)
class ErrorEstimate(Result):
    """Holds an estimate that version 0.1.0 pickled. Nothing makes one now."""

    value: float
    source_error: float
    method: str

    def __float__(self) -> float:
        return self.value


def labels_needed(expected_error: float, tolerated_error: float, *, delta: float = 0.05) -> int:
    """Return the fewest labelled target rows whose Clopper-Pearson limit is tolerable.

    It supposes that the model errs on its expected share of them, rounded up. A sample is worse
    than that about half the time, so leave some margin in `expected_error`.

    Examples
    --------
    >>> sg.labels_needed(0, 0.05), sg.labels_needed(0.05, 0.1)
    (59, 116)
    """
    expected = checks.share("expected_error", expected_error)
    tolerated = checks.probability("tolerated_error", tolerated_error)
    delta = checks.probability("delta", delta)
    if expected >= tolerated:
        raise ValueError(
            f"expected_error, {expected:g}, must be below tolerated_error, {tolerated:g}: "
            "no number of labels certifies less than the true error"
        )

    def fewest(errors: Callable[[int], float], start: int) -> int:
        """Return the least size from `start` on that is enough, if it has errors(size) errors."""

        def is_enough(size: int) -> bool:
            return deviations.upper_share(errors(size), size, delta) <= tolerated

        sizes = range(start, _MOST_LABELS)
        place = bisect.bisect_left(sizes, True, key=is_enough)
        if place == len(sizes):
            raise ValueError(
                "tolerated_error is so close to expected_error that it takes over 1e12 labels"
            )
        return sizes[place]

    # Rounding the errors up makes the limit jagged in the size, which rules out one bisection. So
    # start from the answer for fractional errors, and raise it until it allows for whole ones.
    size = fewest(lambda n: expected * n, 1)
    while True:
        errors = math.ceil(round(expected * size, 9))
        enough = fewest(lambda _, errors=errors: errors, size)  # type: ignore[misc]
        if enough == size:
            return size
        size = enough
