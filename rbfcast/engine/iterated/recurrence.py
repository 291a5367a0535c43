"""A network fed back on itself: the one rollout behind every iterated result.

A *track* has shape (n_tracks, n_times, n_dims + n_regressors): transformed
values, then standardized regressors. NaN marks the values still to be predicted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rbfcast.arrays import Array, Indices, Matrix, Vector
from rbfcast.engine.iterated.smoothing import smooth
from rbfcast.network.basis import Network

# The values before an origin from which a noisy state is estimated.
SMOOTHED_STEPS = 120


@dataclass(frozen=True)
class Embedding:
    """Which entries of a track the network sees when it predicts a time.

    Attributes
    ----------
    lags
        Steps back to the values, oldest first.
    regressor_lags
        Steps back to the regressors; 0 is the time predicted.
    """

    lags: Indices
    regressor_lags: Indices
    n_dims: int
    n_regressors: int

    @cached_property
    def span(self) -> int:
        """The number of earlier times that a prediction needs."""
        return int(max(self.lags[0], self.regressor_lags[0] * (self.n_regressors > 0)))

    @cached_property
    def entries(self) -> Indices:
        """Positions in a flattened window of ``span + 1`` times."""
        width = self.n_dims + self.n_regressors
        grid = np.arange((self.span + 1) * width).reshape(-1, width)[::-1]
        regressors = grid[:, self.n_dims :].take(self.regressor_lags, 0, mode="clip")
        return np.append(grid[self.lags, : self.n_dims], regressors)

    def inputs(self, tracks: Array) -> Matrix:
        """Return the network's inputs for the last time of each track."""
        times, columns = np.divmod(self.entries, tracks.shape[2])
        return tracks[:, times - self.span - 1, columns]


@dataclass(frozen=True)
class Recurrence:
    """An embedding, a network on it, and the range its outputs are kept in.

    Attributes
    ----------
    network
        A ``Network`` or a fitted scikit-learn regressor. A ``Network`` with
        weights of shape (n_sets, n_columns, n_dims) runs each set on its own
        share of the tracks, which validates several penalties at once.
    model_noise
        For a network that learned from denoised values, the variance of its own
        error over that of the measurements. Its lags are denoised in turn.
    """

    embedding: Embedding
    network: Any
    low: Vector
    high: Vector
    model_noise: float | None = None

    @property
    def memory(self) -> int:
        """The number of values before an origin that its forecast depends on."""
        return self.embedding.span if self.model_noise is None else SMOOTHED_STEPS

    @property
    def n_sets(self) -> int:
        stacked = isinstance(self.network, Network) and self.network.weights.ndim == 3
        return len(self.network.weights) if stacked else 1

    def forecast(self, tracks: Array, h: int, shocks: Array | None = None) -> None:
        """Fill in ``tracks``, whose last ``h`` times are the future.

        ``shocks`` of shape (n_tracks, h, n_dims) are added to its predictions.
        """
        past = tracks[:, :-h, : self.embedding.n_dims]
        observed = ~np.isnan(past)
        if not observed.all():
            self.bridge(tracks[:, :-h])
        if self.model_noise is not None:
            recent = slice(-SMOOTHED_STEPS, None)
            past[:, recent] = smooth(
                self.network, past[:, recent], observed[:, recent], self.model_noise
            )
        self._roll(tracks[:, -h - self.embedding.span :], shocks)

    def bridge(self, tracks: Array) -> None:
        """Fill the gaps in a past with the network's predictions.

        Where it has no lags to go on, the first value seen stands in.
        """
        values, span = tracks[..., : self.embedding.n_dims], self.embedding.span
        missing = np.isnan(values)
        first = np.take_along_axis(values, missing.argmin(axis=1, keepdims=True), 1)
        missing[:, span:] &= np.logical_and.accumulate(missing, axis=1)[:, span:]
        np.copyto(values, np.nan_to_num(first), where=missing)
        self._roll(tracks)

    def _roll(self, tracks: Array, shocks: Array | None = None) -> None:
        """Replace each NaN after the first ``span`` times by its prediction."""
        n_tracks, _, width = tracks.shape
        span, entries = self.embedding.span, self.embedding.entries
        values = tracks[..., : self.embedding.n_dims].swapaxes(0, 1)
        unknown = np.isnan(values)
        partly_known = (~unknown.all(axis=(1, 2))).tolist()
        flat, predict = tracks.reshape(n_tracks, -1), self._predictor(n_tracks)
        low, high = (np.tile(edge, (n_tracks, 1)) for edge in (self.low, self.high))
        for t in unknown.any(axis=(1, 2)).nonzero()[0].tolist():
            step = predict(flat[:, (t - span) * width : (t + 1) * width].take(entries, 1))
            if shocks is not None:
                step += shocks[:, t - span]
            np.fmax(step, low, step)
            if partly_known[t]:
                np.fmin(step, high, values[t], where=unknown[t])
            else:
                np.fmin(step, high, values[t])

    def _predictor(self, n_rows: int) -> Callable[[Matrix], Matrix]:
        network, shape = self.network, (n_rows, self.embedding.n_dims)
        if not isinstance(network, Network):
            return lambda x: np.array(network.predict(x), float).reshape(shape)
        design, weights = network.basis.evaluator(n_rows), network.weights
        if weights.ndim == 3:
            stacked = (len(weights), -1, weights.shape[1])
            return lambda x: (design(x).reshape(stacked) @ weights).reshape(shape)
        weights = weights.reshape(len(weights), -1)
        return lambda x: design(x).dot(weights)
