"""Training rows and held-out origins, and the score of a network on them."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rbfcast.arrays import Array, Indices, Matrix, Vector
from rbfcast.engine.batch import Batch
from rbfcast.engine.iterated.recurrence import Embedding, Recurrence
from rbfcast.engine.iterated.tracks import pad_start, read_tracks, regressors_from
from rbfcast.engine.transforms import Transform, canonical_order

# Every series is cut into this many parts in time, of which some are held out.
N_PARTS = 5
# Rows that networks learn from, spread over the data, and the numbers read for them.
MAX_ROWS, MAX_VALUES = 30_000, 10_000_000
# With fewer complete windows than this, windows with gaps are padded and used too.
ENOUGH_WINDOWS = 20


@dataclass(frozen=True)
class Rows:
    """What a network learns from, and the part of its series each row lies in."""

    inputs: Matrix
    targets: Matrix
    parts: Indices


class Holdout:
    """One batch under one transform, with its last ``n_folds`` parts held out in turn.

    Parameters
    ----------
    reach
        The longest span of any embedding that will be tried.
    """

    def __init__(
        self, batch: Batch, transform: Transform, reach: int, n_folds: int
    ) -> None:
        self.batch, self.transform, self.reach = batch, transform, reach
        self.n_dims = batch.values.shape[1]
        self.folds = list(range(N_PARTS - n_folds, N_PARTS))
        width = self.n_dims + batch.regressors.shape[1]
        limit = min(MAX_ROWS, MAX_VALUES // ((reach + transform.difference) * width))
        self.rows = _spread_rows(batch, max(limit, ENOUGH_WINDOWS))
        series = batch.series_of(self.rows)
        self.ages = self.rows - batch.offsets[series]
        lengths, skipped = batch.lengths[series], reach + transform.difference
        usable = np.maximum(lengths - skipped, 1)
        self.parts = (self.ages - skipped).clip(-1) * N_PARTS // usable
        part_ends = skipped - (-(self.parts + 1) * usable // N_PARTS)
        self.room = np.minimum(part_ends, lengths) - self.ages
        self.windows = self._read(self.rows, reach, 1)[1]
        self.origins = cache(self._origins)

    @property
    def states(self) -> Matrix:
        """The transformed values of the rows, without gaps; zero if there is none."""
        states = self.windows[:, -1, : self.n_dims]
        states = states[~np.isnan(states).any(axis=1)]
        return states if len(states) else np.zeros((1, self.n_dims))

    def training_rows(self, embedding: Embedding, limit: int = MAX_ROWS) -> Rows:
        """Return at most ``limit`` rows, whose targets were all observed."""
        windows = self.windows[:, -1 - embedding.span :]
        targets, inputs = windows[:, -1, : self.n_dims], embedding.inputs(windows)
        observed = ~np.isnan(targets).any(axis=1)
        kept = observed & ~np.isnan(inputs).any(axis=1)
        if kept.sum() < min(ENOUGH_WINDOWS, observed.sum() / 2):
            kept, inputs = observed, embedding.inputs(np.nan_to_num(windows))
        chosen = evenly(kept.nonzero()[0], limit)
        return Rows(inputs[chosen], targets[chosen], self.parts[chosen])

    def errors(self, recurrence: Recurrence, count: int, h: int) -> Array:
        """Return truth minus forecast, (n_sets, n_folds * count, h, n_dims).

        A network holds either one set of weights, or ``n_sets`` for each fold.
        Errors are of the values, not their changes, and NaN outside the fold.
        """
        tracks, truth = self.origins(count, h)
        weights = getattr(recurrence.network, "weights", np.empty(0))
        n_sets = len(weights) // len(self.folds) if weights.ndim == 3 else 1
        tracks = tracks[:, -h - recurrence.embedding.span :]
        rolled = np.tile(tracks, (n_sets, 1, 1))
        recurrence.roll(rolled)
        errors = truth - rolled[:, -h:, : self.n_dims].reshape(n_sets, *truth.shape)
        if difference := self.transform.difference:
            unscored = np.isnan(errors)
            errors[unscored] = 0
            for step in range(difference, h):
                errors[:, :, step] += errors[:, :, step - difference]
            errors[unscored] = np.nan
        return errors

    def _origins(self, count: int, h: int) -> tuple[Array, Array]:
        """Return tracks and truths for ``count`` origins in each fold."""
        latest = ~np.isnan(self.windows[:, -2:, : self.n_dims]).any(axis=(1, 2))
        chosen, scored = [], []
        for fold in self.folds:
            inside = (self.parts == fold) & latest
            roomy = inside & (self.room >= min(h, self.room[inside].max(initial=0) / 2))
            options = roomy.nonzero()[0] if roomy.any() else np.zeros(1, dtype=int)
            picks = options[np.arange(count) * len(options) // count]
            chosen.append(picks)
            scored.append(inside[picks] & (np.diff(picks, prepend=-1) > 0))
        at, is_scored = np.concatenate(chosen), np.concatenate(scored)
        truth, tracks = self._read(self.rows[at], self.reach, h)
        truth[np.arange(h) >= (self.room[at] * is_scored)[:, None]] = np.nan
        tracks[:, -h:, : self.n_dims] = np.nan
        past = tracks[:, :-h, : self.n_dims]
        pad_start(past, self.reach, self.transform.difference > 0)
        return tracks, truth

    def _read(self, origins: Indices, n_back: int, h: int) -> tuple[Array, Array]:
        """Return the next ``h`` states of each origin, and tracks that hold them."""
        future = regressors_from(self.batch, origins, h)
        stretch, tracks = read_tracks(
            self.transform, self.batch, origins, n_back, future
        )
        truth = self.transform.following(self.batch, origins, h, stretch)
        tracks[:, -h:, : self.n_dims] = truth
        return truth, tracks


def log_error(errors: Array) -> Vector:
    """Score (..., n_origins, h, n_dims) errors; lower is better.

    It is the mean log of the error so far at each step. On a log scale, an error
    that grows exponentially counts by the time it leaves, and no lost forecast
    outweighs the others.
    """
    squares = (errors**2).mean(axis=-1)
    scored = ~np.isnan(squares)
    so_far = np.nancumsum(squares, axis=-1) / scored.cumsum(axis=-1).clip(1)
    logs = np.where(scored, 0.5 * np.log(so_far + 1e-30), 0)
    return logs.sum(axis=(-2, -1)) / scored.sum(axis=(-2, -1)).clip(1)


def evenly(items: Indices, limit: int) -> Indices:
    """Return at most ``limit`` of ``items``, spread by the golden ratio.

    A fixed stride could lock on to one phase of a cycle.
    """
    if len(items) <= limit:
        return items
    jitter = np.arange(limit) * (5**0.5 - 1) / 2 % 1
    return items[
        np.unique(((np.arange(limit) + jitter) * len(items) / limit).astype(int))
    ]


def _spread_rows(batch: Batch, limit: int) -> Indices:
    """Return rows that have a past, chosen whatever the order of the series."""
    order = canonical_order(batch)
    counts = batch.lengths[order] - 1
    ends = np.cumsum(counts)
    picks = evenly(np.arange(ends[-1]), limit)
    series = np.searchsorted(ends, picks, side="right")
    return batch.offsets[order[series] + 1] - (ends[series] - picks)
