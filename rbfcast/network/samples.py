"""Training rows, and the bounded samples of them on which choices are made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfcast.arrays import Indices, Matrix, Vector
from rbfcast.network.basis import Network

# An input's scale ignores this share of its values at each end, so that one wild
# value cannot squash the rest.
OUTLYING = 0.01
# A column that varies less than this, relative to its size, is rounding error.
CONSTANT = 1e-14


@dataclass(frozen=True, eq=False)
class Samples:
    """Finite inputs (n, n_inputs), targets (n, n_outputs) and positive weights (n,)."""

    inputs: Matrix
    targets: Matrix
    weights: Vector

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: Indices | slice) -> "Samples":
        return Samples(self.inputs[rows], self.targets[rows], self.weights[rows])

    @cached_property
    def arrays(self) -> tuple[Matrix, Matrix, Vector | None]:
        """The solver's arguments; it skips a pass when there are no weights."""
        uniform = (self.weights == 1).all()
        return self.inputs, self.targets, None if uniform else self.weights

    def sample(self, size: int, rng: np.random.Generator) -> "Samples":
        """Return at most ``size`` random rows."""
        if len(self) <= size:
            return self
        return self[np.sort(rng.choice(len(self), size, replace=False))]

    def split(self, share: float, rng: np.random.Generator) -> Indices:
        """Return a mask of random rows to hold out."""
        return rng.permutation(len(self)) < int(share * len(self))

    def merged(self, keys: Matrix) -> "Samples":
        """Return one row for each distinct key, sorted, with its mean target."""
        order = np.lexsort(keys.T[::-1])
        rows, keys = self[order], keys[order]
        firsts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]).any(axis=1)))
        weights = np.add.reduceat(rows.weights, firsts)
        # Averaging departures from the first target keeps equal targets exact.
        base = rows.targets[firsts]
        departures = rows.targets - base.repeat(np.diff([*firsts, len(self)]), axis=0)
        sums = np.add.reduceat(departures * rows.weights[:, None], firsts)
        return Samples(rows.inputs[firsts], base + sums / weights[:, None], weights)

    def standardized(
        self, centered: bool = True
    ) -> tuple["Samples", Callable[[Network], Network]]:
        """Return rows with standardized targets, and the way back for their network.

        Outputs then count equally in every choice. ``centered`` needs a bias.
        """
        mean = self.targets.mean(axis=0) * centered
        targets = self.targets - mean
        spread = np.sqrt(np.mean(targets**2, axis=0))
        spread[spread <= CONSTANT * np.abs(mean)] = 1

        def restore(network: Network) -> Network:
            weights = network.weights * spread
            weights[self.inputs.shape[1] if network.basis.degree > 0 else 0] += mean
            return Network(network.basis, weights)

        return Samples(self.inputs, targets / spread, self.weights), restore

    def input_scale(self) -> Vector:
        """Return each input's standard deviation, robust to outliers and never zero."""
        ordered = np.sort(self.inputs, axis=0)
        cut = int(OUTLYING * len(self))
        size = np.abs(ordered[len(self) // 2])
        scale = np.maximum(size, 1)
        for columns in (ordered, ordered.clip(ordered[cut], ordered[-1 - cut])):
            varies = columns[-1] - columns[0] > CONSTANT * size
            scale = np.where(varies, columns.std(axis=0), scale)
        return scale
