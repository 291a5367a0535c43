import numpy as np
import pytest

from rbfcast import datasets
from rbfcast.engine.batch import Batch
from rbfcast.engine.seasons import detect_seasons


@pytest.mark.parametrize("season", [4, 7, 9, 12, 24, 30])
def test_a_season_is_found_under_a_trend_and_noise(season):
    rng = np.random.default_rng(season)
    values = np.tile(rng.normal(size=season), 20)
    values += 0.05 * np.arange(len(values)) + 0.3 * rng.normal(size=len(values))

    assert detect_seasons(Batch.of(values)) == (season,)


def test_a_day_and_its_week_are_both_found():
    hours = np.arange(24 * 7 * 8)
    values = np.sin(2 * np.pi * hours / 24) - 0.7 * (hours // 24 % 7 > 4)
    values += 0.2 * np.random.default_rng(0).normal(size=len(hours))

    assert detect_seasons(Batch.of(values)) == (24, 168)


@pytest.mark.parametrize(("name", "season"), [("airline", 12), ("co2", 52.18)])
def test_real_series_show_their_year(name, season):
    assert detect_seasons(Batch.of(datasets.load(name).to_numpy())) == (season,)


@pytest.mark.parametrize("n", [30, 100, 1000])
def test_noise_and_random_walks_rarely_show_a_season(n):
    noise = np.random.default_rng(n).normal(size=(50, n))
    found = [detect_seasons(Batch.of(row)) for row in [*noise, *noise.cumsum(axis=1)]]

    assert sum(map(bool, found)) <= 8


@pytest.mark.parametrize("n", [20, 25, 30, 35])
def test_plain_growth_has_no_season(n):
    assert detect_seasons(Batch.of(100 * 1.05 ** np.arange(n))) == ()
