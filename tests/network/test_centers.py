import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans

import rbfcast as rc
from rbfcast.network.centers import farthest_points

X = np.random.default_rng(0).normal(size=(300, 3))
Y = X[:, 0]


@pytest.mark.parametrize("n_centers", [4, 40])
def test_kmeans_is_as_tight_as_scikit_learns(n_centers):
    centers = rc.RBFRegressor(n_centers, width=1).fit(X, Y).centers_

    inertia = cdist(X, centers, "sqeuclidean").min(axis=1).sum()

    assert inertia < 1.05 * KMeans(n_centers, random_state=0).fit(X).inertia_


def test_each_farthest_point_is_the_farthest_from_those_before_it():
    centers = farthest_points(X, 20)

    for k in range(1, 20):
        assert_array_equal(centers[k], X[cdist(X, centers[:k]).min(axis=1).argmax()])


@pytest.mark.parametrize("method", ["random", "farthest"])
def test_subsets_are_distinct_rows_of_the_data(method):
    centers = rc.RBFRegressor(30, method).fit(X, Y).centers_

    assert (cdist(centers, X).min(axis=1) == 0).all()
    assert len(np.unique(centers, axis=0)) == 30


def test_a_mixture_finds_each_clusters_mean_and_spread():
    clusters = np.vstack([0.5 * X, 20 + 2 * X])

    model = rc.RBFRegressor(2, "mixture", "mixture").fit(clusters, clusters[:, 0])

    order = model.centers_[:, 0].argsort()
    assert_allclose(model.centers_[order], [[0] * 3, [20] * 3], atol=0.3)
    assert_allclose(model.widths_[order], [0.5, 2], rtol=0.12)


@pytest.mark.parametrize("method", ["kmeans", "random", "mixture", "farthest", "all"])
def test_there_are_never_more_centers_than_distinct_rows(method):
    repeated, y = np.tile(X[:3], (10, 1)), Y[:30]

    model = rc.RBFRegressor(20, method, alpha=0).fit(repeated, y)

    assert len(model.centers_) == 3
    assert_allclose(model.predict(X[:3]), y.reshape(10, 3).mean(axis=0), atol=1e-8)


def test_width_rules_follow_their_definitions():
    centers = X[:8]
    neighbors = np.sort(cdist(centers, centers), axis=1)[:, 1:3]
    rules = {
        "mean_distance": pdist(centers).mean(),
        "max_distance": pdist(centers).max() / np.sqrt(2 * 8),
        "nearest": np.sqrt(np.mean(neighbors**2, axis=1)),
    }
    for rule, expected in rules.items():
        model = rc.RBFRegressor(centers=centers, width=rule, width_factor=3).fit(X, Y)
        assert_allclose(model.widths_, 3 * expected)


@pytest.mark.parametrize("alpha", [0, 1])
def test_units_on_every_sample_keep_the_order_of_their_widths(alpha):
    widths = np.linspace(0.1, 0.5, 20)

    model = rc.RBFRegressor(centers="all", width=widths, alpha=alpha)
    model.fit(X[:20], Y[:20])

    assert_array_equal(model.centers_, X[:20])
    assert_array_equal(model.widths_, widths)


def test_priority_multiplies_the_squared_distance_of_each_pick():
    priority = np.random.default_rng(1).lognormal(size=len(X))

    centers = farthest_points(X, 20, priority)

    for k in range(1, 20):
        gaps = cdist(X, centers[:k], "sqeuclidean").min(axis=1)
        assert_array_equal(centers[k], X[(gaps * priority).argmax()])
