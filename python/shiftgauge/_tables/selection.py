"""The columns of one table that the user's options ask for, interpreted."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from shiftgauge._base import checks
from shiftgauge._base.types import Indices
from shiftgauge._tables import items, labels, stored
from shiftgauge._tables.column import MISSING_CODE, Column
from shiftgauge._tables.errors import TableError
from shiftgauge._tables.interpreter import Interpreter
from shiftgauge._tables.names import each_match, matches, unknown, with_parts
from shiftgauge._tables.roles import FREE_TEXT, TIMESTAMP, is_doubtful
from shiftgauge._tables.table import Table, is_declared_categorical

Names = Iterable[Hashable] | Hashable | None
"""No column, one column's name, or a list of names."""

IGNORED = "ignored, as asked"
GROUPS = "the groups"
NOT_READ = "not read"


class Options(NamedTuple):
    """Holds the user's choices of columns and rows. A saved reference stores these field names."""

    columns: tuple[Hashable, ...] | None = None
    ignore: tuple[Hashable, ...] = ()
    categorical: tuple[Hashable, ...] = ()
    group_by: Hashable | None = None
    run_length: int | Literal["auto"] = "auto"
    """The rows that are kept together. "auto" leaves that to the groups, or to their memory."""
    embeddings: tuple[Hashable, ...] = ()
    exact_labels: bool = False
    """Whether labels are the same only if they are written the same."""
    given: tuple[Hashable, ...] = ()
    """The columns within whose values the tables are compared."""
    by: tuple[Hashable, ...] = ()
    """The columns whose values make segments, each of which is judged too."""


def options(
    columns: Any = None,
    ignore: Any = None,
    categorical: Any = None,
    group_by: Any = None,
    run_length: Any = "auto",
    embeddings: Any = None,
    exact_labels: Any = False,
    given: Any = None,
    by: Any = None,
) -> Options:
    """Return the user's arguments, checked."""
    if not isinstance(group_by, Hashable):
        raise TypeError(f"group_by must be the name of one column, not {group_by!r:.60}")
    if isinstance(run_length, str):
        if run_length != "auto":
            raise ValueError(
                f'run_length must be "auto", None or a whole number, not {run_length!r:.60}'
            )
    else:
        run_length = 1 if run_length is None else checks.whole("run_length", run_length, 1)
        if run_length > 1 and group_by is not None:
            raise ValueError("rows are kept together by groups or by runs, not both")
    given, by = _listed(given), _listed(by)  # These are read, whatever `columns` and `ignore` say.
    chosen = None if columns is None else tuple(dict.fromkeys(_listed(columns) + given + by))
    return Options(
        columns=chosen,
        ignore=tuple(name for name in _listed(ignore) if name not in given + by),
        categorical=tuple(dict.fromkeys(_listed(categorical) + by)),
        group_by=group_by,
        run_length=run_length,
        embeddings=_listed(embeddings),
        exact_labels=bool(exact_labels),
        given=given,
        by=by,
    )


def _listed(names: Any) -> tuple[Hashable, ...]:
    """Return no name, one name or a list of names as a tuple."""
    if names is None:
        return ()
    if isinstance(names, str) or not isinstance(names, Iterable):
        return (names,)
    return tuple(names)


def require_known(chosen: Options, tables: Sequence[Table | Selection]) -> None:
    """Refuse an option that names a column which is in none of the tables."""
    named = _named_in(chosen)
    headers = [
        (items.split_like(own, named) if isinstance(own, Table) else own).names for own in tables
    ]
    for option in ("by", "ignore", "categorical", "embeddings", "given"):
        names = getattr(chosen, option)
        found = {name for header in headers for name in each_match(names, header)}
        for name in names:
            may_have_parts = option in ("ignore", "categorical")
            if name in found or (
                may_have_parts and any(with_parts([name], own) != (name,) for own in headers)
            ):
                continue
            owners = " or ".join(table.label for table in tables)
            raise unknown(option, name, owners, [own for header in headers for own in header])


def _named_in(chosen: Options) -> list[Hashable]:
    """Return the columns that the options name, but for embeddings."""
    listed = *(chosen.columns or ()), *chosen.ignore, *chosen.categorical, *chosen.given
    return [*listed, chosen.group_by]


def _for_table(chosen: Options, table: Table) -> Options:
    """Return the options with the name of a record or a list replaced by those of its parts."""
    return chosen._replace(
        columns=chosen.columns and with_parts(chosen.columns, table.names),
        ignore=with_parts(chosen.ignore, table.names),
        categorical=with_parts(chosen.categorical, table.names),
    )


