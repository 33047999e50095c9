"""Segments are judged at one level with the whole, and findings with one cause become one."""

import numpy as np
import pandas as pd
import pytest

import shiftgauge as sg


def sites(seed, size=3000):
    rng = np.random.default_rng(seed)
    site = rng.choice([f"s{i}" for i in range(12)], size)
    return pd.DataFrame(
        {"site": site, "load": rng.normal(size=size), "heat": rng.gamma(2, size=size)}
    )


def failing(report, **limits):
    return [each for each in report.verdict(**limits).findings if each.fails]


def moved(table, by, only="s3"):
    return table.assign(load=table["load"] + by * (table["site"] == only))


def test_a_shift_in_one_small_segment_is_found_and_named():
    assert not sg.compare(sites(0), moved(sites(1), 0.5)).shifted()
    (finding,) = failing(sg.compare(sites(0), moved(sites(1), 0.5), by="site"))
    assert (finding.column, finding.segment) == ("load", ("site", "s3"))
    assert finding.text.startswith("where site is 's3', load has shifted")
    assert finding.figures["segment_share"] == (sites(1)["site"] == "s3").mean()


def test_a_shift_everywhere_is_not_told_again_for_each_segment():
    table = sites(1).assign(load=lambda own: own["load"] + 0.8)
    assert {each.segment for each in failing(sg.compare(sites(0), table, by="site"))} == {None}


@pytest.mark.parametrize("n_batches", [40, pytest.param(600, marks=pytest.mark.slow)])
def test_the_level_is_one_for_all(n_batches):
    reports = (
        sg.compare(sites(2 * seed, 400), sites(2 * seed + 1, 400), by="site", rng=seed)
        for seed in range(n_batches)
    )
    assert sum(report.shifted() for report in reports) <= 0.05 * n_batches + 2 * n_batches**0.5 / 4


def test_a_calibration_knows_each_segments_own_habits(tmp_path):
    rng = np.random.default_rng(0)
    past = [moved(sites(seed), rng.normal(0, 0.6)) for seed in range(10, 30)]
    sg.Reference(sites(0), by="site").calibrate(past).save(tmp_path / "ref")
    reference = sg.Reference.load(tmp_path / "ref")
    assert not reference.compare(moved(sites(1), 0.8)).shifted()
    assert [each.segment for each in failing(reference.compare(moved(sites(1), 0.8, "s5")))] == [
        ("site", "s5")
    ]


@pytest.mark.parametrize("options", [{"given": "site"}, {"run_length": 5}, {"group_by": "user"}])
def test_segments_keep_the_other_options(options):
    x, y = (own.assign(user=np.arange(3000) // 3) for own in (sites(0), moved(sites(1), 1.5)))
    report = sg.compare(x, y, by="site", ignore="user", **options)
    assert ("site", "s3") in [each.segment for each in failing(report)]


def test_a_column_that_makes_no_segments_is_refused():
    with pytest.raises(ValueError, match="by takes columns of up to 100 values"):
        sg.Reference(sites(0), by="load")
    with pytest.raises(ValueError, match="by names 'sight'"):
        sg.compare(sites(0), sites(1), by="sight")


NAMES = [f"c{i}" for i in range(40)]


def airports(seed, size=900):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(size, 40)), columns=NAMES)
    return table.mask(rng.random(table.shape) < 0.02).assign(
        origin=rng.choice(["EWR", "JFK", "LGA"], size), seats=rng.integers(50, 300, size)
    )


@pytest.mark.parametrize("by", [None, "origin"])
def test_forty_columns_that_are_empty_for_one_airport_are_one_finding(by):
    table = airports(1)
    table.loc[table["origin"] == "LGA", NAMES] = np.nan
    report = sg.compare(airports(0), table, by=by)
    first, *rest = failing(report)
    assert first.text.startswith("40 columns are missing together, where origin = LGA: ")
    assert (sorted(first.columns), first.segment) == (sorted(NAMES), ("origin", "LGA"))
    assert {each.kind for each in rest} <= {"shift", "duplicates"}
    frame = report.to_frame().to_pandas().set_index("column")
    assert frame["fails"][NAMES].all()
    assert not frame["fails"]["seats"]


def test_only_columns_that_lack_the_same_rows_are_one_finding():
    table = airports(1)
    table.loc[::4, NAMES[:5]] = np.nan
    for place, name in enumerate(NAMES[5:8]):
        table.loc[place :: 3 + 2 * place, name] = np.nan
    found = [each for each in failing(sg.compare(airports(0), table)) if each.kind == "missing"]
    assert sorted(sorted(each.columns) for each in found) == [NAMES[:5], ["c5"], ["c6"], ["c7"]]


def test_a_policy_for_one_of_them_leaves_the_rest_failing():
    table = airports(1)
    table.loc[table["origin"] == "LGA", NAMES] = np.nan
    policy = {"accept": [{"column": "c0", "kind": "missing"}]}
    first = failing(sg.compare(airports(0), table), policy=policy)[0]
    assert sorted(first.columns) == sorted(NAMES[1:])


def test_columns_are_listed_by_their_gaps(tmp_path):
    table = sites(1).assign(load=lambda own: own["load"] + 0.5)
    table.loc[::50, "heat"] = -999
    reference = sg.Reference(sites(0)).calibrate(
        [sites(seed).assign(load=lambda own: own["load"] + 0.5) for seed in range(10, 15)]
    )
    report = reference.compare(table)
    assert failing(report)[0].column == "heat"
    assert [each.name for each in report.features][:2] == ["load", "heat"]
    report.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.index("<h3>load") < page.index("<h3>heat")
