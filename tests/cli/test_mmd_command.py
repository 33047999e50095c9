"""The mmd command on tables: vectors are spread out, and identifiers are left out."""

import json

import numpy as np
import pandas as pd
import pytest

import shiftgauge as sg
from shiftgauge._cli.main import main

X, Y = np.random.default_rng(0).normal(size=(2, 60, 4))


@pytest.fixture
def mmd(tmp_path, capsys):
    def run(a, b, *flags, suffix=".parquet", status=0):
        paths = []
        for name, data in (("a", a), ("b", b)):
            paths.append(str(tmp_path / name) + (".npy" if data is Y else suffix))
            if data is Y:
                np.save(paths[-1], data)
            else:
                data.to_csv(paths[-1]) if suffix == ".csv" else data.to_parquet(paths[-1])
        assert main(["mmd", *paths, *flags]) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in flags else out + err

    return run


def frame(rows, first_id=0):
    return pd.DataFrame(rows, columns=list("pqrs")).assign(id=first_id + np.arange(len(rows)))


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_vectors_are_read_with_all_their_digits(suffix, mmd):
    a, b = (pd.DataFrame({"p": own[:, 0], "rest": own[:, 1:].tolist()}) for own in (X, Y))
    for target in (b[["rest", "p"]], Y):
        assert mmd(a, target, "--json", suffix=suffix)["mmd2"] == pytest.approx(
            sg.mmd2(X, Y), 1e-12
        )


def test_identifiers_are_left_out_and_named(mmd):
    a, b = frame(X), frame(Y, 1000).assign(when=pd.Timestamp("2024-03-04"))
    found = mmd(a, b, "--json")
    assert found["mmd2"] == pytest.approx(sg.mmd2(X, Y), 1e-12)
    assert found["left_out"] == {"id": "an identifier", "when": "a timestamp"}
    assert "Left out: id (an identifier)" in mmd(a, Y)


def test_an_index_is_no_feature(mmd):
    a, b = (frame(own).set_index("s").drop(columns="id") for own in (X, Y))
    assert mmd(a, b, "--json")["mmd2"] == pytest.approx(sg.mmd2(X[:, :3], Y[:, :3]), 1e-12)


def test_columns_can_be_chosen(mmd):
    a, b = frame(X).assign(plan="free"), frame(Y, 1000).assign(plan="pro")
    assert "pass --ignore 'plan'" in mmd(a, b, status=2)
    assert mmd(a, b, "--ignore", "plan", "--json")["mmd2"] == pytest.approx(sg.mmd2(X, Y), 1e-12)
    expected = sg.mmd2(a[["p", "id"]].to_numpy(), b[["p", "id"]].to_numpy())
    assert mmd(a, b, "--columns", "p,id", "--json")["mmd2"] == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (None, "missing cell at row 7"),
        ([np.nan] * 4, "lacks a number at row 7"),
        ([1.5], "1 numbers, and not 4, at row 7"),
    ],
)
def test_a_row_without_a_whole_vector_is_refused(odd, message, mmd):
    cells = X.tolist()
    cells[7] = odd
    assert message in mmd(pd.DataFrame({"v": cells}), Y, status=2)
