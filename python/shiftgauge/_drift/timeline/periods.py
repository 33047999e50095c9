"""A log cut into periods: by the calendar, by a number of rows, or one for each table."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base import checks
from shiftgauge._base.types import Data, Indices
from shiftgauge._drift.timeline import dates, spans, strays, times, zones
from shiftgauge._drift.timeline.closing import Extent, Tally
from shiftgauge._drift.timeline.log import Log
from shiftgauge._drift.timeline.spans import Span
from shiftgauge._drift.timeline.strays import Strays
from shiftgauge._drift.timeline.times import Notation, Times
from shiftgauge._report.periods import Period, listed
from shiftgauge._report.records import Finding
from shiftgauge._tables.door import as_table, is_path
from shiftgauge._tables.errors import NoRowsError, Option, TableError
from shiftgauge._tables.table import Table

MOST_PERIODS = 50_000


class Cutting(NamedTuple):
    """Holds how to cut a log. Without `every`, each table is a period."""

    time: tuple[Hashable, ...] = ()
    """The columns that together hold the times."""
    every: Span | int | None = None
    notation: Notation = Notation()

    def __str__(self) -> str:
        if self.every is None:
            return "one for each file"
        if isinstance(self.every, int):
            return f"of {self.every} rows"
        zone = self.notation.zone
        return f"of {self.every} in {zone}" if zone else f"of {self.every}"

    @property
    def time_words(self) -> str:
        return " and ".join(map(repr, self.time))


def cutting(
    time: Any, every: Any, time_zone: Any, date_order: Any, time_format: Any = None
) -> Cutting:
    """Return the user's arguments, checked."""
    names = column_names("time", time)
    every = None if every is None else spans.checked(every)
    if not names:
        if isinstance(every, Span):
            raise TableError(
                "a span of the calendar needs a column of times: give ", Option("time")
            )
        given = {"time_zone": time_zone, "date_order": date_order, "time_format": time_format}
        for name, value in given.items():
            if value is not None:
                raise TableError(Option(name), " needs ", Option("time"))
    elif every is None:
        raise TableError(Option("time"), " needs ", Option("every"), ", such as 1d, 1w or 5000")
    if date_order is not None:
        checks.choice("date_order", date_order, dates.ORDERS)
    notation = Notation(
        zone=None if time_zone is None else zones.checked(time_zone),
        date_order=date_order,
        format=None if time_format is None else times.checked_format(time_format),
    )
    return Cutting(names, every, notation)


def column_names(option: str, given: Any) -> tuple[Hashable, ...]:
    """Return one name or a list of names as a tuple. A tuple is one name, as pandas has them."""
    names = () if given is None else tuple(given) if isinstance(given, list) else (given,)
    if not all(isinstance(name, Hashable) for name in names):
        raise TypeError(
            f"{option} must be the name of a column, or a list of them, not {given!r:.60}"
        )
    return names


class Source(NamedTuple):
    """Holds a table that is not yet read, so that many files need not be in memory at once."""

    label: str
    read: Callable[[], Table]
    is_file: bool

    def table(self) -> Table | None:
        """Return the table, or None if it has no rows."""
        try:
            return self.read()
        except NoRowsError:
            return None


def sources(name: str, data: Data, time: Any) -> Iterator[Source]:
    """Yield the tables of an argument, which is one table, or a list or dict of them."""
    if isinstance(data, Mapping) and any(map(_is_table, data.values())):
        named: Iterable[tuple[Any, Data]] = data.items()
    elif isinstance(data, Iterator) or getattr(data, "ndim", 0) == 3:
        named = enumerate(data)
    elif isinstance(data, (list, tuple)) and (not data or _is_table(data[0])):
        named = ((batch if is_path(batch) else key, batch) for key, batch in enumerate(data))
    else:
        label = str(data) if is_path(data) else name
        yield Source(label, partial(_table, name, data, time), is_path(data))
        return
    for key, batch in named:
        yield Source(
            str(key),
            partial(_table, f"{name}[{key!r}]", batch, time),
            is_path(key) and key is batch,
        )


