"""The rule that decides which findings of a report fail, and the verdict that results."""

from __future__ import annotations

import dataclasses
import datetime
import json
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from shiftgauge._base import checks, files
from shiftgauge._base.result import Result
from shiftgauge._report import acceptance, causes, policy as policies, text
from shiftgauge._report.periods import FEWEST_ROWS, RULE_BROKEN, Entry, Period
from shiftgauge._report.policy import Policy, PolicyLike
from shiftgauge._report.records import Calibration, Finding

if TYPE_CHECKING:
    from shiftgauge._report.report import Report

RESAMPLES = 999
"""How many resamples all the statistics of a report share."""
_WHATEVER_THE_SIZE = ("volume", "absent", "type", "rule")


class Thresholds(NamedTuple):
    """Holds what a finding must meet to fail a verdict."""

    alpha: float = 0.05
    min_shift: float | None = None
    fail_on: tuple[str, ...] = ()
    """The kinds that were asked for by name."""
    defaults: bool = True
    """Whether the findings that fail by default do so too."""
    max_drop: float | None = None
    """How much worse than on the reference a model's metric may be."""
    faults: bool = False
    """Whether every fault fails, of whatever kind."""
    policy: Policy = Policy()
    day: datetime.date | None = None
    """The day for which the policy is read. By default it is today."""
    adds_labels: bool = False
    """Whether a timeline judges the labels, together with those of earlier periods."""


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class Verdict(Result):
    """What a `Report` comes to under some limits. It prints as a summary."""

    shifted: bool
    """Whether any finding fails."""
    headline: str
    grounds: str
    findings: tuple[Finding, ...]
    """The findings under these limits, with those that fail first."""
    thresholds: dict[str, Any]
    """The limits, and as ``"level"`` the chance of a false alarm."""
    _report: Any

    def summary(self, *, gate: bool = True) -> str:
        """Return what it prints as. Outside a `gate`, findings that fail are marked ``warn``."""
        return text.of_report(self._report, self, "FAIL" if gate else "warn")

    __str__ = summary

    def to_json(self, *, rows: bool = False) -> str:
        """Return the report under these limits as one line. It has whole rows only if asked."""
        report = self._shown(rows)._report
        opening = {"shift": self.shifted, "verdict": self.headline, "batch": report._labels[1]}
        fields = opening | {"thresholds": self.thresholds} | report.to_dict()
        return json.dumps(fields | {"findings": self.to_dict()["findings"]}, allow_nan=False)

    def to_html(self, path: files.Location, *others: Verdict, rows: bool = False) -> None:
        """Write one page that opens offline, for this verdict and then for any others.

        The page shows the telling rows, with any text beside an embedding, only if ``rows=True``.
        """
        from shiftgauge._report import page  # Only a page needs Jinja, which is slow to import.

        page.write(path, page.of_verdicts([each._shown(rows) for each in (self, *others)]))

    def to_metrics(self, path: files.Location, *others: Verdict) -> None:
        """Write Prometheus' text format. Several verdicts are told apart by the label ``batch``."""
        from shiftgauge._report.metrics import Metrics

        metrics = Metrics()
        for verdict in (self, *others):
            label, size = verdict._report._labels[1], verdict._report.n_target
            entry = verdict._entry(Period(label=label, n_rows=size))
            metrics.add_run([entry], **({"batch": label} if others else {}))
        metrics.write(path)

    def _entry(self, period: Period) -> Entry:
        """Return what a timeline keeps of it."""
        report = self._report
        if not self.shifted and (period.n_rows < FEWEST_ROWS or not report.features):
            return Entry.unjudged(period)
        return Entry(
            period=period,
            verdict=self.headline,
            alarm=self.shifted,
            mmd2=report.mmd2,
            pvalue=report.pvalue,
            grounds=self.grounds,
            findings=tuple(f for f in self.findings if f.fails or f.accepted or f.pvalue is None),
            gaps=tuple((str(each.name), each._shown_gap()) for each in report.features),
            performance=report.performance,
            other_metrics=report.other_metrics,
            notes=report.notes,
            _report=dataclasses.replace(
                report, _compared=None
            ),  # Or a long log would stay in memory.
        )

    def _repr_html_(self) -> str:
        from shiftgauge._report import page

        return page.of_verdicts([self._shown(rows=False)], whole=False)

    def _shown(self, rows: bool) -> Verdict:
        return self if rows else dataclasses.replace(self, _report=self._report._without_rows())

    def _leading(self) -> list[Finding]:
        """Return the facts, and the findings that are out of the ordinary."""
        return [each for each in self.findings if each._least_alpha <= self.thresholds["alpha"]]

    def _is_real(self, pvalue: float) -> bool:
        return bool(pvalue <= self.thresholds["alpha"])

    def _has_rule(self) -> bool:
        """Return whether to show the best rule, which takes a column that differs beyond chance."""
        features = self._report.features
        return bool(self._report.rule) and any(self._is_real(each.pvalue) for each in features)


