"""What the column model makes of each type, and what it remarks on."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from shiftgauge._tables import encoding, pairing, selection
from shiftgauge._tables.table import held_table


def paired(x, y, **options):
    x, y = (held_table("t", {"v": v, "kept": [1.5] * len(v)}) for v in (x, y))
    return pairing.pair_up(*selection.select_both(x, y, selection.Options(**options)))


def differs(found):
    counts = found.pairs[1].counts
    return (counts[0] != counts[1]).any()


@pytest.mark.parametrize(("old", "new"), [("3.1", "3.10"), ("01", "001"), ("cash", "CASH")])
def test_respelled_labels(old, new):
    x, y = [old] * 30, [new] * 30
    assert [remark.kind for remark in paired(x, y).remarks] == ["respelled"]
    assert not differs(paired(x, y))
    assert differs(paired(x, y, exact_labels=True))
    assert set(paired(x + y, x + y).pairs[1].levels) == {old, new}


def test_a_stray_cell_counts_as_missing():
    found = paired(np.arange(30) / 4, ["ERR", *np.arange(1, 30) / 4])
    assert [(r.kind, "row 0 has 'ERR'" in r.text) for r in found.remarks] == [("type", True)]
    assert found.pairs[1].counts[:, 0].tolist() == [0, 1]


N = np.arange(60) % 7
WAITS = pd.to_timedelta(np.arange(60) * 37, "s")


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (pd.Categorical(["None"] * 60), [None] * 60),
        (pd.Categorical([f"z{i % 40}" for i in range(60)]), ["z1"] * 60),
        ([f"z{i % 40}" for i in range(60)], ["z1"] * 60),
        (WAITS.astype(str), (3 * WAITS).astype(str)),
        (2**62 + N, 2**62 + N + 1),
        (pl.Series(N, dtype=pl.Int128), N + 1),
        (N.astype("m8[h]"), (N + 1).astype("m8[h]")),
        (["1", "2", "4+"] * 20, ["1", "2"] * 30),
    ],
)
def test_a_change_is_compared(x, y):
    assert differs(paired(x, y))


@pytest.mark.parametrize("narrow", [np.float16, np.float32])
def test_a_narrow_float_type_is_no_shift(narrow):
    for y in (narrow(N / 10), narrow(N / 10).astype(float)):
        assert not differs(paired(N / 10, y))


def test_complex_numbers_are_left_out():
    assert paired(N * 1j, N * 1j).left_out == {"v": "holds complex numbers"}


def test_an_embedding_is_one_feature(rng):
    x, y = rng.normal(size=(2, 100, 8))
    for target in (y, [str(row) for row in y.tolist()]):
        pair = paired(x, target).pairs[1]
        assert np.array_equal(pair.vectors, np.float32([*x, *y]))
        assert encoding.encoded([pair]).var(axis=0).sum() == pytest.approx(1, abs=1e-5)