@dataclass(frozen=True)
class Selection:
    """Holds some rows of a table, with the columns that were asked for."""

    label: str
    columns: dict[Hashable, Column]
    named: bool
    groups: Indices | None
    """Each row's group, if rows are grouped."""
    rows: Indices
    """The position of each row in the table that it came from."""
    numbered: bool = False
    """Whether the table's columns had the names 0, 1, 2 and so on."""
    options: Options = dataclasses.field(default_factory=Options)
    """The options that it was read with."""

    @property
    def names(self) -> list[Hashable]:
        return list(self.columns)

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return len(self.columns)

    def texts_beside(self, row: int) -> dict[Hashable, str | None]:
        """Return a row's free text, which is not compared but tells what its embedding means."""
        readable = (c for c in self.columns.values() if len(c.levels) and not c.concealment)
        texts = [c for c in readable if c.unfit == FREE_TEXT]
        return {
            c.name: None if c.codes[row] == MISSING_CODE else str(c.levels[c.codes[row]])
            for c in texts
        }

    def kept(self) -> Selection:
        """Return what a reference keeps of this source: no value of a column that is left out."""
        columns = {name: stored.kept(column) for name, column in self.columns.items()}
        return dataclasses.replace(self, columns=columns)

    def take(self, label: str, rows: Indices | slice) -> Selection:
        """Return some of the rows, without reading them again. A slice copies nothing."""
        return dataclasses.replace(
            self,
            label=label,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            groups=None if self.groups is None else self.groups[rows],
            rows=self.rows[rows],
        )


def position(option: str, name: Hashable, table: Table) -> int:
    """Return the position of the column that an option names."""
    return _positions(option, [name], table)[0]


def _positions(option: str, names: Sequence[Hashable], table: Table) -> list[int]:
    found = each_match(names, table.names)
    for name in names:
        if name not in found:
            raise unknown(option, name, table.label, table.names)
    wanted = set(found.values())
    return [place for place, name in enumerate(table.names) if name in wanted]


def counterparts(x: Table | Selection, y: Table | Selection) -> dict[Hashable, Hashable]:
    """Return the name in y of each of x's columns that y has."""
    if _go_by_name(x, y):
        return matches(x.names, y.names)
    if x.width != y.width:
        raise ValueError(
            f"{x.label} and {y.label} are matched by position, since one has no column names, but "
            f"they have {x.width} and {y.width} columns"
        )
    return dict(zip(x.names, y.names, strict=True))


def _go_by_name(x: Table | Selection, y: Table | Selection) -> bool:
    """Return whether both have names. A frame's 0, 1, 2 count if the other has some of them."""
    if x.named and y.named:
        return True
    both_have_names = all(own.named or own.numbered for own in (x, y))
    are_numbers = all(str(name).isdigit() for own in (x, y) for name in own.names)
    return both_have_names and are_numbers and bool(matches(x.names, y.names))


def named_like(table: Table, model: Table | Selection) -> Table:
    """Return the table with the model's names, if they are matched by position."""
    if _go_by_name(model, table):
        return table
    wholes = list(dict.fromkeys(map(items.whole_name, model.names)))
    has_whole_lists = table.width == len(wholes) != model.width
    names = wholes if has_whole_lists else list(counterparts(model, table))
    return dataclasses.replace(table, names=names)


def _without_index(table: Table, chosen: Options, features: Iterable[Hashable] = ()) -> Table:
    """Return the table without its index, but for what the options or these features name."""
    if not table.index:
        return table
    kept = each_match([*_named_in(chosen), *features], table.index).values()
    return dataclasses.replace(table.without(set(table.index).difference(kept)), index=())


def _with_items(source: Table, chosen: Options) -> Table:
    """Return a source with its lists as items, where those are unlike or an option names one."""
    whole = [*chosen.embeddings, *chosen.categorical, *chosen.ignore, *chosen.given]
    kept_whole = set(each_match([*whole, chosen.group_by], source.names).values())
    if chosen.columns is not None:
        wanted = each_match(with_parts(chosen.columns, source.names), source.names)
        kept_whole |= set(source.names).difference(wanted.values())
    return items.split(items.split_like(source, _named_in(chosen)), kept_whole)


def _with_rare_keys(source: Selection, table: Table) -> Table:
    """Return a target of records with an empty column for each rare key that none of them has."""
    if not table.from_records:
        return table
    shared = matches(source.names, table.names)
    rare = [
        name
        for name, column in source.columns.items()
        if name not in shared and not column.unfit and 0 < 2 * column.present() < source.size
    ]
    arrays = [*table.arrays, *[[None] * table.size for _ in rare]]
    return dataclasses.replace(table, names=[*table.names, *rare], arrays=arrays)


def select(table: Table, chosen: Options) -> Selection:
    """Return a source with the chosen columns interpreted."""
    return _selected(_with_items(_without_index(table, chosen), chosen), chosen, {}, {})


