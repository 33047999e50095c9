"""Importance weights beside skada's, training on them, and label shift."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import brentq
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import shiftgauge as sg
from benchmarks.harness import (
    Call,
    extra_memory,
    normal_pair,
    own_process,
    print_table,
    race,
    run_sections,
)
from benchmarks.quality.real_shifts import shifts
from tests.support import public_data

Pair = tuple[np.ndarray, np.ndarray]


def standardised(x: np.ndarray, y: np.ndarray) -> Pair:
    scaler = StandardScaler().fit(np.vstack([x, y]))
    return scaler.transform(x), scaler.transform(y)


def our_weights(x: np.ndarray, y: np.ndarray, kernel: Any, penalty: float | None = None) -> Call:
    return lambda: sg.importance_weights(x, y, kernel=kernel, penalty=penalty).weights


def skada_weights(x: np.ndarray, y: np.ndarray, kernel: Any, _: float | None = None) -> Call:
    from skada import KMMReweightAdapter

    adapter = KMMReweightAdapter(gamma=0.5 / kernel.sigma**2)
    rows, domain = np.vstack([x, y]), np.repeat([1, -1], [len(x), len(y)])
    return lambda: adapter.fit_transform(rows, sample_domain=domain)[1]["sample_weight"][: len(x)]


def effective_size(weights: np.ndarray) -> float:
    return weights.sum() ** 2 / (weights @ weights)


def beside_skada(name: str, x: np.ndarray, y: np.ndarray) -> list[Any]:
    """Return a row of the table, with our penalty set so that the effective sizes are equal."""
    kernel = sg.Gaussian().resolve(x, y)
    theirs = skada_weights(x, y, kernel)()

    def excess(exponent: float) -> float:
        return effective_size(our_weights(x, y, kernel, 10**exponent)()) - effective_size(theirs)

    penalty = 10 ** (-4 if excess(-4) >= 0 else brentq(excess, -4, 5, xtol=0.002))
    ours = our_weights(x, y, kernel, penalty)()
    sizes = (round(effective_size(weights)) for weights in (theirs, ours))
    left = (
        sg.mmd2(x, y, kernel=kernel, estimator="biased", x_weights=weights)
        for weights in (None, theirs, ours)
    )
    return [name, *sizes, *left]


def quality() -> None:
    def cases() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        yield "normal, d = 16", *normal_pair(2000, 2000, 16, "float64")
        for name, (x, _), (y, _) in shifts():
            if name.startswith(("wine, red", "penguins", "digits")):
                yield name, *standardised(x, y)

    header = ["shift", "effective size, skada", "ours", "MMD² before", "after skada", "after ours"]
    print_table("Kernel mean matching", header, (beside_skada(*case) for case in cases()))


def large(rows: int) -> list[Any]:
    call = partial(sg.importance_weights, *normal_pair(rows, rows, 16))
    results = []
    seconds, megabytes = extra_memory(lambda: results.append(call()))
    found = results[0]
    return [f"{rows:,}", seconds, megabytes, found.mmd2_before, found.mmd2_after]


def speed() -> None:
    def row(size: int) -> list[Any]:
        x, y = normal_pair(size, size, 16, "float64")
        rivals = {"ours": our_weights, "skada": skada_weights}
        times = race(rivals, [x, y, sg.Gaussian().resolve(x, y)], effective_size, rounds=3)
        ours, theirs = times["ours"][0], times["skada"][0]
        return [f"{size:,}", ours, theirs, theirs / ours]

    header = ["rows a side", "seconds", "skada", "times faster"]
    print_table("Default settings, d = 16, float64", header, map(row, (2000, 4000)))
    with own_process() as pool:
        header = ["rows a side", "seconds", "extra MB", "MMD² before", "after"]
        print_table("d = 16, float32", header, [pool.submit(large, 200_000).result()])


def training() -> None:
    learners = [LogisticRegression(max_iter=500), HistGradientBoostingClassifier(max_iter=30)]

    def row(name: str, source: Pair, target: Pair) -> list[Any]:
        x, y = standardised(source[0], target[0])
        found = [sg.importance_weights(x, y, method=method) for method in ("kernel", "classifier")]
        errors = (
            1 - clone(learner).fit(x, source[1], sample_weight=weights).score(y, target[1])
            for learner in learners
            for weights in (None, *(each.weights for each in found))
        )
        return [name, f"{found[0].unsupported:.2f}", *(f"{error:.3f}" for error in errors)]

    header = ["shift", "unsupported"]
    for learner in ("logistic", "boosted"):
        header += [learner, "+ kernel", "+ classifier"]
    print_table("Target error after training on weights", header, (row(*s) for s in shifts()))


def confusion_method(source: np.ndarray, labels: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the shares under which the source's confusion matrix gives the target's classes."""
    classes = np.eye(source.shape[1])
    confusion = classes[source.argmax(axis=1)].T @ classes[labels] / np.bincount(labels)
    shares = np.linalg.lstsq(confusion, classes[target.argmax(axis=1)].mean(axis=0))[0].clip(0)
    return shares / shares.sum()


def scored_pools() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield a model's probabilities on rows that it was not trained on, and their labels."""
    wine = public_data.wine("white").drop_duplicates().to_numpy()
    pools = {
        "wine, 2 classes": (wine[:, :-1], wine[:, -1] >= 6),
        "wine, 3 classes": (wine[:, :-1], wine[:, -1].clip(5, 7)),
        "digits, 10 classes": load_digits(return_X_y=True),
        "MNIST, 10 classes": public_data.digits("MNIST"),
    }
    models = {"logistic": LogisticRegression(), "forest": RandomForestClassifier(random_state=0)}
    for name, (rows, labels) in pools.items():
        order = np.random.default_rng(0).permutation(len(rows))
        rows = StandardScaler().fit_transform(rows)[order]
        labels = np.unique(labels, return_inverse=True)[1][order]
        for kind, model in models.items():
            scores = model.fit(rows[:400], labels[:400]).predict_proba(rows[400:])
            yield f"{name}, {kind}", scores, labels[400:]


def label_shift() -> None:
    def row(name: str, scores: np.ndarray, labels: np.ndarray) -> list[Any]:
        rng, runs, counts = np.random.default_rng(0), [], np.bincount(labels)
        for _ in range(200):
            shares = rng.dirichlet(np.ones(len(counts)))
            source = rng.choice(len(labels), 1000)
            target = rng.choice(len(labels), 1000, p=(shares / counts)[labels])
            case = scores[source], labels[source], scores[target]
            found = sg.label_shift(*case)
            misses = (
                abs(each - shares).sum() / 2 for each in (found.priors, confusion_method(*case))
            )
            covered = np.mean((found.low <= shares) & (shares <= found.high))
            # These rows are drawn by their scores, so no change of the shares explains them.
            doubt = 1 - scores.max(axis=1) + 0.02
            other = scores[rng.choice(len(labels), 1000, p=doubt / doubt.sum())]
            pvalues = found.pvalue, sg.label_shift(*case[:2], other).pvalue
            runs.append([*misses, covered, *(pvalue <= 0.05 for pvalue in pvalues)])
        return [name, *(f"{mean:.3f}" for mean in np.mean(runs, axis=0))]

    header = ["model", "miss", "confusion matrix", "coverage", "false alarms", "power"]
    print_table("Label shift, 200 runs", header, (row(*pool) for pool in scored_pools()))


if __name__ == "__main__":
    if not public_data.ROOT.exists():
        raise SystemExit(public_data.ABSENT)
    run_sections(__doc__, quality, speed, training, label_shift)
