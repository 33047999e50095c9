"""The logged predictions and labels of a table, read and checked."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shiftgauge._base import checks
from shiftgauge._base.types import Doubles, Indices
from shiftgauge._learn.performance import metrics
from shiftgauge._learn.performance.metrics import METRICS, OF_REGRESSORS, Metric, Predictions
from shiftgauge._tables import labels as spelled_labels, selection, spellings
from shiftgauge._tables.column import MISSING_CODE, Column
from shiftgauge._tables.errors import Option, TableError
from shiftgauge._tables.selection import Selection
from shiftgauge._tables.table import Table

FEWEST_ROWS = 20
_ROUNDING = 1e-6  # A probability may pass 0 or 1 by this much.
_SUM_TOLERANCE = 0.05  # Probabilities that were logged with two decimals add up to 1 within this.
_OF_POSITIVE_CLASS = ("f1", "precision", "recall")
_CLEAR_GAP = 3  # The positive class has higher scores by this many standard errors.


@dataclass(frozen=True)
class Task:
    """Holds where a model's predictions and labels are logged, and how it is judged."""

    predictions: tuple[Hashable, ...]
    """The columns of the scores: one for each class, or one for the last class or a regressor."""
    label: Hashable
    metric: Metric
    threshold: float
    classes: tuple[str, ...]
    """The classes' labels. Until the reference is read, they are those that the user named."""

    @property
    def is_regression(self) -> bool:
        return self.metric in OF_REGRESSORS


class Log(NamedTuple):
    """Holds a table's predictions, and the labels that it has."""

    predictions: Predictions
    labels: Doubles
    """Each row's place among the classes, or its true number. NaN stands for no label."""

    @property
    def size(self) -> int:
        return len(self.labels)

    def labeled_rows(self) -> Indices:
        return np.flatnonzero(~np.isnan(self.labels))

    def take(self, rows: Indices) -> Log:
        return Log(self.predictions.take(rows), self.labels[rows])

    def masses(self, metric: Metric) -> Doubles:
        """Return the masses of the labels. Every row must have one."""
        scores = self.predictions.scores
        if metric not in OF_REGRESSORS:
            return (self.labels[:, None] == np.arange(scores.shape[1])).astype(np.float64)
        errors = abs(self.labels - scores[:, 0])
        return np.column_stack([errors if metric == "mae" else errors**2, np.ones(self.size)])

    def realised(self, metric: Metric) -> float:
        """Return the metric of the rows that have a label."""
        known = self.take(self.labeled_rows())
        return metrics.evaluate(metric, known.predictions, known.masses(metric)).value


def task(prediction: Any, label: Any, metric: Any, threshold: Any) -> Task:
    """Return the user's arguments, checked."""
    metric = checks.choice("metric", metric, METRICS)
    threshold = checks.probability("threshold", threshold)
    by_class = prediction if isinstance(prediction, Mapping) else {}
    columns = tuple(by_class.values()) or (prediction,)
    if not all(name is not None and isinstance(name, Hashable) for name in columns):
        raise TypeError(
            "prediction must be the name of a column, or map each class to the name of its column, "
            f"not {prediction!r:.60}"
        )
    if label is None or not isinstance(label, Hashable):
        raise TypeError(f"label must be the name of a column, not {label!r:.60}")
    if by_class and metric in OF_REGRESSORS:
        raise ValueError(f"{metric} is for regressors, so prediction must name one column")
    if threshold != 0.5 and metric in OF_REGRESSORS:
        raise TableError(Option("threshold"), f" is for classifiers, and {metric} for regressors")
    if threshold != 0.5 and len(columns) > 2:
        raise TableError(
            Option("threshold"), " is for two classes; of more, the likeliest is the prediction"
        )
    return Task(columns, label, metric, threshold, tuple(map(str, by_class)))


