"""Planted faults and false alarms on five public tables.

With --keep FOLDER, the first run's random batches are saved there for run_evidently.py.
"""

from __future__ import annotations

import argparse
import itertools
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import shiftgauge as sg
from benchmarks.harness import machine, print_table, rate
from tests.support import public_data

REFERENCE_ROWS = 5000
ORDINARY_BATCHES = 19
CLEAN_BATCHES = 12
SIZES = (200, 2000)
LOST_ROWS = "90% of the rows are lost"


def tables() -> dict[str, pd.DataFrame]:
    """Return the tables, each in the order of its file, without identifiers and times."""
    root = public_data.ROOT
    parts = [pd.read_csv(root / f"occupancy/data{part}.txt.gz") for part in ("training", "test2")]
    census = pd.read_parquet(root / "census_employment/employment_MA_reference.pq")
    for name in census.select_dtypes("category"):
        census[name] = census[name].cat.rename_categories(str)  # A new label is text too.
    found = {
        "bank": pd.read_csv(root / "bank_marketing/bank-additional-full.csv.gz", sep=";"),
        "census": census,
        "electricity": pd.read_csv(root / "electricity/elec.csv.gz"),
        "occupancy": pd.concat(parts, ignore_index=True),
        "housing": pd.read_csv(root / "california_housing/housing.csv.gz"),
    }
    unused = ["id", "date", "year", "timestamp"]
    return {name: table.drop(columns=unused, errors="ignore") for name, table in found.items()}


class Planted(NamedTuple):
    fault: str
    columns: list[str]
    """The columns that were broken. There are none if whole rows were."""
    batch: pd.DataFrame

    def is_named_by(self, finding: sg.Finding) -> bool:
        named = finding.column if finding.kind == "dependence" else [finding.column]
        return any(name in named for name in self.columns or [None])


