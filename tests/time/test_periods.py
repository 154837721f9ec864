import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpgm import InputError
from dpgm.data.periods import MOST_PERIODS, Periods

DAYS = pd.date_range("2019-11-20", periods=300, freq="D")


@pytest.mark.parametrize(
    "times",
    [
        DAYS.to_numpy(),
        list(DAYS),
        pd.Series(DAYS.tz_localize("UTC").tz_convert("America/Lima")),
        [day.to_pydatetime() for day in DAYS.tz_localize("UTC").tz_convert("America/Lima")],
        pd.Series(DAYS.tz_localize("Europe/Berlin")),
        [day.date() for day in DAYS],
        pl.Series([day.date() for day in DAYS]),
        DAYS.to_period("D"),
        pd.DataFrame({"date": DAYS}),
        DAYS.strftime("%Y-%m-%d"),
        DAYS.strftime("%d/%m/%Y").tolist(),
        DAYS.strftime(" %B %d, %Y").tolist(),
    ],
)
def test_dates_in_any_form_give_the_same_periods(times):
    periods, index = Periods.of(times)
    assert periods.unit == "month"
    assert np.array(periods.labels)[index].tolist() == DAYS.strftime("%Y-%m").tolist()


@pytest.mark.parametrize(
    "times",
    [
        [2000, None, 1990, 1991],
        [2000.0, np.nan, 1990.0, 1991.0],
        ["2000", "", "1990", "1991"],
        pd.array([2000, pd.NA, 1990, 1991], dtype="Int64"),
        pd.Categorical([2000, None, 1990, 1991]),
    ],
)
def test_whole_numbers_stand_and_keep_their_gaps(times):
    periods, index = Periods.of(times)
    assert (periods.values.tolist(), periods.positions.tolist()) == ([1990, 1991, 2000], [0, 1, 10])
    assert (index.tolist(), periods.unit) == ([2, -1, 0, 1], "year")


@pytest.mark.parametrize(
    ("dates", "unit"),
    [
        (pd.date_range("2024-03-01", "2024-03-20", periods=2000), "day"),
        (pd.date_range("2024-01-01", "2024-12-31", periods=2000), "week"),
        (pd.date_range("2015-01-01", "2024-12-31", periods=9000), "month"),
        (pd.date_range("2015-01-01", "2024-12-31", periods=100), "year"),
        (pd.date_range("1790-01-01", "2024-12-31", periods=9000), "decade"),
        (pd.date_range("2024-01-01", periods=12, freq="MS").repeat(500), "month"),
        (pd.to_datetime([f"{year}-{day}" for year in range(1970, 2016) for day in ("09-25", "10-03")] * 50), "year"),
        (pd.date_range("2020-01-01", "2024-12-31", periods=3000).append(pd.to_datetime(["1900-01-01"])), "month"),
    ],
)
def test_the_unit_suits_the_dates(dates, unit):
    assert Periods.of(dates)[0].unit == unit


@pytest.mark.parametrize(
    ("times", "period", "labels"),
    [
        (["2023-12-31", "2024-01-08"], "week", ["2023-12-25", "2024-01-01", "2024-01-08"]),
        (["2023-12-31", "2024-04-01"], "Quarterly", ["2023 Q4", "2024 Q1", "2024 Q2"]),
        (["1949-12-31", "1960-01-01"], "decades", ["1940s", "1950s", "1960s"]),
        ([1949, 1960], "decade", ["1940s", "1950s", "1960s"]),
        ([1949, 1950], "5 years", ["1945–1949", "1950–1954"]),
        ([3, 250], 100, ["0–99", "100–199", "200–299"]),
        ([1990, 1992], "year", ["1990", "1991", "1992"]),
    ],
)
def test_a_named_period_lists_the_empty_ones_too(times, period, labels):
    periods, index = Periods.of(times, period)
    assert (periods.labels, index.tolist()) == (labels, [0, len(labels) - 1])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.dates(dt.date(1960, 1, 1), dt.date(1972, 1, 1)), min_size=1, max_size=20),
    st.sampled_from([None, "day", "week", "3 weeks", "month", "quarter", "year", "decade"]),
)
def test_each_date_lies_in_its_period_also_after_storing(dates, period):
    periods, index = Periods.of(dates, period)
    days = np.array(dates, "datetime64[D]")
    assert (np.searchsorted(periods.values, days, side="right") - 1 == index).all()
    assert (index.min(), index.max()) == (0, len(periods) - 1)
    assert (Periods.from_json(periods.to_json()).index(days, nearest=False) == index).all()


@pytest.mark.parametrize("period", [None, "month"])
@pytest.mark.parametrize(("slip", "repeats"), [("9999-12-31", 1), ("0202-03-04", 1), ("1970-01-01", 12)])
def test_a_stray_date_adds_one_period_and_changes_no_other(slip, repeats, period):
    dates = DAYS.strftime("%Y-%m-%d").tolist()
    clean, (periods, index) = Periods.of(dates)[0], Periods.of(dates + [slip] * repeats, period)
    assert periods.labels == sorted([*clean.labels, slip[:7]])
    assert np.flatnonzero(periods.strays).tolist() == [index[-1]]
    assert periods.elapsed[-1] > 500
    assert periods.positions[-1] == 2 * clean.positions[-1]


def test_a_thin_tail_or_a_second_stretch_is_not_stray():
    assert not Periods.of(2020 - np.random.default_rng(0).exponential(15, 3000).astype(int))[0].strays.any()
    assert not Periods.of([1800, 1801] * 10 + [2000, 2001] * 100)[0].strays.any()


def test_other_times_take_the_nearest_period():
    periods, _ = Periods.of([1990, 1991, 2000])
    times = [1800, 1991, 1994, 1997, 2050, None]
    assert periods.index(times).tolist() == [0, 1, 1, 2, 2, -1]
    assert periods.index(times, nearest=False).tolist() == [-1, 1, -1, -1, -1, -1]
    assert periods.index(["1991-12-31"]).tolist() == [1]
    assert Periods.of(["1990-05-01", "1992-05-01"], "year")[0].index([1991]).tolist() == [1]
    with pytest.raises(InputError, match="Give dates"):
        Periods.of(DAYS)[0].index([2020])


@pytest.mark.parametrize(
    ("times", "period", "message"),
    [
        (1_700_000_000 + np.arange(MOST_PERIODS + 1), None, "give them as dates"),
        ([0, 10**15], 1, "longer --period"),
        (["1700-01-01", "2000-01-01"], "day", "longer --period"),
        ([1, 10**18], None, "too large"),
        ([0.5, 1.5], None, "fractions"),
        ([None, None], None, "No document has a date"),
        (["spring", "autumn"], None, "does not hold dates"),
        (["01/02/2020", "03/04/2020"], None, "order of day and month"),
        ([1990, 1991], "month", "whole numbers"),
        (DAYS, "fortnight", "must be one of"),
        (1990, None, "for each document"),
    ],
)
def test_unusable_times_are_refused(times, period, message):
    with pytest.raises(InputError, match=message):
        Periods.of(times, period)
