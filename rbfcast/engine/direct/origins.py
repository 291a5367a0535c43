"""The network's inputs at any forecast origins, a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from rbfcast.arrays import Indices, Vector
from rbfcast.engine.batch import Batch
from rbfcast.engine.direct import recent
from rbfcast.engine.direct.effects import Effects, remove_effect
from rbfcast.engine.direct.guesses import Inputs, describe
from rbfcast.parallel import map_threads

Result = TypeVar("Result")

# A step's guesses take about as much room as this many values of a window.
STEP_COST = 8


@dataclass(frozen=True)
class Origins:
    """Reads a batch at origins. Origin ``end`` sees its series before row ``end``.

    With `effects`, the batch must also hold the rows that are forecast.
    """

    batch: Batch
    seasons: tuple[float, ...]
    effects: Effects | None

    @cached_property
    def _effect(self) -> Vector | None:
        return self.effects.at_rows(self.batch) if self.effects else None

    def lengths(self, ends: Indices) -> Indices:
        """Return the length of each origin's window."""
        available = ends - self.batch.offsets[self.batch.series_of(ends - 1)]
        return recent.window_lengths(available, self.seasons)

    def map(
        self, work: Callable[[Indices, Inputs], Result], ends: Indices, steps: Indices
    ) -> list[Result]:
        """Call ``work(positions, inputs)`` on blocks of the origins.

        `steps` has shape (1 or n_origins, n_steps).
        """
        effect = self._effect

        def run(block: tuple[Indices, int]) -> Result:
            at, length = block
            ahead = steps if len(steps) == 1 else steps[at]
            seasons = recent.usable_seasons(self.seasons, length)
            windows = recent.take_windows(self.batch.values[:, 0], ends[at], length)
            if self.effects is None or effect is None:
                recent.clean(windows, seasons)
                return work(at, describe(windows, seasons, ahead))
            past = effect[ends[at, None] + np.arange(-length, 0)]
            removal = remove_effect(windows, past, self.effects.multiplies, seasons)
            recent.clean(windows, seasons)
            inputs = describe(windows, seasons, ahead)
            return work(at, removal.restore(inputs, effect[ends[at, None] + ahead - 1]))

        blocks = recent.blocks(self.lengths(ends), STEP_COST * steps.shape[1])
        return map_threads(run, list(blocks))
