import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

from rbfcast.network import penalty
from rbfcast.network.basis import Basis
from rbfcast.network.samples import Samples
from rbfcast.network.solver import (
    RidgePath,
    gram_factor,
    penalty_ladder,
    qr_factor,
)

PENALTIES = np.array([1e-3, 0.1, 10])


def problem(n_rows, n_centers=15, width=1.0, degree=0, noise=0.1):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (n_rows, 2))
    Y = np.sin(X) + noise * rng.normal(size=X.shape)
    samples = Samples(X, Y, rng.uniform(0.5, 2, n_rows))
    return Basis(X[:n_centers], width, degree=degree), samples


def path_of(basis, samples):
    return RidgePath.of(
        qr_factor(basis, *samples.arrays), 2, basis.n_tail, len(samples)
    )


@pytest.mark.parametrize(
    "factorize, least_penalty, tolerance",
    [
        (qr_factor, 0, 1e-9),
        (gram_factor, 0, 1e-8),
        # Single precision is promised only from 1000 eps a row.
        (lambda *given: gram_factor(*given, dtype="float32"), 4, 2e-3),
    ],
)
def test_the_ridge_path_agrees_with_scikit_learn(factorize, least_penalty, tolerance):
    basis, samples = problem(30_000)
    units = basis.design(samples.inputs)[:, 1:]

    path = RidgePath.of(factorize(basis, *samples.arrays), 2, n_tail=1)

    penalties = np.maximum(PENALTIES, least_penalty)
    for alpha, weights in zip(penalties, path.weights(penalties), strict=True):
        ridge = Ridge(alpha, solver="svd").fit(units, samples.targets, samples.weights)
        fitted = weights[0] + units @ weights[1:]
        assert_allclose(fitted, ridge.predict(units), atol=tolerance)


def test_qr_keeps_the_digits_that_the_normal_equations_lose():
    basis, samples = problem(2_000, n_centers=150, width=2.0, noise=0)

    def miss(factorize):
        path = RidgePath.of(factorize(basis, *samples.arrays), 2, n_tail=1)
        fitted = basis.design(samples.inputs) @ path.weights(1e-26 * len(samples))
        return np.abs(fitted - samples.targets).max()

    assert miss(qr_factor) < miss(gram_factor) / 100


def test_no_penalty_gives_the_pseudo_inverse():
    basis, samples = problem(10, n_centers=6, degree=-1)
    design = np.tile(basis.design(samples.inputs), 2)

    path = RidgePath.of(np.hstack([design, samples.targets]), 2)

    assert_allclose(path.weights(0), np.linalg.pinv(design, 1e-12) @ samples.targets)


@pytest.mark.parametrize("degree", [-1, 0, 1])
def test_leave_one_out_equals_refitting_without_each_row(degree):
    basis, samples = problem(25, degree=degree)
    total = np.zeros(len(PENALTIES))
    for row in range(25):
        weights = path_of(basis, samples[np.arange(25) != row]).weights(PENALTIES)
        misses = basis.design(samples.inputs)[row] @ weights - samples.targets[row]
        total += samples.weights[row] * np.sum(misses**2, axis=1)

    errors = penalty.loo_errors(path_of(basis, samples), PENALTIES, basis, samples)

    assert_allclose(errors, total / samples.weights.sum())


def test_gcv_follows_from_the_hat_matrix():
    basis, samples = problem(40)
    samples = Samples(samples.inputs, samples.targets, np.ones(40))
    design, decayed = basis.design(samples.inputs), np.diag([0] + [1] * 15)

    errors = penalty.gcv_errors(path_of(basis, samples), PENALTIES, basis, samples)

    for alpha, error in zip(PENALTIES, errors, strict=True):
        hat = design @ np.linalg.solve(design.T @ design + alpha * decayed, design.T)
        residual = np.sum((samples.targets - hat @ samples.targets) ** 2) / 40
        assert error == pytest.approx(residual / (1 - hat.trace() / 40) ** 2)


@pytest.mark.parametrize("alpha", [0.0, 1.0, "auto"])
@pytest.mark.parametrize("width, noise", [(0.3, 0.1), (0.7, 0.1), (0.7, 0), (3.0, 0)])
def test_shortcuts_on_large_data_lose_no_accuracy(alpha, width, noise, monkeypatch):
    monkeypatch.setattr(penalty, "SMALL_WORK", 0)
    basis, samples = problem(20_000, 60, width, noise=noise)

    network, used = penalty.fit_output(basis, samples, alpha, np.random.default_rng(0))

    misses = network.predict(samples.inputs) - samples.targets
    exact = path_of(basis, samples).squared_error(0 if alpha == "auto" else used)
    assert samples.weights @ np.sum(misses**2, axis=1) == pytest.approx(exact, rel=0.01)


def test_the_number_of_threads_does_not_change_the_gram_matrix():
    basis, samples = problem(100_000)
    factors = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            factors.append(gram_factor(basis, *samples.arrays, dtype="float32"))

    assert_allclose(factors[0].T @ factors[0], factors[1].T @ factors[1], rtol=1e-10)


def test_the_penalty_ladder_solves_each_stacked_problem():
    basis, samples = problem(200, degree=1)
    n = basis.n_columns
    roughness = np.triu(np.random.default_rng(1).normal(size=(n, n)))
    factor = qr_factor(basis, samples.inputs, samples.targets)
    original = factor.copy()

    ladder = penalty_ladder(factor, roughness, PENALTIES)

    targets = np.vstack([samples.targets, np.zeros((n, 2))])
    for alpha, weights in zip(PENALTIES, ladder, strict=True):
        design = np.vstack([basis.design(samples.inputs), np.sqrt(alpha) * roughness])
        assert_allclose(weights, np.linalg.lstsq(design, targets)[0], atol=1e-9)
    assert_allclose(factor, original)


def test_centered_sums_keep_the_digits_of_wide_units():
    basis, samples = problem(5_000, width=20.0)
    exact = path_of(basis, samples).singular[:9]
    factor = qr_factor(basis, *samples.arrays)
    values, vectors = np.linalg.eigh(factor.T @ factor)
    uncentered = np.sqrt(values.clip(0))[:, None] * vectors.T

    def miss(factor):
        return np.abs(RidgePath.of(factor, 2, 1).singular[:9] / exact - 1).max()

    assert miss(gram_factor(basis, *samples.arrays)) < miss(uncentered) / 100


@pytest.mark.parametrize(
    "degree, awkward",
    [
        (1, lambda X: np.column_stack([X, np.full(len(X), 0.1)])),
        (1, lambda X: np.column_stack([X, X.sum(axis=1)])),
        (2, lambda X: 1e12 * X),
        (3, lambda X: 1e-9 * X),
        (0, lambda X: 1e-20 * X),
    ],
    ids=["constant", "collinear", "huge", "tiny", "tinier"],
)
def test_shortcuts_on_large_data_survive_awkward_inputs(degree, awkward, monkeypatch):
    monkeypatch.setattr(penalty, "SMALL_WORK", 0)
    samples = problem(20_000)[1]
    samples = Samples(awkward(samples.inputs), samples.targets, samples.weights)
    basis = Basis(samples.inputs[:30], 0.3 * samples.inputs[:, 0].std(), degree=degree)

    network, _ = penalty.fit_output(basis, samples, 1.0, np.random.default_rng(0))

    exact = basis.design(samples.inputs) @ path_of(basis, samples).weights(1.0)
    assert_allclose(network.predict(samples.inputs), exact, atol=2e-3)
