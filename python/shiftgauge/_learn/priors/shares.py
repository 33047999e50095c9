"""The shares of the classes in the target, and their limits.

Maximum likelihood on calibrated probabilities (Alexandari, Kundaje and Shrikumar, 2020) is precise,
but only as right as the calibration. So it serves to choose what is measured: each row's
probabilities under the pooled rows' shares. Their mean on the target is then matched with a mix of
their means in the source's classes, which is right under label shift however poor the calibration.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri, stdtrit

from shiftgauge._base.types import Doubles, Indices
from shiftgauge._stats import deviations

_MOST_ROUNDS = 200
_SETTLED = 1e-5
_FAINTEST = 1e-9  # A singular value below this share of the largest is rounding.
_LEAST_VARIANCE = 1e-12
_TOLD_APART = 3  # Two classes must lie this many standard errors apart.
_SUM_WEIGHT = 1e3  # The equation that the shares sum to 1 counts this many times the strongest.


class Shares(NamedTuple):
    """Holds each class's estimated share, and its limits."""

    values: Doubles
    low: Doubles
    high: Doubles


def adjusted(probabilities: Doubles, ratios: Doubles) -> Doubles:
    """Return the probabilities after each class has become this many times as common."""
    scaled = probabilities * np.maximum(ratios, _FAINTEST)
    return scaled / scaled.sum(axis=1, keepdims=True)


def likeliest(target: Doubles, before: Doubles) -> Doubles:
    """Return the likeliest shares, by EM, for probabilities calibrated to the shares `before`."""
    shares = before
    for _ in range(_MOST_ROUNDS):
        ratios = shares / before
        shares, last = ratios * (1 / (target @ ratios) @ target) / len(target), shares
        if abs(shares - last).max() < _SETTLED:
            break
    return shares


def estimate(source: Doubles, codes: Indices, target: Doubles, confidence: float) -> Shares:
    """Return the target's shares, given calibrated probabilities and the source's labels.

    Classes that the probabilities cannot tell apart blur the others too, so they are also tried as
    one group. Each of them may then have any part of the group's share.
    """
    apart = _of_groups(source, codes, target, confidence, np.arange(source.shape[1]))
    groups = _lookalikes(source, codes)
    sizes = np.bincount(groups)
    if len(sizes) in (1, len(groups)):
        return apart
    values, low, high = (
        each[groups] for each in _of_groups(source, codes, target, confidence, groups)
    )
    low[sizes[groups] > 1] = 0
    if (high - low).sum() >= (apart.high - apart.low).sum():
        return apart
    parts = np.maximum(apart.values, _FAINTEST)
    return Shares(values * parts / np.bincount(groups, parts)[groups], low, high)


def _lookalikes(source: Doubles, codes: Indices) -> Indices:
    """Return each class's group. Two share one unless the odds between them part their rows."""
    logs, width = np.log(np.maximum(source, np.finfo(float).tiny)), source.shape[1]
    means, variances = np.empty((2, width, width))
    for code in range(width):
        own = logs[codes == code]
        odds = own[:, [code]] - own
        means[code], variances[code] = odds.mean(axis=0), odds.var(axis=0, ddof=1) / len(own)
    errors = np.sqrt(variances + variances.T + _LEAST_VARIANCE)
    return connected_components(abs(means + means.T) < _TOLD_APART * errors)[1]


def _of_groups(
    source: Doubles, classes: Indices, target: Doubles, confidence: float, groups: Indices
) -> Shares:
    """Return the shares of groups of classes, whatever the mix of the classes in each group."""
    m, n, width, codes = len(source), len(target), groups.max() + 1, groups[classes]
    members = [np.flatnonzero(groups == group) for group in range(width)]
    if width < len(groups):
        source, target = (side @ np.eye(width)[groups] for side in (source, target))
    counts, before = np.bincount(codes), source.mean(axis=0)
    first = likeliest(target, before)
    ratios = (m * before + n * first) / (m + n) / before
    source, target = adjusted(source, ratios), adjusted(target, ratios)
    means = np.array([source[codes == code].mean(axis=0) for code in range(width)])
    singular = np.linalg.svd(means, compute_uv=False)
    if singular[-1] < _FAINTEST * singular[0]:  # The probabilities cannot tell some classes apart.
        return Shares(first, np.zeros(width), np.ones(width))

    # In these coordinates the rows of a class have a mean of 1 for that class, and 0 for the rest.
    inverse = np.linalg.inv(means)
    source, target = source @ inverse, target @ inverse
    unbiased = target.mean(axis=0)
    deviations_of_source = source - np.eye(width)[codes]
    # A group may be all of one class in the target: its rarest, or the one furthest from its mean.
    of_classes = np.bincount(classes)
    fewest = np.array([of_classes[own].min() for own in members])
    offsets = np.array(
        [deviations_of_source[classes == c].mean(axis=0) for c in range(len(groups))]
    )
    least, most = (
        unbiased.clip(0, 1) @ [end(offsets[own], axis=0) for own in members]
        for end in (np.min, np.max)
    )
    deviations_of_source *= (unbiased / np.sqrt(fewest * (counts - 1)))[codes, None]
    from_source = deviations_of_source.T @ deviations_of_source
    from_source += _unseen_confusion(unbiased / fewest)
    from_target = (target - unbiased).T @ (target - unbiased) / (n * max(n - 1, 1))
    covariance = from_source + from_target
    values = _nearest_shares(unbiased, covariance + np.eye(width) / n**2)

    tail = (1 - confidence) / 2
    margins = np.sqrt(
        ndtri(tail) ** 2 * np.diag(from_source)
        + stdtrit(max(n - 1, 1), tail) ** 2 * np.diag(from_target)
    )
    # A normal interval is too short for a rare class. None may be shorter than labels would give.
    low = 1 - np.array([deviations.upper_share(n - n * share, n, tail) for share in values])
    high = np.array([deviations.upper_share(n * share, n, tail) for share in values])
    centres = unbiased.clip(0, 1)
    low, high = (
        np.minimum(low, centres - most - margins),
        np.maximum(high, centres - least + margins),
    )
    return Shares(values, low.clip(0, 1), high.clip(0, 1))


def _unseen_confusion(row_weights: Doubles) -> Doubles:
    """Return the covariance that is added if one more row of each class looks like another's.

    A source in which no row is confused does not show that none ever is.
    """
    width, squares = len(row_weights), row_weights**2
    between = (squares[:, None] + squares) / (width - 1)
    return np.diag(between.sum(axis=1)) - between


def _nearest_shares(unbiased: Doubles, covariance: Doubles) -> Doubles:
    """Return the shares, none of them negative, that are fewest standard errors from these."""
    if unbiased.min() < 0:
        variances, directions = np.linalg.eigh(covariance)
        whitening = directions.T / np.sqrt(np.maximum(variances, _LEAST_VARIANCE))[:, None]
        total = np.full(len(unbiased), _SUM_WEIGHT * abs(whitening).max())
        equations = np.vstack([whitening, total])
        unbiased = nnls(equations, equations @ unbiased, maxiter=30 * len(unbiased))[0]
    return unbiased / unbiased.sum()
