"""What a model's metric adds to a verdict, as a finding of the kind ``"drop"``."""

from __future__ import annotations

import dataclasses
import math

from shiftgauge._learn.performance.metrics import OF_REGRESSORS
from shiftgauge._learn.performance.result import WORSE, PerformanceEstimate, least_drop, number
from shiftgauge._report.records import Finding
from shiftgauge._report.verdict import Verdict
from shiftgauge._tables.errors import Option, TableError

_ROUNDING = 1e-12  # A fall from 0.9 to 0.85 is not by more than 0.05.
_STRICTER = 5  # What is tested beside the limit gets alpha over this, and adds few false alarms.
# An estimate says nothing if it may be this much too good: in a classifier's metric, and as a
# share of a regressor's on the reference.
_BLANK, _RELATIVE_BLANK = 0.25, 0.5


def with_drop(verdict: Verdict, estimate: PerformanceEstimate | None, adds_labels: bool) -> Verdict:
    """Return the verdict with what the estimate says of the model.

    Only a limit on the drop can fail. A drop that labels show is in the headline even without one.
    """
    verdict = _with_finding(verdict, estimate, adds_labels)
    if estimate is None:
        return verdict
    figures = {"value": estimate.value, "reference_value": estimate.reference_value}
    findings = (
        dataclasses.replace(own, figures=figures) if own.kind == "drop" else own
        for own in verdict.findings
    )
    return dataclasses.replace(verdict, findings=tuple(findings))


def _with_finding(
    verdict: Verdict, estimate: PerformanceEstimate | None, adds_labels: bool
) -> Verdict:
    limit, alpha = verdict.thresholds["max_drop"], verdict.thresholds["alpha"]
    finding = None
    if limit is not None:
        if estimate and limit >= 1 and estimate.metric not in OF_REGRESSORS:
            raise TableError(
                f"{estimate.metric} runs from 0 to 1, so five points are ", Option("max_drop", 0.05)
            )
        # A test of each period's labels by themselves would give a false alarm sooner or later.
        is_later = adds_labels and estimate and estimate._rests_on_labels
        if estimate and not is_later and (least := least_drop(estimate, alpha)) > limit + _ROUNDING:
            text = f"{_worse_by(estimate, least)}, and the limit is {limit:g}"
            return _failed(verdict, WORSE, text)
        if not is_later and (obstacle := _obstacle(estimate, limit, alpha)):
            text = f"the limit of {limit:g} cannot be checked: {obstacle}"
            headline = verdict.headline if verdict.shifted else "The model could not be checked"
            return _failed(verdict, headline, text)
        finding = _doubt(estimate, limit) if estimate else None
    if estimate and estimate._n_used and least_drop(estimate, alpha / _STRICTER) > _ROUNDING:
        finding = finding or _finding(_worse_by(estimate, least_drop(estimate, alpha)))
        headline = f"{verdict.headline}, and {WORSE.lower()}" if verdict.shifted else WORSE
        verdict = _headed(verdict, headline)
    if finding is None:
        return verdict
    n_failing = sum(each.fails for each in verdict.findings)
    findings = (*verdict.findings[:n_failing], finding, *verdict.findings[n_failing:])
    return dataclasses.replace(verdict, findings=findings)


def _finding(text: str, *, fails: bool = False) -> Finding:
    return Finding(kind="drop", column=None, text=text, pvalue=None, fails=fails)


def _failed(verdict: Verdict, headline: str, text: str) -> Verdict:
    findings = (_finding(text, fails=True), *verdict.findings)
    return dataclasses.replace(_headed(verdict, headline), shifted=True, findings=findings)


def _headed(verdict: Verdict, headline: str) -> Verdict:
    """Return the verdict under a headline about the model, which its grounds are not about."""
    if headline.startswith(verdict.headline):
        return dataclasses.replace(verdict, headline=headline)
    grounds = f"The inputs and the scores were compared too. {verdict.grounds}"
    return dataclasses.replace(verdict, headline=headline, grounds=grounds)


def _went(estimate: PerformanceEstimate) -> str:
    metric = estimate.metric
    before, after = number(metric, estimate.reference_value), number(metric, estimate.value)
    return f"{metric} went from {before} to {after}"


def _worse_by(estimate: PerformanceEstimate, least: float) -> str:
    return f"{_went(estimate)}: worse by at least {number(estimate.metric, least)}"


def _most_drop(estimate: PerformanceEstimate) -> float:
    if estimate.metric in OF_REGRESSORS:
        return estimate.high - estimate.reference_value
    return estimate.reference_value - estimate.low


def _obstacle(estimate: PerformanceEstimate | None, limit: float, alpha: float) -> str | None:
    """Return why the batch could be far past the limit unseen, if it could."""
    if estimate is None:
        return "there is no estimate"
    metric, before = estimate.metric, estimate.reference_value
    if metric not in OF_REGRESSORS and not before > 0:
        return (
            f"{metric} is {number(metric, before)} on the reference; make that anew with "
            "--threshold set to where the model is cut"
        )
    if math.isnan(estimate.value):
        is_usual = estimate._chance_of_undefined > alpha / _STRICTER
        return None if is_usual else f"the batch lacks the classes that {metric} divides by"
    reach, blank, worst = estimate.value - estimate.low, _BLANK, estimate.low
    if metric in OF_REGRESSORS:
        reach, blank, worst = (
            estimate.high - estimate.value,
            _RELATIVE_BLANK * before,
            estimate.high,
        )
    if estimate.trusted or reach <= blank or _most_drop(estimate) <= limit:
        return None
    return (
        f"the estimate is not trusted, and {metric} may be as bad as {number(metric, worst)}; "
        f"label about {estimate.labels_needed:,} random rows"
    )


def _doubt(estimate: PerformanceEstimate, limit: float) -> Finding | None:
    """Return a remark if the metric may be past the limit, though that is not shown."""
    if estimate.trusted and _most_drop(estimate) <= limit + _ROUNDING:
        return None
    if math.isnan(estimate.value):
        return _finding(f"{estimate.metric} is undefined, as it may be by chance on so few rows")
    if estimate._is_measured:
        return _finding(f"{_went(estimate)}, but chance could explain the part beyond {limit:g}")
    return _finding(f"{estimate.metric} may be worse by more than {limit:g}; labels would tell")
