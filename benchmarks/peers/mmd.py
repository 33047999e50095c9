"""shiftgauge beside the fastest other ways to get a Gaussian MMD or Gram matrix on a CPU."""

from __future__ import annotations

import argparse
import importlib.metadata
import itertools
import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import Call, machine, normal_pair, print_table, race, sum_all_pairs

OURS, BLOCKED = "shiftgauge", "PyTorch, hand-blocked"
AGREEMENT = {"float32": 2e-5, "float64": 1e-11}


def problem(n: int, d: int, dtype: str) -> tuple[np.ndarray, np.ndarray, float]:
    """Two samples, and the gamma of a Gaussian at their median distance."""
    return *normal_pair(n, n, d, dtype), 1 / (4 * d)


def unbiased(total: Callable[[Any, Any], Any], x: Any, y: Any) -> Any:
    """From a function that sums a whole Gram matrix."""
    n = len(x)
    return (total(x, x) + total(y, y) - 2 * n) / (n * (n - 1.0)) - 2 * total(x, y) / (n * float(n))


def ours(n: int, d: int, dtype: str) -> Call:
    import shiftgauge as sg

    sum_all_pairs()
    x, y, gamma = problem(n, d, dtype)
    return lambda: sg.mmd2(x, y, kernel=sg.Gaussian((2 * gamma) ** -0.5))


def ours_at(precision: str, n: int, d: int, dtype: str) -> Call:
    import shiftgauge as sg

    call = ours(n, d, dtype)

    def configured() -> Any:
        with sg.config(precision=precision):  # type: ignore[arg-type]
            return call()

    return configured


def torch_int8(n: int, d: int, dtype: str) -> Call:
    """Rounds each row to int8 with a scale of its own, and multiplies by `torch._int_mm`."""
    import torch

    *arrays, gamma = problem(n, d, dtype)
    side = min(n, 1024)
    products, buffer = torch.empty(side, side, dtype=torch.int32), torch.empty(side, side)

    def rounded(array: np.ndarray) -> tuple[Any, Any, Any]:
        z = torch.from_numpy(array)
        scales = z.abs().amax(1) / 127
        return (z / scales[:, None]).round_().to(torch.int8), scales, -gamma * (z * z).sum(1)

    def total(a: Any, b: Any) -> float:
        (a_whole, a_scales, a_norms), (b_whole, b_scales, b_norms), value = a, b, 0.0
        for i in range(0, n, side):
            for j in range(i if a is b else 0, n, side):
                rows, cols = slice(i, i + side), slice(j, j + side)
                torch._int_mm(a_whole[rows], b_whole[cols].T, out=products)
                buffer.copy_(products).mul_(2 * gamma * a_scales[rows, None])
                torch.addcmul(a_norms[rows, None], buffer, b_scales[cols], out=buffer)
                part = buffer.add_(b_norms[cols]).exp_().sum().item()
                value += part * (2 if a is b and i != j else 1)
        return value

    def call() -> float:
        x, y = map(rounded, arrays)
        return (total(x, x) + total(y, y) - 2 * n) / (n * (n - 1)) - 2 * total(x, y) / n**2

    return call


def torch_blocked(n: int, d: int, dtype: str) -> Call:
    return blocked(*problem(n, d, dtype))


def blocked(source: np.ndarray, target: np.ndarray, gamma: float) -> Call:
    """The Gaussian MMD^2 in PyTorch, block by block. The rows must fill whole blocks."""
    import torch

    x, y, n = torch.from_numpy(source), torch.from_numpy(target), len(source)
    side = min(n, 1024)
    buffer = torch.empty(side, side, dtype=x.dtype)

    def total(a: Any, b: Any) -> float:
        a_norms, b_norms = (-gamma * (z * z).sum(1) for z in (a, b))
        value = 0.0
        for i in range(0, n, side):
            for j in range(i if a is b else 0, n, side):
                torch.add(a_norms[i : i + side, None], b_norms[j : j + side], out=buffer)
                buffer.addmm_(a[i : i + side], b[j : j + side].T, alpha=2 * gamma)
                value += buffer.exp_().sum().item() * (2 if a is b and i != j else 1)
        return value

    return lambda: unbiased(total, x, y)


