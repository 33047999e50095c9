"""The rule that decides which findings of a report fail."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence

from shiftgauge._base import checks
from shiftgauge._drift.signals.joint import RESAMPLES
from shiftgauge._report.kinds import KINDS
from shiftgauge._report.records import Calibration, Finding, Thresholds, Verdict

_LEAST_PVALUE = 1 / (RESAMPLES + 1)
_WHATEVER_THE_SIZE = ("volume", "absent", "type")


def thresholds(
    alpha: float, min_shift: float | None, fail_on: str | Iterable[str] | None
) -> Thresholds:
    """Return the user's arguments, checked."""
    alpha = checks.probability("alpha", alpha)
    if min_shift is not None:
        min_shift = checks.real("min_shift", min_shift)
    if fail_on is None:
        return Thresholds(alpha, min_shift)
    if isinstance(fail_on, str) or not isinstance(fail_on, Iterable):
        fail_on = [fail_on]
    kinds = tuple(checks.choice("each kind in fail_on", kind, KINDS) for kind in fail_on)
    return Thresholds(alpha, min_shift, kinds, defaults=False)


def require_reachable(alpha: float) -> None:
    """Refuse an alpha that no p-value can reach."""
    if alpha < _LEAST_PVALUE:
        raise ValueError(
            f"no shift could be found at alpha {alpha:g}, since the permutation test's "
            f"p-value is at least {_LEAST_PVALUE}; to ask for more, set a minimum shift"
        )


def listed(findings: Sequence[Finding], mmd2: float, limits: Thresholds) -> tuple[Finding, ...]:
    """Return the facts and all that is beyond chance, with those that fail marked and first."""
    too_small = limits.min_shift is not None and mmd2 < limits.min_shift
    results = []
    for finding in findings:
        if finding.pvalue is not None and finding.pvalue > limits.alpha and not finding._is_fault:
            continue
        if finding._is_echo and finding.kind not in limits.fail_on:
            continue
        fails = _is_unusual(finding, limits) and _is_wanted(finding, limits)
        if too_small and finding.kind not in _WHATEVER_THE_SIZE:
            fails = False
        results.append(dataclasses.replace(finding, fails=fails))
    failing = [finding for finding in results if finding.fails]
    return (*failing, *(finding for finding in results if not finding.fails))


def _is_unusual(finding: Finding, limits: Thresholds) -> bool:
    return finding._least_alpha <= limits.alpha


def _is_wanted(finding: Finding, limits: Thresholds) -> bool:
    if finding.kind in limits.fail_on or (limits.defaults and finding._by_default):
        return True
    return finding._is_fault and limits.faults


def decide(
    findings: Sequence[Finding],
    *,
    pvalue: float | None,
    n_resamples: int,
    mmd2: float,
    calibration: Calibration | None,
    limits: Thresholds,
) -> Verdict:
    """Return the verdict. A shift is beyond chance, out of the ordinary, and large enough.

    The p-value is None if no column could be compared.
    """
    shown = listed(findings, mmd2, limits)
    failing = [finding for finding in shown if finding.fails]
    unusual = [f for f in shown if f.pvalue is not None and _is_unusual(f, limits)]
    significant = pvalue is not None and pvalue <= limits.alpha
    level = max(limits.alpha, 1 / (calibration.n_batches + 1)) if calibration else limits.alpha

    grounds = [_against_chance(pvalue, mmd2, significant=significant)]
    if (least := 1 / (n_resamples + 1)) > limits.alpha:
        grounds.append(f"With so few rows or groups, no p can be under {least:.3g}.")
    if significant and calibration:
        grounds.append(_against_ordinary(calibration, limits.alpha, level))
    if calibration and any(
        each._is_fault and each.kind not in ("absent", "type") for each in failing
    ):
        grounds.append(_against_record(calibration))
    if any(finding.pvalue is not None for finding in failing):
        headline = "Shift found"
        if all(finding.kind in ("dependence", "shift") for finding in (*unusual, *failing)):
            grounds.append("No one column accounts for it: look at how they go together.")
    elif failing:
        headline = "Fault found"
        if pvalue is not None and any(finding.kind in ("absent", "type") for finding in failing):
            grounds.insert(0, "What could be compared was tested as usual.")
    elif not significant:
        headline = "No shift found"
    elif not unusual:
        headline = "An ordinary difference"
    elif any(_is_wanted(finding, limits) for finding in unusual):
        headline = "A small difference"
        grounds.append(f"That is under the limit of {limits.min_shift:g}.")
    elif limits.max_drop is not None and not limits.fail_on:
        headline = "Shift found"
        grounds.append("Under a limit on the drop alone, that fails nothing.")
    else:
        headline = "A difference of another kind"
        grounds.append(f"Only these kinds fail: {', '.join(limits.fail_on) or 'none'}.")
    return Verdict(
        shifted=bool(failing),
        significant=significant,
        thresholds=limits,
        level=level,
        headline=headline,
        grounds=" ".join(grounds),
        findings=shown,
    )


def _against_chance(pvalue: float | None, mmd2: float, *, significant: bool) -> str:
    if pvalue is None:
        return "No column could be compared."
    if significant:
        opening = "The tables differ by more than chance"
    else:
        opening = "Chance alone could explain the differences; a small shift is not ruled out"
    if significant and mmd2 <= 0:  # A few cells can be sure, and hardly move the whole.
        return f"{opening}: p = {pvalue:.3g}, though too little to show in the size (MMD^2)."
    sign = " A size below zero is noise around zero." if mmd2 < 0 else ""
    return f"{opening}: p = {pvalue:.3g}, size (MMD^2) = {mmd2:.3g}.{sign}"


def _against_ordinary(calibration: Calibration, alpha: float, level: float) -> str:
    if calibration.score is None:
        count, most = calibration.n_as_large, f"their largest size was {calibration.largest:.3g}"
    else:
        scores = calibration.ordinary_scores
        count = sum(score >= calibration.score for score in scores)
        most = f"its score is {calibration.score:.1f}, and theirs reach {max(scores):.1f}"
    words = (
        f"{count or 'None'} of the {calibration.n_batches} ordinary batches differed at least "
        f"this much: {most}."
    )
    if level > alpha:
        words += f" With so few, the level is {level:.3g} and not {alpha:g}."
    return words


def _against_record(calibration: Calibration) -> str:
    words = "A fault has no precedent in its own column, and fails whatever the other columns did."
    if calibration.fault_rate is None:
        return words
    return (
        f"{words} Judged against the others, {calibration.fault_rate:.0%} of the batches that "
        "calibrated the reference had one."
    )
