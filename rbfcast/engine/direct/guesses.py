"""From a block of windows to the network's inputs: guesses and a regime."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rbfcast.arrays import Array, Indices, Matrix, Vector
from rbfcast.engine.direct.certain import Overrides
from rbfcast.engine.direct.profiles import (
    LEAST_FACTOR,
    TINY,
    Profile,
    phases,
    recent_departures,
    remove_season,
)
from rbfcast.engine.direct.swings import swings

# Every weight of the network is a broken line in log step with this many knots.
N_KNOTS = 5
# Cycles over which each phase's own growth is measured, and then trusted.
GROWTH_CYCLES = 5
# Memories, from a step or two up to the longest scale, of levels and of slopes.
N_LEVELS = 6
N_SLOPES = 4
# A local slope is trusted for about this many times the span it was measured on.
SLOPE_REACH = 3.0
# From this share of zeros on, the median is useless and the mean is forecast.
INTERMITTENT = 0.35


@dataclass(frozen=True)
class Inputs:
    """What the network sees: ``forecast = base + unit * (mix of the guesses)``.

    Attributes
    ----------
    guesses : (n_windows, n_steps, n_guesses)
    regime : (n_windows, n_traits)
    shares : (1 or n_windows, n_steps, N_KNOTS)
    base, unit, spread_unit : (n_windows, n_steps)
        `spread_unit` converts the network's interval widths.
    intermittent : (n_windows,)
    """

    guesses: Array
    regime: Matrix
    shares: Array
    base: Matrix
    unit: Matrix
    spread_unit: Matrix
    intermittent: Vector
    n_seasons: int


def longest_scale(seasons: tuple[float, ...]) -> float:
    """Return the span, in steps, that the slowest guesses and the last knot have."""
    return max(36.0, 2 * max(seasons, default=0))


def knot_shares(steps: Indices, seasons: tuple[float, ...]) -> Array:
    """Return each step's share of each knot: shape (*steps.shape, N_KNOTS)."""
    place = np.minimum(np.log(steps) / np.log(longest_scale(seasons)), 1)
    distance = place[..., None] * (N_KNOTS - 1) - np.arange(N_KNOTS)
    return np.maximum(1 - np.abs(distance), 0)


@lru_cache(maxsize=256)
def _filters(length: int, seasons: tuple[float, ...]) -> tuple[Matrix, Matrix, Vector]:
    """Return linear filters for levels and for slopes, and each slope's reach."""
    age = np.arange(length - 1.0, -1, -1)[:, None]
    longest = longest_scale(seasons)
    means = np.exp(-age / np.geomspace(1.5, 1.5 * longest, N_LEVELS))
    boxes = age < [max(1, round(s * part)) for s in seasons for part in (0.25, 1)]
    lags = age == np.minimum([0, 1, 2], length - 1)
    levels = np.hstack([means, boxes, lags])

    spans = np.append(np.geomspace(2.0, longest, N_SLOPES), np.inf)
    weights = np.exp(-age / spans)
    centered = (weights * age).sum(axis=0) / weights.sum(axis=0) - age
    fitted = weights * centered / ((weights * centered**2).sum(axis=0) + TINY)
    line_ends = weights / weights.sum(axis=0) + fitted * centered[-1]
    gaps = np.minimum([1, *map(round, seasons), length], length - 1)
    chords = (1.0 * (age == 0) - (age == gaps)) / np.maximum(gaps, 1)
    reach = SLOPE_REACH * np.concatenate([spans, [1, *seasons, np.inf]])
    return (
        np.hstack([levels / levels.sum(axis=0), line_ends[:, 1:]]),
        np.hstack([fitted, chords]),
        reach,
    )


@lru_cache(maxsize=256)
def _averages(length: int, longest: float) -> Matrix:
    """Return weights for a slow, a fast and a plain mean: shape (length, 3)."""
    weights = np.exp(-np.arange(length)[::-1, None] / [longest, longest / 7, np.inf])
    return weights / weights.sum(axis=0)


