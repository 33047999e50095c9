import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import shiftgauge as sg
from tests.support import reference
from tests.support.cases import KERNELS, MMD_ERROR, layouts, normal_pair, seeds, sizes, widths

estimators = st.sampled_from(["unbiased", "biased"])


@given(sizes, sizes, widths, st.sampled_from(KERNELS), estimators, st.booleans(), seeds)
def test_mmd2_matches_the_dense_formula(simd, dtype, m, n, d, kernel, estimator, weighted, seed):
    rng = np.random.default_rng(seed)
    x, y = normal_pair(rng, m, n, d, dtype)
    weights = {"x_weights": rng.exponential(size=m), "y_weights": rng.random(n)} if weighted else {}
    value = sg.mmd2(x, y, kernel=kernel, estimator=estimator, **weights)
    pooled = np.vstack([x, y])
    size = max(1, abs(reference.gram(pooled, pooled, kernel)).max())
    assert type(value) is float
    assert abs(value - reference.mmd2(x, y, kernel, estimator, **weights)) < MMD_ERROR[dtype] * size


def test_a_case_small_enough_for_paper(simd):
    x, y, kernel = [0, 1, 2], [1, 3], sg.Gaussian(1.0)
    assert sg.mmd2(x, y, kernel=kernel) == pytest.approx(-0.403877935514, abs=1e-12)
    assert sg.mmd(x, y, kernel=kernel) ** 2 == pytest.approx(0.211965911461, abs=1e-12)


@pytest.mark.parametrize(
    ("mean", "m", "n", "expected"),
    [(0, 100, 100, 0.00052755), (0, 100, 10, -0.03200193), (2, 100, 100, 0.43377622)],
)
def test_values_from_frouros(simd, mean, m, n, expected):
    state = np.random.RandomState(31)
    x, y = state.normal(mean, 1, m), state.normal(0, 1, n)
    assert sg.mmd2(x, y, kernel=sg.Gaussian(0.5)) == pytest.approx(expected, abs=1e-8)


def test_energy_distance_from_dcor(simd):
    a, b = np.arange(1, 17).reshape(4, 4), [[1, 0, 0, 1], [0, 1, 1, 1], [1, 1, 1, 1]]
    value = sg.mmd2(a, b, kernel=sg.Energy(), estimator="biased")
    assert value == pytest.approx(20.5780594, abs=1e-7)


@pytest.mark.parametrize("estimator", ["unbiased", "block", "linear"])
@pytest.mark.parametrize(
    ("p", "q", "sigma", "truth"),
    [
        (([0], [[1]]), ([1], [[1]]), 1.0, 0.177267634920),
        (([0], [[1]]), ([0], [[4]]), 1.0, 0.094187021595),
        (([0, 0], [[1, 0.3], [0.3, 0.5]]), ([1, -0.5], [[2, 0], [0, 1]]), 1.5, 0.163486037182),
    ],
)
def test_estimators_are_centred_on_the_closed_form(rng, estimator, p, q, sigma, truth):
    values = []
    for _ in range(150):
        x, y = rng.multivariate_normal(*p, size=201), rng.multivariate_normal(*q, size=330)
        values.append(sg.mmd2(x, y, kernel=sg.Gaussian(sigma), estimator=estimator, rng=rng))
    assert abs(np.mean(values) - truth) < 4 * np.std(values) / len(values) ** 0.5 < 0.03


def test_one_block_is_the_unbiased_estimate(simd, rng):
    x, y = normal_pair(rng, 60, 150, 5)
    value = sg.mmd2(x, y, estimator="block", block_size=60, rng=0)
    assert value == pytest.approx(sg.mmd2(x, y), abs=1e-12)


