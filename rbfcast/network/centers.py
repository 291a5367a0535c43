"""Where the units go. Centers are (n_centers, n_inputs).

They are distinct, so there are fewer than were asked for when the points have
fewer distinct rows.
"""

import numpy as np

from rbfcast.arrays import Indices, Matrix, Vector
from rbfcast.parallel import row_blocks

# Centers need only be near a k-means optimum, since the output layer adapts to
# them. Past this many points a center, or this many rounds, the fit gains nothing.
POINTS_PER_CENTER = 32
MIN_SAMPLE = 2_000
KMEANS_ROUNDS = 10
# Few centers must each be well placed, so small problems get several starts, run
# to convergence: as many as fit in this many point-to-center distances a round.
RESTART_BUDGET = 100_000
MAX_STARTS = 10
CONVERGED_ROUNDS = 100
# As a share of the variance within k-means clusters.
MIN_MIXTURE_VARIANCE = 0.02


def kmeans(
    points: Matrix,
    n_centers: int,
    rng: np.random.Generator,
    n_rounds: int = KMEANS_ROUNDS,
    weights: Vector | None = None,
) -> Matrix:
    """Return k-means centers of a bounded sample, from a k-means++ start."""
    weights = np.ones(len(points)) if weights is None else weights
    size = max(POINTS_PER_CENTER * n_centers, MIN_SAMPLE)
    if len(points) > size:
        rows = rng.choice(len(points), size, replace=False)
        points, weights = points[rows], weights[rows]
    centers = points[spread_out(points, n_centers, rng)]
    weighted_columns = np.ascontiguousarray(points.T * weights)
    labels = np.full(len(points), -1)
    for _ in range(n_rounds):
        previous, labels = labels, nearest(points, centers)
        if np.array_equal(previous, labels):
            break
        totals = np.bincount(labels, weights, len(centers))[:, None]
        sums = [np.bincount(labels, row, len(centers)) for row in weighted_columns]
        np.divide(np.transpose(sums), totals, out=centers, where=totals > 0)
    return centers


def best_kmeans(
    points: Matrix, n_centers: int, rng: np.random.Generator, weights: Vector
) -> Matrix:
    """Return the tightest of as many k-means runs as the problem's size affords."""
    n_starts = min(RESTART_BUDGET // (len(points) * n_centers), MAX_STARTS)
    if n_starts == 0:
        return kmeans(points, n_centers, rng, weights=weights)
    runs = [
        kmeans(points, n_centers, rng, CONVERGED_ROUNDS, weights)
        for _ in range(n_starts)
    ]
    return min(runs, key=lambda centers: weights @ squared_gaps(points, centers))


def mixture(points: Matrix, start: Matrix) -> tuple[Matrix, Vector]:
    """Return the means and standard deviations of a spherical Gaussian mixture."""
    from sklearn.mixture import GaussianMixture

    variance = squared_gaps(points, start).mean() / points.shape[1]
    if variance <= np.finfo(float).eps * points.var(axis=0).mean():
        return start, neighbor_distances(start)
    # In units of the starting clusters, where one floor on the variances serves
    # all data: a component on a single point would have no width.
    origin, unit = points.mean(axis=0), np.sqrt(variance)
    model = GaussianMixture(
        len(start),
        covariance_type="spherical",
        reg_covar=MIN_MIXTURE_VARIANCE,
        weights_init=np.full(len(start), 1 / len(start)),
        means_init=(start - origin) / unit,
        precisions_init=np.ones(len(start)),
        init_params="random_from_data",
        random_state=0,
    ).fit((points - origin) / unit)
    return model.means_ * unit + origin, np.sqrt(model.covariances_) * unit


def random_points(points: Matrix, n_centers: int, rng: np.random.Generator) -> Matrix:
    """Return a random subset of the distinct points."""
    return rng.permutation(np.unique(points, axis=0))[:n_centers]


def farthest_points(
    points: Matrix, n_centers: int, priority: Vector | None = None
) -> Matrix:
    """Return points chosen in turn, each the farthest from those before it.

    The first ``k`` of them are therefore the answer for ``k`` centers. A
    positive ``priority`` multiplies each point's squared distance.
    """
    return points[spread_out(points, n_centers, priority=priority)]


def nearest(points: Matrix, centers: Matrix) -> Indices:
    """Return the index of each point's nearest center."""
    origin = centers.mean(axis=0)
    shifted = centers - origin
    terms = np.vstack([shifted.T, -0.5 * np.vecdot(shifted, shifted)])
    lifted = np.column_stack([points - origin, np.ones(len(points), points.dtype)])
    blocks = row_blocks(len(points), len(centers))
    return np.concatenate([(lifted[rows] @ terms).argmax(axis=1) for rows in blocks])


def squared_gaps(points: Matrix, centers: Matrix) -> Vector:
    """Return each point's squared distance to its nearest center."""
    gaps = points - centers[nearest(points, centers)]
    return np.vecdot(gaps, gaps)


def neighbor_distances(centers: Matrix) -> Vector:
    """Return each center's root mean square distance to its two nearest others."""
    from scipy.spatial import KDTree

    distinct = np.unique(centers, axis=0)
    if len(distinct) == 1:
        return np.ones(len(centers))
    distances = KDTree(distinct).query(centers, min(3, len(distinct)))[0]
    return np.sqrt(np.mean(distances[:, 1:] ** 2, axis=1))


def spread_out(
    points: Matrix,
    n_centers: int,
    rng: np.random.Generator | None = None,
    priority: Vector | None = None,
) -> list[int]:
    """Pick rows far from earlier picks.

    Each is the farthest, in squared distance times ``priority``, or given ``rng``,
    is drawn in proportion to squared distance.
    """
    shifted = (points - points.mean(axis=0)).astype(np.float64, copy=False)
    squares = np.vecdot(shifted, shifted)
    # The bias makes a row's distance to its duplicates zero despite rounding.
    biased = squares * (1 - 16 * np.finfo(float).eps)
    ones = np.ones(len(points))
    lifted = np.vstack([shifted.T, biased, ones])
    terms = np.column_stack([-2 * shifted, ones, biased])
    picks = [int(squares.argmin())]
    gaps: Vector = np.full(len(points), np.inf)
    while len(picks) < n_centers:
        np.minimum(gaps, terms[picks[-1]] @ lifted, out=gaps)
        pick = (gaps if priority is None else gaps * priority).argmax()
        if gaps[pick] <= 0:
            break
        if rng is not None:
            totals = np.maximum(gaps, 0).cumsum()
            pick = totals.searchsorted((1 - rng.random()) * totals[-1])
        picks.append(int(pick))
    return picks
