"""A comparison given some columns sees past their mix, and still sees a broken table."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import shiftgauge as sg
from shiftgauge._cli.main import main

REGIONS = np.array(["north", "south", "west"])
NORTHERN, WESTERN = [0.6, 0.2, 0.2], [0.2, 0.2, 0.6]


def sales(r, size, shares, warmth=0.0):
    """Return rows whose price and plan follow the region, and whose load the temperature."""
    region, temperature = r.choice(3, size, p=shares), r.normal(warmth, size=size)
    return pd.DataFrame(
        {
            "region": REGIONS[region],
            "temperature": temperature,
            "price": r.normal(2 * region),
            "plan": np.where(r.random(size) < 0.2 + 0.3 * region, "pro", "free"),
            "load": r.normal(temperature),
        }
    )


def failing(report):
    return {(finding.kind, finding.column) for finding in report.findings if finding.fails}


@pytest.fixture
def tables(rng):
    return sales(rng, 600, NORTHERN), sales(rng, 400, WESTERN)


@pytest.mark.parametrize(("given", "warmth"), [("region", 0), (["region", "temperature"], 0.7)])
@pytest.mark.slow
def test_the_level_holds_when_only_the_mix_changes(rng, given, warmth):
    cases = [(sales(rng, 200, NORTHERN), sales(rng, 120, WESTERN, warmth)) for _ in range(25)]
    n_alarms = sum(sg.compare(x, y, given=given).pvalue <= 0.2 for x, y in cases)
    assert stats.binomtest(n_alarms, len(cases), 0.2, alternative="greater").pvalue > 0.01
    assert sg.compare(*cases[0]).pvalue == 0.001


def test_a_shift_within_the_strata_is_named_in_the_tables_own_rows(tables):
    x, y = tables
    y["load"] += 1.5
    report = sg.compare(x, y, given="Region")
    assert {each.column for each in report.findings if each.pvalue == 0.001} == {"load", None}
    assert (report.n_source, report.n_target) == (600, 400)
    assert report.left_out == {"region": "given, as asked"}
    assert "were matched to have the same mix" in report.notes[0]
    for row in report.target_rows:
        assert row.cells["load"] == y["load"][row.position]


def test_strata_that_swap_their_rows_are_a_shift(rng):
    x, y = (sales(rng, 300, [0.5, 0, 0.5]) for _ in range(2))
    y["region"] = y["region"].map({"north": "west", "west": "north"})
    assert ("shift", None) in failing(sg.compare(x, y, given="region"))


def test_strata_on_one_side_are_named_and_fail_once_they_are_most_of_the_target(tables):
    x, y = tables
    y.loc[y["region"] == "south", "region"] = "moon"
    broken = y.assign(price=y["price"].mask(y["region"] == "moon", 999))
    assert failing(sg.compare(x, broken, given="region")) == {("range", "price")}
    report = sg.compare(x, y, given="region")
    assert not report.shifted(alpha=0.01)
    assert report.shifted(fail_on="unchecked")
    assert "the source has no region of 'moon'" in report.notes[1]
    assert report.notes[2] == "The target has no region of 'south'."
    y.loc[y["region"] == "west", "region"] = None
    assert ("new-value", "region") in failing(sg.compare(x, y, given="region"))


def test_a_missing_number_is_a_stratum_of_its_own(tables):
    for table, step in zip(tables, (10, 3), strict=True):
        table.loc[::step, ["temperature", "load"]] = np.nan, 50
    options = {"columns": "load", "given": "temperature"}
    assert sg.compare(*tables, **options).pvalue > 0.01


def test_a_reference_agrees_with_compare_and_keeps_its_context(tables, tmp_path):
    x, y = tables
    reference = sg.Reference(x, given="region")
    reference.save(tmp_path / "r")
    expected = reference.compare(y)
    assert expected.pvalue == sg.compare(x, y, given="region").pvalue > 0.01
    assert abs(expected.mmd2) < 0.005 < 0.03 < sg.Reference(x).compare(y).mmd2
    for twin in (sg.Reference.load(tmp_path / "r"), pickle.loads(pickle.dumps(reference))):
        assert twin.compare(y).to_dict() == expected.to_dict()


def test_a_calibration_on_one_mix_serves_another(rng, tables):
    x, y = tables
    reference = sg.Reference(x, given="region").calibrate([sales(rng, 400, NORTHERN)] * 3)
    assert not reference.compare(y).shifted(alpha=0.01)
    assert ("column", "price") in failing(reference.compare(y.assign(price=y["price"] + 2)))


def test_a_batch_whose_context_is_broken_fails(tables):
    x, y = tables
    reference = sg.Reference(x, given="region")
    assert failing(reference.compare(y.drop(columns="region"))) == {("absent", "region")}
    assert failing(reference.compare(y.assign(region=1.5))) == {("type", "region")}
    assert failing(reference.compare(y.assign(region="moon"))) == {("new-value", "region")}
    with pytest.raises(ValueError, match="too few rows that match"):
        reference.calibrate([y.assign(region="moon")])


def test_a_target_whose_strata_are_all_new_fails(tables):
    x, y = tables
    for given, values in (("region", "moon"), ("temperature", y["temperature"] + 50)):
        report = sg.compare(x, y.assign(**{given: values}), given=given)
        assert failing(report) == {("new-value", given)}
        assert str(report).startswith("Fault found")
    dated = x.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(x.index, "h"))
    assert failing(sg.compare(dated[:300], dated[300:], given="day")) == {("new-value", "day")}


def test_a_context_that_cannot_be_used_is_refused(tables):
    x, y = tables
    for first, second, given, message in [
        (x, y, "regoin", "did you mean 'region'"),
        (x, y.drop(columns="region"), "region", "only in the source"),
        (x[["region"]], y, "region", "no column to compare"),
    ]:
        with pytest.raises(ValueError, match=message):
            sg.compare(first, second, given=given)


def test_the_flag(tables, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in zip("xy", tables, strict=True):
        table.to_csv(f"{name}.csv", index=False)
    line = "compare x.csv y.csv --fail-on-shift --alpha 0.01"
    assert main(line.split()) == 1
    assert main([*line.split(), "--given", "region"]) == 0


def test_a_given_column_that_has_emptied_fails(rng):
    x, y = sales(rng, 400, NORTHERN), sales(rng, 200, NORTHERN)
    y.loc[:59, "region"] = None
    assert ("missing", "region") in failing(sg.Reference(x, given="region").compare(y))


def test_one_row_does_not_vouch_for_a_stratum_that_holds_most_of_the_batch(rng):
    x, y = sales(rng, 400, NORTHERN), sales(rng, 200, NORTHERN)
    x.loc[0, "region"] = y.loc[:179, "region"] = "east"
    y.loc[:179, "price"] *= 1000
    assert ("new-value", "region") in failing(sg.compare(x, y, given="region"))
