"""Simulated series from which the prior learns. No real data enters here.

A series is a sum of random components on a log-like scale, then bent by a random
power. Rates are per "year", a span of `tempo` steps. Every number is a parameter
of a broad distribution, set by hand; docs/direct-method.md says on what evidence.
"""

import numpy as np


class Draws:
    """Random parameters, of shape (n, 1), and processes, of shape (n, length)."""

    def __init__(self, rng, n, length):
        self.rng, self.n, self.length = rng, n, length
        self.time = np.arange(length)

    def uniform(self, low=0.0, high=1.0):
        return self.rng.uniform(low, high, (self.n, 1))

    def normal(self, mean=0.0, deviation=1.0):
        return self.rng.normal(mean, deviation, (self.n, 1))

    def around(self, median, log_deviation):
        return median * np.exp(self.normal(0, log_deviation))

    def between(self, low, high):
        return low * (high / low) ** self.uniform()

    def chance(self, probability):
        return self.uniform() < probability

    def white(self):
        return self.rng.standard_normal((self.n, self.length), dtype=np.float32)

    def shocks(self):
        """Noise of about unit size, with tails from Gaussian to heavy."""
        tail = self.uniform(0, 0.75)
        return self.white() * np.exp(tail * self.white() - tail**2 / 2)

    def events(self, rate):
        return self.rng.random((self.n, self.length), dtype=np.float32) < rate

    def persistent(self, span, shocks=None, period=None):
        """A stationary autoregression of unit size; a damped cycle with `period`."""
        root = np.exp(-1 / span)
        values = (self.white() if shocks is None else shocks) * np.sqrt(1 - root**2)
        values[:, :1] = self.normal()
        if period is not None:
            root = root * np.exp(2j * np.pi / period)
            values = values.astype(complex) * np.sqrt(2)
        return autoregress(values, root).real

    def smoothed(self, values, span):
        """Half of the series keep `values`; the rest get their running mean."""
        root = self.chance(0.55) * np.exp(-1 / span)
        return autoregress(values * (1 - root), root)


def autoregress(values, root, lag=1):
    """Apply x[t] += root * x[t - lag], by doubling the lag."""
    while lag < values.shape[1]:
        values[:, lag:] += root * values[:, :-lag]
        root, lag = root**2, 2 * lag
    return values


def growth(draw, tempo, size):
    """A yearly rate: a drift that may fade or break, and a slope that wanders."""
    drift = draw.chance(0.8) * draw.normal(0.025, 0.045) * size**0.5
    fading = np.exp(-draw.time / (tempo * draw.between(10, 200)))
    drift = drift * np.where(draw.chance(0.2), 2 * fading, 1)
    breaks = draw.events(draw.chance(0.7) / (tempo * draw.between(6, 36)))
    spell = breaks.cumsum(axis=1) % 16
    rates = np.take_along_axis(draw.rng.normal(0.4, 1, (draw.n, 16)), spell, axis=1)
    rates *= draw.around(0.022, 0.5) * np.minimum(tempo, 12) ** 0.2 * size
    slope = draw.persistent(tempo * draw.between(0.4, 9), draw.shocks())
    slope *= draw.chance(0.7) * draw.around(0.022, 0.7) * size
    return np.where(spell > 0, rates, drift) + slope


def trend(draw, tempo, size, volatility):
    """Growth, a random walk, jumps, a business cycle and swings that revert."""
    walk = draw.chance(0.8) * draw.around(0.04, 0.9) * draw.shocks() * volatility
    jumps = draw.events(draw.chance(0.42) / (tempo * draw.between(2, 20)))
    jumps = jumps * draw.white() * draw.around(0.12, 0.8)
    period = tempo * draw.between(3, 12)
    cycle = draw.persistent(period * draw.between(0.2, 1.5), draw.shocks(), period)
    cycle = draw.smoothed(cycle, tempo * draw.between(0.05, 0.4))
    cycle *= draw.chance(0.4) * draw.around(0.05, 0.7)
    swing = draw.persistent(tempo * draw.between(0.15, 4), draw.shocks() * volatility)
    swing *= draw.chance(0.5) * draw.around(0.042, 0.8)
    steps = growth(draw, tempo, size) / tempo + size * (walk / np.sqrt(tempo) + jumps)
    # A few series are a plain line, or a level that rarely shifts, plus noise.
    line = draw.chance(0.6) * draw.normal(0.025, 0.045) * draw.time / tempo
    shifts = draw.events(draw.chance(0.3) * 2 / draw.length) * draw.white()
    line = line + draw.around(0.4, 0.7) * shifts.cumsum(axis=1)
    full = steps.cumsum(axis=1) + size * (cycle + swing)
    return np.where(draw.chance(0.1), line, full)


