"""Forecast the whole Lorenz state from measurements with 2% noise."""

import numpy as np
import pandas as pd

import rbfcast as rc

states = pd.DataFrame(rc.datasets.lorenz(2500), columns=["x", "y", "z"])
noise = np.random.default_rng(0).normal(size=states.shape)
measured = states + 0.02 * noise * states.std().to_numpy()

model = rc.RBFForecaster(joint=True).fit(measured[:2000])
print(model.summary())
model.plot_dynamics(states[2000:]).savefig("lorenz.png")
