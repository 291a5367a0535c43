"""The forecaster's methods agree with one another and change only what they should."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge

import rbfcast as rc

AIRLINE = rc.datasets.load("airline")


@pytest.fixture(scope="module", params=["direct", "iterated"])
def fitted(request):
    return rc.RBFForecaster(request.param).fit(AIRLINE[:-12])


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


def test_the_airline_forecast_rises_and_keeps_its_season(model):
    result = model.predict(12)["forecast"]
    assert_allclose(result, AIRLINE[-12:], rtol=0.13)
    assert result.mean() > AIRLINE[-24:-12].mean()


def test_one_step_predictions_are_forecasts_from_each_true_past(model):
    expected = [model.predict(1, history=AIRLINE[:n]) for n in range(132, 144)]
    result = model.predict_one_step(AIRLINE[-12:])
    assert_frame_equal(result, pd.concat(expected), check_freq=False, rtol=1e-4)


def test_fitted_values_are_one_step_predictions_of_the_past(model):
    fitted = model.fitted_values()

    assert np.isnan(fitted["forecast"].iloc[0])
    assert_allclose(fitted["forecast"][36:], AIRLINE[36:-12], rtol=0.2)
    assert_frame_equal(fitted, model.predict_one_step(AIRLINE)[:-12], rtol=1e-4)


@pytest.mark.parametrize(
    "parts",
    [
        [AIRLINE[-12:]],
        [AIRLINE],
        [AIRLINE[-12:-5].to_numpy(), AIRLINE[-5:-1].tolist(), AIRLINE.iloc[-1]],
        [AIRLINE[-3:].to_frame(), AIRLINE[-12:-3]],
    ],
    ids=["new", "overlapping", "unstamped", "late"],
)
def test_update_takes_in_values_and_keeps_the_weights(model, parts):
    expected = model.predict(6, level=80, history=AIRLINE)
    for part in parts:
        model.update(part)
    assert_frame_equal(model.predict(6, level=80), expected)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (AIRLINE[-13:] + 1, "1959-12-01 already has another value"),
        (AIRLINE[-12:].shift(14, "D"), "off the time grid"),
        (AIRLINE[-12:].to_period(), "same kind of time stamp"),
        (pd.DataFrame({"a": AIRLINE, "b": AIRLINE}), "which series"),
        ([np.inf], "not a finite number"),
    ],
)
def test_a_refused_update_loses_nothing(model, new, message):
    before = model.predict(3)
    with pytest.raises(rc.DataError, match=message):
        model.update(new)
    assert_frame_equal(model.predict(3), before)


def test_row_numbers_of_pandas_are_stamps_but_a_list_follows_on():
    y = AIRLINE.reset_index(drop=True)
    model = rc.RBFForecaster().fit(y[:100])

    assert model.update(y[:120]).predict(1).index[0] == 120
    assert model.update(y[120:].tolist()).predict(1).index[0] == 144
    with pytest.raises(rc.DataError, match="plain list"):
        model.update(pd.Series([450.0]))


def test_a_panel_is_updated_series_by_series():
    firms = rc.datasets.load("grunfeld")
    early = (firms["ds"] < 1952) & (firms["unique_id"] != firms["unique_id"].iloc[-1])
    model = rc.RBFForecaster().fit(firms[early])
    expected = model.predict(2, history=firms)

    assert_frame_equal(model.update(firms[~early][::-1]).predict(2), expected)


def test_history_may_be_any_past_with_the_same_step(model):
    month_ends = AIRLINE.shift(1, "ME")
    expected = model.predict(3, history=AIRLINE)
    result = model.predict(3, history=month_ends)

    assert list(result.index) == list(pd.date_range("1961", periods=3, freq="ME"))
    assert_allclose(result, expected)
    assert list(model.predict(2, history=AIRLINE.tolist()).index) == [144, 145]
    for freq in ("D", "QS"):
        other = AIRLINE.set_axis(pd.date_range("1949", periods=144, freq=freq))
        with pytest.raises(rc.DataError, match="off the time grid"):
            model.predict(3, history=other)


def test_sample_paths_agree_with_the_intervals(model):
    paths, result = model.simulate(6, n_paths=2_000), model.predict(6, level=80)
    inside = paths.ge(result["lo-80"], axis=0) & paths.le(result["hi-80"], axis=0)

    assert paths.shape == (6, 2_000)
    assert_allclose(inside.mean(axis=1), 0.8, atol=0.1)
    assert_frame_equal(model.simulate(6, n_paths=2_000), paths)


def test_only_fit_and_update_change_the_model(model):
    before = model.predict(6, level=80)
    model.predict(3, history=AIRLINE * 2)
    model.predict_one_step(AIRLINE * 2)
    model.simulate(3)
    spoiled = model.predict(6, level=80)
    spoiled.iloc[:] = 0
    assert_frame_equal(model.predict(6, level=80), before)


def test_the_callers_objects_and_the_model_are_independent():
    y = AIRLINE[::-1].mask(AIRLINE == 148)
    X = pd.DataFrame({"x": np.arange(144.0) % 7}, AIRLINE.index).mask(y.isna())
    y_before, X_before = y.copy(), X.copy()
    model = rc.RBFForecaster().fit(y[3:], X)
    before = model.predict(3, X)
    model.predict_one_step(y, X)

    assert_series_equal(y, y_before)
    assert_frame_equal(X, X_before)
    y.iloc[:], X.iloc[:] = 0, 0
    assert_frame_equal(model.predict(3, X_before), before)


def test_the_summary_says_what_was_chosen_and_why(model):
    summary = model.summary()
    assert summary.split()[:2] == ["Method:", model.method]
    assert model.reason_ in summary
    assert "132 observations, from 1949-01-01 to 1959-12-01" in summary


def test_the_plot_shows_the_forecast(model):
    lines = model.plot(5).axes[0].lines
    expected = model.predict(5)["forecast"]
    assert any(np.array_equal(line.get_ydata()[-5:], expected) for line in lines)


def test_a_pickled_model_predicts_the_same(model):
    restored = pickle.loads(pickle.dumps(model))
    assert_frame_equal(restored.predict(6, level=80), model.predict(6, level=80))


def test_a_clone_has_the_options_and_no_fit():
    network = Ridge(alpha=2.0)
    model = rc.RBFForecaster(lags=[1, 12], network=network).fit(AIRLINE)
    twin = clone(model).set_params(network__alpha=5.0, horizon=3)

    assert model.model_.method == "iterated"
    assert not hasattr(network, "coef_")
    assert model.get_params()["network__alpha"] == 2.0
    assert (
        repr(twin) == "RBFForecaster(lags=[1, 12], network=Ridge(alpha=5.0), horizon=3)"
    )
    with pytest.raises(rc.DataError, match="not fitted"):
        twin.predict(3)


def test_season_length_overrides_the_calendar():
    def seasons(season_length):
        model = rc.RBFForecaster("direct", season_length=season_length)
        return model.fit(AIRLINE).model_.seasons

    assert [seasons(None), seasons(1), seasons([12, 4])] == [(12,), (), (4, 12)]


def test_update_takes_known_values_that_a_spreadsheet_has_rounded():
    y = AIRLINE / 7
    rounded = y.map("{:.15g}".format).astype(float)

    model = rc.RBFForecaster().fit(y[:-3]).update(rounded)

    assert model.predict(1).index[0] == pd.Timestamp("1961-01-01")


def test_the_one_call_forecast_says_once_how_many_values_it_filled(caplog):
    y = rc.datasets.load("airline").astype(float)
    rc.forecast(y, 3)
    assert caplog.messages == []

    rc.forecast(y.drop(y.index[[20, 50]]), 3)

    assert len(caplog.messages) == 1
    assert "Filled 2 missing values" in caplog.text
