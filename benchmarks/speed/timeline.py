"""How long a year's timeline takes, and how often its quiet days raise an alarm."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import shiftgauge as sg
from benchmarks.harness import print_table, rate, run_sections, timed

ROWS_A_DAY = 2000


def table(rng: np.random.Generator, size: int, n_columns: int) -> pd.DataFrame:
    """Return independent rows, in which every fourth column has eight categories."""
    labels = np.array(list("abcdefgh"))
    return pd.DataFrame(
        {
            f"c{k}": rng.choice(labels, size) if k % 4 == 3 else rng.lognormal(size=size)
            for k in range(n_columns)
        }
    )


def year() -> None:
    def row(n_reference: int, n_columns: int) -> list[object]:
        rng = np.random.default_rng(0)
        reference = sg.Reference(table(rng, n_reference, n_columns))
        log = table(rng, 365 * ROWS_A_DAY, n_columns)
        log["ts"] = np.repeat(pd.date_range("2025-01-01", periods=365), ROWS_A_DAY)
        seconds, timeline = timed(lambda: reference.monitor(log, time="ts", every="1d"))
        with tempfile.TemporaryDirectory() as folder:
            page_seconds, _ = timed(lambda: timeline.to_html(Path(folder) / "timeline.html"))
        return [f"{n_reference:,}", n_columns, seconds, page_seconds, rate(timeline.alarms)]

    header = ["reference rows", "columns", "seconds", "the page's seconds", "days with an alarm"]
    rows = (row(*sizes) for sizes in [(10_000, 8), (10_000, 20)])
    print_table("365 days of 2,000 rows, with no shift", header, rows)


if __name__ == "__main__":
    run_sections(__doc__, year)
