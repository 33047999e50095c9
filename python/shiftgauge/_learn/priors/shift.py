"""`label_shift` and its result."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Result, paragraphs, table
from shiftgauge._base.types import Data, Doubles, Seed
from shiftgauge._learn.priors import calibration, fit, inputs, shares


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
        scaling = calibration.Scaling(self._factor, self._biases)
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
    scaling = calibration.scaling(source, np.eye(source.shape[1])[labels.codes])
    source, target = scaling.applied(source), scaling.applied(target)
    found = shares.estimate(source, labels.codes, target, confidence)
    return LabelShift(
        classes=labels.classes,
        priors=found.values,
        low=found.low,
        high=found.high,
        source_priors=np.bincount(labels.codes) / first.size,
        pvalue=fit.pvalue(source, labels.codes, target, _engine.generator(rng, for_pass=False)),
        confidence=confidence,
        _factor=scaling.factor,
        _biases=scaling.biases,
        _columns=first.columns,
    )
