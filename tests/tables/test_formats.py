"""Files with types, as other programs write them: Parquet, Arrow, JSON and workbooks."""

import datetime
import json
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import shiftgauge as sg
from shiftgauge._tables import arrow

RECORDS = [{"age": 31, "plan": "free"}, {"age": 45, "plan": None}, {"age": 28, "plan": "pro"}]


def write_parts(folder, parts):
    for name, columns in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), folder / name)


@pytest.mark.parametrize(
    ("kind", "log", "file"),
    [
        ("Delta Lake", "_delta_log/00000000000000000000.json", "day=1/part-0.parquet"),
        ("Iceberg", "metadata/00001-5f2e.metadata.json", "data/day=1/part-0.parquet"),
        ("Hudi", ".hoodie/hoodie.properties", "day=1/part-0.parquet"),
    ],
)
def test_a_table_that_keeps_deleted_rows_is_refused(kind, log, file, tmp_path):
    table = tmp_path / "sales"
    write_parts(table, {file: {"x": [1.5, 2.5]}})
    (table / log).parent.mkdir()
    (table / log).write_text("{}")
    for path in (table, (table / file).parent, tmp_path):
        with pytest.raises(ValueError, match=f"{kind} table, whose files also hold rows that"):
            sg.read_table(path)
    assert sg.read_table(table / file).num_rows == 2


def test_polars_partitions(tmp_path):
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3)]
    frame = pl.DataFrame({"shop": [1, 2, None], "day": days, "town": ["a/b", "007", "c d"]})
    frame.with_columns(x=1.5).write_parquet(tmp_path / "t", partition_by=frame.columns)
    assert sg.read_table(tmp_path / "t").to_pylist() == frame.with_columns(x=1.5).to_dicts()


def test_partitions_that_only_folders_name(tmp_path):
    folders = ["n=1/town=a%2Fb", "n=2/town=__HIVE_DEFAULT_PARTITION__"]
    write_parts(tmp_path, {f"{folder}/0.parquet": {"x": [1.5]} for folder in folders})
    (tmp_path / "_SUCCESS").touch()
    assert sg.read_table(tmp_path).to_pydict() == {
        "x": [1.5] * 2,
        "n": [1, 2],
        "town": ["a/b", None],
    }


def test_files_whose_categories_together_outgrow_their_codes(tmp_path):
    shops = [f"shop {number}" for number in (*range(90), *range(80, 170))]
    for name, own in (("0.parquet", shops[:90]), ("1.parquet", shops[90:])):
        pd.DataFrame({"shop": pd.Categorical(own)}).to_parquet(tmp_path / name)
    assert sg.read_table(tmp_path)["shop"].to_pylist() == shops
    assert not sg.compare({"shop": shops}, tmp_path).shifted()


def test_files_of_types_that_go_together(tmp_path):
    first = {"x": [1], "plan": pa.array(["free"]).dictionary_encode()}
    third = {"x": pa.array([3], pa.int8()), "plan": pa.array([None], pa.float64()), "new": [True]}
    write_parts(tmp_path, {"0.pq": first, "1.pq": {"plan": ["pro"], "x": [2.5]}, "2.pq": third})
    expected = {"x": [1, 2.5, 3], "plan": ["free", "pro", None], "new": [None, None, True]}
    assert sg.read_table(tmp_path).to_pydict() == expected


@pytest.mark.parametrize("odd", range(3))
def test_the_file_of_another_type_is_named(odd, tmp_path):
    write_parts(tmp_path, {f"{n}.parquet": {"x": ["a" if n == odd else 1.5]} for n in range(3)})
    with pytest.raises(ValueError, match=rf"'x' holds string in \S+{odd}.parquet, but double in"):
        sg.read_table(tmp_path)


def test_a_damaged_file_in_a_directory_is_named(tmp_path):
    write_parts(tmp_path, {"0.parquet": {"x": [1.5]}})
    (tmp_path / "1.parquet").write_bytes(b"PAR1")
    with pytest.raises(ValueError, match=r"1\.parquet is not a readable Parquet file"):
        sg.read_table(tmp_path)


@pytest.mark.filterwarnings("ignore:Period.*deprecated")
def test_periods_are_their_starts_with_or_without_pandas(tmp_path):
    frequencies = ["Y", "Y-MAR", "Q", "Q-JAN", "M", "W", "W-MON", "W-SAT", "B", "2D", "h", "min"]
    times = pd.Series(pd.to_datetime(["1965-02-03 04:05", None, "2024-11-29 13:14"]))
    frame = pd.DataFrame({own: times.dt.to_period(own) for own in [*frequencies, "s", "ms"]})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_feather(tmp_path / "t.feather")
    program = (
        "import shiftgauge as sg, pyarrow.parquet as pq\n"
        "pq.write_table(sg.read_table('t.parquet'), 'without pandas.parquet')"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    for name in ("t.parquet", "t.feather", "without pandas.parquet"):
        table = sg.read_table(tmp_path / name)
        for own in frame:
            assert pa.types.is_temporal(table[own].type)
            starts = table[own].to_numpy().astype("datetime64[us]")
            np.testing.assert_array_equal(starts, frame[own].dt.start_time, own)


def test_intervals_in_a_file_are_the_frames_labels(tmp_path):
    frame = pd.DataFrame({"band": pd.interval_range(0.5, 3.5, 3, closed="left")})
    frame.to_parquet(tmp_path / "t.parquet")
    assert sg.read_table(tmp_path / "t.parquet")["band"].to_pylist() == list(map(str, frame.band))


def test_sparks_dates_keep_their_year(tmp_path):
    times = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1, 1, 2, 3, 4)]
    table = pa.table({"until": times})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    for path in (tmp_path, tmp_path / "t.parquet"):
        assert sg.read_table(path)["until"].to_pylist() == times


