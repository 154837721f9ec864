from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpgm.data.dates import parse_times
from dpgm.errors import InputError


def dates(*cells, style=None):
    times, _ = parse_times(cells, "date", style)
    assert times.dtype == "datetime64[s]"
    return [text.removesuffix("T00:00:00") for text in times.astype(str)]


@pytest.mark.parametrize(
    "cells",
    [
        ("2020-03-04", "2021-12-25"),
        ("2020/3/4", "2021.12.25"),
        ("04/03/2020", "25/12/2021"),
        ("3/4/2020", "12/25/2021"),
        ("4.3.20", "25.12.21"),
        ("04-03-2020 00:00", "25-12-2021 12:00 AM"),
        ("4 March 2020", "Saturday, December 25th, 2021"),
        ("04-Mar-20", "25-DEC-21"),
        ("04MAR2020", "2021 Dec. 25"),
        ("4. März 2020", "25. Dezember 2021"),
        ("4 mars 2020", "25 déc. 2021"),
        ("mar, 4 de marzo de 2020", "25 de diciembre de 2021"),
        ("4 марта 2020 г.", "25 декабря 2021"),
        ("2020年3月4日", "２０２１年１２月２５日"),
        ("20200304", "20211225"),
        ("4032020", "25122021"),
        ("43894", "44555.0"),
        ("1583280000", "1640390400"),
        ("1583280000000", "1.6403904e+12"),
        ("1583280000000000000", "1640390400000000000"),
        ("43894", "25/12/2021"),
        ("2020-W10-3", "2021-12-25_speech.txt"),
    ],
)
def test_ways_to_write_two_days(cells):
    assert dates(*cells) == ["2020-03-04", "2021-12-25"]


@pytest.mark.parametrize(
    "cell",
    [
        "2020-12-31T23:30:00Z",
        "2021-01-01T05:00:00.250+05:30",
        "2020-12-31 18:30:00-0500",
        "2020-12-31 23:30:00 UTC",
        "Thu, 31 Dec 2020 18:30:00 EST",
        "Thu Dec 31 23:30:00 +0000 2020",
        "Fri Jan 01 2021 00:30:00 GMT+0100 (Central European Standard Time)",
        "31/12/2020 11:30 p.m.",
        "44196.979166667",
        "20201231233000",
        "20201231T233000Z",
        "31DEC2020:23:30:00",
        "31.12.2020 23.30",
        "31/12/2020 23h30",
        "2021-01-01 10:30 AEDT",
        "2020-12-31 18:30:00 America/New_York",
        "1 Jan 2021 5:00 am (Asia/Kolkata)",
        "31/12/2020 18:30 Etc/GMT+5",
        "2021-01-01T00:30:00+01:00[Europe/Paris]",
    ],
)
def test_times_of_day_and_zones_give_one_instant(cell):
    assert dates(cell) == ["2020-12-31T23:30:00"]


def test_a_named_zone_has_its_summer_time():
    assert dates("2020-07-01 12:00 America/New_York") == ["2020-07-01T16:00:00"]


def test_a_column_of_midnights_keeps_its_days():
    assert dates("2020-01-01T00:00:00+01:00", "2020-07-01 00:00 CEST") == ["2020-01-01", "2020-07-01"]
    assert dates("2020-01-01T00:00:00+01:00", "2020-07-01 09:00 CEST")[0] == "2019-12-31T23:00:00"


@pytest.mark.parametrize("clock", ["99:00", "10:75", "10:00:99", "10:00+99"])
def test_an_impossible_time_moves_no_day(clock):
    assert dates("2020-12-31", f"2020-12-31 {clock}") == ["2020-12-31", "NaT"]


def test_months_and_quarters():
    assert dates("2020-04", "04/2020", "April 2020", "2020Q2", "Q2 2020", "Apr-20", "202004") == ["2020-04-01"] * 7


def test_old_dates_and_years_among_dates():
    assert dates("1066-10-14", "1492", "1850-00-00") == ["1066-10-14", "1492-01-01", "1850-01-01"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1990", "1991.0", "", "c. 1850", "1914-18"], [1990, 1991, np.nan, 1850, 1914]),
        (["2009-10", "2010/11", "2012-13"], [2009, 2010, 2012]),
        (["1", "2", "12", "12"], [1, 2, 12, 12]),
        (["-44", "0", "800"], [-44, 0, 800]),
    ],
)
def test_years_and_month_numbers_stay_numbers(cells, expected):
    times, warnings = parse_times(cells, "year")
    np.testing.assert_array_equal(times, np.array(expected, float), strict=True)
    assert warnings == []


