"""The parts of a `Report`."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from shiftgauge._base.result import Result, printable
from shiftgauge._stats.local.regions import Region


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
    regions: tuple[Region, ...] = field(default=(), compare=False)
    """Of an embedding that has shifted, the places where either table has too many rows."""
    _dots: tuple[tuple[float, float, int, int], ...] = ()
    """Their picture: some rows' places on a plane, each with its side and its region or 0."""
    _bars: tuple[Bar, ...]
    _edges: tuple[str, ...] = ()
    """If the bars are intervals, the number between each and the next."""

    def _shown_gap(self) -> float:
        """Return the gap net of chance, which the oldest pickles lack."""
        return self.gap if self.net_gap is None else self.net_gap

    def _without_texts(self) -> Feature:
        return replace(self, regions=tuple(replace(own, texts=()) for own in self.regions))

    def __getstate__(self) -> dict[str, Any]:
        # The bars are stored as plain tuples, so that a pickle names no private class.
        return {**vars(self), "_bars": tuple(tuple(bar) for bar in self._bars)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _bars=tuple(Bar(*bar) for bar in state["_bars"]))


@dataclass(frozen=True, repr=False, kw_only=True)
class Finding(Result):
    """One thing that a `Report` found to be wrong or worth knowing. It prints as its text."""

    KINDS: ClassVar[tuple[str, ...]] = (
        *("shift", "column", "dependence", "missing", "new-value", "range", "constant"),
        *("duplicates", "volume", "absent", "type", "added", "respelled", "unchecked", "rule"),
    )  # fmt: skip
    """The kinds that `fail_on` takes."""

    kind: str
    """One of `KINDS`, or ``"drop"`` for a model's metric."""
    column: Hashable
    """The column's name. It is None for whole rows, and the same as `columns` for several."""
    text: str
    """What was found, such as ``"payment has a new value, 'wallet' (5%)"``."""
    pvalue: float | None
    """The p-value, adjusted for all the report's statistics, or None for a plain fact."""
    fails: bool
    """Whether it fails the verdict of `Report.shifted`, with that method's defaults."""
    segment: tuple[Hashable, Any] | None = None
    """The column and the value of the category that the finding is confined to, if it is."""
    columns: tuple[Hashable, ...] = ()
    """All the columns that it names: none, one, the two of a dependence, or many with one cause."""
    figures: dict[str, float] = field(default_factory=dict, hash=False)
    """The numbers behind the text, such as ``{"source_share": 0.0, "target_share": 0.05}``."""
    accepted: str | None = None
    """If it would fail but for a policy, the policy's reason."""
    _values: tuple[tuple[str, float], ...] = ()
    """The values that it is about, each with its share of the rows."""
    _cause: int | None = None
    """A number that the findings of one kind share if they are about the same rows."""
    _least_alpha: float = 0.0
    """It is beyond chance, and out of the ordinary, at any alpha from this one up."""
    _by_default: bool = True
    """Whether it can fail without being named in `fail_on`."""
    _is_echo: bool = False
    """Whether another finding accounts for it. It is then listed only if `fail_on` names it."""
    _is_past_limit: bool = False
    """Whether it is larger than a policy's clause about it allows. No other clause excuses it."""
    _is_fault: bool = False
    """Whether it is gross and has no precedent. Otherwise it is drift, or a remark."""

    def __post_init__(self) -> None:
        columns = self.columns
        if not columns and self.column is not None:
            is_two = self.kind == "dependence" and isinstance(self.column, tuple)
            columns = self.column if is_two else (self.column,)  # type: ignore[assignment]
        finite = {name: float(own) for name, own in self.figures.items() if math.isfinite(own)}
        vars(self).update(columns=columns, figures=finite)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"figures": {}} | state)
        self.__post_init__()

    def __str__(self) -> str:
        return printable(self.text)

    def _share(self) -> float:
        """Return the share of all the target's rows that it is about, or NaN if it has none."""
        figures = self.figures
        own = figures.get("gap", figures.get("target_share", math.nan))
        return own * figures.get("segment_share", 1.0)

    def _change(self) -> float:
        """Return by how much its own rows have changed: mostly as a share of them."""
        figures = self.figures
        if "target_correlation" in figures:
            return abs(figures["target_correlation"] - figures["source_correlation"])
        gain = figures.get("target_share", 0.0) - figures.get("source_share", 0.0)
        return figures.get("gap", figures.get("mmd2", gain))


def fact(kind: str, column: Hashable, text: str, *, fails: bool, **figures: float) -> Finding:
    """Return a finding that has no p-value. One that fails is a fault."""
    return Finding(
        kind=kind,
        column=column,
        text=text,
        pvalue=None,
        fails=fails,
        figures=figures,
        _by_default=fails,
        _is_fault=fails,
    )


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
