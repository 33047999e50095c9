"""The members of a hypothesis class, as users get them back."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base.result import Exported, printable
from shiftgauge._base.types import Data
from shiftgauge._learn.divergence import domains, mixed, pooling


@dataclass(frozen=True, repr=False, kw_only=True)
class Stump(Exported):
    """A threshold on one column. It prints as a rule, and is called on rows like a classifier.

    It applies the representation that it was found under, so it takes the original rows.
    """

    column: int
    name: Hashable | None
    threshold: float
    """A value that occurs in the data, or infinity for the rule that always holds.

    It is minus infinity for the rule that holds for missing cells alone.
    """
    classes: tuple[Any, Any] = (True, False)
    """The classes that it predicts at or below the threshold, and above it."""
    representation: Any = None
    float32: bool = field(default=False, compare=False)
    """Whether the data were float32, so that the threshold prints and compares as they do."""
    category: str | None = None
    """If it is set, the rows with this label count as below the threshold, and no others do."""
    missing_below: bool = False
    """Whether a missing cell counts as below the threshold. Otherwise it is refused."""

    def __call__(self, rows: Data) -> Any:
        if self.category is not None:
            return np.where(mixed.have_label(rows, self.name, self.category), *self.classes)
        if self.missing_below and math.isinf(self.threshold):
            is_below = mixed.are_missing(rows, self.name) | (self.threshold > 0)
            return np.where(is_below, *self.classes)
        column = self._column_of(rows)
        values = _engine.as_sample("rows", column, [self.name or self.column]).on_host()[:, 0]
        # The comparison is in the narrower float type of the threshold and the rows, so that a
        # value which equals the threshold in one type is not put above it by another.
        dtype = np.dtype(np.float32 if self.float32 else values.dtype)
        if getattr(column, "dtype", None) == np.float16:
            dtype = np.dtype(np.float16)
        with np.errstate(over="ignore"):
            return np.where(values.astype(dtype) <= dtype.type(self.threshold), *self.classes)

    def _column_of(self, rows: Data) -> Any:
        """Return the numbers that the rule reads."""
        reads_table = self.representation is None and self.name is not None
        if reads_table and mixed.is_mixed(rows):
            values = mixed.numbers_in(rows, self.name)
            return np.nan_to_num(values, nan=self.threshold if self.missing_below else np.nan)
        seen = domains.represented("rows", domains.as_rows("rows", rows), self.representation)
        names = _engine.column_names(seen)
        if names and self.name is not None and names.count(self.name) < 2:
            if self.name not in names:
                raise ValueError(f"the rows have no column {self.name!r}")
            return seen[self.name]
        if self.column >= seen.shape[1]:
            raise ValueError(f"the rule reads column {self.column}, which the rows do not have")
        if pooling.is_sparse(seen):
            return seen.tocsc()[:, [self.column]].toarray()
        return _engine.as_grid("rows", seen)[:, self.column]

    def predict(self, rows: Data) -> Any:
        """Return the class of each row."""
        return self(rows)

    def __repr__(self) -> str:
        below, above = self.classes
        plain = below is True and above is False
        if self.threshold == math.inf:
            return "always" if plain else f"always {below!r}"
        name = f"x[{self.column}]" if self.name is None else printable(self.name)
        threshold = str(np.float32(self.threshold) if self.float32 else self.threshold)
        rule = f"{name} <= {threshold.removesuffix('.0')}"
        if self.category is not None:
            rule = f"{name} == {self.category!r}"
        elif self.missing_below:
            rule = f"{name} is missing" if self.threshold == -math.inf else f"{rule} or missing"
        return rule if plain else f"{below!r} if {rule} else {above!r}"


@dataclass(frozen=True, repr=False, kw_only=True)
class Member(Exported):
    """One model of a finite class, called on the original rows as a `Stump` is."""

    index: int
    model: Any
    representation: Any = None

    def __call__(self, rows: Data) -> Any:
        seen = domains.represented("rows", domains.as_rows("rows", rows), self.representation)
        predicted = domains.method_of("model", self.model, "predict")(seen)
        return domains.as_classes("the model's output", predicted, "rows", domains.count_rows(seen))

    def predict(self, rows: Data) -> Any:
        """Return the class of each row."""
        return self(rows)

    def __repr__(self) -> str:
        name = getattr(self.model, "__name__", None) or " ".join(repr(self.model).split())
        return f"hypotheses[{self.index}] ({printable(name):.80})"


Hypothesis = Stump | Member
