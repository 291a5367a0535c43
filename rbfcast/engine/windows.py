"""Turn values ordered in time into rows of lags and their targets."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rbfcast.arrays import Array, Indices, Matrix
from rbfcast.errors import DataError
from rbfcast.limits import MAX_GRID_VALUES, MAX_HORIZON, MAX_LAG, check_count


def lag_steps(lags: int | Iterable[int]) -> Indices:
    """Return a count or a list of lags as distinct steps back, oldest first."""
    if isinstance(lags, Iterable) and not isinstance(lags, str):
        steps = {check_count(lag, "Each lag", MAX_LAG) for lag in lags}
        if not steps:
            raise DataError("lags is empty. Give a count, or a list such as [1, 12].")
        return np.array(sorted(steps, reverse=True))
    return np.arange(check_count(lags, "lags", MAX_LAG), 0, -1)


def make_windows(
    values: Any, lags: int | Iterable[int], horizon: int = 1
) -> tuple[Matrix, Array]:
    """Return the rows ``(X, target)`` on which a regressor learns to forecast.

    Parameters
    ----------
    values
        Shape (n,), or (n, n_columns) for several columns, oldest first.
    lags
        How many of the latest values to use, or a list of steps back, where 1 is
        the latest.
    horizon
        How many values ahead make one target.

    Returns
    -------
    X : (n_windows, n_lags * n_columns)
        Oldest lag first, with the columns of one time side by side. Windows
        that touch a missing value are left out.
    target : (n_windows, horizon * n_columns)
        Nearest step first. One step of 1-D ``values`` has shape (n_windows,).

    Examples
    --------
    >>> make_windows([1, 2, 3, 4], lags=2)
    (array([[1., 2.],
           [2., 3.]]), array([3., 4.]))
    """
    steps = lag_steps(lags)
    horizon = check_count(horizon, "horizon", MAX_HORIZON)
    series = _as_numbers(values)
    table = series[:, None] if series.ndim == 1 else series
    rows = np.arange(steps[0], len(table) - horizon + 1)
    if not len(rows):
        raise DataError(
            f"A window needs {steps[0] + horizon} values, but there are "
            f"{len(table)}. Use fewer lags or a shorter horizon."
        )
    size = len(rows) * (len(steps) + horizon) * table.shape[1]
    check_count(size, "The number of values in the windows", MAX_GRID_VALUES)
    X = table[rows[:, None] - steps].reshape(len(rows), -1)
    target = table[rows[:, None] + np.arange(horizon)].reshape(len(rows), -1)
    if np.isnan(table).any():
        whole = ~(np.isnan(X).any(axis=1) | np.isnan(target).any(axis=1))
        X, target = X[whole], target[whole]
    return X, target[:, 0] if series.ndim == 1 and horizon == 1 else target


def _as_numbers(values: Any) -> Array:
    try:
        series = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"values must all be numbers: {error}.") from error
    if series.ndim not in (1, 2) or not series.size:
        raise DataError(
            f"values has shape {series.shape}. Give (n,) or (n, n_columns), not empty."
        )
    if np.isinf(series).any():
        row = np.argwhere(np.isinf(series))[0, 0]
        raise DataError(f"values is infinite at row {row}. Make it a number or NaN.")
    return series
