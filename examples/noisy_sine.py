"""Exact interpolation follows the noise; fewer units or weight decay smooth it away.

A decay of 2.5 also flattens the peaks. The defaults choose the decay and the width.
"""

import matplotlib.pyplot as plt
import numpy as np

import rbfcast as rc

X = np.linspace(-1, 1, 21)[:, None]
y = np.sin(np.pi * X[:, 0]) + np.random.default_rng(0).normal(0, 0.2, len(X))
grid = np.linspace(-1, 1, 400)[:, None]
truth = np.sin(np.pi * grid[:, 0])

networks = {
    "Exact, width 0.1": rc.RBFRegressor(centers="all", width=0.1, alpha=0),
    "Four units, width 0.4": rc.RBFRegressor(4, width=0.4, alpha=0),
    "Weight decay 2.5, width 0.4": rc.RBFRegressor(centers="all", width=0.4, alpha=2.5),
    "Defaults": rc.RBFRegressor(),
}

figure, axes = plt.subplots(2, 2, figsize=(10, 7), sharey=True, layout="constrained")
for ax, (name, network) in zip(axes.flat, networks.items(), strict=True):
    curve = network.fit(X, y).predict(grid)
    title = f"{name}: RMSE {np.sqrt(np.mean((curve - truth) ** 2)):.3f}"
    print(title)
    ax.plot(grid, truth, "--", color="gray", label="sin(πx)")
    ax.plot(X, y, "o", color="C1", markersize=4, label="Noisy samples")
    ax.plot(grid, curve, label="Network")
    ax.set(title=title, xlabel="x")
axes[0, 0].legend()
figure.savefig("noisy_sine.png")
