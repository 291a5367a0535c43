"""The dynamic optimized Theta method (Fiorucci et al., 2016).

It is simple exponential smoothing plus a share, ``1 - 1 / theta``, of the drift of
a line through all the values so far. The standard method fixes that share at half.
"""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from rbfcast.arrays import Matrix, Vector
from rbfcast.evaluation.baselines.seasonal import interpolate, seasonal_indices
from rbfcast.evaluation.metrics import autocorrelation

ALPHAS = np.linspace(0.1, 0.99, 19)
# The test for a season: the one-sided 5% point of the normal distribution.
SEASON_CRITICAL = 1.645
# Too few values to estimate the share get the standard method's.
MIN_VALUES, STANDARD_SHARE = 6, 0.5
TINY = 1e-24


@dataclass(frozen=True)
class Theta:
    """A fitted model; ``share`` is the part of the drift that it continues."""

    season: int
    alpha: float
    share: float
    variance: float

    def predict(self, values: Vector, regressors: Matrix) -> tuple[Vector, Vector]:
        """Return the mean and standard deviation at the rows past ``values``."""
        n, steps = len(values), np.arange(len(regressors) - len(values))
        adjusted, factor, shift = _adjust(values, self.season, len(regressors))
        level, drift, slope = _components(adjusted, self.alpha)
        mean = level[-1] + self.share * (drift[-1] + slope[-1] * steps)
        spread = np.sqrt(self.variance * (1 + self.alpha**2 * steps))
        return mean * factor[n:] + shift[n:], spread * factor[n:]

    def __str__(self) -> str:
        return "Theta" + (f" with a season of {self.season}" if self.season > 1 else "")


def fit_theta(values: Vector, regressors: Matrix, season: int) -> Theta:
    """Remove a significant season, then minimize the squared one-step errors."""
    season = season if _is_seasonal(values, season) else 1
    adjusted = _adjust(values, season, len(values))[0]
    # The line needs two values, so the third is the first with a full forecast.
    rows = np.flatnonzero(~np.isnan(values))[1:]
    rows = rows[1:] if len(rows) > 1 else rows
    fits = []
    for alpha in ALPHAS:
        level, drift, _ = _components(adjusted, alpha)
        errors, drift = adjusted[rows] - level[rows - 1], drift[rows - 1]
        share = STANDARD_SHARE
        if len(rows) >= MIN_VALUES:
            share = np.clip(errors @ drift / (drift @ drift + TINY), 0, 1)
        variance = np.sum((errors - share * drift) ** 2) / max(len(rows) - 2, 1)
        fits.append(Theta(season, alpha, share, variance))
    return min(fits, key=lambda fit: fit.variance)


def _components(values: Vector, alpha: float) -> tuple[Vector, Vector, Vector]:
    """Return the level, the line's lead over it, and the slope after each value.

    The lead is how far the line's next value lies above its own smoothed level.
    """
    changes, t = values - values[0], np.arange(1, len(values) + 1)
    means = changes.cumsum() / t
    covariances = (t * changes).cumsum() / t - means * (t + 1) / 2
    slope = 12 * covariances / np.maximum(t**2 - 1, 1)
    intercept = means - slope * (t + 1) / 2
    decay = (1 - alpha) ** t
    lead = decay * intercept + (1 - decay * (1 - alpha)) / alpha * slope
    return values[0] + lfilter([alpha], [1, alpha - 1], changes), lead, slope


def _is_seasonal(values: Vector, season: int) -> bool:
    """Whether the autocorrelation at the season's lag is significant."""
    acf = autocorrelation(values[None], season)
    error = np.sqrt((1 + 2 * np.sum(acf[:-1] ** 2)) / len(values))
    return bool(abs(acf[-1]) > SEASON_CRITICAL * error)


def _adjust(values: Vector, season: int, n: int) -> tuple[Vector, Vector, Vector]:
    """Return the values without season or gaps, and ``n`` factors and shifts back.

    Positive series use the factors, and others the shifts.
    """
    positive = bool(np.nanmin(values) > 0)
    pattern = np.resize(seasonal_indices(values, season, positive), n)
    factor, shift = (pattern, np.zeros(n)) if positive else (np.ones(n), pattern)
    adjusted = (values - shift[: len(values)]) / factor[: len(values)]
    return interpolate(adjusted), factor, shift
