"""Where the units go. Each function returns distinct centers, (n_centers, n_inputs).

There are fewer than were asked for when the points have fewer distinct rows.
"""

import numpy as np

from rbfcast.arrays import Indices, Matrix, Vector
from rbfcast.parallel import row_blocks

# Centers need only be near a k-means optimum, since the output layer adapts to
# them. Past this many points a center, or this many rounds, the fit gains nothing.
POINTS_PER_CENTER = 32
MIN_SAMPLE = 2_000
KMEANS_ROUNDS = 10


def kmeans(
    points: Matrix,
    n_centers: int,
    rng: np.random.Generator,
    n_rounds: int = KMEANS_ROUNDS,
) -> Matrix:
    """Return k-means centers of a bounded sample, from a k-means++ start."""
    size = max(POINTS_PER_CENTER * n_centers, MIN_SAMPLE)
    if len(points) > size:
        points = points[rng.choice(len(points), size, replace=False)]
    centers = points[_spread_out(points, n_centers, rng)]
    labels = np.full(len(points), -1)
    for _ in range(n_rounds):
        previous, labels = labels, nearest(points, centers)
        if np.array_equal(previous, labels):
            break
        counts = np.bincount(labels, minlength=len(centers))[:, None]
        sums = [np.bincount(labels, column, len(centers)) for column in points.T]
        np.divide(np.transpose(sums), counts, out=centers, where=counts > 0)
    return centers


def farthest_points(points: Matrix, n_centers: int) -> Matrix:
    """Return points chosen in turn, each the farthest from those before it.

    The first ``k`` of them are therefore the answer for ``k`` centers.
    """
    return points[_spread_out(points, n_centers, None)]


def nearest(points: Matrix, centers: Matrix) -> Indices:
    """Return the index of each point's nearest center."""
    origin = centers.mean(axis=0)
    shifted = centers - origin
    terms = np.vstack([shifted.T, -0.5 * np.vecdot(shifted, shifted)])
    lifted = np.column_stack([points - origin, np.ones(len(points), points.dtype)])
    blocks = row_blocks(len(points), len(centers))
    return np.concatenate([(lifted[rows] @ terms).argmax(axis=1) for rows in blocks])


def _spread_out(
    points: Matrix, n_centers: int, rng: np.random.Generator | None
) -> list[int]:
    """Pick rows far from earlier picks: the farthest, or by chance given ``rng``."""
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
        pick = gaps.argmax()
        if gaps[pick] <= 0:
            break
        if rng is not None:
            totals = np.maximum(gaps, 0).cumsum()
            pick = totals.searchsorted((1 - rng.random()) * totals[-1])
        picks.append(int(pick))
    return picks
