"""Exponential smoothing (ETS).

The recursion runs for a whole grid of smoothing parameters at once, so a few
passes over the series replace an optimizer's hundreds.
"""

from dataclasses import dataclass
from itertools import product
from math import isnan

import numpy as np

from rbfcast.arrays import Matrix, Vector
from rbfcast.evaluation.baselines.seasonal import interpolate, seasonal_indices

# Parameters are (alpha, beta / alpha, gamma / (1 - alpha), phi), within these limits.
LOWEST = np.array([1e-3, 1e-4, 1e-4, 0.8])
HIGHEST = np.array([0.9999, 0.9999, 0.9999, 0.98])
COARSE = (
    (0.03, 0.15, 0.35, 0.6, 0.9),
    (0.002, 0.05, 0.25, 0.7),
    (0.002, 0.15, 0.5),
    (0.86, 0.96),
)
# Each refinement tries a step either way from the best so far, then halves the step.
FIRST_STEP = np.array([0.12, 0.06, 0.1, 0.03])
N_REFINEMENTS = 3
# Short series often suggest a slope that chases the noise. Adding this multiple of
# beta / alpha to the deviance keeps a restless slope for data that demands one.
SLOPE_PENALTY = 20.0
TRENDS = ("N", "A", "Ad")
# The first level and slope are a line through this many values (Hyndman et al., 2008).
N_INITIAL = 10
TINY = 1e-24


@dataclass(frozen=True)
class Ets:
    """A fitted model; ``season`` is 1 if it has none."""

    multiplicative_errors: bool
    trend: str
    season: int
    multiplicative_season: bool
    parameters: Vector
    variance: float

    def predict(self, values: Vector, regressors: Matrix) -> tuple[Vector, Vector]:
        """Return the mean and standard deviation at the rows past ``values``."""
        n, h = len(values), len(regressors) - len(values)
        positive = bool(np.nanmin(values) > 0)
        padded = np.concatenate([values, np.full(h, np.nan)])
        rates = _rates(self.parameters[None], self.trend)
        form = self.season, self.multiplicative_season and positive
        mean = _smooth(padded, n, rates, *form)[n:, 0]
        # Hyndman et al. (2008), chapter 6: how an error carries j steps forward.
        alpha, beta, gamma, phi, _ = rates[:, 0]
        j = np.arange(1, h)
        carried = alpha + beta * np.cumsum(phi**j) + gamma * (j % self.season == 0)
        spread = np.sqrt(self.variance * np.cumsum(np.append(1, carried**2)))
        if self.multiplicative_errors:
            spread *= np.abs(mean)
        return mean, spread

    def __str__(self) -> str:
        season = "AM"[self.multiplicative_season] if self.season > 1 else "N"
        return f"ETS({'AM'[self.multiplicative_errors]},{self.trend},{season})"


def fit_ets(values: Vector, regressors: Matrix, season: int) -> Ets:
    """Choose the kind of error, trend and season by AICc."""
    forms = [(1, False)]
    if season > 1:
        forms += [(season, False)] + [(season, True)] * bool(np.nanmin(values) > 0)
    fits = [fit for form in forms for fit in _search(values, *form)]
    return min(fits, key=lambda fit: fit[0])[1]


def _rates(parameters: Matrix, trend: str) -> Matrix:
    """Return rows of alpha, beta, gamma, phi and whether there is a slope."""
    alpha, beta, gamma, phi = parameters.T
    sloped = np.full_like(alpha, trend != "N")
    phi = phi if trend == "Ad" else sloped
    return np.array([alpha, alpha * beta * sloped, (1 - alpha) * gamma, phi, sloped])


def _smooth(
    values: Vector, n_known: int, rates: Matrix, season: int, multiplicative: bool
) -> Matrix:
    """Return one-step predictions, shape (n_values, n_candidates).

    A missing value leaves the states on their course, which also forecasts.
    """
    alpha, beta, gamma, phi, sloped = rates
    indices = seasonal_indices(values[:n_known], season, multiplicative)
    first = interpolate(values[:n_known])[: max(N_INITIAL, 2 * season)]
    pattern = np.resize(indices, len(first))
    first = first / pattern if multiplicative else first - pattern
    times = np.arange(len(first)) - (len(first) - 1) / 2
    slope = sloped * (times @ first) / max(times @ times, TINY)
    level = first.mean() + slope * (times[0] - 1)
    # A level that follows the data closely does best to start at the first value.
    level += alpha * (first[0] - slope - level)
    seasonal = list(np.repeat(indices[:, None], len(alpha), axis=1))
    predictions = np.empty((len(values), len(alpha)))
    combine = np.multiply if multiplicative else np.add
    for t, value in enumerate(values.tolist()):
        index = seasonal[t % season]
        slope *= phi
        level += slope
        error = value - combine(level, index, out=predictions[t])
        if not isnan(value):
            if season > 1:
                step = error / level if multiplicative else error
                error = error / index if multiplicative else error
                index += gamma * step
            level += alpha * error
            slope += beta * error
    return predictions


def _search(
    values: Vector, season: int, multiplicative: bool
) -> list[tuple[float, Ets]]:
    """Return the AICc and the best model for each trend."""
    known = ~np.isnan(values)
    free = np.array([[True, t != "N", season > 1, t == "Ad"] for t in TRENDS])
    grids = [_grid(COARSE, row) for row in free]
    for refinement in range(N_REFINEMENTS + 1):
        rates = np.hstack([_rates(*pair) for pair in zip(grids, TRENDS, strict=True)])
        predictions = _smooth(values, len(values), rates, season, multiplicative)[known]
        deviance, variance = _deviance(values[known], predictions, multiplicative)
        fits, start = [], 0
        for i, grid in enumerate(grids):
            block = deviance[:, start : start + len(grid)] + SLOPE_PENALTY * grid[:, 1]
            kind, best = divmod(int(block.argmin()), len(grid))
            n = len(predictions)
            k = free[i].sum() + 1 + free[i, 1] + season
            penalty = 2 * k * n / (n - k - 1) if n > k + 1 else k / TINY
            unbiased = variance[kind, start + best] * n / max(n - k + 1, 1)
            model = Ets(
                bool(kind), TRENDS[i], season, multiplicative, grid[best], unbiased
            )
            fits.append((block[kind, best] + penalty, model))
            start += len(grid)
            around = grid[best, :, None] + np.outer(
                FIRST_STEP / 2**refinement, [0, -1, 1]
            )
            grids[i] = _grid(around, free[i]).clip(LOWEST, HIGHEST)
    return fits


def _grid(axes: Matrix | tuple[tuple[float, ...], ...], free: Vector) -> Matrix:
    """Return every combination of the free parameters; the others go unused."""
    choices = [a if f else [x] for a, f, x in zip(axes, free, LOWEST, strict=True)]
    return np.array(list(product(*choices)))


def _deviance(
    values: Vector, predictions: Matrix, multiplicative_season: bool
) -> tuple[Matrix, Matrix]:
    """Return -2 log likelihood and variance under additive and relative errors."""
    errors = values[:, None] - predictions
    variance = np.mean([errors**2, (errors / predictions) ** 2], axis=1)
    deviance = len(values) * np.log(variance + TINY)
    deviance[1] += 2 * np.log(predictions).sum(axis=0)
    if multiplicative_season:
        deviance[0] = np.inf  # Additive errors can drive its states through zero.
    if values.min() <= 0:
        deviance[1] = np.inf
    return np.where(np.isnan(deviance), np.inf, deviance), variance
