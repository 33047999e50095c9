import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls
from sklearn.metrics.pairwise import rbf_kernel

import shiftgauge as sg
from shiftgauge._learn.weights import matching
from tests.support import logged

METHODS = ["kernel", "classifier"]


def dense_mmd2(weights, x, y, sigma):
    signed = np.r_[weights / weights.sum(), np.full(len(y), -1 / len(y))]
    return signed @ rbf_kernel(np.vstack([x, y]), gamma=0.5 / sigma**2) @ signed


def dense_objective(weights, x, y, sigma, penalty):
    return dense_mmd2(weights, x, y, sigma) + penalty * (weights @ weights) / weights.sum() ** 2


def best_weights(x, y, sigma, penalty):
    """Solve the whole quadratic programme as a least-squares problem, with SciPy."""
    gamma = 0.5 / sigma**2
    root = np.linalg.cholesky(rbf_kernel(x, gamma=gamma) + penalty * np.eye(len(x)))
    goal = np.linalg.solve(root, rbf_kernel(x, y, gamma=gamma).mean(axis=1))
    return nnls(np.vstack([root.T, np.full(len(x), 1e4)]), np.r_[goal, 1e4], maxiter=10**5)[0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("width", "sigma", "penalty"), [(2, 1, 0.1), (12, 2, 0.1), (5, 2, 1e-4)])
def test_matching_reaches_the_least_objective(width, sigma, penalty, dtype, rng):
    x, y = (rng.normal(mean, size=(400, width)).astype(dtype) for mean in (0, 0.4))
    found = sg.importance_weights(x, y, kernel=sg.Gaussian(sigma), penalty=penalty)
    x, y = x.astype(float), y.astype(float)
    least = dense_objective(best_weights(x, y, sigma, penalty), x, y, sigma, penalty)
    assert found.converged
    assert dense_objective(found.weights, x, y, sigma, penalty) == pytest.approx(least, rel=2e-4)


@pytest.mark.parametrize("method", METHODS)
def test_the_result_describes_its_weights(method, rng):
    x, y = rng.normal(size=(900, 3)), rng.normal([0.7, 0, 0], size=(700, 3))
    found = sg.importance_weights(x, y, method=method)
    weights, sigma = found.weights, found.kernel.sigma
    assert weights.min() >= 0
    assert weights.mean() == pytest.approx(1)
    assert found.effective_size == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    assert found.mmd2_before == pytest.approx(dense_mmd2(np.ones(900), x, y, sigma), abs=1e-9)
    assert found.mmd2_after == pytest.approx(dense_mmd2(weights, x, y, sigma), abs=1e-9)
    assert found.mmd2_after < found.mmd2_before / 4
    assert np.corrcoef(weights, np.exp(0.7 * x[:, 0]))[0, 1] > 0.6  # This is the true ratio.
    assert found.unsupported < 0.05
    twin = pickle.loads(pickle.dumps(found))
    assert json.dumps(twin.to_dict()) == json.dumps(found.to_dict())


def test_landmarks_alone_come_close(monkeypatch, rng):
    x, y = rng.normal(size=(1500, 4)), rng.normal(0.4, size=(1000, 4))
    exact = sg.importance_weights(x, y)
    monkeypatch.setattr(matching, "_MOST_EXACT_ROWS", 1000)
    found = sg.importance_weights(x, y)
    objectives = (dense_objective(w.weights, x, y, exact.kernel.sigma, 0.1) for w in (found, exact))
    assert next(objectives) == pytest.approx(next(objectives), rel=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_mixed_table_gets_the_ratio_of_its_shares(method, rng):
    def table(shares):
        plans = rng.choice(np.array(["free", "paid", None]), 2000, p=shares)
        return pd.DataFrame({"plan": plans, "age": rng.normal(40, 10, 2000)})

    source, target = table([0.6, 0.3, 0.1]), table([0.3, 0.45, 0.25])
    found = sg.importance_weights(source.assign(label=1), target, method=method)
    means = pd.Series(found.weights).groupby(source.plan.fillna("missing")).mean()
    np.testing.assert_allclose(means[["free", "paid", "missing"]], [0.5, 1.5, 2.5], rtol=0.2)
    assert list(found.left_out) == ["label"]


def new_category(table, rows):
    table.loc[rows, "plan"] = "trial"


def beyond_the_range(table, rows):
    table.loc[rows, "a"] += 20


def off_the_diagonal(table, rows):
    table.loc[rows, ["a", "b"]] = [1.5, -1.5]


def newly_missing(table, rows):
    table.loc[rows, "b"] = np.nan


@pytest.mark.parametrize("move", [new_category, beyond_the_range, off_the_diagonal, newly_missing])
def test_the_unsupported_share(move, rng):
    def table():
        a = rng.normal(size=1500)
        plans = rng.choice(["free", "paid"], 1500)
        return pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.1, 1500), "plan": plans})

    source, target = table(), table()
    assert sg.importance_weights(source, target).unsupported < 0.02
    move(target, target.index < 450)
    found = sg.importance_weights(source, target)
    assert found.unsupported == pytest.approx(0.3, abs=0.03)
    assert "where the source has no rows" in " ".join(str(found).split())


