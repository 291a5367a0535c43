"""The interface of methods that see one series at a time."""

from typing import NamedTuple, Protocol

from rbfcast.arrays import Matrix, Vector


class Past(NamedTuple):
    """One series up to an origin.

    ``values`` has NaN in gaps, ``regressors`` has a row for each value and each
    step ahead, and ``start`` is the grid position of the first row.
    """

    values: Vector
    regressors: Matrix
    start: int


class Fitted(Protocol):
    """A method with its parameters chosen; ``str`` describes it."""

    def predict(self, past: Past) -> tuple[Vector, Vector]:
        """Return the mean and standard deviation (NaN if unknown) of each step."""


def main_season(seasons: tuple[float, ...]) -> int:
    """Return the lag of the seasonal naive forecast: the shortest season, or 1."""
    return round(seasons[0]) if seasons else 1