def _with_classes(asked: Task, reference: Table) -> Task:
    """Return the task with all its classes. Of two, the last is the positive one."""
    texts = _LabelTexts.read(reference, asked.label)
    found = texts.classes(asked.classes)
    where = f"{reference.label}: column {asked.label!r}"
    if len(found) < 2:
        held = f"only the class {found[0]!r}" if found else "no labels"
        if texts.markers:
            held += f", since {_some(sorted(texts.markers))} is read as no label unless renamed"
        raise TableError(f"{where} holds {held}; pass a reference with labelled rows of each class")
    if len(asked.predictions) > 1:
        if len(asked.classes) == 2 and _key(asked.classes[0]) == "true":
            return dataclasses.replace(
                asked, predictions=asked.predictions[::-1], classes=asked.classes[::-1]
            )
        is_unclear = len(asked.classes) == 2 and _key(asked.classes[1]) != "true"
        if is_unclear and (asked.metric in _OF_POSITIVE_CLASS or asked.threshold != 0.5):
            raise TableError(
                f"it matters which of {_some(asked.classes)} is the positive class; have ",
                Option("prediction"),
                " map only that one to its column",
            )
        return asked
    if len(found) > 2:
        raise TableError(
            f"{where} holds {len(found):,} classes, such as {_some(found)}, but ",
            Option("prediction"),
            " names one column. Map each class to the column of its probability, or for a "
            "regressor pass ",
            Option("metric", "mae"),
        )
    positive = _positive_class(asked, found, texts, reference)
    return dataclasses.replace(asked, classes=(found[1 - positive], found[positive]))


def read_reference(asked: Task, table: Table) -> tuple[Task, Log]:
    """Return the task in the reference's own names and classes, and the reference's log."""
    chosen = dataclasses.replace(
        asked,
        predictions=tuple(_own_name(table, "prediction", name) for name in asked.predictions),
        label=_own_name(table, "label", asked.label),
    )
    if len({*chosen.predictions, chosen.label}) <= len(chosen.predictions):
        raise ValueError("prediction and label must name columns that are all different")
    if not chosen.is_regression:
        chosen = _with_classes(chosen, table)
    log = _read(chosen, table, chosen.label)
    n_labeled = len(log.labeled_rows())
    if n_labeled < FEWEST_ROWS:
        raise ValueError(
            f"{table.label} has {n_labeled} labelled rows; pass a reference with at least "
            f"{FEWEST_ROWS}"
        )
    if not chosen.is_regression and _hard_share(log) == 1:
        raise _hard_labels(chosen, table)
    if not chosen.is_regression and not log.realised(chosen.metric) > 0:
        raise _nothing_to_lose(chosen, log, table)
    return chosen, log


def is_matched_by_name(source: Selection, batch: Table) -> bool:
    """Return whether both tables have names of their own, or both number their columns."""
    return (source.named and batch.named) or (source.numbered and batch.numbered)


def aligned(chosen: Task, source: Selection, batch: Table) -> Table:
    """Return a batch that is matched by position with the source's names, and any label."""
    if is_matched_by_name(source, batch):
        return batch
    arrays = list(batch.arrays)
    if batch.width == source.width - 1:
        arrays.insert(source.names.index(chosen.label), np.full(batch.size, np.nan))
    if len(arrays) != source.width:
        return batch
    return dataclasses.replace(batch, names=source.names, arrays=arrays)


def read_batch(chosen: Task, table: Table, label: Hashable | None, reference: Log) -> Log:
    """Return the log of a batch, given the name of its labels if it has any."""
    log = _read(chosen, table, label)
    if not chosen.is_regression and _hard_share(log) == 1:
        chance = _hard_share(reference) ** log.size
        if log.size >= FEWEST_ROWS and chance < 1e-6:
            raise _hard_labels(chosen, table)
    return log


def holds_predicted_classes(column: Column, chosen: Task, log: Log) -> bool:
    """Return whether the column only repeats the scores, and would take the credit for a change."""
    if column.kind == "embedding" or len(column.levels) > len(chosen.classes):
        return False
    predicted = np.array(list(map(_key, chosen.classes)), object)[log.predictions.classes]
    held = np.array([*map(_key, column.labels()), None], object)[column.codes]
    return bool((held == predicted).all())


def _read(chosen: Task, table: Table, label: Hashable | None) -> Log:
    said = predictions(chosen, _scores(chosen, table))
    if label is None:
        return Log(said, np.full(table.size, np.nan))
    return Log(said, labels_of(dataclasses.replace(chosen, label=label), table))


