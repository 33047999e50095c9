"""How long a year's timeline takes, and how often its quiet days raise an alarm."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import shiftgauge as sg
from benchmarks.harness import print_table, rate, run_sections, timed

ROWS_A_DAY, REFERENCE_ROWS = 1000, 20_000


def table(rng: np.random.Generator, size: int) -> pd.DataFrame:
    """Return five rounded numbers, 8 and 100 categories, and a model's score and label."""
    rows = pd.DataFrame({f"n{k}": rng.lognormal(size=size).round(k) for k in range(5)})
    rows["few"] = rng.choice(list("abcdefgh"), size)
    rows["many"] = np.char.add("m", (rng.zipf(1.3, size) % 100).astype(str))
    score = 1 / (1 + np.exp(-np.log(rows["n1"] + 0.1) - (rows["few"] == "a")))
    return rows.assign(score=score, label=rng.random(size) < score)


def days(n_days: int, *, estimates: bool) -> list[object]:
    rng = np.random.default_rng(0)
    past, log = table(rng, REFERENCE_ROWS), table(rng, n_days * ROWS_A_DAY).drop(columns="label")
    model = {"prediction": "score", "label": "label"} if estimates else {"ignore": "label"}
    reference = sg.Reference(past, **model)
    log["ts"] = np.repeat(pd.date_range("2025-01-01", periods=n_days), ROWS_A_DAY)
    seconds, timeline = timed(lambda: reference.monitor(log, time="ts", every="1d"))
    with tempfile.TemporaryDirectory() as folder:
        page_seconds, _ = timed(lambda: timeline.to_html(Path(folder) / "timeline.html"))
    return [n_days, "yes" if estimates else "no", seconds, page_seconds, rate(timeline.alarms)]


def year() -> None:
    header = ["days", "estimate", "seconds", "the page's seconds", "days with an alarm"]
    rows = (days(n, estimates=own) for n, own in [(36, False), (365, False), (365, True)])
    print_table("1,000 rows a day in 8 columns, with no shift", header, rows)


def records() -> None:
    rng = np.random.default_rng(0)
    past, stream = (table(rng, size).drop(columns="label") for size in (REFERENCE_ROWS, 2000))
    for rows in (past, stream):  # Most of these labels come once.
        rows["many"] = np.char.add("m", (rng.zipf(1.2, len(rows)) % 3000).astype(str))
    detector, rows = sg.Detector(past, false_alarm_every=10**7), stream.to_dict("records")
    seconds, _ = timed(lambda: [detector.update(row) for row in rows])
    print_table("A detector, on dicts", ["microseconds a row"], [[1e6 * seconds / len(rows)]])


if __name__ == "__main__":
    run_sections(__doc__, year, records)
