"""The classic example: learn the logistic map from triplets of its values.

Each triplet is (x[n-2], x[n-1]) -> x[n]. Four Gaussian units on k-means centers
already fit it to about 1%; ten are thirty times better.
"""

import matplotlib.pyplot as plt
import numpy as np

import rbfcast as rc

X, y = rc.make_windows(rc.datasets.logistic_map(502, r=4, x0=0.3), lags=2)
X, y = X[-100:], y[-100:]

figure, rows = plt.subplots(
    2, 3, figsize=(12, 6), width_ratios=[2, 3, 3], sharex="col", layout="constrained"
)
for n_centers, (inputs, fit, errors) in zip([4, 10], rows, strict=True):
    network = rc.RBFRegressor(n_centers, width="mean_distance", alpha=0).fit(X, y)
    fitted = network.predict(X)
    rmse = np.sqrt(np.mean((fitted - y) ** 2))
    print(f"{n_centers} centers: training RMSE {rmse:.2g}")

    inputs.plot(*X.T, ".", color="gray")
    inputs.plot(*network.centers_.T, "X", color="C1", markersize=10)
    inputs.set(title=f"Inputs and {n_centers} centers", ylabel="x[n-1]")
    fit.plot(y, color="gray", linewidth=0.8)
    fit.plot(fitted, ".")
    fit.set(title="Series (line) and one-step predictions (dots)", ylabel="x[n]")
    errors.plot(fitted - y)
    errors.set(title=f"Error: RMSE {rmse:.2g}")
for ax, label in zip(rows[-1], ["x[n-2]", "n", "n"], strict=True):
    ax.set_xlabel(label)
figure.savefig("logistic_map.png")
