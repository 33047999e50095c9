"""The same column of two tables, on one set of levels."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from shiftgauge._base.types import Indices
from shiftgauge._tables import buckets, items, labels, numbers, roles, spellings
from shiftgauge._tables.column import MISSING_CODE, Column
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.labels import Respelling
from shiftgauge._tables.names import loosely
from shiftgauge._tables.selection import GROUPS, IGNORED, NOT_READ, Options, Selection, counterparts

MOST_CATEGORIES = 100_000

Kind = Literal["numeric", "categorical", "embedding"]


class Pair(NamedTuple):
    """Holds the same column of the source and of the target."""

    name: Hashable
    kind: Kind
    levels: Any
    """Rising numbers, or labels in the order of their `keys`.

    An embedding has one level, so its `codes` and `counts` tell only which rows are missing.
    """
    keys: list[str]
    """Each label without the case, spacing and punctuation that do not set categories apart."""
    codes: Any
    """The source's rows and then the target's: 0 if missing, or else 1 + the place in `levels`."""
    counts: Indices
    """The number of rows, indexed by sample (the source is 0) and by code."""
    vectors: Any = None
    """For an embedding, a float32 row for each code in `codes`, which is all 0 if it is missing.

    `encoding.encoded([pair])` gives them centred and scaled, for a test of this column alone.
    """
    provisional: bool = False
    """Whether the source alone looks like an identifier, and only this target shows it is none.

    A frozen encoding skips such a pair, so that sizes compare between batches.
    """

    def cell(self, row: int) -> float | str | None:
        """Return a row's value in a form that JSON can hold."""
        code = self.codes[row]
        if not code:
            return None
        value = self.levels[code - 1]
        if self.kind != "numeric":
            return str(value)
        if isinstance(value, np.integer):
            return int(value)
        # By way of its text, the float32 nearest to 0.1 becomes 0.1, and not 0.10000000149.
        return float(str(value)) if np.isfinite(value) else str(value)

    def gaps(self, counts: Indices) -> Indices:
        """Return the gap between the two samples' shares, for sets of rows with these counts.

        Each gap is multiplied by the sizes of both samples, which makes it exact.
        """
        m, n = self.counts.sum(axis=1)
        return abs(counts[0] * n - counts[1] * m)

    def ranked(self) -> Column:
        """Return the rows of both samples as one column, whose levels are the ranks of the codes.

        No row of it is missing: a missing cell has become a level of its own, below all others.
        """
        occurs = self.counts.any(axis=0)
        ranks = np.cumsum(occurs) - 1
        return Column(self.name, self.kind, ranks[self.codes], np.arange(occurs.sum()))


class Paired(NamedTuple):
    """Holds the columns of two tables that can be compared, and says what became of the rest."""

    pairs: list[Pair]
    """The pairs, in an order that does not depend on that of the tables' columns."""
    left_out: dict[Hashable, str]
    notes: list[str]
    remarks: list[Remark]
    """All that was merged, reinterpreted or left out unasked, and could hide a change."""
    source: Selection
    target: Selection


def pair_up(x: Selection, y: Selection, *, may_find_none: bool = False) -> Paired:
    """Return the pairs of two tables, under the options that the target was read with.

    To find none is an error, unless that is allowed.
    """
    others = counterparts(x, y)
    pairer = Pairer(x.label, y.label, y.options)
    for name in sorted(others, key=lambda name: (loosely(name), str(name))):
        pairer.add(x.columns[name], y.columns[others[name]])
    found = Paired(pairer.pairs, pairer.left_out, pairer.notes, pairer.remarks, x, y)
    for name in sorted(set(x.names) - set(others), key=str):
        found.left_out[name] = "only in the source"
        if x.columns[name].unfit not in (IGNORED, GROUPS):
            found.remarks.append(_of_lone(x.columns[name]))
    lists = {items.whole_name(name) for name in others.values()}.difference(y.names)
    for name in sorted(set(y.names) - set(others.values()), key=str):
        found.left_out[name] = "only in the target"
        if y.columns[name].unfit in (IGNORED, GROUPS):
            continue
        if (whole := items.whole_name(name)) in lists:
            text = f"{name} is only in the target, whose lists in {whole} are longer"
            found.remarks.append(Remark("type", name, text))
        else:
            found.remarks.append(Remark("added", name, f"{name} is only in the target"))
    if not found.pairs and not may_find_none:
        reasons = [f"{name!r:.40} ({reason})" for name, reason in found.left_out.items()]
        shown = reasons if len(reasons) <= 6 else [*reasons[:3], "...", *reasons[-3:]]
        raise ValueError(f"{x.label} and {y.label} have no column to compare: {', '.join(shown)}")
    return found


