"""What is accepted as data, and what each refusal says."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import shiftgauge as sg
from tests.support.cases import hard_pair, layouts, normal_pair

X, Y = normal_pair(np.random.default_rng(0), 12, 9, 3)


@pytest.mark.parametrize("name", ["plain", "clusters"])
@pytest.mark.parametrize("d", [1, 19])
def test_every_layout_gives_the_same_bits(simd, dtype, rng, name, d):
    x, y = hard_pair(name, rng, 700, 500, d, dtype)
    before = x.copy()

    def results(x, y):
        kernel = sg.Laplace(4.0)
        return sg.mmd2(x, y), sg.gram(x, y, kernel=kernel), sg.kernel_matmul(x, y, y, kernel=kernel)

    expected = results(x, y)
    for other_x, other_y in zip(layouts(x), layouts(y), strict=True):
        for result, wanted in zip(results(other_x, other_y), expected, strict=True):
            assert_array_equal(result, wanted)
    assert_array_equal(x, before)


@pytest.mark.parametrize(
    ("left", "right", "computed"),
    [
        ("float16", "float32", "float32"),
        ("float32", "float64", "float64"),
        ("float32", "int8", "float64"),
        ("bool", "uint64", "float64"),
        ("longdouble", "object", "float64"),
    ],
)
def test_mixed_types(left, right, computed):
    x, y = (X > 0).astype(left), (Y > 0).astype(right)
    k = sg.gram(x, y)
    assert k.dtype == computed
    assert_array_equal(k, sg.gram(x.astype(computed), y.astype(computed)))


def test_containers(tmp_path):
    np.save(tmp_path / "x.npy", X)
    expected = sg.mmd2(X, Y)
    decimals = [[Decimal(value) for value in row] for row in X]
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for x in (X.tolist(), decimals, mapped, np.ma.array(X), pd.DataFrame(X).astype("Float64")):
        assert sg.mmd2(x, Y) == expected
    assert sg.mmd2(pd.Series(X[:, 0]), pl.Series(Y[:, 0])) == sg.mmd2(X[:, :1], Y[:, :1])
    repeated = np.broadcast_to(X[0], (30, 3))
    assert sg.mmd2(repeated, Y) == sg.mmd2(repeated.copy(), Y)


def test_tensors():
    torch = pytest.importorskip("torch")
    x = torch.tensor(X, requires_grad=True)
    with pytest.warns(UserWarning, match="MMDLoss"):
        assert sg.mmd2(x, torch.tensor(Y)) == sg.mmd2(X, Y)
    assert sg.gram(x.bfloat16()).dtype == np.float32
    with pytest.raises(TypeError, match="x is sparse"):
        sg.gram(x.detach().to_sparse())


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(frame):
    x = pd.DataFrame(X, columns=["a", "b", "c"])
    assert sg.mmd2(x, frame({"c": Y[:, 2], "a": Y[:, 0], "b": Y[:, 1]})) == sg.mmd2(X, Y)
    with pytest.raises(ValueError, match="only in x: 'c'; only in y: 'z'"):
        sg.mmd2(x, frame({"z": Y[:, 2], "a": Y[:, 0], "b": Y[:, 1]}))
    with pytest.raises(ValueError, match="NaN in y at row 1, column 'b'"):
        sg.mmd2(x, frame({"a": [1.0, 2], "b": [1.0, np.nan], "c": [1.0, 2]}))
    with pytest.raises(TypeError, match="text in y at row 0, column 'c'"):
        sg.mmd2(x, frame({"a": [1.0, 2], "b": [1.0, 2], "c": ["1", "2"]}))


def test_repeated_names_are_not_guessed_at():
    with pytest.raises(ValueError, match="'a' is repeated in x"):
        sg.mmd2(pd.DataFrame(X, columns=list("aab")), pd.DataFrame(Y, columns=list("aba")))


@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")]
)
@pytest.mark.parametrize(("row", "column"), [(0, 0), (77_777, 4), (99_999, 6)])
def test_a_value_that_is_not_finite_is_located(simd, dtype, value, word, row, column):
    y = np.zeros((100_000, 7), dtype)
    y[row, column] = value
    for stored in (y, np.asfortranarray(y), y.repeat(2, axis=1)[:, ::2]):
        with pytest.raises(ValueError, match=f"{word} in y at row {row}, column {column}"):
            sg.mmd2(y[1:3], stored, estimator="linear")


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (np.empty((0, 3)), ValueError, "x has no rows"),
        ([], ValueError, "x has no rows"),
        (np.empty((4, 0)), ValueError, "x has no columns"),
        (X[:1], ValueError, "unbiased estimator needs at least 2 rows in x"),
        (X[:, :2], ValueError, "same number of columns, not 2 and 3"),
        (X[None], ValueError, "one or two dimensions"),
        (3.0, ValueError, "one or two dimensions"),
        (None, TypeError, "x must be an array of numbers, not a NoneType"),
        ("x.csv", FileNotFoundError, "x.csv"),
        ([[1, 2, 3], [4]], ValueError, "rows of equal length"),
        (X + 1j, TypeError, "complex"),
        (X.astype(str), TypeError, "text"),
        (np.zeros((4, 3), "M8[s]"), TypeError, "dates"),
        ([[1, 2, 3], [4, None, 6]], ValueError, "missing value in x at row 1, column 1"),
        (pd.DataFrame([[1, 2, 3], [4, 5, None]], dtype="Int64"), ValueError, "row 1, column 2"),
        (np.ma.masked_equal(np.eye(3), 1), ValueError, "masked"),
        (X * 1e200, ValueError, "too large"),
    ],
)
def test_bad_samples(x, error, message):
    with pytest.raises(error, match=message):
        sg.mmd2(x, Y)


ONES, X32 = np.ones(12), X.astype(np.float32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sg.mmd2(X, Y, estimator="u"), ValueError, "estimator must be one of"),
        (lambda: sg.mmd2(X, Y, kernel="rbf"), TypeError, "kernel must be a kernel object"),
        (lambda: sg.mmd2(X, Y, kernel=sg.Gaussian), TypeError, "kernel must be a kernel object"),
        (lambda: sg.mmd2(X, Y, kernel=sg.Gaussian(1e-200)), ValueError, "sigma"),
        (lambda: sg.mmd2(X * 1e60, Y, kernel=sg.Polynomial()), ValueError, "overflow"),
        (lambda: sg.mmd2(X, Y, block_size=3), ValueError, "block_size is for"),
        (lambda: sg.mmd2(X, Y, estimator="block", block_size=1), ValueError, "at least 2"),
        (lambda: sg.mmd2(X, Y, estimator="block", block_size=10), ValueError, "10 rows in y"),
        (lambda: sg.mmd2(X, Y, estimator="linear", x_weights=ONES), ValueError, "weights are for"),
        (lambda: sg.mmd2(X, Y, y_weights=ONES), ValueError, "each of the 9 rows of y"),
        (lambda: sg.mmd2(X, Y, x_weights=-ONES), ValueError, "x_weights is negative at row 0"),
        (lambda: sg.mmd2(X, Y, x_weights=0 * ONES), ValueError, "x_weights are all zero"),
        (lambda: sg.mmd2(X, Y, x_weights=np.nan * ONES), ValueError, "NaN in x_weights"),
        (lambda: sg.mmd2(X, Y, x_weights=np.eye(12)[0]), ValueError, "2 rows with positive"),
        (lambda: sg.gram(np.zeros(3_000_000)), MemoryError, "too large for memory"),
        (lambda: sg.gram(X32 * 1e30, kernel=sg.Linear()), ValueError, "overflows float32"),
        (lambda: sg.gram(X, out=np.empty((12, 11))), ValueError, "out must have shape"),
        (lambda: sg.gram(X, out=np.empty((12, 12), "f4")), TypeError, "out must have dtype"),
        (lambda: sg.gram(X[:3], out=X[:3]), ValueError, "out shares memory"),
        (lambda: sg.kernel_matmul(X, Y, ONES), ValueError, "each of the 9 rows of y"),
        (lambda: sg.kernel_matmul(Y, X, ONES * np.inf), ValueError, "infinity in v"),
        (lambda: sg.trace_km(X, 2), ValueError, "square"),
        (lambda: sg.trace_km(np.eye(3), 3), ValueError, "leaves none"),
        (lambda: sg.trace_km(np.eye(3), 0), ValueError, "n_source must be at least 1"),
        (lambda: sg.trace_km(np.diag([1, np.nan]), 1), ValueError, "NaN in k at row 1, column 1"),
        (lambda: sg.pairwise_mmd2([]), ValueError, "samples is empty"),
        (lambda: sg.pairwise_mmd2(X), TypeError, "list or dict of samples"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
