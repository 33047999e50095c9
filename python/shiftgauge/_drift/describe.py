"""How columns have changed, in words and figures. Each text is a clause with no full stop."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base.types import Doubles, Indices
from shiftgauge._drift.signals import gaps
from shiftgauge._report.periods import counted
from shiftgauge._report.records import Finding, fact
from shiftgauge._tables.pairing import Pair

_QUANTILES = {"median": 0.5, "10th percentile": 0.1, "90th percentile": 0.9}
_QUANTILE_WEIGHTS = (4, 1, 1)  # A tail is named only if it moved four times as far as the median.
_MOST_LABELS = 3
_LONGEST_LABEL = 60
_MOST_VALUES = 10_000  # No policy lists more.


class Told(NamedTuple):
    """Holds what a finding says. `Finding` describes the fields."""

    text: str
    figures: dict[str, float]
    values: tuple[tuple[str, float], ...] = ()
    segment: tuple[Hashable, Any] | None = None

    def where(self, segment: tuple[Hashable, Any], share: float) -> Told:
        """Return it confined to the rows with one value, which are this share of the target."""
        name, value = segment
        shown = labels([value]) if isinstance(value, str) else str(value).removesuffix(".0")
        return Told(
            f"where {subject(name)} is {shown}, {self.text}",
            self.figures | {"segment_share": share},
            tuple((own, share * of_segment) for own, of_segment in self.values),
            segment,
        )

    def fault(self, kind: str, column: Hashable) -> Finding:
        """Return it as a finding that fails."""
        found = fact(kind, column, self.text, fails=True, **self.figures)
        return dataclasses.replace(found, segment=self.segment, _values=self.values)


def subject(name: Hashable) -> str:
    """Return what a sentence calls the column of this name or position."""
    return name if isinstance(name, str) else f"x[{name}]"


def labels(levels: Sequence[str], most: int = _MOST_LABELS) -> str:
    """Return the first few labels in quotes, and how many more there are."""
    shown = [
        repr(label if len(label) <= _LONGEST_LABEL else label[:_LONGEST_LABEL] + "...")
        for label in map(str, levels[:most])
    ]
    return _first_few(shown, len(levels))


def _first_few(shown: Sequence[str], count: int) -> str:
    rest = f" and {count - len(shown):,} more" if count > len(shown) else ""
    return ", ".join(shown) + rest


def percent(share: float) -> str:
    """Return a share such as 5% or 0.02%. Only none is 0%, and only all is 100%."""
    text = f"{100 * share:.1f}".removesuffix(".0")
    if text == "0" and share > 0:
        text = np.format_float_positional(100 * share, 1, fractional=False)
    if text == "100" and share < 1:
        text = "over 99.9"
    return f"{text}%"


def _value(pair: Pair, code: int) -> str:
    level = pair.levels[code - 1]
    return str(level).removesuffix(".0") if pair.kind == "numeric" else labels([level])


def _against(source_share: float, target_share: float) -> str:
    return f"{percent(target_share)} of the target, against {percent(source_share)} of the source"


def _shares(source_share: float, target_share: float) -> dict[str, float]:
    return {"source_share": source_share, "target_share": target_share}


def _values(pair: Pair, codes: Any) -> tuple[tuple[str, float], ...]:
    """Return each of these codes' value as text, with its share of the target."""
    if len(codes) > _MOST_VALUES:
        return ()
    shares = (pair.counts[1, codes] / pair.counts[1].sum()).tolist()
    return tuple(zip(map(str, pair.levels[np.subtract(codes, 1)]), shares, strict=True))


def whole_rows(mmd2: float) -> Told:
    return Told("the rows as a whole have shifted", {"mmd2": mmd2})


def more_missing(pair: Pair) -> Told:
    shares = shares_at(pair, 0)
    return Told(f"{subject(pair.name)} is missing in {_against(*shares)}", _shares(*shares))


