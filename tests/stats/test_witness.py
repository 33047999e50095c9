import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shiftgauge as sg
from tests.support import reference
from tests.support.cases import ENTRY_ERROR, KERNELS, normal_pair


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_values_and_norm(kernel, dtype, rng):
    x, y = normal_pair(rng, 70, 45, 6, dtype)
    z = np.vstack([x, y])
    k = reference.gram(z, z, kernel)
    witness, atol = sg.witness(x, y, kernel=kernel), ENTRY_ERROR[dtype] * max(1, abs(k).max())
    assert witness(z).dtype == dtype
    assert_allclose(witness(z), k[:70].mean(axis=0) - k[70:].mean(axis=0), 0, atol)
    biased = reference.mmd2(x, y, kernel, "biased")
    assert_allclose([witness(x).mean() - witness(y).mean(), witness.norm() ** 2], biased, 0, atol)


def test_it_outlives_its_inputs_and_knows_its_columns(rng):
    x, y = normal_pair(rng, 30, 40, 2)
    frame = pd.DataFrame(x.copy(), columns=["a", "b"])
    witness = sg.witness(frame, y)
    before = witness(frame)
    y[:] = 0
    stored = pickle.dumps(witness)
    assert b"shiftgauge._" not in stored
    assert_array_equal(pickle.loads(stored)(frame[["b", "a"]]), before)
    with pytest.raises(ValueError, match="same number of columns, not 2 and 3"):
        witness(np.ones((1, 3)))
