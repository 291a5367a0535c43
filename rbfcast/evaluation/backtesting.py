"""Forecast from past origins, and keep the forecasts beside the actual values."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from rbfcast.arrays import Array, Indices, Matrix
from rbfcast.data.panel import Panel
from rbfcast.data.results import check_levels, result_names
from rbfcast.engine.seasons import detect_seasons
from rbfcast.errors import DataError
from rbfcast.evaluation import metrics
from rbfcast.evaluation.baselines.series import main_season
from rbfcast.evaluation.models import Entrant, resolve
from rbfcast.evaluation.running import Run, run_models
from rbfcast.evaluation.splitting import Backtest, Plan, Window, make_plan
from rbfcast.forecaster import RBFForecaster
from rbfcast.limits import MAX_HORIZON, check_count, check_result


@dataclass(frozen=True)
class Backtests:
    """What several models forecast from the same origins.

    Here each column of a joint state counts as a series.

    Attributes
    ----------
    actual : (n_windows, n_series, h)
        NaN where there is nothing to score.
    scales : (n_windows, n_series, 1)
        The denominator of MASE.
    season
        The lag of the changes in that scale.
    n_borrowed
        How many series had a past too short or too regular to give that scale.
    """

    panel: Panel
    plan: Plan
    levels: tuple[float, ...]
    origins: Indices
    actual: Array
    scales: Array
    season: int
    n_borrowed: int
    runs: dict[str, Run]

    @property
    def labels(self) -> pd.Index:
        return self.panel.labels

    @property
    def scored(self) -> Array:
        return ~np.isnan(self.actual)

    def values(self, name: str) -> Array:
        """Return a model's forecast and bounds: (n_columns, n_windows, n_series, h)."""
        return by_column(self.runs[name].values)

    def score(self, run: Run, axes: metrics.Axes) -> dict[str, Array]:
        """Return each score, averaged over ``axes`` of (window, series, step)."""
        values = by_column(run.values)
        return metrics.score(self.actual, values, self.scales, self.levels, axes)

    def scaled_errors(self, name: str) -> Array:
        return metrics.scaled_errors(self.actual, self.values(name)[0], self.scales)

    def frame(self, name: str) -> pd.DataFrame:
        """Return one row for each scored forecast of a model."""
        cells = np.nonzero(self.scored.transpose(1, 0, 2))
        series, windows, steps = cells
        origins = self.origins[windows]
        values = self.values(name)[:, windows, series, steps]
        columns = {
            "origin": self.stamps(series, origins - 1),
            "step": steps + 1,
            "actual": self.actual[windows, series, steps],
            **dict(zip(result_names(self.levels), values, strict=True)),
        }
        return pd.DataFrame(self.keys(series, origins + steps) | columns)

    def keys(self, series: Indices, positions: Indices) -> dict[Any, pd.Index]:
        """Return the id and time columns of a result, under the input's names."""
        layout = self.panel.layout
        keys = {} if layout.single else {self.key(layout.id_col): self.labels[series]}
        return keys | {self.key(layout.time_col): self.stamps(series, positions)}

    def key(self, name: Any) -> Any:
        """Return a column name of the input, changed if results need it too."""
        taken = ("model", "origin", "step", "actual", *result_names(self.levels))
        return f"{name}_" if name in taken else name

    def stamps(self, series: Indices | int, positions: Indices) -> pd.Index:
        owners = np.broadcast_to(series, positions.shape) // self._n_dims
        return self.panel.stamps(owners, positions)

    def history(self, series: int) -> pd.Series:
        """Return all the values of one series."""
        owner, dim = divmod(series, self._n_dims)
        batch = self.panel.batch
        values = batch.values[batch.offsets[owner] : batch.offsets[owner + 1], dim]
        return pd.Series(
            values, self.stamps(series, batch.starts[owner] + np.arange(len(values)))
        )

    def path(self, values: Matrix, series: int, positions: Indices) -> pd.DataFrame:
        """Label one forecast and its bounds, given as (n_columns, h)."""
        stamps = self.stamps(series, positions)
        return pd.DataFrame(values.T, stamps, result_names(self.levels))

    @property
    def ahead(self) -> Matrix:
        """The positions of the steps beyond the data, shape (n_series, h)."""
        return np.repeat(self.panel.ahead(self.plan.h), self._n_dims, axis=0)

    def span(self) -> pd.Index:
        """Return the first and the last time in the data."""
        starts, ends = self.panel.batch.starts, self.panel.ends
        series = np.array([starts.argmin(), ends.argmax()])
        return self.panel.stamps(series, np.array([starts.min(), ends.max() - 1]))

    @property
    def _n_dims(self) -> int:
        return int(self.panel.batch.values.shape[1])


