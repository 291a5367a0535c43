"""The radial functions.

Each is called as ``kernel(exponent, out)`` with ``exponent = -r**2 / 2``, where
``r`` is the distance in widths, so that the Gaussian is a bare ``exp``.
"""

from collections.abc import Callable

import numpy as np

from rbfcast.arrays import Array


def _squared_radius(exponent: Array, out: Array) -> Array:
    # Rounding can leave a point on a center slightly below zero.
    tiny = np.finfo(out.dtype).tiny
    return np.maximum(np.multiply(exponent, -2, out), tiny, out=out)


def _multiquadric(exponent: Array, out: Array) -> Array:
    """sqrt(1 + r^2)"""
    return np.sqrt(np.add(np.multiply(exponent, -2, out), 1, out), out)


def _inverse_multiquadric(exponent: Array, out: Array) -> Array:
    """1 / sqrt(1 + r^2)"""
    return np.reciprocal(_multiquadric(exponent, out), out)


def _thin_plate(exponent: Array, out: Array) -> Array:
    """r^2 log(r)"""
    squares = _squared_radius(exponent, out)
    return np.multiply(squares, 0.5 * np.log(squares), out)


def _cubic(exponent: Array, out: Array) -> Array:
    """r^3"""
    squares = _squared_radius(exponent, out)
    return np.multiply(squares, np.sqrt(squares), out)


KERNELS: dict[str, Callable[[Array, Array], Array]] = {
    "gaussian": np.exp,
    "multiquadric": _multiquadric,
    "inverse_multiquadric": _inverse_multiquadric,
    "thin_plate": _thin_plate,
    "cubic": _cubic,
}
