import numpy as np
import pandas as pd
import pytest

import rbfcast as rc
from rbfcast.engine import selection

NOISE = np.random.default_rng(0).normal(size=600)
HOURS = pd.date_range("2024-01-01", periods=600, freq="h")
DAYS = pd.date_range("2024-01-01", periods=150)
PLAIN = {
    "airline": rc.datasets.load("airline"),
    "co2": rc.datasets.load("co2"),
    "panel": rc.datasets.load("grunfeld"),
    "noise": NOISE,
    "random walk": NOISE.cumsum(),
    "counts": np.random.default_rng(0).poisson(0.3, 400),
    "hourly": pd.Series(np.sin(np.arange(600) * np.pi / 12) ** 3 + NOISE / 10, HOURS),
}
DETERMINISTIC = {
    "short map": rc.datasets.henon(150)[:, 0],
    "dated map": pd.Series(rc.datasets.logistic_map(150), DAYS),
    "noisy map": rc.datasets.logistic_map(300) + 0.02 * NOISE[:300],
    "short flow": rc.datasets.lorenz(150, dt=0.05)[:, 0],
    "two tones": np.sin(0.3 * np.arange(60)) + np.sin(0.71 * np.arange(60)),
}


@pytest.mark.parametrize("name", PLAIN)
def test_plain_cases_go_direct_without_a_search(name, monkeypatch):
    monkeypatch.delattr(selection, "fit_iterated")

    assert rc.RBFForecaster().fit(PLAIN[name]).model_.method == "direct"


@pytest.mark.parametrize("name", DETERMINISTIC)
def test_deterministic_data_is_iterated(name):
    model = rc.RBFForecaster().fit(DETERMINISTIC[name])

    assert model.model_.method == "iterated"
    assert "look deterministic" in model.summary()


def test_validation_overrules_a_mistaken_screen(monkeypatch):
    monkeypatch.setattr(selection, "looks_deterministic", lambda *_: True)

    model = rc.RBFForecaster().fit(NOISE[:200].cumsum())

    assert model.model_.method == "direct"
    assert "not clearly better" in model.reason_
