import pytest

from cases import assert_rate_at_most
from limits import SIMULATIONS


@pytest.mark.parametrize("name", SIMULATIONS)
def test_a_limit_misses_no_more_often_than_it_says(name, rng):
    assert_rate_at_most([SIMULATIONS[name](rng, 0.2) < 0 for _ in range(100)], 0.2)
