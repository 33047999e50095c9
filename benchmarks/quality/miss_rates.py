"""How often each limit and bound misses a known truth, and by how much it is safe on average."""

from __future__ import annotations

import numpy as np

from benchmarks.harness import print_table
from tests.support.limits import SIMULATIONS, N

RUNS, DELTA = 2000, 0.05


def row(name: str) -> list[str]:
    rng = np.random.default_rng(0)
    margins = np.array([SIMULATIONS[name](rng, DELTA) for _ in range(RUNS)])
    return [name, f"{np.mean(margins < 0):.3f}", f"{margins.mean():.2f}"]


if __name__ == "__main__":
    title = f"delta = {DELTA}, {N} rows a side, {RUNS:,} runs"
    print_table(title, ["limit", "miss rate", "mean margin"], map(row, SIMULATIONS))
