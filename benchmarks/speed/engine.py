"""How the engine behaves away from the headline case: threads, small calls, hard data, memory."""

from __future__ import annotations

import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from typing import Any

import numpy as np

import shiftgauge as sg
from benchmarks.harness import (
    Call,
    best_times,
    extra_memory,
    normal_pair,
    own_process,
    print_table,
    run_sections,
    sum_all_pairs,
)

N = 8192

sum_all_pairs()  # in the processes that this one starts, too


def gaussian(d: int, scale: float = 1) -> sg.Gaussian:
    return sg.Gaussian(scale * (2 * d) ** 0.5)


def threads() -> None:
    few, many = normal_pair(50, 1_000_000, 16)
    v, kernel = np.ones(len(many), np.float32), gaussian(16)
    calls = {
        "`mmd2`, 8,192 + 8,192, d = 16": partial(sg.mmd2, *normal_pair(N, N, 16), kernel=kernel),
        "`mmd2`, 8,192 + 8,192, d = 64": partial(sg.mmd2, *normal_pair(N, N, 64), kernel=kernel),
        "`mmd2`, 50 + 50,000, d = 16": partial(sg.mmd2, few, many[:50_000], kernel=kernel),
        "`gram`, 50 x 1,000,000": partial(sg.gram, few, many, kernel=kernel),
        "`gram`, 1,000,000 x 50": partial(sg.gram, many, few, kernel=kernel),
        "`kernel_matmul`, 50 x 1,000,000": partial(sg.kernel_matmul, few, many, v, kernel=kernel),
        "`kernel_matmul`, 1,000,000 x 50": partial(
            sg.kernel_matmul, many, few, v[:50], kernel=kernel
        ),
    }
    rows = []
    for name, call in calls.items():
        best = best_times(
            {count: partial(with_settings, call, threads=count) for count in (1, 2)}, 15
        )
        rows.append([name, best[1], best[2], best[1] / best[2]])
    print_table("Threads, float32, in seconds", ["", "1 thread", "2 threads", "ratio"], rows)


def with_settings(call: Call, **settings: Any) -> None:
    with sg.config(**settings):
        call()


def integers() -> None:
    rows = []
    for simd, d in itertools.product(sg.info().simd_available[1:], (64, 768)):
        call = partial(sg.mmd2, *normal_pair(N, N, d), kernel=gaussian(d))
        settings = ("float32", "auto", "fast")
        calls = {p: partial(with_settings, call, simd=simd, precision=p) for p in settings}
        plain, *others = best_times(calls, 9 if d == 64 else 3).values()
        rows.append([f"`{simd}`", d, plain, *(plain / seconds for seconds in others)])
    header = ["target", "d", "float32, seconds", "default, times faster", '`"fast"`, times faster']
    print_table("Integer inner products, 8,192 + 8,192 rows", header, rows)


def kernels() -> None:
    x, y = normal_pair(N, N, 64)
    choices = [
        sg.Gaussian(), sg.Laplace(), sg.Laplace(metric="manhattan"), sg.Matern(),
        sg.InverseMultiquadric(), sg.Energy(), sg.Energy(0.5), sg.Linear(), sg.Polynomial(),
        sg.Gaussian(scale=[0.25, 0.5, 1, 2, 4]),
    ]  # fmt: skip
    best = best_times({f"`{k}`": partial(sg.mmd2, x, y, kernel=k.resolve(x, y)) for k in choices})
    print_table("`mmd2` by kernel, d = 64, float32", ["kernel", "seconds"], best.items())


