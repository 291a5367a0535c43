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
from rbfcast.network.basis import Network


@dataclass(frozen=True)
class Embedding:
    """Which entries of a track the network sees when it predicts a time.

    Attributes
    ----------
    lags
        Steps back to the values, oldest first.
    regressor_lags
        Steps back to the regressors; 0 is the time predicted.
    mixing : (n_entries, n_inputs)
        Sets the distance between windows. None passes the entries as they are.
    """

    lags: Indices
    regressor_lags: Indices
    n_dims: int
    n_regressors: int
    mixing: Matrix | None = None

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
        windows = tracks[:, -1 - self.span :]
        entries = windows.reshape(len(tracks), -1)[:, self.entries]
        return entries if self.mixing is None else entries @ self.mixing


@dataclass(frozen=True)
class Recurrence:
    """An embedding, a network on it, and the range its outputs are kept in.

    ``network`` is a ``Network`` or a fitted scikit-learn regressor. A ``Network``
    with weights of shape (n_sets, n_columns, n_dims) runs each set on its own
    equal share of the tracks, which validates several penalties at once.
    """

    embedding: Embedding
    network: Any
    low: Vector
    high: Vector

    def roll(self, tracks: Array, shocks: Array | None = None) -> None:
        """Replace each NaN in ``tracks`` by its prediction, in time order.

        The first ``span`` times must be known. ``shocks`` of shape
        (n_tracks, h, n_dims) are added to the predictions of the last h times.
        """
        n_tracks, n_times, width = tracks.shape
        span, entries = self.embedding.span, self.embedding.entries
        values = tracks[..., : self.embedding.n_dims].swapaxes(0, 1)
        unknown = np.isnan(values)
        partly_known = (~unknown.all(axis=(1, 2))).tolist()
        flat, mixing = tracks.reshape(n_tracks, -1), self.embedding.mixing
        predict = self._predictor(n_tracks)
        low, high = (np.tile(edge, (n_tracks, 1)) for edge in (self.low, self.high))
        first_shock = n_times - (0 if shocks is None else shocks.shape[1])
        for t in unknown.any(axis=(1, 2)).nonzero()[0].tolist():
            inputs = flat[:, (t - span) * width : (t + 1) * width].take(entries, 1)
            step = predict(inputs if mixing is None else inputs.dot(mixing))
            if shocks is not None and t >= first_shock:
                step += shocks[:, t - first_shock]
            np.fmax(step, low, step)
            if partly_known[t]:
                np.fmin(step, high, values[t], where=unknown[t])
            else:
                np.fmin(step, high, values[t])

    def _predictor(self, n_rows: int) -> Callable[[Matrix], Matrix]:
        network, shape = self.network, (n_rows, self.embedding.n_dims)
        if not isinstance(network, Network):
            return lambda inputs: np.array(network.predict(inputs), float).reshape(
                shape
            )
        design, weights = network.basis.evaluator(n_rows), network.weights
        if weights.ndim == 3:
            stacked = (len(weights), -1, weights.shape[1])
            return lambda x: (design(x).reshape(stacked) @ weights).reshape(shape)
        weights = weights.reshape(len(weights), -1)
        return lambda inputs: design(inputs).dot(weights)