def thresholds(
    alpha: float,
    min_shift: float | None,
    fail_on: str | Iterable[str] | None,
    max_drop: float | None,
    policy: PolicyLike,
) -> Thresholds:
    """Return the user's arguments, checked."""
    alpha = checks.probability("alpha", alpha)
    if min_shift is not None:
        min_shift = checks.real("min_shift", min_shift)
    if max_drop is not None and (max_drop := checks.real("max_drop", max_drop)) < 0:
        raise ValueError(f"max_drop must be at least 0, not {max_drop:g}")
    if isinstance(fail_on, str) or not isinstance(fail_on, Iterable):
        fail_on = ["default" if fail_on is None else fail_on]
    kinds = [checks.choice("each kind in fail_on", k, (*Finding.KINDS, "default")) for k in fail_on]
    named = tuple(kind for kind in kinds if kind != "default")
    # An estimate of a metric is blind on a broken batch, so a limit on it fails the faults too.
    faults, defaults = max_drop is not None, "default" in kinds
    return Thresholds(alpha, min_shift, named, defaults, max_drop, faults, policies.read(policy))


def listed(findings: Sequence[Finding], mmd2: float, limits: Thresholds) -> tuple[Finding, ...]:
    """Return the findings as a verdict lists them, if no rows can be looked at again."""
    return causes.gathered(marked(findings, mmd2, limits))


def marked(findings: Sequence[Finding], mmd2: float, limits: Thresholds) -> list[Finding]:
    """Return the facts and all that is beyond chance, with those that fail marked."""
    too_small = limits.min_shift is not None and mmd2 < limits.min_shift

    def is_shown(finding: Finding) -> bool:
        if finding._is_echo and finding.kind not in limits.fail_on:
            return False
        return finding.pvalue is None or finding.pvalue <= limits.alpha or finding._is_fault

    def judged(finding: Finding) -> Finding:
        fails = is_shown(finding) and _is_unusual(finding, limits) and _is_wanted(finding, limits)
        fails = fails and (not too_small or finding.kind in _WHATEVER_THE_SIZE)
        return finding if fails == finding.fails else dataclasses.replace(finding, fails=fails)

    results = acceptance.named(list(map(judged, findings)), limits.policy.accept, limits.day)
    return list(filter(is_shown, results))


def _under_policy(report: Report, limits: Thresholds) -> tuple[Finding, ...]:
    """Return the report's findings with the broken rules, and with all that is accepted."""
    compared, policy, rules = report._compared, limits.policy, []
    if compared:
        rules = compared.broken_rules(policy)
    elif policy.require:
        raise ValueError(
            "a policy's rules need the batch's rows, which a report does not keep once it is "
            "pickled or part of a timeline; compare again, or give the policy to monitor"
        )
    elif policy.accept:
        policy.require_known([*(each.name for each in report.features), *report.left_out])

    def again(rows: Sequence[Finding], columns: Collection[Hashable]) -> list[Finding] | None:
        rest = compared.without(rows, columns) if compared else None
        if rest is None:
            return None
        bare = limits._replace(policy=Policy())
        failing = [each for each in marked(rest._candidates, rest.mmd2, bare) if each.fails]
        return [*failing, *(dataclasses.replace(own, fails=False) for own in rest._candidates)]

    findings = marked([*rules, *report._candidates], report.mmd2, limits)
    return causes.gathered(acceptance.with_consequences(findings, again))


def _is_unusual(finding: Finding, limits: Thresholds) -> bool:
    return finding._least_alpha <= limits.alpha


def _is_wanted(finding: Finding, limits: Thresholds) -> bool:
    if finding.kind in (*limits.fail_on, "rule") or (limits.defaults and finding._by_default):
        return True
    return finding._is_fault and limits.faults


def decide(report: Report, limits: Thresholds) -> Verdict:
    """Return the verdict. A shift is beyond chance, out of the ordinary, and large enough."""
    if limits.alpha < 1 / (RESAMPLES + 1) and report.method != "block":
        raise ValueError(
            f"no shift could be found at alpha {limits.alpha:g}, since the permutation test's "
            f"p-value is at least {1 / (RESAMPLES + 1)}; to ask for more, set a minimum shift"
        )
    if report.performance and report.performance._is_measured:
        limits = limits._replace(faults=False)  # No fault can blind a metric that is measured.
    mmd2, calibration = report.mmd2, report.calibration
    pvalue = report.pvalue if report.features else None
    n_resamples = RESAMPLES if report._null is None else len(report._null)
    shown = _under_policy(report, limits)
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
        each._is_fault and each.kind not in ("absent", "type", "rule") for each in failing
    ):
        grounds.append(_against_record(calibration))
    if any(finding.kind == "rule" for finding in failing):
        headline = RULE_BROKEN
    elif any(finding.pvalue is not None for finding in failing):
        headline = "Shift found"
        if all(finding.kind in ("dependence", "shift") for finding in (*unusual, *failing)):
            grounds.append("No one column accounts for it: look at how they go together.")
    elif failing:
        headline = "Fault found"
        if pvalue is not None and any(finding.kind in ("absent", "type") for finding in failing):
            grounds.insert(0, "What could be compared was tested as usual.")
    elif any(finding.accepted for finding in shown):
        headline = "A change that the policy accepts"
    elif not significant and any(finding._is_fault for finding in shown):
        headline = "A fault that these limits allow"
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
        headline=headline,
        grounds=" ".join(grounds),
        findings=shown,
        thresholds={
            "alpha": limits.alpha,
            "level": level,
            "min_shift": limits.min_shift,
            "fail_on": list(limits.fail_on),
            "fail_on_defaults": limits.defaults,
            "max_drop": limits.max_drop,
        },
        _report=report,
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
        count = calibration.n_as_large
    else:
        count = sum(score >= calibration.score for score in calibration.ordinary_scores)
    words = (
        f"{count or 'None'} of the {calibration.n_batches} calibration batches differed at least "
        "this much."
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
