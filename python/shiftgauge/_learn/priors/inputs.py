"""A classifier's probabilities and labels, read and checked."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import categories
from shiftgauge._base.types import Data, Doubles, Indices
from shiftgauge._engine import Sample
from shiftgauge._learn.divergence import domains

_ROUNDING = 1e-6  # A probability may pass 0 or 1 by this much.
_SUM_TOLERANCE = 0.05  # Probabilities that were logged with two decimals add up to 1 within this.
_FEWEST_OF_CLASS = 2
_ADVICE = "pass probabilities, as predict_proba gives them"


def probabilities_of(sample: Sample) -> Doubles:
    """Return a column for each class. A single column is the chance of the second class of two."""
    values = np.array(sample.on_host(), np.float64)
    is_outside = (values < -_ROUNDING) | (values > 1 + _ROUNDING)
    if is_outside.any():
        row, column = np.argwhere(is_outside)[0]
        raise ValueError(
            f"{sample.name} has {values[row, column]:.4g} at row {row}, outside [0, 1]; {_ADVICE}, "
            "and not logits, classes or percentages"
        )
    values = values.clip(0, 1)
    if sample.width == 1:
        return np.column_stack([1 - values, values])
    sums = values.sum(axis=1)
    row = int(abs(sums - 1).argmax())
    if abs(sums[row] - 1) > _SUM_TOLERANCE:
        raise ValueError(
            f"row {row} of {sample.name} adds up to {sums[row]:.4g}, not 1; {_ADVICE}, with a "
            "column for every class"
        )
    return values / sums[:, None]


def refuse_hard_classes(source: Doubles, target: Doubles) -> None:
    """Refuse a source of only 0 and 1, and such a target unless the source could have given it."""
    on_source, on_target = (np.mean(side.max(axis=1) == 1) for side in (source, target))
    if on_source == 1 or (on_target == 1 and on_source ** len(target) < _ROUNDING):
        name = "source_probabilities" if on_source == 1 else "target_probabilities"
        raise ValueError(f"{name} holds only 0 and 1, which are hard classes; {_ADVICE}")


class Labels(NamedTuple):
    """Holds the class of each column of probabilities, and the column of each row's label."""

    classes: tuple[Any, ...]
    codes: Indices


def labels_of(labels: Data, source: Sample, classes: Sequence[Hashable] | None) -> Labels:
    """Return the source's labels, matched with the columns of its probabilities."""
    levels: categories.Levels = {}
    values = domains.as_classes("source_labels", labels, source.name, source.size)
    codes = categories.encode("source_labels", values, levels)
    found, width = list(levels), max(source.width, 2)
    if len(found) == 1:
        raise ValueError(
            f"source_labels has only the class {found[0]!r}; pass source rows of every class"
        )
    named = (
        _classes(found, width, source.columns)
        if classes is None
        else np.asarray(classes, object).tolist()
    )
    if len(named) != width or len(set(named)) != width:
        raise ValueError(f"classes must name {width} different classes, not {named!r:.80}")
    if unknown := [label for label in found if label not in named]:
        raise ValueError(
            f"source_labels has the unknown class {unknown[0]!r}, and the probabilities are for "
            f"{named!r:.80}; pass a column for every class, and name the columns with classes="
        )
    codes = np.array([named.index(label) for label in found])[codes]
    counts = np.bincount(codes, minlength=width)
    if counts.min() < _FEWEST_OF_CLASS:
        raise ValueError(
            f"source_labels has {counts.min()} of class {named[counts.argmin()]!r}; pass at least "
            f"{_FEWEST_OF_CLASS} source rows of every class"
        )
    return Labels(tuple(named), codes)


def _classes(found: list[Any], width: int, columns: list[Hashable] | None) -> list[Any]:
    """Return the class of each column: its name, or else as scikit-learn orders the labels."""
    by_text = {str(label): label for label in found}
    is_numbered = columns == list(range(width))
    if columns and len(columns) == width and not is_numbered:
        if len(found) == width and set(by_text) == set(map(str, columns)):
            return [by_text[str(name)] for name in columns]
        if any(name in found for name in columns):
            return columns
    if len({isinstance(label, str) for label in found}) > 1:
        raise ValueError(f"source_labels mixes text and numbers, {found!r:.80}; pass one kind")
    if len(found) == width:
        return sorted(found)
    if not isinstance(found[0], str):
        return list(range(width))
    raise ValueError(
        f"source_labels has {len(found)} classes, {sorted(found)!r:.80}, and the probabilities "
        f"are for {width}; pass a column and some source rows for every class"
    )


def like(data: Data, width: int, columns: list[Hashable] | None) -> Sample:
    """Return further probabilities, with their columns in the order of the source's."""
    sample = _engine.as_sample("probabilities", data)
    if max(sample.width, 2) != width:
        raise ValueError(f"probabilities must be for {width} classes, not {max(sample.width, 2)}")
    if columns and sample.width == len(columns):
        return sample.aligned_with(Sample("the source", np.zeros((1, len(columns))), 0.0, columns))
    return sample