def select_both(x: Table, y: Table, chosen: Options) -> tuple[Selection, Selection]:
    """Return a source and a target with their columns interpreted.

    Nothing in a column of only one table is an error. The source's are read, to tell whether they
    would have been compared, and the target's are only named.
    """
    x_features, y_features = (set(own.names) - set(own.index) for own in (x, y))
    x, y = _without_index(x, chosen, y_features), _without_index(y, chosen, x_features)
    if x.named:
        y = named_like(y, x)
    elif y.named:
        x = named_like(x, y)
    x = items.split_like(_with_items(x, chosen), y.names)
    y = items.split_like(y, x.names)
    require_known(chosen, [x, y])
    shared = counterparts(x, y)
    # A type that either table declares holds for both.
    declared = {
        name for name, own in zip(y.names, y.arrays, strict=True) if is_declared_categorical(own)
    }
    categorical = (*chosen.categorical, *(name for name in shared if shared[name] in declared))
    lone = set(x.names) - set(shared)
    source = _selected(x, chosen._replace(categorical=categorical), {}, {}, lone)
    return source, _target(source, y, chosen, shared)


def select_like(source: Selection, table: Table, chosen: Options) -> Selection:
    """Return a target with the columns that the source compares, each read as the source's type."""
    table = _without_index(table, chosen, source.names)
    if chosen.columns is None:
        table = named_like(table, source)
    table = items.split_like(table, [*source.names, *_named_in(chosen)])
    # What no batch could be compared with is not read.
    columns = {
        name: column if is_doubtful(column) else stored.kept(column)
        for name, column in source.columns.items()
    }
    source = dataclasses.replace(source, columns=columns)
    return _target(source, table, chosen, matches(source.names, table.names))


def _target(
    source: Selection, table: Table, chosen: Options, shared: Mapping[Hashable, Hashable]
) -> Selection:
    """Return the target, given its name for each of the source's columns that it has."""
    width, table = table.width, _with_rare_keys(source, table)
    shared = {**shared, **{name: name for name in table.names[width:]}}
    chosen = _for_table(chosen, table)
    has_embedding = any(column.kind == "embedding" for column in source.columns.values())
    models = {}
    for name, column in source.columns.items():
        may_be_compared = column.kind != "other" and column.unfit != TIMESTAMP
        if name in shared and (may_be_compared or (has_embedding and column.unfit == FREE_TEXT)):
            models[shared[name]] = column
    skipped = dict.fromkeys(set(table.names) - set(models), NOT_READ)
    if chosen.columns is not None:  # One that the target lacks is a finding, and no bad option.
        present = each_match(chosen.columns, table.names)
        chosen = chosen._replace(columns=tuple(present) or chosen.columns)
    return _selected(table, chosen, skipped, models)


def _selected(
    table: Table,
    chosen: Options,
    skipped: dict[Hashable, str],
    models: Mapping[Hashable, Column],
    lone: Collection[Hashable] = (),
) -> Selection:
    """Return the chosen columns. `skipped` has the reason for each that is not to be read.

    For a target, `models` has the source's column under each of the target's names. For a source,
    `lone` names the columns that the target lacks, which are not read if they have a fault.
    """
    chosen = _for_table(chosen, table)
    interpreter = Interpreter(table, exact_labels=chosen.exact_labels)
    skipped = skipped | dict.fromkeys(each_match(chosen.ignore, table.names).values(), IGNORED)
    groups = None
    if chosen.group_by is not None:
        place = position("group_by", chosen.group_by, table)
        groups = _groups(interpreter.column(place, as_categories=True), table)
        skipped[table.names[place]] = GROUPS

    wanted: Sequence[int] = range(table.width)
    if chosen.columns is not None:
        wanted = _positions("columns", chosen.columns, table)
    categorical = set(each_match(chosen.categorical, table.names).values())
    embeddings = set(each_match(chosen.embeddings, table.names).values())
    given = set(each_match(chosen.given, table.names).values())
    columns = {}
    for place in wanted:
        name = table.names[place]
        if name in skipped:
            columns[name] = Column.unread(name, table.size, skipped[name])
            continue
        try:
            column = interpreter.column(
                place,
                as_categories=name in categorical,
                as_embedding=name in embeddings,
                insisted=chosen.columns is not None or name in given,
                like=models.get(name),
            )
        except TableError:
            if name not in lone:
                raise
            column = Column.unread(name, table.size, NOT_READ)
        if name not in models and (
            labels.pads_numerals(column) or labels.sets_numerals_apart(column)
        ):
            column = column.as_labels("text")
        columns[name] = column
    rows = np.arange(table.size)
    return Selection(table.label, columns, table.named, groups, rows, table.numbered, chosen)


def column_named(table: Table, option: str, name: Hashable, *, as_labels: bool = False) -> Column:
    """Return the one column that an option names, which no guess leaves out or splits."""
    own = table.names[position(option, name, table)]
    chosen = Options(columns=(own,), categorical=(own,) if as_labels else ())
    return _selected(table, chosen, {}, {}).columns[own]


def _groups(column: Column, table: Table) -> Indices:
    """Return each row's group, which must not be missing."""
    missing_rows = np.flatnonzero(column.codes == MISSING_CODE)
    if len(missing_rows):
        raise ValueError(
            f"{table.label}: the group in column {column.name!r} is missing at "
            f"{table.place(int(missing_rows[0]))}; every row needs one"
        )
    return column.codes
