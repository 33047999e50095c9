"""What the command writes for machines, and what `show` says of each kind of file."""

import json
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from shiftgauge._cli.main import main
from tests.support import SAVED
from tests.support.logs import TRAINING, day

ODD = 'a"} 1\\ #'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"train": TRAINING, "calm": day(0), "moved": day(1, a=1)}.items():
        table.rename(columns={"a": ODD}).to_csv(f"{name}.csv", index=False)


def gauges():
    families = text_string_to_metric_families(Path("m.prom").read_text())
    samples = (sample for family in families for sample in family.samples)
    return {(s.name.removeprefix("shiftgauge_"), *s.labels.values()): s.value for s in samples}


def test_a_comparison_writes_its_verdict_and_names_stay_text():
    assert main(["compare", "train.csv", "moved.csv", "--metrics", "m.prom"]) == 0
    found = gauges()
    assert (found["alarm",], found["rows",], found["pvalue",]) == (1, 60, 0.001)
    assert (found["column_gap", ODD], found["column_gap", "b"]) == (1, 0)
    assert found["findings", ODD, "range", "", "failing"] == 1


def test_a_nightly_run_writes_its_own_verdict():
    def run(name):
        flags = "--time ts --every 1d --history h --metrics m.prom"
        assert main(["monitor", "train.csv", *flags.split(), name]) == 0
        return [gauges()[name,] for name in ("alarm", "open_episodes", "new_episodes")]

    assert run("moved.csv") == [1, 1, 1]
    assert run("moved.csv") == [1, 1, 0]
    assert run("calm.csv") == [0, 1, 0]


def test_metrics_overwrite_no_other_file(capsys):
    assert main(["monitor", "train.csv", "calm.csv", "--history", "h", "--metrics", "h"]) == 2
    assert main(["compare", "train.csv", "calm.csv", "--metrics", "calm.csv"]) == 2
    assert capsys.readouterr().err.count("would overwrite") == 2


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("reference-1", "columns"),
        ("reference-3", "n_rows"),
        ("history-1", "periods"),
        ("detector-1", "n_seen"),
        ("checkpoint-1", "passes"),
    ],
)
def test_show_describes_each_kind_of_file(name, key, capsys):
    (kind, version), path = name.split("-"), str(SAVED / f"{name}.zip")
    assert main(["show", path]) == 0
    assert f"is a {kind}, in format {version}.\n" in capsys.readouterr().out
    assert main(["show", path, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["kind"], found["version"], key in found) == (kind, int(version), True)
    assert not Path(f"{path}.lock").exists()


def test_show_refuses_what_it_cannot_show(capsys):
    Path("cut").write_bytes((SAVED / "history-1.zip").read_bytes()[:-40])
    for words, message in [
        (["train.csv"], "is no reference, history"),
        (["absent"], "No such file"),
        (["cut"], "damaged history"),
        ([str(SAVED / "reference-1.zip"), "--html", "page.html"], "--html draws a history"),
    ]:
        assert main(["show", *words]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "words",
    [
        "compare train.csv calm.csv --html h",
        "monitor train.csv calm.csv --metrics h",
        "reference train.csv --out h",
    ],
)
def test_no_other_kind_of_file_replaces_a_history(words, capsys):
    main(["monitor", "train.csv", "calm.csv", "--history", "h"])
    before = Path("h").read_bytes()
    assert main(words.split()) == 2
    assert "h is a history, which would be lost" in capsys.readouterr().err
    assert Path("h").read_bytes() == before
