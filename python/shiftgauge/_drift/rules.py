"""The one condition on one column that separates two tables best."""

from __future__ import annotations

import decimal
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base.types import Doubles, Indices
from shiftgauge._drift import describe
from shiftgauge._drift.signals import gaps
from shiftgauge._report.records import Rule
from shiftgauge._tables.pairing import Pair

_SET_ADVANTAGE = 1.25  # A set is harder to read than one category, so it must be this much better.
_MOST_IN_SET = 5


class _Candidate(NamedTuple):
    pair: Pair
    relation: str
    codes: Sequence[int]
    """The codes that pass, or for an inequality the greatest code on the lower side."""
    passing: Indices
    """How many rows of each sample pass."""

    def gap(self) -> int:
        return int(self.pair.gaps(self.passing))


def best_rule(pairs: Sequence[Pair], *, rare: bool = False) -> Rule | None:
    """Return the rule with the widest gap, or None if no rule separates the samples.

    If the samples differ only in `rare` values, chance opens wider gaps elsewhere. The rule is then
    the one whose rise in the target is surest.
    """
    measure = _sureness if rare else Pair.gaps
    candidates = [each for pair in pairs for each in _candidates(pair, measure)]
    best = max(candidates, key=lambda each: float(measure(each.pair, each.passing)), default=None)
    if best is None or not best.gap():
        return None
    m, n = best.pair.counts.sum(axis=1)
    return Rule(
        text=f"{describe.subject(best.pair.name)} {best.relation} {_operand(best)}",
        source_share=float(best.passing[0] / m),
        target_share=float(best.passing[1] / n),
        h_divergence=float(2 * best.gap() / (m * n)),
    )


def _sureness(pair: Pair, counts: Indices) -> Doubles:
    """Return the rise over its standard error, up to a factor, for rows of these counts."""
    (m, n), pooled = pair.counts.sum(axis=1), counts.sum(axis=0, dtype=np.float64)
    sureness: Doubles = (counts[1] * m - counts[0] * n) / np.sqrt(1 + pooled * (m + n - pooled))
    return sureness


def _candidates(pair: Pair, measure: Callable[[Pair, Indices], Any]) -> Iterator[_Candidate]:
    """Yield the column's best rule of each relation. A missing number passes only "is missing"."""
    code = int(measure(pair, pair.counts).argmax()) if pair.kind == "categorical" else 0
    single = _Candidate(pair, "is", [code], pair.counts[:, code])
    yield single
    m, n = pair.counts.sum(axis=1)
    if pair.kind == "numeric":
        at_most = np.cumsum(pair.counts[:, 1:], axis=1)
        for relation, passing in (("<=", at_most), (">", at_most[:, -1:] - at_most)):
            place = int(measure(pair, passing).argmax())
            yield _Candidate(pair, relation, [place + 1], passing[:, place])
    # Some set of categories fits any noise, so only its gap beyond chance counts.
    elif gaps.net(pair.kind, pair.counts) * m * n > _SET_ADVANTAGE * single.gap():
        rises = pair.counts[1] * m - pair.counts[0] * n
        # The categories that rose and those that fell have the same gap, so name the fewer.
        codes = min(np.flatnonzero(rises > 0), np.flatnonzero(rises < 0), key=len)
        codes = codes[np.argsort(-abs(rises[codes]), kind="stable")]
        yield _Candidate(pair, "is one of", codes.tolist(), pair.counts[:, codes].sum(axis=1))


def _operand(rule: _Candidate) -> str:
    levels = rule.pair.levels
    if rule.relation in ("<=", ">"):
        return shortest_between(*levels[rule.codes[0] - 1 :][:2])
    listed = describe.labels([levels[code - 1] for code in rule.codes if code], _MOST_IN_SET)
    if 0 not in rule.codes:
        return listed
    return f"{listed}, or missing" if listed else "missing"


def shortest_between(low: float, high: float = np.inf) -> str:
    """Return the number of fewest digits that is at least `low` and less than `high`."""
    exact = str(low)  # This is the shortest text for a float32 too.
    if not np.isfinite([low, high]).all():
        return exact.removesuffix(".0")
    if low <= 0 < high:
        return "0"
    for digits in range(1, 17):
        context = decimal.Context(prec=digits, rounding=decimal.ROUND_CEILING)
        rounded = context.create_decimal(exact)
        if rounded < decimal.Decimal(str(high)):
            return str(float(rounded)).removesuffix(".0")
    return exact.removesuffix(".0")
