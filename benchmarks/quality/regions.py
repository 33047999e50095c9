"""How often new topics among real sentence embeddings are found, and how well they are outlined.

A topic is a set of 25 to 80 of WordNet's nouns that are kinds of one thing. It is as *tight* as the
share of its new rows' ten nearest pooled neighbours that are new rows of the topic too.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import shiftgauge as sg
from benchmarks import embeddings
from benchmarks.harness import print_table, rate, run_sections
from benchmarks.quality.impact import print_groups

SIZE, N_NEW = 500, 15
BANDS = [0, 0.5, 0.7, 0.85, 1]


def draws(count: int, n_topics: int, least: float = 0) -> Iterator[tuple[Any, Any, float]]:
    """Yield x, a y whose first rows are of new topics, and the least tightness among those."""
    rows, rng = embeddings.definitions("noun"), np.random.default_rng(1)
    topics = list(embeddings.topics(25, 80).values())
    if least:
        topics = [own for own in topics if tightness(rows, rng, own) > least]
    for _ in range(count):
        chosen = [topics[i] for i in rng.permutation(len(topics))[:n_topics]]
        old = np.setdiff1d(rng.choice(len(rows), 3 * SIZE, replace=False), np.hstack([[], *chosen]))
        new = [rng.choice(own, N_NEW, replace=False) for own in chosen]
        pooled = rows[np.concatenate([*new, rng.permutation(old)])[: 2 * SIZE]]
        tight = [nearest_share(pooled, N_NEW * k) for k in range(n_topics)]
        yield pooled[SIZE:], pooled[:SIZE], min(tight, default=0)


def nearest_share(pooled: np.ndarray, first: int) -> float:
    nearest = np.argsort(-pooled[first : first + N_NEW] @ pooled.T)[:, 1:11]
    return float(np.mean((first <= nearest) & (nearest < first + N_NEW)))


def tightness(rows: np.ndarray, rng: np.random.Generator, topic: np.ndarray) -> float:
    others = rng.choice(len(rows), 2 * SIZE - N_NEW)
    return nearest_share(rows[np.append(rng.choice(topic, N_NEW, replace=False), others)], 0)


def in_compare(x: np.ndarray, y: np.ndarray) -> sg.Report:
    return sg.compare({"vector": list(x)}, {"vector": list(y)})


def one() -> None:
    warnings.simplefilter("ignore")
    records = []
    for x, y, tight in draws(600, 1):
        found = sg.shifted_regions(x, y, rng=0)
        new = [own.y_rows for own in found.regions if np.mean(own.examples < N_NEW) > 0.5]
        shuffled = np.random.default_rng(0).permutation(y)
        records.append(
            {
                "tightness": tight,
                "regions": bool(new),
                "compare": in_compare(x, shuffled).shifted(),
                "test": sg.mmd_test(x, shuffled, rng=0).pvalue <= 0.05,
                "precision": np.mean(new[0] < N_NEW) if new else np.nan,
                "recall": np.sum(new[0] < N_NEW) / N_NEW if new else np.nan,
            }
        )
    table = pd.DataFrame(records).sort_values("tightness")
    table["tightness"] = pd.cut(table.tightness, BANDS, include_lowest=True).astype(str)
    print_groups(
        "One new topic in 3% of 500 rows",
        pd.concat([table, table.assign(tightness="all")]),
        ["tightness"],
        topics=("regions", "size"),
        shifted_regions=("regions", "mean"),
        compare=("compare", "mean"),
        mmd_test=("test", "mean"),
        precision=("precision", "mean"),
        recall=("recall", "mean"),
    )


def three() -> None:
    apart, mixed = [], []
    for x, y, _ in draws(200, 3, least=0.75):
        regions = [own for own in sg.shifted_regions(x, y, rng=0).regions if own.side == "y"]
        topics = [np.bincount(own.y_rows // N_NEW, minlength=3)[:3] for own in regions]
        apart.append(sorted(own.argmax() for own in topics) == [0, 1, 2])
        mixed.append(any(np.sum(own > N_NEW / 3) > 1 for own in topics))
    print_table("Three tight topics", ["three regions", "two in one"], [[rate(apart), rate(mixed)]])


def level() -> None:
    found = [
        (bool(sg.shifted_regions(x, y, rng=seed).regions), in_compare(x, y).shifted())
        for seed, (x, y, _) in enumerate(draws(600, 0))
    ]
    rates = [rate(own) for own in zip(*found, strict=True)]
    print_table("No new topic", ["shifted_regions", "compare"], [rates])


if __name__ == "__main__":
    run_sections(__doc__, one, three, level)