def test_one_quadruple_is_the_linear_formula():
    x, y, kernel = [0.0, 1.0], [0.5, 3.0], sg.Gaussian(1.0)
    k = reference.gram(x + y, x + y, kernel)
    expected = [k[0, 1] + k[2, 3] - k[0, 3] - k[1, 2], k[0, 1] + k[2, 3] - k[0, 2] - k[1, 3]]
    seen = {round(sg.mmd2(x, y, kernel=kernel, estimator="linear", rng=s), 12) for s in range(20)}
    assert_allclose(sorted(seen), sorted(expected), atol=1e-11)


@pytest.mark.parametrize("estimator", ["block", "linear"])
def test_sorted_rows_are_shuffled_first(rng, estimator):
    x, y = np.sort(rng.normal(size=20_000)), np.sort(rng.normal(size=20_000))[::-1]
    assert abs(sg.mmd2(x, y, estimator=estimator, rng=0)) < 0.03


def test_whole_weights_match_repeated_rows(rng):
    x, y = normal_pair(rng, 40, 30, 3)
    counts, kernel = rng.integers(0, 4, size=40), sg.Gaussian(1.0)
    repeated = sg.mmd(x.repeat(counts, axis=0), y, kernel=kernel)
    for unit in (1, 1e-300, 1e300):
        weighted = sg.mmd(x, y, kernel=kernel, x_weights=counts * unit)
        assert weighted == pytest.approx(repeated, abs=1e-12)


def test_one_dominant_weight_does_not_cancel(rng):
    x, y = normal_pair(rng, 5, 6, 2)
    weights, kernel = [1e-13, 2e-13, 1, 1e-13, 0], sg.Gaussian(1.0)
    expected = reference.mmd2(x, y, kernel, x_weights=weights)
    assert sg.mmd2(x, y, kernel=kernel, x_weights=weights) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("estimator", ["unbiased", "biased", "block", "linear"])
@pytest.mark.parametrize("kernel", [None, sg.Laplace(), sg.Matern(scale=[1, 2, 3]), sg.Energy()])
def test_constant_data_gives_zero(simd, dtype, estimator, kernel):
    x, y = np.full((70, 9), 3.7, dtype), np.full((1100, 9), 3.7, dtype)
    assert sg.mmd2(x, y, kernel=kernel, estimator=estimator) == 0


@given(sizes, sizes, seeds)
def test_trace_km_is_the_trace_of_k_times_m(simd, dtype, m, n, seed):
    k = np.random.default_rng(seed).normal(size=(m + n, m + n)).astype(dtype)
    e = np.r_[np.full(m, 1 / m), np.full(n, -1 / n)]
    assert sg.trace_km(k, m) == pytest.approx(np.trace(k @ np.outer(e, e)), abs=1e-13)


def test_trace_km_of_a_gram_matrix_is_the_biased_mmd2(rng):
    x, y = normal_pair(rng, 500, 301, 4)
    k = sg.gram(np.vstack([x, y]))
    assert sg.trace_km(k, 500) == pytest.approx(sg.mmd2(x, y, estimator="biased"), abs=1e-13)
    assert {sg.trace_km(other, 500) for other in layouts(k)} == {sg.trace_km(k, 500)}


@given(st.lists(sizes, min_size=1, max_size=6), widths, estimators, seeds)
def test_pairwise_mmd2_matches_each_pair(simd, counts, d, estimator, seed):
    rng = np.random.default_rng(seed)
    samples = [rng.normal(i / 4, size=(count, d)) for i, count in enumerate(counts)]
    kernel = sg.Gaussian(sg.median_distance(np.vstack(samples)))
    expected = [
        [0 if a is b else reference.mmd2(a, b, kernel, estimator) for b in samples] for a in samples
    ]
    values = sg.pairwise_mmd2(samples, estimator=estimator)
    assert_allclose(values, expected, rtol=0, atol=1e-12)
    assert_array_equal(values, values.T)
    assert_array_equal(sg.pairwise_mmd2(dict(enumerate(samples)), estimator=estimator), values)


