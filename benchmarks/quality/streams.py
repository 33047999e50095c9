"""The detector and change points: their false alarms, their delays, and their speed beside peers.

The peers run in environments of their own. Name their Pythons in ALIBI_PYTHON (alibi-detect with
PyTorch) and RUPTURES_PYTHON. docs/evidence/streams.md has the results.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import shiftgauge as sg
from benchmarks.harness import best_times, print_table, rate, run_sections, timed
from tests.support import public_data

Draw = Callable[[int], Any]
rng = np.random.default_rng(0)


def normal(size: int, width: int = 10) -> np.ndarray:
    return rng.standard_normal((size, width))


def autoregressive(size: int, width: int = 3, correlation: float = 0.8) -> np.ndarray:
    noise = normal(size + 200, width) * (1 - correlation**2) ** 0.5
    return lfilter([1], [1, -correlation], noise, axis=0)[200:]


def moving_average(size: int) -> np.ndarray:
    return lfilter(np.ones(20), [1], normal(size + 20, 3), axis=0)[20:]


def volatile(size: int) -> np.ndarray:
    """Return rows that are uncorrelated, but whose spread has memory."""
    return normal(size, 3) * np.exp(autoregressive(size, 1, 0.9) / 2)


def table_in_time(size: int) -> dict[str, np.ndarray]:
    """Return a skewed number, a count and a label, each of which follows an AR(0.8) series."""
    load, rate, mood = autoregressive(size).T
    labels = np.array(["calm", "busy", "down"])[np.digitize(mood, [0.5, 2])]
    return {"load": np.exp(load), "calls": rng.poisson(np.exp(rate)), "mood": labels}


def dependent() -> dict[str, Draw]:
    """Return series that have memory and no change."""
    found = {f"AR({r})": partial(autoregressive, correlation=r) for r in (0.5, 0.8, 0.95)}
    return found | {"MA(20)": moving_average, "volatile": volatile, "table": table_in_time}


def drawing(rows: Any) -> Draw:
    """Return a function that draws random rows of an array or frame, with replacement."""
    return lambda size: rows.take(rng.integers(len(rows), size=size), axis=0)


def real_table(path: str) -> pd.DataFrame:
    return pd.read_csv(public_data.ROOT / path, sep=";" if "bank" in path else ",")


def gaps(detector: sg.Detector, rows: Any, step: int) -> list[int]:
    """Return the rows up to each alarm, with a reset after each. The last gap is cut short."""
    found, start, taken = [], 0, 0
    while taken < len(rows):
        chunk, before = rows[taken : taken + step], detector._seen
        if alarm := detector.update(chunk):
            taken += alarm.position - before + 1
            found.append(taken - start)
            start = taken
            detector.reset()
        else:
            taken += len(chunk)
    return [*found, taken - start]


def mean_run(detector: sg.Detector, draw: Draw, alarms: int, step: int) -> float:
    """Return the mean of this many whole run lengths, each on a fresh stream."""
    total = 0
    for _ in range(alarms):
        detector.reset()
        start = detector._seen
        while not (alarm := detector.update(draw(step))):
            pass
        total += alarm.position - start + 1
    return total / alarms


def run_lengths() -> None:
    def row(name: str, draw: Draw, size: int, stated: int, references: int) -> Any:
        alarms, step = 12, max(stated // 2, 500)
        detectors = (
            sg.Detector(draw(size), false_alarm_every=stated, rng=seed)
            for seed in range(references)
        )
        ratios = np.array([mean_run(own, draw, alarms, step) for own in detectors]) / stated
        # Run lengths are nearly exponential, so the noise of each mean is known.
        between = max(ratios.var(ddof=1) - np.mean(ratios**2) / (alarms + 1), 0) ** 0.5
        error = ratios.std(ddof=1) / references**0.5
        return (
            name,
            size,
            stated,
            references,
            f"{ratios.mean():.2f} +- {error:.2f}",
            f"{between:.2f}",
        )

    def rows() -> Iterator[Any]:
        housing = drawing(real_table("california_housing/housing.csv.gz"))
        wine = drawing(public_data.wine("white").to_numpy())
        for name, draw in {"normal, d = 10": normal, "wine": wine, "housing": housing}.items():
            for stated, references in ((100, 20), (1000, 20), (10_000, 12)):
                yield row(name, draw, 5000, stated, references)
        yield row("normal, d = 10", normal, 500, 1000, 40)

    header = ["rows", "reference", "stated", "references", "measured / stated", "spread"]
    print_table("Run lengths between false alarms", header, rows())


def series_run_lengths() -> None:
    """Time the detector on series, with no setting but the stated run length."""

    def row(name: str, draw: Draw, size: int, stated: int) -> Any:
        detectors = [sg.Detector(draw(size), false_alarm_every=stated, rng=i) for i in range(30)]
        ratios = np.array([mean_run(own, draw, 10, 5 * stated) for own in detectors]) / stated
        mean = f"{ratios.mean():.2f} +- {ratios.std(ddof=1) / len(ratios) ** 0.5:.2f}"
        runs = round(np.median([own.run_length or 1 for own in detectors]))
        return name, size, stated, runs, mean, f"{np.median(ratios):.2f}"

    cases = [(name, own, size, 1000) for name, own in dependent().items() for size in (1000, 5000)]
    cases += [("AR(0.8)", autoregressive, 20_000, 1000), ("AR(0.8)", autoregressive, 5000, 10_000)]
    header = ["series", "reference", "stated", "runs", "measured / stated", "median"]
    print_table("Run lengths on series, over 30 references", header, (row(*own) for own in cases))


def real_series() -> None:
    """Take turns of four weeks for the reference and the stream, so both see the same seasons."""
    table = real_table("electricity/elec.csv.gz")
    values = table[["nswprice", "nswdemand"]].to_numpy()
    in_reference = np.arange(len(values)) // (4 * 336) % 2 == 0

    def rows() -> Iterator[Any]:
        for run_length in (None, "auto", 336, 1344):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                options = {"false_alarm_every": 1000, "run_length": run_length}
                detector = sg.Detector(values[in_reference], **options)
            found = gaps(detector, values[~in_reference], 500)
            yield (
                run_length,
                detector.run_length,
                len(found) - 1,
                sum(found) // max(len(found) - 1, 1),
            )

    header = ["run_length", "used", "alarms", "rows an alarm"]
    print_table("Electricity, stated 1,000", header, rows())


def peer(variable: str, task: str, **arrays: Any) -> Any:
    """Run a task of run_streams.py in a peer's environment, and return its result."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "inputs.npz", **arrays)
        command = [
            os.environ[variable],
            Path(__file__).parents[1] / "peers/run_streams.py",
            task,
            path,
        ]
        return json.loads(subprocess.check_output(command).splitlines()[-1])


