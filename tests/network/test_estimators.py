import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import rbfcast as rc
from rbfcast import limits

Hybrid, Incremental = rc.RBFRegressor, rc.IncrementalRBFRegressor
Gradient = rc.GradientRBFRegressor
each_estimator = pytest.mark.parametrize("estimator", [Hybrid, Incremental, Gradient])

rng = np.random.default_rng(0)
X, NEW = rng.uniform(-1, 1, (300, 2)), rng.uniform(-0.9, 0.9, (200, 2))
TRUTH = np.sin(3 * NEW[:, 0]) * NEW[:, 1]
Y = np.sin(3 * X[:, 0]) * X[:, 1] + 0.05 * rng.normal(size=len(X))


@each_estimator
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator(), on_skip=None, on_fail=None)

    assert [r["check_name"] for r in results if r["status"] == "failed"] == []


def test_a_grid_search_over_a_pipeline_finds_the_better_network():
    pipeline = make_pipeline(StandardScaler(), Hybrid(width="nearest"))

    search = GridSearchCV(pipeline, {"rbfregressor__n_centers": [2, 30]}).fit(X, Y)

    assert search.best_params_ == {"rbfregressor__n_centers": 30}


@each_estimator
def test_each_serves_as_the_forecasters_network(estimator):
    series = rc.datasets.logistic_map(305)

    forecast = rc.forecast(series[:300], 3, lags=1, network=estimator())

    assert_allclose(forecast["forecast"], series[300:303], atol=0.01)


@each_estimator
def test_defaults_are_accurate_whatever_the_units(estimator):
    def awkward(points):
        constant = np.full(len(points), 0.1)
        return np.column_stack(
            [1e-6 * points[:, 0], 1e9 + 1e4 * points[:, 1], constant]
        )

    model = estimator().fit(awkward(X), 1e12 + 1e6 * Y)

    assert rmse(TRUTH, (model.predict(awkward(NEW)) - 1e12) / 1e6) < 0.03


@each_estimator
def test_one_wild_input_does_not_spoil_the_rest(estimator):
    model = estimator().fit(np.vstack([X, [1e7, 0]]), np.append(Y, 0))

    assert rmse(TRUTH, model.predict(NEW)) < 0.03


@each_estimator
def test_a_few_noisy_rows_never_give_a_wild_fit(estimator):
    grid = np.linspace(-1, 1, 100)[:, None]
    for seed in range(15):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, 21)
        model = estimator().fit(x[:, None], np.sin(3 * x) + rng.normal(0, 0.2, 21))
        assert rmse(np.sin(3 * grid), model.predict(grid)) < 0.5


@each_estimator
def test_a_few_rows_seen_often_are_fitted(estimator):
    corners, parity = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]

    model = estimator().fit(np.tile(corners, (50, 1)), parity * 50)

    assert_allclose(model.predict(corners), parity, atol=0.01)


@each_estimator
@pytest.mark.parametrize(
    "inputs, y", [(X[:1], Y[:1]), (X, np.full(300, 0.1)), (np.ones((300, 2)), Y)]
)
def test_with_nothing_to_learn_the_mean_is_predicted(estimator, inputs, y):
    assert_allclose(estimator().fit(inputs, y).predict(inputs), y.mean())


@each_estimator
def test_weights_act_as_repeats_in_any_order(estimator):
    counts = np.random.default_rng(1).integers(0, 4, 100)
    rows = np.arange(100).repeat(counts)[::-1]

    weighted = estimator().fit(X[:100], Y[:100], sample_weight=counts)

    assert_array_equal(
        weighted.predict(NEW), estimator().fit(X[rows], Y[rows]).predict(NEW)
    )


@each_estimator
@pytest.mark.parametrize("weight", [1e-9, 25, 1e12])
def test_the_size_of_equal_weights_does_not_matter(estimator, weight):
    weighted = estimator().fit(X[:30], Y[:30], sample_weight=np.full(30, weight))

    expected = estimator().fit(X[:30], Y[:30]).predict(NEW)
    assert_allclose(weighted.predict(NEW), expected, atol=0.01)


@pytest.mark.parametrize(
    "model, message",
    [
        (Hybrid(0), "n_centers must be a whole number"),
        (Hybrid(limits.MAX_CENTERS + 1), "past the limit"),
        (Hybrid(centers="grid"), "The choices are 'kmeans'"),
        (Hybrid(centers=[[0, 0, 0]]), r"shape \(1, 3\) and X has 2 columns"),
        (Hybrid(centers=5), "set n_centers"),
        (Hybrid(normalized="no"), "normalized must be True or False"),
        (Hybrid(random_state="seed"), "random_state must be"),
        (Incremental(width="nearest"), "'auto' or a number"),
        (Gradient(alpha="loo"), "'auto' or a number"),
        (Hybrid(width=0), "width must be a positive number"),
        (Hybrid(3, width=[1, 2]), "2 values for 3 centers"),
        (Hybrid(width="mixture"), "needs centers='mixture'"),
        (Hybrid(kernel="linear"), "kernel cannot be"),
        (Hybrid(alpha=-1), "alpha must be"),
        (Hybrid(degree=-2), "degree must be"),
        (Hybrid(degree=200), "past the limit"),
        (Incremental(limits.MAX_CENTERS + 1), "past the limit"),
        (Incremental(goal=np.nan), "goal must be"),
        (Incremental(validation_fraction=1), "below 1"),
        (Gradient(limits.MAX_CENTERS + 1), "past the limit"),
        (Gradient(optimizer="adam"), "optimizer cannot be"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(rc.DataError, match=message):
        model.fit(X, Y)


def test_bad_data_is_refused():
    with pytest.raises(rc.DataError, match="NaN"):
        Hybrid().fit(X, np.append(Y[1:], np.nan))
    with pytest.raises(rc.DataError, match="weights must be"):
        Hybrid().fit(X, Y, sample_weight=Y)
    with pytest.raises(rc.DataError, match="dates"):
        Hybrid().fit(pd.DataFrame({"x": Y, "day": pd.Timestamp("2020")}), Y)
    with pytest.raises(rc.DataError, match="warm_start keeps units with 2"):
        Incremental(3, warm_start=True).fit(X, Y).fit(X[:, :1], Y)


def test_exact_interpolation_past_the_limit_is_refused():
    x = np.arange(limits.MAX_INTERPOLATION_ROWS + 1.0)

    with pytest.raises(rc.DataError, match="Use fewer centers"):
        rc.newrbe(x[:, None], x)
