"""Power at level 0.05, beside dense tests that permute single rows."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp
from sklearn.datasets import load_digits

import shiftgauge as sg
from benchmarks.harness import print_table, run_sections

RUNS, RESAMPLES, N = 500, 299, 300
Pair = tuple[np.ndarray, np.ndarray]
Rng = np.random.Generator
IMAGES, DIGITS = load_digits(return_X_y=True)


def mean_shift(rng: Rng) -> Pair:
    return rng.normal(size=(N, 10)), rng.normal(0.085, size=(N, 10))


def variance_shift(rng: Rng) -> Pair:
    return rng.normal(size=(N, 10)), rng.normal(0, 1.06, size=(N, 10))


def blobs(rng: Rng) -> Pair:
    """A 3 x 3 grid of blobs, round in one sample and tilted in the other."""
    centres = 10 * rng.integers(3, size=(2, N, 2))
    tilted = rng.multivariate_normal([0, 0], [[1, 0.65], [0.65, 1]], N)
    return centres[0] + rng.normal(size=(N, 2)), centres[1] + tilted


def contamination(rng: Rng) -> Pair:
    x, y = rng.normal(size=(2, N, 10))
    stray = rng.random(N) < 0.05
    y[stray] = 1 + 0.5 * y[stray]
    return x, y


def thinned_digits(rng: Rng) -> Pair:
    """Disjoint images; the second sample keeps a tenth of its zeros."""
    order = rng.permutation(len(IMAGES))
    rest = order[N:]
    return IMAGES[order[:N]], IMAGES[rest[(DIGITS[rest] != 0) | (rng.random(len(rest)) < 0.1)][:N]]


PROBLEMS: dict[str, Callable[[Rng], Pair]] = {
    "mean shift, d = 10": mean_shift,
    "variance shift, d = 10": variance_shift,
    "blobs, d = 2": blobs,
    "5% contamination, d = 10": contamination,
    "digits, one class thinned": thinned_digits,
}


def dense_fuse(x: np.ndarray, y: np.ndarray, rng: Rng) -> list[float]:
    """MMD-FUSE's p-values with 10 Gaussian and 10 Laplace kernels, for two equal sizes.

    Its eta is read as sqrt(n (n - 1)) or as n (n - 1), so there is one p-value for each.
    """
    n, z = len(x), np.vstack([x, y])
    signs = np.tile(np.repeat([1, -1], n), (RESAMPLES + 1, 1)).astype(np.float32)
    signs[1:] = rng.permuted(signs[1:], axis=1)
    scores = []
    for metric in ("euclidean", "cityblock"):
        r = pdist(z, metric).astype(np.float32)
        low, high = np.quantile(r, [0.05, 0.95])
        r = squareform(r)
        np.fill_diagonal(r, np.inf)
        for sigma in np.linspace(low / 2, 2 * high, 10).tolist():
            power = (r / sigma) ** 2 / 2 if metric == "euclidean" else 2**0.5 * r / sigma
            k = np.exp(-power) * (power < 40)
            gap, total = ((signs @ k) * signs).sum(axis=1, dtype=float), k.sum(dtype=float)
            mmd2 = (total + gap) / (2 * n * (n - 1)) - (total - gap) / (2 * n * n)
            scores.append(mmd2 / np.sqrt((k * k).sum(dtype=float) / (n * (n - 1))))
    fused = [logsumexp(eta * np.array(scores), axis=0) for eta in ((n * n - n) ** 0.5, n * n - n)]
    return [np.mean(statistics >= statistics[0]) for statistics in fused]


def two_sample() -> None:
    rows = []
    for name, problem in PROBLEMS.items():
        rng, pvalues = np.random.default_rng(1), []
        for _ in range(RUNS):
            x, y = problem(rng)
            ours = [
                sg.mmd_test(x, y, kernel=kernel, n_resamples=RESAMPLES, rng=rng).pvalue
                for kernel in (None, sg.Gaussian())
            ]
            pvalues.append([ours[0], *dense_fuse(x, y, rng), ours[1]])
        rows.append([name, *(f"{p:.2f}" for p in (np.array(pvalues) <= 0.05).mean(axis=0))])
    header = ["", "our default", "MMD-FUSE, soft", "MMD-FUSE, hard", "one median Gaussian"]
    print_table(f"`mmd_test`, {N} + {N} rows, {RUNS} runs", header, rows)


def dense_hsic(x: np.ndarray, y: np.ndarray, rng: Rng) -> float:
    k, g = sg.gram(x), sg.gram(y)
    n = len(k)  # centred for the unbiased estimator
    np.fill_diagonal(k, 0)
    k = k - (k.sum(axis=0) + k.sum(axis=1)[:, None]) / (n - 2) + k.sum() / ((n - 1) * (n - 2))
    np.fill_diagonal(k, 0)
    orders = (rng.permutation(len(x)) for _ in range(RESAMPLES))
    statistics = np.array([np.vdot(k, g), *(np.vdot(k, g[order][:, order]) for order in orders)])
    return float(np.mean(statistics >= statistics[0]))


def others() -> None:
    from scipy.stats import ks_2samp

    rng, features, independence = np.random.default_rng(1), [], []
    for _ in range(RUNS):
        x, y = rng.normal(size=(2, 1000, 20))
        y[:, 0] += 0.17
        ours = sg.feature_tests(x, y, rng=rng).pvalues[0]
        features.append([ours, 20 * ks_2samp(x[:, 0], y[:, 0]).pvalue])
        x, y = rng.normal(size=(2, 100, 2))
        y[:, 0] += 0.4 * x[:, 0] ** 2
        ours = sg.hsic_test(x, y, n_resamples=RESAMPLES, rng=rng).pvalue
        independence.append([ours, dense_hsic(x, y, rng)])
    cases = {
        "`feature_tests`, 1 of 20 columns shifted; exact KS with Bonferroni": features,
        "`hsic_test`, 100 pairs on a noisy parabola; dense row permutations": independence,
    }
    rows = [
        [k, *(f"{p:.2f}" for p in (np.array(v) <= 0.05).mean(axis=0))] for k, v in cases.items()
    ]
    print_table(f"Other tests, {RUNS} runs", ["test; peer", "ours", "peer"], rows)


if __name__ == "__main__":
    run_sections(__doc__, two_sample, others)
