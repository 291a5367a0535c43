"""Where a backtest cuts the data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from rbfcast.arrays import Array, Matrix
from rbfcast.data.panel import Panel
from rbfcast.errors import DataError
from rbfcast.evaluation.significance import MIN_SEPARATE_WINDOWS
from rbfcast.limits import MAX_RESULT_VALUES, check_count

# Two values are the fewest that show a change.
MIN_TRAINING = 2
# Default windows: enough to test a lead, and more for short horizons, so that
# about two dozen values are scored. Large data needs fewer and can afford fewer.
WINDOWS, SCORED_VALUES = 8, 24
WINDOWS_IF_LARGE, LARGE_ROWS = 4, 20_000


class Cut(NamedTuple):
    """What a model may learn from, and what it is asked to forecast.

    ``past`` holds the series to continue, ``ahead`` the positions of their steps
    (None for the next ones) and ``future`` the regressors there.
    """

    known: Panel
    past: Panel
    future: Array
    ahead: Matrix | None = None


@dataclass(frozen=True)
class Backtest:
    """A cut at one time for all series, so that none sees another's future."""

    h: int
    seasons: tuple[float, ...]
    origin: int
    since: int | None

    def cut(self, panel: Panel) -> Cut:
        known = panel.until(self.origin, self.since)
        actual, future = panel.after(known, self.h)
        scored = np.flatnonzero(~np.isnan(actual).all(axis=(1, 2)))
        return Cut(known, known.take(scored), future[scored])


@dataclass(frozen=True)
class Outlook:
    """The steps after the end of each series, with the regressors of each id."""

    h: int
    seasons: tuple[float, ...]
    length: int | None
    ids: pd.Index
    future: Array

    def cut(self, panel: Panel) -> Cut:
        since = None if self.length is None else panel.ends - self.length
        known = panel.until(panel.ends, since)
        future = self.future[self.ids.get_indexer(known.ids)]
        return Cut(known, known, future, known.ahead(self.h))


Window = Backtest | Outlook


@dataclass(frozen=True)
class Plan:
    """Rolling origins, as positions on the time grid that all series share.

    Each origin is the first position forecast. ``window`` is the training length,
    or None for all the past; models are refitted at every ``refit_every`` origins.
    """

    h: int
    origins: range
    window: int | None
    refit_every: int

    def since(self, origin: int) -> int | None:
        """Return the first training position for ``origin``."""
        return None if self.window is None else origin - self.window

    @property
    def overlap(self) -> int:
        """How many later origins share forecast targets with each origin."""
        return (self.h - 1) // self.origins.step

    def __str__(self) -> str:
        count, step = len(self.origins), self.origins.step
        text = (
            f"{count} backtest{'s' * (count > 1)} of {self.h} step{'s' * (self.h > 1)}"
        )
        text += f", {step} apart" * (count > 1)
        past = "all earlier" if self.window is None else f"the {self.window} latest"
        refits = {1: "refitted each time", count: "fitted once"}
        refit = refits.get(self.refit_every, f"refitted every {self.refit_every}")
        return f"{text}, trained on {past} values, {refit}"


def make_plan(
    panel: Panel,
    h: int,
    n_windows: int | None,
    step: int | None,
    window: int | None,
    refit: bool | int,
) -> Plan:
    """Check the user's choices and fill in the rest to suit the length."""
    n_windows, step = _optional(n_windows, "n_windows"), _optional(step, "step")
    window = _optional(window, "window")
    batch, rows = panel.batch, np.flatnonzero(panel.observed)
    end = int(panel.locate(rows)[1].max()) + 1
    if n_windows is None:
        length = end - int(np.median(batch.starts))
        # Testing on at most the later half leaves enough to learn from.
        room = max(length - max(length // 2, window or 0, MIN_TRAINING) - h, 0)
        # Windows overlap only if fewer than three fit side by side.
        step = step or min(h, max(room // (MIN_SEPARATE_WINDOWS - 1), 1))
        most = max(WINDOWS, SCORED_VALUES // h)
        most = WINDOWS_IF_LARGE if len(rows) > LARGE_ROWS else most
        n_windows = min(most, room // step + 1)
    step = step or h
    tested, length = h + (n_windows - 1) * step, end - int(batch.starts.min())
    if length < tested + MIN_TRAINING:
        raise DataError(
            f"The data spans {length:,} steps, but {n_windows:,} window(s) with "
            f"h={h} and step={step} need at least {tested + MIN_TRAINING:,}. "
            "Lower the horizon, the number of windows or the step."
        )
    every = n_windows if refit is False else 1 if refit is True else refit
    every = min(check_count(every, "refit", MAX_RESULT_VALUES), n_windows)
    return Plan(int(h), range(end - tested, end - h + 1, step), window, every)


def _optional(count: int | None, name: str) -> int | None:
    return None if count is None else check_count(count, name, MAX_RESULT_VALUES)
