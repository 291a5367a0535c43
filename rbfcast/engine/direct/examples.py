"""Past forecasts of the user's series, and how far off the prior was."""

from dataclasses import dataclass

import numpy as np

from rbfcast.arrays import Array, Indices, Matrix
from rbfcast.engine.direct.guesses import Inputs
from rbfcast.engine.direct.mixer import Mixer
from rbfcast.engine.direct.origins import Origins
from rbfcast.engine.direct.recent import longest_window, shortest_window

# The correction's cost is bounded by both origins and the values in their windows.
MOST_ORIGINS = 6_000
MOST_VALUES = 6_000_000
# Origins lie in the later half of a series, and at most this many windows back.
REACH = 8
# With fewer origins, or fewer horizons' worth, the prior is left as it is.
FEWEST_ORIGINS = 200
FEWEST_HORIZONS = 6
# Steps drawn from the horizon at each origin.
N_STEPS = 6
# A panel of this many series is folded by series, a smaller one by time.
FOLD_BY_SERIES = 20


@dataclass(frozen=True)
class Examples:
    """Origins by steps, in single precision and in units of each origin's scale.

    Attributes
    ----------
    regime, guesses, shares
        The network's inputs.
    errors, size
        The prior's error and its interval's half-width.
    weight, knee
        The loss is ``weight * sqrt(error**2 + knee**2)``; a wide knee makes it
        a squared loss. The weight is zero where the truth is missing.
    novelty
        How much of an independent error each is, given that origins overlap.
    n_first_fold
        The origins before this one form one fold.
    """

    regime: Matrix
    guesses: Array
    shares: Array
    errors: Matrix
    size: Matrix
    weight: Matrix
    knee: Matrix
    novelty: Matrix
    n_first_fold: int

    def take(self, at: slice) -> "Examples":
        *arrays, _ = vars(self).values()
        return Examples(*(array[at] for array in arrays), 0)


def draw_examples(
    origins: Origins, prior: Mixer, horizon: int, seed: int
) -> Examples | None:
    """Return the prior's forecasts from sampled origins; None if too few exist."""
    batch, lengths = origins.batch, origins.batch.lengths
    window = longest_window(origins.seasons)
    # The shortest window must keep every season once its length is rounded down.
    earliest = np.maximum(
        np.minimum(lengths // 2, window), shortest_window(origins.seasons)
    )
    spans = (lengths - earliest).clip(0, REACH * window)
    total = int(spans.sum())
    if total < max(FEWEST_ORIGINS, FEWEST_HORIZONS * min(horizon, window // 4)):
        return None
    count = min(
        total,
        MOST_ORIGINS,
        max(MOST_VALUES // min(window, int(lengths.mean())), FEWEST_ORIGINS),
        1500 * len(batch),
    )
    rng = np.random.default_rng(seed)
    picks = ((np.arange(count) + rng.random(count)) * (total / count)).astype(int)
    series = spans.cumsum().searchsorted(picks, "right")
    left = spans.cumsum()[series] - picks
    n_steps = min(N_STEPS, horizon)
    strata = (np.arange(n_steps) + rng.random((count, n_steps))) / n_steps
    steps = 1 + (strata**1.3 * np.minimum(left, horizon)[:, None]).astype(int)
    ends = batch.offsets[series + 1] - left
    novelty = np.minimum(total / count / steps, 1) / np.sqrt(n_steps)

    if len(batch) >= FOLD_BY_SERIES:
        later = series % 2 == 0
    else:
        later = (4 * left - 2) // spans[series] % 2 == 0
    order = np.argsort(later, kind="stable")
    ends, steps = ends[order], steps[order]
    truth = batch.values[ends[:, None] + steps - 1, 0]
    n_guesses, n_knots = prior.weights.shape[1:]
    shapes = [
        (len(prior.gates[0].metric),),
        (n_steps, n_guesses),
        (n_steps, n_knots),
        *[(n_steps,)] * 4,
    ]
    arrays = [np.empty((count, *shape), np.float32) for shape in shapes]

    def fill(at: Indices, inputs: Inputs) -> None:
        for array, part in zip(arrays, _score(prior, inputs, truth[at]), strict=True):
            array[at] = part

    origins.map(fill, ends, steps)
    novelty = (novelty[order] * (arrays[5] > 0)).astype(np.float32)
    return Examples(*arrays, novelty, count - int(later.sum()))


def _score(prior: Mixer, inputs: Inputs, truth: Matrix) -> tuple[Array, ...]:
    """Return a block's arrays, in the order of the fields of Examples."""
    point, width, _ = prior.forecast(inputs)
    known = np.isfinite(truth) & (inputs.unit > 0)
    unit = np.where(known, inputs.unit, np.inf)
    size = np.where(known, width.mean(axis=2) / unit, 1.0)
    # One wild value must not decide whether the correction is believed.
    errors = (np.where(known, truth - point, 0) / unit).clip(-30 * size, 30 * size)
    softness = np.where(inputs.intermittent[:, None], 10.0, 0.0)
    knee = 0.1 * size + softness * (size + 1)
    weight = known * (1 + softness) / np.sqrt(size)
    return inputs.regime, inputs.guesses, inputs.shares, errors, size, weight, knee
