"""Whether a batch has about as many rows as the ordinary ones had."""

from __future__ import annotations

from collections.abc import Sequence

from shiftgauge._report.records import Finding, fact

_FACTOR = 2  # A fault is under half the fewest rows, or over twice the most.
_BY_CHANCE = 1.55  # The root of a Poisson count strays this far one time in a thousand.
_FEWEST_TO_COMPARE = 4
_TWO_WEEKS = 14  # Among fewer periods, one that is empty may be the day that is always closed.


def finding(n_rows: int, ordinary: Sequence[int]) -> Finding | None:
    """Return a failing finding if so many rows have no precedent among these ordinary counts."""
    known = precedents(ordinary)
    if not known or _has_precedent(n_rows, known):
        return None
    fewest, most = min((count for count in known if count), default=0), max(known)
    usual = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    amount = {0: "are no rows", 1: "is 1 row"}.get(n_rows, f"are {n_rows:,} rows")
    text = f"there {amount}, where ordinary batches have {usual}"
    return fact("volume", None, text, fails=True, rows=n_rows, fewest=fewest, most=most)


def precedents(ordinary: Sequence[int]) -> list[int]:
    """Return the counts in rising order, without one at either end that is itself a fault."""
    counts = sorted(ordinary)
    if len(counts) < _FEWEST_TO_COMPARE:
        return counts
    n_empty = counts.count(0)
    ends = {n_empty, len(counts) - 1} & set(range(len(counts)))
    if n_empty and len(counts) >= _TWO_WEEKS:
        ends.add(0)
    lone = {i for i in ends if not _has_precedent(counts[i], counts[:i] + counts[i + 1 :])}
    return [count for i, count in enumerate(counts) if i not in lone]


def _has_precedent(n_rows: int, known: Sequence[int]) -> bool:
    """Return whether the count is among these. An empty period excuses only another empty one."""
    if any(abs(n_rows**0.5 - count**0.5) < _BY_CHANCE for count in known):
        return True
    filled = [count for count in known if count]
    return bool(filled) and min(filled) / _FACTOR <= n_rows <= max(filled) * _FACTOR
