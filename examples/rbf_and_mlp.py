"""An RBF network beside a multilayer perceptron with as many hidden units.

Between the samples both fit well. Beyond them, Gaussian units fade to the bias,
while sigmoid units carry on in the direction they were going.
"""

import time

import matplotlib.pyplot as plt
import numpy as np
from sklearn.neural_network import MLPRegressor

import rbfcast as rc


def target(X):
    return np.sin(2 * X[:, 0]) + np.exp(-20 * X[:, 0] ** 2)


rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, (200, 1))
y = target(X) + rng.normal(0, 0.05, len(X))
grid = np.linspace(-3.5, 3.5, 700)[:, None]
inside = np.abs(grid[:, 0]) <= 2

models = {
    "RBF": rc.RBFRegressor(30),
    "MLP": MLPRegressor(
        hidden_layer_sizes=[30],
        activation="tanh",
        solver="lbfgs",
        max_iter=5_000,
        tol=1e-6,
        random_state=0,
    ),
}

figure, axes = plt.subplots(1, 2, figsize=(11, 4), sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    curve = model.predict(grid)
    rmse = np.sqrt(np.mean((curve - target(grid))[inside] ** 2))
    title = f"{name}: RMSE {rmse:.3f} between the samples, fitted in {seconds:.2f} s"
    print(title)
    ax.plot(grid, target(grid), "--", color="gray", label="Truth")
    ax.plot(X, y, ".", color="C1", markersize=4, label="Samples")
    ax.plot(grid, curve, label="Network")
    ax.set(title=title, xlabel="x")
axes[0].legend()
figure.savefig("rbf_and_mlp.png")
