"""Regression with seasonal ARIMA errors, with the orders chosen automatically.

The search is Hyndman and Khandakar's (2008). Candidates are estimated by
conditional least squares, which is many times quicker than maximum likelihood;
statsmodels tests for differencing and forecasts with the Kalman filter.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import lstsq
from scipy.optimize import leastsq
from scipy.signal import lfilter
from statsmodels.tsa.seasonal import STL
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.stattools import kpss

from rbfcast.arrays import Indices, Matrix, Vector
from rbfcast.evaluation.baselines.seasonal import fill_gaps

# Orders are (p, q, P, Q, constant). Limits and starts are those of R's auto.arima.
Orders = tuple[int, ...]
MAX_ORDERS = (5, 5, 2, 2, 1)
STARTS = ((0, 0, 0, 0, 1), (1, 0, 1, 0, 1), (0, 1, 0, 1, 1), (2, 2, 1, 1, 1))
MOVES = [
    *((0, 0, a, b, 0) for a, b in product((-1, 0, 1), repeat=2) if a or b),
    *((a, b, 0, 0, 0) for a, b in product((-1, 0, 1), repeat=2) if a or b),
    (0, 0, 0, 0, -1),
    (0, 0, 0, 0, 1),
]
SIGNS = (-1, 1, -1, 1)
# A looser fit than this changes the AICc enough to change the choice.
SOLVER = {"col_deriv": True, "ftol": 1e-3, "maxfev": 25}
STRONG_SEASON = 0.64
KPSS_CRITICAL_5_PERCENT = 0.463
# Roots nearer the unit circle than this make forecasts numerically unstable.
MIN_ROOT = 1.01
# Values arrive with a magnitude near 1, so variation below this is rounding.
ROUNDING = 1e-12
# The Kalman filter is slow for long seasons, and has forgotten older rows.
FILTERED_ROWS = 500


@dataclass(frozen=True)
class Arima:
    """A fitted model. ``arma`` holds the AR, MA, seasonal AR and seasonal MA terms."""

    orders: Orders
    d: int
    seasonal_d: int
    season: int
    arma: Vector
    columns: Indices
    weights: Vector
    variance: float

    def predict(self, values: Vector, regressors: Matrix) -> tuple[Vector, Vector]:
        """Return the mean and standard deviation at the rows past ``values``."""
        p, q, sp, sq, _ = self.orders
        n, h = len(values), len(regressors) - len(values)
        design = _with_constant(regressors, self.d + self.seasonal_d)
        explained = design[:, self.columns] @ self.weights
        errors = (values - explained[:n])[-FILTERED_ROWS:]
        # The filter starts integrated states near zero, so the data must too.
        origin = np.nanmean(errors) if self.d + self.seasonal_d else 0.0
        seasonal = (sp, self.seasonal_d, sq)
        model = SARIMAX(
            np.concatenate([errors - origin, np.full(h, np.nan)]),
            order=(p, self.d, q),
            seasonal_order=(*seasonal, self.season if any(seasonal) else 0),
        )
        model.update(np.append(self.arma, 1.0))
        # Stored state covariances would take gigabytes for long horizons.
        model.ssm.set_conserve_memory(
            memory_no_predicted_cov=True,
            memory_no_filtered=True,
            memory_no_gain=True,
            memory_no_smoothing=True,
        )
        mean = model.ssm.filter().forecasts[0, -h:] + origin + explained[n:]
        ar, ma = _polynomials(_factors(self.arma, self.orders, self.season))
        for lag in [1] * self.d + [self.season] * self.seasonal_d:
            ar = np.convolve(ar, np.r_[1, np.zeros(lag - 1), -1])
        psi = lfilter(ma, ar, np.eye(1, h)[0])
        return mean, np.sqrt(self.variance * np.cumsum(psi**2))

    def __str__(self) -> str:
        p, q, sp, sq, constant = self.orders
        text = f"ARIMA({p},{self.d},{q})"
        if sp or sq or self.seasonal_d:
            text += f"({sp},{self.seasonal_d},{sq})[{self.season}]"
        if constant:
            text += " with drift" if self.d + self.seasonal_d else " with a mean"
        return text + (" and regressors" if self.columns.any() else "")


def fit_arima(values: Vector, regressors: Matrix, season: int) -> Arima:
    """Choose the differencing by tests, then the orders by stepwise AICc."""
    filled = fill_gaps(values, season)
    d, seasonal_d = _choose_differencing(filled, regressors, season)
    table = np.column_stack([filled, _with_constant(regressors, d + seasonal_d)])
    for lag in [1] * d + [season] * seasonal_d:
        table = table[lag:] - table[:-lag]
    observed = ~np.isnan(values[len(values) - len(table) :])
    usable = _independent_columns(table[observed, 1:])
    # Ordinary lags stop short of the season, which has terms of its own.
    ordinary, seasonal = (season - 1, 2) if season > 1 else (MAX_ORDERS[0], 0)
    limits = np.minimum(
        MAX_ORDERS, [ordinary] * 2 + [seasonal] * 2 + [d + seasonal_d < 2]
    )

    def columns(orders: Orders) -> Indices:
        return usable if orders[4] else usable[usable > 0]

    fits: dict[Orders, tuple[float, Vector, float]] = {}
    simplest: Orders = (0, 0, 0, 0, int(d + seasonal_d == 0))
    best, candidates = simplest, np.array([simplest, *np.minimum(STARTS, limits)])
    while True:
        allowed = ((candidates >= simplest) & (candidates <= limits)).all(axis=1)
        for orders in map(tuple, candidates[allowed].tolist()):
            if orders not in fits:
                design = table[:, 1 + columns(orders)]
                squares = SumOfSquares(table[:, 0], design, observed, orders, season)
                fits[orders] = _estimate(squares)
        leader = min(fits, key=lambda orders: fits[orders][0])
        if leader == best and len(candidates) == len(MOVES):
            break
        best, candidates = leader, np.add(leader, MOVES)
    _, parameters, variance = fits[best]
    arma, weights = np.split(parameters, [sum(best[:4])])
    return Arima(best, d, seasonal_d, season, arma, columns(best), weights, variance)


def _with_constant(regressors: Matrix, n_differences: int) -> Matrix:
    """Put first the column that differencing turns into a constant."""
    constant = np.arange(len(regressors)) ** n_differences
    return np.column_stack([constant, regressors])


def _independent_columns(design: Matrix) -> Indices:
    """Return the constant, and the later columns that add to those before them."""
    kept = [0]
    for column in range(1, design.shape[1]):
        room = len(kept) < len(design) // 2
        if room and np.linalg.matrix_rank(design[:, [*kept, column]]) > len(kept):
            kept.append(column)
    return np.array(kept)


def _choose_differencing(
    values: Vector, regressors: Matrix, season: int
) -> tuple[int, int]:
    design = _with_constant(regressors, 0)
    design = design[:, _independent_columns(design)]
    rest = values - design @ lstsq(design, values)[0]
    d = seasonal_d = 0
    if season > 1 and rest.std() > ROUNDING:
        parts = STL(rest, season, seasonal=11, seasonal_deg=0).fit(inner_iter=2)
        detrended = np.var(parts.resid + parts.seasonal)
        if np.var(parts.resid) + ROUNDING**2 < (1 - STRONG_SEASON) * detrended:
            seasonal_d, rest = 1, rest[season:] - rest[:-season]
    while d < 2 and len(rest) > 3 and rest.std() > ROUNDING:
        n_lags = int(3 * np.sqrt(len(rest)) / 13)
        if kpss(rest, nlags=n_lags)[0] < KPSS_CRITICAL_5_PERCENT:
            break
        d, rest = d + 1, np.diff(rest)
    return d, seasonal_d


def _factors(parameters: Vector, orders: Orders, season: int) -> list[Vector]:
    """Return the AR, MA, seasonal AR and seasonal MA lag polynomials."""
    factors, start = [], 0
    for count, sign, lag in zip(orders, SIGNS, (1, 1, season, season), strict=False):
        factor = np.zeros(1 + count * lag)
        factor[0], factor[lag::lag] = 1, sign * parameters[start : start + count]
        factors.append(factor)
        start += count
    return factors


def _polynomials(factors: list[Vector]) -> tuple[Vector, Vector]:
    """Multiply out the AR and the MA factors."""
    ar, ma, seasonal_ar, seasonal_ma = factors
    # The trailing zero keeps lfilter off its slow path for pure AR models.
    return np.convolve(ar, seasonal_ar), np.append(np.convolve(ma, seasonal_ma), 0.0)


def _is_stable(parameters: Vector, orders: Orders, radius: float) -> bool:
    """Whether every factor's roots lie outside ``radius``, by the Schur-Cohn test."""
    terms = iter(parameters.tolist())
    for count, sign in zip(orders, SIGNS, strict=False):
        c = [sign * next(terms) * radius**power for power in range(1, count + 1)]
        while c:
            last = c.pop()
            if not abs(last) < 1:
                return False
            c = [
                (a - last * b) / (1 - last**2) for a, b in zip(c, c[::-1], strict=True)
            ]
    return True


