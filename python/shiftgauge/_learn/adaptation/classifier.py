"""Adapt, then classify, in one estimator."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from shiftgauge import _engine
from shiftgauge._base import categories
from shiftgauge._base.result import Exported
from shiftgauge._base.types import Data
from shiftgauge._engine.data.arrays import feature_names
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
        source, target = _as_input("X", X), _as_input("X_target", X_target)
        target = domains.aligned("X_target", target, "X", source)
        m, n = domains.count_rows(source), domains.count_rows(target)
        labels = domains.as_classes("y", y, "X", m)
        codes = np.concatenate([categories.encode("y", labels, {}), np.full(n, -1)])

        for name in ("classes_", "n_features_in_"):  # a fit that fails leaves no half of the last
            self.__dict__.pop(name, None)
        self._columns = _engine.column_names(source) or _engine.column_names(target)
        self._frame = next((type(rows) for rows in (source, target) if is_frame(rows)), None)
        if len(source.shape) == 2:  # a list of documents has no columns
            self.n_features_in_ = source.shape[1]
        source, target = self._as_in_fit("X", source), self._as_in_fit("X_target", target)
        pooled = pooling.stacked(
            pooling.in_common_precision(source, target), pooling.in_common_precision(target, source)
        )

        transformer = clone(self.transformer)
        fit_on_domains(transformer, pooled, codes, np.repeat([1, -1], [m, n]))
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
            return as_frame(name, rows, self._frame, self._columns)
        return as_array(name, rows) if names else rows

    def _transformed(self, X: Data) -> Any:
        check_is_fitted(self)
        return self.transformer_.transform(self._as_in_fit("X", _as_input("X", X)))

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


def is_frame(data: Data) -> bool:
    return pooling.is_pandas(data) or pooling.is_polars(data)


def _as_input(name: str, data: Data) -> Data:
    """Return a table with named columns, a sparse matrix or an array. Values are not checked."""
    categories.refuse_masked(name, data)
    if hasattr(type(data), "detach") or hasattr(type(data), "__dask_graph__"):
        return _engine.as_sample(name, data).on_host()
    if pooling.is_sparse(data):
        return domains.as_rows(name, data).tocsr()
    if _engine.column_names(data):
        return domains.as_rows(name, data)
    return as_array(name, data)


def as_array(name: str, data: Data) -> Any:
    """Return a matrix of floats or of objects, or else a 1-D array of documents or records."""
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not a table with rows of equal length: {error}") from None
    if array.ndim == 0:
        raise TypeError(f"{name} must be rows of data, not a {type(data).__name__}")
    if array.dtype.kind in "SU":  # NumPy has made text of any numbers that stood beside text
        array = np.asarray(data, object)
    elif array.dtype.kind in "biu":
        array = array.astype(np.float64)
    elif array.dtype == np.float16:  # scikit-learn's scalers would compute in it
        array = array.astype(np.float32)
    is_list_of_objects = array.ndim == 1 and array.dtype.kind == "O"
    if is_list_of_objects and any(isinstance(value, (str, bytes, dict)) for value in array):
        return array
    return _engine.as_grid(name, array)


def as_frame(name: str, rows: Data, frame: type, columns: list[Hashable]) -> Data:
    """Return the rows as a frame of the given pandas or Polars type."""
    wants_pandas = hasattr(frame, "iloc")
    if is_frame(rows) and pooling.is_pandas(rows) == wants_pandas:
        return rows
    array = _engine.as_grid(name, rows.toarray() if pooling.is_sparse(rows) else rows)
    if wants_pandas:
        return frame(array, columns=columns).infer_objects()
    # Polars works out a column's type from a list, but not from an array of objects.
    values = array.T.tolist() if array.dtype.kind == "O" else array.T
    return frame(dict(zip(columns, values, strict=True)), strict=False)


def fit_on_domains(transformer: Any, X: Data, y: Data, sample_domain: Data) -> None:
    """Fit the transformer, which must be the caller's own copy, since its requests may change."""
    if has_fit_parameter(transformer, "sample_domain"):
        transformer.fit(X, y, sample_domain=sample_domain)
        return
    parts = transformer.get_params(deep=True).values()
    takers = [part for part in parts if has_fit_parameter(part, "sample_domain")]
    names = _prefixed_names(transformer)
    is_routing = sklearn.get_config()["enable_metadata_routing"]
    if not takers or (len(names) == len(takers) and not is_routing):
        transformer.fit(X, y, **dict.fromkeys(names, sample_domain))
        return

    # A ColumnTransformer passes nothing on without metadata routing, and a FeatureUnion passes
    # everything to all its parts. Pipelines do without it above, as not every step supports it.
    with sklearn.config_context(enable_metadata_routing=True):
        for taker in takers:
            _request_domain(taker)
        transformer.fit(X, y, sample_domain=sample_domain)


def _prefixed_names(transformer: Any) -> list[str]:
    """Return the ``<step>__sample_domain`` arguments that reach steps through Pipelines alone."""
    if isinstance(transformer, Pipeline):
        steps = transformer.steps
        return [f"{name}__{inner}" for name, step in steps for inner in _prefixed_names(step)]
    return ["sample_domain"] if has_fit_parameter(transformer, "sample_domain") else []


def _request_domain(step: Any) -> None:
    """Make the step ask for ``sample_domain``, unless its user has said whether it should."""
    of_fit = getattr(get_routing_for_object(step), "fit", None)
    if of_fit is not None and of_fit.requests.get("sample_domain", False) is None:
        step.set_fit_request(sample_domain=True)