def shifts() -> Iterator[tuple[str, Draw, dict[str, Draw]]]:
    """Yield each source, and the shifts from it. Real columns are standardised for the peer."""
    means = {f"mean + {by}": lambda n, by=by: normal(n) + by for by in (0.15, 0.3, 1)}
    scales = {f"scale {by}": lambda n, by=by: normal(n) * by for by in (1.2, 2)}
    yield "normal", normal, means | scales

    wine = public_data.wine("white")
    good, wine = wine.pop("quality") >= 7, ((wine - wine.mean()) / wine.std()).to_numpy()
    yield "wine", drawing(wine), {"good wines only": drawing(wine[good])}

    housing = real_table("california_housing/housing.csv.gz").dropna()
    inland = housing.pop("ocean_proximity") == "INLAND"
    housing = housing.drop(columns=["longitude", "latitude"])
    housing = ((housing - housing.mean()) / housing.std()).to_numpy()
    yield "housing", drawing(housing), {"inland districts only": drawing(housing[inland])}


def delays() -> None:
    """Give the detector the peer's measured run length, and both the same reference and rows."""
    size, stated, streams, windows = 2000, 200, 40, (10, 50, 200)
    table: dict[str, list[str]] = {}
    means: dict[tuple[int, str], list[float]] = {}

    def record(line: str, window: int, who: str, found: Any, is_shift: bool) -> None:
        error = np.std(found, ddof=1) / len(found) ** 0.5
        table.setdefault(line, []).append(f"{np.mean(found):.1f} +- {error:.1f}")
        if is_shift:
            means.setdefault((window, who), []).append(np.mean(found))

    for source, draw, shifted in shifts():
        reference, quiet = draw(size), draw(60 * stated)
        changed = np.array([[own(1000) for _ in range(streams)] for own in shifted.values()])
        for window in windows:
            inputs = {"reference": reference, "quiet": quiet, "changed": changed}
            theirs = peer("ALIBI_PYTHON", "delays", window=window, stated=stated, **inputs)
            measured = len(quiet) / max(len(theirs["gaps"]), 1)
            asked = round(measured)
            for _ in range(2):  # The second round allows for this reference's own run length.
                detector = sg.Detector(reference, false_alarm_every=asked)
                runs = gaps(detector, draw(300 * round(measured)), 200)[:-1]
                asked = round(asked * measured / np.mean(runs))
            record(f"{source}: run length", window, "peer", theirs["gaps"], False)
            record(f"{source}: run length", window, "ours", runs, False)
            for name, own, found in zip(shifted, changed, theirs["delays"], strict=True):
                ours = []
                for rows in own:
                    detector.reset()
                    ours.append(delay(detector, rows))
                record(name, window, "peer", found, True)
                record(name, window, "ours", ours, True)
    table["geometric mean delay"] = [f"{np.exp(np.log(own).mean()):.1f}" for own in means.values()]
    header = ["", *(f"{who}" for w in windows for who in (f"window {w}", "Detector"))]
    print_table("Delays in rows", header, ([line, *cells] for line, cells in table.items()))


