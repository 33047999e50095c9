import numpy as np
import pyarrow as pa
import pytest

import shiftgauge as sg
from tests.support.cases import customers

X, Y = (customers(np.random.default_rng(n), n, age=age) for n, age in ((80, 0), (60, 8)))


def write_feather(frame, path):
    table = pa.table(frame)
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


WRITERS = {
    "t.feather": write_feather,
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "t.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
    "t.parquet": lambda frame, path: frame.set_index(frame.age.rename("n")).to_parquet(path),
    "folder": lambda frame, path: frame.to_parquet(path, partition_cols=["plan"]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_frames_result(name, tmp_path):
    WRITERS[name](Y, tmp_path / name)
    expected = sg.compare(X, Y)
    for table in (tmp_path / name, sg.read_table(tmp_path / name)):
        report = sg.compare(X, table)
        assert report.left_out == expected.left_out
        assert report.mmd2 == pytest.approx(expected.mmd2, abs=1e-6)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.jsonl", "t.xlsx"])
def test_a_file_that_lost_half_its_rows_fails_as_the_frame_does(name, tmp_path):
    source = customers(np.random.default_rng(0), 200)
    broken = source[1::2].reindex(source.index)
    WRITERS[name](broken, tmp_path / name)
    expected = sg.compare(source, broken)
    for table in (tmp_path / name, sg.read_table(tmp_path / name)):
        report = sg.compare(source, table)
        assert report.shifted()
        assert report.n_target == 200
        assert report.mmd2 == pytest.approx(expected.mmd2, abs=1e-6)
    assert sg.Reference(source).compare(tmp_path / name).shifted()


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('"home\ntown",plan\na,b\na,b\n', {}, {"home\ntown": ["a", "a"], "plan": ["b", "b"]}),
        ("x, y\n" * 40 + "a\tb\n" + "1\t2\n" * 12, {"header": 41}, {"a": [1] * 12, "b": [2] * 12}),
        ("a;b\n1,5;NA\n-;x\n", {}, {"a": [1.5, None], "b": [None, "x"]}),
    ],
)
def test_text(text, options, expected, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    assert sg.read_table(tmp_path / "t.csv", **options).to_pydict() == expected


def test_advice_is_worded_for_python(tmp_path):
    (tmp_path / "t.csv").write_text("2019,2020\n1,2\n3,4\n")
    with pytest.raises(ValueError, match=r"read_table\(header=1\)"):
        sg.read_table(tmp_path / "t.csv")
