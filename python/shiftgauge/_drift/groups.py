"""Many groups against one control: from what the user gives to the result."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import categories, checks
from shiftgauge._base.types import Data, Doubles, Indices, Seed
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._report.groups import GroupTests
from shiftgauge._stats.groups.screen import Screen
from shiftgauge._stats.inference.strata import named
from shiftgauge._tables import door
from shiftgauge._tables.table import Table, is_cell


def group_tests(
    x: Data,
    groups: Data,
    *,
    control: Any = None,
    kernel: Kernel | None = None,
    strata: Data | None = None,
    columns: Iterable[Hashable] | None = None,
    ignore: Iterable[Hashable] | None = None,
    rng: Seed = None,
) -> GroupTests:
    """Test each of many groups of rows against one control, with p-values that reach 1e-8.

    The groups share the control's sums and one null distribution, so thousands take about as long
    as one pass of all the rows against the control. Rows count as independent.

    Parameters
    ----------
    x : array_like, sparse matrix or table
        Numbers are taken as they are. A table with other cells is encoded as by `compare`, and so
        is one whose columns have unlike scales, unless you give a `kernel`.
    groups : array_like or column name
        A label for each row. A group of one row gets NaN.
    control : label or list of labels, optional
        By default each group stands against all the other rows, which takes all their pairs.
    kernel : Kernel, optional
        By default `Gaussian` at the control's median distance. Under `Energy`, the MMD^2 is the
        E-distance of single-cell work.
    strata : array_like or column name, optional
        Each row's batch or donor. A group is then matched with controls of its own strata, and
        permuted within those, which takes some milliseconds for each group.
    columns, ignore : list, optional
        For a table, as in `compare`.
    rng : optional
        Whatever `numpy.random.default_rng` takes.

    Examples
    --------
    >>> values = [*range(60), *range(0, 60, 3), *range(50, 70)]
    >>> labels = ["control"] * 60 + ["same"] * 20 + ["higher"] * 20
    >>> tests = sg.group_tests(values, labels, control="control", rng=0)
    >>> [name for name, q in zip(tests.names, tests.qvalues) if q < 0.05]
    ['higher']
    """
    fitting.checked(kernel)
    given = {"groups": groups} | ({} if strata is None else {"strata": strata})
    left_out: dict[Hashable, str] = {}
    if door.is_table(x) or any(map(is_cell, given.values())) or columns or ignore:
        from shiftgauge._tables import selection  # These import Arrow, which arrays do not need.
        from shiftgauge._tables.read import matrices

        table, given = _with_labels_apart(door.as_table("x", x), given)
        x, left_out = matrices.for_kernel(table, selection.options(columns, ignore), kernel is None)
    sample = _engine.as_sample("x", x)
    levels: dict[str, categories.Levels] = {name: {} for name in given}
    codes = {
        name: categories.encode(
            name, categories.one_per_row(name, labels, "x", sample.size), levels[name]
        )
        for name, labels in given.items()
    }
    names, of_row = _without_control(list(levels["groups"]), codes["groups"], control)
    controls = np.flatnonzero(of_row < 0)
    fitted = fitting.checked(kernel)._fitted([sample], controls if len(controls) else None)
    screen = Screen(fitting.without_origin(fitted._formula()), sample, of_row)
    if strata is None:
        found = screen.whole(_engine.generator(rng))
    else:
        _warn_of_lone_strata(list(levels["strata"]), codes["strata"], controls)
        found = screen.in_strata(codes["strata"], _engine.generator(rng))
    return GroupTests(
        names=tuple(names),
        sizes=np.bincount(of_row + 1)[1:],
        mmd2=found.mmd2,
        pvalues=found.pvalues,
        qvalues=_false_discovery_rates(found.pvalues),
        fitted=found.fitted,
        n_control=len(controls) or None,
        kernel=fitted,
        left_out=left_out,
    )


def _with_labels_apart(table: Table, given: dict[str, Any]) -> tuple[Table, dict[str, Any]]:
    """Return the table without the columns that these arguments name, and each one's labels."""
    from shiftgauge._tables import selection
    from shiftgauge._tables.interpreter import Interpreter

    labels, taken = dict(given), []
    for option, name in given.items():
        if not is_cell(name):
            continue
        place = selection.position(option, name, table)
        taken.append(table.names[place])
        labels[option] = table.arrays[place]
        if table.from_file:
            column = Interpreter(table, exact_labels=True).column(place, as_categories=True)
            if column.present() < table.size:
                where = table.place(int(column.codes.argmin()))
                raise ValueError(
                    f"{table.label}: {name!r} has no label at {where}; drop or fill it"
                )
            labels[option] = column.values()
    return table.without(taken), labels


def _without_control(labels: list[Any], codes: Indices, control: Any) -> tuple[list[Any], Indices]:
    """Return the groups' labels, and each row's place among them, which is -1 for the control."""
    is_control = np.zeros(len(labels), bool)
    if control is not None:
        # A command line can give a label only as text.
        places: dict[Any, int] = {str(label): place for place, label in enumerate(labels)}
        places |= {label: place for place, label in enumerate(labels)}
        is_one = is_cell(control) or (isinstance(control, tuple) and control in places)
        for label in [control] if is_one else control:
            if (place := places.get(label, places.get(str(label)))) is None:
                raise ValueError(
                    f"no row has the control's label {label!r}; there are {named(labels)}"
                )
            is_control[place] = True
        if (size := np.count_nonzero(is_control[codes])) < 2:
            raise ValueError(f"the control needs at least 2 rows, and has {size}")
    if np.count_nonzero(~is_control) < 1 + (control is None):
        raise ValueError(f"there is no group to compare: the labels are {named(labels)}")
    numbers = np.where(is_control, -1, np.cumsum(~is_control) - 1)
    return [label for label, n in zip(labels, numbers, strict=True) if n >= 0], numbers[codes]


def _warn_of_lone_strata(labels: list[Any], of_row: Indices, controls: Indices) -> None:
    counts = np.bincount(of_row[controls], minlength=len(labels))
    if len(controls) and (lone := [labels[place] for place in np.flatnonzero(counts == 0)]):
        checks.warn(f"the rows of strata that have no control are left out: {named(lone)}")


def _false_discovery_rates(pvalues: Doubles) -> Doubles:
    """Return Benjamini and Hochberg's q-values. A group without a p-value does not count."""
    rising = np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]
    rates = pvalues[rising] * len(rising) / np.arange(1, len(rising) + 1)
    qvalues = np.full(len(pvalues), np.nan)
    qvalues[rising] = np.minimum.accumulate(rates[::-1])[::-1]
    return qvalues
