"""The largest requests that are accepted. Each is checked before its allocation."""

from numbers import Integral
from typing import Any

from rbfcast.errors import DataError

# More than a century of hours.
MAX_HORIZON = 1_000_000
# Values and regressors on the time grid of one process: 4 GB of float64.
MAX_GRID_VALUES = 500_000_000
# Numbers in one forecast or simulation: 2 GB of float64.
MAX_RESULT_VALUES = 250_000_000
# Regressor columns, counting each category as one.
MAX_REGRESSORS = 500
# Rows that resampling a file may make: three years of seconds.
MAX_RESAMPLED_ROWS = 100_000_000


def check_count(value: Any, name: str, limit: int) -> int:
    """Return ``value`` if it is a whole number from 1 to ``limit``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise DataError(f"{name} must be a whole number of at least 1, not {value!r}.")
    if int(value) > limit:
        raise DataError(f"{name} is {value:,}, past the limit of {limit:,}. Lower it.")
    return int(value)
