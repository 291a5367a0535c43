"""The network: normalized Gaussian units on the regime, each mixing the guesses."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from rbfcast.arrays import Array, Matrix
from rbfcast.engine.direct.guesses import Inputs

# The network gives the distances from the point forecast to this quantile and
# its mirror image, as a standard normal score (90%).
ANCHOR = 1.2815515655446004
PRIOR_FILE = Path(__file__).with_name("prior.npz")


@dataclass(frozen=True)
class Mixer:
    """Groups of Gaussian units; each group has its own metric and sums to 1.

    Attributes
    ----------
    metric : (n_groups, n_traits, n_dims)
    centers : (n_groups, n_centers, n_dims)
    weights : (n_groups * n_centers, n_guesses, n_knots)
    spread : (n_groups * n_centers, 2, n_knots + 1)
        For the lower and the upper side: the log width at each knot, then the
        log of the tail's power.
    """

    metric: Array
    centers: Array
    weights: Array
    spread: Array

    def units(self, regime: Matrix) -> Matrix:
        """Return the activations, of shape (n_windows, n_groups * n_centers)."""
        # A row's own norm cancels in the normalization.
        logs = 2 * (regime @ self.metric) @ self.centers.transpose(0, 2, 1)
        logs -= (self.centers**2).sum(axis=2)[:, None]
        units = np.exp(logs - logs.max(axis=2, keepdims=True))
        units /= units.sum(axis=2, keepdims=True)
        return units.transpose(1, 0, 2).reshape(len(regime), -1)

    def forecast(self, inputs: Inputs) -> tuple[Matrix, Array, Array]:
        """Return the points, and the widths and powers of both sides."""
        units = self.units(inputs.regime)
        mixed = mix(units, self.weights, inputs.guesses, inputs.shares)
        log_width, log_power = log_widths(units, self.spread, inputs.shares)
        width = np.exp(log_width) * inputs.spread_unit[..., None]
        return inputs.base + inputs.unit * mixed, width, np.exp(log_power)


@cache
def prior(n_seasons: int) -> Mixer:
    """Return the network trained on simulated series with that many seasons."""
    with np.load(PRIOR_FILE) as arrays:
        names = Mixer.__dataclass_fields__
        return Mixer(*(arrays[f"{name}{n_seasons}"].astype(float) for name in names))


def blend(units: Matrix, weights: Array) -> Array:
    """Return each window's own weights: shape (n_windows, *weights.shape[1:])."""
    return (units @ weights.reshape(len(weights), -1)).reshape(-1, *weights.shape[1:])


def mix(units: Matrix, weights: Array, guesses: Array, shares: Array) -> Matrix:
    """Return the point forecast in the guesses' units: (n_windows, n_steps)."""
    return ((guesses @ blend(units, weights)) * shares).sum(-1)


def log_widths(units: Matrix, spread: Array, shares: Array) -> tuple[Array, Array]:
    """Return log widths (n_windows, n_steps, 2) and log powers (n_windows, 1, 2)."""
    own = blend(units, spread).swapaxes(1, 2)
    return shares @ own[:, :-1], own[:, -1:]