def _of_lone(column: Column) -> Remark:
    """Return the remark on a source's column that the target lacks."""
    name, reason = column.name, column.unfit
    if reason == NOT_READ or (not reason and column.present()):
        return Remark("absent", name, f"{name} is only in the source")
    why = _why_left_out(reason) if reason else "is empty"
    return Remark("unchecked", name, f"{name} is only in the source, where it {why}")


def _why_left_out(reason: str) -> str:
    """Return a reason to leave a column out as words that follow "it"."""
    return f"looks like {reason}" if reason in roles.GUESSES else reason


def alone(column: Column) -> Pair:
    """Return a column that holds values as a pair that has no target rows."""
    pairer = Pairer("the table", "", Options())
    pairer.add(column, column.take(np.arange(0)))
    return pairer.pairs[0]


def exactly(source: str, a: Column, target: str, b: Column) -> Pairer:
    """Return what becomes of one column, with no labels merged and no limit on their number."""
    pairer = Pairer(source, target, Options(exact_labels=True), most_categories=sys.maxsize)
    pairer.add(a, b)
    return pairer


class Pairer:
    """Pairs columns one by one, and records what it does to them, as `Paired` does."""

    def __init__(
        self, source: str, target: str, chosen: Options, most_categories: int = MOST_CATEGORIES
    ) -> None:
        self._source, self._target, self._chosen = source, target, chosen
        self._most_categories = most_categories
        self.pairs: list[Pair] = []
        self.left_out: dict[Hashable, str] = {}
        self.notes: list[str] = []
        self.remarks: list[Remark] = []

    def add(self, a: Column, b: Column) -> None:
        """Pair the source's column with the target's, or leave it out."""
        name, a, b = a.name, a.occurring(), b.occurring()
        if reason := roles.reason_to_leave_out(a, b):
            self.left_out[name] = reason
            if reason not in (IGNORED, GROUPS):
                text = f"{name} was not compared, since it {_why_left_out(reason)}"
                self.remarks.append(Remark("unchecked", name, text))
            return
        if a.concealment and len(b.codes):
            pair = self._of_labels(a, buckets.concealed(b, a.concealment))
            levels = buckets.shown(pair.levels, b, a.concealment.n_buckets)
            self.pairs.append(pair._replace(levels=levels, provisional=True))
            return
        if problem := self._mismatch(a, b):
            self.left_out[name] = problem
            self.remarks.append(Remark("type", name, f"{name} {problem}"))
            return
        if b.n_strays and not a.n_strays:
            cells = "it counts" if b.n_strays == 1 else f"{b.n_strays:,} such cells count"
            text = (
                f"{name} holds {_contents(b)}, but in {self._target} {b.oddity}; {cells} as missing"
            )
            self.remarks.append(Remark("type", name, text))
        if new := [marker for marker in b.markers if a.markers and marker not in a.markers]:
            old, now = (repr(text) if text else "an empty cell" for text in (a.markers[0], new[0]))
            text = f"{name} has {now} where the source has {old}, and both count as missing"
            self.remarks.append(Remark("respelled", name, text))
        if len(a.levels) or len(b.levels):
            self.pairs.append(self._pair(a, b)._replace(provisional=bool(a.unfit)))
        else:
            self.left_out[name] = "empty"

    def _mismatch(self, a: Column, b: Column) -> str | None:
        """Return how the columns' types differ, in words that follow the name, if they do."""
        if b.kind != "other" and not (len(a.levels) and len(b.levels)):
            return None
        ours, theirs = _contents(a), _contents(b)
        if ours == theirs == "numbers":
            if spellings.shared_unit([a.unit, b.unit]) is not None:
                return None
            ours, theirs = (repr(own.unit) if own.unit else "no unit" for own in (a, b))
            return f"has {ours} in {self._source} and {theirs} in {self._target}"
        if {ours, theirs} <= {"numbers", "text"}:
            if max(len(a.levels), len(b.levels)) <= 10 and labels.are_truths(
                a.labels() + b.labels()
            ):
                return None
            if len(a.levels) <= self._most_categories < len(b.levels) and ours == "text":
                return f"has more than {MOST_CATEGORIES:,} categories in {self._target}"
            if a.kind == b.kind == "text" and _are_numerals(b).all() and not _are_numerals(a).any():
                theirs = "numbers"
        if ours == theirs:
            return None
        problem = f"holds {ours} in {self._source} and {theirs} in {self._target}"
        return f"{problem}, where {b.oddity}" if b.oddity else problem

    def _pair(self, a: Column, b: Column) -> Pair:
        kinds = {column.kind for column in (a, b) if len(column.levels)}
        if kinds == {"embedding"}:
            return _of_embeddings(a, b)
        if kinds != {"numeric"}:
            return self._of_labels(a, b)
        respelling = labels.respelled_numeral(a, b)
        # Only a source that was read from text knows how its numerals were written.
        if a.written is not None and (
            labels.sets_numerals_apart(b) or (respelling and self._chosen.exact_labels)
        ):
            return self._of_labels(a.as_labels("text"), b.as_labels("text"))
        self._note(a.name, respelling)
        shared = numbers.shared(a, b)
        if shared.blurred_by:
            text = f"{a.name} was compared in {shared.blurred_by}, which one table has been through"
            self.remarks.append(Remark("respelled", a.name, text))
        return _on_levels(a, b, "numeric", shared.levels, [], shared.places)

    def _of_labels(self, a: Column, b: Column) -> Pair:
        if max(len(a.levels), len(b.levels)) > self._most_categories:
            raise TableError(
                f"column {a.name!r} has more than {MOST_CATEGORIES:,} categories, which is the "
                "limit; pass ",
                Option("ignore", a.name),
            )
        a, b = (own.as_labels("text") if own.kind == "numeric" else own for own in (a, b))
        shared = labels.shared(a, b, exact=self._chosen.exact_labels)
        self._note(a.name, shared.respelling)
        if shared.respelling:
            self.notes.append(
                f"In column {a.name!r}, labels that differ only in how they are written count as "
                f"one, such as {shared.respelling.source!r:.40} and "
                f"{shared.respelling.target!r:.40}."
            )
        return _on_levels(a, b, "categorical", shared.levels, shared.keys, shared.places)

    def _note(self, name: Hashable, found: Respelling | None) -> None:
        if found:
            text = f"{name} has {found.target!r:.40} for the source's {found.source!r:.40}"
            text += ", and they count as one"
            self.remarks.append(Remark("respelled", name, text))