@pytest.mark.parametrize("name", ["t.arrow", "t.arrows"])
def test_an_arrow_stream(name, tmp_path):
    pl.DataFrame(RECORDS).write_ipc_stream(tmp_path / name)
    assert sg.read_table(tmp_path / name).to_pylist() == RECORDS


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["a", None, "c"], pa.string_view()),
        ([b"a", None, b"c"], pa.binary_view()),
        ([["a"], None, ["b", None]], pa.list_(pa.string_view())),
        ([["a"], None, ["b"]], pa.list_(pa.string_view(), 1)),
        ([[1.5], None, [2.5, 3.5]], pa.list_view(pa.float64())),
        ([[["a"]], None, [[], ["b"]]], pa.large_list_view(pa.list_view(pa.string_view()))),
        ([{"a": "x"}, None, {"a": None}], pa.struct({"a": pa.string_view()})),
        ([[("a", 1)], None, [("b", 2)]], pa.map_(pa.string_view(), pa.int8())),
    ],
    ids=str,
)
def test_view_types_keep_their_cells(cells, dtype):
    array = pa.array(cells, dtype)
    plain = arrow.without_views(pa.chunked_array([array, array[1:], array[:0]]))
    assert plain.take([4, 3, 0]).to_pylist() == cells[::-1]


def test_a_log_in_polars_feather(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"x": rng.normal(size=200), "plan": rng.choice(["free", "pro"], 200)})
    frame = frame.with_columns(
        tags=pl.concat_list("plan"), kind=pl.col("plan").cast(pl.Categorical)
    )
    frame.write_ipc(tmp_path / "log.feather")
    reference = sg.Reference(frame)
    found, expected = (
        reference.monitor(log, every=100) for log in (tmp_path / "log.feather", frame)
    )
    assert str(found) == str(expected)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        json.dumps({"page": 1, "errors": [], "data": RECORDS}, indent=2),
        pd.DataFrame(RECORDS).to_json(),
        pd.DataFrame(RECORDS).to_json(orient="table", index=False),
        json.dumps({key: [record[key] for record in RECORDS] for key in RECORDS[0]}),
        "\r\n\r\n".join(map(json.dumps, RECORDS)),
    ],
    ids=["array", "indented", "wrapped", "pandas", "schema", "columns", "lines"],
)
def test_json(text, tmp_path):
    (tmp_path / "t.json").write_bytes(text.encode())
    assert sg.read_table(tmp_path / "t.json").to_pylist() == RECORDS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", "has no rows"),
        ("[[1, 2], [3, 4]]", "rows cannot be told"),
        (pd.DataFrame(RECORDS).to_json(orient="index"), "rows cannot be told"),
        (json.dumps({"train": RECORDS, "test": RECORDS}), "rows cannot be told"),
        ('[\n{"a": 1},\n{"a": }\n]', "line 3, column 7"),
        ('{"a": 1}\n\n{"a": 2\n', "line 3"),
        ('{"a": 1}\n[2]\n', "line 2 is not one JSON object"),
        ("[" * 100_000, "too deeply nested"),
    ],
    ids=range(8),
)
def test_json_that_is_no_table(text, message, tmp_path):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        sg.read_table(tmp_path / "t.json")


def test_nested_objects_are_columns(tmp_path):
    records = [{"inputs": {"age": 31, "home": {"town": "Oslo"}}}, {"inputs": None}]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    pl.DataFrame(records).write_ipc(tmp_path / "t.feather")
    expected = {"inputs.age": [31, None], "inputs.home.town": ["Oslo", None]}
    for name in ("t.jsonl", "t.feather"):
        assert sg.read_table(tmp_path / name).to_pydict() == expected


def test_json_lines_with_a_new_key_each_are_refused(tmp_path):
    (tmp_path / "t.jsonl").write_text("".join(f'{{"k{n}": 1}}\n' for n in range(100_000)))
    with pytest.raises(ValueError, match="100,000 different keys"):
        sg.read_table(tmp_path / "t.jsonl")


