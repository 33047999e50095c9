"""The result of comparing two tables."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from shiftgauge._base import files
from shiftgauge._base.result import Result
from shiftgauge._base.types import Doubles
from shiftgauge._drift import findings
from shiftgauge._drift.signals import joint
from shiftgauge._learn.performance.result import PerformanceEstimate
from shiftgauge._report import drop, text, verdict
from shiftgauge._report.records import (
    Calibration,
    Feature,
    Finding,
    JointTest,
    Row,
    Rule,
    Section,
    Side,
    Thresholds,
)


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class Report(Result):
    """What `compare` returns. It prints as a summary."""

    pvalue: float
    """The p-value for any difference. It covers all the statistical kinds of finding at once."""
    mmd2: float
    """The size of the shift. Sizes compare only between reports of one `Reference`."""
    n_source: int
    n_target: int
    features: tuple[Feature, ...]
    """The compared columns, the most shifted first."""
    left_out: dict[Hashable, str]
    """The columns that were not compared, with the reason."""
    rule: Rule | None
    """The best single rule, or None if no column differs at all."""
    source_rows: tuple[Row, ...]
    target_rows: tuple[Row, ...]
    joint_pvalue: float
    """The p-value of `mmd_test` on the encoded rows, which also sees how columns go together."""
    method: str
    """The joint test's method: ``"permutation"``, or on many rows ``"sketch"``."""
    calibration: Calibration | None = None
    notes: tuple[str, ...]
    findings: tuple[Finding, ...] = ()
    """The facts, and all that is beyond chance at 0.05. Those that fail come first."""
    performance: PerformanceEstimate | None = None
    """The model's metric on the target, if the source is a `Reference` with a `prediction`."""
    run_length: int | None = None
    """How many consecutive rows stayed together, or None if rows or groups were resampled."""
    # Pickles hold the private fields too, so they keep their names and their plain types.
    _candidates: tuple[Finding, ...] = ()
    """The findings at any alpha."""
    _labels: tuple[str, str]
    _statistic: float
    _null: Doubles | None

    def shifted(
        self,
        *,
        alpha: float = 0.05,
        min_shift: float | None = None,
        fail_on: str | Iterable[str] | None = None,
    ) -> bool:
        """Return whether any finding fails.

        Parameters
        ----------
        alpha : float
            The chance of a false alarm from all the statistical kinds together, from 0.001 up.
            With a calibration, a finding must also rank in the top `alpha` of the ordinary
            batches, or above them all. A gross fault fails at any `alpha`.
        min_shift : float, optional
            No kind but ``"volume"``, ``"absent"`` and ``"type"`` fails unless `mmd2` is this large.
        fail_on : list of str, optional
            The kinds that fail. By default these are ``"shift"``, ``"column"``, ``"dependence"``,
            ``"missing"``, ``"new-value"``, ``"range"``, ``"constant"``, ``"duplicates"``,
            ``"type"``, ``"absent"`` and ``"volume"``. The others are ``"added"``, ``"respelled"``
            and ``"unchecked"``.
        """
        return self._section(verdict.thresholds(alpha, min_shift, fail_on)).verdict.shifted

    def to_html(
        self,
        path: files.Location,
        *,
        alpha: float = 0.05,
        min_shift: float | None = None,
        fail_on: str | Iterable[str] | None = None,
        rows: bool = False,
    ) -> None:
        """Write one page that opens offline, with the verdict of `shifted`.

        The page shows the telling rows, with any text beside an embedding, only if ``rows=True``.
        """
        from shiftgauge._report import page  # Only a page needs Jinja, which is slow to import.

        shown = self if rows else self._without_rows()
        page.write(path, [shown._section(verdict.thresholds(alpha, min_shift, fail_on))])

    def to_frame(self) -> Any:
        """Return an Arrow table with a row for each compared column, in the order of `features`."""
        from shiftgauge._report import frame

        return frame.of_columns(self.features, self.findings)

    def _repr_html_(self) -> str:
        from shiftgauge._report import page

        return page.render([self._without_rows()._section(Thresholds())], whole=False)

    def _without_rows(self) -> Report:
        return dataclasses.replace(self, source_rows=(), target_rows=())

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "findings" not in state:
            made = findings.of_released_report(self.pvalue, self.features, self.calibration)
            vars(self).update(
                _candidates=made, findings=verdict.listed(made, self.mmd2, Thresholds())
            )

    def _section(self, limits: Thresholds) -> Section:
        """Return the record that this report is rendered from, with its verdict at these limits."""
        if self.method != "block":  # Version 0.1.0 had this method, whose p-value has no floor.
            verdict.require_reachable(limits.alpha)
        if self.performance and self.performance.n_labeled == self.performance.n_rows:
            limits = limits._replace(faults=False)  # No fault can blind a metric that is measured.
        source_label, target_label = self._labels
        decided = verdict.decide(
            self._candidates,
            pvalue=self.pvalue if self.features else None,
            n_resamples=joint.RESAMPLES if self._null is None else len(self._null),
            mmd2=self.mmd2,
            calibration=self.calibration,
            limits=limits,
        )
        return Section(
            verdict=drop.with_drop(decided, self.performance),
            calibration=self.calibration,
            source=Side(label=source_label, size=self.n_source, telling_rows=self.source_rows),
            target=Side(label=target_label, size=self.n_target, telling_rows=self.target_rows),
            joint=JointTest(
                method=self.method,
                pvalue=self.joint_pvalue,
                statistic=self._statistic,
                null_distribution=self._null,
            ),
            features=self.features,
            rule=self.rule if any(f.pvalue <= limits.alpha for f in self.features) else None,
            left_out=self.left_out,
            notes=self.notes,
            performance=self.performance,
        )

    def __str__(self) -> str:
        return text.summary(self._section(Thresholds()))

    def __repr__(self) -> str:
        shown = [repr(feature.name) for feature in self.features[:3]]
        if len(self.features) > len(shown):
            shown.append("...")
        return (
            f"Report(pvalue={self.pvalue:.6g}, mmd2={self.mmd2:.6g}, n_source={self.n_source}, "
            f"n_target={self.n_target}, features=[{', '.join(shown)}])"
        )
