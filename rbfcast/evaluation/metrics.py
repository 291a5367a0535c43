"""Scores of backtest forecasts. Arrays have shape (n_windows, n_series, h)."""

import numpy as np

from rbfcast.arrays import Array, Vector
from rbfcast.engine.batch import Batch

Axes = int | tuple[int, ...]
# Changes this small beside the values are rounding, not variation.
ROUNDING = 1e-12


def mase_scales(batch: Batch, season: int) -> Array:
    """Return each series' mean absolute seasonal change, shape (n_series, n_dims).

    A series with no such change falls back on one-step changes, then on NaN.
    """
    firsts = batch.offsets[:-1]
    ages = np.arange(len(batch.values)) - np.repeat(firsts, batch.lengths)
    floor = ROUNDING * np.fmax.reduceat(np.abs(batch.values), firsts)
    scales = np.full(floor.shape, np.nan)
    for lag in sorted({1, season}):
        changes = np.abs(batch.values - np.roll(batch.values, lag, axis=0))
        known = ~np.isnan(changes) & (ages >= lag)[:, None]
        totals = np.add.reduceat(np.where(known, changes, 0), firsts)
        means = totals / np.add.reduceat(known, firsts, dtype=int).clip(1)
        scales = np.where(means > floor, means, scales)
    return scales


def fallback_scales(batch: Batch) -> Array:
    """Return a scale for series whose past has none, shape (n_series * n_dims, 1).

    It comes from the whole series, or is the size of a constant one.
    """
    sizes = np.abs(batch.values[batch.offsets[:-1]])
    scales = mase_scales(batch, 1)
    return np.where(np.isnan(scales), np.where(sizes, sizes, 1), scales).reshape(-1, 1)


def average(losses: Array, scored: Array, axes: Axes) -> Array:
    """Return the mean over scored cells; a NaN or infinite loss there is kept."""
    with np.errstate(invalid="ignore"):
        return np.where(scored, losses, 0).sum(axes) / scored.sum(axes)


def scaled_errors(actual: Array, forecast: Array, scales: Array) -> Array:
    """Return forecast minus actual over the scale, with rounding set to zero."""
    errors = forecast - actual
    return (
        np.where(np.abs(errors) < 1e3 * ROUNDING * np.abs(actual), 0, errors) / scales
    )


def score(
    actual: Array, values: Array, scales: Array, levels: tuple[float, ...], axes: Axes
) -> dict[str, Array]:
    """Average each loss over ``axes``.

    ``values`` stacks the forecast, then the low and high bound of each level.
    """
    scored = ~np.isnan(actual)
    errors = values[0] - actual
    sizes = np.abs(actual) + np.abs(values[0])
    losses = {
        "mae": np.abs(errors),
        "rmse": errors**2,
        "smape": 200 * np.abs(errors) / np.where(sizes == 0, 1, sizes),
        "mase": np.abs(scaled_errors(actual, values[0], scales)),
        "bias": errors,
    }
    for level, low, high in zip(levels, values[1::2], values[2::2], strict=True):
        missed = np.abs(scaled_errors(actual, np.clip(actual, low, high), scales))
        losses[f"coverage_{level:g}"] = 100 * (1 - np.sign(missed))
        # Gneiting and Raftery's (2007) interval score, scaled as MASE is.
        width = (high - low) / scales
        losses[f"interval_score_{level:g}"] = width + 200 / (100 - level) * missed
    means = {name: average(loss, scored, axes) for name, loss in losses.items()}
    return means | {"rmse": np.sqrt(means["rmse"])}


def skill(mase: Array, reference: Array) -> Array:
    """Return the share of the reference's error that is removed, if it has any."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(reference > 0, mase / reference, np.nan)
    return np.where(mase == reference, 0, 1 - ratios)


def autocorrelation(values: Array, n_lags: int) -> Vector:
    """Return lags 1 to ``n_lags``, pooled over rows; NaN marks missing values."""
    known = ~np.isnan(values)
    means = np.nan_to_num(average(values, known, 1))
    centered = np.where(known, values - means[:, None], 0)
    products = [
        np.sum(centered[:, k:] * centered[:, :-k]) for k in range(1, n_lags + 1)
    ]
    return np.array(products) / (np.sum(centered**2) or 1)
