"""The critic's limit beside the true target error, on real shifts."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import shiftgauge as sg
from benchmarks.harness import print_table, run_sections
from benchmarks.quality import logged_periods, logged_shifts, real_shifts
from benchmarks.quality.logged_shifts import Table, at_most
from benchmarks.quality.real_shifts import Labelled
from tests.support import public_data

Shift = tuple[str, Labelled, Labelled]


def of_tables(name: str, source: Table, target: Table) -> Shift:
    source, target = at_most(source, 4000), at_most(target)
    both = pd.concat([source, target])
    rows = pd.get_dummies(both.drop(columns="label")).astype(float)
    rows = rows.fillna(rows[: len(source)].median()).fillna(0).to_numpy()
    sides = (np.split(own, [len(source)]) for own in (rows, both.label.to_numpy()))
    return name, *zip(*sides, strict=True)


def unseen_shifts() -> Iterator[Shift]:
    """Yield shifts on which nothing about the critic was chosen."""
    for a, b in ("CW", "CD", "AD", "WC", "WA", "WD"):
        yield f"Office-Caltech, {a} to {b}, ten classes", *map(public_data.office, (a, b))
    hospitals = logged_shifts.hospitals()
    for a, b in itertools.product(("cleveland", "hungarian"), hospitals):
        if a != b:
            yield of_tables(f"heart, {a} to {b}", hospitals[a], hospitals[b])
    houses = pd.read_csv(public_data.ROOT / "california_housing" / "housing.csv.gz")
    houses["label"] = houses.pop("median_house_value") > 180_000
    regions = {k: v.drop(columns="ocean_proximity") for k, v in houses.groupby("ocean_proximity")}
    for b in ("INLAND", "NEAR BAY", "NEAR OCEAN"):
        yield of_tables(f"housing, to {b.lower()}", regions["<1H OCEAN"], regions[b])
    people = logged_shifts.tidied(logged_shifts.read("reference")).drop(columns="score")
    for split in ("SEX == '1'", "NATIVITY == '1'", "AGEP < 50", "RAC1P == '1'"):
        yield of_tables(f"census, from {split}", people.query(split), people.query(f"not {split}"))
    year = logged_periods.flights().drop(columns="when")
    for a, b in (("EWR", "JFK"), ("JFK", "LGA"), ("LGA", "EWR")):
        pair = (year[year.origin == own].drop(columns="origin") for own in (a, b))
        yield of_tables(f"flights, {a} to {b}", *pair)
    logs = {
        "bank": logged_shifts.calls(),
        "electricity": logged_shifts.market(),
        "occupancy": logged_periods.occupancy(),
    }
    for name, log in logs.items():
        third = len(log) // 3
        yield of_tables(f"{name}, to the second third", log[:third], log[third : 2 * third])
        yield of_tables(f"{name}, to the last third", log[:third], log[2 * third :])


def print_limits(title: str, shifts: Iterable[Shift]) -> None:
    rows = []
    for name, (x, labels), (y, truth) in shifts:
        training, held = np.array_split(np.random.default_rng(0).permutation(len(x)), 2)
        model = make_pipeline(StandardScaler(), SVC()).fit(x[training], labels[training])
        case = model, x[held], labels[held], y
        bound = sg.target_error_bound(*case, method="critic")
        alone = sg.target_error_bound(
            *case, method="critic", representation=model.decision_function
        )
        errors = bound.terms["source_error"], 1 - model.score(y, truth)
        rows.append((name, *errors, bound.value, alone.value))
    header = ["shift", "source error", "true error", "limit", "on the scores alone"]
    print_table(title, header, ([name, *(f"{v:.2f}" for v in own)] for name, *own in rows))
    truths, *limits = np.array([row[2:] for row in rows]).T
    counts = (
        [
            name,
            *map(
                np.count_nonzero,
                (own >= truths, own < 0.5, abs(own - truths)[truths < 0.35] <= 0.1),
            ),
        ]
        for name, own in zip(header[3:], limits, strict=True)
    )
    header = [
        f"of {len(rows)}",
        "hold",
        "under 0.5",
        f"within 0.1, of {sum(truths < 0.35)} under 0.35",
    ]
    print_table("In all", header, counts)


def ten() -> None:
    print_limits("The ten shifts", real_shifts.shifts())


def unseen() -> None:
    print_limits("Further shifts", unseen_shifts())


if __name__ == "__main__":
    run_sections(__doc__, ten, unseen)