@pytest.mark.parametrize("cell", ['{"k%d": 1}', '[{"k%d": 1}]'])
def test_a_column_with_a_new_key_in_each_cell_is_left_out(cell, tmp_path):
    lines = (f'{{"a": 1.5, "counts": {cell % n}}}\n' for n in range(5_000))
    (tmp_path / "t.jsonl").write_text("".join(lines))
    with pytest.warns(UserWarning, match="'counts' is left out, since it holds records"):
        assert sg.read_table(tmp_path / "t.jsonl").column_names == ["a"]


def workbook(path, cell, value, number_format="General"):
    """Write a table on the sheet "clean", and on the sheet "odd" with one further cell."""
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        for name in ("clean", "odd"):
            sheet = book.add_worksheet(name)
            sheet.write_column("A1", ["x", 1.5, 2.5])
        sheet.write(cell, value, book.add_format({"num_format": number_format}))
    return path


@pytest.mark.parametrize(
    ("cell", "value", "number_format", "message"),
    [
        ("A4", -1e12, "yyyy-mm-dd", "cell A4 is formatted as a date"),
        ("A4", -1e300, 14, "cell A4 is formatted as a date"),
        ("A4", -2e11, "[h]", "cell A4 is formatted as a date"),
        ("A4", 1e12, "[h]:mm", "not a readable spreadsheet"),
        ("CA1048576", "x", "General", "reaches to CA1048576, but has values in only 4 rows"),
        ("XFD1048576", 1, "General", "reaches to XFD1048576"),
    ],
)
def test_a_sheet_with_an_impossible_cell(cell, value, number_format, message, tmp_path, capfd):
    path = workbook(tmp_path / "t.xlsx", cell, value, number_format)
    with pytest.raises(ValueError, match=message):
        sg.read_table(path, sheet="odd")
    assert sg.read_table(path, sheet="clean").num_rows == 2
    assert not capfd.readouterr().err


def test_a_debt_is_no_date_and_a_far_format_is_no_cell(tmp_path):
    path = workbook(tmp_path / "t.xlsx", "A4", -1e12, '0 "dollars";[Red]-0')
    assert sg.read_table(path, sheet="odd")["x"].to_pylist() == [1.5, 2.5, -1e12]
    path = workbook(tmp_path / "t.xlsx", "CA1048576", None, "0.00")
    assert sg.read_table(path, sheet="odd")["x"].to_pylist() == [1.5, 2.5]


def write_ods(path, cells):
    """Write an OpenDocument sheet with one text in each of some rows, counted from 0."""
    rows, next_row = "", 0
    for row, column, text in cells:
        if row > next_row:
            rows += f'<table:table-row table:number-rows-repeated="{row - next_row}">'
            rows += "<table:table-cell/></table:table-row>"
        gap = f'<table:table-cell table:number-columns-repeated="{column}"/>' if column else ""
        cell = f'<table:table-cell office:value-type="string" office:string-value="{text}"/>'
        rows, next_row = f"{rows}<table:table-row>{gap}{cell}</table:table-row>", row + 1
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("table", "office")
    )
    table = f'<table:table table:name="s" {" ".join(spaces)}>{rows}</table:table>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", table)


def write_xlsb(path, cells):
    """Write such a sheet in Excel's binary format, with only the records that calamine needs."""

    def record(kind, content=b""):
        opening = [kind] if kind < 128 else [kind % 128 + 128, kind // 128]
        return bytes([*opening, len(content)]) + content

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    sheet = record(148, bytes(16)) + record(145)
    for row, column, text in cells:
        sheet += record(0, struct.pack("<I13x", row))
        sheet += record(6, struct.pack("<I4x", column) + wide(text))
    book = record(156, bytes(8) + wide("rId1") + wide("s")) + record(144) + record(132)
    link = '<Relationship Id="rId1" Target="worksheets/sheet1.bin" Type="{}"/>'.format(
        "http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.bin", book)
        archive.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{link}</Relationships>")
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(146))


@pytest.mark.parametrize(("name", "write"), [("t.ods", write_ods), ("t.xlsb", write_xlsb)])
def test_a_stray_cell_in_other_workbooks(name, write, tmp_path):
    table = [(0, 0, "plan"), (1, 0, "free"), (2, 0, "pro")]
    write(tmp_path / name, table)
    assert sg.read_table(tmp_path / name).to_pydict() == {"plan": ["free", "pro"]}
    write(tmp_path / name, [*table, (1_048_575, 16_383, "stray")])
    with pytest.raises(ValueError, match="reaches to XFD1048576, but has values in only 4 rows"):
        sg.read_table(tmp_path / name)


def test_a_stray_cell_in_a_workbook_that_must_be_loaded_as_xls_is(monkeypatch, tmp_path):
    monkeypatch.setattr("shiftgauge._tables.read.surveys.of_excel", lambda file, sheet: None)
    path = workbook(tmp_path / "t.xlsx", "Q65536", "x")
    assert sg.read_table(path, sheet="clean").num_rows == 2
    with pytest.raises(ValueError, match="reaches to Q65536, but has values in only 4 rows"):
        sg.read_table(path, sheet="odd")
