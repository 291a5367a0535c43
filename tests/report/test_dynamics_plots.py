import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import rbfcast as rc

STATES = pd.DataFrame(rc.datasets.henon(130))


def drawn(figure):
    return {line.get_label(): line for ax in figure.axes for line in ax.lines}


@pytest.mark.parametrize(
    ("values", "options"),
    [(STATES[0], {"lags": 1}), (STATES[0], {"lags": 3}), (STATES, {"joint": True})],
)
def test_the_figure_shows_forecast_errors_and_centers(values, options):
    model = rc.RBFForecaster(**options).fit(values[:120])

    lines = drawn(model.plot_dynamics(values[120:]))

    assert_allclose(lines["forecast"].get_ydata(), model.predict(10)["forecast"][:10])
    assert_allclose(lines["actual"].get_ydata()[-10:], STATES[0][120:])
    assert len(lines["this forecast"].get_ydata()) == 10
    centers, points = lines["centers"].get_xdata(), lines["values"].get_xdata()
    assert np.nanmin(np.abs(centers[:, None] - points), axis=1).max() < 1e-9


def test_another_regressor_is_drawn_without_centers_or_truth():
    model = rc.RBFForecaster(lags=2, network=Ridge()).fit(STATES[0])

    lines = drawn(model.plot_dynamics())

    assert "values" in lines
    assert not {"centers", "this forecast"} & set(lines)


def test_a_direct_model_has_no_dynamics_to_draw():
    with pytest.raises(rc.DataError, match="iterated"):
        rc.RBFForecaster("direct").fit(STATES[0]).plot_dynamics()
