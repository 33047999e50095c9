"""Neighbours and balls are those of brute force in float64, however the work is cut."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import shiftgauge as sg
from shiftgauge import _engine


def normal(rng, size, width):
    return rng.normal(size=(size, width))


KINDS = {
    "normal": normal,
    "far": lambda *case: normal(*case) + 3000,
    "clusters": lambda rng, size, width: (
        1e-3 * normal(rng, size, width) + 100 * normal(rng, 5, width)[rng.integers(5, size=size)]
    ),
    "ties": lambda rng, size, width: rng.integers(2, size=(size, width)).astype(float),
    "copies": lambda rng, size, width: normal(rng, 3, width)[rng.integers(3, size=size)],
    "tiny": lambda *case: 1e-25 * normal(*case),
    "mixed": lambda rng, size, width: (
        normal(rng, size, width) * 10.0 ** rng.integers(-30, 5, (size, 1))
    ),
    "in order": lambda rng, size, width: np.sort(normal(rng, size, width), axis=0),
}


def distances(a, b):
    return cdist(a.astype(float), b.astype(float), "sqeuclidean")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("width", "k"), [(1, 1), (7, 20), (150, 5)])
def test_the_neighbours_are_those_of_brute_force(kind, dtype, width, k, rng):
    rows = KINDS[kind](rng, 701, width).astype(dtype)
    whole = distances(rows, rows)
    np.fill_diagonal(whole, np.inf)
    samples, results = _engine.as_samples({"x": rows[:300], "y": rows[300:]}), []
    for settings in [
        *({"simd": own} for own in sg.info().simd_available),
        {"memory": 10**5, "threads": 1},
    ]:
        with sg.config(**settings):
            results.append(_engine.nearest(samples, k, np.random.default_rng(0)))
        np.testing.assert_array_equal(results[-1].rows, results[0].rows)
    found = results[0]
    np.testing.assert_allclose(found.distances, np.sort(whole)[:, :k], 1e-13)
    np.testing.assert_allclose(np.take_along_axis(whole, found.rows, 1), found.distances, 1e-13)
    assert (np.diff(np.sort(found.rows)) > 0).all()


def test_ties_favour_no_sample(rng):
    samples = _engine.as_samples({"x": np.zeros((100, 3)), "y": np.zeros((100, 3))})
    shares = [np.mean(_engine.nearest(samples, 10, rng).rows < 100) for _ in range(50)]
    assert np.mean(shares) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("dtype", "memory"), [("float32", None), ("float64", 10**5)])
def test_precision_and_recall_match_their_definitions(kind, dtype, memory, rng):
    rows = KINDS[kind](rng, 900, 9).astype(dtype)
    real, generated = rng.permutation(rows)[:500], rows[500:]  # Some rows are in both.
    of_real, of_generated = (np.sort(distances(own, own))[:, 3] for own in (real, generated))
    across = distances(real, generated)
    in_real = across <= of_real[:, None]
    with sg.config(memory=memory):
        found = sg.precision_recall(real, generated, k=3)
    assert found.precision == in_real.any(axis=0).mean()
    assert found.recall == (across <= of_generated).any(axis=1).mean()
    assert found.density == in_real.sum(axis=0).mean() / 3
    assert found.coverage == in_real.any(axis=1).mean()


def test_too_few_rows_are_refused():
    with pytest.raises(ValueError, match="k=5 needs at least 6 rows in generated"):
        sg.precision_recall(np.eye(9), np.eye(9)[:5])