def delay(detector: sg.Detector, rows: np.ndarray) -> int:
    """Return how many of the rows a detector takes to raise an alarm, or all if it raises none."""
    start, alarm = detector._seen, detector.update(rows)
    return alarm.position - start + 1 if alarm else len(rows)


def detector_speed() -> None:
    reference, rows = normal(2000), normal(20_000)
    detector = sg.Detector(reference, false_alarm_every=10**9)  # An alarm would end its work.

    def one_by_one() -> None:
        for row in rows:
            detector.update(row)

    calls = {
        "set-up": partial(sg.Detector, reference, false_alarm_every=200),
        "batch": partial(detector.update, rows),
        "single": one_by_one,
    }
    ours = best_times(calls, rounds=3)
    assert detector._state.alarm is None
    lines = [
        (
            "Detector",
            ours["set-up"],
            round(len(rows) / ours["batch"]),
            round(len(rows) / ours["single"]),
        )
    ]
    for window, (seconds, speed) in peer(
        "ALIBI_PYTHON", "speed", reference=reference, rows=rows[:1000]
    ).items():
        lines.append((f"window {window}", seconds, round(speed), round(speed)))
    header = ["", "set-up, s", "rows/s in batches", "rows/s one at a time"]
    print_table("2,000 reference rows, d = 10, stated 200", header, lines)


def change_point_level() -> None:
    cases: dict[str, Callable[[], Any]] = {
        "normal, 200 x 3": partial(normal, 200, 3),
        "Cauchy, 300 x 1": partial(rng.standard_cauchy, 300),
        "rare 0/1, 300 x 2": lambda: rng.random((300, 2)) < 0.05,
        "normal, 5,001 x 10": partial(normal, 5001),
        **{f"{name}, 1,000 x 3": partial(draw, 1000) for name, draw in dependent().items()},
        "AR(0.8), 4,000 x 3": partial(autoregressive, 4000),
        "AR(0.95), 4,000 x 1": partial(autoregressive, 4000, 1, 0.95),
    }
    lines = (
        (name, rate([sg.change_points(draw(), rng=i).positions.size > 0 for i in range(300)]))
        for name, draw in cases.items()
    )
    print_table("Series with any false change, at alpha = 0.05", ["series", "share of 300"], lines)


