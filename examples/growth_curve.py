"""Grow a network until the error on held-out rows stops falling."""

import matplotlib.pyplot as plt
import numpy as np

import rbfcast as rc

NOISE = 0.1
rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (400, 2))
y = np.sin(4 * X[:, 0]) * np.cos(3 * X[:, 1]) + rng.normal(0, NOISE, len(X))

network = rc.IncrementalRBFRegressor().fit(X, y)
n_centers = len(network.centers_)
print(f"Kept {n_centers} centers; stopped by {network.stop_reason_}")

figure, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
paths = {"All rows": network.error_path_, "Held-out rows": network.validation_path_}
for label, path in paths.items():
    ax.semilogy(np.arange(1, len(path) + 1), path, ".-", label=label)
ax.axhline(NOISE**2, color="gray", linestyle="--", label="Variance of the noise")
ax.axvline(n_centers, color="gray", linestyle=":", label="Size kept")
ax.set(title="Growth curve", xlabel="Centers", ylabel="Mean squared error")
ax.legend()
figure.savefig("growth_curve.png")
