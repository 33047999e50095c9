"""The result of comparing two tables."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from shiftgauge import _migrations
from shiftgauge._base import files
from shiftgauge._base.result import Result
from shiftgauge._base.types import Doubles
from shiftgauge._learn.performance.result import PerformanceEstimate
from shiftgauge._report import drop
from shiftgauge._report.policy import PolicyLike
from shiftgauge._report.records import Calibration, Feature, Finding, Row, Rule
from shiftgauge._report.verdict import Thresholds, Verdict, decide, listed, thresholds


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
    """The compared columns by their net gaps, first those that differ beyond chance."""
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
    other_metrics: tuple[PerformanceEstimate, ...] = ()
    """The same for each of that reference's further metrics."""
    run_length: int | None = None
    """How many consecutive rows stayed together, or None if rows or groups were resampled."""
    # Pickles hold the private fields too, so they keep their names and their plain types.
    _candidates: tuple[Finding, ...] = ()
    """The findings at any alpha."""
    _labels: tuple[str, str]
    _statistic: float
    _null: Doubles | None
    _compared: Any = None
    """The way back to the tables, for a policy. A pickle does not hold it."""

    def verdict(
        self,
        *,
        alpha: float = 0.05,
        min_shift: float | None = None,
        fail_on: str | Iterable[str] | None = None,
        max_drop: float | None = None,
        policy: PolicyLike = None,
    ) -> Verdict:
        """Judge the findings under these limits. The verdict gives the summary, JSON and page.

        Parameters
        ----------
        alpha : float
            The chance of a false alarm from all the statistical kinds together, from 0.001 up.
            With a calibration, a finding must also rank in the top `alpha` of the ordinary
            batches, or above them all. A gross fault fails at any `alpha`.
        min_shift : float, optional
            No kind but ``"volume"``, ``"absent"`` and ``"type"`` fails unless `mmd2` is this large.
        fail_on : list of str, optional
            The kinds that fail, from `Finding.KINDS`. By default these are all but ``"added"``,
            ``"respelled"`` and ``"unchecked"``, and ``"default"`` stands for them in a list.
        max_drop : float, optional
            Also fail if the model's metric is surely worse than on the reference by more than
            this, or if that cannot be checked. With ``fail_on=[]``, drift alone does not fail.
        policy : path or dict, optional
            A TOML file of the known changes to accept, and of the rules that must hold.
        """
        return self._judged(thresholds(alpha, min_shift, fail_on, max_drop, policy))

    def shifted(
        self,
        *,
        alpha: float = 0.05,
        min_shift: float | None = None,
        fail_on: str | Iterable[str] | None = None,
        max_drop: float | None = None,
        policy: PolicyLike = None,
    ) -> bool:
        """Return whether any finding fails. The parameters are those of `verdict`."""
        return self._judged(thresholds(alpha, min_shift, fail_on, max_drop, policy)).shifted

    def to_html(
        self,
        path: files.Location,
        *,
        alpha: float = 0.05,
        min_shift: float | None = None,
        fail_on: str | Iterable[str] | None = None,
        max_drop: float | None = None,
        policy: PolicyLike = None,
        rows: bool = False,
    ) -> None:
        """Write the page of a `verdict`. It shows the telling rows only if ``rows=True``."""
        self._judged(thresholds(alpha, min_shift, fail_on, max_drop, policy)).to_html(
            path, rows=rows
        )

    def to_frame(self) -> Any:
        """Return an Arrow table with a row for each compared column, in the order of `features`."""
        from shiftgauge._report import frames

        return frames.of_columns(self.features, self.findings)

    def _without_rows(self) -> Report:
        features = tuple(own._without_texts() for own in self.features)
        return dataclasses.replace(self, source_rows=(), target_rows=(), features=features)

    def _judged(self, limits: Thresholds) -> Verdict:
        return drop.with_drop(decide(self, limits), self.performance, limits.adds_labels)

    def _with_facts(self, facts: Sequence[Finding]) -> Report:
        """Return the report with these findings before its own."""
        return dataclasses.replace(
            self, findings=(*facts, *self.findings), _candidates=(*facts, *self._candidates)
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compared": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "findings" not in state:
            made = tuple(Finding(**fields) for fields in _migrations.findings_of_report(state))
            vars(self).update(_candidates=made, findings=listed(made, self.mmd2, Thresholds()))

    def _repr_html_(self) -> str:
        return self.verdict()._repr_html_()

    def __str__(self) -> str:
        return str(self.verdict())

    def __repr__(self) -> str:
        shown = [repr(feature.name) for feature in self.features[:3]]
        if len(self.features) > len(shown):
            shown.append("...")
        return (
            f"Report(pvalue={self.pvalue:.6g}, mmd2={self.mmd2:.6g}, n_source={self.n_source}, "
            f"n_target={self.n_target}, features=[{', '.join(shown)}])"
        )
