"""Times the default MMD, which skips most pairs, beside sums over all of them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import shiftgauge as sg
from benchmarks import embeddings
from benchmarks.harness import best_times, extra_memory, print_table, run_sections, timed
from benchmarks.peers.mmd import blocked
from tests.support import public_data
from tests.support.risky import falling

ROWS, PART = 32_768, 8192


def all_pairs(function: Callable[..., float], x: np.ndarray, y: np.ndarray) -> float:
    """Return the seconds of the sum over all pairs, scaled up from a part of the rows."""
    with sg.config(precision="float32"):
        seconds = best_times({0: lambda: function(x[:PART], y[:PART])}, rounds=2)[0]
    return seconds * (len(x) / PART) ** 2


def falling_pair(size: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return falling(rng, size, width), falling(rng, size, width) * np.float32(1.02)


def pixel_pair(size: int) -> list[np.ndarray]:
    """USPS and MNIST digits, each row a random mix of two images, since there are too few."""
    rng, pair = np.random.default_rng(0), []
    for name in ("USPS", "MNIST"):
        images = public_data.digits(name)[0]
        first, second = images[rng.integers(len(images), size=(2, size))]
        pair.append((first + rng.uniform(0, 0.5, (size, 1)) * (second - first)).astype("f4"))
    return pair


def jobs() -> Iterator[tuple[str, Callable[..., float], Any]]:
    yield "`mmd2`, sentence embeddings", sg.mmd2, embeddings.pair(ROWS)
    energy = functools.partial(sg.mmd2, kernel=sg.Energy())
    yield "the same under `Energy`", energy, embeddings.pair(ROWS)
    yield "`mmd2`, sentence embeddings", sg.mmd2, embeddings.pair(1_000_000)
    if public_data.ROOT.exists():
        yield "`mmd2`, digit pixels", sg.mmd2, pixel_pair(ROWS)
    for width in (64, 768):
        yield "`mmd2`, variances of 1 / i", sg.mmd2, falling_pair(ROWS, width)
    units = [z / np.linalg.norm(z, axis=1, keepdims=True) for z in falling_pair(30_000, 768)]
    yield "`cmmd`, the same at length 1", sg.cmmd, units
    yield "`kid`, the same, rectified", sg.kid, [z.clip(0) for z in falling_pair(50_000, 2048)]


def sums() -> None:
    def row(name: str, function: Callable[..., float], pair: Any) -> list[Any]:
        plain, call = all_pairs(function, *pair), functools.partial(function, *pair)
        seconds, megabytes = extra_memory(call)
        if seconds < 1:
            seconds = best_times({0: call}, rounds=3)[0]
        size, width = pair[0].shape
        return [
            name,
            f"{size:,}",
            width,
            seconds,
            f"{plain:,.1f}",
            plain / seconds,
            round(megabytes),
        ]

    header = ["job", "rows a side", "d", "seconds", "all pairs", "times faster", "extra MB"]
    print_table("The default call", header, (row(*job) for job in jobs()))


def pytorch() -> None:
    x, y = embeddings.pair(ROWS)
    own = best_times({0: lambda: sg.mmd2(x, y)}, rounds=3)[0]
    with sg.config(precision="float32"):
        plain, exact = timed(lambda: sg.mmd2(x, y))
    peer, value = timed(blocked(x, y, 0.5 / sg.median_distance(x, y) ** 2))
    rows = [["the default", own, 1, sg.mmd2(x, y) - exact], ["all pairs", plain, plain / own, 0]]
    rows.append(["hand-blocked PyTorch", peer, peer / own, value - exact])
    print_table("Sentence embeddings, timed whole", ["", "seconds", "ratio", "difference"], rows)


def declined() -> None:
    """The cost of the pilot, on the smallest jobs that get one."""

    def row(size: int, width: int) -> list[Any]:
        x, y = falling_pair(size, width)
        kernel = sg.Gaussian(scale=0.25).resolve(x, y)

        def at(precision: Any) -> float:
            with sg.config(precision=precision):
                return sg.mmd2(x, y, kernel=kernel)

        times = best_times({name: functools.partial(at, name) for name in ("auto", "float32")})
        return [f"{size:,}", width, times["auto"] / times["float32"]]

    rows = (row(*shape) for shape in ((24_000, 4), (20_000, 12), (18_500, 15)))
    print_table("A narrow kernel", ["rows a side", "d", "time over float32's"], rows)


if __name__ == "__main__":
    run_sections(__doc__, sums, pytorch, declined)
