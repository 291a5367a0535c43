"""``newrb`` and ``newrbe``, in MATLAB's conventions but with samples as rows."""

import numpy as np
from numpy.typing import ArrayLike

from rbfcast.network.base import check_positive
from rbfcast.network.estimators import IncrementalRBFRegressor, RBFRegressor


def newrb(
    X: ArrayLike,
    y: ArrayLike,
    goal: float = 0.0,
    spread: float = 1.0,
    max_centers: int | None = None,
) -> IncrementalRBFRegressor:
    """Add units until the mean squared error reaches ``goal``.

    A unit is ``2 ** -(distance / spread) ** 2``. Candidates are ranked without the
    output bias, and the weights are then fitted with it.
    """
    return IncrementalRBFRegressor(
        max_centers, goal, _width(spread), validation_fraction=0, rank_with_bias=False
    ).fit(X, y)


def newrbe(X: ArrayLike, y: ArrayLike, spread: float = 1.0) -> RBFRegressor:
    """Pass through every sample, with a unit of ``newrb``'s on each and a bias."""
    return RBFRegressor(centers="all", width=_width(spread), alpha=0.0).fit(X, y)


def _width(spread: float) -> float:
    return float(check_positive(spread, "spread") / np.sqrt(2 * np.log(2)))
