"""Training rows, and the bounded samples of them on which choices are made."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.arrays import Indices, Matrix, Vector
from rbfcast.network.basis import Network

# Past this, sorting the rows would be a large part of a fit.
MAX_SORTED_ROWS = 20_000
# An input's scale ignores this share of its values at each end, so that one wild
# value cannot squash the rest.
OUTLYING = 0.01
# A column that varies less than this, relative to its size, is rounding error.
CONSTANT = 1e-14
# Validation holds out a row with all its copies, unless they are more than this
# many and this share of the data: a few rows, each seen often, should be fitted.
FEW_COPIES, MAX_HELD_SHARE = 5, 0.02


@dataclass(frozen=True, eq=False)
class Samples:
    """Finite inputs (n, n_inputs), targets (n, n_outputs) and positive weights (n,).

    ``copy_weight`` is the weight that validation counts as one copy of a row, so that
    large weights all round do not pass for many repeats.
    """

    inputs: Matrix
    targets: Matrix
    weights: Vector
    copy_weight: float = 1.0

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: Indices | slice) -> "Samples":
        return Samples(
            self.inputs[rows], self.targets[rows], self.weights[rows], self.copy_weight
        )

    @cached_property
    def arrays(self) -> tuple[Matrix, Matrix, Vector | None]:
        """The solver's arguments; it skips a pass when there are no weights."""
        uniform = (self.weights == 1).all()
        return self.inputs, self.targets, None if uniform else self.weights

    @property
    def max_held_weight(self) -> float:
        """The most of one row's weight that validation may hold out."""
        return max(FEW_COPIES * self.copy_weight, MAX_HELD_SHARE * self.weights.sum())

    def sample(self, size: int, rng: np.random.Generator) -> "Samples":
        """Return at most ``size`` random rows."""
        if len(self) <= size:
            return self
        return self[np.sort(rng.choice(len(self), size, replace=False))]

    def split(self, share: float, rng: np.random.Generator) -> Indices:
        """Return a mask of random rows to hold out."""
        drawn = rng.permutation(len(self)) < int(share * len(self))
        return drawn & (self.weights <= self.max_held_weight)

    def canonical(self) -> "Samples":
        """Return the rows sorted, with repeats merged, unless they are very many.

        Row order then changes nothing, and a weight of 2 is the same as two copies.
        """
        if len(self) > MAX_SORTED_ROWS:
            return self
        return self._merge(np.hstack([self.inputs, self.targets]))[0]

    def distinct(self) -> "Samples":
        """Return each distinct input, in order of appearance, with its mean target."""
        merged, positions = self._merge(self.inputs)
        return merged[np.argsort(positions)]

    def _merge(self, keys: Matrix) -> tuple["Samples", Indices]:
        """Return one row for each distinct key, sorted, and where it first appears."""
        order = np.lexsort(keys.T[::-1])
        rows, keys = self[order], keys[order]
        firsts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]).any(axis=1)))
        weights = np.add.reduceat(rows.weights, firsts)
        counts = np.diff(firsts, append=len(self))
        # Averaging departures from the first target keeps equal targets exact.
        merged = rows[firsts]
        departures = rows.targets - merged.targets.repeat(counts, axis=0)
        sums = np.add.reduceat(departures * rows.weights[:, None], firsts)
        targets = merged.targets + sums / weights[:, None]
        return replace(merged, targets=targets, weights=weights), order[firsts]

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
            weights[network.basis.bias] += mean
            return Network(network.basis, weights)

        return replace(self, targets=targets / spread), restore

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
