"""CDAN's conditioning of features on predicted classes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Exported
from shiftgauge._base.types import Data, Floats, Seed
from shiftgauge._engine import Sample
from shiftgauge._engine.data.arrays import feature_names


class MultilinearMap(BaseEstimator, Exported):  # type: ignore[misc]
    """The outer product f (x) g of features and class probabilities, exact or randomised.

    Inner products of its output are <f, f'> <g, g'>; for the randomised map, on average. Use one
    fitted map for both domains.

    Parameters
    ----------
    n_components : int, optional
        By default the map is exact, and column ``i * n_classes + c`` is feature i times class c.
        Otherwise it is (f R_f) * (g R_g) / sqrt(n_components), for standard normal R_f and R_g.
    random_state : optional
        Whatever `numpy.random.default_rng` takes.

    Examples
    --------
    >>> sg.MultilinearMap().fit_transform([[1, 2]], [[0.25, 0.75]])
    array([[0.25, 0.75, 0.5 , 1.5 ]])
    """

    def __init__(self, *, n_components: int | None = None, random_state: Seed = None) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, features: Data, probabilities: Data) -> MultilinearMap:
        """Note the widths, and draw the random matrices."""
        f, g = _engine.as_pairs(features, probabilities, ("features", "probabilities"))
        self.projections_: Any = None
        if self.n_components is not None:
            count = checks.whole("n_components", self.n_components, 1)
            rng = np.random.default_rng(self.random_state)
            self.projections_ = tuple(rng.standard_normal((side.width, count)) for side in (f, g))
        self.n_features_in_, self.n_classes_ = f.width, g.width
        self._columns = f.columns, g.columns
        return self

    @property
    def feature_names_in_(self) -> Any:
        """The names of the features' columns in `fit`, if they are all text."""
        check_is_fitted(self)
        return feature_names(self._columns[0])

    def transform(self, features: Data, probabilities: Data) -> Floats:
        """Return the mapped rows, one for each pair of features and probabilities."""
        check_is_fitted(self)
        f, g = samples = _engine.as_pairs(features, probabilities, ("features", "probabilities"))
        if (f.width, g.width) != (self.n_features_in_, self.n_classes_):
            raise ValueError(
                f"the map was fitted on {self.n_features_in_} features and {self.n_classes_} "
                f"classes, not {f.width} and {g.width}"
            )
        dtype = _engine.result_dtype(samples)
        a, b = (
            sample.aligned_with(Sample("the fitted rows", sample.on_host(), 0.0, columns))
            .on_host()
            .astype(dtype, copy=False)
            for sample, columns in zip(samples, self._columns, strict=True)
        )
        if self.projections_ is None:
            n_bytes = f.size * f.width * g.width * dtype.itemsize
            checks.require_memory(n_bytes, "the exact multilinear map", "set n_components")
            mapped = (a[:, :, None] * b[:, None, :]).reshape(f.size, -1)
        else:
            of_f, of_g = (matrix.astype(dtype, copy=False) for matrix in self.projections_)
            mapped = (a @ of_f) * (b @ of_g) / math.sqrt(of_f.shape[1])
        return _engine.delivered(mapped, samples) if f.device or g.device else mapped

    def fit_transform(self, features: Data, probabilities: Data) -> Floats:
        """Fit the map to these rows, and return them mapped."""
        return self.fit(features, probabilities).transform(features, probabilities)