def changing(size: int, width: int, kind: str, by: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a series that leaves and rejoins its first law at five random rows, and those rows."""
    truth = (size * (np.arange(1, 6) + rng.uniform(-0.35, 0.35, 5)) / 6).astype(int)
    rows = normal(size, width)
    for part in np.split(rows, truth)[1::2]:
        if kind == "mean":
            part += by
        elif kind == "scale":
            part *= by
        else:
            part[:, 1] = by * part[:, 0] + (1 - by**2) ** 0.5 * part[:, 1]
    return rows, truth


def change_point_power() -> None:
    """Find many changes and short bursts with no setting, and with rows declared independent."""

    def steps(draw: Draw, size: int, spacing: int, by: float) -> Any:
        moved = by * (np.arange(size)[:, None] // spacing % 2)
        return draw(size) + moved, np.arange(spacing, size, spacing)

    def burst(draw: Draw, size: int, length: int, by: float) -> Any:
        rows, start = draw(size), int(rng.integers(1000, size - 1000 - length))
        rows[start : start + length, 0] += by
        return rows, np.array([start, start + length])

    plain = partial(normal, width=3)
    cases = {
        "steps of 1.5 every 50 rows in 1,500": partial(steps, plain, 1500, 50, 1.5),
        "steps of 0.6 every 150 rows in 1,500": partial(steps, plain, 1500, 150, 0.6),
        "steps of 0.3 every 500 rows in 3,000": partial(steps, plain, 3000, 500, 0.3),
        "5 rows in 10,000, by 30": partial(burst, plain, 10_000, 5, 30),
        "20 rows in 10,000, by 30": partial(burst, plain, 10_000, 20, 30),
        "150 rows in 200,000, by 30": partial(burst, plain, 200_000, 150, 30),
        "150 rows in 200,000, by 1": partial(burst, plain, 200_000, 150, 1),
        "AR(0.8), steps of 2 every 1,000 in 5,000": partial(steps, autoregressive, 5000, 1000, 2),
        "AR(0.8), steps of 5 every 200 in 2,000": partial(steps, autoregressive, 2000, 200, 5),
        "AR(0.8), 20 rows in 10,000, by 30": partial(burst, autoregressive, 10_000, 20, 30),
        "AR(0.8), 150 rows in 200,000, by 30": partial(burst, autoregressive, 200_000, 150, 30),
    }

    def rows() -> Iterator[Any]:
        for name, draw in cases.items():
            drawn = [draw() for _ in range(10)]
            scores = (
                np.mean(
                    [f1(sg.change_points(x, run_length=run).positions, t, 15) for x, t in drawn]
                )
                for run in (("auto",) if name.startswith("AR") else ("auto", None))
            )
            yield name, *[*(f"{own:.2f}" for own in scores), ""][:2]

    print_table("F1 within 15 rows, on 10 series", ["changes", "default", "None"], rows())


def f1(found: Any, truth: np.ndarray, margin: int) -> float:
    hits = sum(any(abs(position - true) <= margin for position in found) for true in truth)
    return 2 * hits / (len(found) + len(truth))


def change_point_accuracy() -> None:
    def rows() -> Iterator[Any]:
        penalties = np.geomspace(0.5, 8, 13)
        for width, kind, by in [
            *((1, "mean", 1), (10, "mean", 0.2), (10, "mean", 0.5), (100, "mean", 0.15)),
            *((3, "scale", 1.5), (2, "correlation", 0.9)),
        ]:
            xs, truths = zip(*(changing(1500, width, kind, by) for _ in range(16)), strict=True)
            found = peer("RUPTURES_PYTHON", "changes", series=xs, penalties=penalties)["positions"]
            scores = np.array(
                [
                    [f1(own, truth, 15) for own in each]
                    for each, truth in zip(found, truths, strict=True)
                ]
            )
            best = scores.mean(axis=0).argmax()
            ours = [
                f1(sg.change_points(x).positions, t, 15) for x, t in zip(xs, truths, strict=True)
            ]
            gap = ours - scores[:, best]
            difference = f"{gap.mean():+.2f} +- {gap.std(ddof=1) / len(gap) ** 0.5:.2f}"
            yield (
                f"{kind} {by}, d = {width}",
                np.mean(ours),
                scores[:, best].mean(),
                penalties[best],
                difference,
            )

    header = ["change", "change_points", "KernelCPD", "its best penalty", "difference"]
    print_table("F1 within 15 rows, on 16 series of 1,500 rows with 5 changes", header, rows())


def change_point_speed() -> None:
    def rows() -> Iterator[Any]:
        for size in (20_000, 1_000_000):
            x, truth = changing(size, 10, "mean", 0.5)
            seconds, found = min(
                (timed(partial(sg.change_points, x)) for _ in range(2)), key=lambda run: run[0]
            )
            yield "change_points", size, seconds, f1(found.positions, truth, 15)
            if size == 20_000:
                theirs = peer("RUPTURES_PYTHON", "changes", series=[x], penalties=[3])
                yield "KernelCPD", size, theirs["seconds"], f1(theirs["positions"][0][0], truth, 15)

    print_table("Five changes of the mean by 0.5, d = 10", ["", "rows", "seconds", "F1"], rows())


if __name__ == "__main__":
    run_sections(
        __doc__,
        *(run_lengths, series_run_lengths, real_series, delays, detector_speed),
        *(change_point_level, change_point_power, change_point_accuracy, change_point_speed),
    )
