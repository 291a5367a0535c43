import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import softmax, xlogy
from sklearn.preprocessing import PolynomialFeatures

from rbfcast.network.basis import Basis, Network

FORMULAS = {
    "gaussian": lambda r: np.exp(-(r**2) / 2),
    "multiquadric": lambda r: np.sqrt(1 + r**2),
    "inverse_multiquadric": lambda r: 1 / np.sqrt(1 + r**2),
    "thin_plate": lambda r: xlogy(r**2, r),
    "cubic": lambda r: r**3,
}
X = np.random.default_rng(0).normal(size=(50, 3))


@pytest.mark.parametrize("kernel", FORMULAS)
@pytest.mark.parametrize("dtype, tolerance", [("float64", 1e-11), ("float32", 1e-4)])
def test_units_follow_their_formulas_in_the_type_given(kernel, dtype, tolerance):
    widths, scale = np.linspace(0.5, 2, 7), np.array([1, 2, 0.5])
    basis = Basis(X[:7], widths, kernel, degree=-1, scale=scale)

    design = basis.design(X.astype(dtype))

    expected = FORMULAS[kernel](cdist(X / scale, X[:7] / scale) / widths)
    assert design.dtype == dtype
    assert_allclose(design, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("far", [X + 1e9, np.vstack([X, X + 1e9])])
def test_units_stay_accurate_far_from_the_origin_and_from_one_another(far):
    design = Basis(far, 1.0, degree=-1).design(far)

    assert_allclose(design, FORMULAS["gaussian"](cdist(far, far)), atol=1e-12)


@pytest.mark.parametrize("degree", [0, 1, 2, 3])
def test_the_tail_spans_the_polynomials(degree):
    basis = Basis(X[:4], 1.0, degree=degree)
    tail = basis.design(X)[:, : basis.n_tail]

    monomials = PolynomialFeatures(degree).fit_transform(X)

    assert tail.shape == monomials.shape
    assert (tail[:, basis.bias] == 1).all()
    assert_allclose(tail @ np.linalg.lstsq(tail, monomials)[0], monomials, atol=1e-10)


def test_normalized_units_sum_to_one_even_where_every_gaussian_underflows():
    points = np.vstack([X, 100 * X])

    design = Basis(X[:5], 0.5, degree=-1, normalized=True).design(points)

    expected = softmax(-2 * cdist(points, X[:5], "sqeuclidean"), axis=1)
    assert_allclose(design, expected, atol=1e-9)


@pytest.mark.parametrize("n_rows", [0, 1, 10_000])
def test_predicting_by_blocks_changes_nothing(n_rows):
    rng = np.random.default_rng(1)
    basis, weights = Basis(X, 1.0, degree=1), rng.normal(size=(54, 2))
    points = rng.normal(size=(n_rows, 3))

    predicted = Network(basis, weights).predict(points)

    assert_allclose(predicted, basis.design(points) @ weights, atol=1e-12)
