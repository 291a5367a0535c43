"""Compare the RBF network with the usual baselines and two models of your own."""

import numpy as np
from sklearn.linear_model import Ridge

import rbfcast as rc


def last_year_with_growth(y, h):
    """Repeat the last twelve months, grown as they grew on the year before."""
    return np.resize(y[-12:], h) * y[-12:].sum() / y[-24:-12].sum()


models = ["RBF", "ARIMA", "MLP", "ETS", Ridge(), last_year_with_growth]
result = rc.compare(rc.datasets.load("airline"), h=12, n_windows=4, models=models)

print(result)
result.to_html("compare_models.html")
result.plot().savefig("compare_models.png")
