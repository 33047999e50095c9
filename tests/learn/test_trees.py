"""The core's boosted trees, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from shiftgauge import _core
from shiftgauge._learn.learners import Effort, boosted


@pytest.mark.parametrize("is_flag", [False, True])
@pytest.mark.parametrize("n_leaves", [2, 8, 24])
def test_they_fit_as_scikit_learns_do(is_flag, n_leaves):
    rng = np.random.default_rng(0)
    matrix = rng.integers(0, [128, 40, 12, 2], (3001, 4)).astype(np.uint8)
    signal = np.sin(matrix[:, 0] / 15) + matrix[:, 2] % 3 * (matrix[:, 1] > 25) - matrix[:, 3]
    targets, weights = signal + rng.normal(size=len(matrix)), rng.uniform(0.5, 2, len(matrix))
    targets = targets > 0 if is_flag else targets
    # In small leaves a category is rare, and the two differ in where they then send it.
    categorical = np.array([False, False, n_leaves < 24, False])
    start, trees = boosted(matrix, categorical, targets, weights, Effort(5, n_leaves, 0.2, 0))
    peer = (HistGradientBoostingClassifier if is_flag else HistGradientBoostingRegressor)(
        max_iter=5,
        max_leaf_nodes=n_leaves,
        learning_rate=0.2,
        l2_regularization=1,
        categorical_features=categorical,
    ).fit(matrix, targets, weights)
    expected = (peer.decision_function if is_flag else peer.predict)(matrix)
    assert start + _core.sum_of_trees(matrix, trees) == pytest.approx(expected, abs=1e-5)


def test_a_constant_target_grows_nothing():
    matrix = np.arange(100, dtype=np.uint8)[:, None]
    start, trees = boosted(
        matrix, np.zeros(1, bool), np.ones(100), np.ones(100), Effort(3, 8, 1, 0)
    )
    assert (start, _core.sum_of_trees(matrix, trees).tolist()) == (1, [0] * 100)
