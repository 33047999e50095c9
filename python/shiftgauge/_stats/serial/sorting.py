"""Memory that comes from a sort: by a column, or by a class that no column names.

Sorted rows are independent rows in another order, so a test may permute them freely.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from shiftgauge._base.types import Doubles, Flags, Floats, Indices
from shiftgauge._stats.serial import screen

_SHORTEST_CLASS = 5  # rows, on average
_PIECES = 12  # What follows a sorted column is fitted by this many straight pieces.
_EXPLAINED = 0.005  # A feature with less than this share of its variance left follows the key.
_MOST_FEATURES = 48
_MOST_DIRECTIONS = 8
FEW_STEPS = 12
"""So few steps are classes or changes. More may be the states of a series."""


class Keys(NamedTuple):
    """Holds the columns that the rows are in the order of."""

    columns: Flags
    classes: Indices
    """Each row's class, which rises wherever a key with few values changes."""
    has_trend: bool
    """Whether a key with many values rises or falls within those classes."""


def keys_of(values: Floats) -> Keys:
    """Return the columns that only rise or only fall, and those that do so within their ties."""
    rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
    is_key, is_tied = np.zeros(values.shape[1], bool), np.ones(len(values) - 1, bool)
    has_trend = False
    while not has_trend:
        up, down = rises[is_tied].any(axis=0), falls[is_tied].any(axis=0)
        if not (is_new := (up != down) & ~is_key).any():
            break
        is_key |= is_new
        changes = (rises | falls)[:, is_new]
        for column in changes.T[np.argsort(changes.sum(axis=0), kind="stable")]:
            if _SHORTEST_CLASS * np.count_nonzero(column | ~is_tied) < len(values):
                is_tied &= ~column
            else:
                has_trend = True
    return Keys(is_key, np.append(0, np.cumsum(~is_tied)), has_trend)


def cycles(values: Floats) -> Flags:
    """Return which columns repeat exactly, as the hour does. Nothing in them is random."""
    half = len(values) // 2
    found = np.zeros(values.shape[1], bool)
    for place, column in enumerate(np.ascontiguousarray(values.T)):
        start = column.tobytes().find(column[:half].tobytes(), column.itemsize)
        period = start // column.itemsize
        found[place] = period > 0 and np.array_equal(column[period:], column[:-period])
    return found


def is_explained(features: Floats, classes: Indices, *, has_trend: bool = False) -> bool:
    """Return whether no memory is left within the classes, less any trend within each."""
    if has_trend:
        sizes = np.bincount(classes)
        place = np.arange(len(classes)) - (np.cumsum(sizes) - sizes)[classes]
        n_pieces = np.ceil(_PIECES * sizes / len(classes)).astype(np.int64)
        classes = classes * _PIECES + place * n_pieces[classes] // sizes[classes]
    left = screen.within(features, classes)
    if has_trend:
        time = screen.within(np.arange(len(classes), dtype=np.float64)[None], classes)
        products = np.vstack([left * time, time * time])
        means = products - screen.within(products, classes)
        left = left - time * means[:-1] / np.maximum(means[-1], 0.1)
    is_noisy = np.square(left).sum(axis=1) > _EXPLAINED * np.square(features).sum(axis=1)
    return not screen.evidence(left * is_noisy[:, None]).found()


def steps_in(features: Floats, evidence: screen.Evidence) -> Indices | None:
    """Return each row's class, if the rows are independent noise around a level that steps.

    Enough steps fit any series, so they must also describe the rows more briefly than a series
    that wanders smoothly does.
    """
    slow = _slowest(features[np.argsort(-evidence.of_each, kind="stable")[:_MOST_FEATURES]])
    classes = _cut(slow)
    if classes is None or not is_explained(features, classes):
        return None
    noise = np.square(screen.within(slow, classes)).mean(axis=1)
    if classes[-1] > FEW_STEPS and (noise < 0.1).any():  # States that last, with no noise in them.
        return None
    return classes if _cost_of_steps(slow, classes, noise) < _cost_of_series(slow) else None


def _slowest(features: Floats) -> Doubles:
    """Return the combinations of the features that change most slowly, with noise of size 1."""
    rows = features.astype(np.float64)
    changes = np.diff(rows, axis=1)
    noise, axes = np.linalg.eigh(changes @ changes.T / (2 * changes.shape[1]))
    is_real = noise > 1e-6 * noise[-1]
    rows = (axes[:, is_real] / np.sqrt(noise[is_real])).T @ rows
    variances, axes = np.linalg.eigh(rows @ rows.T / rows.shape[1])
    by_chance = 1 + 2 * math.sqrt(len(rows) / rows.shape[1])
    count = np.clip(np.count_nonzero(variances > by_chance), 1, _MOST_DIRECTIONS)
    slow: Doubles = axes[:, -count:].T @ rows
    return slow


