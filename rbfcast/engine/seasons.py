"""Season lengths found in the data itself."""

from collections import Counter

import numpy as np

from rbfcast.arrays import Vector
from rbfcast.engine.batch import Batch

# A panel's seasons are put to a vote of this many of its series.
VOTERS = 16
# The most recent values examined: enough for several years of days.
RECENT = 8192
# Spectral peaks tried as a harmonic of a season, and the highest harmonic.
PEAKS = 3
HARMONICS = 7
# Log odds for a season against none. Noise passes about one time in thirty.
EVIDENCE = 4.0
# A season's harmonic is expected to stand this far above the noise, or be absent.
PEAK_HEIGHT = 12.0
PADDING = 8


def detect_seasons(batch: Batch) -> tuple[float, ...]:
    """Return up to two season lengths that a third of the series show."""
    found = [_seasons_of(values) for values in _voters(batch)]
    votes = Counter(season for seasons in found for season in seasons)
    return tuple(sorted(s for s, n in votes.most_common(2) if 3 * n >= len(found)))


def complete_seasons(batch: Batch, seasons: tuple[float, ...]) -> tuple[float, ...]:
    """Return `seasons`, with what the data plainly adds.

    An exact repeat replaces them, and a lone season that looks like a day gains
    its week.
    """
    voters = _voters(batch)
    periods = {_exact_period(values) for values in voters}
    period = periods.pop() if len(periods) == 1 else 0
    if period > 1 and all(season % period for season in seasons[:2]):
        return (float(period),)
    if len(seasons) == 1 and seasons[0] % 24 == 0:
        day, week = seasons[0], 7 * seasons[0]
        long = [_Spectrum(v) for v in voters if len(v) >= 3 * week]
        if any(spectrum.evidence(week, day) > EVIDENCE for spectrum in long):
            return (day, week)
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
    ahead = changes[1 : (len(values) + 2) // 2]
    for lag in (np.abs(ahead - changes[0]) <= tolerance).nonzero()[0] + 1:
        if np.abs(changes[lag:] - changes[:-lag]).max() <= tolerance:
            return int(lag)
    return 0


def _seasons_of(values: Vector) -> tuple[float, ...]:
    if period := _exact_period(values):
        return (float(period),) if period > 1 else ()
    if len(values) < 12:
        return ()
    spectrum = _Spectrum(values)
    odds = {season: spectrum.evidence(season) for season in spectrum.candidates()}
    best = max(odds, key=odds.__getitem__, default=0.0)
    if not best or odds[best] < EVIDENCE:
        return ()
    # A week of hours explains the day's harmonics too, but the day is worth
    # naming; a weaker season needs evidence on harmonics of its own.
    parts = [s for s in odds if s < best and best % s == 0 and odds[s] > odds[best] / 4]
    if parts and best > 24:
        return (max(parts, key=odds.__getitem__), best)
    own = {s: spectrum.evidence(s, best) for s in odds if best % s}
    other = max(own, key=own.__getitem__, default=0.0)
    if other and own[other] > 3 * EVIDENCE:
        return tuple(sorted((best, other)))
    return (best,)


class _Spectrum:
    """A periodogram divided by its own running median."""

    def __init__(self, values: Vector) -> None:
        changes = np.diff(values) / (np.abs(values).max() or 1.0)
        changes -= changes.mean()
        self.length = n = len(changes)
        # Tapered ends keep a trend's power from leaking into every frequency.
        taper = np.minimum(np.minimum(np.arange(n), np.arange(n)[::-1]) + 1, n / 10)
        self.size = PADDING << n.bit_length()
        power = np.abs(np.fft.rfft(changes * taper, self.size)) ** 2
        bins = np.arange(len(power))
        # Halfway back to the levels' spectrum, where noise and walks are both mild.
        power /= np.sin(np.pi * np.maximum(bins, 1) / self.size)
        middles = np.geomspace(self.size / n, bins[-1], 24)
        reach = np.maximum(middles / 3, 6 * self.size / n)
        around = (middles + reach * np.linspace(-1, 1, 65)[:, None]).astype(int)
        around = bins[-1] - np.abs(bins[-1] - np.abs(around) % self.size)
        floor = np.sort(power[around], axis=0)[32] / np.log(2) + 1e-12 * power.max()
        self.ratio = power / (np.interp(bins, middles, floor) + 1e-300)

    def candidates(self) -> list[float]:
        """Return the seasons of which one of the highest peaks is a harmonic."""
        ratio = self.ratio.copy()
        ratio[: int(2.5 * self.size / self.length)] = 0
        width, seasons = self.size // self.length, set()
        for _ in range(PEAKS):
            peak = max(int(ratio.argmax()), 1)
            ratio[max(peak - 2 * width, 0) : peak + 2 * width] = 0
            for season in np.arange(1, HARMONICS + 1) * self.size / peak:
                whole = round(season)
                near = abs(season - whole) <= 0.4 * season * width / peak
                seasons.add(float(whole if near else round(season, 2)))
        return sorted(s for s in seasons if 2 <= s <= self.length / 2.5)

    def evidence(self, season: float, known: float = 1.0) -> float:
        """Return the log odds of `season` on the harmonics that `known` lacks."""
        frequencies = np.arange(1, min(season // 2, 200) + 1) / season
        apart = np.abs(frequencies - np.rint(frequencies * known) / known)
        frequencies = frequencies[apart > 2 / self.length]
        ratio = self.ratio[np.rint(frequencies * self.size).astype(int)]
        # Capped, so that one leaky peak cannot outvote a row of harmonics.
        height = np.minimum(ratio, 10 + 2 * np.log1p(ratio))
        peak = height * PEAK_HEIGHT / (1 + PEAK_HEIGHT) - np.log1p(PEAK_HEIGHT)
        # Smooth profiles have few harmonics, so the higher ones are less likely.
        chance = 0.7 / np.sqrt(frequencies * season)
        return float(np.logaddexp(np.log(chance) + peak, np.log1p(-chance)).sum())
