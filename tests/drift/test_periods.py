"""A log is cut into the periods that a calendar shows, however its times are written."""

from datetime import date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from shiftgauge._drift.timeline import periods


def cut(data, every="1d", time_zone=None, date_order=None, time="ts", time_format=None):
    how = periods.cutting(time, every, time_zone, date_order, time_format)
    found = periods.cut(periods.sources("log", data, time), how)
    return list(found.batches), found.notes


def counts(times, every="1d", **options):
    """Return the label and the number of rows of each period."""
    batches, _ = cut({"ts": times, "x": np.arange(len(times))}, every, **options)
    return [(batch.period.label, batch.period.n_rows) for batch in batches]


@pytest.mark.parametrize("zone", [None, "Europe/Paris", "Australia/Lord_Howe", "America/St_Johns"])
@pytest.mark.parametrize(
    ("every", "rule"), [("1d", "D"), ("1w", "W-MON"), ("1mo", "MS"), ("1q", "QS"), ("1y", "YS")]
)
def test_shuffled_rows_fall_in_the_periods_that_pandas_gives_them(rng, zone, every, rule):
    seconds = rng.integers(400 * 86_400, size=1500)
    times = pd.Timestamp("2023-11-20", tz=zone) + pd.to_timedelta(seconds, "s")
    log = pd.DataFrame({"ts": times, "x": np.arange(1500)})
    groups = log.sort_values("ts").resample(rule, on="ts", closed="left", label="left")
    found = [
        (each.period.start, list(each.table.arrays[1]) if each.table else [])
        for each in cut(log, every)[0]
    ]
    assert found == [(start, list(rows["x"])) for start, rows in groups]


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Paris", "2024-03-31", 23),
        ("Europe/Paris", "2024-10-27", 25),
        ("America/Sao_Paulo", "2018-11-04", 23),  # That day had no midnight.
        ("America/Havana", "2023-11-05", 25),  # That day had two.
    ],
)
def test_a_day_has_the_hours_that_its_clocks_gave_it(zone, day, hours):
    times = pd.date_range(pd.Timestamp(day, tz="UTC") - pd.Timedelta(days=2), periods=96, freq="h")
    assert dict(counts(times.tz_convert(zone)))[day] == hours
    assert dict(counts(times, time_zone=zone))[day] == hours
    by_hour = counts(times, "1h", time_zone=zone)
    assert len(dict(by_hour)) == 96
    assert {n_rows for _, n_rows in by_hour} == {1}
    assert sum(n_rows for _, n_rows in counts(times, "2h", time_zone=zone)) == 96


def test_a_log_that_starts_in_a_repeated_hour_loses_no_row():
    times = pd.date_range("2024-10-27 01:10", periods=9, freq="20min", tz="UTC")
    for every in ("15min", "1h", "90min", "2h", "1d"):
        assert sum(n for _, n in counts(times, every, time_zone="Europe/Paris")) == 9


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%dT%H:%M:%S+05:30",
        "%Y-%m-%d %H:%M:%S,123",
        "%Y/%m/%d %H:%M",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H",
        "%Y%m%d%H%M",
        "%Y%m%d%H%M%S",
        "%d/%m/%Y %H:%M",
        "%d/%m/%y %H:%M",
        "%d.%m.%Y, %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%a %m-%d-%Y %I:%M:%S%p",
        "%d %B %Y %H:%M",
        "%d-%b-%y %H:%M",
        "%B %dth, %Y at %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%d/%b/%Y:%H:%M:%S -0700",
        "%a %b %d %H:%M:%S %Y",
        " %Y-%m-%d %H:%M CET ",
        "%Y-%m-%d %H:%M IST",
        "%Y-%m-%d %H:%M America/Denver",
    ],
)
def test_times_as_people_write_them(pattern):
    times = [datetime(2024, 3, 11) + timedelta(hours=5 * step) for step in range(15)]
    batches, _ = cut({"ts": [each.strftime(pattern) for each in times]}, "1h")
    starts = [each.period.start.replace(tzinfo=None) for each in batches if each.table]
    assert starts == times