def profile(draw, season):
    """A random cycle of unit size, from a smooth wave to a jagged or peaked one."""
    n_phases = round(season)
    harmonics = np.arange(n_phases // 2 + 1)
    decay = draw.uniform(0, 1.5) + draw.uniform(0, 1) * (n_phases > 12)
    decay += 3 * draw.chance(0.1)
    amplitude = np.maximum(harmonics, 1.0) ** -decay * (harmonics > 0)
    real, imaginary = draw.rng.normal(size=(2, *amplitude.shape))
    table = np.fft.irfft(amplitude * (real + 1j * imaginary), n_phases)
    skew = draw.normal(0, 0.4)
    table = np.expm1(skew * table / table.std(axis=1, keepdims=True)) / skew
    table = (table - table.mean(axis=1, keepdims=True)) / table.std(axis=1)[:, None]
    return table[:, np.rint(draw.time % season).astype(int) % n_phases]


def seasonal(draw, season, unrest=1.0):
    """A profile whose shape and amplitude evolve over the cycles."""
    unrest = unrest * draw.chance(0.9)
    values = profile(draw, season)
    for _ in range(2):
        share = unrest * draw.chance(0.65) * draw.around(0.26, 0.6)
        drifting = draw.persistent(season * draw.between(3, 40))
        values += share * drifting * profile(draw, season)
    amplitude = draw.persistent(season * draw.between(1, 30))
    return values * np.exp(unrest * draw.around(0.12, 0.7) * amplitude)


def echo(draw, seasons, noise):
    """Let some of the noise return a season later, as in a seasonal ARIMA."""
    for season in seasons:
        carried = autoregress(noise.copy(), draw.uniform(0.5, 1), round(season)) - noise
        noise = noise + draw.chance(0.42) * draw.uniform(0.1, 0.6) * carried
    return noise


def calendar_series(draw, seasons, tempo):
    """Yearly to weekly business series, and series with no season."""
    size = draw.around(1.0, 0.6)
    volatility = np.exp(draw.uniform(0, 0.5) * draw.persistent(3 * tempo))
    loudness = draw.around(0.013, 1.2) * size * np.minimum(tempo, 12) ** 0.4
    noise = draw.chance(0.87) * loudness * draw.shocks() * volatility
    noise[:, 1:] += draw.chance(0.3) * draw.normal(0, 0.3) * noise[:, :-1]
    values = trend(draw, tempo, size, volatility) + echo(draw, seasons, noise)
    # Some series are ruled by a cycle of no fixed length, as sunspots are.
    period = draw.between(2, 40)
    cycle = draw.persistent(period * draw.between(0.4, 8), period=period)
    values += draw.chance(0.04 if seasons else 0.08) * draw.around(0.2, 1) * cycle
    for season in seasons:
        strength = draw.chance(0.7) * draw.around(0.55, 0.9) * np.sqrt(loudness)
        values += np.minimum(strength, 0.8) * seasonal(draw, season)
    return values


def clock_series(draw, seasons):
    """Daily and finer series: load, traffic, weather, sales and sensors."""
    short = seasons[0]
    daily = short < 8
    span = 7 if daily else short
    size = draw.around(0.05, 0.8)
    # Some cycles repeat almost perfectly, as tides and daylight do.
    calm = draw.chance(0.08 if daily else 0.2)
    unrest = np.where(calm, draw.between(0.003, 0.3), 1)
    values = unrest * disturbances(draw, seasons, span, size)
    values += calm * slow_trends(draw, short, span)

    swell = np.minimum(draw.around(0.15, 0.9), 0.7)
    swell = swell * draw.persistent(span * draw.between(0.3, 5))
    wave = seasonal(draw, short, unrest) * np.exp(unrest * swell)
    if not daily:
        wave += np.where(draw.chance(0.5), 1, unrest**2) * days_off(draw, short)
    values += np.minimum(draw.chance(0.9) * draw.around(3, 1) * size, 1.0) * wave
    for season in seasons[1:]:
        chance, median = (0.7, 1.8) if daily else (0.25, 0.7)
        strength = draw.chance(chance) * draw.around(median, 0.8) * size
        values += unrest * strength * seasonal(draw, season)
    return values


def disturbances(draw, seasons, span, size):
    """A trend, weather on two time scales, and noise that may linger."""
    volatility = draw.persistent(span * draw.between(1, 30))
    volatility = np.exp(draw.uniform(0, 0.5) * volatility)
    tempo = 365 * (1 if span == 7 else span) * draw.between(0.03, 1)
    values = trend(draw, tempo, draw.around(1.0, 0.6), volatility)
    stormy = draw.chance(0.9)
    for low, high in ((0.1, 1), (0.5, 10)):
        shocks = draw.shocks() * volatility
        weather = draw.persistent(span * draw.between(low, high), shocks)
        weather = draw.smoothed(weather, span * draw.between(0.03, 0.4))
        values += stormy * draw.chance(0.8) * draw.around(1, 0.7) * size * weather
    noise = draw.around(0.5, 1.2) * size * draw.shocks() * volatility
    root = draw.chance(0.5) * np.exp(-1 / (span * draw.between(0.02, 0.2)))
    return values + echo(draw, seasons, autoregress(noise * np.sqrt(1 - root**2), root))


def slow_trends(draw, season, span):
    """A smooth trend, and each phase on one of its own that now and then turns."""
    slope = draw.around(0.005, 1) * draw.persistent(span * draw.between(10, 200))
    turns = draw.events(1 / (span * draw.between(8, 60))) * draw.white()
    own = draw.chance(0.5) * draw.around(0.003, 1.3)
    own = own * (draw.normal() + turns.cumsum(axis=1))
    shape = profile(draw, season) + draw.normal()
    return (slope.cumsum(axis=1) + own.cumsum(axis=1) * shape) / span


def days_off(draw, day):
    """A different level and shape on weekends and on the odd holiday."""
    number = ((draw.time + draw.uniform(0, 7 * day)) // day).astype(int)
    holidays = draw.rng.random((draw.n, number.max() + 1)) < 0.02
    sunday = np.take_along_axis(holidays, number, axis=1) | (number % 7 == 6)
    off = np.where(sunday, 1, (number % 7 == 5) * draw.uniform(0.3, 1))
    change = draw.normal(-0.5, 0.5) + draw.uniform(0.1, 0.8) * profile(draw, day)
    return draw.chance(0.6) * off * change


def observe(draw, latent, signed_share):
    """Add outliers; then make each series positive, signed, or a count."""
    usual = np.abs(np.diff(latent)).mean(axis=1, keepdims=True)
    outliers = draw.events(draw.chance(0.28) * draw.between(0.003, 0.04))
    latent = latent + outliers * draw.white() * draw.around(5, 0.6) * usual

    power = np.where(draw.chance(0.15), 0.01, draw.uniform(0.01, 1))
    bent = np.logaddexp(0, 5 * (1 + power * latent.clip(-12, 12))) / 5
    level = bent ** (1 / power)
    signed = (latent - latent[:, :1]) * np.sign(draw.normal(0.5))
    signed += draw.normal() * signed.std(axis=1, keepdims=True)
    kind = draw.uniform()
    values = np.where(kind < signed_share, signed, level)
    quantum = values.std(axis=1, keepdims=True) * draw.between(0.005, 0.1) + 1e-12
    values = np.where(draw.chance(0.3), np.rint(values / quantum), values)

    counted = kind[:, 0] > 0.91
    ratio = (level / level.mean(axis=1, keepdims=True)).clip(1e-3, 1e3)
    rate = (ratio ** draw.uniform(-0.7, 1) * draw.between(0.05, 30))[counted]
    lumps = np.where(draw.chance(0.5), draw.between(1, 10), 1)[counted]
    sizes = np.ceil(lumps * draw.rng.random(rate.shape))
    values[counted] = draw.rng.poisson(rate) * sizes
    # Some products are launched late, and some are withdrawn.
    before = draw.time < draw.uniform(0, 0.8) * draw.length
    return np.where(np.where(before, draw.chance(0.02), draw.chance(0.01)), 0, values)


def simulate(rng, n, length, seasons, tempo):
    """Return `n` series of `length` values; `tempo` None means daily or finer."""
    draw = Draws(rng, n, length)
    if tempo is None:
        return observe(draw, clock_series(draw, seasons), 0.2)
    latent = calendar_series(draw, seasons, tempo * draw.around(1, 0.3))
    return observe(draw, latent, 0.08)
