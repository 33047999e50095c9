"""A comparison `given` some columns: both tables are narrowed to rows with one mix of those.

The given columns are never tested themselves. Their strata join the joint test, so that it also
sees two strata that have swapped their rows.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrc

from shiftgauge._base.types import Flags, Indices
from shiftgauge._drift import describe
from shiftgauge._report.records import Finding, fact
from shiftgauge._stats.inference import strata
from shiftgauge._stats.inference.strata import Context, Matched
from shiftgauge._stats.units import Units
from shiftgauge._tables import pairing
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.names import each_match
from shiftgauge._tables.pairing import Pair, Paired

GIVEN = "given, as asked"
_FEWEST_ROWS = 10  # Fewer matched rows than this say nothing of a larger target.
_SWELLING = 10  # A stratum has swollen if its rows and its share have both grown this many times.
_MISSING_RISE, _MISSING_LEVEL = 0.05, 1e-3  # a rise in the share, and a bound on its chance


class Narrowed(NamedTuple):
    """Holds the rows of two tables that are compared. With no given column, these are all."""

    found: Paired
    """The columns to test. There are none if the tables could not be matched."""
    units: Units
    whole: Sequence[Pair]
    """The same columns, with all their rows."""
    sizes: tuple[int, int]
    """The number of all the rows of each table."""
    contexts: Sequence[Pair] = ()
    """The given columns."""
    matched: Matched | None = None
    strata: Sequence[Pair] = ()
    """The given columns, with a code for each stratum."""
    facts: Sequence[Finding] = ()
    """What became of the target's rows that the source has no stratum for."""
    segments: Sequence[Segment] = ()
    """The segments that were asked for, and that have rows enough."""


class Segment(NamedTuple):
    """Holds the rows of two tables that have one value in one column."""

    name: tuple[Hashable, Any]
    """The column and the value."""
    share: float
    """Its share of the target's rows."""
    within: Narrowed


def features(pairs: Sequence[Pair], given: Sequence[Hashable]) -> list[Pair]:
    """Return the pairs that are not given."""
    names = set(each_match(given, [pair.name for pair in pairs]).values())
    return [pair for pair in pairs if pair.name not in names]


def require_usable(found: Paired, given: Sequence[Hashable]) -> None:
    """Refuse a given column that makes no strata, and tables that have no other."""
    usable = each_match(given, [pair.name for pair in found.pairs if pair.kind != "embedding"])
    for name in given:
        if name not in usable:
            own = each_match([name], found.left_out).get(name)
            raise TableError(
                Option("given"),
                f" needs numbers or categories in both tables, and {name!r} has none "
                f"({found.left_out.get(own, 'an embedding')})",
            )
    if given and not features(found.pairs, given):
        raise TableError("there is no column to compare but those in ", Option("given"))


