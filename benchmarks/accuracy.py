"""The worst errors against direct float64 differences, beside those of the textbook formula."""

from __future__ import annotations

import itertools
import sys
from pathlib import Path

import numpy as np

import shiftgauge as sg
from harness import machine, print_table

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import cases
import reference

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
            for simd in sg.info().simd_available:
                with sg.config(simd=simd):
                    entry = abs(sg.gram(pooled, kernel=kernel) - k).max()
                    value = abs(sg.mmd2(x, y, kernel=kernel, estimator="biased") - e @ k @ e)
                errors.append([entry, value, abs(textbook - k).max()])
    return np.max(errors, axis=0).tolist()


if __name__ == "__main__":
    print(machine())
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
