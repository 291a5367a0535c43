"""The last value, the last season, and a user's own function."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from rbfcast.arrays import Vector
from rbfcast.errors import DataError
from rbfcast.evaluation.baselines.seasonal import fill_gaps
from rbfcast.evaluation.baselines.series import Past


@dataclass(frozen=True)
class Naive:
    """Repeat the latest value seen at each phase of the season."""

    season: int

    def predict(self, past: Past) -> tuple[Vector, Vector]:
        values, regressors, _ = past
        season = self.season if len(values) >= self.season else 1
        known = np.flatnonzero(~np.isnan(values))
        latest = np.full(season, -1)
        np.maximum.at(latest, known % season, known)
        ahead = np.arange(len(values), len(regressors))
        sources = np.where(latest < 0, known[-1], latest)[ahead % season]
        lag = season if len(values) > season else 1
        squares = (values[lag:] - values[:-lag]) ** 2
        variance = np.nansum(squares) / max(np.isfinite(squares).sum(), 1)
        return values[sources], np.sqrt(variance * np.ceil((ahead - sources) / season))

    def __str__(self) -> str:
        if self.season == 1:
            return "the last value"
        return f"the value {self.season} steps earlier"


@dataclass(frozen=True)
class Function:
    """Call ``function(y, h)``, adding ``X`` if it has a parameter of that name."""

    function: Callable[..., Any]
    season: int

    def predict(self, past: Past) -> tuple[Vector, Vector]:
        values, regressors, _ = past
        h = len(regressors) - len(values)
        takes_regressors = "X" in signature(self.function).parameters
        extra = {"X": regressors.copy()} if takes_regressors else {}
        result = self.function(fill_gaps(values, self.season).copy(), h, **extra)
        mean = np.asarray(result, dtype=float).ravel()
        if len(mean) != h:
            raise DataError(f"The function returned {len(mean)} values, not h={h}.")
        return mean, np.full(h, np.nan)

    def __str__(self) -> str:
        return "your function"
