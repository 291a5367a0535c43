"""The network's inputs at any forecast origins, a block at a time."""

from collections.abc import Callable
from typing import TypeVar

from rbfcast.arrays import Indices
from rbfcast.engine.batch import Batch
from rbfcast.engine.direct import recent
from rbfcast.engine.direct.guesses import Inputs, describe
from rbfcast.parallel import map_threads

Result = TypeVar("Result")

# A step's guesses take about as much room as this many values of a window.
STEP_COST = 8


def map_origins(
    work: Callable[[Indices, Inputs], Result],
    batch: Batch,
    ends: Indices,
    steps: Indices,
    seasons: tuple[float, ...],
) -> list[Result]:
    """Call ``work(positions, inputs)`` on blocks of the origins.

    Origin ``i`` sees its series up to, not including, row ``ends[i]``. `steps`
    has shape (1 or n_origins, n_steps).
    """
    available = ends - batch.offsets[batch.series_of(ends - 1)]
    lengths = recent.window_lengths(available, seasons)

    def run(block: tuple[Indices, int]) -> Result:
        positions, length = block
        usable = recent.usable_seasons(seasons, length)
        windows = recent.take_windows(batch.values[:, 0], ends[positions], length)
        recent.clean(windows, usable)
        own_steps = steps if len(steps) == 1 else steps[positions]
        return work(positions, describe(windows, usable, own_steps))

    return map_threads(run, list(recent.blocks(lengths, STEP_COST * steps.shape[1])))
