"""Small real series, and generators of chaotic ones."""

from pathlib import Path

import numpy as np
import pandas as pd

from rbfcast.arrays import Matrix, Vector
from rbfcast.errors import DataError

# The frequency of each file's first column, where that column holds dates.
_FREQUENCIES = {
    "airline": "MS",
    "co2": "W-SAT",
    "grunfeld": None,
    "laser": None,
    "seatbelts": "MS",
    "sunspots": "YS",
}
# Mackey-Glass results are conventionally reported for Euler steps of 0.1.
_EULER_STEPS_PER_VALUE = 10
# Short enough to follow an exact solution to three decimals for a time unit.
_LONGEST_LORENZ_STEP = 0.005


def names() -> list[str]:
    """Return the names that `load` accepts."""
    return list(_FREQUENCIES)


def load(name: str) -> pd.Series | pd.DataFrame:
    """Return a bundled data set.

    Parameters
    ----------
    name
        ``"airline"``, ``"co2"``, ``"laser"`` and ``"sunspots"`` are Series.
        ``"grunfeld"`` is a long frame of 11 series. ``"seatbelts"`` is a frame
        of the target ``drivers`` and three regressors.
    """
    if name not in _FREQUENCIES:
        raise DataError(f"There is no data set {name!r}. Choose from {names()}.")
    package = Path(__file__).parent
    # A wheel holds the files inside the package; a checkout holds them beside it.
    folder = package / "bundled"
    if not folder.is_dir():
        folder = package.parent / "datasets"
    table = pd.read_csv(folder / f"{name}.csv")
    if freq := _FREQUENCIES[name]:
        dates = table.pop(table.columns[0]).astype(str)
        table.index = pd.DatetimeIndex(dates, freq=freq)
    return table.iloc[:, 0].astype(float) if table.shape[1] == 1 else table


def logistic_map(n: int, r: float = 4.0, x0: float = 0.3) -> Vector:
    """Return ``n`` values of ``x <- r x (1 - x)``, the first of which is ``x0``."""
    values, x = _allocate(n), x0
    for i in range(n):
        values[i] = x
        x = r * x * (1 - x)
    return values


def henon(
    n: int, a: float = 1.4, b: float = 0.3, x0: tuple[float, float] = (0.0, 0.0)
) -> Matrix:
    """Return ``n`` states of ``(x, y) <- (1 - a x^2 + y, b x)``, shape (n, 2).

    The first row is ``x0``.
    """
    states, (x, y) = _allocate(n, 2), x0
    for i in range(n):
        states[i] = x, y
        x, y = 1 - a * x * x + y, b * x
    return states


def mackey_glass(
    n: int, tau: float = 17, x0: float = 1.2, discard: int = 1000
) -> Vector:
    """Return ``n`` values, one time unit apart, of the Mackey-Glass equation.

    ``x'(t) = 0.2 x(t - tau) / (1 + x(t - tau)^10) - 0.1 x(t)`` is integrated by
    Euler steps of 0.1 from the constant history ``x0``. The first ``discard``
    values, in which the series settles on its attractor, are dropped.
    """
    values, step = _allocate(n), 1 / _EULER_STEPS_PER_VALUE
    delay = round(tau * _EULER_STEPS_PER_VALUE)
    past, x = [x0] * (delay + 1), x0
    for i in range(-discard, n):
        if i >= 0:
            values[i] = x
        for k in range(_EULER_STEPS_PER_VALUE):
            x += step * (0.2 * past[k] / (1 + past[k] ** 10) - 0.1 * x)
            past.append(x)
        del past[:_EULER_STEPS_PER_VALUE]
    return values


def lorenz(
    n: int,
    dt: float = 0.025,
    x0: tuple[float, float, float] = (1.0, 1.0, 1.0),
    discard: int = 1000,
) -> Matrix:
    """Return ``n`` states, ``dt`` apart, of the Lorenz system, shape (n, 3).

    The parameters are the classic 10, 28 and 8/3, and the integrator is
    fourth-order Runge-Kutta. The first ``discard`` states are dropped.
    """
    states, (x, y, z) = _allocate(n, 3), x0
    substeps = int(np.ceil(dt / _LONGEST_LORENZ_STEP))
    if substeps < 1:
        raise DataError(f"dt must be positive, not {dt!r}.")
    step = dt / substeps
    half = step / 2
    for i in range(-discard, n):
        if i >= 0:
            states[i] = x, y, z
        # On three numbers, plain floats are several times faster than arrays.
        for _ in range(substeps):
            x1, y1, z1 = _lorenz_velocity(x, y, z)
            x2, y2, z2 = _lorenz_velocity(x + half * x1, y + half * y1, z + half * z1)
            x3, y3, z3 = _lorenz_velocity(x + half * x2, y + half * y2, z + half * z2)
            x4, y4, z4 = _lorenz_velocity(x + step * x3, y + step * y3, z + step * z3)
            x += step / 6 * (x1 + 2 * (x2 + x3) + x4)
            y += step / 6 * (y1 + 2 * (y2 + y3) + y4)
            z += step / 6 * (z1 + 2 * (z2 + z3) + z4)
    return states


def _lorenz_velocity(x: float, y: float, z: float) -> tuple[float, float, float]:
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


def _allocate(n: int, *state_shape: int) -> Matrix:
    if not isinstance(n, int | np.integer) or n < 1:
        raise DataError(f"n must be a whole number of at least 1, not {n!r}.")
    return np.empty((n, *state_shape))
