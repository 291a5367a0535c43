"""Promises that hold for any data, tried on seeded random panels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import rbfcast as rc
from rbfcast.data import sampling

H = 5
pytestmark = pytest.mark.parametrize(
    ("seed", "method"), list(enumerate(4 * ["auto"] + ["direct", "iterated"]))
)


def random_panel(seed):
    """Series of unequal starts, lengths, scales and signs, with gaps."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range("1990", periods=100, freq=rng.choice(["QE", "MS", "B", "h"]))
    frames = []
    for name in "abcde":
        t = np.arange(rng.integers(0, 30), rng.integers(80, 100))
        y = rng.normal(0, 30) + rng.normal(0, 0.3) * t + 3 * np.sin(np.pi * t / 6)
        y = (y + rng.standard_t(4, len(t)).cumsum()) * 10.0 ** rng.integers(-2, 4)
        y[1:][rng.random(len(t) - 1) < 0.03] = np.nan
        frames.append(pd.DataFrame({"unique_id": name, "ds": dates[t], "y": y}))
    return pd.concat(frames, ignore_index=True)


def forecast(frame, method, level=80):
    result = rc.forecast(frame, H, level=level, method=method)
    return result.set_index(["unique_id", "ds"]).sort_index()


def test_the_forecast_scales_with_each_series(seed, method):
    frame = random_panel(seed)
    factors = pd.Series([1e-9, 3.7, 1, 1e12, 0.02], list("abcde"))
    scaled = frame.assign(y=frame["y"] * frame["unique_id"].map(factors))
    expected = forecast(frame, method)
    errors = forecast(scaled, method).div(factors, axis=0, level=0) - expected

    spreads = frame.groupby("unique_id")["y"].std()
    assert_allclose(errors.div(spreads, axis=0, level=0), 0, atol=1e-3)


def test_the_order_of_rows_does_not_matter(seed, method):
    frame = random_panel(seed)
    shuffled = frame.sample(frac=1, random_state=seed)
    assert_frame_equal(forecast(shuffled, method), forecast(frame, method), rtol=1e-5)


def test_the_order_of_series_does_not_matter_to_a_sample(seed, method, monkeypatch):
    monkeypatch.setattr(sampling, "TRAINING_SERIES", 3)
    frame = random_panel(seed)
    backward = frame.sort_values("unique_id", ascending=False, kind="stable")
    assert_frame_equal(forecast(backward, method), forecast(frame, method), rtol=1e-5)


def test_a_backtest_ignores_values_after_the_origin(seed, method):
    frame = random_panel(seed)
    model = rc.RBFForecaster(method)
    honest = rc.backtest(model, frame, H, n_windows=1, level=80)
    later = frame["ds"] >= honest["ds"].min()
    tampered = frame.assign(y=frame["y"].mask(later, frame["y"] * 1_000))
    altered = rc.backtest(model, tampered, H, n_windows=1, level=80)

    assert_frame_equal(altered.drop(columns="actual"), honest.drop(columns="actual"))


def test_one_step_predictions_ignore_later_values(seed, method):
    frame = random_panel(seed)
    dates = np.sort(frame["ds"].unique())
    model = rc.RBFForecaster(method).fit(frame[frame["ds"] < dates[-30]])
    tampered = frame.assign(y=frame["y"].mask(frame["ds"] >= dates[-20], -1e6))
    known = frame["ds"].between(dates[-30], dates[-20])

    honest, altered = (model.predict_one_step(f)[known] for f in (frame, tampered))
    assert_frame_equal(altered, honest, rtol=1e-5)


def test_intervals_are_finite_and_nested(seed, method):
    result = forecast(random_panel(seed), method, level=[50, 80, 99])
    rising = ["lo-99", "lo-80", "lo-50", "forecast", "hi-50", "hi-80", "hi-99"]

    assert np.isfinite(result.to_numpy()).all()
    assert (np.diff(result[rising], axis=1) >= 0).all()
