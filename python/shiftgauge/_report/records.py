"""The plain records that a comparison is rendered from."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from shiftgauge._base.result import Result, printable
from shiftgauge._base.types import Doubles
from shiftgauge._learn.performance.result import PerformanceEstimate


class Bar(NamedTuple):
    """Holds the share of each table's rows that fall in one interval or category of a column."""

    label: str
    source: float
    target: float


@dataclass(frozen=True, repr=False, kw_only=True)
class Feature(Result):
    """One column of a `Report`."""

    name: Hashable
    kind: str
    """``"numeric"``, ``"categorical"`` or ``"embedding"``."""
    pvalue: float
    """The least p-value of the column's own statistics, adjusted for all those of the report."""
    gap: float
    """From 0 to 1: the largest gap in the share below a value, or in a set of categories."""
    change: str
    """The change in words, such as ``"median 0.079 to 0.043"``."""
    missing: tuple[float, float]
    """The share of missing cells in the source and in the target."""
    net_gap: float | None = None
    """The part of `gap` beyond what chance gives, scaled to run from 0 to 1."""
    _bars: tuple[Bar, ...]
    _edges: tuple[str, ...] = ()
    """If the bars are intervals, the number between each and the next."""

    def __getstate__(self) -> dict[str, Any]:
        # The bars are stored as plain tuples, so that a pickle names no private class.
        return {**vars(self), "_bars": tuple(tuple(bar) for bar in self._bars)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _bars=tuple(Bar(*bar) for bar in state["_bars"]))


@dataclass(frozen=True, repr=False, kw_only=True)
class Finding(Result):
    """One thing that a `Report` found to be wrong or worth knowing. It prints as its text."""

    kind: str
    """One of the kinds that `Report.shifted` lists."""
    column: Hashable
    """The column's name. It is a tuple of two for a dependence, and None for whole rows."""
    text: str
    """What was found, such as ``"payment has a new value, 'wallet' (5%)"``."""
    pvalue: float | None
    """The p-value, adjusted for all the report's statistics, or None for a plain fact."""
    fails: bool
    """Whether it fails the verdict of `Report.shifted`, with that method's defaults."""
    segment: tuple[Hashable, Any] | None = None
    """The column and the value of the category that the finding is confined to, if it is."""
    _least_alpha: float = 0.0
    """It is beyond chance, and out of the ordinary, at any alpha from this one up."""
    _by_default: bool = True
    """Whether it can fail without being named in `fail_on`."""
    _is_echo: bool = False
    """Whether another finding accounts for it. It is then listed only if `fail_on` names it."""
    _is_fault: bool = False
    """Whether it is gross and has no precedent. Otherwise it is drift, or a remark."""

    def __str__(self) -> str:
        return printable(self.text)


@dataclass(frozen=True, repr=False, kw_only=True)
class Rule(Result):
    """The one condition on one column that separates the tables of a `Report` best."""

    text: str
    source_share: float
    target_share: float
    h_divergence: float
    """Twice the gap between the two shares."""

    def __str__(self) -> str:
        return printable(self.text)


@dataclass(frozen=True, repr=False, kw_only=True)
class Row(Result):
    """A row that is typical of its own table of a `Report`, and rare in the other."""

    position: int
    """The row's position, counted from 0, in the table as it was given."""
    witness: float
    cells: dict[Hashable, float | str | None]
    """The row's values in up to 50 columns, the most shifted first."""


@dataclass(frozen=True, repr=False, kw_only=True)
class Calibration(Result):
    """The place of a batch among the ordinary ones of a `Reference`."""

    n_batches: int
    n_as_large: int
    """How many of them were at least as far from the reference."""
    pvalue: float
    """(1 + n_as_large) / (1 + n_batches): the chance that an ordinary batch ranks this high."""
    median: float
    largest: float
    score: float | None = None
    """The batch's largest departure of any column and kind, in the ordinary batches' deviations.

    It decides the verdict. It is None for a reference of format 1, which knows only sizes.
    """
    ordinary_scores: tuple[float, ...] = ()
    """The score of each ordinary batch, against all the others."""
    fault_rate: float | None = None
    """The share of the calibration's batches that had a fault, each judged against the others.

    If none was really broken, it estimates the chance of a false fault. A reference of format 1 or
    2 has none.
    """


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
    gates: bool = True
    """Whether a finding that fails also fails the run. A command may be asked only to report."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Holds the answer for two tables at one level, with the words for it."""

    shifted: bool
    significant: bool
    """Whether the tables differ by more than chance. An ordinary or small difference does too."""
    thresholds: Thresholds
    level: float
    """The chance of a false alarm. It is above alpha if the ordinary batches are few."""
    headline: str
    grounds: str
    findings: tuple[Finding, ...]
    """The findings under these thresholds, with those that fail first."""

    def leading(self) -> list[Finding]:
        """Return the facts, and the findings that are out of the ordinary."""
        return [each for each in self.findings if each._least_alpha <= self.thresholds.alpha]

    def ordinary(self) -> list[Finding]:
        """Return the findings that are beyond chance, but usual for a reference's batches."""
        return [each for each in self.findings if each._least_alpha > self.thresholds.alpha]


@dataclass(frozen=True, kw_only=True)
class Side:
    """Holds what is shown of the source, or of the target."""

    label: str
    size: int
    telling_rows: tuple[Row, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class JointTest:
    """Holds the outcome of the test on all columns together."""

    method: str
    pvalue: float
    statistic: float
    null_distribution: Doubles | None
    """None if no column was compared, and for the block test of a report from version 0.1.0."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Section:
    """Holds all that a summary or a page shows of one comparison."""

    verdict: Verdict
    source: Side
    target: Side
    joint: JointTest
    calibration: Calibration | None
    features: tuple[Feature, ...]
    rule: Rule | None
    """None unless some column differs by more than chance."""
    left_out: dict[Hashable, str]
    notes: tuple[str, ...]
    performance: PerformanceEstimate | None = None
