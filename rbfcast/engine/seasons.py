"""Season lengths found in the data itself."""

from collections import Counter

import numpy as np

from rbfcast.arrays import Vector
from rbfcast.engine.batch import Batch

# A panel's seasons are put to a vote of this many of its series.
VOTERS = 16
# The most recent values examined: enough for several years of days.
RECENT = 8192
# The highest peak of the spectrum is tried as each of these harmonics of a season.
HARMONICS = 7
# Calendars make these seasons likely even in data that comes without dates.
CALENDAR = (4.0, 7.0, 12.0, 24.0, 48.0, 52.18, 96.0, 144.0, 168.0, 288.0, 336.0, 365.25)
STEPS_A_DAY = (24, 48, 96, 144, 288)
# Log odds that a season needs. One that is found by searching the spectrum needs
# the log of the series' length on top, for all the places that were searched.
EVIDENCE = 3.5
# A cycle that a season holds at least this often, as a week holds days, is named
# as a season too; a shorter one is only part of the longer one's shape.
NESTED = 5
# A season's harmonic is expected to stand this far above the noise, or be absent.
PEAK_HEIGHT = 12.0
PADDING = 8


def detect_seasons(batch: Batch) -> tuple[float, ...]:
    """Return up to two season lengths that a third of the series show."""
    found = [_seasons_of(values) for values in _voters(batch)]
    votes = Counter(season for seasons in found for season in seasons)
    return tuple(sorted(s for s, n in votes.most_common(2) if 3 * n >= len(found)))


def complete_seasons(batch: Batch, seasons: tuple[float, ...]) -> tuple[float, ...]:
    """Return `seasons`, with what they and the data imply.

    An exact repeat replaces them. A lone day gains its week, and a lone week its
    year: a profile that the data does not bear out is shrunk away.
    """
    periods = {_exact_period(values) for values in _voters(batch)}
    period = periods.pop() if len(periods) == 1 else 0
    if period > 1 and all(season % period for season in seasons[:2]):
        return (float(period),)
    if seasons == (7,):
        return (7.0, 365.25)
    if len(seasons) == 1 and seasons[0] in STEPS_A_DAY:
        return (seasons[0], 7 * seasons[0])
    return seasons


def _voters(batch: Batch) -> list[Vector]:
    """Return the recent values of the first series, gaps bridged by a line."""
    voters = []
    for first, end in zip(batch.offsets[:VOTERS], batch.offsets[1:], strict=False):
        values = batch.values[max(first, end - RECENT) : end, 0]
        seen = (values == values).nonzero()[0]
        if 0 < len(seen) < len(values):
            values = np.interp(np.arange(seen[0], seen[-1] + 1), seen, values[seen])
        voters.append(values if len(seen) else np.zeros(1))
    return voters


