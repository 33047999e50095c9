"""Sums that have a formula take it, and equal the sums over all pairs."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import energy_distance

import shiftgauge as sg
from shiftgauge._engine.backends import closed_form
from tests.support import reference
from tests.support.batch_jobs import mapped, outcome
from tests.support.cases import HARD_DATA, hard_pair

ON_A_LINE = [
    sg.Energy(),
    sg.Laplace(0.7),
    sg.Laplace([1e-3, 40], metric="manhattan"),
    sg.Matern(0.7),
    sg.Matern([0.1, 2], nu=2.5),
]
CASES = [(k, 1) for k in ON_A_LINE] + [(sg.Linear(), 1), (sg.Linear(), 19), (sg.Energy(2), 8)]


@pytest.fixture(autouse=True)
def taken(monkeypatch):
    """Makes every closed form the cheaper way, and fails a test that took none."""
    calls, plain = [], closed_form.segment_sums
    monkeypatch.setattr(closed_form, "_SET_UP_COST", -1e18)
    monkeypatch.setattr(closed_form, "segment_sums", lambda *a: calls.append(a) or plain(*a))
    yield calls
    assert calls


@pytest.mark.parametrize(("kernel", "width"), CASES, ids=repr)
@pytest.mark.parametrize("case", HARD_DATA)
def test_values_and_weights(case, kernel, width, dtype, rng):
    x, y = hard_pair(case, rng, 90, 70, width, dtype)
    largest = max(1, abs(reference.gram(x, x, kernel)).max())
    for estimator in ("unbiased", "biased"):
        for weights in (None, rng.integers(3, size=90)):
            found = sg.mmd2(x, y, kernel=kernel, estimator=estimator, x_weights=weights)
            expected = reference.mmd2(x, y, kernel, estimator, weights)
            assert found == pytest.approx(expected, rel=0, abs=1e-14 * largest)


@pytest.mark.parametrize(("kernel", "width"), CASES, ids=repr)
@pytest.mark.parametrize("options", [{}, {"run_length": 7}, {"x_groups": np.arange(700) % 40}])
def test_tests_and_batch_jobs_do_not_change(options, kernel, width, tmp_path, monkeypatch, rng):
    x, y = rng.normal(size=(700, width)).round(1), rng.normal(size=(650, width)).round(1)
    whole = outcome(x, y, kernel=kernel, **options)
    with sg.config(memory="40kB", checkpoint=tmp_path / "job"):
        streamed = outcome(mapped(tmp_path / "x.npy", x), y, kernel=kernel, **options)
    monkeypatch.setattr(closed_form, "_SET_UP_COST", math.inf)
    expected = outcome(x, y, kernel=kernel, **options)
    assert_allclose([whole, streamed], [expected] * 2, rtol=0, atol=1e-12)


def test_a_million_rows_against_scipy_and_the_means(monkeypatch, rng):
    monkeypatch.setattr(closed_form, "_SET_UP_COST", 4e6)
    x, y = rng.normal(size=10**6), rng.normal(0.01, size=10**6)
    assert sg.mmd(x, y, kernel=sg.Energy()) == pytest.approx(energy_distance(x, y), abs=1e-10)
    assert sg.mmd(x, y, kernel=sg.Linear()) == pytest.approx(y.mean() - x.mean(), abs=1e-10)


@pytest.mark.parametrize("width", [1, 3, 32])
def test_long_narrow_samples_in_any_layout(width, dtype, rng, monkeypatch):
    monkeypatch.setattr(closed_form, "_JOINED_AT_ONCE", 5)
    x, y = (rng.normal(1000, size=(size, width)).astype(dtype) for size in (4096, 5003))
    a, b = x.astype(float), y.astype(float)
    noise = sum(z.var(axis=0, ddof=1).sum() / len(z) for z in (a, b))
    expected = np.square((a - 1000).mean(axis=0) - (b - 1000).mean(axis=0)).sum() - noise
    found = sg.mmd2(x, y, kernel=sg.Linear())
    assert found == pytest.approx(expected, rel=0, abs=1e-13)
    assert sg.mmd2(np.asfortranarray(x), y.repeat(2, axis=0)[::2], kernel=sg.Linear()) == found


def test_no_error_builds_up_over_equal_steps():
    size, sigma = 500_000, 300_000.0
    gaps = np.arange(1 - size, size)

    def mean_kernel(offset):
        return math.fsum((size - abs(gaps)) * np.exp(-abs(gaps + offset) / sigma)) / size**2

    x = np.arange(size, dtype=float)
    found = sg.mmd2(x, x + 1000.5, kernel=sg.Laplace(sigma), estimator="biased")
    assert found == pytest.approx(2 * (mean_kernel(0) - mean_kernel(1000.5)), rel=0, abs=1e-12)


def test_the_same_bits_at_any_thread_count(rng):
    x, y = rng.normal(size=(2, 20_000, 40))
    values = set()
    for threads in (1, 2, 5):
        with sg.config(threads=threads):
            values.add(sg.mmd2(x, y, kernel=sg.Linear()))
    assert len(values) == 1
