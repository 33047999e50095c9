"""The periods of a new run, merged with those of earlier runs. Nothing is ever deleted.

A run may hold only a few late rows of a period, another server's, or the next day of its week. So
it is a further *part* of that period, unless it has the rows of an earlier part, and so
*supersedes* that one.
"""

from __future__ import annotations

import dataclasses
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from shiftgauge._drift.timeline import fingerprints, labels
from shiftgauge._drift.timeline.closing import Extent
from shiftgauge._drift.timeline.fingerprints import Fingerprint, Hashes
from shiftgauge._drift.timeline.periods import Cutting
from shiftgauge._drift.timeline.spans import Span
from shiftgauge._report.periods import Entry, listed


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    """Holds what one run had of one period, or of one file that it cut by rows."""

    key: str
    """What the parts of a period have in common: its date, or else its file."""
    entries: tuple[Entry, ...]
    """The period's result, or that of each period of a file that is cut by rows."""
    files: tuple[str, ...] = ()
    extent: Extent | None = None
    fingerprint: Fingerprint | None = None
    number: int = 1
    n_repeated: int = 0
    """About how many of its rows are in an earlier part too."""
    status: Literal["current", "superseded", "forgotten"] = "current"

    @property
    def n_rows(self) -> int:
        return sum(entry.period.n_rows for entry in self.entries)

    @property
    def is_judged(self) -> bool:
        return any(entry.mmd2 is not None for entry in self.entries)

    @property
    def alarm(self) -> bool:
        return any(entry.alarm for entry in self.entries)

    def absent(self) -> set[str]:
        """Return the reference's columns that it lacks."""
        findings = (each for entry in self.entries for each in entry.findings)
        return {str(each.column) for each in findings if each.kind == "absent"}

    def shown(self) -> list[Entry]:
        """Return the entries, with the part's number in their labels if it is a further one."""
        if self.number == 1:
            return list(self.entries)
        entries = [own.labelled(f"{own.period.label}, part {self.number}") for own in self.entries]
        if 2 * self.n_repeated > self.n_rows:  # Its labels would count twice.
            return [dataclasses.replace(entry, watch=None) for entry in entries]
        return entries


class New(NamedTuple):
    """Holds a part of this run, and the hashes of its rows if it has any."""

    part: Part
    hashes: Hashes | None


class Merged(NamedTuple):
    """Holds all the parts, and what their user should know of how the new ones were added."""

    parts: tuple[Part, ...]
    added: list[Part]
    notes: list[str]


def merged(earlier: Sequence[Part], run: Sequence[New], how: Cutting) -> Merged:
    """Return the earlier parts with those of this run, each in the place of any it supersedes."""
    parts = list(earlier)
    current: dict[str, list[Part]] = defaultdict(list)
    for old in parts:
        if old.status == "current":
            current[old.key].append(old)
    opening = min((new.part.extent[0] for new in run if new.part.extent), default=None)
    added, again, further = [], [], []
    for new in run:
        others = current[new.part.key]
        shares = [_shares(new, old) for old in others]
        n_earlier = min(1.0, sum(of_new for of_new, _ in shares)) * new.part.n_rows
        gone, n_repeated = [], 0.0
        for old, (of_new, of_old) in zip(others, shares, strict=True):
            has_its_rows = _has_rows_of(old, of_old, 2 * n_earlier >= new.part.n_rows, how)
            if has_its_rows and _may_supersede(new.part, old, opening):
                gone.append(old)
            else:
                n_repeated += of_new * new.part.n_rows
        next_number = max((old.number for old in others), default=0) + 1
        replaced = [entry for old in gone for entry in old.entries]
        part = dataclasses.replace(
            new.part,
            entries=tuple(labels.inheriting(entry, replaced) for entry in new.part.entries),
            number=min((old.number for old in gone), default=next_number),
            n_repeated=min(round(n_repeated), new.part.n_rows),
        )
        places = [parts.index(old) for old in gone]
        for place in places:
            entries = tuple(entry.bare() for entry in parts[place].entries)
            parts[place] = dataclasses.replace(parts[place], entries=entries, status="superseded")
        parts.insert(places[0] + 1 if places else len(parts), part)
        current[part.key] = [*(old for old in others if old not in gone), part]
        added.append(part)
        name = part.key if isinstance(how.every, int) else str(part.entries[0].period)
        if gone:
            again.append(name)
        elif others:
            further.append(f"{name} (part {part.number})")
    told = {
        "Run again, so that an earlier result is superseded": again,
        "Kept as a further part, beside the earlier results": further,
    }
    notes = [f"{words}: {listed(names)}." for words, names in told.items() if names]
    return Merged(tuple(parts), added, notes)


def _shares(new: New, old: Part) -> tuple[float, float]:
    """Return the share of the new rows that are the old part's, and the other way round."""
    if new.hashes is None or not old.n_rows:
        return (1.0, 1.0) if new.part.n_rows == old.n_rows else (0.0, 0.0)
    if old.fingerprint:
        same_file = not set(new.part.files).isdisjoint(old.files)
        return fingerprints.shares(new.hashes, old.fingerprint, same_file=same_file)
    # Format 1 has no fingerprints. The same rows give the same size, and have the same extent.
    (was,) = old.entries
    same_times = old.extent and old.extent == new.part.extent and old.extent[0] < old.extent[1]
    for now in new.part.entries:
        same_size = was.mmd2 and now.mmd2 and math.isclose(was.mmd2, now.mmd2, rel_tol=1e-4)
        if now.period.n_rows == old.n_rows and (same_size or same_times):
            return old.n_rows / new.part.n_rows, 1.0
    return 0.0, 0.0


def _has_rows_of(old: Part, of_old: float, is_mostly_earlier: bool, how: Cutting) -> bool:
    """Return whether a new part, which has this share of an old one's rows, stands for them all."""
    if is_mostly_earlier:  # It may have been cleaned of faulty rows, but is no mere handful.
        return of_old >= (0.4 if isinstance(how.every, Span) else 0.2)
    # A file has grown. Among its many new rows, those that raised an alarm could hide.
    return of_old >= 0.75 and (not old.alarm or isinstance(how.every, int))


def _may_supersede(new: Part, old: Part, opening: int | None) -> bool:
    """Return whether the new part could have shown what the old one did.

    `opening` is the run's first time. An export of the last seven days cuts its first day short.
    """
    if old.extent and opening is not None:
        first, last = old.extent
        if opening > first + (last - first) / 10:
            return False
    is_weaker = old.is_judged and not new.is_judged
    return not is_weaker and (new.absent() <= old.absent() or not old.is_judged)