def _exact_period(values: Vector) -> int:
    """Return the least lag at which the changes repeat exactly, or 0."""
    changes = values[1:] - values[:-1]
    tolerance = 1e-12 * np.abs(values).max()
    if len(changes) < 5:
        return 0
    lags = np.arange(1, (len(values) + 2) // 2)
    # The largest change is the least likely to recur by chance.
    probe = int(np.abs(changes).argmax())
    others = np.where(probe >= lags, probe - lags, (probe + lags) % len(changes))
    for lag in lags[np.abs(changes[others] - changes[probe]) <= tolerance]:
        if np.abs(changes[lag:] - changes[:-lag]).max() <= tolerance:
            return int(lag)
    return 0


def _seasons_of(values: Vector) -> tuple[float, ...]:
    if period := _exact_period(values):
        return (float(period),) if period > 1 else ()
    if len(values) < 12:
        return ()
    spectrum = _Spectrum(values)
    first = spectrum.best_season()
    if not first:
        return ()
    if first / 7 in STEPS_A_DAY:
        return (first / 7, first)
    second = spectrum.best_season(known=first)
    if not second:
        return (first,)
    short, long = sorted((first, second))
    times = long / short
    if times < NESTED - 0.5 and abs(times - round(times)) < 0.03:
        return (long,)
    return (short, long)


class _Spectrum:
    """A periodogram divided by its own running median."""

    def __init__(self, values: Vector) -> None:
        values = values / (np.abs(values).max() or 1.0)
        # On logs, steady growth has no spectrum.
        changes = np.diff(np.log(values) if values.min() > 0 else values)
        changes -= changes.mean()
        self.length = n = len(changes)
        # Tapered ends keep a trend's power from leaking into every frequency.
        taper = np.minimum(np.minimum(np.arange(n), np.arange(n)[::-1]) + 1, n / 5)
        self.size = PADDING << n.bit_length()
        power = np.abs(np.fft.rfft(changes * taper, self.size)) ** 2
        bins = np.arange(len(power))
        # Halfway back to the levels' spectrum, where noise and walks are both mild.
        power /= np.sin(np.pi * np.maximum(bins, 1) / self.size)
        middles = np.geomspace(self.size / n, bins[-1], 24)
        reach = np.maximum(middles / 3, 8 * self.size / n)
        around = (middles + reach * np.linspace(-1, 1, 65)[:, None]).astype(int)
        around = bins[-1] - np.abs(bins[-1] - np.abs(around) % self.size)
        floor = (
            np.sort(power[around], axis=0)[32] / np.log(2) + 1e-6 * power.max() + 1e-20
        )
        self.ratio = power / np.interp(bins, middles, floor)

    def best_season(self, known: float = 1.0) -> float:
        """Return the likeliest season besides `known`, or 0 if there is none."""
        frequencies = np.arange(len(self.ratio)) / self.size
        unexplained = self._apart(frequencies, known) & (
            frequencies > 2.5 / self.length
        )
        peak = int((self.ratio * unexplained).argmax())
        # Each candidate's handicap, in log odds. A long season explains any peak,
        # so it must earn its place on other harmonics.
        handicaps = {}
        for harmonic in range(HARMONICS if known == 1 else 1, 0, -1) if peak else ():
            season = self._rounded(harmonic * self.size / peak, peak)
            searched = harmonic > 2 or season not in CALENDAR
            if known == 1 or not searched:
                handicaps[season] = searched * np.log(self.length) + 2 * (harmonic - 1)
        likely = (4.0, 7.0, 12.0, 24.0) if known == 1 else (2 * known, 7 * known)
        handicaps |= dict.fromkeys(likely, 0.0 if known == 1 else EVIDENCE)
        odds = {
            season: self.evidence(season, known) - EVIDENCE - handicap
            for season, handicap in handicaps.items()
            if 2 <= season <= self.length / 2.5 and not 0.5 < season / known < 2
        }
        best = max(odds, key=odds.__getitem__, default=0.0)
        return best if best and odds[best] > 0 else 0.0

    def _rounded(self, season: float, peak: int) -> float:
        """Return a whole or a calendar season if it fits the peak about as well."""
        usual = min(CALENDAR, key=lambda s: abs(s - season))
        for rounded, kept in ((usual, 0.85), (round(season), 0.95)):
            at = min(round(peak * season / rounded), len(self.ratio) - 1)
            near = abs(at - peak) < self.size / self.length
            if near and self.ratio[at] > kept * self.ratio[peak] - 2:
                return float(rounded)
        return round(season, 2)

    def _apart(self, frequencies: Vector, season: float) -> Vector:
        nearest = np.rint(frequencies * season) / season
        return np.abs(frequencies - nearest) > 2.5 / self.length

    def evidence(self, season: float, known: float = 1.0) -> float:
        """Return the log odds of `season` on the harmonics that `known` lacks."""
        frequencies = np.arange(1, min(season // 2, 30) + 1) / season
        frequencies = frequencies[self._apart(frequencies, known)]
        ratio = self.ratio[np.rint(frequencies * self.size).astype(int)]
        # Capped, so that one leaky peak cannot outvote a row of harmonics.
        height = np.minimum(ratio, 10 + 2 * np.log1p(ratio))
        peak = height * PEAK_HEIGHT / (1 + PEAK_HEIGHT) - np.log1p(PEAK_HEIGHT)
        # Smooth profiles have few harmonics, so the higher ones are less likely.
        chance = 0.7 / np.sqrt(frequencies * season)
        return float(np.logaddexp(np.log(chance) + peak, np.log1p(-chance)).sum())
