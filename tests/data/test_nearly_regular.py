"""Stamps that are a little off a regular grid are moved onto it, and no others."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.tseries.holiday import USFederalHolidayCalendar

import rbfcast as rc

TRADING = pd.offsets.CustomBusinessDay(calendar=USFederalHolidayCalendar())


def series_on(index):
    return pd.Series(10 + np.random.default_rng(0).normal(size=len(index)), index)


def jittered(index, seconds):
    shifts = np.random.default_rng(1).integers(-seconds, seconds + 1, len(index))
    return index + pd.to_timedelta(shifts, "s")


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize(
    ("period", "end", "freq"),
    [
        ("M", "max", "BME"),
        ("M", "min", "BMS"),
        ("Q", "max", "BQE"),
        ("W", "max", "W-FRI"),
    ],
)
def test_holidays_do_not_hide_the_calendar(period, end, freq, zone):
    days = pd.Series(pd.date_range("2010-01-02", "2020-12-31", freq=TRADING))
    stamps = days.groupby(days.dt.to_period(period)).agg(end)
    y = series_on(pd.DatetimeIndex(stamps).tz_localize(zone))
    grid = pd.date_range("2010-01-01", periods=len(y) + 5, freq=freq, tz=zone)
    grid = grid[1:] if period == "W" else grid[:-1]

    result, regular = rc.forecast(y, 4), rc.forecast(y.set_axis(grid[:-4]), 4)

    assert list(result.index) == list(grid[-4:])
    assert_array_equal(result, regular)


@pytest.mark.parametrize(("freq", "seconds"), [("10min", 4), ("h", 90), ("B", 900)])
def test_jitter_changes_nothing_but_a_note(freq, seconds, tmp_path):
    grid = pd.date_range("2021-03-01 09:00", periods=110, freq=freq)
    X = series_on(grid).to_frame("x")
    results = []
    for stamps in (grid, jittered(grid, seconds)):
        y, x = (2 * X["x"].rename("y")).set_axis(stamps), X.set_axis(stamps)
        rc.RBFForecaster().fit(y[:90], x).save(tmp_path / "model.rbf")
        model = rc.load(tmp_path / "model.rbf").update(y[90:100], x)
        results.append(model.predict(10, x))

    assert list(results[1].index) == list(grid[100:])
    assert_array_equal(*results)
    assert "not quite regular" in model.notes_[0]


def test_stamps_far_from_the_grid_or_sharing_a_step_are_refused():
    grid = pd.date_range("2021-03-01", periods=100, freq="h")
    for stamps in (jittered(grid, 1500), grid.insert(9, grid[8] + pd.Timedelta("5s"))):
        with pytest.raises(rc.DataError, match="irregular"):
            rc.forecast(series_on(stamps), 3)


def test_one_late_reading_is_not_a_daily_habit():
    grid = pd.date_range("2021-03-01", periods=148, freq="h")
    late = grid.where(grid != grid[8], grid[8] + pd.Timedelta("5s"))

    assert list(rc.forecast(series_on(late[:100]), 48).index) == list(grid[100:])


def test_typed_fractions_continue_as_they_were_typed():
    result = rc.forecast(series_on((np.arange(301) / 100).round(2)), 3)

    assert list(result.index) == [3.01, 3.02, 3.03]
