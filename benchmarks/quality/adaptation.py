"""TCA and the PyTorch loss: speed, memory, and the published accuracies."""

from __future__ import annotations

from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier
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
from tests.support import public_data

COMPONENTS = 20


def pooled(rows: int, d: int = 32) -> tuple[np.ndarray, np.ndarray]:
    return np.vstack(normal_pair(rows // 2, rows // 2, d, "float64")), np.repeat([1, -1], rows // 2)


def our_tca(rows: int) -> Call:
    z, domain = pooled(rows)
    return partial(
        sg.TCA(n_components=COMPONENTS, random_state=0).fit_transform, z, sample_domain=domain
    )


def skada_tca(rows: int) -> Call:
    from skada import TransferComponentAnalysisAdapter

    z, domain = pooled(rows)
    adapter = TransferComponentAnalysisAdapter(n_components=COMPONENTS)
    return partial(adapter.fit_transform, z, sample_domain=domain)


def measure_tca(rows: int) -> list[object]:
    call = our_tca(rows)
    return [f"{rows:,}", *extra_memory(call), call.func.__self__.solver_]


def tca() -> None:
    results = race({"shiftgauge": our_tca, "skada": skada_tca}, [4000], np.shape)
    rows = (
        [name, seconds, seconds / results["shiftgauge"][0]]
        for name, (seconds, _) in results.items()
    )
    title = f"Gaussian TCA, fit and transform, d = 32, {COMPONENTS} components"
    print_table(f"{title}, 4,000 rows", ["", "seconds", "times ours"], rows)
    sizes = []
    for count in (2000, 20_000, 200_000):
        with own_process() as pool:
            sizes.append(pool.submit(measure_tca, count).result())
    print_table(title, ["rows", "seconds", "peak beyond the inputs, MB", "solver"], sizes)


def nystrom() -> None:
    rng, (normal, domain) = np.random.default_rng(0), pooled(20_000)
    noisy = load_digits().data[rng.integers(1797, size=20_000)] + rng.normal(size=(20_000, 64))
    cases = {
        "normal, d = 32": (normal, sg.Gaussian()),
        "normal, d = 16, so some components are quadratic": (normal[:, :16], sg.Gaussian()),
        "noisy digits, d = 64": (noisy + (domain[:, None] < 0), sg.Gaussian()),
        "normal, d = 32, Laplace": (normal, sg.Laplace()),
        "normal, d = 32, half the median bandwidth": (normal, sg.Gaussian(scale=0.5)),
        "normal, d = 32, a quarter of it": (normal, sg.Gaussian(scale=0.25)),
    }

    def excess(z: np.ndarray, kernel: sg.Kernel) -> str:
        model = partial(sg.TCA, n_components=COMPONENTS, kernel=kernel, random_state=0)
        rough, exact = (
            model(solver=s).fit(z, sample_domain=domain) for s in ("nystrom", "matrix-free")
        )
        return f"{rough.objective_ / exact.objective_ - 1:.3%}"

    rows = ([name, excess(*case)] for name, case in cases.items())
    print_table("Nystrom's objective at 20,000 rows", ["data", "above the exact one"], rows)


def published() -> None:
    if not public_data.ROOT.exists():
        raise SystemExit(public_data.ABSENT)
    rows = (
        [
            task,
            *(
                f"{v:.2f}"
                for m in ("tca", "jda")
                for v in (public_data.long_accuracy(task, m), own[m])
            ),
        ]
        for task, own in public_data.long_table().iterrows()
    )
    print_table(
        "Target accuracy, in percent", ["task", "TCA", "published", "JDA", "published"], rows
    )


def defaults() -> None:
    if not public_data.ROOT.exists():
        raise SystemExit(public_data.ABSENT)
    wines = [public_data.wine(colour)[:1599] for colour in ("red", "white")]
    scaler = StandardScaler().fit(np.vstack(wines)[:, :-1])
    rows, labels = load_digits(return_X_y=True)
    is_heavy = rows.sum(axis=1) > np.median(rows.sum(axis=1))
    offset = np.random.default_rng(0).normal(0, 6, 64)
    domains = {
        "Office-Caltech": map(public_data.office, "CAWD"),
        "USPS and MNIST": map(public_data.digits, ["USPS", "MNIST"]),
        "red and white wine": [(scaler.transform(w.values[:, :-1]), w.quality > 5) for w in wines],
        "digits by ink": [(rows[own], labels[own]) for own in (is_heavy, ~is_heavy)],
        "digits with an offset": [(rows[::2], labels[::2]), (rows[1::2] + offset, labels[1::2])],
    }
    models = [kind(scaling=s) for kind in (sg.TCA, sg.JDA) for s in ("auto", "unit")]

    def accuracies(source: Any, target: Any) -> list[float]:
        nearest = KNeighborsClassifier(1)
        adapted = [
            sg.AdaptedClassifier(m, nearest).fit(*source, X_target=target[0]) for m in models
        ]
        return [100 * model.score(*target) for model in (nearest.fit(*source), *adapted)]

    def row(name: str) -> list[object]:
        found = np.array([accuracies(*task) for task in permutations(domains[name], 2)])
        worse = f"{np.sum(found[:, 1] < found[:, 0])} of {len(found)}"
        return [name, *(f"{mean:.1f}" for mean in found.mean(axis=0)), worse]

    header = ["data", "none", "TCA", "unit", "JDA", "unit", "TCA below none"]
    print_table("Mean target accuracy, in percent", header, map(row, domains))


if __name__ == "__main__":
    run_sections(__doc__, tca, nystrom, published, defaults)
