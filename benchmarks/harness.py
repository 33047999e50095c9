"""Timing and tables for the benchmark scripts.

Shared machines are noisy, so rivals take turns and each is credited with its best time.
"""

from __future__ import annotations

import argparse
import multiprocessing
import platform
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

Call = Callable[[], Any]


def normal_pair(m: int, n: int, d: int, dtype: str = "float32") -> tuple[np.ndarray, np.ndarray]:
    """Standard normal rows, about sqrt(2 d) apart. The second sample is shifted by 0.1."""
    rng = np.random.default_rng(0)
    return rng.standard_normal((m, d), dtype), rng.standard_normal((n, d), dtype) + 0.1


def sum_all_pairs() -> None:
    """Keeps this process from taking the expansion, for benchmarks of the sums themselves."""
    from shiftgauge._engine import plan

    plan._WORTH_A_PILOT = np.inf


def timed(call: Call) -> tuple[float, Any]:
    start = time.perf_counter()
    value = call()
    return time.perf_counter() - start, value


def best_times(calls: Mapping[Any, Call], rounds: int = 9) -> dict[Any, float]:
    times = [{name: timed(call)[0] for name, call in calls.items()} for _ in range(rounds)]
    return {name: min(round_[name] for round_ in times) for name in calls}


def own_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


_prepared: Call


def _prepare(make: Callable[..., Call], arguments: Sequence[Any]) -> None:
    global _prepared
    _prepared = make(*arguments)


def _time_prepared(summarise: Callable[[Any], Any]) -> tuple[float, Any]:
    """The best of the calls that fit in a third of a second, or of one."""
    runs = []
    while sum(seconds for seconds, _ in runs) < 0.3:
        seconds, value = timed(_prepared)
        runs.append((seconds, summarise(value)))
        del value
    return min(runs, key=lambda run: run[0])


def race(
    makers: Mapping[str, Callable[..., Call]],
    arguments: Sequence[Any],
    summarise: Callable[[Any], Any] = float,
    rounds: int = 5,
) -> dict[str, tuple[float, Any]]:
    """Each rival's best time and its value, from a process of its own.

    `make(*arguments)` does a rival's set-up and returns the call to time. A rival drops out of the
    later rounds once it has used ten seconds.
    """
    pools = {name: own_process() for name in makers}
    runs: dict[str, list[tuple[float, Any]]] = {name: [] for name in makers}
    for name, make in makers.items():
        pools[name].submit(_prepare, make, arguments).result()
    for _ in range(rounds):
        for name, pool in pools.items():
            if sum(seconds for seconds, _ in runs[name]) < 10:
                time.sleep(0.15)  # lets the last rival's threads stop spinning
                runs[name].append(pool.submit(_time_prepared, summarise).result())
    for pool in pools.values():
        pool.shutdown()
    return {name: min(runs[name], key=lambda run: run[0]) for name in makers}


def extra_memory(call: Call) -> tuple[float, float]:
    """A call's seconds, and the megabytes by which it raised the resident size at its peak."""

    def megabytes(field: str) -> float:
        return (
            int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])
            * 1024e-6
        )

    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS")
    return timed(call)[0], megabytes("VmHWM") - before


def machine() -> str:
    import shiftgauge as sg

    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    name = cpu.get("model name", platform.machine())
    family = f" (family {cpu['cpu family']}, model {cpu['model']})" if "cpu family" in cpu else ""
    return f"{name}{family}, {sg.info().simd}, {sg.info().threads} threads"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """In Markdown, with floats to three digits."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def rate(events: Sequence[bool]) -> str:
    """A share, with its exact 95% binomial interval."""
    from scipy.stats import binomtest

    low, high = binomtest(int(np.sum(events)), len(events)).proportion_ci()
    return f"{np.mean(events):.3f} ({low:.3f}-{high:.3f})"


def run_sections(description: str | None, *sections: Call) -> None:
    """The command line of a script that prints several tables."""
    named = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=named, default=list(named))
    chosen = parser.parse_args().only
    print(machine())
    for name in chosen:
        named[name]()
