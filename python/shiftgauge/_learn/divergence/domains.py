"""A domain's rows, as the user's models take them and as the core scans them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import categories, checks
from shiftgauge._base.types import Data, Indices
from shiftgauge._learn.divergence import mixed, pooling
from shiftgauge._learn.divergence.pooling import is_sparse


def as_rows(name: str, data: Data) -> Data:
    """Return the rows as given, except that numbers in a list or a 1-D array become a matrix."""
    categories.refuse_masked(name, data)
    data = mixed.as_frame(data)
    if is_sparse(data):
        data = data if data.ndim == 2 else data.reshape(-1, 1)
    elif not hasattr(data, "__len__"):
        raise TypeError(f"{name} must be rows of data, not a {type(data).__name__}")
    if count_rows(data) == 0:
        raise ValueError(f"{name} has no rows")
    if not hasattr(data, "shape") and isinstance(data[0], (str, dict)):
        return data  # documents or records, which the user's model encodes
    is_list = not hasattr(data, "shape")
    if is_list or (len(data.shape) == 1 and np.asarray(data).dtype.kind in "biuf"):
        holds_images = np.ndim(data[:1]) > 2
        return np.asarray(data) if holds_images else _engine.as_grid(name, data)
    return data


def count_rows(rows: Data) -> int:
    return int(rows.shape[0] if is_sparse(rows) else len(rows))


def method_of(name: str, owner: Any, method: str) -> Callable[[Data], Any]:
    """Return the object's method, or the object itself if it is a plain callable."""
    function = getattr(owner, method, owner)
    if isinstance(owner, type) or not callable(function):
        raise TypeError(
            f"{name} must be a callable or a fitted object with {method}(), not {owner!r:.80}"
        )
    return function


def represented(name: str, rows: Data, representation: Any) -> Data:
    """Return the representation's output for the rows, or the rows if there is none."""
    if representation is None:
        return rows
    seen = method_of("representation", representation, "transform")(rows)
    seen = as_rows(f"the representation of {name}", seen)
    if count_rows(seen) != count_rows(rows):
        raise ValueError(
            f"representation must return one row for each of the {count_rows(rows)} rows of "
            f"{name}, not {count_rows(seen)}"
        )
    return seen


class Domain:
    """Holds one domain's rows twice: `rows` are for the model, and `seen` for the hypotheses.

    If `beside` holds the rows of another domain, the hypotheses see these in a common precision
    with those. The model always gets the real rows, since its errors on them are real.
    """

    def __init__(
        self, name: str, rows: Data, representation: Any = None, beside: Data | None = None
    ) -> None:
        self.name, self.rows, self.size = name, rows, count_rows(rows)
        matched = pooling.in_common_precision(rows, beside)
        self.has_other_float_type = matched is not rows
        self.seen_name = name if representation is None else f"the representation of {name}"
        self.seen = represented(name, matched, representation)
        _require_finite(self.seen_name, self.seen)


def source_and_target(
    source: Data, target: Data, representation: Any = None, *, match_precision: bool = True
) -> tuple[Domain, Domain]:
    """Return the two checked domains, with the target's columns in the source's order."""
    source = as_rows("source", source)
    target = aligned("target", as_rows("target", target), "source", source)
    return (
        Domain("source", source, representation, target if match_precision else None),
        Domain("target", target, representation, source if match_precision else None),
    )


def aligned(name: str, rows: Data, model_name: str, model: Data) -> Data:
    """Return the rows with the model's columns, which are matched by name if both have names."""
    own, wanted = _engine.column_names(rows), _engine.column_names(model)
    if own and wanted:
        return in_order(name, rows, model_name, wanted)
    model_shape: Any = getattr(model, "shape", ())
    shape: Any = getattr(rows, "shape", ())
    if len(model_shape) == 2 and len(shape) == 2 and model_shape[1] != shape[1]:
        raise ValueError(
            f"{model_name} and {name} must have the same number of columns, "
            f"not {model_shape[1]} and {shape[1]}"
        )
    return rows


def in_order(name: str, frame: Data, model_name: str, columns: list[Hashable]) -> Data:
    """Return the frame with its columns in the model's order, or raise if their names differ."""
    own = _engine.column_names(frame) or []
    if own == columns:
        return frame
    _engine.column_order(name, own, model_name, columns)
    return frame.select(columns) if hasattr(type(frame), "select") else frame[columns]


def _require_finite(name: str, rows: Data) -> None:
    """Refuse NaN and infinity, but leave text to the user's models.

    A comparison with NaN is quietly false, so a model could give a class for it with no error.
    """
    if is_sparse(rows):
        if rows.dtype.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, not {rows.dtype}")
        entries = rows.tocoo()
        if not (finite := np.isfinite(entries.data)).all():
            i = finite.argmin()
            raise ValueError(
                f"{'NaN' if np.isnan(entries.data[i]) else 'infinity'} in {name} at row "
                f"{entries.row[i]}, column {entries.col[i]}; "
                "drop or replace values that are not finite"
            )
    elif names := _engine.column_names(rows):
        for column in names:
            if (values := np.asarray(rows[column])).dtype.kind == "f":
                _engine.as_sample(name, values, [column])
    else:
        holds_floats = "float" in str(getattr(rows, "dtype", ""))  # in NumPy's or PyTorch's terms
        if holds_floats and "cpu" in str(getattr(rows, "device", "cpu")):
            _engine.as_sample(name, rows.reshape(len(rows), -1))


