"""Exact interpolation: a unit on every sample and no weight decay."""

import warnings
from contextlib import suppress

import numpy as np

from rbfcast.arrays import Matrix
from rbfcast.network.basis import Basis, Network
from rbfcast.network.solver import COLLINEAR, EPSILON

# A fit is exact when it misses no target by more than this share of the largest.
EXACT = 1e-6


def interpolate(basis: Basis, targets: Matrix) -> Network:
    """Return the network that gives ``targets`` at its own, distinct, centers.

    The units' weights are orthogonal to the tail, which makes them unique.
    """
    system, right_side, to_tail = _system(basis, targets)
    n_centers = len(targets)
    solution = _solve_exactly(system, right_side)
    if solution is None:
        warnings.warn(
            "The units overlap too much to pass through every sample in float64, so "
            "the fit is approximate. For an exact one, lower the width or spread.",
            stacklevel=2,
        )
        # The least shift that lifts the spectrum clear of rounding error. The
        # multiquadric's lies below zero.
        shift = 10 * EPSILON * max(float(np.linalg.norm(system, 1)), 1)
        units = np.arange(n_centers)
        system[units, units] += -shift if basis.kernel == "multiquadric" else shift
        solution = np.linalg.solve(system, right_side)
    weights = np.vstack([to_tail @ solution[n_centers:], solution[:n_centers]])
    return Network(basis, weights)


def interpolation_error(basis: Basis, targets: Matrix) -> float:
    """Return the mean squared leave-one-out error, or infinity if it is not exact."""
    system, right_side, _ = _system(basis, targets)
    solution = _solve_exactly(system, right_side, EXACT / 1_000)
    if solution is None:
        return np.inf
    # Rippa's formula.
    diagonal = np.linalg.inv(system).diagonal()[: len(targets), None]
    if not diagonal.all():
        return np.inf
    return float(np.mean((solution[: len(targets)] / diagonal) ** 2))


def _system(basis: Basis, targets: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """Return ``[[units, Q], [Q.T, 0]]``, its right side, and the map from Q to tail."""
    tail, units = np.hsplit(basis.design(basis.centers), [basis.n_tail])
    norms = np.linalg.norm(tail, axis=0)
    norms[norms == 0] = 1
    u, s, vt = np.linalg.svd(tail / norms, full_matrices=False)
    rank = int(np.count_nonzero(s > COLLINEAR))
    system = np.block([[units, u[:, :rank]], [u[:, :rank].T, np.zeros((rank, rank))]])
    to_tail = vt[:rank].T / s[:rank] / norms[:, None]
    return system, np.pad(targets, [(0, rank), (0, 0)]), to_tail


def _solve_exactly(
    system: Matrix, right_side: Matrix, tolerance: float = EXACT
) -> Matrix | None:
    with suppress(np.linalg.LinAlgError):
        solution = np.linalg.solve(system, right_side)
        miss = np.abs(system @ solution - right_side).max()
        if miss <= tolerance * np.abs(right_side).max():
            return solution
    return None