def cliffs() -> None:
    rows = []
    for d in (2, 8, 16, 64, 768):
        n = N if d < 768 else N // 4
        x, y = normal_pair(n, n, d)
        outlier, sides = (
            x.copy(),
            np.random.default_rng(0).choice(np.float32([-1000, 1000]), (n, 1)),
        )
        outlier[7] = 1e7
        repeats = np.arange(n) % 10
        for shape in (sg.Gaussian, sg.Laplace):
            plain, narrow = shape((2 * d) ** 0.5), shape((2 * d) ** 0.5 / 16)
            calls = [
                partial(sg.mmd2, x, y, kernel=plain),
                partial(sg.mmd2, x, y, kernel=narrow),
                partial(sg.mmd2, x[repeats], y[repeats], kernel=plain),
                partial(sg.mmd2, outlier, y, kernel=plain),
                partial(sg.mmd2, x + sides, y + sides, kernel=plain),
                partial(sg.mmd2, x, y, kernel=shape()),
            ]
            base, *others = best_times(dict(enumerate(calls)), 7).values()
            rows.append(
                [shape.__name__, f"{n:,}", d, *(f"{seconds / base:.2f}" for seconds in others)]
            )
    header = [
        "kernel",
        "rows a side",
        "d",
        "sigma / 16",
        "10 distinct rows",
        "one outlier",
        "far clusters",
        "default sigma",
    ]
    print_table("Cost of `mmd2` relative to the plain case, float32", header, rows)


def small_calls() -> None:
    rows = []
    for n in (64, 256, 1024):
        calls = {}
        for dtype in ("float32", "float64"):
            x, y = normal_pair(n, n, 16, dtype)
            calls[dtype] = lambda x=x, y=y: [
                sg.mmd2(x, y, kernel=sg.Gaussian(5.0)) for _ in range(100)
            ]
        rows.append([f"{n:,} + {n:,}", *(f"{t * 1e4:.0f}" for t in best_times(calls, 30).values())])
    print_table("One `mmd2` call in a loop, d = 16, in microseconds", ["rows", *calls], rows)


def latencies() -> None:
    script = (
        "import numpy, time; start = time.perf_counter(); import shiftgauge; shiftgauge.mmd2;"
        "print(time.perf_counter() - start)"
    )
    imports = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(9)]

    x, y = normal_pair(500_000, 500_000, 64)
    delays = []
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for wait in np.linspace(0.02, 1, 12):
        start = time.perf_counter()
        threading.Timer(wait, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            sg.mmd2(x, y)
        except KeyboardInterrupt:
            delays.append(time.perf_counter() - start - wait)
    rows = [
        ["`import shiftgauge` and loading `mmd2`, after NumPy", 1e3 * min(imports)],
        ["Ctrl-C, worst of 12", 1e3 * max(delays)],
    ]
    print_table("Latencies", ["", "milliseconds"], rows)


def stored() -> None:
    x, y = normal_pair(N, N, 64)
    rows = []
    for dtype in ("float32", "float64"):
        k = sg.gram(np.vstack([x, y]).astype(dtype))
        ones = np.ones(len(k), dtype)
        ours = best_times({0: partial(sg.trace_km, k, N)})[0]
        blas = best_times({0: partial(np.matmul, k, ones)})[0]
        rows.append([dtype, k.nbytes / ours / 1e9, k.nbytes / blas / 1e9])
    print_table(
        "Reading a 16,384 x 16,384 matrix, in GB/s", ["", "`trace_km`", "BLAS `K @ 1`"], rows
    )


def measure_memory(n: int) -> list[object]:
    x, y = normal_pair(n, n, 64)
    call = partial(sg.mmd2, x, y)
    megabytes = extra_memory(call)[1]
    seconds = best_times({0: partial(call, kernel=gaussian(64))}, 2 if n > N else 20)[0]
    return [f"{n:,} + {n:,}", seconds, 2 * n * n / seconds / 1e9, 2 * x.nbytes / 1e6, megabytes]


def memory() -> None:
    rows = []
    for n in (N, 10 * N):
        with own_process() as pool:
            rows.append(pool.submit(measure_memory, n).result())
    header = ["rows", "seconds", "G pairs/s", "inputs, MB", "peak beyond them, MB"]
    print_table("`mmd2` at ten times the rows, d = 64, float32", header, rows)


if __name__ == "__main__":
    run_sections(
        __doc__, threads, integers, kernels, cliffs, small_calls, latencies, stored, memory
    )