class Features(NamedTuple):
    """Holds what the hypotheses see of some domains, as numbers."""

    parts: list[Any]
    """A dense matrix of floats for each domain, or one sparse matrix that holds them all."""
    names: list[Hashable] | None

    def pooled(self) -> Any:
        """Return the rows of all the domains as one matrix that scikit-learn takes."""
        if not is_sparse(self.parts[0]):
            return np.concatenate(self.parts)
        rows = self.parts[0].tocsr()
        if max(rows.nnz, *rows.shape) < 2**31:  # scikit-learn's trees take no wider indices
            rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
        return rows


def pooled_as_given(a: Data, b: Data) -> Data:
    """Return both domains' rows for the user's classifier, which may want column names or text."""
    if any(is_frame(a) and is_frame(b) for is_frame in (pooling.is_pandas, pooling.is_polars)):
        return pooling.stacked(a, b)
    if hasattr(type(a), "iloc") and hasattr(type(b), "iloc"):  # series, such as of documents
        return sys.modules["pandas"].concat([a, b])
    holds_text = isinstance(a, np.ndarray) and a.dtype.kind in "OSU"
    if holds_text or isinstance(a, (list, tuple)):
        return np.concatenate([np.asarray(rows, object) for rows in (a, b)])
    return features_of([Domain("source", a), Domain("target", b)]).pooled()


def features_of(domains: Sequence[Domain]) -> Features:
    """Return the domains as matrices of numbers. If any of them is sparse, so is the result."""
    if not any(is_sparse(domain.seen) for domain in domains):
        try:
            samples = _engine.as_samples({domain.seen_name: domain.seen for domain in domains})
        except TypeError as error:
            raise TypeError(
                f"{error}; encode it as numbers, or pass a fitted encoder as representation"
            ) from None
        names = next((sample.columns for sample in samples if sample.columns), None)
        return Features([sample.on_host() for sample in samples], names)
    from scipy import sparse

    parts = [
        sparse.csr_array(
            d.seen if is_sparse(d.seen) else _engine.as_sample(d.seen_name, d.seen).on_host()
        )
        for d in domains
    ]
    if len(widths := {part.shape[1] for part in parts}) > 1 or 0 in widths:
        raise ValueError(f"the domains must have the same columns, not {sorted(widths)} of them")
    if len(parts) == 2:  # a representation can give each domain its own float type
        parts = [pooling.in_common_precision(own, other) for own, other in (parts, parts[::-1])]
    stack = sparse.vstack(parts, "csr", np.float64).tocsc()
    stack.sum_duplicates()
    return Features([stack], None)


def as_classes(name: str, data: Data, owner: str, size: int) -> Any:
    """Return one hard class for each row, and refuse probabilities or scores."""
    if hasattr(type(data), "detach"):
        data = data.detach().cpu()
    advice = "pass hard classes, such as predict() gives, and not probabilities or scores"
    shape: Any = getattr(data, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        raise ValueError(f"{name} has {shape[1]} columns; {advice}")
    values = categories.one_per_row(name, data, owner, size)
    if values.dtype.kind == "O" and not any(isinstance(value, str) for value in values):
        values = np.array(values.tolist())
    if values.dtype.kind == "f" and (fractional := abs(values - values.round()) > 0).any():
        row = fractional.argmax()
        raise ValueError(f"{name} has {values[row]:.4g} at row {row}; {advice}")
    return values


class Classes:
    """Numbers the classes that labels and models use, in the order in which they appear."""

    def __init__(self) -> None:
        self._levels: categories.Levels = {}

    @property
    def values(self) -> list[Any]:
        return list(self._levels)

    @property
    def guessing_error(self) -> float:
        """The error of a uniform guess among the classes seen so far, or among two."""
        return 1 - 1 / max(2, len(self._levels))

    def of_labels(self, name: str, labels: Data, domain: Domain) -> Indices:
        """Return the number of each row's class."""
        codes = categories.encode(
            name, as_classes(name, labels, domain.name, domain.size), self._levels
        )
        if len({isinstance(value, str) for value in self._levels}) > 1:
            raise ValueError(
                f"with {name} the classes mix text and numbers, {self.values[:8]}, which are never "
                "equal; give labels and models the same classes"
            )
        return codes

    def check_coding(self, labels: Indices, predicted: Indices) -> None:
        """Warn if each side has a common class that the other lacks, as with 0 against -1."""
        count = len(self._levels)
        of_labels = np.bincount(labels, minlength=count) / len(labels)
        of_model = np.bincount(predicted, minlength=count) / len(predicted)
        never_predicted, never_labelled = of_labels[of_model == 0], of_model[of_labels == 0]
        if len(labels) >= 20 and min(never_predicted.sum(), never_labelled.sum()) >= 0.1:
            given = [self.values[i] for i in np.flatnonzero(of_labels)[:8]]
            found = [self.values[i] for i in np.flatnonzero(of_model)[:8]]
            checks.warn(
                f"the labels are {given} but the model predicts {found}; if those are two codings "
                "of the same classes, the errors are miscounted"
            )

    def of_model(self, name: str, model: Any, rows: Data, domain: Domain) -> Indices:
        """Return the number of the class that the model predicts for each row."""
        predicted = method_of(name, model, "predict")(rows)
        return self.of_labels(f"the output of {name} on {domain.name}", predicted, domain)
