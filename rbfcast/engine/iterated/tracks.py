"""Lay out the past of each forecast origin for the rollout."""

import numpy as np

from rbfcast.arrays import Array, Indices
from rbfcast.engine.batch import Batch
from rbfcast.engine.transforms import Stretch, Transform


def read_tracks(
    transform: Transform,
    batch: Batch,
    origins: Indices,
    future: Array,
    n_back: int,
    foreign: Indices | bool = False,
) -> tuple[Stretch, Array]:
    """Return each origin's past, and its track continued by ``future`` regressors."""
    stretch = transform.read(batch, origins, n_back, foreign)
    n_dims, (_, h, n_regressors) = batch.values.shape[1], future.shape
    tracks = np.full((len(origins), n_back + h, n_dims + n_regressors), np.nan)
    tracks[:, :n_back, :n_dims] = stretch.states
    if n_regressors:
        firsts = batch.offsets[batch.series_of(origins - 1), None]
        rows = np.maximum(origins[:, None] + np.arange(-n_back, 0), firsts)
        regressors = np.concatenate([batch.regressors[rows], future], axis=1)
        tracks[..., n_dims:] = transform.drivers(regressors)
    return stretch, tracks


def regressors_from(batch: Batch, origins: Indices, h: int) -> Array:
    """Return the regressors of the ``h`` rows from each origin in ``batch``."""
    return batch.regressors.take(origins[:, None] + np.arange(h), axis=0, mode="clip")
