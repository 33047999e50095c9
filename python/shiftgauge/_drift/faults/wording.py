"""From a batch's faults to its findings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from shiftgauge._base.types import Flags
from shiftgauge._drift import describe
from shiftgauge._drift.context import Narrowed
from shiftgauge._drift.faults import survey
from shiftgauge._drift.faults.survey import Fault, Link, Overflow, Share
from shiftgauge._drift.signals import of_rows
from shiftgauge._report.records import Finding
from shiftgauge._tables.pairing import Pair

_MOST_SEGMENTS = 3


def of_faults(faults: Sequence[Fault], within: Narrowed) -> list[Finding]:
    """Return a finding for the first fault of each column and kind, and for the surest segments."""
    by_name = {pair.name: pair for pair in (*within.contexts, *within.found.pairs)}
    whole = {pair.name: pair for pair in within.whole}
    told: dict[tuple[Hashable, ...], list[Finding]] = defaultdict(list)
    for fault in faults:
        if isinstance(fault, Overflow):
            finding = _outside(whole[fault.column]).fault("range", fault.column)
        elif isinstance(fault, Link):
            finding = _of_link(fault, within.found.pairs)
        elif fault.mark.column is None:
            finding = _of_rows(fault, within.found.pairs)
        else:
            finding = _of_column(fault, by_name)
        if finding.segment is None:
            told.setdefault((finding.column, finding.kind), [finding])
            continue
        # The segments of other columns hold the same rows, less exactly.
        earlier = told[finding.column,]
        named = [each.segment for each in earlier if each.segment]
        if all(name == finding.segment[0] for name, _ in named) and finding.segment not in named:
            earlier.append(finding)
    return [finding for alike in told.values() for finding in alike[:_MOST_SEGMENTS]]


def _of_link(link: Link, pairs: Sequence[Pair]) -> Finding:
    both = [pair for pair in pairs if pair.name in (link.column, link.partner)]
    told = describe.dependence(both, (None, None), link.before, link.after)
    return told.fault("dependence", (both[0].name, both[1].name))


def _of_rows(share: Share, pairs: Sequence[Pair]) -> Finding:
    if share.mark.measure == "repeats":
        shares = of_rows.repeated_shares(of_rows.row_hashes(pairs), share.source_size)
        return describe.duplicates(*shares).fault("duplicates", None)
    told = describe.empty_rows(share.rows, share.usual, share.rows / share.size)
    return told.fault("missing", None)


def _of_column(share: Share, by_name: Mapping[Hashable, Pair]) -> Finding:
    measure, name, segment = share.mark
    pair, code = by_name[name], share.code
    if segment:
        pair = _within(pair, by_name[segment[0]].codes == share.segment_code)
    if measure == "missing":
        kind, told = "missing", describe.more_missing(pair)
    elif measure == "new":
        kind, told = "new-value", describe.new_values(pair)
    elif measure in ("outside", "sentinel"):
        kind, told = "range", _outside(pair)
    elif share.rows == share.size:
        kind, told = "constant", describe.constant(pair, code)
    elif not survey.holds_labels(pair):
        kind, told = "range", describe.pile(pair, code)
    elif pair.counts[0, code]:
        kind, told = "column", describe.shifted(pair)
    else:
        kind, told = "new-value", describe.new_values(pair)
    if segment:
        told = told.where(segment, pair.counts[1].sum() / by_name[name].counts[1].sum())
    return told.fault(kind, name)


def _within(pair: Pair, is_inside: Flags) -> Pair:
    """Return the pair with its counts taken on these rows alone."""
    sides = zip(
        *(np.split(own, [pair.counts[0].sum()]) for own in (pair.codes, is_inside)), strict=True
    )
    counts = [np.bincount(codes[inside], minlength=len(pair.levels) + 1) for codes, inside in sides]
    return pair._replace(counts=np.array(counts))


def _outside(pair: Pair) -> describe.Told:
    if pair.kind == "embedding":
        lengths = survey.as_numbers(pair)._replace(
            name=f"the length of {describe.subject(pair.name)}"
        )
        return _outside(lengths)._replace(values=())
    known = 1 + np.flatnonzero(pair.counts[0, 1:])
    return describe.outside(pair, int(known[0]), int(known[-1]))
