"""Bounds beside the true target error, on real shifts with two classes each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import shiftgauge as sg
from benchmarks.harness import print_table
from tests.support import public_data

Labelled = tuple[np.ndarray, np.ndarray]


def shifts() -> Iterator[tuple[str, Labelled, Labelled]]:
    for a, b in ("CA", "AC", "AW"):
        pair = ((rows, labels > 5) for rows, labels in map(public_data.office, (a, b)))
        yield f"Office-Caltech, {a} to {b}", *pair
    for a, b in (("USPS", "MNIST"), ("MNIST", "USPS")):
        yield (
            f"{a} to {b}",
            *((rows, labels > 5) for rows, labels in map(public_data.digits, (a, b))),
        )
    for a, b in (("white", "red"), ("red", "white")):
        tables = (public_data.wine(colour).drop_duplicates().to_numpy() for colour in (a, b))
        yield f"wine, {a} to {b}", *((table[:, :-1], table[:, -1] >= 6) for table in tables)
    birds = public_data.penguins().dropna()
    rows, labels = birds.iloc[:, 2:6].to_numpy(), (birds.sex == "male").to_numpy()
    on_biscoe = (birds.island == "Biscoe").to_numpy()
    yield "penguins, Biscoe to the rest", *((rows[s], labels[s]) for s in (on_biscoe, ~on_biscoe))
    images, digits = load_digits(return_X_y=True)
    splits = {
        "digits, heavy to light ink": images.sum(axis=1) > np.quantile(images.sum(axis=1), 1 / 3),
        "digits, early to late writers": np.arange(len(images)) < 1200,
    }
    for name, first in splits.items():
        yield name, *((images[s], digits[s] > 4) for s in (first, ~first))


def good_models(rows: np.ndarray, labels: np.ndarray) -> list[Any]:
    models = [
        *(SVC(C=c) for c in (1, 10)),
        *(LogisticRegression(C=c, max_iter=2000) for c in (0.01, 1)),
        *(KNeighborsClassifier(k) for k in (3, 15)),
        RandomForestClassifier(random_state=0),
        ExtraTreesClassifier(random_state=0),
    ]
    return [make_pipeline(StandardScaler(), model).fit(rows, labels) for model in models]


def fitted_norm(rows: np.ndarray, errors: np.ndarray, sigma: float) -> float:
    """Return the norm of a kernel ridge fit to the errors, tuned by leaving one row out.

    The fit is shrunk, so the true chance of an error is likely to have a larger norm.
    """
    values, vectors = np.linalg.eigh(rbf_kernel(rows, gamma=0.5 / sigma**2))
    values, along = values.clip(0), vectors.T @ errors

    def held_out_loss(penalty: float) -> float:
        kept = values / (values + penalty)
        return np.mean(((errors - vectors @ (kept * along)) / (1 - vectors**2 @ kept)) ** 2)

    penalty = min(np.logspace(-4, 2, 13), key=held_out_loss)
    return float(np.sqrt(values @ (along / (values + penalty)) ** 2))


def weighted_row(name: str, source: Labelled, target: Labelled) -> list[str]:
    rng = np.random.default_rng(0)
    training, held = np.array_split(rng.permutation(len(source[0])), 2)
    model = make_pipeline(StandardScaler(), SVC()).fit(source[0][training], source[1][training])
    pooled, labels = np.vstack([source[0][held], target[0]]), np.r_[source[1][held], target[1]]
    errors, scaler, m = model.predict(pooled) != labels, StandardScaler().fit(pooled), len(held)
    rows = scaler.transform(pooled)
    bound = sg.weighted_error_bound(
        lambda x: model.predict(scaler.inverse_transform(x)), rows[:m], labels[:m], rows[m:]
    )
    some = rng.permutation(len(rows))[:1500]
    norm = fitted_norm(rows[some], errors[some], bound.weights.kernel.sigma)
    values = errors[m:].mean(), bound.observable, bound.mmd, bound.observable + norm * bound.mmd
    norms = norm, bound.break_even(0.5)
    return [name, *(f"{value:.2f}" for value in values), *(f"{each:.1f}" for each in norms)]


def row(name: str, source: Labelled, target: Labelled) -> list[str]:
    rng = np.random.default_rng(0)
    training, held = np.array_split(rng.permutation(len(source[0])), 2)
    models = good_models(source[0][training], source[1][training])
    model, x, labels, (y, truth) = models[0], source[0][held], source[1][held], target
    known = rng.choice(len(y), 100, replace=False)

    def bound(**options: Any) -> sg.ErrorBound:
        return sg.target_error_bound(model, x, labels, y, **options)

    def best_case(joint_error: float, **options: Any) -> float:
        return bound(**options).observable + joint_error

    def least_stump_error(seen: np.ndarray) -> float:
        """The joint error, from every target label: the least that one could rightly assume."""
        weights = np.repeat([1 / len(x), 1 / len(y)], [len(x), len(y)])
        classes, least = np.r_[labels, truth], 1.0
        for column in seen.T:
            by_value = np.bincount(
                np.unique(column, return_inverse=True)[1], weights * (1 - 2 * classes)
            )
            errors = weights @ classes + by_value.cumsum()
            least = min(least, errors.min(), 2 - errors.max())
        return least

    pooled, score = np.vstack([x, y]), model.decision_function
    of_stumps, of_scores = least_stump_error(pooled), least_stump_error(score(pooled)[:, None])
    of_models = min(2 - h.score(x, labels) - h.score(y, truth) for h in models)
    measured = bound(hypotheses=models, labeled_target=(y[known], truth[known]))
    values = [
        1 - model.score(y, truth),
        best_case(of_stumps, hypotheses="stumps", method="ben-david"),
        best_case(of_stumps, hypotheses="stumps"),
        best_case(of_scores, hypotheses="stumps", representation=score),
        best_case(of_models, hypotheses=models),
        measured.value,
        measured.direct,
    ]
    return [name, *(f"{value:.2f}" for value in values)]


if __name__ == "__main__":
    if not public_data.ROOT.exists():
        raise SystemExit(public_data.ABSENT)
    header = [
        "shift", "true error", "published, stumps", "ours, stumps", "stumps on the score",
        "8 models", "8 models, 100 labels", "direct, 100 labels",
    ]  # fmt: skip
    print_table("Target error of an RBF SVM", header, (row(*shift) for shift in shifts()))
    header = [
        "shift", "true error", "observable", "MMD", "bound at the fitted norm", "fitted norm",
        "break-even norm for 0.5",
    ]  # fmt: skip
    print_table("The weighted bound", header, (weighted_row(*shift) for shift in shifts()))
