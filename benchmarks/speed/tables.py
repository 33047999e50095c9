"""Times comparisons of 20 mixed columns. Each run has a process of its own."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import machine, own_process, print_table, timed

# Each program prints its seconds and the column that it blames. It first loads what it will need.
IN_MEMORY = """
import sys, time, pandas as pd, shiftgauge as sg
x, y = map(pd.read_csv, sys.argv[1:])
sg.compare(x[:200], y[:200])
{}
start = time.perf_counter()
report = {}
print(time.perf_counter() - start, report.features[0].name)
"""
CASES = {  # Each has its source's rows, its target's, and its program, or None for the command.
    "compare": (100_000, 100_000, IN_MEMORY.format("", "sg.compare(x, y)")),
    "reference": (100_000, 1000, IN_MEMORY.format("r = sg.Reference(x)", "r.compare(y)")),
    "command": (1_000_000, 1_000_000, None),
}


def write_mixed(path: str, rows: int, shift: float) -> None:
    """Write 20 columns: 13 of numbers, some with gaps, 5 of categories and 2 of booleans."""
    import numpy as np
    import pandas as pd

    rng, table = np.random.default_rng([rows, int(shift > 0)]), {}
    for i in range(10):
        values = rng.lognormal(i, 1, rows) if i % 2 else rng.normal(shift * (i == 0), 1, rows)
        table[f"real{i}"] = np.where(rng.random(rows) < 0.05 * (i > 6), np.nan, values.round(4))
    table |= {f"count{i}": rng.poisson(5**i, rows) for i in range(3)}
    for count in (3, 4, 6, 10, 20):
        table[f"kind{count}"] = rng.choice([f"level {i}" for i in range(count)], rows)
    table |= {f"flag{i}": rng.random(rows) < 0.3 for i in range(2)}
    pd.DataFrame(table).to_csv(path, index=False)


def run(program: str | None, paths: list[str]) -> tuple[float, float, str]:
    """Return one run's seconds, its peak megabytes, and the column that it blames."""
    command = ["-m", "shiftgauge", "compare", "--json", "--html", f"{paths[1]}.html"]
    arguments = [sys.executable, *(["-c", program] if program else command), *paths]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as child:
        seconds, output = timed(child.stdout.read)
        peak = os.wait4(child.pid, 0)[2].ru_maxrss * 1024e-6
    if program:
        return float(output.split()[0]), peak, output.split()[1]
    return seconds, peak, json.loads(output)["features"][0]["name"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--files", type=Path, help="a folder that keeps the tables between runs")
    given = parser.parse_args()

    def row(name: str, folder: Path) -> list[object]:
        m, n, program = CASES[name]
        paths = [f"{folder}/source-{m}.csv", f"{folder}/target-{n}.csv"]
        with own_process() as pool:  # A child starts with its parent's peak memory.
            for path, rows, shift in zip(paths, (m, n), (0, 0.2), strict=True):
                if not Path(path).exists():
                    pool.submit(write_mixed, path, rows, shift).result()
        seconds, peak, blamed = min(run(program, paths) for _ in range(given.rounds))
        return [name, f"{m:,} and {n:,}", seconds, f"{peak:,.0f}", blamed]

    header = ["case", "rows", "seconds", "peak MB", "blamed"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (row(name, given.files or Path(folder)) for name in given.only)
        print_table("The column real0 has moved by 0.2 deviations", header, rows)
    print(machine())


if __name__ == "__main__":
    main()
