"""Time the networks beside scikit-learn and pyradbas.

python benchmarks/networks.py
"""

from functools import partial
from importlib import import_module

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.cluster import KMeans
from sklearn.datasets import make_friedman1
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from timing import duration, print_table, timed

import rbfcast as rc

N_ROWS, N_TEST, N_INPUTS, N_CENTERS = 200_000, 20_000, 12, 200


def regression_problems():
    rng, n = np.random.default_rng(0), N_ROWS + N_TEST
    X = rng.normal(size=(n, N_INPUTS))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.1 * rng.normal(size=n)
    yield "Gaussian cloud", X, y
    yield "Friedman 1", *make_friedman1(n, N_INPUTS, noise=1, random_state=0)
    series = rc.datasets.mackey_glass(n + N_INPUTS)
    noisy = series + 0.01 * rng.normal(size=len(series))
    windows = sliding_window_view(noisy, N_INPUTS + 1)
    yield "Mackey-Glass lags", windows[:, :-1].copy(), windows[:, -1].copy()


def fit_kmeans_ridge(X, y, gamma, alpha):
    centers = KMeans(N_CENTERS, random_state=0).fit(X).cluster_centers_
    ridge = Ridge(alpha, copy_X=False).fit(rbf_kernel(X, centers, gamma), y)
    return lambda new: ridge.predict(rbf_kernel(new, centers, gamma))


def fit_nystroem_ridge(X, y, gamma, alpha):
    features = Nystroem(gamma=gamma, n_components=N_CENTERS, random_state=0)
    return make_pipeline(features, Ridge(alpha, copy_X=False)).fit(X, y).predict


def fit_ours(X, y, **options):
    return rc.RBFRegressor(N_CENTERS, **options).fit(X, y).predict


def hybrid_rows():
    """The peers are given, free of charge, the width and penalty that we search for."""
    for name, X, y in regression_problems():
        train = X[:N_ROWS], y[:N_ROWS]
        tuned = rc.RBFRegressor(N_CENTERS).fit(*train)
        width, alpha = tuned.widths_[0] * tuned.scale_.mean(), tuned.alpha_
        given = {"gamma": 0.5 / width**2, "alpha": alpha}
        fits = {
            "KMeans + rbf_kernel + Ridge": partial(fit_kmeans_ridge, **given),
            "Nystroem + Ridge": partial(fit_nystroem_ridge, **given),
            "RBFRegressor, same width": partial(fit_ours, width=width, alpha=alpha),
            "RBFRegressor, with its search": fit_ours,
        }
        peer = None
        for label, fit in fits.items():
            seconds, predict = timed(partial(fit, *train), repeats=3 if peer else 1)
            peer = peer or seconds
            rmse = np.sqrt(np.mean((predict(X[N_ROWS:]) - y[N_ROWS:]) ** 2))
            yield name, label, duration(seconds), f"{peer / seconds:.1f}x", rmse


def growth_rows():
    train_ols = import_module("pyradbas.train_ols")
    # pyradbas 0.2.0 uses this name on its last line without importing it.
    train_ols.rbfn = import_module("pyradbas.rbfn")
    X = np.random.default_rng(0).uniform(-1, 1, (4_000, 4))
    y = (np.sin(3 * X[:, 0]) * np.cos(2 * X[:, 1]) + X[:, 2] * X[:, 3])[:, None]
    goal, spread = 6.6e-4, 1.0
    peer, theirs = timed(lambda: train_ols.train_ols(X, y, goal, spread))
    seconds, ours = timed(lambda: rc.newrb(X, y, goal, spread), repeats=3)
    for label, time, centers, fitted in [
        ("pyradbas train_ols", peer, theirs.centers, theirs.sim(X)),
        ("newrb", seconds, ours.centers_, ours.predict(X)),
    ]:
        error = np.mean((fitted - y) ** 2)
        yield label, duration(time), f"{peer / time:.1f}x", len(centers), error


def scaling_rows():
    X, y = make_friedman1(1_000_000, 5, noise=0.1, random_state=0)
    for model in [
        rc.RBFRegressor(),
        rc.IncrementalRBFRegressor(200),
        rc.GradientRBFRegressor(),
    ]:
        sizes = [100, 10_000, 100_000, 1_000_000]
        times = [timed(partial(model.fit, X[:n], y[:n]))[0] for n in sizes]
        times.append(timed(partial(model.predict, X))[0])
        yield type(model).__name__, *map(duration, times)


if __name__ == "__main__":
    print_table(["Data", "Fit", "Time", "Speed", "Test RMSE"], hybrid_rows())
    print_table(["Growth", "Time", "Speed", "Centers", "MSE"], growth_rows())
    print_table(
        ["Fit on", "100", "10,000", "100,000", "1,000,000", "Predict 1,000,000"],
        scaling_rows(),
    )