def _table(label: str, data: Data, time: Any) -> Table:
    """Return the data as a table. The index of a pandas frame may hold the times or keys."""
    for name in column_names("time", time):
        if hasattr(data, "reset_index") and name in data.index.names:
            data = data.reset_index([name], drop=name in getattr(data, "columns", ()))
    return as_table(label, data)


def _is_table(data: Data) -> bool:
    """Return whether an item of a list or dict is a whole table, and no row or column of one."""
    if isinstance(data, Mapping):
        return all(np.iterable(own) and not isinstance(own, str) for own in data.values())
    if isinstance(data, (list, tuple)):
        return bool(data) and isinstance(data[0], Mapping)
    return hasattr(type(data), "columns") or is_path(data) or getattr(data, "ndim", 0) == 2


class Batch(NamedTuple):
    """Holds one period and its rows, which are None if it is empty."""

    period: Period
    table: Table | None
    instants: Indices | None = None
    """The time of each row, if the log has times."""
    findings: tuple[Finding, ...] = ()
    """What is wrong with the times of rows that stand among its own in the log."""
    with_unplaced: Table | None = None
    """Its rows and any among them that no period holds, since a rule holds for those too."""


class Cut(NamedTuple):
    """Holds the periods of a log in order. Each one's rows are taken as it is reached."""

    batches: Iterable[Batch]
    notes: list[str]
    untimed_share: float = 0.0
    """The share of the rows that have no time, and so are in no period."""
    tallies: Sequence[Tally] = ()
    """The periods' counts of rows, if they are periods of the calendar."""
    zone: tzinfo | None = None


def cut(given: Iterable[Source], how: Cutting, known: Extent | None = None) -> Cut:
    """Return the periods of these tables. Rows that are cut by time are put in its order.

    `known` is the extent of a history that they will join, within which no time is a stray.
    """
    if how.every is None:
        return Cut(map(_whole, given), [])
    tables = [(source.label, source.table()) for source in given]
    log = Log([table for _, table in tables if table])
    if not log.size:
        raise ValueError("the log has no rows")
    notes = []
    if empty := [label for label, table in tables if not table]:
        notes.append(f"These parts of the log have no rows: {listed(empty)}.")
    if isinstance(how.every, int):
        _require_few_periods(log.size, how.every)
        if not how.time:
            rows = np.arange(log.size)
            in_order = Times(rows, rows, None, are_ranks=True)
            return Cut(_by_rows(log, in_order, how.every, []), notes)

    found = _times(log, how)
    if n_without := log.size - len(found.rows) - len(found.unread):
        notes.append(
            f"Rows with no {how.time_words} are not judged: {n_without:,} of {log.size:,}."
        )
    if isinstance(how.every, int):
        batches = _by_rows(log, found, how.every, strays.of(log, how.time[0], found))
        return Cut(batches, notes, n_without / log.size)
    if found.note:
        notes.append(found.note)
    near = strays.near(log, found, how.every, known)
    far = strays.of(log, how.time[0], found, near)
    found = found.take(near)
    _require_clock(found, how, how.every)
    tallies = _tallies(log, found, how.every)
    batches = _by_calendar(log, found, tallies, far)
    return Cut(batches, notes, n_without / log.size, tallies, found.zone)


def _require_few_periods(n_rows: int, size: int) -> None:
    if n_rows > size * MOST_PERIODS:
        raise TableError(
            f"{n_rows:,} rows make {-(-n_rows // size):,} periods of {size} rows, and the limit is "
            f"{MOST_PERIODS:,}; give ",
            Option("every"),
            " more rows, or a span such as 1d",
        )


