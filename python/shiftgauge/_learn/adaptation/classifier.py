"""Adapt, then classify, in one estimator."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import _safe_indexing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from shiftgauge import _engine
from shiftgauge._base import categories
from shiftgauge._base.names import feature_names
from shiftgauge._base.public import Exported
from shiftgauge._base.types import Data
from shiftgauge._learn.adaptation import inputs, routing
from shiftgauge._learn.divergence import domains, pooling


class AdaptedClassifier(ClassifierMixin, BaseEstimator, Exported):  # type: ignore[misc]
    """Fits a transformer on both domains, and a classifier on the transformed source rows.

    Put any preprocessing in `transformer`. It gets the rows as they are, with their missing values,
    text and column types. An outer Pipeline would not apply its steps to `X_target`, and
    cross-validation splits `X_target` too if it has as many rows as `X`.

    Parameters
    ----------
    transformer
        `TCA`, `JDA` or another whose ``fit`` takes ``sample_domain``. It may lie at any depth in a
        Pipeline, ColumnTransformer or FeatureUnion, whether metadata routing is on or off.
    estimator
        A scikit-learn classifier. Both are cloned, to ``transformer_`` and ``estimator_``.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> source, target = [[0, -1], [0.2, 1]], [[3, -1], [3.2, 1]]
    >>> tca = sg.TCA(n_components=1, kernel="primal")
    >>> model = sg.AdaptedClassifier(tca, KNeighborsClassifier(1))
    >>> model.fit(source, ["down", "up"], X_target=target).predict(target).tolist()
    ['down', 'up']
    """

    __metadata_request__fit = {"X_target": True}  # noqa: RUF012

    def __init__(self, transformer: Any, estimator: Any) -> None:
        self.transformer = transformer
        self.estimator = estimator

    def fit(self, X: Data, y: Data, *, X_target: Data | None = None) -> AdaptedClassifier:
        """Learn from the labelled source, `X` and `y`, and from unlabelled rows of the target."""
        if X_target is None:
            raise ValueError("fit needs X_target=, unlabelled rows of the domain to adapt to")
        source, target = inputs.as_table("X", X), inputs.as_table("X_target", X_target)
        target = domains.aligned("X_target", target, "X", source)
        m, n = domains.count_rows(source), domains.count_rows(target)
        labels = domains.as_classes("y", y, "X", m)
        codes = np.concatenate([categories.encode("y", labels, {}), np.full(n, -1)])

        for name in ("classes_", "n_features_in_"):  # a fit that fails leaves no half of the last
            self.__dict__.pop(name, None)
        self._columns = _engine.column_names(source) or _engine.column_names(target)
        self._frame = next((type(rows) for rows in (source, target) if inputs.is_frame(rows)), None)
        if len(source.shape) == 2:  # a list of documents has no columns
            self.n_features_in_ = source.shape[1]
        source, target = self._as_in_fit("X", source), self._as_in_fit("X_target", target)
        pooled = pooling.stacked(
            pooling.in_common_precision(source, target), pooling.in_common_precision(target, source)
        )

        transformer = clone(self.transformer)
        routing.fit_on_domains(transformer, pooled, codes, np.repeat([1, -1], [m, n]))
        seen = transformer.transform(_safe_indexing(pooled, np.arange(m)))
        self.estimator_ = clone(self.estimator).fit(seen, labels)
        self.transformer_, self.classes_ = transformer, self.estimator_.classes_
        return self

    @property
    def feature_names_in_(self) -> Any:
        """The names of the columns in `fit`, if they are all text."""
        check_is_fitted(self)
        return feature_names(self._columns)

    def _as_in_fit(self, name: str, rows: Data) -> Data:
        """Return the rows with the columns, and in the kind of table, that `fit` was given."""
        names = _engine.column_names(rows)
        if names and self._columns:
            rows = domains.in_order(name, rows, "the training rows", self._columns)
        width = rows.shape[1] if len(rows.shape) == 2 else 1
        if width != getattr(self, "n_features_in_", 1):
            raise ValueError(
                f"the training rows and {name} must have the same number of columns, "
                f"not {getattr(self, 'n_features_in_', 1)} and {width}"
            )
        if self._frame and self._columns:
            return inputs.as_frame(name, rows, self._frame, self._columns)
        return inputs.as_array(name, rows) if names else rows

    def _transformed(self, X: Data) -> Any:
        check_is_fitted(self)
        return self.transformer_.transform(self._as_in_fit("X", inputs.as_table("X", X)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def predict(self, X: Data) -> Any:
        """Return the class of each row, from either domain."""
        rows = self._transformed(X)
        return self.estimator_.predict(rows)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Any:
        """Return the estimator's probabilities, as [row, class]."""
        rows = self._transformed(X)
        return self.estimator_.predict_proba(rows)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Data) -> Any:
        """Return the estimator's scores for the transformed rows."""
        rows = self._transformed(X)
        return self.estimator_.decision_function(rows)