def narrowed(found: Paired, units: Units) -> Narrowed:
    """Return the rows that match in the given columns. The same tables always give the same rows.

    Tables that cannot be matched get a failing finding, and no column to test.
    """
    source, target, given = found.source, found.target, found.target.options.given
    sizes = source.size, target.size
    if not given:
        return Narrowed(found, units, found.pairs, sizes)
    names = set(each_match(given, source.names).values())
    contexts = [pair for pair in found.pairs if pair.name in names]
    unmatched = Narrowed(found._replace(pairs=[]), units, [], sizes)
    if len(contexts) < len(names):  # The lost column has an `absent` or `type` finding.
        return unmatched

    codes = _codes(contexts, source.size)
    matched = strata.matched(strata.crossed(codes), source.size, units, np.random.default_rng(0))
    words = " and ".join(describe.subject(pair.name) for pair in contexts)
    facts = [own for pair in contexts for own in (_emptied(pair), _beyond_source(pair)) if own]
    fewest = min(_FEWEST_ROWS, source.size // 2, target.size // 2)
    if not matched or min(matched.units.counts) < 2 or len(matched.y_rows) < fewest:
        text = f"{source.label} and {target.label} have too few rows with the same {words}"
        too_few = fact("new-value", contexts[0].name, text, fails=True)
        return unmatched._replace(facts=[too_few, *facts])

    x = source.take(source.label, matched.x_rows)
    y = target.take(target.label, matched.y_rows)
    inner = pairing.pair_up(x, y, may_find_none=True)
    notes = [
        f"Given {words}: {x.size:,} rows of the source and {y.size:,} of the target were matched "
        "to have the same mix, and all figures are of those.",
        *(f"{own.text}." for own in facts if not own.fails),
        *(note for pair in contexts if (note := _only_in_source(pair))),
    ]
    within = inner._replace(
        pairs=features(inner.pairs, given),
        left_out=found.left_out | inner.left_out | {pair.name: GIVEN for pair in contexts},
        notes=[*found.notes, *notes],
        remarks=list(dict.fromkeys([*found.remarks, *inner.remarks])),
    )
    of_strata = [_of_strata(*each, matched) for each in zip(contexts, codes, strict=True)]
    whole, contexts = features(found.pairs, given), [p for p in inner.pairs if p.name in names]
    return Narrowed(within, matched.units, whole, sizes, contexts, matched, of_strata, facts)


def strata_of(found: Paired) -> Indices | None:
    """Return each pooled row's stratum, if any of the columns is given."""
    tested = {pair.name for pair in features(found.pairs, found.target.options.given)}
    contexts = [pair for pair in found.pairs if pair.name not in tested]
    return strata.crossed(_codes(contexts, found.source.size)) if contexts else None


def _context(pair: Pair) -> Context:
    return Context(pair.codes, is_number=pair.kind == "numeric")


def _codes(contexts: Sequence[Pair], m: int) -> list[Indices]:
    """Return each column's stratum for each row. The missing cells are always one of their own."""
    coarse = strata.coarsened(list(map(_context, contexts)), m)
    return [
        np.where(pair.codes > 0, codes + 1, 0) for pair, codes in zip(contexts, coarse, strict=True)
    ]


def _of_strata(pair: Pair, codes: Indices, matched: Matched) -> Pair:
    """Return a given column on the matched rows. It is the same within each match."""
    values, places = np.unique(codes[matched.pooled_rows()], return_inverse=True)
    sides = np.split(places + 1, [len(matched.x_rows)])
    counts = np.array([np.bincount(side, minlength=len(values) + 1) for side in sides])
    return Pair(pair.name, pair.kind, values, list(map(str, values)), places + 1, counts)


def _emptied(pair: Pair) -> Finding | None:
    """Return a finding if the target lacks many more of a given column's cells. That is no mix."""
    (before, after), (m, n) = pair.counts[:, 0], pair.counts.sum(axis=1)
    if after / n - before / m < _MISSING_RISE:
        return None
    if bdtrc(after - 1, before + after, n / (m + n)) > _MISSING_LEVEL:
        return None
    return describe.more_missing(pair).fault("missing", pair.name)


def _beyond_source(pair: Pair) -> Finding | None:
    """Return a finding for rows whose strata the source all but lacks. It fails if most are."""
    source, target = pair.counts
    # A few rows of the source cannot stand for a stratum that has swollen.
    has_swollen = target > _SWELLING * source * max(1, target.sum() / source.sum())
    is_new = has_swollen & (source < _FEWEST_ROWS)
    if _context(pair).needs_cuts():  # Such numbers are new only outside the source's range.
        known = np.flatnonzero(source[1:]) + 1
        if len(known):
            is_new[known[0] : known[-1]] = False
        # A few rows lie just outside by chance, and are matched with their neighbours.
        if 10 * target[is_new].sum() < target.sum():
            return None
    if not is_new.any():
        return None
    share = target[is_new].sum() / target.sum()
    amount = "hardly any" if source[is_new].any() else "no"
    text = (
        f"{describe.percent(share)} of the target could not be compared, since the source has "
        f"{amount} {describe.subject(pair.name)} of {_named(pair, is_new)}"
    )
    fails = bool(share > 0.5)
    return fact(
        "new-value" if fails else "unchecked", pair.name, text, fails=fails, target_share=share
    )


def _only_in_source(pair: Pair) -> str | None:
    """Return a note that names the strata which the target lacks."""
    is_gone = (pair.counts[0] > 0) & (pair.counts[1] == 0)
    if not is_gone.any() or _context(pair).needs_cuts():
        return None
    return f"The target has no {describe.subject(pair.name)} of {_named(pair, is_gone)}."


def _named(pair: Pair, is_named: Flags) -> str:
    """Return the first few of the values with these codes."""
    codes = np.flatnonzero(is_named)
    values = pair.levels[codes[codes > 0] - 1].tolist()
    return strata.named([None, *values] if is_named[0] else values)