def test_cmmd_and_kid_follow_their_definitions(rng):
    x, y = normal_pair(rng, 80, 50, 32)
    for estimator, options in (("biased", {}), ("unbiased", {"estimator": "unbiased"})):
        expected = 1000 * reference.mmd2(x, y, sg.Gaussian(10.0), estimator)
        assert sg.cmmd(x, y, **options) == pytest.approx(expected, abs=1e-9)
    expected = reference.mmd2(x, y, sg.Polynomial(3, gamma=1 / 32, coef0=1))
    assert sg.kid(x, y) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("estimator", ["unbiased", "biased"])
@pytest.mark.parametrize("magnitude", [1, 1e-20, 1e25])
def test_a_small_call_has_the_bits_of_the_full_route(estimator, magnitude, dtype, rng):
    x, y = (magnitude * z for z in normal_pair(rng, 64, 50, 16, dtype))
    kernel = sg.Matern(2 * magnitude)
    with sg.config(progress=lambda *_: None):  # A watched call takes no short cut.
        expected = sg.mmd2(x, y, kernel=kernel, estimator=estimator)
    assert sg.mmd2(x, y, kernel=kernel, estimator=estimator) == expected
    y[3, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in y at row 3"):
        sg.mmd2(x, y, kernel=kernel)


@pytest.mark.parametrize("offset", [0, 1e6, 1.7e9, -1e12])
@pytest.mark.parametrize("size", [40, 3000])
def test_a_weighted_linear_mmd_is_the_same_at_any_offset(offset, size, rng):
    x, y = (np.round(rng.normal(mean, size=(size, 3)) * 1024) / 1024 for mean in (0, 0.2))
    w, linear = rng.exponential(size=size), sg.Linear()
    square = np.square(np.average(x, 0, w) - y.mean(0)).sum()
    noise = np.cov(x.T, aweights=w).trace() * (w @ w) / w.sum() ** 2 + np.cov(y.T).trace() / size
    x, y = x + offset, y + offset
    assert sg.mmd2(x, y, kernel=linear, x_weights=w) == pytest.approx(square - noise, abs=1e-12)
    assert sg.mmd(y, x, kernel=linear, y_weights=w) ** 2 == pytest.approx(square, abs=1e-12)
    gap = sg.MeanEmbedding(x, kernel=linear, weights=w) - sg.MeanEmbedding(y, kernel=linear)
    assert gap.norm() ** 2 == pytest.approx(square, abs=1e-12)
    first = sg.KernelFunction([[1, 0, 0]], [1], kernel=linear)
    c = sg.CovarianceOperator(x, y, x_kernel=linear, y_kernel=linear, centered=True)
    expected = np.cov(x[:, 0] - offset, y[:, 0] - offset, bias=True)[0, 1]
    assert c.inner(first, first) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("kernel", "factor"), [(sg.Linear(), 1), (sg.Energy(2), 2)], ids=repr)
@pytest.mark.parametrize("size", [40, 3000])
@pytest.mark.parametrize("far", [99999, 999999999])
def test_a_far_cell_on_each_side_leaves_the_gap_in_means(far, size, kernel, factor, dtype, rng):
    x, y = (rng.normal(mean, size=(size, 3)).astype(dtype) for mean in (0, 0.2))
    x[0, 1] = y[7, 1] = 0
    expected = factor * np.square(x.mean(0, float) - y.mean(0, float)).sum()
    x[0, 1] = y[7, 1] = far
    found = [
        sg.mmd(x, y, kernel=kernel) ** 2,
        sg.mmd(x, y, kernel=kernel, x_weights=np.ones(size)) ** 2,
        sg.pairwise_mmd2([x, y], kernel=kernel, estimator="biased")[1, 0],
        sg.joint_mmd2([x], [y], kernels=kernel, estimator="biased"),
    ]
    assert found == pytest.approx([expected] * 4, rel=1e-6)
