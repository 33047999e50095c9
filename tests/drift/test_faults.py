"""A gross fault fails by its own column's record, whatever the other columns have done."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import shiftgauge as sg
from shiftgauge._drift.faults import rules
from shiftgauge._drift.faults.survey import Survey


def day(rng, n=300, *, rainy=False):
    """Return a day's rows. The weather moves from day to day, and rain empties three columns."""
    carriers = rng.choice(["AA", "UA", "DL", "HA"], n, p=[0.4, 0.3, 0.26, 0.04])
    table = pd.DataFrame(
        {
            "temp": np.clip(rng.normal(rng.uniform(40, 75), 4, n), 30, 85),
            "wind": rng.normal(rng.normal(10, 2), 3, n),
            "age": rng.normal(40, 10, n),
            "site": rng.choice(["EWR", "JFK", "LGA"], n),
            "carrier": carriers,
            **{name: rng.normal(size=n) for name in ("left", "landed", "flown")},
        }
    )
    table.loc[rng.random(n) < (0.3 if rainy else 0.01), ["left", "landed", "flown"]] = np.nan
    return table


def year(rng):
    return pd.concat([day(rng, 60) for _ in range(25)], ignore_index=True)


def failing(report):
    return [(each.kind, each.column, each.segment) for each in report.findings if each.fails]


def with_cells(table, rows, column, value):
    return table.assign(**{column: table[column].mask(rows, value)})


@pytest.fixture(scope="module")
def weathered():
    rng = np.random.default_rng(1)
    return sg.Reference(year(rng)).calibrate([day(rng, rainy=i % 13 == 0) for i in range(39)])


def test_ordinary_days_pass_in_rain_too(weathered, rng):
    for rainy in (False, True, False, True):
        report = weathered.compare(day(rng, rainy=rainy))
        assert not any(finding._is_fault for finding in report.findings)
    assert (report.calibration.n_batches, report.calibration.fault_rate) == (39, 0)


def test_rain_in_other_columns_excuses_no_temperature_below_all_others(weathered, rng):
    report = weathered.compare(day(rng).assign(temp=rng.normal(4, 1, 300)))
    assert failing(report)[0] == ("range", "temp", None)
    assert report.shifted(fail_on="range", alpha=0.001)


@pytest.mark.parametrize("n_batches", [9, 19])
def test_one_broken_calibration_batch_excuses_nothing(n_batches, rng):
    past = [day(rng) for _ in range(n_batches)]
    past[4]["age"] *= 100
    with pytest.warns(UserWarning, match=r"past_batches\[4\] was set aside.* in 'age'"):
        reference = sg.Reference(year(rng)).calibrate(past)
    reference = pickle.loads(pickle.dumps(reference))
    batch, draw = day(rng), rng.random(300)
    for broken, kind, column in [
        (with_cells(batch, draw < 0.3, "wind", np.nan), "missing", "wind"),
        (with_cells(batch, draw < 0.2, "site", "SFO"), "new-value", "site"),
        (with_cells(batch, draw < 0.2, "wind", -9999), "range", "wind"),
        (batch.assign(age=batch.age * 100), "range", "age"),
        (batch.assign(age=batch.age + 10), "column", "age"),
    ]:
        report = reference.compare(broken)
        assert failing(report)[0] == (kind, column, None)
    assert report.calibration.n_batches == n_batches - 1
    assert report.calibration.fault_rate == 1 / n_batches


@pytest.mark.parametrize(("n", "fails"), [(12, True), (140, True), (160, False), (700, True)])
def test_the_number_of_rows(n, fails, weathered, rng):
    report = weathered.compare(day(rng, n))
    assert report.shifted(fail_on="volume", min_shift=9) == fails
    if fails:
        assert report.findings[0].text == f"there are {n} rows, where ordinary batches have 300"
        assert report.findings[0].fails


def test_a_lone_short_batch_is_no_precedent_and_two_are(rng):
    reference, past = sg.Reference(year(rng)), [day(rng, n) for n in (20, 25, *[300] * 6)]
    assert not reference.compare(day(rng, 20)).shifted(fail_on="volume")
    assert not reference.calibrate(past).compare(day(rng, 20)).shifted(fail_on="volume")
    with pytest.warns(UserWarning, match="its number of rows"):
        assert reference.calibrate(past[1:]).compare(day(rng, 20)).shifted(fail_on="volume")


@pytest.mark.parametrize(
    ("splitter", "value", "column", "cells", "kind", "words"),
    [
        ("carrier", "HA", "left", np.nan, "missing", "left is missing in 100% of the target"),
        ("site", "JFK", "temp", 55.0, "constant", "temp is stuck at 55"),
        ("carrier", "HA", "wind", lambda wind: wind + 40, "range", "wind leaves the source's"),
        ("carrier", "HA", "site", "SFO", "new-value", "site has a new value, 'SFO' (100%)"),
    ],
)
def test_a_fault_inside_one_category_names_it(
    splitter, value, column, cells, kind, words, weathered, rng
):
    batch = day(rng)
    report = weathered.compare(with_cells(batch, batch[splitter] == value, column, cells))
    assert failing(report)[0] == (kind, column, (splitter, value))
    assert report.findings[0].text.startswith(f"where {splitter} is '{value}', {words}")
    assert report.findings[0].to_dict()["segment"] == [splitter, value]


