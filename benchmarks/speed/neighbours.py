"""The search for neighbours, beside our own sum, scikit-learn's brute search and FAISS.

FAISS runs under the Python that the variable FAISS_PYTHON names, if it is set.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.neighbors import NearestNeighbors

import shiftgauge as sg
from benchmarks import embeddings
from benchmarks.harness import (
    best_times,
    extra_memory,
    normal_pair,
    own_process,
    print_table,
    run_sections,
    sum_all_pairs,
    timed,
)
from shiftgauge import _engine

SIZE = 50_000


def by_faiss(rows: np.ndarray, k: int) -> float:
    if not (python := os.environ.get("FAISS_PYTHON")):
        return np.nan
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "rows.npy"), rows)
        script = Path(__file__).parents[1] / "peers/run_faiss.py"
        return float(subprocess.check_output([python, script, path, str(k + 1)]))


def race(name: str, rows: np.ndarray, k: int) -> list[object]:
    sample, kernel = _engine.as_sample("x", rows), sg.Gaussian().resolve(rows)

    def summed(precision: str) -> None:
        with sg.config(precision=precision):
            sg.mmd2(rows[: SIZE // 2], rows[SIZE // 2 :], kernel=kernel)

    ours, *sums = best_times(
        {
            "ours": lambda: _engine.nearest([sample], k, np.random.default_rng(0)),
            **{own: partial(summed, own) for own in ("float32", "auto")},
        },
        3,
    ).values()
    brute = timed(lambda: NearestNeighbors(n_neighbors=k, algorithm="brute").fit(rows).kneighbors())
    return [name, k, ours, *(ours / own for own in (*sums, brute[0], by_faiss(rows, k)))]


def search() -> None:
    sum_all_pairs()
    real = embeddings.definitions("noun")[:SIZE]
    cases = {f"normal, d = {d}": normal_pair(SIZE, 1, d)[0] for d in (64, 768)}
    cases["sentences, d = 384"] = real
    header = ["rows", "k", "seconds", "over the float32 sum", "over the integer sum"]
    print_table(
        "The neighbours of 50,000 rows",
        [*header, "over scikit-learn", "over FAISS"],
        (race(name, rows, k) for name, rows in cases.items() for k in (5, 16)),
    )


def scored(width: int) -> list[float]:
    x, y = normal_pair(SIZE, SIZE, width)
    sg.precision_recall(x[:99], y[:99])
    return [width, *extra_memory(lambda: sg.precision_recall(x, y))]


def scores() -> None:
    def measured(width: int) -> list[float]:
        with own_process() as process:
            return process.submit(scored, width).result()

    header = ["columns", "seconds", "megabytes beyond the rows"]
    print_table("precision_recall at 50,000 a side", header, map(measured, (64, 768, 2048)))


def regions() -> None:
    def row(size: int) -> list[float]:
        x, y = embeddings.pair(size)
        return [size, timed(lambda: sg.shifted_regions(x, y, rng=0))[0]]

    sizes = 500, 5000, 30_000, 200_000
    print_table("shifted_regions on sentences", ["rows a side", "seconds"], map(row, sizes))


if __name__ == "__main__":
    run_sections(__doc__, search, scores, regions)
