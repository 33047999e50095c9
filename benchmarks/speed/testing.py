"""What a p-value costs: beside the MMD alone, and beside other libraries."""

from __future__ import annotations

from functools import partial

import numpy as np

import shiftgauge as sg
from benchmarks.harness import (
    Call,
    best_times,
    extra_memory,
    normal_pair,
    own_process,
    print_table,
    race,
    run_sections,
    sum_all_pairs,
)

RESAMPLES, D = 999, 64
KERNEL = sg.Gaussian((2 * D) ** 0.5)

sum_all_pairs()  # in the processes that this one starts, too


def over_mmd2() -> None:
    x, y = normal_pair(16_384, 16_384, D)
    test, tens = partial(sg.mmd_test, x, y, rng=0), np.arange(len(x)) // 10
    best = best_times(
        {
            "`mmd2`": partial(sg.mmd2, x, y, kernel=KERNEL),
            "`mmd_test`, one kernel": partial(test, kernel=KERNEL),
            "the same, groups of 10": partial(test, kernel=KERNEL, x_groups=tens, y_groups=tens),
            "`mmd_test`, default kernels": test,
            "`mmd_test`, one kernel, block method": partial(test, kernel=KERNEL, method="block"),
            "`mmd_interval`": partial(sg.mmd_interval, x, y, kernel=KERNEL),
        }
    )
    rows = ([name, seconds, f"{seconds / best['`mmd2`']:.2f}"] for name, seconds in best.items())
    print_table("16,384 + 16,384 rows, d = 64, float32", ["", "seconds", "times `mmd2`"], rows)


def small() -> None:
    x, y = normal_pair(64, 64, 16)
    best = best_times({"default": partial(sg.mmd_test, x, y, rng=0)}, rounds=300)
    print_table("A default test of 64 + 64 rows", ["ms"], [[1e3 * best["default"]]])


def our_test(n: int) -> Call:
    x, y = normal_pair(n, n, D)
    return lambda: sg.mmd_test(x, y, kernel=KERNEL, rng=0).pvalue


def dense_torch(n: int) -> Call:
    import torch

    z, gamma = torch.from_numpy(np.vstack(normal_pair(n, n, D))), 1 / (4 * D)

    def test() -> float:
        norms = -gamma * (z * z).sum(1)
        k = (norms[:, None] + norms).addmm_(z, z.T, alpha=2 * gamma).exp_()
        orders = [torch.arange(2 * n)] + [torch.randperm(2 * n) for _ in range(RESAMPLES)]
        signs = (torch.stack(orders) < n) * 2.0 - 1
        statistics = ((signs @ k) * signs).sum(1)  # ordered as the unbiased MMD^2 is
        return (statistics >= statistics[0]).double().mean().item()

    return test


def hyppo_mmd(n: int) -> Call:
    from hyppo.ksample import MMD

    x, y = normal_pair(n, n, D)
    test = MMD(gamma=1 / (4 * D)).test
    test(x[:30], y[:30], reps=1000, auto=False)  # compiles
    return lambda: test(x, y, reps=RESAMPLES, auto=False, workers=2).pvalue


def frouros_mmd(n: int) -> Call:
    from frouros.callbacks import PermutationTestDistanceBased
    from frouros.detectors.data_drift import MMD
    from frouros.utils.kernels import rbf_kernel

    x, y = normal_pair(n, n, D)

    def test() -> float:
        callback = PermutationTestDistanceBased(RESAMPLES, num_jobs=2, name="test")
        detector = MMD(kernel=partial(rbf_kernel, sigma=KERNEL.sigma), callbacks=callback)
        detector.fit(X=x)
        return detector.compare(X=y)[1]["test"]["p_value"]

    return test


def print_race(title: str, results: dict[str, tuple[float, float]]) -> None:
    ours = results["shiftgauge"][0]
    rows = ([name, seconds, f"{seconds / ours:,.0f}", p] for name, (seconds, p) in results.items())
    print_table(title, ["", "seconds", "times ours", "p-value"], rows)


def two_sample_peers() -> None:
    rivals = {"shiftgauge": our_test, "PyTorch, dense": dense_torch}
    print_race("One-kernel test, 4,096 + 4,096 rows", race(rivals, [4096]))
    rivals |= {"hyppo": hyppo_mmd, "frouros": frouros_mmd}
    print_race("One-kernel test, 512 + 512 rows", race(rivals, [512]))


def dependent_pair(n: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = normal_pair(n, n, 5, "float64")
    return x, y + 0.2 * x**2


def our_hsic(n: int) -> Call:
    x, y = dependent_pair(n)
    return lambda: sg.hsic_test(x, y, rng=0).pvalue


def hyppo_hsic(n: int) -> Call:
    from hyppo.independence import Hsic

    x, y = dependent_pair(n)
    Hsic().test(x[:30], y[:30], reps=1000, auto=False)  # compiles
    return lambda: Hsic().test(x, y, reps=RESAMPLES, auto=False, workers=2).pvalue


def independence() -> None:
    rivals = {"shiftgauge": our_hsic, "hyppo": hyppo_hsic}
    print_race("`hsic_test`, 2,000 pairs, d = 5, float64", race(rivals, [2000]))


def measure(case: str) -> list[object]:
    if case.startswith("`hsic_test`"):
        return [case, *extra_memory(our_hsic(20_000))]
    x, y = normal_pair(100_000, 100_000, 20, "float64")
    return [case, *extra_memory(partial(sg.feature_tests, x, y, rng=0))]


def large() -> None:
    rows = []
    for case in (
        "`feature_tests`, 100,000 + 100,000 rows, 20 columns",
        "`hsic_test`, 20,000 pairs",
    ):
        with own_process() as pool:
            rows.append(pool.submit(measure, case).result())
    print_table("One call in a fresh process", ["", "seconds", "peak beyond the inputs, MB"], rows)


if __name__ == "__main__":
    run_sections(__doc__, over_mmd2, small, two_sample_peers, independence, large)
