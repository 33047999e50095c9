import gzip
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shiftgauge as sg
from shiftgauge._cli.main import main
from tests.support.cases import customers

X, Y = (customers(np.random.default_rng(n), n, age=age) for n, age in ((150, 0), (120, 8)))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X.to_csv("a.csv", index=False)
    Y.to_csv("b.csv", index=False)

    def run(line, status=0, dropped=("batch", "verdict", "thresholds")):
        try:
            ended = main(line.split())
        except SystemExit as stop:
            ended = stop.code
        out, err = capsys.readouterr()
        assert ended == status, err
        if status == 2:
            assert err.count("\n") == 1
            return err
        if "--json" not in line:
            return out
        results = [json.loads(line) for line in out.splitlines()]
        return [{key: result[key] for key in result.keys() - dropped} for result in results]

    return run


def csv(frame=Y, **options):
    return frame.to_csv(**{"index": False} | options)


def formatted(pattern, swap=False):
    table = str.maketrans(",.", ".,") if swap else {}
    return Y.assign(
        **{
            name: [None if v != v else pattern.format(v).translate(table) for v in Y[name]]
            for name in ("income", "balance")
        }
    )


HEADER, BODY = csv().split("\n", 1)
SAVED_AS = {
    "semicolons": csv(sep=";"),
    "tabs": csv(sep="\t"),
    "bars": csv(sep="|"),
    "decimal commas": csv(sep=";", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "thousands": csv(formatted("{:,.2f}")),
    "german thousands": csv(formatted("{:,.2f}", swap=True), sep=";"),
    "money": csv(formatted("${:,.2f}")),
    "brackets": re.sub(r",-([\d.]+)", r",(\1)", csv()),
    "bom and crlf": "\ufeff" + csv(lineterminator="\r\n"),
    "cr": csv(lineterminator="\r"),
    "all quoted": csv(quoting=1),
    "title": 'Customers, March "2024\n\n' + csv(),
    "padded title": "Customers;;;;;;;\nExported:;1.3.2024;;;;;;\n;;;;;;;\n" + csv(sep=";"),
    "sep line": "sep=;\n" + csv(sep=";"),
    "units": f"{HEADER}\n,,years,EUR,EUR,,,\n{BODY}",
    "one unit among dashes": f"{HEADER}\n,,-,$,-,,,\n{BODY}",
    "dashes for units": f"{HEADER}\n,,-,-,-,,,\n{BODY}",
    "total": csv() + "Total,,,123456.5,,,,\n",
    "blank rows": csv().replace("\n", "\n\n  \n").replace("\n\n", "\n,,,,,,,\n,,\n", 1)
    + ",,,,,,,\n" * 500,
    "trailing separators": csv().replace("\n", ",\n"),
    "trailing separators on data": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "header spelling": HEADER.upper().replace("_", " ").replace(",", " , ") + "\n" + BODY,
    "joined files": csv(Y[:50]) + csv(Y[50:]),
    "reordered": csv(Y[Y.columns[::-1]]),
    "units over every column": f"{HEADER}\nno.,date,years,EUR,EUR,name,flag,text\n{BODY}",
    "spreadsheet truths": csv().replace("True", "TRUE").replace("False", "FALSE"),
    "decomposed accents": csv().replace("á", "a\u0301"),
    **{f"missing as {text}": csv(na_rep=text) for text in ("NA", "n/a", "NULL", "#N/A", "-", "?")},
    **{
        f"dates as {form}": csv(date_format=form)
        for form in (
            "%d/%m/%Y",
            "%d.%m.%y",
            "%b %d, %Y",
            "%d-%b-%y",
            "%Y%m%d",
            "%b-%y",
            "%d-%b",
            "%m/%Y",
            "%G-W%V",
            "%d.%m.%Y %H.%M",
            "%Y-%m-%d %H:%M:%S +0000 UTC",
            "%Y-%m-%dT%H:%M:%SZ",
        )
    },
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it(form, run):
    Path("saved.csv").write_bytes(SAVED_AS[form].encode())
    clean = sg.compare(X, Y).to_dict()
    (found,) = run("compare a.csv saved.csv --json --rows")
    if form.startswith("missing as"):  # The first file has empty cells there.
        respelled = [each for each in found["findings"] if each["kind"] == "respelled"]
        assert respelled
        found["findings"] = [each for each in found["findings"] if each not in respelled]
    assert found == {"shift": True} | clean
    (back,) = run("compare saved.csv a.csv --json")
    assert back["mmd2"] == sg.compare(Y, X).mmd2


def test_other_formats(run):
    Y.to_parquet("b.parquet")
    Path("b.TSV.GZ").write_bytes(gzip.compress(csv(sep="\t").encode()))
    for name in ("b.parquet", "b.TSV.GZ"):
        assert run(f"compare a.csv {name} --json") == run("compare a.csv b.csv --json")
    x, y = (z[["age", "balance"]].to_numpy() for z in (X, Y))
    np.save("x.npy", x)
    np.savez("y.npz", y)
    np.savetxt("y.csv", y, delimiter=",")
    pd.DataFrame(y).to_csv("counted.csv", index=False)
    np.savez("named.npz", balance=y[:, 1], age=y[:, 0])
    for name in ("y.npz", "y.csv", "counted.csv"):
        assert run(f"compare x.npy {name} --json")[0]["mmd2"] == sg.compare(x, y).mmd2
        assert run(f"mmd x.npy {name} --json")[0]["mmd2"] == sg.mmd2(x, y)
    assert run("compare a.csv named.npz --json")[0]["mmd2"] == sg.compare(x, y).mmd2
    test = sg.mmd_test(x, y, kernel=sg.Gaussian(30.0), rng=7)
    (found,) = run("mmd x.npy y.npz --sigma 30 --pvalue --seed 7 --json")
    assert (found["mmd2"], found["pvalue"]) == (test.mmd2, test.pvalue)


@pytest.mark.parametrize(
    ("clean", "saved"),
    [
        ("v\n1.5\n2.25\n3\n", "v\n1,5\n2,25\n3\n"),
        ("v\n1.5\n2.25\n3\n", "Weights\n\nv\n1.5\n2.25\n3\n"),
        ("a,b\n1.5,2.5\n3.5,4.5\n", "a;b\n1,5;2,5\n3,5;4,5\n"),
        ("a,b\n1.5,x\n3.5,y\n", "Sales, March\n\na,b\n1.5,x\n3.5,y\n"),
        ("a,b\n1.234,2.5\n3.456,4.5\n", "a;b\n1,234;2,5\n3,456;4,5\n"),
        ("a,b\n1234,2.5\n3456,4.5\n", "a;b\n1.234;2,5\n3.456;4,5\n"),
        ("a,b\nx,u\ny,v\n", "Title\na\tb\nx\tu\ny\tv\n"),
        ("h,w\n1.5,7\n2.5,8\n", "Clinic A, weekly\nw,h\n7,1.5\n8,2.5\n"),
        ("x,g\n1.5,u\n2.5,v\n", "Year,2024\nx,g\n1.5,u\n2.5,v\n"),
        ("a,b\nx,u\nx,v\n", "Export,Bob\n\na,b\nx,u\nx,v\n"),
        ("a,b\nx,u\nx,v\n", "a,b\n\nx,u\nx,v\n"),
        ("a\n1\n2.5\nfew\n", 'a\n1.0\n"2,5"\nfew\n'),
        ("a\nYes\nNo\n", "a\nt\nf\n"),
        ("a\n1.5\nNA\n2\n", 'a\n1.5\n""\n2\n'),
    ],
)
def test_small_files(clean, saved, run):
    for name, text in (("c.csv", clean), ("s.csv", saved)):
        Path(name).write_text(text)
    (found,) = run("compare c.csv s.csv --json")
    assert (found["rule"], found["left_out"], found["n_target"]) == (None, {}, found["n_source"])


@pytest.mark.parametrize(
    ("saved", "message", "flags"),
    [
        (csv().encode("cp1252"), "not UTF-8", "--encoding utf-8 --encoding cp1252"),
        (csv().encode("utf-16"), "not UTF-8", "--encoding utf-8 --encoding utf-16"),
        (csv(na_rep="tbd").encode(), "line 1?\\d has 'tbd'.*--missing", "--missing tbd"),
    ],
)
def test_a_flag_settles_it(saved, message, flags, run):
    Path("s.csv").write_bytes(saved)
    assert re.search(f"s.csv.*{message}", run("compare s.csv a.csv", 2))
    assert run(f"compare a.csv s.csv --json {flags}") == run("compare a.csv b.csv --json")


@pytest.mark.parametrize(
    ("text", "flags", "values"),
    [
        ("a;b\n1,234;1\n2,345;2\n", "--decimal ,", {1.234, 2.345}),
        ("a;b\n1.234;1\n2.345;2\n", "--decimal ,", {1234, 2345}),
        ("a\tb\n801\t1\n2.278\t2\n", "--decimal ,", {801, 2278}),
        ("Clinic,North\nh,w\n1,2\n3,4\n", "--header 2", {1, 3}),
        ("h,w\nft,st\n1,2\n3,4\n", "--header 1", {1, 3}),
        ("0.5,1.0,1.5\n1,2,2\n3,4,4\n", "--header 1", {1, 3}),
        ("2019,2020\n1,2\n3,4\n", "--header 1", {1, 3}),
        ("2019,2020\n1,2\n3,4\n", "--header 0", {2019, 1, 3}),
    ],
)
def test_ambiguous_files(text, flags, values, run):
    Path("s.csv").write_text(text)
    assert flags.split()[0] in run("compare s.csv s.csv", 2)
    rows = run(f"compare s.csv s.csv --json --rows {flags}")[0]["source_rows"]
    assert {min(row["cells"].items())[1] for row in rows} == values


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.csv", b"", "is empty"),
        ("s.csv", b"\n,,\n", "is empty"),
        ("s.csv", HEADER.encode(), "header and no rows"),
        ("s.csv", f"Title\n\n{HEADER}\n".encode(), "header and no rows"),
        ("s.csv", bytes(range(256)), "is binary"),
        ("s.csv", b"a,b\0\n1,2\n", "is binary"),
        ("s.csv", (csv() + "1,2\n").encode(), "ragged: line 122"),
        ("s.csv", b"a,b\n1,2\n3,4,5\n6,7\n", "ragged: line 3"),
        ("s.csv", b"a,b\n1,2,3\n4,5,6\n", "line 2 has 3 cells"),
        ("s.csv", b"a,b,c\n1,2\n4,5\n", "ragged: line 2"),
        ("s.csv", b'a,b\n1,"x\n2,y\n3,z\n', "quotes from line 2"),
        ("s.csv", b"a,a\n1,2\n3,4\n", "2 columns named 'a'"),
        ("s.csv", b"age\n1.5\n", "at least 2 rows"),
        ("s.csv", b"age\nold\nyoung\n", "numbers in a.csv and text in s.csv"),
        ("s.csv", b"c," * 20_000 + b"c\n", "the limit is 20,000"),
        ("s.csv.gz", gzip.compress(csv().encode())[:-30], "not a whole gzip"),
        ("s.parquet", b"PAR1", "not a readable Parquet"),
        ("s.npy", b"a,b\n", "not a readable NumPy"),
        ("s.xlsx", b"PK", "save it as CSV"),
        ("absent.csv", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(name, content, message, run):
    if content is not None:
        Path(name).write_bytes(content)
    said = run(f"compare a.csv {name}", 2)
    assert name in said
    assert message in said


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare a.csv", "two files"),
        ("compare a.csv b.csv --split-by plan", "two files"),
        ("compare a.csv b.csv --alpha 5", "between 0 and 1"),
        ("compare a.csv b.csv --alpha 0.0001", "at least 0.001"),
        ("compare a.csv b.csv --columns agee", "did you mean 'age'"),
        ("compare a.csv b.csv --html b.csv", "overwrite an input"),
        ("compare a.csv b.csv --html nowhere/r.html", "folder that exists"),
        ("compare a.csv --split-by comment", "2 to 100"),
        ("reference a.csv --out a.csv", "overwrite an input"),
        ("mmd a.csv b.csv", "mmd takes only numbers"),
    ],
)
def test_bad_usage(line, message, run):
    assert message in run(line, 2)


def test_mixed_decimal_marks_are_an_error_in_a_source_and_a_fault_in_a_target(run):
    Path("s.csv").write_text("age;b\n1.5;x\n2,5;y\n")
    assert "mixes decimal marks" in run("compare s.csv a.csv", 2)
    assert "FAIL  type" in run("compare a.csv s.csv --fail-on type", 1)


def test_a_byte_order_mark_under_a_given_encoding(run):
    Path("s.csv").write_text(csv(), "utf-8-sig")
    assert run("compare a.csv s.csv --json --encoding UTF8") == run("compare a.csv b.csv --json")
    assert "s.csv is binary, or not cp1252" in run("compare a.csv s.csv --encoding cp1252", 2)


def test_exit_status(run):
    assert run("compare a.csv b.csv").startswith("Shift found")
    run("compare a.csv b.csv --fail-on-shift", 1)
    for flags in ("--ignore age,income", "--min-shift 0.9"):
        run(f"compare a.csv b.csv --fail-on-shift {flags}")


@pytest.mark.parametrize(
    ("flags", "status"), [("", 0), ("--fail-on added", 0), ("--fail-on-shift", 1)]
)
def test_the_word_fail_is_printed_only_for_what_fails_the_run(flags, status, run):
    assert ("FAIL" in run(f"compare a.csv b.csv {flags}", status)) == bool(status)


def test_rows_are_shown_only_when_asked(run):
    for flag in ("", "--no-rows", "--rows"):
        (found,) = run(f"compare a.csv b.csv --json --html r.html {flag}")
        assert bool(found["target_rows"]) == (flag == "--rows")
        assert ("telling rows" in Path("r.html").read_text()) == (flag == "--rows")


def test_fail_on_and_the_json_verdict(run):
    Y.drop(columns="plan").to_csv("c.csv", index=False)
    run("compare a.csv c.csv --fail-on type,added")
    run("compare a.csv c.csv --ignore age,income,plan --fail-on-shift")
    assert "--ignore" in run("compare a.csv c.csv --ignore age,income --fail-on-shift", 1)
    run("compare c.csv a.csv --ignore age,income --fail-on-shift")
    run("compare c.csv a.csv --ignore age,income --fail-on-shift --fail-on added", 1)
    (found,) = run("compare a.csv c.csv --fail-on column --alpha 0.01 --no-rows --json", 1, ())
    assert (found["batch"], found["verdict"], found["target_rows"]) == ("c.csv", "Shift found", [])
    assert (found["thresholds"]["alpha"], found["thresholds"]["fail_on"]) == (0.01, ["column"])
    assert [each["column"] for each in found["findings"] if each["fails"]] == ["age"]


def test_errors_are_json_too(run, capsys):
    assert main(["compare", "a.csv", "gone.csv", "--json"]) == 2
    assert "gone.csv" in json.loads(capsys.readouterr().out)["error"]
    with pytest.raises(SystemExit, match="2"):
        main(["compare", "a.csv", "b.csv", "--json", "--fail-on", "nulls"])
    assert "kind of finding" in json.loads(capsys.readouterr().out)["error"]


def test_split_by(run):
    (two,) = run("compare a.csv --split-by active --json --rows --seed 3")
    expected = sg.compare(*(X[X.active == v].drop(columns="active") for v in (False, True)), rng=3)
    assert (two["source"], two["target"], two["pvalue"]) == ("false", "true", expected.pvalue)
    assert all(X.active[row["position"]] for row in two["target_rows"])
    several = run("compare a.csv --split-by plan --json")
    assert {each["target"]: each["n_target"] for each in several} == dict(X.plan.value_counts())


def test_a_saved_reference(run):
    assert "150 rows, 4 columns" in run("reference a.csv --out r --ignore balance")
    expected = sg.Reference(X, ignore="balance").compare(Y).to_dict()
    assert run("compare r b.csv --json --rows") == [{"shift": True} | expected]
    run("reference r --out r --calibrate b.csv a.csv")
    assert run("compare r b.csv --fail-on-shift").startswith("An ordinary difference")
    assert "fixed" in run("compare r b.csv --ignore age", 2)
    assert "must come first" in run("compare b.csv r", 2)
    Path("r").write_bytes(Path("r").read_bytes()[:300])
    assert "r is a damaged reference" in run("compare r b.csv", 2)


def test_text_stays_text(run):
    hostile = ['<script>alert("x")</script>', "</title><img src=x>", "{{ 7*7 }}\x1b[31m"]
    for name, side in (("a.csv", 1), ("<b>.csv", 2)):
        pd.DataFrame({hostile[0]: [hostile[side]] * 30, hostile[2]: 1.5}).to_csv(name, index=False)
    assert "\x1b" not in run("compare a.csv <b>.csv --html r.html")
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed(Path("r.html").read_text())
    assert "svg" in tags
    assert not tags & {"script", "img", "link", "src", "href"}
    assert all(text in "".join(texts) for text in (*hostile[:2], "{{ 7*7 }}", "<b>.csv"))


@pytest.mark.parametrize(
    "command",
    [[sys.executable, "-m", "shiftgauge"], [Path(sys.executable).with_name("shiftgauge")]],
)
def test_as_a_program(command, run):
    def call(*arguments):
        return subprocess.run([*command, *arguments], capture_output=True, text=True)

    assert json.loads(call("info", "--json").stdout) == sg.info().to_dict()
    assert "examples:" in call("compare", "--help").stdout
    done = call("compare", "a.csv", "b.csv", "--json", "--progress", "--fail-on-shift")
    assert (done.returncode, json.loads(done.stdout)["n_target"]) == (1, 120)
    assert "100%" in done.stderr


def test_work_on_arrays_loads_no_library_for_tables(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(40.0).reshape(20, 2))
    program = """
import sys
import numpy as np
import shiftgauge as sg
from shiftgauge._cli.main import main

assert main(["info"]) == main(["mmd", "a.npy", "a.npy", "--pvalue"]) == 0
sg.feature_tests(np.arange(20), np.arange(20))
print("loaded:", sorted({"pyarrow", "jinja2", "pandas", "scipy"} & set(sys.modules)))
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1] == "loaded: []"