def planted(
    batch: pd.DataFrame, source: pd.DataFrame, rng: np.random.Generator
) -> Iterator[Planted]:
    """Yield the batch with each fault, in a column drawn from those that can have it."""
    numeric = source.select_dtypes("number")
    numbers = [name for name in numeric if numeric[name].nunique() > 20]
    labels = [name for name in source if name not in numeric and source[name].nunique() > 1]

    def some(share: float) -> np.ndarray:
        return rng.permutation(len(batch)) < share * len(batch)

    of_numbers = {
        "10% missing": lambda v: v.mask(some(0.1)),
        "times 100": lambda v: v * 100,
        "4% are -9999": lambda v: v.mask(some(0.04), -9999),
        "stuck at the median": lambda v: v * 0 + source[v.name].median(),
        "20% filled with the mean": lambda v: v.mask(some(0.2), source[v.name].mean()),
        "plus one deviation": lambda v: v + source[v.name].std(),
        "one cell is ERR": lambda v: v.astype(str).mask(some(1e-9), "ERR"),
    }
    of_labels = {
        "5% of a new label": lambda v: v.astype(object).mask(some(0.05), "other kind"),
        "labels recoded": lambda v: "code " + v.astype(str),
        "stuck on the second label": lambda v: source[v.name].value_counts().index[1],
    }
    for fault, change in of_numbers.items():
        name = str(rng.choice(numbers))
        yield Planted(fault, [name], batch.assign(**{name: change(batch[name].astype(float))}))
    for fault, change in of_labels.items() if labels else ():
        name = str(rng.choice(labels))
        yield Planted(fault, [name], batch.assign(**{name: change(batch[name])}))
    name = str(rng.choice(numbers))
    yield Planted("a column is gone", [name], batch.drop(columns=name))
    repeated = batch.iloc[np.arange(len(batch)) % (len(batch) * 4 // 5)]
    yield Planted("20% repeated rows", [], repeated)
    # To shuffle a column that goes with no other would break nothing.
    name = (numeric.corr("spearman").abs() - np.eye(numeric.shape[1])).max().idxmax()
    yield Planted(
        "a column is shuffled", [name], batch.assign(**{name: rng.permutation(batch[name])})
    )

    (rng,) = rng.spawn(1)
    name = str(rng.choice(numbers))
    yield Planted("Fahrenheit to Celsius", [name], batch.assign(**{name: (batch[name] - 32) / 1.8}))
    yield Planted(LOST_ROWS, [], batch[some(0.1)])
    categories = [
        batch[name] == value
        for name in source
        if source[name].nunique() <= 12
        for value, share in batch[name].value_counts(normalize=True).items()
        if 0.04 <= share <= 0.5
    ]
    for fault in ("empty in one category", "stuck in one category") if categories else ():
        name, inside = str(rng.choice(numbers)), categories[rng.integers(len(categories))]
        cell = np.nan if fault.startswith("empty") else source[name].median()
        broken = batch[name].astype(float).mask(inside, cell)
        yield Planted(fault, [name], batch.assign(**{name: broken}))


class Setting(NamedTuple):
    """Holds a reference's rows, its ordinary batches, and the batches that are judged."""

    source: pd.DataFrame
    ordinary: list[pd.DataFrame]
    clean: list[pd.DataFrame]

    @classmethod
    def of(cls, source: pd.DataFrame, batches: list[pd.DataFrame]) -> Setting:
        return cls(source, batches[:ORDINARY_BATCHES], batches[ORDINARY_BATCHES:][:CLEAN_BATCHES])

    def with_odd_batch(self, rng: np.random.Generator) -> Setting:
        """Return the setting with a column of one ordinary batch multiplied by 100."""
        numeric = self.source.select_dtypes("number")
        name = rng.choice([name for name in numeric if numeric[name].nunique() > 20])
        first, *others = self.ordinary
        return self._replace(ordinary=[first.assign(**{name: first[name] * 100}), *others])


def settings(
    table: pd.DataFrame, size: int, runs: int, rng: np.random.Generator
) -> Iterator[tuple[str, Setting]]:
    """Yield each run's random rows, and then real periods if the table is long enough."""
    for _ in range(runs):
        source, rest = np.split(rng.permutation(len(table)), [REFERENCE_ROWS])
        drawn = (rng.choice(rest, size, False) for _ in range(ORDINARY_BATCHES + CLEAN_BATCHES))
        yield "random", Setting.of(table.iloc[source], [table.iloc[rows] for rows in drawn])
    starts = range(REFERENCE_ROWS, len(table) - size + 1, size)
    periods = [table.iloc[start : start + size] for start in starts]
    if len(periods) > ORDINARY_BATCHES:
        source = table[:REFERENCE_ROWS]
        yield "later periods", Setting.of(source, periods)
        mixed = Setting.of(source, [periods[i] for i in rng.permutation(len(periods))])
        yield "mixed periods", mixed
        yield "one odd batch", mixed.with_odd_batch(rng)


class Tally:
    """Records whether things happened, by row and column of a table."""

    def __init__(self) -> None:
        self.events: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))

    def add(self, rows: list[str], column: str, happened: bool) -> None:
        for row in rows:
            self.events[row][column].append(happened)

    def print(self, title: str) -> None:
        total = self.events.pop("all")
        rows = [
            [name, *(f"{sum(own[case])} of {len(own[case])}" for case in total)]
            for name, own in [*self.events.items(), ("all", total)]
        ]
        print_table(title, ["", *total], [*rows, ["rate", *map(rate, total.values())]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--runs", type=int, default=3, help="of random rows, for each table and size"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    caught, named, alarms = Tally(), Tally(), Tally()
    for (name, table), size in itertools.product(tables().items(), SIZES):
        rng = np.random.default_rng([given.seed, size, len(table)])
        for order, setting in settings(table, size, given.runs, rng):
            faulty = list(planted(setting.clean[0], setting.source, rng))
            if given.keep and order == "random":
                keep(given.keep / f"{name}-{size}", setting, faulty)
            references = {"plain": sg.Reference(setting.source)} if order == "random" else {}
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".* was set aside")
                references["calibrated"] = sg.Reference(setting.source).calibrate(setting.ordinary)
            for (mode, reference), each in itertools.product(references.items(), faulty):
                if mode == "plain" and each.fault == LOST_ROWS:  # It knows no batch's rows.
                    continue
                failing = [f for f in reference.compare(each.batch).findings if f.fails]
                is_first = bool(failing) and each.is_named_by(failing[0])
                case = f"{mode}, {size:,}" if order == "random" else order
                caught.add(["all"], case, bool(failing))
                named.add([each.fault, "all"], case, is_first)
                if not is_first:
                    first = failing[0] if failing else "nothing"
                    print(name, size, order, mode, *each[:2], first, sep="; ", file=sys.stderr)
            for seed, batch in enumerate(setting.clean):
                report = references["calibrated"].compare(batch, rng=seed)
                # A calibration changes no p-value, so one report gives both verdicts.
                is_broken = report.shifted(fail_on=["absent", "type"])
                alarms.add([name, "all"], f"{order}, plain", report.pvalue <= 0.05 or is_broken)
                alarms.add([name, "all"], f"{order}, calibrated", report.shifted())
                if report.shifted():
                    print(name, size, order, "alarm", report.findings[0], sep="; ", file=sys.stderr)
    print(machine())
    named.print("Faults that fail with the right column first")
    caught.print("Faults that fail")
    alarms.print("Alarms on batches with no planted fault")


def keep(folder: Path, setting: Setting, faulty: list[Planted]) -> None:
    """Save a setting's tables, unless an earlier run has."""
    if folder.exists():
        return
    folder.mkdir(parents=True)
    setting.source.to_parquet(folder / "source.parquet", index=False)
    for number, batch in enumerate(setting.clean):
        batch.to_parquet(folder / f"clean-{number:02}.parquet", index=False)
    for fault, _, batch in faulty:
        batch.to_parquet(folder / f"fault-{fault}.parquet", index=False)


if __name__ == "__main__":
    main()
