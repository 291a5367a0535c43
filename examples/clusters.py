"""Where four methods put the centers on clustered inputs. Circles are one width."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs

import rbfcast as rc

X, cluster = make_blobs(
    [300, 150, 100, 50],
    centers=[(0, 0), (6, 1), (1, 6), (7, 7)],
    cluster_std=[1.3, 0.5, 0.9, 0.4],
    random_state=0,
)
methods = {
    "kmeans": "max_distance",
    "mixture": "mixture",
    "farthest": "max_distance",
    "random": "max_distance",
}

figure, axes = plt.subplots(
    2, 2, figsize=(8, 8), sharex=True, sharey=True, layout="constrained"
)
for ax, (centers, width) in zip(axes.flat, methods.items(), strict=True):
    network = rc.RBFRegressor(4, centers, width).fit(X, cluster)
    ax.plot(*X.T, ".", color="gray", markersize=3)
    ax.plot(*network.centers_.T, "X", color="C1", markersize=10)
    for center, radius in zip(network.centers_, network.widths_, strict=True):
        ax.add_patch(plt.Circle(center, radius, fill=False, color="C0", zorder=3))
    ax.set(title=f"centers={centers!r}, width={width!r}", aspect="equal")
figure.savefig("clusters.png")
