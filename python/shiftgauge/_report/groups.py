"""The result of `group_tests`, as text, a table and a page."""

from __future__ import annotations

import os
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftgauge._base import checks, files
from shiftgauge._base.result import Result, printable, table
from shiftgauge._base.types import Doubles, Flags, Indices
from shiftgauge._engine.kernels.classes import Kernel

_PRINTED, _ON_PAGE = 10, 50  # groups
_ALPHA = 0.05


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class GroupTests(Result):
    """Holds the result of `group_tests`. Its arrays have an item for each of `names`."""

    names: tuple[Hashable, ...]
    """The groups' labels in the order of their first rows, without the control's."""
    sizes: Indices
    mmd2: Doubles
    """The unbiased MMD^2. With strata, that of the matched rows, less its mean under no shift."""
    pvalues: Doubles
    qvalues: Doubles
    """Benjamini and Hochberg's. Of the groups at or under a value, at most that share is false."""
    fitted: Flags
    """Whether the p-value lies beyond what draws can count, and comes from a cautious fit."""
    n_control: int | None
    """The control's rows, or None if each group stood against the rest."""
    kernel: Kernel
    left_out: dict[Hashable, str]
    """The reason for each column of a table that was left out."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fields for `json.dumps`. A group that was not tested has None for NaN."""
        fields = super().to_dict()
        for name in ("mmd2", "pvalues", "qvalues"):
            fields[name] = [None if np.isnan(value) else value for value in fields[name]]
        return fields

    def to_frame(self) -> Any:
        """Return an Arrow table with a row for each group, in the order of `names`."""
        import pyarrow as pa

        is_alike = len(set(map(type, self.names))) == 1 and isinstance(self.names[0], (int, float))
        columns = {"group": self.names if is_alike else list(map(str, self.names))}
        numbers = {"size": self.sizes, "mmd2": self.mmd2, "pvalue": self.pvalues}
        return pa.table(columns | numbers | {"qvalue": self.qvalues, "fitted": self.fitted})

    def save(self, path: files.Location) -> None:
        """Write `to_frame` as Parquet or TSV if the name says so, and otherwise as CSV."""
        from pyarrow import csv, parquet

        suffix = os.path.splitext(os.fsdecode(path))[1].lower()
        with files.replacing(path) as file:
            if suffix in (".parquet", ".pq"):
                parquet.write_table(self.to_frame(), file)
            else:
                options = csv.WriteOptions(delimiter="\t" if suffix == ".tsv" else ",")
                csv.write_csv(self.to_frame(), file, options)

    def to_html(self, path: files.Location | None = None, *, alpha: float = _ALPHA) -> str:
        """Return a page that plots effect against significance, and write it if given a path."""
        from shiftgauge._report import page

        alpha = checks.probability("alpha", alpha)
        ranked = self._ranked()
        heights = -np.log10(np.maximum(self.pvalues[ranked], 1e-300))
        effects = np.append(self.mmd2[ranked], 0)
        text = page.template("groups.html").render(
            tests=self,
            headline=self._headline(alpha),
            notes=self._notes(),
            alpha=alpha,
            top=ranked[:_ON_PAGE].tolist(),
            points=list(zip(ranked.tolist(), heights.tolist(), strict=True))[::-1],
            effects=(effects.min(), effects.max() if np.ptp(effects) else 1.0),
            highest=int(np.ceil(heights.max(initial=1))),
        )
        if path is not None:
            page.write(path, text)
        return text

    def _ranked(self) -> Indices:
        """Return the places of the tested groups, the surest first."""
        return np.lexsort((-self.mmd2, self.pvalues))[: np.count_nonzero(self.pvalues >= 0)]

    def _headline(self, alpha: float) -> str:
        against = f"a control of {self.n_control:,} rows" if self.n_control else "the rest"
        hits = np.count_nonzero(self.qvalues <= alpha)
        return (
            f"{hits:,} of {len(self._ranked()):,} groups differ from {against}, at q <= {alpha:g}"
        )

    def _notes(self) -> list[str]:
        notes = []
        if untested := [self.names[place] for place in np.flatnonzero(np.isnan(self.pvalues))]:
            listed = ", ".join(map(printable, untested[:5])) + ", ..." * (len(untested) > 5)
            notes.append(f"Not tested, for too few rows or controls: {len(untested):,} ({listed}).")
        if reasons := [f"{printable(name)} ({why})" for name, why in self.left_out.items()]:
            notes.append(f"Columns left out: {', '.join(reasons)}.")
        return notes

    def __str__(self) -> str:
        rows = (
            [
                self.names[i],
                f"{self.sizes[i]:,}",
                f"{self.mmd2[i]:.4g}",
                f"{self.pvalues[i]:.2g}" + " (fitted)" * bool(self.fitted[i]),
                f"{self.qvalues[i]:.2g}",
            ]
            for i in self._ranked()[:_PRINTED]
        )
        top = table(["group", "rows", "MMD^2", "p", "q"], rows)
        return "\n".join([f"{self._headline(_ALPHA)}.", top, *self._notes()])
