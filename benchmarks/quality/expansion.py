"""The expansion's error against float64, on the samples that are hardest for it."""

from __future__ import annotations

from typing import Any

import numpy as np

import shiftgauge as sg
from benchmarks import embeddings
from benchmarks.harness import machine, print_table
from tests.support import risky

CASES_FOR_EACH_RISK, MOST_TRIES, ROWS = 34, 400, 8000


def row(risk: str) -> list[Any]:
    """Draws cases until enough of them take the expansion. The others sum every pair."""
    rng, errors = np.random.default_rng(risky.RISKS.index(risk)), []
    real, tries = embeddings.definitions("verb"), 0
    while len(errors) < CASES_FOR_EACH_RISK and tries < MOST_TRIES:
        width, tries = rng.choice([2, 8, 32, 96]), tries + 1
        rows = real[:ROWS, :width] if rng.random() < 0.6 else risky.falling(rng, ROWS, width)
        x, y, options = risky.risky_pair(risk, rows, rng)
        options["estimator"] = rng.choice(["biased", "unbiased"])
        kernel = risky.any_kernel(rng).resolve(x, y)
        with risky.eagerly() as taken:
            sg.mmd2(x, y, kernel=kernel, **options)
            if any(taken):
                errors.append(risky.error_of(x, y, kernel, options))
    return [
        risk,
        tries,
        len(errors),
        float(np.sqrt(np.mean(np.square(errors)))),
        float(max(errors)),
    ]


if __name__ == "__main__":
    print(machine())
    header = ["risk", "cases", "expanded", "root mean square error", "largest error"]
    print_table(f"{ROWS:,} pooled rows", header, map(row, risky.RISKS))
