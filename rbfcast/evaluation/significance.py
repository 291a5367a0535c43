"""Test whether one model's lower error could be chance."""

import numpy as np
from scipy.special import stdtr

from rbfcast.arrays import Vector

# With fewer origins' worth of separate data, the variance cannot be estimated.
MIN_SEPARATE_WINDOWS = 3


def equal_loss_p_value(first: Vector, second: Vector, overlap: int = 0) -> float:
    """Test whether two models' losses at each origin have the same mean.

    Steps and series are averaged first, since their errors move together. Losses
    spread in proportion to their size, so in plain differences a far worse model
    hides behind its own variance. The means are therefore compared as square
    roots, each origin contributing its jackknife share of the difference. For
    models that are close, this is the plain test.
    """
    losses, n = np.array([first, second]), len(first)
    totals = losses.sum(axis=1, keepdims=True)
    whole = np.subtract(*np.sqrt(totals / n))
    without_each = np.subtract(*np.sqrt((totals - losses) / max(n - 1, 1)))
    return diebold_mariano(
        whole + (n - 1) * (without_each.mean() - without_each), overlap
    )


def diebold_mariano(differences: Vector, overlap: int = 0) -> float:
    """Return the two-sided p-value for equal expected loss, or NaN if data is thin.

    Parameters
    ----------
    differences
        One model's loss minus the other's at each origin, in time order.
    overlap
        How many later origins share forecast targets with each origin.

    Notes
    -----
    This has the small-sample correction of Harvey, Leybourne and Newbold (1997).
    """
    n, h = len(differences), overlap + 1
    if n < MIN_SEPARATE_WINDOWS * h or not np.isfinite(differences).all():
        return np.nan
    if not differences.any():
        return 1.0
    centered = differences - differences.mean()
    covariances = [centered[lag:] @ centered[: n - lag] / n for lag in range(h)]
    # Overlap can only add variance: a negative sum is noise that would overstate
    # the evidence.
    variance = covariances[0] + 2 * max(sum(covariances[1:]), 0)
    if variance == 0:
        return 0.0
    correction = (n + 1 - 2 * h + h * (h - 1) / n) / n
    statistic = differences.mean() * np.sqrt(correction * n / variance)
    # A variance summed over 2h - 1 lags is that much less certain. With the usual
    # n - 1 degrees of freedom, overlapping origins reject too often.
    freedom = min(n - 1, n / (2 * h - 1))
    return float(2 * stdtr(freedom, -abs(statistic)))


def hochberg(p_values: Vector) -> Vector:
    """Adjust for several comparisons with one model; NaN stays NaN.

    Unlike Holm's method, Hochberg's leaves a model that beats every rival with no
    penalty for their number.
    """
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()][::-1]
    adjusted = np.full(len(p_values), np.nan)
    scaled = p_values[order] * np.arange(1, len(order) + 1)
    adjusted[order] = np.minimum.accumulate(scaled)
    return adjusted