def labels_of(chosen: Task, table: Table) -> Doubles:
    """Return the table's labels, as a `Log` holds them."""
    if chosen.is_regression:
        return _numbers(table, "label", chosen.label, "the true numbers")
    return _LabelTexts.read(table, chosen.label).places(chosen, table)


def predictions(chosen: Task, scores: Doubles) -> Predictions:
    """Return the scores with the class that each row predicts."""
    if scores.shape[1] == 2:
        return Predictions(scores, (scores[:, 1] >= chosen.threshold).astype(np.int64))
    return Predictions(scores, scores.argmax(axis=1))


def _own_name(table: Table, option: str, name: Hashable) -> Hashable:
    return table.names[selection.position(option, name, table)]


def _numbers(table: Table, option: str, name: Hashable, wanted: str) -> Doubles:
    """Return a column's finite numbers, with NaN where one is missing."""
    column = selection.column_named(table, option, name)
    if column.kind == "other" or (column.kind != "numeric" and column.present()):
        raise TableError(
            f"{table.label}: column {name!r} does not hold numbers; ",
            Option(option),
            f" must name the column of {wanted}",
        )
    levels = column.levels if column.present() else np.zeros(0)
    values = np.append(levels.astype(np.float64), np.nan)[column.codes]
    if np.isinf(values).any():
        place = table.place(int(np.isinf(values).argmax()))
        raise ValueError(f"{table.label}: column {name!r} is infinite at {place}; correct it")
    return values


def _scores(chosen: Task, table: Table) -> Doubles:
    wanted = "a regressor's outputs" if chosen.is_regression else "probabilities, not of classes"
    columns = []
    for name in chosen.predictions:
        values = _numbers(table, "prediction", name, wanted)
        where = f"{table.label}: column {name!r}"
        if np.isnan(values).any():
            place = table.place(int(np.isnan(values).argmax()))
            raise ValueError(f"{where} is missing at {place}; pass only rows that were scored")
        outside = abs(values - 0.5) > 0.5 + _ROUNDING
        if outside.any() and not chosen.is_regression:
            row = int(outside.argmax())
            raise TableError(
                f"{where} has {values[row]:g} at {table.place(row)}, which is outside [0, 1]. Pass "
                "probabilities, as predict_proba gives them, and not logits, percentages or "
                "classes; or for a regressor pass ",
                Option("metric", "mae"),
            )
        columns.append(values if chosen.is_regression else values.clip(0, 1))
    if len(columns) == 1 and not chosen.is_regression:
        columns.insert(0, 1 - columns[0])
    scores = np.column_stack(columns)
    is_off = abs(scores.sum(axis=1) - 1) > _SUM_TOLERANCE
    if is_off.any() and not chosen.is_regression:
        row = int(is_off.argmax())
        raise TableError(
            f"{table.label}: the probabilities add up to {scores[row].sum():.3g} at "
            f"{table.place(row)}, and not to 1; ",
            Option("prediction"),
            " must map every class to the column of its probability",
        )
    return scores


def _hard_share(log: Log) -> float:
    """Return the share of rows whose probabilities are all 0 or 1."""
    return float(np.isin(log.predictions.scores, (0, 1)).all(axis=1).mean())


def _hard_labels(chosen: Task, table: Table) -> TableError:
    return TableError(
        f"{table.label}: column {chosen.predictions[-1]!r} holds only 0 and 1, which are hard "
        "labels; ",
        Option("prediction"),
        " must name probabilities, as predict_proba gives them",
    )


def _nothing_to_lose(chosen: Task, log: Log, table: Table) -> TableError:
    """Return the error for a metric that is 0 or undefined on the reference, and so cannot fall."""
    value = "0" if log.realised(chosen.metric) == 0 else "undefined"
    problem = f"{table.label}: {chosen.metric} is {value}, so no drop could be seen. "
    check = "that ", Option("prediction"), " maps each class to its own column"
    if len(chosen.classes) > 2 or chosen.metric == "roc_auc":
        return TableError(problem, "Check ", *check)
    scores = log.predictions.scores[:, 1]
    return TableError(
        problem,
        f"The scores run from {scores.min():.3g} to {scores.max():.3g}, and are cut at "
        f"{chosen.threshold:g}. Set ",
        Option("threshold"),
        " to where your model is cut, or check ",
        *check,
    )


