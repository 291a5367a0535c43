"""The fitted iterated method."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from rbfcast.arrays import Array, Indices, Matrix, Vector
from rbfcast.engine.batch import Batch
from rbfcast.engine.iterated.recurrence import Recurrence
from rbfcast.engine.iterated.tracks import read_tracks, regressors_from
from rbfcast.engine.iterated.uncertainty import VALID_ERROR, Uncertainty
from rbfcast.engine.transforms import Stretch, Transform
from rbfcast.network.basis import Network
from rbfcast.parallel import map_blocks

# The network itself bridges gaps, from this many steps before the first lag.
GAP_STEPS = 100
# A block of tracks is about as wide as a network of this many units.
TRACK_COST = 256


@dataclass(frozen=True)
class IteratedModel:
    """A fitted iterated method.

    Attributes
    ----------
    choices
        Labels and plain words for what the search chose.
    """

    method: ClassVar[str] = "iterated"

    seasons: tuple[float, ...]
    transform: Transform
    recurrence: Recurrence
    uncertainty: Uncertainty
    choices: tuple[tuple[str, str], ...]

    def predict(self, past: Batch, future: Array, probabilities: Vector) -> Array:
        scores = np.array([*map(NormalDist().inv_cdf, probabilities)])
        origins, h = past.offsets[1:], future.shape[1]

        def predict_block(rows: slice) -> Array:
            stretch, tracks = self._start(past, origins[rows], future[rows])
            self.recurrence.forecast(tracks, h)
            states = tracks[..., : past.values.shape[1]]
            point = stretch.restore(states)[None]
            if not len(scores):
                return point
            difference = self.transform.difference
            offsets = self.uncertainty.quantiles(states[:, -h:], scores, difference)
            return np.concatenate([point, point + stretch.scale * offsets])

        return np.concatenate(map_blocks(predict_block, len(past), TRACK_COST), axis=1)

    def simulate(
        self, past: Batch, future: Array, n_paths: int, rng: np.random.Generator
    ) -> Array:
        origins, h, n_dims = past.offsets[1:], future.shape[1], past.values.shape[1]
        shocks = self.uncertainty.draw_shocks(n_paths * len(past), h, rng)

        def simulate_block(paths: slice) -> Array:
            series = np.arange(*paths.indices(len(shocks))) % len(past)
            stretch, tracks = self._start(past, origins[series], future[series])
            self.recurrence.forecast(tracks, h, shocks[paths])
            return stretch.restore(tracks[..., :n_dims])

        paths = np.concatenate(map_blocks(simulate_block, len(shocks), TRACK_COST))
        return paths.reshape(n_paths, len(past), h, n_dims)

    def one_step(self, batch: Batch, rows: Indices) -> Matrix:
        predicted = np.full((len(rows), batch.values.shape[1]), np.nan)
        has_past = rows > batch.offsets[batch.series_of(rows)]
        origins = rows[has_past]

        def predict_block(block: slice) -> Matrix:
            future = regressors_from(batch, origins[block], 1)
            return self.forecast(batch, origins[block], future)[:, 0]

        if len(origins):
            blocks = map_blocks(predict_block, len(origins), TRACK_COST)
            predicted[has_past] = np.concatenate(blocks)
        return predicted

    def forecast(self, batch: Batch, origins: Indices, future: Array) -> Array:
        """Return (n_origins, h, n_dims) from the rows before each origin."""
        stretch, tracks = self._start(batch, origins, future)
        self.recurrence.forecast(tracks, future.shape[1])
        return stretch.restore(tracks[..., : batch.values.shape[1]])

    def describe(self) -> dict[str, str]:
        valid, validated = (
            self.uncertainty.valid_steps,
            self.uncertainty.widths.shape[1],
        )
        horizon = f"at least {valid}" if valid == validated else f"about {valid}"
        return {
            "Values": self.transform.describe(),
            "Lags": _describe_lags(self.recurrence.embedding.lags[::-1]),
            "Network": _describe_network(self.recurrence.network),
            **dict(self.choices),
            "Validated horizon": f"{horizon} steps, before the typical held-out "
            f"error reached {VALID_ERROR:.0%} of the data's spread",
            "Point forecast": "the network's own path, with no shocks",
        }

    def _start(
        self, batch: Batch, origins: Indices, future: Array
    ) -> tuple[Stretch, Array]:
        """Return the past of each origin, and its track ready to be rolled."""
        transform, span = self.transform, self.recurrence.embedding.span
        n_back = max(self.recurrence.memory, transform.difference)
        stretch, tracks = read_tracks(transform, batch, origins, n_back, future)
        if np.isnan(stretch.states).any():
            n_back += GAP_STEPS + span
            stretch, tracks = read_tracks(transform, batch, origins, n_back, future)
        return stretch, tracks


def _describe_lags(lags: Indices) -> str:
    gaps = set(np.diff(lags).tolist())
    if len(lags) < 4 or len(gaps) > 1:
        return ", ".join(map(str, lags))
    delay = gaps.pop()
    return f"{lags[0]} to {lags[-1]}" + (f", {delay} apart" if delay > 1 else "")


def _describe_network(network: object) -> str:
    if not isinstance(network, Network):
        return type(network).__name__
    basis = network.basis
    units = f"{len(basis.centers):,} {basis.kernel.replace('_', ' ')} units"
    return units + (" and a linear term" if basis.degree == 1 else "")
