"""The result of `estimate_performance`."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtri

from shiftgauge._base.result import Result, paragraphs, printable
from shiftgauge._learn.performance.metrics import OF_REGRESSORS

BLIND = "A change in the outcome alone cannot be seen without labels."
WORSE = "The model got worse"
LEVELS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
"""The levels at which an estimate records how far chance can move it."""
_CRITIC = (
    "The worst case assumes that the true labels move away from the model no further than a critic "
    "that was trained to."
)
_SHOWN_IMPACTS = 3


@dataclass(frozen=True, repr=False)
class Change(Result):
    """A part of the change in a metric from the reference to the batch, in the metric's units.

    Attributes
    ----------
    value, low, high : float
        The estimate, and the limits of its confidence interval.
    """

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:+.3g} ({self.low:+.3g} to {self.high:+.3g})"


@dataclass(frozen=True, repr=False)
class PerformanceEstimate(Result):
    """A model's metric on a batch: an estimate, unless every row has a label.

    Attributes
    ----------
    metric : str
        The metric's name.
    value, low, high : float
        The estimate of what the metric would be if all the batch's labels were known, and the
        limits of its interval. They are NaN if the batch does not define the metric.
    confidence : float
        The chance that the interval is meant to hold that value.
    reference_value : float
        The metric on the reference.
    n_rows, n_labeled : int
        The number of the batch's rows, and of those that have a label.
    trusted : bool
        False if the data speaks against the estimate's assumptions. True does not prove them: a
        change in the outcome alone cannot be seen without labels.
    reasons : tuple of str
        Why it is not trusted, and then how many labels would settle it.
    labels_needed : int or None
        If it is not trusted, about how many random rows need a label, in all, for an interval
        within 0.05 of its value, or within a tenth for ``mae`` and ``rmse``.
    impacts : dict
        Each feature's share of what the inputs' shift did to the metric, whether for better or
        worse, largest first. The shares add up to 1, unless they are all 0.
    from_inputs, from_outcomes : Change or None
        With 20 labels or more, the parts of ``value - reference_value`` that are due to the inputs,
        and to the label given the inputs.
    realised : float or None
        The metric on the rows that have a label, if any has.
    n_late : int
        How many of the labels were joined on a timeline, after the estimate was made. They count
        in `n_labeled` and `realised` alone.
    score_drift : float
        How far the predictions have moved, from 0 to 1: the largest gap between the two tables in
        the share of the rows below a score. Chance alone gives about ``1 / sqrt(n_rows)``.
    worst_case : float or None
        For accuracy, a lower limit by a critic, as in `target_error_bound`. It needs no support,
        but cannot see a change in the outcome alone, and no verdict depends on it. It is None if
        the estimate rests on labels, or the batch has under 20 rows or lacks a column that matters.
    """

    metric: str
    value: float
    low: float
    high: float
    confidence: float
    reference_value: float
    n_rows: int
    n_labeled: int
    trusted: bool
    reasons: tuple[str, ...] = ()
    labels_needed: int | None = None
    impacts: dict[Hashable, float] = field(default_factory=dict)
    from_inputs: Change | None = None
    from_outcomes: Change | None = None
    realised: float | None = None
    score_drift: float = 0.0
    n_late: int = 0
    worst_case: float | None = None
    _rests_on_labels: bool = field(default=False, compare=False)
    _margins: tuple[float, ...] = field(default=(), compare=False)
    """The drop that the sampling of both tables' rows passes with each chance in `LEVELS`."""
    _chance_of_undefined: float = field(default=1.0, compare=False)
    """If the value is undefined, the chance of that in a batch which is like the reference."""

    @property
    def _n_used(self) -> int:
        """The number of labels that the estimate was made with."""
        return self.n_labeled - self.n_late

    @property
    def _is_measured(self) -> bool:
        """Whether `value` is the metric itself, since every row had its label."""
        return self._n_used == self.n_rows

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain values for `json.dumps`, with None in place of NaN."""
        plain = super().to_dict().items()
        return {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in plain}

    def __str__(self) -> str:
        return paragraphs(*sentences(self))


def sentences(estimate: PerformanceEstimate) -> list[str]:
    """Return what there is to say of an estimate, with its value first."""
    said = [headline(estimate)]
    if not estimate.trusted:
        said.append(" ".join(["Not trusted.", *estimate.reasons]))
    if shows_worst_case(estimate):
        said.append(_CRITIC)
    if estimate.from_inputs and estimate.from_outcomes:
        said.append(
            f"Of the change, {estimate.from_inputs} comes from the inputs, and "
            f"{estimate.from_outcomes} from the outcomes given the inputs."
        )
    changed = not estimate.low <= estimate.reference_value <= estimate.high
    if estimate.from_inputs:
        changed = not estimate.from_inputs.low <= 0 <= estimate.from_inputs.high
    largest = list(estimate.impacts.items())[:_SHOWN_IMPACTS]
    shown = [f"{printable(name)} ({share:.0%})" for name, share in largest if share >= 0.05]
    if changed and shown:
        said.append(f"The columns that moved it most: {', '.join(shown)}.")
    said.append(f"Drift of the scores: {estimate.score_drift:.3f}, on a scale from 0 to 1.")
    if is_blind(estimate):
        said.append(BLIND)
    return said


def is_blind(estimate: PerformanceEstimate) -> bool:
    """Return whether the batch has too few labels to show a change in the outcome."""
    return estimate.from_outcomes is None and not estimate._is_measured and not estimate.n_late


def shows_worst_case(estimate: PerformanceEstimate) -> bool:
    """Return whether the worst case takes the place of an interval that is not trusted."""
    worst = estimate.worst_case
    return not estimate.trusted and worst is not None and worst >= estimate.low


def reach(estimate: PerformanceEstimate) -> str:
    """Return how far the metric may be from the estimate, in a few words."""
    metric = estimate.metric
    if shows_worst_case(estimate):
        return f"at worst {number(metric, estimate.worst_case)}"
    return f"{number(metric, estimate.low)} to {number(metric, estimate.high)}"


def least_drop(estimate: PerformanceEstimate, alpha: float) -> float:
    """Return how much worse than on the reference the metric is at least, at the level alpha.

    It is NaN if that cannot be told.
    """
    if not estimate._margins:
        return math.nan
    drop, margin = estimate.reference_value - estimate.value, estimate.high - estimate.value
    if estimate.metric in OF_REGRESSORS:
        drop, margin = -drop, estimate.value - estimate.low
    # The interval is never narrowed, since its allowance for unsupported rows is no chance.
    margin *= max(ndtri(alpha) / ndtri((1 - estimate.confidence) / 2), 1)
    return drop - math.hypot(margin, np.interp(ndtri(alpha), ndtri(LEVELS), estimate._margins))


def number(metric: str, value: float | None) -> str:
    """Return a value of the metric as text."""
    if value is None or math.isnan(value):
        return "undefined"
    return f"{value:.5g}" if metric in OF_REGRESSORS else f"{value:.3f}"


def headline(estimate: PerformanceEstimate) -> str:
    value, before = (number(estimate.metric, v) for v in (estimate.value, estimate.reference_value))
    if estimate._is_measured:
        return f"Realised {estimate.metric}: {value}, against {before} on the reference."
    if estimate.n_late:
        return (
            f"Realised {estimate.metric}: {number(estimate.metric, estimate.realised)} on "
            f"{estimate.n_labeled:,} of {estimate.n_rows:,} rows, against {before} on the "
            f"reference. Before the labels came, the estimate was {value} ({reach(estimate)})."
        )
    labels = f"none of {estimate.n_rows:,}"
    if estimate.n_labeled:
        realised = number(estimate.metric, estimate.realised)
        labels = f"{estimate.n_labeled:,} of {estimate.n_rows:,}, on which it is {realised}"
    kind = "" if shows_worst_case(estimate) else f"{100 * estimate.confidence:g}% interval "
    return (
        f"Estimated {estimate.metric}: {value} ({kind}{reach(estimate)}), against {before} on the "
        f"reference. Labelled rows: {labels}."
    )
