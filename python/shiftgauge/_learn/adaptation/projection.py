"""What TCA and JDA share: scikit-learn's conventions, scaling, and the choice of solver."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from shiftgauge import _engine
from shiftgauge._base import categories, checks
from shiftgauge._base.result import Exported, printable
from shiftgauge._base.types import Data, Doubles, Flags, Floats
from shiftgauge._engine import Sample
from shiftgauge._engine.kernels import fitting
from shiftgauge._engine.kernels.classes import Kernel, RadialKernel
from shiftgauge._learn.adaptation import solvers
from shiftgauge._learn.adaptation.pencil import Solution
from shiftgauge._learn.divergence import pooling
from shiftgauge._learn.divergence.pooling import scaler_for

_Self = TypeVar("_Self", bound="Projection")
_FLOATS = [np.float64, np.float32]

Solve = Callable[[Doubles], Solution]
"""Takes E, where M = EE', and returns the solution with its directions and embedding scaled."""


class Projection(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
    Exported,
):
    """Fits and applies the projection. A subclass says which gaps in means are to be closed."""

    __metadata_request__fit = {"sample_domain": True}  # noqa: RUF012

    def _solution(self, solve: Solve, in_source: Flags, y: Data) -> Solution:
        """Return the final solution, from one or more calls of `solve`."""
        raise NotImplementedError

    def _adjusted(self, rows: Doubles) -> Doubles:
        """Return the rows as the method wants them, before the kernel and after the projection."""
        return rows

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; if `deep`, with the kernel's fields, such as ``kernel__sigma``."""
        params: dict[str, Any] = super().get_params(deep)
        if deep:
            for name, value in fields_of(self.kernel).items():
                params[f"kernel__{name}"] = value
        return params

    def set_params(self: _Self, **params: Any) -> _Self:
        """Set parameters. One such as ``kernel__sigma`` replaces the kernel with a changed copy."""
        nested = [name for name in params if name.startswith("kernel__")]
        changes = {name.removeprefix("kernel__"): params.pop(name) for name in nested}
        if changes:
            params["kernel"] = with_fields(params.get("kernel", self.kernel), changes)
        super().set_params(**params)
        return self

    def fit(
        self: _Self, X: Data, y: Data | None = None, *, sample_domain: Data | None = None
    ) -> _Self:
        """Learn the projection from the rows of both domains.

        Parameters
        ----------
        X : array_like, shape (m + n, d)
        y : array_like, optional
            TCA ignores it, and JDA reads it for source rows alone.
        sample_domain : array_like, shape (m + n,)
            Positive for source rows and negative for target rows, as in skada; 0 is source too.
        """
        self._fit(X, y, sample_domain)
        return self

    def _fit(self, X: Data, y: Data, sample_domain: Data) -> None:
        count = checks.whole("n_components", self.n_components, 1)
        mu = checks.positive("mu", self.mu)
        scaling = self._scaling()
        self.__dict__.pop("components_", None)  # a fit that fails leaves no half of the last one
        self._columns = _engine.column_names(X)
        X = self._validated(X, ensure_min_samples=2)
        in_source = _in_source(sample_domain, len(X))
        self.scaler_: Any = None
        if self.standardize:
            self.scaler_ = scaler_for(X)
        else:
            self._check_units(X)
        solver = self._solver(self._prepared(X), count, scaling == "kernel")

        def solve(e: Doubles) -> Solution:
            if scaling == "kernel":
                e = e / np.linalg.norm(e.T @ e) ** 0.5
            rho, directions, embedding = solver.solve(e, mu, count)
            if not len(rho):  # constant data: one column of zeros keeps a pipeline going
                return Solution(rho, np.zeros((len(directions), 1)), np.zeros((len(X), 1)))
            scale = np.sqrt(rho) if scaling == "whiten" else np.linalg.norm(directions, axis=0)
            return Solution(rho, directions / scale, self._adjusted(embedding / scale))

        rho, directions, _ = self._solution(solve, in_source, y)
        self.solver_ = solver.name
        if len(rho) < count:
            if self.solver_ == "nystrom" and self.n_landmarks < min(count, len(X)):
                cause = "there are no more landmarks; raise n_landmarks or"
            else:
                cause = f"the data has rank {len(rho)} under this kernel;"
            checks.warn(
                f"dropped {count - len(rho)} of {count} components, since {cause} lower "
                "n_components"
            )
        self.points_ = _engine.stacked([solver.points]) if solver.points else None
        self.eigenvalues_, self.objective_ = rho, float((1 / rho).sum())
        self.n_components_ = self._n_features_out = directions.shape[1]
        self.components_ = solver.coefficients(directions).T

    def transform(self, X: Data) -> Floats:
        """Project rows of either domain, seen in `fit` or not."""
        check_is_fitted(self, "components_")
        X = self._validated(X, reset=False)
        rows = self._prepared(X)
        if self.points_ is None:
            embedding = rows.on_host() @ self.components_.T
        else:
            points = _engine.as_sample("points_", self.points_)
            embedding = solvers.product(self.kernel_._formula(), rows, points, self.components_.T)
        return _engine.narrowed(self._adjusted(embedding), X.dtype)

    def _validated(self, X: Data, **options: Any) -> Floats:
        """Return a dense matrix of floats, with a frame's columns in the order of `fit`."""
        categories.refuse_masked("X", X)
        given = _engine.column_names(X)
        if given and self._columns and given != self._columns and set(given) == set(self._columns):
            X = X[self._columns] if hasattr(X, "iloc") else X.select(self._columns)
        elif hasattr(type(X), "detach") or getattr(X, "dtype", None) == np.float16:
            X = _engine.as_sample("X", X).on_host()
        rows: Any = validate_data(self, X, dtype=_FLOATS, accept_sparse="csr", **options)
        if pooling.is_sparse(rows):  # as a one-hot encoder gives by default
            n_bytes = 16 * rows.shape[0] * rows.shape[1]
            checks.require_memory(
                n_bytes, "a dense copy of X", "reduce it first, as TruncatedSVD does"
            )
            rows = rows.toarray()
        return np.asarray(rows)

    def _prepared(self, X: Floats) -> Sample:
        """Return the rows as the kernel sees them: in float64, and after any scaling."""
        rows = np.asarray(X, np.float64)
        return _engine.as_sample(
            "X", self._adjusted(self.scaler_.transform(rows) if self.scaler_ else rows)
        )

    def _scaling(self) -> str:
        name = checks.choice("scaling", self.scaling, ("auto", "kernel", "unit", "whiten"))
        has_bandwidth = self.kernel is None or isinstance(self.kernel, RadialKernel)
        return name if name != "auto" else "kernel" if has_bandwidth else "unit"

    def _solver(self, rows: Sample, count: int, rooted: bool) -> solvers.Solver:
        """Fit the kernel, and return the solver that was asked for or that suits these rows."""
        name = checks.choice("solver", self.solver, ("auto", "dense", "matrix-free", "nystrom"))
        landmarks = checks.whole("n_landmarks", self.n_landmarks, 1)
        self.kernel_: Any = self.kernel
        if isinstance(self.kernel, str):
            checks.choice(
                "kernel, unless a kernel object such as sg.Gaussian(),", self.kernel, ["primal"]
            )
            return solvers.Dense(None, rows, rooted)
        self.kernel_ = fitting.definite(self.kernel)._fitted([rows])
        formula = self.kernel_._formula()
        chosen = solvers.automatic(rows.size, count) if name == "auto" else name
        if chosen == "dense":
            return solvers.Dense(formula, rows, rooted)
        if chosen == "nystrom":
            rng = _engine.generator(_seed(self.random_state), for_pass=False)
            nystrom = solvers.Nystrom(formula, rows, rooted, landmarks, rng)
            if nystrom.falls_short and name == "nystrom":
                checks.warn(
                    f"the landmarks hold only {nystrom.held:.0%} of the kernel matrix's trace, so "
                    "the components can be far from the exact ones; widen the kernel, raise "
                    'n_landmarks, or use solver="auto"'
                )
            if name == "nystrom" or not (nystrom.falls_short or landmarks < count):
                return nystrom
        # Any start leads to the same components, so a fit with no seed may as well be repeatable.
        rng = np.random.default_rng(0 if self.random_state is None else _seed(self.random_state))
        return solvers.MatrixFree(formula, rows, rooted, rng, may_store=name == "auto")

    def _check_units(self, X: Floats) -> None:
        """Warn if a few columns hold nearly all the variance, as they do in mixed units."""
        variances = X[:: 1 + len(X) // 10_000].var(axis=0, dtype=np.float64)
        order = np.argsort(-variances)[: np.count_nonzero(variances)]
        if len(order) < 2:
            return
        shares = np.cumsum(variances[order]) / variances.sum()
        few = int(np.searchsorted(shares, 0.9)) + 1
        if 4 * few <= len(order) or shares[0] > 0.99:
            names = getattr(self, "feature_names_in_", range(len(variances)))
            shown = ", ".join(printable(names[j]) for j in order[: min(few, 5)])
            if few > 5:
                shown += ", ..."
            checks.warn(
                f"{few} of {len(variances)} columns ({shown}) dominate the distances, with "
                f"{shares[few - 1]:.0%} of the variance, so the others will be all but ignored; "
                "if the columns are in different units, pass standardize=True"
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags


def _seed(random_state: Any) -> Any:
    """Return a seed for `default_rng`, which scikit-learn's RandomState has to be turned into."""
    legacy = isinstance(random_state, np.random.RandomState)
    return random_state.randint(2**31) if legacy else random_state


def _in_source(sample_domain: Data, size: int) -> Flags:
    """Return whether each row is from the source, after checking that both domains occur."""
    how = "positive for source rows and negative for target rows"
    if sample_domain is None:
        raise ValueError(
            f"fit needs sample_domain=, with a number for each row of X: {how}. In a Pipeline pass "
            "it as <step>__sample_domain, or under its own name if metadata routing is on, which a "
            "ColumnTransformer needs. To train a classifier on the source rows alone, use "
            "AdaptedClassifier"
        )
    values = categories.one_per_row("sample_domain", sample_domain, "X", size)
    in_source: Flags = _engine.as_sample("sample_domain", values).on_host()[:, 0] >= 0
    if in_source.all() or not in_source.any():
        raise ValueError(
            f"sample_domain marks every row as {'source' if in_source[0] else 'target'}, and both "
            f"domains are needed; it must be {how}"
        )
    return in_source


def mean_gap(source: Flags, target: Flags) -> Doubles:
    """Return the weights that give the mean over one set of rows less that over the other."""
    gap: Doubles = source / max(source.sum(), 1) - target / max(target.sum(), 1)
    return gap


def fields_of(kernel: Any) -> dict[str, Any]:
    """Return the kernel's fields. None stands for the default kernel, and "primal" has none."""
    if kernel is not None and not isinstance(kernel, Kernel):
        return {}
    chosen: Any = fitting.checked(kernel)
    return {field.name: getattr(chosen, field.name) for field in dataclasses.fields(chosen)}


def with_fields(kernel: Any, changes: dict[str, Any]) -> Any:
    """Return a kernel with these fields changed. Kernels are shared, so none is ever altered."""
    fields = fields_of(kernel)
    if unknown := [name for name in changes if name not in fields]:
        raise ValueError(
            f"Invalid parameter {unknown[0]!r} for kernel {kernel!r}. "
            f"Valid parameters are: {sorted(fields)!r}."
        )
    # A kernel has a sigma or a scale, so whichever is set takes the other's place.
    if changes.get("sigma") is not None:
        changes = {"scale": 1.0} | changes
    elif "scale" in changes:
        changes = {"sigma": None} | changes
    before: Any = fitting.checked(kernel)
    after = dataclasses.replace(before, **changes)
    return kernel if after == before else after
