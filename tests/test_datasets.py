import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from rbfcast import DataError, datasets

SHAPES = {
    "airline": (144,),
    "co2": (2284,),
    "grunfeld": (220, 3),
    "laser": (10_093,),
    "seatbelts": (192, 4),
    "sunspots": (309,),
}


def test_every_name_loads():
    assert {name: datasets.load(name).shape for name in datasets.names()} == SHAPES


def test_airline_is_monthly_from_1949():
    airline = datasets.load("airline")
    assert airline.index.freqstr == "MS"
    assert airline["1949-01-01"] == 112
    assert airline["1960-12-01"] == 432


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(DataError, match="airline"):
        datasets.load("../pyproject")


def test_maps_start_at_x0_and_follow_their_rule():
    assert_allclose(datasets.logistic_map(3), [0.3, 0.84, 0.5376])
    assert_allclose(datasets.henon(3), [[0, 0], [1, 0], [-0.4, 0.3]])


def test_mackey_glass_is_every_tenth_euler_step():
    x = np.full(171 + 600, 1.2)
    for t in range(170, len(x) - 1):
        x[t + 1] = x[t] + 0.1 * (0.2 * x[t - 170] / (1 + x[t - 170] ** 10) - 0.1 * x[t])

    assert_allclose(datasets.mackey_glass(50, discard=10), x[170::10][10:60])


def test_lorenz_agrees_with_scipy():
    def velocity(_, state):
        x, y, z = state
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    times = 0.025 * np.arange(40)
    exact = solve_ivp(velocity, (0, 1), [1, 1, 1], t_eval=times, rtol=1e-10, atol=1e-10)

    assert_allclose(datasets.lorenz(40, discard=0), exact.y.T, atol=1e-3)


@pytest.mark.parametrize("n", [0, -1, 2.5])
def test_generators_refuse_a_bad_length(n):
    with pytest.raises(DataError, match="whole number"):
        datasets.lorenz(n)
