import numpy as np
import pytest
from numpy.testing import assert_allclose

import rbfcast as rc

pytest.importorskip("sktime")

from sktime.utils.estimator_checks import check_estimator

from rbfcast.integrations.sktime import SktimeRBF

AIRLINE = rc.datasets.load("airline").to_period()


def test_sktime_accepts_the_estimator():
    results = check_estimator(SktimeRBF, raise_exceptions=True, verbose=False)
    assert set(results.values()) == {"PASSED"}


def test_a_horizon_with_holes_picks_from_the_library_forecast():
    model = SktimeRBF().fit(AIRLINE, fh=[1, 6, 12])

    expected = rc.forecast(AIRLINE, 12, level=80).iloc[[0, 5, 11]]
    assert model.predict().to_dict() == expected["forecast"].to_dict()
    assert_allclose(model.predict_interval(coverage=0.8), expected[["lo-80", "hi-80"]])


@pytest.mark.parametrize("refit", [True, False])
def test_update_continues_from_the_new_values(refit):
    model = SktimeRBF().fit(AIRLINE[:100]).update(AIRLINE[90:], update_params=refit)

    library = rc.RBFForecaster().fit(AIRLINE if refit else AIRLINE[:100])
    assert_allclose(
        model.predict([1, 2]), library.predict(2, history=AIRLINE)["forecast"]
    )


def test_regressors_reach_the_network():
    data = rc.datasets.load("seatbelts")
    y, X = data.pop("drivers")[:-6], data

    predicted = SktimeRBF().fit(y, X[:-6], fh=np.arange(1, 7)).predict(X=X[-6:])

    assert_allclose(predicted, rc.forecast(y, 6, X)["forecast"])
