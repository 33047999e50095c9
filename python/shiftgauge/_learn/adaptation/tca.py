"""Transfer component analysis, and its class-conditional form."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

from shiftgauge._base import categories, checks
from shiftgauge._base.types import Data, Doubles, Flags, Seed
from shiftgauge._engine.kernels.classes import Kernel
from shiftgauge._learn.adaptation.pencil import Solution
from shiftgauge._learn.adaptation.projection import Projection, Solve, mean_gap
from shiftgauge._learn.divergence.domains import as_classes

_Solver = Literal["auto", "dense", "matrix-free", "nystrom"]
_Scaling = Literal["auto", "kernel", "unit", "whiten"]


class TCA(Projection):
    """Transfer component analysis: a projection that keeps variance and aligns the domains' means.

    It minimises tr(W'KMKW) + mu tr(W'W) subject to W'KHKW = I, and maps a row x to k(x, X) W.
    Under ``scaling="kernel"`` the penalty is mu tr(W'KW), and M has a Frobenius norm of 1.

    Parameters
    ----------
    n_components : int
        Components past the data's rank are dropped, with a warning.
    kernel : Kernel or "primal", optional
        By default `Gaussian` at the median distance. ``"primal"`` puts the data matrix in K's
        place, and needs no choice of solver. A search can vary its fields, as in ``kernel__sigma``.
    mu : float
        The smaller it is, the more alignment counts against variance.
    solver : {"auto", "dense", "matrix-free", "nystrom"}
        The first two are exact; ``"matrix-free"`` never stores K. ``"auto"`` takes the faster
        of them up to 20,000 rows, and Nystrom above. One that falls short gives way to the next
        more exact.
    scaling : {"auto", "kernel", "unit", "whiten"}
        ``"kernel"`` gives each component length 1 in the kernel's space, which keeps the distances
        between rows. ``"unit"`` gives each column of W length 1, as published accuracy tables do.
        ``"whiten"`` keeps the constraint, which gives faint components as much weight as strong.
        ``"auto"`` is ``"kernel"`` for a kernel with a bandwidth, and otherwise ``"unit"``.
    standardize : bool
        Scale the columns to unit variance first. Tables with mixed units need it.
    n_landmarks : int
        The rank of Nystrom's approximation.
    random_state : optional
        It draws the landmarks, and the matrix-free solver's start, which is fixed by default.

    Attributes
    ----------
    components_ : ndarray, shape (n_components_, len(points_))
        W', so that the projection is ``gram(X, points_, kernel=kernel_) @ components_.T``.
    points_ : ndarray or None
        The training rows, after any scaling; Nystrom's landmarks; or None for ``"primal"``.
    eigenvalues_, objective_
        Each component's scatter over its penalty, largest first, and the sum of their inverses.
    kernel_, solver_, n_components_, scaler_
        The fitted kernel, and the solver, number of components and scaler that were used.

    Examples
    --------
    >>> X = [[0, -1], [0, 1], [3, -1], [3, 1]]  # the domains differ in the first column
    >>> tca = sg.TCA(n_components=1, kernel="primal").fit(X, sample_domain=[1, 1, -1, -1])
    >>> abs(tca.components_).round(3)
    array([[0., 1.]])
    """

    def __init__(
        self,
        *,
        n_components: int = 30,
        kernel: Kernel | Literal["primal"] | None = None,
        mu: float = 1.0,
        solver: _Solver = "auto",
        scaling: _Scaling = "auto",
        standardize: bool = False,
        n_landmarks: int = 1500,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.mu = mu
        self.solver = solver
        self.scaling = scaling
        self.standardize = standardize
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def _solution(self, solve: Solve, in_source: Flags, y: Data) -> Solution:
        return solve(mean_gap(in_source, ~in_source)[:, None])


class JDA(Projection):
    """Joint distribution adaptation: `TCA` that also aligns each class, by pseudo-labels.

    As in Long et al. (2013), rows are scaled to length 1 before the kernel and after the
    projection, and M is scaled to Frobenius norm 1, so `mu` is their lambda. Each round labels the
    target rows by their nearest source row.

    Parameters
    ----------
    n_iter : int
        The most rounds; the first has no class terms.
    n_components, kernel, mu, solver, scaling, standardize, n_landmarks, random_state
        As in `TCA`, whose attributes it has too.

    Attributes
    ----------
    n_iter_ : int
        The rounds that it took for the pseudo-labels to stop changing, or `n_iter`.
    """

    def __init__(
        self,
        *,
        n_components: int = 30,
        kernel: Kernel | Literal["primal"] | None = None,
        mu: float = 1.0,
        n_iter: int = 10,
        solver: _Solver = "auto",
        scaling: _Scaling = "auto",
        standardize: bool = False,
        n_landmarks: int = 1500,
        random_state: Seed = None,
    ) -> None:
        self.n_iter = n_iter
        self.n_components = n_components
        self.kernel = kernel
        self.mu = mu
        self.solver = solver
        self.scaling = scaling
        self.standardize = standardize
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def _adjusted(self, rows: Doubles) -> Doubles:
        unit: Doubles = normalize(rows)
        return unit

    def _solution(self, solve: Solve, in_source: Flags, y: Data) -> Solution:
        rounds = checks.whole("n_iter", self.n_iter, 1)
        if y is None:
            raise ValueError(
                "JDA requires y to be passed, but the target y is None; "
                "pass the source rows' classes"
            )
        if isinstance(y, np.ma.MaskedArray) and y.size == len(in_source):
            # The target's classes are never read, so they may be masked.
            y = np.ma.array(y.data.ravel(), mask=np.ma.getmaskarray(y).ravel() & in_source)
        given = categories.one_per_row("y", y, "X", len(in_source))[in_source]
        known = categories.encode("y", as_classes("y", given, "the source", len(given)), {})
        classes, labels = range(known.max() + 1), np.full(len(in_source), -1)
        labels[in_source] = known
        # E has a column for the gap between the domains, and after the first round one per class.
        gaps = [len(classes) ** 0.5 * mean_gap(in_source, ~in_source)]
        for round_number in range(1, rounds + 1):
            self.n_iter_ = round_number
            e = np.column_stack(gaps)
            solution = solve(e / np.linalg.norm(e.T @ e) ** 0.5)  # M then has Frobenius norm 1
            if round_number == rounds:
                break
            z = solution.embedding
            guessed = known[pairwise_distances_argmin(z[~in_source], z[in_source])]
            if np.array_equal(guessed, labels[~in_source]):
                break
            labels[~in_source] = guessed
            gaps[1:] = [
                mean_gap((labels == c) & in_source, (labels == c) & ~in_source) for c in classes
            ]
        return solution

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
