"""A two-sample test whose witness is a classifier, trained on one half and tested on the other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Result
from shiftgauge._base.types import Data, Doubles, Seed
from shiftgauge._learn.divergence import folds, pooling
from shiftgauge._learn.divergence.trained import Trial
from shiftgauge._stats import serial
from shiftgauge._stats.inference import permutation
from shiftgauge._stats.serial import RunLength, Series
from shiftgauge._stats.units import Units, units_of

_MOST_SPARSE_COLUMNS = 512  # Only the fullest columns of a sparse matrix are read for memory.


@dataclass(frozen=True, repr=False, kw_only=True)
class ClassifierTest(Result):
    """Holds the result of `classifier_test`."""

    statistic: float
    """The mean probability of x on x's held-out rows, less that on y's. No shift gives about 0."""
    pvalue: float
    auc: float
    """The area under the ROC curve on the held-out rows. No shift gives about 0.5."""
    run_length: int | None = None
    """How many consecutive rows stayed together, or None if rows or groups were resampled."""


def classifier_test(
    x: Data,
    y: Data,
    *,
    classifier: Any = None,
    n_resamples: int = 999,
    x_groups: Data | None = None,
    y_groups: Data | None = None,
    run_length: RunLength = "auto",
    rng: Seed = None,
) -> ClassifierTest:
    """Test whether a classifier can tell two samples apart.

    It is trained on a random half of the rows, and its probabilities on the other half are
    permuted, so the level is exact however much it overfits. It can beat `mmd_test` when a few of
    many columns shift, or when the columns' scales differ widely.

    Parameters
    ----------
    x, y, classifier
        As the source, the target and the classifier of `proxy_a_distance`.
    n_resamples : int
        The p-value is at least ``1 / (n_resamples + 1)``.
    x_groups, y_groups : array_like, optional
        A label for each row. Rows with the same label stay in one half, and are permuted together.
    run_length : "auto", int or None
        As in `mmd_test`. The middle of each series is then held out, and its runs are permuted.
    rng : optional
        Whatever `numpy.random.default_rng` takes.

    Examples
    --------
    >>> sg.classifier_test(range(100), range(60, 160), rng=0).pvalue
    0.001
    """
    n_resamples = checks.whole("n_resamples", n_resamples, 1)
    rng = _engine.generator(rng, for_pass=False)
    trial = _TrialInTime(x, y, classifier, (x_groups, y_groups), serial.checked(run_length), rng)
    of_x, of_y = trial.chance_of_source(trial.source), trial.chance_of_source(trial.target)
    held_out, in_x, groups = trial.halves
    if trial.units.run_length:
        of_x, of_y = (own[_clear_of_training(len(own), trial.units)] for own in (of_x, of_y))
    if trial.units.spans:
        units = serial.runs_for(len(of_x), len(of_y), trial.units.spans)
    elif trial.units.kind == "groups":
        units = units_of(len(of_x), len(of_y), groups[held_out & in_x], groups[held_out & ~in_x])
    else:
        units = units_of(len(of_x), len(of_y), run_length=trial.units.run_length)
    if units.run_length:
        units.require(2, "on its held-out rows, the test")
    witness = np.concatenate([of_x, of_y])
    gaps = _resampled_gaps(witness, units, n_resamples, rng)
    return ClassifierTest(
        statistic=float(gaps[0]),
        pvalue=permutation.pvalue(gaps, permutation.TIE),
        auc=float(roc_auc_score(np.arange(len(witness)) < len(of_x), witness)),
        run_length=units.run_length,
    )


class _TrialInTime(Trial):
    """Holds out a stretch of time if the rows are a series, and otherwise a random half."""

    def __init__(
        self,
        x: Data,
        y: Data,
        classifier: Any,
        groups: tuple[Data, Data],
        run_length: RunLength,
        rng: np.random.Generator,
    ) -> None:
        self._run_length = run_length
        super().__init__(x, y, classifier, groups, rng)

    def _split(self, rows: Data, m: int, n: int) -> folds.Halves:
        is_grouped = any(labels is not None for labels in self._groups)
        if self._run_length == "auto" and not is_grouped:
            self.units = serial.units_between(*_series(rows, m, n), None, None, "auto")
        else:
            length = None if self._run_length == "auto" else self._run_length
            self.units = units_of(m, n, *self._groups, length)
        if not self.units.run_length:
            return super()._split(rows, m, n)
        self.units.require(4, "the test")
        return folds.in_time(m, n)


def _series(rows: Data, m: int, n: int) -> tuple[Series, Series]:
    """Return the two samples' series, from the pooled rows as the classifier gets them."""
    if pooling.is_sparse(rows):
        filled = np.bincount(rows.indices, minlength=rows.shape[1])
        fullest = rows[:, np.argsort(-filled, kind="stable")[:_MOST_SPARSE_COLUMNS]]
        x, y = fullest[:m], fullest[m:]
        return (
            Series(m, x.shape[1], lambda view: x[view].toarray()),
            Series(n, y.shape[1], lambda view: y[view].toarray()),
        )
    if isinstance(rows, np.ndarray) and rows.dtype.kind == "f":
        return serial.of_array(rows[:m]), serial.of_array(rows[m:])
    from shiftgauge._tables import schema, selection  # They import Arrow.

    try:
        pairs = schema.paired(rows[:m], rows[m:], selection.Options()).pairs
    except (TypeError, ValueError):  # Only the user's classifier can read such rows.
        pairs = []
    return serial.of_pairs(pairs, m, n)


def _clear_of_training(size: int, units: Units) -> slice:
    """Return the held-out rows of one series that are too far from a training row to recall it."""
    margin = min(round(max(units.spans or [0])), size // 10)
    return slice(margin, size - margin)


def _resampled_gaps(
    witness: Doubles, units: Units, n_resamples: int, rng: np.random.Generator
) -> Doubles:
    """Return the witness's mean on x less its mean on y, for each split of the held-out rows."""
    splits = permutation.draw(units, n_resamples, rng)
    bins, n_bins = units.row_labels(splits.bin_of_unit), splits.marked.shape[1]
    sums, sizes = np.bincount(bins, witness, n_bins), np.bincount(bins, minlength=n_bins)
    in_y = splits.marked == splits.marked[0, -1]  # The last bin never leaves y.
    gaps: Doubles = (~in_y @ sums) / (~in_y @ sizes) - (in_y @ sums) / (in_y @ sizes)
    return gaps * np.sqrt(splits.stretch)
