"""Divergences whose supremum over the class is found exactly."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from shiftgauge._base import checks
from shiftgauge._base.result import Result, paragraphs
from shiftgauge._base.types import Data
from shiftgauge._learn.divergence import mixed
from shiftgauge._learn.divergence.family import Family
from shiftgauge._learn.divergence.finite import Finite
from shiftgauge._learn.divergence.stumps import Stumps, TableStumps
from shiftgauge._stats import deviations


def family_of(
    hypotheses: Any,
    source: Data,
    target: Data,
    representation: Any,
    *,
    match_precision: bool = True,
) -> Family:
    """Return the hypothesis class that the user's `hypotheses` names, on these two domains."""
    if isinstance(hypotheses, str) and hypotheses == "stumps":
        return Stumps(source, target, representation, match_precision=match_precision)
    is_single = isinstance(hypotheses, (str, Mapping)) or hasattr(hypotheses, "predict")
    if is_single or not isinstance(hypotheses, Iterable):
        error = ValueError if isinstance(hypotheses, str) else TypeError
        raise error(
            'hypotheses must be "stumps" or a list of fitted classifiers or callables, '
            f"not {hypotheses!r:.80}"
        )
    if not (models := list(hypotheses)):
        raise ValueError('hypotheses is empty; give at least one classifier, or "stumps"')
    return Finite(models, source, target, representation, match_precision=match_precision)


def _unlabelled_family(hypotheses: Any, source: Data, target: Data, representation: Any) -> Family:
    """Return `family_of`, but for stumps on mixed tables, which serve only where no model does."""
    are_stumps = isinstance(hypotheses, str) and hypotheses == "stumps" and representation is None
    if are_stumps and (mixed.is_mixed(source) or mixed.is_mixed(target)):
        return TableStumps(source, target)
    return family_of(hypotheses, source, target, representation)


@dataclass(frozen=True, repr=False, kw_only=True)
class Divergence(Result):
    """Holds the result of `h_divergence`, `h_delta_h_divergence` or `disparity_discrepancy`."""

    name: str
    value: float
    """It is exact for these samples, and on average above the population value."""
    low: float
    high: float
    """The population value lies between the two with probability `confidence`, at any size."""
    confidence: float
    hypothesis: Any
    """The `Stump` or `Member` that attains `value`. For d_HdH it is a pair of them."""

    def __str__(self) -> str:
        rules = self.hypothesis if isinstance(self.hypothesis, tuple) else [self.hypothesis]
        rules = [rule for rule in map(str, rules) if rule != "always"]
        if not (self.value and rules):
            attained = ""
        elif len(rules) == 2:
            attained = f", and attained where {rules[0]} and {rules[1]} disagree"
        else:
            attained = f", and attained by {rules[0]}"
        return paragraphs(
            f"{self.name}: {self.value:.4g}, exact for these samples{attained}.",
            f"With {100 * self.confidence:g}% confidence the population value is between "
            f"{self.low:.3g} and {self.high:.3g}.",
        )


def _limited(
    name: str, family: Family, found: tuple[float, Any], below: float, confidence: float
) -> Divergence:
    """Return twice the gap that was found, with its limits. `below` is the gap's lower slack."""
    gap, hypothesis = found
    above = deviations.hoeffding(family.nu, (1 - confidence) / 2)
    return Divergence(
        name=name,
        value=2 * gap,
        low=2 * max(gap - below, 0.0),
        high=2 * min(gap + above, 1.0),
        confidence=confidence,
        hypothesis=hypothesis,
    )


def h_divergence(
    source: Data,
    target: Data,
    *,
    hypotheses: Any = "stumps",
    representation: Any = None,
    confidence: float = 0.95,
) -> Divergence:
    """Return d_H, twice the largest gap between the domains' shares that a hypothesis accepts.

    It lies in [0, 2]. For stumps it is twice the largest Kolmogorov-Smirnov statistic of a column.

    Parameters
    ----------
    source, target : array_like, table or sparse matrix
        Independent rows. Stumps take the columns of a mixed table that `compare` does, and test
        for one label at a time.
    hypotheses : "stumps" or list
        A list holds fitted classifiers, or callables from rows to hard classes.
    representation : callable or fitted transformer, optional
        The hypotheses see its output.
    confidence : float
        The chance that the limits hold. They do so only if the hypotheses and the representation
        were fitted on other rows than these.

    Examples
    --------
    >>> found = sg.h_divergence([1, 2, 3, 4], [3, 4, 5, 6])
    >>> found.value, found.hypothesis
    (1.0, x[0] <= 2)
    """
    confidence = checks.probability("confidence", confidence)
    family = _unlabelled_family(hypotheses, source, target, representation)
    below = family.gap_slack((1 - confidence) / 2)
    return _limited("H-divergence", family, family.gap(), below, confidence)


def h_delta_h_divergence(
    source: Data,
    target: Data,
    *,
    hypotheses: Any = "stumps",
    representation: Any = None,
    confidence: float = 0.95,
) -> Divergence:
    """Return d_HdH, twice the largest gap between the domains in how often two hypotheses differ.

    It lies in [0, 2], and half of it bounds what the shift can cost a member of the class. The time
    grows with the square of the number of columns, or of models. A finite class may predict any
    number of classes. The parameters are those of `h_divergence`.

    Examples
    --------
    >>> source, target = [[0, 0], [1, 1]], [[0, 1], [1, 0]]
    >>> sg.h_divergence(source, target).value, sg.h_delta_h_divergence(source, target).value
    (0.0, 2.0)
    """
    confidence = checks.probability("confidence", confidence)
    family = _unlabelled_family(hypotheses, source, target, representation)
    below = family.pair_gap_slack((1 - confidence) / 2)
    return _limited("H-delta-H divergence", family, family.pair_gap(), below, confidence)


def disparity_discrepancy(
    model: Any,
    source: Data,
    target: Data,
    *,
    hypotheses: Any = "stumps",
    representation: Any = None,
    confidence: float = 0.95,
) -> Divergence:
    """Return the most that a hypothesis's disagreement with the model rises from source to target.

    It has no factor 2, and is at most 1. It can be negative for a finite class that does not hold
    the model.

    Parameters
    ----------
    model : fitted classifier or callable
        Trained on other rows than these. It sees the raw rows, and returns hard classes.
    source, target, hypotheses, representation, confidence
        As in `h_divergence`.

    Examples
    --------
    >>> found = sg.disparity_discrepancy(lambda x: x[:, 0] > 0, [[0, 0], [1, 1]], [[0, 1], [1, 0]])
    >>> found.value, found.hypothesis
    (1.0, False if x[1] <= 0 else True)
    """
    confidence = checks.probability("confidence", confidence)
    family = family_of(hypotheses, source, target, representation)
    delta = (1 - confidence) / 2
    value, hypothesis = family.disparity(family.predictions("model", model))
    return Divergence(
        name="Disparity discrepancy",
        value=value,
        low=max(value - family.choice_slack(delta), family.least_disparity(model)),
        high=min(value + deviations.hoeffding(family.nu, delta), 1.0),
        confidence=confidence,
        hypothesis=hypothesis,
    )
