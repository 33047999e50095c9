"""A path, or a column of vectors, gives what its rows give as an array."""

import json
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet
from safetensors.numpy import save_file

import shiftgauge as sg
from shiftgauge._cli.main import main

X, Y = (np.random.default_rng(n).normal(n / 900, 1, (n, 6)).astype("float32") for n in (230, 170))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, rows):
    Path(path).parent.mkdir(exist_ok=True)
    if path.endswith(".npy"):
        np.save(path, rows)
    elif path.endswith(".safetensors"):
        save_file({"embeddings": rows, "ids": np.arange(len(rows))}, path)
    else:
        lists = pa.FixedSizeListArray.from_arrays(pa.array(rows.ravel()), rows.shape[1])
        parquet.write_table(pa.table({"id": range(len(rows)), "v": lists}), path, row_group_size=50)
    return path


def stored(name, rows, suffix, layout):
    if layout == "file":
        return write(name + suffix, rows)
    for number, part in enumerate([*np.array_split(rows, 11), rows[:0]]):
        write(f"{name}/part-{number}{suffix}", part)
    Path(name, "_SUCCESS").touch()
    Path(name, "README.md").touch()
    return Path(name) if layout == "folder" else f"{name}/part-*"


CALLS = [
    lambda x, y: sg.mmd2(x, y),
    lambda x, y: sg.mmd2(x, y, estimator="sketch", rng=0),
    lambda x, y: sg.mmd_test(x, y, rng=0).pvalue,
    lambda x, y: sg.mmd_interval(x, y).high,
    lambda x, y: sg.kid(x, y),
    lambda x, y: sg.gram(x, y),
    lambda x, y: sg.witness(x, y)(y),
    lambda x, y: sg.hsic(x, x),
    lambda x, y: sg.pairwise_mmd2([x, y]),
    lambda x, y: sg.prototypes(x, 5),
    lambda x, y: sg.precision_recall(x, y).density,
    lambda x, y: sg.shifted_regions(x, y, rng=0).pvalue,
]


@pytest.mark.parametrize("suffix", [".npy", ".safetensors", ".parquet"])
@pytest.mark.parametrize(
    ("layout", "memory"), [("file", None), ("folder", 2**16), ("pattern", None)]
)
def test_files_give_what_arrays_give(suffix, layout, memory):
    paths = stored("x", X, suffix, layout), stored("y", Y, suffix, layout)
    with sg.config(memory=memory):
        for call in CALLS:
            np.testing.assert_allclose(call(*paths), call(X, Y), 1e-4, 1e-5)


def test_shards_serve_a_checkpoint_and_a_comparison():
    paths = stored("x", X, ".npy", "folder"), stored("y", Y, ".safetensors", "folder")
    for _ in range(2):
        with sg.config(checkpoint="job"):
            assert sg.mmd2(*paths) == pytest.approx(sg.mmd2(X, Y), abs=1e-6)
    assert sg.compare(*paths).mmd2 == sg.compare(X, Y).mmd2


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8])
def test_narrow_types(dtype):
    rows = (3 * X).astype(dtype)
    expected = sg.mmd2(rows.astype("float32"), 3 * Y)
    assert sg.mmd2(write("x.safetensors", rows), 3 * Y) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("suffix", [".npy", ".safetensors", ".parquet"])
def test_the_rows_are_never_all_in_memory(suffix):
    rows = np.random.default_rng(0).random((11_000, 1024), "float32")
    path = stored("x", rows, suffix, "folder")
    tracemalloc.start()
    with sg.config(memory="4MB"):
        sg.mmd2(path, rows[:50], kernel=sg.Linear())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * rows.nbytes


@pytest.mark.parametrize(
    "column",
    [
        lambda rows: pd.Series(list(rows), index=np.arange(len(rows))[::-1]),
        lambda rows: pd.DataFrame({"v": rows.tolist()}),
        lambda rows: pd.Series(list(rows)).to_numpy(),
        lambda rows: pd.Series(list(rows), dtype=pd.ArrowDtype(pa.list_(pa.float32()))),
        lambda rows: pa.chunked_array([list(rows[:9]), list(rows[9:])]),
        lambda rows: pa.array(list(rows), pa.list_(pa.float32(), 6)),
        lambda rows: pa.table({"v": list(rows)}),
        lambda rows: pl.Series(rows),
        lambda rows: pl.Series(rows.tolist()),
    ],
)
def test_a_column_of_vectors_is_a_sample(column):
    for call in CALLS[:4]:
        assert call(column(X), column(Y)) == pytest.approx(call(X, Y), abs=1e-6)
    assert sg.mmd2(column(X), Y) == pytest.approx(sg.mmd2(X, Y), abs=1e-6)


@pytest.mark.parametrize(
    ("odd", "words"),
    [(None, "row 7"), ([1.0], "1 numbers.* row 7"), ([1.0] * 5 + [None], "row 7")],
)
def test_a_row_without_a_whole_vector_is_named(odd, words):
    cells = [*X[:7].tolist(), odd, *X[7:].tolist()]
    parquet.write_table(pa.table({"v": cells}), "x.parquet")
    for given in ("x.parquet", pd.Series(cells), pa.array(cells)):
        with pytest.raises(ValueError, match=words):
            sg.mmd2(given, Y)


def test_bad_files_are_named():
    write("odd/a.npy", X), write("odd/b.npy", X[:, :5])
    write("mixed/a.npy", X), write("mixed/b.parquet", X)
    write("delta/a.parquet", X), Path("delta/_delta_log").mkdir()
    save_file({"a": X, "b": X}, "two.safetensors")
    for name in ("rows.pt", "bad.npy", "bad.safetensors", "bad.parquet", "table.csv"):
        Path(name).write_text("a,b\n1,2\n")
    for path, words in [
        ("odd", "b.npy has 5 columns"),
        ("mixed", "several formats"),
        ("delta", "Delta Lake"),
        ("two.safetensors", "choose one matrix.*'a', 'b'"),
        ("rows.pt", "is a pickle.*numpy.save"),
        ("bad.npy", "not a readable NumPy"),
        ("bad.safetensors", "not a readable safetensors"),
        ("bad.parquet", "not a readable Parquet"),
        ("table.csv", "read_samples"),
        ("none-*.npy", "No such file"),
    ]:
        with pytest.raises((ValueError, FileNotFoundError), match=words):
            sg.mmd2(path, Y)
    with pytest.raises(ValueError, match="is a pickle"):
        sg.compare("rows.pt", Y)


def test_the_command_takes_a_column_and_a_kernel(capsys):
    paths = [str(stored(name, rows, ".parquet", "folder")) for name, rows in (("x", X), ("y", Y))]
    assert main(["mmd", *paths, "--column", "v", "--kernel", "energy", "--json"]) == 0
    expected = sg.mmd2(X, Y, kernel=sg.Energy())
    assert json.loads(capsys.readouterr().out)["mmd2"] == pytest.approx(expected, abs=1e-5)
    assert main(["mmd", *paths, "--column", "v", "--kernel", "laplace", "--sigma", "2"]) == 0
    assert "Laplace, sigma = 2;" in capsys.readouterr().out
    assert main(["mmd", *paths, "--kernel", "energy", "--sigma", "2"]) == 2
    assert "takes no --sigma" in capsys.readouterr().err


@pytest.mark.parametrize("layout", ["folder", "pattern"])
def test_a_table_has_its_shards_in_the_same_order(layout):
    path = stored("x", X, ".parquet", layout)
    Path("x/README.md").unlink()
    table = sg.read_table(path)
    np.testing.assert_array_equal(table["v"].to_pylist(), X)
