"""Fitting the output layer, with the weight decay given or cross-validated."""

import numpy as np

from rbfcast.arrays import Matrix, Vector
from rbfcast.network.basis import Basis, Network
from rbfcast.network.samples import Samples
from rbfcast.network.solver import RidgePath, gram_factor, qr_factor, weighted_blocks
from rbfcast.parallel import map_blocks

CRITERIA = ("auto", "loo", "gcv")
# Penalties to try, as shares of the largest squared singular value.
PENALTIES = np.logspace(2, -24, 53)
# Leave-one-out holds out a row with all its copies, but no more than this share
# of the data: a few distinct rows, each seen often, should be fitted.
MAX_HELD_SHARE = 0.02
# A row whose leverage is this close to 1 has no meaningful held-out error.
MIN_SLACK = 1e-9
# Choices are made on this many rows a column, and on no fewer than this.
PILOT_ROWS_PER_COLUMN, MIN_PILOT_ROWS = 10, 2_000
# Below this many multiplications, QR and leave-one-out cost too little to avoid.
SMALL_WORK = 4e8
# A Gram matrix is trusted down to this many rounding errors of its trace.
GRAM_MARGIN = 4
# It may raise the squared training error by this share, through a larger penalty.
GRAM_TOLERANCE = 0.01


def draw_pilot(basis: Basis, samples: Samples, rng: np.random.Generator) -> Samples:
    """Return enough of the rows to show how a basis behaves on them all."""
    size = max(PILOT_ROWS_PER_COLUMN * basis.n_columns, MIN_PILOT_ROWS)
    return samples.sample(size, rng)


def try_basis(
    basis: Basis, samples: Samples, alpha: float | str, min_share: float = 0
) -> float:
    """Estimate the error on new rows, under ``alpha`` or the best penalty.

    Penalties below ``min_share`` of the largest squared singular value are skipped.
    """
    path = _path(basis, samples, qr_factor(basis, *samples.arrays))
    penalties = _candidates(path, alpha, min_share * path.singular.max(initial=0) ** 2)
    criterion = gcv_errors if alpha == "gcv" else loo_errors
    return float(criterion(path, penalties, basis, samples).min())


def fit_output(
    basis: Basis, samples: Samples, alpha: float | str, rng: np.random.Generator
) -> tuple[Network, float]:
    """Return the fitted network and its penalty."""
    pilot = draw_pilot(basis, samples, rng)
    small = len(pilot) == len(samples) or len(samples) * basis.n_columns**2 < SMALL_WORK
    dtype, floor = (None, 0.0) if small else _precision(basis, samples, alpha, pilot)
    if dtype is None:
        factor = qr_factor(basis, *samples.arrays)
    else:
        factor = gram_factor(basis, *samples.arrays, dtype=dtype)
    path = _path(basis, samples, factor)
    penalties = _candidates(path, alpha, floor)
    if len(penalties) > 1:
        exact = alpha == "loo" or (alpha == "auto" and small)
        errors = (loo_errors if exact else gcv_errors)(path, penalties, basis, samples)
        penalties = penalties[[errors.argmin()]]
    return Network(basis, path.weights(penalties[0])), float(penalties[0])


def loo_errors(
    path: RidgePath, penalties: Vector, basis: Basis, samples: Samples
) -> Vector:
    """Return the mean squared leave-one-out error under each penalty.

    A held-out row's error is its training error over ``1 - leverage``.
    """
    kept = 1 - path.damping(penalties).T  # (rank, n_penalties)
    fits = kept[:, :, None] * path.loadings[:, None]  # (rank, n_penalties, n_outputs)
    to_left_vectors = path.directions / path.singular
    tail_precision = np.linalg.qr(path.tail_inverse.T, mode="r").T
    total = samples.weights.sum()
    held_share = np.minimum(max(1, MAX_HELD_SHARE * total) / samples.weights, 1)

    def sum_errors(rows: slice) -> Vector:
        block = next(weighted_blocks(basis, *samples.arrays, [rows], np.float64))
        design, targets = block[:, : basis.n_columns], block[:, basis.n_columns :]
        left, tail = (
            design @ to_left_vectors,
            design[:, : basis.n_tail] @ tail_precision,
        )
        errors = np.tensordot(left, fits, 1)
        errors -= (targets - design @ path.tail_weights)[:, None]
        leverage = np.square(left, left) @ kept + np.vecdot(tail, tail)[:, None]
        slack = 1 - leverage * held_share[rows, None]
        return _inflate(np.einsum("ijk,ijk->ij", errors, errors), slack).sum(axis=0)

    return np.sum(map_blocks(sum_errors, len(samples), basis.n_columns), axis=0) / total


def gcv_errors(
    path: RidgePath, penalties: Vector, basis: Basis, samples: Samples
) -> Vector:
    """Return generalized cross-validation: every row gets the mean leverage."""
    freedom = basis.n_tail + (1 - path.damping(penalties)).sum(axis=1)
    mean_error = path.squared_error(penalties) / samples.weights.sum()
    return _inflate(mean_error, 1 - freedom / len(samples))


def _inflate(squared_errors: Matrix, slack: Matrix) -> Matrix:
    inflated = squared_errors / np.maximum(slack, MIN_SLACK) ** 2
    return np.where(slack > MIN_SLACK, inflated, np.inf)


def _path(basis: Basis, samples: Samples, factor: Matrix) -> RidgePath:
    return RidgePath.of(factor, samples.targets.shape[1], basis.n_tail)


def _candidates(path: RidgePath, alpha: float | str, floor: float) -> Vector:
    if not isinstance(alpha, str):
        return np.array([float(alpha)])
    return np.maximum(PENALTIES * path.singular.max(initial=0) ** 2, floor)


def _precision(
    basis: Basis, samples: Samples, alpha: float | str, pilot: Samples
) -> tuple[type | None, float]:
    """Return the cheapest safe type for a Gram matrix, and its least penalty."""
    factor = qr_factor(basis, *pilot.arrays)
    path = _path(basis, pilot, factor)
    growth = samples.weights.sum() / pilot.weights.sum()
    squares = np.vecdot(factor.T, factor.T)
    units, targets = np.split(squares[basis.n_tail :], [len(basis.centers)])
    complete = len(path.singular) == len(basis.centers)
    weakest = path.singular[-1] ** 2 if complete else 0
    penalties = _candidates(path, alpha, 0) / (1 if isinstance(alpha, str) else growth)
    wanted = penalties[gcv_errors(path, penalties, basis, pilot).argmin()]
    allowed = GRAM_TOLERANCE * path.squared_error(wanted)
    for dtype in (np.float32, np.float64):
        rounding = GRAM_MARGIN * float(np.finfo(dtype).eps)
        floor = max(rounding * units.sum() - weakest, 0)
        harmless = floor <= wanted or (
            isinstance(alpha, str)
            and path.squared_error(floor) - path.squared_error(wanted) < allowed
        )
        if harmless and rounding * (1 + basis.cancellation) * targets.sum() < allowed:
            return dtype, floor * growth
    return None, 0.0