def test_a_category_that_is_often_empty_or_constant_has_a_precedent(rng):
    def table(n, is_closed):
        rows = day(rng, n).assign(store=rng.integers(1, 4, n), temp=50, wind=rng.random(n))
        rows = with_cells(rows, rows.carrier == "HA", "age", 1.0)
        return with_cells(rows, (rows.store == 2) & is_closed, "wind", np.nan)

    reference = sg.Reference(table(1500, False))
    assert failing(reference.compare(table(300, True)))[0] == ("missing", "wind", ("store", 2))
    reference.calibrate([table(300, i < 3) for i in range(9)])
    reference = pickle.loads(pickle.dumps(reference))
    assert not any(each.segment for each in reference.compare(table(300, True)).findings)


def test_a_given_column_makes_segments(rng):
    x, y = (day(rng, 600).drop(columns=["temp", "wind"]) for _ in range(2))
    report = sg.compare(x, with_cells(y, y.site == "LGA", "age", np.nan), given="site")
    assert failing(report)[0] == ("missing", "age", ("site", "LGA"))


@pytest.mark.parametrize(("n_cells", "value"), [(4, 1e12), (1, -1e6), (1, np.inf)])
def test_a_few_absurd_cells_fail(n_cells, value, rng):
    x, y = rng.normal(1, 0.1, (2, 2000))
    y[:n_cells] = value
    for report in (sg.compare({"v": x}, {"v": y}), sg.Reference({"v": x}).compare({"v": y})):
        assert failing(report)[0] == ("range", "v", None)
        assert report.shifted(alpha=0.001)


def test_empty_rows_lead_the_findings(weathered, rng):
    batch = day(rng)
    report = weathered.compare(batch.mask(pd.Series(batch.index % 2 == 0), axis=0))
    assert report.findings[0].text.startswith("150 rows are wholly empty: 50% of the target")
    assert report.findings[0].fails


def test_a_batch_that_is_partly_repeated_fails_among_rainy_days(weathered, rng):
    assert ("duplicates", None, None) in failing(
        weathered.compare(day(rng).iloc[np.arange(300) % 250])
    )


def test_a_column_that_was_joined_wrongly_fails_among_rainy_days(rng):
    def table(n, rainy=False):
        rows = day(rng, n, rainy=rainy)
        return rows.assign(wage=rows.age + rng.normal(0, rng.uniform(3, 12), n))

    reference = sg.Reference(table(1500)).calibrate([table(300, i < 2) for i in range(9)])
    batch = table(300)
    report = reference.compare(batch.assign(wage=rng.permutation(batch.wage)))
    assert failing(report)[0] == ("dependence", ("age", "wage"), None)
    assert [finding.kind for finding in report.findings if finding._is_fault] == ["dependence"]


def test_a_column_that_wanders_may_go_further_and_not_far(rng):
    def table(level):
        return {"rate": rng.normal(level, 0.02, 200), "age": rng.normal(40, 10, 200)}

    reference = sg.Reference(table(5)).calibrate([table(level) for level in np.linspace(4, 6, 9)])
    assert not reference.compare(table(6.3)).shifted(fail_on="range")
    assert reference.compare(table(9)).findings[0]._is_fault


def test_a_change_of_mix_is_drift_and_no_fault(rng):
    x, y = ({"plan": rng.choice(["free", "pro"], 500, p=[p, 1 - p])} for p in (0.6, 0.25))
    report = sg.compare(x, y)
    assert report.shifted()
    assert not any(finding._is_fault for finding in report.findings)


@pytest.mark.parametrize(("m", "n"), [(10, 10), (12, 300), (300, 12)])
def test_chance_makes_no_fault_in_small_tables(m, n, rng):
    def table(size):
        gappy = np.where(rng.random(size) < 0.2, np.nan, rng.normal(size=size))
        labels = rng.zipf(1.6, size).astype(str)
        return {"a": rng.lognormal(0, 2, size), "b": gappy, "c": labels, "d": rng.poisson(1, size)}

    reports = [sg.compare(table(m), table(n), categorical="c") for _ in range(25)]
    assert not any(finding._is_fault for report in reports for finding in report.findings)


def test_the_chance_of_a_share_is_fishers():
    batch = Survey([], [], [], 1, 0, (1.0, 1.0))
    expected = stats.fisher_exact([[9, 31], [5, 95]], alternative="greater").pvalue
    assert rules._tail(9, 40, 0.05, 100, batch, spare=1) == pytest.approx(expected)


def test_the_chance_of_leaving_a_range(rng):
    x, y = rng.random((2, 20_000, 10))
    n_outside = ((y < x.min(1, keepdims=True)) | (y > x.max(1, keepdims=True))).sum(axis=1)
    chance = rules._tail(3, 10, 0, 10, Survey([], [], [], 1, 0, (1.0, 1.0)), spare=2)
    assert chance == pytest.approx((n_outside >= 3).mean(), abs=0.01)
