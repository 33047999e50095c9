"""`label_shift` and its result.

Its test asks whether the target's probabilities are a mix of those of the source's classes.
The rows are sorted into cells by their likeliest class and its probability. A likelihood ratio then
compares the counts with the likeliest mix. Each class's chances of the cells are fitted to both
samples, since a class that is rare in the source has cells that none of its rows there fell in. The
probabilities need not be calibrated.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, kl_div

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Result, paragraphs, table
from shiftgauge._base.types import Data, Doubles, Indices, Seed
from shiftgauge._learn import learners
from shiftgauge._learn.priors import inputs, shares

_MOST_LEVELS = 6  # The rows of one likeliest class go into this many cells at most.
_ROWS_IN_CELL = 12  # A cell should expect this many rows of the smaller sample.
_MOST_ROUNDS = 5000
_SETTLED = 1e-3  # This much of the statistic may be left to gain.
# A target of more than this many times the source's rows counts as that many. The source's noise is
# all that matters by then, and the fit would only slow down.
_LARGEST_TARGET = 30


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class LabelShift(Result):
    """Holds the result of `label_shift`. Each array has an entry for each of the `classes`."""

    classes: tuple[Any, ...]
    priors: Doubles
    """The estimated share of each class in the target."""
    low: Doubles
    high: Doubles
    """Each class's limits hold with probability `confidence` on their own, under label shift."""
    source_priors: Doubles
    pvalue: float
    """If it is small, no shares of the classes explain the target, and `priors` may be far off."""
    confidence: float
    _factor: float
    _biases: Doubles
    _columns: list[Hashable] | None

    def adjust(self, probabilities: Data) -> Doubles:
        """Return the model's probabilities, calibrated and then moved to the target's shares.

        The result is an array with the shape and the order of columns of what was given.
        """
        sample = inputs.like(probabilities, len(self.classes), self._columns)
        scaling = learners.Scaling(self._factor, self._biases)
        calibrated = scaling.applied(inputs.probabilities_of(sample))
        adjusted = shares.adjusted(calibrated, self.priors / self.source_priors)
        return np.asarray(sample.laid_out_as(probabilities, adjusted[:, -sample.width :]))

    def __str__(self) -> str:
        if self.pvalue < 1 - self.confidence:
            verdict = (
                f"Label shift alone does not explain the target (p = {self.pvalue:.2g}): the rows "
                "of some class have changed, or a class is new. Do not rely on these shares."
            )
        else:
            verdict = f"The scores show nothing against label shift (p = {self.pvalue:.2g})."
        columns = self.classes, self.source_priors, self.priors, self.low, self.high
        rows = (
            [name, f"{before:.1%}", f"{after:.1%}", f"{low:.1%} to {high:.1%}"]
            for name, before, after, low, high in zip(*columns, strict=True)
        )
        header = ["class", "source", "target", f"{100 * self.confidence:g}% interval"]
        return f"{paragraphs(verdict)}\n\n{table(header, rows)}"


def label_shift(
    source_probabilities: Data,
    source_labels: Data,
    target_probabilities: Data,
    *,
    classes: Sequence[Hashable] | None = None,
    confidence: float = 0.95,
    rng: Seed = 0,
) -> LabelShift:
    """Estimate the share of each class in an unlabelled target, from a classifier's probabilities.

    It assumes label shift: the shares may have changed, but each class's rows look as they did. The
    p-value tests that. The probabilities need not be calibrated, and the intervals cover the noise
    of both samples.

    Parameters
    ----------
    source_probabilities, target_probabilities : array_like or DataFrame
        A column for each class, or for two classes the probability of the second alone. The model
        must not have been trained on these rows.
    source_labels : array_like
        Numbers or text.
    classes : list, optional
        The class of each column. By default it is the column's name if the labels are those names.
        Otherwise the columns follow the sorted labels, as in scikit-learn.
    confidence : float
    rng : optional
        Whatever `numpy.random.default_rng` takes; it breaks ties in the test.

    Examples
    --------
    >>> well, ill = [0.1, 0.2, 0.3, 0.6], [0.4, 0.7, 0.8, 0.9]
    >>> labels = ["no"] * 400 + ["yes"] * 400
    >>> shift = sg.label_shift(well * 100 + ill * 100, labels, well * 50 + ill * 150)
    >>> shift.classes, shift.priors.round(2)
    (('no', 'yes'), array([0.25, 0.75]))
    """
    confidence = checks.probability("confidence", confidence)
    first, second = _engine.as_samples(
        {"source_probabilities": source_probabilities, "target_probabilities": target_probabilities}
    )
    source, target = inputs.probabilities_of(first), inputs.probabilities_of(second)
    inputs.refuse_hard_classes(source, target)
    labels = inputs.labels_of(source_labels, first, classes)
    scaling = learners.scaling(source, np.eye(source.shape[1])[labels.codes])
    source, target = scaling.applied(source), scaling.applied(target)
    found = shares.estimate(source, labels.codes, target, confidence)
    return LabelShift(
        classes=labels.classes,
        priors=found.values,
        low=found.low,
        high=found.high,
        source_priors=np.bincount(labels.codes) / first.size,
        pvalue=_pvalue_of_mix(source, labels.codes, target, _engine.generator(rng, for_pass=False)),
        confidence=confidence,
        _factor=scaling.factor,
        _biases=scaling.biases,
        _columns=first.columns,
    )


