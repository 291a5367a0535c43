"""Files of events are turned into regular series."""

import io

import numpy as np
import pandas as pd
import pytest

from rbfcast import read_series


def read(text, **options):
    return read_series(io.BytesIO(text.encode()), **options)


@pytest.fixture
def receipts():
    rng = np.random.default_rng(0)
    seconds = rng.integers(0, 40 * 86_400, 70)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, "s")
    return pd.Series(rng.integers(1, 9, 70), times.rename("time"), name="paid")


@pytest.mark.parametrize("aggregate", ["sum", "count", "mean", "last"])
def test_resampling_agrees_with_pandas(receipts, aggregate):
    expected = receipts.sort_index().resample("D").agg(aggregate).dropna()

    daily = read(receipts.to_csv(), resample="day", aggregate=aggregate)

    assert daily.to_dict() == expected.to_dict()


def test_a_list_of_events_can_be_counted(receipts):
    counts = read(
        receipts.index.to_series().to_csv(index=False), resample="D", aggregate="count"
    )
    assert counts.to_dict() == receipts.resample("D").size().to_dict()


def test_each_series_gets_zeros_for_periods_without_rows():
    text = (
        "shop,day,y\nb,2020-01-01,1\nb,2020-01-01,2\na,2020-01-02,4\nb,2020-01-03,5\n"
    )

    panel = read(text, id_col="shop", resample="D", aggregate="sum")

    assert list(panel["unique_id"]) == ["b", "b", "b", "a", "a"]
    assert list(panel["y"]) == [3, 0, 5, 4, 0]


def test_sums_leave_out_periods_that_are_partly_covered():
    ones = pd.Series(1, pd.date_range("2020-01-01", "2020-03-30"))

    monthly = read(ones.to_csv(), resample="month", aggregate="sum")

    assert list(monthly) == [31, 29]
    assert "2020-03-01" in monthly.attrs["notes"][0]