def _times(log: Log, how: Cutting) -> Times:
    """Return the log's times, in rising order."""
    columns, missing = [log.time_column(name) for name in how.time], log.tables[0].missing
    found = times.read(
        columns[0] if len(columns) == 1 else times.joined(columns, how.notation, missing),
        lambda row: f"column {how.time_words} at {log.place(row)}",
        how.notation,
        missing=missing,
        may_be_ranks=isinstance(how.every, int),
    )
    return found.take(np.argsort(found.instants, kind="stable"))


def _require_clock(found: Times, how: Cutting, span: Span) -> None:
    """Refuse to cut days into shorter periods if the rows do not say when in the day they are."""
    if span.duration >= zones.DAY:
        return
    # A spreadsheet keeps a date as its midnight. One midnight alone may be a whole hour's stamp.
    has_days = found.instants[0] < found.instants[-1]
    if found.are_dates or (has_days and not (found.instants % zones.DAY).any()):
        raise TableError(
            f"{how.time_words} holds dates with no time of day, so it cannot be cut into periods "
            f"of {span}; take periods of a day or more, or name the column of times too, in ",
            Option("time"),
        )


def _whole(source: Source) -> Batch:
    table = source.table()
    return Batch(Period(label=source.label, n_rows=table.size if table else 0), table)


def _by_rows(log: Log, found: Times, size: int, bad: Sequence[Strays]) -> Iterator[Batch]:
    batch = partial(_batch, log, found, bad, strays.unplaced(log, found))
    for start in range(0, len(found.rows), size):
        end = min(start + size, len(found.rows))
        label = f"rows {start:,}-{end - 1:,}"
        if not found.are_ranks:
            first, last = (times.text_of(found.instants[at], found) for at in (start, end - 1))
            label += f" ({first} to {last})"
        yield batch(Period(label=label, n_rows=end - start, start=start, end=end), start)


def _batch(
    log: Log,
    found: Times,
    bad: Sequence[Strays],
    unplaced: tuple[Indices, Indices],
    period: Period,
    start: int,
) -> Batch:
    """Return a period whose rows begin at this place among the log's good times."""
    end, (others, neighbours) = start + period.n_rows, unplaced
    rows, others = found.rows[start:end], others[(start <= neighbours) & (neighbours < end)]
    return Batch(
        period,
        log.take(period.label, rows),
        None if found.are_ranks else found.instants[start:end],
        strays.findings(bad, start, end),
        log.take(period.label, np.append(rows, others)) if len(others) else None,
    )


def _by_calendar(
    log: Log, found: Times, tallies: Sequence[Tally], bad: Sequence[Strays]
) -> Iterator[Batch]:
    batch, start = partial(_batch, log, found, bad, strays.unplaced(log, found)), 0
    for period, _ in tallies:
        yield batch(period, start) if period.n_rows else Batch(period, None)
        start += period.n_rows


def _tallies(log: Log, found: Times, span: Span) -> list[Tally]:
    edges = _edges(log, found, span)
    places = np.searchsorted(found.instants, list(map(zones.instant_of, edges))).tolist()
    tallies = []
    for (start, first), (end, stop) in itertools.pairwise(zip(edges, places, strict=True)):
        period = Period(label=span.label(start), n_rows=stop - first, start=start, end=end)
        extent = int(found.instants[first]), int(found.instants[stop - 1])
        tallies.append(Tally(period, extent if period.n_rows else None))
    return tallies


def _edges(log: Log, found: Times, span: Span) -> Sequence[datetime]:
    """Return the start of each period from the first time to the last, and the end of the last."""
    first, last = int(found.instants[0]), int(found.instants[-1])
    try:
        if last - first < MOST_PERIODS * span.duration:
            return span.edges(first, last, found.zone)
    except (OverflowError, ValueError):
        pass  # Python's calendar has only the years 1 to 9999.
    earliest, latest = (
        f"{times.text_of(found.instants[end], found)} at {log.place(int(found.rows[end]))}"
        for end in (0, -1)
    )
    raise ValueError(
        f"the times run from {earliest} to {latest}, which is too far for periods of {span}; "
        "mend a stray time, or take longer periods"
    )
