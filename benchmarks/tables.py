"""The compare command from start to end, and its false alarms on real tables."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import shiftgauge as sg
from harness import own_process, print_table, rate, run_sections

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import public_data

RUNS = 400


def write_mixed(path: str, rows: int, shift: float) -> None:
    """20 columns: 13 of numbers, some with gaps, 5 of categories and 2 of booleans."""
    rng, table = np.random.default_rng([rows, int(shift > 0)]), {}
    for i in range(10):
        values = rng.lognormal(i, 1, rows) if i % 2 else rng.normal(shift * (i == 0), 1, rows)
        table[f"real{i}"] = np.where(rng.random(rows) < 0.05 * (i > 6), np.nan, values.round(4))
    table |= {f"count{i}": rng.poisson(5**i, rows) for i in range(3)}
    for count in (3, 4, 6, 10, 20):
        table[f"kind{count}"] = rng.choice([f"level {i}" for i in range(count)], rows)
    table |= {f"flag{i}": rng.random(rows) < 0.3 for i in range(2)}
    pd.DataFrame(table).to_csv(path, index=False)


def one_run(rows: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/a.csv", f"{folder}/b.csv"]
        with own_process() as pool:  # a child starts with its parent's peak memory
            list(pool.map(write_mixed, paths, [rows] * 2, [0, 0.1]))
        command = [sys.executable, "-m", "shiftgauge", "compare", *paths, "--json"]
        start = time.perf_counter()
        with subprocess.Popen([*command, "--html", f"{folder}/r.html"], stdout=-1) as child:
            report = json.load(child.stdout)
            peak = os.wait4(child.pid, 0)[2].ru_maxrss * 1024e-6
        seconds = time.perf_counter() - start
    found = f"{report['features'][0]['name']}, p = {report['pvalue']:.2g}"
    return [f"{rows:,}", seconds, f"{peak:,.0f}", report["method"], found]


def command() -> None:
    header = ["rows in each", "seconds", "peak memory, MB", "joint test", "found"]
    title = "Two CSV files of 20 mixed columns, with the HTML report and start-up"
    print_table(title, header, map(one_run, (10_000, 100_000, 1_000_000)))


def false_alarms() -> None:
    if not public_data.ROOT.exists():
        raise SystemExit(public_data.ABSENT)
    tables = {f"{colour} wine": public_data.wine(colour) for colour in ("red", "white")}
    tables["penguins"] = public_data.penguins()

    def row(name: str) -> list[str]:
        rng, table, alarms = np.random.default_rng(0), tables[name], []
        for _ in range(RUNS):
            x, y = (table.iloc[half] for half in np.array_split(rng.permutation(len(table)), 2))
            alarms.append([sg.compare(x, y).shifted(), sg.Reference(x).compare(y).shifted()])
        return [name, *map(rate, np.transpose(alarms))]

    title = f"False alarms at 0.05 between random halves, {RUNS} runs"
    print_table(title, ["table", "`compare`", "`Reference`"], map(row, tables))


if __name__ == "__main__":
    run_sections(__doc__, command, false_alarms)
