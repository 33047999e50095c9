"""Which estimate a batch's labels allow, and whether the data speaks against it."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from shiftgauge._base.result import printable
from shiftgauge._learn.bins import Bins, Derived
from shiftgauge._learn.overlap import Overlap
from shiftgauge._learn.performance import labeled, misses, unlabeled
from shiftgauge._learn.performance.logs import Log
from shiftgauge._learn.performance.metrics import OF_REGRESSORS, Estimate, Metric
from shiftgauge._learn.performance.misses import Miss
from shiftgauge._learn.performance.slices import Slice
from shiftgauge._learn.performance.unlabeled import Sample

_MOST_UNSUPPORTED = 0.05
# The weights have collapsed if they leave less than both this size and this share of the reference.
_FEWEST_EFFECTIVE_ROWS = 100
_LEAST_EFFECTIVE_SHARE = 0.2
# An error of this much matters: in a classifier's metric, and as a share of a regressor's.
_MARGIN = 0.05
_RELATIVE_MARGIN = 0.1
_CONTRADICTION_TAIL = 0.01
_ONE_DEVIATION = 0.1587  # the tail of the normal law
_SHOWN_COLUMNS = 4
_N_STRETCHES, _SHORTEST_STRETCH = 10, 30
_ODD_DAYS = 1.15  # The misses of periods have heavier tails than the normal law.
_WIDEST = 5  # An estimate says too little if periods stray by this many margins.


class Examined(NamedTuple):
    """Holds what the reference's models make of a batch."""

    batch: Sample
    bins: Bins
    overlap: Overlap
    lacking: list[Hashable]
    """The columns that matter, and that the batch lacks or holds as another type."""
    slice: Slice | None


class Judged(NamedTuple):
    """Holds an estimate, any reasons to doubt it, and then how many labels would settle it."""

    estimate: Estimate
    reasons: tuple[str, ...] = ()
    labels_needed: int | None = None
    rests_on_labels: bool = False


def judged(
    metric: Metric, reference: Sample, examined: Examined, past: Sequence[Miss], tail: float
) -> Judged:
    """Return the best estimate that the batch's labels allow, given any earlier misses."""
    batch, found = examined.batch, _best(metric, reference, examined, past, tail)
    best, reasons = found.estimate, found.reasons
    if math.isnan(best.value):
        return found._replace(reasons=(f"The batch lacks the classes that {metric} divides by.",))
    if excess := _excess(metric, reference.log, batch.log):
        best = best._replace(high=best.high + excess)
        if excess > _margin(metric, best.value):
            reasons += (
                "Some predictions lie far beyond all the reference's labels and predictions, and "
                f"may add {excess:.3g} to the {metric}.",
            )
    if not reasons:
        return found._replace(estimate=best)
    needed, advice = _advice(metric, batch, best, tail)
    return Judged(best, (*reasons, advice), needed, found.rests_on_labels)


def _advice(metric: Metric, batch: Sample, best: Estimate, tail: float) -> tuple[int, str]:
    """Return how many labels would settle a doubtful estimate, and a sentence that says so."""
    n_labeled, margin = len(batch.log.labeled_rows()), _margin(metric, best.value)
    if n_labeled < labeled.FEWEST_LABELS or not labeled.are_random(batch):
        needed = labeled.labels_needed(metric, batch, margin, tail)
    elif (half_width := (best.high - best.low) / 2) <= margin:
        return n_labeled, f"The {n_labeled:,} labels settle it to within {margin:.2g}."
    else:  # The variance goes as 1 / n - 1 / size.
        gap = (1 / n_labeled - 1 / batch.log.size) * (margin / half_width) ** 2
        needed = math.ceil(1 / (gap + 1 / batch.log.size))
    advice = f"Labels for about {needed:,} random rows would settle it to within {margin:.2g}."
    return needed, advice


def _excess(metric: Metric, reference: Log, batch: Log) -> float:
    """Return what a regressor's outputs add to its error, by leaving all that the reference holds.

    The trees that expect a loss cannot see past their last bin. If such a row has a label, the
    labels speak for those rows.
    """
    if metric not in OF_REGRESSORS:
        return 0.0
    known = np.concatenate([reference.labels, reference.predictions.scores[:, 0]])
    outputs = batch.predictions.scores[:, 0]
    beyond = abs(outputs - outputs.clip(known.min(), known.max()))
    if beyond[batch.labeled_rows()].max(initial=0) >= beyond.max() / 2:
        return 0.0
    beyond += np.minimum(beyond, np.ptp(known))  # A wild row's label may lie at the other end.
    return float(beyond.mean() if metric == "mae" else np.sqrt(np.mean(beyond**2)))


def _margin(metric: Metric, value: float) -> float:
    return _RELATIVE_MARGIN * value if metric in OF_REGRESSORS else _MARGIN


def miss(metric: Metric, reference: Sample, examined: Examined) -> Miss:
    """Return how far the estimate without labels is from what the batch's labels show."""
    batch, found = examined.batch, examined.overlap
    blind = unlabeled.estimate(metric, reference, batch, found.excused(), 0.0, _ONE_DEVIATION)
    seen = labeled.estimate(metric, batch, reference.log.masses(metric), _ONE_DEVIATION)
    # The noise of a few labels stays in the miss, and is not counted as chance: that is safe.
    variance = ((blind.high - blind.low) / 2) ** 2
    culprits = examined.slice.unseen if examined.slice else []
    if found.unsupported > _MOST_UNSUPPORTED:
        culprits = list(dict.fromkeys([*culprits, *found.culprits]))
    return Miss(metric, seen.value - blind.value, variance, tuple(map(str, culprits)))


