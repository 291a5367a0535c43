"""The forecaster as an sktime estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from rbfcast.data.results import result_names
from rbfcast.forecaster import RBFForecaster

# Levels in percent that stand in for the quantiles 0.5 (just about), 0 and 1.
_NARROWEST, _WIDEST = 1.001, 99.999


class SktimeRBF(BaseForecaster):
    """Forecast with a radial basis function network, inside sktime.

    The parameters are those of `rbfcast.RBFForecaster`. sktime fits each series
    of a panel, and each column of a frame, on its own.

    Examples
    --------
    >>> from rbfcast import datasets
    >>> from rbfcast.integrations.sktime import SktimeRBF
    >>> SktimeRBF().fit(datasets.load("airline")).predict(fh=[1, 6, 12]).shape
    (3,)
    """

    _tags = {  # noqa: RUF012
        "authors": "rbfcast developers",
        "maintainers": "rbfcast developers",
        "capability:missing_values": True,
        "capability:non_contiguous_X": False,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:random_state": True,
        "capability:update": True,
        "property:randomness": "derandomized",
        "requires-fh-in-fit": False,
    }

    def __init__(
        self,
        method: str = "auto",
        lags: int | Sequence[int] | None = None,
        network: Any = None,
        horizon: int | None = None,
        season_length: float | Sequence[float] | None = None,
        bounds: tuple[float | None, float | None] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.method = method
        self.lags = lags
        self.network = network
        self.horizon = horizon
        self.season_length = season_length
        self.bounds = bounds
        self.random_state = random_state
        super().__init__()

    def _fit(self, y: pd.Series, X: pd.DataFrame | None, fh: Any) -> Self:
        options = self.get_params(deep=False)
        if self.horizon is None and fh is not None:
            options["horizon"] = max(int(self._steps(fh).max()), 1)
        # sktime keeps no data for its estimators, and a refit needs all of it.
        self._past, self._past_X = y.copy(), None if X is None else X.copy()
        self.forecaster_ = RBFForecaster(**options).fit(y, self._regressors())
        return self

    def _update(
        self, y: pd.Series, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> Self:
        if self._past_X is not None and X is not None:
            self._past_X = X.combine_first(self._past_X)
        # The cutoff has moved to the end of y, which may be before the old one.
        self._past = y.combine_first(self._past).loc[: y.index[-1]]
        if update_params:
            self.forecaster_.fit(self._past, self._regressors())
        else:
            self.forecaster_.set_history(self._past, self._regressors())
        return self

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.Series:
        steps, index = self._steps(fh), fh.to_absolute_index(self.cutoff)
        values = np.full(len(steps), np.nan)
        if (ahead := steps > 0).any():
            values[ahead] = self._forecast(steps[ahead], X, [])["forecast"]
        if not ahead.all():
            fitted = self.forecaster_.fitted_values()["forecast"]
            values[~ahead] = fitted.reindex(index[~ahead])
        return pd.Series(values, index, name=self._past.name)

    def _predict_quantiles(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, alpha: list[float]
    ) -> pd.DataFrame:
        levels = np.clip(
            [abs(200 * a - 100) for a in alpha], _NARROWEST, _WIDEST
        ).round(9)
        sides = [0 if a == 0.5 else 1 if a < 0.5 else 2 for a in alpha]
        names = [result_names([v])[i] for v, i in zip(levels, sides, strict=True)]
        return pd.DataFrame(
            self._forecast(self._steps(fh), X, levels)[names].to_numpy(),
            fh.to_absolute_index(self.cutoff),
            self._get_columns(method="predict_quantiles", alpha=alpha),
        )

    def _forecast(
        self, steps: Any, X: pd.DataFrame | None, levels: Any
    ) -> pd.DataFrame:
        X = None if self._past_X is None else self._regressors(X)
        return self.forecaster_.predict(int(steps.max()), X, levels).iloc[steps - 1]

    def _steps(self, fh: ForecastingHorizon) -> Any:
        return fh.to_relative(self.cutoff).to_numpy()

    def _regressors(self, X: pd.DataFrame | None = None) -> pd.DataFrame | None:
        """Return the regressors under names that cannot be taken for the target's."""
        X = self._past_X if X is None else X
        return None if X is None else X.add_prefix("X ").rename_axis("ds")

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the settings that sktime's own checks run with."""
        return [{}, {"method": "direct", "season_length": 2}]
