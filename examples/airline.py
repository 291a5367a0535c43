"""Forecast a trending, seasonal series with no settings."""

import rbfcast as rc

model = rc.RBFForecaster().fit(rc.datasets.load("airline"))

print(model.summary())
model.plot(24).savefig("airline.png")