@pytest.mark.parametrize(
    "times",
    [
        [date(2024, 3, 4), date(2024, 3, 11)],
        [20240304, 20240311],
        ["2024-W10", "2024-W11"],
        [45355, 45362],
        ["45355.25", "45368.99"],
        pd.PeriodIndex(["2024-03-04", "2024-03-11"], freq="D"),
        ["4 Mar 2024", "2024-03-11"],
        np.array(["2024-03-04", "2024-03-11"], "datetime64[D]"),
        pd.Categorical(["2024-03-04", "2024-03-11"]),
        pl.Series([datetime(2024, 3, 4), datetime(2024, 3, 11)]).dt.replace_time_zone("Asia/Tokyo"),
        pa.array([date(2024, 3, 4), date(2024, 3, 11)], pa.date64()),
        *([1709510400 * rate, 1710115200 * rate] for rate in (1, 1.0, 10**3, 10**6, 10**9)),
    ],
)
def test_dates_of_every_type(times):
    assert counts(times, "1w") == [("2024-03-04", 1), ("2024-03-11", 1)]


@pytest.mark.parametrize("times", [["2024-03", "2024-04"], ["Mar 2024", "04/2024"]])
def test_a_month_stands_for_its_first_day(times):
    assert counts(times, "monthly") == [("2024-03", 1), ("2024-04", 1)]


def test_an_ambiguous_date_is_refused_until_its_order_is_given():
    times = ["03/03/2024", "05/03/2024"]
    with pytest.raises(ValueError, match=r"row 1.*2024-03-05 or 2024-05-03.*date_order='dmy'"):
        counts(times)
    assert counts(times, "1mo", date_order="dmy") == [("2024-03", 2)]
    assert counts(times, "1mo", date_order="mdy")[-1] == ("2024-05", 1)
    assert counts([*times, "13/03/2024"], "1mo") == [("2024-03", 3)]


def test_one_file_settles_the_order_for_another():
    batches, _ = cut([{"ts": ["05/03/2024"]}, {"ts": ["13/03/2024"]}], "1mo")
    assert [each.period.n_rows for each in batches] == [2]


def test_differing_offsets_follow_utc_unless_a_zone_is_given():
    times = ["2024-03-30T23:30+01:00", "2024-04-01T00:30+02:00"]
    assert counts(times) == [("2024-03-30", 1), ("2024-03-31", 1)]
    assert "follow UTC" in cut({"ts": times})[1][0]
    assert counts(times, time_zone=ZoneInfo("Europe/Paris"))[-1] == ("2024-04-01", 1)


@pytest.mark.parametrize(
    "times",
    [
        ["2024-03-04", None, "", "NA", "2024-03-04"],
        pd.to_datetime(["2024-03-04", None, None, None, "2024-03-04"]),
        [1709510400, np.nan, None, np.nan, 1709510400],
    ],
)
def test_rows_without_a_time_are_counted_in_a_note(times):
    batches, notes = cut({"ts": times})
    assert [each.period.n_rows for each in batches] == [2]
    assert notes == ["Rows with no 'ts' are not judged: 3 of 5."]


def test_the_index_of_a_frame_may_hold_the_times():
    log = pd.DataFrame(
        {"x": range(48)}, pd.date_range("2024-03-04", periods=48, freq="h", name="ts")
    )
    assert [each.period.n_rows for each in cut(log)[0]] == [24, 24]


def test_a_number_of_rows_follows_the_order_of_any_times():
    batches, _ = cut({"ts": [5, 3, 1, 4, 2], "x": list("ecadb")}, 2)
    assert [each.table.arrays[1] for each in batches] == [["a", "b"], ["c", "d"], ["e"]]
    assert [(each.period.start, each.period.end) for each in batches] == [(0, 2), (2, 4), (4, 5)]


