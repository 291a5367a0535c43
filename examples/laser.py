"""The Santa Fe competition's task: 100 steps of a laser's intensity from 1,000."""

import rbfcast as rc

laser = rc.datasets.load("laser")
past, truth = laser[:1000], laser[1000:1100]

model = rc.RBFForecaster(horizon=100).fit(past)
errors = model.predict(100)["forecast"] - truth
print(model.summary())
print(f"Normalized mean squared error: {(errors**2).mean() / truth.var(ddof=0):.3f}")
model.plot_dynamics(truth).savefig("laser.png")
