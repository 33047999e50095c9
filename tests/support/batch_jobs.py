"""Every function that runs as a batch job, on samples however they are held."""

from unittest import mock

import numpy as np

import shiftgauge as sg
from shiftgauge._stats.sketch import scope
from tests.support.cases import normal_pair

KERNEL = sg.Gaussian((2.0, 3.0))


def samples(m=1300, n=900, d=5, dtype=np.float64):
    return normal_pair(np.random.default_rng(0), m, n, d, dtype)


def mapped(path, array):
    np.save(path, array)
    return np.load(path, mmap_mode="r")


def ramp(size):
    return np.linspace(0.5, 2, size)


def outcome(x, y, **options):
    test = sg.mmd_test(x, y, rng=0, **options)
    return [test.statistic, test.pvalue, test.mmd2]


def sketched(x, y, effort=0.1, **options):
    """Run the sketched test, and so the sketched estimator, however few the rows."""
    with mock.patch.multiple(scope, MOST_EXACT_ROWS=0, _SMALLEST_CELL=32):
        return outcome(x, y, method="sketch", effort=effort, **options)


JOBS = {
    "mmd2": sg.mmd2,
    "weights": lambda x, y: sg.mmd2(x, y, x_weights=ramp(len(x)), estimator="biased"),
    "block": lambda x, y: sg.mmd2(x, y, estimator="block", rng=0),
    "long blocks": lambda x, y: sg.mmd2(x, y, estimator="block", block_size=400, rng=0),
    "linear": lambda x, y: sg.mmd2(x, y, estimator="linear", rng=0),
    "test": outcome,
    "groups": lambda x, y: outcome(x, y, kernel=KERNEL, x_groups=np.arange(len(x)) % 40),
    "runs": lambda x, y: outcome(x, y, kernel=sg.Energy(), run_length=7),
    "sketch": sketched,
    "long cells": lambda x, y: sketched(x, y, 1, kernel=KERNEL, x_groups=np.arange(len(x)) % 9),
    "pairwise": lambda x, y: sg.pairwise_mmd2([x[:3], y, x[3:700], x[700:]], kernel=KERNEL),
    "matmul": lambda x, y: sg.kernel_matmul(x, y, y[:, :3]) / len(y),
    "symmetric matmul": lambda x, y: sg.kernel_matmul(x, None, x[:, 0]) / len(x),
    "witness": lambda x, y: sg.witness(x, y)(y),
    "linear witness": lambda x, y: sg.witness(x, y, kernel=sg.Linear())(y[:9]),
    "interval": lambda x, y: sg.mmd_interval(x, y).high,
    "hsic": lambda x, y: sg.hsic(x[: len(y)], y[:, :2]),
    "joint": lambda x, y: sg.joint_mmd2([x[:, :2], x[:, 2:]], [y[:, :2], y[:, 2:]]),
    "gram": lambda x, y: sg.gram(x, y[:70]),
}
