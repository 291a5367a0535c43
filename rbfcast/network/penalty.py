"""Fitting the output layer, with the weight decay given or cross-validated."""

import numpy as np

from rbfcast.arrays import Matrix, Vector
from rbfcast.network.basis import Basis, Network
from rbfcast.network.samples import Samples
from rbfcast.network.solver import (
    EPSILON,
    RidgePath,
    gram_factor,
    qr_factor,
    weighted_blocks,
)
from rbfcast.parallel import map_blocks, one_blas_thread

# Penalties to try, as shares of the largest squared singular value.
PENALTIES = np.logspace(2, -28, 61)
# A row whose leverage is this close to 1 has no meaningful held-out error.
MIN_SLACK = 1e-9
# Choices are made on this many rows a column, and on no fewer than this.
PILOT_ROWS_PER_COLUMN, MIN_PILOT_ROWS = 10, 2_000
# Below this many multiplications, QR and leave-one-out cost too little to avoid.
SMALL_WORK = 4e8
# A Gram matrix is trusted down to this many rounding errors of its trace. Summed
# by blocks, its error is usually ten times less.
GRAM_MARGIN = 0.25
# It may raise the squared training error by this share, through a larger penalty.
GRAM_TOLERANCE = 0.01
# Its entries may span this share of the type's exponents, which leaves room for
# rows larger than the pilot's.
GRAM_RANGE = 0.8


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
    criterion = CRITERIA[alpha if isinstance(alpha, str) else "loo"]
    return float(criterion(path, penalties, basis, samples).min())


def fit_output(
    basis: Basis, samples: Samples, alpha: float | str, rng: np.random.Generator
) -> tuple[Network, float]:
    """Return the fitted network and its penalty."""
    pilot = draw_pilot(basis, samples, rng)
    small = len(samples) <= max(2 * len(pilot), SMALL_WORK / basis.n_columns**2)
    dtype, floor = None, 0.0
    if not small:
        with one_blas_thread():
            dtype, floor = _precision(basis, samples, alpha, pilot)
    gram = gram_factor(basis, *samples.arrays, dtype=dtype) if dtype else None
    with one_blas_thread():
        factor = qr_factor(basis, *samples.arrays) if gram is None else gram
        path = _path(basis, samples, factor)
        penalties = _candidates(path, alpha, floor)
        if len(penalties) > 1:
            criterion = CRITERIA["gcv" if alpha == "auto" and not small else str(alpha)]
            penalties = penalties[[criterion(path, penalties, basis, samples).argmin()]]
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
    tail_precision = np.linalg.qr(path.tail_inverse.T).R.T
    total = samples.weights.sum()
    held_share = np.minimum(samples.max_held_weight / samples.weights, 1)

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


def guarded_errors(
    path: RidgePath, penalties: Vector, basis: Basis, samples: Samples
) -> Vector:
    """Return the geometric mean of leave-one-out and a marginal likelihood score.

    On a few dozen rows, leave-one-out alone now and then favors a wild fit that
    the likelihood finds most improbable.
    """
    damping = path.damping(penalties)
    misfit = path.unexplained + damping @ np.vecdot(path.loadings, path.loadings)
    freedom = max(len(samples) - basis.n_tail, 1)
    complexity = np.exp(-np.log(damping).sum(axis=1) / freedom)
    score = np.maximum(misfit * complexity / samples.weights.sum(), EPSILON**2)
    return np.sqrt(score * loo_errors(path, penalties, basis, samples))


CRITERIA = {"auto": guarded_errors, "loo": loo_errors, "gcv": gcv_errors}


def _inflate(squared_errors: Matrix, slack: Matrix) -> Matrix:
    inflated = squared_errors / np.maximum(slack, MIN_SLACK) ** 2
    return np.where(slack > MIN_SLACK, inflated, np.inf)


def _path(basis: Basis, samples: Samples, factor: Matrix) -> RidgePath:
    return RidgePath.of(factor, samples.targets.shape[1], basis.n_tail, len(samples))


def _candidates(path: RidgePath, alpha: float | str, floor: float) -> Vector:
    if not isinstance(alpha, str):
        return np.array([float(alpha)])
    return np.maximum(PENALTIES * path.singular.max(initial=0) ** 2, floor)


def _precision(
    basis: Basis, samples: Samples, alpha: float | str, pilot: Samples
) -> tuple[str | None, float]:
    """Return the cheapest safe type for a Gram matrix and its least penalty."""
    factor = qr_factor(basis, *pilot.arrays)
    path = _path(basis, pilot, factor)
    growth = samples.weights.sum() / pilot.weights.sum()
    complete = len(path.singular) == len(basis.centers)
    weakest = path.singular[-1] ** 2 if complete else 0
    penalties = _candidates(path, alpha, 0) / (1 if isinstance(alpha, str) else growth)
    wanted = penalties[gcv_errors(path, penalties, basis, pilot).argmin()]
    allowed = GRAM_TOLERANCE * path.squared_error(wanted)
    for dtype in ("float32", "float64"):
        if not _representable(basis, factor, dtype):
            continue
        rounding = float(np.finfo(dtype).eps)
        # Centering takes off the bias's row.
        first = int(basis.degree == 0)
        trace = np.sum(factor[first:, basis.n_tail : basis.n_columns] ** 2)
        floor = max(GRAM_MARGIN * rounding * trace - weakest, 0)
        harmless = floor <= wanted or (
            isinstance(alpha, str)
            and path.squared_error(floor) - path.squared_error(wanted) < allowed
        )
        target_noise = rounding * np.sum(factor[:, basis.n_columns :] ** 2)
        if harmless and target_noise * (1 + basis.cancellation) < allowed:
            return dtype, floor * growth
    return None, 0.0


def _representable(basis: Basis, factor: Matrix, dtype: str) -> bool:
    """Return whether a Gram matrix stays in range and tells the tail's terms apart.

    The tail has no penalty, so nothing would damp a fit to rounding error there.
    """
    info, tail = np.finfo(dtype), factor[: basis.n_tail, : basis.n_tail]
    squares = np.vecdot(tail.T, tail.T)
    sizes = np.r_[squares, np.sum(factor**2), np.square(basis.widths)]
    largest = float(info.max) ** GRAM_RANGE
    if not 1 / largest < sizes.min() <= sizes.max() < largest:
        return False
    weakest = np.linalg.svdvals(tail / np.sqrt(squares)).min(initial=1) ** 2
    return bool(GRAM_TOLERANCE * weakest > info.eps)