def _pvalue_of_mix(
    source: Doubles, codes: Indices, target: Doubles, rng: np.random.Generator
) -> float:
    """Return the p-value, which is 1 if there are too few rows to test."""
    (m, width), n = source.shape, len(target)
    cells = _cells(np.concatenate([source, target]), min(m, n) / (m + n), rng)
    n_cells = cells.max() + 1
    by_class = np.bincount(cells[:m] * width + codes, minlength=n_cells * width).reshape(-1, width)
    observed = np.bincount(cells[m:], minlength=n_cells) * min(1, _LARGEST_TARGET * m / n)

    statistic, target_rows = _likeliest_mix(by_class.astype(np.float64), observed)
    # A class that is held at 0 uses up no degree of freedom (Cox and Shi, 2023).
    freedom = n_cells - np.linalg.matrix_rank(by_class * (target_rows > 0.5))
    return float(chdtrc(freedom, max(statistic, 0))) if freedom > 0 else 1.0


def _cells(pooled: Doubles, smaller_share: float, rng: np.random.Generator) -> Indices:
    """Return each row's cell. It may not depend on the row's sample, so random keys break ties."""
    classes = pooled.argmax(axis=1)
    order = np.lexsort((rng.random(len(pooled)), pooled.max(axis=1), classes))
    cells, n_cells = np.zeros(len(pooled), np.int64), 1  # Cell 0 gathers the rarest classes.
    for rows in np.split(order, np.cumsum(np.bincount(classes))[:-1]):
        expected = len(rows) * smaller_share
        if expected >= _ROWS_IN_CELL / 2:
            levels = int(np.clip(expected // _ROWS_IN_CELL, 1, _MOST_LEVELS))
            cells[rows] = n_cells + np.arange(len(rows)) * levels // len(rows)
            n_cells += levels
    return np.unique(cells, return_inverse=True)[1]


def _likeliest_mix(by_class: Doubles, observed: Doubles) -> tuple[float, Doubles]:
    """Return the deviance of the likeliest mix, by EM, and the target's rows of each class in it.

    `by_class` counts the source as [cell, class], and `observed` counts the target's cells.
    """
    source_rows, seen = by_class.sum(axis=0), by_class > 0
    pooled = by_class.sum(axis=1) + observed
    chances = (by_class + pooled[:, None] / pooled.sum()) / (source_rows + 1)  # None starts at 0.
    target_rows, last = np.full(len(source_rows), observed.sum() / len(source_rows)), np.inf
    counts = by_class[seen]
    for _ in range(_MOST_ROUNDS):
        expected = chances @ target_rows
        in_source = counts @ np.log(counts / (chances * source_rows)[seen])
        deviance = 2 * float(in_source + kl_div(observed, expected).sum())
        # A round gains about the source's share of what is left, in the class where that is least.
        if (last - deviance) * (1 + (target_rows / source_rows).max()) < _SETTLED:
            break
        assigned = chances * target_rows * (observed / np.maximum(expected, 1e-300))[:, None]
        target_rows, last = assigned.sum(axis=0), deviance
        chances = (by_class + assigned) / (source_rows + target_rows)
    return deviance, target_rows
