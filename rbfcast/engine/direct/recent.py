"""The recent past of each origin, as clean windows of equal length."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rbfcast.arrays import Indices, Matrix, Vector

# Older values barely move a forecast, so a window holds this many values, or
# this many cycles of the longest season.
WINDOW = 192
CYCLES = 8
# Very long seasons get fewer cycles, to bound the cost of an origin.
LONG_WINDOW = 4096
FEWEST_CYCLES = 3
# Lengths keep this many leading bits, so that a panel falls into few blocks of
# equal length at the price of at most a sixteenth of its oldest values.
LENGTH_BITS = 5
# Numbers in a block: its temporaries stay in the processor's cache.
BLOCK = 60_000
# A spike this many times the usual change is an accident, not information.
WILD = 8.0
# The rest of a closed jump stays, so that intervals know that jumps happen.
JUMP_CLOSED = 0.97


def least_length(season: float) -> float:
    """Return the values needed to see `season` begin to repeat."""
    return season + max(3, season / 4)


def usable_seasons(seasons: tuple[float, ...], length: int) -> tuple[float, ...]:
    """Return the two shortest seasons that `length` values show repeating."""
    return tuple(s for s in seasons if length >= least_length(s))[:2]


def shortest_window(seasons: tuple[float, ...]) -> int:
    """Return a number of values whose window surely shows all of `seasons`."""
    return (
        int(least_length(max(seasons, default=0)) * (1 + 2.0 ** (1 - LENGTH_BITS))) + 2
    )


def longest_window(seasons: tuple[float, ...]) -> int:
    """Return the most values that a forecast looks back on."""
    season = max(seasons[:2], default=0)
    many = min(CYCLES * season, max(LONG_WINDOW, FEWEST_CYCLES * season))
    return max(WINDOW, int(many))


def window_lengths(available: Indices, seasons: tuple[float, ...]) -> Indices:
    """Return how many of the `available` values each origin uses."""
    lengths = np.minimum(available, longest_window(seasons))
    dropped = np.maximum(np.frexp(lengths)[1] - LENGTH_BITS, 0)
    return lengths >> dropped << dropped


def blocks(lengths: Indices, per_origin: int) -> Iterator[tuple[Indices, int]]:
    """Yield the positions of origins that share a length, and that length."""
    order = np.argsort(lengths, kind="stable")
    ordered, first = lengths[order], 0
    while first < len(order):
        length = int(ordered[first])
        size = max(1, BLOCK // (length + per_origin))
        last = min(first + size, int(ordered.searchsorted(length, "right")))
        yield order[first:last], length
        first = last


def take_windows(values: Vector, ends: Indices, length: int) -> Matrix:
    """Copy the `length` values before each of `ends`: shape (n_origins, length).

    A window that lies wholly in a gap starts with the last value seen.
    """
    windows = values[ends[:, None] + np.arange(-length, 0)]
    for row in np.isnan(windows[:, -1]).nonzero()[0]:
        if np.isnan(windows[row]).all():
            past = values[ends[row] - 1 :: -1]
            windows[row, 0] = past[np.argmin(np.isnan(past))]
    return windows


def clean(windows: Matrix, seasons: tuple[float, ...]) -> None:
    """Mend gaps, wild spikes and a wild jump in place, each row from itself alone."""
    fill(windows, seasons)
    length = windows.shape[1]
    if length < 6:
        return
    changes = np.abs(windows[:, 1:] - windows[:, :-1])
    largest = changes.max(axis=1)
    others = (changes.sum(axis=1) - 2 * largest) / (length - 3)
    suspects = (largest > WILD * others).nonzero()[0]
    if len(suspects):
        rows = windows[suspects]
        rows[_spikes(rows, changes[suspects], seasons)] = np.nan
        fill(rows, seasons)
        _close_jumps(rows, seasons)
        windows[suspects] = rows


def _spikes(windows: Matrix, changes: Matrix, seasons: tuple[float, ...]) -> Matrix:
    """Mark rare values far from their neighbors that no season repeats."""
    padded = np.pad(windows, ((0, 0), (2, 2)), mode="reflect")
    middle = np.sort(sliding_window_view(padded, 5, axis=1))[..., 2]
    departure = np.abs(windows - middle)
    rank = int(0.8 * (changes.shape[1] - 2))
    usual = np.partition(changes, rank, axis=1)[:, rank, None]
    wild = departure > WILD * usual
    # Explosive growth ends in a large step, but so was the one before it.
    wild[:, -1] &= departure[:, -1] > WILD / 2 * changes[:, -2]
    for lag in map(round, seasons):
        wild[:, lag:] &= departure[:, lag:] > 3 * departure[:, :-lag]
        wild[:, :-lag] &= departure[:, :-lag] > 3 * departure[:, lag:]
    # Where spikes are common, as in intermittent demand, they are the data.
    rare = wild.sum(axis=1) <= 1 + windows.shape[1] // 50 * (usual[:, 0] > 0)
    return wild & rare[:, None]


def _close_jumps(windows: Matrix, seasons: tuple[float, ...]) -> None:
    """Move the values before a lone, huge jump to the new level, in place."""
    changes = np.diff(windows)
    second, first = np.sort(np.abs(changes))[:, -2:].T
    # Within a season and a bit, the jump could be part of the season.
    shown = windows.shape[1] > 2 * max(seasons, default=0)
    for row in ((first > WILD / 2 * second) & shown).nonzero()[0]:
        at = int(np.abs(changes[row]).argmax())
        before, jump = windows[row, : at + 1], JUMP_CLOSED * changes[row, at]
        if jump < 0 and windows[row].min() >= 0:
            before *= 1 + jump / before[-1]
        else:
            before += jump


def fill(windows: Matrix, seasons: tuple[float, ...]) -> None:
    """Fill NaN in place: a neighboring cycle plus the change since, else a line."""
    holed = np.flatnonzero(np.isnan(windows).any(axis=1))
    if not len(holed):
        return
    rows = windows[holed]
    for lag in map(round, seasons[:1]):
        change = _interpolate(rows[:, lag:] - rows[:, :-lag])
        for _ in range(CYCLES):
            later, earlier = rows[:, lag:], rows[:, :-lag]
            np.copyto(later, earlier + change, where=np.isnan(later))
            np.copyto(earlier, later - change, where=np.isnan(earlier))
            if not np.isnan(rows).any():
                break
    # A fill stays near what was seen, and never makes the first negative value.
    low, high = (f.reduce(windows[holed], axis=1)[:, None] for f in (np.fmin, np.fmax))
    margin = (high - low) / 4
    floor = np.maximum(low - margin, np.where(low >= 0, low / 2, -np.inf))
    rows = rows.clip(floor, high + margin)
    windows[holed] = _interpolate(rows)


def _interpolate(rows: Matrix) -> Matrix:
    """Fill NaN linearly in place, flat at the ends; an empty row stays NaN."""
    times = np.arange(rows.shape[1])
    missing = np.isnan(rows)
    for row in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
        seen = ~missing[row]
        rows[row] = np.interp(times, times[seen], rows[row, seen])
    return rows
