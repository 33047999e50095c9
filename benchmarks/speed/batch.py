"""Streaming, checkpoints and a local Dask cluster, each beside the same job in memory."""

from __future__ import annotations

import os
import re
import socket
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.array as da
import distributed
import numpy as np

import shiftgauge as sg
from benchmarks.harness import (
    Call,
    best_times,
    normal_pair,
    own_process,
    print_table,
    run_sections,
    sum_all_pairs,
    timed,
)

KERNEL = sg.Gaussian(6.0)

sum_all_pairs()  # in the processes that this one starts, too


def write(folder: str, rows: int, width: int) -> None:
    for name, sample in zip("xy", normal_pair(rows, rows, width), strict=True):
        np.save(f"{folder}/{name}.npy", sample)


@contextmanager
def files(rows: int, width: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        with own_process() as pool:
            pool.submit(write, folder, rows, width).result()
        yield folder


def maps(folder: str) -> list[np.ndarray]:
    return [np.load(f"{folder}/{name}.npy", mmap_mode="r") for name in "xy"]


JOBS = {
    "`mmd2`": lambda x, y: sg.mmd2(x, y, kernel=KERNEL),
    "`mmd_test`": lambda x, y: sg.mmd_test(x, y, kernel=KERNEL, rng=0),
    "`mmd_test`, default kernels": lambda x, y: sg.mmd_test(x, y, rng=0),
    "`kernel_matmul`": lambda x, y: sg.kernel_matmul(x, y, y[:, 0], kernel=KERNEL),
    "`mmd2`, block estimator": lambda x, y: sg.mmd2(x, y, estimator="block", rng=0),
    "`witness` at 1,000 rows": lambda x, y: sg.witness(x, y)(x[:1000]),
}


def under(job: str, samples: list[Any], **settings: Any) -> Call:
    def call() -> None:
        with sg.config(progress=False, **settings):
            JOBS[job](*samples)
        if "checkpoint" in settings:
            os.remove(settings["checkpoint"])

    return call


def streaming() -> None:
    def row(job: str, rows: int, width: int) -> list[object]:
        with files(rows, width) as folder:
            x, y = maps(folder)
            memory = (x.nbytes + y.nbytes) // 4
            calls = {
                "whole": under(job, [np.array(x), np.array(y)]),
                "streamed": under(job, [x, y], memory=memory),
                "saved": under(job, [x, y], memory=memory, checkpoint=f"{folder}/job"),
            }
            whole, *others = best_times(calls, 3).values()
        return [job, f"{rows:,}", width, whole, *(f"{whole / t:.0%}" for t in others)]

    cases = [(job, 60_000, 16) for job in list(JOBS)[:4]]
    cases += [("`mmd_test`", 150_000, 16), ("`mmd_test`", 16_000, 768)]
    header = ["job", "rows a side", "d", "in memory, s", "streamed", "with a checkpoint"]
    title = "Share of the speed in memory, with a quarter of the input's size as `memory`"
    print_table(title, header, (row(*case) for case in cases))


def measured(job: str, folder: str, memory: int) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the whole process."""
    seconds = timed(under(job, maps(folder), memory=memory))[0]
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return seconds, int(peak) * 1024e-6


def peaks(title: str, cases: list[tuple[str, int, int]]) -> None:
    def row(job: str, rows: int, width: int) -> list[object]:
        memory = 2 * rows * width
        with files(rows, width) as folder, own_process() as pool:
            seconds, peak = pool.submit(measured, job, folder, memory).result()
        sizes = (memory * 1e-6, peak, (memory + 16 * 2 * rows) * 1e-6 + 200)
        return [job, f"{rows:,}", width, f"{seconds:,.1f}", *(f"{size:,.0f}" for size in sizes)]

    header = ["job", "rows a side", "d", "seconds", "`memory`, MB", "peak, MB", "allowed, MB"]
    print_table(title, header, (row(*case) for case in cases))


def memory() -> None:
    linear = [(job, 10_000_000, 16) for job in list(JOBS)[4:]]
    peaks("Files of four times `memory`", [("`mmd_test`, default kernels", 20_000, 3072), *linear])


def million() -> None:
    peaks("One exact test", [("`mmd_test`", 1_000_000, 16)])


def socket_bytes() -> dict[tuple[Any, ...], tuple[int, int]]:
    """What Linux has counted as sent and received on each of this process's connections."""
    counts = {}
    for entry in Path("/proc/self/fd").iterdir():
        if entry.is_socket():
            with socket.socket(fileno=os.dup(int(entry.name))) as own:
                if own.family == socket.AF_INET and own.type == socket.SOCK_STREAM:
                    info = own.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136)
                    counts[entry.stat().st_ino,] = struct.unpack_from("QQ", info, 120)
    return counts


def traffic(client: Any, call: Call) -> float:
    """The most bytes that any worker sends and receives during a call."""
    before = client.run(socket_bytes)
    call()
    return max(
        sum(sum(counts) - sum(before[worker].get(key, ())) for key, counts in after.items())
        for worker, after in client.run(socket_bytes).items()
    )


def cluster() -> None:
    def row(job: str, held: str) -> list[object]:
        call = under(job, holders[held], cluster=client)
        whole, shared = best_times({"whole": under(job, arrays), "shared": call}, 2).values()
        sent = traffic(client, call) / (2 * arrays[0].nbytes)
        return [job, held, whole, f"{whole / shared:.0%}", f"{sent:.2f}"]

    with (
        files(60_000, 64) as folder,
        distributed.Client(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as client,
    ):
        arrays = list(map(np.array, maps(folder)))
        random = da.random.default_rng(0)
        chunked = [random.normal(size=(60_000, 64), chunks=(12_000, 64)).astype("f4") for _ in "xy"]
        holders = {"arrays": arrays, "memory maps": maps(folder), "Dask arrays": chunked}
        cases = [("`mmd_test`", held) for held in holders] + [("`kernel_matmul`", "arrays")]
        header = ["job", "input", "two threads, s", "two workers' speed", "traffic / input"]
        title = "Two one-thread workers, 60,000 + 60,000 rows, d = 64"
        print_table(title, header, (row(*case) for case in cases))


if __name__ == "__main__":
    run_sections(__doc__, streaming, memory, cluster, million)
