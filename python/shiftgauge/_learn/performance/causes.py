"""Why the metric changed: which columns did it, and whether the inputs or the outcomes did."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import stdtrit

from shiftgauge._base.types import Doubles
from shiftgauge._learn import learners, overlap
from shiftgauge._learn.bins import Bins
from shiftgauge._learn.learners import Effort
from shiftgauge._learn.overlap import Overlap
from shiftgauge._learn.performance import metrics
from shiftgauge._learn.performance.metrics import OF_REGRESSORS, Metric, effects
from shiftgauge._learn.performance.result import Change
from shiftgauge._learn.performance.unlabeled import Sample

_EFFORT = Effort(n_trees=40, n_leaves=16, learning_rate=0.25, most_rows=3000)
_STEPS_IN_ALL = 40_000
_FEWEST_WALKS, _MOST_WALKS = 200, 4000
_FEWEST_SHARED_ROWS = 10
_ROUNDING = 1e-9


def impacts(
    metric: Metric,
    samples: tuple[Sample, Sample],
    bins: tuple[Bins, Bins],
    relevant: Sequence[Hashable],
    rng: np.random.Generator,
) -> dict[Hashable, float]:
    """Return each column's share of what the inputs did to the metric, largest first.

    Of columns with equal shares, the one that moved most comes last, as clearly harmless.
    """
    reference, batch = bins
    changes = dict.fromkeys(reference.names, 0.0)
    if relevant:
        own = reference.only(relevant), batch.only(relevant)
        changes |= _shapley_values(*own, _expected_effects(metric, *samples), rng)
    moved = overlap.distances(
        overlap.shares(reference), overlap.shares(batch), reference.categorical
    )
    moved_by_name = dict(zip(reference.names, moved, strict=True))
    total = sum(map(abs, changes.values())) or 1.0
    order = sorted(changes, key=lambda name: (-abs(changes[name]), moved_by_name[name]))
    return {name: abs(changes[name]) / total for name in order}


def _expected_effects(metric: Metric, reference: Sample, batch: Sample) -> Doubles:
    """Return what each row of the reference and then of the batch is expected to add."""
    predictions = reference.log.predictions.followed_by(batch.log.predictions)
    masses = np.concatenate([own.expected / own.log.size for own in (reference, batch)])
    gradient = metrics.evaluate(metric, predictions, masses).gradient
    return effects(gradient, np.concatenate([reference.expected, batch.expected]))


def _shapley_values(
    reference: Bins, batch: Bins, targets: Doubles, rng: np.random.Generator
) -> dict[Hashable, float]:
    """Return each column's part in the change of the targets' mean, in units of their spread.

    Trees learn the targets. A walk turns a reference row into a batch row, one column at a time in
    a random order, and credits each column with the step in the trees' prediction.
    """
    m, n = len(reference.matrix), len(batch.matrix)
    pool = dataclasses.replace(reference, matrix=np.concatenate([reference.matrix, batch.matrix]))
    sides = np.arange(m), np.arange(m, m + n)
    model = learners.Trees(pool, targets / (targets.std() or 1), _EFFORT, sides, rng)

    columns = pool.columns()
    n_walks = int(np.clip(_STEPS_IN_ALL // len(columns), _FEWEST_WALKS, _MOST_WALKS))
    starts, ends = (pool.matrix[np.resize(rng.permutation(side), n_walks)] for side in sides)
    turns = rng.permuted(np.tile(np.arange(len(columns)), (n_walks, 1)), axis=1)
    column_of_feature = [list(columns).index(name) for name in pool.names]
    feature_turns = turns[:, column_of_feature]
    path = [
        model.predict(np.where(feature_turns < turn, ends, starts))
        for turn in range(len(columns) + 1)
    ]
    steps = np.take_along_axis(np.diff(path, axis=0).T, turns, axis=1)
    return dict(zip(columns, steps.mean(axis=0).tolist(), strict=True))


def split(
    metric: Metric, reference: Sample, batch: Sample, found: Overlap, total: float, tail: float
) -> tuple[Change, Change]:
    """Return the parts of the total change that are due to the inputs, and to the outcomes.

    The second is how much further the batch's labels are from expectation than the reference's,
    on the inputs that both have (DISDE; Cai, Namkoong and Yadlowsky, 2023).
    """
    from_outcomes, outcome_variance, input_variance, shared_size = 0.0, 0.0, 0.0, np.inf
    sides = zip((-1, 1), (reference, batch), found.shared_weights(), strict=True)
    for sign, (log, expected, _), all_weights in sides:
        rows = log.labeled_rows()
        predictions, actual = log.predictions.take(rows), log.take(rows).masses(metric)
        if not all_weights[rows].any():
            shared_size = 0
            break
        weights = all_weights[rows, None] / all_weights[rows].sum()
        shared_size = min(shared_size, 1 / np.square(weights).sum())
        realised = metrics.evaluate(metric, predictions, weights * actual)
        foreseen = metrics.evaluate(metric, predictions, weights * expected[rows])
        from_outcomes += sign * (realised.value - foreseen.value)
        on_outcomes = effects(realised.gradient, weights * actual)
        on_outcomes -= effects(foreseen.gradient, weights * expected[rows])
        outcome_variance += float(on_outcomes @ on_outcomes)
        plain = metrics.evaluate(metric, predictions, actual / len(rows))
        on_inputs = effects(plain.gradient, actual / len(rows)) - on_outcomes
        input_variance += float(on_inputs @ on_inputs)

    if shared_size < _FEWEST_SHARED_ROWS or np.isnan(from_outcomes):
        # The tables have too little in common to tell, so either part may be anything.
        reach = 1.0
        if metric in OF_REGRESSORS:
            masses = reference.log.masses(metric)
            reach = metrics.evaluate(metric, reference.log.predictions, masses).value + abs(total)
        return Change(total, total - reach, total + reach), Change(0.0, -reach, reach)

    def change(value: float, variance: float) -> Change:
        margin = float(stdtrit(shared_size - 1, 1 - tail) * np.sqrt(variance))
        if abs(value) + margin < _ROUNDING * abs(total):
            return Change(0.0, 0.0, 0.0)
        return Change(value, value - margin, value + margin)

    return change(total - from_outcomes, input_variance), change(from_outcomes, outcome_variance)