def describe(windows: Matrix, seasons: tuple[float, ...], steps: Indices) -> Inputs:
    """Return the inputs at `steps`, of shape (1 or n_windows, n_steps), from 1 up."""
    size = np.abs(windows).max(axis=1, keepdims=True)
    size[size == 0] = 1.0
    values = windows / size
    lowest = values.min(axis=1)
    adjusted, profiles = values, []
    for season in seasons:
        adjusted, profile = remove_season(adjusted, season, lowest >= 0)
        profiles.append(profile)

    length = values.shape[1]
    reference = adjusted @ _filters(length, seasons)[0][:, 0]
    scale = _scale(adjusted, seasons)
    standard = (adjusted - reference[:, None]) / scale[:, None]
    height = np.where(lowest >= 0, np.maximum(reference / scale, 0), np.inf)
    guesses, traits = _trend(standard, height, seasons, steps)
    swing_guesses, swing_traits = swings(standard, steps)
    guesses, traits = [*guesses, swing_guesses], traits + swing_traits
    zeros = (values == 0).sum(axis=1) / length * (lowest >= 0)
    intermittent = zeros >= INTERMITTENT
    traits += [2 * zeros, 1.0 * intermittent, 1.0 * (lowest < 0)]

    base, factor = _seasons_ahead(reference, profiles, seasons, steps)
    unit = scale[:, None] * np.maximum(factor, LEAST_FACTOR)
    if seasons:
        # A phase that is nearly zero stays so, whatever the level does.
        damping = np.minimum(factor / LEAST_FACTOR, 1)[..., None]
        guesses = [guess * damping for guess in guesses]
    for season, profile in zip(seasons, profiles, strict=True):
        for more, more_traits in (
            _seasonal(standard, scale, profile, season, steps),
            _repeats(values, scale, season, steps, base, unit),
        ):
            guesses += more
            traits += more_traits

    base, unit = base * size, unit * size
    # Past the last knot, intervals widen as a random walk's do.
    spread_unit = unit * np.sqrt(np.maximum(steps / longest_scale(seasons), 1))
    overrides = Overrides(windows, steps, base, unit, spread_unit)
    for season in seasons:
        overrides.keep_closed(np.flatnonzero(zeros), season)
    for lag in (*map(round, seasons[::-1]), 1):
        overrides.continue_exact(size[:, 0], lag)
    return Inputs(
        np.concatenate(guesses, axis=2),
        np.array(traits).T,
        knot_shares(steps, seasons),
        base,
        unit,
        spread_unit,
        intermittent,
        len(seasons),
    )


def _seasons_ahead(
    reference: Vector,
    profiles: list[Profile],
    seasons: tuple[float, ...],
    steps: Indices,
) -> tuple[Matrix, Matrix]:
    """Return `reference` with the seasons put back, and their joint factor."""
    rows = np.arange(len(reference))[:, None]
    base = reference[:, None] + np.zeros(steps.shape)
    factor = np.ones(base.shape)
    for season, profile in zip(seasons[::-1], profiles[::-1], strict=True):
        at = rows, phases(steps - 1, season)
        base = base * profile.factor[at] + profile.offset[at]
        factor = factor * profile.factor[at]
    return base, factor


def _scale(adjusted: Matrix, seasons: tuple[float, ...]) -> Vector:
    """Return the running mean absolute change; a tenth of the size if unknown."""
    changes = np.abs(adjusted[:, 1:] - adjusted[:, :-1])
    scale = changes @ _averages(changes.shape[1], longest_scale(seasons))[:, 0]
    return np.where(scale > 0, np.maximum(scale, 1e3 * TINY), 0.1)


