"""Which averages a detector keeps, and how far each marginal feature may stray in them.

One limit for all features would suit only the most variable. A rare event, such as a missing cell,
barely moves its average, and yet a few of them close together may be far beyond chance. So each
feature is divided by a limit of its own, and a mock stream need only settle a factor common to all.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from shiftgauge._base.types import Doubles, Floats
from shiftgauge._stream.detector.features import FeatureMap

_SPANS = (4, 16, 64, 256, 1024, 4096)
_FEWEST_SPANS = 3  # The shorter ones alone could not tell a rare event from a run of them.
# What the reference never did may still happen. So each feature is taken to have reached its bound
# once more than it did. No mock stream leaves a range, so those features get more room: each column
# is taken to have left its range this many times, each time for this many runs.
_TIMES_OUTSIDE, _RUNS_OUTSIDE = 3, 1.5
_LEAST_LIMIT = 0.005  # Rounding cannot move a feature so far.


class Averaging(NamedTuple):
    """Holds the weights of the averages. The core reads the fields by these names."""

    gains: Floats
    """The weight of the newest row in each average."""
    rises: Floats
    """One over how far each marginal feature may rise, as [average, marginal feature]."""
    falls: Floats
    """The same for how far it may fall."""

    def departures(self, marginal: Floats) -> Floats:
        """Return the averages of the marginal features as shares of their limits."""
        return np.maximum(marginal * self.rises, -marginal * self.falls)


def fitted(
    features: Floats, mean: Floats, feature_map: FeatureMap, false_alarm_every: int, run_length: int
) -> Averaging:
    """Return the averaging for a reference, given its centred features in time order."""
    size, n_joint = len(features), feature_map.n_joint
    # A longer average would mostly hold the reference's own error, or would never fill.
    longest = max(min(size, false_alarm_every / 2), _SPANS[_FEWEST_SPANS - 1])
    spans = np.array([span for span in _SPANS if span <= longest])
    gains = 2 / (spans[:, None] + 1)

    marginal = features[:, n_joint:]
    stretches = np.minimum(spans // 2, run_length).tolist()
    by_stretch = {length: _moments(marginal, length) for length in set(stretches)}
    variance, skew = np.stack([by_stretch[length] for length in stretches], axis=1)
    events, lasting = np.ones((2, marginal.shape[1]))
    events[feature_map.outside()] = _TIMES_OUTSIDE
    lasting[feature_map.outside()] = _RUNS_OUTSIDE * run_length

    # An average forgets in about 1 / gain rows, so each feature has this many chances to stray.
    chances = np.maximum(false_alarm_every * gains, 1) * 2 * marginal.shape[1] * len(spans)
    z = -ndtri(1 / chances)
    weights = []
    for side, bound in zip((-1, 1), feature_map.marginal_bounds(), strict=True):
        jump = abs(bound - mean[n_joint:]) * lasting
        # These are the average's second and third cumulants. The reference's mean errs too.
        second = (variance + events * jump**2 / size) * (gains / (2 - gains) + 1 / size)
        third = (side * skew + events * jump**3 / size) * gains**3 / (1 - (1 - gains) ** 3)
        lean = np.divide(third, second, out=np.zeros_like(third), where=third > 0)
        limits = z * np.sqrt(second) + (z**2 - 1) / 6 * lean  # after Cornish and Fisher
        weights.append((1 / np.maximum(limits, _LEAST_LIMIT)).astype(np.float32))
    return Averaging(gains.ravel().astype(np.float32), rises=weights[1], falls=weights[0])


def _moments(centred: Floats, length: int) -> Doubles:
    """Return the second and third moments of sums over stretches of this length, for each row."""
    n_stretches = len(centred) // length
    sums = centred[: n_stretches * length].reshape(n_stretches, length, -1).sum(axis=1)
    squares = sums * sums
    totals = [own.sum(axis=0, dtype=np.float64) for own in (squares, squares * sums)]
    return np.array(totals) / (n_stretches * length)
