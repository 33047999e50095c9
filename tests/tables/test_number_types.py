"""The type that numbers come in never passes for a shift, and never hides one."""

import array
from collections import deque

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import shiftgauge as sg
from tests.support import reference
from tests.support.batch_jobs import mapped

Z = np.repeat([0.1, 0.2], [900, 100])

GAPS = {
    "mmd": sg.mmd,
    "narrow": lambda x, y: sg.mmd(x, y, kernel=sg.Laplace(1e-9)),
    "test": lambda x, y: sg.mmd_test(x, y, rng=0).pvalue < 0.5,
    "interval": lambda x, y: max(sg.mmd_interval(x, y).low, 0),
    "pairwise": lambda x, y: sg.pairwise_mmd2([x, y, x], estimator="biased").max(),
    "witness": lambda x, y: sg.witness(x, y).norm(),
    "joint": lambda x, y: sg.joint_mmd2([x, x], [y, y], estimator="biased"),
    "median": lambda x, y: sg.median_distance(x, y) < 0.09,
    "stumps": lambda x, y: sg.h_divergence(x, y).value,
    "pairs of stumps": lambda x, y: sg.h_delta_h_divergence(x, y).value,
    "trained": lambda x, y: sg.proxy_a_distance(x, y, rng=0).low,
    "features": lambda x, y: sg.feature_tests(x, y, rng=0).gaps.max(),
}


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize(("left", "right"), [("f8", "f4"), ("f2", "f8"), (">f4", "f2")])
def test_the_same_rows_in_two_types_show_no_shift(gap, left, right):
    assert GAPS[gap](Z.astype(left), Z.astype(right)) < 1e-3


class Bare:
    """It converts to an array, and offers nothing else."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


class Named(Bare):
    columns = ("z",)


@pytest.mark.parametrize(
    "hold",
    [
        *(list, deque, memoryview, Bare, Named, pd.Series, pl.Series, pa.array),
        lambda z: da.from_array(z, 300),
        lambda z: array.array(z.dtype.char, z),
        lambda z: np.array(list(z), object),
        lambda z: pd.Series(z).astype("category"),
    ],
)
def test_in_any_container(hold):
    assert sg.mmd(hold(Z), Z.astype("f4")) < 1e-6
    assert sg.mmd(Z, hold(Z.astype("f4"))) < 1e-6


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_one_column_of_a_frame(frame, rng):
    noise = rng.normal(size=len(Z))
    x, y = frame({"z": Z, "noise": noise}), frame({"noise": noise, "z": Z.astype("f4")})
    assert sg.h_divergence(x, y).value == 0


def test_in_files_and_tensors(tmp_path):
    with sg.config(memory="5kB"):
        x, y = mapped(tmp_path / "x.npy", Z), mapped(tmp_path / "y.npy", Z.astype("f4"))
        assert sg.mmd(x, y) < 1e-6
        assert sg.witness(x, y).norm() < 1e-6
    torch = pytest.importorskip("torch")
    assert sg.mmd(torch.tensor(Z), torch.tensor(Z).bfloat16()) < 1e-6
    assert sg.mmd(1e-6 * Z, (1e-6 * Z).astype("f2")) < 1e-6  # These are subnormal.


def test_columns_without_ties_keep_every_digit(rng):
    x, y = rng.normal(size=(300, 40)), rng.normal(size=(200, 40)).astype("f4")
    kernel = sg.Gaussian(6.0)
    assert_allclose(sg.gram(x, y, kernel=kernel), reference.gram(x, y, kernel), 0, 1e-12)


def test_a_shift_that_both_types_can_show_is_found():
    assert sg.mmd_test(Z + 1e-6, Z.astype("f4"), rng=0).pvalue == 0.001
    assert sg.mmd_test(Z + 1e-12, Z, rng=0).pvalue == 0.001


HUGE = 2**62 + np.arange(100)


@pytest.mark.parametrize(
    "hold",
    [
        np.asarray,
        np.ndarray.tolist,
        lambda a: [[4 * n, 0.5] for n in a.tolist()],
        lambda a: pd.DataFrame({"t": a, "u": 0.5}),
        lambda a: pl.Series(a),
        lambda a: da.from_array(a, 30),
        lambda a: np.r_[0, a],
        deque,
        Bare,
    ],
)
@pytest.mark.parametrize("function", [sg.mmd2, sg.hsic])
def test_whole_numbers_that_float64_would_merge_are_refused(hold, function):
    with pytest.raises(ValueError, match="subtract the same offset"):
        function(hold(HUGE), hold(HUGE + 100))


def test_constants_that_float64_would_merge_are_refused():
    for function in (sg.mmd2, sg.h_divergence):
        with pytest.raises(ValueError, match="subtract the same offset"):
            function([2**62] * 5, [2**62 + 1] * 5)


def test_huge_whole_numbers_that_lie_far_apart_are_taken(rng):
    x, y = rng.integers(10**15, size=(2, 50))
    start = 1_700_000_000_000_000_001  # Nanoseconds since 1970.
    assert sg.mmd2(x + start, y + start) == pytest.approx(sg.mmd2(x, y), abs=1e-9)


def test_nanosecond_stamps_from_one_brief_burst_are_taken(rng):
    x, y = rng.integers(10**8, size=(2, 50))
    start = 1_700_000_000_000_000_001
    assert sg.mmd2(x + start, y + start) == pytest.approx(sg.mmd2(x, y), abs=1e-6)


@pytest.mark.parametrize("hold", [deque, Bare, Named])
def test_huge_floats_are_taken_in_any_container(hold):
    assert sg.mmd2(hold(1e18 * Z), hold(2e18 * Z)) == sg.mmd2(1e18 * Z, 2e18 * Z)
