import numpy as np
import pytest
from hypothesis import given, strategies as st

import shiftgauge as sg
from tests.support import reference
from tests.support.cases import seeds, sizes, widths


@given(sizes, sizes, widths, st.sampled_from(["euclidean", "manhattan"]), st.booleans(), seeds)
def test_small_inputs_give_the_exact_median(simd, dtype, m, n, d, metric, tied, seed):
    rows = np.random.default_rng(seed).normal(size=(m + n, d)).astype(dtype)
    rows = (rows > 1).astype(dtype) if tied else rows
    expected = reference.median_distance(rows, metric=metric)
    assert sg.median_distance(rows[:m], rows[m:], metric=metric) == pytest.approx(expected, 1e-13)


@pytest.mark.parametrize("d", [1, 3, 40])
def test_large_inputs_ignore_order_labels_shift_and_dtype(rng, d):
    rows = rng.standard_t(4, size=(3000, d)).astype(np.float32)
    value = sg.median_distance(rows)
    assert value == pytest.approx(reference.median_distance(rows), rel=0.03)
    shuffled = rng.permutation(rows)
    assert sg.median_distance(shuffled[:100], shuffled[100:]) == value
    assert sg.median_distance(np.asfortranarray(rows, np.float64)) == value
    assert sg.median_distance(rows.astype(np.float64) + 1e4) == pytest.approx(value, rel=1e-10)


def test_equal_rows():
    assert sg.median_distance([[4, 2]]) == sg.median_distance(np.ones((5000, 3))) == 1
    nearly_constant = np.zeros(50_000)
    nearly_constant[123] = 7
    assert sg.median_distance(nearly_constant) == 7


@pytest.mark.parametrize("size", [40, 900])
def test_rows_of_weight_0_change_nothing(size, rng):
    x, y = rng.normal(size=(size, 3)), rng.normal(0.3, size=(size, 3))
    padded, weights = np.vstack([9 + x, x]), np.repeat([0, 1], size)
    assert sg.mmd2(padded, y, x_weights=weights) == pytest.approx(sg.mmd2(x, y), abs=1e-12)
    assert sg.mmd(y, padded, y_weights=weights) == pytest.approx(sg.mmd(y, x), abs=1e-12)
    assert sg.MeanEmbedding(padded, weights=weights).kernel == sg.MeanEmbedding(x).kernel
