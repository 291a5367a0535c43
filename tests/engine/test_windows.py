import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import rbfcast as rc


def test_two_lags_give_the_classic_triplets():
    X, target = rc.make_windows([1, 2, 3, 4, 5], lags=2)

    assert_array_equal(X, [[1, 2], [2, 3], [3, 4]])
    assert_array_equal(target, [3, 4, 5])


def test_listed_lags_come_oldest_first_with_several_outputs():
    X, target = rc.make_windows(pd.Series(range(7)), lags=[1, 4], horizon=2)

    assert_array_equal(X, [[0, 3], [1, 4]])
    assert_array_equal(target, [[4, 5], [5, 6]])


def test_columns_of_one_time_stay_side_by_side():
    X, target = rc.make_windows([[1, 10], [2, 20], [3, 30], [4, 40]], lags=2)

    assert_array_equal(X, [[1, 10, 2, 20], [2, 20, 3, 30]])
    assert_array_equal(target, [[3, 30], [4, 40]])


def test_lags_never_slide_across_a_gap():
    X, target = rc.make_windows([1, 2, 3, np.nan, 5, 6, 7], lags=2)

    assert_array_equal(X, [[1, 2], [5, 6]])
    assert_array_equal(target, [3, 7])


@pytest.mark.parametrize(
    ("values", "lags", "horizon", "message"),
    [
        ([1, 2, 3], 3, 1, "needs 4 values"),
        ([1, 2, 3], 0, 1, "at least 1"),
        ([1, 2, 3], [], 1, "empty"),
        ([1, 2, 3], [1.5], 1, "whole number"),
        ([1, 2, 3], 1, 0, "horizon"),
        ([1, np.inf, 3], 1, 1, "row 1"),
        (["a", "b"], 1, 1, "numbers"),
        ([], 1, 1, "shape"),
        (np.zeros(1_000_000), 10_000, 1, "past the limit"),
    ],
)
def test_impossible_windows_are_refused(values, lags, horizon, message):
    with pytest.raises(rc.DataError, match=message):
        rc.make_windows(values, lags, horizon)
