"""Awkward values get sensible forecasts, and unusable ones a clear error."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import rbfcast as rc

METHODS = pytest.mark.parametrize("method", ["auto", "direct", "iterated"])


def monthly(values):
    return pd.Series(values, pd.date_range("2000", periods=len(values), freq="MS"))


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


@METHODS
@pytest.mark.parametrize("wrap", [monthly, np.asarray])
@pytest.mark.parametrize(
    "rule",
    [
        lambda t: np.full(len(t), 7.5),
        lambda t: np.zeros(len(t)),
        lambda t: 3.0 + 2 * t,
        lambda t: -1 - 0.5 * t,
        lambda t: np.array([3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8])[t % 12],
        lambda t: np.array([2.0, -1, 0, 6, 3])[t % 5],
    ],
    ids=["constant", "zero", "rising", "falling", "cycle-12", "cycle-5"],
)
def test_exact_patterns_continue_exactly(rule, wrap, method):
    values = rule(np.arange(114))
    result = rc.forecast(wrap(values[:96]), 18, level=80, method=method)
    assert_allclose(result["forecast"], values[96:], atol=1e-6)
    assert np.isfinite(result.to_numpy()).all()


@METHODS
@pytest.mark.parametrize("n", [1, 2, 3, 4, 5])
def test_a_few_values_get_a_simple_forecast_and_a_note(n, method):
    model = rc.RBFForecaster(method).fit(monthly([10.0, 12, 9, 11, 10][:n]))
    result = model.predict(3, level=80)

    assert result["forecast"].between(5, 19).all()
    assert np.isfinite(result.to_numpy()).all()
    assert "too short" in model.summary()


@METHODS
def test_a_short_series_leaves_the_rest_of_its_panel_alone(method):
    long = {k: monthly(50 + k * np.arange(80) + noise(80, k)) for k in range(3)}
    model = rc.RBFForecaster(method).fit(pd.concat(long | {9: monthly([4.0, 5.0])}))
    result, alone = model.predict(4), rc.RBFForecaster(method).fit(pd.concat(long))

    assert_allclose(result["forecast"][:12], alone.predict(4)["forecast"], rtol=1e-5)
    assert result["forecast"][12:].between(2, 10).all()
    assert model.notes_[0].startswith("Series 9 has only")


@METHODS
@pytest.mark.parametrize(
    "values",
    [
        np.maximum(np.linspace(60, 0, 60) + noise(60), 0),
        np.random.default_rng(0).poisson(0.3, 90),
    ],
    ids=["falling", "intermittent"],
)
def test_what_was_never_negative_stays_so(values, method):
    model = rc.RBFForecaster(method).fit(monthly(values))
    assert model.predict(24, level=[80, 99]).min().min() >= 0
    assert model.simulate(24, 50).min().min() >= 0
    assert model.fitted_values().min().min() >= 0


def test_the_default_floor_is_decided_series_by_series():
    falling = np.linspace(30, 1, 30)
    result = rc.forecast(pd.DataFrame({"stock": falling, "profit": falling - 2}), 10)
    assert_allclose(result.groupby("unique_id")["forecast"].min(), [-11, 0], atol=1e-6)


def test_stated_bounds_replace_the_default():
    y = np.linspace(30, 1, 30)
    assert rc.forecast(y, 10, bounds=(None, None))["forecast"].min() < -8
    model = rc.RBFForecaster(bounds=(-2, 20)).fit(y + noise(30))
    for result in (model.predict(10, level=95), model.simulate(10)):
        assert result.min().min() == -2
    assert model.fitted_values().max().max() == 20


@METHODS
@pytest.mark.parametrize("factor", [1e-9, 1e12])
def test_the_forecast_scales_with_the_values(factor, method):
    y = rc.datasets.load("airline")
    assert_allclose(
        rc.forecast(y * factor, 12, level=80, method=method) / factor,
        rc.forecast(y, 12, level=80, method=method),
        rtol=1e-4,
    )


@pytest.mark.parametrize(
    "convert",
    [
        *(int, "int16", "float32", "Int64", "Float64", object, "category"),
        *("int64[pyarrow]", lambda y: y.map(Decimal)),
    ],
)
def test_any_kind_of_number_is_read_as_float64(convert):
    y = rc.datasets.load("airline")
    converted = (
        convert(y)
        if getattr(convert, "__name__", "") == "<lambda>"
        else y.astype(convert)
    )
    assert_frame_equal(rc.forecast(converted, 3), rc.forecast(y, 3))


@pytest.mark.parametrize("dtype", ["Int64", "Float64", object])
def test_any_kind_of_missing_value_is_a_gap(dtype):
    y = rc.datasets.load("airline").mask(lambda y: y == 148)
    converted = y.astype("Int64").astype(dtype)
    assert_frame_equal(rc.forecast(converted, 3), rc.forecast(y, 3))
    wide = pd.DataFrame({"a": converted, "b": y})
    assert_frame_equal(rc.forecast(wide, 3), rc.forecast(wide.assign(a=y), 3))


@METHODS
@pytest.mark.parametrize("where", [30, 93])
def test_one_wild_outlier_does_not_move_the_forecast_far(where, method):
    values = 100 + noise(96)
    values[where] = 1e5
    assert_allclose(rc.forecast(monthly(values), 12, method=method), 100, atol=25)


@METHODS
def test_the_forecast_follows_a_level_shift(method):
    values = np.where(np.arange(96) < 70, 100, 200) + noise(96)
    assert_allclose(rc.forecast(monthly(values), 12, method=method), 200, atol=25)


@METHODS
def test_a_horizon_ten_times_the_history_neither_explodes_nor_flattens(method):
    y = monthly(10 + np.arange(48) + 0.5 * noise(48))
    result = rc.forecast(y, 480, level=95, method=method)
    gain = result["forecast"].iloc[-1] - y.iloc[-1]

    assert np.isfinite(result.to_numpy()).all()
    assert 0.3 * 480 < gain < 2 * 480


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (monthly([1, 2, np.inf, 4]).rename("a"), "Series 'a' at 2000-03-01 .* inf"),
        (monthly([1, "n/a", 3]), "2000-02-01 has the value 'n/a'"),
        ([1, "2", 3], "at 1 has the value '2'"),
        (pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), "Series 'b' at 0 .* 'x'"),
        (monthly([1 + 2j, 3]), "not a finite number"),
        (monthly(pd.to_datetime(["2020", "2021"])), "not a finite number"),
        (monthly([np.nan, np.nan]), "no values"),
        (pd.DataFrame({"a": [1, 2], "b": [None, None]}), "Series 'b' has no values"),
        ([], "empty"),
        (pd.DataFrame(columns=["unique_id", "ds", "y"]), "empty"),
        (None, "must be a Series"),
        ("sales.csv", "must be a Series"),
        (np.ones((3, 3, 3)), "must be a Series"),
        ([[1, 2], [3]], "differ in length"),
    ],
)
def test_unusable_values_are_refused(y, message):
    with pytest.raises(rc.DataError, match=message):
        rc.forecast(y, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"h": h}, "h must be a whole number") for h in [0, -1, 2.5, "3", True]),
        ({"level": 0.8}, "pass 80"),
        *(({"level": level}, "between 1 and 100") for level in [0, 100, [80, "x"]]),
        ({"method": "best"}, "method must be"),
        ({"method": "direct", "lags": 3}, "iterated method"),
        *(({"lags": lags}, "lag") for lags in [0, [], [1, -2], 1.5]),
        ({"network": "mlp"}, "scikit-learn regressor"),
        *(({"season_length": s}, "season_length") for s in [0, 1.5, np.nan, "12"]),
        *(({"bounds": b}, "bounds must be") for b in [0, (2, 1), (np.nan, 1)]),
        ({"random_state": -1}, "random_state"),
        ({"horizon": 0}, "horizon must be"),
    ],
)
def test_unusable_options_are_refused(arguments, message):
    with pytest.raises(rc.DataError, match=message):
        rc.forecast(np.arange(20.0), **{"h": 3} | arguments)


@pytest.mark.parametrize(
    "request_",
    [
        lambda model: model.predict(10**12),
        lambda model: model.simulate(10, n_paths=10**12),
        lambda model: model.simulate(10**6, n_paths=10**6),
        lambda model: model.set_params(lags=10**9).fit(np.ones(9)),
        lambda model: rc.forecast(np.ones((2, 1000)), 10**6),
        lambda model: model.fit(np.ones(999), pd.Series(np.arange(999).astype(str))),
    ],
)
def test_a_request_past_a_limit_is_refused(request_):
    with pytest.raises(rc.DataError, match="past the limit"):
        request_(rc.RBFForecaster().fit(np.arange(20.0)))


def test_a_grid_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("rbfcast.limits.MAX_GRID_VALUES", 99)
    with pytest.raises(rc.DataError, match="grid of 100 values"):
        rc.forecast(np.ones((50, 2)), 1)
