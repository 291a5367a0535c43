"""The fitted iterated method."""

from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from rbfcast.arrays import Array, Indices, Matrix, Vector
from rbfcast.engine.batch import Batch
from rbfcast.engine.iterated.recurrence import Committee, Recurrence
from rbfcast.engine.iterated.tracks import read_tracks, regressors_from
from rbfcast.engine.iterated.uncertainty import Uncertainty
from rbfcast.engine.transforms import Stretch, Transform
from rbfcast.network.basis import Network
from rbfcast.parallel import map_blocks, one_blas_thread

# The network itself bridges gaps, from this many steps before the first lag.
GAP_STEPS = 100
# A block of tracks is about as wide as a network of this many units.
TRACK_COST = 256
# Paths enough to measure their own spread, and the steps that memory allows them.
MATCHED_PATHS, MATCHED_STEPS = 400, 20_000
# More runs of lags than this are only counted.
MAX_RUNS_LISTED = 8


@dataclass(frozen=True)
class IteratedModel:
    """A fitted iterated method."""

    method: ClassVar[str] = "iterated"

    seasons: tuple[float, ...]
    transform: Transform
    recurrence: Recurrence
    uncertainty: Uncertainty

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
        if not self.transform.difference or future.shape[1] > MATCHED_STEPS:
            return self._shocked_paths(past, future, n_paths, rng)
        # Summed changes magnify any flaw in the shocks, so the paths are stretched
        # about the forecast until they agree with the 80% interval.
        count = max(n_paths, MATCHED_PATHS // len(past))
        point, upper = self.predict(past, future, np.array([0.9]))
        offsets = self._shocked_paths(past, future, count, rng) - point
        sizes = np.abs(offsets) / np.where(upper > point, upper - point, np.inf)
        typical = np.quantile(sizes, 0.8, axis=(0, 1))
        return point + offsets[:n_paths] / np.where(typical > 0, typical, 1)

    def one_step(self, batch: Batch, rows: Indices) -> Matrix:
        predicted = np.full((len(rows), batch.values.shape[1]), np.nan)
        has_past = rows > batch.offsets[batch.series_of(rows)]
        origins = rows[has_past]

        def predict_block(block: slice) -> Matrix:
            future = regressors_from(batch, origins[block], 1)
            stretch, tracks = self._start(batch, origins[block], future)
            self.recurrence.forecast(tracks, 1)
            return stretch.restore(tracks[..., : batch.values.shape[1]])[:, 0]

        if len(origins):
            blocks = map_blocks(predict_block, len(origins), TRACK_COST)
            predicted[has_past] = np.concatenate(blocks)
        return predicted

    def describe(self) -> dict[str, str]:
        network = _describe_network(self.recurrence.network)
        if self.recurrence.model_noise is not None:
            network += ", on values cleaned of measurement noise"
        return {
            "Transform": self.transform.describe(),
            "Lags": _describe_lags(self.recurrence.embedding.lags[::-1]),
            "Network": network,
            "Validated horizon": self.uncertainty.describe(),
            "Point forecast": "the network's own path, with no shocks",
        }

    def _shocked_paths(
        self, past: Batch, future: Array, n_paths: int, rng: np.random.Generator
    ) -> Array:
        origins, h, n_dims = past.offsets[1:], future.shape[1], past.values.shape[1]
        recurrence = self.recurrence
        n_shocked = h if recurrence.model_noise is None else recurrence.memory + h
        shocks = self.uncertainty.draw_shocks(n_paths * len(past), n_shocked, rng)

        def simulate_block(paths: slice) -> Array:
            series = np.arange(*paths.indices(len(shocks))) % len(past)
            stretch, tracks = self._start(past, origins[series], future[series])
            with one_blas_thread():
                recurrence.simulate(tracks, h, shocks[paths])
            return stretch.restore(tracks[..., :n_dims])

        paths = np.concatenate(map_blocks(simulate_block, len(shocks), TRACK_COST))
        return paths.reshape(n_paths, len(past), h, n_dims)

    def _start(
        self, batch: Batch, origins: Indices, future: Array
    ) -> tuple[Stretch, Array]:
        """Return the past of each origin, and its track ready to be rolled."""
        transform, span = self.transform, self.recurrence.embedding.span
        n_back = max(self.recurrence.memory, transform.difference)
        read = partial(read_tracks, transform, batch, origins, future)
        foreign = transform.foreign(batch, origins)
        stretch, tracks = read(n_back, foreign)
        if np.isnan(stretch.states).any():
            stretch, tracks = read(n_back + GAP_STEPS + span, foreign)
        return stretch, tracks


def _describe_lags(lags: Indices) -> str:
    delays = set(np.diff(lags).tolist())
    if len(lags) > 3 and len(delays) == 1 and delays != {1}:
        return f"{lags[0]} to {lags[-1]}, {delays.pop()} apart"
    runs = np.split(lags, (np.diff(lags) > 1).nonzero()[0] + 1)
    if len(runs) > MAX_RUNS_LISTED:
        return f"{len(lags)} between {lags[0]} and {lags[-1]}"
    return ", ".join(f"{r[0]} to {r[-1]}" if len(r) > 1 else str(r[0]) for r in runs)


def _describe_network(network: object) -> str:
    if isinstance(network, Committee):
        n_units = sum(len(member.basis.centers) for member in network.networks)
        count = len(network.networks)
        return f"the weighted mean of {count} networks, with {n_units:,} units in all"
    if not isinstance(network, Network):
        return type(network).__name__
    basis = network.basis
    if not len(basis.centers):
        return "a bias alone, as there was nothing more to learn"
    units = f"{len(basis.centers):,} {basis.kernel.replace('_', ' ')} units"
    units = units.replace("gaussian", "Gaussian")
    return units + (" and a linear term" if basis.degree == 1 else "")
