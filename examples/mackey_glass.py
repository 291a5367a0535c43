"""Forecast the Mackey-Glass equation 1,500 steps ahead, with no settings."""

import rbfcast as rc

values = rc.datasets.mackey_glass(4500)
model = rc.RBFForecaster().fit(values[:3000])
print(model.summary())
model.plot_dynamics(values[3000:]).savefig("mackey_glass.png")
