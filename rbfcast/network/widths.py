"""How wide the units are: the classic rules, and a search."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from rbfcast.arrays import Matrix, Vector
from rbfcast.network.centers import neighbor_distances
from rbfcast.parallel import row_blocks

# The search steps by this ratio, then tries half a step either way.
STEP = 2.0
# Its range, in multiples of the spacing of the centers and of the data's radius.
NARROWEST, WIDEST = 0.25, 16.0
# It turns back after this many steps that fail to cut the error by this share.
PATIENCE, MIN_GAIN = 2, 0.002


def mean_distance(centers: Matrix) -> float:
    """Return the mean distance between two different centers."""
    total = sum(
        cdist(centers[rows], centers).sum()
        for rows in row_blocks(len(centers), len(centers))
    )
    return total / (len(centers) * (len(centers) - 1)) if total else 1.0


def max_distance(centers: Matrix) -> float:
    """Return ``d_max / sqrt(2 K)``, for K centers at most ``d_max`` apart."""
    largest = max(
        cdist(centers[rows], centers).max()
        for rows in row_blocks(len(centers), len(centers))
    )
    return largest / np.sqrt(2 * len(centers)) if largest else 1.0


WIDTH_RULES: dict[str, Callable[[Matrix], Vector | float]] = {
    "mean_distance": mean_distance,
    "max_distance": max_distance,
    "nearest": neighbor_distances,
}


def search_width(error_at: Callable[[float], float], centers: Matrix) -> float:
    """Return the width with the least error, walking both ways from a middling one."""
    spacing = float(np.median(neighbor_distances(centers)))
    offsets = np.linalg.norm(centers - np.median(centers, axis=0), axis=1)
    radius = max(float(np.median(offsets)), spacing)
    best = start = float(np.sqrt(spacing * radius))
    least = error_at(start)
    for step in (STEP, 1 / STEP):
        width, misses = start * step, int(best != start)
        while misses < PATIENCE and NARROWEST * spacing <= width <= WIDEST * radius:
            error = error_at(width)
            if error < (1 - MIN_GAIN) * least:
                best, least, misses = width, error, 0
            elif np.isfinite(least):
                misses += 1
            width *= step
    for width in (best / np.sqrt(STEP), best * np.sqrt(STEP)):
        if error_at(width) < least:
            return width
    return best
