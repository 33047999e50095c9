"""The tables behind a report, which a policy may need to look at again."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from shiftgauge._base.types import Flags
from shiftgauge._drift import context
from shiftgauge._report import requirements
from shiftgauge._report.policy import Policy
from shiftgauge._report.records import Finding
from shiftgauge._report.report import Report
from shiftgauge._tables import items, pairing, selection
from shiftgauge._tables.pairing import Pair, Paired
from shiftgauge._tables.selection import Selection
from shiftgauge._tables.table import Table


def broken_rules(policy: Policy, source: Selection, table: Table) -> list[Finding]:
    """Return the rules that a target breaks. A column that neither table has is an error."""
    if not any(policy):
        return []
    if not table.named and table.width == source.width:
        table = selection.named_like(table, source)
    split = items.split_like(table, policy.columns())
    policy.require_known(list(dict.fromkeys([*source.names, *table.names, *split.names])))
    return requirements.broken(policy.require, split, source.columns)


@dataclass(frozen=True)
class Compared:
    """Holds the way back to a report's tables. It copies none of their rows."""

    source: Selection
    target: Callable[[], Table]
    paired: Callable[[], Paired]
    reported: Callable[[Paired], Report]
    is_checked: bool = False
    """Whether the report already has the findings of its policy's rules."""

    def broken_rules(self, policy: Policy) -> list[Finding]:
        return [] if self.is_checked else broken_rules(policy, self.source, self.target())

    def without(self, findings: Sequence[Finding], columns: Collection[Hashable]) -> Report | None:
        """Return the report without these findings' rows and these columns, if there can be one."""
        found = self.paired()
        by_name, size = {pair.name: pair for pair in found.pairs}, found.source.size
        is_kept = np.ones(found.target.size, bool)
        for finding in findings:
            rows = _holding(by_name[finding.column], {value for value, _ in finding._values})
            if finding.segment:
                rows &= _in_segment(by_name[finding.segment[0]], finding.segment[1])
            is_kept &= ~rows[size:]
        if 2 * is_kept.sum() < len(is_kept):
            return None
        target = found.target.take(found.target.label, np.flatnonzero(is_kept))
        found = pairing.pair_up(found.source, target, may_find_none=True)
        tested = {pair.name for pair in context.features(found.pairs, target.options.given)}
        pairs = [pair for pair in found.pairs if pair.name not in tested.intersection(columns)]
        try:
            return self.reported(found._replace(pairs=pairs))
        except ValueError:  # Too few groups or runs are left.
            return None


def _holding(pair: Pair, values: Collection[str]) -> Flags:
    return np.array([False, *(str(level) in values for level in pair.levels)])[pair.codes]


def _in_segment(pair: Pair, value: object) -> Flags:
    codes, rows = np.unique(pair.codes, return_index=True)
    return np.isin(pair.codes, codes[[pair.cell(row) == value for row in rows]])
