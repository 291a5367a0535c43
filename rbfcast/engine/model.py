"""What the engine is asked for, and what every fitted method offers."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from rbfcast.arrays import Array, Indices, Matrix, Vector
from rbfcast.engine.batch import Batch


@dataclass(frozen=True)
class Settings:
    """The user's choices, already checked.

    Attributes
    ----------
    horizon
        The horizon to tune for; None leaves it to the method.
    seasons
        Season lengths in steps, shortest first, as stated or as the calendar
        implies; some may be too long for the data. None means unknown.
    """

    method: str = "auto"
    lags: int | tuple[int, ...] | None = None
    network: Any = None
    horizon: int | None = None
    seasons: tuple[float, ...] | None = None
    seed: int = 0


class Model(Protocol):
    """A fitted method: a frozen dataclass of arrays, numbers and such dataclasses.

    It holds no series, so it forecasts any ``past``. ``future`` holds the
    regressors of the steps ahead, shape (n_series, h, n_regressors).
    """

    method: ClassVar[str]

    @property
    def seasons(self) -> tuple[float, ...]:
        """The season lengths in use."""

    def predict(self, past: Batch, future: Array, probabilities: Vector) -> Array:
        """Return shape (1 + n_probabilities, n_series, h, n_dims).

        The point forecast comes first, then each quantile. Quantiles rise with
        the probability, and lie on their side of the point forecast.
        """

    def simulate(
        self, past: Batch, future: Array, n_paths: int, rng: np.random.Generator
    ) -> Array:
        """Return sample paths of shape (n_paths, n_series, h, n_dims)."""

    def one_step(self, batch: Batch, rows: Indices) -> Matrix:
        """Predict each of ``rows`` from the values before it: (n_rows, n_dims).

        The first row of a series has no past and gets NaN.
        """

    def describe(self) -> dict[str, str]:
        """Return what was chosen, as labels and plain words."""