def _cut(slow: Doubles) -> Indices | None:
    """Return each row's class, by binary segmentation. There may be no cut, or too many."""
    width, size = slow.shape
    sums = np.vstack([np.zeros(width), np.cumsum(slow.T, axis=0)])
    penalty = 2 * width + 1.5 * math.log(size)

    def best(start: int, stop: int) -> int | None:
        if stop - start < 2:
            return None
        before = np.arange(1, stop - start)
        shares = before / (stop - start)
        gaps = sums[start + 1 : stop] - sums[start] - shares[:, None] * (sums[stop] - sums[start])
        gains = np.square(gaps).sum(axis=1) / (before * (1 - shares))
        return start + 1 + int(gains.argmax()) if gains.max() > penalty else None

    cuts, pending = [], [(0, size)]
    while pending:
        start, stop = pending.pop()
        if (cut := best(start, stop)) is not None:
            cuts.append(cut)
            pending += [(start, cut), (cut, stop)]
        if _SHORTEST_CLASS * len(cuts) > size:
            return None
    # An early cut was placed with other steps in view. Each is placed anew between its neighbours.
    kept = [0]
    for stop in [*sorted(cuts), size][1:]:
        if (cut := best(kept[-1], stop)) is not None:
            kept.append(cut)
    return np.searchsorted(np.sort(kept[1:]), np.arange(size), "right") if kept[1:] else None


def _cost_of_steps(slow: Doubles, classes: Indices, noise: Doubles) -> float:
    """Return minus twice the log-likelihood of the noise, the levels and the places of the cuts."""
    sizes, size = np.bincount(classes), len(classes)
    noise = np.maximum(noise, 1e-3)
    between = np.maximum(np.square(slow).mean(axis=1) - noise, 0)
    levels = np.log1p(np.outer(between / noise, sizes)).sum() + len(slow) * len(sizes)
    places = 2 * (len(sizes) - 1) * math.log(size / len(sizes))
    return float(size * np.log(noise).sum() + levels + places)


def _cost_of_series(slow: Doubles) -> float:
    """Return the same for the best autoregression of order 1 plus noise, by Whittle's formula."""
    from scipy.fft import dct

    size = slow.shape[1]
    power = np.square(dct(slow, norm="ortho")[:, 1:])
    decay = np.exp(-1 / np.geomspace(0.5, size, 16))[:, None]
    wander = (1 - decay**2) / (1 + decay**2 - 2 * decay * np.cos(np.pi * np.arange(1, size) / size))
    noise = np.append(0, np.geomspace(0.003, 30, 15))
    spectra = (wander + noise[:, None, None]).reshape(-1, size - 1)
    costs = np.log(power @ (1 / spectra).T / (size - 1)) + np.log(spectra).mean(axis=1)
    return float(size * costs.min(axis=1).sum())


def levels_of(values: Floats, classes: Indices) -> Doubles:
    """Return each class's median row, as [class, column]."""
    parts = np.split(values, np.flatnonzero(np.diff(classes)) + 1)
    return np.array([np.quantile(part, [0.25, 0.5, 0.75], axis=0).mean(axis=0) for part in parts])


def are_same_classes(x_levels: Doubles, y_levels: Doubles) -> bool:
    """Return whether two samples step through the same levels, as two sorted ones do.

    The states of two series, or two sets of patients, are no more alike than chance makes them.
    """
    from scipy.spatial.distance import cdist

    a, b = sorted((x_levels, y_levels), key=len)
    scale = np.hypot(a.std(axis=0), b.std(axis=0))
    a, b = ((own - own.mean(axis=0)) / np.where(scale > 0, scale, 1) for own in (a, b))
    costs = cdist(a, b, "sqeuclidean")
    nearest = np.median(np.sort(costs, axis=1)[:, :4], axis=0)
    has_twins = a.shape[1] > 2 and nearest[0] < 0.3 * nearest[1]
    return bool(has_twins or _warped(costs) < 0.6 * _warped(costs[::-1]))


def _warped(costs: Doubles) -> float:
    """Return the least sum of the costs along a path between opposite corners."""
    best = np.cumsum(costs[0])
    for row in costs[1:]:
        entered = row + np.minimum(best, np.append(np.inf, best[:-1]))
        along = np.cumsum(row)
        best = along + np.minimum.accumulate(entered - along)
    return float(best[-1])
