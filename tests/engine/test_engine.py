"""The primitives in the forms that no single public function reaches."""

import numpy as np
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import shiftgauge as sg
from shiftgauge import _engine
from shiftgauge._engine.kernels.fitting import formula_for
from tests.support import reference
from tests.support.cases import ENTRY_ERROR, KERNELS, normal_pair, seeds, sizes, widths


def factor(kernel, *arrays):
    samples = _engine.as_samples(dict(zip("xy", arrays, strict=False)))
    return _engine.Factor(formula_for(kernel, samples), samples)


@given(sizes, sizes, widths, st.integers(1, 40), st.integers(1, 9), st.sampled_from(KERNELS), seeds)
def test_ragged_weighted_segments_and_blocks(simd, dtype, m, n, d, blocks, block, kernel, seed):
    rng = np.random.default_rng(seed)
    x, y = normal_pair(rng, m, n, d, dtype)
    number = blocks * block
    labels, weights = rng.integers(-1, number, size=m + n), rng.normal(size=m + n)
    labels[0] = 0
    k = reference.gram(np.vstack([x, y]), np.vstack([x, y]), kernel)
    members = (labels == np.arange(number)[:, None]) * weights
    expected = members @ (k - np.diag(k.diagonal())) @ members.T
    atol = ENTRY_ERROR[dtype] * max(1, abs(k).max()) * (members**2).sum(axis=1).max()

    job = [factor(kernel, x, y)]
    sums, diagonal = _engine.segment_sums(job, _engine.Segments(labels, number), weights)
    assert_allclose(sums, expected, rtol=0, atol=atol)
    assert_allclose(diagonal, members**2 @ k.diagonal(), rtol=0, atol=atol)

    sums, _ = _engine.segment_sums(job, _engine.Segments(labels, number, block), weights)
    on_diagonal = [expected[a : a + block, a : a + block] for a in range(0, number, block)]
    assert_allclose(sums, np.vstack(on_diagonal), rtol=0, atol=atol)


@given(sizes, st.lists(st.tuples(widths, st.sampled_from(KERNELS)), min_size=2, max_size=3), seeds)
def test_a_product_is_a_kernel_to_every_reducer(simd, dtype, n, groups, seed):
    rng = np.random.default_rng(seed)
    job, k, size = [], 1, 1
    for d, kernel in groups:
        x, _ = normal_pair(rng, n, 1, d, dtype)
        job.append(factor(kernel, x))
        own = reference.gram(x, x, kernel)
        k, size = k * own, size * max(1, abs(own).max())
    atol = ENTRY_ERROR[dtype] * size

    stored = np.empty((n, n), dtype)
    _engine.store(job, stored)
    assert_allclose(stored, k, rtol=0, atol=atol)
    ones = _engine.as_sample("v", np.ones(n, dtype))
    assert_allclose(_engine.matmul(job, ones)[:, 0] / n, k.mean(axis=1), rtol=0, atol=atol)
    sums, diagonal = _engine.segment_sums(job)
    assert_allclose(diagonal[0] / n, k.diagonal().mean(), rtol=0, atol=atol)
    assert_allclose((sums[0, 0] + diagonal[0]) / n**2, k.mean(), rtol=0, atol=atol)


def test_many_small_blocks_across_many_tiles(simd, rng):
    x = rng.normal(size=(30_000, 6))
    labels = rng.permutation(30_000) // 3
    job = [factor(sg.Gaussian(2.0), x)]
    sums, _ = _engine.segment_sums(job, _engine.Segments(labels, 10_000, block=1))
    triples = x[np.argsort(labels, kind="stable")].reshape(-1, 3, 6)
    squared = ((triples[:, :, None] - triples[:, None]) ** 2).sum(axis=3)
    assert_allclose(sums[:, 0], np.exp(-squared / 8).sum(axis=(1, 2)) - 3, rtol=0, atol=1e-11)


@given(sizes, sizes, widths, st.lists(st.sampled_from(KERNELS), min_size=1, max_size=4), seeds)
def test_margins_of_several_kernels(simd, dtype, m, n, d, kernels, seed):
    x, y = normal_pair(np.random.default_rng(seed), m, n, d, dtype)
    a, b = samples = _engine.as_samples({"x": x, "y": y})
    formulas = [formula_for(kernel, samples) for kernel in kernels]
    found = *_engine.margins_by_kernel(formulas, a, b), *_engine.margins_by_kernel(formulas, a)
    for i, kernel in enumerate(kernels):
        xy, xx = reference.gram(x, y, kernel), reference.gram(x, x, kernel)
        expected = xy.sum(axis=1), xy.sum(axis=0), xx.sum(axis=1) - xx.diagonal(), xx.diagonal()
        atol = ENTRY_ERROR[dtype] * max(1, abs(xy).max(), abs(xx).max()) * max(m, n) ** 0.5
        for sums, wanted in zip(found, expected, strict=True):
            assert_allclose(sums[i], wanted, rtol=0, atol=atol)


@given(sizes, sizes, widths, seeds)
def test_band(simd, dtype, m, width, d, seed):
    x, y = normal_pair(np.random.default_rng(seed), m, m + width, d, dtype)
    formula, samples, _ = factor(sg.Laplace(2.0), x, y)
    k = reference.gram(x, y, sg.Laplace(2.0))
    expected = [k.diagonal(offset) for offset in range(width)]
    assert_allclose(_engine.band(formula, *samples, width), expected, atol=ENTRY_ERROR[dtype])


def test_segments_count_the_greatest_label_of_a_narrow_type():
    sizes = _engine.Segments(np.array([-1, 0, 127, 127], np.int8), 128).sizes()
    assert sizes.tolist() == [1, *[0] * 126, 2]
