"""The forecaster as a model for ``StatsForecast(models=[...])``."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from rbfcast.arrays import Matrix, Vector
from rbfcast.data.panel import Panel
from rbfcast.data.results import check_levels, result_names
from rbfcast.forecaster import RBFForecaster

Levels = Sequence[float] | None


class RBF:
    """Forecast each series with a radial basis function network of its own.

    Parameters
    ----------
    season_length
        Steps per season. StatsForecast passes its models no dates, so by default
        the seasons are detected from the values.
    alias
        The name of the result's columns.
    **options
        Other options of `rbfcast.RBFForecaster`.
    """

    uses_exog = True

    def __init__(
        self,
        season_length: float | Sequence[float] | None = None,
        alias: str = "RBF",
        **options: Any,
    ) -> None:
        self.alias = alias
        self.forecaster = RBFForecaster(season_length=season_length, **options)

    def __repr__(self) -> str:
        return self.alias

    def new(self) -> Self:
        """Return a copy that can be fitted to another series."""
        return copy.copy(self)

    def fit(self, y: Vector, X: Matrix | None = None) -> Self:
        """Learn from one series and its regressors."""
        self.model_, self._n_rows = copy.copy(self.forecaster).fit(y, X), len(y)
        return self

    def predict(
        self, h: int, X: Matrix | None = None, level: Levels = None
    ) -> dict[str, Vector]:
        """Return ``mean``, and ``lo-80``, ``hi-80`` and so on, for the next steps."""
        forecast = self.model_.predict(h, X, level)
        columns = {"mean": forecast["forecast"].to_numpy()}
        for name, (side, each) in _interval_names(level).items():
            columns[name] = forecast[result_names([each])[side]].to_numpy()
        return columns

    def predict_in_sample(self, level: Levels = None) -> dict[str, Vector]:
        """Return the one-step predictions, with the quantiles of their errors."""
        past: Panel = self.model_.panel_
        rows = np.arange(len(past.batch.values))
        fitted = np.full(self._n_rows, np.nan)  # Leading NaN are not in the panel.
        fitted[-len(rows) :] = self.model_.one_step_arrays(past, rows)[:, 0]
        errors = past.batch.values[:, 0] - fitted[-len(rows) :]
        errors = np.abs(errors[np.isfinite(errors)])
        columns = {"fitted": fitted}
        for name, (side, each) in _interval_names(level).items():
            margin = np.percentile(errors, each) if len(errors) else np.nan
            columns[f"fitted-{name}"] = fitted + (margin if side == 2 else -margin)
        return columns

    def forecast(
        self,
        y: Vector,
        h: int,
        X: Matrix | None = None,
        X_future: Matrix | None = None,
        level: Levels = None,
        fitted: bool = False,
    ) -> dict[str, Vector]:
        """Fit and predict, leaving this model as it is."""
        model = self.new()
        if self.forecaster.horizon is None:
            model.forecaster = copy.copy(self.forecaster).set_params(horizon=h)
        return model.fit(y, X)._results(h, X_future, level, fitted)

    def forward(
        self,
        y: Vector,
        h: int,
        X: Matrix | None = None,
        X_future: Matrix | None = None,
        level: Levels = None,
        fitted: bool = False,
    ) -> dict[str, Vector]:
        """Forecast another past with the fitted weights."""
        model = self.new()
        model.model_, model._n_rows = copy.copy(self.model_).set_history(y, X), len(y)
        return model._results(h, X_future, level, fitted)

    def _results(
        self, h: int, X: Matrix | None, level: Levels, fitted: bool
    ) -> dict[str, Vector]:
        return self.predict(h, X, level) | (
            self.predict_in_sample(level) if fitted else {}
        )


def _interval_names(level: Levels) -> dict[str, tuple[int, float]]:
    """Map names, in StatsForecast's order, to a place in `result_names` and a level."""
    check_levels(level)
    levels = sorted(level or ())
    lows = {f"lo-{each}": (1, each) for each in reversed(levels)}
    return lows | {f"hi-{each}": (2, each) for each in levels}