def fewer_missing(pair: Pair) -> Told:
    before, after = shares_at(pair, 0)
    only = "only " if after else ""
    text = f"{subject(pair.name)} is missing in {only}{_against(before, after)}"
    return Told(text, _shares(before, after) | {"gap": before - after})


def shifted(pair: Pair) -> Told:
    figures = {"gap": gaps.of_pair(pair).net}
    if pair.kind == "numeric" and pair.counts[:, 1:].any(axis=1).all():
        before, after = (_quantiles(pair, counts, [0.5])[0] for counts in pair.counts)
        figures |= {"source_median": before, "target_median": after}
    return Told(f"{subject(pair.name)} has shifted: {_of_values(pair)}", figures)


def with_regions(told: Told, sides: Sequence[int]) -> Told:
    """Return what is said of an embedding, with the count of its regions on each side."""
    counts = {"more": sum(sides), "fewer": len(sides) - sum(sides)}
    said = [f"{words} rows in {counted(n, 'region')}" for words, n in counts.items() if n]
    opening = told.text.partition(": vectors of")[0]
    text = f"{opening}: the target has {', and '.join(said)}" if said else told.text
    return told._replace(text=text, figures=told.figures | {"n_regions": len(sides)})


def constant(pair: Pair, code: int) -> Told:
    shares = shares_at(pair, code)
    before = f"is {percent(shares[0])} of the source" if shares[0] else "the source never has"
    text = f"{subject(pair.name)} is stuck at {_value(pair, code)}, which {before}"
    return Told(text, _shares(*shares), _values(pair, [code]))


def pile(pair: Pair, code: int) -> Told:
    shares = shares_at(pair, code)
    text = f"{subject(pair.name)} is exactly {_value(pair, code)} in {_against(*shares)}"
    return Told(text, _shares(*shares) | {"value": pair.levels[code - 1]}, _values(pair, [code]))


def new_values(pair: Pair) -> Told:
    source, target = pair.counts
    new = 1 + np.flatnonzero((source[1:] == 0) & (target[1:] > 0))
    new = new[np.argsort(-target[new], kind="stable")]
    what = "a new value" if len(new) == 1 else "new values"
    listed = _first_few([_value(pair, code) for code in new[:_MOST_LABELS]], len(new))
    share = target[new].sum() / target.sum()
    text = f"{subject(pair.name)} has {what}, {listed} ({percent(share)})"
    return Told(text, _shares(0, share) | {"n_values": len(new)}, _values(pair, new))


def outside(pair: Pair, lowest: int, highest: int) -> Told:
    """Return words for the target's numbers beyond these codes, which are the source's ends."""
    target = pair.counts[1]
    below, above = target[1:lowest].sum(), target[highest + 1 :].sum()
    present = np.flatnonzero(target[1:])
    ends = pair.levels[[present[0], lowest - 1, highest - 1, present[-1]]]
    least, low, high, greatest = apart(*ends)
    reaches = []
    if below:
        reaches.append(f"down to {least}")
    if above:
        reaches.append(f"up to {greatest}")
    known = f"only value of {low}" if lowest == highest else f"range of {low} to {high}"
    share = (below + above) / target.sum()
    text = (
        f"{subject(pair.name)} leaves the source's {known} in {percent(share)} of the target, "
        f"{' and '.join(reaches)}"
    )
    figures = dict(zip(("target_min", "source_min", "source_max", "target_max"), ends, strict=True))
    codes = 1 + present[(present < lowest - 1) | (present >= highest)]
    return Told(text, _shares(0, share) | figures, _values(pair, codes))


def empty_rows(count: int, source_share: float, target_share: float) -> Told:
    text = f"{count:,} rows are wholly empty: {_against(source_share, target_share)}"
    return Told(text, _shares(source_share, target_share) | {"rows": count})


def duplicates(source_share: float, target_share: float) -> Told:
    text = f"repeated rows are {_against(source_share, target_share)}"
    return Told(text, _shares(source_share, target_share))