def _contents(column: Column) -> str:
    """Return what a column holds, in words that are the same for columns that can be paired."""
    if column.kind == "other":
        return (column.unfit or "").removeprefix("holds ")
    if column.kind == "embedding":
        return f"lists of {column.levels.shape[1]} numbers"
    return "numbers" if column.kind == "numeric" else "text"


def _are_numerals(column: Column) -> Any:
    return spellings.are_numbers(spellings.tidied(pa.array(column.levels, pa.large_string())))


def _on_levels(
    a: Column, b: Column, kind: Kind, levels: Any, keys: list[str], places: Indices
) -> Pair:
    """Return two columns as a pair, given the place of each of their levels among `levels`."""
    codes = np.empty(len(a.codes) + len(b.codes), np.int32)
    counts = np.empty((2, len(levels) + 1), np.int64)
    sides = (a, b), np.split(places, [len(a.levels)]), np.split(codes, [len(a.codes)]), counts
    for column, own_places, own_codes, own_counts in zip(*sides, strict=True):
        # The missing code, -1, wraps around to the last entry.
        lookup = np.zeros(len(own_places) + 1, np.int32)
        np.add(own_places, 1, out=lookup[:-1])
        lookup.take(column.codes, out=own_codes, mode="wrap")
        own_counts[0] = len(column.codes) - column.present()
        own_counts[1:] = np.bincount(own_places, column.counts(), len(levels))
    return Pair(a.name, kind, levels, keys, codes, counts)


def _of_embeddings(a: Column, b: Column) -> Pair:
    width = max(column.levels.shape[1] for column in (a, b) if len(column.levels))
    places = np.zeros(len(a.levels) + len(b.levels), np.int64)
    pair = _on_levels(a, b, "embedding", np.array([f"[{width} numbers]"], object), [], places)
    vectors = np.zeros((len(pair.codes), width), np.float32)
    for column, own in zip((a, b), np.split(vectors, [len(a.codes)]), strict=True):
        if len(column.levels):
            present = column.codes != MISSING_CODE
            own[present] = column.levels[column.codes[present]]
    return pair._replace(vectors=vectors)


class Remark(NamedTuple):
    """Holds one thing that was merged, reinterpreted or left out. A report makes it a finding."""

    kind: Literal["type", "respelled", "unchecked", "absent", "added"]
    """What happened to the column.

    - "type": the target has cells that are not of the source's type. They count as missing, or the
      column is left out, and the rest is compared. This must fail a verdict.
    - "respelled": the tables spell some label or missing value differently, and it counts as one.
    - "unchecked": a guess left the column out, or would have if the target had it.
    - "absent": only the source has the column, which would have been compared. This must fail too.
    - "added": only the target has it.
    """
    column: Hashable
    text: str
    """A clause that begins with the column's name, and has no full stop."""