def test_a_period_gathers_its_rows_from_several_tables():
    first = {"ts": ["2024-03-04 09:00", "2024-03-05 09:00"], "x": [1, 3]}
    second = {"X": [0.5], "ts": ["2024-03-04 08:00"], "extra": ["a"]}
    table = cut([first, second])[0][0].table
    columns = dict(zip(table.names, table.arrays, strict=True))
    assert columns["x"].to_pylist() == [0.5, 1]
    assert columns["extra"].to_pylist() == ["a", None]


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (["2024-03-04", "soon"], {}, r"row 1 of log, 'soon', is not a date"),
        (["2024-02-30"], {}, "is not a date"),
        (["2024-03-04 25:00"], {}, "is not a date"),
        (["14:30"], {}, "is not a date"),
        (["4 March"], {}, "is not a date"),
        (["13/03/2024", "03/14/2024"], {}, "no one order"),
        (["24-03-05"], {}, "ambiguous"),
        (["2024-03-04 10:00Z", "2024-03-04 11:00"], {}, "row 1.*has no time zone"),
        (["2024-03-04 10:00 CST", "2024-06-04 11:00 CDT"], {}, "write an offset"),
        (["2024-03-04 10:00 IST"], {"time_zone": "UTC"}, "several meanings"),
        (["24-Mar-05", "24-Mar-06"], {}, "2005-03-24 or 2024-03-05"),
        (["20240304-22:15:29:606"], {}, "time_format"),
        ([240304], {}, "time_format"),
        (["4 March"], {"time_format": "%d %B"}, "needs a year"),
        (["2024"], {"time_format": "%Y %q"}, "no form for strptime"),
        (["2024-03-04"], {"time_format": "%d/%m/%Y"}, "row 0.*does not fit time_format"),
        (["2024-03-04"], {"every": "6h"}, "no time of day"),
        ([date(2024, 3, 4)], {"every": "6h"}, "no time of day"),
        (pd.date_range("2024-03-04", periods=2), {"every": "6h"}, "no time of day"),
        (np.arange(1_000_000), {"every": 2}, "500,000 periods of 2 rows"),
        ([1709510400, 1709510401, 0], {}, "row 2.*not a time as the other rows"),
        ([1, 2, np.inf], {}, "neither a date nor a Unix time"),
        ([None, None], {}, "holds no time"),
        ([True], {}, "holds bool"),
        (["2023-03-04 10:00", "2024-03-04 10:00"], {"every": "1s"}, "10:00:00 at row 0"),
        (["9999-12-31"], {"every": "1y"}, "stray time"),
        (["2024-03-04"], {"every": "1m"}, "15min, 6h, 1d, 1w or 1mo"),
        (["2024-03-04"], {"every": "0d"}, "every must be"),
        (["2024-03-04"], {"every": None}, "time needs every"),
        (["2024-03-04"], {"time": None}, "needs a column of times"),
        (["2024-03-04"], {"time": "tz"}, "'tz', which is not a column"),
        (["2024-03-04"], {"time_zone": "Mars/Olympus"}, "time zone such as"),
        (["2024-03-04"], {"date_order": "ydm"}, "date_order"),
    ],
)
def test_what_cannot_be_read_is_refused(times, options, message):
    with pytest.raises(ValueError, match=message):
        counts(times, **options)


def test_spans_may_be_timedeltas_and_zones_offsets():
    times = [datetime(2024, 3, 4, 23, tzinfo=timezone.utc)]
    assert counts(times, timedelta(hours=6), time_zone="+02:00") == [("2024-03-05 00:00+02:00", 1)]


@pytest.mark.parametrize("every", ["25min", "45min", "1h", "75min", "100min", "7h"])
@pytest.mark.parametrize("first", ["2024-03-31 01:10", "2024-10-27 00:40", "2024-10-27 01:10"])
def test_each_row_has_its_period_wherever_a_log_starts_beside_a_change_of_clocks(first, every):
    times = pd.date_range(first, periods=200, freq="min", tz="UTC").tz_convert("Europe/Paris")
    batches, _ = cut({"ts": times, "x": np.arange(200)}, every)
    assert sum(each.period.n_rows for each in batches) == 200
    for each in batches:
        own = times[each.table.arrays[1]].tz_convert("UTC")
        assert each.period.start.timestamp() <= own[0].timestamp()
        assert own[-1].timestamp() < each.period.end.timestamp()
    longer = counts(times.insert(0, times[0] - pd.Timedelta(days=1)), every)
    assert longer[-len(batches) :] == counts(times, every)


class Pytz(tzinfo):
    """Has a name and one offset, as a zone of pytz has in arithmetic."""

    zone = "Europe/Paris"

    def utcoffset(self, moment):
        return timedelta(hours=1)


def test_a_zone_of_pytz_follows_daylight_saving():
    times = pd.date_range("2024-03-30", periods=72, freq="h", tz="UTC")
    assert dict(counts(times, time_zone=Pytz()))["2024-03-31"] == 23


@pytest.mark.parametrize(
    ("text", "zone", "hour"),
    [
        ("2024-03-04 22:00 EST", "UTC", "2024-03-05 03:00+00:00"),
        ("2024-07-04 10:00 p.m. EDT", "UTC", "2024-07-05 02:00+00:00"),
        ("2024-07-04 22:00 America/New_York", "UTC", "2024-07-05 02:00+00:00"),
        ("2024-07-04T22:00[Asia/Tokyo]", "UTC", "2024-07-04 13:00+00:00"),
        ("2024-07-04T22:00+09:00[Asia/Tokyo]", "UTC", "2024-07-04 13:00+00:00"),
        ("2024-03-04 22:00 CST", "America/Chicago", "2024-03-04 22:00-06:00"),
        ("2024-03-04 22:00 CST", "Asia/Shanghai", "2024-03-04 22:00+08:00"),
    ],
)
def test_a_zone_that_is_written_after_a_time_counts(text, zone, hour):
    assert counts([text], "1h", time_zone=zone) == [(hour, 1)]


