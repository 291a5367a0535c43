"""The largest requests that are accepted. Each is checked before its allocation."""

from numbers import Integral
from typing import Any

from rbfcast.errors import DataError

# More than a century of hours.
MAX_HORIZON = 1_000_000
# Values and regressors on the time grid of one process: 4 GB of float64.
MAX_GRID_VALUES = 500_000_000
# Steps of the grid for each row given, which catches one stray date. Any input
# may use SMALL_GRID steps more.
MAX_GRID_PER_ROW = 20
SMALL_GRID = 10_000
# Sample paths of one simulation.
MAX_PATHS = 1_000_000
# Numbers in one forecast or simulation: 2 GB of float64.
MAX_RESULT_VALUES = 250_000_000
# Steps back that a lag may reach: more than a year of half-hours.
MAX_LAG = 20_000
# Regressor columns, counting each category as one.
MAX_REGRESSORS = 500
# Rows that resampling a file may make: three years of seconds.
MAX_RESAMPLED_ROWS = 100_000_000
# Units in one network. The solver holds a few square matrices of this size,
# 800 MB each.
MAX_CENTERS = 10_000
# Distinct rows in exact interpolation, which puts a unit on each.
MAX_INTERPOLATION_ROWS = MAX_CENTERS
# A network's polynomial terms and outputs, which add to the size of those matrices.
MAX_TAIL_TERMS = 5_000
MAX_OUTPUTS = 2_000


def check_count(value: Any, name: str, limit: int) -> int:
    """Return ``value`` if it is a whole number from 1 to ``limit``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise DataError(f"{name} must be a whole number of at least 1, not {value!r}.")
    if int(value) > limit:
        raise DataError(f"{name} is {value:,}, past the limit of {limit:,}. Lower it.")
    return int(value)


def check_grid(n_values: int) -> None:
    """Refuse a time grid of more than `MAX_GRID_VALUES` values and regressors."""
    if n_values > MAX_GRID_VALUES:
        raise DataError(
            f"The data would fill a grid of {n_values:,} values, past the limit of "
            f"{MAX_GRID_VALUES:,}. Resample it, or pass it as a Dask frame."
        )


def check_result(n_columns: int, n_series: int, h: int) -> None:
    """Refuse a result of more than `MAX_RESULT_VALUES` numbers."""
    if n_columns * n_series * h > MAX_RESULT_VALUES:
        raise DataError(
            f"{n_columns:,} columns for {n_series:,} series and {h:,} steps are past "
            f"the limit of {MAX_RESULT_VALUES:,} numbers. Ask for fewer at a time."
        )