def _trend(
    standard: Matrix, height: Vector, seasons: tuple[float, ...], steps: Indices
) -> tuple[list[Array], list[Vector]]:
    """Return the guesses of level and slope, and the traits of the same."""
    n, length = standard.shape
    longest = longest_scale(seasons)
    level_filters, slope_filters, reach = _filters(length, seasons)
    averages = _averages(length, longest)
    changes = np.zeros_like(standard)
    np.subtract(standard[:, 1:], standard[:, :-1], out=changes[:, 1:])

    linear = standard @ level_filters[:, 1:]
    middle = np.sort(standard[:, -5:])[:, min(5, length) // 2, None]
    calm = middle + (standard - middle).clip(-2, 2) @ averages[:, :2]
    levels = np.hstack([linear, middle, calm, np.ones((n, 1))])
    # A slope that ignores jumps, and one that compounds or fades with the level.
    steady = changes.clip(-2.5, 2.5) @ averages[:, ::2]
    slopes = standard @ slope_filters
    now = np.minimum(height, 1e9) + 1
    typical = np.maximum(now + linear[:, N_LEVELS - 2], now / 3)
    compound = slopes[:, N_SLOPES - 1] * (now / typical - 1)
    slopes = np.hstack([slopes, steady, compound[:, None], np.full((n, 1), 0.2)])
    reach = np.minimum(np.append(reach, [np.inf, np.inf, longest, longest]), 1e9)
    travel = -reach * np.expm1(-steps[..., None] / reach)
    guesses = [
        np.broadcast_to(levels[:, None], (n, steps.shape[1], levels.shape[1])),
        slopes[:, None] * travel,
    ]

    spans = np.sqrt(np.minimum(reach[:-2] / SLOPE_REACH, length))
    traits = [
        *np.arcsinh(slopes[:, :-2] * spans).T,
        *np.arcsinh(levels[:, :-1]).T,
        *_roughness(standard, changes, slopes[:, N_SLOPES], averages, longest),
        np.log(now).clip(max=6.0) / 2,
        np.full(n, np.log(length)),
        np.full(n, 4.0 / length),
    ]
    return guesses, traits


def _roughness(
    standard: Matrix, changes: Matrix, drift: Vector, averages: Matrix, longest: float
) -> list[Vector]:
    """Return how changes grow with their span, which tells noise from wandering."""
    length = standard.shape[1]
    residual = standard - drift[:, None] * np.arange(length)
    lags = [1, 2, *(round(3 * (longest / 4) ** part) for part in (0, 0.33, 0.67, 1))]
    sizes = np.empty((len(lags) + 3, len(standard)))
    for row, lag in enumerate(lags):
        lag = max(min(lag, 2 * length // 3), 0)
        moves = np.abs(residual[:, lag:] - residual[:, : length - lag])
        sizes[row] = moves @ _averages(length - lag, 3 * longest)[:, 0]
    sizes[-3] = np.abs(changes[:, 1:] - changes[:, :-1]) @ averages[1:, 0]
    sizes[-2] = np.sqrt(changes**2 @ averages[:, 0])
    sizes[-1] = np.abs(changes) @ averages[:, 1]
    logs = np.log(sizes + 0.02)
    growth = 3 * (logs[1 : len(lags)] - logs[: len(lags) - 1])
    return [
        logs[0],
        *growth,
        3 * (logs[-3] - logs[0]),
        *(3 * logs[-2:]),
        np.log(np.abs(changes) @ averages[:, 2] + 0.02) * 3,
        *(2 * np.sign(changes) @ averages[:, 1:]).T,
        np.tanh(changes * changes**2 @ averages[:, 0] / (sizes[-2] ** 3 + 0.02)),
    ]


def _seasonal(
    standard: Matrix, scale: Vector, profile: Profile, season: float, steps: Indices
) -> tuple[list[Array], list[Vector]]:
    """Return the guesses that revise one season's profile, and their traits."""
    n, lag = len(standard), round(season)
    recent, traits = recent_departures(standard, season)
    divisor = (scale[:, None] * np.maximum(profile.factor, LEAST_FACTOR))[:, None]
    shape = profile.shape[:, None] / divisor
    strength = np.sqrt((shape[:, 0] ** 2).sum(axis=1) / lag)
    shape /= (1 + strength / 3)[:, None, None]
    # How much stronger than usual the latest cycles were.
    swell = recent[:, 1:3] @ shape.swapaxes(1, 2) / (9 * lag)
    tables = np.concatenate(
        [recent, profile.variants / divisor, shape, swell * shape], axis=1
    )
    ahead = tables[np.arange(n)[:, None], :, phases(steps - 1, season)]
    # Where the tables stand now, so that a departure can be carried forward.
    now = tables[:, [0, 1, 3, 5], -1]
    guesses = [ahead, np.broadcast_to(now[:, None], (n, steps.shape[1], 4))]
    sizes = np.log(np.abs(tables[:, [1, 2, 7]]).sum(axis=2) / lag + 0.05)
    traits += [*profile.traits, *sizes.T, np.log1p(strength), np.full(n, np.log(lag))]
    return guesses, traits


def _repeats(
    values: Matrix,
    scale: Vector,
    season: float,
    steps: Indices,
    base: Matrix,
    unit: Matrix,
) -> tuple[list[Array], list[Vector]]:
    """Return guesses that need no profile: the last cycle, and how each phase grows."""
    n, lag = len(values), round(season)
    values = values[:, -(1 + GROWTH_CYCLES) * lag :]
    growth = np.zeros((n, GROWTH_CYCLES * lag))
    known = values.shape[1] - lag
    growth[:, -known:] = values[:, lag:] - values[:, :-lag]
    cycles = growth.reshape(n, GROWTH_CYCLES, lag)
    tables = np.empty((n, 6, lag))
    tables[:, 0] = values[:, -lag:]
    tables[:, 1] = cycles[:, -1]
    tables[:, 2] = 0.5 ** np.arange(GROWTH_CYCLES, 0, -1) @ cycles
    tables[:, 3:] = (growth @ _averages(growth.shape[1], lag / 2))[..., None]
    ahead = tables[np.arange(n)[:, None], :, phases(steps - 1, season)]
    ahead[..., 0] -= base
    ahead[..., 1:] *= (
        GROWTH_CYCLES * -np.expm1(-np.ceil(steps / season) / GROWTH_CYCLES)[..., None]
    )
    ahead /= unit[..., None]

    moves = np.abs(cycles).sum(axis=2) / (lag * scale[:, None]) + 0.02
    bends = (
        np.abs(cycles[:, 1:] - cycles[:, :-1]).sum(axis=2) / (lag * scale[:, None])
        + 0.02
    )
    jitter = (
        np.abs(cycles[:, -1, 1:] - cycles[:, -1, :-1]).sum(axis=1) / (lag * scale)
        + 0.02
    )
    traits = np.log(
        [
            moves[:, -1],
            moves.mean(axis=1),
            bends[:, -1] / moves[:, -1],
            bends.sum(axis=1) / moves.sum(axis=1),
            jitter,
        ]
    )
    return [ahead], list(traits)
