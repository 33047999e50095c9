"""What a detector measures of each row. The formulas are in cpp/monitor/features.hpp."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shiftgauge import _core, _engine
from shiftgauge._base import progress
from shiftgauge._base.types import Doubles, Floats, Indices
from shiftgauge._engine.kernels import bandwidth, fitting
from shiftgauge._engine.kernels.classes import Gaussian
from shiftgauge._stats.sketch import landmarks
from shiftgauge._stream.detector import coarse

ROUNDING = 2.0**-22
"""A value is outside a range only if it passes an end by this share, which float32 cannot add."""

_TRIMMED = 0.01  # This share of each tail has no say in a column's centre and spread.
_FITTED_ROWS = 20_000
_MIXED_ROWS = 2048  # Each landmark is a mixture of at most this many rows.
# The spread of a constant column is this share of its value, which dwarfs float32's rounding.
_CONSTANT_SPREAD = 1e-4


class FeatureMap(NamedTuple):
    """Holds what the core needs to compute a row's features. It reads the fields by these names."""

    centre: Doubles
    spread: Doubles
    low: Doubles
    high: Doubles
    kernel_scale: Doubles
    landmarks: Floats
    whitener: Floats
    rate: float

    @property
    def n_joint(self) -> int:
        """The number of joint features. The marginal ones follow them, column by column."""
        return self.whitener.shape[1]

    def features(self, rows: Floats) -> Floats:
        """Return the features of the rows, as [row, feature]."""
        values = np.ascontiguousarray(rows, np.float64)
        return _core.stream_features(progress.runtime(), self, values)

    def marginal_bounds(self) -> tuple[Floats, Floats]:
        """Return the least and the greatest value that each marginal feature can take."""
        extremes = self.centre + np.array([[-np.inf], [0], [np.inf]])
        marginal = self.features(extremes)[:, self.n_joint :]
        return marginal.min(axis=0), marginal.max(axis=0)

    def outside(self) -> Indices:
        """Return the places, among the marginal features, of those for a value out of range."""
        return _core.marginal_features * np.arange(1, len(self.centre) + 1) - 1


def feature_map(
    rows: Floats, n_landmarks: int, standardise: bool, rng: np.random.Generator
) -> FeatureMap:
    """Return the map of a reference. Unless `standardise`, the kernel keeps the rows' scales."""
    centre, spread = _centre_and_spread(rows, rng)
    kernel_scale = spread if standardise else np.ones_like(spread)
    # A table's codebooks score a value that is out of range one unit past all the others.
    low, high = coarse.ends(rows, longest_step=np.inf if standardise else 1)
    chosen = rng.choice(len(rows), min(len(rows), _MIXED_ROWS), replace=False)
    with np.errstate(over="ignore"):
        low, high = low - ROUNDING * abs(low), high + ROUNDING * abs(high)
        units: Floats = (rows[chosen] - centre) / kernel_scale
    units = _mixtures(units.clip(-_core.furthest_value, _core.furthest_value), n_landmarks, rng)

    points = _engine.as_sample("the landmarks", units)
    sigma = bandwidth.pooled_median([points], "euclidean")
    gram = _engine.small_gram(fitting.formula_for(Gaussian(sigma=sigma), [points]), points)
    padding = -n_landmarks % _core.feature_padding
    return FeatureMap(
        centre=centre,
        spread=spread,
        low=low,
        high=high,
        kernel_scale=kernel_scale,
        landmarks=np.pad(units.T, [(0, 0), (0, padding)]).astype(np.float32, "C"),
        whitener=np.pad(landmarks.whitening(gram).T, (0, padding)).astype(np.float32, "C"),
        rate=0.5 / sigma**2,
    )


def _mixtures(rows: Doubles, count: int, rng: np.random.Generator) -> Floats:
    """Return draws from the normal law with the rows' mean and covariance. None is a real row."""
    mean = rows.mean(axis=0)
    weights = rng.standard_normal((count, len(rows))) / np.sqrt(len(rows))
    mixed = mean + _engine.inner_products(weights, np.ascontiguousarray((rows - mean).T))
    return np.asarray(mixed, np.float32)


def _centre_and_spread(rows: Floats, rng: np.random.Generator) -> tuple[Doubles, Doubles]:
    """Return each column's mean and positive standard deviation, which outliers do not sway."""
    if len(rows) > _FITTED_ROWS:
        rows = rows[np.sort(rng.choice(len(rows), _FITTED_ROWS, replace=False))]
    values = np.asarray(rows, np.float64)
    low = np.quantile(values, _TRIMMED, axis=0, method="higher")
    high = np.quantile(values, 1 - _TRIMMED, axis=0, method="lower")
    # A column that is nearly always one value has no spread but that of its tails.
    values = np.where(low < high, values.clip(low, high), values)
    magnitude = np.maximum(abs(values).max(axis=0), np.sqrt(np.finfo(float).tiny))
    values /= magnitude  # Their squares can now neither overflow nor vanish.
    is_constant = values.min(axis=0) == values.max(axis=0)
    spread = np.where(is_constant, _CONSTANT_SPREAD, values.std(axis=0)) * magnitude
    # They are rounded, since the mean of a column with one value among zeros would tell that value.
    return coarse.rounded(values.mean(axis=0) * magnitude, spread), coarse.rounded(spread, spread)
