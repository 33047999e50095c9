"""The time and memory of the exact divergences."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import sparse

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


def columns(shape: str) -> list[np.ndarray]:
    x, y = np.random.default_rng(0).normal(size=(2, 500_000, 20))
    y += 0.1 * (shape == "shifted")
    bend = {"log-normal": lambda z: np.exp(3 * z), "tied": np.round}.get(shape, np.asarray)
    return [bend(x), bend(y)]


def ours(shape: str) -> Call:
    x, y = columns(shape)
    return lambda: sg.h_divergence(x, y).value


def scipy_ks(shape: str) -> Call:
    from scipy.stats import ks_2samp

    x, y = (np.ascontiguousarray(z.T) for z in columns(shape))
    return lambda: (
        2 * max(ks_2samp(*pair, method="asymp").statistic for pair in zip(x, y, strict=True))
    )


def stumps() -> None:
    rows = []
    for shape in ("equal", "shifted", "log-normal", "tied"):
        (own, value), (peer, expected) = race(
            {"ours": ours, "scipy": scipy_ks}, [shape], rounds=3
        ).values()
        if abs(value - expected) > 1e-12:
            raise SystemExit(f"the values disagree: {value} and {expected}")
        rows.append([shape, own, peer, peer / own])
    header = ["columns", "`h_divergence`", "`scipy.stats.ks_2samp`", "ratio"]
    print_table("500,000 + 500,000 rows, 20 columns, in seconds", header, rows)


def dense_pairs(n: int, d: int, shift: float) -> Call:
    x, y = normal_pair(n, n, d, "float64")
    return partial(sg.h_delta_h_divergence, x, y + (shift - 0.1))


def word_counts(n: int, d: int) -> Call:
    rng, odds = np.random.default_rng(0), 1 / np.arange(1, d + 1)
    x, y = (sparse.csr_array(rng.multinomial(100, odds / odds.sum(), n)) for _ in range(2))
    return partial(sg.h_delta_h_divergence, x, y)


def finite_class(n: int, count: int) -> Call:
    x, y = normal_pair(n, n, 20)
    directions = np.random.default_rng(0).standard_normal((count, 20), np.float32)
    models = [lambda rows, w=w: rows @ w > 0 for w in directions]
    return partial(sg.h_delta_h_divergence, x, y, hypotheses=models)


PAIRS = {
    "stumps, 10,000 + 10,000 rows, 20 columns, no shift": (dense_pairs, 10_000, 20, 0),
    "the same, shifted": (dense_pairs, 10_000, 20, 0.1),
    "stumps, 100,000 + 100,000 rows, 20 columns, no shift": (dense_pairs, 100_000, 20, 0),
    "the same, shifted ": (dense_pairs, 100_000, 20, 0.1),
    "stumps, 1,000 + 1,000 rows, 800 columns, no shift": (dense_pairs, 1000, 800, 0),
    "stumps, 2,000 + 2,000 documents, 5,000 sparse word counts": (word_counts, 2000, 5000),
    "1,000 linear models, 10,000 + 10,000 rows, predictions included": (finite_class, 10_000, 1000),
    "the same, 100,000 + 100,000 rows": (finite_class, 100_000, 1000),
}


def measure(name: str) -> list[object]:
    make, *arguments = PAIRS[name]
    return [name, *extra_memory(make(*arguments))]


def pairs() -> None:
    rows = []
    for name in PAIRS:
        with own_process() as pool:
            rows.append(pool.submit(measure, name).result())
    print_table("`h_delta_h_divergence`", ["", "seconds", "peak beyond the inputs, MB"], rows)


if __name__ == "__main__":
    run_sections(__doc__, stumps, pairs)