def _key(label: str) -> str:
    """Return the text that a class has in common with its other spellings, such as 1.0 and True."""
    text = label.strip().removesuffix(".0")
    if spelled_labels.are_truths([text]):
        return "true" if text.lower().startswith(("t", "y", "1")) else "false"
    return text.casefold()


def _some(labels: Sequence[str]) -> str:
    return ", ".join(f"{label!r:.30}" for label in labels[:5])


class _LabelTexts(NamedTuple):
    """Holds a column of classes as its different texts, and a code for each row."""

    codes: Any
    texts: list[str]
    markers: set[str]
    """The texts, such as "none", that stand for no label unless a class has that name."""

    @classmethod
    def read(cls, table: Table, name: Hashable) -> _LabelTexts:
        column = selection.column_named(table, "label", name, as_labels=True).occurring()
        texts = column.labels()
        is_missing = selection.column_named(table, "label", name).codes == MISSING_CODE
        codes = np.unique(column.codes[is_missing & (column.codes != MISSING_CODE)])
        words = {text for text in texts if _key(text) in spellings.MISSING_WORDS}
        return cls(column.codes, texts, {texts[code] for code in codes} | words)

    def classes(self, named: Sequence[str]) -> list[str]:
        """Return one spelling of each class that occurs."""
        keys = set(map(_key, named))
        if len({_key(text) for text in self.texts if text not in self.markers}) < 2:
            keys.update(spellings.MISSING_WORDS)  # Beside "fraud" alone, "none" is a class.
        found = {_key(t): t for t in self.texts if t not in self.markers or _key(t) in keys}
        return sorted(found.values())

    def places(self, chosen: Task, table: Table) -> Doubles:
        """Return each row's place among the task's classes, or NaN if it has no label."""
        known = {_key(label): place for place, label in enumerate(chosen.classes)}
        if len(known) < len(chosen.classes):  # Such classes as "a" and "A" must stay apart.
            known = {}
        exact = {label: place for place, label in enumerate(chosen.classes)}
        places = [exact.get(text, known.get(_key(text), np.nan)) for text in self.texts]
        for code, text in enumerate(self.texts):
            if np.isnan(places[code]) and text not in self.markers:
                raise TableError(
                    f"{table.label}: column {chosen.label!r} has the unknown class {text!r:.40} at "
                    f"{table.place(int(np.argmax(self.codes == code)))}, and the known ones are "
                    f"{_some(chosen.classes)}. Leave the cell empty if it has no label, or have ",
                    Option("prediction"),
                    " map every class to the column of its probability",
                )
        return np.append(places, np.nan)[self.codes]


def _positive_class(asked: Task, found: list[str], texts: _LabelTexts, table: Table) -> int:
    """Return which of two classes the one column of probabilities is for."""
    keys = list(map(_key, found))
    if asked.classes:
        if _key(asked.classes[0]) not in keys:
            raise TableError(
                Option("prediction"),
                f" names the unknown class {asked.classes[0]!r}; pass one of {_some(found)}",
            )
        return keys.index(_key(asked.classes[0]))
    if set(keys) in ({"false", "true"}, {"-1", "true"}):
        return keys.index("true")
    places = texts.places(dataclasses.replace(asked, classes=tuple(found)), table)
    scores = _scores(asked, table)[:, 1]
    first, second = scores[places == 0], scores[places == 1]
    gap = second.mean() - first.mean()
    standard_error = scores.std() * np.sqrt(1 / len(first) + 1 / len(second))
    if abs(gap) <= _CLEAR_GAP * standard_error + _ROUNDING:
        raise TableError(
            f"{table.label}: the scores do not show which of {_some(found)} is the positive "
            "class; have ",
            Option("prediction"),
            f" map that class to {asked.predictions[0]!r}",
        )
    return int(gap > 0)
