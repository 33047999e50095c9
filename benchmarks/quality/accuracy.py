"""The worst errors against direct float64 differences, beside those of the textbook formula."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Any

import numpy as np

import shiftgauge as sg
from benchmarks.harness import Call, best_times, print_table, run_sections
from tests.support import cases, public_data, reference

M, N = 400, 300


def textbook_gaussian(z: np.ndarray, sigma: float) -> np.ndarray:
    norms = (z * z).sum(axis=1)
    return np.exp(-np.maximum(norms[:, None] + norms - 2 * z @ z.T, 0) / (2 * sigma**2))


def worst_errors(name: str, dtype: type) -> list[float]:
    errors = []
    for d, narrowing in itertools.product((2, 5, 16, 64, 768), (1, 4, 16)):
        x, y = cases.hard_pair(name, np.random.default_rng(d), M, N, d, dtype)
        pooled, sigma = np.vstack([x, y]), (2 * d) ** 0.5 / narrowing
        e = np.r_[np.full(M, 1 / M), np.full(N, -1 / N)]
        for kernel in cases.bounded_kernels(sigma):
            k = reference.gram(pooled, pooled, kernel)
            textbook = textbook_gaussian(pooled, sigma) if kernel == sg.Gaussian(sigma) else k
            for simd in cases.FLOAT_TARGETS:
                with sg.config(simd=simd):
                    entry = abs(sg.gram(pooled, kernel=kernel) - k).max()
                    value = abs(sg.mmd2(x, y, kernel=kernel, estimator="biased") - e @ k @ e)
                errors.append([entry, value, abs(textbook - k).max()])
    return np.max(errors, axis=0).tolist()


def at_each_precision(call: Call) -> list[float]:
    """Return the errors of the default and of "fast" against float64, at the worst SIMD target."""

    def value(**settings: Any) -> float:
        with sg.config(**settings):
            return call()

    exact = value(precision="float64")
    return [
        max(abs(value(precision=precision, simd=simd) - exact) for simd in sg.info().simd_available)
        for precision in ("auto", "fast")
    ]


def integers() -> None:
    rows = []
    for name in cases.ROUNDING_DATA:
        x, y = cases.rounding_pair(name, np.random.default_rng(0), 3000, 3000, 200)
        sigma = sg.Gaussian().resolve(x, y).sigma
        kernels = [sg.Gaussian(sigma), sg.Gaussian(sigma / 4), sg.Laplace(sigma)]
        errors = [at_each_precision(partial(sg.mmd2, x, y, kernel=k)) for k in kernels]
        rows.append([name, *(f"{e:.0e}" for e in np.max(errors, axis=0))])
    print_table("Worst error in MMD^2, 3,000 + 3,000 rows", ["data", "default", '`"fast"`'], rows)


def cmmd() -> None:
    if not public_data.ROOT.exists():
        return
    features = public_data.office("A")[0], public_data.office("C")[0]
    pairs = {"Amazon and Caltech, SURF": features}
    pairs["USPS and MNIST"] = public_data.digits("USPS")[0], public_data.digits("MNIST")[0]
    rows = []
    for name, pair in pairs.items():
        x, y = ((z / np.linalg.norm(z, axis=1, keepdims=True)).astype("f4", "C") for z in pair)
        call = partial(sg.cmmd, x, y)
        errors = (f"{e:.0e}" for e in at_each_precision(call))
        seconds = []
        for precision in ("float32", "auto", "fast"):
            with sg.config(precision=precision):
                seconds.append(best_times({0: call}, 15)[0] * 1e3)
        rows.append([name, f"{len(x):,} + {len(y):,} x {x.shape[1]}", call(), *errors, *seconds])
    header = ["data", "shape", "CMMD", "error", 'error, `"fast"`', "float32, ms", "default, ms"]
    print_table("CMMD of image features", [*header, '`"fast"`, ms'], rows)


def floats() -> None:
    types = (np.float32, np.float64)
    print_table(
        f"Worst error over bounded kernels, bandwidths, widths and SIMD targets, {M} + {N} rows",
        [
            "data",
            *(
                f"{t.__name__} {what}"
                for t in types
                for what in ("entry", "MMD^2", "textbook entry")
            ),
        ],
        (
            [name, *(f"{e:.0e}" for t in types for e in worst_errors(name, t))]
            for name in cases.HARD_DATA
        ),
    )


if __name__ == "__main__":
    run_sections(__doc__, floats, integers, cmmd)