def _blind(
    metric: Metric, reference: Sample, examined: Examined, past: Sequence[Miss], tail: float
) -> tuple[Estimate, list[str]]:
    """Return the estimate without labels, and what speaks against it."""
    found, stretch = examined.overlap, max(reference.log.size // _N_STRETCHES, _SHORTEST_STRETCH)
    lasting = drift = unlabeled.straying(metric, reference, stretch)
    if examined.slice:
        drift = _ODD_DAYS * max(
            lasting, unlabeled.straying(metric, reference, examined.slice.length)
        )
    if is_proven := len(past) >= misses.FEWEST:
        drift = misses.straying(past, drift, tail)
        found = found.excused() if misses.are_ordinary(found.culprits, past) else found
    blind = unlabeled.estimate(metric, reference, examined.batch, found, drift, tail)
    if examined.lacking:  # Its rows are then outside the support too, which needs no second reason.
        names = _listed(examined.lacking)
        return blind, [f"The batch has no usable column {names}, which the estimate needs."]
    doubts, margin = _doubts(found), _margin(metric, blind.value)
    unseen = examined.slice.unseen if examined.slice and drift else []
    if unseen and not doubts and not (is_proven and misses.are_ordinary(unseen, past)):
        doubts.append(
            f"The reference has seen no time like this in {_listed(unseen)}, and its {metric} "
            "does change with the times."
        )
    if is_proven or examined.slice:
        if 2 * drift > _WIDEST * margin:
            where = "the calibration batches" if is_proven else "the reference's own periods"
            doubts.append(f"On {where}, the estimate missed {metric} by about {drift:.2g}.")
    elif found.differs and 2 * lasting > margin:
        doubts.append(
            "The label's relation to the inputs moves within the reference: from one stretch of "
            f"its rows to another, {metric} strays by {drift:.2g} from what the inputs predict."
        )
    return blind, doubts


def _best(
    metric: Metric, reference: Sample, examined: Examined, past: Sequence[Miss], tail: float
) -> Judged:
    batch = examined.batch
    n_labeled, masses = len(batch.log.labeled_rows()), reference.log.masses(metric)
    if n_labeled == batch.log.size:
        return Judged(labeled.estimate(metric, batch, masses, tail), rests_on_labels=True)
    blind, doubts = _blind(metric, reference, examined, past, tail)
    if not n_labeled:
        return Judged(blind, tuple(doubts))

    seen, reasons = labeled.estimate(metric, batch, masses, tail), []
    if not labeled.are_random(batch):
        reasons.append("The labelled rows are no random sample: they are unlike the rest.")
        seen = Estimate(seen.value, min(seen.low, blind.low), max(seen.high, blind.high))
    if _contradicts(labeled.estimate(metric, batch, masses, _CONTRADICTION_TAIL), blind):
        reasons.append(
            f"The labels contradict the {blind.value:.3g} that the reference leads one to expect, "
            "so the estimate rests on the labels."
        )
    if not reasons and (n_labeled < labeled.FEWEST_LABELS or math.isnan(seen.value)):
        return Judged(blind, tuple(doubts))
    if math.isnan(seen.value):
        seen = seen._replace(value=blind.value)
    return Judged(seen, tuple(reasons), rests_on_labels=True)


def _contradicts(seen: Estimate, blind: Estimate) -> bool:
    """Return whether two estimates lie further apart than both their errors explain."""
    lower, upper = sorted([seen, blind])
    return upper.value - lower.value > math.hypot(lower.high - lower.value, upper.value - upper.low)


def _doubts(found: Overlap) -> list[str]:
    """Return what the batch's place among the reference's rows says against an estimate."""
    doubts, size = [], len(found.weights)
    if found.unsupported > _MOST_UNSUPPORTED and found.culprits == [Derived.SURPRISE]:
        doubts.append(
            f"For {found.unsupported:.0%} of the rows, the model's score is not what these inputs "
            "gave in the reference."
        )
    elif found.unsupported > _MOST_UNSUPPORTED:
        doubts.append(
            f"{found.unsupported:.0%} of the batch lies outside the reference's support, in "
            f"{_listed(found.culprits)}."
        )
    if found.hidden_drift > unlabeled.MOST_HIDDEN_DRIFT:
        doubts.append(
            "The scores have moved far, and the inputs that moved them are not logged, so a score "
            "may no longer mean what it did."
        )
    if found.effective_size < min(_FEWEST_EFFECTIVE_ROWS, _LEAST_EFFECTIVE_SHARE * size):
        doubts.append(
            f"The weights collapse: the batch resembles only about {found.effective_size:.0f} of "
            f"the reference's {size:,} rows."
        )
    return doubts


def _listed(names: Sequence[Hashable]) -> str:
    """Return the first few columns in words. The scores are named only if no column is."""
    columns = [printable(name) for name in names if not isinstance(name, Derived)]
    if not columns:
        return " and ".join(name.value for name in names if isinstance(name, Derived))
    rest = len(columns) - _SHOWN_COLUMNS
    shown = ", ".join(columns[:_SHOWN_COLUMNS])
    return f"{shown} and {rest} more" if rest > 0 else shown