@dataclass(frozen=True)
class SumOfSquares:
    """One candidate's residuals, with zeros before the start, and their Jacobian.

    The parameters are the ARMA terms, then the weights of ``design``'s columns.
    """

    target: Vector
    design: Matrix
    observed: Vector
    orders: Orders
    season: int

    def residuals(self, parameters: Vector) -> Vector:
        if not _is_stable(parameters, self.orders, 1.0):
            return np.full(len(self.target), 1 / ROUNDING)
        ar, ma = _polynomials(_factors(parameters, self.orders, self.season))
        return lfilter(ar, ma, self._unexplained(parameters)) * self.observed

    def jacobian(self, parameters: Vector) -> Matrix:
        """Return shape (n_parameters, n_rows)."""
        factors = _factors(parameters, self.orders, self.season)
        ar, ma = _polynomials(factors)
        errors = lfilter(ar, ma, self._unexplained(parameters))
        rows, row = np.zeros((len(parameters), len(errors))), 0
        for factor, step in zip(factors, (1, 1, self.season, self.season), strict=True):
            if len(factor) > 1:
                # For AR and MA factors alike, the slope is -B^lag e / factor(B).
                slope = lfilter([-1.0], factor, errors)
                for lag in range(step, len(factor), step):
                    rows[row, lag:] = slope[:-lag]
                    row += 1
        if self.design.size:
            rows[row:] = lfilter(-ar, ma, self.design.T)
        return rows * self.observed

    def _unexplained(self, parameters: Vector) -> Vector:
        return self.target - self.design @ parameters[sum(self.orders[:4]) :]


def _estimate(squares: SumOfSquares) -> tuple[float, Vector, float]:
    """Return the AICc, the parameters and the variance of the innovations."""
    orders, n_arma = squares.orders, sum(squares.orders[:4])
    n, k = int(squares.observed.sum()), n_arma + squares.design.shape[1]
    parameters = np.zeros(k)
    reach = max(orders[2:4]) * squares.season
    if n_arma and n < max(2 * k + 2, 1.5 * reach):
        return np.inf, parameters, np.inf
    if squares.design.size:
        parameters[n_arma:] = np.linalg.lstsq(squares.design, squares.target)[0]
    if n_arma:
        slopes = squares.jacobian
        parameters = leastsq(squares.residuals, parameters, (), slopes, **SOLVER)[0]
    if not _is_stable(parameters, orders, MIN_ROOT):
        return np.inf, parameters, np.inf
    total = float(np.sum(squares.residuals(parameters) ** 2))
    penalty = 2 * (k + 1) * n / max(n - k - 2, 0.1)
    aicc = n * np.log(total / max(n, 1) + ROUNDING**2) + penalty
    return aicc, parameters, total / max(n - k, 1)