def test_a_floor_that_moved_by_a_hair_is_supported(rng):
    source, target = rng.poisson(0.5, size=(2, 800, 3))
    assert sg.importance_weights(source, target - 0.01).unsupported == 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [np.arange(50.0), np.ones(50), np.array([1.0, 2.0])])
def test_a_sample_against_itself_keeps_equal_weights(method, rows):
    found = sg.importance_weights(rows, rows, method=method)
    np.testing.assert_allclose(found.weights, 1, atol=1e-6)
    assert found.unsupported == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "kmm"}, "method must be"),
        ({"penalty": 0}, "penalty"),
        ({"penalty": 1, "method": "classifier"}, "penalty is for"),
        ({"kernel": sg.Linear()}, "must have a bandwidth"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        sg.importance_weights([0.0, 1, 2], [1.0, 2, 3], **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_shops", [35, 200])
def test_many_categories_get_the_shares_of_the_target(method, n_shops, rng):
    source, target = (logged.shops(rng, 1500, n_shops=n_shops, tilt=tilt) for tilt in (1, 6))
    target["x"] += 0.5
    found = sg.importance_weights(source, target, method=method, columns=["x", "shop"])
    ours, theirs = (table.shop.str[5:].astype(int) % 5 < 2 for table in (source, target))
    assert np.average(ours, weights=found.weights) == pytest.approx(theirs.mean(), abs=0.01)
    assert np.average(source.x, weights=found.weights) > 0.3


def test_an_array_with_unlike_scales_is_read_as_its_frame(rng):
    x, y = (rng.normal([0, mean, 0], size=(500, 3)) * [1e4, 1, 1] for mean in (0, 0.7))
    frames = [pd.DataFrame(rows, columns=list("abc")) for rows in (x, y)]
    weights = sg.importance_weights(x, y).weights
    assert np.average(x[:, 1], weights=weights) == pytest.approx(y[:, 1].mean(), abs=0.05)
    np.testing.assert_array_equal(weights, sg.importance_weights(*frames).weights)
    records = (frame.to_dict("records") for frame in frames)
    np.testing.assert_array_equal(weights, sg.importance_weights(*records).weights)
    given = sg.importance_weights(x, y, kernel=sg.Gaussian(1e4))
    assert given.mmd2_before == pytest.approx(dense_mmd2(np.ones(500), x, y, 1e4))


def test_the_weights_and_the_estimate_agree_on_the_support(rng):
    """Four in ten rows of the target lie off the diagonal, though within each column's range."""

    def table(n_off):
        a = rng.normal(size=1000)
        b = a + rng.normal(0, 0.3, 1000)
        a[:n_off], b[:n_off] = rng.normal([[1.2], [-1.2]], 0.2, (2, n_off))
        return pd.DataFrame(
            {"a": a, "b": b, "score": a + b, "label": a + b + rng.normal(size=1000)}
        )

    source, target = table(0), logged.unlabeled(table(400))
    reason = sg.estimate_performance(source, target, **logged.NAMES, metric="mae").reasons[0]
    found = sg.importance_weights(source, target, ignore=["score", "label"])
    shares = [found.unsupported, float(reason.partition("%")[0]) / 100]
    assert shares == pytest.approx([0.4, 0.4], abs=0.02)


def test_chance_leaves_a_wide_sample_supported(rng):
    source, target = rng.normal(size=(100, 200)), rng.normal(size=(1000, 200))
    assert sg.importance_weights(source, target).unsupported == 0


def test_an_unchanged_embedding_keeps_equal_weights(rng):
    source, target = ({"text": list(rng.normal(size=(400, 200)))} for _ in range(2))
    found = sg.importance_weights(source, target, method="classifier")
    assert (found.unsupported, found.effective_size) == (0, pytest.approx(400))