def dependence(pairs: Sequence[Pair], codes: Sequence[int | None], old: float, new: float) -> Told:
    """Return words for a changed correlation of two columns' ranks, or of their categories."""
    first, second = (subject(pair.name) for pair in pairs)
    categories = [_value(pair, code) for pair, code in zip(pairs, codes, strict=True) if code]
    which = f", for {' and '.join(categories)}" if categories else ""
    return Told(
        f"{first} and {second} go together differently: correlation {old:.2f} to {new:.2f}{which}",
        {"source_correlation": old, "target_correlation": new},
    )


def change(pair: Pair, gap: float) -> str:
    """Return the few words that a table of columns has for this one, whose gap is given."""
    before, after = shares_at(pair, 0)
    if pair.kind == "categorical":
        return _of_categories(pair, first_code=0)
    if gap > 0 and abs(before - after) >= gap / 2:
        return f"missing {before:.1%} to {after:.1%}"
    return _of_values(pair)


def _of_values(pair: Pair) -> str:
    if not pair.counts[:, 1:].any(axis=1).all():
        return "no values on one side"
    if pair.kind == "embedding":
        return f"vectors of {pair.vectors.shape[1]:,} numbers"
    return _moved(pair) if pair.kind == "numeric" else _of_categories(pair, first_code=1)


def shares_of(pair: Pair) -> Doubles:
    """Return the share of each sample's rows that has each code."""
    return pair.counts / pair.counts.sum(axis=1, keepdims=True)


def shares_at(pair: Pair, code: int) -> Doubles:
    """Return the share of each sample's rows that has this code."""
    return pair.counts[:, code] / pair.counts.sum(axis=1)


def _of_categories(pair: Pair, first_code: int) -> str:
    """Return words for the category that changed most surely. A label wins a tie with missing."""
    before, after = shares_of(pair)
    # A rise from 0% to 5% says more than a fall from 55% to 50%, as their angles show.
    angles = np.round(abs(np.arcsin(np.sqrt(after)) - np.arcsin(np.sqrt(before))), 12)
    is_label, occurs = np.arange(len(angles)) > 0, pair.counts.any(axis=0)
    angles[:first_code] = -1
    code = int(np.lexsort([occurs, is_label, angles])[-1])
    what = _value(pair, code) if code else "missing"
    return f"{what} {before[code]:.1%} to {after[code]:.1%}"


def _quantiles(pair: Pair, counts: Indices, shares: Sequence[float]) -> Any:
    """Return quantiles of the sample with these counts, leaving its missing cells aside."""
    rising = np.cumsum(counts[1:])
    return pair.levels[np.searchsorted(rising, np.multiply(shares, rising[-1]))]


def _moved(pair: Pair) -> str:
    """Return words for how numbers moved: by their median, unless a tail moved much further."""
    before, after = (_quantiles(pair, counts, list(_QUANTILES.values())) for counts in pair.counts)
    if (before == after).all():  # No quantile moved, so name the value with the largest gap.
        below = np.cumsum(shares_of(pair)[:, 1:], axis=1)
        place = abs(below[0] - below[1]).argmax()
        (value,) = apart(pair.levels[place])
        return f"(<= {value}) {below[0, place]:.1%} to {below[1, place]:.1%}"
    with np.errstate(all="ignore"):
        best = int(np.argmax(np.nan_to_num(abs(after - before)) * _QUANTILE_WEIGHTS))
    old, new = apart(before[best], after[best])
    return f"{list(_QUANTILES)[best]} {old} to {new}"


def apart(*numbers: float) -> list[str]:
    """Return the numbers as text, with just enough digits to tell them from each other."""
    for digits in range(4, 18):
        # A short whole number stays as it is, since -99999 tells what -100000 would hide.
        rounded = (n if abs(n) < 1e10 and n % 1 == 0 else float(f"{n:.{digits}g}") for n in numbers)
        texts = [f"{number:.15g}" for number in rounded]  # This shows 12350, and not 1.235e+04.
        if len(set(texts)) >= len(set(numbers)):
            break
    return texts