def by_column(values: Array) -> Array:
    """Turn (..., n_series, h, n_dims) into (..., n_series * n_dims, h)."""
    return values.swapaxes(-1, -2).reshape(*values.shape[:-3], -1, values.shape[-2])


def seasons_of(base: RBFForecaster, past: Panel) -> tuple[float, ...]:
    """Return the stated or calendar seasons, or else those that ``past`` shows."""
    seasons = base.settings(past).seasons
    return detect_seasons(past.batch) if seasons is None else seasons


def run_backtests(
    entrants: dict[str, Entrant],
    base: RBFForecaster,
    panel: Panel,
    plan: Plan,
    levels: tuple[float, ...],
    progress: bool | None,
) -> Backtests:
    """Run every model at each origin of ``plan`` that has something to score."""
    n_columns = len(entrants) * len(result_names(levels))
    check_result(n_columns, len(panel.labels), len(plan.origins) * plan.h)
    actual, windows = {}, {}
    for i, origin in enumerate(plan.origins):
        past = panel.until(origin, plan.since(origin))
        values = _spread(panel.after(past, plan.h)[0], past, panel)
        if not np.isnan(values).all():
            seasons = seasons_of(base, past)
            actual[i] = values
            windows[i] = Backtest(plan.h, seasons, origin, plan.since(origin))
    if not windows:
        raise DataError(
            "No series has values both before and after any origin, so there is "
            "nothing to score. Ask for more windows or a longer training window."
        )
    kept, truth = list(windows), np.array(list(actual.values()))
    # Seasons found in the data may differ by origin, and the scale must not.
    season = main_season(windows[kept[-1]].seasons)
    scales = np.array([_scales(panel, window, season) for window in windows.values()])
    borrowed = np.isnan(scales) & ~np.isnan(truth)
    scales = np.where(np.isnan(scales), metrics.fallback_scales(panel.batch), scales)
    groups: list[list[Window]] = [
        [windows[i] for i in group]
        for _, group in groupby(kept, lambda i: i // plan.refit_every)
    ]
    runs = run_models(entrants, panel, groups, levels, progress)
    origins, n_borrowed = np.array(plan.origins)[kept], int(borrowed.any((0, 2)).sum())
    return Backtests(
        panel, plan, levels, origins, truth, scales, season, n_borrowed, runs
    )


def _scales(panel: Panel, window: Backtest, season: int) -> Matrix:
    past = panel.until(window.origin, window.since)
    return _spread(metrics.mase_scales(past.batch, season)[:, None], past, panel)


def _spread(values: Array, past: Panel, panel: Panel) -> Matrix:
    """Turn values of ``past``'s series into a row for each column of ``panel``."""
    spread = np.full((len(panel), *values.shape[1:]), np.nan)
    spread[panel.ids.get_indexer(past.ids)] = values
    return by_column(spread)


def backtest(
    model: Any,
    y: Any,
    h: int,
    n_windows: int | None = None,
    *,
    X: Any = None,
    level: Any = None,
    step: int | None = None,
    window: int | None = None,
    refit: bool | int = True,
    progress: bool | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Forecast ``y`` from rolling origins, each time from its past alone.

    ``model`` is any one of the models that `compare` takes, and is not modified.
    The other parameters are those of `compare`. If the model fails, its error is
    raised.

    Returns
    -------
    A frame with a row for each forecast of an observed value: the id if there are
    several series, the time, ``origin`` (the last time the model saw), ``step``,
    ``actual``, ``forecast``, and ``lo-80``, ``hi-80`` and so on for each level.
    """
    if isinstance(model, RBFForecaster):
        model, options = "RBF", model.get_params(deep=False) | options
    base, panel = prepare(y, X, h, options)
    plan = make_plan(panel, h, n_windows, step, window, refit)
    entrants = {"model": resolve(model, base)}
    backtests = run_backtests(
        entrants, base, panel, plan, check_levels(level), progress
    )
    if error := backtests.runs["model"].error:
        raise error
    return panel.deliver(backtests.frame("model"))


def prepare(
    y: Any, X: Any, h: int, options: dict[str, Any]
) -> tuple[RBFForecaster, Panel]:
    """Check the options and the data, so that neither passes for a model's failure."""
    h = check_count(h, "h", MAX_HORIZON)
    base = RBFForecaster(**options)
    base.horizon = h if base.horizon is None else base.horizon
    panel = base.read(y, X)
    base.settings(panel)
    return base, panel