def test_one_value_settles_the_order_for_all():
    assert dates(*["01/02/2020 09:15"] * 5000, "13/02/2020 10:00")[0] == "2020-02-01T09:15:00"
    assert dates(*["01/02/2020"] * 5000, "02/13/2020")[0] == "2020-01-02"
    assert dates("01/01/2020", "02/02/2020") == ["2020-01-01", "2020-02-02"]


def test_an_open_order_is_refused_and_the_option_settles_it():
    with pytest.raises(InputError, match=r"01/02/2020.*--dates day-first or --dates month-first"):
        dates("01/02/2020", "03/04/2020", "2020-05-25")
    with pytest.raises(InputError, match="--dates year-first"):
        dates("21-03-15")
    assert dates("01/02/2020", style="day-first") == ["2020-02-01"]
    assert dates("01/02/2020", style="month-first") == ["2020-01-02"]
    assert dates("21-03-15", style="year-first") == ["2021-03-15"]


def test_mixed_orders_are_refused():
    with pytest.raises(InputError, match=r"mixes.*13/01/2020.*01/14/2020"):
        dates("13/01/2020", "01/14/2020")


def test_the_option_says_what_numbers_are():
    assert parse_times(["43894"], "period", "numbers")[0].tolist() == [43894]
    assert dates("86400", style="unix") == ["1970-01-02"]
    assert dates("367", style="spreadsheet") == ["1901-01-01"]


@pytest.mark.parametrize("years", [[1965, 2005], [1935, 2000], [2024, 2034], [1928, 1931, 1936, 1945]])
def test_short_years_have_a_fixed_century_and_say_so(years):
    times, warnings = parse_times([f"25/12/{year % 100:02}" for year in years], "date")
    assert times.astype("datetime64[Y]").astype(str).tolist() == list(map(str, years))
    assert f"{years[0]} to {years[-1]}" in warnings[0]


def test_an_undated_record_keeps_its_row(load):
    cells = ["2020-03-04", "", "NA", "soon", "2020-02-30", "2021-12-25"]
    records = load("date,text\n" + "".join(f"{cell},some words\n" for cell in cells), time="date")
    assert np.isnat(records.times).tolist() == [False, True, True, True, True, False]
    assert records.metadata["date"].tolist() == cells
    assert "'soon', '2020-02-30'" in records.warnings[0]


@pytest.mark.parametrize("cells", [["red", "green", "1990"], ["", ""], ["January", "February"], ["0.5", "0.7"]])
def test_a_column_without_dates_is_refused(cells):
    with pytest.raises(InputError, match="does not hold dates"):
        parse_times(cells, "colour")


def test_typed_stamps_with_a_zone(read):
    stamps = pd.to_datetime(["2020-12-31 23:30", None]).tz_localize("America/New_York")
    records = read(pd.DataFrame({"when": stamps, "text": ["some words", "more words"]}), time="when")
    assert records.times.astype(str).tolist() == ["2021-01-01T04:30:00", "NaT"]


@settings(derandomize=True, deadline=None)
@given(
    days=st.lists(st.dates(date(1500, 1, 1), date(2100, 1, 1)), min_size=1, max_size=5),
    pattern=st.sampled_from(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%B %d, %Y", "%a %d %b %Y", "%Y%m%d"]
    ),
)
def test_formatted_dates_are_read_back(days, pattern):
    days = [*days, datetime(2000, 1, 31).date()]
    assert dates(*(day.strftime(pattern) for day in days)) == [day.isoformat() for day in days]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.from_regex(r"[0-9]{1,12}|([0-9]{1,5}|[-+/.: eT]|may|pm|²){1,8}", fullmatch=True), min_size=1))
def test_any_column_gives_a_time_a_row_or_a_message(cells):
    try:
        times, _ = parse_times(cells, "date")
    except InputError as error:
        assert "date" in str(error)
    else:
        assert len(times) == len(cells)