def torch_cdist(n: int, d: int, dtype: str) -> Call:
    import torch

    *arrays, gamma = problem(n, d, dtype)
    x, y = map(torch.from_numpy, arrays)
    return lambda: unbiased(
        lambda a, b: torch.cdist(a, b).square_().mul_(-gamma).exp_().sum().item(), x, y
    )


def scikit_learn(n: int, d: int, dtype: str) -> Call:
    from sklearn.metrics.pairwise import rbf_kernel

    x, y, gamma = problem(n, d, dtype)
    return lambda: unbiased(lambda a, b: float(rbf_kernel(a, b, gamma=gamma).sum()), x, y)


def jitted_jax(n: int, d: int, dtype: str) -> Call:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", dtype == "float64")
    *arrays, gamma = problem(n, d, dtype)
    x, y = map(jnp.asarray, arrays)

    def total(a: Any, b: Any) -> Any:
        return jnp.exp(-gamma * ((a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T)).sum()

    compiled = jax.jit(lambda x, y: unbiased(total, x, y)).lower(x, y).compile()
    return lambda: float(compiled(x, y))


def keops(n: int, d: int, dtype: str) -> Call:
    os.environ["PYKEOPS_VERBOSE"] = os.environ["KEOPS_VERBOSE"] = "0"
    from pykeops.numpy import LazyTensor

    x, y, gamma = problem(n, d, dtype)

    def total(a: np.ndarray, b: np.ndarray) -> float:
        squared = LazyTensor(a[:, None]).sqdist(LazyTensor(b[None]))
        return float((-gamma * squared).exp().sum(axis=1).sum(dtype=np.float64))

    total(x[:9], y[:9])  # compiles
    return lambda: unbiased(total, x, y)


GEMM_SIDE = 3072


def numpy_gemm(n: int, d: int, dtype: str) -> Call:
    a, b = normal_pair(GEMM_SIDE, GEMM_SIDE, GEMM_SIDE, dtype)
    out = np.empty_like(a)
    return lambda: np.matmul(a, b, out=out)[0, 0]


def torch_gemm(n: int, d: int, dtype: str) -> Call:
    import torch

    a, b = map(torch.from_numpy, normal_pair(GEMM_SIDE, GEMM_SIDE, GEMM_SIDE, dtype))
    out = torch.empty_like(a)
    return lambda: torch.mm(a, b, out=out)[0, 0].item()


def torch_int8_gemm(n: int, d: int, dtype: str) -> Call:
    import torch

    a, b = torch.randint(-127, 128, (2, GEMM_SIDE, GEMM_SIDE), dtype=torch.int8)
    out = torch.empty_like(a, dtype=torch.int32)
    return lambda: torch._int_mm(a, b.T, out=out)[0, 0].item()


def our_gram(n: int, d: int, dtype: str) -> Call:
    import shiftgauge as sg

    x, y, gamma = problem(n, d, dtype)
    return lambda: sg.gram(x, y, kernel=sg.Gaussian((2 * gamma) ** -0.5))


def torch_gram(n: int, d: int, dtype: str) -> Call:
    import torch

    *arrays, gamma = problem(n, d, dtype)
    x, y = map(torch.from_numpy, arrays)

    def gram() -> np.ndarray:
        norms = -gamma * (x * x).sum(1)[:, None] - gamma * (y * y).sum(1)
        return norms.addmm_(x, y.T, alpha=2 * gamma).exp_().numpy()

    return gram


def scikit_learn_gram(n: int, d: int, dtype: str) -> Call:
    from sklearn.metrics.pairwise import rbf_kernel

    x, y, gamma = problem(n, d, dtype)
    return lambda: rbf_kernel(x, y, gamma=gamma)


def some_entries(gram: np.ndarray) -> np.ndarray:
    return gram[::61, ::67].copy()


LIBRARIES = {
    "scikit-learn": scikit_learn,
    "torch.cdist": torch_cdist,
    "JAX": jitted_jax,
    "KeOps": keops,
}
MMD = {OURS: ours, BLOCKED: torch_blocked, **LIBRARIES}
GEMM = {"NumPy": numpy_gemm, "PyTorch": torch_gemm}
GRAM = {OURS: our_gram, "PyTorch": torch_gram, "scikit-learn": scikit_learn_gram}


def agreed_times(results: dict[str, tuple[float, Any]], dtype: str) -> dict[str, float]:
    for name, (_, value) in results.items():
        gap = np.max(np.abs(value - results[OURS][1]))
        if not gap <= AGREEMENT[dtype]:
            raise SystemExit(f"{name} and {OURS} disagree by {gap:.3g} in {dtype}")
    return {name: seconds for name, (seconds, _) in results.items()}


def plot(times: dict[tuple[str, int], dict[str, float]], title: str, path: str) -> None:
    from matplotlib.figure import Figure

    dtypes, widths = (sorted({case[axis] for case in times}) for axis in (0, 1))
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    axes = figure.subplots(len(dtypes), len(widths), sharey=True, squeeze=False)
    for ax, ((dtype, d), row) in zip(axes.flat, times.items(), strict=True):
        speeds = [row[OURS] / row[name] for name in MMD]
        bars = ax.barh(list(MMD), speeds, color=["#1f6feb"] + ["#9aa4b2"] * (len(MMD) - 1))
        ax.bar_label(bars, [f"{row[name]:.3g} s" for name in MMD], padding=3, fontsize=9)
        ax.set(title=f"{dtype}, d = {d}", xlim=(0, 1.3 * max(speeds)), xticks=[])
        ax.spines[["top", "right", "bottom"]].set_visible(False)
    axes[0, 0].invert_yaxis()
    figure.suptitle(f"{title}: longer is faster\n{machine()}", fontsize=11)
    figure.savefig(path, dpi=110)


def integers(n: int, widths: list[int]) -> None:
    """Print our three precisions beside PyTorch's, and the best GEMMs at as many products."""
    rivals = {
        '`"float32"`': partial(ours_at, "float32"),
        OURS: ours,
        '`"fast"`': partial(ours_at, "fast"),
        BLOCKED: torch_blocked,
        "PyTorch, int8": torch_int8,
    }
    gemms = race(GEMM | {"int8": torch_int8_gemm}, (n, 0, "float32"), rounds=2)
    best = min(gemms[name][0] for name in GEMM), gemms["int8"][0]
    rows = []
    for d in widths:
        times = agreed_times(race(rivals, (n, d, "float32"), rounds=2), "float32")
        products = math.comb(2 * n, 2) * d / GEMM_SIDE**3
        rows.append([d, *times.values(), *(products * seconds for seconds in best)])
    header = ["d", *rivals, "float32 GEMM", "int8 GEMM"]
    print_table(f"Gaussian MMD of {n:,} + {n:,} float32 rows, in seconds", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=8192, help="in each sample")
    parser.add_argument("--widths", type=int, nargs="+", default=[16, 64, 768])
    parser.add_argument("--plot", default="peers.png", help="where to save the plot")
    parser.add_argument("--integers", action="store_true", help="only the table of integer paths")
    options = parser.parse_args()
    n = options.rows
    if n > 1024 and n % 1024:
        parser.error("--rows must be a multiple of the blocked peer's 1,024")

    if options.integers:
        print(machine())
        integers(n, options.widths)
        return

    packages = ("numpy", "scikit-learn", "torch", "jax", "pykeops")
    print(machine(), *(f"{name} {importlib.metadata.version(name)}" for name in packages), sep="; ")
    times, rows = {}, []
    for dtype, d in itertools.product(AGREEMENT, sorted(options.widths)):
        results = race(MMD | GEMM, (n, d, dtype))
        gemm_rate = GEMM_SIDE**3 / min(results.pop(name)[0] for name in GEMM)
        row = times[dtype, d] = agreed_times(results, dtype)
        library = min(row[name] for name in LIBRARIES)
        share = math.comb(2 * n, 2) * d / row[OURS] / gemm_rate
        ratios = [f"{row[BLOCKED] / row[OURS]:.2f}", f"{library / row[OURS]:.2f}", f"{share:.0%}"]
        rows.append([dtype, d, *row.values(), *ratios])
    title = f"Gaussian MMD of {n:,} + {n:,} rows"
    header = ["type", "d", *MMD, "times hand-blocked", "times best library", "share of GEMM rate"]
    print_table(f"{title}, in seconds", header, rows)
    plot(times, title, options.plot)

    gram = agreed_times(race(GRAM, (n, 64, "float32"), some_entries), "float32")
    print_table(
        f"Gaussian Gram matrix, {n:,} x {n:,}, d = 64, float32",
        ["", "seconds", "times ours"],
        [[name, seconds, seconds / gram[OURS]] for name, seconds in gram.items()],
    )


if __name__ == "__main__":
    main()
