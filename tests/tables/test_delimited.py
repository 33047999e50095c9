"""The reader of delimited text: Arrow's fast path, Python's csv, and the seams between chunks."""

import csv
import io
import random

import pytest

import shiftgauge as sg
from shiftgauge._tables.read import body, files

PIECES = ["a", "é", "1.5", '"', '""', ",", ";", "\t", "\n", "\r\n", "\r", " ", ""]


def cells_and_lines(path, **dialect):
    table = files.table_in(sg.TableFile(path, **dialect))
    rows = zip(*(column.to_pylist() for column in table.arrays), strict=True)
    return list(map(list, rows)), table.lines.tolist()


@pytest.fixture
def short_chunks(monkeypatch):
    """Makes a chunk of nearly every record, so that small files have many seams."""
    monkeypatch.setattr(body, "CHUNK_CHARACTERS", 8)
    monkeypatch.setattr(body, "_CHARACTERS_FOR_COLUMN", 1)
    monkeypatch.setattr("shiftgauge._tables.read.delimited._HEAD_LINES", 3)


@pytest.mark.parametrize("delimiter", ",;|")
def test_what_csv_writes_comes_back_with_its_lines(delimiter, short_chunks, tmp_path):
    rng = random.Random(0)
    for ending in ("\n", "\r\n", "\r"):
        odd = [["x" + "".join(rng.choices(PIECES, k=3)) for _ in range(3)] for _ in range(40)]
        rows = [["a", "b", "c"], *[["1", "2", "3"]] * 3, *odd]
        lines, text = [], ""
        for row in rows:
            lines.append(1 + len(io.StringIO(text, newline="").readlines()))
            csv.writer(record := io.StringIO(newline=""), delimiter=delimiter).writerow(row)
            text += record.getvalue().removesuffix("\r\n") + ending
        (tmp_path / "t.csv").write_bytes(text.encode())
        assert cells_and_lines(tmp_path / "t.csv") == (rows[1:], lines[1:])


@pytest.mark.filterwarnings("ignore:.*no value at all")
@pytest.mark.parametrize("delimiter", ",\t ")
def test_arrow_reads_damaged_text_as_csv_does(delimiter, monkeypatch, tmp_path):
    def outcome():
        try:
            return cells_and_lines(tmp_path / "t.csv", delimiter=delimiter, header=1)
        except ValueError as error:
            return str(error)

    rng, n_read = random.Random(1), 0
    for _ in range(120):
        cells = [rng.choice(["1", "x", "", '"q"', '"u,v"', '"l\nm"', " 2"]) for _ in range(8)]
        cells[rng.randrange(8)] += "".join(rng.choices(PIECES, k=rng.randrange(3)))
        rows = [["a", "b"], *zip(cells[::2], cells[1::2], strict=True)]
        (tmp_path / "t.csv").write_bytes("\n".join(map(delimiter.join, rows)).encode())
        fast = outcome()
        with monkeypatch.context() as patch:
            patch.setattr(body, "_parsed", lambda *_: None)
            assert fast == outcome()
        n_read += not isinstance(fast, str)
    assert n_read > 20


def test_a_late_fault_names_its_line(short_chunks, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + "1,2\n" * 5 + '1,"x\ny"\n' * 20 + "1,2,3\n")
    with pytest.raises(ValueError, match="ragged: line 47 has 3 of 2"):
        sg.read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("cells", [['"big" one', "b", "c"], ['"open', "b", 'shut"'], ['5"', '"']])
def test_quotes_in_tab_separated_text_are_text(cells, tmp_path):
    rows = "".join(f"{number}\t{cell}\n" for number, cell in enumerate(cells))
    (tmp_path / "t.tsv").write_text("n\tsize\n" + rows)
    assert sg.read_table(tmp_path / "t.tsv")["size"].to_pylist() == cells


@pytest.mark.parametrize("delimiter", " \t,;")
def test_the_layout_of_rs_write_table(delimiter, tmp_path):
    text = '"age"_"town"\n"1"_31.5_"New York"\n"2"_NA_"Oslo"\n"3"_28_NA\n'
    (tmp_path / "t.txt").write_text(text.replace("_", delimiter))
    expected = {"age": [31.5, None, 28], "town": ["New York", "Oslo", None]}
    assert sg.read_table(tmp_path / "t.txt").to_pydict() == expected


def test_spacers_are_not_dropped_in_silence(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1.5,x\n,\n,\n2.5,y\n,\n")
    with pytest.warns(UserWarning, match=r"no value at all are left out \(2, from line 3"):
        assert sg.read_table(tmp_path / "t.csv")["a"].to_pylist() == [1.5, 2.5]


@pytest.mark.parametrize("empty", [",", '"",""', " , ", ",,,,"])
def test_many_empty_rows_are_kept_in_their_places(empty, short_chunks, tmp_path):
    rows = "".join(f"{number}.5,x\n{empty}\n\n" for number in range(6))
    (tmp_path / "t.csv").write_text("a,b\n" + rows)
    cells, lines = cells_and_lines(tmp_path / "t.csv")
    assert [a for a, _ in cells] == ["0.5", "", "1.5", "", "2.5", "", "3.5", "", "4.5", "", "5.5"]
    assert lines == [2, 3, 5, 6, 8, 9, 11, 12, 14, 15, 17]


@pytest.mark.parametrize("header", ["a,b\n", ""])
def test_empty_rows_before_the_first_full_one_are_kept(header, tmp_path):
    (tmp_path / "t.csv").write_text(header + ",\n" * 300 + "1.5,x\n" * 20)
    assert sg.read_table(tmp_path / "t.csv")[0].to_pylist() == [None] * 300 + [1.5] * 20


@pytest.mark.filterwarnings("ignore:.*is a total")
@pytest.mark.parametrize("end", ["", "Total,30\n"])
def test_padding_is_no_row(end, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + "x,1.5\n" * 20 + ",\n" * 300 + end)
    assert sg.read_table(tmp_path / "t.csv").num_rows == 20


def test_blank_lines_in_one_column_are_missing_cells_unless_it_is_double_spaced(tmp_path):
    (tmp_path / "t.csv").write_text("a\n" + "1.5\n\n" * 9 + "2.5\n")
    assert sg.read_table(tmp_path / "t.csv")["a"].to_pylist() == [1.5, None] * 9 + [2.5]
    (tmp_path / "t.csv").write_bytes(b"a\r\r\n" + b"1.5\r\r\n" * 9)
    with pytest.warns(UserWarning, match="no value at all"):
        assert sg.read_table(tmp_path / "t.csv")["a"].to_pylist() == [1.5] * 9


@pytest.mark.parametrize("first", ["01/02/2024,", "01/02/2024,N/A", "km,"])
def test_a_first_row_with_no_number_is_not_taken_for_units(first, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(f"when,amount\n{first}\n02/02/2024,3\n03/02/2024,4\n04/02/2024,4\n")
    assert sg.read_table(path).num_rows == 4
