"""Kernels, data and tolerances that several test modules and the benchmarks share."""

import importlib.util

import numpy as np
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import binom

import shiftgauge as sg

# The promised errors, for kernels bounded by 1.
ENTRY_ERROR = {np.float32: 2e-5, np.float64: 1e-11}
MMD_ERROR = {np.float32: 1e-6, np.float64: 1e-12}

# The other targets add only instructions for integers to one of these.
FLOAT_TARGETS = [t for t in sg.info().simd_available if "vnni" not in t and "dotprod" not in t]


def has_gpu():
    """The one test of whether the kernels run on a device or in Triton's interpreter."""
    if importlib.util.find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()


def bounded_kernels(sigma):
    return [
        sg.Gaussian(sigma),
        sg.Laplace(sigma),
        sg.Laplace(sigma, metric="manhattan"),
        sg.Matern(sigma),
        sg.Matern(sigma, nu=2.5),
        sg.InverseMultiquadric(sigma),
        sg.RationalQuadratic(sigma, alpha=0.7),
        sg.Gaussian([sigma / 4, sigma, 3 * sigma]),
        sg.Laplace([sigma / 4, sigma]),
    ]


UNBOUNDED_KERNELS = [
    sg.Energy(),
    sg.Energy(0.4),
    sg.Energy(2),
    sg.Linear(),
    sg.Polynomial(),
    sg.Polynomial(1, gamma=0.5, coef0=0),
    sg.Polynomial(6, coef0=0.5),
]
KERNELS = bounded_kernels(2.5) + UNBOUNDED_KERNELS

# On both sides of every vector, panel and pass boundary.
sizes = st.one_of(st.integers(2, 52), st.sampled_from([95, 96, 97, 191, 193, 260, 401]))
widths = st.one_of(st.integers(1, 18), st.sampled_from([31, 64, 65, 129, 300]))
seeds = st.integers(0, 2**32)


def normal_pair(rng, m, n, d, dtype=np.float64, shift=0.3):
    """Rows about 2 apart, whatever the width."""
    x, y = rng.normal(size=(m, d)), rng.normal(shift, size=(n, d))
    return (x * (2 / d) ** 0.5).astype(dtype), (y * (2 / d) ** 0.5).astype(dtype)


HARD_DATA = (
    "plain",
    "offset",
    "clusters",
    "outlier",
    "duplicates",
    "near duplicates",
    "heavy tails",
)


def hard_pair(name, rng, m, n, d, dtype):
    """Data on which |x|^2 + |y|^2 - 2 x.y cancels. Neighbours are about sqrt(2 d) apart."""
    rows = rng.normal(size=(m + n, d))
    rows[m:] += 0.2
    if name == "offset":
        rows += 1e4
    elif name == "clusters":
        rows += rng.choice([-1000, 1000], size=(m + n, 1))
    elif name == "outlier":
        rows[m // 2] = 1e7
    elif name == "duplicates":
        rows = rows[rng.integers(max(m // 20, 2), size=m + n)]
    elif name == "near duplicates":
        rows = rows[rng.integers(m, size=m + n)] + 1e-3 * rng.normal(size=rows.shape)
    elif name == "heavy tails":
        rows *= np.abs(rng.standard_cauchy(size=(m + n, 1)))
    return rows[:m].astype(dtype), rows[m:].astype(dtype)


ROUNDING_DATA = (
    *HARD_DATA,
    "far apart",
    "repeated values",
    "few distinct",
    "some copies",
    "dominant column",
    "tight clusters",
    "tiny offsets",
)


def rounding_pair(name, rng, m, n, d):
    """Float32 data whose errors of rounding to integers are large, or might not average out."""
    if name in HARD_DATA:
        return hard_pair(name, rng, m, n, d, np.float32)
    rows, in_y = rng.normal(size=(m + n, d)), np.arange(m + n) >= m
    if name == "far apart":  # Each row's move changes all its kernel values alike.
        rows = rows / 10 + in_y[:, None]
    elif name == "repeated values":
        rows = 0.37 * (rng.random((m + n, d)) < 0.2 + 0.6 * in_y[:, None])
    elif name == "few distinct":
        rows = rows[rng.integers(2, size=m + n) + 2 * in_y]
    elif name == "some copies":
        rows[m : m + n // 20] = rows[-1]
    elif name == "dominant column":
        rows[:, 0] = 1000 * (rows[:, 0] + 2 * in_y)
    elif name == "tight clusters":
        rows = rows[rng.integers(2, size=m + n) + 2 * in_y] + 1e-6 * rows
    elif name == "tiny offsets":  # Rounding to the nearest would drop them from every row.
        rows = rows * 1e-7 + np.where(in_y, 1, rng.choice([0, 2e-5], m + n) * d**0.5)[:, None]
        rows[:, 0] += rng.normal(size=m + n) * d**0.5
    return rows[:m].astype(np.float32), rows[m:].astype(np.float32)


def layouts(x):
    """The same values, stored in every way that NumPy can."""
    padded = np.zeros((2 * len(x), 3 * x.shape[1]), x.dtype)
    padded[::2, ::3] = x
    unaligned = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    unaligned[:] = x
    read_only = x.copy()
    read_only.flags.writeable = False
    return [
        np.asfortranarray(x),
        padded[::2, ::3],
        np.hstack([x, x])[:, : x.shape[1]],
        x[::-1, ::-1].copy()[::-1, ::-1],
        x.astype(x.dtype.newbyteorder()),
        unaligned,
        read_only,
    ]


def assert_rate_at_most(events, rate):
    """Fails if so many events would be a 1-in-1,000 surprise at this rate."""
    assert binom.sf(np.sum(events) - 1, len(events), rate) > 1e-3, np.mean(events)


def clustered(rng, groups, size, d=3):
    """Rows that share most of their variance within a group, and their group labels."""
    labels = np.arange(groups).repeat(size)
    return rng.normal(size=(groups, d))[labels] + 0.5 * rng.normal(size=(len(labels), d)), labels


def autoregressive(rng, n, d=3, memory=0.8):
    return lfilter([1], [1, -memory], rng.normal(size=(n + 100, d)), axis=0)[100:]


def customers(rng, n, *, age=0.0, pro=0.2, missing=0.1):
    """A table with one column of each kind that `compare` tells apart."""
    import pandas as pd

    return pd.DataFrame(
        {
            "customer_id": rng.choice(10**6, n, replace=False),
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=n), "D"),
            "age": np.round(rng.normal(40 + age, 10, n)),
            "income": np.where(rng.random(n) < missing, np.nan, rng.lognormal(10, 1, n).round(2)),
            "balance": rng.normal(0, 900, n).round(2),
            "plan": rng.choice(["free", "básico", "pro"], n, p=[0.5, 0.5 - pro, pro]),
            "active": rng.random(n) < 0.7,
            "comment": [f"call {i} was about the bill, again" for i in rng.integers(10**9, size=n)],
        }
    )


def plain_table(n, shift):
    """The same in any release of any library. The saved file holds plain_table(120, 0)."""
    return {
        "load": [None if i % 11 == 0 else (i * 37 % 101) / 4 + shift for i in range(n)],
        "colour": [["red", "green", "blue", "grün"][i * i % (3 + (shift > 1))] for i in range(n)],
        "city": [f"city {i * 7 % 40}" for i in range(n)],
        "day": [f"2024-03-{1 + i % 28:02}" for i in range(n)],
        "site": [i // 4 for i in range(n)],
    }
