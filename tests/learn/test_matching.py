"""Kernel mean matching reaches its tolerance on the full kernel, or raises."""

import numpy as np
import pytest

import shiftgauge as sg
from shiftgauge._learn.weights import matching
from tests.support import reference
from tests.support.cases import normal_pair

KERNEL = sg.Gaussian(1.5)


def objective(x, y, weights):
    w = weights / weights.sum()
    return reference.mmd2(x, y, KERNEL, "biased", w) + 0.1 * w @ w


def matched(x, y):
    return objective(x, y, sg.importance_weights(x, y, kernel=KERNEL, rng=0).weights)


def test_a_large_source_is_not_left_with_what_its_landmarks_give(rng, monkeypatch):
    x, y = normal_pair(rng, 400, 300, 8)
    least = matched(x, y)
    monkeypatch.setattr(matching, "_MOST_EXACT_ROWS", 0)
    monkeypatch.setattr(matching, "_LARGE_LANDMARKS", [10])
    assert matched(x, y) - least < 0.01 * objective(x, y, np.ones(400))


def test_a_search_that_falls_short_takes_more_landmarks_or_raises(rng, monkeypatch):
    x, y = normal_pair(rng, 400, 300, 8)
    least = matched(x, y)
    monkeypatch.setattr(matching, "_MOST_PRODUCTS", 0)
    assert matched(x, y) == pytest.approx(least, rel=1e-4)
    monkeypatch.setattr(matching, "_LANDMARKS", [10, 20])
    with pytest.raises(ValueError, match="did not converge"):
        matched(x, y)
