"""Each limit misses its truth no more often than it says."""

import math

import numpy as np
import pytest

from tests.support.limits import SIMULATIONS

DELTA = 0.2
TOO_OFTEN = 1 / 3
ERROR = 1e-3


def keeps_its_rate(misses):
    """Decide by Wald's sequential test whether `misses()` is true at DELTA or at TOO_OFTEN.

    Each wrong answer has a chance of at most ERROR. A limit that never misses passes after 38
    trials and an exact one after about 160, where a test of fixed size would need about 450.
    """
    evidence = 0.0  # the log of the likelihood ratio, of TOO_OFTEN against DELTA
    while abs(evidence) < -math.log(ERROR):
        ratio = TOO_OFTEN / DELTA if misses() else (1 - TOO_OFTEN) / (1 - DELTA)
        evidence += math.log(ratio)
    return evidence < 0


@pytest.mark.parametrize("name", SIMULATIONS)
def test_a_limit_misses_no_more_often_than_it_says(name, rng):
    assert keeps_its_rate(lambda: not SIMULATIONS[name](rng, DELTA) >= 0)  # NaN is a miss too


@pytest.mark.parametrize(("rate", "passes"), [(0.2, True), (0.33, False)])
def test_the_check_tells_the_two_rates_apart(rate, passes, rng):
    verdicts = [keeps_its_rate(lambda: rng.random() < rate) for _ in range(1000)]
    assert np.mean(np.equal(verdicts, passes)) >= 0.995


def test_a_real_limit_that_misses_a_third_of_the_time_fails(rng):
    # At this delta, Clopper and Pearson's limit on 400 rows misses 33% of the time.
    assert not keeps_its_rate(lambda: SIMULATIONS["direct"](rng, 0.36) < 0)
