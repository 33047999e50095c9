import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import shiftgauge as sg

KERNEL = sg.Gaussian(1.0)


def never(rows):
    return np.zeros(len(rows), bool)


def case(rng, size):
    """The chance of an error is 0.5 k(x, 1), whose norm is 0.5."""
    x, y = rng.normal(size=size), rng.normal(0.8, size=size)
    return never, x, rng.random(size) < 0.5 * np.exp(-((x - 1) ** 2) / 2), y


def test_the_bound_holds_where_the_source_error_would_not(rng):
    truth = 0.5 * math.sqrt(2 * math.pi) * stats.norm.pdf(0.8, 1, math.sqrt(2))
    for _ in range(10):
        model, x, labels, y = case(rng, 1500)
        bound = sg.weighted_error_bound(model, x, labels, y, norm=0.5, kernel=KERNEL)
        assert labels.mean() < truth < bound.value < truth + 0.12


def test_the_terms_are_those_of_the_formula(rng):
    model, x, labels, y = case(rng, 300)
    bound = sg.weighted_error_bound(model, x, labels, y, norm=2, kernel=KERNEL, delta=0.1)
    w = bound.weights.weights / 300
    signed, pooled = np.r_[w, np.full(300, -1 / 300)], np.r_[x, y]
    mmd = math.sqrt(signed @ np.exp(-((pooled[:, None] - pooled) ** 2) / 2) @ signed)
    slack = math.sqrt(math.log(20) / 2) * (np.linalg.norm(w) + 300**-0.5)
    assert bound.value == pytest.approx(w @ labels + slack + 2 * mmd)
    assert bound.break_even(bound.value) == pytest.approx(2)
    assert json.dumps(pickle.loads(pickle.dumps(bound)).to_dict()) == json.dumps(bound.to_dict())


def test_nothing_is_certified_without_a_norm_or_above_one(rng):
    arguments = case(rng, 200)
    bound = sg.weighted_error_bound(*arguments)
    assert bound.value is None
    assert str(bound).startswith("Nothing is certified yet")
    loose = sg.weighted_error_bound(*arguments, norm=1000)
    assert loose.vacuous
    assert "no target error can be ruled out" in str(loose)
    with pytest.raises(ValueError, match="norm"):
        sg.weighted_error_bound(*arguments, norm=-1)


def test_a_mixed_table_reaches_the_model_as_it_is():
    source = pd.DataFrame({"plan": ["free", "paid"] * 500})
    target = pd.DataFrame({"plan": ["free", "paid", "paid", "paid"] * 500})
    bound = sg.weighted_error_bound(lambda rows: rows.plan == "paid", source, never(source), target)
    assert bound.terms["weighted_error"] == pytest.approx(0.75, abs=0.01)