def test_the_year_may_stand_before_a_month_in_letters():
    assert counts(["24-Mar-05"], date_order="ymd") == [("2024-03-05", 1)]
    assert counts(["24-Mar-05", "25-Mar-05"])[0] == ("2005-03-24", 1)


@pytest.mark.parametrize(
    ("cell", "form", "hour"),
    [
        ("20240304-22:15:29:606", "%Y%m%d-%H:%M:%S:%f", "2024-03-04 22:00"),
        (24030422, "%y%m%d%H", "2024-03-04 22:00"),
        (5030422.0, "%y%m%d%H", "2005-03-04 22:00"),
        ("04.03.2024 22h15 +0100", "%d.%m.%Y %Hh%M %z", "2024-03-04 22:00+01:00"),
        ("04.03.2024 22h15 EST", "%d.%m.%Y %Hh%M %Z", "2024-03-04 22:00-05:00"),
    ],
)
def test_a_format_reads_any_other_times(cell, form, hour):
    assert counts([cell, None], "1h", time_format=form) == [(hour, 1)]


@pytest.mark.parametrize(
    ("day", "clock", "form"),
    [
        ("2024-03-04", "22:15", None),
        ("04/03/2024", "22.15.00", "%d/%m/%Y %H.%M.%S"),
        (20240304, "10:15 PM", None),
        (20240304, 22, "%Y%m%d %H"),
        (20240304, 2215, "%Y%m%d %H%M"),
        (date(2024, 3, 4), time(22, 15), None),
        (datetime(2024, 3, 4), datetime(1899, 12, 31, 22, 15), None),
        (45355, 22.25 / 24, None),
    ],
)
def test_the_date_and_the_time_may_be_two_columns(day, clock, form):
    log = {"Date": [day] * 3, "Time": [clock, clock, None]}
    (batch,), notes = cut(log, "6h", time=["Date", "Time"], time_format=form)
    assert (batch.period.label, batch.period.n_rows) == ("2024-03-04 18:00", 2)
    assert notes == ["Rows with no 'Date' and 'Time' are not judged: 1 of 3."]


@pytest.mark.parametrize(
    ("clocks", "form"), [([15], "%Y%m%d %H%M"), (pd.to_timedelta(["15min"]), None)]
)
def test_a_quarter_past_midnight_may_be_a_number_or_a_duration(clocks, form):
    log = {"Date": [20240304], "Time": clocks}
    (batch,), _ = cut(log, "15min", time=["Date", "Time"], time_format=form)
    assert batch.period.label == "2024-03-04 00:15"


def test_periods_that_are_cut_by_rows_show_their_first_and_last_times():
    times = pd.date_range("2024-03-04", periods=4, freq="9h")
    assert counts(times, 2)[1][0] == "rows 2-3 (2024-03-04 18:00:00 to 2024-03-05 03:00:00)"
    assert counts(range(30_000, 30_004), 2)[1][0] == "rows 2-3"


HOURS = pd.date_range("2024-03-04", periods=48, freq="h")


@pytest.mark.parametrize(
    ("times", "stray", "kind"),
    [
        (HOURS, pd.Timestamp(0), "range"),
        (HOURS, pd.Timestamp("2023-03-04"), "range"),
        (HOURS.astype(str), "9999-12-31", "range"),
        (HOURS.astype(str), "0001-01-01", "type"),
        (HOURS.astype(str), "soon", "type"),
        (HOURS.strftime("%Y-%m-%d %H:%MZ"), "2024-03-04 10:00", "type"),
        (HOURS.as_unit("s").asi8, 0, "type"),
    ],
)
def test_a_stray_time_is_a_finding_of_the_period_that_it_stands_in(times, stray, kind):
    batches, _ = cut({"ts": [*times[:30], stray, *times[30:]]})
    assert [each.period.n_rows for each in batches] == [24, 24]
    assert [[(f.kind, f.column) for f in each.findings] for each in batches] == [[], [(kind, "ts")]]
    assert "row 30 of log" in batches[1].findings[0].text


def test_a_stand_in_for_a_time_is_a_stray_however_common():
    assert counts([*HOURS, *[pd.Timestamp(0)] * 100]) == [("2024-03-04", 24), ("2024-03-05", 24)]


def test_a_log_may_pause_for_months():
    found = counts([*HOURS, *(HOURS + pd.Timedelta(days=100))])
    assert (len(found), sum(n_rows for _, n_rows in found)) == (102, 96)
